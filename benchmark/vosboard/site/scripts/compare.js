// The compare page. It derives a comparison from the URL query, which each section renders.

vosboard.components.compare = (page) => {
  const { fillSelect, isDefined } = vosboard;
  const MAX_LISTED_PAIRS = 500;
  const findSelect = (name) => page.querySelector(`select[name=${name}]`);
  const getPairId = ({ first, second }) => `${first.id},${second.id}`;
  const curvesSection = page.querySelector("#curves");
  const showCurves = curvesSection && vosboard.createCurvesRenderer(curvesSection);
  let picker;

  const createPairs = (selectedMethods, scores) => {
    const pairs = selectedMethods.flatMap((first, index) =>
      selectedMethods
        .slice(index + 1)
        .map((second) => ({ first, second, ...scores.getPairStatistics(first, second) })),
    );
    const adjustedPValues = vosboard.applyHolmCorrection(pairs.map(({ p }) => p));
    return pairs.map((pair, index) => ({ ...pair, adjustedP: adjustedPValues[index] }));
  };

  /** Every sequence with the pair's `difference` on it, by descending magnitude. */
  const rankSequences = (board, scores, { first, second }) => {
    const getMagnitude = ({ difference }) => (isDefined(difference) ? Math.abs(difference) : -1);
    return board.sequences
      .map((sequence, index) => ({
        ...sequence,
        index,
        difference: scores.getValue(first, index) - scores.getValue(second, index),
      }))
      .sort((a, b) => getMagnitude(b) - getMagnitude(a));
  };

  /** The name of the frame on which the pair differs most, or undefined if all frames are tied. */
  const findMaxDifferenceFrame = async ({ first, second }, metricId, sequenceIndex) => {
    const { frames, getCurve } = await vosboard.loadCurves([first, second], sequenceIndex);
    const secondCurve = getCurve(second, metricId);
    const differences = Array.from(
      getCurve(first, metricId),
      (value, frameIndex) => Math.abs(value - secondCurve[frameIndex]) || NaN,
    );
    return frames[vosboard.findMaxIndex(differences)];
  };

  const loadComparison = async (query) => {
    const board = await vosboard.loadBoard();
    picker ??= new vosboard.MethodPicker(page.querySelector(".picker"), board.methods, 2);
    const selectedMethods = picker.applyQuery(query);
    const metric = query.getChoice("metric", board.getMetric, board.getMetric(board.rankBy));
    const options = board.metrics.map(({ id, heading }) => [id, heading]);
    fillSelect(findSelect("metric"), options, metric.id);
    const scores = await vosboard.loadMetric(board, metric);
    const pairs = createPairs(selectedMethods, scores);
    if (!pairs.length) return null;

    const methodIds = board.methods.map(({ id }) => id);
    const requestedIds = query.getChoices("pair", methodIds, [], "method");
    const isRequested = ({ first, second }) =>
      requestedIds.includes(first.id) && requestedIds.includes(second.id);
    // Deselecting one of the pair's methods removes `pair` from the query.
    if (!pairs.some(isRequested)) query.update({ pair: null });
    const pair = pairs.find(isRequested) ?? pairs[0];
    const listedPairs = pairs.filter(
      (candidate, index) => index < MAX_LISTED_PAIRS || candidate === pair,
    );
    const sequences = rankSequences(board, scores, pair);
    const findSequence = (text) => sequences.find(({ name }) => name === text);
    const sequence = query.getChoice("sequence", findSequence, sequences[0]);

    const frameMetric = showCurves && board.getMetric(metric.byFrame);
    const assignFrame = async (sequence) =>
      (sequence.frame = await findMaxDifferenceFrame(pair, frameMetric.id, sequence.index));
    const [curves] = await Promise.all(
      frameMetric
        ? [vosboard.loadCurves(selectedMethods, sequence.index), ...sequences.map(assignFrame)]
        : [],
    );
    const getSequenceUrl = ({ page, frame }) =>
      vosboard.buildUrl(vosboard.resolveUrl(page), {
        methods: selectedMethods.map(({ id }) => id),
        metric: frameMetric?.id,
        frame,
      });
    const selection = { board, picker, selectedMethods, metric, frameMetric, pair, sequence };
    return { ...selection, scores, pairs, listedPairs, sequences, curves, getSequenceUrl };
  };

  const showComparison = (comparison) => {
    page.querySelector(".too-few").hidden = !!comparison;
    page.querySelector(".sections-of-results").hidden = !comparison;
    findSelect("pair").closest("label").hidden = !(comparison?.pairs.length > 1);
    if (!comparison) return;
    const formatPair = ({ first, second }) => `${first.name} − ${second.name}`;
    const options = comparison.listedPairs.map((pair) => [getPairId(pair), formatPair(pair)]);
    fillSelect(findSelect("pair"), options, getPairId(comparison.pair));
    for (const [id, renderSection] of Object.entries({
      ...vosboard.tableRenderers,
      ...vosboard.verdictRenderers,
    })) {
      const section = page.querySelector(`#${id}`);
      if (section) renderSection(section, comparison);
    }
    showCurves?.(comparison);
  };

  vosboard.view(page, async (query) => {
    const comparison = await loadComparison(query);
    return () => showComparison(comparison);
  });
  page.addEventListener("change", ({ target }) => {
    if (target.tagName === "SELECT") vosboard.go({ [target.name]: target.value });
  });
};
