"""Samples training examples: random subsets of a video's inputs, then frames and pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from vosboard.fusion.consensus.fitting.videos import Array, TrainingVideo
from vosboard.fusion.consensus.input_features import (
    MASK_FEATURE_NAMES,
    InputFeatures,
    extract_input_features,
    stack_input_features,
)
from vosboard.fusion.consensus.method import RegionFinder, find_boundary_region
from vosboard.fusion.consensus.mlp import MLP
from vosboard.fusion.consensus.pixel_features import DisagreementRegion, PixelSet
from vosboard.fusion.consensus.weighting import build_weighting_features, predict_vote_parameters
from vosboard.fusion.imaging import find_object_boxes
from vosboard.fusion.video import drop_missing

MAX_INPUT_COUNT = 7
_OBJECT_ID = 1
_VOTE_PIXELS_PER_FRAME = 1024
_EXAMPLE_PIXELS_PER_FRAME = 400
_FRAMES_PER_SUBSET = 6
_UNDERSEGMENTATION_BIASES = (0, 4, 8)  # how strongly a subset prefers inputs that miss parts


class VoteBatch(NamedTuple):
    """Examples for the weighting network, padded to `MAX_INPUT_COUNT` inputs."""

    features: Array
    """(frames, inputs, features)"""
    has_frame: Array
    """(frames, inputs)"""
    histograms: Array
    """(frames, 2**inputs, 2): for each bit pattern of votes, the area of its background pixels
    and of its foreground pixels, divided by the object's area."""


class PixelBatch(NamedTuple):
    """Examples for the pixel classifier or the boundary refiner."""

    features: Array
    """(pixels, features)"""
    logits: Array
    """(pixels,), before the correction."""
    truth: Array
    """(pixels,)"""
    weights: Array
    """(pixels,): about how much J falls if the pixel is misclassified."""


@dataclass(frozen=True)
class VideoSampler:
    """A video with the features and votes of all its inputs, so that any subset is cheap."""

    video: TrainingVideo
    sampling_weight: float
    features: InputFeatures
    votes: Array
    """(frames, inputs + 1, pixels), at sampled pixels. The last input is the truth."""
    areas: Array
    """(frames, pixels): the number of pixels that each sampled pixel represents."""

    @classmethod
    def from_video(
        cls, video: TrainingVideo, sampling_weight: float, rng: Generator
    ) -> VideoSampler:
        """Extract the features, and sample pixels mostly where the inputs and the truth differ."""
        cache = video.create_cache(range(len(video.inputs)))
        stride, features, sampled_votes, areas = cache.downsampler.stride, [], [], []
        for frame_index in range(len(video.images)):
            features.append(extract_input_features(cache, frame_index)[_OBJECT_ID])
            masks = [*cache.get_masks(frame_index), video.truth[frame_index][::stride, ::stride]]
            votes: Array = np.stack([mask.ravel() for mask in drop_missing(masks)])
            vote_counts = votes.sum(axis=0, dtype=np.uint8)
            candidates = np.flatnonzero(vote_counts)
            fractions = vote_counts[candidates] / len(votes)
            indices, pixel_areas = _sample_pixels(fractions, 0.03, _VOTE_PIXELS_PER_FRAME, rng)
            sampled_votes.append(votes[:, candidates[indices]])
            areas.append(pixel_areas)
        stacked_features = stack_input_features(features)
        return cls(
            video, sampling_weight, stacked_features, np.array(sampled_votes), np.array(areas)
        )

    @cached_property
    def undersegmentation(self) -> Array:
        """(inputs,): from -1 for only false positives to 1 for only false negatives."""
        errors = (self.votes[:, -1:].astype(np.int8) - self.votes[:, :-1]) * self.areas[:, None]
        return np.asarray(errors.sum(axis=(0, 2)) / (np.abs(errors).sum(axis=(0, 2)) + 1))

    def sample_inputs(self, rng: Generator) -> tuple[list[int], InputFeatures]:
        """Return two or more input indices, which may repeat, and a copy of their features."""
        video = self.video
        # The real inputs are neural networks, which mostly oversegment. Methods that use colors
        # and edges mostly undersegment, so some subsets are biased toward that error.
        scores = rng.gumbel(size=len(video.inputs))
        scores += rng.choice(_UNDERSEGMENTATION_BIASES) * self.undersegmentation
        group_ends = np.cumsum([len(video.real_inputs), len(video.corrupted_inputs)])
        real, corrupted, correlated = (
            group[np.argsort(-scores[group])]
            for group in np.split(np.arange(len(scores)), group_ends)
        )
        size = int(rng.choice(range(2, MAX_INPUT_COUNT + 1), p=[0.08, 0.27, 0.17, 0.3, 0.1, 0.08]))
        subset = list(correlated[: rng.integers(1, size)]) if rng.random() < 0.3 else []
        remaining_count = size - len(subset)
        corrupted_count = rng.binomial(remaining_count, rng.choice([0, 0.3, 0.7, 1]))
        subset += list(corrupted[: max(corrupted_count, remaining_count - len(real))])
        subset += list(real[: size - len(subset)])
        if size > 2 and rng.random() < (0.3 if len(real) == 1 else 0.04):
            subset[0] = subset[-1]
        return subset, InputFeatures(
            self.features.quality[:, subset],
            self.features.intersections[:, subset][:, :, subset],
            self.features.boundary_overlaps[:, subset][:, :, subset],
            self.features.has_frame[:, subset],
        )


def sample_vote_batches(
    samplers: Sequence[VideoSampler], subset_count: int, rng: Generator
) -> Iterator[VoteBatch]:
    """Yield `_FRAMES_PER_SUBSET` frames from each of up to `subset_count` input subsets."""
    sampling_weights = np.array([sampler.sampling_weight for sampler in samplers])
    for index in rng.choice(
        len(samplers), subset_count, p=sampling_weights / sampling_weights.sum()
    ):
        sampler = samplers[index]
        subset, features = sampler.sample_inputs(rng)
        is_occluded, is_dropped = _apply_dropout(features, rng)
        nonempty_indices = np.flatnonzero(features.intersections.any(axis=(1, 2)))
        if not len(nonempty_indices):
            continue
        rows = rng.integers(len(nonempty_indices), size=_FRAMES_PER_SUBSET)
        frame_indices = nonempty_indices[rows]
        network_inputs = build_weighting_features(features.select_frames(nonempty_indices))[rows]
        votes = sampler.votes[frame_indices][:, subset] & ~is_dropped[frame_indices, :, None]
        truth, areas = sampler.votes[frame_indices, -1], sampler.areas[frame_indices]
        object_areas = np.maximum((truth * areas).sum(axis=1), 0.05 * areas.sum(axis=1))
        patterns = (votes << np.arange(len(subset))[:, None]).sum(axis=1)
        bins = 2 * patterns + (truth & ~is_occluded[frame_indices, None])
        histograms = [
            np.bincount(frame_bins, frame_areas, 2 << MAX_INPUT_COUNT)
            for frame_bins, frame_areas in zip(bins, areas, strict=True)
        ]
        padding = 0, MAX_INPUT_COUNT - len(subset)
        yield VoteBatch(
            np.pad(network_inputs, ((0, 0), padding, (0, 0))),
            np.pad(features.has_frame[frame_indices], ((0, 0), padding)),
            (histograms / object_areas[:, None]).astype(np.float32).reshape(len(rows), -1, 2),
        )


def _apply_dropout(features: InputFeatures, rng: Generator) -> tuple[Array, Array]:
    """Simulate tracking failures and occlusions, by modifying `features` in place.

    Return where the object is occluded, (frames,), and which masks are empty, (frames, inputs).
    """
    frame_count, input_count = features.has_frame.shape
    is_occluded, is_dropped = np.zeros(frame_count, bool), np.zeros_like(features.has_frame)

    def sample_interval() -> slice:
        start = int(rng.integers(-frame_count // 4, frame_count))
        return slice(max(start, 0), max(start + int(rng.integers(frame_count)) + 1, 0))

    for input_index in np.flatnonzero(rng.random(input_count) < 0.06):
        is_dropped[sample_interval(), input_index] = True
    if rng.random() < 0.1:
        is_occluded[sample_interval()] = True
        is_dropped[is_occluded] |= rng.random(input_count) < 0.8
    features.quality[is_dropped] = np.nan
    for matrix in (features.intersections, features.boundary_overlaps):
        matrix[is_dropped[:, :, None] | is_dropped[:, None, :]] = 0
    if rng.random() < 0.1:  # so that the network also works from the mask features alone
        features.quality[..., len(MASK_FEATURE_NAMES) :] = np.nan
    return is_occluded, is_dropped


def sample_pixel_batches(
    samplers: Sequence[VideoSampler],
    subset_count: float,
    rng: Generator,
    weighting_network: MLP,
    classifier: MLP | None = None,
) -> Iterator[PixelBatch]:
    """Yield examples for the classifier or, given a trained `classifier`, for the refiner.

    `subset_count` is the number of input subsets for a video whose sampling weight is 1.
    """
    for sampler in samplers:
        count = max(round(subset_count * sampler.sampling_weight), 1)
        for region in _sample_regions(sampler, weighting_network, count, rng):
            stride, frame_index = region.cache.downsampler.stride, region.frame_index
            truth = sampler.video.truth[frame_index] > 0
            if classifier is None:
                yield _sample_examples(region, truth[::stride, ::stride], rng)
                continue
            window = region.cache.downsampler.window
            image, masks = window.read_frame(frame_index), window.read_masks(frame_index)
            box = find_object_boxes(masks)[_OBJECT_ID]
            boundary = find_boundary_region(region, classifier, image, masks, box)
            if len(boundary.points):
                yield _sample_examples(boundary, truth, rng)


def _sample_regions(
    sampler: VideoSampler, weighting_network: MLP, subset_count: int, rng: Generator
) -> Iterator[DisagreementRegion]:
    """Yield the nonempty regions in three frames of each of `subset_count` input subsets."""
    frame_count, image_cache = len(sampler.video.images), sampler.video.create_cache([])
    for _ in range(subset_count):
        subset, features = sampler.sample_inputs(rng)
        nonempty_indices = np.flatnonzero(features.intersections.any(axis=(1, 2)))
        if not len(nonempty_indices):
            continue
        # Images and flow don't depend on the inputs, so all subsets share their caches.
        cache = sampler.video.create_cache(subset)
        cache.get_image, cache.get_lab_image = image_cache.get_image, image_cache.get_lab_image
        cache.get_flow = image_cache.get_flow
        parameters = predict_vote_parameters(
            features.select_frames(nonempty_indices), nonempty_indices.tolist(), weighting_network
        )
        finder = RegionFinder(cache, {_OBJECT_ID: parameters})
        for frame_index in (rng.integers(frame_count) + np.array([0, 3, 6])) % frame_count:
            region = finder.find_region(int(frame_index), _OBJECT_ID)
            if region is not None and len(region.points):
                yield region


def _sample_examples(region: PixelSet, truth: Array, rng: Generator) -> PixelBatch:
    """Sample pixels of `region`. `truth` is the entire frame's mask, at the same resolution."""
    probabilities = expit(region.logits[region.pixel_indices].astype(np.float64))
    indices, areas = _sample_pixels(probabilities, 0.02, _EXAMPLE_PIXELS_PER_FRAME, rng)
    region = replace(region, points=region.points[indices])
    estimate, truth_crop = region.logits > 0, truth[region.vote.box.slices]
    labels = truth_crop[region.pixel_indices]
    intersection = np.count_nonzero(estimate & truth_crop)
    union = max(
        np.count_nonzero(truth) + np.count_nonzero(estimate) - intersection, 0.05 * areas.sum()
    )
    # A false negative lowers J by 1/union, and a false positive by J/union. The exponent and the
    # lower bound on J keep a few failed frames from dominating the loss.
    weights = (areas / union) ** 0.75 * np.where(labels, 1, max(intersection / union, 0.5))
    return PixelBatch(
        region.compute_features(), region.logits[region.pixel_indices], labels, weights
    )


def _sample_pixels(
    probabilities: Array, min_weight: float, count: int, rng: Generator
) -> tuple[Array, Array]:
    """Importance-sample `count` pixels, preferring foreground `probabilities` near 0.5.

    Return their indices, and the number of pixels that each represents.
    """
    weights = np.sqrt(probabilities * (1 - probabilities)) + min_weight
    weights /= weights.sum(dtype=np.float64)
    indices = np.sort(rng.choice(len(weights), count, p=weights / weights.sum()))
    return indices, 1 / (count * weights[indices])
