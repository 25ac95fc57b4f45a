"""The raw values in the frames of a sequence. Any split of the frames merges to the same result.

A raw value is a pixel's value as it was saved. In a palette image it is the index, shifted by
`INDEX_SHIFT`, plus the packed color. Apart from the frame border, positions are not recorded.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from vosboard import limits
from vosboard.masks.colors import is_gray
from vosboard.masks.raster import Kind, Raster
from vosboard.masks.rle import compute_coverage

INDEX_SHIFT = 24

MAX_DARK_VALUE = 50
"""Gray values up to this are too dark to be meant for display, so they are likely to be ids."""

MAX_DISCRETE_VALUE_COUNT = 24
"""More distinct values than this may be samples of a continuous range."""

MIN_GRADIENT_VALUE_COUNT = 8
"""From this many gray values in one frame on, they may be a gradient and not ids."""

_MAX_SUMMARY_VALUES = MIN_GRADIENT_VALUE_COUNT + 2  # Plus the background and void.


class FrameSummary(NamedTuple):
    """The raw values of one frame, and of its border."""

    values: tuple[int, ...]
    """Ascending. A long list keeps only its lowest values and its highest."""
    border_median: int
    is_border_majority: bool
    """Whether `border_median` covers more than half of the border."""
    is_first_track: bool


# JSON has no tuple keys, so this counter is serialized as a list of (summary, count) pairs.
_SERIALIZE_AS_PAIRS = GetPydanticSchema(
    lambda _, handler: core_schema.no_info_after_validator_function(
        lambda pairs: Counter(dict(pairs)),
        pairs_schema := handler.generate_schema(list[tuple[FrameSummary, int]]),
        serialization=core_schema.plain_serializer_function_ser_schema(
            lambda counts: list(counts.items()), return_schema=pairs_schema
        ),
    )
)


@dataclass
class ValueCounts:
    """The raw values in the frames of one sequence that have one raster kind."""

    examples: dict[int, str] = field(default_factory=dict)
    """By raw value, the location of the first frame that has it."""
    frame_counts: Annotated[Counter[FrameSummary], _SERIALIZE_AS_PAIRS] = field(
        default_factory=Counter
    )
    pixel_counts: Counter[int] = field(default_factory=Counter)
    """By raw value, its area in the frames for which `_needs_histogram` holds."""


@dataclass
class ValueStatistics:
    """The raw values of one side (the truth or a prediction) of one sequence."""

    by_kind: dict[Kind, ValueCounts] = field(default_factory=dict)
    is_per_object: bool = False
    """Whether each object has separate files, as opposed to shared label images."""

    def add(
        self,
        raster: Raster,
        location: object,
        track: int | None = None,
        is_first_track: bool = True,
    ) -> tuple[int, ...]:
        """Record a frame of `track` (None for a label image), and return its raw values."""
        self.is_per_object = track is not None
        if not (counts := self.by_kind.get(raster.kind)):
            counts = self.by_kind[raster.kind] = ValueCounts()
        raw_values, is_border_nonzero = get_raw_values(raster)
        median, is_majority = _compute_border_median(raster) if is_border_nonzero else (0, True)
        if raster.palette:
            median = median << INDEX_SHIFT | raster.palette[median]
        listed_values = raw_values
        if is_truncated := len(raw_values) > _MAX_SUMMARY_VALUES:
            listed_values = (*raw_values[: _MAX_SUMMARY_VALUES - 1], raw_values[-1])
        summary = FrameSummary(listed_values, median, is_majority, is_first_track)
        is_new = is_truncated or summary not in counts.frame_counts
        counts.frame_counts[summary] += 1
        if len(counts.examples) > 2 * limits.MAX_ID:  # Bounds the memory that noise images take.
            return raw_values
        if is_new:
            new_values = [value for value in raw_values if value not in counts.examples]
            counts.examples.update(dict.fromkeys(new_values, str(location)))
        if len(raster.unique_values) > 1 and _needs_histogram(raster):
            indices = np.searchsorted(raster.unique_values, raster.values)
            areas = np.bincount(indices, raster.runs[:, 2] - raster.runs[:, 1]).astype(int).tolist()
            counts.pixel_counts.update(dict(zip(raw_values[-len(areas) :], areas, strict=True)))
        return raw_values

    def merge(self, other: ValueStatistics) -> None:
        """Add the statistics of later frames."""
        self.is_per_object |= other.is_per_object
        for kind, other_counts in other.by_kind.items():
            counts = self.by_kind.setdefault(kind, ValueCounts())
            for value, location in other_counts.examples.items():
                counts.examples.setdefault(value, location)
            counts.frame_counts.update(other_counts.frame_counts)
            counts.pixel_counts.update(other_counts.pixel_counts)


def get_raw_values(raster: Raster) -> tuple[tuple[int, ...], bool]:
    """Return the ascending raw values, and whether non-zero pixels cover most of the border."""
    assert raster.shape
    height, width = raster.shape
    area, border_area = compute_coverage(raster.runs, height, width)
    values = (0, *raster.unique_values) if area < height * width else raster.unique_values
    if palette := raster.palette:
        values = tuple([index << INDEX_SHIFT | palette[index] for index in values])
    return values, 2 * border_area > _count_border_pixels(height, width)


def _count_border_pixels(height: int, width: int) -> int:
    return height * width - max(height - 2, 0) * max(width - 2, 0)


def _compute_border_median(raster: Raster) -> tuple[int, bool]:
    """Return the median of a mostly non-zero border, and whether it covers most of the border."""
    assert raster.shape
    height, width = raster.shape
    rows, starts, stops = raster.runs.T
    side_counts = np.minimum((starts == 0).astype(int) + (stops == width), width)
    pixel_counts = np.where((rows == 0) | (rows == height - 1), stops - starts, side_counts)
    values = np.sort(np.repeat(raster.values, pixel_counts))
    border_length = _count_border_pixels(height, width)
    median = int(values[-(border_length // 2) - 1])
    return median, bool(2 * np.count_nonzero(values == median) > border_length)


def _needs_histogram(raster: Raster) -> bool:
    """Return whether inference may need areas. Small ids and colored palettes skip that pass."""
    if raster.palette:
        return all(is_gray(raster.palette[index]) for index in raster.unique_values)
    return raster.unique_values[-1] > MAX_DARK_VALUE and raster.kind not in ("jpeg", "fraction")
