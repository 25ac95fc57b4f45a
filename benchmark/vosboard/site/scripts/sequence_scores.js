// The table of scores on one sequence. On a large board, site/board_page.py packs most rows into
// `data-rows`.

vosboard.components["sequence-scores"] = (table) =>
  vosboard.view(table.closest(".card"), async () => {
    const { createHtml } = vosboard;
    const packedRows = table.dataset.rows.split(";").filter(Boolean);
    const board = packedRows.length ? await vosboard.loadBoard() : null;
    const classNames = [...table.tBodies[0].rows[0].querySelectorAll("td")].map(
      (cell) => cell.className,
    );
    const createRow = (text) => {
      const [methodIndex, kind, ...cellTexts] = text.split(" ");
      const { page, name } = board.methods[methodIndex];
      const [rank, ...scores] = cellTexts.map((cellText, index) =>
        createHtml("td", { class: classNames[index] }, cellText),
      );
      const link = createHtml(
        "a",
        { href: vosboard.resolveUrl(page) },
        createHtml("bdi", {}, name),
      );
      const tag = kind !== "method" && createHtml("span", { class: `tag ${kind}` }, kind);
      return createHtml(
        "tr",
        {},
        rank,
        createHtml("th", { scope: "row", class: "name" }, link, tag),
        scores,
      );
    };
    return () => {
      table.tBodies[0].append(...packedRows.map(createRow));
      vosboard.components.sorting(table);
    };
  });
