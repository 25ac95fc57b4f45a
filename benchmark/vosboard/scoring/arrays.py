"""Scores whole videos, or one frame, that are in memory: loops over an `ArrayTruthScorer`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from vosboard.config.protocol import Protocol
from vosboard.config.reading import MaskReading, Reading, TruthReading
from vosboard.errors import VosboardError, format_count, format_truncated_list
from vosboard.masks.label_mapping import infer_full_scale
from vosboard.masks.tensors import to_builtin
from vosboard.metrics.base import Series
from vosboard.metrics.catalog import MetricSet
from vosboard.parallel import Pool
from vosboard.scoring.evaluator import ZERO_ID, ArrayTruthScorer
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import MethodScores
from vosboard.scoring.stream import ArrayOptions, FrameKey, Void, parse_void


def score_videos(
    truth: Any,
    estimate: Any,
    plan: ScoringPlan,
    pool: Pool,
    reading: MaskReading,
    truth_reading: TruthReading,
    void: object,
    logits: bool,
    ids: Any,
) -> MethodScores:
    """Score a video, or a mapping of videos by name. See `vosboard.score_arrays`."""
    if reading.void != "auto" or any(
        side.values == "ranked" or side.background not in ("auto", 0)
        for side in (reading, truth_reading)
    ):
        raise VosboardError(
            "`background`, `values: ranked` and an estimate's `void` apply only to files. In "
            "memory, use 0 for the background, and the truth's ids for the objects.",
            code="unsupported_option",
        )
    if isinstance(truth, Mapping) != isinstance(estimate, Mapping):
        raise VosboardError(
            "A dictionary holds videos by name, so both sides must be one, or neither. "
            "For masks by id, pass a list with an {id: mask} for each frame.",
            code="invalid_argument",
        )
    if not isinstance(truth, Mapping):
        truth, estimate = {"video": truth}, {"video": estimate}
    if not truth:
        raise VosboardError("The truth has no videos.", code="nothing_to_score")
    if missing_names := truth.keys() - estimate.keys():
        raise VosboardError(
            f"The estimate lacks {format_truncated_list(missing_names)}. Pass every video.",
            code="missing_videos",
        )
    options = ArrayOptions(
        parse_void(void if truth_reading.void == "auto" else truth_reading.void),
        reading,
        truth_reading,
        _infer_full_scale(estimate, reading),
        _infer_full_scale(truth, truth_reading),
        numbers_planes=True,
    )
    scorer = ArrayTruthScorer(plan, options)
    videos = [(name, video, estimate[name]) for name, video in truth.items()]
    for video_scorer in pool.map(
        partial(_stream_video, plan, options, logits, ids), videos, "Scoring"
    ):
        scorer.merge(video_scorer)
    return scorer.compute_scores()


def score_single_frame(
    truth: Any,
    estimate: Any,
    metric_set: MetricSet,
    metric_ids: Sequence[str],
    void: object,
    logits: bool,
    ids: Any,
) -> dict[int, dict[str, float]]:
    """Return each visible object's values in one frame. See `vosboard.score_frame`."""
    plan, options = _get_frame_settings(metric_set, tuple(metric_ids), parse_void(void))
    scorer, key, ids = ArrayTruthScorer(plan, options), FrameKey("the input", 0), to_builtin(ids)
    true_frame = scorer.read_truth(key, truth, ids or None)
    estimated_frame = scorer.read_estimate(key, estimate, ids or None, logits)
    scorer.add_frame(key, true_frame, estimated_frame)
    accumulator = scorer.get_final_stream(key.video).accumulator
    true_ids, estimated_ids = accumulator.true_frames.keys(), accumulator.predicted_frames.keys()
    if (
        estimated_frame.is_unnamed
        and true_ids
        and estimated_ids
        and true_ids.isdisjoint(estimated_ids)
    ):
        names = sorted(true_id % ZERO_ID for true_id in true_ids)
        raise VosboardError(
            f"The estimate shows one object without its id, and the truth has "
            f"{format_truncated_list(names)}. Name it, as in {{{names[0]}: estimate}}.",
            code="missing_ids",
        )
    scores = {}
    for object_id in sorted(true_ids | estimated_ids):
        # The table has one row, and `get_series` would take longer than the measures did.
        row = np.array(accumulator.values[object_id, object_id])
        series = Series(zip(plan.measures, row[1:, None], strict=True))
        series.frame_indices = np.zeros(1, np.intp)
        plan.add_derived_series(series)
        scores[object_id % ZERO_ID] = {name: float(series[name][0]) for name in metric_ids}
    return scores


@lru_cache
def _get_frame_settings(
    metric_set: MetricSet, metric_ids: tuple[str, ...], void: Void
) -> tuple[ScoringPlan, ArrayOptions]:
    """Return the plan and the options, which take longer to create than a frame takes to score."""
    for metric_id in metric_ids:
        if not metric_set[metric_id].per_frame:
            valid_ids = ", ".join(key for key, metric in metric_set.items() if metric.per_frame)
            raise VosboardError(
                f"'{metric_id}' needs `score_arrays`. For one frame, choose from: {valid_ids}.",
                code="unsupported_metric",
            )
    plan = ScoringPlan(Protocol(), metric_ids, metric_set=metric_set)
    return plan, ArrayOptions(void, numbers_planes=True, has_one_frame=True)


def _stream_video(
    plan: ScoringPlan, options: ArrayOptions, logits: bool, ids: Any, video: tuple[object, Any, Any]
) -> ArrayTruthScorer:
    """Return a scorer that has received all frames of `video`, which is (name, truth, estimate)."""
    (name, truth, estimate), reading = video, options.reading
    truths = _split_video(truth, options.truth_reading.time_axis == "last", f"The truth of {name}")
    frame_shape, shape = _get_shape(truths[0])[-2:], _get_shape(estimate)
    is_time_last = reading.time_axis == "last" or (
        reading.time_axis == "auto" and shape[:-1] == frame_shape != shape[1:]
    )
    estimates = _split_video(estimate, is_time_last, f"The estimate of {name}")
    if reading.frame_offset is None and len(estimates) != len(truths):
        raise VosboardError(
            f"The estimate of {name} has {format_count(len(estimates), 'frame')}, but the truth "
            f"has {len(truths):,}. If it starts after the prompt, pass "
            f"`reading={{'frame_offset': 1}}`.",
            code="missing_frames",
        )
    estimates_by_number = dict(enumerate(estimates, reading.frame_offset or 0))
    scorer = ArrayTruthScorer(plan, options)
    for number, true_frame in enumerate(truths):
        scorer.update(name, number, true_frame, estimates_by_number.get(number), logits, ids)
    return scorer


def _split_video(video: Any, is_time_last: bool, location: str) -> Sequence[Any]:
    if is_time_last and hasattr(video, "shape"):
        return [video[..., index] for index in range(video.shape[-1])]
    if isinstance(video, Mapping) or not hasattr(video, "__len__") or not len(video):
        raise VosboardError(
            f"{location} must be an array, or a non-empty list of frames.", code="invalid_shape"
        )
    return [video] if len(_get_shape(video)) == 2 else list(video)


def _get_shape(array: Any) -> tuple[int, ...]:
    return tuple(getattr(array, "shape", ()))


def _infer_full_scale(arrays: Any, reading: Reading) -> int:
    """Return the value of probability 1 under `values: soft`, from all nested `arrays`."""
    return infer_full_scale(*_find_max_value(arrays)) if reading.values == "soft" else 1


def _find_max_value(arrays: Any) -> tuple[float, bool]:
    """Return the highest number in nested mappings, lists and arrays, and whether it is a float."""
    if isinstance(arrays, Mapping | list | tuple):
        items = arrays.values() if isinstance(arrays, Mapping) else arrays
        return max(map(_find_max_value, items), default=(0, False))
    max_value = (arrays if hasattr(arrays, "max") else np.asarray(arrays or 0)).max().item()
    return max_value, isinstance(max_value, float)
