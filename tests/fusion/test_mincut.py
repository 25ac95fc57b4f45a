from itertools import combinations, product

import numpy as np
import pytest

from vosboard.fusion.aggregation.mincut import find_minimum_cut


@pytest.mark.parametrize("seed", range(25))
def test_minimum_cut_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    node_count = rng.integers(2, 10)
    pairs = np.array(list(combinations(range(node_count), 2)), np.int32)
    pairs = pairs[rng.random(len(pairs)) < 0.5]
    gains, penalties = rng.normal(size=node_count), rng.uniform(0, 0.6, len(pairs))

    def compute_energy(labels):
        cut_cost = sum(
            penalty
            for (first, second), penalty in zip(pairs, penalties, strict=True)
            if labels[first] != labels[second]
        )
        return cut_cost - np.dot(gains, labels)

    expected = min(product([False, True], repeat=node_count), key=compute_energy)
    assert find_minimum_cut(gains, pairs, penalties).tolist() == list(expected)


def test_tie_resolves_to_background():
    pairs = np.array([[0, 1]], np.int32)
    assert not find_minimum_cut(np.zeros(3), pairs, np.ones(1)).any()
