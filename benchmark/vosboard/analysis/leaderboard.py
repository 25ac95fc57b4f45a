"""A board's entries as a DataFrame, with their ranks and intervals, and views across boards."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose, isnan
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vosboard.analysis.board import Board, Entry, Kind
from vosboard.analysis.matrices import ScoreMatrices, average_rows, to_sort_keys
from vosboard.analysis.statistics import MIN_SEQUENCES, PairedTests, compute_intervals
from vosboard.errors import format_count
from vosboard.metrics.base import BoolArray, FloatArray, Metric

_SECTIONS = (*get_args(Kind), "unscored", "quoted")
"""A table's sections, in order."""


def compute_ranks(scores: FloatArray, metric: Metric, is_ranked: ArrayLike = True) -> FloatArray:
    """Rank `scores` along the first axis, as 1, 2, 2, 4. Unranked and undefined ones get NaN."""
    keys = pd.DataFrame(np.where(is_ranked, to_sort_keys(scores, metric), np.nan))
    return keys.rank(method="min", ascending=False).to_numpy(float).reshape(scores.shape)


@dataclass(frozen=True, eq=False)
class RankedBoard:
    """The index of every DataFrame and Series is that of `entries`.

    The scored entries come first, so that their index is also their row in `matrices`.
    """

    board: Board

    @cached_property
    def scored_entries(self) -> list[Entry]:
        return [entry for entry in self.board.entries if entry.record]

    @cached_property
    def matrices(self) -> ScoreMatrices:
        entries = self.scored_entries
        return ScoreMatrices(
            [entry.scores for entry in entries],
            self.board.metric_set,
            self.board.dataset.cp_weights,
            {entry.id for entry in entries if entry.is_ranked},
            [entry.totals for entry in entries if entry.totals is not None],
            {entry.id: entry.runs for entry in entries if entry.runs},
        )

    @cached_property
    def entries(self) -> pd.DataFrame:
        """A row for each entry, and for each unscored method that quotes dataset-wide numbers.

        The columns are `method`, `name`, `kind`, `status`, `track`, `source`, `section`, `rank`,
        `track_rank`, and `entry`: the `Entry`, or None in a quoted row.
        """
        board, metric = self.board, self.board.ranking_metric
        rows = [
            {"method": entry.id, "name": entry.name, "kind": entry.kind, "status": entry.status}
            | {"track": board.dataset.find_track(entry.submission.supervision), "entry": entry}
            | {"section": entry.kind if entry.record else "unscored"}
            for entry in sorted(board.entries, key=lambda entry: not entry.record)
        ] + [
            {"method": method, "name": submission.name or method, "entry": None}
            | dict.fromkeys(["kind", "status", "section"], "quoted")
            | {
                "track": board.dataset.find_track(submission.supervision),
                "source": quotation.source,
            }
            for method, quotation in board.quotations.items()
            if quotation.totals and method not in self.matrices.method_ids
            for submission in [board.reported[method]]
        ]
        keys = ["method", "name", "kind", "status", "track", "source", "section", "entry"]
        frame = pd.DataFrame(rows, columns=keys)
        frame["section"] = pd.Categorical(frame["section"], _SECTIONS)
        frame["rank"] = self.get_ranks(metric.id)
        frame["track_rank"] = frame.groupby("track")["rank"].rank(method="min")
        return frame

    def get_scores(self, metric_id: str) -> pd.Series[float]:
        """Return each row's measured or quoted score."""
        quotations = self.board.quotations
        methods = self.entries["method"][self.entries["section"] == "quoted"]
        scores = {
            index: quotations[method].totals.get(metric_id) for index, method in methods.items()
        }
        if metric_id in self.board.metric_set:
            scores |= enumerate(self.matrices[metric_id].scores)
        return pd.Series(scores, self.entries.index, float)

    def get_ranks(self, metric_id: str) -> pd.Series[float]:
        """Return each scored entry's rank under a metric, or NaN if it is unranked."""
        matrix = self.matrices[metric_id]
        return pd.Series(compute_ranks(matrix.scores, matrix.metric, self.matrices.is_ranked))

    def sort_entries(self, metric: Metric | None = None) -> pd.DataFrame:
        """Return `entries` by section, and in each best first under `metric` or the ranking one."""
        primary, fallback = (
            -to_sort_keys(self.get_scores(item.id), item)
            for item in (metric or self.board.ranking_metric, self.board.ranking_metric)
        )
        # Quoted rows often lack `metric`. Tied entries keep the board's order.
        fallback = np.where(self.entries["section"] == "quoted", fallback, 0)
        sections = self.entries["section"].cat.codes.to_numpy()
        return self.entries.iloc[np.lexsort([fallback, primary, sections])]

    @cached_property
    def warning(self) -> str | None:
        """Why the ranks are missing or unreliable, if they are."""
        metric = self.board.ranking_metric
        is_undefined = not metric.stored and self.entries["rank"].isna().all()
        if is_undefined and self.matrices.is_ranked.sum() == 1:
            return (
                f"{metric.label} compares methods with one another, so ranks wait for a second one."
            )
        sequence_count = len(self.matrices.sequence_indices or self.board.frame_counts)
        if sequence_count >= MIN_SEQUENCES:
            return None
        return (
            f"With {format_count(sequence_count, 'sequence')}, there are too few for intervals or "
            f"tests (they need {MIN_SEQUENCES}). The order of the methods may not hold on other "
            "videos."
        )

    @property
    def has_statistics(self) -> bool:
        """Whether there are paired tests and intervals of ranks."""
        return bool(self.matrices.sequence_indices) and not self.warning

    def get_intervals(self, metric_id: str, group: str | None = None) -> pd.DataFrame:
        """Return the columns `ID_low` and `ID_high`. Totals have them only if they are stored."""
        keys = [f"{metric_id}_low", f"{metric_id}_high"]
        if self.matrices.totals:
            return pd.DataFrame(list(map(dict, self.matrices.totals)), columns=keys, dtype=float)
        bounds = compute_intervals(self.matrices.get_matrix(metric_id, group))
        return pd.DataFrame(np.column_stack(bounds), columns=keys)

    @cached_property
    def rank_intervals(self) -> pd.DataFrame:
        """`rank_low`, `rank_high`, and `versus_best`: `best`, `not separable` or `behind`."""
        matrix = self.matrices[self.board.ranking_metric.id]
        ranks = compute_ranks(matrix.scores, matrix.metric, self.matrices.is_ranked)
        low, high = PairedTests(matrix).compute_rank_intervals(ranks)
        verdicts = pd.Series(np.select([ranks == 1, low == 1], ["best", "not separable"], "behind"))
        verdicts = verdicts.where(~np.isnan(low) & (self.matrices.is_ranked.sum() > 1))
        return pd.DataFrame({"rank_low": low, "rank_high": high, "versus_best": verdicts})

    def get_sequence_means(self, metric_id: str) -> FloatArray:
        """Return the mean of the ranked methods' scores on each sequence."""
        return average_rows(self.matrices[metric_id].values[self.matrices.is_ranked])

    @cached_property
    def attribute_masks(self) -> dict[str, BoolArray]:
        """By attribute, which sequences have it."""
        attributes = [
            self.board.attributes.get(name, ()) for name in self.matrices.sequence_indices
        ]
        return {
            attribute: np.array([attribute in names for names in attributes])
            for attribute in sorted({name for names in attributes for name in names})
        }


def compute_totals(board: Board, *, intervals: bool = False) -> dict[str, dict[str, float]]:
    """Return the dataset-wide scores in the board's columns, for each entry with a full record.

    With `intervals`, the ranking metric has its `_low` and `_high` too, if they are meaningful.
    """
    ranked_board = RankedBoard(board)
    # Beside entries that have only totals, derived metrics can't be computed.
    matrices, column_ids = ranked_board.matrices, board.dataset.displayed_metrics
    derived_ids = [
        key for key in column_ids if not (board.metric_set[key].stored or matrices.totals)
    ]
    totals = pd.DataFrame({key: matrices[key].scores for key in derived_ids})
    if intervals and ranked_board.has_statistics and not matrices.totals:
        totals = pd.concat([totals, ranked_board.get_intervals(board.ranking_metric.id)], axis=1)
    return {
        entry.id: {key: value for key, value in entry.scores.scores.items() if key in column_ids}
        | {key: float(totals[key][index]) for key in totals.columns}
        for index, entry in enumerate(ranked_board.scored_entries)
        if entry.totals is None
    }


@dataclass(frozen=True)
class RankChange:
    """An entry's rank and its score under the ranking metric, each as (before, after)."""

    method: str
    metric: Metric
    ranks: tuple[int | None, int | None]
    scores: tuple[float, float]


def find_rank_changes(before: Board, after: Board) -> list[RankChange]:
    """Return the scored entries of both boards whose rank or score differs, in their new order."""
    metric = after.ranking_metric

    def get_results(board: Board) -> pd.DataFrame:
        ranked_board = RankedBoard(board)
        frame = ranked_board.sort_entries().assign(score=ranked_board.get_scores(metric.id))
        return frame[frame["status"] == "scored"][["method", "rank", "score"]]

    joined = get_results(after).merge(get_results(before), on="method").to_numpy().tolist()
    changes = []
    for method, new_rank, new_score, old_rank, old_score in joined:
        old_rank, new_rank = (None if isnan(rank) else int(rank) for rank in (old_rank, new_rank))
        is_same_score = isclose(old_score, new_score) or (isnan(old_score) and isnan(new_score))
        if old_rank != new_rank or not is_same_score:
            changes.append(RankChange(method, metric, (old_rank, new_rank), (old_score, new_score)))
    return changes


def create_overview(ranked_boards: Sequence[RankedBoard]) -> pd.DataFrame:
    """Return every method's score on every board, under that board's ranking metric.

    The columns are `method`, `name`, `kind`, `board`, `value`, `rank` and `source`. References are
    omitted. Methods on more boards come first; those on the same boards are adjacent, best first.
    """
    keys = ["method", "name", "kind", "board", "value", "rank", "source"]
    frames = []
    for index, ranked_board in enumerate(ranked_boards):
        board, metric = ranked_board.board, ranked_board.board.ranking_metric
        frame = ranked_board.entries.assign(value=ranked_board.get_scores(metric.id))
        frame = frame[frame["value"].notna() & (frame["kind"] != "reference")]
        quantiles = (compute_ranks(frame["value"].to_numpy(), metric) - 1) / len(frame)
        frames.append(frame.assign(board=board.id, board_index=index, quantile=quantiles))
    if not frames:
        return pd.DataFrame(columns=keys)
    overview = pd.concat(frames)
    sort_keys = {
        method: (-len(rows), list(rows["board_index"]), sum(rows["quantile"]))
        for method, rows in overview.groupby("method", sort=False)
    }
    methods = sorted(sort_keys, key=sort_keys.__getitem__)
    return overview.set_index("method").loc[methods].reset_index()[keys].astype({"rank": "Int64"})
