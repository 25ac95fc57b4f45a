"""Files and directories, on disk or in a zip, with the guards against untrusted input.

A directory on disk is listed on first access, so any access may raise `MaskError`. A zip is listed
when it is opened, and is never extracted. Names are NFC-normalized and sorted, and hidden files
are omitted. A file is opened for each read, so no descriptor stays open.
"""

import io
import os
import re
import stat
import struct
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from vosboard import limits
from vosboard.errors import MaskError, VosboardError, create_limit_error, create_mask_error

if TYPE_CHECKING:
    from zipfile import ZipFile

IMAGE_SUFFIXES = frozenset({"png", "bmp", "tif", "tiff", "gif", "pgm", "pbm", "ppm", "jpg", "jpeg"})
PAGED_SUFFIXES = frozenset({"tif", "tiff", "gif"})
"""Images that may have a page for each frame."""
ARRAY_SUFFIXES = frozenset({"npy", "npz", "mat"})
STACK_SUFFIXES = ARRAY_SUFFIXES | PAGED_SUFFIXES
"""Files that may hold every frame of a sequence."""
MASK_SUFFIXES = IMAGE_SUFFIXES | ARRAY_SUFFIXES | {"json"}

_UNSUPPORTED_FORMATS = {
    "mp4 m4v avi mov mkv webm mpg mpeg wmv": (
        "a video",
        "Video compression blurs ids, so save a PNG for each frame. If only the video is left "
        "and it shows one white object on black, extract it into a directory named after the "
        "sequence: ffmpeg -i VIDEO -pix_fmt gray -start_number 0 DIRECTORY/%05d.png",
    ),
    "pt pth pkl pickle": ("a pickle, which could run code", "Save it with `numpy.save`."),
    "h5 hdf5 nii safetensors": ("an unsupported array file", "Save it with `numpy.save`."),
    "tar gz tgz bz2 xz 7z rar": ("an archive other than zip", "Extract it first."),
    "zip": ("a zip", "Pass the zip's path, or a pattern such as 'DIRECTORY/{sequence}.zip'."),
    "webp avif heic exr": ("an unsupported image", "Save the masks as PNG."),
}

_LOCAL_HEADER = struct.Struct("<26xHH")
_TYPICAL_HEADER_BYTES = 512
_SMALL_FILE_BYTES = 2**16
_MAX_BUFFERED_BYTES = 16 * 2**20
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)

_MAX_DEPTH = 32
_STORED, _DEFLATED = 0, 8
_ENCRYPTED_FLAG = 0x1
_IGNORED_NAMES = frozenset({"__MACOSX", "__pycache__", "Thumbs.db", "lost+found"})

type _Entries = tuple[dict[str, File], dict[str, Directory]]


class Container(NamedTuple):
    """A directory or a zip. All of its files share one instance."""

    path: str
    """The path as the user gave it, for messages."""
    absolute_path: str
    """The path to open, because a cluster's workers have other working directories."""
    listing_id: bytes
    """Random for each listing, so that a cache keyed by `File` never outlives a change."""


class ZipEntry(NamedTuple):
    """The location of a member in its zip, which saves a worker from parsing the zip's index."""

    offset: int
    compressed_size: int
    size: int
    checksum: int
    is_deflated: bool


class File(NamedTuple):
    container: Container
    name: str
    """The name in its directory, or the full member name in its zip."""
    zip_entry: ZipEntry | None = None

    def __str__(self) -> str:
        return f"{self.container.path}: {self.name}" if self.zip_entry else self.path

    @property
    def path(self) -> str:
        """The path on disk of this file, or of the zip that contains it."""
        directory = self.container.path
        return directory if self.zip_entry else os.path.join(directory, self.name)

    @property
    def suffix(self) -> str:
        """The extension in lower case, without the dot."""
        return self.name.rpartition(".")[2].lower()

    @property
    def size(self) -> int:
        return self.zip_entry.size if self.zip_entry else os.stat(self._absolute_path).st_size

    @property
    def _absolute_path(self) -> str:
        directory = self.container.absolute_path
        return directory if self.zip_entry else directory + os.sep + self.name

    def open(self) -> IO[bytes]:
        """Return a seekable stream that holds no descriptor between reads."""
        if not self.zip_entry:
            return io.BufferedReader(_ReopeningStream(self._absolute_path))
        if self.zip_entry.size <= _MAX_BUFFERED_BYTES:
            return io.BytesIO(self.read(_MAX_BUFFERED_BYTES))
        return open_zip(self._absolute_path).open(self.name)

    def read(self, max_bytes: int) -> bytes:
        """Return the content, or raise `limit_exceeded` if it is longer than `max_bytes`."""
        entry = self.zip_entry
        # System calls are a large part of the time that a small mask takes, so this makes three.
        descriptor = os.open(self._absolute_path, _READ_FLAGS)
        try:
            if (
                not entry
                and len(head := os.read(descriptor, _SMALL_FILE_BYTES)) < _SMALL_FILE_BYTES
            ):
                return head
            if (size := self.size) > max_bytes:
                raise create_limit_error(self, f"{size:,} bytes", f"{max_bytes:,}")
            return _read_member(descriptor, entry) if entry else _read_range(descriptor, 0, size)
        finally:
            os.close(descriptor)


def _read_range(descriptor: int, offset: int, size: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


def _read_member(descriptor: int, entry: ZipEntry) -> bytes:
    # Reading and inflating are bounded by the declared size, whatever the zip really contains.
    size = min(entry.compressed_size, 2 * entry.size + 1024)
    block = _read_range(descriptor, entry.offset, _TYPICAL_HEADER_BYTES + size)
    header_size = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(block))
    content = (
        block[header_size : header_size + size]
        if header_size <= _TYPICAL_HEADER_BYTES
        else _read_range(descriptor, entry.offset + header_size, size)
    )
    if entry.is_deflated:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, entry.size + 1)
    if (len(content), zlib.crc32(content)) != (entry.size, entry.checksum):
        raise ValueError("it fails the zip's checksum")
    return content


def open_zip(path: str) -> ZipFile:
    """Open the zip at `path`, with the encoding that its member names have.

    A name that has neither the UTF-8 flag nor a Unicode Path field is cp437 by the specification,
    but macOS and Info-ZIP write UTF-8 there. Accented cp437 text is almost never valid UTF-8.
    """
    from zipfile import ZipFile

    try:
        return ZipFile(io.BufferedReader(_ReopeningStream(path)), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return ZipFile(io.BufferedReader(_ReopeningStream(path)))


class _ReopeningStream(io.RawIOBase):
    """Opens the file for each read: Windows can't delete an open one, and forks share offsets."""

    def __init__(self, path: str) -> None:
        self._path, self._offset, self._size = path, 0, os.stat(path).st_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (target := offset + (0, self._offset, self._size)[whence]) < 0:
            raise OSError("it is truncated")
        self._offset = target
        return target

    def readinto(self, buffer: Any) -> int:
        with open(self._path, "rb", 0) as stream:
            stream.seek(self._offset)
            byte_count = stream.readinto(buffer)
        self._offset += byte_count
        return byte_count


@contextmanager
def wrap_read_errors(location: object) -> Iterator[None]:
    """Convert any exception to an error that names `location`. Decoders share no exception type."""
    try:
        yield
    except VosboardError:
        raise
    except Exception as error:
        raise create_read_error(location, error) from error


def create_read_error(location: object, cause: str | Exception) -> MaskError:
    return create_mask_error(
        "unreadable_files",
        f"{location} can't be read: {str(cause).rstrip('.') or type(cause).__name__}",
        "Save or copy it again, as an ordinary mask file.",
    )


def create_format_error(files: Iterable[File]) -> MaskError | None:
    """Return an error if one of `files` is in a common format that is not supported."""
    files_by_suffix = {file.suffix: file for file in sorted(files, reverse=True)}
    for suffixes, (kind, suggestion) in _UNSUPPORTED_FORMATS.items():
        for suffix in suffixes.split():
            if file := files_by_suffix.get(suffix):
                detail = f"{file} is {kind}, and .{suffix} is not read as masks"
                return create_mask_error("other_formats", detail, suggestion)
    return None


@dataclass(eq=False)
class Directory:
    name: str
    location: str
    """How messages refer to it."""
    _lister: _DiskLister | None = None
    _ancestor_paths: tuple[str, ...] = ()
    _zip_parent: Directory | None = field(default=None, repr=False)

    @cached_property
    def _entries(self) -> _Entries:
        with wrap_read_errors(self.location):
            return (
                self._lister.list(self.location, self._ancestor_paths) if self._lister else ({}, {})
            )

    @property
    def files(self) -> dict[str, File]:
        return self._entries[0]

    @property
    def subdirectories(self) -> dict[str, Directory]:
        return self._entries[1]

    @property
    def path(self) -> Path | None:
        """The path on disk, or None in a zip."""
        return Path(self.location) if self._lister else None

    @property
    def parent(self) -> Directory | None:
        """The directory above. None at the top of a zip, or if it is unreadable or off limits."""
        path = os.path.normpath(os.path.join(self.location, os.pardir))
        is_accessible = self._lister and not self._lister.within and os.access(path, os.R_OK)
        return open_directory(Path(path)) if is_accessible else self._zip_parent

    def iterate_files(self, skipped_names: re.Pattern[str] | None = None) -> Iterator[File]:
        """Yield the files at any depth, except in subdirectories that match `skipped_names`."""
        yield from self.files.values()
        for name, subdirectory in self.subdirectories.items():
            if not (skipped_names and skipped_names.fullmatch(name)):
                yield from subdirectory.iterate_files(skipped_names)


def open_directory(path: Path, *, within: Path | None = None) -> Directory:
    """Open a directory or a zip. Any other file becomes a directory of that one file.

    If a zip contains nothing but one directory, that directory is returned. `within` marks the
    input as untrusted: no symbolic link may lead out of it.
    """
    if not (path.is_dir() or path.is_file()):
        cause = "is not a file or a directory" if path.exists() else "doesn't exist"
        raise create_mask_error("not_found", f"{path} {cause}", "Check the path.")
    _require_within(str(path), within)
    absolute_path = Path(os.path.abspath(path))
    if path.is_dir():
        return Directory(_normalize_name(absolute_path.name), str(path), _DiskLister(within))
    if path.suffix.lower() == ".zip":
        return unwrap_directory(list_zip(path))
    container = Container(os.path.dirname(path), str(absolute_path.parent), os.urandom(8))
    directory = Directory(_normalize_name(absolute_path.stem), str(path))
    directory.files[_normalize_name(path.name)] = File(container, path.name)
    return directory


def unwrap_directory(root: Directory) -> Directory:
    """Return the only entry of `root` if it is a directory, as zipping a directory produces."""
    is_wrapper = len(root.subdirectories) == 1 and not root.files
    return next(iter(root.subdirectories.values())) if is_wrapper else root


@dataclass
class _DiskLister:
    """Lists the directories under one root, and counts their entries against the limit."""

    within: Path | None
    listing_id: bytes = field(default_factory=lambda: os.urandom(8))
    entry_count: int = 0

    def list(self, path: str, ancestor_paths: tuple[str, ...]) -> _Entries:
        files, subdirectories = dict[str, File](), dict[str, Directory]()
        if (real_path := os.path.realpath(path)) in ancestor_paths:  # A cycle of links.
            return files, subdirectories
        _require_depth(path, len(ancestor_paths))
        with os.scandir(path) as scan:
            entries = {entry.name: entry for entry in scan if not _is_ignored(entry.name)}
        self.entry_count += len(entries)
        if self.entry_count > limits.MAX_FILES:
            raise create_limit_error(path, "too many files", f"{limits.MAX_FILES:,}")
        container = Container(path, real_path, self.listing_id)
        # Interning saves memory, because most sequences have the same frame names.
        for stored_name in map(sys.intern, sorted(entries)):
            entry, name = entries[stored_name], _normalize_name(stored_name)
            if self.within and entry.is_symlink():
                _require_within(entry.path, self.within)
                if entry.is_dir():  # Links to links could multiply the tree exponentially.
                    raise _create_escape_error(f"{entry.path} is a link to a directory")
            if entry.is_file():
                files[name] = File(container, stored_name)
            elif entry.is_dir():
                subdirectories[name] = Directory(
                    name, entry.path, self, (*ancestor_paths, real_path)
                )
        return files, subdirectories


def list_zip(path: Path) -> Directory:
    """Return the top level of the zip at `path`."""
    container = Container(str(path), os.path.abspath(path), os.urandom(8))
    with wrap_read_errors(path), open_zip(container.absolute_path) as archive:
        members = archive.infolist()
    if len(members) > limits.MAX_FILES:
        raise create_limit_error(path, f"{len(members):,} files", f"{limits.MAX_FILES:,}")
    if (size := sum(member.file_size for member in members)) > limits.MAX_UNPACKED_BYTES:
        raise create_limit_error(path, f"{size:,} bytes unpacked", f"{limits.MAX_UNPACKED_BYTES:,}")
    root = Directory(_normalize_name(path.stem), str(path))
    directories: dict[str, Directory | None] = {"": root}
    for member in sorted(members, key=lambda member: member.filename.replace("/", "\0")):
        is_deflated = member.compress_type == _DEFLATED
        entry = ZipEntry(
            member.header_offset, member.compress_size, member.file_size, member.CRC, is_deflated
        )
        file = File(container, member.filename, entry)
        member_path = _normalize_name(member.filename).replace("\\", "/")
        name = member_path.rpartition("/")[2]
        if (
            member_path.startswith("/")
            or "/../" in f"/{member_path}/"
            or stat.S_ISLNK(member.external_attr >> 16)
        ):
            raise _create_escape_error(f"{file} is a link, or a path that leaves the zip")
        if (parent_path := member_path.removesuffix(name)) not in directories:
            directories[parent_path] = _create_zip_directory(root, parent_path)
        if not name or _is_ignored(name) or not (directory := directories[parent_path]):
            continue
        if not (is_deflated or member.compress_type == _STORED):
            raise create_read_error(file, "it is compressed with neither Deflate nor Store")
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise create_read_error(file, "it needs a password")
        if directory.files.setdefault(sys.intern(name), file) is not file:
            raise create_mask_error("duplicates", f"{file} is in the zip twice", "Remove one.")
    return root


def _create_zip_directory(root: Directory, path: str) -> Directory | None:
    """Return the directory at `path`, created with its parents, or None if it is ignored."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    _require_depth(f"{root.location}: {path}", len(names))
    if any(map(_is_ignored, names)):
        return None
    directory = root
    for depth, name in enumerate(names, 1):
        location = f"{root.location}: {'/'.join(names[:depth])}"
        child = Directory(name, location, _zip_parent=directory)
        directory = directory.subdirectories.setdefault(name, child)
    return directory


def _require_depth(location: str, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise create_limit_error(location, f"{depth} directories above it", str(_MAX_DEPTH))


def _require_within(path: str, within: Path | None) -> None:
    if within and not Path(path).resolve().is_relative_to(within):
        raise _create_escape_error(f"{path} is a link to a path outside the submission")


def _create_escape_error(detail: str) -> MaskError:
    return create_mask_error(
        "outside_the_submission", detail, "Put the files themselves in the submission."
    )


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_NAMES


def _normalize_name(name: str) -> str:
    """Return `name` in NFC. macOS stores accents as separate code points."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)
