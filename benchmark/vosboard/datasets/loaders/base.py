"""The `Loader` base class, what loaders share, and the loaders of ordinary mask files."""

import json
import re
from array import array
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field

from vosboard import limits
from vosboard.config.base import Model
from vosboard.config.protocol import DEFAULT_PROTOCOL_ID, Protocol
from vosboard.config.yaml_io import validate_config
from vosboard.datasets.model import Estimate, ObjectInfo, Truth
from vosboard.datasets.sidecars import parse_sequence_list
from vosboard.errors import VosboardError, format_truncated_list, require_known, suggest_argument
from vosboard.masks.io.filesystem import Directory, File, wrap_read_errors
from vosboard.masks.mask import Shape
from vosboard.masks.patterns import SEQUENCE_PLACEHOLDER, find_directories
from vosboard.masks.sequence import MaskSequence, Track

FileName = Annotated[str, Field(pattern=r"^[^/\\.][^/\\]*$", max_length=255)]
"""A sequence's or a frame's name. `pack` uses it in a path, so it can't contain a separator."""

ANNOTATIONS_PATTERNS = ("Annotations*/",)
SUBSET_OPTION = suggest_argument("To score only the other videos", "sequences")

_STANDARD_SPLIT = re.compile(r"train|val(_u)?|test")
_MAX_SPLIT_DEPTH = 3
_MAX_WRAPPER_SUBDIRECTORIES = 19
"""A directory with more subdirectories than this contains sequences, not splits."""
_FRAMES_PER_BLOCK = 128


class SequenceIndex[Entry](NamedTuple):
    """The sequences that a split's metadata lists."""

    location: object
    """The file or directory that lists them, for error messages."""
    entries: Mapping[str, Entry]
    """By sequence name, whatever `Loader.load_truths` needs to load it."""


class TruthListing(NamedTuple):
    truths: list[Truth]
    scoring_error: VosboardError | None = None
    """If set, `truths` are placeholders, and this says why they can't be scored."""


class Loader[Entry]:
    """Reads one benchmark's download, and applies its conventions to predictions.

    This base class is the loader of ordinary mask files. For a subclass, a dataset finds the
    directory that has `split_patterns`, calls `read_index`, selects sequences from the result, and
    calls `load_truths`. If either returns None, the split's masks are read as ordinary files.
    """

    split_patterns: tuple[str, ...] = ()
    """Path patterns, one of which matches in a split's directory, if the download has splits."""
    default_image_set = ""
    """The list in `ImageSets` to use if it exists and the config names no sequences."""
    required_files = ""
    """If set, a download without an index is an error, which quotes this description."""
    requires_metadata = False
    """Whether the official scores depend on more than the masks, such as on frame ranges."""
    metadata_only_adds_groups = False
    """Whether the metrics that don't depend on groups can be computed without the metadata."""

    estimate_groups: tuple[str, ...] = ()
    """The value of `Truth.estimate_groups`."""
    pairs_objects_by_name = False
    """Whether a prediction needs a track under each object's name. Other tracks are not read."""
    result_patterns: tuple[str, ...] = ()
    """Patterns for the files that `read_result` reads, in the directory of one sequence."""

    def read_index(self, split: Directory) -> SequenceIndex[Entry] | None:
        return None

    def load_truths(
        self, split: Directory, index: SequenceIndex[Entry], protocol: Protocol
    ) -> TruthListing | None:
        """Return a truth for each entry of `index`, in that order."""
        return None

    def read_result(self, directory: Directory, truth: Truth) -> MaskSequence | None:
        """Return a method's masks for `truth`, from a directory that has `result_patterns`."""
        return None

    def get_prompt_frames(self, truth: Truth) -> dict[int, tuple[int, ...]]:
        """Return `Estimate.prompts` for masks that don't mark their prompts themselves."""
        return {}

    def postprocess_estimate(self, estimate: Estimate, truth: Truth) -> Estimate:
        """Return `estimate` as the benchmark's official code would read the same files."""
        return estimate


class Metadata(Model):
    """A part of a benchmark's metadata. Keys that scoring doesn't need are ignored."""

    model_config = ConfigDict(extra="ignore", str_strip_whitespace=False)


class _VideoIndex[Video](Metadata):
    videos: dict[FileName, Video] = Field(min_length=1)


def read_json_index[Video](file: File, video_type: type[Video]) -> SequenceIndex[Video]:
    """Read a JSON file whose `videos` maps each sequence's name to a `video_type`."""
    try:
        content = json.loads(file.read(limits.MAX_JSON_BYTES))
    except (ValueError, RecursionError, OSError) as error:
        raise VosboardError(
            f"{file} can't be read as JSON: {error}. Download it again.", code="invalid_metadata"
        ) from None
    model = _VideoIndex[video_type]  # type: ignore[valid-type]
    return SequenceIndex(
        file, validate_config(content, model, file, code="invalid_metadata").videos
    )


def read_lines(file: File) -> list[str]:
    with wrap_read_errors(file):
        return file.read(limits.MAX_SHEET_BYTES).decode("utf-8-sig").splitlines()


def read_sequence_list(file: File) -> list[str]:
    return parse_sequence_list("\n".join(read_lines(file)))


def find_subdirectory(directory: Directory, prefix: str) -> Directory | None:
    """Return the first subdirectory whose name starts with `prefix`, as `Annotations_6fps` does."""
    subdirectories = directory.subdirectories
    return next((subdirectories[name] for name in subdirectories if name.startswith(prefix)), None)


def get_frames_pattern(split: Directory) -> Path | None:
    """Return the `Truth.frames_pattern` of a split on disk that has a `JPEGImages` directory."""
    images = find_subdirectory(split, "JPEGImages")
    return images.path / SEQUENCE_PLACEHOLDER if images and images.path else None


def create_placeholder(truth: Truth, shape: Shape) -> Truth:
    """Return `truth` with its masks as prompts. Its objects must have `frame_indices`."""
    return replace(
        truth, tracks={}, prompts=truth.tracks, declared_shape=shape, has_object_list=True
    )


def create_prompts_only_error(
    location: object, content: str = "first-frame prompts"
) -> VosboardError:
    return VosboardError(
        f"{location} contains only the {content}, so only the benchmark's server can score it. "
        "`vosboard check` tests your masks against it, and `vosboard pack` writes the zip for "
        "the server. To score locally, use a split that has its complete truth.",
        code="prompts_only",
    )


def create_key_error(location: object, key: str, cause: str) -> VosboardError:
    return VosboardError(
        f"{location}: '{key}' {cause}. Correct it, or download the file again.",
        code="invalid_metadata",
    )


def create_missing_metadata_error(location: object, required_files: str) -> VosboardError:
    return VosboardError(
        f"{location} has no {required_files}, which this protocol needs. Give the root of the "
        "benchmark's download, including its metadata.",
        suggest_argument("For other masks", "protocol", DEFAULT_PROTOCOL_ID),
        code="missing_metadata",
    )


def normalize_split_name(name: str) -> str:
    """Map the names that downloads use for the same split to one spelling.

    >>> [normalize_split_name(name) for name in ("valid", "sav_val", "valid_u")]
    ['val', 'val', 'val_u']
    """
    return re.sub(r"^valid(ation)?", "val", name.lower().removeprefix("sav_"))


def find_split_directory(
    root: Directory, split_name: str | None, patterns: Collection[str]
) -> Directory | None:
    """Return the directory of `split_name`, or of the only split if that is None.

    `root` may be a download's root, a split's directory, or the `Annotations` directory in one.
    """
    if root.name.startswith("Annotations"):
        root = root.parent or root
    splits = list(
        find_directories(root, patterns, _MAX_SPLIT_DEPTH, max_width=_MAX_WRAPPER_SUBDIRECTORIES)
    )
    names = [split.name for split in splits]
    has_standard_name = any(map(_STANDARD_SPLIT.fullmatch, map(normalize_split_name, names)))
    if split_name and (len(splits) > 1 or has_standard_name):
        expected_name = normalize_split_name(split_name)
        splits = [split for split in splits if normalize_split_name(split.name) == expected_name]
        if not splits:
            require_known("split", split_name, names, root.location)
    if len(splits) > 1:
        locations = format_truncated_list(split.location for split in splits)
        raise VosboardError(
            f"{root.location} contains several splits: {locations}. Give the directory of one.",
            suggest_argument(
                "To choose one by name", "split", *dict.fromkeys(split.name for split in splits)
            ),
            code="ambiguous_split",
        )
    return splits[0] if splits else None


def find_split_file(split: Directory, template: str) -> File | None:
    """Find the file named `template`, in which `{}` is a split's name, inside or beside `split`.

    Inside `split`, a single match is accepted whichever split it names.
    """
    if "{}" not in template:
        return split.files.get(template)
    pattern = re.compile(re.escape(template).replace(r"\{\}", "([a-z]+)"))
    for directory in filter(None, [split, split.parent]):
        matches = list(filter(None, map(pattern.fullmatch, directory.files)))
        for match in matches:
            is_only_match = directory is split and len(matches) == 1
            if is_only_match or normalize_split_name(match[1]) == normalize_split_name(split.name):
                return directory.files[match[0]]
    return None


@dataclass(eq=False)
class FileSlices:
    """The byte range in `file` of one object's mask, for each frame."""

    file: File
    starts: array[int] = field(default_factory=lambda: array("q"))
    stops: array[int] = field(default_factory=lambda: array("q"))

    def __len__(self) -> int:
        return len(self.starts)

    def append(self, start: int, stop: int) -> None:
        self.starts.append(start)
        self.stops.append(stop)

    def read(self, frame_index: int) -> bytes:
        """Return a frame's bytes. Its whole block is cached, since frames are read in order."""
        first_index = frame_index - frame_index % _FRAMES_PER_BLOCK
        last_index = min(first_index + _FRAMES_PER_BLOCK, len(self)) - 1
        offset = self.starts[first_index]
        block = _read_block(self.file, offset, self.stops[last_index])
        return block[self.starts[frame_index] - offset : self.stops[frame_index] - offset]


@lru_cache(maxsize=256)
def _read_block(file: File, start: int, stop: int) -> bytes:
    if file.zip_entry:
        return _read_zip_member(file)[start:stop]
    with file.open() as stream:
        stream.seek(start)
        return stream.read(stop - start)


@lru_cache(maxsize=8)
def _read_zip_member(file: File) -> bytes:
    """Read all of `file`, since a compressed stream has no random access."""
    return file.read(limits.MAX_LOADED_BYTES)


class SplitDirectoryLoader(Loader[None]):
    """A download with a directory for each split, and no metadata."""

    split_patterns = ANNOTATIONS_PATTERNS


class SaVLoader(SplitDirectoryLoader):
    """`sav_val.txt` lists the sequences, each of which has a directory for each object."""

    pairs_objects_by_name = True

    def read_index(self, split: Directory) -> SequenceIndex[None] | None:
        file = find_split_file(split, "sav_{}.txt")
        return SequenceIndex(file, dict.fromkeys(read_sequence_list(file))) if file else None


class RefDavisLoader(Loader[None]):
    """DAVIS's unsupervised truth, scored against one prediction for each annotator."""

    default_image_set = "2017/val"
    requires_metadata = True
    estimate_groups = ("anno_0", "anno_1", "anno_2", "anno_3")


def find_davis_annotations(root: Directory, protocol: Protocol) -> Directory | None:
    """Return the masks for `protocol`, if DAVIS 2017's two downloads are both in `root`."""
    if {"Annotations", "Annotations_unsupervised"} <= root.subdirectories.keys():
        name = "Annotations_unsupervised" if protocol.ids == "match" else "Annotations"
        return root.subdirectories[name]
    return None


def create_prompt_placeholders(
    truths: list[Truth], protocol: Protocol, find_frames: Callable[[Truth], Track | None]
) -> list[Truth] | None:
    """Return placeholders if each truth is one mask of a longer video, as in DAVIS test-dev."""
    if not protocol.skip_first or any(
        len(truth.frames) > 1 or len(truth.tracks) > 1 for truth in truths
    ):
        return None
    placeholders = []
    for truth in truths:
        video_frames = find_frames(truth)
        frame_names = video_frames.names if video_frames else ()
        if len(frame_names) < 2 or truth.frames[0] not in frame_names:
            return None
        ((key, (prompt,)),) = truth.tracks.items()
        assert prompt
        prompt_index = frame_names.index(truth.frames[0])
        frames = tuple(prompt if name == truth.frames[0] else None for name in frame_names)
        scored_indices = tuple(range(prompt_index + 1, len(frame_names) - protocol.skip_last))
        object_ids = list(truth.objects) or [
            value for value in prompt.read(None).unique_values if value < 255
        ]
        objects = {
            object_id: ObjectInfo(truth.get_object(object_id).name, scored_indices)
            for object_id in object_ids or [1]
        }
        extended = replace(truth, frames=frame_names, tracks={key: frames}, objects=objects)
        placeholders.append(create_placeholder(extended, truth.shape))
    return placeholders
