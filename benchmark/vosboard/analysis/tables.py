"""`Table`: long-form rows, the role of each column, and the name of a layout.

It is the input of every output format. It converts to and from a DataFrame, but doesn't need
pandas otherwise, since importing pandas would add a fifth to the time of `vosboard score`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

    from vosboard.config.paper import Paper
    from vosboard.metrics.base import Metric

type Value = str | int | float | None
type Row = dict[str, Value]

type Role = Literal["index", "score", "value", "p_value", "hidden", "low", "high", "sd", "rank"]
"""How a layout shows a column. JSON and CSV include every column as it is.

- `index` identifies the row, and is repeated in each block of a wide table.
- `score` is a metric's value. The best among the methods is emphasized.
- `value` and `p_value` are any other text or number.
- `hidden` is not shown as a column.
- `low`, `high`, `sd` and `rank` annotate the cells of the column named by `parent`.
"""

type Layout = Literal["list", "ranking", "pivot", "reported", "paper"]
"""A key of `formatting.formats.LAYOUTS`."""


@dataclass(frozen=True)
class Column:
    key: str
    role: Role = "value"
    metric: Metric | None = None
    """The metric whose number style it has."""
    label: str = ""
    """Its heading. The default is the label of a score's metric, or else the capitalized `key`."""
    parent: str = ""
    dtype: Literal["float", "Int64"] | None = None
    """Its type in a DataFrame. The default is float for a metric's values, and else inferred."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Row]
    """Built-in values, in the order of `columns`. None is undefined."""
    layout: Layout = "list"
    notes: Sequence[str] = ()
    """Warnings for the caller. They are not part of the output."""
    totals: Sequence[Row] = ()
    """For the `pivot` layout, each method's scores over the dataset."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The names to print in place of the ids in the `method` and `against` columns."""

    @classmethod
    def from_dataframe(
        cls, frame: pd.DataFrame, columns: Sequence[Column], layout: Layout = "list"
    ) -> Table:
        """Return a table of these `columns` of `frame`."""
        frame = _cast_columns(frame[[column.key for column in columns]], columns)
        return cls(columns, to_rows(frame), layout)

    def to_dataframe(self) -> pd.DataFrame:
        """Return the rows, with NaN for undefined scores and the notes in `attrs["notes"]`."""
        import pandas as pd

        frame = pd.DataFrame(list(self.rows), columns=[column.key for column in self.columns])
        frame = _cast_columns(frame, self.columns)
        frame.attrs["notes"] = tuple(self.notes)
        return frame


@dataclass(frozen=True, kw_only=True)
class PaperTable(Table):
    """Its `rows` are the cells in row-major order."""

    config: Paper
    """Each of its rows has a `name`."""
    score_columns: Sequence[tuple[str, Metric]]
    """The dataset's title and the metric of each cell in a row."""
    footer: Sequence[str]
    """Notes that are part of the output."""


def create_columns(role: Role, *keys: str) -> list[Column]:
    return [Column(key, role) for key in keys]


def create_score_columns(metrics: Iterable[Metric]) -> list[Column]:
    return [Column(metric.id, "score", metric) for metric in metrics]


def to_rows(frame: pd.DataFrame) -> list[Row]:
    """Return the rows of `frame` as built-in values, with None for missing ones."""
    keys = list(map(str, frame.columns))
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [dict(zip(keys, row, strict=True)) for row in values]


def group_by_key[Key, Item](pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """Return the items of (key, item) `pairs` by key. Keys and items keep their order.

    >>> group_by_key([("b", 1), ("a", 2), ("b", 3)])
    {'b': [1, 3], 'a': [2]}
    """
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def _cast_columns(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    return frame.astype(
        {
            column.key: column.dtype or "float"
            for column in columns
            if column.dtype or (column.metric and column.role != "index")
        }
    )
