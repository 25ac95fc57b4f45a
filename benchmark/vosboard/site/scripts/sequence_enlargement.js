// Shows one of the viewer's panels in a full-screen dialog, with the scrubber below it.

vosboard.PanelDialog = class {
  constructor(stage, dialog) {
    Object.assign(this, { stage, dialog, select: dialog.querySelector("select") });
    this.container = dialog.parentNode;
    const handleClose = (event) => {
      event.preventDefault();
      vosboard.go({ enlarge: null }, { push: true });
    };
    dialog.addEventListener("cancel", handleClose);
    dialog.querySelector(".close").addEventListener("click", handleClose);
    // A browser may close a dialog without firing "cancel".
    dialog.addEventListener("close", (event) => this.panel && !dialog.open && handleClose(event));
    this.select.addEventListener("change", () => vosboard.go({ enlarge: this.select.value }));
  }

  /** Enlarges the panel that `query` names, if any. Call it in a view. */
  applyQuery(query, panels) {
    const { stage, dialog, panel: previousPanel } = this;
    const panel = query.getChoice(
      "enlarge",
      (text) => panels.find(({ key }) => key === text),
      null,
      "panel",
    );
    if (panel === (previousPanel ?? null)) return;
    this.panel = panel;
    const getViewport = ({ element }) => element.querySelector(".window");
    const { scrollLeft, scrollTop } = previousPanel ? getViewport(previousPanel) : {};
    previousPanel?.element.classList.remove("enlarged");
    if (!panel) {
      dialog.close();
      dialog.before(stage);
      this.container.style.minHeight = "";
      return previousPanel.element.querySelector(".enlarge").focus({ preventScroll: true });
    }
    panel.element.classList.add("enlarged");
    vosboard.fillSelect(
      this.select,
      panels.map(({ key, name }) => [key, name]),
      panel.key,
    );
    if (!previousPanel) {
      // Preserve the page's height, so that its scroll offset is unchanged when the dialog closes.
      this.container.style.minHeight = `${this.container.offsetHeight}px`;
      dialog.append(stage);
      dialog.showModal();
    }
    const { scrollWidth, clientWidth, scrollHeight, clientHeight } = getViewport(panel);
    getViewport(panel).scrollTo(
      scrollLeft ?? (scrollWidth - clientWidth) / 2,
      scrollTop ?? (scrollHeight - clientHeight) / 2,
    );
  }
};
