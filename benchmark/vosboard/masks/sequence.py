"""One sequence's masks before any of them is decoded, and the numbers in frame names."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from vosboard import limits
from vosboard.errors import create_limit_error
from vosboard.masks.mask import Shape
from vosboard.masks.raster import Frame

DIGITS = re.compile(r"[0-9]+")

_LABELED_FRAME_NUMBER = re.compile(r"frame[ _-]?([0-9]+)", re.IGNORECASE)


class Track(NamedTuple):
    """Frames in chronological order."""

    location: str
    names: tuple[str, ...]
    frames: tuple[Frame, ...]
    time_axis_description: str = ""
    """How a stack was split into frames, whose `names` are then only indices. Records store it."""

    @classmethod
    def from_frames(
        cls, location: str, frames: Sequence[Frame], time_axis_description: str = "a list"
    ) -> Track:
        """Create a track from `frames` that have no names."""
        require_frame_count(location, len(frames))
        names = tuple(f"{index:05}" for index in range(len(frames)))
        return cls(location, names, tuple(frames), time_axis_description)

    @property
    def has_frame_names(self) -> bool:
        return not self.time_axis_description


type Tracks = Mapping[int | None, Track]
"""One track of label images under None, or one track for each object under its number."""

type AlignedTracks = Mapping[int | None, tuple[Frame | None, ...]]
"""Tracks with an element for each of the truth's frames, which is None if the frame is missing."""


class TrackInfo(NamedTuple):
    """What a file records about an object besides its masks."""

    category: int | str | None = None
    """COCO's `category_id`."""
    confidence: float | None = None
    """COCO's `score`."""


class ExpectedDimensions(NamedTuple):
    """What is known about a sequence before its masks are opened."""

    get_shape: Callable[[], Shape]
    """Returns (height, width). It may read a file, so it is called only if needed."""
    frame_count: int


class MaskSequence(NamedTuple):
    name: str
    location: str
    tracks: Tracks
    alias: str | None = None
    """The id by which results files refer to this sequence."""
    has_ids: bool = True
    """Whether the object numbers were saved, and are not just their order in a file."""
    track_info: Mapping[int, TrackInfo] = {}
    """By the keys of `tracks`. It is empty for formats that store only masks."""

    @classmethod
    def from_tracks(cls, name: str, location: str, tracks: Mapping[Any, Track]) -> MaskSequence:
        """Create a sequence with `tracks` sorted by object number, and checked against limits."""
        require_object_count(location, len(tracks))
        for number in tracks:
            if not 0 <= (number or 0) <= limits.MAX_ID:
                limit = f"ids from 0 to {limits.MAX_ID:,}"
                raise create_limit_error(location, f"object {number}", limit)
        return cls(name, location, {number: tracks[number] for number in sorted(tracks)})

    def get_frame_names(self) -> tuple[str, ...]:
        """Return the name of every frame that any track has."""
        name_lists = {track.names for track in self.tracks.values()}
        if len(name_lists) == 1:
            return name_lists.pop()
        return tuple(sort_naturally(set[str]().union(*name_lists)))


def require_frame_count(location: object, frame_count: int) -> None:
    if frame_count > limits.MAX_FRAMES:
        raise create_limit_error(location, f"{frame_count:,} frames", f"{limits.MAX_FRAMES:,}")


def require_object_count(location: object, object_count: int) -> None:
    if object_count > limits.MAX_OBJECTS:
        raise create_limit_error(location, f"{object_count:,} objects", f"{limits.MAX_OBJECTS:,}")


def parse_frame_numbers(names: Sequence[str]) -> list[int] | None:
    """Return the frame number in each of `names`, or None if it is absent or ambiguous."""
    if all(name.isascii() and name.isdigit() for name in names):
        return list(map(int, names))
    if len(names) == 1:
        numbers = _LABELED_FRAME_NUMBER.findall(names[0]) or DIGITS.findall(names[0])
        return [int(numbers[-1])] if numbers else None
    columns = find_frame_number_columns(names)
    return columns[0] if len(columns) == 1 else None


def find_varying_columns(names: Sequence[str]) -> dict[int, list[int]]:
    """Return the numbers that differ among `names`, by their index from the end (-1 is last)."""
    rows = [DIGITS.findall(name) for name in names]
    indices = range(-min(map(len, rows)), 0)
    columns = {index: [int(row[index]) for row in rows] for index in indices}
    return {index: column for index, column in columns.items() if len(set(column)) > 1}


def find_frame_number_columns(names: Sequence[str]) -> list[list[int]]:
    """Return each distinct column of numbers that identifies every one of `names`."""
    labeled = [int(match[1]) for name in names if (match := _LABELED_FRAME_NUMBER.search(name))]
    if len(set(labeled)) == len(names):
        return [labeled]
    columns = dict.fromkeys(map(tuple, find_varying_columns(names).values()))
    return [list(column) for column in columns if len(set(column)) == len(names)]


def sort_naturally(names: Collection[str]) -> list[str]:
    """Return `names` in natural order, in which 99 comes before 100."""
    is_padded = len(set(map(len, names))) <= 1 and all(map(str.isdigit, names))
    # These cases avoid importing natsort.
    if len(names) < 2 or is_padded or not any(map(DIGITS.search, names)):
        return sorted(names)
    from natsort import natsorted

    return natsorted(sorted(names))
