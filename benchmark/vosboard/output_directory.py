"""Replaces a command's earlier output in a directory, and leaves every other file alone.

An index file in the directory, `.vosboard-COMMAND.json`, lists the digests of each file that the
command wrote. A file whose content has changed since then belongs to the user. File names are
POSIX paths relative to the directory.
"""

import json
import os
import posixpath
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from vosboard.atomic import write_atomically
from vosboard.errors import VosboardError, format_truncated_list
from vosboard.hashing import compute_digest, compute_file_digest

type _DigestsByName = dict[str, str]

_OPTIMIZER_SUFFIXES = "gz br zst map webp avif jxl png jpg orig bak min.js"


@dataclass
class SiteCleanup:
    """Stricter rules for a website, which optimizers rewrite and where nothing withdrawn may stay.

    Output files are replaced even if they were changed, and an optimizer's copies are removed.
    """

    private_prefix: str
    """The start of the file names that may show what was withdrawn."""
    orphaned_files: list[str] = field(default_factory=list)
    """Receives the user's files under that prefix whose directory the output no longer has."""


@contextmanager
def replace_directory(
    directory: Path,
    command: str,
    *,
    keep_other_directories: bool = False,
    site_cleanup: SiteCleanup | None = None,
) -> Iterator[Path]:
    """Yield an empty staging directory, whose files move into `directory` if the block succeeds.

    Files that `command` wrote earlier and doesn't write again are removed.
    `keep_other_directories` retains those in top-level directories that the new output lacks.
    """
    from filelock import FileLock, Timeout

    target = directory.resolve()
    if target.exists() and not target.is_dir():
        raise VosboardError(
            f"{directory} is a file. Give a directory to write to.", code="invalid_output"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    # A rename is atomic only within one file system.
    must_stage_inside = target.exists() and (
        os.path.ismount(target) or not os.access(target.parent, os.W_OK)
    )
    parent = target if must_stage_inside else target.parent
    temporary_directory = parent / f".{target.name}.vosboard-unfinished"
    temporary_directory.mkdir(exist_ok=True)
    try:
        lock = FileLock(temporary_directory / "lock").acquire(blocking=False)
    except Timeout:
        raise VosboardError(
            f"Another vosboard is writing to {directory}. Let it finish.", code="output_locked"
        ) from None
    try:
        with lock:
            (temporary_directory / ".gitignore").write_text("*\n")  # It outlives a killed process.
            staging_directory = temporary_directory / "files"
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir()
            yield staging_directory
            _move_files(staging_directory, target, command, keep_other_directories, site_cleanup)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def compute_output_digest(directory: Path, command: str) -> str:
    """Return a digest of the current content of the files that `command` wrote in `directory`."""
    return compute_digest(_hash_files(directory, _read_index(directory, command)))


def _move_files(
    staging_directory: Path,
    directory: Path,
    command: str,
    keep_other_directories: bool,
    site_cleanup: SiteCleanup | None,
) -> None:
    new_files = _hash_files(staging_directory, _list_files(staging_directory))
    index, existing_names = _read_index(directory, command), set(_list_files(directory))
    existing_files = _hash_files(directory, existing_names & {*index, *new_files})
    old_files = {
        name: digest
        for name, digest in existing_files.items()
        if digest in index.get(name, ()) or (site_cleanup and name in index)
    }
    changed_names = [name for name in new_files if existing_files.get(name) != new_files[name]]
    _require_no_conflict(directory, set(changed_names) - old_files.keys(), new_files)

    new_top_level_names = {name.partition("/")[0] for name in new_files}
    retained_files = {
        name: digest
        for name, digest in old_files.items()
        if keep_other_directories and name.partition("/")[0] not in new_top_level_names
    }
    if site_cleanup:
        # An optimizer may have replaced a file by its copy, so the index tells what was there.
        outdated_names = {name for name in index if new_files.get(name) not in index[name]}
        other_names = existing_names - existing_files.keys()
        copies = _find_optimizer_copies(outdated_names, other_names)
        old_files |= dict.fromkeys(copies, "")
        site_cleanup.orphaned_files += _find_orphans(
            other_names - copies, new_files, site_cleanup.private_prefix
        )

    # Listing both versions lets the next run finish an interrupted move.
    _write_index(directory, command, old_files, new_files)
    # Pages move last, after the files that they load.
    for name in sorted(changed_names, key=lambda name: name.endswith(".html")):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging_directory / name).replace(directory / name)
    for name in old_files.keys() - new_files.keys() - retained_files.keys():
        (directory / name).unlink()
        with suppress(OSError):  # A directory that isn't empty stays.
            for parent in Path(name).parents[:-1]:
                (directory / parent).rmdir()
    _write_index(directory, command, retained_files, new_files)


def _require_no_conflict(
    directory: Path, added_names: Iterable[str], new_names: Iterable[str]
) -> None:
    """Raise an error if a user's file has the path of an added file, or of an output directory."""
    conflicts = [name for name in added_names if os.path.lexists(directory / name)]
    conflicts += [
        name
        for name in _list_parent_directories(new_names)
        if (directory / name).is_symlink() or (directory / name).is_file()
    ]
    if conflicts:
        raise VosboardError(
            f"{directory} holds {format_truncated_list(sorted(conflicts))}, which this command "
            "didn't write or that was changed since. Nothing was replaced: move that away, or "
            "choose another directory.",
            code="output_conflict",
        )


def _find_optimizer_copies(original_names: Collection[str], names: Iterable[str]) -> set[str]:
    """Return those of `names` that an optimizer gives to copies, such as a.js.gz or 0.webp."""
    stems = {*original_names, *(name.rpartition(".")[0] for name in original_names if "/" in name)}
    return {
        name
        for name in names
        for suffix in _OPTIMIZER_SUFFIXES.split()
        if name.endswith(f".{suffix}") and name.removesuffix(f".{suffix}") in stems
    }


def _find_orphans(names: Iterable[str], new_names: Iterable[str], prefix: str) -> list[str]:
    """Return the visible `names` under `prefix` whose directory has none of `new_names`."""
    new_directories = _list_parent_directories(new_names)
    return sorted(
        name
        for name in names
        if name.startswith(prefix)
        and posixpath.dirname(name) not in new_directories
        and not posixpath.basename(name).startswith(".")
    )


def _list_parent_directories(names: Iterable[str]) -> set[str]:
    parents: set[str] = set()
    for name in names:
        while (name := posixpath.dirname(name)) and name not in parents:
            parents.add(name)
    return parents


def _list_files(directory: Path) -> Iterator[str]:
    for parent, subdirectories, file_names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if name != ".git"]
        prefix = Path(parent).relative_to(directory).as_posix() + "/"
        yield from (prefix.removeprefix("./") + name for name in file_names)


def _hash_files(directory: Path, names: Iterable[str]) -> _DigestsByName:
    return {
        name: compute_file_digest(directory / name)[:16] if (directory / name).is_file() else ""
        for name in names
    }


def _get_index_path(directory: Path, command: str) -> Path:
    return directory / f".vosboard-{command}.json"


def _read_index(directory: Path, command: str) -> dict[str, list[str]]:
    """Return the digests that each output file may have. A damaged index lists no file."""
    try:
        content = _get_index_path(directory, command).read_bytes()
        return TypeAdapter(dict[str, list[str]]).validate_json(content)
    except FileNotFoundError, NotADirectoryError, ValidationError:
        return {}


def _write_index(directory: Path, command: str, *versions: _DigestsByName) -> None:
    index = {
        name: sorted({version[name] for version in versions if name in version})
        for name in sorted(set().union(*versions))
    }
    content = json.dumps(index, separators=(",", ":")).encode()
    write_atomically(_get_index_path(directory, command), content)
