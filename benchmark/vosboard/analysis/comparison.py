"""Pairwise comparisons: each difference, its significance, and where it is largest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import pandas as pd

from vosboard.analysis.board import Board, Entry
from vosboard.analysis.board_tables import load_frame_scores
from vosboard.analysis.leaderboard import RankedBoard
from vosboard.analysis.matrices import ScoreMatrices
from vosboard.analysis.score_tables import create_no_groups_error, create_score_table
from vosboard.analysis.series import find_frame_metric
from vosboard.analysis.statistics import PairedTests, apply_holm_correction, compute_sample_sd
from vosboard.analysis.tables import Column, Role, Table, create_columns
from vosboard.errors import VosboardError, format_count, suggest_argument
from vosboard.metrics.base import Metric

type ComparisonLevel = Literal["method", "group", "sequence", "frame"]

_FRAMES_PER_PAIR = 10
_PAIR_COLUMNS = create_columns("index", "method", "against")


@dataclass(frozen=True)
class Comparison:
    """In each table, `difference` is the score of `method` minus that of `against`."""

    tables: Mapping[ComparisonLevel, Table]
    notes: tuple[str, ...]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """With the 95% interval, p-values, and the sequences that `method` wins, ties and loses."""
        return self.tables["method"].to_dataframe()

    @cached_property
    def groups(self) -> pd.DataFrame:
        """As `pairs`, within each group, such as seen and unseen. Empty if there are no groups."""
        return self.tables["group"].to_dataframe()

    @cached_property
    def sequences(self) -> pd.DataFrame:
        """Every sequence for each pair, the largest difference first."""
        return self.tables["sequence"].to_dataframe()

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The ten frames where each pair differs most. Empty if frame scores are withheld."""
        return self.tables["frame"].to_dataframe()

    def get_table(self, level: ComparisonLevel) -> Table:
        """Return the table at `level`, or raise an error that says why it is empty."""
        if level == "frame" and not self.tables[level].rows:
            raise VosboardError(
                self.notes[-1],
                suggest_argument("For a row for each video", "per", "sequence"),
                code="no_frame_scores",
            )
        if level == "group" and not self.tables[level].rows:
            raise create_no_groups_error()
        return self.tables[level]

    def select_largest(self, level: ComparisonLevel, max_rows: int) -> Table:
        """Return up to `max_rows` of each pair's largest nonzero differences at `level`."""
        table = self.tables[level]
        frame = table.to_dataframe().groupby(["method", "against"]).head(max_rows)
        return Table.from_dataframe(frame[frame["difference"].abs() > 0], table.columns)


def compare_methods(
    board: Board, methods: Sequence[str], metric_name: str | None = None
) -> Comparison:
    """Compare every pair of `methods` under one metric, by default the ranking one."""
    board.require_sequence_scores()
    ranked_board = RankedBoard(board)
    entries, matrices = _find_scored_entries(ranked_board, methods), ranked_board.matrices
    metric = board.metric_set.find(metric_name) if metric_name else board.ranking_metric
    matrices.require_metrics([metric.id])
    if message := board.describe_missing_scores(entries, metric):
        raise VosboardError(message, code="metric_not_measured")
    indices = [matrices.method_ids.index(entry.id) for entry in entries]
    sequences = create_score_table(
        matrices,
        [metric],
        "sequence",
        {index: {"method": matrices.method_ids[index]} for index in indices},
    )
    frames, frame_note = _compare_frames(matrices, entries, metric)
    tables: dict[ComparisonLevel, Table] = {
        "method": _create_pair_table(matrices, indices, metric, None),
        "group": _create_pair_table(matrices, indices, metric, matrices.groups),
        "sequence": _create_difference_table(sequences, metric),
        "frame": frames,
    }
    scope = (
        f"Intervals and tests are over {format_count(len(matrices.sequence_indices), 'sequence')}."
    )
    if (pair_count := len(tables["method"].rows)) > 1:
        scope += (
            " The interval and p are of each pair alone; "
            f"p (Holm) allows for {pair_count} comparisons."
        )
    is_complete = matrices[metric.id].is_counted[indices].all()
    notes = [
        f"A difference is the method's {metric.label} minus the other's; "
        f"{metric.better} is better.",
        ranked_board.warning or scope,
        None if is_complete else "A pair is compared only where both have a score.",
        *(
            f"{entry.name} is the mean of {len(entry.runs)} runs. The interval says how far that "
            "mean would move on other videos; ± is the standard deviation of the runs."
            for entry in entries
            if entry.runs
        ),
        frame_note,
    ]
    names = {entry.id: entry.name for entry in entries}
    tables = {level: replace(table, names=names) for level, table in tables.items()}
    return Comparison(tables, tuple(filter(None, notes)))


def _find_scored_entries(ranked_board: RankedBoard, methods: Sequence[str]) -> list[Entry]:
    board, frame = ranked_board.board, ranked_board.entries
    is_named = frame["method"].isin(methods) | frame["name"].isin(methods)
    for name in frame["name"][is_named & (frame["section"] == "quoted")]:
        raise VosboardError(
            f"{name} has only quoted numbers on {board.id}, and a comparison needs its score on "
            "each sequence. Give a path to its masks.",
            code="only_quoted",
        )
    entries = list({entry.id: entry for entry in map(board.find_entry, methods)}.values())
    if len(entries) < 2:
        raise VosboardError(
            "Name at least two different methods to compare.", code="too_few_methods"
        )
    for entry in entries:
        if not entry.record:
            raise VosboardError(
                f"'{entry.id}' has no score on {board.id}: it is {entry.status}. "
                f"{entry.note or 'Score it with `vosboard run`.'}",
                code="entry_not_scored",
            )
    return entries


def _create_pair_table(
    matrices: ScoreMatrices, indices: list[int], metric: Metric, groups: list[str] | None
) -> Table:
    """Return a row for each pair of methods, over the dataset or else in each of `groups`."""
    columns = [*_PAIR_COLUMNS, *create_columns("index", *([] if groups is None else ["group"]))]
    columns += _create_difference_columns(metric)
    if groups == []:
        return Table(columns, [])
    if groups:
        frames = (_test_pairs(matrices, indices, metric, group) for group in groups)
        frame = pd.concat(frames).dropna(subset="difference")
    else:
        frame = _test_pairs(matrices, indices, metric, None)
    is_tested = frame["p"].notna()
    p_role: Role = "p_value" if is_tested.any() else "hidden"
    holm_role: Role = "p_value" if (frame["p"] != frame["p_holm"])[is_tested].any() else "hidden"
    columns += [
        Column("low", "low", metric, parent="difference"),
        Column("high", "high", metric, parent="difference"),
        Column("p", p_role, label="p", dtype="float"),
        Column("p_holm", holm_role, label="p (Holm)", dtype="float"),
        *create_columns("value", "wins", "ties", "losses"),
    ]
    if any(matrices.method_ids[index] in matrices.runs for index in indices):
        for prefix in ("", "against_"):
            columns.append(Column(f"{prefix}runs", "hidden", dtype="Int64"))
            columns.append(Column(f"{prefix}sd", "sd", metric, parent=f"{prefix}score"))
    return Table.from_dataframe(frame, columns)


def _test_pairs(
    matrices: ScoreMatrices, indices: list[int], metric: Metric, group: str | None
) -> pd.DataFrame:
    matrix = matrices.get_matrix(metric.id, group).select(indices)
    method_ids = [matrices.method_ids[index] for index in indices]
    run_scores = [matrices.compute_run_scores(method, metric.id, group) for method in method_ids]
    rows = []
    for first, second in combinations(range(len(indices)), 2):
        is_shared = matrix.is_counted[first] & matrix.is_counted[second]
        scores = matrix.select([first, second], is_shared).scores
        row = {"method": method_ids[first], "against": method_ids[second], "group": group}
        rows.append(
            row
            | {"metric": metric.id, "score": scores[0], "against_score": scores[1]}
            | {"runs": len(run_scores[first]), "against_runs": len(run_scores[second])}
            | {"sd": compute_sample_sd(run_scores[first])}
            | {"against_sd": compute_sample_sd(run_scores[second])}
        )
    frame = pd.DataFrame(rows).assign(**PairedTests(matrix).compare_all_pairs())
    return frame.assign(
        difference=frame["score"] - frame["against_score"],
        p_holm=apply_holm_correction(frame["p"].to_numpy()),
    )


def _compare_frames(
    matrices: ScoreMatrices, entries: Sequence[Entry], metric: Metric
) -> tuple[Table, str | None]:
    """Return the frames where each pair differs most, and a note if it isn't under `metric`."""
    index_columns = create_columns("index", "sequence", "object", "frame")
    empty_table = Table([*_PAIR_COLUMNS, *index_columns, *_create_difference_columns(metric)], [])
    methods = [load_frame_scores(entry) for entry in entries if entry.load_frames]
    if len(methods) < len(entries) or not all(
        any(item.frames for sequence in scores.sequences for item in sequence.objects)
        for scores in methods
    ):
        return empty_table, "Frame scores are withheld on this board, so no frames are listed."
    reason = f"{metric.label} has no value for one frame"
    frame_metric = find_frame_metric(metric.id, matrices.metric_set, matrices.metric_ids)
    if not frame_metric:
        return empty_table, f"{reason}, so no frames are listed."
    scores = create_score_table(replace(matrices, methods=methods), [frame_metric], "frame")
    note = f"{reason}, so frames are compared by {frame_metric.label}."
    table = _create_difference_table(scores, frame_metric, _FRAMES_PER_PAIR)
    return table, None if frame_metric.id == metric.id else note


def _create_difference_table(scores: Table, metric: Metric, max_rows: int | None = None) -> Table:
    """Join `scores` with itself, and keep each pair's `max_rows` largest differences."""
    index_columns = [column for column in scores.columns[1:] if column.role == "index"]
    frame = scores.to_dataframe()
    # Methods may have different rows: an object's first scored frame can depend on the estimate.
    index = frame[[column.key for column in index_columns]].drop_duplicates(ignore_index=True)
    values = {
        method: index.merge(rows, how="left")[metric.id]
        for method, rows in frame.groupby("method", sort=False)
    }
    pairs = pd.concat(
        index.assign(method=str(first), against=str(second), metric=metric.id)
        .assign(score=values[first], against_score=values[second])
        .assign(difference=values[first] - values[second])
        .sort_values("difference", key=lambda difference: -difference.abs(), kind="stable")
        .iloc[:max_rows]
        for first, second in combinations(values, 2)
    )
    columns = [*_PAIR_COLUMNS, *index_columns, *_create_difference_columns(metric)]
    return Table.from_dataframe(pairs, columns)


def _create_difference_columns(metric: Metric) -> list[Column]:
    return [
        Column("metric", "index", metric),
        Column("score", metric=metric),
        Column("against_score", metric=metric, label="Other's"),
        Column("difference", metric=metric),
    ]
