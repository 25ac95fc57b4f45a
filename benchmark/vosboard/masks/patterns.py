"""Path patterns, with the wildcards `{sequence}`, `{object}`, `{frame}` and `*`.

Patterns are the one mechanism for finding masks and the metadata beside them. A user's path is a
pattern, usually without wildcards. Layout detection and the loaders extend its matches with
further patterns.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from vosboard.errors import MaskError, create_mask_error
from vosboard.masks.io.filesystem import (
    MASK_SUFFIXES,
    STACK_SUFFIXES,
    Directory,
    File,
    create_format_error,
    list_zip,
    open_directory,
    unwrap_directory,
)

SEQUENCE_PLACEHOLDER = "{sequence}"
JPEG_IMAGES_NAME = re.compile(r"JPEGImages.*")
"""Directories that hold a download's video frames. They are large, so no search enters them."""

_WILDCARD = re.compile(r"(\*+|\{\w+(?::\w*)?\})")
_NUMBER = r"(?<![0-9])[0-9]{1,18}(?![0-9])"
_FIELD_REGEXES = {"sequence": ".+", "object": _NUMBER, "frame": _NUMBER}
# These limits apply to one path component. With more wildcards, backtracking could take hours.
_MAX_WILDCARDS, _MAX_TEXT_WILDCARDS = 6, 3
_MAX_SUGGESTIONS = 6

type NamedFiles = list[tuple[str, File]]
"""Files, each with the text of its `{frame}` field, or else with its stem."""


class Match(NamedTuple):
    name: str
    entry: File | Directory
    fields: Mapping[str, str]
    """The text that each of `sequence`, `object` and `frame` has matched."""


@dataclass(frozen=True)
class PathMatches:
    """The files and directories that `pattern` matches."""

    pattern: str
    name: str
    """The name of the matched directory, or of the directory that contains all matches."""
    location: str
    """How messages refer to the matches."""
    matches: list[Match]
    is_explicit: bool = False
    """Whether the user's pattern selects the files, so that none is in doubt."""

    @classmethod
    def from_directory(cls, directory: Directory) -> PathMatches:
        name, location = directory.name, directory.location
        return cls(convert_to_path(location), name, location, [Match(name, directory, {})])

    @property
    def fields(self) -> Collection[str]:
        return self.matches[0].fields if self.matches else ()

    @property
    def directory(self) -> Directory | None:
        """The directory, if it is the only match."""
        entry = self.matches[0].entry if len(self.matches) == 1 else None
        return entry if isinstance(entry, Directory) else None

    @cached_property
    def children(self) -> list[Match]:
        """The matched files, and the entries of the matched directories."""
        children = []
        for match in self.matches:
            if isinstance(parent := match.entry, File):
                children.append(match)
            else:
                entries: dict[str, File | Directory] = {**parent.files, **parent.subdirectories}
                children += [Match(name, entry, match.fields) for name, entry in entries.items()]
        return children

    @cached_property
    def subdirectories(self) -> dict[str, PathMatches]:
        """The directories among `children`, by name."""
        groups: dict[str, PathMatches] = {}
        for _, parent, fields in self.matches:
            for name, child in (
                parent.subdirectories.items() if isinstance(parent, Directory) else ()
            ):
                empty = PathMatches(f"{self.pattern}/{name}", name, child.location, [])
                groups.setdefault(name, empty).matches.append(Match(name, child, fields))
        return groups

    def get_files(self, suffixes: Collection[str]) -> NamedFiles:
        """Return the files among `children` that have one of `suffixes`."""
        # This runs for every mask file, so it avoids creating `children`.
        return [
            (fields.get("frame") or parts[0], file)
            for match_name, entry, fields in self.matches
            for name, file in (
                [(match_name, entry)] if isinstance(entry, File) else entry.files.items()
            )
            if (parts := name.rpartition("."))[2].lower() in suffixes
        ]

    def iterate_files(self, skipped_names: re.Pattern[str] = JPEG_IMAGES_NAME) -> Iterator[File]:
        """Yield the files at any depth, except in subdirectories that match `skipped_names`."""
        for _, entry, _ in self.matches:
            yield from [entry] if isinstance(entry, File) else entry.iterate_files(skipped_names)

    def has_masks(self) -> bool:
        return any(file.suffix in MASK_SUFFIXES for file in self.iterate_files())

    def select(self, pattern: str) -> PathMatches:
        """Match the relative `pattern` against `children`.

        If the current matches are files, `pattern` replaces the current last component.
        """
        component, _, remainder = pattern.partition("/")
        matches = _match_component(self.children, component)
        matches = [
            match for match in matches if not remainder or isinstance(match.entry, Directory)
        ]
        are_files = self.matches and isinstance(self.matches[0].entry, File)
        parent = self.pattern.rpartition("/")[0] if are_files else self.pattern
        selected = replace(self, pattern=f"{parent or '.'}/{component}", matches=matches)
        return selected.select(remainder) if remainder else selected

    def filter_files(self, suffixes: Collection[str]) -> PathMatches:
        """Return the matches that are files with one of `suffixes`."""
        matches = [
            match
            for match in self.matches
            if isinstance(match.entry, File) and match.entry.suffix in suffixes
        ]
        return replace(self, matches=matches)

    def select_explicitly(self, pattern: str) -> PathMatches:
        """Return what `match_path` would, if the user appended `pattern` to the path."""
        return _finish_explicit_matches(self.select(pattern))

    def group_by(self, field: str) -> dict[str, PathMatches]:
        """Split the matches by the text of `field`."""
        groups: dict[str, list[Match]] = {}
        for match in self.matches:
            groups.setdefault(match.fields[field], []).append(match)
        return {text: self._narrow(field, text, group) for text, group in groups.items()}

    def _narrow(self, field: str, text: str, matches: list[Match]) -> PathMatches:
        """Return the subset `matches`, in which `field` has the value `text`."""
        first = matches[0].entry
        location = text.join(re.split(rf"\{{{field}(?::\w*)?\}}", self.location))
        if isinstance(first, Directory) and len(matches) == 1:
            location = first.location
        elif isinstance(first, File) and not self.is_explicit:
            location = os.path.dirname(str(first))
        is_explicit = self.is_explicit and all(isinstance(match.entry, File) for match in matches)
        return replace(self, matches=matches, location=location, is_explicit=is_explicit)


def match_path(path: Path, *, within: Path | None = None) -> PathMatches:
    """Return the matches of `path`, which is a directory, a zip, a file or a pattern.

    `within` marks the input as untrusted: no symbolic link may lead out of it.
    """
    root = get_pattern_root(path)
    selected = PathMatches.from_directory(open_directory(root, within=within))
    if components := path.relative_to(root).parts:
        # A pattern spells out the directory that wraps a zip's members.
        top = selected.directory.parent if root.is_file() and selected.directory else None
        matches = [Match("", top, {})] if top else selected.matches
        for depth, component in enumerate(components, 1):
            is_last = depth == len(components)
            matches = replace(selected, matches=matches).select(component).matches
            matches = [_open_zip_match(match, is_last) for match in matches]
            matches = [match for match in matches if is_last or isinstance(match.entry, Directory)]
        selected = _finish_explicit_matches(
            PathMatches(path.as_posix(), selected.name, str(path), matches)
        )
    if within:  # Listing raises an error for any link, even one that scoring would not follow.
        list(selected.iterate_files())
    directory = None if selected.fields else selected.directory
    return PathMatches.from_directory(directory) if directory else selected


def has_match(directory: Directory, pattern: str, sequence_name: str | None = None) -> bool:
    """Return whether the relative `pattern` matches a file, or with a final slash a directory.

    Whole names must match, and `{sequence}` stands for `sequence_name`. Subdirectories are listed
    only up to the first match.
    """
    component, slash, remainder = pattern.partition("/")
    regex = _compile_component(component)
    return any(
        not remainder or has_match(directory.subdirectories[name], remainder, sequence_name)
        for name in (directory.subdirectories if slash else directory.files)
        if (match := regex.fullmatch(name))
        and match.groupdict().get("sequence", sequence_name) == sequence_name
    )


def find_directories(
    root: Directory,
    patterns: Collection[str],
    max_depth: int,
    *,
    max_width: float = inf,
    sequence_name: str | None = None,
) -> Iterator[Directory]:
    """Yield the outermost directories for which `has_match` holds with one of `patterns`.

    Archives often unpack into wrapper directories, so the search goes `max_depth` levels below
    `root`. It doesn't go below a directory that has more than `max_width` subdirectories.
    """
    if any(has_match(root, pattern, sequence_name) for pattern in patterns):
        yield root
    elif max_depth and len(root.subdirectories) <= max_width:
        for child in root.subdirectories.values():
            yield from find_directories(
                child, patterns, max_depth - 1, max_width=max_width, sequence_name=sequence_name
            )


def is_pattern(path: Path) -> bool:
    """Return whether `path` has wildcards or leads into a zip. An existing path does neither."""
    return get_pattern_root(path) != path


def get_pattern_root(path: Path) -> Path:
    """Return the directory or zip that contains all matches of a pattern, or else `path` itself.

    >>> get_pattern_root(Path("runs/best/{sequence}/*.png")).as_posix()
    'runs/best'
    """
    root = Path()
    for component in path.parts:
        has_wildcard = _WILDCARD.search(component) and not os.path.exists(root / component)
        if has_wildcard or (root.suffix.lower() == ".zip" and os.path.isfile(root)):
            return root
        root /= component
    return path


def convert_to_path(location: object) -> str:
    """Return the location of a file or directory as a path, which may lead into a zip."""
    return re.sub(r"(?i)(\.zip): ", r"\1/", str(location)).replace("\\", "/")


def quote_patterns(patterns: Iterable[str]) -> str:
    """Join the first few of `patterns` with "or", quoted for a shell."""
    return " or ".join(f"'{pattern}'" for pattern in islice(patterns, _MAX_SUGGESTIONS))


def create_layout_error(detail: str, patterns: Iterable[str]) -> MaskError:
    """Return the error for an ambiguous layout, which each of `patterns` resolves."""
    choices = quote_patterns(patterns) or "a pattern with {sequence}, {object} or {frame}"
    return create_mask_error(
        "ambiguous_layout", detail, f"Replace the path with the right one: {choices}"
    )


def _finish_explicit_matches(selected: PathMatches) -> PathMatches:
    """Drop empty directories and files that can't be masks, and require a remaining match."""
    # Among sequences, an image is a figure, and one named after a directory is its preview.
    suffixes = STACK_SUFFIXES if selected.pattern.endswith("/{sequence}") else MASK_SUFFIXES
    names = {name for name, entry, _ in selected.matches if isinstance(entry, Directory)}
    matches = [
        Match(name, entry, fields)
        for name, entry, fields in selected.matches
        if (isinstance(entry, Directory) and (entry.files or entry.subdirectories))
        or (
            isinstance(entry, File)
            and entry.suffix in suffixes
            and not (entry.suffix == "gif" and fields.get("sequence") in names)
        )
    ]
    if not matches:
        raise create_format_error(selected.iterate_files()) or create_mask_error(
            "not_found",
            f"no mask file matches {selected.pattern}",
            "Compare the pattern with the path of a file.",
        )
    is_explicit = any(isinstance(match.entry, File) for match in matches)
    return replace(selected, matches=matches, is_explicit=is_explicit)


def _open_zip_match(match: Match, is_last_component: bool) -> Match:
    """Replace a matched zip on disk with its directory."""
    entry = match.entry
    if isinstance(entry, Directory) or entry.suffix != "zip" or entry.zip_entry:
        return match
    directory = list_zip(Path(entry.path))
    return match._replace(entry=unwrap_directory(directory) if is_last_component else directory)


def _match_component(candidates: list[Match], component: str) -> list[Match]:
    regex, matches = _compile_component(component), []
    for name, entry, fields in candidates:
        # A pattern may omit a file's suffix.
        stem_match = isinstance(entry, File) and regex.fullmatch(name.rpartition(".")[0])
        if match := stem_match or regex.fullmatch(name):
            merged = {**fields, **match.groupdict()}
            if fields.items() <= merged.items():  # A repeated field must match the same text.
                matches.append(Match(name, entry, merged))
    return matches


@lru_cache
def _compile_component(component: str) -> re.Pattern[str]:
    """Translate one path component. A number takes all adjacent digits, and `*` is not greedy."""
    pieces = _WILDCARD.split(component)
    fields = [piece.strip("{}").partition(":")[0] for piece in pieces[1::2]]
    if unknown := [field for field in fields if field not in _FIELD_REGEXES and "*" not in field]:
        detail = f"{component} has the unknown field {{{unknown[0]}}}"
        raise create_mask_error("bad_pattern", detail, "Use {sequence}, {object}, {frame} and *.")
    text_count = sum(_FIELD_REGEXES.get(field) != _NUMBER for field in fields)
    if len(fields) > _MAX_WILDCARDS or text_count > _MAX_TEXT_WILDCARDS:
        raise create_mask_error("bad_pattern", f"{component} has too many wildcards", "Use fewer.")
    pieces[::2] = map(re.escape, pieces[::2])
    for index, field in enumerate(fields):
        is_repeated = field in fields[:index]
        group = f"(?P={field})" if is_repeated else f"(?P<{field}>{_FIELD_REGEXES.get(field)})"
        pieces[2 * index + 1] = group if field in _FIELD_REGEXES else ".*?"
    return re.compile("".join(pieces))
