"""Aggregation over sequences: each sequence has a state, and states merge into a score.

A metric with `compute_state` defines its state. A sequence that a method lacks has the empty one.

Every other metric is a weighted mean, whose state is a value and a weight in each stratum. There
is one stratum, unless the score is the unweighted mean of several means, such as those of seen and
of unseen objects. These states are stacked in arrays, since a large board has millions of them.
"""

from collections.abc import Sequence
from math import nan

import numpy as np

from vosboard.errors import VosboardError
from vosboard.metrics.base import FloatArray, Metric
from vosboard.metrics.base import State as State
from vosboard.metrics.series import compute_mean, compute_weighted_mean


def compute_score(metric: Metric, states: Sequence[State]) -> float:
    """Return the score of the sequences with these `states`, each of which counts once."""
    return float(resample_scores(metric, states, np.ones((1, len(states))))[0])


def resample_scores(metric: Metric, states: Sequence[State], weights: FloatArray) -> FloatArray:
    """Return one score for each row of `weights`, which has shape (resamples, len(states)).

    A weight is how often a sequence counts: a bootstrap draw's count, or 0 to exclude it.
    """
    assert metric.finalize
    merged_states = _merge_resamples(metric, states, weights)
    return np.array([metric.finalize(state) if state else nan for state in merged_states])


def merge_states(metric: Metric, states: Sequence[State]) -> State:
    """Return one state of a metric with `compute_state`, in which each of `states` counts once."""
    return _merge_resamples(metric, states, np.ones((1, len(states))))[0]


def compute_stratified_mean(values: FloatArray, weights: FloatArray) -> float:
    """Return the exact score of mean states that are stacked as (strata, sequences).

    >>> compute_stratified_mean(np.array([[1, 0.5]]), np.array([[3, 1]]))
    0.875
    """
    return compute_mean(list(map(compute_weighted_mean, values, weights, strict=True)))


def compute_mean_terms(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return what each sequence adds to the numerator and to the denominator of each mean.

    Mean states stacked as (strata, ..., sequences) give terms of shape (2, strata, ..., sequences).
    """
    weights = np.where(np.isnan(values), 0.0, weights)
    return np.stack([np.nan_to_num(values) * weights, weights])


def resample_mean_terms(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """Return `resample_scores` from `compute_mean_terms`, with shape (..., resamples)."""
    # Unlike a matrix product, einsum sums in an order that the number of threads doesn't change.
    return finalize_mean_terms(np.einsum("...s,rs->...r", terms, weights))


def finalize_mean_terms(sums: FloatArray) -> FloatArray:
    """Return scores from terms summed over sequences, (2, strata, ...), without empty strata."""
    is_defined = sums[1] > 0
    means = np.divide(sums[0], sums[1], out=np.zeros(is_defined.shape), where=is_defined)
    stratum_counts = is_defined.sum(axis=0)
    scores: FloatArray = means.sum(axis=0) / np.where(stratum_counts > 0, stratum_counts, nan)
    return scores


def _merge_resamples(metric: Metric, states: Sequence[State], weights: FloatArray) -> list[State]:
    """Return the merged state for each row of `weights`: `{}` if no sequence counts in it."""
    is_counted = (weights > 0) & np.array([bool(state) for state in states], bool)
    if metric.merge:
        return [
            metric.merge([states[index] for index in indices.tolist()], row[indices])
            if len(indices)
            else {}
            for row, indices in zip(weights, map(np.flatnonzero, is_counted), strict=True)
        ]
    merged_states: list[dict[str, FloatArray]] = [{} for _ in weights]
    for key in dict.fromkeys(key for state in states for key in state):
        indices = [index for index, state in enumerate(states) if key in state]
        arrays = [states[index][key] for index in indices]
        if len(shapes := {np.shape(array) for array in arrays}) > 1:
            raise VosboardError(
                f"The states of the metric '{metric.id}' can't be summed: '{key}' has the shapes "
                f"{sorted(shapes)}. Use one shape, or give the metric a `merge` function.",
                code="metric_failed",
            )
        sums = np.einsum("s...,rs->r...", np.array(arrays), weights[:, indices])
        for row in np.flatnonzero(is_counted[:, indices].any(axis=1)):
            merged_states[row][key] = sums[row]
    return list(merged_states)
