"""Boundary F, computed on bitmaps of 64 pixels a word that cover only the object's surroundings.

A pixel is on the boundary if it differs from its right, lower or lower-right neighbor inside the
image. Bit b of word w is column 64w + b.
"""

from functools import lru_cache
from math import ceil, sqrt
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vosboard.jit import kernel
from vosboard.masks.mask import Mask, MaskLike, Shape, to_mask_pair
from vosboard.masks.rle import Runs, compute_column_range, set_run
from vosboard.metrics.base import IndexArray, Metric
from vosboard.metrics.series import create_recall_and_decay_metrics

type Bitmap = NDArray[np.uint64]
type Outline = tuple[Bitmap, int, int, int]
"""Two stacked bitmaps (the boundary, and the boundary dilated by the tolerance), their first row
and first word in the frame, and the number of boundary pixels."""

_TOLERANCE = 0.008
_LOW_BIT, _TOP_BIT, _ALL_BITS = np.uint64(1), np.uint64(63), np.uint64(2**64 - 1)


def boundary_f(
    truth: MaskLike,
    estimate: MaskLike,
    *,
    f_radius: Literal["davis", "mose-v2"] = "davis",
    f_short_side: int | None = None,
) -> float:
    """Return F, the harmonic mean of boundary precision and recall (Perazzi et al., 2016).

    A boundary pixel matches if the other boundary is within 0.8% of the image diagonal, rounded up.
    With `f_radius="mose-v2"`, it is rounded up only for small objects. `f_short_side` first scales
    both masks to that many pixels on their short side, as YouTube-VOS does with 360.
    """
    truth, estimate = to_mask_pair(truth, estimate)
    if f_short_side:
        truth, estimate = _scale_mask(truth, f_short_side), _scale_mask(estimate, f_short_side)
    if f_radius == "mose-v2" and not _is_small(truth):
        return compute_f_measure(truth, estimate, _get_exact_radius(truth.shape))
    return compute_f_measure(truth, estimate, get_davis_radius(truth.shape))


def adaptive_f(truth: MaskLike, estimate: MaskLike) -> float:
    """Return MOSEv2's Ḟ, whose tolerance shrinks for small objects (Ding et al., 2025).

    The tolerance is a tenth of the square root of the true area, rounded up, or else 0.8% of the
    image diagonal if that is less.
    """
    truth, estimate = to_mask_pair(truth, estimate)
    radius = _get_adaptive_radius(truth) if _is_small(truth) else _get_exact_radius(truth.shape)
    return compute_f_measure(truth, estimate, radius)


METRICS = (
    Metric(
        "f",
        "F",
        "Boundary accuracy: F-measure of the outlines, within 0.8% of the image diagonal.",
        measure=boundary_f,
        parameters={"measure": ("f_radius", "f_short_side")},
    ),
    *create_recall_and_decay_metrics("f", "F"),
)


def compute_f_measure(truth: Mask, estimate: Mask, radius: float) -> float:
    """Return F for two masks of one size, with a tolerance of `radius` pixels."""
    pixel_count = truth.shape[0] * truth.shape[1]
    has_boundary = 0 < truth.area < pixel_count, 0 < estimate.area < pixel_count
    if not all(has_boundary):
        return float(not any(has_boundary))
    if _are_apart(truth.runs, estimate.runs, ceil(radius) + 1):
        return 0.0
    true, estimated = _get_outline(truth, radius), _get_outline(estimate, radius)
    true_match_count, estimated_match_count = _count_matches(*true[:3], *estimated[:3])
    recall, precision = true_match_count / true[3], estimated_match_count / estimated[3]
    return 2 * precision * recall / (precision + recall) if true_match_count else 0.0


@lru_cache
def get_davis_radius(shape: Shape) -> int:
    """Return how many pixels apart two matching boundaries may be in a frame of `shape`."""
    return ceil(_get_exact_radius(shape))


def _get_exact_radius(shape: Shape) -> float:
    return _TOLERANCE * sqrt(shape[0] ** 2 + shape[1] ** 2)


def _get_adaptive_radius(truth: Mask) -> int:
    return ceil(0.1 * sqrt(truth.area))


def _is_small(truth: Mask) -> bool:
    return 0 < _get_adaptive_radius(truth) < _get_exact_radius(truth.shape)


def _get_outline(mask: Mask, radius: float) -> Outline:
    """Return the outline, cached on `mask` so that one truth serves every prediction."""
    outline: Outline | None = mask.cache.get(key := (_get_outline, radius))
    if outline is None:
        outline = _draw_outline(mask.runs, *mask.shape, _get_disk(radius), ceil(radius))
        mask.cache[key] = outline
    return outline


@lru_cache
def _get_disk(radius: float) -> IndexArray:
    """Return a disk as rows of offsets (row, first column, last column), the widest row first.

    As in MOSEv2's scorer, it lies on a grid of ceil(2 * radius + 1) cells a side, so it is
    asymmetric if `radius` is fractional. An extra last row holds the column that all rows share.
    """
    steps = np.arange(-radius, radius + 1)
    is_inside = steps[:, None] ** 2 + steps**2 <= radius**2
    rows = [
        (row, *np.flatnonzero(is_inside[row])[[0, -1]])
        for row in range(len(steps))
        if is_inside[row].any()
    ]
    rows.sort(key=lambda row: row[1] - row[2])
    offsets = np.array(rows, np.intp).reshape(-1, 3) - len(steps) // 2
    shared_column = offsets[:, 2].min(initial=0)
    return np.vstack([offsets, np.array([0, shared_column, shared_column])])


@kernel
def _are_apart(first: Runs, second: Runs, distance: int) -> bool:
    """Return whether the bounding boxes are over `distance` apart, as most proposals' are."""
    if max(first[0, 0] - second[-1, 0], second[0, 0] - first[-1, 0]) > distance:
        return True
    (first_left, first_end), (second_left, second_end) = (
        compute_column_range(first),
        compute_column_range(second),
    )
    return max(first_left - second_end, second_left - first_end) >= distance


@kernel
def _draw_outline(runs: Runs, height: int, width: int, disk: IndexArray, margin: int) -> Outline:
    # The margin keeps set bits from a row's ends, so that all rows can be shifted as one line.
    left, right = compute_column_range(runs)
    top, first_word = runs[0, 0] - margin - 2, (left - margin - 2) >> 6
    row_count = runs[-1, 0] + margin + 3 - top
    stride = ((right + margin + 1) >> 6) - first_word + 1
    bitmaps = np.zeros((2, row_count * stride), np.uint64)
    boundary, dilated = bitmaps[0], bitmaps[1]

    # Repeating the last row and column makes the neighbors outside the image equal.
    filled = np.zeros(row_count * stride, np.uint64)
    for index in range(len(runs)):
        row, start, stop = runs[index, 0], runs[index, 1], runs[index, 2]
        for copy in range(2 if row == height - 1 else 1):
            origin = ((row + copy - top) * stride - first_word) * 64
            _set_bits(filled, origin + start, origin + stop + (stop == width))

    in_image = np.zeros(stride, np.uint64)
    _set_bits(in_image, max(-first_word * 64, 0), min(width - first_word * 64, stride * 64))
    pixel_count = 0
    for row in range(max(runs[0, 0] - 1, 0) - top, runs[-1, 0] + 1 - top):
        for word in range(stride):
            index = row * stride + word
            bits, below = filled[index], filled[index + stride]
            beside = bits >> _LOW_BIT | filled[index + 1] << _TOP_BIT
            diagonal = below >> _LOW_BIT | filled[index + stride + 1] << _TOP_BIT
            boundary[index] = (bits ^ beside | bits ^ below | bits ^ diagonal) & in_image[word]
            pixel_count += _count_bits(boundary[index])

    _dilate(boundary, dilated, filled, stride, disk)
    return bitmaps.reshape(2, row_count, stride), top, first_word, pixel_count


@kernel
def _dilate(source: Bitmap, target: Bitmap, scratch: Bitmap, stride: int, disk: IndexArray) -> None:
    """Set each pixel of the empty `target` whose `disk` holds a pixel of `source`.

    Rows are added from the widest on. After each, `target` is widened by what the next row lacks.
    """
    for row in range(len(disk) - 1):
        offset = disk[row, 0] * stride
        shifted_source, shifted_target = source[max(offset, 0) :], target[max(-offset, 0) :]
        for index in range(len(source) - abs(offset)):
            shifted_target[index] |= shifted_source[index]
        left_steps, right_steps = disk[row + 1, 1] - disk[row, 1], disk[row, 2] - disk[row + 1, 2]
        for step in range(max(left_steps, right_steps)):
            _combine_neighbors(target, scratch, step < left_steps, True, step < right_steps)
    if disk[-1, 1]:
        _combine_neighbors(target, scratch, True, False, False)


@kernel
def _combine_neighbors(
    bitmap: Bitmap, scratch: Bitmap, use_left: bool, use_center: bool, use_right: bool
) -> None:
    """Replace each pixel by the union of a selection of: its left neighbor, itself, its right."""
    left_mask, right_mask = _ALL_BITS * np.uint64(use_left), _ALL_BITS * np.uint64(use_right)
    center_mask = _ALL_BITS * np.uint64(use_center)
    words, next_words = bitmap[1:], bitmap[2:]
    for index in range(len(next_words)):
        left = words[index] << _LOW_BIT | bitmap[index] >> _TOP_BIT
        right = words[index] >> _LOW_BIT | next_words[index] << _TOP_BIT
        scratch[index] = left & left_mask | right & right_mask
    for index in range(len(next_words)):
        words[index] = words[index] & center_mask | scratch[index]


@kernel
def _set_bits(bitmap: Bitmap, start: int, stop: int) -> None:
    for word in range(start >> 6, ((stop - 1) >> 6) + 1):
        low, high = max(start - word * 64, 0), min(stop - word * 64, 64)
        bitmap[word] |= (_ALL_BITS >> np.uint64(64 - high + low)) << np.uint64(low)


@kernel
def _count_bits(word: np.uint64) -> int:
    # The compiler turns this loop into the processor's population count instruction.
    bit_count = 0
    while word:
        word &= word - _LOW_BIT
        bit_count += 1
    return bit_count


@kernel
def _count_matches(
    first: Bitmap,
    first_top: int,
    first_word: int,
    second: Bitmap,
    second_top: int,
    second_word: int,
) -> tuple[int, int]:
    """Count the pixels of each outline's boundary that are within the other's dilated boundary."""
    bottom = min(first_top + first.shape[1], second_top + second.shape[1])
    end = min(first_word + first.shape[2], second_word + second.shape[2])
    first_count = second_count = 0
    for row in range(max(first_top, second_top), bottom):
        y1, y2 = row - first_top, row - second_top
        for word in range(max(first_word, second_word), end):
            x1, x2 = word - first_word, word - second_word
            first_count += _count_bits(first[0, y1, x1] & second[1, y2, x2])
            second_count += _count_bits(second[0, y2, x2] & first[1, y1, x1])
    return first_count, second_count


def _scale_mask(mask: Mask, short_side: int) -> Mask:
    """Return `mask` scaled by nearest neighbor, with its sides rounded down. It is cached."""
    scaled: Mask | None = mask.cache.get(key := (_scale_mask, short_side))
    if scaled is None:
        shape, source_rows, target_columns = _get_scaling(mask.shape, short_side)
        mask.cache[key] = scaled = Mask(_scale_runs(mask.runs, source_rows, target_columns), shape)
    return scaled


@lru_cache
def _get_scaling(shape: Shape, short_side: int) -> tuple[Shape, IndexArray, IndexArray]:
    """Return the new shape, each new row's old row, and each old column's first new column."""
    height, width = (max(int(side * (short_side / min(shape))), 1) for side in shape)
    target_columns = np.searchsorted(_get_source_indices(shape[1], width), np.arange(shape[1] + 1))
    return (height, width), _get_source_indices(shape[0], height), target_columns


def _get_source_indices(old_size: int, new_size: int) -> IndexArray:
    """Return each new pixel's old index. YouTube-VOS uses Pillow, whose rounding decides ties."""
    from PIL import Image

    line = Image.fromarray(np.arange(old_size, dtype=np.int32)[None])
    return np.array(line.resize((new_size, 1), Image.Resampling.NEAREST), np.intp).ravel()


@kernel
def _scale_runs(runs: Runs, source_rows: IndexArray, target_columns: IndexArray) -> Runs:
    max_copies = 2 + len(source_rows) // (source_rows[-1] + 1)
    scaled = np.empty((len(runs) * max_copies, 3), np.int32)
    first_index = run_count = 0
    for row in range(len(source_rows)):
        while first_index < len(runs) and runs[first_index, 0] < source_rows[row]:
            first_index += 1
        index = first_index
        while index < len(runs) and runs[index, 0] == source_rows[row]:
            start, stop = target_columns[runs[index, 1]], target_columns[runs[index, 2]]
            if run_count and scaled[run_count - 1, 0] == row and scaled[run_count - 1, 2] == start:
                scaled[run_count - 1, 2] = stop
            elif start < stop:
                set_run(scaled, run_count, row, start, stop)
                run_count += 1
            index += 1
    return scaled[:run_count]
