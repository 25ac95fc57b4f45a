"""Predicts each input's weight in each frame, and computes the weighted vote.

The same network scores every input, relative to the other inputs on the same video, so the result
depends on neither the names nor the order of the inputs.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from vosboard.fusion.consensus.input_features import FEATURE_NAMES, InputFeatures
from vosboard.fusion.consensus.mlp import MLP
from vosboard.fusion.imaging import BoolImage, Box, FloatImage
from vosboard.masks.mask import Labels

_TEMPORAL_SIGMAS = (2, 25)  # in frames: for brief failures, and for an input's overall quality
# These are informative as absolute values too, and not only relative to the other inputs.
_ABSOLUTE_FEATURES = [FEATURE_NAMES.index(name) for name in ("edge_outside", "edge_inside")]
_MIN_DISAGREEMENT_VOTE = 0.02
_MIN_CORE_FRACTION = 0.9


class VoteParameters(NamedTuple):
    """For one object in one frame: a pixel's logit is gain · (weighted vote - threshold)."""

    weights: FloatImage
    """(inputs,), summing to 1."""
    threshold: np.float32
    gain: np.float32


class WeightedVote(NamedTuple):
    """The vote on one object in one frame. The images cover `box`, which holds every vote."""

    object_id: int
    box: Box
    parameters: VoteParameters
    weighted: FloatImage
    """The sum of the weights of the inputs that include each pixel."""
    unweighted: FloatImage
    """The same, with equal weights for the inputs whose mask of the object is not empty."""
    sharpened: FloatImage
    """The same, with the weights cubed and renormalized."""
    logits: FloatImage

    @property
    def disagreement_mask(self) -> BoolImage:
        """The pixels whose vote is neither negligible nor unanimous."""
        return (self.weighted > _MIN_DISAGREEMENT_VOTE) & (self.unweighted < 1)

    @property
    def core_mask(self) -> BoolImage:
        """The pixels whose weighted vote is close to the maximum."""
        return np.asarray(self.weighted > _MIN_CORE_FRACTION * self.weighted.max())


def compute_weighted_vote(
    masks: Sequence[Labels | None], object_id: int, box: Box, parameters: VoteParameters
) -> WeightedVote:
    """Compute the vote on `object_id` within `box`. A mask is None if its input lacks the frame."""
    weights = parameters.weights[[mask is not None for mask in masks]]
    votes = np.stack([mask[box.slices] == object_id for mask in masks if mask is not None])
    weighted = np.einsum("i,iyx->yx", weights, votes)
    sharpened = np.einsum("i,iyx->yx", weights**3 / np.sum(weights**3), votes)
    unweighted = votes.sum(axis=0, dtype=np.float32)
    unweighted /= max(int(votes.any(axis=(1, 2)).sum()), 1)
    logits = parameters.gain * (weighted - parameters.threshold)
    return WeightedVote(object_id, box, parameters, weighted, unweighted, sharpened, logits)


def predict_vote_parameters(
    features: InputFeatures, frame_indices: Iterable[int], network: MLP
) -> dict[int, VoteParameters]:
    """Return the parameters by frame index. `features` has one row for each of `frame_indices`.

    A frame's threshold and gain are the weighted means of those that its inputs predict.
    """
    outputs = network(build_weighting_features(features))
    weights, thresholds, gains = activate_outputs(outputs, features.has_frame)
    rows = zip(weights, (weights * thresholds).sum(1), (weights * gains).sum(1), strict=True)
    return dict(zip(frame_indices, map(VoteParameters._make, rows), strict=True))


def activate_outputs(
    outputs: FloatImage, has_frame: BoolImage
) -> tuple[FloatImage, FloatImage, FloatImage]:
    """Map (frames, inputs, 3) outputs to weights, thresholds and gains, each (frames, inputs)."""
    scores, thresholds, gains = outputs.transpose(2, 0, 1)
    weights = softmax(np.where(has_frame, scores, -np.inf), axis=1).astype(np.float32)
    return weights, 0.5 + 0.5 * np.tanh(thresholds), 8 * np.exp(np.tanh(gains))


def build_weighting_features(features: InputFeatures) -> FloatImage:
    """Return the weighting network's (frames, inputs, features), with 0 for undefined values.

    The trained weights depend on the order of the features.
    """
    has_object = features.intersections.diagonal(axis1=1, axis2=2) > 0
    agreement = _measure_agreement(features)
    agreement[~has_object] = np.nan
    values = np.concatenate([features.quality, agreement], axis=2)
    means = np.nansum(values, axis=1) / np.maximum((~np.isnan(values)).sum(axis=1), 1)
    frame_features = np.concatenate(
        [
            np.clip(values - means[:, None], -2, 2),
            agreement,
            features.quality[..., _ABSOLUTE_FEATURES],
            np.where(features.has_frame, ~has_object, np.nan)[..., None],
        ],
        axis=2,
        dtype=np.float32,
    )
    input_counts = features.has_frame.sum(axis=1, keepdims=True)
    count_features = np.broadcast_arrays(
        has_object, 1 / input_counts, has_object.sum(axis=1, keepdims=True) / input_counts
    )
    return np.concatenate(
        [
            np.nan_to_num(frame_features),
            *(_smooth_over_time(frame_features, sigma) for sigma in _TEMPORAL_SIGMAS),
            np.stack(count_features, axis=2),
        ],
        axis=2,
        dtype=np.float32,
    )


def _measure_agreement(features: InputFeatures) -> FloatImage:
    """Return (frames, inputs, 6): each input's log distances to the other nonempty masks."""
    intersections, boundary_overlaps = features.intersections, features.boundary_overlaps
    areas = intersections.diagonal(axis1=1, axis2=2)
    row_areas, column_areas = np.maximum(areas[:, :, None], 1), np.maximum(areas[:, None, :], 1)
    is_peer = (areas[:, None, :] > 0) & ~np.eye(areas.shape[1], dtype=np.bool_)
    weights = is_peer / np.maximum(is_peer.sum(axis=2, keepdims=True, dtype=np.float32), 1)
    iou = is_peer * intersections / (row_areas + column_areas - intersections)
    similarities = iou, intersections / row_areas, intersections / column_areas, boundary_overlaps
    means = [(weights * similarity).sum(axis=2) for similarity in similarities]
    # The nearest peer distinguishes an independent input from one of several correlated inputs.
    maxima = [iou.max(axis=2), (is_peer * boundary_overlaps).max(axis=2)]
    return np.asarray(np.log(1.02 - np.stack(means + maxima, axis=2)), np.float32)


def _smooth_over_time(values: FloatImage, sigma: int) -> FloatImage:
    """Apply a Gaussian filter along the first axis, ignoring NaN."""
    radius = min(3 * sigma, len(values))
    sums, weights = (
        gaussian_filter1d(array, sigma, axis=0, mode="constant", radius=radius)
        for array in (np.nan_to_num(values), (~np.isnan(values)).astype(np.float32))
    )
    return np.asarray(sums / np.maximum(weights, 1e-6), np.float32)
