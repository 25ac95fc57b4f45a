"""Writes a `FormattedTable` as LaTeX that fits its page, and needs no package but booktabs.

Widths are estimated from the glyph widths of Computer Modern, which is wider than Times. A table
that is too wide gets a smaller font, then wrapped headings and names, and finally is split into
blocks of columns. It is never scaled, since publishers forbid that.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from math import ceil
from typing import NamedTuple

from vosboard.formatting.escaping import escape_latex
from vosboard.formatting.table import (
    Block,
    Cell,
    FormattedColumn,
    FormattedTable,
    group_columns,
    split_columns,
)

_GLYPH_WIDTHS = {
    char: width
    for width, chars in (
        (2.8, "il.,:;![]'|"),
        (3.4, "fj -"),
        (4.0, "rstI()"),
        (4.5, "cez"),
        (5.0, "0123456789ago/*?–↑↓"),
        (5.6, "bdhknpquvxyJS"),
        (7.3, "wBCEFLPTZ"),
        (7.9, "ADGHKNOQRUVXY&+±<>=_"),
        (8.4, "m%#✓"),
    )
    for char in chars
}
"""Upper bounds. All widths here are in points, for a 10 pt font."""
_MAX_GLYPH_WIDTH, _CODE_POINT_WIDTH = 10.3, 48.0
_MINUS_WIDTH, _EXPONENT_WIDTH, _CITATION_WIDTH = 4.5, 12, 20
_MIN_HEADING_WIDTH, _MIN_NOTES_WIDTH = 70, 230
_BOLD_SCALE, _ANNOTATION_SCALE = 1.16, 0.8 * 1.2
_WRAPPING_OVERHEAD = 1.25
"""The factor by which ragged-right wrapping lengthens text."""
_HEADER_LINES, _LINES_PER_PAGE = 4, 44
_EMPHASIS_TEMPLATES = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")


class _Style(NamedTuple):
    font_size: str
    scale: float
    """Its glyph widths, relative to those of the normal size."""
    padding: float
    wraps_headings: bool = False
    max_text_fraction: float = 0.42
    """The fraction of the table's width beyond which a cell's text wraps."""


_STYLES = (
    _Style(r"\normalsize", 1, 6),
    _Style(r"\small", 0.925, 4),
    _Style(r"\footnotesize", 0.85, 3),
    *(_Style(r"\footnotesize", 0.85, 3, True, limit) for limit in (0.42, 0.3, 0.24, 0.18, 0.12)),
)


def write_latex(table: FormattedTable) -> str:
    typesetter = _select_typesetter(table)
    tabulars = [
        "\n".join(typesetter.iterate_lines(block, rows))
        for block in typesetter.blocks
        for rows in typesetter.split_pages(block)
    ]
    text = "\\par\\medskip\\noindent\n".join(tabulars)
    if table.notes:
        width = min(max(typesetter.width, _MIN_NOTES_WIDTH), table.width)
        box_width = f"{int(width)}pt"
        if len(tabulars) == 1 and width > _MIN_NOTES_WIDTH:  # TeX measures the tabular exactly.
            text, box_width = f"\\sbox0{{%\n{text}}}\\usebox0", r"\wd0"
        notes = "\n".join(
            _format_mark(note) + _escape_breakable(note.text, width) for note in table.notes
        )
        text += "\\par\\smallskip\\noindent\n"
        text += f"\\parbox{{{box_width}}}{{\\footnotesize\\raggedright\n{notes}}}"
    has_several_parts = table.notes or len(tabulars) > 1
    if has_several_parts and typesetter.count_lines() + 2 * len(table.notes) <= _LINES_PER_PAGE:
        text = f"\\begin{{minipage}}{{\\linewidth}}\\centering\n{text}\n\\end{{minipage}}"
    if (style := typesetter.style) is not _STYLES[0]:
        text = f"{{{style.font_size}\\setlength{{\\tabcolsep}}{{{style.padding}pt}}%\n{text}}}"
    return f"% Needs \\usepackage{{booktabs}}.\n\\noindent\n{text}%\n"


def _select_typesetter(table: FormattedTable) -> _Typesetter:
    """Use the first style that fits in one block, or else the one with the fewest lines."""
    candidates = []
    for style in _STYLES:
        candidates.append(typesetter := _Typesetter(table, style))
        if len(typesetter.blocks) == 1 and typesetter.width <= table.width:
            return typesetter
    return min(candidates, key=lambda item: (item.width > table.width, item.count_lines()))


class _Typesetter:
    """Typesets one table in one style."""

    def __init__(self, table: FormattedTable, style: _Style) -> None:
        self.table, self.style = table, style
        self._max_text_width = style.max_text_fraction * table.width / style.scale
        self._get_alignment, self._get_indents = cache(_get_alignment), cache(_get_indents)
        self._get_cells_width = cache(self._measure_cells)
        self.blocks = split_columns(table.columns, self._measure_block, table.width)
        self.width = max(map(self._measure_block, self.blocks))

    def count_lines(self) -> int:
        return sum(sum(self._count_row_lines(block)) + _HEADER_LINES for block in self.blocks)

    def split_pages(self, block: Block) -> Iterator[range]:
        """Yield ranges of rows that each fit a page, since a tabular can't break across pages."""
        start, page_lines, row_lines = 0, 0, self._count_row_lines(block)
        for index, line_count in enumerate(row_lines):
            if page_lines and page_lines + line_count > _LINES_PER_PAGE - _HEADER_LINES:
                yield range(start, index)
                start, page_lines = index, 0
            page_lines += line_count
        yield range(start, len(row_lines))

    def iterate_lines(self, block: Block, rows: range) -> Iterator[str]:
        """Yield the source lines of the tabular with these columns and `rows`."""
        yield rf"\begin{{tabular}}{{@{{}}{''.join(map(self._get_alignment, block))}@{{}}}}"
        yield r"\toprule"
        if any(column.group_header for column in block):
            yield from self._iterate_group_header_lines(block)
        yield _format_row(
            self._format_heading(column.heading, [column], self._get_alignment(column))
            for column in block
        )
        yield r"\midrule"
        for index in rows:
            if index in self.table.sections and index > rows.start:
                yield r"\midrule"
            if title := self.table.sections.get(index):
                yield _format_row([self._format_section_title(title, block)])
            yield _format_row(
                self._get_indents(column)[index] + self._format_cell(column.cells[index])
                for column in block
            )
        yield r"\bottomrule"
        yield r"\end{tabular}"

    def _iterate_group_header_lines(self, block: Block) -> Iterator[str]:
        headers, rules, last = [], [], 0
        for group in group_columns(block):
            first, last = last + 1, last + len(group)
            if header := self._format_heading(group[0].group_header, group, "c"):
                alignment, trim = ("c@{}", "l") if last == len(block) else ("c", "lr")
                header = rf"\multicolumn{{{len(group)}}}{{{alignment}}}{{{header}}}"
                rules.append(rf"\cmidrule({trim}){{{first}-{last}}}")
            headers.append(header)
        yield _format_row(headers)
        yield " ".join(rules)

    def _format_section_title(self, title: str, block: Block) -> str:
        width = self._measure_block(block) / self.style.scale
        text = rf"\textit{{{_escape_breakable(title, width)}}}"
        text = self._format_parbox(text, width, "t") if _measure_text(title) > width else text
        return rf"\multicolumn{{{len(block)}}}{{@{{}}l@{{}}}}{{{text}}}"

    def _format_heading(self, text: str, group: Block, alignment: str) -> str:
        lines, width = self._wrap_heading(text, group), self._measure_heading(text, group)
        if max(map(_measure_text, lines)) > width:
            return self._format_parbox(_escape_breakable(text, width), width, "b")
        first, *rest = map(escape_latex, lines)
        return rf"\shortstack[{alignment}]{{{first}\strut\\{rest[0]}}}" if rest else first

    def _format_cell(self, cell: Cell) -> str:
        width = self._max_text_width
        text = _format_number(cell.text) if cell.is_number else _escape_breakable(cell.text, width)
        text = _EMPHASIS_TEMPLATES[cell.emphasis].format(text)
        if cell.annotation:
            text += rf"\,{{\scriptsize {_format_number(cell.annotation)}}}"
        text += (rf"~\cite{{{cell.citation_key}}}" if cell.citation_key else "") + _format_mark(
            cell
        )
        return self._format_parbox(text, width, "t") if self._is_wrapped(cell) else text

    def _format_parbox(self, text: str, width: float, anchor: str) -> str:
        return (
            rf"\parbox[{anchor}]{{{width * self.style.scale:.0f}pt}}{{\raggedright {text}\strut}}"
        )

    def _wrap_heading(self, heading: str, group: Block) -> list[str]:
        """Break `heading` in two lines, if the style allows it and the cells are narrower."""
        cells_width = sum(map(self._get_cells_width, group))
        if not self.style.wraps_headings or _measure_text(heading) <= cells_width:
            return [heading]
        offsets = [match.end() for match in re.finditer(r"[ –-](?=\w\w|\()", heading)]
        splits = ([heading[:offset].rstrip(), heading[offset:]] for offset in offsets)
        return min([[heading], *splits], key=lambda lines: max(map(_measure_text, lines)))

    def _is_wrapped(self, cell: Cell) -> bool:
        return not cell.is_number and _measure_cell(cell) > self._max_text_width

    def _count_row_lines(self, block: Block) -> list[int]:
        width = self._max_text_width
        wide_columns = [column for column in block if self._get_cells_width(column) >= width]

        def count_cell_lines(cell: Cell) -> int:
            return (
                ceil(_WRAPPING_OVERHEAD * _measure_cell(cell) / width)
                if self._is_wrapped(cell)
                else 1
            )

        return [
            max((count_cell_lines(column.cells[index]) for column in wide_columns), default=1)
            + bool(self.table.sections.get(index))
            for index in range(len(block[0].cells))
        ]

    def _measure_block(self, block: Block) -> float:
        """Return the width of `block` in the style's font size. Its outer edges have no padding."""
        gap = 2 * self.style.padding / self.style.scale
        total = 0.0
        for group in group_columns(block):
            header_width = self._measure_heading(group[0].group_header, group)
            total += max(
                header_width + gap, sum(self._measure_column(item) + gap for item in group)
            )
        return (total - gap) * self.style.scale

    def _measure_column(self, column: FormattedColumn) -> float:
        return max(self._get_cells_width(column), self._measure_heading(column.heading, [column]))

    def _measure_heading(self, text: str, group: Block) -> float:
        """Return a heading's width, which is limited to that of its cells or of a long name."""
        limit = max(
            sum(map(self._get_cells_width, group)), self._max_text_width, _MIN_HEADING_WIDTH
        )
        return min(max(map(_measure_text, self._wrap_heading(text, group))), limit)

    def _measure_cells(self, column: FormattedColumn) -> float:
        return max(
            self._max_text_width + 1 if self._is_wrapped(cell) else _measure_cell(cell)
            for cell in set(column.cells)
        )


def _get_alignment(column: FormattedColumn) -> str:
    """Keep digits aligned: annotated numbers go left, and those of equal length are centered."""
    if all(len(cell.text) <= 1 for cell in column.cells) and not column.is_numeric:
        return "c"
    if not column.is_numeric or any(cell.annotation or cell.footnote_mark for cell in column.cells):
        return "l"
    lengths = {len(cell.text) for cell in column.cells if cell.is_number}
    return "c" if column.group_header and len(lengths) <= 1 else "r"


def _get_indents(column: FormattedColumn) -> list[str]:
    """Return each cell's prefix, which aligns the last digits of left-aligned numbers."""
    lengths = [len(cell.text) if cell.is_number else 0 for cell in column.cells]
    max_length = max(lengths) if _get_alignment(column) == "l" else 0
    return [
        rf"\phantom{{{'0' * (max_length - length)}}}" if 0 < length < max_length else ""
        for length in lengths
    ]


def _escape_breakable(text: str, max_width: float) -> str:
    """Escape `text`, and allow line breaks within any word that is wider than `max_width`."""
    return " ".join(
        r"\allowbreak{}".join(
            map(escape_latex, word if _measure_text(word) > max_width else [word])
        )
        for word in unicodedata.normalize("NFC", text).split(" ")
    )


def _format_row(texts: Iterable[str]) -> str:
    return " & ".join(texts) + r" \\"


def _format_mark(cell: Cell) -> str:
    return rf"\textsuperscript{{{cell.footnote_mark}}}" if cell.footnote_mark else ""


def _format_number(text: str) -> str:
    signed = "--".join(part.replace("-", "$-$") for part in escape_latex(text).split("--"))
    return re.sub(r"e(\$-\$\d+)", r"$\\times$10\\textsuperscript{\1}", signed)


@lru_cache(maxsize=2**16)
def _measure_cell(cell: Cell) -> float:
    def measure(text: str) -> float:
        math_width = _MINUS_WIDTH * text.count("-") + _EXPONENT_WIDTH * text.count("e")
        return _measure_text(text) + (math_width if cell.is_number else 0)

    return (
        measure(cell.text) * (_BOLD_SCALE if cell.emphasis == 1 else 1)
        + (_ANNOTATION_SCALE * measure(f" {cell.annotation}") if cell.annotation else 0)
        + _measure_text(cell.footnote_mark)
        + (_CITATION_WIDTH if cell.citation_key else 0)
    )


@lru_cache(maxsize=2**16)
def _measure_text(text: str) -> float:
    return sum(
        _GLYPH_WIDTHS.get(char)
        or (_CODE_POINT_WIDTH if "U+" in escape_latex(char) else _MAX_GLYPH_WIDTH)
        for char in unicodedata.normalize("NFKD", text)
        if not unicodedata.combining(char)
    )
