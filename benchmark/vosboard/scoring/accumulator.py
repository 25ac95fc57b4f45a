"""Measures one prediction of one sequence, frame by frame, for files, arrays and `Evaluator` alike.

Which frames and objects are scored can depend on the whole sequence. So the accumulator measures
every frame that it is given, in any order, and `sequence_scores` selects from its tables
afterwards. It stores numbers, never a mask.
"""

from array import array
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vosboard.masks.decoder import DecodedFrame
from vosboard.masks.mask import Mask, Shape
from vosboard.metrics.base import NO_OBJECT, FloatArray, IndexArray, Pair, Series
from vosboard.metrics.region import count_intersection, jaccard
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.selection import (
    FOREGROUND_ID,
    Masks,
    TrueFrame,
    clear_void,
    get_frame_objects,
)

type Matches = Mapping[int, int]
"""The predicted id of each true id."""

type Prompts = Mapping[int, Collection[int]]
"""By predicted id, the frames on which a tracker was given the object."""

type _Probabilities = Mapping[int, NDArray[np.float32]]
"""Arrays of shape (height, width) with values from 0 to 1, by predicted id."""

type _RowTransform = Callable[[FloatArray], FloatArray]

LOST_OBJECT_IOU = 0.25
"""An object with a lower IoU may have been predicted under another object's id."""

MAX_ORDER_CHECK_PAIRS = 10_000
"""In a frame with more pairs of objects, overlaps are measured only if a metric needs them."""

_GAIN_FRAME_STEP, _MAX_GAIN_OBJECTS = 8, 20
_MAX_CACHED_PIXELS = 64_000_000


class FrameTable(dict[Any, array[float]]):
    """For each key, a flat array of rows of `column_count` numbers. Column 0 is the frame index."""

    def __init__(self, column_count: int) -> None:
        self.column_count = column_count

    def __missing__(self, key: object) -> array[float]:
        self[key] = rows = array("d")
        return rows

    def get_rows(self, key: object) -> FloatArray:
        """Return a copy of the rows of `key`, with shape (rows, `column_count`)."""
        return np.array(self.get(key, ()), float).reshape(-1, self.column_count)

    def get_frame_indices(self) -> dict[int, IndexArray]:
        """Return each key's ascending frame indices."""
        return {key: np.sort(self.get_rows(key)[:, 0]).astype(np.intp) for key in sorted(self)}

    def transform(self, function: _RowTransform) -> FrameTable:
        """Return a table with `function` of each key's rows, without the keys that have none."""
        table = FrameTable(self.column_count)
        for key in self:
            if len(rows := function(self.get_rows(key))):
                table[key] = array("d", rows.tobytes())
        return table


class SequenceAccumulator:
    """The per-frame measurements of one prediction of one sequence.

    Args:
        shape: The (height, width) of every frame.
        prompts: The frames on which each object's predicted mask is ignored.
        matches: Under `ids: match`, the only pairs to measure. If None, every true object is
            measured against every proposal.
        checks_order: Whether to fill `overlaps` although no metric needs it.
    """

    def __init__(
        self,
        plan: ScoringPlan,
        shape: Shape,
        prompts: Prompts | None = None,
        matches: Matches | None = None,
        checks_order: bool = False,
    ) -> None:
        self.plan, self.shape, self.prompts = plan, shape, prompts or {}
        self.matches, self.checks_order = matches, checks_order
        self.frame_indices: set[int] = set()
        self.true_frames = FrameTable(1)
        """By true id, the frames in which the object is visible."""
        self.predicted_frames = FrameTable(1)
        """By predicted id, the frames in which the object is visible."""
        self.values = FrameTable(1 + len(plan.measures))
        """By (true id, predicted id), the measures, on the frames in which either is visible."""
        self.overlaps = FrameTable(2)
        """By (true id, predicted id), the non-zero intersections. With `NO_OBJECT`, the areas."""
        self.id_gains = FrameTable(2)
        """By true id, on a sample of frames, the IoU that the best other predicted id would add."""

    def update(self, frame_index: int, truth: TrueFrame, estimate: DecodedFrame | None) -> None:
        """Measure a frame, replacing any previous measurements of `frame_index`.

        If `estimate` is None, only record which true objects are visible.
        """
        if frame_index in self.frame_indices:
            self.discard([frame_index])
        self.frame_indices.add(frame_index)
        for true_id in truth.uncleared_masks:
            self.true_frames[true_id].append(frame_index)
        if estimate is None:
            return
        plan, protocol = self.plan, self.plan.protocol
        raw_masks = self._drop_prompts(get_frame_objects(estimate.masks, protocol), frame_index)
        for predicted_id in raw_masks:
            self.predicted_frames[predicted_id].append(frame_index)
        masks = clear_void(raw_masks, truth.void, protocol)
        if plan.needs_sequence_data or self.checks_order:
            self._add_overlaps(frame_index, truth.masks, masks)
        if not plan.measures:
            return
        probabilities: _Probabilities = {}
        # An object that is not in `probabilities` has its mask as probabilities of 0 and 1.
        if plan.needs_probabilities and estimate.object_rasters:
            probabilities = {
                key: estimate.get_probabilities(key) for key in estimate.probability_ids
            }
            if probabilities and protocol.objects == "foreground":
                probabilities = {FOREGROUND_ID: reduce(np.maximum, probabilities.values())}
            probabilities = self._drop_prompts(probabilities, frame_index)
        for pair in self._iterate_pairs(truth, raw_masks, masks, {*raw_masks, *probabilities}):
            row = frame_index, *self._measure(pair, probabilities)
            self.values[pair.true_id, pair.estimated_id].extend(row)
        if frame_index % _GAIN_FRAME_STEP == 1 and protocol.ids != "match":
            self._add_id_gains(frame_index, truth.masks, masks)

    def merge(self, other: SequenceAccumulator) -> None:
        """Add the frames of `other`, which replace any frames with the same indices."""
        if repeated_indices := self.frame_indices & other.frame_indices:
            self.discard(repeated_indices)
        self.frame_indices |= other.frame_indices
        other_tables = other._get_tables()
        for name, table in self._get_tables().items():
            for key, rows in other_tables[name].items():
                table[key].extend(rows)

    def discard(self, frame_indices: Collection[int]) -> None:
        """Remove frames. A shallow copy of this accumulator keeps them."""
        self.frame_indices = self.frame_indices.difference(frame_indices)
        self._transform_tables(lambda rows: rows[~np.isin(rows[:, 0], list(frame_indices))])

    def renumber_frames(self) -> SequenceAccumulator:
        """Return a copy whose frame indices are 0, 1, 2 and so on, in the same order."""
        frame_indices, renumbered = np.array(sorted(self.frame_indices)), copy(self)
        renumbered.frame_indices = set(range(len(frame_indices)))
        renumbered._transform_tables(
            lambda rows: np.column_stack([np.searchsorted(frame_indices, rows[:, 0]), rows[:, 1:]])
        )
        return renumbered

    def get_series(self, true_id: int, predicted_id: int, frame_indices: IndexArray) -> Series:
        """Return the measures of a pair of objects on the ascending `frame_indices`."""
        values = np.empty((len(frame_indices), len(self.plan.measures)))
        is_unmeasured = np.ones(len(frame_indices), bool)
        # If all pairs are measured, a frame with only one of the two objects has a NO_OBJECT row.
        keys = (true_id, NO_OBJECT), (NO_OBJECT, predicted_id), (true_id, predicted_id)
        for key in filter(self.values.__contains__, dict.fromkeys(keys)):
            rows = self.values.get_rows(key)
            row_indices = np.searchsorted(frame_indices[:-1], rows[:, 0])
            is_requested = frame_indices[row_indices] == rows[:, 0]
            values[row_indices[is_requested]] = rows[is_requested, 1:]
            is_unmeasured[row_indices[is_requested]] = False
        # A custom metric is not called on two empty masks unless the sequence has such a frame.
        if is_unmeasured.any():
            empty = Mask.empty(self.shape)
            empty_pair = Pair(empty, empty, NO_OBJECT, NO_OBJECT, {}, {}, None, empty, {}, {})
            values[is_unmeasured] = self._measure(empty_pair, {})
        series = Series(zip(self.plan.measures, values.T.copy(), strict=True))
        series.frame_indices = frame_indices
        return series

    def _drop_prompts[Item](
        self, items: Mapping[int, Item], frame_index: int
    ) -> Mapping[int, Item]:
        if not self.prompts:
            return items
        return {
            predicted_id: item
            for predicted_id, item in items.items()
            if frame_index not in self.prompts.get(predicted_id, ())
        }

    def _iterate_pairs(
        self, truth: TrueFrame, raw_masks: Masks, masks: Masks, predicted_ids: set[int]
    ) -> Iterator[Pair]:
        """Yield the pairs that have one of `predicted_ids` or a true object in `truth`."""
        protocol, true_ids = self.plan.protocol, {*truth.uncleared_masks, *truth.previous_masks}
        measures_all_pairs = protocol.ids == "match" and self.matches is None
        if measures_all_pairs:
            proposal_ids = [key for key in predicted_ids if key <= protocol.max_proposals]
            candidates = dict.fromkeys([*true_ids, NO_OBJECT], (*proposal_ids, NO_OBJECT))
        elif self.matches is None:
            candidates = {object_id: (object_id,) for object_id in true_ids | predicted_ids}
        else:
            candidates = {true_id: (match,) for true_id, match in self.matches.items()}
        # A mask's cache can be as large as the frame. Those of the true masks are kept for the
        # next prediction's accumulator, unless they are too many.
        keeps_true_caches = len(true_ids) * prod(self.shape) <= _MAX_CACHED_PIXELS
        empty, frame_cache = Mask.empty(self.shape), dict[object, Any]()
        for true_id, candidate_ids in candidates.items():
            true_mask = truth.masks.get(true_id, empty)
            for predicted_id in candidate_ids:
                if true_id not in true_ids and predicted_id not in predicted_ids:
                    continue
                predicted_mask = masks.get(predicted_id, empty)
                yield Pair(
                    true_mask,
                    predicted_mask,
                    true_id,
                    predicted_id,
                    truth.masks,
                    masks,
                    truth.void,
                    raw_masks.get(predicted_id, empty),
                    frame_cache,
                    {},
                    truth.uncleared_masks,
                    truth.previous_masks,
                )
                if not measures_all_pairs:
                    predicted_mask.cache.clear()
            if not keeps_true_caches:
                true_mask.cache.clear()

    def _measure(self, pair: Pair, probabilities: _Probabilities) -> list[float]:
        """Return the value of each of `plan.measures`."""
        plan = self.plan
        inputs: dict[str, tuple[object, ...]] = {
            "masks": (pair.truth, pair.estimate),
            "pair": (pair,),
        }
        if plan.needs_probabilities:
            soft_mask = probabilities.get(pair.estimated_id)
            if soft_mask is None:
                soft_mask = pair.estimate.to_array().astype(np.float32)
            elif pair.void and plan.protocol.void == "ignore":
                soft_mask = soft_mask * ~pair.void.to_array()
            inputs["probabilities"] = pair.truth, soft_mask
        return [measure(*inputs[input_type]) for measure, input_type in plan.measures.values()]

    def _add_overlaps(self, frame_index: int, true_masks: Masks, masks: Masks) -> None:
        for true_id, mask in true_masks.items():
            self.overlaps[true_id, NO_OBJECT].extend((frame_index, mask.area))
        for predicted_id, mask in masks.items():
            self.overlaps[NO_OBJECT, predicted_id].extend((frame_index, mask.area))
        if self.plan.needs_sequence_data or len(true_masks) * len(masks) <= MAX_ORDER_CHECK_PAIRS:
            for true_id, predicted_id in product(true_masks, masks):
                if area := count_intersection(true_masks[true_id], masks[predicted_id]):
                    self.overlaps[true_id, predicted_id].extend((frame_index, area))

    def _add_id_gains(self, frame_index: int, true_masks: Masks, masks: Masks) -> None:
        if len(true_masks.keys() | masks.keys()) < 2:
            return
        ious = {
            true_id: jaccard(true_mask, masks[true_id]) if true_id in masks else 0
            for true_id, true_mask in true_masks.items()
        }
        lost_ids = [true_id for true_id, iou in ious.items() if iou < LOST_OBJECT_IOU]
        for true_id in lost_ids[:_MAX_GAIN_OBJECTS]:
            best_iou = max(
                (jaccard(true_masks[true_id], mask) for mask in masks.values()), default=0
            )
            self.id_gains[true_id].extend((frame_index, best_iou - ious[true_id]))

    def _transform_tables(self, function: _RowTransform) -> None:
        vars(self).update(
            {name: table.transform(function) for name, table in self._get_tables().items()}
        )

    def _get_tables(self) -> dict[str, FrameTable]:
        return {name: value for name, value in vars(self).items() if isinstance(value, FrameTable)}
