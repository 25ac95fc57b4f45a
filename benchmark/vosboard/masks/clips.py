"""Masks and video frames as dense arrays by frame index, decoded on each access."""

from collections.abc import Mapping
from dataclasses import dataclass

from vosboard.errors import create_mask_error
from vosboard.masks.decoder import MaskSource, decode_frame
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.mask import VOID, Labels, Rgb, Shape, format_size, to_labels


@dataclass(frozen=True)
class LabelClip:
    """The masks of a sequence as label images."""

    source: MaskSource
    frame_count: int
    id_mapping: Mapping[int, int] | None = None
    """The output id of each decoded id. If it is given, other ids are dropped."""

    def __len__(self) -> int:
        return self.frame_count

    def __getitem__(self, frame_index: int) -> Labels | None:
        """Return a frame's labels, or None if the frame is missing."""
        if not 0 <= frame_index < self.frame_count:
            raise IndexError(frame_index)
        tracks = self.source.tracks
        if tracks and not any(frames[frame_index] for frames in tracks.values()):
            return None
        return self.read_labels(frame_index)

    def read_labels(self, frame_index: int) -> Labels:
        """Return a frame's labels. Void pixels and missing frames are background."""
        masks = decode_frame(self.source, frame_index).masks
        masks.pop(VOID, None)
        if (new_ids := self.id_mapping) is not None:
            masks = {new_ids[old_id]: masks[old_id] for old_id in new_ids if old_id in masks}
        return to_labels(masks, self.source.shape)


@dataclass(frozen=True)
class RgbClip:
    """Video frames, all of which must have `shape`."""

    frames: tuple[ImageFrame, ...]
    shape: Shape

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, frame_index: int) -> Rgb:
        frame = self.frames[frame_index]
        pixels = frame.read_rgb()
        if (shape := (pixels.shape[0], pixels.shape[1])) != self.shape:
            raise create_mask_error(
                "wrong_size",
                f"{frame} is {format_size(shape)}; expected {format_size(self.shape)}",
                "Save all video frames at the size of their masks.",
            )
        return pixels
