"""Every table of the preset boards fits an article's page, and a terminal."""

from pathlib import Path

import pytest

import vosboard
from latex import find_overfull_boxes, needs_pdflatex
from vosboard.analysis.board_tables import create_board_table
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.leaderboard import RankedBoard
from vosboard.analysis.reported_scores import create_reported_table
from vosboard.formatting.formats import format_table
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import Workspace

REPOSITORY = Path(__file__).parents[2]


def iterate_tables(board):
    ranked_board = RankedBoard(board)
    yield "ranking", create_board_table(board)
    if board.reported:
        yield "reported", create_reported_table(board)
    if not ranked_board.scored_entries:
        return
    ranking_metric = [board.ranking_metric.id]
    yield "every metric", create_board_table(board, metrics=["all"])
    yield "intervals", create_board_table(board, intervals=True)
    yield "ranks", create_board_table(board, ranks=True)
    yield "grid", create_board_table(board, per="sequence", metrics=ranking_metric)
    yield "by sequence", create_board_table(board, per="sequence")
    yield "by object", create_board_table(board, per="object")
    yield "penalties", create_board_table(board, per="sequence", metrics=["dp", "ds", "dm", "cp"])
    if ranked_board.attribute_masks:
        yield "attributes", create_board_table(board, per="attribute", metrics=ranking_metric)
    leaders = ranked_board.sort_entries()["method"].head(3).tolist()
    for level, table in compare_methods(board, leaders).tables.items():
        yield f"compared by {level}", table


@pytest.fixture(scope="module")
def preset_tables():
    submissions = load_submissions(Workspace.open(REPOSITORY)).valid.values()
    board_ids = sorted({board_id for submission in submissions for board_id in submission.results})
    return {
        f"{board_id}: {title}": table
        for board_id in board_ids
        for title, table in iterate_tables(vosboard.load_board(board_id, workspace=REPOSITORY))
    }


@pytest.mark.slow
@needs_pdflatex
def test_preset_tables_fit_article_page(preset_tables, tmp_path):
    tables = {title: format_table(table, "latex") for title, table in preset_tables.items()}
    assert len(tables) > 40
    assert find_overfull_boxes(tmp_path, tables) == {}


@needs_pdflatex
def test_overfull_box_is_detected(tmp_path):
    tables = {"narrow": r"\noindent\rule{345pt}{1pt}", "wide": r"\noindent\rule{346pt}{1pt}"}
    assert find_overfull_boxes(tmp_path, tables) == {"wide": ["1.0pt too wide"]}


@pytest.mark.slow
def test_ranking_is_one_block_without_hidden_columns(preset_tables, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    for title, table in preset_tables.items():
        if title.endswith(": ranking"):
            latex, terminal = format_table(table, "latex"), format_table(table, "table")
            assert latex.count(r"\toprule") == 1, title
            assert terminal.count("Method") == 1, title
            assert not {"Kind", "Status", "Name"} & {*latex.split(), *terminal.split()}, title
    assert "F decay" in format_table(preset_tables["davis-2016: ranking"], "latex")
