"""The metrics that VOST, MOSEv2, LVOS, YouTube-VOS and VOTS add to J and F. All are optional.

The VOTS metrics (Kristan et al., 2023) follow its toolkit. Each is averaged over a sequence's
objects, and then over sequences. The toolkit treats a mask that is one pixel high or wide as
absent, and decides that before the ignored pixels are cleared.
"""

from functools import partial
from math import nan, sqrt

import numpy as np

from vosboard.masks.mask import Mask
from vosboard.metrics.base import BoolArray, FloatArray, Metric, Pair, Series
from vosboard.metrics.boundary import adaptive_f
from vosboard.metrics.geometry import get_bounding_box
from vosboard.metrics.region import count_intersection
from vosboard.metrics.series import compute_mean, decay, recall

_MIN_ABSENT_FRAMES = 11

_create_metric = partial(Metric, optional=True)
_create_vots_metric = partial(
    Metric, needs=("quality", "is_visible", "is_reported"), average="sequences", optional=True
)


def _get_last_quarter_j(series: Series) -> FloatArray:
    return series["j"][3 * len(series["j"]) // 4 :]


def _average_segments(series: Series, is_visible: bool) -> float:
    """Average J&Ḟ in each segment of visible (or absent) frames but the first, then over those."""
    visibility = series["true_area"] > 0
    starts = np.flatnonzero(visibility[1:] != visibility[:-1]) + 1
    segments = zip(visibility[starts], np.split(series["jf_dot"], starts)[1:], strict=True)
    return compute_mean([compute_mean(values) for state, values in segments if state == is_visible])


def _create_group_metric(metric_id: str, group: str) -> Metric:
    return _create_metric(
        f"{metric_id}_{group}",
        f"{metric_id.upper()} {group}",
        f"{metric_id.upper()} of the objects that the benchmark counts as {group}.",
        summary=lambda series: compute_mean(series[metric_id]) if series.group == group else nan,
        needs=(metric_id,),
    )


def _get_vots_box(mask: Mask) -> tuple[int, int, int, int]:
    """Return the bounding box. The toolkit gives an empty mask that of the pixel at the origin."""
    return get_bounding_box(mask) if mask.area else (0, 0, 1, 1)


def _is_present(*masks: Mask) -> bool:
    """Return whether the box around all `masks` is over one pixel high and wide."""
    tops, lefts, bottoms, rights = zip(*map(_get_vots_box, masks), strict=True)
    return bool(max(bottoms) - min(tops) > 1 and max(rights) - min(lefts) > 1)


def _compute_vots_overlap(pair: Pair) -> float:
    if not _is_present(pair.raw_truth, pair.raw_estimate):
        return 1.0  # Both are empty, or lie within one row or one column.
    intersection = count_intersection(pair.truth, pair.estimate)
    return intersection / (pair.truth.area + pair.estimate.area - intersection or 1)


def _is_tracked(series: Series) -> BoolArray:
    return (series["is_visible"] > 0) & (series["quality"] > 0)


def _compute_accuracy(series: Series) -> float:
    # The toolkit counts the prompt's frame too, with its overlap of 0.
    is_prompt = np.isin(series.frame_indices, series.prompts) & (series["is_visible"] > 0)
    is_counted = _is_tracked(series) | is_prompt
    return compute_mean(series["quality"][is_counted]) if is_counted.any() else 0.0


def _compute_failure_rate(series: Series, is_reported: bool) -> float:
    is_failure = ~_is_tracked(series) & (series["is_reported"] == is_reported)
    return compute_mean(is_failure[series["is_visible"] > 0])


def _compute_absence_detection(series: Series) -> float:
    is_reported = series["is_reported"][series["is_visible"] == 0]
    return compute_mean(is_reported == 0) if len(is_reported) >= _MIN_ABSENT_FRAMES else nan


METRICS = (
    _create_metric(
        "j_last",
        "J last",
        "Mean J in the last quarter of an object's frames.",
        summary=lambda series: compute_mean(_get_last_quarter_j(series)),
        needs=("j",),
    ),
    _create_metric(
        "j_last_recall",
        "J last recall",
        "Share of the last quarter of an object's frames with J above 0.5.",
        summary=lambda series: recall(_get_last_quarter_j(series)),
        needs=("j",),
    ),
    _create_metric(
        "j_last_decay",
        "J last decay",
        "The decay of J within the last quarter of an object's frames.",
        better="lower",
        range=(-1, 1),
        summary=lambda series: decay(_get_last_quarter_j(series)),
        needs=("j",),
    ),
    _create_metric(
        "jf_dot",
        "J&Ḟ",
        "Mean of J and Ḟ.",
        from_series=lambda series: (series["j"] + series["f_dot"]) / 2,
        needs=("j", "f_dot"),
    ),
    _create_metric(
        "f_dot",
        "Ḟ",
        "Boundary accuracy with a tolerance that shrinks for small objects.",
        measure=adaptive_f,
    ),
    _create_metric(
        "jf_disappear",
        "J&Ḟ disappear",
        "J&Ḟ while an object is gone, with each disappearance counted once.",
        summary=lambda series: _average_segments(series, is_visible=False),
        needs=("jf_dot", "true_area"),
    ),
    _create_metric(
        "jf_reappear",
        "J&Ḟ reappear",
        "J&Ḟ after an object has come back, with each reappearance counted once.",
        summary=lambda series: _average_segments(series, is_visible=True),
        needs=("jf_dot", "true_area"),
    ),
    _create_metric(
        "v",
        "V",
        "The standard deviation of J&F over an object's frames.",
        better="lower",
        # LVOS rounds the variance before it takes the square root.
        summary=lambda series: sqrt(np.round(np.var(series["jf"]), 4)),
        needs=("jf",),
    ),
    _create_metric(
        "g",
        "G",
        "Mean of J and F over the seen objects and over the unseen ones.",
        summary=lambda series: compute_mean(series["jf"]) if series.group else nan,
        needs=("jf",),
        average="groups",
    ),
    *(
        _create_group_metric(metric_id, group)
        for metric_id in ("j", "f")
        for group in ("seen", "unseen")
    ),
    Metric("is_visible", measure_pair=lambda pair: _is_present(pair.raw_truth), hidden=True),
    Metric("is_reported", measure_pair=lambda pair: _is_present(pair.raw_estimate), hidden=True),
    _create_vots_metric(
        "quality",
        "Q",
        "Tracking quality: the mean overlap, which is 1 where an absence is rightly reported.",
        measure_pair=_compute_vots_overlap,
        needs=(),
    ),
    _create_vots_metric(
        "accuracy",
        "A",
        "Mean overlap on the frames where the object is visible and tracked, or 0 if it never is.",
        summary=_compute_accuracy,
    ),
    _create_vots_metric(
        "robustness",
        "R",
        "Share of the frames where the object is visible in which it is tracked.",
        summary=lambda series: compute_mean(_is_tracked(series)[series["is_visible"] > 0]),
    ),
    _create_vots_metric(
        "nre",
        "NRE",
        "Not-reported error: share of the visible frames in which the object is called absent.",
        better="lower",
        summary=lambda series: _compute_failure_rate(series, is_reported=False),
    ),
    _create_vots_metric(
        "dre",
        "DRE",
        "Drift-rate error: share of the visible frames in which the mask is somewhere else.",
        better="lower",
        summary=lambda series: _compute_failure_rate(series, is_reported=True),
    ),
    _create_vots_metric(
        "adq",
        "ADQ",
        "Absence-detection quality: share of absent frames reported so, if there are over 10.",
        summary=_compute_absence_detection,
    ),
)
