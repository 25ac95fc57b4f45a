// Sorts a table by any heading that has data-column. Each <tbody> is sorted separately.
{
  const getSortKey = (cell, isText) => {
    const text = cell?.dataset.value ?? cell?.textContent ?? "";
    if (isText) return text || null;
    return cell?.colSpan === 1 && vosboard.isDefined(parseFloat(text)) ? parseFloat(text) : null;
  };

  // Without `heading`, the rows return to their initial order.
  const sortRows = (table, heading, order, initialIndexByRow) => {
    const isText = heading?.matches(".name, .text");
    const sign = order === "ascending" ? 1 : -1;
    const compare = isText ? vosboard.compareText : (a, b) => a - b;
    for (const body of table.tBodies) {
      const rows = [...body.querySelectorAll("tr:not(.group)")].map((row) => ({
        row,
        key: heading ? getSortKey(row.cells[heading.cellIndex], isText) : null,
      }));
      // Rows without a value are last in both sort directions.
      rows.sort(
        (a, b) =>
          (a.key === null || b.key === null
            ? (a.key === null) - (b.key === null)
            : sign * compare(a.key, b.key)) ||
          initialIndexByRow.get(a.row) - initialIndexByRow.get(b.row),
      );
      // Moving a row removes its focus, so rows that are already sorted are not moved.
      const isSorted = rows.every(
        ({ row }, index) => !index || rows[index - 1].row.nextElementSibling === row,
      );
      if (!isSorted) body.append(...rows.map(({ row }) => row));
    }
  };

  /** The URL parameter `key` holds the sort column, with a "-" prefix if the order is reversed. */
  vosboard.Sorter = class {
    constructor(table, key = `${table.closest("section").id}-sort`) {
      Object.assign(this, { table, key });
      this.headings = [...table.querySelectorAll("th[data-column]")];
      this.initialIndexByRow = new Map([...table.rows].map((row, index) => [row, index]));
      for (const heading of this.headings) {
        heading.append(vosboard.createHtml("button", { type: "button" }, [...heading.childNodes]));
        heading.addEventListener("click", () => {
          const sign = heading === this.current && !this.isReversed ? "-" : "";
          vosboard.go({ [key]: sign + heading.dataset.column });
        });
      }
    }

    /** Sorts by the column in `query`, or else by `defaultColumn`. Call it in a view. */
    applyQuery(query, defaultColumn) {
      this.readQuery(query, defaultColumn);
      this.sort();
    }

    readQuery(query, defaultColumn) {
      const findHeading = (column) =>
        this.headings.find((heading) => heading.dataset.column === column);
      const requestedHeading = query.getChoice(
        this.key,
        (text) => findHeading(text.replace(/^-/, "")),
        null,
        "column",
      );
      this.current = requestedHeading ?? findHeading(defaultColumn);
      this.isReversed = !!requestedHeading && query.get(this.key).startsWith("-");
    }

    sort() {
      const { current, isReversed } = this;
      for (const heading of this.headings) {
        heading.removeAttribute("aria-sort");
        heading.classList.toggle("reversed", heading === current && isReversed);
      }
      const order =
        (current?.dataset.first === "ascending") !== isReversed ? "ascending" : "descending";
      current?.setAttribute("aria-sort", order);
      sortRows(this.table, current, order, this.initialIndexByRow);
    }
  };

  vosboard.components.sorting = (table) => {
    const sorter = new vosboard.Sorter(table);
    vosboard.view(table, (query) => sorter.applyQuery(query));
  };
}
