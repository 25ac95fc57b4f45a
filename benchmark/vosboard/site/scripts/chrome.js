// Components of every page: the theme switch, the tab bar and drop-down menus.
{
  const root = document.documentElement;
  const THEME_STORAGE_KEY = "vosboard-theme";

  // Access to localStorage may throw. The theme then applies only to the current page.
  const withStorage = (callback) => {
    try {
      return callback(localStorage);
    } catch {
      return null;
    }
  };

  const savedTheme = withStorage((storage) => storage.getItem(THEME_STORAGE_KEY));
  if (savedTheme) root.dataset.theme = savedTheme;

  vosboard.components.theme = (button) => {
    button.addEventListener("click", () => {
      const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      root.dataset.theme = (root.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
      withStorage((storage) => storage.setItem(THEME_STORAGE_KEY, root.dataset.theme));
    });
  };

  vosboard.components.tabs = (nav) => {
    const currentTab = nav.querySelector("[aria-current]");
    if (currentTab)
      nav.scrollLeft = currentTab.offsetLeft - (nav.clientWidth - currentTab.clientWidth) / 2;
  };

  vosboard.components.menu = (menu) => {
    // Close on an outside click or focus change, so that the menu doesn't cover its target.
    for (const type of ["click", "focusin"]) {
      document.addEventListener(type, ({ target }) => {
        if (!menu.contains(target)) menu.open = false;
      });
    }
    menu.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      menu.open = false;
      menu.querySelector("summary").focus();
    });
  };
}
