"""Inputs with synthetic errors, which cover more failure modes than the real inputs do.

Correlated inputs teach the networks that a majority can be wrong. They share either a false
positive region or a missing part. The votes are the same in both cases, so only the images can
distinguish them.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from vosboard.fusion.consensus.fitting.videos import Array, PackedMasks, TrainingVideo
from vosboard.fusion.imaging import (
    ColorHistogram,
    FloatImage,
    blur_image,
    compute_color_log_odds,
    compute_optical_flow,
    dilate_mask,
    find_bounding_box,
    quantize_colors,
)

_CORRELATED_INPUT_COUNT = 4


class MaskCorruptor:
    """Corrupts one input's masks, with a severity that is sampled once.

    Each public method takes a frame index and that frame's (height, width) mask.
    """

    def __init__(self, video: TrainingVideo, source: PackedMasks, rng: Generator) -> None:
        self.masks = source.unpack_masks()
        self._images, self._shape, self._rng = video.images, source.shape, rng
        self._size = float(np.sqrt(np.mean([np.count_nonzero(mask) for mask in self.masks]) + 1))
        self._severity = rng.uniform(0.2, 1)
        self._onset_index = int(rng.integers(len(source) * 2 // 3 + 1))
        angle = rng.uniform(0, 2 * np.pi)
        self._direction = np.array([np.cos(angle), np.sin(angle)])
        diameter = 3 + 2 * int(self._severity * self._size / 18)
        self._disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))

    def keep_mask(self, frame_index: int, mask: Array) -> Array:
        return mask

    def perturb_boundary(self, frame_index: int, mask: Array) -> Array:
        blurred = blur_image(mask.astype(np.float32), 0.7 + 1.5 * self._severity)
        return blurred + 0.2 * np.clip(self._generate_noise(12), -2, 2) > 0.5

    def dilate_mask(self, frame_index: int, mask: Array) -> Array:
        return cv2.dilate(mask, self._disk)

    def erode_mask(self, frame_index: int, mask: Array) -> Array:
        return cv2.erode(mask, self._disk)

    def remove_thin_parts(self, frame_index: int, mask: Array) -> Array:
        return cv2.morphologyEx(mask, cv2.MORPH_OPEN, self._disk, iterations=2)

    def fill_convex_hull(self, frame_index: int, mask: Array) -> Array:
        if not mask.any():
            return mask
        return cv2.fillConvexPoly(mask.copy(), cv2.convexHull(cv2.findNonZero(mask)), (1,))

    def truncate_mask(self, frame_index: int, mask: Array) -> Array:
        distance = self._severity * self._size / 2
        return np.minimum(mask, self._translate_mask(cv2.dilate(mask, self._disk), distance))

    def add_false_positive(self, frame_index: int, mask: Array) -> Array:
        duplicate = self._translate_mask(cv2.erode(mask, self._disk), 1.5 * self._size)
        return np.maximum(mask, duplicate) if frame_index >= self._onset_index else mask

    def add_smooth_noise(self, frame_index: int, mask: Array) -> Array:
        return self._generate_soft_mask(mask) > 0.55

    def add_impulse_noise(self, frame_index: int, mask: Array) -> Array:
        is_flipped = self._rng.random(self._shape, np.float32) < 0.1 * self._severity
        return np.bitwise_xor(mask, is_flipped & self.dilate_mask(frame_index, mask))

    def delay_mask(self, frame_index: int, mask: Array) -> Array:
        return self.masks[max(frame_index - 1 - int(4 * self._severity), 0)]

    def freeze_mask(self, frame_index: int, mask: Array) -> Array:
        return self.masks[min(frame_index, self._onset_index // 4)]

    def add_drift(self, frame_index: int, mask: Array) -> Array:
        elapsed_frames = max(frame_index - self._onset_index, 0)
        return self._translate_mask(mask, elapsed_frames * self._severity * self._size / 15)

    def add_offset(self, frame_index: int, mask: Array) -> Array:
        return self._translate_mask(mask, 1 + self._severity * self._size / 10)

    def add_jitter(self, frame_index: int, mask: Array) -> Array:
        distances = (1 + self._severity * self._size / 8) * self._rng.normal(size=2)
        return self._translate_mask(mask, distances)

    def snap_to_superpixels(self, frame_index: int, mask: Array) -> Array:
        """Label entire watershed regions, as superpixel methods do."""
        spacing = int(3 + self._severity * self._size / 5)
        seeds = np.zeros(self._shape, np.int32)
        grid = seeds[self._rng.integers(spacing) :: spacing, self._rng.integers(spacing) :: spacing]
        grid[...] = np.arange(1, grid.size + 1).reshape(grid.shape)
        labels = np.maximum(cv2.watershed(self._images[frame_index], seeds), 0)
        # Assign each pixel of the watershed lines to an adjacent region.
        dilated = cv2.dilate(labels.astype(np.float32), np.ones((3, 3), np.uint8))
        labels = np.where(labels > 0, labels, dilated.astype(np.int32)).ravel()
        sums = np.bincount(labels, self._generate_soft_mask(mask).ravel())
        return np.asarray((sums / np.bincount(labels).clip(1) > 0.55)[labels].reshape(self._shape))

    def apply_color_model(self, frame_index: int, mask: Array) -> Array:
        """Favor the colors of the object's interior, as methods with a color model do."""
        codes, soft_mask = (
            quantize_colors(self._images[frame_index]),
            self._generate_soft_mask(mask),
        )
        histogram = ColorHistogram.from_codes(codes[soft_mask > 0.75], codes[soft_mask < 0.3])
        scores = blur_image(
            np.tanh(compute_color_log_odds([histogram]) / 3).take(codes), 0.8 + self._severity
        )
        return soft_mask + 0.45 * scores > 0.6

    def _generate_soft_mask(self, mask: Array) -> FloatImage:
        """Return a blurred and noisy `mask`, with values from about 0 to about 1."""
        blurred = cv2.blur(mask.astype(np.float32), (int(self._size / 3) + 1,) * 2)
        noise = 0.25 * self._severity * self._generate_noise(self._size / 5 + 2) * (blurred > 0)
        return np.asarray((blurred + mask) / 2 + noise, np.float32)

    def _generate_noise(self, cell_size: float) -> FloatImage:
        """Return Gaussian noise, interpolated from a grid with `cell_size` pixels per cell."""
        height, width = self._shape
        grid_shape = int(height / cell_size) + 2, int(width / cell_size) + 2
        grid = self._rng.standard_normal(grid_shape, np.float32)
        return np.asarray(cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC))

    def _translate_mask(self, mask: Array, distance: float | Array) -> Array:
        translation = np.c_[np.eye(2), np.rint(self._direction * distance)]
        return cv2.warpAffine(mask, translation, self._shape[::-1], flags=cv2.INTER_NEAREST)


type Corruption = Callable[[MaskCorruptor, int, Array], Array]

# These simulate methods that are better than any real input, so they always start from the truth.
_TRUTH_CORRUPTIONS: list[Corruption] = [MaskCorruptor.keep_mask, MaskCorruptor.perturb_boundary]
_CORRUPTIONS: list[Corruption] = [
    *_TRUTH_CORRUPTIONS,
    MaskCorruptor.dilate_mask,
    MaskCorruptor.erode_mask,
    MaskCorruptor.remove_thin_parts,
    MaskCorruptor.fill_convex_hull,
    MaskCorruptor.truncate_mask,
    MaskCorruptor.add_false_positive,
    MaskCorruptor.add_smooth_noise,
    MaskCorruptor.add_impulse_noise,
    MaskCorruptor.delay_mask,
    MaskCorruptor.freeze_mask,
    MaskCorruptor.add_drift,
    MaskCorruptor.add_offset,
    MaskCorruptor.add_jitter,
    # Entire families of methods have these two errors, so they are oversampled.
    *[MaskCorruptor.snap_to_superpixels, MaskCorruptor.apply_color_model] * 3,
]


def add_corrupted_inputs(video: TrainingVideo, rng: Generator) -> TrainingVideo:
    """Return `video` with one more input for each of `_CORRUPTIONS`."""
    inputs, real_inputs = [], video.real_inputs
    for corrupt in _CORRUPTIONS:
        uses_truth = corrupt in _TRUTH_CORRUPTIONS or rng.random() < 0.5
        source = video.truth if uses_truth else real_inputs[rng.integers(len(real_inputs))]
        corruptor = MaskCorruptor(video, source, rng)
        masks = (corrupt(corruptor, index, mask) for index, mask in enumerate(corruptor.masks))
        inputs.append(PackedMasks(masks, source.shape))
    return replace(video, corrupted_inputs=tuple(inputs))


def add_correlated_inputs(
    video: TrainingVideo, distractor_video: TrainingVideo, rng: Generator
) -> TrainingVideo:
    """Return `video` with inputs that share an error. `distractor_video` gives a false object."""
    is_false_positive = rng.random() < 0.6
    if is_false_positive:
        video, regions = _add_distractor(video, distractor_video, rng)
    else:
        regions = _sample_half_planes(video, rng)
    inputs = []
    for input_index in rng.choice(len(video.real_inputs), _CORRELATED_INPUT_COUNT):
        # Each input has a slightly different region, and some have it only intermittently.
        sigma, threshold = rng.uniform(0.6, 2.5), rng.uniform(0.3, 0.7)
        is_skipped = np.repeat(
            rng.random(len(regions)) < rng.choice([0, 0, 0.3]), rng.integers(1, 6)
        )
        masks = []
        for frame_index, region in enumerate(regions):
            error = (blur_image(region.astype(np.float32), sigma) > threshold) & ~is_skipped[
                frame_index
            ]
            mask = video.real_inputs[input_index][frame_index] > 0
            masks.append(mask | error if is_false_positive else mask & ~error)
        inputs.append(PackedMasks(masks, video.truth.shape))
    return replace(video, correlated_inputs=tuple(inputs))


def _sample_half_planes(video: TrainingVideo, rng: Generator) -> list[Array]:
    """Return, for each frame, the mask of a half-plane that covers 10% to 50% of the object."""
    angle, quantile = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 0.9)
    rows, columns = np.indices(video.truth.shape, np.float32, sparse=True)
    projection = rows * np.float32(np.sin(angle)) + columns * np.float32(np.cos(angle))
    return [
        projection > np.quantile(projection[mask > 0], quantile) if mask.any() else mask
        for mask in video.truth.unpack_masks()
    ]


def _add_distractor(
    video: TrainingVideo, source: TrainingVideo, rng: Generator
) -> tuple[TrainingVideo, list[Array]]:
    """Attach the object of `source` to the background, and return its mask in each frame.

    With probability 0.5 it is composited into the images. Otherwise it only selects a region.
    """
    middle_index, masks = len(video.images) // 2, video.truth.unpack_masks()
    shape, source_index = video.truth.shape, int(rng.integers(len(source.images)))
    points, source_points = (
        np.argwhere(masks[middle_index]),
        np.argwhere(source.truth[source_index]),
    )
    if not len(points) or not len(source_points):
        return video, [np.zeros_like(mask) for mask in masks]
    scale = np.sqrt(rng.uniform(0.25, 1.3) * len(points) / len(source_points))
    angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 1.8) * np.sqrt(len(points))
    center = points.mean(axis=0) + distance * np.array([np.sin(angle), np.cos(angle)])
    origin = np.clip(center, 0, shape)[::-1] - scale * source_points.mean(axis=0)[::-1]
    channels = source.images[source_index], source.truth[source_index] * np.uint8(255)
    rgba = cv2.GaussianBlur(np.dstack(channels), (0, 0), 0.6 / scale)
    is_composited, images, regions = rng.random() < 0.5, list(video.images), list(masks)
    for step, stop in ((1, len(images)), (-1, -1)):
        offset = origin.copy()
        for index in range(middle_index, stop, step):
            layer = cv2.warpAffine(rgba, np.c_[scale * np.eye(2), offset], shape[::-1])
            alpha = layer[..., 3:] / np.float32(255) * (masks[index] == 0)[..., None]
            regions[index] = alpha[..., 0] > 0.5
            if is_composited:
                composite = alpha * layer[..., :3] + (1 - alpha) * video.images[index]
                images[index] = composite.astype(np.uint8)
            if index + step != stop:
                offset += _estimate_background_flow(video, index, index + step, regions[index])
    return replace(video, images=images), regions


def _estimate_background_flow(
    video: TrainingVideo, source_index: int, target_index: int, region: Array
) -> Array:
    """Return the median (x, y) flow of the background pixels in the mask `region`."""
    background = region & ~dilate_mask(video.truth[source_index] > 0, 4)
    if (box := find_bounding_box(background)) is None:
        return np.zeros(2)
    crop = box.expand(32, video.truth.shape).slices
    flow = compute_optical_flow(video.images[source_index][crop], video.images[target_index][crop])
    return np.asarray(np.median(flow[background[crop]], axis=0))
