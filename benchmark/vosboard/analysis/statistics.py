"""Bootstrap intervals of scores, and paired tests between methods.

The sampling unit is the sequence: the frames and objects of one video are correlated, so resampling
those would overstate the precision. One test gives a difference's p-value and its interval, and the
intervals of ranks follow from those tests, so that none of them contradicts another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isnan, nan, sqrt
from statistics import stdev

import numpy as np

from vosboard.analysis.matrices import ScoreMatrix, to_sort_keys
from vosboard.metrics.base import FloatArray

CONFIDENCE_LEVEL = 0.95
RESAMPLE_COUNT = 2000
MIN_SEQUENCES = 8
"""With fewer sequences, intervals and p-values are NaN."""
_SEED = 0

type PairStatistics = dict[str, FloatArray]
"""Arrays with one element for each pair of methods.

`difference` is the first method's score minus the second's, `low` and `high` bound its interval,
and `p` is two-sided and uncorrected. `wins`, `ties` and `losses` count the first's sequences.
"""


def compute_sample_sd(values: Sequence[float]) -> float:
    """Return the sample standard deviation, or NaN for fewer than two defined `values`.

    >>> compute_sample_sd([1.0, 2.0, 3.0]), compute_sample_sd([1.0])
    (1.0, nan)
    """
    defined_values = [float(value) for value in values if not isnan(value)]
    return stdev(defined_values) if len(defined_values) > 1 else nan


def compute_intervals(matrix: ScoreMatrix) -> tuple[FloatArray, FloatArray]:
    """Return the lower and the upper bound of each method's score. All get the same resamples.

    Plain percentiles undercover in small samples, so these are Hesterberg's expanded percentiles
    (The American Statistician 69(4), 2015). Each bound is one of the resampled scores.
    """
    sequence_counts = matrix.is_counted.sum(axis=1)
    scores = np.sort(matrix.resample(_draw_resamples(matrix.values.shape[1])), axis=1)
    last_indices = np.maximum((~np.isnan(scores)).sum(axis=1) - 1, 0)
    tails = np.array([_compute_tail_probability(int(count)) for count in sequence_counts])
    tail_sizes = np.round(tails * last_indices).astype(int)
    bounds = scores[np.arange(len(scores)), [tail_sizes, last_indices - tail_sizes]]
    low, high = np.where(sequence_counts >= MIN_SEQUENCES, bounds, np.nan)
    return low, high


@lru_cache(maxsize=4)
def _draw_resamples(sequence_count: int) -> FloatArray:
    """Return how often each sequence is drawn, as an array of shape (resamples, sequences)."""
    # NumPy guarantees a stable stream only for the legacy generator.
    draws = np.random.RandomState(_SEED).randint(
        sequence_count, size=(RESAMPLE_COUNT, sequence_count)
    )
    return np.array([np.bincount(row, minlength=sequence_count) for row in draws], float)


@lru_cache
def _compute_tail_probability(sequence_count: int) -> float:
    if sequence_count < MIN_SEQUENCES:
        return 0
    from scipy.special import ndtr, stdtrit

    quantile = stdtrit(sequence_count - 1, (1 - CONFIDENCE_LEVEL) / 2)
    return float(ndtr(sqrt(sequence_count / (sequence_count - 1)) * quantile))


@dataclass(frozen=True, eq=False)
class PairedTests:
    """Tests between the methods of `matrix`, each over the sequences that both methods have."""

    matrix: ScoreMatrix

    def compare(self, first: int, others: list[int]) -> PairStatistics:
        """Compare the method in row `first` with that in each of the rows `others`."""
        is_counted = self.matrix.is_counted
        is_shared = is_counted[first] & is_counted[others]
        difference = self.matrix.scores[first] - self.matrix.scores[others]
        replicates = self._replicates[first] - self._replicates[others]
        for index in np.flatnonzero((is_counted[first] != is_counted[others]).any(axis=1)):
            scores, pair_replicates = self.matrix.jackknife(
                [first, others[index]], is_shared[index]
            )
            difference[index] = np.subtract(*scores)
            replicates[index] = np.subtract(*pair_replicates)
        margin, p_values = _compute_t_test(difference, np.where(is_shared, replicates, np.nan))
        first_keys, other_keys = self._sort_keys[first], self._sort_keys[others]
        return {
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "p": p_values,
            "wins": (first_keys > other_keys).sum(axis=1),
            "ties": (first_keys == other_keys).sum(axis=1),
            "losses": (first_keys < other_keys).sum(axis=1),
        }

    def compare_all_pairs(self) -> PairStatistics:
        """Compare all pairs of methods, in the order of `itertools.combinations`."""
        rows = list(range(len(self.matrix.values)))
        results = [self.compare(row, rows[row + 1 :]) for row in rows]
        return {key: np.concatenate([result[key] for result in results]) for key in results[0]}

    def compute_rank_intervals(self, ranks: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each method's best and worst plausible rank, or NaN if it can't be tested.

        Only a method that is significantly ahead or behind narrows the interval. A difference is
        significant if it remains so after Holm's correction over the tests of each of the two.
        """
        low, high = np.full((2, len(ranks)), np.nan)
        ranked = np.flatnonzero(~np.isnan(ranks))
        tested = ranked[self.matrix.is_counted[ranked].sum(axis=1) >= MIN_SEQUENCES]
        is_significant, is_identical = np.zeros((2, len(ranks), len(ranks)), bool)
        for row in tested:
            others = ranked[ranked != row]
            result = self.compare(row, others.tolist())
            # Over the sequences that two methods share, the better ranked one may be the worse.
            advantage = to_sort_keys(result["difference"], self.matrix.metric)
            agrees_with_ranks = advantage * (ranks[others] - ranks[row]) > 0
            is_rejected = apply_holm_correction(result["p"]) < 1 - CONFIDENCE_LEVEL
            is_significant[row, others] = agrees_with_ranks & is_rejected
            is_identical[row, others] = (result["low"] == 0) & (result["high"] == 0)
        is_significant = is_significant & is_significant.T
        is_ahead = is_significant & (ranks < ranks[:, None])
        # A method that isn't separable from the leader may be first, whichever others are ahead.
        best = 1 + is_ahead.sum(axis=1) * is_ahead[:, ranks == 1].any(axis=1)
        worst = len(ranked) - ((is_significant & ~is_ahead) | is_identical).sum(axis=1)
        low[tested], high[tested] = best[tested], np.maximum(worst, ranks)[tested]
        return low, high

    @cached_property
    def _sort_keys(self) -> FloatArray:
        return to_sort_keys(self.matrix.values, self.matrix.metric)

    @cached_property
    def _replicates(self) -> FloatArray:
        """Each method's score without each sequence in turn."""
        method_count, sequence_count = self.matrix.values.shape
        return self.matrix.jackknife(list(range(method_count)), np.ones(sequence_count, bool))[1]


def apply_holm_correction(p_values: FloatArray) -> FloatArray:
    """Correct `p_values` for multiple comparisons. NaN doesn't count as a test.

    >>> apply_holm_correction(np.array([0.25, 0.0625, 0.125])).tolist()
    [0.25, 0.1875, 0.25]
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.where(corrected > 1, 1, corrected)


def _compute_t_test(
    difference: FloatArray, replicates: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the interval's half-width and the p-value of Student's paired test.

    The standard error comes from the jackknife `replicates`, of shape (pairs, sequences). That
    extends the test to unequal weights, to means of groups, and to scores that are not means.
    """
    margin, p_values = np.full((2, len(difference)), np.nan)
    sequence_counts = (~np.isnan(replicates)).sum(axis=1)
    if (is_testable := sequence_counts >= MIN_SEQUENCES).any():
        from scipy.special import stdtr, stdtrit

        degrees_of_freedom = sequence_counts[is_testable] - 1
        magnitude = np.abs(difference[is_testable])
        error = np.sqrt(degrees_of_freedom * np.nanvar(replicates[is_testable], axis=1))
        t_values = np.divide(magnitude, error, out=np.full(len(error), np.inf), where=error > 0)
        margin[is_testable] = error * stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2)
        p_values[is_testable] = np.where(
            magnitude == 0, 1, 2 * stdtr(degrees_of_freedom, -t_values)
        )
    return margin, p_values
