"""A small workspace in which tests run the real commands."""

import io
import json
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import saving
import vosboard
from vosboard.cli.app import app
from vosboard.cli.output import format_error

COMMAND = [sys.executable, "-m", "vosboard"]


def create_videos(lag=0, length=6, names=("bear", "camel")):
    """Return label videos of two 5x8 boxes. Against lag 0, J is (8 - lag) / (8 + lag)."""
    return {
        name: saving.create_moving_boxes((1, 2), length + index, lag=lag)
        for index, name in enumerate(names)
    }


def read_files(directory):
    """Return the bytes of every file under `directory`, by its relative path."""
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def run_command(*arguments, cwd=None, **options):
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process


def run_command_in_process(*arguments, cwd):
    """Do as `run_command` without the start-up. The result also has `error_code`, or None."""
    stdout, stderr, error_code = io.StringIO(), io.StringIO(), None
    try:
        with chdir(cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            app(list(map(str, arguments)), prog_name="vosboard")
    except SystemExit as system_exit:
        exit_code = int(system_exit.code or 0)
    except vosboard.VosboardError as error:
        exit_code, error_code = 1, error.code
        print(f"Error: {format_error(error)}", file=stderr)
    process = subprocess.CompletedProcess(
        arguments, exit_code, stdout.getvalue(), stderr.getvalue()
    )
    process.error_code = error_code
    return process


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


@dataclass
class WorkspaceFixture:
    """A workspace with the board `zoo`, whose truth is in its data directory."""

    root: Path

    @classmethod
    def create(cls, root, truth=None):
        workspace = cls(root)
        saving.save_videos(workspace.truth_directory, truth or create_videos())
        workspace.configure()
        (root / "configs" / "leaderboard.yaml").write_text("boards: [zoo]\n")
        return workspace

    @property
    def truth_directory(self):
        return self.root / "datasets" / "zoo"

    @property
    def records_directory(self):
        return self.root / "leaderboard" / "results" / "zoo"

    @property
    def site_directory(self):
        return self.root / "leaderboard" / "site"

    def configure(self, settings=""):
        """Write the dataset's YAML, with the lines in `settings`."""
        (self.root / "configs" / "datasets").mkdir(parents=True, exist_ok=True)
        (self.root / "configs" / "datasets" / "zoo.yaml").write_text(f"truth: zoo\n{settings}\n")

    def write_submission(self, method, result="{masks: masks}"):
        """Write a submission.yaml, and return its directory."""
        directory = self.root / "submissions" / method
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "submission.yaml").write_text(f"results:\n  zoo: {result}\n")
        return directory

    def add_entry(self, method, videos=None, encoding="palette"):
        """Write a submission with masks, and return their directory."""
        masks_directory = self.write_submission(method) / "masks"
        return saving.save_videos(masks_directory, videos or create_videos(lag=1), encoding)

    def run(self, **options):
        """Call `vosboard.run`, and return the board's report."""
        return vosboard.run(workspace=self.root, **options).boards[0]

    def run_subprocess(self, *arguments, **options):
        return run_command(*arguments, cwd=self.root, **options)

    def run_cli(self, *arguments):
        return run_command_in_process(*arguments, cwd=self.root)

    def clone(self, directory):
        """Copy what Git would: no truth, no cache and no site."""
        ignored = shutil.ignore_patterns(".vosboard", "datasets", "site")
        shutil.copytree(self.root, directory, ignore=ignored)
        shutil.copytree(self.root / "configs", directory / "configs", dirs_exist_ok=True)
        return WorkspaceFixture(directory)

    def get_statuses(self):
        entries = vosboard.load_board("zoo", workspace=self.root).entries
        return {entry.id: entry.status for entry in entries}

    def get_table_rows(self, *arguments):
        return json.loads(self.run_cli("table", "zoo", "--format", "json", *arguments).stdout)
