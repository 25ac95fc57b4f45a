"""Writes files and directories so that an interruption leaves either the old or the new content."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vosboard.errors import VosboardError


class WriteError(VosboardError):
    """The disk is full or read-only. No input is to blame."""


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Write `content` to `path`, unless it is there already. `durable` syncs it to the disk."""
    if path.is_file() and path.read_bytes() == content:
        return
    with open_atomically(path, durable=durable) as file:
        file.write(content)


@contextmanager
def open_atomically(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the block succeeds."""
    temporary_path = _get_temporary_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise WriteError(
            f"Can't write {path}: {error.strerror}. That file is unchanged.", code="write_failed"
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `directory` if the block succeeds."""
    temporary_directory = _get_temporary_path(directory.absolute())
    temporary_directory.mkdir(parents=True)
    try:
        yield temporary_directory
        temporary_directory.rename(directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


@contextmanager
def restore_on_error(paths: Sequence[Path], backup_directory: Path) -> Iterator[None]:
    """If the block fails, restore those of `paths` that existed, and remove the others.

    Restoring a file is a rename, which works on a full disk too.
    """
    backup_directory.mkdir(parents=True, exist_ok=True)
    backups = {
        path: shutil.copyfile(path, backup_directory / f".backup-{index}")
        for index, path in enumerate(paths)
        if path.exists()
    }
    try:
        yield
    except BaseException:
        for path in paths:
            if path in backups:
                shutil.move(backups[path], path)
            elif path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        raise


def _get_temporary_path(path: Path) -> Path:
    """Return a sibling of `path` that no other writer uses, and that workspaces keep out of Git."""
    return path.with_name(f".{os.urandom(8).hex()}.unfinished")
