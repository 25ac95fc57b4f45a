"""`MetricSet`: the built-in metrics by id, with any that a user adds."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vosboard.errors import VosboardError, require_known
from vosboard.metrics import (
    benchmarks,
    boundary,
    error_analysis,
    misclassification,
    penalties,
    region,
    shape,
)
from vosboard.metrics.base import Metric
from vosboard.metrics.custom import create_custom_metric, import_definition

type MetricLike = str | Metric | Callable[..., float]
"""An id, a label, `module:name`, a function of two masks, or a `Metric`."""

_CATALOG = (
    *region.J_METRICS,
    *boundary.METRICS,
    *region.AREA_METRICS,
    misclassification.METRIC,
    shape.METRIC,
    *penalties.METRICS,
    *benchmarks.METRICS,
    *error_analysis.METRICS,
)
"""Every built-in metric, in the order of a table's columns."""

_RESERVED_IDS = (
    *(metric.id for metric in _CATALOG),
    # The other keys of a row of scores, and the keywords of `metrics=`.
    *("method", "name", "kind", "status", "rank", "track", "track_rank", "sequence", "object"),
    *("objects", "frame", "frames", "group", "attribute", "metric", "source"),
    *("all", "causes", "columns"),
)


class MetricSet(Mapping[str, Metric]):
    """An immutable mapping from id to metric: the built-in ones, and then `custom_metrics`.

    Hidden metrics are not among its keys; `get_dependencies` returns them. It can be pickled,
    even if its functions are lambdas.
    """

    def __init__(self, custom_metrics: Iterable[Metric] = ()) -> None:
        self._custom_metrics = {metric.id: metric for metric in custom_metrics}
        self._all_metrics = {metric.id: metric for metric in _CATALOG} | self._custom_metrics
        self._metrics = {key: value for key, value in self._all_metrics.items() if not value.hidden}

    def __getitem__(self, metric_id: str) -> Metric:
        return self._metrics[metric_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._metrics)

    def __len__(self) -> int:
        return len(self._metrics)

    def __hash__(self) -> int:
        return hash(tuple(self._custom_metrics))

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._custom_metrics:
            return MetricSet, ()
        import cloudpickle

        pickled_metrics = cloudpickle.dumps(list(self._custom_metrics.values()))
        return _unpickle_metric_set, (pickled_metrics,)

    def with_metric(self, metric: Metric) -> MetricSet:
        """Return a set with the custom `metric`, which replaces any custom metric of its id."""
        if metric.id in _RESERVED_IDS:
            raise VosboardError(
                f"vosboard uses the name '{metric.id}' itself. Rename your metric.",
                code="reserved_metric_id",
            )
        return MetricSet([*self._custom_metrics.values(), metric])

    def find(self, name: str, location: object = None) -> Metric:
        """Return the metric whose id or label is `name`, in any case.

        >>> BUILTIN_METRICS.find("J&F").id
        'jf'
        """
        if name in self._metrics:
            return self._metrics[name]
        by_name = {
            key.lower(): metric for metric in self.values() for key in (metric.label, metric.id)
        }
        if name.lower() not in by_name:
            require_known("metric", name, self, location)
        return by_name[name.lower()]

    def resolve(
        self,
        metrics: MetricLike | Iterable[MetricLike] | None,
        directory: Path = Path(),
        *,
        location: object = None,
        all_ids: Iterable[str] | None = None,
        column_ids: Iterable[str] | None = None,
    ) -> tuple[MetricSet, list[str]]:
        """Parse a `metrics=` argument: return a set with its custom metrics, and its distinct ids.

        A string may list several, with commas. The module of `module:name` is searched for in
        `directory`, after the installed ones. `causes` stands for the causes of lost J, `columns`
        for `column_ids`, and `all` for `all_ids` or else the default ids. Errors name `location`.

        >>> BUILTIN_METRICS.resolve("J&F, j, jf")[1]
        ['jf', 'j']
        """
        if isinstance(metrics, str):
            metrics = filter(None, map(str.strip, metrics.split(",")))
        elif not isinstance(metrics, Iterable):
            metrics = [metrics] if metrics else []
        keywords = {"all": all_ids, "causes": error_analysis.CAUSES, "columns": column_ids}
        metric_set, metric_ids = self, list[str]()
        definitions: dict[str, object] = {}
        for item in metrics:
            if isinstance(item, str) and ":" not in item:
                expansion = keywords.get(item)
                if item == "all" and expansion is None:
                    expansion = self.get_default_ids()
                metric_ids += (
                    [metric_set.find(item, location).id] if expansion is None else expansion
                )
                continue
            definition = import_definition(item, directory) if isinstance(item, str) else item
            metric_set, metric_id = metric_set._add_definition(definition, directory)
            if definitions.setdefault(metric_id, definition) != definition:
                raise VosboardError(
                    f"Two metrics have the id '{metric_id}'. Rename one.",
                    code="duplicate_metric_id",
                )
            metric_ids.append(metric_id)
        return metric_set, list(dict.fromkeys(metric_ids))

    def get_default_ids(self, extra_names: Iterable[str] = ()) -> list[str]:
        """Return the ids of the metrics that are not optional or are among `extra_names`."""
        extra_ids = {self.find(name).id for name in extra_names}
        return [key for key, metric in self.items() if not metric.optional or key in extra_ids]

    def get_dependencies(self, metric_ids: Iterable[str]) -> dict[str, Metric]:
        """Return these metrics and all that they need, hidden or not, each after its needs."""
        dependencies: dict[str, Metric] = {}
        for metric_id in metric_ids:
            metric = self._all_metrics.get(metric_id) or self.find(metric_id)
            dependencies |= self.get_dependencies(metric.needs) | {metric.id: metric}
        return dependencies

    def get_dependency_ids(self, metric_ids: Iterable[str]) -> list[str]:
        return list(self.get_dependencies(metric_ids))

    def get_stored_ids(self, metric_ids: Iterable[str]) -> list[str]:
        """Return what scoring must store for these metrics to be shown, in the set's order."""
        dependencies = self.get_dependencies(metric_ids)
        return [key for key, metric in self.items() if metric.stored and key in dependencies]

    def _add_definition(self, definition: object, directory: Path) -> tuple[MetricSet, str]:
        """Return a set with a user's function or `Metric` and with its `needs`, and its id."""
        if isinstance(definition, Metric) and definition in _CATALOG:
            return self, definition.id
        if isinstance(definition, Metric) and definition.is_custom:
            return self.with_metric(definition), definition.id
        metric = create_custom_metric(definition)
        metric_set, needed_ids = self, list[str]()
        for needed in metric.needs:
            if isinstance(needed, str) and needed in self._all_metrics:
                needed_ids.append(needed)
            else:
                metric_set, resolved_ids = metric_set.resolve([needed], directory)
                needed_ids += resolved_ids
        return metric_set.with_metric(replace(metric, needs=tuple(needed_ids))), metric.id


def _unpickle_metric_set(pickled_metrics: bytes) -> MetricSet:
    return MetricSet(pickle.loads(pickled_metrics))


BUILTIN_METRICS = MetricSet()
