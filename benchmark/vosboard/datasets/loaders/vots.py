"""VOTS: each sequence's directory has a `sequence` file, and a trajectory for each object.

A trajectory file, text or binary, stores one region per frame. A region is a mask or a code. In a
truth, the code 0 marks a frame that is not annotated. In results, the code 1 marks the prompt.
"""

import codecs
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from pydantic import Field

from vosboard import limits
from vosboard.config.protocol import Protocol
from vosboard.config.yaml_io import validate_config
from vosboard.datasets.loaders.base import (
    SUBSET_OPTION,
    FileSlices,
    Loader,
    Metadata,
    SequenceIndex,
    TruthListing,
    create_placeholder,
    create_prompts_only_error,
    read_lines,
    read_sequence_list,
)
from vosboard.datasets.model import Estimate, ObjectInfo, ObjectName, Truth, assign_object_ids
from vosboard.errors import (
    MaskError,
    VosboardError,
    create_mask_error,
    format_count,
    format_truncated_list,
)
from vosboard.masks.io.filesystem import Directory, File, wrap_read_errors
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.layout import find_frame_track
from vosboard.masks.mask import VOID, Mask, Shape, validate_shape
from vosboard.masks.patterns import SEQUENCE_PLACEHOLDER, has_match
from vosboard.masks.raster import EMPTY_RASTER, Frame, Raster, create_raster_from_runs
from vosboard.masks.rle import compute_column_range, decode_box_lengths
from vosboard.masks.sequence import MaskSequence, Track, require_frame_count, sort_naturally

UNKNOWN, PROMPT = 0, 1

_HEADER, _CODE, _BOX = struct.Struct("<hI"), struct.Struct("<xI"), struct.Struct("<xhhHHH")
_BINARY_MAGIC, _CODE_TYPE, _MASK_TYPE = b"\x01\x00", 0, 3
_UNSUPPORTED_BINARY_TYPES = {1: "a box", 2: "a polygon", 4: "a point"}
_MASK_CHARACTERS = b"0123456789,- \t"

_LIST_FILE, _PROPERTIES_FILE, _TAG_FILE = "list.txt", "sequence", "evaluation.tag"
_TRUTH_FILE = re.compile(r"groundtruth(?:_(.+))?\.txt")
_SEQUENCE_PATTERNS = _PROPERTIES_FILE, "groundtruth.txt", "groundtruth_*.txt"
_IMAGES_DIRECTORY = "color"
_DEFAULT_OBJECT_NAME, _VOID_OBJECT_NAME = "object", "_ignore"


@dataclass(eq=False)
class Trajectory(FileSlices):
    """One object's regions. The slice of a frame that has a code is empty."""

    shape: Shape = (0, 0)
    is_binary: bool = False
    codes: dict[int, int] = field(default_factory=dict)
    """By frame index, for the frames that have one."""

    def get_regions(self) -> tuple[Region, ...]:
        return tuple(Region(self, frame_index) for frame_index in range(len(self)))


class Region(NamedTuple):
    """One frame of a trajectory."""

    trajectory: Trajectory
    frame_index: int

    @property
    def file(self) -> File:
        return self.trajectory.file

    def __str__(self) -> str:
        return f"{self.trajectory.file}, frame {self.frame_index + 1}"

    def fingerprint(self) -> bytes:
        # Manifests hold digests of these bytes, so their format is fixed.
        with wrap_read_errors(self):
            return str(self.trajectory.shape).encode() + self.trajectory.read(self.frame_index)

    def read(self, expected_shape: Shape | None) -> Raster:
        shape = self.trajectory.shape
        with wrap_read_errors(self):
            if not (content := self.trajectory.read(self.frame_index)):
                return EMPTY_RASTER._replace(shape=shape)
            if self.trajectory.is_binary:
                box = _BOX.unpack_from(content)[:4]
                lengths = np.frombuffer(content, "<u2", offset=_BOX.size).astype(np.int64)
                return create_raster_from_runs(decode_box_lengths(lengths, box, shape), shape)
            numbers = _parse_integers(content[1:].strip())
            runs = decode_box_lengths(numbers[4:], numbers[:4].tolist(), shape)
            # On reading text, the toolkit drops a mask that lies in the first column of its box.
            is_dropped = len(runs) and compute_column_range(runs)[1] == numbers[0] + 1
            return create_raster_from_runs(runs[:0] if is_dropped else runs, shape)


def _parse_integers(text: bytes) -> np.typing.NDArray[np.int64]:
    has_valid_syntax = not text.translate(None, _MASK_CHARACTERS) and b",," not in text
    numbers = np.fromstring(text, np.int64, sep=",") if has_valid_syntax else np.empty(0, np.int64)
    if not 4 <= len(numbers) == text.count(b",") + 1 or abs(numbers[:4]).max() > 2**31:
        raise ValueError("a mask is `mX,Y,W,H,` and then run lengths, all integers")
    return numbers


def _read_trajectory(file: File, shape: Shape) -> Trajectory:
    """Index the regions of `file` without decoding them. Boxes and polygons are errors."""
    with wrap_read_errors(file):
        content = file.read(limits.MAX_LOADED_BYTES)
        trajectory = Trajectory(file, shape=shape, is_binary=content.startswith(_BINARY_MAGIC))
        iterate_regions = _iterate_binary_regions if trajectory.is_binary else _iterate_text_regions
        for start, stop, code in iterate_regions(file, content):
            if code not in (None, UNKNOWN, PROMPT):
                number = len(trajectory) + 1
                raise ValueError(f"frame {number} has the code {code}, but VOTS uses only 0 and 1")
            if code is not None:
                trajectory.codes[len(trajectory)] = code
            trajectory.append(start, stop if code is None else start)
            require_frame_count(file, len(trajectory))
    return trajectory


def _iterate_text_regions(file: File, content: bytes) -> Iterator[tuple[int, int, int | None]]:
    """Yield each region's start offset, stop offset, and code (None for a mask)."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16 text, and the toolkit reads only plain text")
    start = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    for number, line in enumerate(content[start:].rstrip().splitlines(keepends=True), 1):
        text, stop = line.strip(), start + len(line)
        if text.startswith(b"m"):
            yield start + line.index(b"m"), stop, None
        elif comma_count := text.count(b","):
            raise _create_region_type_error(
                file, number, {1: "a point", 3: "a box"}.get(comma_count, "a polygon")
            )
        elif re.fullmatch(rb"[0-9]+(\.0*)?", text):
            yield start, stop, int(float(text))
        else:
            raise ValueError(f"line {number} is neither a mask (`mX,Y,W,H,...`) nor a code")
        start = stop


def _iterate_binary_regions(file: File, content: bytes) -> Iterator[tuple[int, int, int | None]]:
    region_count, start = _HEADER.unpack_from(content)[1], _HEADER.size
    for number in range(1, region_count + 1):
        header = content[start : start + _BOX.size].ljust(_BOX.size, b"\0")
        if header[0] == _CODE_TYPE:
            stop, code = start + _CODE.size, _CODE.unpack_from(header)[0]
        elif header[0] == _MASK_TYPE:
            stop, code = start + _BOX.size + 2 * _BOX.unpack(header)[-1], None
        else:
            raise _create_region_type_error(
                file, number, _UNSUPPORTED_BINARY_TYPES.get(header[0], "a region of no known type")
            )
        if stop > len(content):
            raise ValueError(f"it is truncated in frame {number:,} of {region_count:,}")
        yield start, stop, code
        start = stop


def _create_region_type_error(file: File, frame_number: int, region_type: str) -> MaskError:
    return create_mask_error(
        "boxes_in_place_of_masks",
        f"{file} has {region_type} in frame {frame_number:,}, but only masks can be scored",
        "Save masks (`mX,Y,W,H,...`), or score boxes and polygons with the VOT toolkit.",
    )


def format_region(mask: Mask) -> str:
    """Return a mask as a line of a trajectory.

    >>> format_region(Mask.from_array([[0, 0, 1], [0, 1, 1]]))
    'm1,0,2,2,1,3'
    """
    if not mask.area:
        return "m0,0,0,0,0"
    (left, end), top, bottom = compute_column_range(mask.runs), mask.runs[0, 0], mask.runs[-1, 0]
    width, height = end - left, bottom + 1 - top
    row_offsets = (mask.runs[:, :1].astype(np.int64) - top) * width - left
    # A run that ends a row joins one that starts the next, and their shared edge is removed.
    edges, edge_counts = np.unique(row_offsets + mask.runs[:, 1:], return_counts=True)
    lengths = np.diff(np.union1d(edges[edge_counts == 1], [width * height]), prepend=0)
    return "m" + ",".join(map(str, [left, top, width, height, *lengths.tolist()]))


class _Properties(Metadata):
    width: int | None = Field(default=None, ge=1, le=limits.MAX_SIDE)
    height: int | None = Field(default=None, ge=1, le=limits.MAX_SIDE)
    length: int | None = Field(default=None, ge=1, le=limits.MAX_FRAMES)


class _EmptyFrame:
    """Replaces a missing frame up to an object's prompt, where a tracker reports nothing."""

    def fingerprint(self) -> bytes:
        return b""

    def read(self, expected_shape: Shape | None) -> Raster:
        return EMPTY_RASTER


class VotsLoader(Loader[None]):
    required_files = "directories with a `sequence` file and `groundtruth_0.txt`"
    split_patterns = tuple(f"*/{pattern}" for pattern in _SEQUENCE_PATTERNS)
    result_patterns = "*_001.txt", "*_001.bin"
    requires_metadata = pairs_objects_by_name = True

    def read_index(self, split: Directory) -> SequenceIndex[None]:
        if file := split.files.get(_LIST_FILE):
            return SequenceIndex(file, dict.fromkeys(read_sequence_list(file)))
        names = [
            name
            for name, directory in split.subdirectories.items()
            if any(has_match(directory, pattern) for pattern in _SEQUENCE_PATTERNS)
        ]
        return SequenceIndex(split.location, dict.fromkeys(names))

    def load_truths(
        self, split: Directory, index: SequenceIndex[None], protocol: Protocol
    ) -> TruthListing:
        if missing_names := [name for name in index.entries if name not in split.subdirectories]:
            raise VosboardError(
                f"{split.location} lacks {format_truncated_list(missing_names)}, listed in "
                f"{_LIST_FILE}. Get the complete download.",
                SUBSET_OPTION,
                code="missing_truth",
            )
        truths = [_read_truth(split, name) for name in index.entries]
        if not all(map(_has_only_prompts, truths)):
            return TruthListing(truths)
        placeholders = list(map(_create_prompt_placeholder, truths))
        return TruthListing(placeholders, create_prompts_only_error(split.location))

    def read_result(self, directory: Directory, truth: Truth) -> MaskSequence:
        tracks = {
            info.name if isinstance(info.name, int) else object_id: _read_object_result(
                directory, truth, info
            )
            for object_id, info in truth.objects.items()
        }
        return MaskSequence.from_tracks(truth.name, directory.location, tracks)

    def get_prompt_frames(self, truth: Truth) -> dict[int, tuple[int, ...]]:
        return {object_id: (_find_prompt_index(truth, object_id),) for object_id in truth.objects}

    def postprocess_estimate(self, estimate: Estimate, truth: Truth) -> Estimate:
        """Set `prompts`: from the codes in a trajectory, or for other formats from the truth."""
        prompts: dict[int, tuple[int, ...]] = {}
        tracks = dict(estimate.tracks)
        for key, frames in estimate.tracks.items():
            if key and isinstance(frames[0], Region) and not estimate.is_truth:
                codes = frames[0].trajectory.codes
                prompts[key] = tuple(index for index, code in codes.items() if code == PROMPT)
                continue
            track_prompts = (
                {key: (_find_prompt_index(truth, key),)} if key else self.get_prompt_frames(truth)
            )
            prompts |= track_prompts
            stop = min(track_prompts.values())[0] + 1
            tracks[key] = *(frame or _EmptyFrame() for frame in frames[:stop]), *frames[stop:]
        return replace(estimate, tracks=tracks, prompts=prompts)


def _read_truth(split: Directory, name: str) -> Truth:
    directory = split.subdirectories[name]
    shape, frame_count = _read_dimensions(directory)
    frames_by_name = {
        match[1] or _DEFAULT_OBJECT_NAME: _pad_regions(
            _read_trajectory(directory.files[match[0]], shape), frame_count
        )
        for match in filter(None, map(_TRUTH_FILE.fullmatch, sort_naturally(directory.files)))
    }
    # As in the toolkit, a plain groundtruth.txt is used only if there is no other object.
    keys = [key for key in frames_by_name if not key.startswith("_")]
    keys = keys if len(keys) == 1 else [key for key in keys if key != _DEFAULT_OBJECT_NAME]
    if not keys:
        raise VosboardError(
            f"{directory.location} has no groundtruth_0.txt. Get the complete download.",
            code="missing_truth",
        )
    tagged_indices = set(range(frame_count))
    if tag_file := directory.files.get(_TAG_FILE):
        lines = enumerate(read_lines(tag_file))
        tagged_indices &= {index for index, line in lines if line.strip() == "1"}
    object_names: list[ObjectName] = [
        int(key) if re.fullmatch("0|[1-9][0-9]{0,3}", key) else key for key in keys
    ]
    objects = {}
    tracks: dict[int | None, tuple[Frame | None, ...]] = {}
    for object_id, object_name in assign_object_ids(object_names).items():
        frames = tracks[object_id] = frames_by_name[str(object_name)]
        frame_indices = tuple(index for index in sorted(tagged_indices) if frames[index])
        objects[object_id] = ObjectInfo(object_name, frame_indices)
    if _VOID_OBJECT_NAME in frames_by_name:
        tracks[VOID] = frames_by_name[_VOID_OBJECT_NAME]
    return Truth(
        name,
        directory.location,
        tuple(f"{number:08}" for number in range(1, frame_count + 1)),
        tracks,
        objects,
        has_object_list=True,
        frames_pattern=split.path and split.path / SEQUENCE_PLACEHOLDER / _IMAGES_DIRECTORY,
    )


def _read_dimensions(directory: Directory) -> tuple[Shape, int]:
    """Return a sequence's shape and frame count, from its properties or else from its images."""
    properties = _Properties()
    if file := directory.files.get(_PROPERTIES_FILE):
        pairs = (line.partition("=") for line in read_lines(file))
        content = {key.strip(): value.strip() for key, _, value in pairs}
        properties = validate_config(content, _Properties, file, code="invalid_metadata")
    if properties.height and properties.width and properties.length:
        return validate_shape(properties.height, properties.width), properties.length
    images = directory.subdirectories.get(_IMAGES_DIRECTORY)
    if not images or not (track := find_frame_track(images)):
        missing_keys = format_truncated_list(f"'{key}'" for key, value in properties if not value)
        raise VosboardError(
            f"{directory.location}: `{_PROPERTIES_FILE}` lacks {missing_keys}, and "
            f"`{_IMAGES_DIRECTORY}` has no frames. Add the keys, or get the complete download.",
            code="missing_metadata",
        )
    assert isinstance(track.frames[0], ImageFrame)
    height, width, _ = track.frames[0].read_rgb().shape
    return (height, width), properties.length or len(track.frames)


def _pad_regions(trajectory: Trajectory, frame_count: int) -> tuple[Frame | None, ...]:
    """Return `frame_count` true frames, with None for each that is not annotated."""
    if len(trajectory) > frame_count:
        raise VosboardError(
            f"{trajectory.file} has {format_count(len(trajectory), 'line')}, but its video has "
            f"{format_count(frame_count, 'frame')}. Correct 'length' in `{_PROPERTIES_FILE}`.",
            code="invalid_metadata",
        )
    regions = [
        None if trajectory.codes.get(region.frame_index) == UNKNOWN else region
        for region in trajectory.get_regions()
    ]
    return *regions, *[None] * (frame_count - len(regions))


def _find_prompt_index(truth: Truth, object_id: int) -> int:
    """Return the index of the first frame that shows the object, on which a tracker gets it."""
    frames = enumerate((truth.prompts or truth.tracks).get(object_id, ()))
    return next((index for index, frame in frames if frame and len(frame.read(None).runs)), 0)


def _has_only_prompts(truth: Truth) -> bool:
    return not any(
        any(truth.tracks[object_id][_find_prompt_index(truth, object_id) + 1 :])
        for object_id in truth.objects
    )


def _create_prompt_placeholder(truth: Truth) -> Truth:
    """Return a placeholder that requires a mask for each object on every frame after its prompt."""
    objects = {}
    for object_id, info in truth.objects.items():
        frame_indices = range(_find_prompt_index(truth, object_id) + 1, len(truth.frames))
        objects[object_id] = replace(info, frame_indices=tuple(frame_indices))
    return create_placeholder(replace(truth, objects=objects), truth.shape)


def get_result_stem(truth: Truth, info: ObjectInfo) -> str:
    """Return the name of an object's result file, without its suffix."""
    return f"{truth.name}_{info.name}_001" if len(truth.objects) > 1 else f"{truth.name}_001"


def _read_object_result(directory: Directory, truth: Truth, info: ObjectInfo) -> Track:
    stems = get_result_stem(truth, info), f"{truth.name}_{info.name}_001"
    file_names = [f"{stem}.{suffix}" for stem in stems for suffix in ("txt", "bin")]
    if not (file := next(filter(None, map(directory.files.get, file_names)), None)):
        raise create_mask_error(
            "missing_objects",
            f"{directory.location} has neither {file_names[0]} nor {file_names[1]}",
            "Run the tracker on this video again.",
        )
    regions = _read_trajectory(file, truth.shape).get_regions()
    if len(regions) != len(truth.frames):
        raise create_mask_error(
            "wrong_number_of_frames",
            f"{file} has {format_count(len(regions), 'frame')}, but its video has "
            f"{len(truth.frames):,}",
            "Save a line for every frame, starting with `1` for the prompt.",
        )
    return Track(str(file), truth.frames, regions)
