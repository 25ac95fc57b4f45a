"""The models behind an object's unary terms: the votes φ_g and the appearance φ_a.

The vote model estimates each input's error rates without the truth, by alternating between an
estimate of the truth and the rates, as in STAPLE (Warfield, Zou and Wells, 2004).

The appearance model is a color codebook and a ridge regression (equations 4 and 5). Pixels of one
color share a row of Z, so its sums run over colors, and their cost doesn't grow with the video.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import expit

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.imaging import (
    COLOR_COUNT,
    ColorHistogram,
    FloatImage,
    dequantize_colors,
    quantize_colors,
)
from vosboard.fusion.video import drop_missing
from vosboard.fusion.voting import Votes, compute_vote_fraction
from vosboard.masks.mask import Rgb

type Floats = NDArray[np.float64]

_EM_ITERATION_COUNT = 3
"""With more, two inputs that share an error would reinforce each other."""
_BACKGROUND_RATIO = 4
"""The background pixels per object pixel against which false positives are counted.

With the whole frame, the rates would depend on the object's size.
"""
_MIN_VOTE_WEIGHT = 0.05
"""An input that is no better than chance is ignored, and not inverted."""
_MAX_CODEWORD_COUNT = 2048
_BLOCK_ROW_COUNT = 2048
"""The rows of Z that are in memory at once."""
_DISTINCTIVE_ODDS = 4
"""A color is distinctive if it is this many times as frequent on the object as around it."""


@dataclass(frozen=True)
class VoteSample:
    """The votes on a sample of the pixels that any input assigns to an object in one frame."""

    votes: NDArray[np.bool_]
    """(pixels, inputs)."""
    has_frame: NDArray[np.bool_]
    """(inputs,)."""
    weight: float
    """The number of pixels that each sampled pixel represents."""

    @classmethod
    def from_votes(cls, votes: Votes, max_pixel_count: int) -> VoteSample:
        """Sample at most `max_pixel_count` evenly spaced pixels."""
        has_frame = np.array([mask is not None for mask in votes])
        stack = np.stack([mask.ravel() for mask in drop_missing(votes)])
        pixels = np.flatnonzero(stack.any(axis=0))
        indices = np.linspace(0, len(pixels) - 1, min(max_pixel_count, len(pixels))).astype(np.intp)
        sampled_votes = np.zeros((len(indices), len(votes)), np.bool_)
        sampled_votes[:, has_frame] = stack[:, pixels[indices]].T
        return cls(sampled_votes, has_frame, len(pixels) / len(indices))


@dataclass(frozen=True)
class ErrorRates:
    """Each input's error rates on one object, and the prior odds that a nearby pixel is on it."""

    false_negative: Floats
    false_positive: Floats
    prior_odds: float

    @property
    def positive_log_ratios(self) -> Floats:
        """By input, what a vote for a pixel adds to its log-odds."""
        return np.log((1 - self.false_negative) / self.false_positive)

    @property
    def negative_log_ratios(self) -> Floats:
        """By input, what a vote against a pixel adds to its log-odds."""
        return np.log(self.false_negative / (1 - self.false_positive))

    def compute_weighted_vote(self, votes: Votes) -> FloatImage:
        """Return 0 for a pixel with no votes, 1 with all votes, and 0.5 at even odds."""
        has_frame, negative = (
            np.array([mask is not None for mask in votes]),
            self.negative_log_ratios,
        )
        weights = np.maximum(self.positive_log_ratios - negative, _MIN_VOTE_WEIGHT)[has_frame]
        threshold = -(np.log(self.prior_odds) + negative[has_frame].sum()) / weights.sum()
        threshold = float(np.clip(threshold, 0.1, 0.9))
        fractions = (weights / weights.sum()).astype(np.float32)
        margin = np.einsum("i,iyx->yx", fractions, np.stack(drop_missing(votes))) - threshold
        return np.asarray(
            0.5 + np.where(margin > 0, margin / (2 - 2 * threshold), margin / (2 * threshold))
        )


def estimate_error_rates(samples: Sequence[VoteSample]) -> ErrorRates:
    """Run expectation-maximization on a video's `samples`, starting from the unweighted vote."""
    sizes = [len(sample.votes) for sample in samples]
    positives = np.concatenate([sample.votes for sample in samples]).astype(np.float64)
    has_frame = np.repeat([sample.has_frame for sample in samples], sizes, axis=0)
    weights = np.repeat([sample.weight for sample in samples], sizes)
    posterior = positives.sum(axis=1) / has_frame.sum(axis=1)

    # An extra row represents the background around the object, which has no positive vote.
    negatives = np.vstack([has_frame - positives, np.average(has_frame, axis=0, weights=weights)])
    positives = np.vstack([positives, np.zeros(positives.shape[1])])
    weights = np.append(weights, _BACKGROUND_RATIO * (weights @ posterior))
    posterior = np.append(posterior, 0)

    for _ in range(_EM_ITERATION_COUNT):
        foreground, background = weights * posterior, weights * (1 - posterior)
        # A pseudocount of half a pixel keeps the rates of a perfect input above 0.
        rates = ErrorRates(
            (foreground @ negatives + 0.5) / (foreground @ positives + foreground @ negatives + 1),
            (background @ positives + 0.5) / (background @ positives + background @ negatives + 1),
            (foreground.sum() + 0.5) / (background.sum() + 0.5),
        )
        posterior = expit(
            np.log(rates.prior_odds)
            + positives @ rates.positive_log_ratios
            + negatives @ rates.negative_log_ratios
        )
    return rates


@dataclass(frozen=True)
class AppearanceModel:
    """The codebook C, the weights W and the softness τ."""

    codewords: Floats
    weights: Floats
    softness: float

    def compute_likelihoods(self, colors: Floats) -> Floats:
        """Return ZW for each of the (colors, 3) `colors`, clipped to a probability."""
        values = [
            encode_colors(block, self.codewords, self.softness) @ self.weights
            for block in np.array_split(colors, len(colors) // _BLOCK_ROW_COUNT + 1)
        ]
        return np.clip(np.concatenate(values), 0, 1)


def fit_appearance(histogram: ColorHistogram, settings: FusionSettings) -> AppearanceModel:
    """Solve (ZᵀZ + λI) W = ZᵀY, where Y is 1 on the object and 0 around it."""
    colors = dequantize_colors(histogram.codes)
    frequency_order = np.argsort(-(histogram.foreground + histogram.background), kind="stable")
    codewords = build_codebook(colors[frequency_order], settings.codebook_threshold)
    foreground = histogram.foreground * _compute_foreground_weight(histogram, settings)
    covariance, correlation = settings.ridge * np.eye(len(codewords)), np.zeros(len(codewords))
    for start in range(0, len(colors), _BLOCK_ROW_COUNT):
        block = slice(start, start + _BLOCK_ROW_COUNT)
        rows = encode_colors(colors[block], codewords, settings.codebook_softness)
        correlation += foreground[block] @ rows
        rows *= np.sqrt(foreground[block] + histogram.background[block])[:, None]
        covariance += rows.T @ rows
    weights = np.linalg.solve(covariance, correlation).astype(np.float64)
    return AppearanceModel(codewords, weights, settings.codebook_softness)


def build_codebook(colors: Floats, threshold: float) -> Floats:
    """Return each of `colors` that is farther than `threshold` from all previous codewords."""
    codewords: list[Floats] = []
    while len(colors) and len(codewords) < _MAX_CODEWORD_COUNT:
        codewords.append(colors[0].copy())
        colors = colors[cdist(colors[:1], colors)[0] > threshold]
    return np.array(codewords)


def encode_colors(colors: Floats, codewords: Floats, softness: float) -> Floats:
    """Return Z: exp(-distance / τ) from each color to each codeword, in rows that sum to 1."""
    rows = cdist(colors, codewords)
    # Subtracting the minimum changes no ratio, and prevents a whole row from underflowing.
    rows -= rows.min(axis=1, keepdims=True)
    rows *= -1 / softness
    np.exp(np.maximum(rows, -100, out=rows), out=rows)  # Subnormal numbers are slow to multiply.
    rows /= rows.sum(axis=1, keepdims=True)
    return rows


def _compute_foreground_weight(histogram: ColorHistogram, settings: FusionSettings) -> float:
    """Return the regression's weight of an object pixel, where a background pixel has 1."""
    imbalance = max(histogram.background.sum(), 1) / max(histogram.foreground.sum(), 1)
    return float(imbalance**settings.class_balance)


@dataclass(frozen=True)
class ObjectModel:
    """Computes one object's unary terms for each pixel."""

    settings: FusionSettings
    error_rates: ErrorRates
    likelihoods: NDArray[np.float32]
    """φ_a by color code."""
    distinctive_threshold: float
    """φ_a exceeds this for a color that is distinctive of the object."""

    def compute_vote_term(self, votes: Votes) -> FloatImage:
        """Return φ_g for each pixel."""
        fraction = compute_vote_fraction(votes)
        if self.settings.votes == "weighted":
            # The error rates assume independent errors, which real methods don't have. So the
            # weighted vote is averaged with the unweighted one.
            fraction = (fraction + self.error_rates.compute_weighted_vote(votes)) / 2
        return np.asarray(fraction > 0.5 if self.settings.votes == "hard" else fraction, np.float32)

    def compute_appearance_term(self, image: Rgb) -> FloatImage:
        """Return φ_a for each pixel."""
        return self.likelihoods.take(quantize_colors(image))


def fit_object_model(
    histogram: ColorHistogram, samples: Sequence[VoteSample], settings: FusionSettings
) -> ObjectModel:
    """Fit both models to an object's `histogram` and `samples` from a whole video."""
    all_colors = dequantize_colors(np.arange(COLOR_COUNT, dtype=np.uint16))
    likelihoods = fit_appearance(histogram, settings).compute_likelihoods(all_colors)
    odds = _DISTINCTIVE_ODDS * _compute_foreground_weight(histogram, settings)
    return ObjectModel(
        settings, estimate_error_rates(samples), likelihoods.astype(np.float32), odds / (odds + 1)
    )
