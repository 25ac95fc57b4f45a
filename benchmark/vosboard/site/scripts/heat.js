// The board's table of sequences, which is rendered again when the selected metric changes.

vosboard.components.heat = (card) => {
  const select = card.querySelector("select");
  const table = card.querySelector("table");
  const sorter = new vosboard.Sorter(table);
  const metricIds = [...select.options].map(({ value }) => value);
  const defaultMetricId = select.querySelector("[selected]").value;
  let renderedMetricId = defaultMetricId;

  // Column i holds the scores of board.methods[i].
  const renderScores = (board, metric, scores) => {
    for (const row of table.tBodies[0].rows) {
      const sequenceIndex = Number(row.dataset.sequence);
      row.querySelector("a").search = vosboard.buildUrl("", { metric: metric.byFrame });
      row.querySelectorAll("td").forEach((cell, methodIndex) => {
        cell.textContent = vosboard.show(
          scores.getValue(board.methods[methodIndex], sequenceIndex),
          metric.style,
        );
        cell.className = `s${scores.getColorBin(board.methods[methodIndex], sequenceIndex)}`;
      });
    }
    table.tFoot.querySelectorAll("td").forEach((cell, methodIndex) => {
      cell.textContent = vosboard.show(board.methods[methodIndex].scores[metric.id], metric.style);
    });
    card.querySelector(".average-note").textContent = metric.averageNote;
    renderedMetricId = metric.id;
  };

  vosboard.view(card, async (query) => {
    const metricId = (select.value = query.getChoice("metric", metricIds, defaultMetricId));
    sorter.readQuery(query);
    if (metricId === renderedMetricId) return () => sorter.sort();
    const board = await vosboard.loadBoard();
    const scores = await vosboard.loadMetric(board, board.getMetric(metricId));
    return () => {
      renderScores(board, board.getMetric(metricId), scores);
      sorter.sort();
    };
  });
  select.addEventListener("change", () => vosboard.go({ metric: select.value }));
};
