"""The baselines. Each propagates labels from the previous frame to the current one.

- Edge matching finds an object's edges in the next edge map, updates them and fills them in.
- Fuzzy c-means clusters pixels by color, position and motion; the last mask labels them.
- Motion clustering assigns each color region to the affine motion that best predicts its pixels.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vosboard.baselines.tracking import (
    MAX_STEP,
    BoolArray,
    DenseLabels,
    FloatArray,
    apply_morphology,
    compute_backward_flow,
    compute_color_error,
    create_pixel_grid,
    list_object_labels,
    sample_labels,
)
from vosboard.masks.mask import Rgb

_CANNY_THRESHOLDS = (60, 150)
_DISTANCE_CAP = 3.0  # pixels; hidden parts of the model shouldn't steer the match
_MAX_OUTLINE_CHANGE = 2  # pixels that an outline may change by in a frame
_MOTION_MARGIN = 2.0  # levels by which one shift must fit better than another
_GAP_RADIUS = 5


def match_edges(previous: Rgb, current: Rgb, labels: DenseLabels) -> DenseLabels:
    """Match each object's edge model by translation, then fill the edges that moved with it."""
    old_edges, edges = _detect_edges(previous), _detect_edges(current)
    distances = cv2.distanceTransform((~edges).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    capped = np.minimum(distances, _DISTANCE_CAP).astype(np.float32)
    background_error = _compute_shift_error(
        previous, current, _find_best_shift(old_edges & (labels == 0), capped)
    )
    # An edge lies between two pixels, and Canny marks either one.
    dilated_edges = apply_morphology(edges, cv2.MORPH_DILATE, 1)
    result = np.zeros_like(labels)
    for label in list_object_labels(labels):
        shift = _find_best_shift(old_edges & (labels == label), capped)
        expected = _shift_mask(labels == label, shift)
        error_reduction = background_error - _compute_shift_error(previous, current, shift)
        retained = expected & (error_reduction > -_MOTION_MARGIN)
        added = apply_morphology(expected, cv2.MORPH_DILATE, _MAX_OUTLINE_CHANGE) & (
            error_reduction > _MOTION_MARGIN
        )
        model = dilated_edges & (retained | added)
        result[_fill_edges(model) & (expected | (result == 0))] = label
    return result


def _detect_edges(frame: Rgb) -> BoolArray:
    return np.asarray(cv2.Canny(cv2.GaussianBlur(frame, (3, 3), 0), *_CANNY_THRESHOLDS), np.bool_)


def _find_best_shift(model: BoolArray, distances: FloatArray) -> tuple[int, int]:
    """Return the (x, y) that brings the model's pixels nearest to edges, on average."""
    padded = np.pad(distances, MAX_STEP, constant_values=_DISTANCE_CAP)
    totals = cv2.matchTemplate(padded, model.astype(np.float32), cv2.TM_CCORR)
    shifts = (create_pixel_grid(totals.shape) - MAX_STEP).reshape(-1, 2)
    # Rounding drops the transform's noise, so that a tie goes to the shortest shift.
    x, y = shifts[np.lexsort((np.hypot(*shifts.T), np.rint(totals).ravel()))[0]]
    return int(x), int(y)


def _compute_shift_error(previous: Rgb, current: Rgb, shift: tuple[int, int]) -> FloatArray:
    coordinates = create_pixel_grid(current.shape) - np.array(shift, np.float32)
    return np.asarray(
        cv2.blur(compute_color_error(previous, current, coordinates), (3, 3)), np.float32
    )


def _shift_mask(mask: BoolArray, shift: tuple[int, int]) -> BoolArray:
    height, width = mask.shape
    return np.pad(mask, MAX_STEP)[MAX_STEP - shift[1] :, MAX_STEP - shift[0] :][:height, :width]


def _fill_edges(model: BoolArray) -> BoolArray:
    """Return the pixels that have model pixels on all four sides, once small gaps are closed."""
    closed = apply_morphology(model, cv2.MORPH_CLOSE, _GAP_RADIUS)
    inside = np.ones_like(closed)
    for axis in (0, 1):
        inside &= np.logical_or.accumulate(closed, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(closed, axis), axis), axis)
    return apply_morphology(inside, cv2.MORPH_OPEN, 1)


_CLUSTERS_PER_CLASS = 24  # for the object, and as many for its surroundings
_ITERATIONS = 4
_BAND_WIDTH = 6  # pixels around the expected object that are clustered with it
_MAX_CLUSTERING_SAMPLES = 3000
_MIN_COMPONENT_FRACTION = (
    0.02  # of the object's area; smaller parts would seed clusters on the background
)

# The differences that count as one unit of distance.
_COLOR_UNIT = 20.0  # 8-bit CIELAB levels
_POSITION_UNIT = 0.25  # of the square root of the object's area
_FLOW_UNIT = 1.5  # pixels per frame


def cluster_fuzzy_c_means(previous: Rgb, current: Rgb, labels: DenseLabels) -> DenseLabels:
    """Give each pixel to the object whose clusters hold more than half of its membership."""
    grid, flow = create_pixel_grid(labels.shape), compute_backward_flow(previous, current)
    propagated = sample_labels(labels, grid + flow)
    color = np.asarray(cv2.cvtColor(current, cv2.COLOR_RGB2Lab), np.float32) / _COLOR_UNIT
    result, best_membership = np.zeros_like(labels), np.full(labels.shape, 0.5, np.float32)
    for label in list_object_labels(propagated):
        expected = propagated == label
        region = apply_morphology(expected, cv2.MORPH_DILATE, _BAND_WIDTH)
        positions = grid[region] / (_POSITION_UNIT * float(np.sqrt(expected.sum())))
        features = np.hstack([color[region], positions, flow[region] / _FLOW_UNIT])
        membership = np.zeros_like(best_membership)
        membership[region] = _compute_object_membership(features, expected[region])
        smooth = np.asarray(cv2.GaussianBlur(membership, (3, 3), 0), np.float32)
        assigned = _remove_small_components(
            smooth > best_membership, _MIN_COMPONENT_FRACTION * int(expected.sum())
        )
        result[assigned], best_membership[assigned] = label, smooth[assigned]
    return result


def compute_memberships(features: FloatArray, centers: FloatArray) -> FloatArray:
    """Return (points, clusters), in rows that sum to 1. The fuzziness exponent is the usual 2."""
    squared = sum(
        (values[:, None] - means) ** 2 for values, means in zip(features.T, centers.T, strict=True)
    )
    inverse_distances = 1 / np.maximum(squared, 1e-4)
    return np.asarray(inverse_distances / inverse_distances.sum(axis=1, keepdims=True), np.float32)


def update_centers(features: FloatArray, centers: FloatArray, iterations: int) -> FloatArray:
    """Return the centers after `iterations` of Bezdek's updates."""
    for _ in range(iterations):
        weights = compute_memberships(features, centers) ** 2
        # Not `@`: its threads would compete with other workers, and may change the sums' order.
        centers = np.einsum("pc,pf->cf", weights / weights.sum(axis=0), features)
    return centers


def _compute_object_membership(features: FloatArray, expected: BoolArray) -> FloatArray:
    """Return each pixel's membership in the clusters that lie mostly on the expected object."""
    seeds = np.vstack(
        [_sample_evenly(features[pixels], _CLUSTERS_PER_CLASS) for pixels in (expected, ~expected)]
    )
    centers = update_centers(_sample_evenly(features, _MAX_CLUSTERING_SAMPLES), seeds, _ITERATIONS)
    weights = compute_memberships(features, centers) ** 2
    is_object_cluster = weights[expected].sum(axis=0) > weights[~expected].sum(axis=0)
    return np.asarray(weights[:, is_object_cluster].sum(axis=1) / weights.sum(axis=1), np.float32)


def _remove_small_components(mask: BoolArray, min_area: float) -> BoolArray:
    components = np.asarray(cv2.connectedComponents(mask.astype(np.uint8))[1], np.int32)
    return np.asarray(mask & (np.bincount(components.ravel()) >= min_area)[components])


def _sample_evenly(rows: FloatArray, max_count: int) -> FloatArray:
    return rows.take(
        np.linspace(0, len(rows) - 1, min(max_count, len(rows)), dtype=np.intp), axis=0
    )


_MOTION_ITERATIONS = 2
_REGION_SPACING = 3
_MAX_AFFINE_SAMPLES = 1000
_FIT_TOLERANCE = 0.5  # pixels
_MAX_COLOR_ERROR = 30.0  # levels; newly uncovered pixels fit no motion, and shouldn't pick one
_SWITCH_COST = 10.0  # levels; breaks ties in flat regions, which fit every motion


def cluster_motion(previous: Rgb, current: Rgb, labels: DenseLabels) -> DenseLabels:
    """Alternate between fitting a motion to each cluster and reassigning the regions."""
    grid = create_pixel_grid(labels.shape)
    origins = grid + compute_backward_flow(previous, current)
    regions = _segment_colors(current)
    clusters = sample_labels(labels, origins)
    for _ in range(_MOTION_ITERATIONS):
        present_labels = np.unique(clusters)
        costs = []
        for label in present_labels:
            members = clusters == label
            motion = _fit_affine(grid[members], origins[members])
            coordinates = np.asarray(cv2.transform(grid, motion), np.float32)
            cost = np.minimum(compute_color_error(previous, current, coordinates), _MAX_COLOR_ERROR)
            cost += _SWITCH_COST * (sample_labels(labels, coordinates) != label)
            costs.append(np.bincount(regions.ravel(), cost.ravel()))
        clusters = present_labels[np.argmin(costs, axis=0)][regions]
    return clusters


def _fit_affine(points: FloatArray, origins: FloatArray) -> NDArray[np.float64]:
    """Return the 2x3 map that most points follow, or their median shift if RANSAC finds none."""
    stride = len(points) // _MAX_AFFINE_SAMPLES + 1
    points, origins = points[::stride].copy(), origins[::stride].copy()
    if len(points) > 3:
        # OpenCV's RANSAC always starts from the same seed.
        motion, _ = cv2.estimateAffine2D(points, origins, ransacReprojThreshold=_FIT_TOLERANCE)
        if motion is not None and np.isfinite(motion).all():
            return np.asarray(motion, np.float64)
    return np.column_stack([np.eye(2), np.median(origins - points, axis=0)])


def _segment_colors(frame: Rgb) -> NDArray[np.int32]:
    """Return small regions of uniform color, grown by watershed from a grid of seeds."""
    # OpenCV excludes the outermost pixels, so pad.
    padded = np.pad(frame, ((1, 1), (1, 1), (0, 0)), "edge")
    regions = np.zeros(padded.shape[:2], np.int32)
    seeds = regions[1:-1:_REGION_SPACING, 1:-1:_REGION_SPACING]
    seeds[:] = np.arange(1, seeds.size + 1).reshape(seeds.shape)
    cv2.watershed(padded, regions)
    # It also leaves lines between regions: each such pixel joins its most similar neighbor.
    rows, columns = np.nonzero(regions[1:-1, 1:-1] <= 0)
    neighbors = (rows + np.repeat([0, 1, 2], 3)[:, None], columns + np.tile([0, 1, 2], 3)[:, None])
    color_distances = np.abs(padded[neighbors].astype(np.int16) - frame[rows, columns]).sum(axis=2)
    nearest = np.where(regions[neighbors] > 0, color_distances, np.inf).argmin(axis=0)
    regions[rows + 1, columns + 1] = regions[neighbors][nearest, np.arange(len(rows))]
    return regions[1:-1, 1:-1].clip(0)


PROPAGATORS = {
    "motion-clustering": cluster_motion,
    "edge-matching": match_edges,
    "fuzzy-c-means": cluster_fuzzy_c_means,
}
"""By the value of `baseline` in submission.yaml."""
