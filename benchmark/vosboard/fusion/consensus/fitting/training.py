"""The losses and the training schedule. Each network trains on the outputs of the previous ones."""

from collections.abc import Iterable, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from scipy.special import expit

from vosboard.fusion.consensus.fitting.corruptions import (
    add_correlated_inputs,
    add_corrupted_inputs,
)
from vosboard.fusion.consensus.fitting.optimizer import build_ensemble, train_mlp
from vosboard.fusion.consensus.fitting.sampling import (
    MAX_INPUT_COUNT,
    PixelBatch,
    VideoSampler,
    VoteBatch,
    sample_pixel_batches,
    sample_vote_batches,
)
from vosboard.fusion.consensus.fitting.videos import (
    Array,
    TrainingVideo,
    augment_video,
    generate_video,
)
from vosboard.fusion.consensus.mlp import MLP, Networks
from vosboard.fusion.consensus.weighting import activate_outputs

_AUGMENTATIONS_PER_VIDEO = 6
_SYNTHETIC_VIDEO_COUNT = 30
# (inputs, patterns): each input's vote in each bit pattern of `VoteBatch.histograms`.
_VOTE_PATTERNS = (np.arange(2**MAX_INPUT_COUNT) >> np.arange(MAX_INPUT_COUNT)[:, None] & 1).astype(
    np.float32
)


def train_networks(videos: Sequence[TrainingVideo], budget: float = 1) -> Networks:
    """Train all three networks. `budget` scales the numbers of videos, examples and steps."""
    cv2.setNumThreads(0)
    samplers = _create_samplers(videos, budget, default_rng(0))

    vote_batches = sample_vote_batches(samplers, round(6000 * budget), default_rng(1))
    weighting_network = _train_weighting_network(vote_batches, step_count=round(500 * budget))

    step_count = round(2000 * budget)
    batches = sample_pixel_batches(samplers, 48 * budget, default_rng(2), weighting_network)
    classifier = train_pixel_network(batches, width=32, ensemble_size=3, step_count=step_count)

    batches = sample_pixel_batches(
        samplers, 16 * budget, default_rng(3), weighting_network, classifier
    )
    refiner = train_pixel_network(batches, width=24, ensemble_size=1, step_count=step_count)
    return Networks(weighting_network, classifier, refiner)


def _create_samplers(
    videos: Sequence[TrainingVideo], budget: float, rng: Generator
) -> list[VideoSampler]:
    """Return samplers of `videos`, then of augmented and synthetic videos with corrupted inputs."""
    samplers = [VideoSampler.from_video(video, 1, rng) for video in videos]
    augmentation_count = round(_AUGMENTATIONS_PER_VIDEO * budget)
    weighted_videos = [
        *((augment_video(video, rng), 0.25) for video in videos for _ in range(augmentation_count)),
        *((generate_video(rng), 0.04) for _ in range(round(_SYNTHETIC_VIDEO_COUNT * budget))),
    ]
    for video, weight in weighted_videos:
        video = add_correlated_inputs(video, videos[int(rng.integers(len(videos)))], rng)
        samplers.append(VideoSampler.from_video(add_corrupted_inputs(video, rng), weight, rng))
    return samplers


def _train_weighting_network(batches: Iterable[VoteBatch], step_count: int) -> MLP:
    examples = VoteBatch._make(map(np.concatenate, zip(*batches, strict=True)))
    return build_ensemble(
        [
            train_mlp(
                examples.features,
                (24, 24, 3),
                partial(compute_vote_gradient, examples),
                step_count=step_count,
                batch_size=128,
                weight_decay=4,
                seed=seed,
            )
            for seed in range(5)
        ]
    )


def compute_vote_gradient(examples: VoteBatch, outputs: Array, rows: Array) -> Array:
    """Return the gradient by `outputs`, (rows, inputs, 3), of the weighting network's loss.

    The loss is the mean over frames of log(1 + 2 · cross-entropy). Like 1 - J it saturates, so a
    few failed frames don't dominate it.
    """
    weights, thresholds, gains = activate_outputs(outputs, examples.has_frame[rows])
    threshold, gain = ((weights * values).sum(1, keepdims=True) for values in (thresholds, gains))
    margins = weights @ _VOTE_PATTERNS - threshold
    background, foreground = examples.histograms[rows].transpose(2, 0, 1)
    logits, areas = gain * margins, background + foreground
    cross_entropy = np.sum(areas * np.log1p(np.exp(logits)) - foreground * logits, 1, keepdims=True)

    d_logits = (areas * expit(logits) - foreground) * 2 / (1 + 2 * cross_entropy) / len(rows)
    d_gain = np.sum(d_logits * margins, axis=1, keepdims=True)
    d_threshold = -gain * d_logits.sum(axis=1, keepdims=True)
    d_weights = gain * d_logits @ _VOTE_PATTERNS.T + d_gain * gains + d_threshold * thresholds
    tanh_derivatives = 1 - np.tanh(outputs) ** 2
    d_outputs = [
        d_weights - np.sum(weights * d_weights, axis=1, keepdims=True),
        d_threshold * 0.5 * tanh_derivatives[..., 1],
        d_gain * gains * tanh_derivatives[..., 2],
    ]
    return np.asarray(weights[..., None] * np.stack(d_outputs, axis=2))


def train_pixel_network(
    batches: Iterable[PixelBatch], width: int, ensemble_size: int, step_count: int
) -> MLP:
    """Train an ensemble whose output, added to the logits, minimizes the weighted cross-entropy."""
    examples = PixelBatch._make(map(np.concatenate, zip(*batches, strict=True)))
    weights = (examples.weights / examples.weights.mean()).astype(np.float32)

    def compute_gradient(outputs: Array, rows: Array) -> Array:
        errors = expit(examples.logits[rows] + outputs[:, 0]) - examples.truth[rows]
        return np.asarray(weights[rows] * errors / len(rows))

    return build_ensemble(
        [
            train_mlp(
                examples.features,
                (width, width // 2, 1),
                compute_gradient,
                step_count=step_count,
                batch_size=768,
                weight_decay=1,
                seed=seed,
            )
            for seed in range(ensemble_size)
        ]
    )
