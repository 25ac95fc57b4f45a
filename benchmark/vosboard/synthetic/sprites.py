"""Sprites: loading them from images, and pasting them so that their truth is exact.

Pillow does the resampling, because OpenCV's rounding depends on the processor.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageTransform import AffineTransform

from vosboard.errors import VosboardError, suggest_argument
from vosboard.limits import MAX_PIXELS, MAX_SIDE
from vosboard.masks.mask import Rgb

type FloatArray = NDArray[np.float32]


@dataclass(frozen=True)
class Pose:
    """A sprite's center, its width before rotation, and its angle in degrees counterclockwise."""

    x: float
    y: float
    width: float
    angle: float = 0.0


@dataclass(frozen=True)
class Sprite:
    """An RGBA image with premultiplied alpha, so that resampling adds no color from outside."""

    pixels: FloatArray

    @classmethod
    def from_image(cls, image: Rgb, mask: NDArray[np.bool_]) -> Sprite:
        """Return the part of `image` under a non-empty `mask`, cropped to its bounding box."""
        rows, columns = np.nonzero(mask)
        box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        return cls(np.dstack([image[box] * mask[box][..., None], mask[box]]).astype(np.float32))

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    def paste(self, frame: Rgb, truth: NDArray[np.uint8], pose: Pose, label: int) -> None:
        """Replace the pixels that the sprite covers by half or more, in both arrays.

        There is no blending with the background, so every pixel has exactly one label.
        """
        pixels, scale = self._downscale(pose.width / self.width)
        height, width = pixels.shape[:2]
        radius = scale * (np.hypot(width, height) / 2 + 2)
        left, right = np.clip([pose.x - radius, pose.x + radius + 1], 0, truth.shape[1]).astype(int)
        top, bottom = np.clip([pose.y - radius, pose.y + radius + 1], 0, truth.shape[0]).astype(int)
        if left == right or top == bottom:
            return
        cos, sin = (function(math.radians(pose.angle)) / scale for function in (math.cos, math.sin))
        # An integer center makes an integer translation an exact copy. Pillow puts a pixel's
        # center at 0.5, and the empty border adds 1.
        center_x, center_y = width // 2 + 1.5, height // 2 + 1.5
        dx, dy = left - pose.x - 0.5, top - pose.y - 0.5
        source_x = (cos, -sin, center_x + cos * dx - sin * dy)
        source_y = (sin, cos, center_y + sin * dx + cos * dy)
        warp, size = AffineTransform(source_x + source_y), (right - left, bottom - top)
        warped_pixels = _map_channels(
            np.pad(pixels, ((1, 1), (1, 1), (0, 0))),
            lambda channel: channel.transform(size, warp, resample=Image.Resampling.BILINEAR),
        )
        covered = warped_pixels[..., 3] >= 0.5
        visible_pixels = warped_pixels[covered]
        frame[top:bottom, left:right][covered] = np.rint(
            visible_pixels[:, :3] / visible_pixels[:, 3:]
        )
        truth[top:bottom, left:right][covered] = label

    def _downscale(self, scale: float) -> tuple[FloatArray, float]:
        """Return filtered pixels and the remaining scale. A warp alone would alias below 1."""
        if scale >= 1:
            return self.pixels, scale
        width = int(np.ceil(self.width * scale - 1e-6)) or 1
        height = round(len(self.pixels) * width / self.width) or 1
        downscaled = _map_channels(
            self.pixels, lambda channel: channel.resize((width, height), Image.Resampling.HAMMING)
        )
        return downscaled, scale * self.width / width


def _map_channels(
    pixels: FloatArray, transform: Callable[[Image.Image], Image.Image]
) -> FloatArray:
    """Apply `transform` to each channel, since Pillow's floating-point images have only one."""
    channels = [transform(Image.fromarray(channel)) for channel in np.moveaxis(pixels, 2, 0)]
    return np.dstack([np.asarray(channel, np.float32) for channel in channels])


_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "GIF", "WEBP")


def read_background(path: Path, size: tuple[int, int]) -> Rgb:
    """Return the image at `path`, scaled to cover `size` (width, height) and cropped to it."""
    return np.array(ImageOps.fit(_convert_to_rgb(_load_image(path, "background")), size))


def read_sprite(image_path: Path, mask_path: Path) -> Sprite:
    """Return the part of an image that its mask marks."""
    image, mask = _load_image(image_path, "sprite"), _load_image(mask_path, "mask")
    if image.size != mask.size:
        raise VosboardError(
            f"{mask_path} is {mask.width}x{mask.height}, but its sprite {image_path} is "
            f"{image.width}x{image.height}. Save the mask at the sprite's size.",
            code="wrong_size",
        )
    foreground = _threshold_mask(mask)
    if not foreground.any():
        raise VosboardError(
            f"{mask_path} marks no pixel. Paint the object white on black.", code="empty_mask"
        )
    return Sprite.from_image(np.array(_convert_to_rgb(image)), foreground)


def _load_image(path: Path, key: str) -> Image.Image:
    try:
        if not path.is_file():
            raise VosboardError(
                f"{path}: no such file. Put the image there, or correct `{key}` in the dataset's "
                "YAML.",
                suggest_argument("If it is in another data directory", "data_dir"),
                code="not_found",
            )
        with Image.open(path, formats=_FORMATS) as image:
            if max(image.size) > MAX_SIDE or image.width * image.height > MAX_PIXELS:
                raise VosboardError(
                    f"{path} is {image.width}x{image.height}. Shrink it to at most "
                    f"{MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all.",
                    code="limit_exceeded",
                )
            return image.copy()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise VosboardError(
            f"{path} can't be read as an image ({error}). Save it again as a PNG or a JPEG.",
            code="unreadable_file",
        ) from error


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit gray, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _threshold_mask(mask: Image.Image) -> NDArray[np.bool_]:
    if mask.mode == "P":
        return np.asarray(mask, dtype=np.bool_)
    alpha = np.asarray(mask.getchannel("A")) if "A" in mask.getbands() else None
    if alpha is not None and alpha.min() < 255:
        values = alpha
    elif len(mask.getbands()) > 1:
        values = np.asarray(mask.convert("RGB")).max(axis=2)
    else:
        values = np.asarray(mask)
    # Half of the brightest value suits 0/1, 0/255 and soft-edged masks alike.
    return np.asarray(values > values.max() / 2)
