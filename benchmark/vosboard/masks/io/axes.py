"""The one axis matcher: which axes of an array are time, objects, colors, rows and columns.

With K objects, a frame is (H, W), (K, H, W), (K, 1, H, W) or (H, W, K), and K = 3 or 4 may be color
channels. A stack adds a time axis. Axes are matched against `ExpectedDimensions`; where those
don't decide it, the `time_axis` option must.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vosboard.config.reading import Reading
from vosboard.errors import MaskError, SuggestedOption, create_mask_error
from vosboard.masks.io import images
from vosboard.masks.io.arrays import (
    Stack,
    StackFrame,
    get_variable,
    list_mask_variables,
    list_variables,
    read_object_ids,
)
from vosboard.masks.io.filesystem import ARRAY_SUFFIXES, PAGED_SUFFIXES, File, wrap_read_errors
from vosboard.masks.raster import Frame
from vosboard.masks.sequence import (
    ExpectedDimensions,
    Track,
    Tracks,
    require_frame_count,
    require_object_count,
    sort_naturally,
)

_TIME_AXIS_DESCRIPTIONS = {0: "time first", 1: "time second", -1: "time last"}
_ASPECT_RATIO_TOLERANCE = 0.05
_MAX_CHANNELS = 4
_VOC_CHANNEL_VALUES = 0, 64, 128, 192

type FrameOpener = Callable[[File], Frame]
"""Returns one track's frame in a file."""


def list_sequence_variables(file: File) -> list[str]:
    """Return the array names of a file that has one for each of several sequences, or else []."""
    variables = list_mask_variables(file) if file.suffix in ARRAY_SUFFIXES else {}
    return [name for name, array in variables.items() if len(variables) > 1 and array.is_stack]


def has_stack(file: File) -> bool:
    """Return whether `file` holds several frames, unlike a figure or a list of scores."""
    if file.suffix in PAGED_SUFFIXES:
        return images.count_pages(file) > 1
    variables = list_variables(file).values()
    matrix_count = sum(min(variable.shape, default=0) > 1 for variable in variables)
    return matrix_count > 2 or any(variable.is_stack for variable in variables)


def open_stack(
    file: File, reading: Reading, expected: ExpectedDimensions | None, variable: str | None = None
) -> Tracks:
    """Return the tracks of the one sequence in `file`, or in its array `variable`."""
    location = f"{file}: {variable}" if variable else str(file)
    if file.suffix in PAGED_SUFFIXES:
        return _create_tracks(location, Stack(file, None, 0), images.count_pages(file), "pages")
    arrays = {} if variable else list_mask_variables(file)
    if arrays and not any(array.is_stack for array in arrays.values()):  # An array for each frame.
        names = tuple(sort_naturally(arrays)) if len(arrays) > 1 else ()
        frames = tuple(StackFrame(Stack(file, name)) for name in names or [None])
        is_numbered = names and all(map(str.isdigit, names))
        track = (
            Track(location, names, frames) if is_numbered else Track.from_frames(location, frames)
        )
        return {None: track}
    shape = get_variable(file, variable).shape
    if len(shape) == 1:
        return _create_tracks(location, Stack(file, variable, 0), shape[0], "a list")
    axis = _find_time_axis(shape, file, reading, expected)
    frame_shape = [size for index, size in enumerate(shape) if index != axis % len(shape)]
    plane_count = _count_planes(frame_shape, [Stack(file, variable, axis)], expected)
    stack = Stack(file, variable, axis, plane_count)
    tracks = _create_tracks(location, stack, shape[axis], _TIME_AXIS_DESCRIPTIONS[axis])
    object_ids = read_object_ids(file) if plane_count and not variable else None
    if object_ids and len(object_ids) == plane_count:
        return dict(zip(object_ids, tracks.values(), strict=True))
    return tracks


def match_frame_files(
    files: Sequence[File],
    expected: ExpectedDimensions | None,
    create_error: Callable[[str], MaskError],
    *,
    are_frames: bool,
    may_have_planes: bool,
) -> dict[int | None, FrameOpener] | None:
    """Return an opener for each track if `files` are one frame each, or None if they are stacks.

    `are_frames` means that a pattern says so. Otherwise a file with N planes could also be N frames
    of one object: `expected` decides, or the error is `create_error(description_of_the_file)`.
    """

    def are_stacks(plane_count: int) -> bool:
        if are_frames or not expected:
            return not are_frames
        if plane_count == len(files) == expected.frame_count:
            raise create_error(f"has {plane_count} masks")
        difference = abs(plane_count - expected.frame_count)
        return difference == 0 or difference < expected.frame_count - len(files)

    if may_have_planes and (first_objects := _open_listed_objects(files[0])) is not None:
        has_ids = read_object_ids(files[0]) is not None
        if not has_ids and are_stacks(len(first_objects)) and len(first_objects) > 1:
            return None
        objects = {file: _open_listed_objects(file) or {} for file in files}
        if any(len(frames) > (0 if has_ids else 1) for frames in objects.values()):
            return {
                object_id: partial(_get_listed_frame, objects, object_id)
                for object_id in set[int]().union(*objects.values())
            }
    shape, plane_count = _get_array_shape(files[0]), 0
    if may_have_planes := may_have_planes and (are_frames or expected is not None):
        plane_count = _count_planes(shape, list(map(Stack, files)), expected)
    if plane_count:
        is_frame = not are_stacks(plane_count)
    else:
        is_frame = are_frames or _is_image_shape(shape, expected, may_have_planes)
    if not is_frame:
        return None
    return {
        key: partial(_open_plane, plane_count, index) for key, index in _number_planes(plane_count)
    }


def _number_planes(plane_count: int) -> list[tuple[int | None, int]]:
    """Return (track key, plane index) pairs. Planes are objects 1, 2, 3 and so on."""
    return [(index + 1, index) for index in range(plane_count)] or [(None, 0)]


def _open_plane(plane_count: int, plane_index: int, file: File) -> StackFrame:
    return StackFrame(Stack(file, plane_count=plane_count), 0, plane_index)


def _get_listed_frame(
    objects: dict[File, dict[int, StackFrame]], object_id: int, file: File
) -> StackFrame:
    return objects[file].get(object_id, StackFrame(Stack(file), 0, None))


def _open_listed_objects(file: File) -> dict[int, StackFrame] | None:
    """Return a frame's masks by id, if `file` lists the ids or names an array after each."""
    if (object_ids := read_object_ids(file)) is None:
        names = list_variables(file)
        are_ids = all(map(str.isdecimal, names))
        return {int(name): StackFrame(Stack(file, name)) for name in names} if are_ids else None
    plane_count = len(object_ids) if len(_get_array_shape(file)) > 2 else 0
    if not plane_count and len(object_ids) > 1:  # A label image.
        return None
    return {
        object_id: _open_plane(plane_count, index, file)
        for index, object_id in enumerate(object_ids)
    }


def _create_tracks(location: str, stack: Stack, frame_count: int, description: str) -> Tracks:
    require_frame_count(location, frame_count)
    return {
        key: Track.from_frames(
            location,
            [StackFrame(stack, frame_index, plane_index) for frame_index in range(frame_count)],
            description,
        )
        for key, plane_index in _number_planes(stack.plane_count)
    }


def _get_array_shape(file: File) -> tuple[int, ...]:
    """Return the shape of the only mask array in `file`, or () for several or a cell array."""
    first, *others = list_mask_variables(file).values()
    return () if others or first.load is None else first.shape


def _is_image_shape(
    shape: tuple[int, ...], expected: ExpectedDimensions | None, may_be_planar: bool
) -> bool:
    """Return whether `shape` is one gray or color image. A planar one is (3, H, W)."""
    if len(shape) != 3 or 1 in (shape[0], shape[2]):
        return len(shape) in (2, 3)
    return expected is not None and (
        _MAX_CHANNELS >= shape[2] != expected.frame_count
        or (may_be_planar and 3 == shape[0] != expected.frame_count)
    )


def _count_planes(
    shape: Sequence[int], stacks: Sequence[Stack], expected: ExpectedDimensions | None
) -> int:
    """Return the number of object planes in frames of `shape`, or 0 for a gray or color image."""
    if len(shape) == 3 and 1 not in shape and shape[2] <= _MAX_CHANNELS:
        if shape[2] == 2:
            return 2
        channels = _find_nonempty_frame(stacks, -1)
        if channels is None or (channels[:3] == channels[0]).all():
            return 0
        is_opaque = len(channels) == _MAX_CHANNELS and channels[-1].all()
        return shape[2] if not is_opaque and np.isin(channels, (0, 1)).all() else 0
    has_planes = (len(shape) == 3 and shape[0] > 1) or (len(shape) == 4 and shape[1] == 1)
    if not has_planes or shape[-1] <= _MAX_CHANNELS:
        return 0
    channels = _find_nonempty_frame(stacks, 0) if len(shape) == 3 == shape[0] else None
    if channels is not None and (
        (channels == channels[0]).all() or np.isin(channels, _VOC_CHANNEL_VALUES).all()
    ):
        return 0
    is_last = expected and tuple(shape[:-1]) == expected.get_shape() != tuple(shape[1:])
    require_object_count(stacks[0].file, plane_count := shape[-1 if is_last else 0])
    return plane_count


def _find_nonempty_frame(stacks: Iterable[Stack], channel_axis: int) -> NDArray[Any] | None:
    """Return the first frame with a nonzero value in its first three channels, as (C, H, W)."""
    for stack in stacks:
        with wrap_read_errors(stack.file):
            for array in stack.iterate_frames():
                if (channels := np.moveaxis(array, channel_axis, 0))[:3].any():
                    return channels
    return None


def _find_time_axis(
    shape: tuple[int, ...], file: File, reading: Reading, expected: ExpectedDimensions | None
) -> int:
    if reading.time_axis != "auto":
        return 0 if reading.time_axis == "first" else -1
    is_matlab = file.suffix == "mat"  # MATLAB's convention is time last.
    if len(shape) > 3:
        if expected and shape[-2:] == expected.get_shape():
            is_second = shape[1] == expected.frame_count or shape[0] == 1
            return int(is_second and shape[0] != expected.frame_count)
        if is_matlab and shape[-1] not in (1, 3):
            return -1
        return int(shape[0] == 1 and shape[-1] > _MAX_CHANNELS)  # A batch of one sequence.
    frame_shapes = {0: shape[1:], -1: shape[:2]}
    axes = [axis for axis in frame_shapes if shape[axis] == 1]
    if expected:  # Masks that need resizing keep the expected frame count or aspect ratio.
        height, width = expected.get_shape()
        axes = (
            [axis for axis in frame_shapes if frame_shapes[axis] == (height, width)]
            or [axis for axis in frame_shapes if shape[axis] == expected.frame_count]
            or [
                axis
                for axis, (rows, columns) in frame_shapes.items()
                if isclose(rows * width, columns * height, rel_tol=_ASPECT_RATIO_TOLERANCE)
            ]
        )
    if len(axes) == 1 or (axes and is_matlab):
        return axes[-1]
    raise create_mask_error(
        "ambiguous_time_axis",
        f"{file} is {shape}, so time could be first or last",
        "",
        SuggestedOption("time_axis", "first", "If it is (frames, height, width)", reading.scope),
        SuggestedOption("time_axis", "last", "If it is (height, width, frames)", reading.scope),
    )
