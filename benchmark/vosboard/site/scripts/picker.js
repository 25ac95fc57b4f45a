// Chips that select methods, and that are also the charts' legend.
{
  const { createHtml, createSvg } = vosboard;
  const COLOR_COUNT = 6;
  const DASHES = ["none", "7 4", "1 4", "9 4 1 4"];

  const highlightMethod = (method) => {
    for (const line of document.querySelectorAll(".chart .series")) {
      line.classList.toggle("dimmed", !!method && line.dataset.method !== method.id);
    }
  };

  vosboard.MethodPicker = class {
    /** If the query has no `methods`, the first `defaultCount` ranked methods are selected. */
    constructor(element, methods, defaultCount) {
      this.methods = methods;
      // A method keeps its slot, and therefore its color, while it is selected.
      this.slots = new Map();
      const rankedMethods = methods.filter((method) => method.ranked);
      this.defaultIds = (rankedMethods.length > 1 ? rankedMethods : methods)
        .slice(0, defaultCount)
        .map(({ id }) => id);
      this.checkboxes = methods.map(({ id }) =>
        createHtml("input", { type: "checkbox", value: id }),
      );
      const createChip = (method, index) =>
        createHtml(
          "label",
          {
            class: !method.ranked && "unranked",
            onpointerenter: () => this.slots.has(method) && highlightMethod(method),
            onpointerleave: () => highlightMethod(null),
          },
          this.checkboxes[index],
          createHtml("bdi", {}, method.name),
        );
      element.setAttribute("role", "group");
      element.setAttribute("aria-label", "Methods");
      element.replaceChildren(...methods.map(createChip));
      element.addEventListener("change", () =>
        vosboard.go({
          methods: this.checkboxes
            .filter((checkbox) => checkbox.checked)
            .map((checkbox) => checkbox.value),
        }),
      );
    }

    /** Selects and returns the methods in `query`. Call it in a view. */
    applyQuery(query) {
      const ids = this.methods.map(({ id }) => id);
      const requestedIds = query.getChoices("methods", ids, this.defaultIds);
      for (const method of this.selectedMethods)
        if (!requestedIds.includes(method.id)) this.slots.delete(method);
      this.methods.forEach((method, index) => {
        const checkbox = this.checkboxes[index];
        checkbox.checked = requestedIds.includes(method.id);
        if (checkbox.checked && !this.slots.has(method)) {
          const usedSlots = new Set(this.slots.values());
          this.slots.set(
            method,
            [...ids.keys()].find((slot) => !usedSlots.has(slot)),
          );
        }
        checkbox.parentNode.querySelector(".swatch")?.remove();
        if (checkbox.checked) checkbox.after(this.createSwatch(method));
      });
      return this.selectedMethods;
    }

    /** In the board's order. */
    get selectedMethods() {
      return this.methods.filter((method) => this.slots.has(method));
    }

    /** Adjacent slots differ in both color and dash pattern, so color is never the only cue. */
    getStroke(method) {
      const slot = this.slots.get(method);
      const dashes = DASHES[(slot + Math.floor(slot / 12)) % DASHES.length];
      return `stroke:var(--series-${slot % COLOR_COUNT});stroke-dasharray:${dashes}`;
    }

    createSwatch(method) {
      const line = createSvg("path", {
        class: "series",
        d: "M1 4H19",
        style: this.getStroke(method),
      });
      return createSvg(
        "svg",
        { class: "swatch", width: 20, height: 8, "aria-hidden": "true" },
        line,
      );
    }

    /** Returns a series for `Chart.show`. */
    createSeries(method, values) {
      return {
        id: method.id,
        name: method.name,
        values,
        stroke: this.getStroke(method),
        swatch: this.createSwatch(method),
      };
    }
  };
}
