"""The one search for a sequence's video frames."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from vosboard.config.reading import MaskReading
from vosboard.datasets.alignment import pair_frames
from vosboard.datasets.model import Truth
from vosboard.errors import MaskError
from vosboard.masks.io.filesystem import Directory, open_directory
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.layout import find_frame_track
from vosboard.masks.patterns import SEQUENCE_PLACEHOLDER, PathMatches, is_pattern, match_path
from vosboard.masks.sequence import Track


def get_sequence_path(pattern: Path, directory_name: str) -> Path:
    """Substitute `directory_name` for `{sequence}` in `pattern`, or else append it."""
    if SEQUENCE_PLACEHOLDER in str(pattern):
        return Path(str(pattern).replace(SEQUENCE_PLACEHOLDER, directory_name))
    return pattern / directory_name


def find_video_frames(path: Path) -> Track | None:
    """Return the images directly in the directory `path`, or those that match it as a pattern."""
    if not is_pattern(path):
        return find_frame_track(open_directory(path)) if path.is_dir() else None
    try:
        return find_frame_track(match_path(path))
    except MaskError:
        return None


def select_video_frames(track: Track, frame_names: Sequence[str]) -> tuple[ImageFrame, ...] | None:
    """Return the image for each of `frame_names`, or None if any is missing."""
    try:
        frames = pair_frames(track, frame_names, MaskReading()).frames if frame_names else ()
    except MaskError:
        return None
    # Some datasets number their images and their masks differently.
    if not all(frames) and len(track.frames) == len(frame_names):
        frames = track.frames
    return cast(tuple[ImageFrame, ...], frames) if frames and all(frames) else None


def find_adjacent_frames(truth: Truth, root: Directory | None = None) -> Track | None:
    """Return the images that a download keeps beside the masks of `truth`.

    They are at `truth.frames_pattern`, or else in `JPEGImages` in place of `Annotations`. To search
    a zip, pass it as `root`.
    """
    if truth.frames_pattern:
        return find_video_frames(get_sequence_path(truth.frames_pattern, truth.name))
    if root and not root.path:
        path = Path(truth.location.removeprefix(root.location).lstrip(":/ "))
        patterns = map(Path.as_posix, _replace_annotations(path))
        tracks = map(find_frame_track, map(PathMatches.from_directory(root).select, patterns))
    else:
        tracks = map(find_video_frames, _replace_annotations(Path(os.path.abspath(truth.location))))
    return next(filter(None, tracks), None)


def find_frames_pattern(truth: Truth) -> Path | None:
    """Guess the `frames` of a new dataset config, for its maintainer to review."""
    if truth.frames_pattern and find_adjacent_frames(truth):
        return truth.frames_pattern
    parts = Path(os.path.abspath(truth.location)).parent.parts
    for index in reversed(range(1, len(parts))[-2:]):
        for name in "JPEGImages", "frames", "images":
            directory = Path(*parts[:index], name, *parts[index + 1 :])
            if name != parts[index] and find_video_frames(directory / truth.name):
                return directory
    return None


def _replace_annotations(path: Path) -> Iterator[Path]:
    for index, part in enumerate(path.parts):
        if part.startswith("Annotations"):
            yield Path(*path.parts[:index], "JPEGImages", *path.parts[index + 1 :])
