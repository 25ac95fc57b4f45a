"""Where J is lost: under which conditions, in which frames, and against another method."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import isnan

import numpy as np

from vosboard.analysis.matrices import nan_to_none
from vosboard.analysis.tables import Column, Row, Table, Value, create_columns, create_score_columns
from vosboard.datasets.model import Truth
from vosboard.errors import VosboardError
from vosboard.metrics.base import FloatArray
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.metrics.error_analysis import (
    CAUSES,
    CONDITION_METRIC_IDS,
    OTHER_ESTIMATE,
    OTHER_TRUTH,
)
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores

EXPLAINED_METRIC_IDS = ("j", *CAUSES)
EXTRA_SERIES_IDS = (OTHER_TRUTH, OTHER_ESTIMATE, *CONDITION_METRIC_IDS.values())
"""The hidden per-frame values that this module reads from `ObjectScores.by_frame`."""

_J = BUILTIN_METRICS["j"]
_MIN_FRACTION_OF_PEAK = 0.25
_MAX_GAP_FRACTION = 0.1


def create_condition_table(methods: Sequence[MethodScores]) -> Table:
    """Return J and its causes under each condition, pooled over all objects' frames."""
    rows: list[Row] = []
    for scores in methods:
        sums = np.zeros((len(CONDITION_METRIC_IDS), len(EXPLAINED_METRIC_IDS)))
        counts = np.zeros(len(CONDITION_METRIC_IDS), int)
        for item in (item for sequence in scores.sequences for item in sequence.objects):
            values = np.column_stack([item.by_frame[key] for key in EXPLAINED_METRIC_IDS])
            is_selected = np.array(
                [item.by_frame[key] > 0 for key in CONDITION_METRIC_IDS.values()]
            )
            is_selected &= ~np.isnan(item.by_frame["j"])
            sums += is_selected @ np.nan_to_num(values)
            counts += is_selected.sum(axis=1)
        rows += [
            {"method": scores.method, "condition": condition, "frames": count}
            | {
                key: total / count if count else None
                for key, total in zip(EXPLAINED_METRIC_IDS, totals, strict=True)
            }
            for condition, count, totals in zip(
                CONDITION_METRIC_IDS, counts.tolist(), sums.tolist(), strict=True
            )
        ]
    score_columns = create_score_columns(BUILTIN_METRICS[key] for key in EXPLAINED_METRIC_IDS)
    return Table(
        [*create_columns("index", "method", "condition"), Column("frames"), *score_columns], rows
    )


def create_failure_table(
    methods: Sequence[MethodScores], truths: Mapping[str, Truth], max_per_method: int | None = None
) -> Table:
    """Return each segment of frames in which one cause lowers one object's J, the costliest first.

    Its `cost` is how much higher the method's J over the dataset would be without it.
    """
    rows: list[Row] = []
    for scores in methods:
        failures = sorted(
            _iterate_failures(scores, truths), key=lambda row: -float(row["cost"] or 0)
        )
        rows += failures[:max_per_method]
    group_keys = ["group"] if any(scores.groups for scores in methods) else []
    columns = [
        *create_columns("index", "method", "sequence", "object", *group_keys, "first"),
        *create_columns("value", "last", "frames"),
        Column("cause", "index"),
        Column("other", label="With"),
        Column("j", "score", _J),
        Column("cost", metric=_J),
    ]
    return Table(columns, rows)


def create_gap_table(methods: Sequence[MethodScores]) -> Table:
    """Split the first method's lead in J over each other one by cause, the largest gain first.

    `sequence` is the one that contributes most to a cause's gain, and `sequence_gain` its part.
    """
    first, *others = methods
    if not others:
        raise VosboardError(
            "A gap is between two methods. Give a second one's masks.", code="too_few_methods"
        )
    rows: list[Row] = []
    first_losses = _sum_losses_by_sequence(first)
    for other in others:
        other_losses = _sum_losses_by_sequence(other)
        gains = {cause: other.scores[cause] - first.scores[cause] for cause in CAUSES}
        for cause, gain in sorted(gains.items(), key=lambda item: -item[1]):
            parts = {
                name: other_losses[name][cause] - loss[cause] for name, loss in first_losses.items()
            }
            name = (max if gain > 0 else min)(parts, key=parts.__getitem__)
            rows.append(
                {
                    "method": first.method,
                    "against": other.method,
                    "cause": cause,
                    "gain": nan_to_none(gain),
                    "sequence": name if gain else None,
                    "sequence_gain": parts[name] if gain else None,
                }
            )
    columns = [
        *create_columns("index", "method", "against", "cause"),
        Column("gain", metric=_J),
        Column("sequence", "index"),
        Column("sequence_gain", metric=_J, label="Gain there"),
    ]
    return Table(columns, rows)


def find_segments(losses: FloatArray) -> list[slice]:
    """Return where `losses` is at least a quarter of its peak. A short gap doesn't end a segment.

    >>> find_segments(np.array([0.1, 0.9, 0.8, 0.0, 0.0, 0.5]))
    [slice(1, 3, None), slice(5, 6, None)]
    """
    if not losses.any():
        return []
    is_high = losses >= _MIN_FRACTION_OF_PEAK * losses.max()
    segments: list[slice] = []
    for start, stop in (
        np.flatnonzero(np.diff(is_high, prepend=0, append=0)).reshape(-1, 2).tolist()
    ):
        while segments and start - segments[-1].stop <= _MAX_GAP_FRACTION * (
            stop - segments[-1].start
        ):
            start = segments.pop().start
        segments.append(slice(start, stop))
    return segments


def _iterate_failures(scores: MethodScores, truths: Mapping[str, Truth]) -> Iterator[Row]:
    for sequence, item, weight in _iterate_weighted_objects(scores):
        j, truth = item.by_frame["j"], truths[sequence.name]
        extra_zeros = truth.get_object(truth.get_object_id(item.id)).extra_zeros
        frame_weight = weight / int(np.count_nonzero(~np.isnan(j)) + extra_zeros)
        for cause in CAUSES:
            losses = np.nan_to_num(item.by_frame[cause])
            for segment in find_segments(losses):
                yield {
                    "method": scores.method,
                    "sequence": sequence.name,
                    "object": item.id,
                    **({"group": item.group} if scores.groups else {}),
                    "first": item.frames[segment.start],
                    "last": item.frames[segment.stop - 1],
                    "frames": segment.stop - segment.start,
                    "cause": cause,
                    "other": (
                        _find_confused_object(item, segment, sequence, truth)
                        if cause == "confused"
                        else None
                    ),
                    "j": float(np.nanmean(j[segment])),
                    "cost": float(losses[segment].sum()) * frame_weight,
                }


def _sum_losses_by_sequence(scores: MethodScores) -> dict[str, dict[str, float]]:
    """Return how much of the dataset's J each sequence loses to each cause."""
    losses = {sequence.name: dict.fromkeys(CAUSES, 0.0) for sequence in scores.sequences}
    for sequence, item, weight in _iterate_weighted_objects(scores):
        for cause in CAUSES:
            losses[sequence.name][cause] += weight * item.scores[cause]
    return losses


def _iterate_weighted_objects(
    scores: MethodScores,
) -> Iterator[tuple[SequenceScores, ObjectScores, float]]:
    """Yield each object that has a J, with its weight in the dataset's J. The weights sum to 1."""
    is_stratified = len(scores.get_strata(scores.metric_set["j"])) > 1
    objects = [
        (sequence, item, item.group if is_stratified else None)
        for sequence in scores.sequences
        for item in sequence.objects
        if not isnan(item.scores["j"])
    ]
    sizes = Counter(stratum for _, _, stratum in objects)
    for sequence, item, stratum in objects:
        yield sequence, item, 1 / (len(sizes) * sizes[stratum])


def _find_confused_object(
    scores: ObjectScores, segment: slice, sequence: SequenceScores, truth: Truth
) -> Value:
    """Return the name of the object that accounts for the most confusion in `segment`."""
    peers = [item for item in sequence.objects if item.group == scores.group]
    names_by_proposal = {item.proposal: item.id for item in peers if item.proposal}
    names_by_match = {item.matched: item.id for item in peers}
    losses: dict[Value, float] = {}
    keys = "confused", OTHER_TRUTH, OTHER_ESTIMATE
    for loss, true_id, predicted_id in zip(
        *(scores.by_frame[key][segment].tolist() for key in keys), strict=True
    ):
        if not loss > 0:
            continue
        if isnan(true_id) and names_by_proposal:
            name = names_by_proposal.get(int(predicted_id), f"proposal {predicted_id:.0f}")
        else:
            name = truth.get_object(int(predicted_id if isnan(true_id) else true_id)).name
            name = names_by_match.get(name, name)
        losses[name] = losses.get(name, 0) + loss
    return max(losses, key=losses.__getitem__)
