"""Numbers that are quoted from papers, with the averages and derived metrics that follow."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from vosboard.analysis.board import Board
from vosboard.analysis.matrices import MeanMatrix, argsort_scores, nan_to_none
from vosboard.analysis.tables import Column, Row, Table, group_by_key
from vosboard.config.submission import Reported
from vosboard.errors import VosboardError
from vosboard.metrics.base import BoardScores, FloatArray, Metric
from vosboard.metrics.catalog import MetricSet

_MAX_MAGNITUDE = 1e30
"""Far above any score. A larger untrusted number could overflow a sum and abort the build."""

_TEXT_KEYS = ("method", "name", "metric", "source")
_RESERVED_KEYS = (*_TEXT_KEYS, "average", "printed_average", "rank")
"""A sequence with one of these names gets a trailing space in a row."""


@dataclass(frozen=True)
class ReportedMetric:
    """One metric in one source. Each array has a row for each method."""

    column: Column
    values: FloatArray
    """With a column for each sequence: as printed, or else derived."""
    averages: FloatArray
    """Computed from `values`. NaN if a sequence is missing, as the mean wouldn't be comparable."""
    printed_averages: FloatArray
    """NaN where the source gives none."""
    derived_values: FloatArray | None
    """The values that follow from the other printed metrics, if this one is derived from them."""
    is_printed: bool
    is_weighted: bool
    """Whether `averages` is weighted as the board's scores are, and not a plain mean."""


@dataclass(frozen=True)
class ReportedSource:
    """The table by sequence that one source prints."""

    source: str
    names: dict[str, str]
    """The methods' names by id, in order of the ranking metric's average."""
    sequences: list[str]
    metrics: list[ReportedMetric]


@dataclass(frozen=True, kw_only=True)
class ReportedTable(Table):
    """All of a board's quoted numbers, with a row for each source, metric and method."""

    sources: Sequence[ReportedSource]
    ranking: Table
    """The dataset-wide numbers."""


def require_valid_quotation(quotation: Reported, metric_set: MetricSet, location: str) -> None:
    """Reject a quoted number outside its metric's range. An unknown metric has no range."""
    numbers = [*quotation.totals.items(), *quotation.averages.items()]
    for key, values in quotation.by_sequence.items():
        numbers += [(key, value) for value in values.values()]
    for key, value in numbers:
        if key in metric_set:
            require_in_range(value, metric_set[key], location)


def require_in_range(value: float, metric: Metric, location: str) -> None:
    """Reject `value` outside the range of `metric`, as a percentage copied from a paper is."""
    low, high = metric.range
    if not low <= value <= high:
        raise VosboardError(
            f"{location}: {metric.id} is {value:g}, but runs from {low:g} to {high:g}. "
            "Write a fraction as 0.815, not as 81.5.",
            code="value_out_of_range",
        )


def create_quoted_column(metric_id: str, metric_set: MetricSet) -> Column:
    """Return the column of a quoted metric, which may be one that vosboard doesn't know."""
    if metric_id in metric_set:
        return Column(metric_id, "score", metric_set[metric_id])
    return Column(metric_id, label=metric_id, dtype="float")


def get_reported_sources(board: Board) -> list[ReportedSource]:
    """Return a table for each source that is quoted by sequence."""
    methods_by_source = group_by_key(
        (quotation.source, (method, quotation))
        for method, quotation in board.quotations.items()
        if quotation.by_sequence
    )
    return [_create_source(board, name, dict(pairs)) for name, pairs in methods_by_source.items()]


def get_quoted_totals(board: Board, method: str) -> dict[str, float]:
    """Return what the submission `method` quotes for the whole dataset, by metric id.

    Numbers by sequence give the average that their source prints, or else the computed one, but
    only if they cover exactly the board's sequences.
    """
    quotation = board.quotations[method]
    averages = {
        metric.column.key: float(metric.averages[0])
        for source in get_reported_sources(
            replace(board, reported={method: board.reported[method]})
        )
        for metric in source.metrics
        if metric.is_printed and set(source.sequences) == set(board.frame_counts)
    }
    return averages | quotation.averages | quotation.totals


def create_reported_table(board: Board) -> ReportedTable:
    """Return the table of `vosboard table --reported`."""
    # These import pandas, which validating a submission doesn't need.
    from vosboard.analysis.board_tables import ENTRY_COLUMNS
    from vosboard.analysis.leaderboard import RankedBoard

    if board.errors:
        raise VosboardError("\n".join(board.errors), code="invalid_submission")
    sources = get_reported_sources(board)
    rows = [row for source in sources for row in _get_source_rows(source)]
    for method, quotation in board.quotations.items():
        rows += [
            {
                "method": method,
                "name": board.reported[method].name or method,
                "metric": key,
                "average": value,
                "printed_average": value,
                "source": quotation.source,
            }
            for key, value in quotation.totals.items()
        ]
    if not rows:
        raise VosboardError(f"{board.id} has no reported numbers.", code="no_reported_scores")
    columns = [
        Column(key, dtype=None if key in _TEXT_KEYS else "float")
        for key in {key: None for row in rows for key in row}
    ]
    quoted_board = RankedBoard(replace(board, entries=()))
    scores = {
        key: quoted_board.get_scores(key)
        for item in board.quotations.values()
        for key in item.totals
    }
    score_columns = [create_quoted_column(key, board.metric_set) for key in scores]
    ranking = Table.from_dataframe(
        quoted_board.sort_entries().assign(track=None, **scores),
        [*ENTRY_COLUMNS, *score_columns, Column("source", "hidden")],
        "ranking",
    )
    return ReportedTable(columns, rows, "reported", sources=sources, ranking=ranking)


def _get_source_rows(source: ReportedSource) -> list[Row]:
    keys = [f"{name} " if name in _RESERVED_KEYS else name for name in source.sequences]
    return [
        {
            "method": method,
            "name": name,
            "metric": metric.column.key,
            **dict(zip(keys, map(nan_to_none, metric.values[index]), strict=True)),
            "average": nan_to_none(metric.averages[index]),
            "printed_average": nan_to_none(metric.printed_averages[index]),
            "source": source.source,
        }
        for metric in source.metrics
        for index, (method, name) in enumerate(source.names.items())
    ]


def _create_source(board: Board, source: str, quotations: Mapping[str, Reported]) -> ReportedSource:
    tables = [quotation.by_sequence for quotation in quotations.values()]
    sequences = list({name: None for table in tables for row in table.values() for name in row})
    printed = {
        key: _sanitize([[table.get(key, {}).get(name) for name in sequences] for table in tables])
        for key in {key: None for table in tables for key in table}
    }
    derived = _derive_metrics(board, printed, len(tables))
    values = printed | {key: array for key, array in derived.items() if key not in printed}
    weights = {key: _get_weights(board, key, sequences) for key in values}
    averages = {key: _compute_averages(array, weights[key]) for key, array in values.items()}
    ranking_scores = averages.get(board.ranking_metric.id, np.zeros(len(tables)))
    order = argsort_scores(ranking_scores, board.ranking_metric)
    metrics = [
        ReportedMetric(
            create_quoted_column(key, board.metric_set),
            array[order],
            averages[key][order],
            _sanitize([quotation.averages.get(key) for quotation in quotations.values()])[order],
            derived[key][order] if key in derived else None,
            is_printed=key in printed,
            is_weighted=bool(weights[key]),
        )
        for key, array in values.items()
    ]
    methods = [list(quotations)[index] for index in order]
    names = {method: board.reported[method].name or method for method in methods}
    return ReportedSource(source, names, sequences, metrics)


def _derive_metrics(
    board: Board, printed: Mapping[str, FloatArray], method_count: int
) -> dict[str, FloatArray]:
    """Compute every derived metric whose dependencies are among the `printed` values."""
    derived = {}
    for key, metric in board.metric_set.items():
        if metric.derive and (not metric.optional or key in board.dataset.columns):
            copies = {metric_id: values.copy() for metric_id, values in printed.items()}
            scores = BoardScores(copies, np.ones(method_count, bool), board.dataset.cp_weights)
            with suppress(KeyError, VosboardError):  # A dependency wasn't printed.
                derived[key] = metric.derive(scores)
    return derived


def _sanitize(numbers: object) -> FloatArray:
    """Return `numbers` as an array, with NaN for None, in which no sum or ratio overflows."""
    values = np.array(numbers, float)
    values[np.abs(values) > _MAX_MAGNITUDE] = np.nan
    values[np.abs(values) < 1 / _MAX_MAGNITUDE] = 0
    return values


def _compute_averages(values: FloatArray, weights: list[int] | None) -> FloatArray:
    means = MeanMatrix.from_weights(Metric(""), values, np.array(weights or 1, float)).scores
    return np.where(np.isnan(values).any(axis=1), np.nan, means)


def _get_weights(board: Board, metric_id: str, sequences: list[str]) -> list[int] | None:
    """Return each sequence's frame or object count, if the metric uses it and it is known."""
    unit = board.metric_set[metric_id].average if metric_id in board.metric_set else "sequences"
    counts = board.frame_counts if unit == "frames" else {}
    if unit == "objects" and (entry := next((item for item in board.entries if item.record), None)):
        counts = {sequence.name: len(sequence.objects) for sequence in entry.scores.sequences}
    return [counts[name] for name in sequences] if counts.keys() >= set(sequences) else None
