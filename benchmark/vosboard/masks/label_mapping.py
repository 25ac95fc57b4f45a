"""Mappings from raw pixel values to object ids, as plain data, and the conventions behind them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vosboard.config.protocol import Protocol
from vosboard.errors import Problem
from vosboard.masks.colors import WHITE, format_color, get_voc_ids
from vosboard.masks.mask import VOID
from vosboard.masks.raster import Kind
from vosboard.masks.value_statistics import INDEX_SHIFT, MAX_DARK_VALUE, ValueStatistics

type ValueSpace = Literal["gray", "channel", "index", "color"]
"""The part of a raw value that counts: all of it, one channel of a gray color, the palette index,
or the packed color."""

type MappingKind = Literal["ids", "table", "binary", "threshold", "logits"]


class IdPolicy(NamedTuple):
    """How a protocol treats object ids."""

    is_foreground: bool = False
    """Whether all objects count as one."""
    max_proposals: int = 0
    """The highest id that is allowed if ids are matched to the truth's, and otherwise 0."""

    @classmethod
    def from_protocol(cls, protocol: Protocol) -> IdPolicy:
        max_proposals = protocol.max_proposals if protocol.ids == "match" else 0
        return cls(protocol.objects == "foreground", max_proposals)


@dataclass(frozen=True)
class TrueObjects:
    """The objects in the truth of one sequence, against which a prediction's values are read."""

    ids: frozenset[int] = frozenset()
    void: int | None = None
    """The value that marks void in the truth."""
    colors: Mapping[int, int] = field(default_factory=dict)
    """The id of each packed color in the truth."""
    has_only_colors: bool = False
    """Whether the files hold no ids, so that `ids` only enumerates their colors."""

    def merge(self, observed: TrueObjects) -> TrueObjects:
        """Return the union with `observed`, whose void and colors take precedence."""
        return TrueObjects(
            self.ids | observed.ids,
            self.void if observed.void is None else observed.void,
            observed.colors or self.colors,
            self.has_only_colors or observed.has_only_colors,
        )

    def get_custom_colors(self) -> dict[str, int]:
        """Return the ids by `red,green,blue`, or nothing if they follow the VOC palette."""
        if all(label in (VOID, get_voc_ids().get(color)) for color, label in self.colors.items()):
            return {}
        return {format_color(color): label for color, label in sorted(self.colors.items())}


@dataclass(frozen=True)
class LabelMapping:
    """A total function from the raw values of one raster kind to object ids.

    By `kind`, a value that is neither `void` nor `background` maps to:

    - `ids`: itself;
    - `table`: its entry in `table`, or 0;
    - `binary` and `logits`: `object_id`;
    - `threshold`: `object_id` if it is above `threshold`, or below it if `is_inverted`.
    """

    kind: MappingKind
    space: ValueSpace = "gray"
    background: int = 0
    void: int | None = None
    object_id: int = 1
    table: Mapping[int, int] = field(default_factory=dict)
    threshold: float = 0
    full_scale: int = 1
    """The value of probability 1 under `threshold`, or of probability 0 if `is_inverted`."""
    is_inverted: bool = False

    @property
    def is_soft(self) -> bool:
        return self.kind in ("threshold", "logits")

    def get_id(self, raw_value: int) -> int:
        """Return the object id of `raw_value`, 0 for background, or `VOID`."""
        value = extract_value(raw_value, self.space)
        if value == self.void:
            return VOID
        if self.kind == "threshold":
            is_object = value < self.threshold if self.is_inverted else value > self.threshold
            return self.object_id if is_object else 0
        if value == self.background:
            return 0
        if self.kind == "ids":
            return value or self.background  # 0 takes the id that another background leaves free.
        return self.table.get(value, 0) if self.kind == "table" else self.object_id

    def get_probability(self, raw_value: int) -> float:
        """Return the probability that a pixel of `raw_value` belongs to an object."""
        object_id = self.get_id(raw_value)
        if self.kind != "threshold" or object_id == VOID:
            return float(object_id not in (0, VOID))
        fraction = min(extract_value(raw_value, self.space) / self.full_scale, 1)
        return 1 - fraction if self.is_inverted else fraction


EMPTY_MAPPING = LabelMapping("table")
"""Maps every value to background. It stands for a raster kind whose mapping is not known."""


@dataclass(frozen=True)
class SequenceMapping:
    """How one side of one sequence is decoded."""

    by_kind: Mapping[Kind, LabelMapping] = field(default_factory=dict)
    description: str = ""
    """For people and for records. Use `agrees_with` to compare mappings."""
    objects: TrueObjects = field(default_factory=TrueObjects)
    """The objects in the label images. Objects that have separate files are not included."""
    problems: tuple[Problem, ...] = ()
    """Why the values can't be read. Sequences that share an encoding share its problems."""
    is_binary: bool = False
    """Whether the label images show an object without giving its id."""
    has_void: bool = False

    def agrees_with(self, other: SequenceMapping, statistics: ValueStatistics) -> bool:
        """Return whether both give the same id and probability to each value in `statistics`."""
        for kind, counts in statistics.by_kind.items():
            first, second = (side.by_kind.get(kind, EMPTY_MAPPING) for side in (self, other))
            if first != second and any(
                first.get_id(value) != second.get_id(value)
                or first.get_probability(value) != second.get_probability(value)
                for value in counts.examples
            ):
                return False
        return True


def extract_value(raw_value: int, space: ValueSpace) -> int:
    """Return the part of `raw_value` that `space` selects."""
    if space == "index":
        return raw_value >> INDEX_SHIFT
    return raw_value & (255 if space == "channel" else WHITE)


def is_consecutive(values: Collection[int]) -> bool:
    """Return whether `values` count up from 1, with at most a tenth of them missing."""
    return len(values) >= 0.9 * max(values)


def classify_255(other_ids: Collection[int]) -> Literal["object", "void", "id", "ambiguous"]:
    """Return the role of 255 in true label images whose other non-zero values are `other_ids`.

    >>> [classify_255(ids) for ids in ([], [1, 2], [1, 300], [85, 170])]
    ['object', 'void', 'id', 'ambiguous']
    """
    if not other_ids:
        return "object"
    if max(other_ids) > 255 or (253 in other_ids and 254 in other_ids):
        return "id"
    return "void" if max(other_ids) <= MAX_DARK_VALUE or is_consecutive(other_ids) else "ambiguous"


def infer_full_scale(max_value: float, is_float: bool = False) -> int:
    """Return the value of probability 1 in soft masks whose highest value is `max_value`.

    >>> infer_full_scale(1), infer_full_scale(200), infer_full_scale(1.1, is_float=True)
    (1, 255, 1)
    """
    if is_float:  # Interpolated probabilities overshoot 1.
        return 1 if max_value <= 1.5 else 255
    return 65_535 if max_value > 255 else 1 if max_value == 1 else 255
