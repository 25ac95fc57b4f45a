"""Erdem and Sankur's motion penalty DM and combined penalty CP, and how their paper averages.

The paper's error function f applies to each frame's mean over objects for the spatial penalties, DP
and DS, and to each object's mean over time for DM. The normalized and combined penalties change
when a method joins a board, so they are derived whenever a table is made, and never stored.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, nan

import numpy as np
from numpy.typing import ArrayLike

from vosboard.errors import VosboardError
from vosboard.jit import kernel
from vosboard.masks.mask import Mask, MaskLike, cache_on_mask, to_mask_pair
from vosboard.masks.rle import Runs
from vosboard.metrics.base import BoardScores, BoolArray, FloatArray, Metric, Series
from vosboard.metrics.series import compute_mean, compute_weighted_mean

PENALTIES = ("dp", "ds", "dm")
_CP_TERMS = (*PENALTIES, "missed")
"""The metrics that CP sums. `CpWeights` has a field of each name."""

_AVERAGING_PARAMETERS = {
    "summary": ("error_function",),
    "combine": ("error_function", "object_weights"),
}

# A rounding error in a centroid must not count as motion: any motion against none scores 1.
_MIN_MOTION = 1e-11


def missed(truth: MaskLike, estimate: MaskLike) -> float:
    """Return 1 if `estimate` is empty, and else 0. It is NaN if `truth` is empty."""
    truth, estimate = to_mask_pair(truth, estimate)
    return float(estimate.area == 0) if truth.area else nan


def centroid(mask: MaskLike) -> tuple[float, float]:
    """Return the mean (x, y) of the pixels of `mask`, or NaNs if it has none."""
    return _get_centroid(Mask.from_array(mask))


def motion_penalty(true_motion: ArrayLike, estimated_motion: ArrayLike) -> FloatArray:
    """Return DM: |a - b| / (|a| + |b|) for motion vectors along the last axis, with 0/0 = 0.

    >>> float(motion_penalty([3, 0], [1, 0]))
    0.5
    """
    true, estimated = np.asarray(true_motion, float), np.asarray(estimated_motion, float)
    if true.shape != estimated.shape:
        raise VosboardError(
            f"estimated_motion has shape {estimated.shape}; expected {true.shape}, as true_motion.",
            code="invalid_shape",
        )
    lengths = np.linalg.norm(true, axis=-1) + np.linalg.norm(estimated, axis=-1)
    difference = np.linalg.norm(true - estimated, axis=-1)
    return np.asarray(np.minimum(difference / np.where(lengths < _MIN_MOTION, inf, lengths), 1.0))


def create_spatial_penalty_metric(
    metric_id: str,
    description: str,
    measure: Callable[..., float],
    measure_parameters: tuple[str, ...] = (),
) -> Metric:
    """Return the metric of a penalty whose error function applies to each frame."""
    return Metric(
        metric_id,
        metric_id.upper(),
        description,
        better="lower",
        style="significant",
        measure=measure,
        summary=lambda series, **parameters: _average_errors(series[metric_id], **parameters),
        combine=partial(_combine_spatial_penalty, metric_id),
        needs=("true_area",),
        parameters={"measure": measure_parameters, **_AVERAGING_PARAMETERS},
    )


@cache_on_mask
def _get_centroid(mask: Mask) -> tuple[float, float]:
    x_sum, y_sum = _sum_coordinates(mask.runs)
    return (x_sum / mask.area, y_sum / mask.area) if mask.area else (nan, nan)


@kernel
def _sum_coordinates(runs: Runs) -> tuple[int, int]:
    x_sum = y_sum = 0
    for index in range(len(runs)):
        row, start, stop = runs[index, 0], runs[index, 1], runs[index, 2]
        x_sum += (start + stop - 1) * (stop - start) // 2
        y_sum += row * (stop - start)
    return x_sum, y_sum


def _compute_motion_series(series: Series) -> FloatArray:
    """Return DM on each frame. It is defined if the object is visible there and just before."""
    true_area, estimated_area = series["true_area"], series["estimated_area"]
    is_visible = (true_area[1:] > 0) & (true_area[:-1] > 0)
    is_estimated = is_visible & (estimated_area[1:] > 0) & (estimated_area[:-1] > 0)
    if series.motion:
        true, estimated = series.motion(is_visible, is_estimated)
    else:
        true, estimated = (
            np.diff(np.column_stack([series[f"{prefix}_x"], series[f"{prefix}_y"]]), axis=0)
            for prefix in ("true", "estimated")
        )
    penalties = np.where(is_estimated, motion_penalty(true, estimated), 1.0)
    return np.concatenate([[nan], np.where(is_visible, penalties, nan)])


def _average_errors(
    values: ArrayLike, error_function: str = "identity", weights: Sequence[float] = ()
) -> float:
    """Return the mean of the error function of `values`, or their maximum."""
    errors = np.asarray(values, float)
    if error_function == "maximum":
        return float(np.fmax.reduce(errors, initial=nan))
    errors = errors**2 if error_function == "square" else errors
    if weights:
        return compute_weighted_mean(errors, weights)
    return compute_mean(errors)


def _combine_spatial_penalty(
    metric_id: str,
    objects: Sequence[Series],
    error_function: str = "identity",
    object_weights: str = "equal",
) -> float:
    if (error_function, object_weights) == ("identity", "equal"):
        return compute_mean([compute_mean(series[metric_id]) for series in objects])
    pairs_by_frame: dict[int, list[tuple[float, float]]] = {}
    for series in objects:
        for frame_index, value, area in zip(
            series.frame_indices, series[metric_id], series["true_area"], strict=True
        ):
            weight = area if object_weights == "area" else 1
            pairs_by_frame.setdefault(frame_index, []).append((value, weight))
    # In a frame where no object has any area, all objects have the same weight.
    frame_means = [
        compute_weighted_mean(*zip(*pairs, strict=True))
        if any(weight for _, weight in pairs)
        else compute_mean([value for value, _ in pairs])
        for pairs in pairs_by_frame.values()
    ]
    return _average_errors(frame_means, error_function)


def _combine_motion_penalty(
    objects: Sequence[Series], error_function: str = "identity", object_weights: str = "equal"
) -> float:
    weights = [
        compute_mean(series["true_area"]) if object_weights == "area" else 1 for series in objects
    ]
    object_means = [compute_mean(series["dm"]) for series in objects]
    return _average_errors(object_means, error_function, weights)


def _normalize_penalty(metric_id: str, scores: BoardScores) -> FloatArray:
    """Divide each sequence's values by the worst of the ranked methods'. 0/0 is 0; x/0 is NaN.

    Normalized values that a paper reported are returned as they are.
    """
    if f"{metric_id}_norm" in scores:
        return scores[f"{metric_id}_norm"]
    values = scores[metric_id]
    if scores.ranked.sum() < 2:
        return np.full(values.shape, nan)
    worst = np.fmax.reduce(values[scores.ranked], axis=0, initial=0)
    ratios = np.where(values == 0, 0.0, values / np.where(worst > 0, worst, nan))
    return np.where(_is_always_missed(metric_id, scores), 1.0, ratios)


def _get_raw_penalty(metric_id: str, scores: BoardScores) -> FloatArray:
    return np.where(_is_always_missed(metric_id, scores), 1, scores[metric_id])


def _is_always_missed(metric_id: str, scores: BoardScores) -> BoolArray:
    # DP and DM penalize an empty estimate themselves: only DS is undefined for it.
    is_missed = scores.get("missed", np.float64(0)) > 0
    return np.isnan(scores[metric_id]) & (metric_id == "ds") & is_missed


def _create_combined_metric(
    metric_id: str,
    label: str,
    description: str,
    get_penalty: Callable[[str, BoardScores], FloatArray],
) -> Metric:
    """Return a weighted sum of missed frames and of each penalty as `get_penalty` gives it."""

    def compute_terms(scores: BoardScores) -> dict[str, FloatArray]:
        terms = {key: get_penalty(key, scores) for key in PENALTIES}
        is_undefined = np.all([np.isnan(values) for values in terms.values()], axis=0)
        for key in PENALTIES:
            # A measured penalty that can't be normalized makes CP NaN; an undefined one adds 0.
            is_measured = ~np.isnan(scores[key]) if key in scores else True
            is_undefined |= np.isnan(terms[key]) & is_measured
        terms["missed"] = scores.get("missed", np.zeros(is_undefined.shape))
        return {key: np.where(is_undefined, nan, np.nan_to_num(terms[key])) for key in _CP_TERMS}

    def sum_terms(scores: BoardScores) -> FloatArray:
        terms = compute_terms(scores).items()
        return np.asarray(np.sum([getattr(scores.weights, key) * term for key, term in terms], 0))

    return _create_derived_metric(
        metric_id, label, description, derive=sum_terms, terms=compute_terms, needs=_CP_TERMS
    )


_create_derived_metric = partial(
    Metric, better="lower", style="fixed", range=(0, inf), average="sequences"
)

METRICS = (
    Metric("true_x", measure=lambda truth, _: centroid(truth)[0], hidden=True),
    Metric("true_y", measure=lambda truth, _: centroid(truth)[1], hidden=True),
    Metric("estimated_x", measure=lambda _, estimate: centroid(estimate)[0], hidden=True),
    Metric("estimated_y", measure=lambda _, estimate: centroid(estimate)[1], hidden=True),
    Metric(
        "dm",
        "DM",
        "Motion penalty: the difference between true and estimated motion, over their sizes.",
        better="lower",
        style="fixed",
        from_series=_compute_motion_series,
        summary=lambda series, **parameters: _average_errors(
            [compute_mean(series["dm"])], **parameters
        ),
        combine=_combine_motion_penalty,
        needs=("true_area", "estimated_area", "true_x", "true_y", "estimated_x", "estimated_y"),
        needs_supplied_motion=True,
        parameters=_AVERAGING_PARAMETERS,
    ),
    Metric(
        "missed",
        "Missed",
        "Share of the frames where the object is visible and the estimate is empty.",
        better="lower",
        measure=missed,
        average="sequences",  # As in CP, so that CP follows from the columns beside it.
    ),
    *(
        _create_derived_metric(
            f"{key}_norm",
            f"{key.upper()} norm.",
            f"{key.upper()} over the worst {key.upper()} of the ranked methods, "
            "sequence by sequence.",
            derive=partial(_normalize_penalty, key),
            needs=(key, "missed"),
        )
        for key in PENALTIES
    ),
    _create_combined_metric(
        "cp",
        "CP",
        "Combined penalty: a weighted sum of normalised DP, DS and DM, plus missed frames.",
        _normalize_penalty,
    ),
    _create_combined_metric(
        "cp_raw",
        "CP raw",
        "The combined penalty's sum over raw DP, DS and DM. Other methods don't change it.",
        _get_raw_penalty,
    ),
)
