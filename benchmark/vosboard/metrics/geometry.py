"""Distance and connectivity between sets of pixels, computed on runs."""

from collections.abc import Iterator, Mapping

import numpy as np

from vosboard.jit import kernel
from vosboard.masks.mask import Mask, cache_on_mask
from vosboard.masks.rle import Runs, compute_area, compute_column_range, set_run
from vosboard.metrics.base import IndexArray


class BoxIndex:
    """A frame's objects with their bounding boxes, so that few need a comparison of pixels."""

    def __init__(self, masks: Mapping[int, Mask]) -> None:
        self._objects = [(object_id, mask) for object_id, mask in masks.items() if mask.area]
        self._boxes = np.array([get_bounding_box(mask) for _, mask in self._objects]).reshape(-1, 4)

    def find_neighbors(self, mask: Mask, distance: int = 0) -> Iterator[tuple[int, Mask]]:
        """Yield (id, mask) for each box within `distance` of the non-empty `mask`'s box."""
        top, left, bottom, right = get_bounding_box(mask)
        starts_before_end = self._boxes[:, :2] < (bottom + distance, right + distance)
        ends_after_start = self._boxes[:, 2:] > (top - distance, left - distance)
        for index in np.flatnonzero((starts_before_end & ends_after_start).all(axis=1)).tolist():
            yield self._objects[index]


@cache_on_mask
def get_bounding_box(mask: Mask) -> tuple[int, int, int, int]:
    """Return (top, left, bottom, right) of a non-empty `mask`. The last two are exclusive."""
    left, right = compute_column_range(mask.runs)
    return int(mask.runs[0, 0]), left, int(mask.runs[-1, 0]) + 1, right


@kernel
def subtract_dilated(runs: Runs, others: Runs, radius: int) -> Runs:
    """Return the pixels of `runs` that are outside `others` dilated by a disk of `radius`."""
    if len(runs) == 0 or len(others) == 0:
        return runs
    top, row_count = others[0, 0], others[-1, 0] + 1 - others[0, 0]
    row_ends = np.zeros(row_count + 1, np.int64)
    for index in range(len(others)):
        row_ends[others[index, 0] - top + 1] = index + 1
    for row in range(row_count):
        row_ends[row + 1] = max(row_ends[row + 1], row_ends[row])

    remainder = np.empty(
        (min(compute_area(runs), len(runs) + len(others) * (2 * radius + 1)), 3), np.int32
    )
    run_count = 0
    for index in range(len(runs)):
        row, start, stop = runs[index, 0], runs[index, 1], runs[index, 2]
        while start < stop:
            # Each row within `radius` covers segments of this row. Find the segment that covers
            # `start` and ends last, or else the next to begin. The nearest rows usually suffice.
            covered_to, next_covered, half_width = start, stop, radius
            for step in range(2 * radius + 1):
                distance = (step + 1) >> 1
                while half_width * half_width + distance * distance > radius * radius:
                    half_width -= 1
                other_row = row - top + (distance if step & 1 else -distance)
                if not 0 <= other_row < row_count:
                    continue
                end = row_ends[other_row + 1]
                other = _bisect_runs(others, row_ends[other_row], end, start - half_width)
                if other < end and others[other, 1] - half_width > start:
                    next_covered = min(next_covered, others[other, 1] - half_width)
                elif other < end:
                    covered_to = max(covered_to, others[other, 2] + half_width)
                    if covered_to >= stop:
                        break
            if covered_to == start:
                set_run(remainder, run_count, row, start, next_covered)
                run_count += 1
                covered_to = next_covered
            start = covered_to
    return remainder[:run_count]


@kernel
def _bisect_runs(runs: Runs, low: int, high: int, column: int) -> int:
    """Return the index of the first of one row's `runs[low:high]` that ends after `column`."""
    while low < high:
        middle = (low + high) >> 1
        if runs[middle, 2] > column:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def label_components(runs: Runs) -> IndexArray:
    """Return, for each run, the index of the first run of its 8-connected component."""
    parents = np.empty(len(runs), np.intp)
    above = 0
    for index in range(len(runs)):
        parents[index] = index
        row, start, stop = runs[index, 0], runs[index, 1], runs[index, 2]
        while runs[above, 0] < row - 1 or (runs[above, 0] < row and runs[above, 2] < start):
            above += 1
        other = above
        while runs[other, 0] < row and runs[other, 1] <= stop:
            first, second = _find_root(parents, other), _find_root(parents, index)
            parents[max(first, second)] = min(first, second)
            other += 1
    # A parent always precedes its child, so one pass links every run to its root.
    for index in range(len(runs)):
        parents[index] = parents[parents[index]]
    return parents


@kernel
def _find_root(parents: IndexArray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def count_connected_pixels(runs: Runs, seeds: Runs, region: Runs) -> int:
    """Count the pixels of `runs` whose component of `region` holds a seed. Both are in `region`."""
    components = label_components(region)
    has_seed = np.zeros(len(region), np.uint8)
    parent = 0
    for index in range(len(seeds)):
        while region[parent, 0] < seeds[index, 0] or region[parent, 2] <= seeds[index, 1]:
            parent += 1
        has_seed[components[parent]] = 1
    parent = pixel_count = 0
    for index in range(len(runs)):
        while region[parent, 0] < runs[index, 0] or region[parent, 2] <= runs[index, 1]:
            parent += 1
        if has_seed[components[parent]]:
            pixel_count += runs[index, 2] - runs[index, 1]
    return pixel_count
