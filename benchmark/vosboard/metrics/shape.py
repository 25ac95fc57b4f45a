"""Erdem and Sankur's shape penalty, DS: the distance between turning angle functions.

Points are complex numbers x + iy with y down, so a contour runs clockwise on screen. It follows the
edges between pixels, so that even one pixel or one line has a contour.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vosboard.errors import require_known
from vosboard.jit import fastmath_kernel, kernel
from vosboard.masks.mask import Mask, MaskLike, cache_on_mask, to_mask_pair
from vosboard.masks.rle import Runs, compute_column_range
from vosboard.metrics.base import FloatArray
from vosboard.metrics.geometry import label_components
from vosboard.metrics.penalties import create_spatial_penalty_metric

type Sampling = Literal["arc", "polar"]
type Points = NDArray[np.complex128]
type Signature = tuple[FloatArray, float, float]
"""The turning angle function minus its linear trend and its mean; that mean; the RMS radius."""

_SAMPLE_COUNT, _CONTOUR_POINT_COUNT = 256, 1024


class ShapeMatch(NamedTuple):
    penalty: float
    """DS, from 0 to 1."""
    rotation: float
    """Degrees from the truth to the estimate, counterclockwise on screen, from -180 to 180."""
    scale: float
    """The estimate's size over the truth's."""


def match_shapes(truth: MaskLike, estimate: MaskLike, sampling: Sampling = "arc") -> ShapeMatch:
    """Align the contours of two masks' largest components. All NaN if either mask is empty.

    `sampling="polar"` samples at equal angles around the center, as the paper does for convex
    shapes, and `"arc"` at equal distances along the contour.
    """
    require_known("sampling", sampling, ("arc", "polar"))
    truth, estimate = to_mask_pair(truth, estimate)
    if not (truth.area and estimate.area):
        return ShapeMatch(math.nan, math.nan, math.nan)
    get_signature = _get_arc_signature if sampling == "arc" else _get_polar_signature
    true_angles, true_mean, true_radius = get_signature(truth)
    angles, mean, radius = get_signature(estimate)
    distance, shift, offset = _align_angles(true_angles, angles)
    clockwise_angle = offset + mean - true_mean + math.tau * shift / _SAMPLE_COUNT
    rotation = math.degrees(math.remainder(-clockwise_angle, math.tau))
    return ShapeMatch(min(distance / math.tau, 1.0), rotation, radius / true_radius)


def shape_penalty(truth: MaskLike, estimate: MaskLike, sampling: Sampling = "arc") -> float:
    """Return DS: the mean absolute difference of the aligned turning angle functions, over 2π."""
    return match_shapes(truth, estimate, sampling).penalty


METRIC = create_spatial_penalty_metric(
    "ds",
    "Shape penalty: how differently the outlines turn, whatever their place, size and angle.",
    lambda truth, estimate, shape_sampling="arc": shape_penalty(truth, estimate, shape_sampling),
    ("shape_sampling",),
)


@cache_on_mask
def _get_arc_signature(mask: Mask) -> Signature:
    return _compute_signature(resample_polygon(compute_smooth_contour(mask.runs), _SAMPLE_COUNT)[0])


@cache_on_mask
def _get_polar_signature(mask: Mask) -> Signature:
    points = compute_smooth_contour(mask.runs)
    points -= points.mean()
    directions = np.arange(_SAMPLE_COUNT) * math.tau / _SAMPLE_COUNT
    radii = np.interp(directions, np.angle(points), np.abs(points), period=math.tau)
    return _compute_signature(radii * np.exp(1j * directions))


@kernel
def _compute_signature(points: Points) -> Signature:
    turns = np.empty(_SAMPLE_COUNT)
    total_turn, center = 0.0, 0j
    for index in range(_SAMPLE_COUNT):
        previous_edge = points[index] - points[index - 1]
        turn = (points[(index + 1) % _SAMPLE_COUNT] - points[index]) * previous_edge.conjugate()
        turns[index] = math.atan2(turn.imag, turn.real)
        total_turn += turns[index]
        center += points[index] / _SAMPLE_COUNT
    # Smoothing can make a thin protrusion intersect itself. Its sharp turn then has the wrong sign.
    while abs(total_turn - math.tau) > math.pi:
        excess = math.copysign(math.tau, total_turn - math.tau)
        turns[_find_minimum(turns, -excess)] -= excess
        total_turn -= excess

    angles = np.empty(_SAMPLE_COUNT)
    first_edge = points[0] - points[-1]
    angle = math.atan2(first_edge.imag, first_edge.real)
    mean = squared_radius_sum = 0.0
    for index in range(_SAMPLE_COUNT):
        angle += turns[index] - math.tau / _SAMPLE_COUNT
        angles[index] = angle
        mean += angle / _SAMPLE_COUNT
        offset = points[index] - center
        squared_radius_sum += offset.real * offset.real + offset.imag * offset.imag
    for index in range(_SAMPLE_COUNT):
        angles[index] -= mean
    return angles, mean, math.sqrt(squared_radius_sum / _SAMPLE_COUNT)


@kernel
def _find_minimum(values: FloatArray, factor: float) -> int:
    """Return the first index at which `values * factor` is least. `np.argmin` compiles slowly."""
    best_index = 0
    for index in range(len(values)):
        if values[index] * factor < values[best_index] * factor:
            best_index = index
    return best_index


@kernel
def _align_angles(truth: FloatArray, estimate: FloatArray) -> tuple[float, int, float]:
    """Return the least mean absolute difference over all shifts and offsets, and those two.

    Shifts are tried in the order of a lower bound, which excludes most of them.
    """
    repeated = np.empty(2 * _SAMPLE_COUNT)
    for index in range(2 * _SAMPLE_COUNT):
        repeated[index] = estimate[index % _SAMPLE_COUNT]
    bounds = _compute_lower_bounds(truth, repeated)
    differences = np.empty(_SAMPLE_COUNT)
    best = (math.inf, 0, 0.0)
    shift = _find_minimum(bounds, 1.0)
    while bounds[shift] < best[0] + 1e-9:
        bounds[shift] = math.inf
        for index in range(_SAMPLE_COUNT):
            differences[index] = repeated[shift + index] - truth[index]
        offset = _select_median(differences)
        distance = 0.0
        for difference in differences:
            distance += abs(difference - offset) / _SAMPLE_COUNT
        if distance < best[0]:
            best = (distance, shift, float(offset))
        shift = _find_minimum(bounds, 1.0)
    return best


@kernel
def _select_median(values: FloatArray) -> float:
    """Return the median of an even number of `values`, by quickselect, which reorders them.

    `np.median` would take longer to compile than all the rest of the shape penalty.
    """
    middle = len(values) // 2
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < middle:
            low = left
        if middle < left:
            high = right
    return float((values[_find_minimum(values[:middle], -1.0)] + values[middle]) / 2)


@fastmath_kernel
def _compute_lower_bounds(truth: FloatArray, repeated_estimate: FloatArray) -> FloatArray:
    """Return, for each shift, a lower bound of the mean absolute difference at any offset.

    The differences have mean 0, so each sign holds half of their absolute sum. An offset toward
    the majority sign can remove no more of that half than the minority sign gains.
    """
    bounds = np.empty(_SAMPLE_COUNT)
    for shift in range(_SAMPLE_COUNT):
        shifted = repeated_estimate[shift:]
        total = positive_count = 0.0
        for index in range(_SAMPLE_COUNT):
            difference = shifted[index] - truth[index]
            total += abs(difference)
            positive_count += 1.0 if difference > 0 else 0.0
        bounds[shift] = total / (2 * max(positive_count, _SAMPLE_COUNT - positive_count))
    return bounds


@kernel
def compute_smooth_contour(runs: Runs) -> Points:
    """Return the outer contour of the largest component of `runs`, smoothed by a Gaussian.

    Its sigma is 1% of the perimeter, but at least 1.5 pixels, and at most 10% of the perimeter.
    """
    contour = _trace_contour(runs[_find_largest_component(runs) :])
    points, perimeter = resample_polygon(contour, _CONTOUR_POINT_COUNT)
    sigma = min(max(0.01, 1.5 / perimeter), 0.1) * _CONTOUR_POINT_COUNT
    radius = int(4 * sigma + 0.5)
    padded = np.empty(_CONTOUR_POINT_COUNT + 2 * radius, np.complex128)
    for index in range(len(padded)):
        padded[index] = points[(index - radius) % _CONTOUR_POINT_COUNT]
    total_weight = 0.0
    for tap in range(-radius, radius + 1):
        total_weight += math.exp(-0.5 * (tap / sigma) ** 2)
    smoothed = np.zeros(_CONTOUR_POINT_COUNT, np.complex128)
    coordinates = smoothed.view(np.float64)
    for tap in range(-radius, radius + 1):
        weight = math.exp(-0.5 * (tap / sigma) ** 2) / total_weight
        shifted = padded[radius + tap :].view(np.float64)
        for index in range(len(coordinates)):
            coordinates[index] += weight * shifted[index]
    return smoothed


@kernel
def resample_polygon(points: Points, sample_count: int) -> tuple[Points, float]:
    """Return `sample_count` equally spaced points along a closed polygon, and its perimeter."""
    edges = np.empty(len(points), np.complex128)
    lengths = np.empty(len(points))
    perimeter = 0.0
    for index in range(len(points)):
        edges[index] = edge = points[index + 1 if index + 1 < len(points) else 0] - points[index]
        lengths[index] = math.sqrt(edge.real * edge.real + edge.imag * edge.imag)
        perimeter += lengths[index]
    samples = np.empty(sample_count, np.complex128)
    index, edge_start = 0, 0.0
    for sample in range(sample_count):
        distance = perimeter * sample / sample_count
        while edge_start + lengths[index] <= distance:
            edge_start += lengths[index]
            index += 1
        samples[sample] = points[index] + edges[index] * ((distance - edge_start) / lengths[index])
    return samples, perimeter


@kernel
def _find_largest_component(runs: Runs) -> int:
    """Return the first run's index in the largest 8-connected component. The first wins ties."""
    components = label_components(runs)
    areas = np.zeros(len(runs))
    for index in range(len(runs)):
        areas[components[index]] += runs[index, 2] - runs[index, 1]
    return _find_minimum(areas, -1.0)


@kernel
def _trace_contour(runs: Runs) -> Points:
    """Return the midpoints of the pixel edges around the component of the first of `runs`."""
    left, right = compute_column_range(runs)
    top, stride = runs[0, 0], right - left + 2
    is_inside = np.zeros((runs[-1, 0] - top + 3) * stride, np.uint8)
    max_edge_count = 0
    for index in range(len(runs)):
        origin = (runs[index, 0] - top + 1) * stride + 1 - left
        is_inside[origin + runs[index, 1] : origin + runs[index, 2]] = 1
        max_edge_count += 2 * (runs[index, 2] - runs[index, 1] + 1)
    points = np.empty(max_edge_count, np.complex128)
    # Step from corner to corner. `pixel` is the object's pixel on the right of the current edge.
    pixel = stride + runs[0, 1] - left + 1
    x = y = point_count = dy = 0
    dx = 1
    while True:
        points[point_count] = complex(x + dx / 2, y + dy / 2)
        point_count += 1
        x, y = x + dx, y + dy
        if x == 0 and y == 0:
            return points[:point_count]
        ahead = pixel + dy * stride + dx
        ahead_left = ahead - dx * stride + dy
        if is_inside[ahead_left]:
            pixel, dx, dy = ahead_left, dy, -dx
        elif is_inside[ahead]:
            pixel = ahead
        else:
            dx, dy = -dy, dx
