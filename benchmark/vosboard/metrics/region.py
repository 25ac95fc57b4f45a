"""J, and the other metrics that count pixels."""

from math import inf

from vosboard.masks.mask import Mask, MaskLike, to_mask_pair
from vosboard.masks.rle import compute_intersection_area
from vosboard.metrics.base import Metric, Series
from vosboard.metrics.series import compute_mean, create_recall_and_decay_metrics

IOU_ID = "j"
"""The id of the metric that scoring reads for its notes on suspicious input."""


def count_intersection(truth: Mask, estimate: Mask) -> int:
    return compute_intersection_area(truth.runs, estimate.runs)


def jaccard(truth: MaskLike, estimate: MaskLike, *, j_smoothing: int = 0) -> float:
    """Return J: intersection over union, and 1 if both masks are empty (Perazzi et al., 2016).

    `j_smoothing` pixels are added to both counts; MOSEv2 adds 1.
    """
    truth, estimate = to_mask_pair(truth, estimate)
    intersection = count_intersection(truth, estimate)
    union = truth.area + estimate.area - intersection + j_smoothing
    return (intersection + j_smoothing) / union if union else 1.0


def pixel_error(truth: MaskLike, estimate: MaskLike) -> float:
    """Return the number of pixels in exactly one of the masks (Tsai, Flagg and Rehg, 2010)."""
    truth, estimate = to_mask_pair(truth, estimate)
    return float(truth.area + estimate.area - 2 * count_intersection(truth, estimate))


def _compute_volume_j(series: Series) -> float:
    intersection = series["intersection"].sum()
    union = series["true_area"].sum() + series["estimated_area"].sum() - intersection
    return float(intersection / union) if union else 1.0


J_METRICS = (
    Metric(
        "jf",
        "J&F",
        "Mean of region similarity J and boundary accuracy F.",
        from_series=lambda series: (series["j"] + series["f"]) / 2,
        needs=("j", "f"),
    ),
    Metric(
        IOU_ID,
        "J",
        "Region similarity: intersection over union.",
        measure=jaccard,
        parameters={"measure": ("j_smoothing",)},
    ),
    *create_recall_and_decay_metrics("j", "J"),
)

AREA_METRICS = (
    Metric("intersection", measure=count_intersection, hidden=True),
    Metric("true_area", measure=lambda truth, _: truth.area, hidden=True),
    Metric("estimated_area", measure=lambda _, estimate: estimate.area, hidden=True),
    Metric(
        "j_volume",
        "J volume",
        "An object's total intersection over its total union, across frames.",
        summary=_compute_volume_j,
        needs=("intersection", "true_area", "estimated_area"),
    ),
    Metric(
        "pixel_error",
        "Pixel error",
        "Wrong pixels in a frame.",
        better="lower",
        style="count",
        range=(0, inf),
        measure=pixel_error,
        average="frames",
    ),
    Metric(
        "auc",
        "AUC",
        "Area under the overlap plot: the share of frames with J above each threshold.",
        summary=lambda series: compute_mean(series["j"]),
        needs=("j",),
        average="frames",
    ),
)
