"""Features that predict the quality of an input's mask without the truth.

An accurate mask is connected, follows the optical flow, ends on color and motion edges, and
differs in color from its surroundings. A feature that is undefined for a mask is NaN.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vosboard.fusion.consensus.frame_cache import FrameCache
from vosboard.fusion.imaging import (
    BoolImage,
    Box,
    ColorCodes,
    FloatImage,
    Flow,
    blur_image,
    compute_gradient_magnitude,
    dilate_mask,
    find_boundary,
    find_bounding_box,
    quantize_colors,
)

# The trained weights depend on the order of the features.
MASK_FEATURE_NAMES = (
    "area",
    "perimeter",
    "fragmentation",
    "roughness",
    "shape_change",
    "area_change",
)
FEATURE_NAMES = (
    *MASK_FEATURE_NAMES,
    "edge",
    "edge_outside",
    "edge_inside",
    "color_overlap",
    "boundary_color_overlap",
    "warp_error",
    "boundary_warp_error",
    "motion_edge",
    "motion_contrast",
    "residual_motion",
    "static_fraction",
)

_RING_WIDTH = 8  # pixels around a mask that are compared with it
_MAX_STATIC_MOTION = 0.7  # about log(2): twice the background's median residual
_COLOR_LEVELS = 16  # per channel; a small mask has too few pixels for a finer histogram
_MAX_FLOW_SAMPLES = 600
_IRLS_ITERATIONS = 4
_FLOW_NOISE = 0.1  # in pixels: the resolution of the optical flow


class InputFeatures(NamedTuple):
    """The inputs' features for one object in one frame, or in many along a leading axis."""

    quality: FloatImage
    """(inputs, features), in the order of `FEATURE_NAMES`."""
    intersections: FloatImage
    """(inputs, inputs): the pixels in both masks. The diagonal holds the areas."""
    boundary_overlaps: FloatImage
    """(inputs, inputs): the fraction of the row's boundary within 1 pixel of the column's."""
    has_frame: BoolImage
    """(inputs,)"""

    def select_frames(self, frame_indices: NDArray[np.intp]) -> InputFeatures:
        return InputFeatures._make(array[frame_indices] for array in self)


class _MotionMaps(NamedTuple):
    """The flow to an adjacent frame, its log gradient, and its `compute_residual_motion`."""

    flow: Flow
    edges: FloatImage
    residual: FloatImage


def stack_input_features(frames: Sequence[InputFeatures]) -> InputFeatures:
    """Stack the features of single frames along a new leading axis."""
    return InputFeatures._make(map(np.stack, zip(*frames, strict=True)))


def extract_input_features(cache: FrameCache, frame_index: int) -> dict[int, InputFeatures]:
    """Return the features of each object that some input has in the frame, by object id."""
    boxes, masks = cache.get_boxes(frame_index), cache.get_masks(frame_index)
    if not boxes:
        return {}
    color_codes = quantize_colors(cache.get_image(frame_index), _COLOR_LEVELS)
    edges = np.log1p(compute_gradient_magnitude(cache.get_lab_image(frame_index)))
    adjacent_masks, motion = _load_adjacent_frame(cache, frame_index)
    has_frame = np.array([mask is not None for mask in masks])
    features = {}
    for object_id, box in boxes.items():
        quality = np.full((len(masks), len(FEATURE_NAMES)), np.nan, np.float32)
        crops = np.zeros((len(masks), *box.shape), np.bool_)
        for input_index, (labels, adjacent) in enumerate(zip(masks, adjacent_masks, strict=True)):
            if labels is not None:
                mask = labels == object_id
                crops[input_index] = mask[box.slices]
                adjacent_mask = None if adjacent is None else adjacent == object_id
                values = _measure_quality(mask, adjacent_mask, color_codes, edges, motion)
                quality[input_index] = [values.get(name, np.nan) for name in FEATURE_NAMES]
        features[object_id] = InputFeatures(
            quality,
            _count_intersections(list(crops), list(crops)),
            _measure_boundary_overlaps(crops),
            has_frame,
        )
    return features


def compute_residual_motion(flow: Flow, background: BoolImage) -> FloatImage:
    """Return (height, width): the log distance of `flow[..., :2]` from the camera's motion.

    The camera's motion is a quadratic surface, fitted to the `background` pixels by iteratively
    reweighted least squares. The result is 0 where the distance equals their median residual.
    """
    height, width = background.shape
    flat_indices = np.flatnonzero(background)
    if not len(flat_indices):
        return np.zeros((height, width), np.float32)
    rows, columns = np.divmod(flat_indices[:: len(flat_indices) // _MAX_FLOW_SAMPLES + 1], width)
    y_axis, x_axis = (np.linspace(-1, 1, size, dtype=np.float32) for size in (height, width))
    y, x, samples = y_axis[rows], x_axis[columns], flow[rows, columns]
    basis = np.stack([np.ones_like(x), x, x * x, y, y * y, x * y], axis=1).astype(np.float64)

    residuals = np.hypot(*(samples - np.median(samples, axis=0)).T)
    for _ in range(_IRLS_ITERATIONS):
        weighted = basis.T / (1 + (residuals / (np.median(residuals) + _FLOW_NOISE)) ** 2) ** 2
        coefficients = np.linalg.solve(weighted @ basis + 1e-3 * np.eye(6), weighted @ samples)
        residuals = np.hypot(*(samples - basis @ coefficients).T)

    y, x = y_axis[:, None], x_axis
    x_residual, y_residual = (
        flow[..., axis] - (c[0] + c[1] * x + c[2] * x * x) - y * (c[3] + c[4] * y + c[5] * x)
        for axis, c in enumerate(coefficients.T[:2].astype(np.float32))
    )
    distances = np.sqrt(x_residual**2 + y_residual**2) + _FLOW_NOISE
    return np.asarray(np.log(distances / float(np.median(residuals) + _FLOW_NOISE)), np.float32)


def _load_adjacent_frame(
    cache: FrameCache, frame_index: int
) -> tuple[Sequence[NDArray[Any] | None], _MotionMaps | None]:
    """Return the masks of the previous frame, or else the next, and the motion to that frame."""
    for adjacent_index in (frame_index - 1, frame_index + 1):
        if adjacent_index in cache.frame_indices:
            flow = cache.get_flow(frame_index, adjacent_index)
            residual = compute_residual_motion(flow, np.ones(cache.shape, np.bool_))
            edges = np.log(compute_gradient_magnitude(flow) + 0.02)
            return cache.get_masks(adjacent_index), _MotionMaps(flow, edges, residual)
    return [None] * len(cache.get_masks(frame_index)), None


def _measure_boundary_overlaps(masks: BoolImage) -> FloatImage:
    """Return `InputFeatures.boundary_overlaps` for the (inputs, height, width) `masks`."""
    boundaries = [find_boundary(np.pad(mask, 1)) for mask in masks]
    counts = _count_intersections(boundaries, [dilate_mask(boundary, 1) for boundary in boundaries])
    return np.asarray(counts / np.maximum(counts.diagonal(), 1)[:, None])


def _count_intersections(rows: Sequence[BoolImage], columns: Sequence[BoolImage]) -> FloatImage:
    """Return (rows, columns): the number of pixels in both masks of each pair."""
    counts = [[np.count_nonzero(row & column) for column in columns] for row in rows]
    return np.array(counts, np.float32)


def _measure_quality(
    full_mask: BoolImage,
    adjacent_mask: BoolImage | None,
    color_codes: ColorCodes,
    edges: FloatImage,
    motion: _MotionMaps | None,
) -> dict[str, float]:
    """Return the features that are defined for `full_mask`. Every array covers the frame.

    `adjacent_mask` is the same input's mask in the frame that `motion` points to.
    """
    if (box := find_bounding_box(full_mask)) is None:
        return {}
    box = box.expand(_RING_WIDTH, (full_mask.shape[0], full_mask.shape[1]))
    mask = np.ascontiguousarray(full_mask[box.slices])
    boundary = find_boundary(mask)
    features = _measure_shape(mask, boundary)
    if adjacent_mask is not None:
        features |= _measure_shape_change(mask, adjacent_mask)
    if boundary.any():
        ring = dilate_mask(mask, _RING_WIDTH) & ~mask
        features |= _measure_color(mask, boundary, ring, color_codes[box.slices], edges[box.slices])
        if motion is not None:
            motion = _MotionMaps._make(array[box.slices] for array in motion)
            features |= _measure_motion(mask, boundary, ring, motion)
            if adjacent_mask is not None:
                warped_mask = _warp_mask(adjacent_mask, motion.flow, box)
                features |= _measure_warp_error(mask, boundary, warped_mask)
    return features


def _measure_shape(mask: BoolImage, boundary: BoolImage) -> dict[str, float]:
    area, perimeter = np.count_nonzero(mask), np.count_nonzero(boundary) + 1
    component_areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    smoothed = blur_image(mask.astype(np.float32), 2) > 0.5
    return {
        "area": np.log(area),
        "perimeter": np.log(perimeter / np.sqrt(area)),
        "fragmentation": np.sqrt(1 - component_areas.max() / area),
        "roughness": np.log(np.count_nonzero(smoothed ^ mask) / perimeter + 0.02),
    }


def _measure_shape_change(mask: BoolImage, adjacent_mask: BoolImage) -> dict[str, float]:
    """Compare `mask` with `adjacent_mask` after aligning their centroids."""
    if (box := find_bounding_box(adjacent_mask)) is None:
        return {"shape_change": 0, "area_change": 1}
    adjacent_crop = np.ascontiguousarray(adjacent_mask[box.slices]).view(np.uint8)
    moments, adjacent_moments = cv2.moments(mask.view(np.uint8)), cv2.moments(adjacent_crop)
    area, adjacent_area = moments["m00"], adjacent_moments["m00"]
    x, y = (moments[key] / area - adjacent_moments[key] / adjacent_area for key in ("m10", "m01"))
    translation = np.rint([[1, 0, x], [0, 1, y]])
    aligned = cv2.warpAffine(adjacent_crop, translation, mask.shape[::-1], flags=cv2.INTER_NEAREST)
    intersection = np.count_nonzero(aligned[mask])
    return {
        "shape_change": np.log(1.01 - intersection / (area + adjacent_area - intersection)),
        "area_change": np.sqrt(min(abs(np.log(area / adjacent_area)), 1)),
    }


def _measure_color(
    mask: BoolImage,
    boundary: BoolImage,
    ring: BoolImage,
    color_codes: ColorCodes,
    edges: FloatImage,
) -> dict[str, float]:
    dilated, eroded = dilate_mask(mask, 2), ~dilate_mask(~mask, 2)
    edge_strength = _compute_masked_mean(edges, boundary)
    return {
        "edge": edge_strength,
        # Stronger edges just outside indicate undersegmentation; just inside, oversegmentation.
        "edge_outside": _compute_masked_mean(edges, find_boundary(dilated)) - edge_strength,
        "edge_inside": _compute_masked_mean(edges, find_boundary(eroded)) - edge_strength,
        "color_overlap": _compare_histograms(color_codes[mask], color_codes[ring]),
        "boundary_color_overlap": _compare_histograms(
            color_codes[mask & ~eroded], color_codes[dilated & ~mask]
        ),
    }


def _measure_motion(
    mask: BoolImage, boundary: BoolImage, ring: BoolImage, motion: _MotionMaps
) -> dict[str, float]:
    flow, residuals = motion.flow, motion.residual[mask]
    ring_flow = cv2.mean(flow, ring.view(np.uint8))
    log_speed = np.log(np.hypot(flow[..., 0] - ring_flow[0], flow[..., 1] - ring_flow[1]) + 0.15)
    return {
        "motion_edge": _compute_masked_mean(motion.edges, boundary),
        "motion_contrast": (
            _compute_masked_mean(log_speed, mask) - _compute_masked_mean(log_speed, ring)
        ),
        "residual_motion": float(residuals.mean()),
        "static_fraction": float(np.mean(residuals < _MAX_STATIC_MOTION)),
    }


def _measure_warp_error(
    mask: BoolImage, boundary: BoolImage, warped_mask: BoolImage
) -> dict[str, float]:
    region_error = np.count_nonzero(mask ^ warped_mask) / np.count_nonzero(mask | warped_mask)
    boundary_error = _compute_masked_mean(~dilate_mask(find_boundary(warped_mask), 1), boundary)
    return {
        "warp_error": np.log(region_error + 0.01),
        "boundary_warp_error": np.log(boundary_error + 0.02),
    }


def _compare_histograms(first: ColorCodes, second: ColorCodes) -> float:
    """Return the log Bhattacharyya coefficient of the histograms of two sets of color codes."""
    counts = [np.bincount(codes, minlength=_COLOR_LEVELS**3) for codes in (first, second)]
    coefficient = np.sqrt(counts[0] * counts[1]).sum() / np.sqrt(len(first) * len(second))
    return float(np.log(coefficient + 0.05))


def _warp_mask(adjacent_mask: BoolImage, flow: Flow, box: Box) -> BoolImage:
    """Warp `adjacent_mask` backward into `box` of this frame. `flow` is cropped to `box`."""
    coordinates = flow.copy()
    coordinates[..., 0] += np.arange(box.left, box.right, dtype=np.float32)
    coordinates[..., 1] += np.arange(box.top, box.bottom, dtype=np.float32)[:, None]
    warped = cv2.remap(adjacent_mask.view(np.uint8), coordinates, None, cv2.INTER_NEAREST)
    return np.asarray(warped, np.bool_)


def _compute_masked_mean(values: NDArray[Any], mask: BoolImage) -> float:
    return float(values[mask].mean()) if mask.any() else np.nan
