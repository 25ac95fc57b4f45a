"""MeViS: an expression's truth is the union of its objects' masks in `mask_dict.json`.

That file is too large to load, so only the byte ranges of its masks are kept in memory.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Annotated, NamedTuple

from pydantic import Field

from vosboard import limits
from vosboard.config.protocol import Protocol
from vosboard.datasets.loaders.base import (
    FileName,
    FileSlices,
    Loader,
    Metadata,
    SequenceIndex,
    TruthListing,
    create_key_error,
    create_missing_metadata_error,
    create_placeholder,
    create_prompts_only_error,
    find_subdirectory,
    get_frames_pattern,
    read_json_index,
)
from vosboard.datasets.model import Estimate, ObjectInfo, Truth, assign_object_ids
from vosboard.errors import VosboardError
from vosboard.masks.io.filesystem import Directory, File, wrap_read_errors
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.mask import Mask, Shape, format_size
from vosboard.masks.raster import Raster, create_raster_from_runs
from vosboard.masks.rle import decode_coco_counts

_EXPRESSIONS_FILE, _MASKS_FILE = "meta_expressions.json", "mask_dict.json"

_WINDOW_BYTES = 2**23
_DOCUMENT_START = re.compile(r"(\xef\xbb\xbf)?\s*\{")
_ENTRY_START = re.compile(r'\s*("[^"]*")\s*:\s*\[\s*')
_MASK_END = re.compile(r"\s*(,\s*|(?=\]))")
_ENTRY_END = re.compile(r"\]\s*([,}])")
_JSON_DECODER = json.JSONDecoder()

_ExpressionId = Annotated[int, Field(ge=0, lt=limits.MAX_ID)]


class _Expression(Metadata):
    exp: str = ""
    anno_id: tuple[int | str, ...] | None = None


class _Video(Metadata):
    frames: tuple[FileName, ...] = Field(min_length=1, max_length=limits.MAX_FRAMES)
    expressions: dict[_ExpressionId, _Expression] = Field(max_length=limits.MAX_OBJECTS)


@dataclass(eq=False)
class _Annotation(FileSlices):
    """One object's masks. The slice of a frame without a mask is empty."""

    key: str = ""
    shape: Shape | None = None


class _UnionFrame(NamedTuple):
    """One frame of an expression's truth."""

    file: File
    annotations: tuple[_Annotation, ...]
    shape: Shape
    frame_index: int

    def __str__(self) -> str:
        keys = (f"'{annotation.key}.{self.frame_index}'" for annotation in self.annotations)
        return f"{self.file}: {', '.join(keys)}"

    def fingerprint(self) -> bytes:
        # Manifests hold digests of these bytes, so their format is fixed.
        with wrap_read_errors(self):
            return f"({self.shape}, {self._read_masks()})".encode()

    def read(self, expected_shape: Shape | None) -> Raster:
        with wrap_read_errors(self):
            masks = [
                Mask(decode_coco_counts(json.loads(text)["counts"], self.shape), self.shape)
                for text in self._read_masks()
            ]
        union = reduce(or_, masks) if masks else Mask.empty(self.shape)
        return create_raster_from_runs(union.runs, self.shape)

    def _read_masks(self) -> list[bytes]:
        texts = (annotation.read(self.frame_index) for annotation in self.annotations)
        return list(filter(None, texts))


class MevisLoader(Loader[_Video]):
    split_patterns = _EXPRESSIONS_FILE, _MASKS_FILE
    requires_metadata = pairs_objects_by_name = True

    def read_index(self, split: Directory) -> SequenceIndex[_Video]:
        if not (file := split.files.get(_EXPRESSIONS_FILE)):
            required_files = f"{_EXPRESSIONS_FILE} beside its {_MASKS_FILE}"
            raise create_missing_metadata_error(split.location, required_files)
        return read_json_index(file, _Video)

    def load_truths(
        self, split: Directory, index: SequenceIndex[_Video], protocol: Protocol
    ) -> TruthListing:
        truths = [
            _create_empty_truth(split, index, name)
            for name, video in index.entries.items()
            if video.expressions
        ]
        if not (masks_file := split.files.get(_MASKS_FILE)):
            return TruthListing(
                [create_placeholder(truth, _read_image_shape(split, truth)) for truth in truths],
                create_prompts_only_error(split.location, f"expressions, with no {_MASKS_FILE}"),
            )
        keys = {
            str(key)
            for video in index.entries.values()
            for expression in video.expressions.values()
            for key in expression.anno_id or ()
        }
        annotations = _index_annotations(masks_file, keys)
        return TruthListing([_add_tracks(truth, split, index, annotations) for truth in truths])

    def postprocess_estimate(self, estimate: Estimate, truth: Truth) -> Estimate:
        """Read every nonzero value of a PNG as foreground, as the official code does."""
        first_frames = (next(filter(None, frames), None) for frames in estimate.tracks.values())
        is_png = all(
            isinstance(frame, ImageFrame) and frame.file.suffix == "png" for frame in first_frames
        )
        if estimate.reading.values != "auto" or not is_png:
            return estimate
        return replace(estimate, reading=estimate.reading.model_copy(update={"values": "nonzero"}))


def _create_empty_truth(split: Directory, index: SequenceIndex[_Video], name: str) -> Truth:
    """Return a sequence's frames and expressions, without tracks."""
    video = index.entries[name]
    frame_indices = tuple(range(len(video.frames)))
    objects = {
        object_id: ObjectInfo(key, frame_indices, description=video.expressions[int(key)].exp)
        for object_id, key in assign_object_ids(sorted(video.expressions)).items()
    }
    return Truth(
        name,
        f"{index.location}: {name}",
        video.frames,
        {},
        objects,
        has_object_list=True,
        frames_pattern=get_frames_pattern(split),
    )


def _add_tracks(
    truth: Truth,
    split: Directory,
    index: SequenceIndex[_Video],
    annotations: Mapping[str, _Annotation],
) -> Truth:
    masks_file, unions = split.files[_MASKS_FILE], {}
    for object_id, info in truth.objects.items():
        json_key = f"videos.{truth.name}.expressions.{info.name}.anno_id"
        annotation_ids = index.entries[truth.name].expressions[int(info.name)].anno_id
        if annotation_ids is None:
            raise create_key_error(index.location, json_key, "is missing")
        keys = sorted(set(map(str, annotation_ids)))
        for key in keys:
            if key not in annotations:
                cause = f"names {key}, which {masks_file} lacks"
                raise create_key_error(index.location, json_key, cause)
            if (mask_count := len(annotations[key])) != len(truth.frames):
                cause = f"has {mask_count} masks, but {truth.name} has {len(truth.frames)} frames"
                raise create_key_error(masks_file, key, cause)
        unions[object_id] = tuple(annotations[key] for key in keys)
    keys_by_shape = {
        annotation.shape: annotation.key
        for union in unions.values()
        for annotation in union
        if annotation.shape
    }
    shape, *other_shapes = keys_by_shape or [_read_image_shape(split, truth)]
    if other_shapes:
        cause = (
            f"is {format_size(other_shapes[0])}, but '{keys_by_shape[shape]}' of its video is "
            f"{format_size(shape)}"
        )
        raise create_key_error(masks_file, keys_by_shape[other_shapes[0]], cause)
    # Expressions that refer to the same objects share one tuple of frames.
    frames_by_union = {
        union: tuple(
            _UnionFrame(masks_file, union, shape, frame_index)
            for frame_index in range(len(truth.frames))
        )
        for union in set(unions.values())
    }
    return replace(truth, tracks={key: frames_by_union[union] for key, union in unions.items()})


def _read_image_shape(split: Directory, truth: Truth) -> Shape:
    """Return the (height, width) of the first video frame, for a sequence without any mask."""
    images, file_name = find_subdirectory(split, "JPEGImages"), f"{truth.frames[0]}.jpg"
    directory = images.subdirectories.get(truth.name) if images else None
    if not directory or file_name not in directory.files:
        raise VosboardError(
            f"{split.location} lacks JPEGImages/{truth.name}/{file_name}, which is needed for the "
            "size of that video. Unpack the video frames there.",
            code="missing_video_frames",
        )
    height, width, _ = ImageFrame(directory.files[file_name]).read_rgb().shape
    return height, width


def _index_annotations(file: File, keys: Collection[str]) -> dict[str, _Annotation]:
    """Scan `file` one window at a time, and return the byte ranges of the masks under `keys`."""
    annotations = {}
    with file.open() as stream:
        # Latin-1 keeps character offsets equal to byte offsets.
        window, window_offset = stream.read(_WINDOW_BYTES).decode("latin-1"), 0
        if not (start := _DOCUMENT_START.match(window)):
            raise _create_syntax_error(file, "its start")
        offset, is_last = start.end(), window[start.end() :].strip() == "}"
        while not is_last:
            try:
                annotation, offset, is_last = _parse_entry(file, window, offset, window_offset)
            except ValueError, RecursionError:  # The window may end inside the entry.
                remainder = window[offset:]
                window_offset += offset
                next_text = stream.read(max(_WINDOW_BYTES, len(remainder))).decode("latin-1")
                if not next_text or len(remainder) > limits.MAX_JSON_BYTES:
                    key = re.match(r'\s*"([^"]{0,80})"', remainder)
                    location = f"'{key[1]}'" if key else f"byte {window_offset:,}"
                    raise _create_syntax_error(file, location) from None
                window, offset = remainder + next_text, 0
            else:
                if annotation.key in keys:
                    annotations[annotation.key] = annotation
    return annotations


def _parse_entry(
    file: File, window: str, offset: int, window_offset: int
) -> tuple[_Annotation, int, bool]:
    """Parse the key and list at `offset`. Also return their end, and whether they are the last."""
    entry_start = _require_match(_ENTRY_START, window, offset)
    annotation, offset = _Annotation(file, key=json.loads(entry_start[1])), entry_start.end()
    while not window.startswith("]", offset):
        mask, stop = _JSON_DECODER.raw_decode(window, offset)
        mask_end = _require_match(_MASK_END, window, stop)
        if mask is not None:
            annotation.shape = _parse_mask_shape(annotation, mask)
        annotation.append(
            window_offset + offset, window_offset + (offset if mask is None else stop)
        )
        offset = mask_end.end()
    entry_end = _require_match(_ENTRY_END, window, offset)
    return annotation, entry_end.end(), entry_end[1] == "}"


def _parse_mask_shape(annotation: _Annotation, mask: object) -> Shape:
    """Return the shape of the next `mask` of `annotation`, which must equal its earlier ones."""
    match mask:
        case {"size": [int(height), int(width)], "counts": str() | list()}:
            is_valid = height > 0 and 0 < height * width <= limits.MAX_PIXELS
            if is_valid and annotation.shape in (None, (height, width)):
                return height, width
            cause = f"has the size {[height, width]}, which is not its video's"
        case _:
            cause = "should be null, or a run-length mask with `size` and `counts`"
    raise create_key_error(annotation.file, f"{annotation.key}.{len(annotation)}", cause)


def _require_match(pattern: re.Pattern[str], window: str, offset: int) -> re.Match[str]:
    if not (match := pattern.match(window, offset)):
        raise ValueError(offset)
    return match


def _create_syntax_error(file: File, location: str) -> VosboardError:
    return VosboardError(
        f"{file} should be JSON that maps each id to a list of masks, but it is truncated or "
        f"malformed at {location}. Download it again.",
        code="invalid_metadata",
    )
