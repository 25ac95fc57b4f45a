"""The path of each page, relative to the site's root. Any name maps to a safe file name."""

import re
from functools import lru_cache
from hashlib import sha256

_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@lru_cache(maxsize=2**14)
def slugify(name: str) -> str:
    """Return `name` if it is safe. Otherwise add a digest, which is unique even ignoring case."""
    if _SAFE_NAME.fullmatch(name) and "--" not in name and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    prefix = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "x"
    return f"{prefix}--{sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"


def to_query_item(name: str) -> str:
    """Return `name` as an item of a URL's list parameter, which allows no comma or space."""
    return slugify(name) if "," in name or " " in name else name


def get_board_path(board_id: str, relative_path: str = "index.html") -> str:
    return f"boards/{slugify(board_id)}/{relative_path}"


def get_sequence_path(board_id: str, sequence: str) -> str:
    return get_board_path(board_id, f"sequences/{slugify(sequence)}.html")


def get_method_path(method: str) -> str:
    return f"methods/{slugify(method)}.html"


def get_preview_path(board_id: str, sequence: str, method: str | None) -> str:
    """Return the directory of a method's preview, or of the video's if `method` is None."""
    subdirectory = f"methods/{slugify(method)}" if method else "video"
    return get_board_path(board_id, f"previews/{slugify(sequence)}/{subdirectory}")
