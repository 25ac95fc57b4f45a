"""COCO masks in JSON, as SA-V and YouTube-VIS write them: run lengths or polygons."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from vosboard import limits
from vosboard.masks.io.filesystem import File, wrap_read_errors
from vosboard.masks.mask import Shape, validate_shape
from vosboard.masks.raster import EMPTY_RASTER, Raster, WrongSizeError, create_raster_from_runs
from vosboard.masks.rle import decode_coco_counts
from vosboard.masks.sequence import MaskSequence, Track, TrackInfo

_MAX_PERIMETER = 2_000_000
"""The limit on the total perimeter of one mask's polygons, in pixels."""


class CocoFrame(NamedTuple):
    file: File
    location: str
    frame_index: int
    segmentation: Any
    """A run-length dictionary, a list of polygons, or None."""
    shape: Shape | None = None
    """The size of the video, if the file gives it. Polygons have no size."""

    def __str__(self) -> str:
        return f"{self.location}, frame {self.frame_index}"

    def fingerprint(self) -> bytes:
        content = self.segmentation
        content = [content, self.shape] if isinstance(content, list) else content
        return json.dumps(content, sort_keys=True).encode()

    def read(self, expected_shape: Shape | None) -> Raster:
        if (rle := self.segmentation) in (None, []):
            return EMPTY_RASTER._replace(shape=self.shape)
        with wrap_read_errors(self):
            if isinstance(rle, list):
                rle = _rasterize_polygons(rle, self.shape or expected_shape)
            if not isinstance(rle, dict) or not {"size", "counts"} <= rle.keys():
                raise ValueError("it is neither polygons nor run lengths with `size` and `counts`")
            shape = validate_shape(*rle["size"])
            if expected_shape in (None, shape):
                return create_raster_from_runs(decode_coco_counts(rle["counts"], shape), shape)
        raise WrongSizeError(shape)


def drop_automatic_masklets(files: Sequence[tuple[str, File]]) -> list[tuple[str, File]]:
    """Filter (stem, file) pairs, omitting SA-V's `X_auto.json` if `X_manual.json` exists."""
    replaced_stems = {
        stem.removesuffix("_manual") + "_auto" for stem, _ in files if stem.endswith("_manual")
    }
    return [(stem, file) for stem, file in files if stem not in replaced_stems]


def read_coco_sequences(file: File, default_name: str) -> list[MaskSequence]:
    """Return the sequences in `file`. JSON in any other schema, such as a log, has none."""
    with wrap_read_errors(file):
        match content := json.loads(file.read(limits.MAX_JSON_BYTES)):
            case {"masklet": list()}:
                return [_parse_masklets(file, str(content.get("video_id", default_name)), content)]
            case {"videos": list(videos), "annotations": list(annotations)}:
                groups = _group_by_video(annotations)
                return [_parse_video(file, video, groups) for video in videos]
            case [{"video_id": _, "segmentations": _}, *_]:
                return [
                    _create_sequence(file, video_id, annotations)._replace(has_ids=False)
                    for video_id, annotations in _group_by_video(content).items()
                ]
    return []


def _parse_masklets(file: File, name: str, content: dict[str, Any]) -> MaskSequence:
    """SA-V annotates every fourth frame. The stride follows from `video_frame_count`."""
    if not (frames := content["masklet"]):
        raise ValueError("its `masklet` has no frames")
    object_ids = content.get("masklet_id") or range(len(frames[0]))
    annotations = {
        int(object_id): {"segmentations": masks}
        for object_id, masks in zip(object_ids, zip(*frames, strict=True), strict=True)
    }
    video_length = int(content.get("video_frame_count", 0))
    numbers = range(0, video_length, max(round(video_length / len(frames)), 1))
    names = tuple(f"{number:05}" for number in numbers) if len(numbers) == len(frames) else ()
    return _create_sequence(file, name, annotations or _create_empty_object(len(frames)), names)


def _group_by_video(annotations: list[Any]) -> dict[str, dict[int, Any]]:
    """Number each video's annotations from 1, in the order of their `id` or else of the file."""
    if all(isinstance(annotation.get("id"), int) for annotation in annotations):
        annotations = sorted(annotations, key=lambda annotation: annotation["id"])
    groups: dict[str, dict[int, Any]] = {}
    for annotation in annotations:
        group = groups.setdefault(str(annotation["video_id"]), {})
        group[len(group) + 1] = annotation
    return groups


def _parse_video(file: File, video: Any, groups: dict[str, dict[int, Any]]) -> MaskSequence:
    video_id = str(video["id"])
    paths = [PurePosixPath(name) for name in video.get("file_names", ())]
    return _create_sequence(
        file,
        (paths and paths[0].parent.name) or video_id,
        groups.get(video_id) or _create_empty_object(len(paths)),
        tuple(path.stem for path in paths),
        validate_shape(video["height"], video["width"]) if "height" in video else None,
    )._replace(alias=video_id)


def _create_empty_object(frame_count: int) -> dict[int, Any]:
    return {1: {"segmentations": [None] * frame_count}}


def _create_sequence(
    file: File,
    name: str,
    annotations: Mapping[int, Any],
    frame_names: tuple[str, ...] = (),
    shape: Shape | None = None,
) -> MaskSequence:
    tracks, track_info = {}, {}
    for object_id, annotation in annotations.items():
        location = f"{file}: video {name}, object {object_id}"
        frames = tuple(
            CocoFrame(file, location, frame_index, segmentation, shape)
            for frame_index, segmentation in enumerate(annotation["segmentations"])
        )
        if frame_names and len(frame_names) != len(frames):
            raise ValueError(f"video {name} has {len(frame_names)} frames, but {len(frames)} masks")
        tracks[object_id] = (
            Track(location, frame_names, frames)
            if frame_names
            else Track.from_frames(location, frames)
        )
        category, score = annotation.get("category_id"), annotation.get("score")
        if category is not None or score is not None:
            track_info[object_id] = TrackInfo(
                category if isinstance(category, int | str) else None,
                float(score) if isinstance(score, int | float) else None,
            )
    return MaskSequence.from_tracks(name, str(file), tracks)._replace(track_info=track_info)


def _rasterize_polygons(polygons: list[Any], shape: Shape | None) -> dict[str, Any]:
    """Return the union of `polygons` as a run-length dictionary."""
    from pycocotools import mask as coco

    if not shape:
        raise ValueError("it has polygons, but its video has no `height` and `width`")
    outlines = [np.array(polygon, float).reshape(-1, 2) for polygon in polygons]
    edges = (np.diff(outline, axis=0, prepend=0, append=0) for outline in outlines)
    if not sum(abs(steps).sum() for steps in edges) <= _MAX_PERIMETER:  # NaN fails too.
        raise ValueError(f"its polygons are longer than the limit of {_MAX_PERIMETER:,} pixels")
    # With fewer than three vertices, pycocotools would parse a polygon as a box.
    vertices = [outline.ravel().tolist() for outline in outlines if len(outline) > 2]
    if not vertices:
        return {"size": shape, "counts": [shape[0] * shape[1]]}
    counts = coco.merge(coco.frPyObjects(vertices, *shape))["counts"]
    return {"size": shape, "counts": counts.decode()}
