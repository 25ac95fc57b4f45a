"""What a board's templates render: its view, its heatmaps' color bins and its sequences' tables."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vosboard.analysis.board import Entry
from vosboard.analysis.leaderboard import RankedBoard, compute_ranks
from vosboard.analysis.matrices import argsort_scores, divide_or_nan, nan_to_none, to_sort_keys
from vosboard.analysis.reported_scores import ReportedSource, get_reported_sources
from vosboard.analysis.score_tables import has_level
from vosboard.analysis.tables import group_by_key, to_rows
from vosboard.datasets.model import ObjectName
from vosboard.formatting.table import assign_footnote_marks
from vosboard.formatting.values import UNDEFINED, format_value
from vosboard.metrics.base import BoolArray, FloatArray, Metric
from vosboard.scoring.results import SequenceScores
from vosboard.viewer.colors import CAUSE_COLORS

_MAX_HEATMAP_METHODS = 24
"""More would be illegible and heavy. A sequence's page lists all methods."""
_MAX_HTML_ROWS = 24
"""A script adds a sequence's other rows. As HTML, they would be most of a large site's bytes."""
_BIN_COUNT = 9

type EntryRow = Any
"""A row of `RankedBoard.entries` as a named tuple, with None for missing values.

Its `Index` is a scored entry's row in the score matrices. `BoardView.rows` adds these fields:
`low` and `high` of the ranking metric; `rank_low`, `rank_high` and `versus_best`; and `scores`
and `ranks` by metric id.
"""
type ColorBins = NDArray[np.int64]
"""From 0 (worst) to 8 (best). Unranked and undefined values get the neutral bin 4."""
type HeatmapCells = list[tuple[float, int]]
"""The value and the color bin of each cell in a row."""


class BoardView(RankedBoard):
    """A board as its templates need it. A board of totals has no sequences and no breakdowns."""

    @cached_property
    def ranking_metric(self) -> Metric:
        return self.board.ranking_metric

    @cached_property
    def sequences(self) -> list[str]:
        return list(self.matrices.sequence_indices)

    @property
    def has_page(self) -> bool:
        """Whether it has more than a column of quoted numbers in the overview."""
        return not self.board.is_quoted_only or bool(self.reported_sources)

    @property
    def can_compare(self) -> bool:
        return bool(self.sequences) and len(self.scored_rows) > 1

    @property
    def has_intervals(self) -> bool:
        return any(row.low is not None for row in self.scored_rows)

    @cached_property
    def columns(self) -> list[Metric]:
        """The metrics that are displayed by default."""
        return [self.board.metric_set[metric_id] for metric_id in self.board.column_ids]

    @cached_property
    def metrics(self) -> list[Metric]:
        """`columns`, followed by every other available metric."""
        metric_ids = dict.fromkeys([*self.board.column_ids, *self.matrices.metric_ids])
        return [self.board.metric_set[metric_id] for metric_id in metric_ids]

    @cached_property
    def causes(self) -> list[Metric]:
        """The causes of lost J, or none unless the board has all of them."""
        has_all = CAUSE_COLORS.keys() <= set(self.matrices.metric_ids)
        return [self.board.metric_set[metric_id] for metric_id in CAUSE_COLORS if has_all]

    @cached_property
    def metrics_without_causes(self) -> list[Metric]:
        """The causes have their own section. A cause that ranks the board stays."""
        cause_ids = {cause.id for cause in self.causes} - {self.ranking_metric.id}
        return [metric for metric in self.metrics if metric.id not in cause_ids]

    @cached_property
    def group_metrics(self) -> list[Metric]:
        """The `columns` that have a value for every group, or else J and F."""
        groups = self.matrices.groups
        available = [
            metric
            for metric in self.metrics
            if groups and has_level(metric, "group") and metric.id in self.matrices.metric_ids
        ]
        # A metric that is defined over groups, such as G or J unseen, is redundant within one.
        return [
            metric
            for metric in available
            if metric in self.columns
            and metric.average != "groups"
            and not any(
                np.isnan(self.matrices.get_matrix(metric.id, group).scores).all()
                for group in groups
            )
        ] or [metric for metric_id in ("j", "f") for metric in available if metric.id == metric_id]

    @cached_property
    def group_sizes(self) -> dict[str, int]:
        """The number of objects in each group."""
        sizes = Counter(
            scores.group for sequence in self._sequence_scores for scores in sequence.objects
        )
        return {group: sizes[group] for group in self.matrices.groups}

    @cached_property
    def object_count(self) -> int:
        """An object that is scored in several groups counts once."""
        return sum(
            len({scores.id for scores in sequence.objects}) for sequence in self._sequence_scores
        )

    @property
    def object_noun(self) -> str:
        return "expression" if self.board.protocol.packing.masks == "expressions" else "object"

    @cached_property
    def rows(self) -> list[EntryRow]:
        """All entries and quoted methods by section, and best first within each section."""
        index = self.entries.index
        scores = {metric.id: self.get_scores(metric.id) for metric in self.metrics}
        ranks = {metric.id: self.get_ranks(metric.id) for metric in self.metrics}
        frame = self.sort_entries().assign(
            scores=pd.Series(to_rows(pd.DataFrame(scores, index))),
            ranks=pd.Series(to_rows(pd.DataFrame(ranks, index).astype("Int64"))),
        )
        intervals = self.get_intervals(self.ranking_metric.id)
        frame = frame.join(intervals.set_axis(["low", "high"], axis=1))
        frame = frame.join(self.rank_intervals).astype(
            dict.fromkeys(["rank", "track_rank", "rank_low", "rank_high"], "Int64")
        )
        return list(frame.astype(object).where(frame.notna(), None).itertuples())

    @cached_property
    def scored_rows(self) -> list[EntryRow]:
        return [row for row in self.rows if row.status == "scored"]

    @cached_property
    def ranked_rows(self) -> list[EntryRow]:
        return [row for row in self.rows if row.section == "method"]

    @cached_property
    def quoted_rows(self) -> list[EntryRow]:
        return [row for row in self.rows if row.section == "quoted"]

    @property
    def heatmap_rows(self) -> list[EntryRow]:
        return self.scored_rows[:_MAX_HEATMAP_METHODS]

    @cached_property
    def matrix_order(self) -> list[int]:
        """The row of each of `scored_rows` in the score matrices."""
        return [row.Index for row in self.scored_rows]

    @cached_property
    def footnote_marks(self) -> dict[str, str]:
        """By the source of a quoted row."""
        return assign_footnote_marks(row.source for row in self.quoted_rows)

    @cached_property
    def reported_sources(self) -> list[ReportedSource]:
        return get_reported_sources(self.board)

    @cached_property
    def entries_by_note(self) -> dict[str, list[Entry]]:
        entries = (row.entry for row in self.scored_rows)
        return group_by_key((entry.note, entry) for entry in entries if entry.note)

    def sort_rows(self, metric: Metric) -> list[EntryRow]:
        """Return `rows`, sorted by `metric` within each section."""
        rows = {row.Index: row for row in self.rows}
        return [rows[index] for index in self.sort_entries(metric).index]

    def get_terms(self, row: EntryRow) -> dict[str, dict[str, float | None]]:
        """Return the values that the weights multiply in `cp` and `cp_raw`, by weight name."""
        return {
            metric_id: {name: nan_to_none(values[row.Index]) for name, values in terms.items()}
            for metric_id, terms in self.matrices.terms.items()
        }

    def sum_causes(self, row: EntryRow) -> float | None:
        """Return the J that `row` loses, which is 1 - J."""
        return nan_to_none(np.array([row.scores[cause.id] for cause in self.causes], float).sum())

    def sort_causes(self, row: EntryRow) -> list[Metric]:
        """Return `causes`, with the one that loses the most J in `row` first."""
        return sorted(self.causes, key=lambda cause: -(row.scores[cause.id] or 0))

    def compute_bar_scale(self, metric: Metric) -> float:
        """Return the score that fills a bar."""
        if metric.style == "percent" and metric.better == "higher":
            return 1
        values = [row.scores[metric.id] for row in self.ranked_rows]
        values += [row.high for row in self.ranked_rows if metric is self.ranking_metric]
        return max((value for value in values if value is not None), default=0) or 1

    def build_sequence_heatmap(self) -> list[tuple[int, HeatmapCells]]:
        """Return each sequence's index and its cells for `heatmap_rows`, the hardest first."""
        metric, rows = self.ranking_metric, self.matrix_order[:_MAX_HEATMAP_METHODS]
        values = self.matrices[metric.id].values
        bins = bin_by_quantile(values, metric, self.matrices.is_ranked)
        return [
            (index, _to_cells(values[rows, index], bins[rows, index]))
            for index in argsort_scores(-self.get_sequence_means(metric.id), metric)
        ]

    def build_attribute_heatmap(self) -> list[tuple[EntryRow, HeatmapCells]]:
        """Return each row's score by attribute, binned by its difference from the overall score."""
        matrix, is_ranked = self.matrices[self.ranking_metric.id], self.matrices.is_ranked
        masks = self.attribute_masks.values()
        scores = np.column_stack([matrix.select(sequences=mask).scores for mask in masks])
        differences = scores - matrix.scores[:, None]
        max_difference = np.fmax.reduce(np.abs(differences[is_ranked]), axis=None, initial=0)
        fractions = 0.5 + divide_or_nan(
            to_sort_keys(differences, matrix.metric), 2 * max_difference
        )
        bins = _to_bins(np.where(is_ranked[:, None], fractions, np.nan))
        return [(row, _to_cells(scores[row.Index], bins[row.Index])) for row in self.scored_rows]

    def build_rank_cells(self, row: EntryRow) -> list[tuple[int | None, int]]:
        """Return the rank of `row` under each of `metrics_without_causes`, and its color bin."""
        ranks = [row.ranks[metric.id] for metric in self.metrics_without_causes]
        bins = _to_bins(1 - (np.array(ranks, float) - 0.5) / max(len(self.ranked_rows), 1))
        return list(zip(ranks, bins.tolist(), strict=True))

    @property
    def _sequence_scores(self) -> Sequence[SequenceScores]:
        """The first entry's. All entries have the same sequences and objects."""
        return self.matrices.methods[0].sequences if self.matrices.methods else ()


def bin_by_quantile(values: FloatArray, metric: Metric, is_ranked: BoolArray) -> ColorBins:
    """Bin `values` by their quantile among all ranked rows, which suits any scale and skew."""
    keys = pd.Series(np.where(is_ranked[:, None], to_sort_keys(values, metric), np.nan).ravel())
    quantiles = (keys.rank(method="average") - 0.5) / keys.count()
    return _to_bins(np.reshape(np.asarray(quantiles, np.float64), values.shape))


def _to_bins(fractions: FloatArray) -> ColorBins:
    bins = np.clip(np.nan_to_num(fractions, nan=0.5) * _BIN_COUNT, 0, _BIN_COUNT - 1)
    return np.asarray(bins, np.int64)


def _to_cells(values: FloatArray, bins: ColorBins) -> HeatmapCells:
    return list(zip(values.tolist(), bins.tolist(), strict=True))


class SequenceTable(NamedTuple):
    """The score table of a sequence's page."""

    objects: list[tuple[ObjectName, str]]
    """Each object's id and group. Empty for one object, which has the sequence's scores."""
    object_metric: Metric
    rows: list[tuple[Entry, list[str]]]
    """Each entry's cells: its rank on this sequence, its scores, and its objects' scores."""
    encoded_rows: str
    """The remaining rows, each with its index in `board.js` and its kind before its cells."""


def build_sequence_table(view: BoardView, sequence_index: int) -> SequenceTable:
    matrices, order, ranking_metric = view.matrices, view.matrix_order, view.ranking_metric
    values = matrices[ranking_metric.id].values[order, sequence_index]
    ranks = compute_ranks(values, ranking_metric, matrices.is_ranked[order])
    columns = [[UNDEFINED if isnan(rank) else str(int(rank)) for rank in ranks.tolist()]]
    columns += [
        [
            format_value(value, metric.style)
            for value in matrices[metric.id].values[order, sequence_index].tolist()
        ]
        for metric in view.columns
    ]

    # The ranking metric may have no value for one object, as with CP.
    candidates = [ranking_metric, *map(view.board.metric_set.find, matrices.metric_ids)]
    object_metric = next((metric for metric in candidates if metric.per_object), ranking_metric)
    object_scores = [
        {
            (scores.id, scores.group): scores.scores.get(object_metric.id, nan)
            for scores in matrices.methods[row_index].sequences[sequence_index].objects
        }
        for row_index in order
    ]
    objects = list(dict.fromkeys(key for scores in object_scores for key in scores))
    objects = objects if len(objects) > 1 else []
    columns += [
        [format_value(scores.get(key), object_metric.style) for scores in object_scores]
        for key in objects
    ]

    entries = [row.entry for row in view.scored_rows]
    cells = list(map(list, zip(*columns, strict=True)))
    indices = sorted(
        argsort_scores(values, ranking_metric), key=lambda index: not entries[index].is_ranked
    )
    return SequenceTable(
        objects,
        object_metric,
        [(entries[index], cells[index]) for index in indices[:_MAX_HTML_ROWS]],
        ";".join(
            " ".join([str(index), entries[index].kind, *cells[index]])
            for index in indices[_MAX_HTML_ROWS:]
        ),
    )
