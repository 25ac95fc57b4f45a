"""From a complete accumulator to a sequence's scores: match ids, select frames, and summarize."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vosboard.config.protocol import MATCHING_PROTOCOL_ID
from vosboard.datasets.model import Estimate, Truth
from vosboard.datasets.sidecars import get_frame_key
from vosboard.errors import create_mask_error
from vosboard.masks.sequence import TrackInfo
from vosboard.metrics.base import (
    NO_OBJECT,
    BoolArray,
    FloatArray,
    IndexArray,
    Metric,
    SequenceData,
    Series,
)
from vosboard.metrics.region import IOU_ID
from vosboard.metrics.series import compute_mean
from vosboard.metrics.states import State, compute_score, merge_states
from vosboard.scoring.accumulator import LOST_OBJECT_IOU, Matches, SequenceAccumulator
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import ObjectScores, SequenceScores, average_objects
from vosboard.scoring.selection import (
    FrameIndices,
    assign_row_ids,
    get_scored_range,
    trim_leading_frames,
)

_MIN_PERMUTATION_GAIN = 0.2
"""The mean IoU that other ids must add to the lost objects for a note on permuted ids."""


class _ScoredObject(NamedTuple):
    true_id: int
    scores: ObjectScores
    series: Series


@dataclass
class SequenceEvaluation:
    """One estimate of a sequence, after all of its frames have been accumulated."""

    truth: Truth
    estimate: Estimate
    """If the masks were in memory, `truth` and `estimate` have no `tracks`."""
    visible_frames: FrameIndices
    """The frames in which each true object is visible."""
    selection: FrameIndices
    """The result of `select_frames`."""
    accumulator: SequenceAccumulator

    @property
    def plan(self) -> ScoringPlan:
        return self.accumulator.plan

    @cached_property
    def predicted_frames(self) -> FrameIndices:
        """The frames in which each predicted id is visible."""
        return self.accumulator.predicted_frames.get_frame_indices()

    @cached_property
    def matches(self) -> Matches:
        """The predicted id of each selected object: the same id, or the optimal assignment."""
        if self.accumulator.matches is not None:
            return self.accumulator.matches
        protocol, true_ids = self.plan.protocol, list(self.selection)
        if protocol.ids != "match":
            return {true_id: true_id for true_id in true_ids}
        from scipy.optimize import linear_sum_assignment

        # As in DAVIS's official code, an unused id below the highest one is an empty proposal.
        used_ids = {key for key in self.predicted_frames if key <= protocol.max_proposals}
        id_range = range(min([1, *used_ids]), max([len(true_ids), *used_ids]) + 1)
        proposal_ids = [key if key in used_ids else NO_OBJECT for key in id_range]
        metric = self.plan.bound_metrics[protocol.match_by]
        metric_ids = self.plan.metric_set.get_dependency_ids([metric.id])
        affinities = np.zeros((len(true_ids), len(proposal_ids)))
        for row, (true_id, frame_indices) in enumerate(self.selection.items()):
            means = {
                key: compute_mean(
                    self._get_series(true_id, key, frame_indices, metric_ids)[metric.id]
                )
                for key in set(proposal_ids)
            }
            affinities[row] = np.nan_to_num([means[key] for key in proposal_ids])
        rows, columns = linear_sum_assignment(affinities, maximize=metric.better == "higher")
        return {
            true_ids[row]: proposal_ids[column] for row, column in zip(rows, columns, strict=True)
        }

    @cached_property
    def objects(self) -> list[_ScoredObject]:
        """The scores of each object that has a scored frame. Empty if the plan has no metric."""
        return list(self._score_objects()) if self.plan.metric_ids else []

    @cached_property
    def sequence_data(self) -> SequenceData:
        """The input of `Metric.compute_state`: only what the protocol scores."""
        if self.plan.protocol.ids != "match":
            frame_indices = np.unique(np.concatenate([np.empty(0), *self.selection.values()]))
            return self.create_sequence_data(frame_indices, self.selection, self.selection)
        # A proposal belongs to no object, so it counts on every frame.
        scored_indices = np.array(get_scored_range(self.truth, self.plan.protocol), np.intp)
        proposal_ids = *self.predicted_frames, *self.estimate.track_info
        proposal_frames = dict.fromkeys(proposal_ids, scored_indices)
        return self.create_sequence_data(scored_indices, self.selection, proposal_frames)

    def create_sequence_data(
        self, frame_indices: ArrayLike, true_frames: FrameIndices, predicted_frames: FrameIndices
    ) -> SequenceData:
        """Return the overlaps on `frame_indices` of the tracks in the two mappings.

        Each track has rows only on the frames that its mapping lists for it.
        """
        overlaps, blocks = self.accumulator.overlaps, [np.empty((0, 4))]
        for ids in overlaps:
            block = overlaps.get_rows(ids)
            for object_id, frames in zip(ids, (true_frames, predicted_frames), strict=True):
                if object_id != NO_OBJECT:
                    block = block[np.isin(block[:, 0], frames.get(object_id, ()))]
            blocks.append(np.insert(block, [1, 1], ids, axis=1))
        rows = np.concatenate(blocks).astype(np.intp)
        rows = rows[np.isin(rows[:, 0], frame_indices)]
        has_true_id, has_predicted_id = (rows[:, 1:3] != NO_OBJECT).T
        return SequenceData(
            np.array(frame_indices, np.intp),
            true_areas=rows[~has_predicted_id][:, [0, 1, 3]],
            predicted_areas=rows[~has_true_id][:, [0, 2, 3]],
            intersections=rows[has_true_id & has_predicted_id],
            true_tracks=_select_tracks(self.visible_frames, self.truth.track_info, true_frames),
            predicted_tracks=_select_tracks(
                self.predicted_frames, self.estimate.track_info, predicted_frames
            ),
            series={scored.true_id: scored.series for scored in self.objects},
        )

    def _score_objects(self) -> Iterator[_ScoredObject]:
        truth, plan = self.truth, self.plan
        metrics = [plan.bound_metrics[metric_id] for metric_id in plan.metric_ids]
        row_ids = assign_row_ids(self.matches, plan.protocol)
        for true_id, selected_indices in self.selection.items():
            predicted_id = self.matches[true_id]
            visible = self.visible_frames.get(true_id), self.predicted_frames.get(predicted_id)
            frame_indices = trim_leading_frames(selected_indices, plan.protocol, *visible)
            if not (frame_count := len(frame_indices)):
                continue
            series = self._get_series(true_id, predicted_id, frame_indices)
            series_ids = filter(series.__contains__, (*plan.metric_ids, *plan.extra_series_ids))
            scores = ObjectScores(
                truth.get_object(row_ids[true_id]).name,
                frame_count,
                {metric.id: _summarize(metric, series) for metric in metrics if metric.per_object},
                frames=tuple(map(truth.frames.__getitem__, frame_indices.tolist())),
                by_frame={metric_id: series[metric_id][:frame_count] for metric_id in series_ids},
                proposal=predicted_id if plan.matches_ids and predicted_id != NO_OBJECT else None,
                group=series.group,
                matched=None if row_ids[true_id] == true_id else truth.get_object(true_id).name,
            )
            yield _ScoredObject(true_id, scores, series)

    def _get_series(
        self,
        true_id: int,
        predicted_id: int,
        frame_indices: IndexArray,
        metric_ids: Sequence[str] | None = None,
    ) -> Series:
        """Return the pair's measured values, and the derived ones: all, or among `metric_ids`."""
        info = self.truth.get_object(true_id)
        if info.extra_zeros:
            extra_indices = len(self.truth.frames) + np.arange(info.extra_zeros)
            frame_indices = np.append(frame_indices, extra_indices)
        series = self.accumulator.get_series(true_id, predicted_id, frame_indices)
        series.visible_frames = self.visible_frames.get(true_id, frame_indices[:0])
        series.extra_zeros = info.extra_zeros
        series.group = self.estimate.group or info.group
        series.prompts = tuple(self.accumulator.prompts.get(predicted_id, ()))
        for metric_id, values in series.items():
            metric = self.plan.bound_metrics[metric_id]
            if info.extra_zeros and metric.better == "higher" and not metric.hidden:
                values[-info.extra_zeros :] = 0
        if self.truth.motion is not None:
            series.motion = partial(self._get_motion, true_id, predicted_id, frame_indices)
        self.plan.add_derived_series(series, metric_ids)
        return series

    def _get_motion(
        self,
        true_id: int,
        predicted_id: int,
        frame_indices: IndexArray,
        needs_true_vector: BoolArray,
        needs_predicted_vector: BoolArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return each side's supplied vector into every frame but the first; 0 if not needed."""
        truth, estimate = self.truth, self.estimate
        assert truth.motion is not None
        indices = frame_indices[1:].clip(max=len(truth.frames) - 1)
        vector_length = len(next(iter(truth.motion.values()), (0,)))
        tables = np.zeros((2, len(indices), vector_length))
        for table, motion, object_id, is_needed, location in (
            (tables[0], truth.motion, true_id, needs_true_vector, "the truth"),
            (tables[1], estimate.motion, predicted_id, needs_predicted_vector, estimate.location),
        ):
            if motion is None:  # An estimate that supplies no motion has zero motion.
                continue
            object_name = truth.get_object(object_id).name
            for row in np.flatnonzero(is_needed):
                frame_name = truth.frames[indices[row]]
                vector = motion.get((object_name, get_frame_key(frame_name)), ())
                if len(vector) != vector_length:
                    raise create_mask_error(
                        "missing_motion",
                        f"the motion of {location} has {len(vector)} numbers for {truth.name}, "
                        f"object {object_name}, frame {frame_name}; expected {vector_length}",
                        "Give a row for each visible object and frame, with the dataset's columns.",
                    )
                table[row] = vector
        return tables[0], tables[1]


def compute_sequence_scores(evaluations: Sequence[SequenceEvaluation]) -> SequenceScores:
    """Return a method's scores on a sequence, from its one estimate or one for each group."""
    first, plan = evaluations[0], evaluations[0].plan
    objects = [scored for evaluation in evaluations for scored in evaluation.objects]
    object_scores = tuple(scored.scores for scored in objects)
    scores: dict[str, float] = {}
    states: dict[str, State] = {}
    for metric in map(plan.bound_metrics.__getitem__, plan.metric_ids):
        if metric.compute_state:
            group_states = [metric.compute_state(item.sequence_data) for item in evaluations]
            states[metric.id] = merge_states(metric, group_states)
            scores[metric.id] = compute_score(metric, [states[metric.id]])
        elif metric.combine and objects:
            scores[metric.id] = metric.combine([scored.series for scored in objects])
        else:
            scores[metric.id] = average_objects(object_scores, metric)
    notes = tuple(_iterate_notes(first, objects))
    return SequenceScores(first.truth.name, scores, object_scores, notes=notes, states=states)


def _select_tracks(
    visible_ids: Iterable[int], track_info: Mapping[int, TrackInfo], selected_ids: Container[int]
) -> dict[int, TrackInfo]:
    """Return the tracks among `selected_ids` that are visible or that a file declares."""
    track_ids = filter(selected_ids.__contains__, (*visible_ids, *track_info))
    return {track_id: track_info.get(track_id, TrackInfo()) for track_id in track_ids}


def _summarize(metric: Metric, series: Series) -> float:
    return metric.summary(series) if metric.summary else compute_mean(series[metric.id])


def _iterate_notes(
    evaluation: SequenceEvaluation, objects: Sequence[_ScoredObject]
) -> Iterator[str]:
    """Yield warnings about valid but suspicious input. Records store their text."""
    truth, visible_frames = evaluation.truth, evaluation.visible_frames
    predicted_ids = evaluation.predicted_frames.keys()
    if not evaluation.selection:
        yield "The truth has no object to score here."
    if set(map(len, visible_frames.values())) == {1} and len(truth.frames) > 2:
        yield "The truth shows each object in just one frame. Does it hold only the prompts?"
    unknown_ids = predicted_ids - {*visible_frames, *truth.objects}
    if unknown_ids and evaluation.plan.protocol.ids == "drop-unknown":
        yield "It has ids that the truth lacks, which this protocol ignores."
    ious = {
        true_id: scores.scores[IOU_ID] for true_id, scores, _ in objects if IOU_ID in scores.scores
    }
    if set(ious.values()) == {1}:
        yield "Its masks are identical to the truth. Is this the right folder?"
    lost_ids = [true_id for true_id, iou in ious.items() if iou < LOST_OBJECT_IOU]
    if len(lost_ids) > 1 or (lost_ids and predicted_ids - evaluation.selection.keys()):
        id_gains = evaluation.accumulator.id_gains
        mean_gains = [compute_mean(id_gains.get_rows(true_id)[:, 1]) for true_id in lost_ids]
        if compute_mean(mean_gains) > _MIN_PERMUTATION_GAIN:
            yield (
                "Its ids look permuted, and this protocol takes them as they are. Matching them "
                f"to the truth's, as {MATCHING_PROTOCOL_ID} does, would give far more."
            )
