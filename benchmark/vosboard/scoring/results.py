"""Scores by object, by sequence and by method. NaN is an undefined value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan

import numpy as np

from vosboard.metrics.base import FloatArray, Metric
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet
from vosboard.metrics.series import compute_weighted_mean
from vosboard.metrics.states import State, compute_score, compute_stratified_mean


@dataclass(frozen=True)
class ObjectScores:
    """One object's scores on one sequence."""

    id: int | str
    """The dataset's name for the object or the expression."""
    frame_count: int
    scores: Mapping[str, float]
    frames: tuple[str, ...] = ()
    """The names of the scored frames. Like `by_frame`, empty if not published or not loaded."""
    by_frame: Mapping[str, FloatArray] = field(default_factory=dict)
    proposal: int | None = None
    """Under `ids: match`, the predicted id that it was matched to."""
    group: str = ""
    """Such as `unseen`, or an annotator. In a sequence, `group` and `id` identify an object."""
    matched: int | str | None = None
    """The name of the true object that was scored, if that is not `id`. Records omit it."""


@dataclass(frozen=True)
class SequenceScores:
    """One method's scores on one sequence."""

    name: str
    scores: Mapping[str, float]
    objects: tuple[ObjectScores, ...]
    readings: Mapping[str, str] = field(default_factory=dict)
    """Descriptions of how the files were read: `truth`, `masks`, `pairing`, and any `resize`."""
    notes: tuple[str, ...] = ()
    key: str = ""
    """A digest of all inputs of these scores."""
    states: Mapping[str, State] = field(default_factory=dict)
    """By id, the states of the metrics that have `compute_state`."""

    def get_score(self, metric: Metric, group: str | None = None) -> float:
        """Return the score of all objects, or of those in `group`. NaN if it wasn't measured."""
        if metric.id not in self.scores or (group and not metric.per_object):
            return nan
        objects = [item for item in self.objects if item.group == group] if group else self.objects
        if len(objects) == len(self.objects):
            return self.scores[metric.id]
        return average_objects(objects, metric)


class SequenceColumns:
    """The scores of `sequences` in long form, from which their mean states are stacked."""

    def __init__(self, sequences: Sequence[SequenceScores]) -> None:
        self._sequences = sequences
        self._objects = [scores for sequence in sequences for scores in sequence.objects]
        object_counts = np.array([len(sequence.objects) for sequence in sequences], np.intp)
        self._sequence_indices = np.repeat(np.arange(len(sequences)), object_counts)
        self._groups = np.array([scores.group for scores in self._objects], object)
        self._frame_counts = np.array([scores.frame_count for scores in self._objects], float)

    def get_values(self, metric: Metric, group: str | None) -> FloatArray:
        """Return each sequence's score, of all objects or of those in `group`."""
        return np.array([sequence.get_score(metric, group) for sequence in self._sequences], float)

    def get_weights(self, metric: Metric, group: str | None) -> FloatArray:
        """Return each sequence's weight in the dataset's mean, which is that of its objects.

        An object without a value has no weight, except under a derived metric, which has no values
        for objects.
        """
        weights = _get_object_weights(metric, self._frame_counts)
        if metric.stored:
            weights = weights * ~np.isnan(
                [item.scores.get(metric.id, nan) for item in self._objects]
            )
        if group:
            weights = weights * (self._groups == group)
        sums = np.bincount(self._sequence_indices, weights, len(self._sequences))
        return np.asarray(sums > 0 if metric.average == "sequences" else sums, float)


@dataclass(frozen=True)
class MethodScores:
    """One method's scores on a dataset."""

    method: str
    metrics: tuple[str, ...]
    """The ids of the stored metrics."""
    sequences: tuple[SequenceScores, ...]
    average: str = "objects"
    """The protocol's setting. With `groups`, a mean over objects is a mean of the groups' means."""
    metric_set: MetricSet = field(default=BUILTIN_METRICS, compare=False, repr=False)

    @cached_property
    def groups(self) -> tuple[str, ...]:
        names = {scores.group for sequence in self.sequences for scores in sequence.objects}
        return tuple(sorted(names - {""}))

    @cached_property
    def scores(self) -> dict[str, float]:
        """The score on the whole dataset, by metric id."""
        columns = SequenceColumns(self.sequences)
        return {key: self._compute_score(self.metric_set[key], columns) for key in self.metrics}

    def get_strata(self, metric: Metric) -> tuple[str | None, ...]:
        """Return the groups whose means `metric` averages, or (None,) if it is a single mean."""
        average = metric.average
        is_stratified = average == "groups" or (average, self.average) == ("objects", "groups")
        return self.groups if is_stratified and len(self.groups) > 1 else (None,)

    def _compute_score(self, metric: Metric, columns: SequenceColumns) -> float:
        if metric.compute_state:
            states = [sequence.states.get(metric.id, {}) for sequence in self.sequences]
            return compute_score(metric, states)
        strata = self.get_strata(metric)
        return compute_stratified_mean(
            np.array([columns.get_values(metric, group) for group in strata]),
            np.array([columns.get_weights(metric, group) for group in strata]),
        )


def average_objects(objects: Sequence[ObjectScores], metric: Metric) -> float:
    """Return the weighted mean of the objects' scores."""
    if not objects:
        return nan
    frame_counts = np.array([scores.frame_count for scores in objects], float)
    values = [scores.scores[metric.id] for scores in objects]
    return compute_weighted_mean(values, _get_object_weights(metric, frame_counts))


def _get_object_weights(metric: Metric, frame_counts: FloatArray) -> FloatArray:
    return frame_counts if metric.average == "frames" else np.ones(len(frame_counts))
