// The compare page's breakdown tables. `tableRenderers` maps a section's id to its renderer.
{
  const { createHtml, show, formatSigned } = vosboard;
  const {
    createHeading,
    createName,
    fillTable,
    computeBarScale,
    createSignedBar,
    createBarHeading,
    createScoreCells,
  } = vosboard.cells;

  const createMethodHeadings = (picker, methods) =>
    methods.map((method) =>
      createHeading(
        createHtml("span", {}, picker.createSwatch(method), createName(method)),
        "method",
      ),
    );
  const createRowHeading = (content, title) =>
    createHtml("th", { scope: "row", class: "name", title }, content);

  /**
   * Renders `rows` of `{label, values, difference}`: the methods' scores and the pair's difference.
   */
  const renderDifferenceTable = (section, title, picker, methods, metric, rows) => {
    const scale = computeBarScale(rows.map(({ difference }) => difference));
    const createRow = ({ label, values, difference, color }) => {
      const className = vosboard.toSortKey(difference, metric.better) < 0 ? "worse" : "";
      return createHtml(
        "tr",
        {},
        label,
        createScoreCells(values, metric),
        createHtml("td", { class: "first" }, formatSigned(difference, metric.style)),
        createSignedBar(0, difference, scale, className, color),
      );
    };
    const headings = [
      createHeading(title, "name"),
      createMethodHeadings(picker, methods),
      createHeading("Gap", "first", "The pair's first method less its second."),
      createBarHeading(),
    ];
    fillTable(section.querySelector("table"), headings, rows.map(createRow));
  };

  const renderSideBySide = (section, { board, picker, selectedMethods }) => {
    const createRow = (metric) =>
      createHtml(
        "tr",
        {},
        createRowHeading(metric.heading, metric.description),
        createScoreCells(
          selectedMethods.map(({ scores }) => scores[metric.id]),
          metric,
        ),
      );
    const metrics = board.metrics.filter(
      ({ id }) => !board.causes.some((cause) => cause.id === id),
    );
    const headings = [
      createHeading("Metric", "name"),
      createMethodHeadings(picker, selectedMethods),
    ];
    fillTable(section.querySelector("table"), headings, metrics.map(createRow));
  };

  const renderDifferences = (
    section,
    { metric, picker, selectedMethods, scores, sequences, getSequenceUrl },
  ) => {
    const rows = sequences.map((sequence) => ({
      label: createHtml(
        "th",
        { scope: "row", class: "name linked" },
        createHtml("a", { href: getSequenceUrl(sequence) }, createHtml("bdi", {}, sequence.name)),
      ),
      values: selectedMethods.map((method) => scores.getValue(method, sequence.index)),
      difference: sequence.difference,
    }));
    renderDifferenceTable(section, "Sequence", picker, selectedMethods, metric, rows);
  };

  const renderGroups = (section, { metric, picker, selectedMethods, scores, pair }) => {
    section.hidden = !scores.groups.length;
    const rows = scores.groups.map(([group, values]) => ({
      label: createRowHeading(group),
      values: selectedMethods.map(({ index }) => values[index]),
      difference: (values[pair.first.index] ?? NaN) - (values[pair.second.index] ?? NaN),
    }));
    renderDifferenceTable(section, "Group", picker, selectedMethods, metric, rows);
  };

  // The causes sum to 100 - J, so their differences sum to the difference in J.
  const renderCauses = (section, { board, picker, pair: { first, second } }) => {
    const rows = board.causes.map(({ id, colour: color }) => {
      const metric = board.getMetric(id);
      const values = [first, second].map(({ scores }) => scores[id] ?? NaN);
      const swatch = createHtml("i", { class: "cause-swatch", style: `--colour:${color}` });
      const label = createRowHeading([swatch, metric.label], metric.description);
      return { metric, label, values, color, difference: values[0] - values[1] };
    });
    const totalDifference = rows.reduce((sum, { difference }) => sum + difference, 0);
    section.hidden = !vosboard.isDefined(totalDifference);
    // Sort the causes that most favor the method with the higher J first.
    rows.sort((a, b) => (b.difference - a.difference) * (totalDifference < 0 ? -1 : 1));
    renderDifferenceTable(section, "Cause", picker, [first, second], rows[0].metric, rows);
    const formatPoints = (value) => show(Math.abs(value), "percent");
    const [leader, trailingMethod] = totalDifference < 0 ? [first, second] : [second, first];
    const summaryParts = Number(formatPoints(totalDifference))
      ? [
          [
            createName(trailingMethod),
            ` loses ${formatPoints(totalDifference)} more points of J than `,
            createName(leader),
            ". ",
          ],
          `The largest cause is “${rows[0].metric.label}”, with ${formatPoints(rows[0].difference)}.`,
        ]
      : ["The two lose as much J as each other."];
    section.querySelector("header p").replaceChildren(...summaryParts.flat());
  };

  vosboard.tableRenderers = {
    "side-by-side": renderSideBySide,
    differences: renderDifferences,
    groups: renderGroups,
    causes: renderCauses,
  };
}
