// Formats and ranks scores, as formatting/values.py and analysis/leaderboard.py do.

vosboard.isDefined = (value) => Number.isFinite(value);

vosboard.show = (value, style) => {
  if (!vosboard.isDefined(value)) return "–";
  if (style === "significant") {
    const rounded = Number(value.toPrecision(3));
    if (rounded === 0) return "0";
    if (Math.abs(rounded) < 0.01) return value.toExponential(2);
    return Math.abs(rounded) < 1000 ? value.toPrecision(3) : String(rounded);
  }
  const text = (style === "percent" ? value * 100 : value).toFixed(style === "fixed" ? 3 : 1);
  return Number(text) === 0 ? text.replace("-", "") : text;
};

vosboard.formatSigned = (value, style) => (value > 0 ? "+" : "") + vosboard.show(value, style);

vosboard.formatPValue = (value) => (value < 0.001 ? "<0.001" : vosboard.show(value, "fixed"));

/** Returns a key for which higher is better, rounded so that floating-point noise gives a tie. */
vosboard.toSortKey = (value, better) =>
  vosboard.isDefined(value) ? Number(value.toPrecision(12)) * (better === "higher" ? 1 : -1) : NaN;

/** Ties share a rank, and an undefined score has none. */
vosboard.computeRanks = (values, better) => {
  const sortKeys = values.map((value) => vosboard.toSortKey(value, better));
  return sortKeys.map((sortKey) =>
    Number.isNaN(sortKey) ? NaN : 1 + sortKeys.filter((otherKey) => otherKey > sortKey).length,
  );
};

/** The index of the largest defined value, or -1. */
vosboard.findMaxIndex = (values) =>
  values.reduce(
    (bestIndex, value, index) => (value > (values[bestIndex] ?? -Infinity) ? index : bestIndex),
    -1,
  );

/** Holm's correction. It depends on the selected methods, so it cannot be precomputed. */
vosboard.applyHolmCorrection = (pValues) => {
  const order = [...pValues.keys()].filter((index) => vosboard.isDefined(pValues[index]));
  order.sort((a, b) => pValues[a] - pValues[b]);
  const adjustedPValues = pValues.map(() => NaN);
  let runningMax = 0;
  order.forEach((index, rank) => {
    runningMax = adjustedPValues[index] = Math.min(
      1,
      Math.max(runningMax, pValues[index] * (order.length - rank)),
    );
  });
  return adjustedPValues;
};

vosboard.compareText = new Intl.Collator("en", { numeric: true }).compare;
