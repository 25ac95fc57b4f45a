import json
import os
import pty
import re
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

import saving
from workspaces import COMMAND, create_videos, read_files, run_command


@pytest.fixture
def directory(tmp_path):
    saving.save_videos(tmp_path / "truth", create_videos())
    for run, lag in (("a", 1), ("b", 2)):
        saving.save_videos(tmp_path / run / "masks", create_videos(lag))
    return tmp_path


def test_rows_go_to_stdout_and_nothing_is_written(directory):
    initial_contents = read_files(directory)
    process = run_command(
        "score", "truth", "a/masks", "b/masks", "best=b/masks", "--format", "json", cwd=directory
    )
    rows = json.loads(process.stdout)
    assert [row["method"] for row in rows] == ["a/masks", "b/masks", "best"]
    assert [row["j"] for row in rows] == pytest.approx([7 / 9, 0.6, 0.6])
    assert {"pixel_error", "dp", "ds", "dm", "cp", "j_volume"} <= rows[0].keys()
    assert "Protocol plain: 2 sequences, 4 objects." in process.stderr
    assert "truth: palette, values are ids" in process.stderr
    assert read_files(directory) == initial_contents


def test_frame_rows(directory):
    process = run_command(
        "score",
        "truth",
        "a",
        "--per",
        "frame",
        "--metrics",
        "j,dm",
        "--format",
        "csv",
        cwd=directory,
    )
    assert process.stdout.splitlines()[:2] == [
        "method,sequence,object,frame,j,dm",
        f"a,bear,1,00000,{7 / 9},",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score segtrak a", "Did you mean 'segtrack'?"),
        ("score segtrack a", "Get SegTrack v1 from"),
        ("score truth nowhere", "'nowhere' is neither a path nor a submission"),
        ("score truth a --metrics j,pixelerror", "Did you mean 'pixel_error'?"),
        ("score truth a --protocol davis17", "Did you mean 'davis-2017'?"),
        ("score truth a --sequences baer", "Did you mean 'bear'?"),
        ("score truth a --split val", "ImageSets"),
        ("score truth a --read resise=nearest", "Did you mean 'resize'?"),
        ("score truth a --metrics cp --per frame", "--per sequence"),
        ("score truth a --data-dir nowhere", "nowhere doesn't exist"),
        ("score truth a a", "given twice"),
        ("build", "vosboard init DIR"),
        ("table segtrack-v2", "no current scores"),
        ("fuse truth/bear/00000.png a --out o", "frames"),
    ],
)
def test_bad_input_fails_with_a_message(directory, arguments, message):
    process = run_command(*arguments.split(), cwd=directory)
    assert (process.returncode, process.stdout) == (1, "")
    assert message in process.stderr


def test_escape_sequences_in_file_names_are_not_printed(directory):
    (directory / "odd" / "\x1b[2J").mkdir(parents=True)
    saving.save_videos(directory / "odd", {"other": create_videos()["bear"]})
    assert "\x1b" not in run_command("score", "truth", "odd", cwd=directory).stderr


def list_imported_modules(*arguments, cwd):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0
    return set(re.findall(r"\| +([\w.]+)$", process.stderr, re.MULTILINE))


def test_start_up_loads_only_what_it_needs(directory):
    assert not list_imported_modules("--help", cwd=directory) & {"numpy", "numba"}
    run_command("score", "truth", "a", cwd=directory)  # compiles, if nothing has yet
    slow_modules = {"pandas", "matplotlib", "scipy.linalg", "cv2"}
    assert (
        not list_imported_modules("score", "truth", "a", "--metrics", "j,f", cwd=directory)
        & slow_modules
    )


def test_terminal_shows_progress_bar(directory):
    controller, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    subprocess.run([*COMMAND, "score", "truth", "a"], cwd=directory, check=True, **options)
    assert b"Scoring" in os.read(controller, 10_000)


def test_serve_rejects_other_host_headers(fixture_workspace):
    fixture_workspace.add_entry("method")
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0"],
        cwd=fixture_workspace.root,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            address = next(line for line in server.stderr if "Serving" in line).split()[1]
            assert address.startswith("http://127.0.0.1:")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert (
                opener.open(address).read()
                == (fixture_workspace.site_directory / "index.html").read_bytes()
            )
            with pytest.raises(urllib.error.HTTPError, match="403"):
                opener.open(urllib.request.Request(address, headers={"Host": "example.com"}))
        finally:
            server.kill()
