"""Why J is below 1: the cause of each wrong pixel, and the conditions of the object in each frame.

A wrong pixel has the first of seven causes that applies to it. The wrong pixels of a frame share
its 1 - J equally, so the causes sum to 1 - J exactly, however the protocol defines J. Conditions
depend on the truth alone.
"""

from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np

from vosboard.masks.mask import Mask
from vosboard.masks.rle import Runs, compute_area, compute_intersection_area, intersect_runs
from vosboard.metrics.base import FloatArray, Metric, Pair, Series
from vosboard.metrics.boundary import get_davis_radius
from vosboard.metrics.geometry import BoxIndex, count_connected_pixels, subtract_dilated
from vosboard.metrics.region import jaccard

CAUSES = {
    "edge": "the outline is off by a few pixels",
    "confused": "one object is taken for another",
    "ghost": "it is predicted while it is absent",
    "spill": "the mask leaks into the background",
    "stray": "a separate patch is predicted",
    "lost": "it is missed altogether",
    "part": "it is found, but a part is missed",
}
"""The description of each cause by its metric id, in order of precedence."""

OTHER_TRUTH, OTHER_ESTIMATE = "confused_truth", "confused_estimate"
"""Hidden metrics: the id of the true, or else the predicted, object with most confused pixels."""

_SMALL_FRACTION, _LARGE_FRACTION, _FAST_IOU, _RETURNED_FRAME_COUNT = 0.005, 0.1, 0.5, 5

CONDITIONS = {
    "small": f"under {_SMALL_FRACTION:.1%} of the frame",
    "large": f"over {_LARGE_FRACTION:.0%} of the frame",
    "absent": "hidden or out of view",
    "returned": f"{_RETURNED_FRAME_COUNT} frames after an absence",
    "fast": "far from where it just was",
    "touching": "next to another object",
    "quarter_1": "first quarter of its frames",
    "quarter_2": "second quarter",
    "quarter_3": "third quarter",
    "quarter_4": "last quarter",
}
"""The description of each condition, by its id."""

CONDITION_METRIC_IDS = {condition: f"condition_{condition}" for condition in CONDITIONS}
"""For each condition, the id of the hidden metric that is 1 on the frames under it, and else 0."""


class _PixelErrors(NamedTuple):
    """The counts of one object's wrong pixels in one frame."""

    by_cause: dict[str, int]
    by_true_id: dict[int, int]
    """The confused false positives, by the other true object that contains them."""
    by_predicted_id: dict[int, int]
    """The confused false negatives, by the other predicted object that contains them."""


def _get_box_indexes(pair: Pair) -> tuple[BoxIndex, BoxIndex]:
    """Return the indexes of the frame's true objects and of its estimated ones."""
    if BoxIndex not in pair.frame_cache:
        pair.frame_cache[BoxIndex] = BoxIndex(pair.truths), BoxIndex(pair.estimates)
    indexes: tuple[BoxIndex, BoxIndex] = pair.frame_cache[BoxIndex]
    return indexes


def _get_errors(pair: Pair) -> _PixelErrors:
    errors: _PixelErrors | None = pair.cache.get(_PixelErrors)
    if errors is None:
        errors = _classify_errors(pair.truth, pair.estimate, *_get_box_indexes(pair))
        pair.cache[_PixelErrors] = errors
    return errors


def _classify_errors(
    truth: Mask, estimate: Mask, truths: BoxIndex, estimates: BoxIndex
) -> _PixelErrors:
    intersection = intersect_runs(truth.runs, estimate.runs)
    intersection_area = compute_area(intersection)
    false_positives, by_true_id = _subtract_objects(estimate, intersection, truth, truths)
    false_negatives, by_predicted_id = _subtract_objects(truth, intersection, estimate, estimates)

    counts = dict.fromkeys(CAUSES, 0)
    counts["confused"] = sum(by_true_id.values()) + sum(by_predicted_id.values())
    if intersection_area and len(false_positives):
        counts["spill"] = count_connected_pixels(false_positives, intersection, estimate.runs)
    counts["stray" if truth.area else "ghost"] = compute_area(false_positives) - counts["spill"]
    counts["part" if intersection_area else "lost"] = compute_area(false_negatives)
    counts["edge"] = truth.area + estimate.area - 2 * intersection_area - sum(counts.values())
    return _PixelErrors(counts, by_true_id, by_predicted_id)


def _subtract_objects(
    mask: Mask, intersection: Runs, counterpart: Mask, objects: BoxIndex
) -> tuple[Runs, dict[int, int]]:
    """Return the pixels of `mask` that are neither near `intersection` nor in one of `objects`.

    Also return how many pixels each of `objects` removed. `counterpart` is the pair's other mask.
    """
    runs = subtract_dilated(mask.runs, intersection, get_davis_radius(mask.shape))
    pixel_counts = {}
    for object_id, other in objects.find_neighbors(mask) if len(runs) else ():
        if other is not counterpart and (
            pixel_count := compute_intersection_area(runs, other.runs)
        ):
            pixel_counts[object_id] = pixel_count
            runs = subtract_dilated(runs, other.runs, 0)
    return runs, pixel_counts


def _find_confused_id(pair: Pair, is_true_id: bool) -> float:
    """Return the id with most confused pixels, or NaN if that object is on the other side."""
    errors = _get_errors(pair)
    max_count = max([*errors.by_true_id.values(), *errors.by_predicted_id.values()], default=0)
    counts = errors.by_true_id if is_true_id else errors.by_predicted_id
    return next((object_id for object_id, count in counts.items() if count == max_count), nan)


def _create_cause_metrics(cause: str) -> tuple[Metric, Metric]:
    count_id = f"pixel_count_{cause}"

    def compute_lost_j(series: Series) -> FloatArray:
        error_counts = series["pixel_count_wrong"]
        # A benchmark may score 0 on a frame that has no masks at all. The object is lost there.
        fractions = np.full(len(error_counts), float(cause == "lost"))
        np.divide(series[count_id], error_counts, out=fractions, where=error_counts > 0)
        return np.asarray(fractions * (1 - series["j"]))

    return (
        Metric(count_id, measure_pair=lambda pair: _get_errors(pair).by_cause[cause], hidden=True),
        Metric(
            cause,
            cause.capitalize(),
            f"J that an object loses where {CAUSES[cause]}.",
            better="lower",
            from_series=compute_lost_j,
            needs=("j", "pixel_count_wrong", count_id),
            optional=True,
        ),
    )


def _get_area_fraction(truth: Mask) -> float:
    return truth.area / (truth.shape[0] * truth.shape[1])


def _is_fast(pair: Pair) -> bool:
    """Return whether the object hardly overlaps itself in the previous frame, if both show it."""
    previous = (pair.previous_truths or {}).get(pair.true_id)
    if previous is None or not (previous.area and pair.truth.area):
        return False
    return jaccard(previous, pair.truth) < _FAST_IOU


def _is_touching(pair: Pair) -> bool:
    truth, radius = pair.truth, get_davis_radius(pair.truth.shape)
    return truth.area > 0 and any(
        true_id != pair.true_id
        and compute_area(subtract_dilated(truth.runs, other.runs, radius)) < truth.area
        for true_id, other in _get_box_indexes(pair)[0].find_neighbors(truth, radius)
    )


def _select_returned_frames(series: Series) -> FloatArray:
    # The first appearance is not a return.
    return_indices = series.visible_frames[1:][np.diff(series.visible_frames) > 1]
    is_selected = np.zeros(len(series.frame_indices))
    for start in np.searchsorted(series.frame_indices, return_indices):
        is_selected[start : start + _RETURNED_FRAME_COUNT] = 1
    return is_selected * (series["true_area"] > 0)


def _select_quarter(quarter: int, series: Series) -> FloatArray:
    frame_count = len(series.frame_indices) - series.extra_zeros
    quarters: FloatArray = 4.0 * np.arange(len(series.frame_indices)) // frame_count + 1
    return np.where(quarters == quarter, 1.0, 0.0)


_create_hidden_metric = partial(Metric, hidden=True)

METRICS = (
    _create_hidden_metric(
        "pixel_count_wrong", measure_pair=lambda pair: sum(_get_errors(pair).by_cause.values())
    ),
    _create_hidden_metric(OTHER_TRUTH, measure_pair=partial(_find_confused_id, is_true_id=True)),
    _create_hidden_metric(
        OTHER_ESTIMATE, measure_pair=partial(_find_confused_id, is_true_id=False)
    ),
    *(metric for cause in CAUSES for metric in _create_cause_metrics(cause)),
    _create_hidden_metric(
        "condition_small", measure=lambda truth, _: 0 < _get_area_fraction(truth) < _SMALL_FRACTION
    ),
    _create_hidden_metric(
        "condition_large", measure=lambda truth, _: _get_area_fraction(truth) > _LARGE_FRACTION
    ),
    _create_hidden_metric("condition_absent", measure=lambda truth, _: truth.area == 0),
    _create_hidden_metric(
        "condition_returned", from_series=_select_returned_frames, needs=("true_area",)
    ),
    _create_hidden_metric("condition_fast", measure_pair=_is_fast, needs_previous_frame=True),
    _create_hidden_metric("condition_touching", measure_pair=_is_touching),
    *(
        _create_hidden_metric(
            f"condition_quarter_{quarter}", from_series=partial(_select_quarter, quarter)
        )
        for quarter in (1, 2, 3, 4)
    ),
)
