// The page's single tooltip. It also replaces `title`, which is slow and ignores keyboard focus.
{
  let element = null;

  vosboard.tooltip = {
    show(x, y, ...content) {
      element ??= document.body.appendChild(
        vosboard.createHtml("div", { class: "tooltip", "aria-hidden": "true" }),
      );
      element.replaceChildren(...content);
      element.hidden = false;
      element.style.left = "0";
      const { width, height } = element.getBoundingClientRect();
      const fitsOnRight = x + width + 8 < document.documentElement.clientWidth;
      element.style.left = `${Math.max(8, fitsOnRight ? x : x - width - 24)}px`;
      element.style.top = `${Math.max(8, Math.min(y, innerHeight - height - 8))}px`;
    },
    hide() {
      if (element) element.hidden = true;
    },
  };

  const showTitleTooltip = ({ target }) => {
    const anchor = target.closest?.("[title], [data-tip]");
    if (!anchor) return vosboard.tooltip.hide();
    if (anchor.title) {
      anchor.dataset.tip = anchor.title;
      anchor.setAttribute("aria-description", anchor.title);
      anchor.removeAttribute("title");
    }
    const { left, bottom } = anchor.getBoundingClientRect();
    vosboard.tooltip.show(left, bottom + 6, anchor.dataset.tip);
  };

  document.addEventListener("pointerover", showTitleTooltip);
  document.addEventListener("focusin", showTitleTooltip);
  document.addEventListener("scroll", vosboard.tooltip.hide, true);
  document.addEventListener("keydown", ({ key }) => key === "Escape" && vosboard.tooltip.hide());
}
