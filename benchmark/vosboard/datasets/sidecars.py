"""Reads the text files that accompany a dataset: sequence lists, attributes and motion tables."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath

from vosboard import limits
from vosboard.config.yaml_io import require_file
from vosboard.errors import VosboardError, format_truncated_list, require_known
from vosboard.masks.io.filesystem import File, open_directory
from vosboard.masks.patterns import convert_to_path
from vosboard.masks.sequence import DIGITS

type MotionVectors = Mapping[tuple[int | str, str | int], tuple[float, ...]]
"""One sequence's motion by (object name, `get_frame_key(frame name)`)."""

type _Rows = Iterator[tuple[str, list[str]]]
"""Each row's file and line, and its cells."""

IMAGE_SETS = "ImageSets"

_MAX_TITLE_ROWS = 100
_TRUE_CELLS, _FALSE_CELLS = {"true", "1", "yes", "x"}, {"false", "0", "no"}


def parse_sequence_list(text: str) -> list[str]:
    """Return the name on each line. If a line is a frame's path, its directory is the name."""
    lines = (line.strip() for line in text.splitlines())
    names = (
        PurePosixPath(line.split()[0]).parent.name if "/" in line else line
        for line in lines
        if line and not line.startswith("#")
    )
    return list(dict.fromkeys(names))


def read_attributes(path: Path) -> dict[str, tuple[str, ...]]:
    """Read a table with a `sequence` column, and True or False under each attribute."""
    attributes: dict[str, tuple[str, ...]] = {}
    for location, row in _read_table(path, ("sequence",), _is_boolean):
        name = row.pop("sequence")
        if name in attributes:
            raise VosboardError(
                f"{location}: '{name}' is listed twice. Keep one row.", code="duplicate_row"
            )
        for column, cell in row.items():
            if cell and not _is_boolean(cell):
                raise VosboardError(
                    f"{location}: {column} is '{cell}'. Write True or False.", code="invalid_cell"
                )
        attributes[name] = tuple(column for column in row if row[column].lower() in _TRUE_CELLS)
    return attributes


def read_motion(path: Path) -> dict[str, MotionVectors]:
    """Read a table with `sequence`, `object` and `frame`. The other columns are the vector."""
    motion: dict[str, dict[tuple[int | str, str | int], tuple[float, ...]]] = {}
    for location, row in _read_table(path, ("sequence", "object", "frame"), DIGITS.search):
        vectors = motion.setdefault(row.pop("sequence"), {})
        object_name = int(_parse_number(row.pop("object"), "object", location))
        key = object_name, get_frame_key(row.pop("frame"))
        if key in vectors:
            raise VosboardError(
                f"{location}: this object and frame have a row already. Keep one.",
                code="duplicate_row",
            )
        columns = sorted(row, key=str.lower)
        vectors[key] = tuple(_parse_number(row[column], column, location) for column in columns)
    return dict(motion)


def get_frame_key(name: str) -> str | int:
    """Return a numeric frame name as an integer, because spreadsheets drop leading zeros."""
    return int(name) if name.isdecimal() and len(name) < 20 else name


def read_text_file(path: Path) -> str:
    """Read UTF-8 text, and normalize it to NFC as file names are."""
    require_file(path, limits.MAX_SHEET_BYTES)
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise VosboardError(
            f"{path} is not UTF-8 text. Save it as UTF-8.", code="invalid_encoding"
        ) from None


def _parse_number(cell: str, column: str, location: str) -> float:
    # A comma is a decimal separator, unless it could also be a thousands separator.
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise VosboardError(
            f"{location}: {column} is '{cell}', which is ambiguous. Use a decimal point.",
            code="ambiguous_number",
        )
    with suppress(ValueError):
        if math.isfinite(value := float(cell.replace(",", ".").replace("−", "-"))):
            return value
    raise VosboardError(
        f"{location}: {column} is '{cell}'. Write a number, such as -1.5.", code="invalid_cell"
    )


def _is_boolean(cell: str) -> bool:
    return cell.lower() in _TRUE_CELLS | _FALSE_CELLS


def _read_table(
    path: Path, key_columns: tuple[str, ...], is_value: Callable[[str], object]
) -> list[tuple[str, dict[str, str]]]:
    """Return each nonempty row's location, and its cells by column.

    A column in which no cell satisfies `is_value` is a comment, and is dropped.
    """
    raw_rows, header, delimiter = _find_header(path, key_columns)
    columns = list(filter(None, header))
    if len(set(columns)) < len(columns):
        raise VosboardError(
            f"{path}: two columns have the same name. Rename one.", code="invalid_table"
        )
    rows = []
    for location, cells in raw_rows:
        if not any(cells) or cells[0].startswith("#"):
            continue
        # Spaces can't delimit an empty cell, so the cells of a short row can't be assigned.
        if any(cells[len(header) :]) or (len(cells) < len(header) and delimiter == " "):
            raise VosboardError(
                f"{location} has {len(cells)} cells, but the header has {len(header)}.",
                code="invalid_table",
            )
        rows.append((location, dict(zip_longest(header, cells, fillvalue=""))))
    columns = [
        column
        for column in columns
        if column in key_columns or any(is_value(row[column]) for _, row in rows)
    ]
    if len(columns) == len(key_columns):
        raise VosboardError(
            f"{path} has no values. Add columns beside {', '.join(key_columns)}.",
            code="invalid_table",
        )
    return [(location, {column: row[column] for column in columns}) for location, row in rows]


def _find_header(path: Path, key_columns: tuple[str, ...]) -> tuple[_Rows, list[str], str]:
    """Return the rows after the first one that has all `key_columns`, it, and the delimiter."""
    text = read_text_file(path)
    for delimiter in ",;\t ":
        rows = _parse_rows(path, text, delimiter)
        with suppress(VosboardError):  # A wrong delimiter causes quoting errors.
            for _, cells in islice(rows, _MAX_TITLE_ROWS):
                header = [cell.lower() if cell.lower() in key_columns else cell for cell in cells]
                if len(header) > 1 and set(key_columns) <= set(header):
                    return rows, header, delimiter
    raise VosboardError(
        f"{path} has no header. Start it with the columns {', '.join(key_columns)}.",
        code="invalid_table",
    )


def _parse_rows(path: Path, text: str, delimiter: str) -> _Rows:
    # `skipinitialspace` handles tables that are aligned with runs of spaces.
    lines = io.StringIO(text.replace("\t", " ") if delimiter == " " else text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    location = f"{path}, line 1"
    try:
        for cells in reader:
            yield location, [cell.strip() for cell in cells if cell or delimiter != " "]
            location = f"{path}, line {reader.line_num + 1}"
    except csv.Error as error:
        raise VosboardError(
            f"{location}: {error}. Check the quotation marks there.", code="invalid_table"
        ) from None


def find_image_sets(truth_root: Path) -> dict[str, File]:
    """Return the lists in the `ImageSets` directory near the truth, by names like `2017/val`."""
    if truth_root.is_file():
        root = open_directory(truth_root)
        parents = root, *root.subdirectories.values()
        directories = [parent.subdirectories.get(IMAGE_SETS) for parent in parents]
    else:
        path = Path(os.path.abspath(truth_root))
        candidates = [path, *path.parents[:2], *sorted(path.glob("*"))]
        existing = filter(Path.is_dir, (candidate / IMAGE_SETS for candidate in candidates))
        directories = [open_directory(candidate) for candidate in islice(existing, 1)]
    return {
        convert_to_path(file).rpartition(f"{IMAGE_SETS}/")[2].removesuffix(".txt"): file
        for directory in filter(None, directories)
        for file in directory.iterate_files()
        if file.name.endswith(".txt")
    }


def read_image_set(
    truth_root: Path, split_name: str, protocol_id: str, configured_splits: list[str]
) -> list[str]:
    """Return the sequences of `split_name`. An error suggests `configured_splits` too."""
    files = find_image_sets(truth_root)
    if not (files or configured_splits):
        raise VosboardError(
            f"There is no {IMAGE_SETS} directory near {truth_root} to find '{split_name}' in.",
            code="unknown_split",
        )
    names = [name for name in files if f"/{name}".endswith(f"/{split_name}")]
    if not names:
        valid_names = [*configured_splits, *(Path(name).name for name in files)]
        require_known("split", split_name, valid_names, truth_root)
    # Of `2016/val` and `2017/val`, prefer the one whose directory is a part of the protocol's id.
    names = [name for name in names if name.partition("/")[0] in protocol_id] or names
    contents = (files[name].read(limits.MAX_SHEET_BYTES) for name in names)
    lists = {tuple(parse_sequence_list(text.decode("utf-8-sig", "replace"))) for text in contents}
    if len(lists) > 1:
        raise VosboardError(
            f"{truth_root} has several '{split_name}' splits. Name one: "
            f"{format_truncated_list(names)}.",
            code="ambiguous_split",
        )
    return list(lists.pop())
