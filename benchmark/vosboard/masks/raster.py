"""A frame as it was saved: runs of raw values, before a `LabelMapping` gives them ids."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vosboard import limits
from vosboard.masks.mask import Shape, flatten_read_only, scan_runs, validate_shape
from vosboard.masks.rle import Runs, RunValues, find_unique_values, pack_colors, paint_values

type Kind = Literal["palette", "bit", "runs", "gray", "wide", "jpeg", "color", "fraction", "logit"]
"""`wide` is 16-bit gray. A `logit` is 1 where the saved number is above 0."""

FRACTION_STEPS = 200
"""A `fraction` is the saved number times this, rounded up."""

_MIN_PROBABILITY = -0.25
"""Interpolated probabilities undershoot 0 slightly, while logits go far lower."""

_MAX_COLORS = 4096


class Raster(NamedTuple):
    kind: Kind
    shape: Shape | None
    """None for an empty mask that was saved without a size."""
    runs: Runs
    values: RunValues
    """The value of each run. Pixels of value 0 have no run."""
    unique_values: tuple[int, ...]
    """The distinct `values`, ascending."""
    palette: tuple[int, ...] = ()
    """The packed color of each of 256 indices, for the kind `palette`."""
    load_floats: Callable[[], NDArray[np.floating]] | None = None
    """Returns the saved numbers, for the kinds `fraction` and `logit`. Only probability metrics
    call it, so a reader that retains rasters can replace it and release the array."""

    @classmethod
    def from_values(cls, kind: Kind, shape: Shape, runs: Runs, values: RunValues) -> Raster:
        unique_values = np.unique(values) if kind == "color" else find_unique_values(values)
        return cls(kind, shape, runs, values, tuple(unique_values.tolist()))

    def resize(self, shape: Shape) -> Raster:
        """Return the raster at `shape`, by nearest-neighbor sampling."""
        assert self.shape
        paint_values(pixels := np.zeros(self.shape, np.int32), self.runs, self.values)
        raster = _scan_raster(self.kind, resize_nearest(pixels, shape))
        if load_floats := self.load_floats:
            return raster._replace(load_floats=lambda: resize_nearest(load_floats(), shape))
        return raster._replace(palette=self.palette)


class Frame(Protocol):
    """A small, picklable reference to one raster. `str` gives its location for messages."""

    def read(self, expected_shape: Shape | None, /) -> Raster:
        """Decode the raster. This may raise `WrongSizeError` instead of decoding another shape."""

    def fingerprint(self) -> bytes:
        """Return bytes that change whenever the raster does."""


class WrongSizeError(Exception):
    """A frame has an unexpected shape, which is the argument."""


EMPTY_RASTER = Raster("runs", None, np.empty((0, 3), np.int32), np.empty(0, np.int32), ())


def resize_nearest(pixels: Any, shape: tuple[int, ...]) -> Any:
    """Resize the last two axes to `shape`. Each pixel takes the value under its center."""
    rows, columns = (
        (2 * np.arange(new_size) + 1) * old_size // (2 * new_size)
        for old_size, new_size in zip(pixels.shape[-2:], shape, strict=True)
    )
    return pixels[..., rows, :][..., columns]


def create_raster(pixels: NDArray[Any], kind: Kind = "gray") -> Raster:
    """Convert a (height, width) or (height, width, channels) array, or raise ValueError.

    `kind` applies to a uint8 array with one channel. Other arrays determine their kind.
    """
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif":
        raise ValueError(f"a mask is a 2-D array of numbers, not {pixels.shape} of {pixels.dtype}")
    if pixels.ndim == 3 and len(pixels) in (1, 3) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, -1)
    validate_shape(*pixels.shape[:2])
    if pixels.ndim == 3:
        return _convert_channels(pixels)
    if pixels.dtype == np.uint8:
        return _scan_raster(kind, pixels)
    if pixels.dtype == np.bool_:
        return _scan_raster("bit", pixels)
    if (pixels.dtype.kind, pixels.dtype.itemsize) == ("u", 2):
        return _scan_raster("wide", pixels)
    min_value, max_value, is_float = pixels.min(), pixels.max(), pixels.dtype.kind == "f"
    if is_float and min_value <= _MIN_PROBABILITY:
        return _scan_raster("logit", pixels > 0)._replace(load_floats=lambda: pixels)
    if not _MIN_PROBABILITY < min_value <= max_value <= limits.MAX_ID:
        advice = "; if -1 is the background, add 1" if min_value == -1 else ""
        raise ValueError(
            f"its values range from {min_value:g} to {max_value:g}, but a mask holds ids from 0 to "
            f"{limits.MAX_ID:,} or probabilities{advice}"
        )
    if is_float and (pixels != np.floor(pixels)).any():
        clipped = pixels.astype(np.float64).clip(0, 255)
        # Steps of 0.5 above 1 bound the number of distinct values on a scale of 255.
        steps = np.where(clipped > 1, np.ceil(2 * clipped) / 2, clipped) * FRACTION_STEPS
        return _scan_raster("fraction", np.ceil(steps))._replace(load_floats=lambda: pixels)
    return _scan_raster("gray", pixels if max_value > 255 else pixels.astype(np.uint8))


def create_raster_from_runs(runs: Runs, shape: Shape) -> Raster:
    """Return the raster of one object that is already run-length encoded."""
    return Raster("runs", shape, runs, np.ones(len(runs), np.int32), (1,) if len(runs) else ())


def _scan_raster(kind: Kind, pixels: NDArray[Any]) -> Raster:
    return Raster.from_values(kind, (pixels.shape[0], pixels.shape[1]), *scan_runs(pixels))


def _convert_channels(pixels: NDArray[Any]) -> Raster:
    if (channel_count := pixels.shape[2]) > 4:
        raise ValueError(f"a mask is (height, width), not {pixels.shape}")
    if channel_count in (2, 4):
        pixels = _apply_alpha(pixels[..., :-1], pixels[..., -1:])
    if pixels.shape[2] == 1 or (pixels.dtype != np.uint8 and (pixels == pixels[..., :1]).all()):
        return create_raster(pixels[..., 0])
    if pixels.dtype != np.uint8:
        raise ValueError(f"colours must be uint8, not {pixels.dtype}")
    raster = _scan_raster("color", pack_colors(flatten_read_only(pixels)).reshape(pixels.shape[:2]))
    if len(raster.unique_values) > _MAX_COLORS:
        raise ValueError("it has thousands of colours, like a photograph and unlike a mask")
    return raster


def _apply_alpha(colors: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    """Return `colors` with transparent pixels set to 0, or `alpha` if only it holds the mask."""
    if alpha.min() == alpha.max() and alpha.any():
        return colors
    visible = colors[alpha[..., 0] > 0]
    if not len(visible) and (colors != colors[0, 0]).any():
        raise ValueError("it shows shapes, but its alpha channel hides them all; drop that channel")
    if (visible == visible[:1]).all() and (not visible.any() or len(np.unique(alpha)) > 2):
        return alpha
    if not alpha.all() and not visible.any(axis=1).all():
        raise ValueError("its alpha channel and its colours mark different pixels; keep one")
    return np.asarray(colors * (alpha > 0))
