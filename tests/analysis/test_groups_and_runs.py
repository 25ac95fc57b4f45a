"""Groups of objects, runs of a method, and custom metrics, in every table and statistic."""

from dataclasses import replace
from statistics import stdev

import numpy as np
import pytest
from scipy import stats

import saving
import vosboard
from assertions import expect_error
from boards import create_board, create_dataframe, create_entry, create_random_scores, create_scores
from vosboard import Scores
from vosboard.analysis.board_tables import create_board_table
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.matrices import MeanMatrix, ScoreMatrices
from vosboard.analysis.statistics import compute_intervals
from vosboard.config.dataset import CpWeights
from vosboard.formatting.formats import format_table
from vosboard.metrics.base import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.records.record import TotalsRecord
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores

SEQUENCE_COUNT = 12


def create_grouped_scores(method, seen, unseen):
    """Return scores with a seen object in every sequence, and an unseen one in the first few."""
    sequences = []
    for index, value in enumerate(seen):
        objects = [ObjectScores(1, 10, {"j": value}, group="seen")]
        objects += [
            ObjectScores(2, 30, {"j": j}, group="unseen") for j in unseen[index : index + 1]
        ]
        scores = {"j": np.mean([item.scores["j"] for item in objects])}
        sequences.append(SequenceScores(f"video-{index}", scores, tuple(objects)))
    return MethodScores(method, ("j",), tuple(sequences), "groups")


@pytest.fixture
def values():
    random = np.random.default_rng(0)
    return {name: (random.random(SEQUENCE_COUNT), random.random(9) / 2) for name in "ab"}


@pytest.fixture
def board(values):
    entries = [
        create_entry(create_grouped_scores(name, *group_values))
        for name, group_values in values.items()
    ]
    return create_board(entries, rank_by="j", columns=["j"])


def add_metrics(board, *metrics):
    return replace(board, metric_set=BUILTIN_METRICS.resolve(metrics)[0])


def test_groups_are_weighted_equally(board, values):
    seen, unseen = values["a"]
    overall = create_dataframe(board).set_index("method")
    assert overall["j"]["a"] == pytest.approx((seen.mean() + unseen.mean()) / 2)
    table = create_dataframe(board, per="group").set_index(["method", "group"])
    assert table.loc["a"]["j"].tolist() == pytest.approx([seen.mean(), unseen.mean()])
    assert table.loc["a"]["objects"].tolist() == [12, 9]
    heading = format_table(create_board_table(board, per="group"), "markdown").splitlines()[0]
    assert heading == "| J ↑ | seen | unseen | All |"


@pytest.mark.parametrize("protocol_average", ["objects", "groups"])
def test_matrix_scores_equal_stored_scores_exactly(protocol_average):
    def assign_groups(sequence):
        objects = tuple(
            replace(
                item,
                group=f"group-{item.id % 2}",
                frame_count=7 * item.id,
                scores={**item.scores, "f": np.nan} if item.id == 2 else item.scores,
            )
            for item in sequence.objects
        )
        return replace(sequence, objects=objects)

    scores = create_random_scores("a", 1, seed=1, max_objects=3)
    sequences = tuple(map(assign_groups, scores.sequences))
    scores = replace(scores, sequences=sequences, average=protocol_average)
    matrices = ScoreMatrices([scores], BUILTIN_METRICS, CpWeights())
    assert {key: matrices[key].scores[0] for key in scores.metrics} == scores.scores


def test_group_interval_resamples_sequences(board, values):
    table = create_dataframe(board, per="group", intervals=True).set_index(["method", "group"])
    expected = compute_intervals(
        MeanMatrix.from_weights(BUILTIN_METRICS["j"], values["a"][0][None], 1)
    )
    assert table.loc["a", "seen"][["j_low", "j_high"]].tolist() == pytest.approx(np.ravel(expected))


def test_duplicate_objects_do_not_narrow_interval():
    seen = np.random.default_rng(1).random(SEQUENCE_COUNT)
    boards = [
        create_board([create_entry(create_grouped_scores("a", seen, unseen))], rank_by="j")
        for unseen in ([], seen)
    ]
    once, twice = (create_dataframe(board, metrics=["j"], intervals=True) for board in boards)
    ends = ["j_low", "j_high"]
    assert twice[ends].to_numpy() == pytest.approx(once[ends].to_numpy())


def test_compare_tests_each_group_and_overall(board, values):
    comparison = compare_methods(board, ["a", "b"])
    expected = [stats.ttest_rel(*pair).pvalue for pair in zip(*values.values(), strict=True)]
    assert comparison.groups["group"].tolist() == ["seen", "unseen"]
    assert comparison.groups["p"].tolist() == pytest.approx(expected)
    assert comparison.pairs["difference"][0] == pytest.approx(
        comparison.groups["difference"].mean()
    )


@pytest.mark.parametrize("average", ["objects", "frames", "sequences"])
def test_derived_metric_uses_declared_average(average):
    metric = Metric("twice", derive=lambda board: 2 * board["j"], needs=("j",), average=average)
    metric_set, _ = BUILTIN_METRICS.resolve(metric)
    scores = replace(create_grouped_scores("a", [0.1, 0.4], [0.3]), average="objects")
    expected = {"objects": 0.8 / 3, "frames": (0.2 * 40 + 0.4 * 10) / 50, "sequences": 0.3}
    assert ScoreMatrices([scores], metric_set, CpWeights())["twice"].scores == pytest.approx(
        [2 * expected[average]]
    )


def test_derived_metric_appears_in_every_table(board):
    board = add_metrics(
        board,
        Metric("twice", derive=lambda board: 2 * board["j"], needs=("j",)),
        Metric("more", derive=lambda board: board["twice"] + 1, needs=("twice",)),
    )
    for per in ("method", "sequence", "group"):
        table = create_dataframe(board, metrics=["j", "more"], per=per, intervals=per != "sequence")
        assert table["more"].tolist() == pytest.approx((2 * table["j"] + 1).tolist())
    assert compare_methods(board, ["a", "b"], "more").pairs["p"][0] == pytest.approx(
        compare_methods(board, ["a", "b"]).pairs["p"][0]
    )
    ranks = create_dataframe(board, ranks=True)
    assert ranks["more_rank"].tolist() == ranks["j_rank"].tolist()


def test_derived_metric_with_wrong_shape_raises(board):
    board = add_metrics(
        board, Metric("flat", derive=lambda board: board["j"].mean(axis=1), needs=("j",))
    )
    with expect_error("invalid_metric_shape", match=r"'flat'.*\(2,\)"):
        create_dataframe(board, metrics=["flat"])


def test_only_relative_metrics_get_normalization_note():
    methods = [create_random_scores(name, 1, seed) for seed, name in enumerate("ab")]
    notes = Scores(methods, ["j", "cp", "cp_raw"], "plain", CpWeights()).table().attrs["notes"]
    assert notes == ("CP is normalised among the 2 methods given. Others would change the values.",)


@pytest.mark.parametrize("seed", range(5))
def test_cp_is_weighted_sum_of_its_row(seed):
    weights = dict(
        zip(("dp", "ds", "dm", "missed"), np.random.default_rng(seed).random(4), strict=True)
    )
    entries = [
        create_entry(create_random_scores(f"m{index}", -index / 2, seed + index, 7, 10, 3))
        for index in range(4)
    ]
    parts = ["dp_norm", "ds_norm", "dm_norm", "missed"]
    table = create_dataframe(create_board(entries, cp_weights=weights), metrics=["cp", *parts])
    assert table["missed"].max() > 0
    assert table["cp"].tolist() == pytest.approx((table[parts] @ list(weights.values())).tolist())


def test_compare_treats_glob_matches_as_runs(tmp_path):
    def create_videos(width):
        frames = np.zeros((3, 24, 32), np.uint8)
        frames[:, 4:14, 4 : 4 + width] = 1
        return {"bear": frames, "camel": frames}

    for name, width in {"truth": 20, "seed1": 10, "seed2": 12, "seed3": 17, "old": 8}.items():
        saving.save_videos(tmp_path / name, create_videos(width))
    (tmp_path / "seed1.log").write_text("A log is no run.")
    methods = [f"ours={tmp_path}/seed*", str(tmp_path / "old")]
    comparison = vosboard.compare(tmp_path / "truth", methods, metric="j")
    assert "| 65.0 ± 18.0 | 40.0 |" in format_table(comparison.tables["method"], "markdown")
    row = comparison.pairs.iloc[0]
    assert (row["method"], row["runs"], row["against_runs"]) == ("ours", 3, 1)
    assert row[["score", "sd", "difference"]].tolist() == pytest.approx(
        [0.65, stdev([0.5, 0.6, 0.85]), 0.25]
    )


def test_totals_board_has_ranking_only():
    def create_totals_entry(method, **totals):
        full_entry = create_entry(create_scores(method, j=[0]))
        return replace(
            full_entry, record=TotalsRecord(full_entry.record.provenance, method, totals)
        )

    entries = [
        create_totals_entry("a", j=0.5, cp=0.2),
        create_totals_entry("b", j=0.7, cp=0.9),
        create_totals_entry("c", j=0.7, cp=0.4),
    ]
    board = create_board(entries, rank_by="j", columns=["j", "cp"], publish="totals")
    table = create_dataframe(board)
    assert table[["rank", "method", "cp"]].to_numpy().tolist() == [
        [1, "b", 0.9],
        [1, "c", 0.4],
        [3, "a", 0.2],
    ]
    assert create_dataframe(board, ranks=True)["cp_rank"].tolist() == [3, 2, 1]
    with expect_error("metric_not_published"):
        create_dataframe(board, metrics=["f"])
    for options in ({"per": "sequence"}, {"intervals": True}):
        with expect_error("totals_only"):
            create_dataframe(board, **options)
