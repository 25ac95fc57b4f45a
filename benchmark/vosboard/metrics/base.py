"""`Metric`, which declares a metric, and the inputs that its functions receive.

NaN is an undefined value, and is excluded from every mean.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from vosboard.masks.mask import Mask

if TYPE_CHECKING:  # Plain metric functions need neither pydantic nor a file reader.
    from vosboard.config.dataset import CpWeights
    from vosboard.masks.sequence import TrackInfo

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type IndexArray = NDArray[np.intp]

type State = Mapping[str, FloatArray]
"""What one sequence contributes to a dataset's score. An empty state contributes nothing."""

NO_OBJECT = -1
"""The id in a `Pair` of a side that has no object."""


@dataclass(slots=True)
class Pair:
    """A true and an estimated object in one frame, with the frame's other objects.

    If the protocol ignores void pixels, they are removed from all masks but the `raw_` ones.
    """

    truth: Mask
    estimate: Mask
    true_id: int
    estimated_id: int
    truths: Mapping[int, Mask]
    """The visible true objects, by id."""
    estimates: Mapping[int, Mask]
    """The visible estimated objects, by id."""
    void: Mask | None
    raw_estimate: Mask
    frame_cache: dict[object, Any]
    """Shared by all pairs of this frame and this prediction."""
    cache: dict[object, Any]
    """Shared by all metrics of this pair."""
    raw_truths: Mapping[int, Mask] | None = None
    """Needed only if void pixels may overlap the true objects."""
    previous_truths: Mapping[int, Mask] | None = None
    """The true objects of the previous annotated frame, if a metric `needs_previous_frame`."""

    @property
    def raw_truth(self) -> Mask:
        return (self.raw_truths or self.truths).get(self.true_id, self.truth)


class Series(dict[str, FloatArray]):
    """One object's values on its scored frames, by metric id."""

    frame_indices: IndexArray
    """The indices of the scored frames among the sequence's annotated frames."""
    visible_frames: IndexArray
    """The ascending indices of all frames on which the truth shows the object, scored or not."""
    extra_zeros: int = 0
    """How many of the last values belong to no frame: the benchmark appends them, as zeros."""
    group: str = ""
    prompts: Sequence[int] = ()
    """The indices of the frames at which a tracker's results say that it was given the object."""
    motion: Callable[[BoolArray, BoolArray], tuple[FloatArray, FloatArray]] | None = None
    """If the dataset supplies motion: returns the true and the estimated vectors into every frame
    but the first, given the frames on which each side must have a vector."""


@dataclass(frozen=True)
class FrameOverlaps:
    """The T true and P predicted tracks that are visible in one frame, in ascending order of id."""

    frame_index: int
    true_ids: IndexArray
    true_areas: IndexArray
    predicted_ids: IndexArray
    predicted_areas: IndexArray
    intersections: IndexArray
    """Pixel counts of shape (T, P)."""

    @property
    def ious(self) -> FloatArray:
        """The intersection over union of every pair, of shape (T, P)."""
        unions = self.true_areas[:, None] + self.predicted_areas - self.intersections
        return self.intersections / np.maximum(unions, 1)


@dataclass(frozen=True)
class SequenceData:
    """The input of `Metric.compute_state`: every scored track of one sequence, matched or not.

    A true object has rows only on its scored frames. Unless the protocol matches ids, so has the
    predicted track with its id, and other predicted tracks have none.

    The three tables are sparse, with no row for an area of 0, and their rows are in any order.
    """

    frame_indices: IndexArray
    """The ascending indices of the frames on which anything can be scored."""
    true_areas: IndexArray
    """Rows of (frame index, true id, area in pixels)."""
    predicted_areas: IndexArray
    """Rows of (frame index, predicted id, area in pixels)."""
    intersections: IndexArray
    """Rows of (frame index, true id, predicted id, area in pixels)."""
    true_tracks: Mapping[int, TrackInfo]
    predicted_tracks: Mapping[int, TrackInfo]
    series: Mapping[int, Series]
    """By true id, each scored object's values of the metrics in `Metric.needs`."""

    @property
    def frame_count(self) -> int:
        return len(self.frame_indices)

    def iter_frames(self) -> Iterator[FrameOverlaps]:
        """Yield the dense overlaps of each scored frame, in order."""
        tables = self.true_areas, self.predicted_areas, self.intersections
        for frame_index, true, predicted, pairs in zip(
            self.frame_indices.tolist(), *map(self._split_by_frame, tables), strict=True
        ):
            intersections = np.zeros((len(true), len(predicted)), np.intp)
            rows = np.searchsorted(true[:, 0], pairs[:, 0])
            columns = np.searchsorted(predicted[:, 0], pairs[:, 1])
            intersections[rows, columns] = pairs[:, 2]
            yield FrameOverlaps(
                frame_index, true[:, 0], true[:, 1], predicted[:, 0], predicted[:, 1], intersections
            )

    def _split_by_frame(self, table: IndexArray) -> list[IndexArray]:
        """Return each scored frame's rows of `table`, sorted by id, without the frame index."""
        table = table[np.lexsort((table[:, 1], table[:, 0]))]
        starts = np.searchsorted(table[:, 0], self.frame_indices, "left")
        stops = np.searchsorted(table[:, 0], self.frame_indices, "right")
        return [table[start:stop, 1:] for start, stop in zip(starts, stops, strict=True)]


class BoardScores(dict[str, FloatArray]):
    """The input of `Metric.derive`: arrays of shape (methods, sequences), by metric id."""

    def __init__(
        self, scores: Mapping[str, FloatArray], ranked: BoolArray, weights: CpWeights
    ) -> None:
        super().__init__(scores)
        self.ranked = ranked
        """Which methods are ranked, as opposed to reference and fused rows."""
        self.weights = weights


@dataclass(frozen=True)
class Metric:
    """The declaration of a metric, from which the commands, the records and the site all work.

    Give `measure`, `measure_pair` or `from_series` for a value on each frame, `summary` for a value
    on each object, `compute_state` and `finalize` for a value on each sequence, or `derive` for a
    value that depends on the other methods of a board.
    """

    id: str
    label: str = ""
    description: str = ""
    better: Literal["higher", "lower"] = "higher"
    style: Literal["percent", "count", "significant", "fixed"] = "percent"
    range: tuple[float, float] = (0, 1)
    _: KW_ONLY
    measure: Callable[..., float] | None = None
    """Takes the true mask and the estimate, and returns the value on that frame."""
    input: Literal["masks", "probabilities"] = "masks"
    """The estimate that `measure` takes: a mask, or float32 (height, width) from 0 to 1."""
    measure_pair: Callable[..., float] | None = None
    """Takes a `Pair`, for a value that also depends on void or on the frame's other objects."""
    from_series: Callable[..., FloatArray] | None = None
    """Takes the `Series` that it `needs`, and returns the value on every frame."""
    summary: Callable[..., float] | None = None
    """Takes the `Series`, and returns the object's value. The default is the mean over frames."""
    combine: Callable[..., float] | None = None
    """Takes every object's `Series`, and returns the sequence's value, if that is not a mean."""
    compute_state: Callable[..., State] | None = None
    """Takes a `SequenceData`, and returns the sequence's state: arrays by name."""
    merge: Callable[[Sequence[State], FloatArray], State] | None = None
    """Takes states and how often each counts, and returns one. The default is the weighted sum."""
    finalize: Callable[..., float] | None = None
    """Takes the merged state of one or more sequences, and returns their score."""
    derive: Callable[[BoardScores], FloatArray] | None = None
    """Returns each method's value on each sequence. It is never stored."""
    terms: Callable[[BoardScores], dict[str, FloatArray]] | None = None
    """For a derived metric that is a weighted sum: returns what each weight multiplies."""
    needs: tuple[str, ...] = ()
    """The ids of the metrics that it is computed from."""
    needs_previous_frame: bool = False
    """Whether it reads `Pair.previous_truths`."""
    needs_supplied_motion: bool = False
    """Whether it reads `Series.motion`, where the dataset supplies motion."""
    parameters: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """By function field, the keys of the protocol's `parameters` and of the dataset's `penalties`
    that the function takes as keywords, as in `{"measure": ("j_smoothing",)}`."""
    average: Literal["objects", "frames", "sequences", "groups"] = "objects"
    """What counts once in a dataset's mean."""
    optional: bool = False
    """Whether it is reported only if a protocol or the user names it."""
    hidden: bool = False
    """Whether it is only a dependency of other metrics, never stored or shown."""
    version: int = 1
    """Increment it when the metric's values change: `run` then scores again."""
    is_custom: bool = False
    """Whether a user defined it, as opposed to the package."""

    @property
    def scope(self) -> Literal["frame", "object", "sequence", "board"]:
        """The smallest unit that has a value."""
        if self.measure or self.measure_pair or self.from_series:
            return "frame"
        if self.summary:
            return "object"
        return "sequence" if self.compute_state else "board"

    @property
    def per_frame(self) -> bool:
        return self.scope == "frame"

    @property
    def per_object(self) -> bool:
        return self.scope in ("frame", "object")

    @property
    def stored(self) -> bool:
        """Whether scoring computes it and records hold it, as opposed to a derived metric."""
        return self.scope != "board"

    def bind(self, parameter_values: Mapping[str, object]) -> Metric:
        """Return a copy whose functions receive their `parameters` from `parameter_values`."""
        functions: dict[str, Any] = {
            role: partial(getattr(self, role), **{name: parameter_values[name] for name in names})
            for role, names in self.parameters.items()
        }
        return replace(self, **functions) if functions else self
