"""Each metric's scores as a matrix of methods by sequences, and operations on such arrays.

`ScoreMatrix` hides how a metric aggregates over sequences, so that intervals, paired tests and
breakdowns are written once for weighted means and for metrics with their own state. NaN is an
undefined value, and causes no NumPy warning.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isnan, nan

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vosboard.config.dataset import CpWeights
from vosboard.errors import VosboardError
from vosboard.metrics.base import BoardScores, BoolArray, FloatArray, Metric
from vosboard.metrics.catalog import MetricSet
from vosboard.metrics.series import compute_mean
from vosboard.metrics.states import (
    State,
    compute_mean_terms,
    compute_score,
    compute_stratified_mean,
    finalize_mean_terms,
    resample_mean_terms,
    resample_scores,
)
from vosboard.scoring.results import MethodScores, SequenceColumns, SequenceScores

_SIGNIFICANT_BITS = 40
"""About 12 digits: scores that differ only by the rounding error of their sums are tied."""

type Selection = slice | list[int] | BoolArray


@dataclass(frozen=True)
class ScoreMatrix(ABC):
    """One metric's scores. NaN is undefined."""

    metric: Metric
    values: FloatArray
    """Each method's score on each sequence, of shape (methods, sequences)."""

    @property
    @abstractmethod
    def scores(self) -> FloatArray:
        """Each method's score over all sequences, bit-identical with that of scoring."""

    @property
    @abstractmethod
    def is_counted(self) -> BoolArray:
        """Which `values` contribute to `scores`."""

    @abstractmethod
    def select(
        self, methods: Selection = slice(None), sequences: Selection = slice(None)
    ) -> ScoreMatrix:
        """Return the matrix of a subset of the methods and of the sequences."""

    @abstractmethod
    def resample(self, weights: FloatArray) -> FloatArray:
        """Return scores of shape (methods, resamples), for `weights` of (resamples, sequences)."""

    @abstractmethod
    def jackknife(
        self, methods: list[int], is_included: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the scores of `methods` over the included sequences, and without each in turn.

        Their shapes are (methods,) and (methods, sequences).
        """


@dataclass(frozen=True)
class MeanMatrix(ScoreMatrix):
    """A weighted mean. Its states are stacked, since a large board has millions of them."""

    states: FloatArray
    """Values and weights, of shape (2, strata, methods, sequences)."""
    totals: FloatArray | None = None
    """The `scores`, if the records hold no sequences."""

    @classmethod
    def from_weights(cls, metric: Metric, values: FloatArray, weights: FloatArray) -> MeanMatrix:
        """Return a matrix with one stratum. `weights` is broadcast to the shape of `values`."""
        return cls(metric, values, np.stack(np.broadcast_arrays(values, weights))[:, None])

    @cached_property
    def scores(self) -> FloatArray:
        if self.totals is not None:
            return self.totals
        return np.array([compute_stratified_mean(*row) for row in np.moveaxis(self.states, 2, 0)])

    @cached_property
    def is_counted(self) -> BoolArray:
        is_counted: BoolArray = self._terms[1].sum(axis=0) > 0
        return is_counted

    def select(
        self, methods: Selection = slice(None), sequences: Selection = slice(None)
    ) -> MeanMatrix:
        values, states = self.values[methods][:, sequences], self.states[:, :, methods]
        totals = None if self.totals is None else self.totals[methods]
        return MeanMatrix(self.metric, values, states[..., sequences], totals)

    def resample(self, weights: FloatArray) -> FloatArray:
        return resample_mean_terms(self._terms, weights)

    def jackknife(
        self, methods: list[int], is_included: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        terms = self._terms[:, :, methods] * is_included
        sums = terms.sum(axis=-1)
        return finalize_mean_terms(sums), finalize_mean_terms(sums[..., None] - terms)

    @cached_property
    def _terms(self) -> FloatArray:
        # NumPy's order of summation depends on the memory layout.
        return np.ascontiguousarray(compute_mean_terms(*self.states))


@dataclass(frozen=True)
class StateMatrix(ScoreMatrix):
    """A metric with `compute_state`. A method's score is the mean of its runs' scores."""

    states: NDArray[np.object_]
    """Of shape (methods, sequences). Each element is a list, with the `State` of each run."""

    @cached_property
    def scores(self) -> FloatArray:
        return np.array(
            [
                compute_mean([compute_score(self.metric, run) for run in zip(*states, strict=True)])
                for states in self.states
            ]
        )

    @cached_property
    def is_counted(self) -> BoolArray:
        # A sequence with no score of its own still counts, as one with only false positives does.
        return np.array([list(map(any, states)) for states in self.states], bool)

    def select(
        self, methods: Selection = slice(None), sequences: Selection = slice(None)
    ) -> StateMatrix:
        values, states = self.values[methods], self.states[methods]
        return StateMatrix(self.metric, values[:, sequences], states[:, sequences])

    def resample(self, weights: FloatArray) -> FloatArray:
        def resample_method(runs: Sequence[Sequence[State]]) -> FloatArray:
            return average_rows(
                np.array([resample_scores(self.metric, run, weights) for run in runs])
            )

        return np.array([resample_method(list(zip(*row, strict=True))) for row in self.states])

    def jackknife(
        self, methods: list[int], is_included: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        weights = np.vstack([is_included, is_included * (1 - np.eye(len(is_included)))])
        scores = self.select(methods).resample(weights)
        return scores[:, 0], scores[:, 1:]


@dataclass(frozen=True, eq=False)
class ScoreMatrices:
    """The methods' scores on one dataset. Index it by metric id; what a method lacks is NaN."""

    methods: Sequence[MethodScores]
    metric_set: MetricSet
    cp_weights: CpWeights
    ranked_ids: Collection[str] | None = None
    """The methods that set the scale of derived metrics. None means all."""
    totals: Sequence[Mapping[str, float]] = ()
    """Each method's dataset-wide scores, if `methods` hold no sequences."""
    runs: Mapping[str, Sequence[MethodScores]] = field(default_factory=dict)
    """By method id, the runs of each method that is a mean of runs."""
    _cache: dict[tuple[str, str | None], ScoreMatrix] = field(default_factory=dict, init=False)

    @cached_property
    def method_ids(self) -> list[str]:
        return [scores.method for scores in self.methods]

    @cached_property
    def sequence_indices(self) -> dict[str, int]:
        """The column of each sequence, by name."""
        names = {sequence.name: None for scores in self.methods for sequence in scores.sequences}
        return {name: index for index, name in enumerate(names)}

    @cached_property
    def groups(self) -> list[str]:
        return sorted({group for scores in self.methods for group in scores.groups})

    @cached_property
    def is_ranked(self) -> BoolArray:
        ranked_ids = self.method_ids if self.ranked_ids is None else self.ranked_ids
        return np.array([method in ranked_ids for method in self.method_ids], bool)

    @cached_property
    def metric_ids(self) -> list[str]:
        """The metrics that some method has or that can be derived, in the order of `metric_set`."""
        if self.totals:
            return [key for key in self.metric_set if any(key in totals for totals in self.totals)]
        stored_ids = {metric_id for scores in self.methods for metric_id in scores.metrics}
        return [
            key
            for key, metric in self.metric_set.items()
            if key in stored_ids
            or (metric.derive and stored_ids >= {*self.metric_set.get_stored_ids([key])})
            if stored_ids
        ]

    def require_metrics(self, metric_ids: Sequence[str]) -> None:
        """Raise an error unless all of `metric_ids` are available."""
        for metric_id in metric_ids:
            if self.methods and metric_id not in self.metric_ids:
                reason = "isn't among the published totals" if self.totals else "wasn't measured"
                raise VosboardError(
                    f"'{metric_id}' {reason}. Score again with it among the metrics: for a board, "
                    f"add it to `{'columns' if self.totals else 'metrics'}` in the dataset's YAML "
                    f"and run `vosboard run`. Or choose from: {', '.join(self.metric_ids)}.",
                    code="metric_not_published" if self.totals else "metric_not_measured",
                )

    def __getitem__(self, metric_id: str) -> ScoreMatrix:
        return self.get_matrix(metric_id)

    def get_matrix(self, metric_id: str, group: str | None = None) -> ScoreMatrix:
        """Return a metric's scores on the objects of `group`, or on all objects."""
        if (metric_id, group) not in self._cache:
            self._cache[metric_id, group] = self._create_matrix(self.metric_set[metric_id], group)
        return self._cache[metric_id, group]

    @cached_property
    def terms(self) -> dict[str, dict[str, FloatArray]]:
        """What each weight multiplies in the weighted sums: by metric, weight and method."""
        return {
            key: {
                name: self._weight_derived_values(metric, values, None).scores
                for name, values in metric.terms(self._get_dependencies(metric, None)).items()
            }
            for key, metric in self.metric_set.items()
            if metric.terms and key in self.metric_ids and not self.totals
        }

    def compute_run_scores(
        self, method: str, metric_id: str, group: str | None = None
    ) -> list[float]:
        """Return the score of each run of `method`. A method that is not in `runs` has one."""
        matrices = self._with_runs if method in self.runs else self
        scores = matrices.get_matrix(metric_id, group).scores
        run_ids = [run.method for run in self.runs.get(method, ())] or [method]
        return [float(scores[matrices.method_ids.index(run_id)]) for run_id in run_ids]

    def is_relative(self, metric_id: str) -> bool:
        """Return whether a method's value depends on the other methods."""
        if not self.metric_set[metric_id].derive or metric_id not in self.metric_ids or self.totals:
            return False
        values = self[metric_id].values
        isolated_values = [
            replace(self, methods=[scores], ranked_ids=None)[metric_id].values[0]
            for scores in self.methods[:2]
        ]
        is_unchanged = np.array_equal(isolated_values, values[:2], equal_nan=True)
        return bool(np.isnan(values).all()) or not is_unchanged

    def _create_matrix(self, metric: Metric, group: str | None) -> ScoreMatrix:
        if self.totals:
            totals = np.array([totals.get(metric.id, nan) for totals in self.totals], float)
            empty = np.empty(self._shape)
            return replace(MeanMatrix.from_weights(metric, empty, empty), totals=totals)
        if metric.compute_state and not group:
            return self._gather_states(metric)
        matrix = self._create_stratum(metric, group)
        strata = {name for scores in self.methods for name in scores.get_strata(metric) if name}
        if group or not strata:
            return matrix
        states = [self._create_stratum(metric, name).states for name in sorted(strata)]
        return replace(matrix, states=np.concatenate(states, axis=1))

    def _create_stratum(self, metric: Metric, group: str | None) -> MeanMatrix:
        if metric.derive and metric.id in self.metric_ids:
            values = np.asarray(metric.derive(self._get_dependencies(metric, group)), float)
            if values.shape != self._shape:
                raise VosboardError(
                    f"The metric '{metric.id}' returned an array of shape {values.shape}; expected "
                    f"a row for each method and a column for each sequence: {self._shape}.",
                    code="invalid_metric_shape",
                )
            return self._weight_derived_values(metric, values, group)
        weights = self._gather_weights(metric, group)
        return MeanMatrix.from_weights(metric, self._gather_values(metric, group), weights)

    def _gather_values(self, metric: Metric, group: str | None) -> FloatArray:
        return self._to_matrix(self._columns.get_values(metric, group), nan)

    def _gather_weights(self, metric: Metric, group: str | None) -> FloatArray:
        return self._to_matrix(self._columns.get_weights(metric, group), 0)

    def _gather_states(self, metric: Metric) -> StateMatrix:
        states = np.empty(self._shape, object)
        for row, scores in zip(states, self.methods, strict=True):
            runs = self.runs.get(scores.method) or [scores]
            row.fill([{}] * len(runs))
            for sequences in zip(*(run.sequences for run in runs), strict=True):
                column = self.sequence_indices[sequences[0].name]
                row[column] = [sequence.states.get(metric.id, {}) for sequence in sequences]
        return StateMatrix(metric, self._gather_values(metric, None), states)

    def _to_matrix(self, values: FloatArray, fill_value: float) -> FloatArray:
        """Scatter `values` to the `_cells` of a matrix, with `fill_value` elsewhere."""
        matrix = np.full(self._shape, fill_value, float)
        matrix.flat[list(self._cells)] = values
        return matrix

    def _get_dependencies(self, metric: Metric, group: str | None) -> BoardScores:
        """Return the input of `metric.derive`. It holds copies, since that may be a user's code."""
        needed_ids = self.metric_set.get_dependency_ids(metric.needs) or [
            key for key in self.metric_ids if self.metric_set[key].stored
        ]
        values = {
            key: self.get_matrix(key, group).values.copy()
            for key in needed_ids
            if key in self.metric_set
        }
        return BoardScores(values, self.is_ranked.copy(), self.cp_weights)

    def _weight_derived_values(
        self, metric: Metric, values: FloatArray, group: str | None
    ) -> MeanMatrix:
        if metric.average == "sequences" and not group:
            return MeanMatrix.from_weights(metric, values, np.ones(self._shape))
        weights = self._gather_weights(metric, group)
        return MeanMatrix.from_weights(metric, np.where(weights > 0, values, nan), weights)

    @cached_property
    def _with_runs(self) -> ScoreMatrices:
        """A copy with every run as an unranked method, so that derived metrics keep their scale."""
        runs = [run for method_runs in self.runs.values() for run in method_runs]
        return replace(self, methods=[*self.methods, *runs])

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.methods), len(self.sequence_indices)

    @cached_property
    def _cells(self) -> dict[int, SequenceScores]:
        """Every method's sequences, by their flat index in a matrix."""
        columns = self.sequence_indices
        return {
            row * len(columns) + columns[sequence.name]: sequence
            for row, scores in enumerate(self.methods)
            for sequence in scores.sequences
        }

    @cached_property
    def _columns(self) -> SequenceColumns:
        return SequenceColumns(list(self._cells.values()))


def nan_to_none(value: float) -> float | None:
    """Return `value` as a built-in float, or None if it is NaN."""
    return None if isnan(value) else float(value)


def divide_or_nan(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    """Divide, with NaN where the denominator is not positive."""
    return numerators / np.where(denominators > 0, denominators, np.nan)


def average_rows(values: FloatArray) -> FloatArray:
    """Return the mean of the defined values along the first axis."""
    is_defined = ~np.isnan(values)
    return divide_or_nan(np.where(is_defined, values, 0).sum(axis=0), is_defined.sum(axis=0))


def to_sort_keys(scores: ArrayLike, metric: Metric) -> FloatArray:
    """Return keys that are higher for better `scores`, and equal for tied ones."""
    fraction, exponent = np.frexp(np.asarray(scores, float))
    rounded: FloatArray = np.ldexp(
        np.round(np.ldexp(fraction, _SIGNIFICANT_BITS)), exponent - _SIGNIFICANT_BITS
    )
    return rounded if metric.better == "higher" else -rounded


def argsort_scores(scores: ArrayLike, metric: Metric) -> list[int]:
    """Return the indices of `scores`, best first. The sort is stable, and NaN comes last."""
    return [int(index) for index in np.argsort(-to_sort_keys(scores, metric), kind="stable")]
