"""The repository's own records."""

import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import vosboard
from vosboard.records.record import read_record

REPOSITORY = Path(__file__).parents[2]
BOARDS = ["davis-2016", "davis-2017", "segtrack", "taxi-in-garden"]
# These masks begin with a copy of the truth, so they are neither in the repository nor in the data.
UNAVAILABLE_ENTRIES = {("segtrack", "sam2.1-tiny-our-run")}


def copy_repository(root, *parts):
    for part in ("configs", "submissions", *parts):
        shutil.copytree(REPOSITORY / part, root / part)
    return root


@pytest.mark.parametrize("board", BOARDS)
def test_all_committed_records_are_current(board):
    entries = vosboard.load_board(board, workspace=REPOSITORY).entries
    records = (REPOSITORY / "leaderboard" / "results" / board).iterdir()
    assert {entry.id for entry in entries if entry.record} == {path.stem for path in records}
    assert {entry.status for entry in entries} == {"scored"}


def read_records(root, board):
    paths = (root / "leaderboard" / "results" / board).iterdir()
    return {path.stem: read_record(path, with_frames=True) for path in paths}


def are_close(record, other_record):
    """Optical flow and generated pixels may differ a little between processors."""
    pairs = zip(record.scores.sequences, other_record.scores.sequences, strict=True)
    return all(abs(a.scores[key] - b.scores[key]) < 0.002 for a, b in pairs for key in "jf")


@pytest.mark.parametrize("board", BOARDS)
def test_entries_have_distinguishable_scores(board):
    records = read_records(REPOSITORY, board)
    assert [pair for pair in combinations(records, 2) if are_close(*map(records.get, pair))] == []


@pytest.mark.slow
@pytest.mark.parametrize("board", BOARDS)
def test_rescoring_reproduces_committed_scores(board, tmp_path, request):
    data_dir = None if board == "taxi-in-garden" else request.getfixturevalue("data_dir")
    assert vosboard.run(board, workspace=copy_repository(tmp_path), data_dir=data_dir).ok
    rescored = read_records(tmp_path, board)
    for method, committed in read_records(REPOSITORY, board).items():
        if (board, method) in UNAVAILABLE_ENTRIES:
            assert method not in rescored
            continue
        record = rescored[method]
        assert record.provenance.metric_versions == committed.provenance.metric_versions
        assert are_close(record, committed), method
        if committed.provenance.generator_digest or not data_dir:
            continue
        assert record.provenance.masks_digest == committed.provenance.masks_digest
        assert record.provenance.truth_digest == committed.provenance.truth_digest
        for new, old in zip(record.scores.sequences, committed.scores.sequences, strict=True):
            assert new.scores == pytest.approx(old.scores, nan_ok=True)
            for new_object, old_object in zip(new.objects, old.objects, strict=True):
                for metric, values in old_object.by_frame.items():
                    np.testing.assert_allclose(new_object.by_frame[metric], values, atol=1e-12)


@pytest.mark.slow
def test_clone_without_data_renders_every_board(tmp_path):
    report = vosboard.build(workspace=copy_repository(tmp_path, "leaderboard/results"))
    assert report.ok
    not_scored = {board.dataset: board.not_scored for board in report.boards}
    assert "DAVIS-data.zip" in not_scored["davis-2016"]["stm"]
    assert not not_scored["taxi-in-garden"]
    assert "465.3" in (report.site / "boards" / "segtrack" / "index.html").read_text()


def test_reported_numbers_reproduce_published_averages():
    def get_reported_table(board):
        return vosboard.table(board, reported=True, workspace=REPOSITORY)

    averages = get_reported_table("segtrack")["average"].round().tolist()
    # The paper prints 868 for the row whose own figures give 877.
    assert sorted(averages) == [342, 372, 397, 414, 452, 503, 528, 542, 592, 594, 618, 877]
    cp = get_reported_table("taxi-in-garden").query("metric == 'cp'")
    assert sorted(cp["Taxi in the garden"]) == pytest.approx([0.31, 0.49, 0.7], abs=0.01)
    assert sorted(cp["Hamburg Taxi"]) == pytest.approx([0.57, 0.74, 0.79], abs=0.01)
