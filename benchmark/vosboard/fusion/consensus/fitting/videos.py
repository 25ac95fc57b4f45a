"""Training videos with their truth and inputs: real, augmented and synthetic."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from vosboard.fusion.consensus.frame_cache import FrameCache
from vosboard.fusion.video import Video, split_video
from vosboard.masks.mask import Labels, Rgb

type Array = NDArray[Any]

_MAX_AUGMENTED_LENGTH = 20


class PackedMasks:
    """One object's (height, width) mask in each frame, at one bit per pixel. None is empty."""

    def __init__(self, masks: Iterable[Array | None], shape: tuple[int, int]) -> None:
        self.shape = shape
        self._bits = [
            np.packbits(np.zeros(shape, bool) if mask is None else mask > 0) for mask in masks
        ]

    def __len__(self) -> int:
        return len(self._bits)

    def __getitem__(self, frame_index: int) -> Labels:
        height, width = self.shape
        return np.unpackbits(self._bits[frame_index], count=height * width).reshape(height, width)

    def unpack_masks(self) -> list[Labels]:
        return [self[frame_index] for frame_index in range(len(self))]


@dataclass(frozen=True)
class TrainingVideo:
    """A video of one object, with three groups of inputs."""

    images: list[Rgb]
    truth: PackedMasks
    real_inputs: list[PackedMasks]
    """The predictions of real methods."""
    corrupted_inputs: tuple[PackedMasks, ...] = ()
    """Each has an independent synthetic error."""
    correlated_inputs: tuple[PackedMasks, ...] = ()
    """All have the same synthetic error."""

    @property
    def inputs(self) -> list[PackedMasks]:
        return [*self.real_inputs, *self.corrupted_inputs, *self.correlated_inputs]

    def create_cache(self, input_indices: Iterable[int]) -> FrameCache:
        """Return a cache with capacity for every frame, over the inputs at `input_indices`."""
        frame_names = [str(frame_index) for frame_index in range(len(self.images))]
        inputs = [self.inputs[input_index] for input_index in input_indices]
        video = Video("training", frame_names, self.truth.shape, self.images, inputs)
        return FrameCache(split_video(video, len(video))[0], capacity=len(video))


def augment_video(video: TrainingVideo, rng: Generator) -> TrainingVideo:
    """Return a random clip of `video`, with geometric, temporal and photometric augmentation.

    It may be downscaled, rotated, subsampled or reversed in time, desaturated, blurred and noisy.
    """
    height, width = video.truth.shape
    scale = 1 if rng.random() < 0.15 else np.sqrt(np.exp(rng.uniform(9.8, 11.9)) / (height * width))
    size = round(width * scale), round(height * scale)
    frame_indices = range(len(video.images))[:: int(rng.choice([1, 1, 2, -1, -2]))]
    start = int(rng.integers(max(len(frame_indices) - _MAX_AUGMENTED_LENGTH, 0) + 1))
    frame_indices = frame_indices[start : start + _MAX_AUGMENTED_LENGTH]
    saturation, contrast = float(rng.choice([0.1, 0.5, 1, 1])), rng.uniform(0.4, 1)
    noise_std, sigma, quarter_turns = rng.uniform(0, 3), rng.uniform(0.1, 1.2), int(rng.integers(4))
    color_matrix = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)

    def transform_geometry(image: Array) -> Array:
        resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return np.ascontiguousarray(np.rot90(resized, quarter_turns))

    def transform_image(image: Rgb) -> Rgb:
        blurred = cv2.GaussianBlur(transform_geometry(image), (0, 0), sigma)
        noise = noise_std * rng.standard_normal((*blurred.shape[:2], 1), np.float32)
        return np.clip(cv2.transform(blurred, color_matrix) + noise, 0, 255).astype(np.uint8)

    def transform_masks(masks: PackedMasks) -> PackedMasks:
        return PackedMasks(
            (transform_geometry(masks[index] * np.uint8(255)) > 127 for index in frame_indices),
            size if quarter_turns % 2 else size[::-1],
        )

    return TrainingVideo(
        [transform_image(video.images[index]) for index in frame_indices],
        transform_masks(video.truth),
        [transform_masks(masks) for masks in video.real_inputs],
    )


def generate_video(rng: Generator) -> TrainingVideo:
    """Return a moving shape with sharp edges, as in animation, which the real videos lack."""
    height, width = (int(size) for size in rng.integers(60, 180, 2))
    velocity, mask = rng.integers(-2, 3, 2), np.zeros((height, width), np.uint8)
    for _ in range(rng.integers(1, 4)):
        x, y = (int(size * rng.uniform(0.38, 0.62)) for size in (width, height))
        x_radius, y_radius = (int(min(height, width) * rng.uniform(0.07, 0.25)) for _ in range(2))
        if rng.random() < 0.5:
            mask[y - y_radius : y + y_radius, x - x_radius : x + x_radius] = 1
        else:
            cv2.ellipse(mask, (x, y), (x_radius, y_radius), rng.uniform(0, 180), 0, 360, (1,), -1)

    def generate_texture() -> Array:
        noise: Array = cv2.GaussianBlur(
            rng.normal(size=(height, width, 3)), (0, 0), float(rng.choice([0.1, 1, 4]))
        )
        return np.asarray(
            rng.uniform(20, 235, 3) + rng.choice([0, 5, 12, 30]) * noise / noise.std()
        )

    background, foreground = generate_texture(), generate_texture()
    if rng.random() < 0.12:  # uniform images, which carry no information about the object
        background = foreground = np.full_like(background, 128)
    shifts = [frame_index * velocity for frame_index in range(rng.integers(1, 13))]
    masks = [np.roll(mask, shift, axis=(0, 1)) for shift in shifts]
    images = [
        np.where(shifted_mask[..., None], np.roll(foreground, shift, axis=(0, 1)), background)
        for shifted_mask, shift in zip(masks, shifts, strict=True)
    ]
    truth = PackedMasks(masks, (height, width))
    return TrainingVideo([image.clip(0, 255).astype(np.uint8) for image in images], truth, [truth])
