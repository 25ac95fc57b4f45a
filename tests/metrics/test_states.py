from math import isnan, nan

import numpy as np

from assertions import expect_error
from vosboard import Metric
from vosboard.metrics.states import (
    compute_mean_terms,
    compute_score,
    compute_stratified_mean,
    resample_mean_terms,
    resample_scores,
)

WEIGHTS = np.array([[1, 1, 1], [2, 0, 1], [0, 1, 0], [0, 0, 1]], float)


def test_mean_states_average_their_defined_strata():
    values = np.array([[1, 0.5, nan], [0.5, nan, nan]])
    weights = np.array([[3, 1, 0], [1, 0, 0]], float)
    assert compute_stratified_mean(values, weights) == (3.5 / 4 + 0.5) / 2
    scores = resample_mean_terms(compute_mean_terms(values, weights), WEIGHTS)
    np.testing.assert_array_equal(scores, [(3.5 / 4 + 0.5) / 2, 0.75, 0.5, nan])
    assert isnan(compute_stratified_mean(values[:, :0], weights[:, :0]))


def test_default_merge_sums_the_keys_that_each_state_has():
    metric = Metric("macro", finalize=lambda state: np.mean([x / n for x, n in state.values()]))
    states = [{"cat": np.array([1, 2]), "dog": np.array([1, 4])}, {"cat": np.array([2, 2])}, {}]
    assert compute_score(metric, states) == (3 / 4 + 1 / 4) / 2
    np.testing.assert_array_equal(resample_scores(metric, states, WEIGHTS), [0.5, 0.375, 1, nan])


def test_custom_merge_receives_only_the_states_that_count():
    def concatenate_states(states, weights):
        return {
            "x": np.hstack([np.tile(s["x"], int(n)) for s, n in zip(states, weights, strict=True)])
        }

    states = [{"x": np.array([1, 2])}, {"x": np.array([9])}, {}]
    metric = Metric(
        "median", merge=concatenate_states, finalize=lambda state: np.median(state["x"])
    )
    np.testing.assert_array_equal(resample_scores(metric, states, WEIGHTS), [2, 1.5, 9, nan])
    with expect_error("metric_failed", match="'x'"):
        compute_score(Metric("median", finalize=len), states)
