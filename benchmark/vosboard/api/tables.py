"""`table`, `compare` and `paper`: tables from records, masks and quoted numbers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from vosboard.analysis.board import Board
from vosboard.analysis.board_tables import BoardLevel, create_board_table
from vosboard.analysis.comparison import Comparison, compare_methods
from vosboard.analysis.reported_scores import create_reported_table
from vosboard.analysis.tables import PaperTable, Table
from vosboard.api.options import (
    Environment,
    Metrics,
    Names,
    Predictions,
    Settings,
    open_environment,
    parse_names,
    parse_reading,
)
from vosboard.errors import VosboardError
from vosboard.formatting.formats import format_table
from vosboard.workspace.board_query import BoardQuery
from vosboard.workspace.paper import load_paper_table
from vosboard.workspace.resolver import DatasetOverrides
from vosboard.workspace.workspace import PathLike, find_enclosing_workspace

if TYPE_CHECKING:
    import pandas as pd


class BoardOptions(Environment, total=False):
    """The keywords that say how predictions are scored, if a function is given any."""

    protocol: str | None
    split: str | None
    reading: Settings | None


class TableOptions(BoardOptions, total=False):
    metrics: Metrics | None
    per: BoardLevel
    methods: Names | None
    sort: str | None
    track: str | None
    intervals: bool
    ranks: bool
    reported: bool
    guests: Predictions | None


def load_board(
    dataset: PathLike,
    *,
    guests: Predictions | None = None,
    metrics: Metrics | None = None,
    **options: Unpack[BoardOptions],
) -> Board:
    """Load a board from its records. `guests` are scored now and ranked too, but not submitted.

    A guest whose path contains `*` is one method, and each match is one of its runs. Guests get
    the ranking metric and `metrics`, or without `metrics` all of the board's.
    """
    query = _open_query(dataset, options, BoardOptions)
    metric_ids = query.resolve_metrics(metrics)
    if guests:
        query.add_predictions(guests, metric_ids)
    return query.board


@overload
def table(dataset: PathLike, *, format: str, **options: Unpack[TableOptions]) -> str: ...
@overload
def table(
    dataset: PathLike, *, format: None = None, **options: Unpack[TableOptions]
) -> pd.DataFrame: ...
def table(
    dataset: PathLike, *, format: str | None = None, **options: Unpack[TableOptions]
) -> pd.DataFrame | str:
    """Return a board's scores, best first: as a DataFrame, or as text in the given `format`.

    The keywords are the options of `vosboard table`: `metrics`, `per`, `methods`, `sort`, `track`,
    `intervals`, `ranks`, `reported`, and `guests` for `--with`. Selecting methods or a track
    changes no score and no rank. A DataFrame has any warnings in `attrs["notes"]`.
    """
    result = make_table(dataset, **options)
    return format_table(result, format) if format else result.to_dataframe()


def make_table(dataset: PathLike, **options: Unpack[TableOptions]) -> Table:
    """Return the result of `table` before it is converted."""
    query = _open_query(dataset, options, TableOptions)
    metrics, per = options.get("metrics"), options.get("per", "method")
    if options.get("reported"):
        filters = "metrics", "methods", "sort", "track", "intervals", "ranks", "guests"
        if per != "method" or any(map(options.get, filters)):
            raise VosboardError(
                "`reported` shows each source's whole table, and takes no filter.",
                code="conflicting_options",
            )
        return create_reported_table(query.board)
    is_all = metrics in ("all", ["all"])
    metric_ids = [] if is_all else query.resolve_metrics(metrics)
    sort_id = query.resolve_metric(options.get("sort"))
    if guests := options.get("guests"):
        query.add_predictions(guests, metric_ids and [*metric_ids, *filter(None, [sort_id])])
    return create_board_table(
        query.board,
        metrics=["all"] if is_all else metric_ids,
        per=per,
        methods=parse_names(options.get("methods")),
        sort=sort_id,
        track=options.get("track"),
        intervals=options.get("intervals", False),
        ranks=options.get("ranks", False),
    )


def compare(
    dataset: PathLike, methods: Names, *, metric: str | None = None, **options: Unpack[BoardOptions]
) -> Comparison:
    """Compare every pair of `methods`, which are entries on the board or paths to masks.

    A path that contains `*` is one method, and each match is one of its runs.
    """
    query = _open_query(dataset, options, BoardOptions)
    metric_id = query.resolve_metric(metric) or query.board.ranking_metric.id
    method_ids = query.resolve_methods(parse_names(methods) or [], metric_id)
    return compare_methods(query.board, method_ids, metric_id)


def _open_query(dataset: PathLike, options: BoardOptions, option_type: type[Any]) -> BoardQuery:
    workspace, pool = open_environment(options, option_type)
    overrides = DatasetOverrides(options.get("protocol"), options.get("split"))
    return BoardQuery(workspace, pool, dataset, overrides, parse_reading(options.get("reading")))


if TYPE_CHECKING:
    import pandas as pd


@overload
def paper(file: PathLike, *, format: str, **options: Unpack[Environment]) -> str: ...
@overload
def paper(
    file: PathLike, *, format: None = None, **options: Unpack[Environment]
) -> pd.DataFrame: ...
def paper(
    file: PathLike, *, format: str | None = None, **options: Unpack[Environment]
) -> pd.DataFrame | str:
    """Return the table that a paper.yaml describes: as text in the `format`, or as a DataFrame.

    The DataFrame has a row for each cell, with `name`, `dataset`, `metric`, `value`, `sd`, `runs`
    and `source`, and any warnings in `attrs["notes"]`. Scores are cached in `.vosboard` beside the
    file, by the content of the masks.
    """
    table = make_paper(file, **options)
    return format_table(table, format) if format else table.to_dataframe()


def make_paper(file: PathLike, **options: Unpack[Environment]) -> PaperTable:
    """Return the result of `paper` before it is converted."""
    path = Path(file).expanduser()
    options["workspace"] = options.get("workspace") or find_enclosing_workspace(path)
    return load_paper_table(path, *open_environment(options))
