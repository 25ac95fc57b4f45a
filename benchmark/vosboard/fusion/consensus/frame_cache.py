"""LRU caches of a window's downsampled frames, masks and optical flow."""

from functools import lru_cache

from vosboard.fusion.imaging import (
    Downsampler,
    compute_downsampling_stride,
    compute_optical_flow,
    convert_to_lab,
    find_object_boxes,
)
from vosboard.fusion.video import Window


class FrameCache:
    """Caches the results for the last `capacity` frames. Every getter takes frame indices.

    `get_image` and `get_lab_image` return (height, width, 3), `get_flow` (height, width, 2),
    `get_masks` a (height, width) mask or None per input, and `get_boxes` a box per object id.
    """

    def __init__(self, window: Window, capacity: int) -> None:
        self.downsampler = Downsampler(window, compute_downsampling_stride(window.video.shape))
        self.frame_indices = window.context_indices
        self.shape = self.downsampler.shape
        # A closure over `self` would be a reference cycle, which delays freeing the frames.
        self.get_masks = get_masks = lru_cache(capacity)(self.downsampler.read_masks)
        self.get_image = get_image = lru_cache(capacity)(self.downsampler.read_frame)
        self.get_lab_image = lru_cache(capacity)(lambda index: convert_to_lab(get_image(index)))
        self.get_boxes = lru_cache(capacity)(lambda index: find_object_boxes(get_masks(index)))
        self.get_flow = lru_cache(2 * capacity)(
            lambda source, target: compute_optical_flow(get_image(source), get_image(target))
        )
