"""`FormattedTable`: cells of text under headings, before any format's markup."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, product
from string import ascii_lowercase
from typing import NamedTuple

from vosboard.formatting.values import UNDEFINED

ARTICLE_WIDTH = 345.0
"""The text width of LaTeX's article class, in points."""


class Cell(NamedTuple):
    text: str
    is_number: bool = False
    emphasis: int = 0
    """1 for the best score, which is bold, and 2 for the second best, which is underlined."""
    annotation: str = ""
    """What follows the text in a smaller font, such as `± 0.4`."""
    footnote_mark: str = ""
    citation_key: str = ""
    """A BibTeX key. Only LaTeX shows it."""


@dataclass(frozen=True, eq=False)
class FormattedColumn:
    heading: str
    cells: Sequence[Cell]
    group_header: str = ""
    """A heading that spans adjacent columns, such as a dataset's name."""
    is_index: bool = False
    """Whether it identifies the rows, and so is repeated in every block of a wide table."""

    @property
    def is_numeric(self) -> bool:
        return all(cell.is_number or cell.text == UNDEFINED for cell in self.cells)


type Block = Sequence[FormattedColumn]


@dataclass(frozen=True)
class FormattedTable:
    columns: Block
    sections: Mapping[int, str] = field(default_factory=dict)
    """By the index of each row that starts a section, its title, which may be empty."""
    notes: Sequence[Cell] = ()
    """The text below the table. A note with a `footnote_mark` is a footnote."""
    splits_by_group: bool = False
    """Whether Markdown, which has no width limit, still gives each column group its own table."""
    width: float = ARTICLE_WIDTH
    """The available width in LaTeX, in points."""


def assign_footnote_marks(sources: Iterable[str]) -> dict[str, str]:
    """Give each of `sources` a letter, in the order of first use.

    >>> assign_footnote_marks(["A paper", "Another", "A paper"])
    {'A paper': 'a', 'Another': 'b'}
    """
    marks = (
        "".join(letters) for size in count(1) for letters in product(ascii_lowercase, repeat=size)
    )
    return dict(zip(dict.fromkeys(sources), marks, strict=False))


def create_footnotes(marks: Mapping[str, str]) -> list[Cell]:
    return [
        Cell(f"Quoted from {source.rstrip('.')}.", footnote_mark=mark)
        for source, mark in marks.items()
    ]


def group_columns(columns: Block) -> list[Block]:
    """Group adjacent `columns` by `group_header`. A column without one is a group of its own."""
    groups = groupby(columns, lambda column: column.group_header or id(column))
    return [list(group) for _, group in groups]


def split_columns(
    columns: Block, get_width: Callable[[Block], float], max_width: float
) -> list[Block]:
    """Split `columns` into the fewest blocks that fit `max_width`, of about equal width.

    A column group stays together if it fits. A block has at least one column besides the index
    columns, even if that exceeds `max_width`.
    """
    index_columns = [column for column in columns if column.is_index]
    units: list[Block] = []
    for group in group_columns([column for column in columns if not column.is_index]):
        fits = get_width([*index_columns, *group]) <= max_width
        units += [group] if fits else [[column] for column in group]

    def pack_blocks(width_limit: float) -> list[list[FormattedColumn]]:
        blocks: list[list[FormattedColumn]] = [[]]
        for unit in units:
            if blocks[-1] and get_width([*index_columns, *blocks[-1], *unit]) > width_limit:
                blocks.append([])
            blocks[-1] += unit
        return blocks

    blocks = pack_blocks(max_width)
    for twentieths in range(19, 9, -1) if len(blocks) > 1 else ():
        if len(narrower_blocks := pack_blocks(max_width * twentieths / 20)) > len(blocks):
            break
        blocks = narrower_blocks
    return [
        [column for column in columns if column.is_index or column in block]
        for block in map(set, blocks)
    ]
