"""A metric with its own state has scores, intervals, tests and runs, as a mean does."""

import json
from statistics import mean, stdev

import numpy as np
import pytest

import saving
import vosboard
from assertions import expect_error
from boards import create_board, create_dataframe, create_entry, create_scores
from vosboard import Scores
from vosboard.analysis.comparison import compare_methods
from vosboard.config.dataset import CpWeights
from vosboard.metrics import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.scoring.results import MethodScores, SequenceScores

SEQUENCE_COUNT = 12
STATISTICS = ["score", "against_score", "difference", "low", "high", "p", "wins", "ties", "losses"]

RATIO = Metric(
    "ratio",
    compute_state=lambda data: {},
    finalize=lambda state: float(state["sum"] / state["count"]),
)
MEDIAN = Metric(
    "median",
    compute_state=lambda data: {},
    merge=lambda states, weights: {
        "values": np.repeat([state["values"] for state in states], weights.astype(int))
    },
    finalize=lambda state: float(np.median(state["values"])),
)
METRIC_SET, _ = BUILTIN_METRICS.resolve([RATIO, MEDIAN])

AREA_MODULE = """
from vosboard.metrics import Metric

area_ratio = Metric(
    "area_ratio",
    compute_state=lambda data: {
        "true": data.true_areas[:, 2].sum() * 1.0,
        "predicted": data.predicted_areas[:, 2].sum() * 1.0,
    },
    finalize=lambda state: float(state["predicted"] / state["true"]) ** 2,
)
"""


def create_state_scores(method, values):
    """Return scores where `ratio` and `j` are the mean of `values`, and `median` their median."""
    sequences = tuple(
        SequenceScores(
            sequence.name,
            dict.fromkeys(["j", "ratio", "median"], value),
            sequence.objects,
            states={}
            if np.isnan(value)
            else {
                "ratio": {"sum": np.array(value), "count": np.array(1.0)},
                "median": {"values": np.array([value])},
            },
        )
        for sequence, value in zip(create_scores(method, j=values).sequences, values, strict=True)
    )
    return MethodScores(method, ("j", "ratio", "median"), sequences, metric_set=METRIC_SET)


def create_state_board(values, rank_by):
    entries = [
        create_entry(create_state_scores(f"m{index}", row)) for index, row in enumerate(values)
    ]
    attributes = {f"video-{index}": ("FM",) for index in range(5)}
    return create_board(
        entries, attributes=attributes, metric_set=METRIC_SET, rank_by=rank_by, columns=[rank_by]
    )


@pytest.fixture
def values():
    random = np.random.default_rng(0)
    return np.array([[0.7], [0.69], [0.4]]) + random.normal(0, 0.05, (3, SEQUENCE_COUNT))


@pytest.mark.parametrize("has_missing_sequences", [False, True])
def test_state_that_encodes_mean_has_statistics_of_mean(values, has_missing_sequences):
    if has_missing_sequences:
        values[1, :2] = np.nan
    boards = [create_state_board(values, key) for key in ("ratio", "j")]
    actual, expected = (create_dataframe(board, intervals=True) for board in boards)
    for suffix in ("", "_low", "_high"):
        assert actual[f"ratio{suffix}"].tolist() == pytest.approx(expected[f"j{suffix}"].tolist())
    rank_keys = ["method", "rank", "rank_low", "rank_high", "versus_best"]
    assert actual[rank_keys].equals(expected[rank_keys])
    actual, expected = (compare_methods(board, ["m0", "m1", "m2"]).pairs for board in boards)
    assert actual[STATISTICS].to_numpy() == pytest.approx(expected[STATISTICS].to_numpy())


def test_concatenated_state_is_finalized_over_each_subset(values):
    board = create_state_board(values, "median")
    table = create_dataframe(board, intervals=True).set_index("method").sort_index()
    assert table["median"].tolist() == np.median(values, axis=1).tolist()
    assert (
        (table["median_low"] < table["median"]) & (table["median"] < table["median_high"])
    ).all()
    table = create_dataframe(board, per="attribute").set_index("method").sort_index()
    assert table["median"].tolist() == np.median(values[:, :5], axis=1).tolist()


@pytest.mark.parametrize("level", ["group", "object", "frame"])
def test_state_metric_has_no_value_below_sequence(values, level):
    scores = Scores([create_state_scores("a", values[0])], ["ratio"], "plain", CpWeights())
    with expect_error("metric_unavailable_at_level"):
        scores.rows(level)


def test_compare_and_paper_agree_on_mean_of_runs(tmp_path, monkeypatch):
    for name, width in {"truth": 20, "seed1": 10, "seed2": 16, "old": 8}.items():
        frames = np.zeros((3, 24, 32), np.uint8)
        frames[:, 4:14, 4 : 4 + width] = 1
        saving.save_videos(tmp_path / name, {"bear": frames, "camel": frames})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trial_state_metric.py").write_text(AREA_MODULE)
    metric = "trial_state_metric:area_ratio"
    run_scores = [0.5**2, 0.8**2]
    expected = pytest.approx([mean(run_scores), stdev(run_scores)])
    pair = vosboard.compare("truth", ["ours=seed*", "old"], metric=metric, jobs=1).pairs.iloc[0]
    assert pair[["score", "sd"]].tolist() == expected
    assert pair["against_score"] == pytest.approx(0.4**2)
    (tmp_path / "paper.yaml").write_text(
        f"columns: [{{truth: truth, metrics: ['{metric}']}}]\n"
        "rows: [{name: Ours, masks: 'seed*'}]"
    )
    for _ in ("scored", "cached"):
        (cell,) = json.loads(vosboard.paper("paper.yaml", format="json", jobs=1))
        assert [cell["value"], cell["sd"]] == expected
