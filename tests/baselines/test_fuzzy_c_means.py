import numpy as np
import pytest

from vosboard.baselines.methods import compute_memberships, update_centers


def test_membership_falls_with_the_square_of_distance():
    points, centers = np.float32([[1, 0], [0, 0]]), np.float32([[0, 0], [3, 0]])
    assert compute_memberships(points, centers) == pytest.approx(
        np.array([[0.8, 0.2], [1, 0]]), abs=1e-4
    )


def test_centers_converge_to_separate_clusters():
    means = np.float32([[0, 0], [20, 10]])
    points = means.repeat(300, axis=0) + np.random.default_rng(0).normal(size=(600, 2))
    centers = update_centers(points.astype(np.float32), np.float32([[6, 6], [9, 6]]), iterations=10)
    assert centers == pytest.approx(means, abs=0.2)
