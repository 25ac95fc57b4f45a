"""The values of one encoding, pooled over a whole truth or prediction, which inference queries.

An encoding is a raster kind, together with whether each object has separate files.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vosboard.config.reading import Reading, TruthReading
from vosboard.errors import SuggestedOption
from vosboard.masks.colors import (
    GRAY_STEP,
    WHITE,
    compute_brightness,
    format_color,
    get_voc_ids,
    get_web_color,
    is_gray,
    parse_color,
)
from vosboard.masks.label_mapping import (
    IdPolicy,
    TrueObjects,
    ValueSpace,
    extract_value,
    infer_full_scale,
)
from vosboard.masks.mask import VOID
from vosboard.masks.raster import FRACTION_STEPS, Kind
from vosboard.masks.value_statistics import (
    INDEX_SHIFT,
    MAX_DARK_VALUE,
    MIN_GRADIENT_VALUE_COUNT,
    FrameSummary,
    ValueCounts,
)


@dataclass
class EncodingStatistics:
    """Raw values, reduced to the gray levels, indices or colors that carry the labels."""

    kind: Kind
    is_per_object: bool
    counts: Mapping[Any, ValueCounts]
    """By sequence."""
    reading: Reading
    id_policy: IdPolicy
    true_objects: Mapping[Any, TrueObjects]
    """By sequence, whatever its encoding. Empty if these are the true masks."""
    has_wide_ids: bool
    """Whether ids exceed 255 in any encoding, which makes 255 an ordinary id."""

    def __post_init__(self) -> None:
        self.is_truth = isinstance(self.reading, TruthReading)
        self.is_auto = self.reading.values == "auto"
        # Whether all the objects in an image count as one.
        self.is_merged = self.id_policy.is_foreground or self.is_per_object
        # Whether the ids need not be those of a truth.
        self.accepts_any_id = self.is_truth or self.id_policy.max_proposals > 0
        true_id_sets = [objects.ids for objects in self.true_objects.values()]
        self.true_ids = frozenset[int]().union(*true_id_sets)
        self.true_voids = {objects.void for objects in self.true_objects.values()}
        # The most true objects that one image may show, or 0 if that is unknown.
        self.max_object_count = 1 if self.is_merged else max(map(len, true_id_sets), default=0)

        self.raw_values = {value for counts in self.counts.values() for value in counts.examples}
        self.frame_counts = Counter[FrameSummary]()
        for counts in self.counts.values():
            self.frame_counts.update(counts.frame_counts)
        # The ascending (index, color) pairs. Without a palette, each index is 0.
        self.entries = sorted(divmod(value, 1 << INDEX_SHIFT) for value in self.raw_values)
        # Whether the palette is the fixed one of Pillow's `convert("P")`.
        self.is_web_palette = self.entries[-1][0] > 0 and all(
            color == get_web_color(index) for index, color in self.entries if index
        )
        self.space = self._select_space()
        self.is_gray = self.space in ("gray", "channel")

        all_values = self.extract_values(self.raw_values)
        background_option = self._parse_option(self.reading.background)
        # A configured background that this encoding lacks belongs to another encoding.
        self.is_background_configured = background_option in {0, *all_values}
        self.background = self._select_background(all_values, background_option)
        self.configured_void = self._parse_option(self.reading.void)
        # From here on, "values" excludes the background and the configured void.
        self.values_by_sequence = {
            key: self.extract_values(counts.examples) - {self.background, self.configured_void}
            for key, counts in self.counts.items()
        }
        self.values = sorted(set[int]().union(*self.values_by_sequence.values()))

        # The values of a saved 1, and of probability 1 if the masks are soft.
        self.unit = FRACTION_STEPS if self.kind == "fraction" else 1
        max_value = 255 if self.kind == "jpeg" else max([*self.values, self.background]) / self.unit
        self.full_scale = self.unit * infer_full_scale(max_value, is_float=self.kind == "fraction")
        self.is_inverted = (background_option or 0) * self.unit > self.full_scale / 2
        self.threshold = round(self.full_scale * self.reading.threshold, 6)

    @cached_property
    def pixel_counts(self) -> Counter[int]:
        pixel_counts = Counter[int]()
        for counts in self.counts.values():
            for raw_value, pixel_count in counts.pixel_counts.items():
                pixel_counts[extract_value(raw_value, self.space)] += pixel_count
        return pixel_counts

    @cached_property
    def value_sets(self) -> Counter[frozenset[int]]:
        """The number of frames that hold each subset of `values`."""
        value_sets, values = Counter[frozenset[int]](), frozenset(self.values)
        for summary, frame_count in self.frame_counts.items():
            value_sets[values & self.extract_values(summary.values)] += frame_count
        return value_sets

    def extract_values(self, raw_values: Iterable[int]) -> set[int]:
        return {extract_value(raw_value, self.space) for raw_value in raw_values}

    def format_value(self, value: int) -> int | str:
        """Return `value` as it is written in a `background` or `void` option."""
        if self.space == "color":
            return format_color(value)
        return f"{value / self.unit:g}" if self.kind == "fraction" else value

    def suggest_option(self, condition: str, key: str, value: float | str) -> SuggestedOption:
        return SuggestedOption(key, value, condition, self.reading.scope)

    def get_true_objects(self, key: Hashable) -> TrueObjects:
        return self.true_objects.get(key) or TrueObjects()

    def get_sole_id(self, key: Hashable) -> int:
        """Return the id of the only true object in the sequence `key`, or else 1."""
        ids = self.get_true_objects(key).ids
        return min(ids) if len(ids) == 1 and not self.is_merged else 1

    def are_true_ids(self, values: Collection[int]) -> bool:
        """Return whether each of `values` is an id or the void value in the truth."""
        return not self.is_merged and (self.true_ids | self.true_voids).issuperset(values)

    def find_example(self, value: int | None = None, key: Hashable = None) -> str:
        """Return the first frame with `value` (default: the highest), in sequence `key` or any."""
        if value is None:
            value = max(self.values or self.extract_values(self.raw_values))
        return next(
            location
            for counts in (self.counts.values() if key is None else [self.counts[key]])
            for raw_value, location in counts.examples.items()
            if extract_value(raw_value, self.space) == value
        )

    def _parse_option(self, option: int | str) -> int | None:
        """Return the value that a `background` or `void` option denotes in this encoding."""
        if option in ("auto", "none"):
            return None
        color = parse_color(option) if isinstance(option, str) else option * GRAY_STEP
        if self.kind == "bit":
            return {0: 0, GRAY_STEP: 1, WHITE: 1}.get(color)
        if self.space == "color":
            return color
        if isinstance(option, int):
            return option
        if self.space == "index":
            return next((index for index, other in self.entries if other == color), None)
        return color // GRAY_STEP if is_gray(color) else None

    def _select_background(self, values: set[int], option: int | None) -> int:
        """Return the configured value, or the darker of exactly two non-zero values, or 0."""
        if option is not None and self.is_background_configured:
            return option
        if len(values) != 2 or 0 in values or self.space == "index" or self.are_true_ids(values):
            return 0
        return min(values, key=compute_brightness if self.space == "color" else None)

    def _select_space(self) -> ValueSpace:
        if self.kind not in ("palette", "color"):
            return "gray"
        colors = {color for _, color in self.entries}
        is_all_gray = all(map(is_gray, colors))
        if self.kind == "palette" and self._are_indices_labels(colors, is_all_gray):
            return "index"
        # The VOC color of id 7 is a gray.
        are_true_colors = set(map(get_voc_ids().get, colors - {0})) <= self.true_ids
        is_voc = self.max_object_count > 1 and are_true_colors
        return "channel" if is_all_gray and not is_voc else "color"

    def _are_indices_labels(self, colors: set[int], is_all_gray: bool) -> bool:
        """Return whether a palette's indices carry the labels, as opposed to its `colors`."""
        indices = {index for index, _ in self.entries}
        if (self.reading.values == "ids" and not is_all_gray) or len(colors) == 1 < len(indices):
            return True
        if self.is_web_palette or any(
            isinstance(option, int) and option not in indices and option * GRAY_STEP in colors
            for option in (self.reading.background, self.reading.void)
        ):
            return False
        # Each sequence may have a different palette, provided that no color moves to another index.
        if len(colors) < len(self.entries):
            return len(indices) == len(self.entries)
        has_recolored_index = any(
            len({value >> INDEX_SHIFT for value in counts.examples}) < len(counts.examples)
            for counts in self.counts.values()
        )
        # Index 0 is the background only if it is black, or covers the border of most frames.
        border_frame_count = sum(
            count for frame, count in self.frame_counts.items() if frame.border_median <= WHITE
        )
        if has_recolored_index or (
            any(color for index, color in self.entries if not index)
            and 2 * border_frame_count <= self.frame_counts.total()
        ):
            return False
        entries = [(index, color) for index, color in self.entries if index]
        if is_all_gray and any(get_voc_ids().get(color) != index for index, color in entries):
            return self._are_gray_indices_labels(entries)
        return not self._has_reordered_colors(entries)

    def _are_gray_indices_labels(self, entries: list[tuple[int, int]]) -> bool:
        """Decide for the ascending (index, color) `entries` of a palette that holds only grays."""
        grays = [color & 255 for _, color in entries]
        if len(grays) == 1 or max(grays) <= MAX_DARK_VALUE or self.are_true_ids(grays):
            return False
        may_be_soft = len(grays) >= MIN_GRADIENT_VALUE_COUNT or (
            255 in grays and self.max_object_count <= 1
        )
        are_ids = not may_be_soft or self.are_true_ids([index for index, _ in entries])
        # Grays that don't ascend with their indices were reordered by a palette optimizer.
        return self.reading.values == "ids" or (are_ids and grays == sorted(grays))

    def _has_reordered_colors(self, entries: list[tuple[int, int]]) -> bool:
        """Return whether the truth's or the VOC colors are at indices other than their ids."""
        true_pairs = [
            (value >> INDEX_SHIFT, self.get_true_objects(key).colors.get(value & WHITE))
            for key, counts in self.counts.items()
            for value in counts.examples
            if value > WHITE
        ]
        voc_pairs = [(index, get_voc_ids().get(color)) for index, color in entries]
        for pairs in true_pairs, voc_pairs:
            if all(color_id is not None for _, color_id in pairs):
                return any(color_id not in (index, VOID) for index, color_id in pairs) or any(
                    objects.has_only_colors for objects in self.true_objects.values()
                )
        return False
