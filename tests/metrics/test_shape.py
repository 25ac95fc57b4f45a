import math

import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import polygon2mask

import oracles
from vosboard.masks.mask import Mask
from vosboard.metrics import match_shapes, shape_penalty
from vosboard.metrics.shape import compute_smooth_contour, resample_polygon

SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
L_SHAPE = np.array([-1 - 1j, -0.2 - 1j, -0.2 + 0.3j, 0.7 + 0.3j, 0.7 + 1j, -1 + 1j])
TRIANGLE = np.array([-1 - 0.5j, 1 - 0.2j, -0.4 + 0.9j])
DISK = np.exp(1j * np.linspace(0, math.tau, 360))
ELLIPSE = DISK.real + 0.5j * DISK.imag


def draw_polygon(corners, degrees=0, scale=1.0):
    """Return a polygon about 100 pixels across, rotated counterclockwise on screen."""
    points = corners * 50 * scale * np.exp(-1j * math.radians(degrees)) + (150.3 + 150.3j)
    return polygon2mask((300, 300), np.column_stack([points.imag, points.real]))


def test_translated_copy_matches_exactly():
    match = match_shapes(draw_polygon(L_SHAPE), np.roll(draw_polygon(L_SHAPE), (17, -40), (0, 1)))
    assert match == (0, pytest.approx(0, abs=1e-9), 1)


@pytest.mark.parametrize(
    ("corners", "symmetry"), [(SQUARE, 90), (L_SHAPE, 360), (TRIANGLE, 360), (ELLIPSE, 180)]
)
@pytest.mark.parametrize(("degrees", "scale"), [(10, 1), (45, 1), (-117, 0.8), (0, 1.5), (170, 2)])
def test_rotation_and_scale_are_recovered(corners, symmetry, degrees, scale):
    match = match_shapes(draw_polygon(corners), draw_polygon(corners, degrees, scale))
    assert match.penalty < 0.02
    assert abs(math.remainder(match.rotation - degrees, symmetry)) < 3
    assert match.scale == pytest.approx(scale, rel=0.03)


def test_penalty_of_square_against_disk():
    assert shape_penalty(draw_polygon(SQUARE), draw_polygon(DISK)) == pytest.approx(
        1 / 16, abs=0.015
    )


def test_polar_sampling_of_a_convex_shape():
    match = match_shapes(draw_polygon(TRIANGLE), draw_polygon(TRIANGLE, 60, 1.4), "polar")
    assert match == (pytest.approx(0, abs=0.02), pytest.approx(60, abs=3), pytest.approx(1.4, 0.03))


def test_holes_and_smaller_components_are_ignored():
    noisy_mask = draw_polygon(L_SHAPE)
    noisy_mask[5:20, 5:20] = noisy_mask[280:, 100:140] = True
    noisy_mask[150:160, 110:120] = False
    assert shape_penalty(draw_polygon(L_SHAPE), noisy_mask) == 0


def test_penalty_is_nan_only_for_empty_masks():
    pixel, line, diagonal, empty = np.zeros((4, 300, 300), bool)
    pixel[0, 0] = line[299] = True
    np.fill_diagonal(diagonal, True)
    for mask in (pixel, line, diagonal):
        assert 0 < shape_penalty(draw_polygon(SQUARE), mask) < 0.25
    assert match_shapes(line, diagonal).scale == pytest.approx(math.sqrt(2), rel=0.01)
    assert math.isnan(shape_penalty(pixel, empty))
    assert math.isnan(shape_penalty(empty, pixel))


def compute_turning_function(mask):
    """Return it for SciPy's largest component, or None if the smooth contour intersects itself."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    largest = labels == np.bincount(labels[mask]).argmax()
    points, _ = resample_polygon(compute_smooth_contour(Mask.from_array(largest).runs), 256)
    edges = np.roll(points, -1) - points
    angles = np.unwrap(np.angle(np.append(edges, edges[0])))
    return angles[:-1] if math.isclose(angles[-1] - angles[0], math.tau) else None


def test_alignment_equals_exhaustive_search():
    rng = np.random.default_rng(3)
    comparison_count = 0
    for _ in range(150):
        masks = [oracles.create_random_mask(rng, (40, 70)) for _ in range(2)]
        if not all(mask.any() for mask in masks):
            continue
        assert 0 <= shape_penalty(*masks) <= 1
        true, estimated = map(compute_turning_function, masks)
        if true is not None and estimated is not None:
            repeated = np.concatenate([estimated, estimated + math.tau])
            differences = np.lib.stride_tricks.sliding_window_view(repeated, 256) - true
            distances = abs(differences - np.median(differences, 1, keepdims=True)).mean(1)
            assert shape_penalty(*masks) == pytest.approx(distances.min() / math.tau, abs=1e-9)
            comparison_count += 1
    assert comparison_count > 40
