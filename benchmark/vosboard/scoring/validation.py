"""Checks that an estimate has every frame that the protocol scores, and no id that it forbids."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import product

from vosboard.config.protocol import (
    FOREGROUND_OPTION,
    MATCH_DAVIS_IDS_OPTION,
    MATCH_IDS_OPTION,
    Protocol,
)
from vosboard.datasets.model import Estimate
from vosboard.errors import (
    MaskError,
    Problem,
    SuggestedOption,
    VosboardError,
    format_truncated_list,
    suggest_argument,
)
from vosboard.masks.decoder import ReadStatistics
from vosboard.masks.label_mapping import SequenceMapping
from vosboard.masks.value_statistics import MAX_DARK_VALUE
from vosboard.scoring.accumulator import MAX_ORDER_CHECK_PAIRS
from vosboard.scoring.selection import get_scored_range
from vosboard.scoring.sequence_scores import SequenceEvaluation

_IOU_TOLERANCE = 1e-9
_MISSING_FILES_SUGGESTION = (
    "Save a mask for every scored frame, with the name of the truth's frame. If the method found "
    "no object, save an empty mask."
)
_FILE_IDS_SUGGESTION = "Give each object the truth's id."


def find_file_problems(
    evaluation: SequenceEvaluation, statistics: ReadStatistics, mapping: SequenceMapping
) -> list[Problem]:
    """Return all problems of an estimate on disk, with those of decoding and of its mapping."""
    _reject_prompt_truth(evaluation)
    estimate, problems = evaluation.estimate, list[Problem]()
    suggestion = f"{_MISSING_FILES_SUGGESTION} {estimate.missing_frames_suggestion}".strip()
    for object_id, frames in estimate.tracks.items():
        if None in frames:
            available_indices = {index for index, frame in enumerate(frames) if frame is not None}
            problems += find_missing_frames(evaluation, available_indices, suggestion, object_id)
    # Ids are checked only if they are well defined.
    id_problems = [*mapping.problems, *_find_order_problems(evaluation)] or find_id_problems(
        evaluation, _FILE_IDS_SUGGESTION
    )
    return [*problems, *statistics.problems.values(), *id_problems]


def find_missing_frames(
    evaluation: SequenceEvaluation,
    available_indices: Container[int],
    suggestion: str,
    object_id: int | None = None,
) -> Iterator[Problem]:
    """Yield a problem if a scored frame is not among `available_indices`.

    `object_id` is given if those are the frames of one object, and not of label images.
    """
    truth, protocol = evaluation.truth, evaluation.plan.protocol
    needs_all = object_id is None or protocol.objects == "foreground" or protocol.ids == "match"
    missing_indices = {
        index
        for true_id, indices in evaluation.selection.items()
        if needs_all or true_id == object_id
        for index in indices.tolist()
        if index not in available_indices
    }
    if missing_indices:
        detail = f"{evaluation.estimate.location} lacks frame {truth.frames[min(missing_indices)]}"
        if object_id is not None:
            detail += f" of object {truth.get_object(object_id).name}"
        yield Problem(
            "missing_frames",
            detail,
            suggestion,
            evaluation.estimate.missing_frames_options,
            frame_count=len(missing_indices),
        )


def find_id_problems(evaluation: SequenceEvaluation, suggestion: str) -> Iterator[Problem]:
    """Yield a problem if a predicted id is not allowed. `suggestion` is for `unknown_ids`."""
    truth, estimate, protocol = evaluation.truth, evaluation.estimate, evaluation.plan.protocol
    true_ids = sorted({*evaluation.visible_frames, *truth.objects})
    predicted_ids, is_on_disk = evaluation.predicted_frames.keys(), bool(estimate.tracks)
    # Ids that a server ignores are an error only if it would receive no other id.
    has_only_ignored_ids = (
        is_on_disk and truth.is_placeholder and predicted_ids.isdisjoint(true_ids)
    )
    if protocol.objects == "foreground" or (
        protocol.ids == "drop-unknown" and not has_only_ignored_ids
    ):
        return
    if protocol.ids == "match":
        if (max_id := max(predicted_ids, default=0)) > protocol.max_proposals:
            yield Problem(
                "too_many_proposals",
                f"{_locate_id(evaluation, max_id)} has id {max_id}",
                f"Number each video's proposals from 1 to {protocol.max_proposals}.",
            )
        return
    if not (unknown_ids := sorted(predicted_ids - true_ids)):
        return
    location = _locate_id(evaluation, unknown_ids[0])
    if not true_ids:
        yield Problem(
            "objects_where_the_truth_has_none",
            f"{location} has an object, but every true mask of {truth.name} is empty",
            "This protocol scores only the truth's objects, so it can't penalize this one.",
            (FOREGROUND_OPTION, suggest_argument("To exclude the video", "sequences")),
        )
        return
    # Per-object files use the dataset's names for objects, whereas label images hold ids.
    uses_names = is_on_disk and None not in estimate.tracks
    unknown_name, *true_names = (
        truth.get_object(object_id).name if uses_names else object_id
        for object_id in (unknown_ids[0], *true_ids)
    )
    yield Problem(
        "unknown_ids",
        f"{location} has id {unknown_name}, but the truth has "
        f"{format_truncated_list(true_names, 10)}",
        suggestion,
        (
            *(_suggest_ranked_values(estimate, true_ids, unknown_ids) if is_on_disk else ()),
            MATCH_IDS_OPTION,
            MATCH_DAVIS_IDS_OPTION,
        ),
    )


def needs_order_check(estimate: Estimate, protocol: Protocol) -> bool:
    """Return whether the estimate's ids are only the order in its file, and affect its scores."""
    uses_ids = protocol.ids != "match" and protocol.objects != "foreground"
    return uses_ids and not estimate.has_ids and estimate.reading.values != "ids"


def raise_problems(problems: Iterable[Problem]) -> None:
    """Raise one `MaskError` with all `problems`, if there are any."""
    if problem_list := list(problems):
        raise MaskError(*problem_list)


def create_nothing_to_score_error(truth_location: object) -> VosboardError:
    return VosboardError(
        f"{truth_location} has no object on any frame that the protocol scores. If it holds only "
        "first-frame prompts, get the full truth; otherwise check the path and the protocol.",
        code="nothing_to_score",
    )


def _find_order_problems(evaluation: SequenceEvaluation) -> Iterator[Problem]:
    if evaluation.accumulator.checks_order and not _is_order_optimal(evaluation):
        yield Problem(
            "objects_without_ids",
            f"{evaluation.estimate.location} has no ids, and its objects of "
            f"{evaluation.truth.name} seem out of order",
            "",
            (
                SuggestedOption("values", "ids", "If they are in the order of the truth's ids"),
                MATCH_IDS_OPTION,
            ),
        )


def _is_order_optimal(evaluation: SequenceEvaluation) -> bool:
    """Return whether each true object has its highest total IoU with the same predicted id."""
    iou_sums: dict[tuple[int, int], float] = defaultdict(float)
    # Unscored and unknown ids are evidence of the order too.
    all_tracks = evaluation.create_sequence_data(
        get_scored_range(evaluation.truth, evaluation.plan.protocol),
        evaluation.visible_frames,
        evaluation.predicted_frames,
    )
    for frame in all_tracks.iter_frames():
        if frame.intersections.size > MAX_ORDER_CHECK_PAIRS:
            return False
        id_pairs = product(frame.true_ids.tolist(), frame.predicted_ids.tolist())
        for id_pair, iou in zip(id_pairs, frame.ious.flat, strict=True):
            iou_sums[id_pair] += iou
    return all(
        iou_sum < iou_sums.get((true_id, true_id), 0) + _IOU_TOLERANCE
        for (true_id, _), iou_sum in iou_sums.items()
    )


def _locate_id(evaluation: SequenceEvaluation, object_id: int) -> object:
    """Return the first file or frame in which the predicted `object_id` is visible."""
    estimate, frame_index = evaluation.estimate, evaluation.predicted_frames[object_id][0]
    if frames := estimate.tracks.get(object_id) or estimate.tracks.get(None):
        return frames[frame_index]
    return f"{estimate.location}, frame {evaluation.truth.frames[frame_index]},"


def _suggest_ranked_values(
    estimate: Estimate, true_ids: Sequence[int], unknown_ids: Sequence[int]
) -> Iterator[SuggestedOption]:
    """Yield `values: ranked` for the side whose values look like gray levels, and not like ids."""
    if true_ids[0] > MAX_DARK_VALUE:
        condition = "If the truth's values stand for 1, 2, 3 and so on"
        yield SuggestedOption("values", "ranked", condition, "truth_reading")
    elif unknown_ids[-1] > MAX_DARK_VALUE or estimate.reading.background != "auto":
        condition = "If its values stand for the truth's ids in their order"
        yield SuggestedOption("values", "ranked", condition)


def _reject_prompt_truth(evaluation: SequenceEvaluation) -> None:
    """Raise an error if the truth is a test set's prompts, which any tracker would copy."""
    truth, estimate, visible_frames = (
        evaluation.truth,
        evaluation.estimate,
        evaluation.visible_frames,
    )
    frame_count = len(truth.frames)
    has_one_frame_each = set(map(len, visible_frames.values())) == {1}
    has_first_frame = any(frames[0] for frames in estimate.tracks.values())
    has_extra_frames = estimate.frame_count > frame_count
    if (
        has_one_frame_each
        and frame_count <= len(visible_frames)
        and has_first_frame
        and has_extra_frames
    ):
        raise VosboardError(
            f"{truth.location} has each object in only one frame, while {estimate.location} has "
            f"{estimate.frame_count:,} frames. This truth holds only the first-frame prompts: get "
            "the full truth, or use the benchmark's server.",
            suggest_argument("To check or pack masks for that server", "protocol"),
            code="prompts_only",
        )
