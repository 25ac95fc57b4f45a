"""The output formats. JSON and CSV hold the rows at full precision; the others apply a layout."""

import csv
import io
import json
import shutil
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal

from vosboard.analysis.tables import Layout, Table
from vosboard.errors import require_known
from vosboard.formatting.escaping import (
    escape_csv,
    escape_markdown,
    is_latex_compatible,
    to_single_line,
)
from vosboard.formatting.latex import write_latex
from vosboard.formatting.layouts import (
    Medium,
    arrange_list,
    arrange_paper,
    arrange_pivot,
    arrange_ranking,
    arrange_reported,
)
from vosboard.formatting.table import (
    Block,
    Cell,
    FormattedColumn,
    FormattedTable,
    group_columns,
    split_columns,
)

_GAP = "  "
_SIZE_WHEN_PIPED = (120, 24)
_HEADER_LINE_COUNT = 2
_MARKDOWN_EMPHASIS = ("{}", "**{}**", "<ins>{}</ins>")


def write_terminal(table: FormattedTable, margin: int = 0) -> str:
    """Return `table` for the terminal's width, minus a `margin` that the caller adds.

    Columns that don't fit continue in a block below.
    """
    max_width = shutil.get_terminal_size(_SIZE_WHEN_PIPED).columns - margin
    format_column = cache(_format_terminal_column)

    def get_block_width(block: Block) -> int:
        return sum(get_group_width(group) + len(_GAP) for group in group_columns(block)) - len(_GAP)

    def get_group_width(group: Block) -> int:
        headings = _GAP.join(format_column(column)[0] for column in group)
        return max(_get_text_width(group[0].group_header), _get_text_width(headings))

    def iterate_lines(block: Block) -> Iterator[str]:
        groups = group_columns(block)
        if any(column.group_header for column in block):
            yield _GAP.join(
                _center(group[0].group_header, get_group_width(group)) for group in groups
            )
        group_lines = []
        for group in groups:
            lines = [_GAP.join(texts) for texts in zip(*map(format_column, group), strict=True)]
            indent = " " * (get_group_width(group) - _get_text_width(lines[0]))
            group_lines.append([indent + line for line in lines])
        for index, texts in enumerate(zip(*group_lines, strict=True), -_HEADER_LINE_COUNT):
            if title := table.sections.get(index):
                yield f"{to_single_line(title)}:"
            yield _GAP.join(texts)

    blocks = split_columns(table.columns, get_block_width, max_width)
    paragraphs = [list(iterate_lines(block)) for block in blocks]
    if table.notes:
        notes = (
            f"[{note.footnote_mark}] {note.text}" if note.footnote_mark else note.text
            for note in table.notes
        )
        paragraphs.append(
            [line for note in notes for line in textwrap.wrap(to_single_line(note), max_width)]
        )
    return "\n".join("".join(f"{line.rstrip()}\n" for line in lines) for lines in paragraphs)


def _format_terminal_column(column: FormattedColumn) -> list[str]:
    """Return the heading, a rule and the cells, all of one width. Numbers are right-aligned."""
    is_numeric, heading = column.is_numeric, to_single_line(column.heading)
    suffixes = [
        (f" {cell.annotation}" if cell.annotation else "")
        + (f" [{cell.footnote_mark}]" if cell.footnote_mark else "")
        for cell in column.cells
    ]
    if is_numeric and (suffix_width := max(map(_get_text_width, suffixes), default=0)):
        suffixes = [_pad(suffix, suffix_width) for suffix in suffixes]
    texts = [
        to_single_line(cell.text) + suffix
        for cell, suffix in zip(column.cells, suffixes, strict=True)
    ]
    width = max(map(_get_text_width, [heading, *texts]))
    return [_pad(text, width, align_right=is_numeric) for text in (heading, "─" * width, *texts)]


def _pad(text: str, width: int, *, align_right: bool = False) -> str:
    padding = " " * (width - _get_text_width(text))
    return padding + text if align_right else text + padding


def _center(text: str, width: int) -> str:
    line = to_single_line(text)
    return _pad(" " * ((width - _get_text_width(line)) // 2) + line, width)


@lru_cache(maxsize=2**12)
def _get_text_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    from rich.cells import cell_len  # The other formats start sooner without this import.

    return cell_len(text)


def _write_markdown(table: FormattedTable) -> str:
    """Return `table` in GitHub Flavored Markdown."""
    index_columns = [column for column in table.columns if column.is_index]
    groups = [group for group in group_columns(table.columns) if group[0].group_header]
    blocks = (
        [[*index_columns, *group] for group in groups] if table.splits_by_group else [table.columns]
    )
    paragraphs = ["\n".join(_iterate_markdown_lines(table, block)) for block in blocks]
    paragraphs += [
        f"{_format_markdown_mark(note)} {escape_markdown(note.text)}".lstrip()
        for note in table.notes
    ]
    return "\n\n".join(paragraphs) + "\n"


def _iterate_markdown_lines(table: FormattedTable, block: Block) -> Iterator[str]:
    """Markdown has one header row, so a group header is a title, or else a prefix of headings."""
    if table.splits_by_group:
        yield f"{escape_markdown(block[-1].group_header)}:\n"
    headings = (
        column.heading
        if table.splits_by_group
        else f"{column.group_header} {column.heading}".strip()
        for column in block
    )
    yield _format_markdown_row(map(escape_markdown, headings))
    yield _format_markdown_row("---:" if column.is_numeric else ":---" for column in block)
    for index, cells in enumerate(zip(*(column.cells for column in block), strict=True)):
        if title := table.sections.get(index):
            yield _format_markdown_row([f"*{escape_markdown(title)}*", *[""] * (len(block) - 1)])
        yield _format_markdown_row(map(_format_markdown_cell, cells))


def _format_markdown_row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _format_markdown_cell(cell: Cell) -> str:
    text = _MARKDOWN_EMPHASIS[cell.emphasis].format(escape_markdown(cell.text))
    return f"{text} {escape_markdown(cell.annotation)}".rstrip() + _format_markdown_mark(cell)


def _format_markdown_mark(cell: Cell) -> str:
    return f"<sup>{cell.footnote_mark}</sup>" if cell.footnote_mark else ""


LAYOUTS: Mapping[Layout, Callable[[Any, Medium], list[FormattedTable]]] = {
    "list": arrange_list,
    "ranking": arrange_ranking,
    "pivot": arrange_pivot,
    "reported": arrange_reported,
    "paper": arrange_paper,
}
"""`reported` takes a `ReportedTable`, `paper` a `PaperTable`, and the others any `Table`."""


@dataclass(frozen=True)
class Format:
    label: str
    suffix: str
    """The file extension, without the dot."""
    audience: Literal["terminal", "program", "paper"]
    """It decides which of the site's downloads are offered in this format."""
    render: Callable[[Table], str]
    """Returns text that is empty or ends in a line break. It must escape the table's strings."""


def format_table(table: Table, format_name: str) -> str:
    """Return `table` as text in one of `FORMATS`."""
    require_known("format", format_name, FORMATS)
    return FORMATS[format_name].render(table)


def _render_layout(write: Callable[[FormattedTable], str], medium: Medium, table: Table) -> str:
    return "\n".join(map(write, LAYOUTS[table.layout](table, medium)))


def _render_json(table: Table) -> str:
    lines = ",\n".join(f"  {json.dumps(row, allow_nan=False)}" for row in table.rows)
    return f"[\n{lines}\n]\n" if table.rows else "[]\n"


def _render_csv(table: Table) -> str:
    keys, escape = [column.key for column in table.columns], cache(escape_csv)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [escape(value) if isinstance(value, str) else value for value in values]
        for values in (keys, *(map(row.get, keys) for row in table.rows))
    )
    return text.getvalue() if table.rows else ""


FORMATS: Mapping[str, Format] = {
    "table": Format("Text", "txt", "terminal", partial(_render_layout, write_terminal, Medium())),
    "json": Format("JSON", "json", "program", _render_json),
    "csv": Format("CSV", "csv", "program", _render_csv),
    "markdown": Format(
        "Markdown", "md", "paper", partial(_render_layout, _write_markdown, Medium(True))
    ),
    "latex": Format(
        "LaTeX",
        "tex",
        "paper",
        partial(_render_layout, write_latex, Medium(True, is_latex_compatible)),
    ),
}
