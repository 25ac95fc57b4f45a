"""Dataset-wide numbers that are quoted from papers, and the overview of methods by benchmarks."""

import csv
import json
from pathlib import Path

import pytest

import vosboard
from assertions import expect_error
from boards import create_board, create_entry, create_quoted_submission, create_scores
from vosboard.analysis.board_tables import create_board_table
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.leaderboard import RankedBoard, create_overview
from vosboard.analysis.tables import to_rows
from vosboard.formatting.formats import format_table
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import Workspace

REPOSITORY = Path(__file__).parents[2]


def create_quoted_board(board_id="demo", scores=(0.5, 0.6), **quoted_scores):
    entries = [
        create_entry(create_scores(f"m{index}", j=[score])) for index, score in enumerate(scores)
    ]
    reported = {
        name: create_quoted_submission(board_id, "A paper", j=value)
        for name, value in quoted_scores.items()
    }
    return create_board(entries, board_id, reported, rank_by="j", columns=["j"])


def test_quoted_row_has_footnote_and_no_rank_or_emphasis():
    table = create_board_table(create_quoted_board(cited=0.9))
    assert [(row["method"], row["rank"], row["source"]) for row in table.rows] == [
        ("m1", 1, None),
        ("m0", 2, None),
        ("cited", None, "A paper"),
    ]
    lines = format_table(table, "markdown").splitlines()
    assert (lines[2], lines[4]) == ("| 1 | m1 | **60.0** |", "| – | cited<sup>a</sup> | 90.0 |")
    assert lines[-1] == "<sup>a</sup> Quoted from A paper."


def test_measured_score_replaces_quotation():
    assert [row["j"] for row in create_board_table(create_quoted_board(m0=0.9)).rows] == [0.6, 0.5]


def test_compare_rejects_quoted_method():
    with expect_error("only_quoted"):
        compare_methods(create_quoted_board(cited=0.9), ["m0", "cited"])


def test_overview_includes_quoted_only_board():
    boards = [
        create_quoted_board("a", cited=0.9),
        create_quoted_board("b", (), cited=0.7, m0=0.8),
        create_quoted_board("c", ()),
    ]
    overview = create_overview(list(map(RankedBoard, boards)))
    rows = to_rows(overview[["method", "board", "value", "rank", "source"]])
    assert [tuple(row.values()) for row in rows] == [
        ("cited", "a", 0.9, None, "A paper"),
        ("cited", "b", 0.7, None, "A paper"),
        ("m0", "a", 0.5, 2, None),
        ("m0", "b", 0.8, None, "A paper"),
        ("m1", "a", 0.6, 1, None),
    ]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("{reported: {source: A, scores: {jf: 0.9}, year: 2020}}", "year"),
        ("{reported: {source: A, scores: {jf: 90.6}}}", "90.6"),
    ],
)
def test_reported_table_rejects_invalid_submission(fixture_workspace, result, cause):
    fixture_workspace.write_submission("good", "{reported: {source: A, scores: {jf: 0.906}}}")
    assert json.loads(
        vosboard.table("zoo", workspace=fixture_workspace.root, reported=True, format="json")
    )
    fixture_workspace.write_submission("bad", result)
    with expect_error("invalid_submission", match=f"bad.*{cause}"):
        vosboard.table("zoo", workspace=fixture_workspace.root, reported=True)


def test_preset_quotations_match_sources(data_dir):
    workspace = Workspace.open(REPOSITORY)
    datasets = {
        "MOSE v1": "mose",
        "MOSEv2": "mose-v2",
        "LVOS v2": "lvos-v2",
        "SA-V": "sa-v-{split}",
        "YouTube-VOS 2019": "youtube-vos-2019",
        "DAVIS 2016": "davis-2016",
        "DAVIS 2017": "davis-2017",
    }
    with (data_dir / "expected" / "quoted.csv").open() as file:
        expected = {
            (
                row["method"],
                datasets[row["benchmark"]].format(**row),
                row["metric"],
                row["source"],
            ): (float(row["percent"]) / 100)
            for row in csv.DictReader(file)
        }
    actual = {
        (submission.name, dataset, key, result.reported.source): value
        for submission in load_submissions(workspace).valid.values()
        for dataset, result in submission.results.items()
        if result.reported
        for key, value in result.reported.totals.items()
    }
    assert actual == pytest.approx(expected)
