"""The cache: a hit avoids decoding, and a damaged or unwritable cache costs only time."""

import shutil

import pytest

import saving
import vosboard
from vosboard.cache import Cache
from vosboard.workspace import board_run
from workspaces import create_videos, read_files

CP_SETTINGS = "rank_by: cp\ncolumns: [cp, j]\n"


@pytest.fixture
def board(fixture_workspace):
    fixture_workspace.add_entry("near", create_videos(lag=1))
    fixture_workspace.add_entry("far", create_videos(lag=3))
    return fixture_workspace


def block_cache_writes(workspace):
    """Put files where the cache needs directories. Unlike permissions, this also stops root."""
    shutil.rmtree(workspace.root / ".vosboard", ignore_errors=True)
    (workspace.root / ".vosboard").mkdir()
    for name in ("records", "truth", "files", "sites", "figures"):
        (workspace.root / ".vosboard" / name).touch()


def test_values_round_trip_and_damaged_value_is_miss(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.write_value("a/b", {"key": 1}, dict[str, int])
    assert cache.read_value("a/b", dict[str, int]) == {"key": 1}
    assert cache.read_value("a/b", list[int]) is None
    path = cache.get_path("a/b")
    path.write_bytes(path.read_bytes().replace(b":1", b":2"))
    assert cache.read_value("a/b", dict[str, int]) is None
    assert cache.read_bytes("a") is cache.read_bytes("a/missing") is None


def test_prune_removes_only_unlisted_items_under_prefix(tmp_path):
    cache = Cache(tmp_path)
    for key in ("a/file", "a/directory/file", "a/retained", "b/file"):
        cache.write_bytes(key, b"")
    cache.prune("a", {"retained"})
    assert read_files(tmp_path).keys() == {".gitignore", "a/retained", "b/file"}


@pytest.mark.parametrize("damage", ["truncate", "flip", "empty"])
def test_damaged_cache_gives_same_records(board, tmp_path, damage):
    board.configure("publish: frames")
    board.run()
    saving.save_videos(board.root / "submissions/far/masks", create_videos(2, names=["bear"]))
    reference = type(board)(shutil.copytree(board.root, tmp_path / "reference"))
    assert reference.run().scored == {"far": 1}
    for name, content in read_files(board.root / ".vosboard").items():
        damaged_content = {
            "truncate": content[:-20],
            "flip": content.replace(b"1", b"2"),
            "empty": b"",
        }[damage]
        (board.root / ".vosboard" / name).write_bytes(damaged_content)
    assert board.run().scored == {"far": 2}
    assert read_files(board.records_directory) == read_files(reference.records_directory)


@pytest.mark.parametrize("level", ["objects", "frames"])
def test_unwritable_cache_gives_same_records(board, level):
    board.configure(f"{CP_SETTINGS}publish: {level}")
    board.run()
    expected_files = read_files(board.records_directory)
    shutil.rmtree(board.records_directory)
    block_cache_writes(board)
    assert board.run().scored == {"far": 2, "near": 2}
    assert read_files(board.records_directory) == expected_files


def test_unwritable_cache_gives_same_derived_totals(board):
    board.configure(f"{CP_SETTINGS}publish: totals")
    board.run()
    expected_files = read_files(board.records_directory)
    shutil.rmtree(board.records_directory)
    block_cache_writes(board)
    board.run()
    assert read_files(board.records_directory) == expected_files


@pytest.mark.parametrize("level", ["objects", "totals", "none"])
def test_only_copy_of_scores_is_not_redacted_if_cache_is_unwritable(board, level):
    board.configure("publish: frames")
    board.run()
    expected_files = read_files(board.records_directory)
    shutil.rmtree(board.truth_directory)
    block_cache_writes(board)
    board.configure(f"publish: {level}")
    assert board.run_cli("run").error_code == "write_failed"
    assert read_files(board.records_directory) == expected_files


def test_valid_sequences_of_failed_entry_are_not_scored_again(board):
    path = board.root / "submissions/far/masks/bear/00001.png"
    content = path.read_bytes()
    path.write_bytes(b"")
    assert list(board.run().failed) == ["far"]
    path.write_bytes(content)
    assert board.run().scored == {"far": 1}
    assert not list(board.root.rglob("*.journal"))


def test_submit_scores_each_entry_once(board, tmp_path, monkeypatch):
    calls, score_packs = [], board_run.score_packs

    def record_call(dataset, packs, *arguments):
        calls.append(list(packs))
        return score_packs(dataset, packs, *arguments)

    monkeypatch.setattr(board_run, "score_packs", record_call)
    masks = saving.save_videos(tmp_path / "masks", create_videos(lag=2))
    report = vosboard.submit("middle", masks, dataset="zoo", workspace=board.root)
    assert calls == [["middle"], ["far", "near"]]
    assert report.boards[0].scored == {"far": 2, "middle": 2, "near": 2}
    assert board.run().current == ["far", "middle", "near"]


def test_run_removes_temporary_files_of_killed_run(board):
    board.run()
    path = board.records_directory / ".0123456789abcdef.unfinished"
    path.touch()
    board.run()
    assert not path.exists()
