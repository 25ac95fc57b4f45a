"""Converts masks in memory, as NumPy arrays or tensors, into rasters.

Nothing is inferred from the other side. Integers are ids, booleans are one object, floats are
probabilities, and logits must be declared. Tensors are recognized by their methods, so that PyTorch
is never imported, and are thresholded before they leave their device.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isnan, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vosboard import limits
from vosboard.config.reading import Reading
from vosboard.errors import VosboardError, create_limit_error, format_count
from vosboard.masks.decoder import DecodedFrame, decode_raster
from vosboard.masks.label_mapping import LabelMapping
from vosboard.masks.mask import (
    VOID,
    Mask,
    Shape,
    flatten_read_only,
    format_size,
    scan_runs,
    split_runs,
    validate_shape,
)
from vosboard.masks.raster import FRACTION_STEPS, Kind, Raster, create_raster_from_runs
from vosboard.masks.rle import find_runs

NO_SHAPE = 0, 0
"""The shape of a frame that is an empty mapping."""

# Interpolated probabilities overshoot a little, while logits go much further.
_MIN_PROBABILITY, _MAX_PROBABILITY = -0.25, 1.25
_MAX_CHANNEL_COUNT = 4
_ID_KINDS = "gray", "wide"
_SOFT_MAPPINGS = {
    "logit": LabelMapping("logits"),
    "fraction": LabelMapping("threshold", full_scale=FRACTION_STEPS),
}
_VALID_FORMS = "Pass a label image (H, W), planes (K, H, W) with `ids`, or {id: mask}."
_INTEGER_ADVICE = "For logits, pass `logits=True`. For a truth's ignored value, pass `void`."


class ArrayFrame(NamedTuple):
    """The truth or the estimate of one frame: a label image, or one plane for each object."""

    shape: Shape
    labels: Raster | None
    """Unnamed booleans, probabilities and logits are a label image with the id 1."""
    planes: Mapping[Any, Raster]
    """By the caller's name for the object, including the empty planes."""
    void: Mask | None
    """The pixels of `ArrayReader.void`, which are background in the rasters."""

    @property
    def label_values(self) -> tuple[int, ...]:
        return self.labels.unique_values if self.labels else ()

    @property
    def is_unnamed(self) -> bool:
        """Whether it shows one object without an id: as booleans, probabilities, or 0 and 255."""
        return bool(
            self.labels and (self.labels.kind not in _ID_KINDS or self.label_values == (255,))
        )

    def resize(self, shape: Shape) -> ArrayFrame:
        planes = {name: raster.resize(shape) for name, raster in self.planes.items()}
        return ArrayFrame(shape, self.labels and self.labels.resize(shape), planes, None)

    def decode(self, get_object_id: Callable[[Any], int], id_of_255: int) -> DecodedFrame:
        """Return the objects by id, given the id of each plane's name and of the label 255."""
        if self.labels:
            rasters, values = {1: self.labels}, self.labels.unique_values
            if len(values) > 1 and 255 not in values:  # Values are ids, so skip the slower lookup.
                masks = split_runs(self.labels.runs, self.labels.values, self.shape)
            else:
                mapping = _get_label_mapping(values, id_of_255)
                masks = decode_raster(self.labels, mapping, (0, *values))
        else:
            rasters = {get_object_id(name): raster for name, raster in self.planes.items()}
            masks = {
                key: Mask(raster.runs, self.shape)
                for key, raster in rasters.items()
                if len(raster.runs)
            }
        if self.void:
            masks[VOID] = self.void
        soft_rasters = [
            (object_id, raster, _SOFT_MAPPINGS[raster.kind])
            for object_id, raster in rasters.items()
            if raster.load_floats
        ]
        return DecodedFrame(masks, self.shape, soft_rasters)


class _Plane(NamedTuple):
    raster: Raster
    void: Mask | None = None


@dataclass(slots=True)
class ArrayReader:
    """Reads the truth or the estimate of one frame."""

    location: str
    """Names the input in error messages."""
    reading: Reading
    """Only its `values` and `threshold` apply."""
    full_scale: int = 1
    """The value of probability 1 under `values: soft`."""
    numbers_planes: bool = False
    """Whether several planes without `ids` get the ids 1, 2 and so on."""
    void: int | None = None
    logits: bool = False

    def read(self, array: Any, ids: Sequence[Any] | None = None) -> ArrayFrame:
        """Read a label image, planes that `ids` names, or a mapping from id to plane."""
        if isinstance(array, Mapping):
            names = to_builtin(list(array))
            return self._name_planes(names, list(map(self._read_plane, array.values())))
        if isinstance(array, (list, tuple)) and array and len(getattr(array[0], "shape", ())) > 1:
            planes, has_plane_axis = list(map(self._read_plane, array)), True
        else:
            planes, has_plane_axis = self._read_planes(array)
        if len(planes) == 1 and (
            ids is None or _is_label_image(planes[0].raster, ids, has_plane_axis)
        ):
            raster, void = planes[0]
            return ArrayFrame(raster.shape or NO_SHAPE, raster, {}, void)
        height, width = (planes[0].raster.shape if planes else None) or NO_SHAPE
        if ids is None and self.numbers_planes and not width <= _MAX_CHANNEL_COUNT < len(planes):
            ids = range(1, len(planes) + 1)
        if ids is None:
            raise VosboardError(
                f"{self.location} has the shape {len(planes), height, width}. If these are "
                "objects, name them with `ids`. If they are frames, pass a list of frame numbers. "
                "Convert colors to ids first.",
                code="missing_ids",
            )
        if len(ids) != len(planes):
            raise VosboardError(
                f"{self.location} has {format_count(len(planes), 'plane')} of {width}x{height}, "
                f"but `ids` names {format_count(len(ids), 'object')}. {_VALID_FORMS}",
                code="invalid_shape",
            )
        return self._name_planes(ids, planes)

    def _name_planes(self, names: Sequence[Any], planes: Sequence[_Plane]) -> ArrayFrame:
        if len(set(names)) < len(names):
            raise VosboardError(
                f"{self.location} names an object twice: {list(names)}.", code="duplicate_ids"
            )
        shapes = {raster.shape or NO_SHAPE for raster, _ in planes}
        if len(shapes) > 1:
            sizes = " and ".join(sorted(map(format_size, shapes)))
            raise VosboardError(
                f"{self.location} has masks of {sizes}; expected one size.", code="wrong_size"
            )
        for raster, _ in planes:
            if len(values := raster.unique_values) > 1:
                raise VosboardError(
                    f"{self.location} has a plane with values from {values[0]} to {values[-1]}; "
                    f"expected booleans, or probabilities as floats. {_INTEGER_ADVICE}",
                    code="invalid_values",
                )
        voids = [void for _, void in planes if void]
        if not all(np.array_equal(void.runs, voids[0].runs) for void in voids):
            raise VosboardError(
                f"{self.location} has planes with different void pixels, but void applies to all "
                "objects of a frame. Mark the same pixels in each plane.",
                code="invalid_values",
            )
        rasters = {name: raster for name, (raster, _) in zip(names, planes, strict=True)}
        return ArrayFrame(next(iter(shapes), NO_SHAPE), None, rasters, next(iter(voids), None))

    def _read_plane(self, array: Any) -> _Plane:
        planes, _ = self._read_planes(array)
        if len(planes) != 1:
            raise VosboardError(
                f"{self.location} has {len(planes)} planes for one object; expected (H, W).",
                code="invalid_shape",
            )
        return planes[0]

    def _read_planes(self, array: Any) -> tuple[list[_Plane], bool]:
        """Return each (H, W) plane of `array`, and whether it has more than two axes."""
        if isinstance(array, Mask):
            return [_Plane(create_raster_from_runs(array.runs, array.shape))], False
        numbers = self._to_numbers(array)
        if numbers.ndim < 2 or (
            numbers.ndim > 3 and sum(size > 1 for size in numbers.shape[:-2]) > 1
        ):
            raise VosboardError(
                f"{self.location} has the shape {tuple(numbers.shape)}, which is not one frame. "
                f"{_VALID_FORMS} For a batch, pass a list of frame numbers.",
                code="invalid_shape",
            )
        stack = numbers.reshape(-1, *validate_shape(*numbers.shape[-2:]))
        integers, soft_kind = self._threshold(stack)
        integers = _to_host(integers)
        planes = [self._scan_plane(integers[index]) for index in range(len(integers))]
        if soft_kind:
            for index, (raster, _) in enumerate(planes):
                load_floats = partial(_load_floats, stack, index, self.full_scale)
                planes[index] = _Plane(raster._replace(kind=soft_kind, load_floats=load_floats))
        return planes, numbers.ndim > 2

    def _to_numbers(self, array: Any) -> Any:
        """Return a NumPy array, or a tensor if it holds floats that NumPy can't share."""
        if hasattr(array, "detach"):
            tensor = array.detach().to_dense()
            is_float = tensor.is_floating_point()
            if is_float and tensor.element_size() < 4:  # NumPy lacks most of these types.
                tensor = tensor.float()
            # NumPy shares an ordinary tensor's memory, and thresholds it several times as fast.
            is_shared = type(tensor).__module__ == "torch" and tensor.is_cpu
            return tensor if is_float and not is_shared else tensor.cpu().numpy()
        try:
            pixels = np.asarray(array)
        except ValueError:
            raise VosboardError(
                f"{self.location} holds lists of different lengths. {_VALID_FORMS}",
                code="invalid_shape",
            ) from None
        if pixels.dtype.kind not in "buif":
            raise VosboardError(
                f"{self.location} holds no numbers. {_VALID_FORMS}", code="invalid_values"
            )
        return pixels

    def _threshold(self, numbers: Any) -> tuple[Any, Kind | None]:
        """Return booleans or ids, and the kind of `numbers` if they are probabilities or logits."""
        mode, threshold = self.reading.values, self.reading.threshold
        dtype_kind = numbers.dtype.kind if isinstance(numbers, np.ndarray) else "f"
        if dtype_kind == "f" and len(numbers) and isnan(max_value := float(numbers.max())):
            raise VosboardError(
                f"{self.location} holds NaN. Check whether the model has diverged.",
                code="invalid_values",
            )
        if mode == "nonzero" or not len(numbers):
            return numbers != 0, None
        if mode == "logits":
            return numbers > 0, None if dtype_kind == "b" else "logit"
        if mode == "soft":
            return numbers > threshold * self.full_scale, "fraction"
        # Booleans and ids stay as they are: only a negative value makes integers logits.
        if dtype_kind != "f" and not (self.logits and dtype_kind == "i" and numbers.min() < 0):
            return numbers, None
        if self.logits:
            # An untrained model's logits may all be small, but they don't span just 0 to 1.
            if (
                dtype_kind == "f"
                and 0.9 < max_value <= 1
                and 0 <= float(numbers.min()) < 0.1
                and (numbers % 1).any()
            ):
                raise VosboardError(
                    (f"{self.location} holds probabilities from 0 to 1. Omit `logits=True`."),
                    code="invalid_values",
                )
            return numbers > log(threshold / (1 - threshold)), "logit"
        min_value = float(numbers.min())
        if min_value > _MIN_PROBABILITY and max_value < _MAX_PROBABILITY:
            return numbers > threshold, "fraction"
        if max(-min_value, max_value) <= limits.MAX_ID and (numbers == numbers.round()).all():
            return numbers.int() if hasattr(numbers, "detach") else numbers.astype(np.int32), None
        raise VosboardError(
            f"{self.location} holds floats from {min_value:g} to {max_value:g}, which are neither "
            "probabilities nor ids. For logits, pass `logits=True`. Resize ids by nearest "
            "neighbor.",
            code="invalid_values",
        )

    def _scan_plane(self, pixels: NDArray[Any]) -> _Plane:
        """Scan (H, W) booleans or integers of any width."""
        shape, void, dtype_code = (pixels.shape[0], pixels.shape[1]), None, pixels.dtype.char
        if pixels.itemsize < 4 or dtype_code == "i":
            runs, values = scan_runs(pixels)
        else:
            # Narrowing the int64 of `argmax` would take longer than all the rest of an update.
            runs, _ = find_runs(flatten_read_only(pixels.astype(np.int64, copy=False)), shape[1])
            values = pixels[runs[:, 0], runs[:, 1]]
        if dtype_code == "?":
            return _Plane(Raster("bit", shape, runs, values, (1,) if len(runs) else ()), None)
        if self.void is not None and (is_void := values == self.void).any():
            void, runs, values = Mask(runs[is_void], shape), runs[~is_void], values[~is_void]
        if dtype_code != "B":
            if values.min(initial=0) < 0 or values.max(initial=0) > limits.MAX_ID:
                raise VosboardError(
                    f"{self.location} holds values from {values.min()} to {values.max()}, but ids "
                    f"range from 0 to {limits.MAX_ID:,}. {_INTEGER_ADVICE}",
                    code="invalid_values",
                )
            values = values.astype(np.int32, copy=False)
        raster = Raster.from_values("wide" if dtype_code == "H" else "gray", shape, runs, values)
        if len(raster.unique_values) > limits.MAX_OBJECTS:
            actual = format_count(len(raster.unique_values), "id")
            raise create_limit_error(self.location, actual, f"{limits.MAX_OBJECTS:,}")
        return _Plane(raster, void)


def to_builtin(value: Any) -> Any:
    """Convert arrays and tensors, and sequences of them, to Python's numbers and lists."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, (str, int)) or not isinstance(value, Sequence):
        return value
    return list(map(to_builtin, value))


@lru_cache
def _get_label_mapping(values: tuple[int, ...], id_of_255: int) -> LabelMapping:
    """Return the mapping in which each of `values` but 255 is its own id."""
    return LabelMapping("table", table={value: value for value in values} | {255: id_of_255})


def _to_host(numbers: Any) -> NDArray[Any]:
    return numbers if isinstance(numbers, np.ndarray) else np.asarray(numbers.cpu())


def _load_floats(stack: Any, index: int, full_scale: int) -> NDArray[np.float64]:
    """Copy one plane of probabilities or logits to the host. Only probability metrics need it."""
    return _to_host(stack[index]).astype(np.float64) / full_scale


def _is_label_image(raster: Raster, ids: Sequence[Any], has_plane_axis: bool) -> bool:
    """Return whether a single plane holds ids, although `ids` could name it as one object."""
    is_binary = len(ids) == 1 and has_plane_axis and raster.unique_values in ((), (1,), (255,))
    return raster.kind in _ID_KINDS and not is_binary
