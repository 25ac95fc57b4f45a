"""Summaries of one object's values over its frames. NaN is undefined, and is excluded."""

from math import fsum, nan

import numpy as np
from numpy.typing import ArrayLike

from vosboard.metrics.base import FloatArray, Metric


def compute_mean(values: ArrayLike) -> float:
    """Return the mean of the defined `values`, summed exactly so that all machines agree."""
    series = np.asarray(values, float)
    defined_values = series[~np.isnan(series)].tolist()
    return fsum(defined_values) / len(defined_values) if defined_values else nan


def compute_weighted_mean(values: ArrayLike, weights: ArrayLike) -> float:
    """Return the weighted mean of the defined `values`, summed exactly."""
    values, weights = np.asarray(values, float), np.asarray(weights, float)
    is_counted = (weights != 0) & ~np.isnan(values)
    values, weights = values[is_counted], weights[is_counted]
    if len(values) <= 1:
        return compute_mean(values)
    return fsum((values * weights).tolist()) / fsum(weights.tolist())


def recall(values: ArrayLike) -> float:
    """Return the fraction of the defined `values` that are strictly above 0.5.

    >>> recall([1, 0.5, float("nan")])
    0.5
    """
    series = np.asarray(values, float)
    return compute_mean(series[~np.isnan(series)] > 0.5)


def decay(values: ArrayLike) -> float:
    """Return the mean of the first of four bins of `values`, minus the last's. Bins share edges.

    >>> decay([1.0, 1.0, 0.5, 0.25, 0.25])
    0.75
    """
    series = np.asarray(values, float)
    last_index = len(series) - 1
    first_bin, last_bin = series[: (last_index + 2) // 4 + 1], series[(3 * last_index + 2) // 4 :]
    return compute_mean(first_bin) - compute_mean(last_bin)


def overlap_curve(overlaps: ArrayLike, thresholds: ArrayLike) -> FloatArray:
    """Return the overlap plot: the fraction of `overlaps` above each of `thresholds`."""
    values = np.asarray(overlaps, float)
    ordered = np.sort(values[~np.isnan(values)])
    return 1 - np.searchsorted(ordered, np.asarray(thresholds, float), side="right") / len(ordered)


def create_recall_and_decay_metrics(metric_id: str, label: str) -> tuple[Metric, Metric]:
    """Return the recall and the decay of the per-frame metric with this id and `label`."""
    return (
        Metric(
            f"{metric_id}_recall",
            f"{label} recall",
            f"Share of an object's frames with {label} above 0.5.",
            summary=lambda series: recall(series[metric_id]),
            needs=(metric_id,),
        ),
        Metric(
            f"{metric_id}_decay",
            f"{label} decay",
            f"Mean {label} in the first quarter of an object's frames, less that in the last.",
            better="lower",
            range=(-1, 1),
            summary=lambda series: decay(series[metric_id]),
            needs=(metric_id,),
        ),
    )
