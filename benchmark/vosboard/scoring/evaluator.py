"""The scorers behind `vosboard.Evaluator`: for a truth in memory, and for a truth on disk."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from vosboard import limits
from vosboard.config.protocol import Protocol
from vosboard.datasets.loaders import get_loader
from vosboard.datasets.model import Estimate, ObjectInfo, Truth
from vosboard.errors import (
    VosboardError,
    create_mask_error,
    format_truncated_list,
    require_known,
)
from vosboard.masks.decoder import DecodedFrame, decode_frame
from vosboard.masks.label_mapping import classify_255
from vosboard.masks.mask import VOID
from vosboard.masks.sequence import parse_frame_numbers
from vosboard.masks.tensors import ArrayFrame
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricLike
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import SequenceScores
from vosboard.scoring.scan import TruthScan
from vosboard.scoring.selection import get_scored_range, select_frames
from vosboard.scoring.sequence_scores import SequenceEvaluation
from vosboard.scoring.stream import (
    METHOD_NAME,
    ArrayOptions,
    FrameKey,
    SequenceStream,
    StreamScorer,
    score_evaluations,
)

ZERO_ID = VOID + 1
"""The id of the object that a mapping or `ids` names 0, as in SA-V. Names are `id % ZERO_ID`."""


class ArrayTruthScorer(StreamScorer):
    """Takes the truth with each frame, and treats the frames that it got as the whole sequence.

    A stream's variant is the role of 255 in true label images, which may depend on the last frame
    to come. Until the truth shows another id, each frame is measured both with 255 as the only
    object, in the variant "object", and with 255 as void or an id, in the variant "".
    """

    def reset(self) -> None:
        super().reset()
        self._true_ids: set[int] = set()
        """The true labels other than 255, and 1 for any visible plane."""
        self._ids_of_255: set[int] = set()
        """What 255 has been in the variant "": `VOID` or itself. It must not be both."""

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._true_ids |= other._true_ids
        self._ids_of_255 |= other._ids_of_255

    def get_final_stream(self, name: str) -> SequenceStream:
        """Return the stream with the role of 255 that all frames so far imply."""
        role = classify_255(self._true_ids) if self.options.void == "auto" else "id"
        if VOID in self._ids_of_255 and (role in ("id", "ambiguous") or 255 in self._ids_of_255):
            raise VosboardError(
                f"The truth holds 255 beside {format_truncated_list(sorted(self._true_ids))}, so "
                "it could be void, an id or a gray level. Pass `void=255` for void, or `void=None` "
                "for an id. For gray levels, pass `truth > 127`.",
                code="ambiguous_values",
            )
        return self.streams[name, "object" if role == "object" else ""]

    def add_frame(
        self, key: FrameKey, truth: ArrayFrame | None, estimate: ArrayFrame | None
    ) -> None:
        if truth is None or key.group:
            raise VosboardError(
                f"The truth of {key} is missing. Pass it, or name the dataset with "
                "`Evaluator(truth=...)`, which `group` needs too.",
                code="invalid_argument",
            )
        frame_number, protocol = _parse_frame_number(key.frame), self.plan.protocol
        plane_names = estimate.planes.keys() if estimate else ()
        for plane_name in (*truth.planes, *plane_names):
            if not (isinstance(plane_name, int) and 0 <= plane_name <= limits.MAX_ID):
                raise VosboardError(
                    f"An object of {key} has the id {plane_name!r}; expected an integer from 0 to "
                    f"{limits.MAX_ID:,}.",
                    code="invalid_id",
                )
        if 0 in plane_names and (truth.labels or protocol.ids == "match"):
            raise VosboardError(
                f"The estimate of {key} names an object 0, which here is the background. Omit a "
                "background plane, and number the objects from 1.",
                code="invalid_id",
            )
        if estimate:
            true_ids = truth.label_values or truth.planes
            estimate = self._fit_estimate(key, estimate, truth.shape, true_ids)
        for variant, true_id_of_255 in self._infer_ids_of_255(truth).items():
            true_frame = truth.decode(_get_plane_id, true_id_of_255)
            id_of_255 = 1 if variant == "object" else 255
            # A copy of the prompt holds its void too, which is not an object.
            if (
                VOID in true_frame.masks
                and self.options.void in ("auto", 255)
                and protocol.void != "object"
            ):
                id_of_255 = 0
            stream = self._get_stream(key.video, variant)
            estimated_frame = estimate.decode(_get_plane_id, id_of_255) if estimate else None
            stream.update(frame_number, true_frame, estimated_frame, plane_names)
            stream.true_names.update(truth.planes)

    def _infer_ids_of_255(self, truth: ArrayFrame) -> dict[str, int]:
        """Record the values of `truth`, and return the id of its 255 in each possible variant."""
        if self.options.void != "auto":
            return {"": 255}
        other_ids, id_of_255 = set(truth.label_values), VOID
        if truth.labels and 255 in other_ids:
            other_ids.remove(255)
            if truth.labels.kind == "wide" or classify_255(other_ids) == "id":
                id_of_255 = 255
            self._ids_of_255.add(id_of_255)
        self._true_ids.update(other_ids, [1 for plane in truth.planes.values() if len(plane.runs)])
        if self._true_ids:
            return {"": id_of_255}
        return {"object": 1} if self.options.has_one_frame else {"": id_of_255, "object": 1}

    def _score_sequence(self, name: str) -> SequenceScores:
        stream, protocol = self.get_final_stream(name), self.plan.protocol
        frame_numbers = sorted(stream.accumulator.frame_indices)
        accumulator = stream.accumulator.renumber_frames()
        truth = Truth(
            name,
            f"The truth of {name}",
            tuple(f"{number:05d}" for number in frame_numbers),
            tracks={},
            objects={
                _get_plane_id(plane_name): ObjectInfo(plane_name)
                for plane_name in stream.true_names
            },
        )
        get_scored_range(truth, protocol)  # It raises an error if there are too few frames.
        visible_frames = accumulator.true_frames.get_frame_indices()
        selection = select_frames(truth, protocol, visible_frames)
        selection = dict(sorted(selection.items(), key=lambda item: item[0] % ZERO_ID))
        evaluation = SequenceEvaluation(
            truth,
            Estimate(METHOD_NAME, f"The estimate of {name}", tracks={}),
            visible_frames,
            selection,
            accumulator,
        )
        available_indices = {
            index for index, number in enumerate(frame_numbers) if number in stream.plane_names
        }
        return score_evaluations([(evaluation, available_indices)])


class DiskTruthScorer(StreamScorer):
    """Reads the truth of each frame from disk. A stream's variant is its estimate group."""

    def __init__(
        self, plan: ScoringPlan, options: ArrayOptions, scans: Mapping[str, TruthScan]
    ) -> None:
        self._sequences = {name: _DiskSequence(scan) for name, scan in scans.items()}
        super().__init__(
            plan, options, {name: sequence.prompts for name, sequence in self._sequences.items()}
        )

    def add_frame(
        self, key: FrameKey, truth: ArrayFrame | None, estimate: ArrayFrame | None
    ) -> None:
        if truth is not None:
            raise VosboardError(
                "This evaluator reads the truth from disk. Call "
                "`update(video, frame, estimate=...)`.",
                code="invalid_argument",
            )
        if key.video not in self._sequences:
            require_known("video", key.video, self._sequences)
        sequence = self._sequences[key.video]
        if key.group not in (groups := sequence.groups):
            expected = f"one of {', '.join(groups)}" if any(groups) else "omitted for this dataset"
            raise VosboardError(
                f"group must be {expected}; got {key.group!r}.", code="invalid_argument"
            )
        if (frame_index := sequence.find_frame_index(key.frame)) is not None and estimate:
            scan = sequence.scan
            estimate = self._fit_estimate(key, estimate, scan.source.shape, scan.visible_frames)
            self._get_stream(key.video, key.group).update(
                frame_index,
                decode_frame(scan.source, frame_index),
                estimate.decode(sequence.find_object_id, sequence.infer_id_of_255()),
                estimate.planes,
            )

    def _score_sequence(self, name: str) -> SequenceScores:
        sequence = self._sequences[name]
        if not any((name, group) in self.streams for group in sequence.groups):
            raise create_mask_error(
                "missing_videos",
                f"No frame of {name} was given",
                "Pass every video, merge all processes' evaluators, or select with `sequences`.",
            )
        return score_evaluations(
            [sequence.evaluate(self._get_stream(name, group), group) for group in sequence.groups]
        )


class _DiskSequence:
    """Translates a caller's frame numbers and object names into those of one scanned truth."""

    def __init__(self, scan: TruthScan) -> None:
        self.scan, self._truth = scan, scan.truth
        self.groups = scan.truth.estimate_groups or ("",)
        self.prompts = get_loader(scan.truth.loader_id).get_prompt_frames(scan.truth)
        names = scan.truth.frames
        self._numbers = parse_frame_numbers(names) or range(len(names))
        self._frame_indices = {
            key: index for keys in (self._numbers, names) for index, key in enumerate(keys)
        }
        self._object_ids = {str(info.name): key for key, info in scan.truth.objects.items()}

    def find_frame_index(self, frame: int | str) -> int | None:
        """Return the index among the annotated frames, or None if a sparse truth skips `frame`."""
        number = (parse_frame_numbers([frame]) or [-1])[0] if isinstance(frame, str) else frame
        frame_index = self._frame_indices.get(frame, self._frame_indices.get(number))
        if frame_index is None:
            first, last = min(self._numbers), max(self._numbers)
            if last - first < len(self._numbers) or number < first:
                raise VosboardError(
                    f"{self._truth.name} has no frame {frame}: its truth is numbered from {first} "
                    f"to {last}. Number the frames as the truth does.",
                    code="unknown_frame",
                )
        return frame_index

    def find_object_id(self, name: Any) -> int:
        if str(name) not in self._object_ids and isinstance(name, str) and name.isdecimal():
            name = int(name)  # A directory's name, such as SA-V's 000.
        if str(name) in self._object_ids:
            return self._object_ids[str(name)]
        if not (isinstance(name, int) and 0 < name < limits.MAX_ID):
            valid_names = format_truncated_list(self._object_ids or self.scan.visible_frames, 10)
            raise VosboardError(
                f"{self._truth.name} has no object {name!r}, only {valid_names}.",
                code="unknown_ids",
            )
        return self._truth.get_object_id(name)

    def infer_id_of_255(self) -> int:
        """Return what an estimate's 255 is: a copy of void (0), the only object, or itself."""
        true_ids = self.scan.visible_frames
        if 255 not in true_ids and self.scan.source.mapping.has_void:
            return 0
        return min(true_ids) if len(true_ids) == 1 else 255

    def evaluate(self, stream: SequenceStream, group: str) -> tuple[SequenceEvaluation, set[int]]:
        """Return the evaluation of `stream`, and the frames that count as having an estimate."""
        scan, truth = self.scan, self._truth
        location = f"The estimate of {truth.name}{f' for {group}' if group else ''}"
        plane_ids = set(map(self.find_object_id, set().union(*stream.plane_names.values())))
        missing_ids = sorted(truth.objects.keys() - plane_ids)
        if plane_ids and missing_ids and get_loader(truth.loader_id).pairs_objects_by_name:
            names = format_truncated_list(truth.get_object(key).name for key in missing_ids)
            raise create_mask_error(
                "missing_objects_or_expressions",
                f"{location} lacks {names}",
                "Pass a mask for each, even an empty one.",
            )
        # A tracker needs no estimate until it has been given its first object.
        first_prompt = min(map(min, self.prompts.values()), default=-1)
        if self.prompts and first_prompt not in stream.plane_names:
            true_frame = decode_frame(scan.source, first_prompt)
            stream.update(first_prompt, true_frame, DecodedFrame({}, true_frame.shape))
        estimate = Estimate(METHOD_NAME, location, tracks={}, group=group)
        evaluation = SequenceEvaluation(
            truth, estimate, scan.visible_frames, scan.selection, stream.accumulator
        )
        return evaluation, {*stream.plane_names, *range(first_prompt)}


def create_array_plan(
    protocol_id: str, protocol: Protocol, metrics: MetricLike | Iterable[MetricLike] | None
) -> tuple[ScoringPlan, list[str]]:
    """Return the plan for a truth in memory, and the ids of `metrics` or else of the defaults."""
    loader = get_loader(protocol.loader)
    # Without its metadata, YouTube-VOS still has scores, but not its columns, which are by group.
    if loader.requires_metadata and (metrics == "columns" or not loader.metadata_only_adds_groups):
        raise VosboardError(
            f"The protocol '{protocol_id}' needs the dataset's metadata. Name the download with "
            "`Evaluator(truth=PATH)`.",
            code="metadata_required",
        )
    metric_set, column_ids = BUILTIN_METRICS.resolve(protocol.columns)
    metric_set, metric_ids = metric_set.resolve(metrics, column_ids=column_ids)
    metric_ids = metric_ids or metric_set.get_default_ids(protocol.reported_metric_ids)
    stored_ids = tuple(metric_set.get_stored_ids(metric_ids))
    return ScoringPlan(protocol, stored_ids, metric_set=metric_set), metric_ids


def _parse_frame_number(frame: int | str) -> int:
    numbers = parse_frame_numbers([frame]) if isinstance(frame, str) else [frame]
    if not numbers or not 0 <= numbers[0] < 2**53:
        raise VosboardError(
            f"frame must be a number from 0 up, or a name that holds one; got {frame!r}.",
            code="invalid_argument",
        )
    return numbers[0]


def _get_plane_id(name: int) -> int:
    return name or ZERO_ID
