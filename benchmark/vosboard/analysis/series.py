"""Means of per-frame scores: over a sequence's objects for plots, and over a method's runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vosboard.analysis.matrices import average_rows
from vosboard.analysis.tables import group_by_key
from vosboard.metrics.base import FloatArray, Metric
from vosboard.metrics.catalog import MetricSet
from vosboard.metrics.series import compute_mean, overlap_curve
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores

OVERLAP_THRESHOLDS = np.linspace(0, 1, 101)


class FrameCurves(NamedTuple):
    frames: tuple[str, ...]
    values: dict[str, FloatArray]
    """By metric id, with one element for each of `frames`."""


def find_frame_metric(
    metric_id: str, metric_set: MetricSet, available_ids: Collection[str]
) -> Metric | None:
    """Return the metric if it has per-frame values, or else its first dependency that has."""
    for key in (metric_id, *metric_set.get_dependency_ids([metric_id])):
        if key in available_ids and metric_set[key].per_frame:
            return metric_set[key]
    return None


def compute_overlap_plot(scores: MethodScores) -> FloatArray | None:
    """Return the fraction of frames with J above each threshold, or None without per-frame J."""
    objects = (item for sequence in scores.sequences for item in sequence.objects)
    series = [item.by_frame["j"] for item in objects if "j" in item.by_frame]
    return overlap_curve(np.concatenate(series), OVERLAP_THRESHOLDS) if series else None


def average_curves(objects: Sequence[ObjectScores]) -> FrameCurves:
    """Average `objects` on each frame. An object counts only on the frames where it has a value."""
    objects = [item for item in objects if item.frames]
    if len(objects) <= 1:
        return (
            FrameCurves(objects[0].frames, {**objects[0].by_frame})
            if objects
            else FrameCurves((), {})
        )
    frames = merge_frame_lists([item.frames for item in objects])
    indices = {frame: index for index, frame in enumerate(frames)}
    metric_ids = _get_common_keys([item.by_frame for item in objects])
    values = np.full((len(objects), len(metric_ids), len(frames)), np.nan)
    for object_values, item in zip(values, objects, strict=True) if metric_ids else ():
        columns = slice(None) if item.frames == frames else [indices[name] for name in item.frames]
        object_values[:, columns] = [item.by_frame[key] for key in metric_ids]
    return FrameCurves(frames, dict(zip(metric_ids, average_rows(values), strict=True)))


def merge_frame_lists(frame_lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the union of `frame_lists`, in temporal order."""
    frames = {frame for frame_list in set(frame_lists) for frame in frame_list}
    longest = max(frame_lists, key=len, default=())
    if len(longest) == len(frames):
        return longest
    from natsort import natsorted

    return tuple(natsorted(frames))


def average_runs(method: str, runs: Sequence[MethodScores]) -> MethodScores:
    """Return the mean of `runs` on the same truth, for each frame, object and sequence.

    States have no mean, so pass `runs` on to `ScoreMatrices` too.
    """
    if len(runs) == 1:
        return replace(runs[0], method=method)
    sequences = map(_average_sequences, zip(*(run.sequences for run in runs), strict=True))
    metrics = tuple(_get_common_keys([run.metrics for run in runs]))
    return replace(runs[0], method=method, metrics=metrics, sequences=tuple(sequences))


def _average_sequences(runs: Sequence[SequenceScores]) -> SequenceScores:
    runs_by_object = group_by_key(
        ((item.group, item.id), item) for run in runs for item in run.objects
    )
    objects = tuple(map(_average_objects, runs_by_object.values()))
    scores = _average_scores([run.scores for run in runs])
    return replace(runs[0], scores=scores, objects=objects, states={})


def _average_objects(runs: Sequence[ObjectScores]) -> ObjectScores:
    # Under some protocols, an object's first scored frame depends on the estimate.
    frames, by_frame = average_curves(runs)
    return replace(
        max(runs, key=lambda run: run.frame_count),
        scores=_average_scores([run.scores for run in runs]),
        frames=frames,
        by_frame=by_frame,
        proposal=None,
    )


def _average_scores(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {key: compute_mean([run[key] for run in runs]) for key in _get_common_keys(runs)}


def _get_common_keys(collections: Sequence[Collection[str]]) -> list[str]:
    """Return the metric ids that all `collections` have. A cached run may have additional ones."""
    return [key for key in collections[0] if all(key in keys for keys in collections)]
