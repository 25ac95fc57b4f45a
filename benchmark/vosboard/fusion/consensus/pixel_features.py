"""Features of the pixels that the inputs disagree on, for the classifier and the refiner.

The classifier corrects the vote on each downsampled pixel independently. The refiner then sees
its logits around a pixel, with the inputs' boundaries and the colors at full resolution.
The trained weights depend on the order in which the features are yielded.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from vosboard.fusion.consensus.frame_cache import FrameCache
from vosboard.fusion.consensus.input_features import compute_residual_motion
from vosboard.fusion.consensus.mlp import MLP
from vosboard.fusion.consensus.weighting import WeightedVote
from vosboard.fusion.imaging import (
    COLOR_TOLERANCE,
    BoolImage,
    Box,
    ColorHistogram,
    FloatImage,
    Indices,
    blur_image,
    compute_color_log_odds,
    compute_distances,
    compute_gradient_magnitude,
    compute_ring_means,
    convert_to_lab,
    create_ring_offsets,
    dilate_mask,
    quantize_colors,
)
from vosboard.jit import kernel
from vosboard.masks.mask import Rgb

TEMPORAL_RADIUS = 8
"""The number of frames before and after a pixel that its features depend on."""

type Features = Iterator[FloatImage]
"""One (points,) array per feature."""

_LAG_GROUPS = ((1,), (2, 3), (4, 5, 6, 7, 8))  # in frames
_COLOR_OFFSETS = create_ring_offsets((2, 4, 9, 24), 16)
_MOTION_OFFSETS = create_ring_offsets((4, 10, 24), 12)
_TRAJECTORY_OFFSETS = create_ring_offsets((1.8,), 6)
_TRAJECTORY_OFFSETS[0, 0] = 0


class NeighborVote(NamedTuple):
    """The part of one frame's `WeightedVote` that the features of nearby frames need."""

    box: Box
    weighted: FloatImage
    voted_colors: ColorHistogram
    """The colors where the vote is confidently foreground, and confidently background."""
    agreed_colors: ColorHistogram
    """The colors in the core and where no input votes, so excluding every disagreement."""


@dataclass(frozen=True)
class PixelSet(ABC):
    """Pixels of one object in one frame, whose logits a network corrects."""

    vote: WeightedVote
    logits: FloatImage
    """The logits over `vote.box`, before the correction."""
    points: Indices
    """(points, 2): the row and column of each pixel within `vote.box`."""

    @property
    def pixel_indices(self) -> tuple[Indices, Indices]:
        """`points` as an index into an image that covers `vote.box`."""
        return self.points[:, 0], self.points[:, 1]

    def predict_logits(self, network: MLP) -> FloatImage:
        """Return `logits`, with the output of `network` added at `points`."""
        logits = self.logits.copy()
        if len(self.points):
            logits[self.pixel_indices] += network(self.compute_features())[:, 0]
        return logits

    def compute_features(self) -> FloatImage:
        """Return the network's input, as (points, features)."""
        return np.array(list(self._iterate_features()), np.float32).T

    @abstractmethod
    def _iterate_features(self) -> Features: ...

    def _iterate_vote_features(self) -> Features:
        """Yield the votes, then their variance, the weights' concentration and the threshold."""
        vote, (weights, threshold, _) = self.vote, self.vote.parameters
        for image in (vote.weighted, vote.unweighted, vote.sharpened, vote.logits):
            yield image[self.pixel_indices]
        variance = np.sum(vote.weighted * (1 - vote.weighted)) / (vote.weighted.sum() + 1)
        for value in (np.log(variance + 0.005), np.sum(weights**2), threshold):
            yield np.full(len(self.points), value, np.float32)

    def _sample_blurred(self, image: FloatImage, *sigmas: float) -> Features:
        """Yield `image` at `points`, after a blur with each of `sigmas`."""
        return (blur_image(image, sigma)[self.pixel_indices] for sigma in sigmas)


@dataclass(frozen=True)
class DisagreementRegion(PixelSet):
    """The pixel classifier's input. Coordinates and distances are in downsampled pixels."""

    cache: FrameCache
    frame_index: int
    neighbor_votes: Mapping[int, NeighborVote]
    """By frame index, for the frames within `TEMPORAL_RADIUS` that have the object."""

    @cached_property
    def frame_points(self) -> Indices:
        """`points` in the coordinates of the frame."""
        return self.points + np.array([self.vote.box.top, self.vote.box.left], np.int32)

    @cached_property
    def color_logits(self) -> FloatImage:
        """For each color code, the log-likelihood ratio of object to background."""
        return compute_color_log_odds([vote.voted_colors for vote in self.neighbor_votes.values()])

    def _iterate_features(self) -> Features:
        probability = expit(self.logits)
        lab_image = self.cache.get_lab_image(self.frame_index)
        lab_crop = lab_image[self.vote.box.slices]
        yield from self._iterate_vote_features()
        yield from self._iterate_shape_features(probability)
        yield from self._iterate_color_features()
        yield from self._compare_neighbors(lab_image, probability, _COLOR_OFFSETS, COLOR_TOLERANCE)
        edges = np.log1p(compute_gradient_magnitude(lab_crop))
        yield edges[self.pixel_indices] - blur_image(edges, 3)[self.pixel_indices]
        yield from self._iterate_geodesic_features(lab_crop, probability)
        yield from self._iterate_motion_features(probability)
        yield from self._iterate_trajectory_features()

    def _iterate_shape_features(self, probability: FloatImage) -> Features:
        """Yield the blurred votes, and the signed distances to the object, union and core."""
        vote = self.vote
        yield from self._sample_blurred(probability, 1, 2, 4, 10)
        yield from self._sample_blurred(vote.weighted, 1.2, 4)
        yield from self._sample_blurred(vote.weighted * (1 - vote.weighted), 1.2, 4)
        distances = self._compute_signed_distances(probability > 0.5)
        yield np.arcsinh(distances)
        yield np.arcsinh(10 * distances / np.sqrt(probability.sum() + 1))
        yield np.arcsinh(self._compute_signed_distances(vote.unweighted > 0))
        yield np.arcsinh(self._compute_signed_distances(vote.core_mask))

    def _compute_signed_distances(self, mask: BoolImage) -> FloatImage:
        """Return each point's distance to the boundary of `mask`, negative outside it."""
        inside, outside = (
            np.minimum(compute_distances(target)[self.pixel_indices], 200)
            for target in (~mask, mask)
        )
        return np.asarray(inside - outside, np.float32)

    def _average_over_disagreement(self, image: FloatImage) -> FloatImage:
        """Return the mean of `image` over the disagreement pixels around each point.

        A false positive region is wrong throughout, and its mean is less noisy than one pixel.
        """
        weights, indices = self.vote.disagreement_mask.astype(np.float32) + 0.01, self.pixel_indices
        return blur_image(image * weights, 6)[indices] / blur_image(weights, 6)[indices]

    def _iterate_color_features(self) -> Features:
        """Yield the predictions of the two color models, at each point and around it."""
        codes = quantize_colors(self.cache.get_image(self.frame_index)[self.vote.box.slices])
        agreed_colors = [vote.agreed_colors for vote in self.neighbor_votes.values()]
        for color_logits in (self.color_logits, compute_color_log_odds(agreed_colors)):
            probability = expit(color_logits).take(codes)
            yield color_logits[codes[self.pixel_indices]]
            yield from self._sample_blurred(probability, 1, 4)
        yield self._average_over_disagreement(probability)  # of the agreed colors only

    def _compare_neighbors(
        self, guide: FloatImage, probability: FloatImage, offsets: Indices, tolerance: float
    ) -> Features:
        """Compare each point with its neighbors at `offsets`. `guide` covers the frame."""
        origin, points = (self.vote.box.top, self.vote.box.left), self.frame_points
        references = guide[tuple(points.T)]
        return _iterate_similarity_features(
            compute_ring_means(guide, probability, origin, points, references, offsets, tolerance)
        )

    def _iterate_geodesic_features(self, lab_crop: FloatImage, probability: FloatImage) -> Features:
        """Yield the geodesic color distances to confident foreground and confident background."""
        blurred = cv2.GaussianBlur(lab_crop, (3, 3), 0.6)
        x_costs, y_costs = (
            np.sqrt(np.einsum("yxc,yxc->yx", difference, difference) + 0.25)
            for difference in (np.diff(blurred, axis=1), np.diff(blurred, axis=0))
        )
        smoothed = blur_image(probability, 2)
        for seeds in (smoothed > 0.85 * smoothed.max(), smoothed < 0.08):
            distances = np.where(seeds, np.float32(0), np.float32(2000))
            propagate_distances(distances, x_costs, y_costs)
            yield np.log(distances[self.pixel_indices] + 5)

    def _iterate_motion_features(self, probability: FloatImage) -> Features:
        """Yield the votes on neighbors with similar flow, and the residual motion."""
        cache, frame_index, vote = self.cache, self.frame_index, self.vote
        velocity = np.zeros((*cache.shape, 3), np.float32)  # a guide image has 3 channels
        neighborhood = vote.box.expand(int(np.abs(_MOTION_OFFSETS).max()), cache.shape).slices
        directions = [step for step in (-1, 1) if frame_index + step in cache.frame_indices]
        for direction in directions:
            flow = cache.get_flow(frame_index, frame_index + direction)[neighborhood]
            velocity[neighborhood][..., :2] += flow * (direction / len(directions))
        velocity_crop = velocity[vote.box.slices]
        tolerance = 0.2 + 0.4 * float(np.linalg.norm(cv2.meanStdDev(velocity_crop)[1]))
        yield from self._compare_neighbors(velocity, probability, _MOTION_OFFSETS, tolerance)

        residual = compute_residual_motion(velocity_crop, ~dilate_mask(vote.unweighted > 0, 4))
        yield residual[self.pixel_indices]
        yield self._average_over_disagreement(residual)
        core_residual = residual[vote.core_mask]
        yield np.full(len(self.points), core_residual.sum() / (core_residual.size + 1), np.float32)

    def _iterate_trajectory_features(self) -> Features:
        """Yield the votes and color similarities along each point's trajectory, by lag group."""
        prior = 0.02 * self.vote.weighted[self.pixel_indices]
        trajectories = self._sample_trajectories(-1), self._sample_trajectories(1)
        for lags in _LAG_GROUPS:
            means = [samples[[lag - 1 for lag in lags]].mean(axis=0) for samples in trajectories]
            votes, similarity, product = means[0] + means[1]
            directional_votes = [(mean[2] + prior) / (mean[1] + 0.02) for mean in means]
            yield (product + prior) / (similarity + 0.02)
            yield votes / 2
            yield similarity / 2
            yield np.minimum(*directional_votes)
            yield np.maximum(*directional_votes)

    def _sample_trajectories(self, direction: int) -> FloatImage:
        """Advect the points along the flow, forward in time if `direction` is 1, or backward.

        Return (TEMPORAL_RADIUS, 3, points): at each lag, the means of the vote, of the color
        similarity and of their product around each point.
        """
        cache, frame_index, points = self.cache, self.frame_index, self.frame_points
        colors = cache.get_lab_image(frame_index)[tuple(points.T)]
        samples = np.zeros((TEMPORAL_RADIUS, 3, len(points)), np.float32)
        samples[:, 0] = self.vote.weighted[self.pixel_indices]
        coordinates, limits = points.astype(np.float32), np.array(cache.shape, np.float32) - 1
        for lag in range(TEMPORAL_RADIUS):
            if frame_index + direction not in cache.frame_indices:
                break
            flow = cache.get_flow(frame_index, frame_index + direction).reshape(-1, 2)
            coordinates += flow.take(points[:, 0] * cache.shape[1] + points[:, 1], axis=0)[:, ::-1]
            points = np.rint(np.clip(coordinates, 0, limits)).astype(np.int32)
            frame_index += direction
            if (vote := self.neighbor_votes.get(frame_index)) is not None:
                guide, origin = cache.get_lab_image(frame_index), (vote.box.top, vote.box.left)
                samples[lag] = compute_ring_means(
                    guide,
                    vote.weighted,
                    origin,
                    points,
                    colors,
                    _TRAJECTORY_OFFSETS,
                    COLOR_TOLERANCE,
                )[..., 0]
        return samples


@dataclass(frozen=True)
class BoundaryRegion(PixelSet):
    """The boundary refiner's input, at full resolution. The images cover `vote.box`."""

    source: DisagreementRegion
    image: Rgb
    upsampled_vote: FloatImage
    """The weighted vote of `source`, interpolated to full resolution."""

    def _iterate_features(self) -> Features:
        stride, indices = self.source.cache.downsampler.stride, self.pixel_indices
        scale = max(stride / 2, 1)  # the refiner was trained at strides 1 and 2
        probability, votes = expit(self.logits), self.vote.weighted
        yield np.full(len(self.points), stride > 1, np.float32)
        yield self.logits[indices]
        yield self.upsampled_vote[indices]
        yield from self._iterate_vote_features()
        for sigma in (1, 2, 6):
            yield blur_image(probability, sigma * scale)[indices]
            yield blur_image(votes, sigma * scale)[indices]

        color_probability = expit(self.source.color_logits).take(quantize_colors(self.image))
        yield from self._sample_blurred(color_probability, 0.7 * scale, 2 * scale, 6 * scale)

        guide, all_offsets = (
            convert_to_lab(self.image),
            create_ring_offsets([1.5 * scale, 3 * scale, 6 * scale], 12),
        )
        for values, offsets in ((probability, all_offsets), (votes, all_offsets[1:2])):
            yield from _iterate_similarity_features(
                compute_ring_means(
                    guide, values, (0, 0), self.points, guide[indices], offsets, COLOR_TOLERANCE
                )
            )


def _iterate_similarity_features(ring_means: FloatImage) -> Features:
    """Yield two measures per ring of how much more a point resembles foreground than background.

    `ring_means` is (3, points, rings): the means of probability, similarity and their product.
    """
    for probability, similarity, product in ring_means.transpose(2, 0, 1):
        yield (product + 0.01 * probability) / (similarity + 0.01) - probability
        foreground = (product + 0.02 * similarity) / (probability + 0.02)
        background = (similarity - product + 0.02 * similarity) / (1.02 - probability)
        yield np.log((foreground + 0.01) / (background + 0.01))


@kernel
def propagate_distances(distances: FloatImage, x_costs: FloatImage, y_costs: FloatImage) -> None:
    """Approximate a geodesic distance transform of (height, width) `distances`, in place.

    `x_costs` (height, width - 1) and `y_costs` (height - 1, width) are the costs of the edges
    between adjacent pixels. The four raster scans alternate between forward and backward.
    """
    height, width = distances.shape
    for _ in range(4):
        for y in range(height):
            if y > 0:
                for x in range(width):
                    distances[y, x] = min(distances[y, x], distances[y - 1, x] + y_costs[y - 1, x])
            for x in range(1, width):
                distances[y, x] = min(distances[y, x], distances[y, x - 1] + x_costs[y, x - 1])
        distances = distances[::-1, ::-1]
        x_costs, y_costs = x_costs[::-1, ::-1], y_costs[::-1, ::-1]
