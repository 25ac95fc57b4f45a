"""A method's masks: where they are, what the method is called, and their alignment with a truth."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast

from vosboard.config.reading import MaskReading
from vosboard.datasets.alignment import align_sequences
from vosboard.datasets.loaders import get_loader
from vosboard.datasets.model import Estimate, Truth
from vosboard.datasets.sidecars import MotionVectors, read_motion
from vosboard.errors import (
    MaskError,
    Problem,
    SuggestedOption,
    VosboardError,
    create_mask_error,
    format_truncated_list,
    suggest_argument,
)
from vosboard.masks.io.filesystem import (
    IMAGE_SUFFIXES,
    MASK_SUFFIXES,
    Directory,
    File,
    create_format_error,
)
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.layout import SequenceFinder, require_masks
from vosboard.masks.layout_table import TRUTH_NAME, iterate_working_patterns
from vosboard.masks.patterns import (
    JPEG_IMAGES_NAME,
    SEQUENCE_PLACEHOLDER,
    PathMatches,
    convert_to_path,
    find_directories,
    get_pattern_root,
    has_match,
    match_path,
    quote_patterns,
)
from vosboard.masks.sequence import ExpectedDimensions, MaskSequence, sort_naturally

_PREDICTION_SUFFIXES = MASK_SUFFIXES | {"txt", "bin"}  # The last two are trackers' trajectories.
_UNSUBMITTED_NAME = re.compile(f"{JPEG_IMAGES_NAME.pattern}|(?i:{TRUTH_NAME.pattern})")
_FIELD = re.compile(r"\{(sequence|object|frame)\}")
_MAX_COMPARED_NAMES = 5
_MAX_TRIED_PATTERNS = 3
_MAX_RESULT_DEPTH = 8

type _Pairs = list[tuple[MaskSequence, Truth]]


@dataclass(frozen=True)
class Prediction:
    method: str
    path: Path
    """A directory, a file or a pattern."""
    reading: MaskReading = field(default_factory=MaskReading)
    motion: Path | None = None
    within: Path | None = None
    """For untrusted masks, the directory that no symbolic link may lead out of."""

    @property
    def root(self) -> Path:
        """The directory or file that contains all of the masks."""
        return get_pattern_root(self.path)

    @property
    def motion_path(self) -> Path:
        return self.motion or self.root / "motion.csv"

    def match_files(self) -> PathMatches:
        return match_path(self.path, within=self.within)


class Alignment(NamedTuple):
    estimates: dict[str, tuple[Estimate, ...]]
    """By sequence, one estimate for each of the truth's estimate groups."""
    problems: list[Problem]


def align_prediction(
    prediction: Prediction, truths: Sequence[Truth], excluded_sequences: Collection[str] = ()
) -> Alignment:
    """Map each frame in `truths` to its mask in `prediction`.

    `excluded_sequences` are the dataset's other sequences, whose files are skipped. Problems are
    returned in `Alignment.problems`, not raised.
    """
    try:
        root, motion = prediction.match_files(), _read_motion(prediction, truths)
    except MaskError as error:
        return Alignment({}, list(error.problems))
    alignment, loader = Alignment({}, []), get_loader(truths[0].loader_id)
    for group in truths[0].estimate_groups or [""]:
        pairs, problems = _find_sequences(
            root, group, truths, prediction.reading, excluded_sequences
        )
        estimates, pairing_problems = align_sequences(prediction.method, pairs, prediction.reading)
        alignment.problems.extend(dict.fromkeys([*problems, *pairing_problems]))
        for truth in (truth for truth in truths if truth.name in estimates):
            vectors = None if motion is None else motion.get(truth.name, {})
            estimate = replace(estimates[truth.name], group=group, motion=vectors)
            previous = alignment.estimates.get(truth.name, ())
            alignment.estimates[truth.name] = (
                *previous,
                loader.postprocess_estimate(estimate, truth),
            )
    return alignment


def list_scored_files(
    prediction: Prediction, truths: Sequence[Truth], excluded_sequences: Collection[str] = ()
) -> list[File]:
    """Return the files that hold the masks for `truths`, and no other file."""
    root = prediction.match_files()
    files = (
        cast(ImageFrame, frame).file  # Every type of frame that is read from a file has `file`.
        for group in truths[0].estimate_groups or [""]
        for sequence, _ in _find_sequences(
            root, group, truths, prediction.reading, excluded_sequences
        )[0]
        for track in sequence.tracks.values()
        for frame in track.frames
    )
    return list(dict.fromkeys(files))


def list_submitted_files(prediction: Prediction) -> list[File]:
    """Return the files that may hold masks, judged without the truth, except copies of a truth."""
    return list(_iterate_candidate_files(prediction.match_files(), _UNSUBMITTED_NAME))


def list_disk_paths(prediction: Prediction) -> list[str]:
    """Return the path of each file that may hold masks, or of the zip that contains it."""
    if prediction.root.is_file():
        return [os.fspath(prediction.root)]
    files = _iterate_candidate_files(prediction.match_files(), JPEG_IMAGES_NAME)
    return list(dict.fromkeys(file.path for file in files))


def derive_method_names(paths: Sequence[Path]) -> list[str]:
    """Return the name of each of `paths`, with as many parent directories as make it unique."""
    root_counts = Counter(map(get_pattern_root, paths))
    paths = [root if root_counts[root := get_pattern_root(path)] == 1 else path for path in paths]
    absolute_paths = [Path(os.path.abspath(path)) for path in paths]
    stems = [path.with_suffix("") if path.is_file() else path for path in absolute_paths]
    all_parts = [
        (stem if stems.count(stem) == 1 else path).parts
        for stem, path in zip(stems, absolute_paths, strict=True)
    ]
    names = []
    for path, parts in zip(paths, all_parts, strict=True):
        if all_parts.count(parts) > 1:
            message = f"{path} is given twice. Give it once, or use NAME=PATH."
            raise VosboardError(message, code="duplicate_method")
        length = 1
        while any(other != parts and other[-length:] == parts[-length:] for other in all_parts):
            length += 1
        names.append("/".join(parts[-length:]))
    return names


def has_runs(pattern: str) -> bool:
    """Return whether `pattern` has a `*` in a component before the first that has a field."""
    return "*" in _split_run_pattern(pattern)[0]


def find_runs(pattern: str, directory: Path = Path()) -> list[Path]:
    """Return a path for each run of a method, in natural order.

    A relative `pattern` starts at `directory`. From its first component that has a field, it
    describes the files of one run, and that part is left in each returned path.
    """
    run_pattern, file_parts = _split_run_pattern(pattern)
    names = glob.glob(glob.escape(run_pattern).replace("[*]", "*"), root_dir=directory)
    paths = [directory / name for name in sort_naturally(names)]
    if any(path.is_dir() for path in paths):  # Logs and checkpoints are often beside the runs.
        paths = [path for path in paths if path.is_dir() or path.suffix.lower() == ".zip"]
    # A link such as `latest` is not another run.
    distinct_paths = {path.resolve(): path for path in reversed(paths)}.values()
    return [path.joinpath(*file_parts) for path in paths if path in distinct_paths]


def _split_run_pattern(pattern: str) -> tuple[str, tuple[str, ...]]:
    parts = Path(pattern).expanduser().parts
    index = next((index for index, part in enumerate(parts) if _FIELD.search(part)), len(parts))
    return os.path.join(*parts[:index] or "."), parts[index:]


def _iterate_candidate_files(root: PathMatches, skipped_names: re.Pattern[str]) -> Iterator[File]:
    # Records hold a digest of these files. Under a field, text files beside masks are not in it.
    excluded = {
        file for _, file in root.get_files(_PREDICTION_SUFFIXES - MASK_SUFFIXES) if root.fields
    }
    for file in root.iterate_files(skipped_names):
        if file.suffix in _PREDICTION_SUFFIXES and file not in excluded:
            yield file


def _read_motion(
    prediction: Prediction, truths: Sequence[Truth]
) -> dict[str, MotionVectors] | None:
    if all(truth.motion is None for truth in truths):
        return None
    if not prediction.motion_path.is_file():
        raise create_mask_error(
            "missing_motion",
            f"this dataset needs {prediction.motion_path}",
            "Put motion.csv beside the masks, or name a CSV with `motion` in submission.yaml.",
        )
    return read_motion(prediction.motion_path)


def _find_sequences(
    root: PathMatches,
    group: str,
    truths: Sequence[Truth],
    reading: MaskReading,
    excluded_sequences: Collection[str],
) -> tuple[_Pairs, list[Problem]]:
    """Return the sequence of each of `truths` in the estimate group `group`, and any problems."""
    names = {truth.alias: truth.name for truth in truths if truth.alias}
    names |= {truth.name: truth.name for truth in truths}
    loader = get_loader(truths[0].loader_id)
    try:
        if group and group not in root.subdirectories:
            groups = format_truncated_list(truths[0].estimate_groups)
            detail = f"{root.location} has no directory {group}"
            raise create_mask_error(
                "missing_folders", detail, f"Add a directory for each of {groups}."
            )
        root = root.subdirectories[group] if group else root
        if not loader.result_patterns:
            require_masks(root)
        finder = SequenceFinder(root, reading, names)
    except MaskError as error:
        return [], list(error.problems)

    # If the dataset has other sequences, files or directories with other names may be theirs.
    is_single_sequence = len(truths) == 1 and (
        not excluded_sequences
        or (root.name not in excluded_sequences and bool(root.get_files(IMAGE_SUFFIXES)))
    )
    result_root = root.directory if loader.result_patterns else None
    pairs, missing, problems = [], [], list[Problem]()
    for truth in truths:
        try:
            directory = result_root and _find_result_directory(
                result_root, loader.result_patterns, truth.name
            )
            sequence = directory and loader.read_result(directory, truth)
            if sequence := sequence or finder.find(
                truth.name, _get_dimensions(truth), is_single_sequence=is_single_sequence
            ):
                pairs.append((sequence, truth))
            else:
                missing.append(truth)
        except MaskError as error:
            problems += error.problems
    # If a run stopped early, a sequence's directory may hold nothing but its copy of the truth.
    copy_names = [truth.name for sequence, truth in pairs if _is_truth_copy(sequence)]
    if 0 < len(copy_names) < len(pairs):
        detail = (
            f"{root.location} has only a copy of the truth for {format_truncated_list(copy_names)}"
        )
        problems.append(Problem("missing_videos", detail, "Add the method's masks."))
        pairs = [(sequence, truth) for sequence, truth in pairs if not _is_truth_copy(sequence)]
    if missing:
        unknown_names = sorted(finder.unknown_names.difference(excluded_sequences))
        problems.insert(0, _describe_missing(root, reading, missing, len(truths), unknown_names))
    return pairs, problems


def _find_result_directory(root: Directory, patterns: Sequence[str], name: str) -> Directory | None:
    """Return the directory `name`, which is `root` or below it, if one of `patterns` matches."""
    if root.name == name and any(has_match(root, pattern) for pattern in patterns):
        return root
    nested_patterns = [f"{SEQUENCE_PLACEHOLDER}/{pattern}" for pattern in patterns]
    parents = find_directories(root, nested_patterns, _MAX_RESULT_DEPTH, sequence_name=name)
    matches = [parent.subdirectories[name] for parent in parents]
    if len(matches) > 1:
        locations = format_truncated_list(directory.location for directory in matches)
        raise create_mask_error(
            "duplicates",
            f"{locations} all contain results for {name}",
            "Give the directory of one tracker and one experiment.",
        )
    return matches[0] if matches else None


def _is_truth_copy(sequence: MaskSequence) -> bool:
    name = convert_to_path(sequence.location).rstrip("/").rpartition("/")[2]
    return name != sequence.name and bool(TRUTH_NAME.fullmatch(name))


def _describe_missing(
    root: PathMatches,
    reading: MaskReading,
    missing: list[Truth],
    truth_count: int,
    unknown_names: list[str],
) -> Problem:
    """Return the problem for `missing` sequences. `unknown_names` were found instead."""
    names = dict.fromkeys(truth.name for truth in missing)
    files = (file for file in root.iterate_files() if PurePosixPath(file.name).stem in names)
    if error := create_format_error(files):
        return error.problems[0]
    listing = format_truncated_list(names, 40 if len(names) < truth_count else 5)
    detail = f"{root.location} lacks {len(names)} of the {truth_count} videos: {listing}"
    if len(names) == truth_count:
        entries = format_truncated_list(sorted(child.name for child in root.children))
        detail = f"{root.location} has none of the videos ({listing}); it holds {entries}"
    spellings = {name.lower(): name for name in unknown_names}
    renames = format_truncated_list(
        f"{spellings[similar[0]]} to {truth.name}"
        for truth in missing[:_MAX_COMPARED_NAMES]
        if (similar := get_close_matches(truth.name.lower(), spellings, 1, 0.75))
    )
    patterns = quote_patterns(_find_name_patterns(root, reading, missing[0]))
    sentences = (
        renames and f"Rename {renames}, if that is the same video.",
        patterns and f"If the videos' names are parts of longer ones, use the pattern {patterns}.",
        "Add a directory or file for each, named as in the truth.",
    )
    options = [
        suggest_argument("To score one split of the truth", "split"),
        suggest_argument("To score only some videos", "sequences"),
    ]
    if len(names) == truth_count and all(map(str.isdigit, names)):
        condition = "If these are one video's objects"
        options.insert(0, SuggestedOption("layout", "objects", condition, "truth_reading"))
    return Problem("missing_videos", detail, " ".join(filter(None, sentences)), tuple(options))


def _find_name_patterns(root: PathMatches, reading: MaskReading, truth: Truth) -> Iterator[str]:
    """Yield working patterns for the paths in which the name of `truth` is a word."""
    word = re.compile(rf"(?<![^\W_]){re.escape(truth.name)}(?![^\W_])")
    patterns: dict[str, None] = {}
    for file in root.iterate_files() if root.directory else ():
        stem, _, extension = convert_to_path(file).removeprefix(f"{root.pattern}/").rpartition(".")
        if file.suffix in MASK_SUFFIXES and word.search(stem):
            stem = re.sub(r"[0-9]+(?=[^0-9/]*$)", "{frame}", word.sub("{sequence}", stem))
            patterns[f"{stem}.{extension}"] = None
    return iterate_working_patterns(
        root,
        list(patterns)[:_MAX_TRIED_PATTERNS],
        lambda matches: SequenceFinder(matches, reading, {truth.name: truth.name}).find(
            truth.name, _get_dimensions(truth)
        ),
    )


def _get_dimensions(truth: Truth) -> ExpectedDimensions:
    return ExpectedDimensions(lambda: truth.shape, len(truth.frames))
