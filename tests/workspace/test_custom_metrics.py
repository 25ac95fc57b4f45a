"""A dataset may name its maintainer's metrics, and a machine without their code shows them."""

import sys

import pytest

import saving
import vosboard
from assertions import expect_error
from workspaces import create_videos

CODE = '''
def recall(truth, estimate):
    """The fraction of the object that was found."""
    return (truth & estimate).sum() / truth.sum()
'''
SETTINGS = "rank_by: zoo_metrics:recall\ncolumns: [j, recall]\n"


def unload_module():
    """Make the next command import the module again, as a new process would."""
    sys.modules.pop("zoo_metrics", None)


@pytest.fixture
def board(fixture_workspace, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (fixture_workspace.root / "zoo_metrics.py").write_text(CODE)
    fixture_workspace.configure(SETTINGS)
    fixture_workspace.add_entry("near", create_videos(lag=1))
    fixture_workspace.add_entry("far", create_videos(lag=3))
    yield fixture_workspace
    unload_module()


def test_custom_metric_ranks_board_and_edit_causes_rescoring(board):
    board.run()
    assert [(row["rank"], row["recall"]) for row in board.get_table_rows()] == [
        (1, 7 / 8),
        (2, 5 / 8),
    ]
    unload_module()
    (board.root / "zoo_metrics.py").write_text(CODE.replace("return ", "return 1 - "))
    assert set(board.get_statuses().values()) == {"stale"}
    board.run()
    assert {row["method"]: row["recall"] for row in board.get_table_rows()} == {
        "far": 3 / 8,
        "near": 1 / 8,
    }


@pytest.mark.parametrize("level", ["totals", pytest.param("frames", marks=pytest.mark.slow)])
def test_clone_without_module_builds_site(board, tmp_path, level):
    board.configure(f"{SETTINGS}publish: {level}")
    board.run()
    (board.root / "zoo_metrics.py").unlink()
    unload_module()
    clone = board.clone(tmp_path / "clone")
    assert vosboard.build(workspace=clone.root).ok
    assert "0.875" in (clone.site_directory / "boards" / "zoo" / "index.html").read_text()
    assert (
        "The fraction of the object that was found."
        in (clone.site_directory / "metrics.html").read_text()
    )

    board.add_entry("new")
    report = board.run()
    assert (report.current, "zoo_metrics:recall" in report.not_scored["new"]) == (
        ["far", "near"],
        True,
    )


def test_module_without_placeholder_is_error(board):
    board.configure("metrics: ['absent_module:recall']")
    with expect_error("metric_import_failed", match=r"zoo.yaml: .*'absent_module:recall'"):
        board.run()


def test_submission_cannot_import_metric(board):
    board.configure()
    board.write_submission(
        "quoted", "{reported: {source: A paper, scores: {'zoo_metrics:recall': 0.5}}}"
    )
    assert not vosboard.run(workspace=board.root).ok
    assert "zoo_metrics" not in sys.modules


STATE_METRIC_CODE = """
import numpy as np
from vosboard import Metric

def compute_state(data):
    return {"areas": np.array([data.intersections[:, 3].sum(), data.true_areas[:, 2].sum()], float)}

pooled = Metric(
    "pooled",
    compute_state=compute_state,
    finalize=lambda state: state["areas"][0] / state["areas"][1],
)
"""


@pytest.mark.parametrize("level", ["totals", "objects", "frames"])
def test_state_metric_is_recorded_and_resumed(board, tmp_path, level):
    (board.root / "zoo_metrics.py").write_text(STATE_METRIC_CODE)
    board.configure(f"rank_by: zoo_metrics:pooled\npublish: {level}")
    board.run()
    assert [row["pooled"] for row in board.get_table_rows()] == [7 / 8, 5 / 8]
    saving.save_videos(board.root / "submissions/far/masks", create_videos(2, names=["bear"]))
    assert board.run().scored == {"far": 1}
    expected = (6 * 6 + 7 * 5) / (13 * 8)  # Bear has 6 frames, and camel has 7.
    assert board.get_table_rows()[1]["pooled"] == pytest.approx(expected)
    assert ('"states"' in (board.records_directory / "far.jsonl").read_text()) == (
        level != "totals"
    )
    clone_value = board.clone(tmp_path / "clone").get_table_rows()[1]["pooled"]
    assert clone_value == pytest.approx(
        round(expected, 3) if level == "totals" else expected, abs=1e-3
    )
