"""Array files (.npy, .npz and MATLAB's .mat, v5 and v7.3), and the frames in arrays or pages.

Opening a file reads only its headers. Pickles are never loaded, and no array is decompressed
before its declared size has been checked.
"""

import hashlib
import io
import os
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from math import prod
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from vosboard import limits
from vosboard.errors import create_mask_error
from vosboard.masks.io import images
from vosboard.masks.io.filesystem import PAGED_SUFFIXES, File, create_read_error, wrap_read_errors
from vosboard.masks.mask import Shape
from vosboard.masks.raster import EMPTY_RASTER, Raster, create_raster
from vosboard.optional import import_optional

_MASK_NAMES = {"mask", "masks", "labels", "pred", "prediction", "segmentation", "segmentations"}
_ID_NAMES = {"ids", "obj_ids", "object_ids", "out_obj_ids"}

_MAT_HEADER_BYTES = 128
_MAT_COMPRESSED_TYPE = 15
_MAT_NON_NUMERIC_CLASSES = {"char", "struct", "object", "function", "opaque"}
_HDF5_SIGNATURE = b"\x89HDF"


class Variable(NamedTuple):
    """An array in a file, not yet read."""

    shape: tuple[int, ...]
    """(frame_count,) for a MATLAB cell array."""
    load: Callable[[], NDArray[Any]] | None
    """Reads the full array. None for a cell array."""
    load_slice: Callable[[int], NDArray[Any]] | None = None
    """Reads one index along `slice_axis`, if the storage order allows that."""
    slice_axis: int = 0

    @property
    def is_stack(self) -> bool:
        """Whether it has enough dimensions to hold several frames."""
        return len(self.shape) > 2 or self.load is None


def list_variables(file: File) -> dict[str, Variable]:
    """Return every array in `file`, by name."""
    with wrap_read_errors(file):
        return _open_latest_file(file, _get_thread_key())


def list_mask_variables(file: File) -> dict[str, Variable]:
    """Return the arrays in `file`, without the scalars and lists that are saved beside masks."""
    arrays = {
        name: variable
        for name, variable in list_variables(file).items()
        if variable.is_stack or len(variable.shape) == 2
    }
    if not arrays:
        raise create_read_error(file, "it holds no array of masks")
    return (
        {name: array for name, array in arrays.items() if name.lower() in _MASK_NAMES}
        or {name: array for name, array in arrays.items() if array.is_stack}
        or {name: array for name, array in arrays.items() if min(array.shape) > 1}
        or arrays
    )


def get_variable(file: File, name: str | None) -> Variable:
    """Return the array `name`, or for None the only mask array in `file`."""
    if name is not None:
        with wrap_read_errors(file):
            return _open_shared_file(file, _get_thread_key())[name]
    if len(variables := list_mask_variables(file)) > 1:
        raise create_mask_error(
            "several_arrays",
            f"{file} holds {', '.join(list(variables)[:10])}, and any could be the masks",
            "Name the right one `masks`, or save it alone.",
        )
    return next(iter(variables.values()))


def read_object_ids(file: File) -> list[int] | None:
    """Return the id of each plane, if `file` lists them beside its masks as SAM 2's users do."""
    for name, variable in list_variables(file).items():
        if name.lower() in _ID_NAMES and variable.load:
            with wrap_read_errors(file):
                object_ids = list(map(int, variable.load().ravel()))
            if len(set(object_ids)) < len(object_ids):
                raise create_read_error(file, f"its `{name}` repeats an id; ids must be unique")
            return object_ids
    return None


def _get_thread_key() -> object:
    """Return a cache key that keeps threads and forks from sharing a stream's offset."""
    return os.getpid(), threading.get_ident()


def _open_file(file: File, thread_key: object) -> dict[str, Variable]:
    if file.suffix == "npy":
        return {"": _open_npy(partial(file.open))}
    if file.suffix == "npz":
        return _open_npz(file)
    content = file.read(limits.MAX_LOADED_BYTES)
    is_hdf5 = _HDF5_SIGNATURE in (content[:4], content[512:516])
    return _open_mat_v73(content, file) if is_hdf5 else _open_mat_v5(content)


# A file with an array for each sequence is read repeatedly, alternating with other methods' files.
# Any other file is needed only once, and an open .mat file is held in memory.
_open_shared_file = lru_cache(maxsize=20)(_open_file)
_open_latest_file = lru_cache(maxsize=1)(_open_file)


def _require_loadable(byte_count: int) -> None:
    if byte_count > limits.MAX_LOADED_BYTES:
        raise ValueError(
            f"it unpacks to {byte_count:,} bytes, over the limit of {limits.MAX_LOADED_BYTES:,} "
            "for an array that is loaded at once; save it as uint8 with time first, or as images"
        )


def _open_npz(file: File) -> dict[str, Variable]:
    from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

    archive = ZipFile(file.open())
    members = archive.infolist()
    compressions = {member.compress_type for member in members}
    if len(members) > limits.MAX_FRAMES or not compressions <= {ZIP_STORED, ZIP_DEFLATED}:
        raise ValueError("it has too many arrays, or was not written by NumPy")
    return {
        member.filename.removesuffix(".npy"): _open_npy(partial(archive.open, member))
        for member in members
    }


@lru_cache(maxsize=32)
def _get_stream(open_stream: Callable[[], IO[bytes]]) -> IO[bytes]:
    """Reuse a stream, because a new compressed one must inflate from its start to seek."""
    return open_stream()


def _open_npy(open_stream: Callable[[], IO[bytes]]) -> Variable:
    header = open_stream()
    shape, is_fortran, dtype = (
        npy_format.read_array_header_1_0(header)
        if npy_format.read_magic(header) == (1, 0)
        else npy_format.read_array_header_2_0(header)
    )
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which could run code; save an array of numbers")
    data_offset = header.tell()

    def load_block(block_shape: tuple[int, ...], index: int) -> NDArray[Any]:
        _require_loadable(size := prod(block_shape) * dtype.itemsize)
        (stream := _get_stream(open_stream)).seek(data_offset + index * size)
        if len(content := stream.read(size)) < size:
            raise ValueError("it is truncated")
        return np.frombuffer(content, dtype).reshape(block_shape, order="F" if is_fortran else "C")

    slice_shape, slice_axis = (shape[:-1], -1) if is_fortran else (shape[1:], 0)
    return Variable(
        shape, partial(load_block, shape, 0), partial(load_block, slice_shape), slice_axis
    )


def _open_mat_v5(content: bytes) -> dict[str, Variable]:
    from scipy import io as scipy_io

    _require_loadable(_sum_uncompressed_sizes(content))
    # Loading a variable by name from the full file would scan all those before it.
    stream: Any = io.BytesIO(content)
    streams_by_name: dict[str, Any] = dict(scipy_io.matlab.varmats_from_mat(stream))

    def load_value(name: str) -> Any:
        return scipy_io.loadmat(streams_by_name[name])[name]

    load_cells = lru_cache(maxsize=1)(load_value)

    def load_array(name: str, cell_index: int | None = None) -> NDArray[Any]:
        value = load_value(name) if cell_index is None else load_cells(name).flat[cell_index]
        _require_loadable(prod(value.shape) * value.dtype.itemsize)
        return np.asarray(value.toarray() if hasattr(value, "toarray") else value)

    return {
        name: Variable((prod(shape),), None, partial(load_array, name))
        if matlab_class == "cell"
        else Variable(shape, partial(load_array, name))
        for name, shape, matlab_class in scipy_io.whosmat(stream)
        if matlab_class not in _MAT_NON_NUMERIC_CLASSES
    }


def _sum_uncompressed_sizes(content: bytes) -> int:
    """Return the bytes that a v5 file's compressed variables declare. SciPy sets no limit."""
    byte_order = {b"IM": "<", b"MI": ">"}.get(content[_MAT_HEADER_BYTES - 2 : _MAT_HEADER_BYTES])
    if not byte_order:
        raise ValueError("it is not a MATLAB v5 or v7.3 file")
    tag = struct.Struct(f"{byte_order}II")
    offset, total = _MAT_HEADER_BYTES, 0
    while offset < len(content):
        data_type, size = tag.unpack_from(content, offset)
        if data_type == _MAT_COMPRESSED_TYPE:
            compressed = content[offset + tag.size : offset + 1024]
            total += tag.unpack(zlib.decompressobj().decompress(compressed, tag.size))[1]
        offset += tag.size + size
    return total


def _open_mat_v73(content: bytes, file: File) -> dict[str, Variable]:
    h5py = import_optional("h5py", f"Reading {file}, a MATLAB v7.3 file,")
    store = h5py.File(io.BytesIO(content))

    def load_dataset(dataset: Any, index: int | tuple[()] = ()) -> NDArray[Any]:
        if not isinstance(dataset, h5py.Dataset):
            raise ValueError("a cell is sparse or a struct; save `full(mask)`")
        if dataset.external or dataset.is_virtual:
            raise ValueError("it keeps its data in other files")
        if dataset.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        shape = dataset.shape if index == () else dataset.shape[1:]
        _require_loadable(max(prod(shape), prod(dataset.chunks or ())) * dataset.dtype.itemsize)
        return np.asarray(dataset[index]).T  # MATLAB stores its axes in reverse.

    def load_cell(references: NDArray[Any], index: int) -> NDArray[Any]:
        return load_dataset(store[references[index]])

    variables = {}
    for name in store:
        if not isinstance(store.get(name, getlink=True), h5py.HardLink):
            raise ValueError("it links to other files")
        dataset = store[name]
        if not isinstance(dataset, h5py.Dataset) or dataset.attrs.get("MATLAB_class") == b"char":
            continue
        load = partial(load_dataset, dataset)
        if h5py.check_ref_dtype(dataset.dtype):
            references = load().ravel() if dataset.size <= limits.MAX_FRAMES else np.empty(0)
            variables[name] = Variable((dataset.size,), None, partial(load_cell, references))
        else:
            variables[name] = Variable(dataset.shape[::-1], load, load, -1)
    return variables


class Stack(NamedTuple):
    """An array in a file, and the roles of its axes."""

    file: File
    variable: str | None = None
    """Its name, if the file holds other mask arrays."""
    time_axis: int | None = None
    """None if the array is one frame."""
    plane_count: int = 0
    """The number of objects along the first or last axis of a frame, or 0 without such an axis."""

    def iterate_frames(self) -> Iterator[NDArray[Any]]:
        """Yield each frame's array, loading the full array only if the storage order needs it."""
        variable = get_variable(self.file, self.variable)
        if variable.load_slice and (not variable.load or self.time_axis == variable.slice_axis):
            return map(variable.load_slice, range(variable.shape[variable.slice_axis]))
        assert variable.load
        array = variable.load()
        return iter([array] if self.time_axis is None else np.moveaxis(array, self.time_axis, 0))


class StackFrame(NamedTuple):
    stack: Stack
    frame_index: int = 0
    plane_index: int | None = 0
    """None for an object that this frame's file doesn't list."""

    @property
    def file(self) -> File:
        return self.stack.file

    def __str__(self) -> str:
        has_plane = self.stack.plane_count and self.plane_index is not None
        parts = (
            str(self.file),
            self.stack.variable,
            None if self.stack.time_axis is None else f"frame {self.frame_index}",
            f"plane {self.plane_index}" if has_plane else None,
        )
        return ", ".join(filter(None, parts))

    def read(self, expected_shape: Shape | None) -> Raster:
        if self.plane_index is None:
            return EMPTY_RASTER
        with wrap_read_errors(self):
            return _open_stack(self.stack, _get_thread_key())(self.frame_index)[self.plane_index]

    def fingerprint(self) -> bytes:
        # Manifests hold digests of this text, so its format is fixed.
        file, variable, time_axis, plane_count = self.stack
        axes = f"({variable!r}, {time_axis}, {plane_count})"
        return _hash_file(file) + f"({axes}, {self.frame_index}, {self.plane_index})".encode()


@lru_cache(maxsize=32)
def _open_stack(stack: Stack, thread_key: object) -> Callable[[int], list[Raster]]:
    """Return a function from a frame index to that frame's planes.

    Frames are read on demand if they are contiguous in the file. Otherwise all are read now, and
    retained as rasters.
    """
    if stack.file.suffix in PAGED_SUFFIXES:
        frames = ([page] for page in images.read_pages(stack.file))
    else:
        variable = get_variable(stack.file, stack.variable)
        load_slice = variable.load_slice
        if load_slice and variable.load and stack.time_axis == variable.slice_axis:
            return lru_cache(maxsize=1)(lambda index: _create_rasters(load_slice(index), stack))
        frames = (_create_rasters(array, stack) for array in stack.iterate_frames())
    retained_frames, byte_count = [], 0
    for frame_index, planes in enumerate(frames):
        retained_frames.append(
            [
                _compact_raster(raster, StackFrame(stack, frame_index, plane_index))
                for plane_index, raster in enumerate(planes)
            ]
        )
        byte_count += sum(raster.runs.nbytes + raster.values.nbytes for raster in planes)
        if byte_count > limits.MAX_LOADED_BYTES:
            raise ValueError("its frames exceed the memory limit; save them as images")
    _open_latest_file.cache_clear()
    return retained_frames.__getitem__


def _create_rasters(array: NDArray[Any], stack: Stack) -> list[Raster]:
    return [
        create_raster(plane) if plane.size else EMPTY_RASTER
        for plane in _split_planes(array, stack)
    ]


def _split_planes(array: NDArray[Any], stack: Stack) -> NDArray[Any]:
    """Return a frame's `array` with its planes along the first axis."""
    plane_count = stack.plane_count
    if array.ndim == 3 and len(array) != plane_count == array.shape[-1]:
        array = np.moveaxis(array, -1, 0)
    if plane_count and (array.ndim < 3 or len(array) != plane_count):
        raise ValueError(
            f"it is {array.shape}, but the first frame has {plane_count} objects; save a plane for "
            "each object in every frame"
        )
    return array if plane_count else array[np.newaxis]


def _compact_raster(raster: Raster, frame: StackFrame) -> Raster:
    """Release the larger buffers that `raster` refers to. Its floats are reloaded on demand."""
    return raster._replace(
        runs=raster.runs.copy(),
        values=raster.values.copy(),
        load_floats=partial(_reload_floats, frame) if raster.load_floats else None,
    )


def _reload_floats(frame: StackFrame) -> NDArray[np.floating]:
    with wrap_read_errors(frame):
        array = _load_frames(frame.stack, _get_thread_key())[frame.frame_index]
        load_floats = create_raster(
            _split_planes(array, frame.stack)[frame.plane_index]
        ).load_floats
        assert load_floats
        return load_floats()


@lru_cache(maxsize=8)
def _load_frames(stack: Stack, thread_key: object) -> list[NDArray[Any]]:
    return list(stack.iterate_frames())


@lru_cache(maxsize=32)
def _hash_file(file: File) -> bytes:
    with wrap_read_errors(file), file.open() as stream:
        return hashlib.file_digest(cast(Any, stream), "sha256").digest()
