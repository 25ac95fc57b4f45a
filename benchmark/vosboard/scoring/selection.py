"""Which pixels, objects and frames a protocol scores."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from vosboard.config.protocol import DEFAULT_PROTOCOL_ID, MATCHING_PROTOCOL_ID, Protocol
from vosboard.datasets.model import Truth
from vosboard.errors import VosboardError, format_count, suggest_argument
from vosboard.masks.mask import VOID, Mask
from vosboard.metrics.base import IndexArray

type Masks = Mapping[int, Mask]
"""The non-empty masks of one frame, by object id. Decoders put void pixels under `VOID`."""

type FrameIndices = Mapping[int, IndexArray]
"""Ascending frame indices, by object id."""

FOREGROUND_ID = 1
"""The id of the only object under `objects: foreground`."""

_VOID_OBJECT_ID = 255


class TrueFrame(NamedTuple):
    """One frame of the truth under a protocol. All predictions share it, and its masks' caches."""

    masks: Masks
    """The objects as they are scored: merged under `objects: foreground`, and with void cleared."""
    uncleared_masks: Masks
    void: Mask | None
    previous_masks: Masks
    """The `masks` of the previous annotated frame. Empty unless a metric needs them."""

    @classmethod
    def from_masks(
        cls, masks: Masks, protocol: Protocol, previous_masks: Masks | None = None
    ) -> TrueFrame:
        objects, void = get_frame_objects(masks, protocol), masks.get(VOID)
        return cls(clear_void(objects, void, protocol), objects, void, previous_masks or {})


def get_frame_objects(masks: Masks, protocol: Protocol) -> Masks:
    """Return `masks` without `VOID`, merged into one mask under `objects: foreground`."""
    if VOID in masks:
        void_object = {_VOID_OBJECT_ID: masks[VOID]} if protocol.void == "object" else {}
        masks = void_object | {key: mask for key, mask in masks.items() if key != VOID}
    if protocol.objects == "foreground" and masks:
        return {FOREGROUND_ID: reduce(or_, masks.values())}
    return masks


def clear_void(masks: Masks, void: Mask | None, protocol: Protocol) -> Masks:
    """Under `void: ignore`, subtract `void` from `masks` and drop the masks that become empty."""
    if void is None or protocol.void != "ignore":
        return masks
    cleared_masks = {object_id: mask - void for object_id, mask in masks.items()}
    return {object_id: mask for object_id, mask in cleared_masks.items() if mask.area}


def get_scored_range(truth: Truth, protocol: Protocol) -> range:
    """Return the range of frame indices outside which no object is scored."""
    index_lists = [info.frame_indices for info in truth.objects.values()]
    if truth.has_object_list and None not in index_lists:
        ends = [index for indices in index_lists if indices for index in (indices[0], indices[-1])]
        return range(min(ends, default=0), max(ends, default=-1) + 1)
    frame_count = len(truth.frames)
    scored_range = range(protocol.skip_first, frame_count - protocol.skip_last)
    if not scored_range:
        raise VosboardError(
            f"{truth.location} has only {format_count(frame_count, 'annotated frame')}, and the "
            "protocol skips that many. If these are the first-frame prompts of a test set, get the "
            "full truth, or use the benchmark's server. To check or pack masks for that server, "
            "unpack the download's JPEGImages beside its Annotations.",
            code="prompts_only",
        )
    return scored_range


def select_frames(truth: Truth, protocol: Protocol, visible_frames: FrameIndices) -> FrameIndices:
    """Return the objects that are scored, each with the frames that need a predicted mask.

    `visible_frames` has the frames in which each true object is non-empty.
    """
    selection = {
        object_id: _select_object_frames(truth, protocol, visible_frames, object_id)
        for object_id in _select_objects(truth, protocol, visible_frames)
    }
    return {object_id: indices for object_id, indices in selection.items() if len(indices)}


def trim_leading_frames(
    frame_indices: IndexArray, protocol: Protocol, *visible_indices: IndexArray | None
) -> IndexArray:
    """Under `start: appearance-in-either`, drop the frames before the first visible one."""
    if protocol.start != "appearance-in-either":
        return frame_indices
    visible = np.concatenate([[], *(indices for indices in visible_indices if indices is not None)])
    return frame_indices[np.logical_or.accumulate(np.isin(frame_indices, visible))]


def assign_row_ids(matches: Mapping[int, int], protocol: Protocol) -> dict[int, int]:
    """Return the id that labels each true object's row, given its predicted id in `matches`.

    Under `rows_follow: estimate`, a predicted id is an expression, which labels the row of
    whichever object it was matched to.
    """
    if protocol.rows_follow == "truth":
        return {true_id: true_id for true_id in matches}
    unused_ids = iter(sorted(matches.keys() - matches.values()))
    return {
        true_id: predicted_id if predicted_id in matches else next(unused_ids)
        for true_id, predicted_id in matches.items()
    }


def _select_objects(truth: Truth, protocol: Protocol, visible_frames: FrameIndices) -> list[int]:
    if truth.has_object_list:
        return sorted(truth.objects)
    if protocol.objects == "foreground":
        return [FOREGROUND_ID]
    late_ids = [object_id for object_id, indices in visible_frames.items() if indices[0] > 0]
    if protocol.objects == "first-frame-range":
        max_id = max(visible_frames.keys() - late_ids, default=0)
        return sorted(object_id for object_id in visible_frames if object_id <= max_id)
    if protocol.objects == "first-frame" and late_ids:
        raise VosboardError(
            f"{truth.location}: object {truth.get_object(late_ids[0]).name} first appears in "
            f"frame {truth.frames[visible_frames[late_ids[0]][0]]}, but this protocol "
            "takes its objects from the first frame.",
            suggest_argument(
                "To let objects enter later",
                "protocol",
                MATCHING_PROTOCOL_ID if protocol.ids == "match" else DEFAULT_PROTOCOL_ID,
            ),
            code="late_object",
        )
    if protocol.start != "appearance-in-either":
        return sorted(visible_frames)
    # An object with its own directory counts if either side contains it; an id in a label image
    # counts only if the truth contains it.
    scored_range = get_scored_range(truth, protocol)
    visible_ids = (
        object_id
        for object_id, indices in visible_frames.items()
        if any(index in scored_range for index in indices.tolist())
    )
    return sorted({*visible_ids, *truth.objects})


def _select_object_frames(
    truth: Truth, protocol: Protocol, visible_frames: FrameIndices, object_id: int
) -> IndexArray:
    if (listed_indices := truth.get_object(object_id).frame_indices) is not None:
        return np.array(listed_indices, np.intp)
    frame_count = len(truth.frames)
    indices = np.arange(frame_count)
    if protocol.objects != "foreground" and object_id in truth.tracks:
        # An object with separate files is annotated only on the frames that have a file.
        indices = np.flatnonzero([frame is not None for frame in truth.tracks[object_id]])
    indices = indices[int(protocol.skip_first) : len(indices) - protocol.skip_last]
    if protocol.start in ("appearance", "after-appearance"):
        first_index = visible_frames[object_id][0] if object_id in visible_frames else frame_count
        indices = indices[indices >= first_index + (protocol.start == "after-appearance")]
    return indices
