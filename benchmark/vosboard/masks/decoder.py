"""Decodes frames into masks under a given mapping. No function here keeps state between frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vosboard import limits
from vosboard.config.reading import MaskReading, Reading
from vosboard.errors import MaskError, Problem, SuggestedOption
from vosboard.masks.label_mapping import EMPTY_MAPPING, LabelMapping, SequenceMapping
from vosboard.masks.mask import VOID, Mask, Shape, format_size, split_runs
from vosboard.masks.raster import FRACTION_STEPS, Frame, Raster, WrongSizeError, create_raster
from vosboard.masks.rle import paint_values
from vosboard.masks.sequence import AlignedTracks
from vosboard.masks.value_statistics import ValueStatistics, get_raw_values


@dataclass(frozen=True)
class MaskSource:
    """The truth or one prediction of a sequence, with all that is needed to decode it."""

    tracks: AlignedTracks
    shape: Shape
    reading: Reading
    is_foreground: bool
    mapping: SequenceMapping = field(default_factory=SequenceMapping)
    """The default decodes every frame as empty, which suffices to collect statistics."""

    @property
    def object_ids(self) -> frozenset[int]:
        """The ids that the frames may show."""
        ids = {*filter(None, self.tracks), *self.mapping.objects.ids}
        return frozenset({1} if self.is_foreground and ids else ids - {VOID})


@dataclass
class ReadStatistics:
    """What `decode_frame` observed in some frames of one `MaskSource`."""

    values: ValueStatistics = field(default_factory=ValueStatistics)
    problems: dict[str, Problem] = field(default_factory=dict)
    """By code, the first problem, with the number of frames that have that code."""
    resized_shapes: set[Shape] = field(default_factory=set)
    """The original shapes of the frames that were resized."""

    @property
    def resizing(self) -> str:
        """The description of the resizing that records store, or an empty string."""
        sizes = map(format_size, sorted(self.resized_shapes))
        return ", ".join(f"nearest, from {size}" for size in sizes)

    def add_problem(self, problem: Problem) -> None:
        if first := self.problems.get(problem.code):
            problem = replace(first, frame_count=first.frame_count + problem.frame_count)
        self.problems[problem.code] = problem

    def merge(self, other: ReadStatistics) -> None:
        """Add the statistics of later frames."""
        self.values.merge(other.values)
        for problem in other.problems.values():
            self.add_problem(problem)
        self.resized_shapes |= other.resized_shapes


class DecodedFrame(NamedTuple):
    """One frame of the truth or of a prediction."""

    masks: dict[int, Mask]
    """The visible objects by id, with any void under `VOID`."""
    shape: Shape
    object_rasters: Sequence[tuple[int, Raster, LabelMapping]] = ()
    """The rasters that hold a single object, each with that object's id and its mapping."""

    @property
    def probability_ids(self) -> set[int]:
        """The ids whose probabilities may be non-zero, even if their masks are empty."""
        return {*self.masks, *(object_id for object_id, _, _ in self.object_rasters)} - {VOID}

    def get_probabilities(self, object_id: int) -> NDArray[np.float32]:
        """Compute an object's (height, width) probabilities. A binary mask gives 0 and 1."""
        planes = [
            compute_probabilities(raster, mapping)
            for raster_id, raster, mapping in self.object_rasters
            if raster_id == object_id
        ]
        if planes:
            return np.asarray(np.max(planes, axis=0))
        return self.masks.get(object_id, Mask.empty(self.shape)).to_array().astype(np.float32)


def decode_frame(
    source: MaskSource, frame_index: int, statistics: ReadStatistics | None = None
) -> DecodedFrame:
    """Read and decode one frame of all tracks. A missing frame decodes as empty.

    A file that is unreadable or has the wrong size raises a `MaskError`. If `statistics` is given,
    it receives that problem instead, and the frame's values.
    """
    masks: dict[int, Mask] = {}
    object_rasters = []
    for track_index, (track, frames) in enumerate(source.tracks.items()):
        frame = frames[frame_index]
        if not frame or not (raster := _read_raster(source, frame, statistics)):
            continue
        raw_values = (
            statistics.values.add(raster, frame, track, track_index == 0) if statistics else None
        )
        mapping = source.mapping.by_kind.get(raster.kind, EMPTY_MAPPING)
        track_masks = decode_raster(raster, mapping, raw_values)
        if track is None:
            soft_rasters = [(mapping.object_id, raster, mapping)] if mapping.is_soft else ()
            return DecodedFrame(track_masks, source.shape, soft_rasters)
        object_id = 1 if source.is_foreground and track != VOID else track
        object_rasters.append((object_id, raster, mapping))
        for mask_id, mask in track_masks.items():
            _add_mask(masks, VOID if mask_id == VOID else object_id, mask)
    return DecodedFrame(masks, source.shape, object_rasters)


def decode_raster(
    raster: Raster, mapping: LabelMapping, raw_values: Sequence[int] | None = None
) -> dict[int, Mask]:
    """Return the masks in `raster` by id. Pass its `raw_values` if they are already known."""
    assert raster.shape
    ids = list(map(mapping.get_id, raw_values or get_raw_values(raster)[0]))
    zero_id = ids.pop(0) if len(ids) > len(raster.unique_values) else 0
    if len(ids) > limits.MAX_OBJECTS and len({*ids} - {0, VOID}) > limits.MAX_OBJECTS:
        return {}  # Inference reports this limit, once it has the frame's statistics.
    if not any(ids):
        masks = {}
    elif len(ids) == 1:
        masks = {ids[0]: Mask(raster.runs, raster.shape)}
    elif tuple(ids) == raster.unique_values:
        masks = split_runs(raster.runs, raster.values, raster.shape)
    else:
        run_ids = np.array(ids, np.int32)[np.searchsorted(raster.unique_values, raster.values)]
        masks = split_runs(raster.runs, run_ids, raster.shape)
    if zero_id:
        _add_mask(masks, zero_id, ~Mask(raster.runs, raster.shape))
    return masks


def compute_probabilities(raster: Raster, mapping: LabelMapping) -> NDArray[np.float32]:
    """Return the (height, width) probabilities, from 0 to 1, of a raster with a single object."""
    assert raster.shape
    if raster.load_floats and mapping.is_soft:
        floats = raster.load_floats().astype(np.float64)
        if mapping.kind == "logits":
            return np.asarray(np.exp(-np.logaddexp(0, -floats)), np.float32)
        fractions = (floats / (mapping.full_scale / FRACTION_STEPS)).clip(0, 1)
        return np.asarray(1 - fractions if mapping.is_inverted else fractions, np.float32)
    raw_values = get_raw_values(raster)[0]
    # Pixels of value 0 have no run. They keep index 0, which is theirs whenever there are any.
    value_indices = np.searchsorted(raster.unique_values, raster.values).astype(np.int32)
    value_indices += len(raw_values) - len(raster.unique_values)
    paint_values(indices := np.zeros(raster.shape, np.int32), raster.runs, value_indices)
    return np.array(list(map(mapping.get_probability, raw_values)), np.float32)[indices]


def load_decoder_kernels() -> None:
    """Decode a tiny raster, so that forked workers inherit the loaded kernels."""
    decode_raster(create_raster(np.array([[0, 1, 2]], np.uint8)), LabelMapping("ids"))


def _read_raster(
    source: MaskSource, frame: Frame, statistics: ReadStatistics | None
) -> Raster | None:
    """Return the raster at `source.shape`, or None if it is empty and sizeless, or invalid."""
    may_resize = isinstance(source.reading, MaskReading) and source.reading.resize == "nearest"
    try:
        raster = frame.read(None if may_resize else source.shape)
        if raster.shape in (None, source.shape):
            return raster if raster.shape else None
        assert raster.shape
        if not may_resize:
            raise WrongSizeError(raster.shape)
        if statistics:
            statistics.resized_shapes.add(raster.shape)
        return raster.resize(source.shape)
    except WrongSizeError as error:
        problem = _create_size_problem(source, frame, error.args[0])
    except MaskError as error:
        problem = error.problems[0]
    if not statistics:
        raise MaskError(problem)
    statistics.add_problem(problem)
    return None


def _create_size_problem(source: MaskSource, frame: Frame, shape: Shape) -> Problem:
    actual, expected = f"{frame} is {format_size(shape)}", format_size(source.shape)
    if not isinstance(source.reading, MaskReading):
        detail = f"{actual}, but its sequence is {expected}"
        return Problem("wrong_size", detail, "Save all frames of a sequence at one size.")
    detail = f"{actual}; expected {expected}"
    if shape[::-1] == source.shape:
        return Problem("wrong_size", detail, "Width and height are swapped. Transpose the masks.")
    option = SuggestedOption("resize", "nearest", "To scale them when they are read")
    return Problem("wrong_size", detail, "Save the masks at the truth's size.", (option,))


def _add_mask(masks: dict[int, Mask], object_id: int, mask: Mask) -> None:
    masks[object_id] = masks[object_id] | mask if object_id in masks else mask
