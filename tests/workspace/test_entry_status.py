"""A table never shows outdated scores as current, locally or in a fresh clone."""

import os
import shutil
from random import Random

import numpy as np
import pytest

import saving
import vosboard
from vosboard.records import fingerprints
from workspaces import create_videos, read_files


@pytest.fixture
def board(fixture_workspace):
    fixture_workspace.add_entry("near", create_videos(lag=1))
    fixture_workspace.add_entry("far", create_videos(lag=3))
    fixture_workspace.run()
    return fixture_workspace


def test_empty_truth_files_for_occluded_object_change_score(fixture_workspace):
    shutil.rmtree(fixture_workspace.truth_directory)
    video = create_videos()["bear"]
    names = [f"{index:05}" for index in range(6)]
    saving.save_frames(fixture_workspace.truth_directory / "bear" / "1", video == 1, "1-bit")
    saving.save_frames(
        fixture_workspace.truth_directory / "bear" / "2", (video == 2)[:4], "1-bit", names=names[:4]
    )
    fixture_workspace.add_entry("method", {"bear": video})
    fixture_workspace.run()
    assert fixture_workspace.get_table_rows()[0]["j"] == 1
    saving.save_frames(
        fixture_workspace.truth_directory / "bear" / "2", (video == 9)[4:], "1-bit", names=names[4:]
    )
    assert fixture_workspace.get_statuses() == {"method": "stale"}
    assert fixture_workspace.run().scored == {"method": 1}
    assert fixture_workspace.get_table_rows()[0]["j"] == pytest.approx((1 + 4 / 6) / 2)


@pytest.mark.parametrize("has_truth", [True, False])
@pytest.mark.parametrize("setting", ["truth: other", "truth: zoo\nfolders: {bear: camel}"])
def test_other_truth_in_yaml_makes_records_stale(board, setting, has_truth):
    saving.save_videos(board.root / "datasets" / "other", create_videos(lag=1))
    if not has_truth:
        shutil.rmtree(board.root / "datasets")
    sequences = "\nsequences: [bear]" if "folders" in setting and has_truth else ""
    path = board.root / "configs" / "datasets" / "zoo.yaml"
    if sequences:
        path.write_text(f"truth: zoo{sequences}")
        board.run()
    path.write_text(setting + sequences)
    assert set(board.get_statuses().values()) == {"stale"}


def test_moved_truth_keeps_records_current(board):
    board.truth_directory.rename(board.truth_directory.with_name("moved"))
    (board.root / "configs" / "datasets" / "zoo.yaml").write_text("truth: moved")
    assert set(board.get_statuses().values()) == {"scored"}
    assert board.run().scored == {}


@pytest.mark.parametrize("has_truth", [True, False])
def test_edited_split_file_makes_records_stale(board, has_truth):
    (split_path := board.root / "datasets" / "val.txt").write_text("bear\ncamel\n")
    board.configure("splits: {val: val.txt}\nsplit: val")
    board.run()
    if not has_truth:
        shutil.rmtree(board.truth_directory)
    assert set(board.get_statuses().values()) == {"scored"}
    split_path.write_text("bear\n")
    assert set(board.get_statuses().values()) == {"stale"}


def test_edited_attributes_apply_without_run(board):
    def get_attributes():
        return {row["attribute"] for row in board.get_table_rows("--per", "attribute")}

    board.configure("attributes: {bear: [FUR]}")
    assert get_attributes() == {"FUR"}
    board.configure("attributes: traits.csv")
    (board.root / "datasets" / "traits.csv").write_text("sequence,HUMP\nbear,False\ncamel,True\n")
    assert get_attributes() == {"HUMP"}


def test_changed_masks_are_pending_locally_and_in_clone(board, tmp_path):
    board.add_entry("far", create_videos(lag=2))
    for workspace in (board, board.clone(tmp_path / "clone")):
        assert workspace.get_statuses() == {"far": "pending", "near": "scored"}


def test_memoized_digest_detects_change_with_same_size_and_mtime(board, monkeypatch):
    monkeypatch.setattr(fingerprints, "_TIMESTAMP_RESOLUTION_NS", -(10**9))
    board.run()
    path = board.root / "submissions" / "far" / "masks" / "bear" / "00001.png"
    stat = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert board.get_statuses()["far"] == "pending"


def test_failure_is_committed_and_expires_when_entry_is_fixed(board, tmp_path):
    outputs = board.root / "datasets" / "outputs" / "near"
    shutil.move(board.root / "submissions" / "near" / "masks", outputs)
    board.write_submission("near", "{masks: outputs/near}")
    board.run()
    (outputs / "bear" / "00001.png").rename(tmp_path / "away.png")
    assert list(board.run().failed) == ["near"]
    clone = board.clone(tmp_path / "clone")
    clone.run()
    assert clone.get_statuses() == {"far": "scored", "near": "failed"}
    assert str(tmp_path).encode() not in b"".join(read_files(clone.root / "leaderboard").values())
    (tmp_path / "away.png").rename(outputs / "bear" / "00001.png")
    assert board.get_statuses()["near"] == "scored"
    board.run()
    assert board.clone(tmp_path / "later").get_statuses()["near"] == "scored"


def test_invalid_submission_is_listed_as_failed(board):
    board.write_submission("quoted", "{reported: {source: A paper, scores: {j: 0.5}}, nots: Oops}")
    process = board.run_cli("table", "zoo", "--reported")
    assert (process.returncode, "nots" in process.stderr) == (1, True)
    assert board.get_statuses()["quoted"] == "failed"


def test_orphan_record_of_renamed_entry_is_reported(board):
    (board.root / "submissions" / "far").rename(board.root / "submissions" / "renamed")
    process = board.run_cli("run")
    assert (process.returncode, "far.jsonl" in process.stderr) == (0, True)
    (board.records_directory / "far.jsonl").unlink()
    assert "far.jsonl" not in board.run_cli("run").stderr


@pytest.mark.parametrize("deletes_cache", [False, True])
def test_changed_truth_reports_rank_changes(board, deletes_cache):
    board.configure("rank_by: j")
    board.run()
    if deletes_cache:
        shutil.rmtree(board.root / ".vosboard")
    saving.save_videos(board.truth_directory, create_videos(lag=3))
    stderr = board.run_cli("run").stderr
    assert "far: rank 2 -> 1, J 45.5 -> 100.0" in stderr
    assert "near: rank 1 -> 2, J 77.8 -> 60.0" in stderr
    assert "moved" not in board.run_cli("run").stderr


def test_truth_reading_override_is_merged(fixture_workspace, tmp_path):
    shutil.rmtree(fixture_workspace.truth_directory)
    visible = create_videos()["bear"] == 1
    saving.save_frames(
        fixture_workspace.truth_directory / "bear",
        np.uint8([0, 100, 20])[create_videos()["bear"]],
        "grey",
    )
    fixture_workspace.configure("reading: {values: soft, threshold: 0.25}")
    masks = saving.save_frames(tmp_path / "masks" / "bear", visible, "1-bit").parent
    reading = {"layout": "videos"}
    scores = vosboard.score(
        "zoo", masks, metrics="j", truth_reading=reading, workspace=fixture_workspace.root
    )
    assert scores["masks"]["j"] == 1


@pytest.mark.slow
def test_generated_masks_have_same_digests_for_any_png_encoding(tmp_path, monkeypatch):
    from PIL import Image

    def run_in_new_workspace(name):
        directory = tmp_path / name
        (directory / "configs" / "datasets").mkdir(parents=True)
        (directory / "configs/datasets/tiny.yaml").write_text(
            "synthetic: {taxi: {length: 3}}\nreferences: [first-mask]\npublish: frames"
        )
        results = {
            "own": "baseline: edge-matching",
            "both": "fusion: {method: vote, inputs: [own]}",
        }
        for method, result in results.items():
            (directory / "submissions" / method).mkdir(parents=True)
            text = f"results: {{tiny: {{{result}}}}}"
            (directory / "submissions" / method / "submission.yaml").write_text(text)
        assert vosboard.run(workspace=directory, jobs=1).ok
        return read_files(directory / "leaderboard"), read_files(directory / ".vosboard" / "masks")

    default_output, save = run_in_new_workspace("usual"), Image.Image.save
    monkeypatch.setattr(
        Image.Image,
        "save",
        lambda *arguments, **keywords: save(*arguments, **keywords | {"compress_level": 0}),
    )
    uncompressed_output = run_in_new_workspace("other")
    assert (
        uncompressed_output[0] == default_output[0],
        uncompressed_output[1] == default_output[1],
    ) == (True, False)


def test_changed_sequence_is_read_with_its_whole_prediction(fixture_workspace):
    """Alone, 100 is foreground. Beside soft values up to 255, it is below the threshold."""
    fixture_workspace.configure("protocol: segtrack")
    foreground = {name: (video > 0).astype(np.uint8) for name, video in create_videos().items()}
    soft = {name: video * 255 for name, video in foreground.items()}
    for video in soft.values():
        video[:, 0] = np.arange(video[:, 0].size).reshape(len(video), -1) * 7 % 256
    masks = fixture_workspace.add_entry("method", soft, "grey")
    fixture_workspace.run()
    saving.save_frames(masks / "bear", foreground["bear"] * 100, "grey")
    report = fixture_workspace.run()
    try:
        expected = vosboard.score("zoo", masks, metrics="j", workspace=fixture_workspace.root)[
            "masks"
        ]["j"]
    except vosboard.VosboardError:
        assert list(report.failed) == ["method"]
    else:
        assert fixture_workspace.get_table_rows()[0]["j"] == expected < 1


@pytest.mark.parametrize("seed", range(2))
def test_displayed_score_is_current_after_random_changes(fixture_workspace, tmp_path, seed):
    random = Random(seed)
    lags = {
        directory: {"bear": 0, "camel": 0}
        for directory in (
            fixture_workspace.truth_directory,
            fixture_workspace.add_entry("m", create_videos()),
        )
    }
    fixture_workspace.configure("rank_by: j")

    def shift_video():
        directory, name = random.choice(list(lags)), random.choice(["bear", "camel"])
        lags[directory][name] = random.randrange(4)
        saving.save_frames(directory / name, create_videos(lag=lags[directory][name])[name])

    def change_level():
        fixture_workspace.configure(
            f"rank_by: j\npublish: {random.choice(['none', 'totals', 'objects', 'frames'])}"
        )

    def delete_cache():
        shutil.rmtree(fixture_workspace.root / ".vosboard", ignore_errors=True)

    def get_displayed_j(workspace):
        (entry,) = vosboard.load_board("zoo", workspace=workspace.root).entries
        return entry.record and (entry.totals or entry.scores.scores)["j"]

    for step in range(16):
        random.choice([shift_video, shift_video, change_level, delete_cache])()
        # Boxes 8 pixels wide that are d apart have a J of (8 - d) / (8 + d).
        distances = [
            abs(a - b)
            for a, b in zip(
                *(directory_lags.values() for directory_lags in lags.values()), strict=True
            )
        ]
        expected = pytest.approx(
            np.mean([(8 - distance) / (8 + distance) for distance in distances]), abs=5.1e-4
        )
        assert get_displayed_j(fixture_workspace) in (None, expected)
        if random.random() < 0.6:
            assert vosboard.run(workspace=fixture_workspace.root).ok
            is_hidden = (
                "none" in (fixture_workspace.root / "configs" / "datasets" / "zoo.yaml").read_text()
            )
            assert get_displayed_j(fixture_workspace) == expected
            assert get_displayed_j(fixture_workspace.clone(tmp_path / str(step))) == (
                None if is_hidden else expected
            )
