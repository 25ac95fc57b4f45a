"""Scores in long form, with a row for each method, sequence, group, object or frame."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from typing import Literal, get_args

from vosboard.analysis.matrices import ScoreMatrices, nan_to_none
from vosboard.analysis.tables import Column, Row, Table, create_columns, create_score_columns
from vosboard.errors import VosboardError, require_known, suggest_argument
from vosboard.metrics.base import Metric

Level = Literal["method", "sequence", "group", "object", "frame"]

METHOD_COLUMNS = (Column("method", "index"), *create_columns("hidden", "name", "kind"))
"""The columns that identify an entry of a board."""


def has_level(metric: Metric, level: str) -> bool:
    """Return whether `metric` has a value for each row at `level`."""
    levels = {"frame": metric.per_frame, "object": metric.per_object}
    return (levels | {"group": not metric.compute_state}).get(level, True)


def filter_metrics(metrics: Iterable[Metric], level: str) -> list[Metric]:
    return [metric for metric in metrics if has_level(metric, level)]


def create_score_table(
    matrices: ScoreMatrices,
    metrics: Sequence[Metric],
    level: Level,
    methods: Mapping[int, Row] | None = None,
) -> Table:
    """Return the scores under `metrics`, with one row for each method and item at `level`.

    `methods` selects and orders the methods, by their index in `matrices`, and gives their values
    of `METHOD_COLUMNS`. The default is all methods, with only the `method` column.
    """
    require_known("level", level, get_args(Level))
    for metric in metrics:
        if not has_level(metric, level):
            raise VosboardError(
                f"'{metric.id}' has no value for one {level}. Omit it from `metrics`.",
                suggest_argument("To see it", "per", "object" if metric.per_object else "sequence"),
                code="metric_unavailable_at_level",
            )
    keys = [metric.id for metric in metrics]
    matrices.require_metrics(keys)
    if level == "group" and matrices.methods and not matrices.groups:
        raise create_no_groups_error()
    object_keys = ["sequence", "object", *(["group"] if matrices.groups else [])]
    level_columns, iterate_rows = {
        "method": ([], _iterate_method_rows),
        "sequence": ([Column("sequence", "index")], _iterate_sequence_rows),
        "group": ([Column("group", "index"), Column("objects")], _iterate_group_rows),
        "object": (create_columns("index", *object_keys), _iterate_object_rows),
        "frame": (create_columns("index", *object_keys, "frame"), _iterate_frame_rows),
    }[level]
    method_columns = METHOD_COLUMNS[:1] if methods is None else METHOD_COLUMNS
    if methods is None:
        methods = {index: {"method": method} for index, method in enumerate(matrices.method_ids)}
    columns = [*method_columns, *level_columns, *create_score_columns(metrics)]
    rows = [
        labels | row
        for index, labels in methods.items()
        for row in iterate_rows(matrices, index, keys)
    ]
    if level not in ("sequence", "group"):
        return Table(columns, rows)
    return Table(
        columns, rows, "pivot", totals=create_score_table(matrices, metrics, "method", methods).rows
    )


def create_prediction_table(
    matrices: ScoreMatrices, metric_ids: Sequence[str], level: Level
) -> Table:
    """Return the table of `vosboard score`, with those of `metric_ids` that exist at `level`."""
    metrics = [matrices.metric_set[key] for key in metric_ids]
    metrics = filter_metrics(metrics, level) or metrics
    table = create_score_table(matrices, metrics, level)
    if not (labels := [metric.label for metric in metrics if matrices.is_relative(metric.id)]):
        return table
    subject = f"{', '.join(labels)} {'is' if len(labels) == 1 else 'are'} normalised among"
    note = f"{subject} the {len(matrices.methods)} methods given. Others would change the values."
    if len(matrices.methods) == 1:
        note = f"{subject} the methods given, which takes at least two."
    return replace(table, notes=[note])


def _iterate_method_rows(matrices: ScoreMatrices, index: int, keys: list[str]) -> Iterator[Row]:
    yield {key: nan_to_none(matrices[key].scores[index]) for key in keys}


def _iterate_sequence_rows(matrices: ScoreMatrices, index: int, keys: list[str]) -> Iterator[Row]:
    values = {key: matrices[key].values[index].tolist() for key in keys}
    for sequence in matrices.methods[index].sequences:
        column = matrices.sequence_indices[sequence.name]
        yield {"sequence": sequence.name} | {key: nan_to_none(values[key][column]) for key in keys}


def _iterate_group_rows(matrices: ScoreMatrices, index: int, keys: list[str]) -> Iterator[Row]:
    scores = matrices.methods[index]
    counts = Counter(item.group for sequence in scores.sequences for item in sequence.objects)
    for group in scores.groups:
        values = {key: nan_to_none(matrices.get_matrix(key, group).scores[index]) for key in keys}
        yield {"group": group, "objects": counts[group], **values}


def _iterate_object_rows(matrices: ScoreMatrices, index: int, keys: list[str]) -> Iterator[Row]:
    for sequence in matrices.methods[index].sequences:
        for item in sequence.objects:
            group: Row = {"group": item.group or None} if matrices.groups else {}
            values = {key: nan_to_none(item.scores.get(key, nan)) for key in keys}
            yield {"sequence": sequence.name, "object": item.id, **group, **values}


def _iterate_frame_rows(matrices: ScoreMatrices, index: int, keys: list[str]) -> Iterator[Row]:
    scores = matrices.methods[index]
    objects = (item for sequence in scores.sequences for item in sequence.objects)
    for labels, item in zip(_iterate_object_rows(matrices, index, []), objects, strict=True):
        if item.frame_count and not item.frames:
            raise create_withheld_frames_error(scores.method)
        series = {key: item.by_frame[key].tolist() for key in keys if key in item.by_frame}
        for frame_index, frame in enumerate(item.frames):
            yield {**labels, "frame": frame} | {
                key: nan_to_none(series[key][frame_index]) if key in series else None
                for key in keys
            }


def create_no_groups_error() -> VosboardError:
    return VosboardError(
        "This dataset has no groups, such as seen and unseen.",
        suggest_argument("For a row for each video", "per", "sequence"),
        code="no_groups",
    )


def create_withheld_frames_error(method: str) -> VosboardError:
    return VosboardError(
        f"The frame scores of '{method}' are withheld. Set `publish: frames` in the dataset's "
        "YAML, and run again.",
        suggest_argument("For a row for each object", "per", "object"),
        code="frames_withheld",
    )
