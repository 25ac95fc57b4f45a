from dataclasses import replace

import pandas as pd
import pytest

import vosboard
from assertions import expect_error
from boards import (
    create_board,
    create_dataframe,
    create_demo_board,
    create_entry,
    create_random_scores,
    create_scores,
)
from vosboard.analysis.board_tables import create_standing_table
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.tables import to_rows

DEMO_BOARD = create_demo_board()


def get_by_method(table, key):
    return {row["method"]: row[key] for row in to_rows(table)}


def create_small_board(**dataset):
    def create_small_entry(method, j, error, track, kind="method"):
        return create_entry(create_scores(method, j=j, pixel_error=error), kind, supervision=track)

    entries = [
        create_small_entry("a", [0.1, 0.7], [10, 10], "x"),
        create_small_entry("b", [0.4, 0.4], [40, 40], "y"),
        create_small_entry("c", [0.9, 0.9], [30, 30], "x"),
        create_small_entry("d", [0.2, 0.2], [20, 20], "y"),
        create_small_entry("fused", [1, 1], [0, 0], "x", "fused"),
    ]
    settings = {"rank_by": "j", "columns": ("j",), "tracks": ("x", "y")} | dataset
    return create_board(entries, attributes={"video-1": ("FM",)}, **settings)


def test_ties_share_rank_and_fused_entries_are_unranked():
    table = create_dataframe(create_small_board())
    ranks = [("c", 1), ("a", 2), ("b", 2), ("d", 4), ("fused", None)]
    assert list(get_by_method(table, "rank").items()) == ranks
    assert get_by_method(table, "track_rank") == {"c": 1, "a": 2, "b": 1, "d": 2, "fused": None}


def test_track_matching_ignores_case_and_spacing():
    spellings = ["Semi-Supervised", "semi supervised", "semisupervised", "supervised", None]
    entries = [
        create_entry(create_scores(f"m{index}", j=[0.9 - index / 10]), supervision=spelling)
        for index, spelling in enumerate(spellings)
    ]
    board = create_board(entries, rank_by="j", columns=("j",), tracks=("semi-supervised",))
    assert list(get_by_method(create_dataframe(board), "track_rank").values()) == [
        1,
        2,
        3,
        None,
        None,
    ]


def test_error_metric_ranks_ascending():
    table = create_dataframe(create_small_board(rank_by="pixel_error"))
    assert table["method"].tolist() == ["a", "d", "c", "b", "fused"]


def test_sorting_reorders_rows_but_keeps_ranks():
    table = create_dataframe(create_small_board(), sort="pixel_error")
    assert list(get_by_method(table, "rank").items())[:2] == [("a", 2), ("d", 4)]
    assert table["pixel_error"].tolist() == [10, 20, 30, 40, 0]


def test_ranks_table_has_rank_per_metric():
    assert get_by_method(
        create_dataframe(create_small_board(), ranks=True), "pixel_error_rank"
    ) == {
        "a": 1,
        "d": 2,
        "c": 3,
        "b": 4,
    }


def test_ranks_table_supports_filter_and_sort():
    table = create_dataframe(
        create_small_board(), metrics=["j"], ranks=True, track="x", sort="pixel_error"
    )
    assert list(get_by_method(table, "pixel_error_rank").items()) == [("a", 1), ("c", 3)]


def test_single_method_gets_note_on_undefined_cp():
    table = create_dataframe(
        create_board([create_entry(create_random_scores("alone", 1, 1, 9))], rank_by="cp")
    )
    assert "wait for a second one" in table.attrs["notes"][0]


def test_attribute_score_averages_only_its_sequences():
    table = create_dataframe(create_small_board(), per="attribute", methods=["a"])
    assert table[["attribute", "sequences", "j"]].to_numpy().tolist() == [["FM", 1, 0.7]]


@pytest.mark.parametrize("per", ["method", "sequence", "attribute"])
@pytest.mark.parametrize("filters", [{"methods": ["Alpha", "gamma"]}, {"track": "unsupervised"}])
def test_filtering_keeps_normalization(per, filters):
    all_rows = to_rows(create_dataframe(DEMO_BOARD, metrics=["cp", "dp_norm"], per=per))
    filtered_rows = to_rows(
        create_dataframe(DEMO_BOARD, metrics=["cp", "dp_norm"], per=per, **filters)
    )
    assert 0 < len(filtered_rows) < len(all_rows)
    assert all(row in all_rows for row in filtered_rows)


def test_failed_entry_is_last_without_scores():
    last = to_rows(create_dataframe(DEMO_BOARD, intervals=True))[-1]
    assert [last[key] for key in ("method", "status", "rank", "jf")] == [
        "broken",
        "failed",
        None,
        None,
    ]


def test_standing_includes_neighbors():
    def get_column(method, key):
        return [row[key] for row in create_standing_table(DEMO_BOARD, method).rows]

    assert get_column("epsilon", "method") == ["gamma", "delta", "epsilon", "zeta"]
    assert get_column("vote", "method") == ["vote", "alpha", "beta"]
    assert get_column("broken", "status") == ["failed"]


@pytest.mark.parametrize("per", ["method", "sequence", "object", "frame", "attribute"])
def test_empty_board_has_empty_tables(per):
    assert create_dataframe(create_board([]), per=per, intervals=per == "method").empty
    assert create_dataframe(create_board([]), ranks=True).empty


@pytest.mark.parametrize(
    ("options", "code", "suggestion"),
    [
        ({"methods": ["alhpa"]}, "unknown_method", "'alpha'"),
        ({"track": "unsupervized"}, "unknown_track", "'unsupervised'"),
        ({"sort": "cpp"}, "unknown_metric", "'cp'"),
        ({"metrics": ["jff"]}, "unknown_metric", "'jf'"),
        ({"per": "sequences"}, "unknown_level", "'sequence'"),
        ({"per": "sequence", "intervals": True}, "conflicting_options", "per='method'"),
    ],
)
def test_invalid_option_raises(options, code, suggestion):
    with expect_error(code, match=suggestion):
        create_dataframe(DEMO_BOARD, **options)


def test_withheld_frames_raise_in_table_and_add_note_in_compare():
    private = replace(
        DEMO_BOARD, entries=tuple(replace(item, load_frames=None) for item in DEMO_BOARD.entries)
    )
    with expect_error("frames_withheld"):
        create_dataframe(private, per="frame")
    comparison = compare_methods(private, ["alpha", "beta"])
    assert comparison.frames.empty
    assert "withheld" in comparison.notes[-1]


def test_compare_counts_wins_in_metric_direction():
    (pair,) = to_rows(compare_methods(create_small_board(), ["a", "b"], "pixel_error").pairs)
    assert [pair[key] for key in ("difference", "wins", "ties", "losses")] == [-30, 2, 0, 0]
    (pair,) = to_rows(compare_methods(create_small_board(), ["a", "d"]).pairs)
    assert [pair[key] for key in ("wins", "ties", "losses", "p", "low")] == [1, 0, 1, None, None]


@pytest.mark.parametrize(
    ("level", "index_keys"),
    [("sequence", ["sequence"]), ("frame", ["sequence", "object", "frame"])],
)
def test_compare_sorts_by_absolute_difference(level, index_keys):
    scores = create_dataframe(DEMO_BOARD, per=level).pivot_table(
        index=index_keys, columns="method", values="jf"
    )
    expected = (scores["beta"] - scores["zeta"]).sort_values(key=abs, ascending=False).head(10)
    actual = getattr(compare_methods(DEMO_BOARD, ["beta", "zeta"]), f"{level}s").set_index(
        index_keys
    )["difference"]
    pd.testing.assert_series_equal(actual.head(10), expected, check_names=False)


@pytest.mark.parametrize(
    ("methods", "code"),
    [(["alpha", "Alpha"], "too_few_methods"), (["alpha", "broken"], "entry_not_scored")],
)
def test_compare_requires_two_scored_methods(methods, code):
    with expect_error(code):
        compare_methods(DEMO_BOARD, methods)


def test_metric_added_after_scoring_is_reported_as_missing(fixture_workspace):
    fixture_workspace.add_entry("near")
    fixture_workspace.add_entry("far")
    fixture_workspace.run()
    fixture_workspace.configure("metrics: [j_last]")
    options = {"workspace": fixture_workspace.root}
    table = vosboard.table("zoo", metrics="j,j_last", **options)
    assert table["j_last"].isna().all()
    assert sum("'j_last'" in note for note in table.attrs["notes"]) == 1
    with expect_error("metric_not_measured"):
        vosboard.compare("zoo", ["near", "far"], metric="j_last", **options)
