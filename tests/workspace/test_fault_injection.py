"""Runs that are interrupted, killed, out of disk space or concurrent."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import saving
import vosboard
from assertions import expect_error
from vosboard.output_directory import replace_directory
from workspaces import COMMAND, WorkspaceFixture, create_videos, read_files

SEQUENCE_COUNT = 24

pytestmark = pytest.mark.fault


@pytest.fixture(scope="module")
def noisy_clips(tmp_path_factory):
    """Noise takes long enough to score that a signal arrives in the middle."""
    rng = np.random.default_rng(0)
    directory = tmp_path_factory.mktemp("slow")
    for clip_name in ("truth", "masks"):
        clip = saving.save_frames(
            directory / clip_name, rng.integers(0, 4, (12, 240, 320), np.uint8)
        )
        assert len(list(clip.iterdir())) == 12
    return directory


@pytest.fixture
def pending_workspace(tmp_path, noisy_clips):
    """A built board, and a new entry that awaits scoring."""
    fixture_workspace = WorkspaceFixture(tmp_path)
    fixture_workspace.configure("references: [empty]")
    (tmp_path / "configs" / "leaderboard.yaml").write_text("boards: [zoo]\n")

    def link_sequences(directory, clip_name):
        for number in range(SEQUENCE_COUNT):
            (directory / f"clip{number}").mkdir(parents=True)
            for frame in (noisy_clips / clip_name).iterdir():
                os.link(frame, directory / f"clip{number}" / frame.name)

    link_sequences(fixture_workspace.truth_directory, "truth")
    assert vosboard.build(workspace=tmp_path).ok
    link_sequences(fixture_workspace.write_submission("new") / "masks", "masks")
    return fixture_workspace


def start_and_wait_for_progress(fixture_workspace):
    process = subprocess.Popen(
        [*COMMAND, "build", "--jobs", "2"],
        cwd=fixture_workspace.root,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    journal_path = fixture_workspace.root / ".vosboard/records/zoo/new.jsonl.journal"
    # The first sequence is complete once the second one has started to be appended.
    while not (journal_path.exists() and journal_path.read_bytes().count(b'{"format"') > 1):
        assert process.poll() is None
        time.sleep(0.002)
    return process


def list_worker_pids(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    if not children.exists():
        process.kill()
        pytest.skip("needs Linux's /proc to find the workers")
    return [int(pid) for pid in children.read_text().split()]


FAULTS = {
    "Ctrl-C": lambda process: os.killpg(process.pid, signal.SIGINT),
    "kill -9": lambda process: process.kill(),
    "dead worker": lambda process: os.kill(list_worker_pids(process)[-1], signal.SIGKILL),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_run_keeps_committed_files_and_resumes(pending_workspace, fault):
    before = read_files(pending_workspace.root / "leaderboard")
    process = start_and_wait_for_progress(pending_workspace)
    FAULTS[fault](process)
    stderr = process.communicate(timeout=60)[1]  # ends only once the workers have gone too
    assert process.returncode != 0, stderr
    assert "Traceback" not in stderr
    assert ("worker process died" in stderr) == (fault == "dead worker")
    assert read_files(pending_workspace.root / "leaderboard") == before

    assert 0 < pending_workspace.run().scored["new"] < SEQUENCE_COUNT
    resumed = (pending_workspace.records_directory / "new.jsonl").read_bytes()
    for path in pending_workspace.root.rglob("new.jsonl"):
        path.unlink()
    assert pending_workspace.run().scored["new"] == SEQUENCE_COUNT
    assert (pending_workspace.records_directory / "new.jsonl").read_bytes() == resumed


def test_second_run_waits_for_lock(pending_workspace):
    first_process = start_and_wait_for_progress(pending_workspace)
    first_process.send_signal(signal.SIGSTOP)
    second_process = subprocess.Popen(
        [*COMMAND, "build"], cwd=pending_workspace.root, stderr=subprocess.PIPE, text=True
    )
    assert "Waiting for another vosboard" in second_process.stderr.readline()
    first_process.send_signal(signal.SIGCONT)
    assert "scored new" in first_process.communicate(timeout=60)[1]
    assert "2 up to date" in second_process.communicate(timeout=60)[1]
    assert (first_process.returncode, second_process.returncode) == (0, 0)


@pytest.mark.parametrize("max_file_size", [0, 1500, 6000])
def test_full_disk_leaves_site_and_records_intact(fixture_workspace, max_file_size):
    """Writes fail beyond `max_file_size`: in the cache, in the record, or in the site."""
    fixture_workspace.add_entry("method")
    assert fixture_workspace.run_subprocess("build").returncode == 0
    site, record = (
        read_files(fixture_workspace.site_directory),
        read_files(fixture_workspace.records_directory),
    )
    fixture_workspace.add_entry("method", create_videos(lag=2))
    process = fixture_workspace.run_subprocess(
        "build",
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_size, max_file_size)
        ),
    )
    assert process.returncode == 1
    assert "File too large" in process.stderr
    assert read_files(fixture_workspace.site_directory) == site
    interrupted = read_files(fixture_workspace.records_directory)
    assert fixture_workspace.run_subprocess("build").returncode == 0
    assert interrupted in (record, read_files(fixture_workspace.records_directory))
    assert read_files(fixture_workspace.site_directory) != site


def write_output(output_directory, files, **options):
    with replace_directory(output_directory, "test", **options) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)
    return {
        name: text.decode() for name, text in read_files(output_directory).items() if name[0] != "."
    }


def test_output_removes_only_its_unmodified_files(tmp_path):
    output_directory = tmp_path / "out"
    write_output(output_directory, {"index.html": "1", "old/a": "1", "mixed/b": "1", "edited": "1"})
    for name in ("CNAME", "mixed/notes", "edited"):
        (output_directory / name).write_text("mine")
    retained = {"CNAME": "mine", "mixed/notes": "mine", "edited": "mine"}
    assert write_output(output_directory, {"index.html": "2"}) == {"index.html": "2", **retained}
    assert not (output_directory / "old").exists()
    with expect_error("output_conflict", match="CNAME"):
        write_output(output_directory, {"index.html": "3", "CNAME": "3"})
    assert (output_directory / "index.html").read_text() == "2"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_build_and_fuse_preserve_user_files(fixture_workspace, tmp_path):
    masks = fixture_workspace.add_entry("method")
    fixture_workspace.run()
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "chapter.tex").write_text("mine")
    fuse_arguments = ("fuse", "zoo", masks, "--method", "vote", "--out")
    assert fixture_workspace.run_subprocess("build", "--out", tmp_path / "thesis").returncode == 0
    for name in ("bear", "camel"):
        assert (
            fixture_workspace.run_subprocess(
                *fuse_arguments, tmp_path / "thesis", "--sequences", name
            ).returncode
            == 0
        )
    assert fixture_workspace.run_subprocess("build", "--out", tmp_path / "thesis").returncode == 0
    retained = {"chapter.tex", "index.html", "bear/00000.png", "camel/00000.png"}
    assert retained <= read_files(tmp_path / "thesis").keys()
    user_directory = saving.save_videos(tmp_path / "other", create_videos(lag=4))
    before = read_files(user_directory)
    assert (
        fixture_workspace.run_cli(*fuse_arguments, user_directory).error_code == "output_conflict"
    )
    assert read_files(user_directory) == before
