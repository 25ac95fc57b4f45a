"""What a scoring run computes: a protocol, and metrics that are bound to its parameters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from vosboard.config.dataset import Penalties
from vosboard.config.protocol import Protocol
from vosboard.config.reading import TruthReading
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.metrics.base import Metric, Series
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet


@dataclass(frozen=True)
class ScoringPlan:
    """Everything but the masks that determines scores. It is sent to workers with each chunk."""

    protocol: Protocol
    metric_ids: tuple[str, ...] = ()
    """The metrics to store. If empty, masks are only validated."""
    penalties: Penalties = field(default_factory=Penalties)
    truth_reading: TruthReading = field(default_factory=TruthReading)
    extra_series_ids: tuple[str, ...] = ()
    """Hidden metrics whose values are kept in `ObjectScores.by_frame` too."""
    metric_set: MetricSet = field(default=BUILTIN_METRICS, compare=False)
    """Not compared, because a custom function differs from its unpickled copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached properties hold lambdas, which plain pickle rejects.
        return ScoringPlan, tuple(getattr(self, item.name) for item in fields(self))

    @property
    def matches_ids(self) -> bool:
        """Whether predicted ids are proposals that scoring has to match to true objects."""
        return self.protocol.ids == "match" and bool(self.metric_ids)

    @cached_property
    def bound_metrics(self) -> dict[str, Metric]:
        """Every metric that is computed, after its dependencies, with its parameters bound."""
        matching_ids = [self.protocol.match_by] if self.matches_ids else []
        metric_ids = [*self.metric_ids, *self.extra_series_ids, *matching_ids]
        parameter_values = dict(self.penalties) | dict(self.protocol.parameters)
        metrics = self.metric_set.get_dependencies(metric_ids)
        return {key: metric.bind(parameter_values) for key, metric in metrics.items()}

    @cached_property
    def measures(self) -> dict[str, tuple[Callable[..., float], str]]:
        """By id, in the order of an accumulator's columns, each per-frame function and its input.

        The input is `Metric.input`, or "pair" for a `measure_pair`.
        """
        return {
            metric.id: (measure, "pair" if metric.measure_pair else metric.input)
            for metric in self.bound_metrics.values()
            if (measure := metric.measure_pair or metric.measure)
        }

    @cached_property
    def needs_probabilities(self) -> bool:
        return any(input_type == "probabilities" for _, input_type in self.measures.values())

    @cached_property
    def needs_previous_frame(self) -> bool:
        return any(metric.needs_previous_frame for metric in self.bound_metrics.values())

    @cached_property
    def needs_sequence_data(self) -> bool:
        return any(metric.compute_state for metric in self.bound_metrics.values())

    def create_matching_plan(self) -> ScoringPlan | None:
        """Return a plan with only the measures that matching needs, or None if that is all."""
        if not self.matches_ids:
            return None
        matching_plan = replace(self, metric_ids=(self.protocol.match_by,), extra_series_ids=())
        return None if matching_plan.measures.keys() == self.measures.keys() else matching_plan

    def add_derived_series(self, series: Series, metric_ids: Iterable[str] | None = None) -> None:
        """Add to `series` the values of the `from_series` metrics, all or among `metric_ids`."""
        for metric_id in self.bound_metrics if metric_ids is None else metric_ids:
            if compute_values := self.bound_metrics[metric_id].from_series:
                series[metric_id] = compute_values(series)


def create_plan(dataset: ResolvedDataset, metric_ids: Iterable[str] | None = None) -> ScoringPlan:
    """Return the plan that stores what `metric_ids` need. None means the dataset's defaults."""
    metric_set, config = dataset.metric_set, dataset.config
    reported_ids = dataset.default_metric_ids if metric_ids is None else metric_ids
    stored_ids = tuple(metric_set.get_stored_ids(reported_ids))
    return ScoringPlan(
        dataset.protocol, stored_ids, config.penalties, config.reading, metric_set=metric_set
    )
