"""Accumulates frames from a training loop, which come as arrays, in any order, and may repeat."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, Self

from vosboard import limits
from vosboard.config.reading import MaskReading, TruthReading
from vosboard.errors import (
    MaskError,
    Problem,
    VosboardError,
    format_count,
    format_truncated_list,
)
from vosboard.masks.decoder import DecodedFrame
from vosboard.masks.mask import Shape, format_size
from vosboard.masks.sequence import sort_naturally
from vosboard.masks.tensors import NO_SHAPE, ArrayFrame, ArrayReader, to_builtin
from vosboard.scoring.accumulator import Prompts, SequenceAccumulator
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import MethodScores, SequenceScores
from vosboard.scoring.selection import TrueFrame
from vosboard.scoring.sequence_scores import SequenceEvaluation, compute_sequence_scores
from vosboard.scoring.validation import (
    create_nothing_to_score_error,
    find_id_problems,
    find_missing_frames,
    raise_problems,
)

METHOD_NAME = "estimate"

type Void = int | Literal["auto"] | None
"""The true value of the pixels to ignore, or None if there are none."""

_BRIGHT_VALUES, _MIN_GRAY_LEVEL_COUNT = frozenset(range(128, 255)), 8

_UNKNOWN_IDS_SUGGESTION = (
    "Give each object the truth's id: as its value, in `ids`, or as {id: mask}. For one object "
    "drawn as 255, pass `estimate > 0`."
)


@dataclass(frozen=True)
class ArrayOptions:
    """How arrays are read. See `ArrayReader`."""

    void: Void = "auto"
    reading: MaskReading = field(default_factory=MaskReading)
    truth_reading: TruthReading = field(default_factory=TruthReading)
    full_scale: int = 1
    true_full_scale: int = 1
    numbers_planes: bool = False
    has_one_frame: bool = False
    """Whether no later frame can change the role of 255."""

    @classmethod
    def from_arguments(cls, threshold: float, void: object) -> Self:
        """Validate the arguments of `Evaluator`."""
        if not 0 < threshold < 1:
            raise VosboardError(
                f"threshold must be between 0 and 1; got {threshold}.", code="invalid_argument"
            )
        return cls(parse_void(void), MaskReading(threshold=float(threshold)))


class FrameKey(NamedTuple):
    """Identifies a frame as the caller did."""

    video: str
    frame: int | str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.video}, frame {self.frame},"


class SequenceStream:
    """An accumulator, with the rules for frames that are repeated or that lack an estimate."""

    def __init__(self, name: str, plan: ScoringPlan, prompts: Prompts | None) -> None:
        self.name = name
        self.accumulator = SequenceAccumulator(plan, NO_SHAPE, prompts)
        self.plane_names: dict[int, tuple[Any, ...]] = {}
        """For each frame that has an estimate, the names of its planes; none for a label image."""
        self.true_names: set[int] = set()
        """The names of the truth's planes, including the empty ones."""

    def update(
        self,
        frame_index: int,
        truth: DecodedFrame,
        estimate: DecodedFrame | None,
        plane_names: Collection[Any] = (),
    ) -> None:
        """Measure a frame. It replaces a previous one, unless only that one had an estimate."""
        accumulator, plan = self.accumulator, self.accumulator.plan
        self._set_shape(max(truth.shape, estimate.shape) if estimate else truth.shape)
        frame_indices = accumulator.frame_indices
        if len(frame_indices) >= limits.MAX_FRAMES and frame_index not in frame_indices:
            raise VosboardError(
                f"{self.name} exceeds the limit of {limits.MAX_FRAMES:,} frames.",
                code="limit_exceeded",
            )
        true_frame = TrueFrame.from_masks(truth.masks, plan.protocol)
        if estimate:
            self._validate_repeat(frame_index, plane_names)
            accumulator.update(frame_index, true_frame, estimate)
            self.plane_names[frame_index] = tuple(plane_names)
        elif frame_index not in self.plane_names:
            accumulator.update(frame_index, true_frame, None)

    def merge(self, other: SequenceStream) -> None:
        """Add the frames of `other`, by the rules of `update`."""
        for frame_index in other.plane_names.keys() & self.plane_names.keys():
            self._validate_repeat(frame_index, other.plane_names[frame_index])
        accumulator = other.accumulator
        truth_only_indices = accumulator.frame_indices - other.plane_names.keys()
        if superseded_indices := truth_only_indices & self.plane_names.keys():
            accumulator = copy(accumulator)
            accumulator.discard(superseded_indices)
        self._set_shape(accumulator.shape)
        self.accumulator.merge(accumulator)
        self.plane_names |= other.plane_names
        self.true_names |= other.true_names

    def _set_shape(self, shape: Shape) -> None:
        previous_shape = self.accumulator.shape
        if previous_shape == NO_SHAPE:
            self.accumulator.shape = shape
        elif shape not in (previous_shape, NO_SHAPE):
            raise VosboardError(
                f"{self.name} has frames of {format_size(previous_shape)} and of "
                f"{format_size(shape)}. Give each video a distinct name, and one size.",
                code="wrong_size",
            )

    def _validate_repeat(self, frame_index: int, plane_names: Collection[Any]) -> None:
        """Raise an error if a frame would replace other objects, as opposed to repeating them."""
        previous_names = self.plane_names.get(frame_index)
        if plane_names and previous_names and set(previous_names).isdisjoint(plane_names):
            raise VosboardError(
                f"{self.name}, frame {frame_index} was given with the objects "
                f"{format_truncated_list(previous_names)}, and again with "
                f"{format_truncated_list(plane_names)}. Pass all objects of a frame in one update.",
                code="conflicting_update",
            )


class StreamScorer(ABC):
    """Routes frames to one `SequenceStream` for each sequence and variant.

    `prompts_by_sequence` lists the sequences to score, if they are known before their frames.
    """

    def __init__(
        self,
        plan: ScoringPlan,
        options: ArrayOptions,
        prompts_by_sequence: Mapping[str, Prompts] | None = None,
    ) -> None:
        if plan.needs_previous_frame:
            raise VosboardError(
                "A metric that needs the previous frame can't be scored in memory, where frames "
                "come in any order. Use `score`.",
                code="unsupported_metric",
            )
        self.plan, self.options = plan, options
        self._prompts_by_sequence = prompts_by_sequence or {}
        self.reset()

    def reset(self) -> None:
        self.streams: dict[tuple[str, str], SequenceStream] = {}

    def update(
        self,
        video: Any,
        frame: Any,
        truth: Any,
        estimate: Any,
        logits: bool = False,
        ids: Any = None,
        group: str = "",
    ) -> None:
        """Add one frame, or a batch if `frame` is a list. See `Evaluator.update`."""
        video, frame, ids = to_builtin(video), to_builtin(frame), to_builtin(ids)
        if ids is not None and not isinstance(ids, list):
            ids = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        if not isinstance(frame, list):
            return self._update_frame(video, frame, truth, estimate, ids, logits, group)
        size, has_ids_per_frame = len(frame), bool(ids) and isinstance(ids[0], list)
        for arguments in zip(
            _split_batch(video, size, "video") if isinstance(video, list) else [video] * size,
            frame,
            _split_batch(truth, size, "truth"),
            _split_batch(estimate, size, "estimate"),
            _split_batch(ids, size, "ids") if has_ids_per_frame else [ids] * size,
            strict=True,
        ):
            self._update_frame(*arguments, logits, group)
        return None

    def read_truth(self, key: FrameKey, truth: Any, ids: Sequence[Any] | None) -> ArrayFrame:
        options = self.options
        return ArrayReader(
            f"The truth of {key}",
            options.truth_reading,
            options.true_full_scale,
            options.numbers_planes,
            void=options.void if isinstance(options.void, int) else None,
        ).read(truth, ids)

    def read_estimate(
        self, key: FrameKey, estimate: Any, ids: Sequence[Any] | None, logits: bool
    ) -> ArrayFrame:
        return ArrayReader(
            f"The estimate of {key}",
            self.options.reading,
            self.options.full_scale,
            self.options.numbers_planes,
            logits=logits,
        ).read(estimate, ids)

    @abstractmethod
    def add_frame(
        self, key: FrameKey, truth: ArrayFrame | None, estimate: ArrayFrame | None
    ) -> None:
        """Decode one frame, and update its streams."""

    def merge(self, other: Self) -> None:
        if other._get_settings() != self._get_settings():
            raise VosboardError(
                "Evaluators merge only if they have the same protocol, metrics and truth.",
                code="incompatible_evaluators",
            )
        for key, stream in other.streams.items() if other is not self else ():
            self._get_stream(*key).merge(stream)

    def compute_scores(self) -> MethodScores:
        """Return the scores of all sequences, or raise one error with all their problems."""
        if not self.streams:
            raise VosboardError(
                "There is nothing to score yet. Call `update` first.", code="nothing_to_score"
            )
        sequences, problems = list[SequenceScores](), list[Problem]()
        for name in self._prompts_by_sequence or sort_naturally({name for name, _ in self.streams}):
            try:
                sequences.append(self._score_sequence(name))
            except MaskError as error:
                problems += error.problems
        raise_problems(problems)
        if not any(sequence.objects for sequence in sequences):
            raise create_nothing_to_score_error("The truth")
        plan = self.plan
        return MethodScores(
            METHOD_NAME, plan.metric_ids, tuple(sequences), plan.protocol.average, plan.metric_set
        )

    def _update_frame(
        self, video: Any, frame: Any, truth: Any, estimate: Any, ids: Any, logits: bool, group: str
    ) -> None:
        video = video.as_posix() if isinstance(video, PurePath) else video
        if not isinstance(video, (str, int)) or not isinstance(frame, (str, int)):
            raise VosboardError(
                f"video and frame must each be an int, a str or a list of them; got {video!r} and "
                f"{frame!r}.",
                code="invalid_argument",
            )
        key = FrameKey(str(video), frame, group)
        self.add_frame(
            key,
            None if truth is None else self.read_truth(key, truth, ids),
            None if estimate is None else self.read_estimate(key, estimate, ids, logits),
        )

    def _fit_estimate(
        self, key: FrameKey, estimate: ArrayFrame, shape: Shape, true_ids: Iterable[int]
    ) -> ArrayFrame:
        """Return `estimate` at the truth's `shape`, or raise an error if it is invalid."""
        values = estimate.label_values
        if len(values) >= _MIN_GRAY_LEVEL_COUNT and self._are_gray_levels(values, true_ids):
            raise VosboardError(
                f"The estimate of {key} has {len(values)} values up to {values[-1]}, like gray "
                "levels, but integers are ids. For probabilities, divide by 255.",
                code="soft_masks",
            )
        if shape == estimate.shape or NO_SHAPE in (shape, estimate.shape):
            return estimate
        if self.options.reading.resize == "nearest":
            return estimate.resize(shape)
        raise VosboardError(
            f"The estimate of {key} is {format_size(estimate.shape)}, but the truth is "
            f"{format_size(shape)}. Resize the estimate to the truth's size.",
            code="wrong_size",
        )

    def _are_gray_levels(self, values: Iterable[int], true_ids: Iterable[int]) -> bool:
        return len(_BRIGHT_VALUES.intersection(values)) >= _MIN_GRAY_LEVEL_COUNT and (
            self.plan.protocol.objects == "foreground" or _BRIGHT_VALUES.isdisjoint(true_ids)
        )

    def _get_stream(self, name: str, variant: str) -> SequenceStream:
        if (stream := self.streams.get((name, variant))) is None:
            stream = self.streams[name, variant] = SequenceStream(
                name, self.plan, self._prompts_by_sequence.get(name)
            )
        return stream

    def _get_settings(self) -> tuple[object, ...]:
        """Return what must be equal for a merge. Unpickled functions are never equal."""
        plan = self.plan
        versions = {key: metric.version for key, metric in plan.bound_metrics.items()}
        return (
            type(self),
            plan.protocol,
            plan.penalties,
            plan.truth_reading,
            versions,
            self.options,
            list(self._prompts_by_sequence),
        )

    @abstractmethod
    def _score_sequence(self, name: str) -> SequenceScores: ...


def score_evaluations(
    evaluations: Sequence[tuple[SequenceEvaluation, Container[int]]],
) -> SequenceScores:
    """Return a sequence's scores, or raise a `MaskError` with all problems of its estimates.

    Each evaluation is paired with the indices of the frames that have an estimate.
    """
    raise_problems(
        problem
        for evaluation, frame_indices in evaluations
        for problem in (
            *find_missing_frames(evaluation, frame_indices, "Pass every frame that is scored."),
            *find_id_problems(evaluation, _UNKNOWN_IDS_SUGGESTION),
        )
    )
    return compute_sequence_scores([evaluation for evaluation, _ in evaluations])


def parse_void(argument: object) -> Void:
    """Validate a `void` argument. A reading spells None as `none`."""
    void = to_builtin(argument)
    if void is None or void in ("none", "auto"):
        return "auto" if void == "auto" else None
    if isinstance(void, bool) or not isinstance(void, int | float) or not void or void % 1:
        raise VosboardError(
            f"void must be a true value to ignore, such as 255, or None; got {argument!r}.",
            code="invalid_argument",
        )
    return int(void)


def _split_batch(batch: Any, size: int, parameter_name: str) -> Sequence[Any]:
    """Return the part of `batch` for each of its `size` frames."""
    if batch is None or (size == 1 and getattr(batch, "ndim", None) == 2):
        return [batch] * size
    if isinstance(batch, Mapping):
        parts = {key: _split_batch(masks, size, parameter_name) for key, masks in batch.items()}
        return [{key: masks[index] for key, masks in parts.items()} for index in range(size)]
    if len(batch) != size:
        raise VosboardError(
            f"The batch has {format_count(size, 'frame number')}, but `{parameter_name}` has "
            f"length {len(batch):,}. Its first axis must be the frames.",
            code="invalid_shape",
        )
    return list(batch)
