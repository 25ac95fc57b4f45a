"""The majority vote (equation 1 of the aggregation paper), and choosing among objects by pixel."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vosboard.fusion.imaging import BoolImage, Box, FloatImage, create_empty_labels
from vosboard.fusion.video import Video, Window, drop_missing, split_video
from vosboard.masks.mask import Labels, Shape

type Votes = Sequence[BoolImage | None]
"""Each input's mask of one object, or None for an input that lacks the frame."""

_WINDOW_LENGTH = 32


def compute_majority(masks: Sequence[Labels], shape: Shape) -> Labels:
    """Return each pixel's id if strictly more than half of `masks` agree on it, and else 0."""
    # The Boyer-Moore algorithm finds the only candidate in one pass, for any number of ids.
    candidates = np.zeros(shape, np.result_type(np.uint8, *masks))
    margins, vote_counts = np.zeros((2, *shape), np.int16)
    for mask in masks:
        np.copyto(candidates, mask, where=margins == 0)
        is_match = mask == candidates
        margins += is_match
        margins -= ~is_match
    for mask in masks:
        vote_counts += mask == candidates
    candidates *= vote_counts > len(masks) // 2
    return candidates


def get_votes(masks: Sequence[Labels | None], object_id: int, box: Box) -> Votes:
    """Return the pixels of `box` that each of `masks` assigns to `object_id`."""
    return [None if mask is None else mask[box.slices] == object_id for mask in masks]


def compute_vote_fraction(votes: Votes) -> FloatImage:
    """Return the fraction of the inputs that vote for each pixel, among those with the frame."""
    return np.asarray(np.mean(drop_missing(votes), 0, np.float32))


class MajorityVote:
    """Labels each frame independently, so it has no features and no model."""

    def split_video(self, video: Video, frames_per_worker: int) -> list[Window]:
        return split_video(video, _WINDOW_LENGTH)

    def extract_features(self, window: Window) -> None:
        """Return no features."""

    def fit_model(self, features: Sequence[None]) -> None:
        """Return no model."""

    def label_window(self, window: Window, model: None) -> Iterator[Labels]:
        for index in window.frame_indices:
            yield compute_majority(drop_missing(window.read_masks(index)), window.video.shape)


class LabelAssigner:
    """Assigns each pixel to its most probable object, unless the background is as probable.

    The background's probability is 1 minus the sum of the objects'. So where the inputs are split
    between two objects, one of them gets the pixel, and no gap appears.
    """

    def __init__(self, shape: Shape, object_ids: Iterable[int]) -> None:
        self._labels = create_empty_labels(shape, object_ids)
        self._maxima, self._sums = np.zeros((2, *shape), np.float32)

    def add_object(self, object_id: int, box: Box, probabilities: FloatImage) -> None:
        """Add an object's `probabilities` within `box`. They are 0 outside it."""
        maxima = self._maxima[box.slices]
        np.copyto(self._labels[box.slices], object_id, "unsafe", where=probabilities > maxima)
        np.maximum(maxima, probabilities, out=maxima)
        self._sums[box.slices] += probabilities

    def compute_labels(self) -> Labels:
        self._labels *= self._maxima + self._sums > 1
        return self._labels
