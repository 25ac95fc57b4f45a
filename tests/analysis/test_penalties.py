from math import nan

import pytest

from boards import create_board, create_quoted_submission, create_scores
from vosboard.analysis.matrices import ScoreMatrices
from vosboard.analysis.reported_scores import create_reported_table
from vosboard.analysis.score_tables import create_score_table
from vosboard.config.dataset import CpWeights
from vosboard.metrics.catalog import BUILTIN_METRICS

DERIVED_IDS = ["dp_norm", "ds_norm", "dm_norm", "cp", "cp_raw"]


def get_reported_frame(reported, **options):
    return create_reported_table(create_board([], reported=reported, **options)).to_dataframe()


def create_penalties(method, dp, ds, dm, missed=0):
    return create_scores(method, dp=[dp], ds=[ds], dm=[dm], missed=[missed])


def derive_scores(*methods, ranked=None, weights=None):
    matrices = ScoreMatrices(methods, BUILTIN_METRICS, weights or CpWeights(), ranked)
    rows = create_score_table(
        matrices, [BUILTIN_METRICS[key] for key in DERIVED_IDS], "method"
    ).rows
    return {row.pop("method"): list(row.values()) for row in rows}


def test_penalties_are_divided_by_worst_value():
    weights = CpWeights(dp=1, ds=2, dm=4, missed=8)
    actual = derive_scores(
        create_penalties("a", 0.1, 0.4, 0.2, 0.5),
        create_penalties("b", 0.4, 0.2, 0.8),
        weights=weights,
    )
    assert actual["a"] == pytest.approx([0.25, 1, 0.25, 0.25 + 2 + 1 + 4, 0.1 + 0.8 + 0.8 + 4])
    assert actual["b"] == pytest.approx([1, 0.5, 1, 1 + 1 + 4, 0.4 + 0.4 + 3.2])


def test_sequences_are_normalized_separately_and_weighted_equally():
    common_values = {"ds": [0, 0], "dm": [0, 0], "missed": [0, 0], "frame_counts": [1, 99]}
    actual = derive_scores(
        create_scores("a", dp=[1, 0.001], **common_values),
        create_scores("b", dp=[0.5, 0.004], **common_values),
    )
    assert actual["a"][:4] == pytest.approx([(1 + 0.25) / 2, 0, 0, (1 + 0.25) / 6])


def test_unranked_method_does_not_set_scale():
    ranked = [create_penalties("a", 0.1, 0.1, 0), create_penalties("b", 0.2, 0.1, 0)]
    actual = derive_scores(
        *ranked,
        create_penalties("c", 0.6, 0.1, 0),
        create_penalties("d", 0, 0, 1),
        ranked={"a", "b"},
    )
    assert actual["a"] == derive_scores(*ranked)["a"]
    assert actual["c"][:4] == pytest.approx([3, 1, 0, 4 / 3])
    assert actual["d"][:4] == [0, 0, None, None]


def test_empty_prediction_gets_maximum_shape_penalty():
    actual = derive_scores(
        create_penalties("a", 0.1, 0.05, 0.5), create_penalties("empty", 0.2, nan, 1, missed=1)
    )
    assert actual["a"][1] == 1
    assert actual["empty"] == pytest.approx([1, 1, 1, 2, (0.2 + 1 + 1) / 3 + 1])


def test_undefined_penalty_adds_zero():
    actual = derive_scores(
        create_penalties("a", 0.1, 0.3, nan, missed=0.5), create_penalties("b", 0.2, 0.3, nan)
    )
    assert actual["a"] == pytest.approx([0.5, 1, None, 1, 0.4 / 3 + 0.5])


def test_invisible_object_has_no_shape_penalty():
    actual = derive_scores(
        create_penalties("a", 0, nan, nan, nan), create_penalties("b", 0.3, nan, nan, nan)
    )
    assert actual["b"] == pytest.approx([1, None, None, 1 / 3, 0.1])


def test_single_ranked_method_has_only_raw_sum():
    actual = derive_scores(
        create_penalties("a", 0.1, 0.2, 0.3), create_penalties("b", 1, 1, 1), ranked={"a"}
    )
    assert actual["a"] == pytest.approx([None, None, None, None, 0.2])


def test_cp_matches_erdem_sankur_table():
    # Their Table 1: DP, DS, DM and CP on "Taxi in the garden", then on "Hamburg Taxi".
    printed = {
        "m1": [(0.16, 0.69, 0.08, 0.31), (0.72, 0.83, 0.15, 0.57)],
        "m2": [(0.33, 0.15, 1, 0.49), (0.41, 0.98, 1, 0.79)],
        "m3": [(1, 1, 0.10, 0.7), (1, 1, 0.24, 0.74)],
    }
    reported = {
        method: create_quoted_submission(
            "demo",
            "Table 1",
            **{
                key: {"garden": garden[index], "hamburg": hamburg[index]}
                for index, key in enumerate(DERIVED_IDS[:3])
            },
        )
        for method, (garden, hamburg) in printed.items()
    }
    table = get_reported_frame(reported).set_index(["metric", "method"])
    for method, (garden, hamburg) in printed.items():
        actual = table.loc["cp", method][["garden", "hamburg"]].tolist()
        assert actual == pytest.approx([garden[3], hamburg[3]], abs=0.01)


def test_averages_match_aggregation_paper():
    frames = {"birdfall": 30, "cheetah": 29, "girl": 21, "monkeydog": 71, "parachute": 51}
    printed = {
        "trajectory": (
            217,
            890,
            3859,
            284,
            855,
            877,
        ),  # the paper's 868 doesn't follow from its row
        "segtrack-v1": (252, 1142, 1304, 563, 235, 594),
        "keyseg": (288, 905, 1785, 521, 201, 592),
        "fastseg": (189, 806, 1698, 472, 221, 542),
        "dagseg": (155, 633, 1488, 365, 220, 452),
        "segtrack-v2": (242, 1156, 1573, 483, 328, 618),
        "seamseg": (186, 535, 761, 358, 249, 372),
        "saliencyseg": (209, 796, 1040, 562, 207, 503),
        "jotseg": (163, 806, 1904, 342, 275, 528),
        "superpixelseg": (278, 824, 1029, 192, 251, 397),
        "baseline": (173, 535, 1408, 316, 215, 414),
        "aggregation": (153, 458, 1105, 264, 180, 342),
    }
    reported = {
        method: create_quoted_submission(
            "demo", "Table 1", pixel_error=dict(zip(frames, row[:5], strict=True))
        )
        for method, row in printed.items()
    }
    table = get_reported_frame(reported, frame_counts=frames)
    averages = table.set_index("method")["average"].round().to_dict()
    assert averages == {method: row[5] for method, row in printed.items()}


def test_quoted_row_with_missing_sequence_has_no_average():
    reported = {
        "complete": create_quoted_submission("demo", "A", j={"average": 0.5, "b": 0.7}),
        "partial": create_quoted_submission("demo", "A", j={"b": 0.9}),
        "elsewhere": create_quoted_submission("demo", "B", j={"b": 0.1}),
    }
    tables = dict(list(get_reported_frame(reported).groupby("source")))
    assert tables["A"]["average"].tolist() == pytest.approx([0.6, nan], nan_ok=True)
    assert tables["B"]["method"].tolist() == ["elsewhere"]
