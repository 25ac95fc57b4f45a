"""`submit` and `check`."""

import errno
import itertools
import json
import os
import shutil
import zipfile

import pytest

import saving
import vosboard
from vosboard.config.submission import Submission
from vosboard.config.yaml_io import load_yaml
from workspaces import create_videos, read_files


@pytest.fixture
def masks(tmp_path):
    return saving.save_videos(tmp_path / "my masks", create_videos(lag=2))


def run_submit(fixture_workspace, masks, *options, method="mine"):
    return fixture_workspace.run_cli("submit", method, masks, "--dataset", "zoo", *options)


def test_submit_ranks_entry_and_copies_masks(fixture_workspace, masks):
    fixture_workspace.add_entry("near", create_videos(lag=1))
    details = ("--name", "007", "--authors", "Team A; Team B", "--date", "2024", "--fps", "12.5")
    process = run_submit(fixture_workspace, saving.create_zip(masks), *details, "--format", "json")
    assert [(row["rank"], row["method"]) for row in json.loads(process.stdout)] == [
        (1, "near"),
        (2, "mine"),
    ]
    submission = load_yaml(
        fixture_workspace.root / "submissions" / "mine" / "submission.yaml", Submission
    )
    assert (submission.name, submission.authors, submission.speed.fps) == (
        "007",
        ("Team A", "Team B"),
        12.5,
    )
    assert run_submit(fixture_workspace, masks, method="folder").returncode == 0
    shutil.rmtree(masks)
    masks.with_name("my masks-packed.zip").unlink()
    assert fixture_workspace.run().current == ["folder", "mine", "near"]


def test_entry_is_replaced_only_on_request_and_by_valid_masks(fixture_workspace, masks):
    run_submit(fixture_workspace, masks, "--name", "First")
    before = read_files(fixture_workspace.root / "submissions")
    saving.save_videos(masks, create_videos(lag=1))
    assert run_submit(fixture_workspace, masks).error_code == "entry_exists"
    assert run_submit(fixture_workspace, masks, method="MINE").error_code == "id_case_conflict"
    assert run_submit(fixture_workspace, masks / "bear", "--replace").error_code == "missing_videos"
    assert read_files(fixture_workspace.root / "submissions") == before
    assert run_submit(fixture_workspace, masks, "--replace").returncode == 0
    assert (
        fixture_workspace.get_table_rows()[0]["name"],
        fixture_workspace.get_table_rows()[0]["j"],
    ) == (
        "First",
        pytest.approx(7 / 9),
    )
    assert len(read_files(fixture_workspace.root / "submissions")) == len(before)


@pytest.mark.parametrize(
    "method", ["../up", "a/b", ".hidden", "empty", "two words", "con", "NUL.1", "a."]
)
def test_invalid_id_is_rejected(fixture_workspace, masks, method):
    assert run_submit(fixture_workspace, masks, method=method).error_code == "invalid_id"
    assert not (fixture_workspace.root / "submissions").exists()


def test_truth_is_rejected_as_prediction(fixture_workspace):
    assert (
        run_submit(fixture_workspace, fixture_workspace.truth_directory).error_code
        == "prediction_is_truth"
    )


def corrupt_masks(masks):
    shutil.rmtree(masks / "camel")
    (masks / "bear" / "00001.png").unlink()
    (masks / "bear" / "00002.png").write_bytes(b"")
    video = saving.create_moving_boxes((1, 7))
    saving.save_frames(masks / "bear", [video[3, 1:], video[4]], names=["00003", "00004"])


@pytest.mark.parametrize("has_unreadable_file", [True, False])
def test_invalid_masks_are_rejected_before_other_entries_are_scored(
    fixture_workspace, masks, has_unreadable_file
):
    fixture_workspace.add_entry("pending")
    before = read_files(fixture_workspace.root)
    if has_unreadable_file:
        (masks / "bear" / "00002.png").write_bytes(b"")
    else:
        saving.save_frames(masks / "bear", saving.create_moving_boxes((1, 7)))
    expected_code = "unreadable_files" if has_unreadable_file else "unknown_ids"
    assert run_submit(fixture_workspace, masks).error_code == expected_code
    after = read_files(fixture_workspace.root)
    assert not any("pending.jsonl" in name for name in after)
    assert {name: after[name] for name in after if not name.startswith(".vosboard/")} == before


def test_masks_submitted_in_place_must_not_link_outside_entry(fixture_workspace, masks):
    directory = fixture_workspace.root / "submissions" / "mine"
    entry_masks = saving.save_videos(directory / "masks", create_videos(names=["bear"]))
    (entry_masks / "camel").symlink_to(masks / "camel")
    assert run_submit(fixture_workspace, entry_masks).returncode == 1
    assert not (directory / "submission.yaml").exists()
    assert not fixture_workspace.records_directory.exists()


def test_entry_directory_must_not_be_link(fixture_workspace, masks, tmp_path):
    (tmp_path / "target").mkdir()
    (fixture_workspace.root / "submissions").mkdir()
    (fixture_workspace.root / "submissions" / "mine").symlink_to(tmp_path / "target")
    assert run_submit(fixture_workspace, masks).error_code == "symbolic_link"
    assert not read_files(tmp_path / "target")
    assert not fixture_workspace.records_directory.exists()


def test_check_lists_every_problem_with_or_without_truth(fixture_workspace, masks):
    fixture_workspace.run()
    assert fixture_workspace.run_cli("check", "zoo", masks).returncode == 0
    corrupt_masks(masks)
    with_truth = vosboard.check("zoo", masks, workspace=fixture_workspace.root)
    codes = ["missing_videos", "missing_frames", "unreadable_files", "wrong_size", "unknown_ids"]
    assert [problem.code for problem in with_truth] == codes
    shutil.rmtree(fixture_workspace.truth_directory)
    assert vosboard.check("zoo", masks, workspace=fixture_workspace.root) == with_truth
    process = fixture_workspace.run_cli("check", "zoo", masks)
    assert (process.returncode, process.stdout.count("Fix:")) == (1, 5)


def test_submit_without_truth_leaves_entry_pending(fixture_workspace, masks, tmp_path):
    fixture_workspace.run()
    fixture_workspace.truth_directory.rename(tmp_path / "away")
    process = run_submit(fixture_workspace, masks)
    assert (process.returncode, "the maintainer's run scores it" in process.stderr) == (0, True)
    assert fixture_workspace.get_statuses() == {"mine": "pending"}
    (tmp_path / "away").rename(fixture_workspace.truth_directory)
    assert fixture_workspace.run().scored == {"mine": 2}


def test_replace_deletes_only_unmodified_unreferenced_copy(fixture_workspace, masks):
    run_submit(fixture_workspace, masks)
    copy = fixture_workspace.root / "submissions" / "mine" / "zoo"
    assert run_submit(fixture_workspace, copy, "--replace").returncode == 0
    (copy / "NOTES.txt").write_text("mine")
    assert run_submit(fixture_workspace, masks, "--replace").returncode == 0
    assert {"NOTES.txt", "my masks/bear/00000.png"} <= read_files(copy).keys()


def test_links_into_truth_are_rejected(fixture_workspace, tmp_path):
    (tmp_path / "links").mkdir()
    for video in fixture_workspace.truth_directory.iterdir():
        (tmp_path / "links" / video.name).symlink_to(video)
    assert run_submit(fixture_workspace, tmp_path / "links").error_code == "prediction_is_truth"


def load_entry(fixture_workspace, method="mine"):
    return load_yaml(
        fixture_workspace.root / "submissions" / method / "submission.yaml", Submission
    )


def test_replace_inherits_unspecified_options(fixture_workspace, tmp_path):
    faint_videos = {
        name: (video > 0).astype("uint8") * 100 for name, video in create_videos().items()
    }
    masks = saving.save_videos(tmp_path / "faint", faint_videos, "grey")
    fixture_workspace.configure("protocol: segtrack")
    options = "--read", "values=soft,threshold=0.25", "--fps", "5", "--hardware", "One core"
    run_submit(fixture_workspace, masks, *options)
    process = run_submit(fixture_workspace, masks, "--replace", "--fps", "12")
    assert "`threshold: 0.25`" in process.stderr
    assert (
        fixture_workspace.get_table_rows()[0]["j"],
        load_entry(fixture_workspace).speed.fps,
        load_entry(fixture_workspace).speed.hardware,
    ) == (
        1,
        12,
        "One core",
    )
    run_submit(fixture_workspace, masks, "--replace", "--read", "threshold=0.3")
    assert (
        load_entry(fixture_workspace).results["zoo"].values,
        load_entry(fixture_workspace).results["zoo"].threshold,
    ) == ("soft", 0.3)


@pytest.mark.parametrize("is_new", [True, False])
def test_full_disk_at_any_write_leaves_entry_unchanged(
    fixture_workspace, masks, monkeypatch, is_new
):
    fixture_workspace.add_entry("other")
    fixture_workspace.run() if is_new else run_submit(fixture_workspace, masks)
    saving.save_videos(masks, create_videos(lag=1))

    def get_state():
        return (
            read_files(fixture_workspace.root / "submissions"),
            read_files(fixture_workspace.root / "leaderboard"),
            fixture_workspace.get_table_rows(),
        )

    def fail_fsync_after(remaining_calls):
        def fsync(descriptor):
            if not remaining_calls:
                raise OSError(errno.ENOSPC, "No space left on device")
            remaining_calls.pop()

        monkeypatch.setattr(os, "fsync", fsync)

    before = get_state()
    for write_count in itertools.count():
        fail_fsync_after([None] * write_count)
        process = run_submit(fixture_workspace, masks, "--replace")
        if process.returncode == 0:
            break
        assert process.error_code == "submission_not_written"
        assert get_state() == before
    assert write_count >= 3
    assert {row["method"]: row["j"] for row in fixture_workspace.get_table_rows()}[
        "mine"
    ] == pytest.approx(7 / 9)


@pytest.mark.parametrize(
    "pack", [lambda directory: directory, saving.create_zip], ids=["folder", "zip"]
)
def test_only_scored_files_are_copied_and_reading_is_printed(fixture_workspace, masks, pack):
    saving.save_videos(masks / "gt", create_videos())
    saving.save_videos(masks, create_videos(names=["spare"]))
    (masks / "log.txt").write_text("Epoch 1")
    process = run_submit(fixture_workspace, pack(masks))
    assert "mine: palette" in process.stderr
    directory = fixture_workspace.root / "submissions" / "mine"
    names = [name for path in directory.rglob("*.zip") for name in zipfile.ZipFile(path).namelist()]
    names += [path.as_posix() for path in directory.rglob("*.png")]
    assert sorted(name.split("/")[-2] for name in names) == ["bear"] * 6 + ["camel"] * 7
    assert not list(directory.rglob("log.txt"))
    assert fixture_workspace.get_table_rows()[0]["j"] == pytest.approx(0.6)


def test_unscored_frames_are_copied_if_pairing_counts_them(fixture_workspace, tmp_path):
    padded = {name: video[[0, *range(len(video))]] for name, video in create_videos(lag=1).items()}
    masks = saving.save_videos(tmp_path / "padded", padded)
    assert (
        run_submit(fixture_workspace, masks, "--read", "pairing=order,frame_offset=-1").returncode
        == 0
    )
    assert fixture_workspace.get_table_rows()[0]["j"] == pytest.approx(7 / 9)


def test_board_with_tracks_requires_track(fixture_workspace, masks):
    fixture_workspace.configure("tracks: [semi-supervised, unsupervised]")
    assert "--track semi-supervised|unsupervised" in run_submit(fixture_workspace, masks).stderr
    assert (
        "Did you mean 'unsupervised'"
        in run_submit(fixture_workspace, masks, "--track", "unsupervized").stderr
    )
    assert not (fixture_workspace.root / "submissions").exists()
    assert run_submit(fixture_workspace, masks, "--track", "Semi supervised").returncode == 0
    assert fixture_workspace.get_table_rows()[0]["track"] == "semi-supervised"


@pytest.mark.parametrize(
    "arguments", [["submissions/mine"], ["mine"], ["zoo", "mine"], ["zoo", "submissions/mine"]]
)
def test_check_validates_submission_yaml(fixture_workspace, arguments):
    fixture_workspace.add_entry("mine")
    assert fixture_workspace.run_cli("check", *arguments).returncode == 0
    fixture_workspace.configure("tracks: [unsupervised]")
    (fixture_workspace.root / "submissions" / "mine" / "masks" / "bear" / "00001.png").unlink()
    stdout = fixture_workspace.run_cli("check", *arguments).stdout
    assert ("`supervision: unsupervised`" in stdout, "lacks frame 00001" in stdout) == (True, True)
    fixture_workspace.write_submission("mine", "{masks: masks}\nnmae: Mine")
    process = fixture_workspace.run_cli("check", *arguments)
    assert (process.returncode, "line 3: unknown key 'nmae'" in process.stdout) == (1, True)


def test_masks_pattern_is_preserved_in_entry(fixture_workspace, tmp_path):
    for name, video in create_videos(lag=1).items():
        saving.save_frames(tmp_path / "runs" / name / "best", video)
        saving.save_frames(tmp_path / "runs" / name / "last", video[::-1])
    assert run_submit(fixture_workspace, tmp_path / "runs" / "{sequence}" / "best").returncode == 0
    assert load_entry(fixture_workspace).results["zoo"].masks == "zoo/runs/{sequence}/best"
    assert not list((fixture_workspace.root / "submissions").rglob("last"))
    assert fixture_workspace.run().current == ["mine"]
    assert fixture_workspace.get_table_rows()[0]["j"] == pytest.approx(7 / 9)


def test_masks_already_in_entry_directory_are_submitted_in_place(fixture_workspace):
    directory = fixture_workspace.root / "submissions" / "mine"
    masks = saving.save_videos(directory / "masks", create_videos(lag=1))
    report = vosboard.submit("mine", masks, dataset="zoo", workspace=fixture_workspace.root)
    assert (report.ok, len(report.standing.rows)) == (True, 1)
    assert sorted(path.name for path in directory.iterdir()) == ["masks", "submission.yaml"]
    assert fixture_workspace.run().current == ["mine"]
