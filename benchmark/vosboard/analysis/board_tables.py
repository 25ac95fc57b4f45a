"""The tables of a board. Filtering and sorting change no score and no rank."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import pandas as pd

from vosboard.analysis.board import Board, Entry
from vosboard.analysis.leaderboard import RankedBoard
from vosboard.analysis.matrices import argsort_scores, nan_to_none
from vosboard.analysis.score_tables import (
    METHOD_COLUMNS,
    Level,
    create_score_table,
    create_withheld_frames_error,
    filter_metrics,
)
from vosboard.analysis.tables import (
    Column,
    Row,
    Table,
    create_score_columns,
    to_rows,
)
from vosboard.errors import VosboardError, format_truncated_list, require_known, suggest_argument
from vosboard.metrics.base import Metric
from vosboard.scoring.results import MethodScores

BoardLevel = Literal[Level, "attribute"]

_NEIGHBOR_COUNT = 2
_RANK_COLUMNS = (Column("rank", dtype="Int64"), *METHOD_COLUMNS)
ENTRY_COLUMNS = (
    *_RANK_COLUMNS,
    Column("status", "hidden"),
    Column("track"),
    Column("track_rank", "rank", parent="track", dtype="Int64"),
)
_RANK_INTERVAL_COLUMNS = (
    Column("rank_low", "low", parent="rank", dtype="Int64"),
    Column("rank_high", "high", parent="rank", dtype="Int64"),
    Column("versus_best"),
)


def create_board_table(
    board: Board,
    *,
    metrics: Sequence[str] | None = None,
    per: BoardLevel = "method",
    methods: Sequence[str] | None = None,
    sort: str | None = None,
    track: str | None = None,
    intervals: bool = False,
    ranks: bool = False,
) -> Table:
    """Return the table of `vosboard table`, best method first under `sort` or the ranking metric.

    With `intervals`, each metric gains `ID_low` and `ID_high`, and each method `rank_low`,
    `rank_high` and `versus_best`. With too few sequences they are omitted, and a note says so.
    With `ranks`, the columns `ID_rank` hold each ranked method's rank under each metric.
    """
    require_known("level", per, get_args(BoardLevel))
    if (ranks and per != "method") or (intervals and per not in ("method", "group")):
        raise VosboardError(
            f"`{'ranks' if ranks else 'intervals'}` is unavailable per {per}.",
            suggest_argument("To use it", "per", "method", *([] if ranks else ["group"])),
            code="conflicting_options",
        )
    if intervals and ranks:
        raise VosboardError("Give `ranks` or `intervals`, not both.", code="conflicting_options")
    if intervals or per != "method":
        board.require_sequence_scores()
    ranked_board = RankedBoard(board)
    sort_metric = board.metric_set.find(sort) if sort else None
    names = metrics or (ranked_board.matrices.metric_ids if ranks else ())
    selected_metrics = _select_metrics(ranked_board, names, per, sort_metric)
    entries = _filter_entries(board, ranked_board.sort_entries(sort_metric), methods, track)
    if methods and (ranks or per != "method") and entries["entry"].isna().all():
        raise VosboardError(
            f"{board.id} has only quoted totals for {format_truncated_list(entries['name'])}. "
            f"Omit `{'ranks' if ranks else 'per'}` to see them.",
            code="only_quoted",
        )
    has_intervals = intervals and ranked_board.has_statistics
    if ranks:
        table = _create_rank_table(ranked_board, entries, selected_metrics)
    elif per == "method":
        interval_metrics = selected_metrics if has_intervals else []
        table = create_ranking_table(ranked_board, entries, selected_metrics, interval_metrics)
    else:
        table = create_detail_table(ranked_board, entries, selected_metrics, per)
        if has_intervals:
            table = _add_group_intervals(ranked_board, table, selected_metrics)
    notes = [f"{item.id} is not ranked. {item.note}" for item in board.entries if not item.record]
    notes += filter(
        None, (board.describe_missing_scores(board.entries, metric) for metric in selected_metrics)
    )
    other_count = int(ranked_board.matrices.is_ranked.sum()) - 1
    if (per == "method" or intervals) and ranked_board.scored_entries and ranked_board.warning:
        notes.insert(0, ranked_board.warning)
    elif intervals and per == "method" and other_count > 1:
        notes.append(
            f"Rank intervals and verdicts come from paired tests, corrected for {other_count} "
            "comparisons. Methods whose scores' intervals overlap can still differ significantly, "
            "and `compare` of only two is less strict."
        )
    return replace(table, notes=(*notes, *board.errors))


def create_standing_table(board: Board, method: str) -> Table:
    """Return a method's row of the ranking, with two ranked methods on either side of it."""
    ranked_board, entry = RankedBoard(board), board.find_entry(method)
    entries, notes = ranked_board.entries, []
    is_method = entries["entry"].notna() & (entries["method"] == entry.id)
    if entry.record:
        entries = entries[is_method | (entries["section"] == "method")]
        scores = ranked_board.get_scores(board.ranking_metric.id)[entries.index]
        entries = entries.iloc[argsort_scores(scores, board.ranking_metric)]
        index = entries["method"].tolist().index(entry.id)
        entries = entries[max(index - _NEIGHBOR_COUNT, 0) : index + _NEIGHBOR_COUNT + 1]
        notes = list(filter(None, [ranked_board.warning]))
    else:
        entries = entries[is_method]
    metrics = [board.metric_set[key] for key in board.column_ids]
    return replace(create_ranking_table(ranked_board, entries, metrics), notes=notes)


def create_ranking_table(
    ranked_board: RankedBoard,
    entries: pd.DataFrame,
    metrics: Sequence[Metric],
    interval_metrics: Sequence[Metric] = (),
) -> Table:
    """Return a row for each of `entries`, except quoted rows that have none of `metrics`.

    `interval_metrics`, a subset of `metrics`, come first, with their intervals and the rank's.
    """
    scores = pd.DataFrame({metric.id: ranked_board.get_scores(metric.id) for metric in metrics})
    frames, columns = [scores], list(ENTRY_COLUMNS)
    if interval_metrics and ranked_board.scored_entries:
        for metric in interval_metrics:
            frames.append(ranked_board.get_intervals(metric.id))
            columns += [*create_score_columns([metric]), *_create_interval_columns(metric)]
        frames.append(ranked_board.rank_intervals)
        columns += _RANK_INTERVAL_COLUMNS
    columns += [column for column in create_score_columns(metrics) if column not in columns]
    frame = entries[[*(column.key for column in ENTRY_COLUMNS), "source"]]
    frame = frame.join(pd.concat(frames, axis=1))
    frame = frame[frame["source"].isna() | frame[scores.columns].notna().any(axis=1)]
    if frame["source"].notna().any():
        columns.append(Column("source", "hidden"))
    return Table.from_dataframe(frame, columns, "ranking")


def create_detail_table(
    ranked_board: RankedBoard, entries: pd.DataFrame, metrics: Sequence[Metric], level: BoardLevel
) -> Table:
    """Return the scored ones among `entries` by sequence, group, object, frame or attribute."""
    entries, matrices = entries[entries["status"] == "scored"], ranked_board.matrices
    labels = to_rows(entries[[column.key for column in METHOD_COLUMNS]])
    methods = dict(zip(entries.index, labels, strict=True))
    if level == "attribute":
        return _create_attribute_table(ranked_board, methods, metrics)
    if level == "frame":
        matrices = replace(matrices, methods=list(map(load_frame_scores, entries["entry"])))
        methods = dict(enumerate(labels))
    return create_score_table(matrices, metrics, level, methods)


def load_frame_scores(entry: Entry) -> MethodScores:
    if not entry.load_frames:
        raise create_withheld_frames_error(entry.id)
    return replace(entry.load_frames(), method=entry.id)


def _create_attribute_table(
    ranked_board: RankedBoard, methods: dict[int, Row], metrics: Sequence[Metric]
) -> Table:
    matrices, masks = ranked_board.matrices, ranked_board.attribute_masks
    if matrices.methods and not masks:
        raise VosboardError(
            f"{ranked_board.board.id} has no attributes. Add `attributes` to its YAML.",
            code="no_attributes",
        )
    scores = {
        attribute: {
            metric.id: matrices[metric.id].select(sequences=mask).scores for metric in metrics
        }
        for attribute, mask in masks.items()
    }
    rows = [
        {**labels, "attribute": attribute, "sequences": int(mask.sum())}
        | {key: nan_to_none(values[index]) for key, values in scores[attribute].items()}
        for index, labels in methods.items()
        for attribute, mask in masks.items()
    ]
    columns = [*METHOD_COLUMNS, Column("attribute", "index"), Column("sequences")]
    totals = create_score_table(matrices, metrics, "method", methods).rows
    return Table([*columns, *create_score_columns(metrics)], rows, "pivot", totals=totals)


def _create_rank_table(
    ranked_board: RankedBoard, entries: pd.DataFrame, metrics: Sequence[Metric]
) -> Table:
    ranks = {f"{metric.id}_rank": ranked_board.get_ranks(metric.id) for metric in metrics}
    columns = [
        Column(key, label=f"{metric.label} rank", dtype="Int64")
        for key, metric in zip(ranks, metrics, strict=True)
    ]
    frame = entries.assign(**ranks)
    return Table.from_dataframe(frame[frame["section"] == "method"], [*_RANK_COLUMNS, *columns])


def _add_group_intervals(
    ranked_board: RankedBoard, table: Table, metrics: Sequence[Metric]
) -> Table:
    """Join each score's interval to a `table` by group. Sequences are resampled, not objects."""
    intervals = pd.concat(
        pd.concat(
            [ranked_board.get_intervals(metric.id, group) for metric in metrics], axis=1
        ).assign(method=ranked_board.matrices.method_ids, group=group)
        for group in ranked_board.matrices.groups
    )
    frame = table.to_dataframe().merge(intervals, how="left", on=["method", "group"])
    columns = [column for metric in metrics for column in _create_interval_columns(metric)]
    return Table.from_dataframe(frame, [*table.columns, *columns])


def _create_interval_columns(metric: Metric) -> list[Column]:
    return [
        Column(f"{metric.id}_low", "low", metric, parent=metric.id),
        Column(f"{metric.id}_high", "high", metric, parent=metric.id),
    ]


def _select_metrics(
    ranked_board: RankedBoard, names: Sequence[str], level: BoardLevel, sort_metric: Metric | None
) -> list[Metric]:
    """Return the metrics in `names`, or else the board's columns that have a value at `level`."""
    metric_set, matrices = ranked_board.board.metric_set, ranked_board.matrices
    available = [metric_set[key] for key in matrices.metric_ids]
    defaults = [metric_set[key] for key in ranked_board.board.column_ids]
    if "all" in names:
        metrics = filter_metrics(available or defaults, level)
    else:
        metrics = [metric_set.find(name) for name in names]
    sort_metrics = [sort_metric] if sort_metric else []
    matrices.require_metrics([metric.id for metric in (*metrics, *sort_metrics)])
    metrics = metrics or filter_metrics(defaults, level) or filter_metrics(available, level)
    if level in ("group", "object", "frame"):
        return metrics
    return list({metric.id: metric for metric in (*metrics, *sort_metrics)}.values())


def _filter_entries(
    board: Board, entries: pd.DataFrame, methods: Sequence[str] | None, track: str | None
) -> pd.DataFrame:
    if methods:
        names = dict(zip(entries["method"], entries["name"], strict=True))
        method_ids = [board.find_method_id(method, names) for method in methods]
        entries = entries[entries["method"].isin(method_ids)]
    if track:
        require_known("track", track, board.dataset.tracks, board.id)
        entries = entries[entries["track"] == track]
        if entries.empty:
            raise VosboardError(
                f"None of these entries is in the {track} track. Omit `track`.", code="empty_track"
            )
    return entries
