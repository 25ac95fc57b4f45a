"""Runs a baseline through a video, and holds the image operations that the baselines share."""

from collections.abc import Callable, Iterator
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vosboard.errors import VosboardError
from vosboard.masks.mask import Clip, Labels, Rgb

type DenseLabels = NDArray[np.uint16]
"""Labels renumbered from 1 with no gaps, so that a baseline can index by them."""

type FloatArray = NDArray[np.float32]
type BoolArray = NDArray[np.bool_]

type Propagator = Callable[[Rgb, Rgb, DenseLabels], DenseLabels]
"""(previous frame, current frame, previous labels with an object in them) to current labels."""

MAX_STEP = 16
"""The fastest motion that the baselines are built for, in pixels a frame."""

# The search window covers an object's motion, and enough background to model.
_MARGIN = 2 * MAX_STEP
_MIN_FLOW_SIDE = 64  # DIS fails on images that are too small for its pyramid.


def track_objects(propagate: Propagator, frames: Clip[Rgb], first_mask: Labels) -> Iterator[Labels]:
    """Yield `first_mask`, then each later frame's labels. A lost object stays lost."""
    cv2.setNumThreads(0)  # OpenCV's threads can deadlock a forked worker
    if not len(frames):
        return
    ids = cast(Labels, np.union1d(first_mask, [0]).astype(first_mask.dtype))
    labels = np.searchsorted(ids, first_mask).astype(np.uint16)
    previous = _read_frame(frames, 0, first_mask)
    yield first_mask.copy()
    for frame_index in range(1, len(frames)):
        current = _read_frame(frames, frame_index, first_mask)
        if labels.any():
            window = _get_search_window(labels)
            labels[window] = propagate(previous[window], current[window], labels[window])
        yield ids[labels]
        previous = current


def list_object_labels(labels: DenseLabels) -> list[int]:
    """Return the labels that are present, without the background's."""
    return [int(label) for label in np.unique(labels) if label]


def _get_search_window(labels: DenseLabels) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect((labels > 0).astype(np.uint8))
    return (
        slice(max(top - _MARGIN, 0), top + height + _MARGIN),
        slice(max(left - _MARGIN, 0), left + width + _MARGIN),
    )


def _read_frame(frames: Clip[Rgb], frame_index: int, first_mask: Labels) -> Rgb:
    frame = frames[frame_index]
    if frame.shape != (*first_mask.shape, 3) or frame.dtype != np.uint8:
        raise VosboardError(
            f"Frame {frame_index} is {frame.dtype} of shape {frame.shape}, but the first mask has "
            f"shape {first_mask.shape}. Give 8-bit RGB frames of the mask's size.",
            code="wrong_size",
        )
    return frame


def create_pixel_grid(shape: tuple[int, ...]) -> FloatArray:
    """Return (height, width, 2): each pixel's own x and y."""
    rows, columns = np.indices(shape[:2], np.float32)
    return np.dstack([columns, rows])


def compute_backward_flow(previous: Rgb, current: Rgb) -> FloatArray:
    """Return (height, width, 2): the step from each current pixel to where it was before."""
    height, width = current.shape[:2]
    padding = [(0, max(_MIN_FLOW_SIDE - side, 0)) for side in (height, width)]
    gray_frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (current, previous))
    current_gray, previous_gray = (np.pad(gray, padding, "edge") for gray in gray_frames)
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(0)
    flow = estimator.calc(current_gray, previous_gray, None)  # type: ignore[call-overload]
    return np.asarray(flow[:height, :width], np.float32)


def sample_labels(labels: DenseLabels, coordinates: FloatArray) -> DenseLabels:
    """Return the label nearest to each (x, y)."""
    sampled = cv2.remap(
        labels,
        coordinates[..., 0],
        coordinates[..., 1],
        cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(sampled, np.uint16)


def compute_color_error(previous: Rgb, current: Rgb, coordinates: FloatArray) -> FloatArray:
    """Return each pixel's mean absolute difference from `previous` at its `coordinates`."""
    warped = cv2.remap(
        previous,
        coordinates[..., 0],
        coordinates[..., 1],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.absdiff(warped, current).mean(axis=2), np.float32)


def apply_morphology(mask: BoolArray, operation: int, radius: int) -> BoolArray:
    """Dilate, erode, open or close with a disk."""
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return np.asarray(cv2.morphologyEx(mask.astype(np.uint8), operation, disk), np.bool_)
