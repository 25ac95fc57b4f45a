from collections import Counter

import numpy as np
import pytest

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.runner import fuse_arrays
from vosboard.fusion.voting import compute_majority


@pytest.mark.parametrize("input_count", range(1, 8))
def test_majority_equals_per_pixel_count(input_count):
    masks = (
        np.random.default_rng(input_count)
        .choice([0, 1, 2, 700], (input_count, 9, 11))
        .astype(np.uint16)
    )
    majority = compute_majority(list(masks), (9, 11))
    for y, x in np.ndindex(9, 11):
        label, vote_count = Counter(masks[:, y, x]).most_common(1)[0]
        assert majority[y, x] == (label if 2 * vote_count > input_count else 0)


def test_input_does_not_vote_on_missing_frame():
    full, empty = np.ones((2, 2), np.uint8), np.zeros((2, 2), np.uint8)
    inputs = [[full, full, None], [None, empty, None], [None, empty, None]]
    fused = fuse_arrays(inputs, None, FusionSettings(method="vote"))
    assert [mask.sum() for mask in fused] == [4, 0, 0]
