// The compare page's verdicts: a summary for the selected pair, and a table of all pairs.
{
  const { createHtml, show, formatSigned, isDefined } = vosboard;
  const {
    createHeading,
    createName,
    fillTable,
    computeBarScale,
    createSignedBar,
    createBarHeading,
  } = vosboard.cells;

  const getAdvantage = ({ difference }, metric) => vosboard.toSortKey(difference, metric.better);
  const sortPair = (pair, metric) =>
    getAdvantage(pair, metric) < 0 ? [pair.second, pair.first] : [pair.first, pair.second];
  const formatInterval = ({ low, high }, { style }) =>
    `${formatSigned(low, style)} to ${formatSigned(high, style)}`;

  // The interval excludes zero exactly when p < board.significance, so the two always agree.
  const getVerdict = (pair, { board, metric, pairs }) => {
    const [leader] = sortPair(pair, metric);
    if (!isDefined(pair.difference)) return ["unsure", "No scores to compare"];
    if (!pair.wins && !pair.losses && !getAdvantage(pair, metric))
      return ["unsure", "They score the same"];
    if (!isDefined(pair.p)) {
      const messageParts = getAdvantage(pair, metric)
        ? [createName(leader), " is ahead"]
        : ["They are level"];
      return ["untested", ...messageParts, ", but the sequences are too few for a test"];
    }
    if (pair.p >= board.significance) return ["unsure", "Can't tell them apart"];
    if (pair.adjustedP < board.significance) return ["sure", createName(leader), " is better"];
    const testCount = pairs.filter(({ p }) => isDefined(p)).length;
    return [
      "unsure",
      createName(leader),
      ` is better, but not after allowing for ${testCount} comparisons`,
    ];
  };

  const renderAnswer = (section, comparison) => {
    const { board, pair, metric } = comparison;
    const [kind, ...messageParts] = getVerdict(pair, comparison);
    const [leader, trailingMethod] = sortPair(pair, metric);
    const [wins, losses] =
      leader === pair.first ? [pair.wins, pair.losses] : [pair.losses, pair.wins];
    const sequenceCount = wins + pair.ties + losses;
    const formatScore = ({ scores }) => show(scores[metric.id], metric.style);
    const competitorCount = board.methods.filter(({ ranked }) => ranked).length - 1;
    const isInseparableOnBoard =
      metric.id === board.rankBy &&
      leader.versusBest === "best" &&
      trailingMethod.versusBest === "not separable";
    section.className = `card answer ${kind}`;
    section.replaceChildren(
      createHtml("h2", {}, messageParts),
      createHtml(
        "p",
        {},
        [
          createName(leader),
          ` has ${formatScore(leader)} in ${metric.label}, where ${metric.better} is better, `,
        ],
        ["and ", createName(trailingMethod), ` has ${formatScore(trailingMethod)}. `],
        wins + losses > 0 &&
          `The first is better on ${wins} of ${sequenceCount} sequence${sequenceCount === 1 ? "" : "s"}.`,
        isInseparableOnBoard &&
          pair.p < board.significance &&
          ` The board still marks the second “≈\u00a0best”, as it allows for all ${competitorCount} of the leader's rivals at once.`,
      ),
    );
  };

  const renderPairsTable = (section, comparison) => {
    const { metric, pairs, listedPairs, sequences } = comparison;
    const hasTests = pairs.some(({ p }) => isDefined(p));
    const hasMultiplePairs = pairs.length > 1;
    // Without intervals, the bars are scaled to the differences on single sequences.
    const scaleSources = hasTests ? pairs : [...pairs, ...sequences];
    const scale = computeBarScale(
      scaleSources.flatMap(({ low, high, difference }) => [low, high, difference]),
    );
    const columns = [
      [metric.heading, (pair) => formatSigned(pair.difference, metric.style)],
      hasTests && [
        "95% interval",
        (pair) => (isDefined(pair.low) ? formatInterval(pair, metric) : "–"),
      ],
      hasTests && ["p", (pair) => vosboard.formatPValue(pair.p)],
      hasTests && hasMultiplePairs && ["p (Holm)", (pair) => vosboard.formatPValue(pair.adjustedP)],
      ["Wins / ties / losses", (pair) => `${pair.wins} / ${pair.ties} / ${pair.losses}`],
    ].filter(Boolean);

    const createLink = (method) =>
      createHtml("a", { href: vosboard.resolveUrl(method.page) }, createName(method));
    const createRow = (pair) => {
      const [kind, ...messageParts] = getVerdict(pair, comparison);
      const className = kind === "unsure" ? kind : getAdvantage(pair, metric) < 0 ? "worse" : "";
      const [differenceCell, ...otherCells] = columns.map(([label, formatCell]) =>
        createHtml("td", { "data-label": label }, formatCell(pair)),
      );
      return createHtml(
        "tr",
        {},
        createHtml(
          "th",
          { scope: "row", class: "pair" },
          [
            createLink(pair.first),
            createHtml("span", { class: "versus" }, " − "),
            createLink(pair.second),
          ],
          hasMultiplePairs &&
            hasTests &&
            createHtml("p", { class: `verdict ${kind}` }, messageParts),
        ),
        differenceCell,
        createSignedBar(
          hasTests ? pair.low : 0,
          hasTests ? pair.high : pair.difference,
          scale,
          className,
        ),
        otherCells,
      );
    };
    const [firstHeading, ...otherHeadings] = columns.map(([label]) => createHeading(label));
    const table = section.querySelector("table");
    fillTable(
      table,
      [
        createHeading("The first less the second", "pair"),
        firstHeading,
        createBarHeading(),
        otherHeadings,
      ],
      listedPairs.map(createRow),
    );
    if (pairs.length > listedPairs.length)
      table.createCaption().append(`${listedPairs.length} of the ${pairs.length} pairs`);
  };

  vosboard.verdictRenderers = { answer: renderAnswer, pairs: renderPairsTable };
}
