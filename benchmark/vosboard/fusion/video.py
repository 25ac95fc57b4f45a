"""A video with its inputs' masks, and the windows of frames that tasks process."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vosboard.errors import VosboardError
from vosboard.masks.mask import Clip, Labels, Rgb, Shape

SAME_IDS_SUGGESTION = "Give each object the same id in every input."


@dataclass(frozen=True)
class Video:
    """One video and each input's masks for it, aligned by frame index.

    An input returns None for a frame that it lacks. An id denotes the same object in every input.
    """

    name: str
    frame_names: Sequence[str]
    shape: Shape
    frames: Clip[Rgb] | None
    inputs: Sequence[Clip[Labels | None]]

    def __len__(self) -> int:
        return len(self.frame_names)


@dataclass(frozen=True)
class Window:
    """The frames of `video` that one task processes."""

    video: Video
    frame_indices: range
    """The frames for which the task produces output."""
    context_indices: range
    """The frames that it may read: `frame_indices`, and a margin on each side."""

    def read_masks(self, frame_index: int) -> list[Labels | None]:
        """Return each input's mask, or None for an input that lacks the frame."""
        masks = [clip[frame_index] for clip in self.video.inputs]
        for number, mask in enumerate(masks, 1):
            if mask is not None and mask.shape != self.video.shape:
                raise VosboardError(
                    f"{self._format_location(frame_index)}: input {number} has shape {mask.shape}, "
                    f"but the video has {self.video.shape}. Resize the masks to that shape.",
                    code="wrong_size",
                )
        return masks

    def read_frame(self, frame_index: int) -> Rgb:
        """Return a video frame as a contiguous (height, width, 3) array."""
        assert self.video.frames is not None
        frame = np.asarray(self.video.frames[frame_index])
        if frame.ndim == 2:
            frame = np.dstack([frame] * 3)
        if frame.shape != (*self.video.shape, 3) or frame.dtype != np.uint8:
            raise VosboardError(
                f"{self._format_location(frame_index)}: the frame is {frame.dtype} of shape "
                f"{frame.shape}, but its masks have shape {self.video.shape}. Pass 8-bit RGB or "
                "grayscale frames of that size.",
                code="invalid_frame",
            )
        return np.ascontiguousarray(frame)

    def _format_location(self, frame_index: int) -> str:
        return f"{self.video.name}/{self.video.frame_names[frame_index]}"


def split_video(video: Video, max_length: int, margin: int = 0) -> list[Window]:
    """Return equal windows of at most `max_length` frames, with `margin` frames of context."""
    length = len(video)
    window_count = -(-length // max_length)
    bounds = [length * index // max(window_count, 1) for index in range(window_count + 1)]
    return [
        Window(video, range(start, stop), range(max(start - margin, 0), min(stop + margin, length)))
        for start, stop in pairwise(bounds)
    ]


def drop_missing[Item](items: Sequence[Item | None]) -> list[Item]:
    """Return the items of the inputs that have the frame."""
    return [item for item in items if item is not None]


def find_sole_id(ids_by_input: Sequence[Collection[int]]) -> int | None:
    """Return the most common id if no input has several, since all then denote the same object."""
    counts = Counter(sorted(object_id for ids in ids_by_input for object_id in ids))
    if not counts or max(map(len, ids_by_input)) > 1:
        return None
    return counts.most_common(1)[0][0]
