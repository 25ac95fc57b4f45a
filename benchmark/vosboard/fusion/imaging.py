"""Image operations that the fusion methods share: boxes, filters, colors and downsampling."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vosboard.fusion.video import Window, drop_missing
from vosboard.jit import kernel
from vosboard.masks.mask import Labels, Rgb, Shape

type BoolImage = NDArray[np.bool_]
type FloatImage = NDArray[np.float32]
type Indices = NDArray[np.int32]

type Flow = NDArray[np.float32]
"""(height, width, 2): each pixel's displacement, as x and then y."""

type ColorCodes = NDArray[np.uint16]
"""Indices into a table of all quantized colors."""

COLOR_LEVEL_COUNT = 32
"""Colors are quantized to 5 bits per channel, so that they can index tables."""
COLOR_COUNT = COLOR_LEVEL_COUNT**3
COLOR_TOLERANCE = 14.0
"""The distance in 8-bit Lab at which the similarity of two pixels is 1/4."""

_MIN_FLOW_SIDE = 32
"""DIS rejects, or crashes on, images of only a few patches."""
_MAX_DOWNSAMPLED_PIXEL_COUNT = 160_000


@dataclass(frozen=True)
class Box:
    """A rectangle of pixels. `bottom` and `right` are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    def expand(self, margin: int, frame_shape: Shape) -> Box:
        """Return this box with `margin` pixels added on each side, clipped to the frame."""
        return Box(
            max(self.top - margin, 0),
            max(self.left - margin, 0),
            min(self.bottom + margin, frame_shape[0]),
            min(self.right + margin, frame_shape[1]),
        )

    def get_relative_slices(self, outer: Box) -> tuple[slice, slice]:
        """Return the slices that select this box from a crop of `outer`."""
        top, left = outer.top, outer.left
        return Box(self.top - top, self.left - left, self.bottom - top, self.right - left).slices


def find_bounding_box(mask: BoolImage) -> Box | None:
    """Return the smallest box that contains `mask`, or None if it is empty."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return Box(top, left, top + height, left + width) if width else None


def merge_boxes(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all of `boxes`."""
    tops, lefts, bottoms, rights = zip(
        *((box.top, box.left, box.bottom, box.right) for box in boxes), strict=True
    )
    return Box(min(tops), min(lefts), max(bottoms), max(rights))


def find_object_boxes(masks: Sequence[Labels | None]) -> dict[int, Box]:
    """Return the bounding box of each id over all of `masks`, in ascending order of id."""
    boxes: dict[int, list[Box]] = {}
    for mask in drop_missing(masks):
        for object_id, box in _find_mask_boxes(mask).items():
            boxes.setdefault(object_id, []).append(box)
    return {object_id: merge_boxes(boxes[object_id]) for object_id in sorted(boxes)}


def _find_mask_boxes(mask: Labels) -> dict[int, Box]:
    if not (box := find_bounding_box(mask > 0)):
        return {}
    crop = mask[box.slices]
    if np.count_nonzero(crop == crop.max()) == np.count_nonzero(crop):
        return {int(crop.max()): box}  # A single object needs no SciPy import.
    from scipy.ndimage import find_objects

    return {
        object_id: Box(slices[0].start, slices[1].start, slices[0].stop, slices[1].stop)
        for object_id, slices in enumerate(find_objects(mask), 1)
        if slices is not None
    }


def create_empty_labels(shape: tuple[int, ...], object_ids: Iterable[int]) -> Labels:
    """Return zeros of the smallest type that holds `object_ids`."""
    return np.zeros(shape, np.min_scalar_type(max(object_ids, default=0)))


def compute_distances(mask: BoolImage) -> NDArray[Any]:
    """Return each pixel's distance to `mask`, within 2%. It is very large if `mask` is empty."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def dilate_mask(mask: BoolImage, radius: int) -> BoolImage:
    """Dilate `mask` with a square of side `2 * radius + 1`."""
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(mask.view(np.uint8), square)).view(np.bool_)


def find_boundary(mask: BoolImage) -> BoolImage:
    """Return the pixels that are adjacent to the boundary of `mask`, on either side of it."""
    return dilate_mask(mask, 1) & dilate_mask(~mask, 1)


def find_points(mask: BoolImage) -> Indices:
    """Return the (points, 2) rows and columns of the pixels of `mask`."""
    return np.stack(np.divmod(np.flatnonzero(mask), mask.shape[1]), axis=1).astype(np.int32)


def blur_image(image: FloatImage, sigma: float) -> FloatImage:
    """Apply a Gaussian blur. Three box filters approximate a wide one, since they are faster."""
    if sigma < 3:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)
    for _ in range(3):
        image = np.asarray(cv2.blur(image, (2 * int(sigma) + 1,) * 2), np.float32)
    return image


def compute_gradient_magnitude(image: FloatImage) -> FloatImage:
    """Return the (height, width) norm of the gradient over all channels of `image`."""
    dy, dx = (cv2.Sobel(image, cv2.CV_32F, order, 1 - order, scale=1 / 8) for order in (0, 1))
    total = cv2.transform(dy * dy + dx * dx, np.ones((1, image.shape[2]), np.float32))
    return np.asarray(np.sqrt(total), np.float32).reshape(image.shape[:2])


def compute_optical_flow(source: Rgb, target: Rgb) -> Flow:
    """Return the flow from `source` to `target`, by dense inverse search (DIS)."""
    height, width = source.shape[:2]
    padding = ((0, max(_MIN_FLOW_SIDE - height, 0)), (0, max(_MIN_FLOW_SIDE - width, 0)))
    gray_source, gray_target = (
        np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), padding, mode="edge")
        for image in (source, target)
    )
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(0)
    estimator.setVariationalRefinementIterations(0)
    flow = estimator.calc(gray_source, gray_target, None)  # type: ignore[call-overload]
    return np.asarray(flow[:height, :width], np.float32)


def convert_to_lab(image: Rgb) -> FloatImage:
    """Convert to 8-bit Lab, in which distances approximate perceived differences."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), np.float32)


def quantize_colors(image: Rgb, level_count: int = COLOR_LEVEL_COUNT) -> ColorCodes:
    """Return each pixel's color code, with `level_count` levels per channel."""
    levels = (image // (256 // level_count)).astype(np.uint16)
    return np.asarray(
        (levels[..., 0] * level_count + levels[..., 1]) * level_count + levels[..., 2]
    )


def dequantize_colors(codes: ColorCodes) -> NDArray[np.float64]:
    """Return the (codes, 3) RGB values at the center of each code's bin."""
    bin_size = 256 // COLOR_LEVEL_COUNT
    levels = np.stack(np.unravel_index(codes, (COLOR_LEVEL_COUNT,) * 3), axis=-1)
    return np.asarray(levels * bin_size + (bin_size - 1) / 2, np.float64)


@dataclass(frozen=True)
class ColorHistogram:
    """The pixel count of each of `codes` on an object and around it. Absent colors are omitted."""

    codes: ColorCodes
    foreground: NDArray[np.float64]
    background: NDArray[np.float64]

    @classmethod
    def from_codes(cls, foreground: ColorCodes, background: ColorCodes) -> ColorHistogram:
        return cls._from_tables(
            *(np.bincount(codes, minlength=COLOR_COUNT) for codes in (foreground, background))
        )

    @classmethod
    def from_parts(cls, histograms: Iterable[ColorHistogram]) -> ColorHistogram:
        return cls._from_tables(*_sum_histograms(histograms))

    @classmethod
    def _from_tables(cls, foreground: NDArray[Any], background: NDArray[Any]) -> ColorHistogram:
        codes = np.flatnonzero(foreground + background > 0).astype(np.uint16)
        return cls(
            codes, foreground[codes].astype(np.float64), background[codes].astype(np.float64)
        )


def compute_color_log_odds(histograms: Iterable[ColorHistogram]) -> NDArray[np.float32]:
    """Return, by color code, the log ratio of its foreground and background frequencies.

    The counts are smoothed over adjacent colors, since a small object samples its colors sparsely.
    """
    frequencies = []
    for table in _sum_histograms(histograms).astype(np.float32):
        # OpenCV blurs two axes at once, with the third as channels.
        cube = cv2.GaussianBlur(table.reshape((COLOR_LEVEL_COUNT,) * 3), (3, 3), 0.6)
        cube = cv2.GaussianBlur(cube.reshape(-1, COLOR_LEVEL_COUNT), (3, 1), 0.6)
        frequencies.append(cube.ravel() / float(table.sum() + 1) + 2e-5)
    return np.asarray(np.log(frequencies[0] / frequencies[1]), np.float32)


def _sum_histograms(histograms: Iterable[ColorHistogram]) -> NDArray[np.float64]:
    """Return (2, COLOR_COUNT): the total foreground counts, and the total background counts."""
    tables = np.zeros((2, COLOR_COUNT))
    for histogram in histograms:
        tables[0, histogram.codes] += histogram.foreground
        tables[1, histogram.codes] += histogram.background
    return tables


def create_ring_offsets(radii: Sequence[float], sample_count: int) -> Indices:
    """Return (rings, samples, 2) offsets that spiral from 0.6 to 1.2 times each of `radii`."""
    angles = np.arange(sample_count) * np.pi * (3 - np.sqrt(5))  # The golden angle spreads evenly.
    directions = np.stack([np.sin(angles), np.cos(angles)], 1)
    spiral = np.linspace(0.6, 1.2, sample_count)[:, None] * directions
    return np.asarray(np.rint(np.multiply.outer(radii, spiral)), np.int32)


@kernel
def compute_ring_means(
    guide: FloatImage,
    values: FloatImage,
    origin: tuple[int, int],
    points: Indices,
    references: FloatImage,
    offsets: Indices,
    tolerance: float,
) -> FloatImage:
    """Return (3, points, rings): each ring's mean value, mean similarity and mean product of both.

    A sample's similarity is 1 if its three channels in `guide` equal the point's row of
    `references`, and 1/4 at a distance of `tolerance`. `values` is a crop of the frame whose top
    left corner is `origin`, and is 0 elsewhere.
    """
    height, width = guide.shape[:2]
    means = np.empty((3, len(points), len(offsets)), np.float32)
    unity, sharpness = np.float32(1), np.float32(1 / tolerance**2)
    # Unsigned indices need no lower bound check: an index before the crop wraps past its end.
    top, left = np.uintp(origin[0]), np.uintp(origin[1])
    crop_height, crop_width = np.uintp(values.shape[0]), np.uintp(values.shape[1])
    for point in range(len(points)):
        row, column = points[point, 0], points[point, 1]
        first, second, third = references[point, 0], references[point, 1], references[point, 2]
        for ring in range(len(offsets)):
            value_sum = similarity_sum = product_sum = np.float32(0)
            for sample in range(offsets.shape[1]):
                y = np.uintp(min(max(row + offsets[ring, sample, 0], 0), height - 1))
                x = np.uintp(min(max(column + offsets[ring, sample, 1], 0), width - 1))
                d0, d1, d2 = guide[y, x, 0] - first, guide[y, x, 1] - second, guide[y, x, 2] - third
                falloff = unity + sharpness * (d0 * d0 + d1 * d1 + d2 * d2)
                similarity = unity / (falloff * falloff)
                similarity_sum += similarity
                y, x = y - top, x - left
                if y < crop_height and x < crop_width:
                    value_sum += values[y, x]
                    product_sum += similarity * values[y, x]
            means[0, point, ring] = value_sum / offsets.shape[1]
            means[1, point, ring] = similarity_sum / offsets.shape[1]
            means[2, point, ring] = product_sum / offsets.shape[1]
    return means


def compute_downsampling_stride(shape: Shape) -> int:
    """Return the divisor of a frame's sides that leaves at most about 400x400 pixels.

    Only an object's boundary needs full resolution. Downsampling the rest takes a quarter of the
    time at 480p, and makes distances in pixels comparable between videos.

    >>> [compute_downsampling_stride(shape) for shape in [(240, 320), (480, 854), (1080, 1920)]]
    [1, 2, 4]
    """
    return math.ceil(math.sqrt(math.prod(shape) / _MAX_DOWNSAMPLED_PIXEL_COUNT))


@dataclass(frozen=True)
class Downsampler:
    """Reads `window` with one pixel for each square of `stride` by `stride` pixels."""

    window: Window
    stride: int

    @property
    def shape(self) -> Shape:
        height, width = map(self.scale_length, self.window.video.shape)
        return height, width

    def scale_length(self, length: int) -> int:
        """Convert `length` from full-size pixels to downsampled pixels, rounding up."""
        return -(-length // self.stride)

    def read_masks(self, frame_index: int) -> list[Labels | None]:
        return [
            None if mask is None else mask[:: self.stride, :: self.stride].copy()
            for mask in self.window.read_masks(frame_index)
        ]

    def read_frame(self, frame_index: int) -> Rgb:
        frame, stride = self.window.read_frame(frame_index), self.stride
        if stride == 1:
            return frame
        # The blur is centered on the pixels that `read_masks` samples, so the two stay aligned.
        blurred = cv2.blur(frame, (stride | 1, stride | 1))
        matrix, size = np.eye(2, 3) / stride, self.shape[::-1]
        return np.asarray(cv2.warpAffine(blurred, matrix, size, flags=cv2.INTER_NEAREST), np.uint8)

    def upsample(self, image: FloatImage, source: Box, target: Box) -> FloatImage:
        """Interpolate `image`, which covers the downsampled `source`, to the full-size `target`."""
        stride, size = self.stride, target.shape[::-1]
        x, y = source.left * stride - target.left, source.top * stride - target.top
        matrix = np.array([[stride, 0, x], [0, stride, y]], float)
        return np.asarray(
            cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE), np.float32
        )
