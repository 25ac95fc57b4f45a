"""Run-length kernels: set operations, pixels to runs, and COCO and VOT run lengths to runs.

A run is (row, start, stop), with `stop` excluded. The runs of a set are in row-major order, and no
two of them touch. Only `find_runs`, `pack_colors` and `paint_values` scale with the frame's area.

Run lengths alternate between background and object, and start with background. COCO counts them
down the columns of the frame, and VOT along the rows of a box. Invalid lengths raise ValueError.
"""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from vosboard.jit import kernel

type Runs = NDArray[np.int32]
"""(run count, 3)."""

type RunValues = NDArray[np.int32]
"""(run count,): the pixel value of each run."""

type RunLengths = NDArray[np.int64]

_CHUNK_SIZE = 4096
_BYTE_INDICES = 0x0001020304050607
"""Multiplied by a word whose only flag is in byte n, this has n in its top byte."""


@kernel
def set_run(runs: Runs, index: int, row: int, start: int, stop: int) -> None:
    runs[index, 0] = row
    runs[index, 1] = start
    runs[index, 2] = stop


@kernel
def compute_area(runs: Runs) -> int:
    area = 0
    for index in range(len(runs)):
        area += runs[index, 2] - runs[index, 1]
    return area


@kernel
def intersect_runs(first: Runs, second: Runs) -> Runs:
    intersection = np.empty((len(first) + len(second), 3), np.int32)
    first_index = second_index = run_count = 0
    while first_index < len(first) and second_index < len(second):
        row = first[first_index, 0]
        if row == second[second_index, 0]:
            start = max(first[first_index, 1], second[second_index, 1])
            stop = min(first[first_index, 2], second[second_index, 2])
            if start < stop:
                set_run(intersection, run_count, row, start, stop)
                run_count += 1
            advance_first = first[first_index, 2] < second[second_index, 2]
        else:
            advance_first = row < second[second_index, 0]
        first_index += advance_first
        second_index += not advance_first
    return intersection[:run_count]


@kernel
def compute_intersection_area(first: Runs, second: Runs) -> int:
    return compute_area(intersect_runs(first, second))


@kernel
def complement_runs(runs: Runs, height: int, width: int) -> Runs:
    gaps = np.empty((len(runs) + height, 3), np.int32)
    index = gap_count = 0
    for row in range(height):
        start = 0
        while index < len(runs) and runs[index, 0] == row:
            if start < runs[index, 1]:
                set_run(gaps, gap_count, row, start, runs[index, 1])
                gap_count += 1
            start = runs[index, 2]
            index += 1
        if start < width:
            set_run(gaps, gap_count, row, start, width)
            gap_count += 1
    return gaps[:gap_count]


@kernel
def compute_column_range(runs: Runs) -> tuple[int, int]:
    """Return the first column that non-empty `runs` cover, and the column after the last."""
    left, right = runs[0, 1], runs[0, 2]
    for index in range(len(runs)):
        left, right = min(left, runs[index, 1]), max(right, runs[index, 2])
    return left, right


@kernel
def compute_coverage(runs: Runs, height: int, width: int) -> tuple[int, int]:
    """Return the number of pixels in `runs`, and how many of them are on the frame border."""
    area = border_area = 0
    for index in range(len(runs)):
        row, start, stop = runs[index, 0], runs[index, 1], runs[index, 2]
        area += stop - start
        if row == 0 or row == height - 1 or width == 1:
            border_area += stop - start
        else:
            border_area += (start == 0) + (stop == width)
    return area, border_area


@kernel
def _find_changes(pixels: NDArray[np.integer]) -> NDArray[np.int32]:
    """Return the offsets at which the value changes, followed by `len(pixels)`.

    A vectorized loop compares a chunk of pixels into byte flags, which are tested as 64-bit words.
    """
    offsets = np.empty(len(pixels) + 8, np.int32)
    is_changed = np.empty(_CHUNK_SIZE, np.uint8)
    words = is_changed.view(np.int64)
    change_count = 0
    for chunk_start in range(1, len(pixels), _CHUNK_SIZE):
        chunk, previous = pixels[chunk_start : chunk_start + _CHUNK_SIZE], pixels[chunk_start - 1 :]
        has_change = False
        for index in range(len(chunk)):
            is_changed[index] = differs = chunk[index] != previous[index]
            has_change |= differs
        if not has_change:
            continue
        is_changed[len(chunk) :] = 0
        for block_index in range(_CHUNK_SIZE // 32):
            base = 4 * block_index
            if words[base] | words[base + 1] | words[base + 2] | words[base + 3]:
                for word_index in range(base, base + 4):
                    flags = words[word_index]
                    while flags:
                        lowest_flag = flags & -flags
                        byte_index = lowest_flag * _BYTE_INDICES >> 56
                        offsets[change_count] = chunk_start + 8 * word_index + byte_index
                        change_count += 1
                        flags ^= lowest_flag
    offsets[change_count] = len(pixels)
    return offsets[: change_count + 1]


@kernel
def find_runs(pixels: NDArray[np.integer], width: int) -> tuple[Runs, RunValues]:
    """Return the runs of equal non-zero values in a flattened frame, and their values."""
    ends = _find_changes(pixels)
    runs = np.empty((len(ends) + len(pixels) // width, 3), np.int32)
    values = np.empty(len(runs), np.int32)
    offset = run_count = row = 0
    for end in ends:
        value = pixels[offset]
        while value and offset < end:
            while (row + 1) * width <= offset:
                row += 1
            stop = min(end, (row + 1) * width)
            set_run(runs, run_count, row, offset - row * width, stop - row * width)
            values[run_count] = value
            run_count += 1
            offset = stop
        offset = end
    return runs[:run_count], values[:run_count]


def unpack_runs(runs: Runs, values: RunValues, depth: int, width: int) -> tuple[Runs, RunValues]:
    """Convert runs of bytes, each with several pixels of `depth` bits, into runs of pixels."""
    return _unpack_runs(runs, values, _create_byte_table(depth), 8 // depth, width)


@cache
def _create_byte_table(depth: int) -> NDArray[np.int32]:
    """Return the (length, value) of each run in each byte. Unused entries have length 0."""
    table = np.zeros((256, 8, 2), np.int32)
    for byte in range(256):
        pixels = (byte >> shift & (1 << depth) - 1 for shift in range(8 - depth, -1, -depth))
        byte_runs = [(len(list(group)), value) for value, group in groupby(pixels)]
        table[byte, : len(byte_runs)] = byte_runs
    return table


@kernel
def _unpack_runs(
    runs: Runs, byte_values: RunValues, table: NDArray[np.int32], pixels_per_byte: int, width: int
) -> tuple[Runs, RunValues]:
    capacity = 0
    for index in range(len(runs)):
        is_uniform = table[byte_values[index], 0, 0] == pixels_per_byte
        capacity += 1 if is_uniform else (runs[index, 2] - runs[index, 1]) * pixels_per_byte
    unpacked, values = np.empty((capacity, 3), np.int32), np.empty(capacity, np.int32)
    run_count = last_row = last_stop = last_value = 0
    for index in range(len(runs)):
        row, byte, entry = runs[index, 0], byte_values[index], 0
        start, end = runs[index, 1] * pixels_per_byte, min(runs[index, 2] * pixels_per_byte, width)
        while start < end:
            length, value = table[byte, entry, 0], table[byte, entry, 1]
            stop = end if length == pixels_per_byte or start + length > end else start + length
            if value and value == last_value and start == last_stop and row == last_row:
                unpacked[run_count - 1, 2] = stop
            elif value:
                set_run(unpacked, run_count, row, start, stop)
                values[run_count] = value
                run_count += 1
            entry = entry + 1 if stop & (pixels_per_byte - 1) else 0
            last_row, last_value = row, value
            start = last_stop = stop
    return unpacked[:run_count], values[:run_count]


@kernel
def pack_colors(channels: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Return red + 256 green + 65536 blue for each pixel of a flattened RGB image."""
    colors = np.empty(len(channels) // 3, np.int32)
    green, blue = channels[1:], channels[2:]
    for index in range(len(colors)):
        colors[index] = channels[3 * index] | green[3 * index] << 8 | blue[3 * index] << 16
    return colors


@kernel
def _find_max(values: RunValues) -> int:
    max_value = 0
    for value in values:
        max_value = max(max_value, value)
    return max_value


@kernel
def find_unique_values(values: RunValues) -> RunValues:
    """Return the distinct values, ascending. Time and memory scale with the highest value."""
    buffer = np.zeros(_find_max(values) + 1, np.int32)
    for value in values:
        buffer[value] = 1
    unique_count = 0
    for value in range(len(buffer)):
        if buffer[value]:
            buffer[unique_count] = value
            unique_count += 1
    return buffer[:unique_count]


@kernel
def paint_values(canvas: NDArray[np.integer], runs: Runs, values: RunValues) -> None:
    for index in range(len(runs)):
        canvas[runs[index, 0], runs[index, 1] : runs[index, 2]] = values[index]


@kernel
def group_runs(runs: Runs, ids: RunValues) -> tuple[Runs, NDArray[np.int32]]:
    """Sort `runs` by id, and join the runs of one id that touch.

    Also return a row (id, start index, stop index) for each non-zero id that is present.
    """
    max_id = _find_max(ids)
    starts = np.zeros(max_id + 2, np.int32)
    for run_id in ids:
        starts[run_id + 1] += 1
    for run_id in range(max_id + 1):
        starts[run_id + 1] += starts[run_id]
    ends = starts.copy()
    grouped = np.empty((len(runs), 3), np.int32)
    for index in range(len(runs)):
        run_id, row, start, stop = ids[index], runs[index, 0], runs[index, 1], runs[index, 2]
        last = ends[run_id] - 1
        if last >= starts[run_id] and grouped[last, 0] == row and grouped[last, 2] == start:
            grouped[last, 2] = stop
        else:
            set_run(grouped, last + 1, row, start, stop)
            ends[run_id] += 1
    groups = np.empty((max_id, 3), np.int32)
    group_count = 0
    for run_id in range(1, max_id + 1):
        if ends[run_id] > starts[run_id]:
            set_run(groups, group_count, run_id, starts[run_id], ends[run_id])
            group_count += 1
    return grouped, groups[:group_count]


def decode_coco_counts(counts: str | Sequence[int], shape: tuple[int, int]) -> Runs:
    """Decode COCO's `counts`, given as a list or as compressed text.

    >>> decode_coco_counts([1, 2, 1], (2, 2)).tolist()
    [[0, 1, 2], [1, 0, 1]]
    """
    if isinstance(counts, str):
        lengths = _decompress_counts(np.frombuffer(counts.encode(), np.uint8))
    else:
        lengths = np.array(counts, np.int64, ndmin=1)
    if lengths.ndim != 1 or _sum_lengths(lengths) != shape[0] * shape[1]:
        raise ValueError(f"its `counts` don't fill its `size` of {list(shape)}")
    return _decode_column_lengths(lengths, shape[0])


def decode_box_lengths(lengths: RunLengths, box: Sequence[int], shape: tuple[int, int]) -> Runs:
    """Decode the rows of `box` (left, top, width, height), clipped to a frame of `shape`.

    >>> decode_box_lengths(np.array([1, 3]), (4, 0, 2, 2), (9, 9)).tolist()
    [[0, 5, 6], [1, 4, 6]]
    """
    left, top, width, height = box
    if min(width, height) < 0 or not 0 <= _sum_lengths(lengths) <= width * height:
        raise ValueError(f"its run lengths don't fit its box of {width}x{height}")
    return _decode_row_lengths(lengths, left, top, width, *shape)


@kernel
def _sum_lengths(lengths: RunLengths) -> int:
    """Return the sum, or -1 if a length is out of range."""
    total = 0
    for length in lengths:
        if not 0 <= length < 2**32:
            return -1
        total += length
    return total


@kernel
def _decompress_counts(text: NDArray[np.uint8]) -> RunLengths:
    """Return the lengths in `text`, followed by -1 if it is malformed.

    Each character holds five bits. From the fourth on, a length is relative to the second last.
    """
    lengths = np.empty(len(text) + 1, np.int64)
    length_count = shift = 0
    value = np.int64(0)
    for character in text:
        code = np.int64(character) - 48
        if not 0 <= code < 64 or shift > 35:
            shift = 1
            break
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (code & 16) << (shift - 4)
            lengths[length_count] = value + (lengths[length_count - 2] if length_count > 2 else 0)
            length_count += 1
            value, shift = np.int64(0), 0
    lengths[length_count] = -1
    return lengths[: length_count + (shift > 0)]


@kernel
def _decode_column_lengths(lengths: RunLengths, height: int) -> Runs:
    """A row's runs start and stop where a pixel differs from its left neighbor."""
    edges = np.empty(len(lengths) // 2 * 2, np.int64)
    offset = 0
    for index in range(len(edges)):
        offset += lengths[index]
        edges[index] = offset

    # Merged with a copy that is shifted by one column, the edges bound the intervals that differ.
    bounds = np.empty(2 * len(edges), np.int64)
    edge_index = shifted_index = 0
    for index in range(len(bounds)):
        shifted_edge = edges[shifted_index] + height
        is_unshifted = edge_index < len(edges) and edges[edge_index] <= shifted_edge
        bounds[index] = edges[edge_index] if is_unshifted else shifted_edge
        edge_index += is_unshifted
        shifted_index += not is_unshifted

    # A counting sort of the run endpoints by row.
    cursors = np.zeros(height + 1, np.int64)
    for index in range(0, len(bounds), 2):
        for offset in range(bounds[index], bounds[index + 1]):
            cursors[offset % height + 1] += 1
    for row in range(height):
        cursors[row + 1] += cursors[row]
    runs = np.empty((cursors[height] // 2, 3), np.int32)
    for index in range(0, len(bounds), 2):
        for offset in range(bounds[index], bounds[index + 1]):
            column, row = divmod(offset, height)
            runs[cursors[row] // 2, 0] = row
            runs[cursors[row] // 2, 1 + cursors[row] % 2] = column
            cursors[row] += 1
    return runs


@kernel
def _decode_row_lengths(
    lengths: RunLengths, left: int, top: int, box_width: int, height: int, width: int
) -> Runs:
    runs = np.empty((len(lengths) // 2 + height, 3), np.int32)
    run_count = end = 0
    for index in range(1, len(lengths), 2):
        offset = end + lengths[index - 1]
        end = offset + lengths[index]
        if offset == end:
            continue
        first_row, last_row = top + offset // box_width, top + (end - 1) // box_width
        for row in range(max(first_row, 0), min(last_row + 1, height)):
            row_offset = (row - top) * box_width
            start = max(left + max(offset - row_offset, 0), 0)
            stop = min(left + min(end - row_offset, box_width), width)
            if start >= stop:
                continue
            if run_count and runs[run_count - 1, 0] == row and runs[run_count - 1, 2] == start:
                runs[run_count - 1, 2] = stop
            else:
                set_run(runs, run_count, row, start, stop)
                run_count += 1
    return runs[:run_count]
