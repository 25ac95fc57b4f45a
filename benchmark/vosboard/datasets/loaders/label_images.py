"""Label images whose objects and frames a JSON file lists: LVOS, MOSEv2 and YouTube-VOS."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from vosboard import limits
from vosboard.config.protocol import Protocol
from vosboard.datasets.loaders.base import (
    ANNOTATIONS_PATTERNS,
    SUBSET_OPTION,
    FileName,
    Loader,
    Metadata,
    SequenceIndex,
    TruthListing,
    create_key_error,
    create_placeholder,
    create_prompts_only_error,
    find_split_file,
    find_subdirectory,
    read_json_index,
)
from vosboard.datasets.model import ObjectInfo, Truth
from vosboard.datasets.sidecars import get_frame_key
from vosboard.errors import MaskError, Problem, create_mask_error
from vosboard.masks.io.filesystem import Directory
from vosboard.masks.layout import find_frame_track
from vosboard.masks.sequence import Track, sort_naturally

_ObjectId = Annotated[int, Field(ge=1, le=limits.MAX_ID)]
_FrameNames = Annotated[tuple[FileName, ...], Field(min_length=1, max_length=limits.MAX_FRAMES)]

_MISSING_TRUTH_SUGGESTION = "Get the complete download."


class _VideoDescription(NamedTuple):
    frame_names: Collection[str]
    objects: Mapping[int, tuple[ObjectInfo, Collection[str]]]
    """By id, each object and the names of the frames on which it is scored."""


class _LabelImageLoader[Video](Loader[Video], ABC):
    split_patterns = ANNOTATIONS_PATTERNS
    index_templates: tuple[str, ...]
    """The names of the JSON file, as `find_split_file` takes them."""
    video_type: type[Video]

    @abstractmethod
    def describe_video(self, name: str, video: Video, protocol: Protocol) -> _VideoDescription: ...

    def read_index(self, split: Directory) -> SequenceIndex[Video] | None:
        files = (find_split_file(split, template) for template in self.index_templates)
        file = next(filter(None, files), None)
        return read_json_index(file, self.video_type) if file else None

    def load_truths(
        self, split: Directory, index: SequenceIndex[Video], protocol: Protocol
    ) -> TruthListing:
        """Pair the masks with the metadata. Every scored frame must have a mask."""
        annotations = find_subdirectory(split, "Annotations")
        assert annotations
        truths, problems, prompts_only_count = [], [], 0
        for name, video in index.entries.items():
            directory = annotations.subdirectories.get(name)
            if not directory or not (track := find_frame_track(directory)):
                detail = (
                    f"{annotations.location} has no masks for {name}, listed in {index.location}"
                )
                raise create_mask_error(
                    "missing_truth", detail, _MISSING_TRUTH_SUGGESTION, SUBSET_OPTION
                )
            truth = _create_truth(name, track, self.describe_video(name, video, protocol))
            truths.append(truth)
            if missing_names := _find_missing_frames(truth):
                detail = (
                    f"{track.location} lacks frame {missing_names[0]}, listed in {index.location} "
                    f"('videos.{name}')"
                )
                problems.append(
                    Problem(
                        "missing_truth",
                        detail,
                        _MISSING_TRUTH_SUGGESTION,
                        (SUBSET_OPTION,),
                        frame_count=len(missing_names),
                    )
                )
                prompts_only_count += len(track.names) <= len(truth.objects)
        if prompts_only_count > len(truths) / 2:
            placeholders = [create_placeholder(truth, truth.shape) for truth in truths]
            return TruthListing(placeholders, create_prompts_only_error(annotations.location))
        if problems:
            raise MaskError(*problems)
        return TruthListing(truths)


def _create_truth(name: str, track: Track, description: _VideoDescription) -> Truth:
    # Frames are identified by number, and the file's spelling of the name takes precedence.
    names_by_key = {
        get_frame_key(frame): frame for frame in (*description.frame_names, *track.names)
    }
    frame_names = tuple(sort_naturally(names_by_key.values()))
    indices_by_key = {get_frame_key(frame): index for index, frame in enumerate(frame_names)}
    objects = {}
    for object_id, (info, scored_names) in sorted(description.objects.items()):
        frame_indices = {indices_by_key[get_frame_key(frame)] for frame in scored_names}
        objects[object_id] = replace(info, frame_indices=tuple(sorted(frame_indices)))
    frames = tuple(map(dict(zip(track.names, track.frames, strict=True)).get, frame_names))
    return Truth(name, track.location, frame_names, {None: frames}, objects, has_object_list=True)


def _find_missing_frames(truth: Truth) -> list[str]:
    """Return the names of the scored frames that have no mask."""
    indices = {index for info in truth.objects.values() for index in info.frame_indices or ()}
    return [truth.frames[index] for index in sorted(indices) if not truth.tracks[None][index]]


class _MoseVideo(Metadata):
    objects: tuple[_ObjectId, ...] = Field(max_length=limits.MAX_OBJECTS)
    frames: _FrameNames
    length: int | None = None

    @property
    def frame_names(self) -> list[str]:
        return sort_naturally({name.rpartition(".")[0] or name for name in self.frames})


class MoseV2Loader(_LabelImageLoader[_MoseVideo]):
    """`meta_train.json` lists each video's objects and frames."""

    index_templates, video_type = ("meta_{}.json",), _MoseVideo

    def load_truths(
        self, split: Directory, index: SequenceIndex[_MoseVideo], protocol: Protocol
    ) -> TruthListing:
        for name, video in index.entries.items():
            if video.length not in (None, frame_count := len(video.frame_names)):
                cause = f"is {video.length}, but 'frames' lists {frame_count}"
                raise create_key_error(index.location, f"videos.{name}.length", cause)
        return super().load_truths(split, index, protocol)

    def describe_video(self, name: str, video: _MoseVideo, protocol: Protocol) -> _VideoDescription:
        frame_names = video.frame_names
        scored_names = frame_names[protocol.skip_first : len(frame_names) - protocol.skip_last]
        objects = {object_id: (ObjectInfo(object_id), scored_names) for object_id in video.objects}
        return _VideoDescription(frame_names, objects)


_LVOS_FRAME_STEP = 5


class _LvosRange(Metadata):
    start: int = Field(ge=0)
    end: int = Field(le=_LVOS_FRAME_STEP * limits.MAX_FRAMES)
    frame_nums: int = Field(ge=0, le=limits.MAX_FRAMES)

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"its end, {self.end}, is before its start, {self.start}")
        return self


class _LvosObject(Metadata):
    frame_range: _LvosRange


class _LvosVideo(Metadata):
    objects: dict[_ObjectId, _LvosObject] = Field(min_length=1, max_length=limits.MAX_OBJECTS)


class LvosLoader(_LabelImageLoader[_LvosVideo]):
    """`valid_meta.json` gives each object a range of frames. Some videos count as unseen."""

    required_files = "valid_meta.json or test_meta.json beside an Annotations directory"
    requires_metadata = True
    index_templates, video_type = ("{}_meta.json", "meta.json"), _LvosVideo

    def describe_video(self, name: str, video: _LvosVideo, protocol: Protocol) -> _VideoDescription:
        group = "unseen" if name in _read_lvos_unseen_videos() else "seen"
        frame_names, objects = set[str](), {}
        for object_id, entry in video.objects.items():
            frame_range = entry.frame_range
            numbers = range(frame_range.start, frame_range.end + 1, _LVOS_FRAME_STEP)
            frame_names.update(f"{number:08}" for number in numbers)
            scored_names = [f"{number:08}" for number in numbers[1:] if number < frame_range.end]
            # The official code divides by `frame_nums - 2`, even if that is too large.
            extra_zeros = max(frame_range.frame_nums - 2 - len(scored_names), 0)
            info = ObjectInfo(object_id, group=group, extra_zeros=extra_zeros)
            objects[object_id] = info, scored_names
        return _VideoDescription(frame_names, objects)


@cache
def _read_lvos_unseen_videos() -> list[str]:
    """Return the 51 videos that LVOS's authors list as unseen. The download lacks this list."""
    return Path(__file__).with_name("lvos_unseen.txt").read_text("ascii").split()


_YOUTUBE_SEEN_CATEGORIES = frozenset(
    [
        "airplane",
        "ape",
        "bear",
        "bike",
        "bird",
        "boat",
        "bucket",
        "bus",
        "camel",
        "cat",
        "cow",
        "crocodile",
        "deer",
        "dog",
        "dolphin",
        "duck",
        "eagle",
        "earless_seal",
        "elephant",
        "fish",
        "fox",
        "frisbee",
        "frog",
        "giant_panda",
        "giraffe",
        "hand",
        "hat",
        "hedgehog",
        "horse",
        "knife",
        "leopard",
        "lion",
        "lizard",
        "monkey",
        "motorbike",
        "mouse",
        "owl",
        "paddle",
        "parachute",
        "parrot",
        "penguin",
        "person",
        "plant",
        "rabbit",
        "raccoon",
        "sedan",
        "shark",
        "sheep",
        "sign",
        "skateboard",
        "snail",
        "snake",
        "snowboard",
        "squirrel",
        "surfboard",
        "tennis_racket",
        "tiger",
        "toilet",
        "train",
        "truck",
        "turtle",
        "umbrella",
        "whale",
        "zebra",
    ]
)
"""The 64 named categories of the training set."""


class _YouTubeObject(Metadata):
    category: str | None = None
    frames: _FrameNames


class _YouTubeVideo(Metadata):
    objects: dict[_ObjectId, _YouTubeObject] = Field(min_length=1, max_length=limits.MAX_OBJECTS)


class YouTubeVosLoader(_LabelImageLoader[_YouTubeVideo]):
    """`meta.json` gives each object its category and its frames."""

    requires_metadata = metadata_only_adds_groups = True
    index_templates, video_type = ("meta.json",), _YouTubeVideo

    def load_truths(
        self, split: Directory, index: SequenceIndex[_YouTubeVideo], protocol: Protocol
    ) -> TruthListing:
        listing = super().load_truths(split, index, protocol)
        # Only scoring needs the categories, so a download of prompts may lack them.
        for name, video in index.entries.items():
            for object_id, entry in video.objects.items():
                if not (entry.category or listing.scoring_error):
                    key = f"videos.{name}.objects.{object_id}.category"
                    raise create_key_error(index.location, key, "is missing")
        return listing

    def describe_video(
        self, name: str, video: _YouTubeVideo, protocol: Protocol
    ) -> _VideoDescription:
        objects = {}
        for object_id, entry in video.objects.items():
            group = "seen" if entry.category in _YOUTUBE_SEEN_CATEGORIES else "unseen"
            info = ObjectInfo(object_id, group=group, description=entry.category or "")
            objects[object_id] = info, sort_naturally(set(entry.frames))[1:]
        frame_names = [frame for entry in video.objects.values() for frame in entry.frames]
        return _VideoDescription(frame_names, objects)
