"""Finds the sequences under a path, for truths and predictions alike.

Unless the user's pattern has `{sequence}`, these patterns are tried in the root, and then in each
wrapper directory below it, such as `Annotations/480p`:

1. `{sequence}/`, a directory in one of the layouts of `layout_table`;
2. `{sequence}.npy`, a stack, with any prefix and suffix that the file names share;
3. `*.npz` or `*.json`, a file that names its sequences inside;
4. the root itself, as a single sequence.

A sequence that matches twice is an error, which lists a pattern for each match.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from vosboard.config.reading import Reading, TruthReading
from vosboard.errors import MaskError, create_mask_error, format_truncated_list
from vosboard.masks.frame_names import drop_outlier_names, get_extension, sort_frames
from vosboard.masks.io import axes
from vosboard.masks.io.coco import drop_automatic_masklets, read_coco_sequences
from vosboard.masks.io.filesystem import (
    IMAGE_SUFFIXES,
    MASK_SUFFIXES,
    PAGED_SUFFIXES,
    STACK_SUFFIXES,
    Directory,
    File,
    create_format_error,
)
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.layout_table import (
    ANNOTATIONS_NAME,
    ROLE_NAME,
    SequenceOpener,
    create_track,
    iterate_working_patterns,
    list_mask_directories,
    select_annotation_directories,
)
from vosboard.masks.patterns import NamedFiles, PathMatches, convert_to_path, create_layout_error
from vosboard.masks.sequence import DIGITS, ExpectedDimensions, MaskSequence, Track, sort_naturally

_WRAPPER_NAME = re.compile(
    rf"{ANNOTATIONS_NAME.pattern}|[0-9]+p|full-resolution|train(val)?|val(id)?|test(-\w+)?|results?",
    re.IGNORECASE,
)
# DAVIS ships each sequence in two sizes, and results are reported at this one.
_STANDARD_RESOLUTION = re.compile(r"[ /\\]480p[/\\]")
_MAX_AFFIX_WORDS = 20

type _Opener = Callable[[str, ExpectedDimensions | None], MaskSequence]


class _Candidate(NamedTuple):
    """One match of a sequence's name."""

    location: str
    pattern: str
    open: _Opener


class SequenceFinder:
    """An index of the sequences under `root`. A sequence is opened only by `find`."""

    def __init__(
        self,
        root: PathMatches | Directory,
        reading: Reading,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """`names` maps each name that files may use to a sequence. None discovers the names."""
        self.root = _convert_to_matches(root)
        self.unknown_names: set[str] = set()
        """The names of directories and files that could be sequences, but are not in `names`."""
        self._reading, self._names = reading, names
        self._candidates: dict[str, list[_Candidate]] = {}
        self._bundles: NamedFiles = []
        self._bundle_error: MaskError | None = None
        if "sequence" in self.root.fields:
            for name, matches in self.root.group_by("sequence").items():
                self._add_matches(name, matches)
        elif names is None and self._is_sequence(self.root, []):
            self._add_matches(self.root.name, self.root)
        elif not self.root.fields:
            self._search(self.root)
        if names is None or self._candidates.keys() != set(names.values()):
            self._search_bundles()
        if names is None and not self._candidates:
            raise create_no_masks_error(self.root)

    @property
    def names(self) -> list[str]:
        """The sequences that have a match, in natural order. An ambiguous one is an error."""
        return [name for name in sort_naturally(self._candidates) if self._get_candidate(name)]

    def find(
        self,
        name: str,
        expected: ExpectedDimensions | None = None,
        *,
        is_single_sequence: bool = False,
    ) -> MaskSequence | None:
        """Open the sequence `name`. If `is_single_sequence`, the root may be it under any name."""
        if name in self._candidates:
            return self._get_candidate(name).open(name, expected)
        may_be_root = is_single_sequence or (self._names or {}).get(self.root.name) == name
        sequence = None
        if may_be_root and "sequence" not in self.root.fields:
            sequence = SequenceOpener(
                self.root, name, self._reading, expected, is_search_root=True
            ).open()
        if not sequence and self._bundle_error:
            raise self._bundle_error
        return sequence

    def find_all(self) -> dict[str, MaskSequence]:
        """Open every one of `names`."""
        return {name: self._get_candidate(name).open(name, None) for name in self.names}

    def _search(self, parent: PathMatches) -> None:
        """Match `{sequence}` in `parent`, and search its wrapper directories."""
        is_discovering = self._names is None
        children = (
            list_mask_directories(parent) if is_discovering else [*parent.subdirectories.values()]
        )
        if is_discovering and (annotations := select_annotation_directories(children)):
            for child in annotations:
                self._search(child)
            return
        sequences = {child.name: child for child in children if self._is_sequence(child, children)}
        self.unknown_names.update(child.name for child in children if child.name not in sequences)
        for name, child in sequences.items():
            self._add_matches(name, replace(child, pattern=f"{parent.pattern}/{{sequence}}"))
        self._search_files(parent, bool(children if is_discovering else sequences))
        if is_discovering and any(child.get_files(MASK_SUFFIXES) for child in children):
            _require_nonempty_subdirectories(parent)
        # Beside known sequences, other directories are other sequences, and are never listed.
        for child in list_mask_directories(parent) if is_discovering or not sequences else ():
            if child.name not in sequences:
                self._search(child)

    def _is_sequence(self, directory: PathMatches, siblings: list[PathMatches]) -> bool:
        """Return whether `directory` has one sequence's masks. `siblings` is empty for the root."""
        if (names := self._names) is not None:
            # A wrapper, such as `train`, may share its name with one of the sequences in it.
            return directory.name in names and not any(
                name in names
                and name != directory.name
                and not (name.isdigit() or ROLE_NAME.fullmatch(name))
                for name in directory.subdirectories
            )
        opener = SequenceOpener(
            directory, directory.name, self._reading, is_search_root=not siblings
        )
        if annotations := select_annotation_directories(opener.children):
            return any(self._is_sequence(child, [child]) for child in annotations)
        # Numbered directories are sequences in the root or a wrapper, and objects elsewhere.
        layout = self._reading.layout if isinstance(self._reading, TruthReading) else "auto"
        may_have_objects = layout == "objects" or (
            layout == "auto" and not all(_WRAPPER_NAME.fullmatch(child.name) for child in siblings)
        )
        return bool(
            directory.fields
            or opener.has_frames()
            or (may_have_objects and opener.object_directories)
            or (siblings and opener.has_stack(_WRAPPER_NAME))  # bear/masks.npy
        )

    def _search_files(self, parent: PathMatches, has_directories: bool) -> None:
        """Add the stacks in `parent`, and queue the files that may name sequences inside."""
        # Beside sequence directories, a GIF is a preview. So is a TIFF, if the names are known.
        preview_suffixes = {"gif"} if self._names is None else PAGED_SUFFIXES
        files = parent.get_files(
            STACK_SUFFIXES - preview_suffixes if has_directories else STACK_SUFFIXES
        )
        json_files = drop_automatic_masklets(parent.get_files({"json"}))
        if self._names is not None:
            self._bundles += [*files, *json_files] if len(files) == 1 else json_files
        else:
            self._bundles += [] if files or has_directories else json_files
            stacks = [(stem, file) for stem, file in files if axes.has_stack(file)]
            files = stacks if stacks or has_directories else files
            bundles = {file: stem for stem, file in files if axes.list_sequence_variables(file)}
            self._bundles += [(stem, file) for file, stem in bundles.items()]
            files = [(stem, file) for stem, file in files if file not in bundles]
        for prefix, suffix in _find_affixes([stem for stem, _ in files], self._names or ()):
            for stem, file in files:
                if stem.startswith(prefix) and stem.endswith(suffix):
                    pattern = f"{parent.pattern}/{prefix}{{sequence}}{suffix}.{get_extension(file)}"
                    candidate = _Candidate(
                        str(file), pattern, partial(self._open_stack, file, None)
                    )
                    self._add(stem.removeprefix(prefix).removesuffix(suffix), candidate)

    def _search_bundles(self) -> None:
        """Add the sequences that are named inside files, unless they already have a match."""
        names, matched_names = self._names or {}, set(self._candidates) if self._names else set()
        for stem, file in self._bundles:
            try:
                openers = self._open_bundle(stem, file)
            except MaskError as error:
                if self._names is None:
                    raise
                # Beside real sequences, an unreadable file is unrelated to them.
                self._bundle_error, openers = None if matched_names else error, []
            for name, opener in openers:
                if names.get(name) not in matched_names:
                    parent, slash, pattern = convert_to_path(file).rpartition("/")
                    pattern = pattern.replace(name, "{sequence}") if len(openers) == 1 else pattern
                    self._add(name, _Candidate(str(file), parent + slash + pattern, opener))

    def _open_bundle(self, stem: str, file: File) -> list[tuple[str, _Opener]]:
        if file.suffix != "json":
            variables = axes.list_sequence_variables(file)
            return [(name, partial(self._open_stack, file, name)) for name in variables]
        sequences = read_coco_sequences(file, stem)
        uses_stem = self._names and len(sequences) == 1 and sequences[0].name not in self._names
        return [
            (stem if uses_stem else sequence.name, partial(_rename_sequence, sequence))
            for sequence in sequences
        ]

    def _add_matches(self, name: str, matches: PathMatches) -> None:
        self._add(
            name,
            _Candidate(matches.location, matches.pattern, partial(self._open_matches, matches)),
        )

    def _add(self, name: str, candidate: _Candidate) -> None:
        if sequence_name := name if self._names is None else self._names.get(name):
            self._candidates.setdefault(sequence_name, []).append(candidate)
        else:
            self.unknown_names.add(name)

    def _open_matches(
        self, matches: PathMatches, name: str, expected: ExpectedDimensions | None
    ) -> MaskSequence:
        if sequence := SequenceOpener(
            matches, name, self._reading, expected, is_search_root=matches is self.root
        ).open():
            return sequence
        raise create_no_masks_error(matches)

    def _open_stack(
        self, file: File, variable: str | None, name: str, expected: ExpectedDimensions | None
    ) -> MaskSequence:
        tracks = axes.open_stack(file, self._reading, expected, variable)
        return MaskSequence.from_tracks(name, str(file), tracks)

    def _get_candidate(self, name: str) -> _Candidate:
        """Return the only match of `name`."""
        candidates = self._candidates[name]
        candidates = [
            candidate for candidate in candidates if _STANDARD_RESOLUTION.search(candidate.location)
        ] or candidates
        if len(candidates) == 1:
            return candidates[0]
        locations = sorted(candidate.location for candidate in candidates)
        patterns = sorted({candidate.pattern for candidate in candidates})
        if self._names is None:  # The discovered name may be a part of each real sequence.
            patterns[:0] = iterate_working_patterns(
                self.root,
                _generalize_paths(locations, self.root),
                lambda matches: SequenceFinder(matches, self._reading).find_all(),
            )
        detail = f"{name} is in several locations: {format_truncated_list(locations)}"
        raise create_layout_error(detail, patterns)


def find_frame_track(root: PathMatches | Directory) -> Track | None:
    """Return the images that are directly in `root` as one track, or None if there are none."""
    files = drop_outlier_names(_convert_to_matches(root).get_files(IMAGE_SUFFIXES))
    return create_track(root.location, sort_frames(files), ImageFrame) if files else None


def require_masks(root: PathMatches) -> None:
    """Raise an error unless some file under `root` has the suffix of a mask."""
    if not root.has_masks():
        raise create_no_masks_error(root)


def create_no_masks_error(root: PathMatches) -> MaskError:
    return create_format_error(root.iterate_files()) or create_mask_error(
        "nothing_to_score",
        f"{root.location} holds no masks",
        "Pass a directory or zip of PNG, BMP, TIFF, GIF, PGM or JPEG images, or of .mat, .npy, "
        ".npz or run-length .json files.",
    )


def _require_nonempty_subdirectories(parent: PathMatches) -> None:
    """Reject an empty directory among discovered sequences, which may be a lost sequence."""
    if empty := [
        child.location
        for child in parent.subdirectories.values()
        if not (child.subdirectories or any(child.iterate_files()))
    ]:
        detail = f"{format_truncated_list(empty)} is empty"
        raise create_mask_error("nothing_to_score", detail, "Fill it, or remove it.")


def _convert_to_matches(root: PathMatches | Directory) -> PathMatches:
    return PathMatches.from_directory(root) if isinstance(root, Directory) else root


def _rename_sequence(
    sequence: MaskSequence, name: str, _: ExpectedDimensions | None
) -> MaskSequence:
    return sequence._replace(name=name)


def _find_affixes(stems: list[str], names: Collection[str]) -> list[tuple[str, str]]:
    """Return the (prefix, suffix) pairs that surround the most `names`, such as ("res_", "")."""
    matched_names: dict[tuple[str, str], list[str]] = {}
    for stem in stems if names and not any(stem in names for stem in stems) else ():
        ends = [separator.start() for separator in re.finditer(r"[_. -]", stem)][:_MAX_AFFIX_WORDS]
        for start, end in product([0, *(end + 1 for end in ends)], [*ends, len(stem)]):
            if stem[start:end] in names:
                matched_names.setdefault((stem[:start], stem[end:]), []).append(stem[start:end])
    scores = {
        (prefix, suffix): (len(matched), sum(map(len, matched)))
        for (prefix, suffix), matched in matched_names.items()
        # One match among unrelated files may be a coincidence, such as `dog` in `big_dog`.
        if len(matched) > 1
        or all(stem.startswith(prefix) and stem.endswith(suffix) for stem in stems)
    }
    best_score = max(scores.values(), default=None)
    return [affixes for affixes, score in scores.items() if score == best_score] or [("", "")]


def _generalize_paths(locations: list[str], root: PathMatches) -> list[str]:
    """Return patterns, relative to `root`, with `{sequence}` where `locations` differ."""
    paths = [
        convert_to_path(location).removeprefix(f"{root.pattern}/").split("/")
        for location in locations
    ]
    components = [
        column[0] if len(set(column)) == 1 else "{sequence}" for column in zip(*paths, strict=False)
    ]
    *parents, name = components
    names = [DIGITS.sub(field, name, 1) for field in ("{object}", "{frame}")]
    return ["/".join([*parents, name]) for name in names] if "{sequence}" in parents else []
