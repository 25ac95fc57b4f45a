"""The private cache: files under keys that the caller derives from their inputs.

A key is a relative POSIX path, such as `figures/DIGEST.pdf`. A missing, unreadable or damaged file
is a cache miss, and a failed write is ignored, so a faulty cache costs only time. Values are stored
as JSON and are never unpickled.
"""

import shutil
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from vosboard.atomic import WriteError, write_atomically

_CHECKSUM_LENGTH = 8


@dataclass(frozen=True)
class Cache:
    """A cache in `directory`, which is created on the first write and which Git ignores."""

    directory: Path

    def get_path(self, key: str) -> Path:
        return self.directory / key

    def get_subcache(self, prefix: str) -> Cache:
        return Cache(self.get_path(prefix))

    def read_bytes(self, key: str) -> bytes | None:
        """Return what `write_bytes` stored under `key`, or None on a miss."""
        with suppress(OSError):
            return strip_checksum(self.get_path(key).read_bytes())
        return None

    def write_bytes(self, key: str, content: bytes) -> None:
        self.write_file(key, prepend_checksum(content))

    def read_value[Value](self, key: str, value_type: type[Value]) -> Value | None:
        """Return what `write_value` stored under `key` if it is a `value_type`, or else None."""
        with suppress(ValidationError):
            return TypeAdapter(value_type).validate_json(self.read_bytes(key) or b"")
        return None

    def write_value[Value](self, key: str, value: Value, value_type: type[Value]) -> None:
        self.write_bytes(key, TypeAdapter(value_type).dump_json(value))

    def write_file(self, key: str, content: bytes, *, durable: bool = False) -> bool:
        """Store `content` without adding a checksum, and return whether that succeeded."""
        try:
            write_atomically(self.directory / ".gitignore", b"*\n", durable=False)
            write_atomically(self.get_path(key), content, durable=durable)
        except WriteError, OSError:
            return False
        return True

    def append_file(self, key: str, content: bytes) -> None:
        """Append `content` to the file under `key`. A reader must detect a truncated append."""
        if self.get_path(key).exists() or self.write_file(key, b""):
            with suppress(OSError), self.get_path(key).open("ab") as file:
                file.write(content)

    def remove(self, key: str) -> None:
        with suppress(OSError):
            self.get_path(key).unlink()

    def prune(self, prefix: str, retained_names: Collection[str]) -> None:
        """Remove the files and directories directly under `prefix`, except `retained_names`."""
        for path in self.get_path(prefix).glob("*"):
            if path.name not in retained_names:
                shutil.rmtree(path, ignore_errors=True)
                self.remove(path.relative_to(self.directory).as_posix())


def prepend_checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content) + content


def strip_checksum(stored_bytes: bytes) -> bytes | None:
    """Return the argument of `prepend_checksum`, or None if `stored_bytes` is damaged."""
    content = stored_bytes[_CHECKSUM_LENGTH:]
    return content if prepend_checksum(content) == stored_bytes else None
