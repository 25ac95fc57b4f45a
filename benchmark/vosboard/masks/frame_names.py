"""Which frame, and which object, each file is according to its name."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, permutations, starmap

from vosboard.errors import MaskError, create_mask_error
from vosboard.masks.io.filesystem import IMAGE_SUFFIXES, File
from vosboard.masks.io.images import is_photograph
from vosboard.masks.patterns import NamedFiles
from vosboard.masks.sequence import DIGITS, find_frame_number_columns, find_varying_columns

OBJECT_LABEL = re.compile(r"[ _.-]?(?<![a-z])obj(?:ect)?[ _-]?([0-9]{1,9})(?![0-9])", re.I)

type ErrorFactory = Callable[[str, Iterable[str]], MaskError]
"""Creates an `ambiguous_layout` error from its detail and from candidate file name patterns."""


def drop_outlier_names(files: NamedFiles) -> NamedFiles:
    """Drop a few unrelated files, such as `plot.png`, from among many with one name template."""
    if all(stem.isdigit() for stem, _ in files):
        return files
    numbered = [(stem, file) for stem, file in files if DIGITS.search(stem)]
    if 2 * len(numbered) < len(files):
        return files
    template, count = Counter(DIGITS.sub("0", stem) for stem, _ in numbered).most_common(1)[0]
    return [
        (stem, file)
        for stem, file in numbered
        if count < 0.75 * len(numbered) or DIGITS.sub("0", stem) == template or stem[0].isdigit()
    ]


def group_by_object_label(files: NamedFiles, sequence_name: str) -> dict[int | None, NamedFiles]:
    """Group `files` by the number after `obj` or `object`, and remove that label from the stems."""
    groups: dict[int | None, NamedFiles] = {}
    # A sequence may itself be called `object_1`, and its files be named after it.
    prefix = sequence_name if OBJECT_LABEL.search(sequence_name) else ""
    for stem, file in files:
        label = OBJECT_LABEL.search(stem, len(prefix) if stem.startswith(prefix) else 0)
        frame_name = (stem[: label.start()] + stem[label.end() :]).strip(" _.-") if label else ""
        if not (label and DIGITS.search(frame_name)):
            return {None: files}
        groups.setdefault(int(label[1]), []).append((frame_name, file))
    return groups


def sort_frames(files: NamedFiles, create_error: ErrorFactory | None = None) -> NamedFiles:
    """Sort one track's `files` by time, or raise an error if their names are ambiguous.

    Without `create_error`, names with several numbers are sorted by those numbers in turn.
    """
    stems = [stem for stem, _ in files]
    if all(map(str.isdecimal, stems)) and all(starmap(operator.lt, pairwise(map(int, stems)))):
        return files  # Zero-padded numbers, the usual case, are listed in order.
    keys = list(map(_parse_sort_key, stems))
    if len(set(keys)) < len(keys):
        return sort_frames(_drop_photograph_sets(files, create_error), create_error)
    files = [files[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]
    if all(len(numbers) == 1 for _, numbers in keys):
        return files
    stems = [stem for stem, _ in files]
    varying_count, columns = len(find_varying_columns(stems)), find_frame_number_columns(stems)
    if len(columns) == 1 and "frame" in stems[0].lower():
        return [file for _, file in sorted(zip(columns[0], files, strict=True))]
    # Three or more numbers, none of which is unique, are a timestamp.
    is_ordered = all(column == sorted(column) for column in columns) and (
        columns or varying_count > 2
    )
    if create_error and varying_count > 1 and not is_ordered:
        detail = f"{files[0][1]} and the files beside it have several numbers in their names"
        raise create_error(detail, _generate_name_patterns(stems, get_extension(files[0][1])))
    return files


def get_extension(file: File) -> str:
    """Return the suffix of `file` in its original case, as a pattern needs it."""
    return file.name.rpartition(".")[2]


def _parse_sort_key(stem: str) -> tuple[str, tuple[int, ...]]:
    """Return a key that sorts by the numbers in `stem`. Stems without a number sort last."""
    numbers = (int(stem),) if stem.isdecimal() else tuple(map(int, DIGITS.findall(stem)))
    return "" if numbers else stem, numbers


def _drop_photograph_sets(files: NamedFiles, create_error: ErrorFactory | None) -> NamedFiles:
    """Resolve duplicate frame numbers by dropping the name templates that are photographs."""
    sets: dict[str, NamedFiles] = {}
    for stem, file in files:
        sets.setdefault(f"{DIGITS.sub('*', stem)}.{get_extension(file)}", []).append((stem, file))
    mask_sets = [
        group
        for group in sets.values()
        if not (
            len(sets) > 1 and group[0][1].suffix in IMAGE_SUFFIXES and is_photograph(group[0][1])
        )
    ]
    if 0 < len(mask_sets) < len(sets):
        return [named_file for group in mask_sets for named_file in group]
    key = Counter(_parse_sort_key(stem) for stem, _ in files).most_common(1)[0][0]
    first, second, *_ = sorted(str(file) for stem, file in files if _parse_sort_key(stem) == key)
    detail = f"{first} and {second} are the same frame"
    if not create_error or len(sets) == 1:
        suggestion = "Remove one, or use a pattern that tells them apart or matches only one."
        raise create_mask_error("duplicates", detail, suggestion)
    patterns = (
        name.replace("*", "{frame}") if name.count("*") == 1 else name for name in sorted(sets)
    )
    raise create_error(detail, patterns)


def _generate_name_patterns(stems: list[str], extension: str) -> Iterator[str]:
    """Yield patterns that assign `{frame}`, and if needed a second field, to numbers in `stems`."""
    columns, words = find_varying_columns(stems), DIGITS.split(stems[0])
    has_frame_column = bool(find_frame_number_columns(stems))
    assignments = [{index: "{frame}"} for index in columns]
    if not has_frame_column:
        # There are usually more frames than objects or sequences, so those patterns come first.
        indices = sorted(columns, key=lambda index: len(set(columns[index])))
        assignments = [
            {first: field, second: "{frame}"}
            for field in ("{object}", "{sequence}")
            for first, second in permutations(indices, 2)
        ]
    # A pattern is built from one name, so with other words it would silently omit files.
    for fields in assignments if all(DIGITS.split(stem) == words for stem in stems) else ():
        parts = (
            fields.get(index, "*") + word for index, word in enumerate(words[1:], 1 - len(words))
        )
        yield f"{words[0]}{''.join(parts)}.{extension}"
    if not has_frame_column:
        yield f"*.{extension}"
