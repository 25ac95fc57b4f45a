import numpy as np
import pytest
from scipy import stats

from boards import create_board, create_dataframe, create_entry, create_scores
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.leaderboard import compute_ranks
from vosboard.analysis.matrices import MeanMatrix
from vosboard.analysis.statistics import PairedTests, apply_holm_correction, compute_intervals
from vosboard.metrics.catalog import BUILTIN_METRICS

J = BUILTIN_METRICS["j"]
TRIAL_COUNT = 2000


def create_j_board(values):
    entries = [
        create_entry(create_scores(f"m{row}", j=row_values))
        for row, row_values in enumerate(values)
    ]
    return create_board(entries, rank_by="j", columns=("j",))


def create_noisy_scores(skills, sequences, seed=0):
    random = np.random.default_rng(seed)
    sequence_offsets = random.normal(0, 0.1, sequences)
    return (
        np.array(skills)[:, None]
        + sequence_offsets
        + random.normal(0, 0.03, (len(skills), sequences))
    )


def test_p_values_match_scipy_paired_t_test():
    values = create_noisy_scores([0.7, 0.69, 0.66], 20)
    expected = [stats.ttest_rel(values[a], values[b]).pvalue for a, b in [(0, 1), (0, 2), (1, 2)]]
    pairs = compare_methods(create_j_board(values), ["m0", "m1", "m2"]).pairs
    assert pairs["p"].tolist() == pytest.approx(expected)
    bounds = stats.ttest_rel(values[0], values[1]).confidence_interval()
    assert [pairs["low"][0], pairs["high"][0]] == pytest.approx(list(bounds))
    assert pairs["p_holm"].min() == pytest.approx(3 * min(expected))


def test_pair_is_compared_on_shared_sequences():
    values = create_noisy_scores([0.7, 0.67], 16)
    values[0, 10:], values[1, 10:], values[0, 0] = 0.1, np.nan, np.nan
    pair = compare_methods(create_j_board(values), ["m0", "m1"]).pairs.iloc[0]
    first, second = values[:, 1:10]
    assert (pair["score"], pair["against_score"]) == pytest.approx((first.mean(), second.mean()))
    assert pair["p"] == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert min(first - second) < pair["low"] < pair["difference"] < pair["high"]
    assert pair["high"] < max(first - second)
    assert (
        create_dataframe(create_j_board(values), intervals=True)["versus_best"][1]
        == "not separable"
    )


def test_holm_correction():
    corrected = apply_holm_correction(np.array([0.04, np.nan, 0.01, 0.03, 0.6, 0.7]))
    assert corrected.tolist() == pytest.approx([0.12, np.nan, 0.05, 0.12, 1, 1], nan_ok=True)


def test_ranks_match_scipy():
    scores = np.random.default_rng(0).integers(5, size=(12, 30)) / 7
    assert (compute_ranks(scores, J) == stats.rankdata(-scores, "min", axis=0)).all()


def test_intervals_match_scipy_percentiles_at_expanded_level():
    values = create_noisy_scores([0.7, 0.6], 20)
    level = 1 - 2 * stats.norm.cdf(np.sqrt(20 / 19) * stats.t.ppf(0.025, 19))
    score = create_dataframe(create_j_board(values), intervals=True).iloc[0]
    np.random.seed(0)  # SciPy renamed the argument that takes a generator.
    expected = stats.bootstrap(
        [values[0]], np.mean, confidence_level=level, method="percentile", n_resamples=50_000
    ).confidence_interval
    width = expected.high - expected.low
    assert [score["j_low"], score["j_high"]] == pytest.approx(list(expected), abs=0.05 * width)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("sequences", [8, 20, 100])
@pytest.mark.parametrize("shape", [(5, 5), (5, 1.5)], ids=["symmetric", "skewed"])
@pytest.mark.slow
def test_interval_coverage_is_near_95_percent(shape, sequences, weighted):
    random = np.random.default_rng(1)
    values = random.beta(*shape, (TRIAL_COUNT, sequences))
    weights = random.integers(30, 105, values.shape) if weighted else np.ones(values.shape)
    low, high = compute_intervals(MeanMatrix.from_weights(J, values, weights))
    true_mean = shape[0] / sum(shape)
    min_coverage = 0.91 if sequences == 8 else 0.93  # Skew lowers the coverage of small samples.
    assert min_coverage < np.mean((low <= true_mean) & (true_mean <= high)) < 0.965


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_false_positive_rate_is_near_5_percent(weighted):
    random = np.random.default_rng(2)
    rejected = []
    for trial in range(TRIAL_COUNT):
        weights = np.tile(random.integers(1, 6, 20) if weighted else np.ones(20), (2, 1))
        matrix = MeanMatrix.from_weights(J, create_noisy_scores([0.7, 0.7], 20, trial), weights)
        result = PairedTests(matrix).compare(0, [1])
        rejected.append([result["p"][0] < 0.05, not result["low"][0] <= 0 <= result["high"][0]])
    assert np.mean(rejected, axis=0) == pytest.approx([0.05, 0.05], abs=0.015)


@pytest.mark.slow
def test_rank_interval_covers_true_rank():
    covered = []
    for trial in range(60):
        table = create_dataframe(
            create_j_board(create_noisy_scores(0.7 - np.arange(6) / 100, 20, trial)), intervals=True
        )
        true_ranks = table["method"].str[1:].astype(int) + 1
        covered += list((table["rank_low"] <= true_ranks) & (true_ranks <= table["rank_high"]))
    assert np.mean(covered) >= 0.95


def test_versus_best_verdicts():
    table = create_dataframe(
        create_j_board(create_noisy_scores([0.7, 0.7, 0.5], 20)), intervals=True
    )
    assert table["versus_best"].tolist() == ["best", "not separable", "behind"]
    assert table[["rank_low", "rank_high"]].to_numpy().tolist() == [[1, 2], [1, 2], [3, 3]]


def test_identical_methods_tie():
    values = np.tile(create_noisy_scores([0.7], 10), (2, 1))
    result = PairedTests(MeanMatrix.from_weights(J, values, 1)).compare_all_pairs()
    assert [result["p"][0], result["low"][0], result["high"][0], result["ties"][0]] == [1, 0, 0, 10]
    assert create_dataframe(create_j_board(values), intervals=True)["rank_high"].tolist() == [1, 1]


def test_interval_is_independent_of_other_methods():
    values = create_noisy_scores([0.7, 0.6, 0.5], 12)
    bounds = [
        create_dataframe(create_j_board(subset), intervals=True)["j_low"][0]
        for subset in (values, values[:1])
    ]
    assert bounds[0] == bounds[1]


def test_too_few_sequences_give_note_without_intervals():
    board = create_j_board(create_noisy_scores([0.7, 0.6], 5))
    table = create_dataframe(board, intervals=True)
    assert "j_low" not in table
    assert "too few" in table.attrs["notes"][0]
    assert table.attrs["notes"][0] in compare_methods(board, ["m0", "m1"]).notes


@pytest.mark.parametrize("seed", range(10))
def test_ranks_verdicts_and_pairs_are_consistent(seed):
    board = create_j_board(create_noisy_scores(0.7 - np.arange(8) / 50, 12, seed))
    table = create_dataframe(board, intervals=True)
    assert ((table["rank_low"] <= table["rank"]) & (table["rank"] <= table["rank_high"])).all()
    assert ((table["versus_best"] != "behind") == (table["rank_low"] == 1)).all()
    assert table["rank_high"][0] == (table["versus_best"] != "behind").sum()
    pairs = compare_methods(board, table["method"].tolist()).pairs
    assert (((pairs["low"] > 0) | (pairs["high"] < 0)) == (pairs["p"] < 0.05)).all()
    behind = table["method"][table["versus_best"] == "behind"]
    with_leader = pairs[pairs["method"] == table["method"][0]].set_index("against")
    assert (with_leader["low"][behind] > 0).all()
