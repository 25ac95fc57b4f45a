import numpy as np
import pytest

import cause_oracles
import oracles
from vosboard import Mask
from vosboard.metrics.base import Pair
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.metrics.error_analysis import CAUSES


def compute_causes(truth, estimate, other_truths=(), other_estimates=()):
    """Return each cause's pixel count over the union. The other objects may overlap these."""
    truths = dict(enumerate(map(Mask.from_array, [truth, *other_truths]), 1))
    estimates = dict(enumerate(map(Mask.from_array, [estimate, *other_estimates]), 1))
    pair = Pair(truths[1], estimates[1], 1, 1, truths, estimates, None, estimates[1], {}, {})
    metrics, union = BUILTIN_METRICS.get_dependencies(CAUSES), (truth | estimate).sum() or 1
    return {cause: metrics[f"pixel_count_{cause}"].measure_pair(pair) / union for cause in CAUSES}


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (24, 36), (40, 260), (300, 310), (30, 1100)])
def test_causes_match_oracle_and_sum_to_lost_j(shape):
    rng, observed_causes = np.random.default_rng(shape), set()
    for _ in range(40):
        truth, estimate, *others = (oracles.create_random_mask(rng, shape) for _ in range(6))
        if rng.integers(2):
            estimate = np.roll(truth, rng.integers(-6, 7, 2), (0, 1)) ^ (estimate & others[0])
        others = others[: rng.integers(3)], others[2 : rng.integers(2, 5)]
        fractions = compute_causes(truth, estimate, *others)
        assert fractions == cause_oracles.compute_causes(truth, estimate, *others)
        assert sum(fractions.values()) == pytest.approx(1 - oracles.jaccard(truth, estimate))
        observed_causes |= {cause for cause, fraction in fractions.items() if fraction}
    assert len(observed_causes) >= 5


@pytest.mark.parametrize(
    ("true_row", "estimated_row", "pixel_counts"),
    [
        ("##....", "###...", {"edge": 1}),
        ("......", "##....", {"ghost": 2}),
        ("#.....", "####..", {"edge": 1, "spill": 2}),
        ("#.....", "#..##.", {"stray": 2}),
        ("##....", "....#.", {"lost": 2, "stray": 1}),
        ("####..", "#.....", {"edge": 1, "part": 2}),
        ("......", "......", {}),
    ],
)
def test_cause_pixel_counts(true_row, estimated_row, pixel_counts):
    truth, estimate = (np.array([list(row)]) == "#" for row in (true_row, estimated_row))
    union = (truth | estimate).sum() or 1
    expected = {cause: pixel_counts.get(cause, 0) / union for cause in CAUSES}
    assert compute_causes(truth, estimate) == expected
