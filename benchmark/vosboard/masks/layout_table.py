"""The layouts of one sequence's masks, as an ordered table of path patterns.

The first pattern in `_LAYOUTS` whose files fit is used. If two sets of masks fit equally, the error
lists a pattern for each, and every listed pattern has been checked against the files.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from vosboard.config.reading import Reading, TruthReading
from vosboard.errors import MaskError, create_mask_error, format_truncated_list
from vosboard.masks.frame_names import (
    OBJECT_LABEL,
    drop_outlier_names,
    get_extension,
    group_by_object_label,
    sort_frames,
)
from vosboard.masks.io import axes, images
from vosboard.masks.io.coco import drop_automatic_masklets, read_coco_sequences
from vosboard.masks.io.filesystem import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    PAGED_SUFFIXES,
    STACK_SUFFIXES,
    File,
)
from vosboard.masks.patterns import JPEG_IMAGES_NAME, NamedFiles, PathMatches, create_layout_error
from vosboard.masks.sequence import (
    DIGITS,
    ExpectedDimensions,
    MaskSequence,
    Track,
    require_frame_count,
    sort_naturally,
)

# Conventional directory names.
TRUTH_NAME = re.compile(r"ground[ _-]?truths?|truth|gt", re.I)
_MASKS_NAME = re.compile(r"annotations?.*|masks?|labels?", re.I)
ANNOTATIONS_NAME = re.compile(f"{TRUTH_NAME.pattern}|{_MASKS_NAME.pattern}", re.I)
_OUTPUT_NAME = re.compile(f"{_MASKS_NAME.pattern}|(pred|seg|out|result).*", re.I)
_IMAGES_NAME = re.compile(
    r"jpegimages.*|images?|imgs?|frames?|rgb|depth|flow|vis|viz|visuali[sz]\w+|overlays?", re.I
)
ROLE_NAME = re.compile(f"{ANNOTATIONS_NAME.pattern}|{_IMAGES_NAME.pattern}", re.I)
"""Directories that are named after their role in a sequence, and are not sequences."""
_OBJECT_NAME = re.compile(r"(obj(ect)?[ _-]?)?[0-9]{1,9}", re.I)

_MAX_FIGURES = 3
_MAX_UNSCORED_FRAMES = 2  # A method may omit the first frame and the last.


def list_mask_directories(parent: PathMatches) -> list[PathMatches]:
    """Return the subdirectories that contain masks at any depth, in natural order.

    Those named like `images` are omitted, unless they are alone or among other sequences.
    """
    children = [
        child
        for name in sort_naturally(parent.subdirectories)
        if not JPEG_IMAGES_NAME.fullmatch(name)
        and (child := parent.subdirectories[name]).has_masks()
    ]
    others = [child for child in children if not _IMAGES_NAME.fullmatch(child.name)]
    are_sequences = len(others) < len(children) and any(
        child.get_files(IMAGE_SUFFIXES) and not ROLE_NAME.fullmatch(child.name) for child in others
    )
    return children if are_sequences or not others else others


def select_annotation_directories(children: list[PathMatches]) -> list[PathMatches]:
    """Return those of `children` that are named like `Annotations`, unless they are sequences."""
    selected = [child for child in children if ANNOTATIONS_NAME.fullmatch(child.name)]
    are_sequences = (
        selected
        and all(child.get_files(IMAGE_SUFFIXES) for child in selected)
        and any(
            child.get_files(IMAGE_SUFFIXES) and not _has_only_photographs(child)
            for child in children
            if not ANNOTATIONS_NAME.fullmatch(child.name)
        )
    )
    return [] if are_sequences else selected


def create_track(location: str, files: NamedFiles, open_frame: axes.FrameOpener) -> Track:
    """Return a track with one frame for each of the sorted `files`."""
    require_frame_count(location, len(files))
    names, entries = zip(*files, strict=True)
    return Track(location, names, tuple(map(open_frame, entries)))


def _has_only_photographs(directory: PathMatches) -> bool:
    """Return whether the images in `directory` are video frames, sampling one of each type."""
    samples = {file.suffix: file for _, file in directory.get_files(IMAGE_SUFFIXES)}
    return bool(samples) and all(map(images.is_photograph, samples.values()))


@dataclass(frozen=True)
class SequenceOpener:
    """Applies the layout table to the matches of one sequence."""

    root: PathMatches
    name: str
    reading: Reading
    expected: ExpectedDimensions | None = None
    is_search_root: bool = False
    """Whether `root` is the user's path, whose subdirectories may be other sequences."""
    is_trial: bool = False
    """Whether this only checks a suggested pattern, so that its errors need no suggestions."""

    def open(self) -> MaskSequence | None:
        """Return the sequence, or None if no layout fits."""
        if "object" in self.root.fields:
            return self._open_objects(self.root)
        if self._is_truth and len(annotations := select_annotation_directories(self.children)) == 1:
            return replace(self, root=annotations[0]).open()
        are_files_masks = not (self.children and self._are_masks_in_subdirectory())
        return self._try_layouts(_LAYOUTS if are_files_masks else _DIRECTORY_LAYOUTS)

    def has_frames(self) -> bool:
        """Return whether the files in `root` are one frame each."""
        return bool(self._frame_images or self._try_layouts([_ARRAY_FRAMES]))

    def has_stack(self, stem_regex: re.Pattern[str]) -> bool:
        """Return whether `root` has just one stack, and its stem matches `stem_regex`."""
        files = self.root.get_files(STACK_SUFFIXES)
        if self._sequence_directory_count or not any(
            stem_regex.fullmatch(stem) for stem, _ in files
        ):
            return False
        is_only_entry = len(files) == 1 and not self.children
        stacks = [(stem, file) for stem, file in files if is_only_entry or axes.has_stack(file)]
        return (
            len(stacks) == 1
            and bool(stem_regex.fullmatch(stacks[0][0]))
            and not axes.list_sequence_variables(stacks[0][1])
        )

    @property
    def _is_truth(self) -> bool:
        return isinstance(self.reading, TruthReading)

    @cached_property
    def children(self) -> list[PathMatches]:
        return [] if self.root.is_explicit else list_mask_directories(self.root)

    @property
    def _sequence_directory_count(self) -> int:
        """The number of subdirectories that could be other sequences."""
        return sum(not ROLE_NAME.fullmatch(child.name) for child in self.children)

    @cached_property
    def _frame_images(self) -> NamedFiles:
        """The images in `root`, unless they have pages or are figures beside other sequences."""
        files = drop_outlier_names(self.root.get_files(IMAGE_SUFFIXES))
        if not files or images.count_pages(files[0][1]) > 1:
            return []
        sequence_count = self._sequence_directory_count
        has_words = sequence_count and not all(stem.isdigit() for stem, _ in files)
        if len(files) <= _MAX_FIGURES:
            return [] if sequence_count and (has_words or self.is_search_root) else files
        return [] if sequence_count > 1 and has_words and self.is_search_root else files

    @cached_property
    def object_directories(self) -> list[PathMatches]:
        """The subdirectories, if all but the video frames and the truth are numbered."""
        children = [
            child
            for child in self.children
            if not (_IMAGES_NAME.fullmatch(child.name) or TRUTH_NAME.fullmatch(child.name))
        ]
        are_objects = all(
            _OBJECT_NAME.fullmatch(child.name) and child.get_files(IMAGE_SUFFIXES | ARRAY_SUFFIXES)
            for child in children
        )
        return children if are_objects else []

    def _are_masks_in_subdirectory(self) -> bool:
        """Return whether the files in `root` must be ignored in favor of a subdirectory."""
        if _has_only_photographs(self.root):
            return True
        files = drop_outlier_names(self.root.get_files(IMAGE_SUFFIXES))
        if self._is_truth or not files or images.count_pages(files[0][1]) > 1:
            return False
        outputs = [
            child
            for child in self.children
            if _OUTPUT_NAME.fullmatch(child.name) and not _has_only_photographs(child)
        ]
        if outputs and any(
            DIGITS.search(stem) and file.suffix not in ("jpg", "jpeg") for stem, file in files
        ):
            detail = f"{self.root.location} has masks, and others in {outputs[0].name}"
            patterns = [f"*.{get_extension(files[0][1])}", *(child.name for child in outputs)]
            raise self._create_error(self.root, detail, patterns)
        return bool(outputs)

    def _try_layouts(self, layouts: Iterable[_Layout]) -> MaskSequence | None:
        for pattern, open_matches in layouts:
            selected = self.root if pattern == "*" else self.root.select(pattern)
            if selected.matches and (sequence := open_matches(self, selected)):
                return sequence
        return None

    def _open_image_frames(self, selected: PathMatches) -> MaskSequence | None:
        files = self._frame_images
        return self._open_frames(selected, files, {None: images.ImageFrame}) if files else None

    def _open_array_frames(self, selected: PathMatches) -> MaskSequence | None:
        files = selected.get_files(ARRAY_SUFFIXES)
        files = drop_outlier_names([(stem, file) for stem, file in files if DIGITS.search(stem)])
        if not files:
            return None

        def create_error(description: str) -> MaskError:
            detail = f"{files[0][1]} {description}, so it could be one frame or one object"
            return self._create_error(selected, detail, _generate_field_patterns(files[0][1]))

        are_frames = "frame" in selected.fields
        are_labeled = all(OBJECT_LABEL.search(stem) for stem, _ in files)
        openers = axes.match_frame_files(
            [file for _, file in files],
            self.expected,
            create_error,
            are_frames=are_frames,
            may_have_planes=are_frames or (len(files) > 1 and not are_labeled),
        )
        return self._open_frames(selected, files, openers) if openers else None

    def _open_frames(
        self, selected: PathMatches, files: NamedFiles, openers: dict[int | None, axes.FrameOpener]
    ) -> MaskSequence | None:
        create_error = None if selected.is_explicit else partial(self._create_error, selected)
        tracks = {}
        for number, group in group_by_object_label(files, self.name).items():
            sorted_files = sort_frames(group, create_error)
            for key, open_frame in openers.items():
                track = create_track(selected.location, sorted_files, open_frame)
                tracks[key if number is None else number] = track
        return MaskSequence.from_tracks(self.name, selected.location, tracks)

    def _open_object_stacks(self, selected: PathMatches) -> MaskSequence | None:
        """Without expected dimensions, files that have bare numbers could be frames."""
        selected = selected.filter_files(STACK_SUFFIXES)
        for name, _, fields in selected.matches:
            label, is_bare = OBJECT_LABEL.search(name), name.rpartition(".")[0] == fields["object"]
            if not (label[1] == fields["object"] if label else is_bare and self.expected):
                return None
        return self._open_objects(selected) if len(selected.matches) > 1 else None

    def _open_stack(self, selected: PathMatches) -> MaskSequence | None:
        # A TIFF beside an array is a preview, and so is a GIF beside anything else.
        named_files = selected.get_files(ARRAY_SUFFIXES) or selected.get_files(PAGED_SUFFIXES)
        files = [file for _, file in named_files]
        if len(files) > 1 or self.root.subdirectories:
            files = [file for file in files if file.suffix != "gif" and axes.has_stack(file)]
        if len(files) > 1 and not self.is_search_root:
            detail = f"{selected.location} has several files that could hold its masks"
            patterns = [*_generate_field_patterns(files[0]), *map(_get_base_name, files)]
            raise self._create_error(selected, detail, patterns)
        if len(files) != 1:
            return None
        return MaskSequence.from_tracks(
            self.name, str(files[0]), axes.open_stack(files[0], self.reading, self.expected)
        )

    def _open_object_directories(self, selected: PathMatches) -> MaskSequence | None:
        selected = selected.filter_files(IMAGE_SUFFIXES | ARRAY_SUFFIXES)
        sequence = self._open_objects(selected) if self.object_directories else None
        if sequence and self.expected:
            frame_count = self.expected.frame_count
            missing_count = frame_count - max(
                len(track.names) for track in sequence.tracks.values()
            )
            if abs(len(sequence.tracks) - frame_count) <= _MAX_UNSCORED_FRAMES < missing_count:
                detail = f"{self.root.location} has a directory for each frame, not for each object"
                directory = DIGITS.sub("{frame}", self.object_directories[0].name)
                name = DIGITS.sub("{object}", selected.matches[0].name, 1)
                raise self._create_error(self.root, detail, [f"{directory}/{name}"])
        return sequence

    def _open_objects(self, selected: PathMatches) -> MaskSequence | None:
        """Open one track for each value of the `{object}` field."""
        tracks: dict[int | None, Track] = {}
        for number, group in selected.group_by("object").items():
            sequence = replace(self, root=group, is_search_root=False)._try_layouts(_TRACK_LAYOUTS)
            if not sequence or len(sequence.tracks) > 1:
                return None
            (track,) = sequence.tracks.values()
            if (first := tracks.setdefault(int(number), track)) is not track:
                detail = f"{first.location} and {track.location} are the same object"
                raise create_mask_error("duplicates", detail, "Remove one.")
        return MaskSequence.from_tracks(self.name, selected.location, tracks)

    def _open_subdirectory(self, selected: PathMatches) -> MaskSequence | None:
        children = [
            child
            for child in self.children
            if not self.is_search_root
            or child.name == self.root.name
            or ROLE_NAME.fullmatch(child.name)
        ]
        exclusions: list[Callable[[PathMatches], object]] = [
            lambda child: not self._is_truth and TRUTH_NAME.fullmatch(child.name),
            lambda child: _IMAGES_NAME.fullmatch(child.name),
            _has_only_photographs,
            # If `root` has JPEG masks as well, the subdirectory was preferred for its name.
            lambda child: (
                self._frame_images
                and not _OUTPUT_NAME.fullmatch(child.name)
                and not _has_only_photographs(self.root)
            ),
        ]
        for is_excluded in exclusions:
            if len(children) > 1:
                children = [child for child in children if not is_excluded(child)] or children
        if len(children) > 1:
            names = [child.name for child in children]
            templates = {DIGITS.sub("{object}", name, 1) for name in names}
            detail = (
                f"{self.root.location} has several directories that could hold its masks: "
                f"{format_truncated_list(names)}"
            )
            raise self._create_error(
                self.root, detail, [*(templates if len(templates) == 1 else ()), *names]
            )
        return replace(self, root=children[0]).open() if children else None

    def _open_json(self, selected: PathMatches) -> MaskSequence | None:
        files = drop_automatic_masklets(selected.get_files({"json"}))
        sequences = [
            sequence for stem, file in files for sequence in read_coco_sequences(file, stem)
        ]
        return sequences[0]._replace(name=self.name) if len(sequences) == 1 else None

    def _create_error(self, parent: PathMatches, detail: str, patterns: Iterable[str]) -> MaskError:
        working_patterns = iterate_working_patterns(parent, patterns, self._can_open)
        return create_layout_error(detail, () if self.is_trial else working_patterns)

    def _can_open(self, selected: PathMatches) -> bool:
        groups = (
            selected.group_by("sequence").values() if "sequence" in selected.fields else [selected]
        )
        return all(
            replace(self, root=group, is_search_root=False, is_trial=True).open()
            for group in groups
        )


def iterate_working_patterns(
    parent: PathMatches, patterns: Iterable[str], can_open: Callable[[PathMatches], object]
) -> Iterator[str]:
    """Yield the full form of each of the relative `patterns` whose matches pass `can_open`."""
    for pattern in dict.fromkeys(patterns):
        try:
            if can_open(selected := parent.select_explicitly(pattern)):
                yield selected.pattern
        except MaskError as error:
            if error.code == "ambiguous_time_axis":  # An option resolves it, under any pattern.
                yield selected.pattern


def _get_base_name(file: File) -> str:
    return file.name.rpartition("/")[2]


def _generate_field_patterns(file: File) -> list[str]:
    return [DIGITS.sub(field, _get_base_name(file), 1) for field in ("{object}", "{frame}")]


class _Layout(NamedTuple):
    pattern: str
    """Relative to the sequence's directory."""
    open: Callable[[SequenceOpener, PathMatches], MaskSequence | None]
    """Returns None if the matches don't fit this layout."""


_IMAGE_FRAMES = _Layout("*", SequenceOpener._open_image_frames)  # 0.png, frame_0_obj_1.png
_ARRAY_FRAMES = _Layout("*", SequenceOpener._open_array_frames)  # 0.npy
_STACK = _Layout("*", SequenceOpener._open_stack)  # masks.npy, masks.tif
_DIRECTORY_LAYOUTS = (
    _Layout("*{object}/*", SequenceOpener._open_object_directories),  # 001/0.png, obj_1/masks.npy
    _Layout("*", SequenceOpener._open_subdirectory),  # masks/, with any layout inside
    _Layout("*", SequenceOpener._open_json),
)
_LAYOUTS = (
    _IMAGE_FRAMES,
    _ARRAY_FRAMES,
    _Layout("*{object}", SequenceOpener._open_object_stacks),  # obj_1.npy
    _Layout("*{object}*", SequenceOpener._open_object_stacks),  # obj_1_masks.npy
    _STACK,
    *_DIRECTORY_LAYOUTS,
)
_TRACK_LAYOUTS = _IMAGE_FRAMES, _ARRAY_FRAMES, _STACK
"""The layouts of one object's files."""
