// Factories for table headings and cells.
{
  const { createHtml, isDefined } = vosboard;

  vosboard.cells = {
    createHeading: (text, className, title) =>
      createHtml("th", { scope: "col", class: className, title }, text),

    /** A method's name. CSS truncates a long one, so `title` holds the full text. */
    createName: ({ name }) => createHtml("bdi", { title: name.length > 30 && name }, name),

    fillTable: (table, headings, rows) =>
      table.replaceChildren(
        createHtml("thead", {}, createHtml("tr", {}, headings.flat())),
        createHtml("tbody", {}, rows),
      ),

    /** The largest magnitude in `values`, which fills half of a signed bar. */
    computeBarScale: (values) =>
      values.filter(isDefined).reduce((max, value) => Math.max(max, Math.abs(value)), 0) || 1,

    createSignedBar(from, to, scale, className, color) {
      const [low, high] = [Math.min, Math.max].map(
        (selectBound) => selectBound(from, to) / scale || 0,
      );
      const style = `--low:${low};--high:${high}${color ? `;--colour:${color}` : ""}`;
      return createHtml(
        "td",
        { class: "plot" },
        createHtml("span", { class: `signed ${className}`, style }),
      );
    },

    createBarHeading: () =>
      vosboard.cells.createHeading(
        createHtml("span", { class: "unseen" }, "Difference as a bar"),
        "plot",
      ),

    /** One cell per value. The best is bold, unless all values are tied. */
    createScoreCells(values, metric) {
      const ranks = vosboard.computeRanks(values, metric.better);
      const isBest = (index) => ranks[index] === 1 && ranks.some((rank) => rank > 1);
      return values.map((value, index) =>
        createHtml("td", { class: isBest(index) && "best" }, vosboard.show(value, metric.style)),
      );
    },
  };
}
