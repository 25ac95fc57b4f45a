"""One object in one frame, stored as runs, so that cost scales with its outline, not its area."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vosboard import limits
from vosboard.errors import VosboardError
from vosboard.masks import rle
from vosboard.masks.rle import Runs, RunValues

type Shape = tuple[int, int]
"""(height, width)."""

type Labels = NDArray[np.uint8] | NDArray[np.uint16]
"""(height, width): each pixel's object id, or 0 for background."""

type Rgb = NDArray[np.uint8]
"""(height, width, 3)."""

type MaskLike = Mask | ArrayLike

VOID = limits.MAX_ID + 1
"""The pseudo-id of the pixels that the annotators left unlabeled."""


class Clip[Item](Protocol):
    """Frames by index: a list, or an object that decodes a frame on each access."""

    def __len__(self) -> int: ...

    def __getitem__(self, frame_index: int, /) -> Item: ...


class Mask:
    """A set of pixels in a frame of `shape` (height, width)."""

    __slots__ = ("area", "cache", "runs", "shape")

    def __init__(self, runs: Runs, shape: Shape) -> None:
        self.runs = runs
        self.shape = shape
        self.area = rle.compute_area(runs)
        self.cache: dict[object, Any] = {}

    @classmethod
    def empty(cls, shape: Shape) -> Mask:
        return cls(np.empty((0, 3), np.int32), shape)

    @classmethod
    def from_array(cls, array: MaskLike) -> Mask:
        """Return the non-zero pixels of a (height, width) array or tensor."""
        if isinstance(array, Mask):
            return array
        pixels = np.asarray(array.detach().cpu().float() if hasattr(array, "detach") else array)
        if pixels.ndim != 2:
            message = f"A mask must have the shape (height, width); got {pixels.shape}."
            raise VosboardError(message, code="invalid_shape")
        if pixels.dtype.kind == "f" and (pixels != np.floor(pixels)).any():
            message = "The mask holds fractions. Threshold it first: `mask > 0.5`."
            raise VosboardError(message, code="soft_masks")
        shape = validate_shape(*pixels.shape)
        return cls(scan_runs(pixels.astype(bool, copy=False))[0], shape)

    def __sub__(self, other: Mask) -> Mask:
        complement = rle.complement_runs(other.runs, *self.shape)
        return Mask(rle.intersect_runs(self.runs, complement), self.shape)

    def __invert__(self) -> Mask:
        return Mask(rle.complement_runs(self.runs, *self.shape), self.shape)

    def __or__(self, other: Mask) -> Mask:
        return ~(~self - other)

    def to_array(self) -> NDArray[np.bool_]:
        return to_labels({1: self}, self.shape).view(np.bool_)


def cache_on_mask[Result](compute: Callable[[Mask], Result]) -> Callable[[Mask], Result]:
    """Cache the result of `compute` on the mask, so that all methods share a truth's."""

    @wraps(compute)
    def get_result(mask: Mask) -> Result:
        if compute not in mask.cache:
            mask.cache[compute] = compute(mask)
        result: Result = mask.cache[compute]
        return result

    return get_result


def to_mask_pair(truth: MaskLike, estimate: MaskLike) -> tuple[Mask, Mask]:
    """Convert both arguments to masks, and require them to have the same shape."""
    if not (type(truth) is Mask and type(estimate) is Mask):
        truth, estimate = Mask.from_array(truth), Mask.from_array(estimate)
    if truth.shape != estimate.shape:
        raise VosboardError(
            f"The estimate is {format_size(estimate.shape)}, but the truth is "
            f"{format_size(truth.shape)}. Resize the estimate.",
            code="wrong_size",
        )
    return truth, estimate


def scan_runs(pixels: NDArray[Any]) -> tuple[Runs, RunValues]:
    """Return the runs and their values of a 2-D array of integers that fit in 32 bits."""
    if pixels.dtype == np.bool_:
        # Pillow stores True as 255, and NumPy as 1.
        runs, values = scan_runs(pixels.view(np.uint8))
        return runs, np.ones_like(values)
    integers = pixels.astype(np.uint8 if pixels.dtype == np.uint8 else np.int32, copy=False)
    return rle.find_runs(flatten_read_only(integers), pixels.shape[1])


def flatten_read_only(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return `pixels` flat and read-only: Numba compiles separately for writable arrays."""
    flat_pixels = pixels.ravel()
    flat_pixels.flags.writeable = False
    return flat_pixels


def split_runs(runs: Runs, ids: RunValues, shape: Shape) -> dict[int, Mask]:
    """Return a mask for each non-zero id, where `ids` has the id of each run."""
    grouped, groups = rle.group_runs(runs, ids)
    return {label: Mask(grouped[start:stop], shape) for label, start, stop in groups.tolist()}


def to_labels(masks: Mapping[int, Mask], shape: Shape) -> Labels:
    """Paint `masks` into a label image. Where they overlap, the highest id wins."""
    dtype = np.uint16 if max(masks, default=0) > 255 else np.uint8
    labels: NDArray[Any] = np.zeros(shape, dtype)
    for object_id, mask in sorted(masks.items()):
        rle.paint_values(labels, mask.runs, np.full(len(mask.runs), object_id, np.int32))
    return labels


def validate_shape(height: int, width: int) -> Shape:
    """Return (height, width), or raise an error if the frame is empty or exceeds the limits."""
    if not 0 < height * width <= limits.MAX_PIXELS or max(height, width) > limits.MAX_SIDE:
        raise VosboardError(
            f"the frame is {width}x{height}, and the limit is 1 to {limits.MAX_SIDE:,} pixels a "
            f"side and {limits.MAX_PIXELS:,} in all.",
            code="limit_exceeded",
        )
    return height, width


def format_size(shape: Shape) -> str:
    """Return `shape` as WIDTHxHEIGHT."""
    return f"{shape[1]}x{shape[0]}"
