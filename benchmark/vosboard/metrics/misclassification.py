"""Erdem and Sankur's misclassification penalty, DP.

The truth's boundary is its pixels with a 4-neighbor that is in the image and not in the truth.
A pixel's weight is its Chamfer 3-4 distance to that boundary, and 1 on it.
"""

import numpy as np
from numpy.typing import NDArray

from vosboard.jit import kernel
from vosboard.masks.mask import Mask, MaskLike, cache_on_mask, to_mask_pair
from vosboard.masks.rle import Runs, complement_runs, compute_area, intersect_runs
from vosboard.metrics.geometry import subtract_dilated
from vosboard.metrics.penalties import create_spatial_penalty_metric
from vosboard.metrics.region import pixel_error

type Weights = NDArray[np.uint16]
"""(height, width + 2). A column of `_INFINITY` on each side saves the sweeps a special case."""

_AXIAL, _DIAGONAL, _INFINITY = np.uint16(3), np.uint16(4), np.uint16(60_000)


def misclassification_penalty(truth: MaskLike, estimate: MaskLike) -> float:
    """Return DP: the weight of the wrong pixels over the weight of the frame."""
    truth, estimate = to_mask_pair(truth, estimate)
    height, width = truth.shape
    if truth.area in (0, height * width):
        return pixel_error(truth, estimate) / (height * width)
    weights, total_weight = _get_weights(truth)
    return _sum_error_weights(weights, truth.runs, estimate.runs) / total_weight


METRIC = create_spatial_penalty_metric(
    "dp",
    "Misclassification penalty: wrong pixels, weighted by distance from the true outline.",
    misclassification_penalty,
)


@cache_on_mask
def _get_weights(mask: Mask) -> tuple[Weights, int]:
    return _compute_chamfer_weights(mask.runs, *mask.shape)


@kernel
def _sum_error_weights(weights: Weights, truth: Runs, estimate: Runs) -> int:
    height, width = weights.shape[0], weights.shape[1] - 2
    total = 0
    for inside, outside in ((truth, estimate), (estimate, truth)):
        wrong = intersect_runs(inside, complement_runs(outside, height, width))
        for index in range(len(wrong)):
            total += _sum_row(weights[wrong[index, 0]][wrong[index, 1] + 1 : wrong[index, 2] + 1])
    return total


@kernel
def _sum_row(pixels: Weights) -> int:
    total = np.uint32(0)
    for index in range(len(pixels)):
        total = np.uint32(total + pixels[index])
    return int(np.int64(total))


@kernel
def _compute_chamfer_weights(runs: Runs, height: int, width: int) -> tuple[Weights, int]:
    """Return each pixel's weight, and their sum.

    A shortest path can take its horizontal steps first. So distances along each row come directly
    from the runs, and then rows are swept down and up, with no dependency within a row.
    """
    interior = subtract_dilated(runs, complement_runs(runs, height, width), 1)
    boundary = intersect_runs(runs, complement_runs(interior, height, width))
    weights = np.empty((height, width + 2), np.uint16)
    first_row, last_row = boundary[0, 0], boundary[-1, 0]
    index = 0
    for row in range(height):
        weights[row][:] = _INFINITY
        pixels = weights[row][1:-1]
        previous_stop = 0
        while index < len(boundary) and boundary[index, 0] == row:
            start, stop = boundary[index, 1], boundary[index, 2]
            middle = (previous_stop + start) // 2 if previous_stop else 0
            _fill_ramp(pixels[previous_stop:middle], 1, 1)
            _fill_ramp(pixels[middle:start], start - middle, -1)
            _fill_ramp(pixels[start:stop], 0, 0)
            previous_stop = stop
            index += 1
        if previous_stop:
            _fill_ramp(pixels[previous_stop:], 1, 1)
        if row > first_row:
            _relax_row(pixels, weights[row - 1])
    total = compute_area(boundary)
    for row in range(height - 1, -1, -1):
        pixels = weights[row][1:-1]
        if row < last_row:
            _relax_row(pixels, weights[row + 1])
        total += _sum_row(pixels)
    for index in range(len(boundary)):
        weights[boundary[index, 0], boundary[index, 1] + 1 : boundary[index, 2] + 1] = 1
    return weights, total


@kernel
def _fill_ramp(pixels: Weights, first_distance: int, increment: int) -> None:
    for index in range(len(pixels)):
        pixels[index] = 3 * (first_distance + increment * index)


@kernel
def _relax_row(pixels: Weights, adjacent_row: Weights) -> None:
    """Shorten the distances in `pixels` by paths through the padded `adjacent_row`."""
    vertical, right = adjacent_row[1:], adjacent_row[2:]
    for index in range(len(pixels)):
        diagonal = np.uint16(min(adjacent_row[index], right[index]) + _DIAGONAL)
        pixels[index] = min(pixels[index], np.uint16(vertical[index] + _AXIAL), diagonal)
