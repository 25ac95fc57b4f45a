import numpy as np
import pytest

import oracles
from assertions import expect_error
from vosboard import metrics
from vosboard.masks.mask import Mask

SMALL_SHAPES = [(1, 1), (1, 70), (70, 1), (2, 2), (9, 31)]
SMALL_SHAPES += [(13, width) for width in (63, 64, 65, 127, 128, 129, 192)]


def create_random_pairs(shape, count):
    rng = np.random.default_rng(shape)
    return [
        (oracles.create_random_mask(rng, shape), oracles.create_random_mask(rng, shape))
        for _ in range(count)
    ]


@pytest.mark.parametrize("shape", SMALL_SHAPES, ids=str)
def test_metrics_match_oracles_on_small_frames(shape):
    for truth, estimate in create_random_pairs(shape, 40):
        assert metrics.jaccard(truth, estimate) == oracles.jaccard(truth, estimate)
        assert metrics.pixel_error(truth, estimate) == (truth ^ estimate).sum()
        assert metrics.boundary_f(truth, estimate) == oracles.boundary_f(truth, estimate)
        assert metrics.misclassification_penalty(
            truth, estimate
        ) == oracles.misclassification_penalty(truth, estimate)


@pytest.mark.parametrize("shape", [(240, 427), (1, 9000), (9000, 2), (40, 8300)], ids=str)
def test_boundary_f_with_wide_tolerances(shape):
    for truth, estimate in create_random_pairs(shape, 12):
        assert metrics.boundary_f(truth, estimate) == oracles.boundary_f(truth, estimate)


@pytest.mark.parametrize("shift", [(0, 36), (0, 37), (25, 26), (36, 1), (-30, -20)], ids=str)
def test_boundary_f_at_the_edge_of_the_4k_tolerance(shift):
    truth = np.zeros((2160, 3840), bool)
    truth[1000:1003, 1918:1921] = truth[:50, 3800:] = True
    estimate = np.roll(truth, shift, (0, 1))
    assert metrics.boundary_f(truth, estimate) == oracles.boundary_f(truth, estimate)


def test_boundary_f_of_two_pixels_at_every_offset():
    truth = np.zeros((200, 200), bool)
    truth[100, 63] = True
    for shift in np.ndindex(13, 13):
        estimate = np.roll(truth, np.subtract(shift, 6), (0, 1))
        assert metrics.boundary_f(truth, estimate) == oracles.boundary_f(truth, estimate)


def test_chamfer_weights_fit_in_the_largest_frame():
    truth = np.zeros((2, 12_288), bool)
    truth[0, 0] = True
    estimate = truth[::-1, ::-1]
    expected = oracles.misclassification_penalty(truth, estimate)
    assert metrics.misclassification_penalty(truth, estimate) == expected


@pytest.mark.parametrize("shape", SMALL_SHAPES, ids=str)
def test_set_operations_and_centroids(shape):
    for first, second in create_random_pairs(shape, 20):
        assert (
            (Mask.from_array(first) | Mask.from_array(second)).to_array() == first | second
        ).all()
        assert (
            (Mask.from_array(first) - Mask.from_array(second)).to_array() == first & ~second
        ).all()
        if first.any():
            assert metrics.centroid(first) == pytest.approx(np.argwhere(first).mean(0)[::-1])


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 255, 256, 257, 1000])
def test_decay_for_any_length(count):
    values = np.random.default_rng(count).random(count)
    edges = [int(1 + k * (count - 1) / 4 + 0.5) for k in range(5)]
    expected = values[edges[0] - 1 : edges[1]].mean() - values[edges[3] - 1 : edges[4]].mean()
    assert metrics.decay(values) == pytest.approx(expected)


def test_recall_threshold_is_exclusive():
    assert metrics.recall([0.5, 0.51, 0.2, 1]) == 0.5


def test_area_under_the_overlap_plot_is_the_mean_overlap():
    overlaps = np.random.default_rng(0).random(50)
    curve = metrics.overlap_curve(overlaps, np.linspace(0, 1, 100_001))
    assert curve.mean() == pytest.approx(overlaps.mean(), abs=1e-4)


def test_motion_penalty():
    true, estimated = [[0, 0], [3, 4], [1, 0], [0, 0]], [[0, 0], [3, 4], [-1, 0], [0, 2]]
    assert metrics.motion_penalty(true, estimated).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("truth", "estimate", "code", "expected_text"),
    [
        (np.ones((3, 4)), np.ones((2, 5)), "wrong_size", r"5x2.*4x3"),
        (np.ones((2, 3, 4)), np.ones((2, 3, 4)), "invalid_shape", r"\(2, 3, 4\)"),
        (np.ones((2, 2)), np.full((2, 2), 0.1), "soft_masks", r"mask > 0\.5"),
    ],
)
def test_invalid_arrays_raise_errors_with_details(truth, estimate, code, expected_text):
    with expect_error(code, match=expected_text):
        metrics.jaccard(truth, estimate)
