"""Git operations: reading a commit's files, and keeping private data out of commits."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vosboard.errors import VosboardError

_REGULAR_FILE_MODES = ("100644", "100755")


def run_git(directory: Path, *arguments: str) -> bytes:
    """Run a Git command in `directory`, and return its stdout."""
    process = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, check=False)
    if process.returncode:
        raise VosboardError(
            f"`git {' '.join(arguments)}` failed: {process.stderr.decode(errors='replace').strip()}"
            ". Run this in the board's repository, with the commit fetched.",
            code="git_failed",
        )
    return process.stdout


def list_git_items(directory: Path, command: str, *arguments: str) -> list[str]:
    """Run a Git command that accepts `-z`, and return the items of its output."""
    return run_git(directory, command, "-z", *arguments).decode(errors="replace").split("\0")[:-1]


def extract_tree(repository: Path, revision: str, prefix: str, output_directory: Path) -> None:
    """Write the files of `revision` under `prefix` from Git's objects, if all are regular."""
    for line in list_git_items(repository, "ls-tree", "-r", "--full-tree", revision, "--", prefix):
        metadata, _, name = line.partition("\t")
        mode, _, blob_id = metadata.split()
        path = output_directory / name.removeprefix(prefix)
        is_inside = path.resolve().is_relative_to(output_directory.resolve())
        if mode not in _REGULAR_FILE_MODES or not is_inside:
            raise VosboardError(
                f"{name} is a link or a submodule. Add the files themselves.",
                code="symbolic_link",
            )
        if path.name.lower() == ".gitattributes":
            raise VosboardError(
                f"{name} could change files after they were checked. Remove it.",
                code="forbidden_file",
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(run_git(repository, "cat-file", "blob", blob_id))


def add_ignore_patterns(directory: Path, patterns: Iterable[str]) -> bool:
    """Add missing `patterns` to the directory's .gitignore, and return whether there were any."""
    path = directory / ".gitignore"
    text = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    existing_patterns = set(map(str.rstrip, text.splitlines()))
    if new_patterns := [pattern for pattern in patterns if pattern not in existing_patterns]:
        lines = [*([""] if text else []), "# Kept out of git by vosboard.", *new_patterns]
        with path.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
    return bool(new_patterns)


def list_ignored_files(root: Path, paths: Iterable[Path]) -> list[str]:
    """Return the files at or below `paths` that `git add` would skip, except hidden ones."""
    if find_repository(root):
        with suppress(VosboardError, OSError):
            pathspecs = [f":(literal){os.path.relpath(path, root)}" for path in paths]
            command = "ls-files", "--others", "--ignored", "--exclude-standard"
            names = list_git_items(root, *command, "--", *pathspecs)
            return [name for name in names if not Path(name).name.startswith(".")]
    return []


def find_repository(directory: Path) -> Path | None:
    """Return the root of the Git repository that contains `directory`, if there is one."""
    directory = directory.resolve()
    ancestors = (directory, *directory.parents)
    return next((path for path in ancestors if os.path.lexists(path / ".git")), None)


def ignore_private_path(root: Path, private_path: Path) -> bool:
    """Add `private_path` to .gitignore if `git add` would stage it, and return whether it did.

    `root` is the workspace. A path that already has committed files is left as it is.
    """
    root, path = root.resolve(), private_path.resolve()
    base = root if path.is_relative_to(root) else find_repository(root)
    if not base or not path.is_relative_to(base) or root.is_relative_to(path):
        return False
    relative_path = path.relative_to(base).as_posix()
    with suppress(VosboardError, OSError):  # Without Git or a repository, ignore it for later.
        command = "ls-files", "--directory", "--no-empty-directory", "--exclude-standard"
        pathspec = f":(literal){relative_path}"
        is_tracked = list_git_items(base, *command, pathspec)
        if is_tracked or not list_git_items(base, *command, "--others", pathspec):
            return False
    return add_ignore_patterns(base, ["/" + re.sub(r"[\[\]*?\\ ]", r"\\\g<0>", relative_path)])
