"""The aggregation method: fit each object's model to the vote, cut, and refine the boundary.

A superpixel is too coarse for the boundary of a good input. So each pixel on which the inputs
disagree is scored again, from its votes, from the votes and the cut at neighbors of similar color,
and from its appearance relative to the surrounding pixels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.aggregation.graph import minimize_energy
from vosboard.fusion.aggregation.unary import ObjectModel, VoteSample, fit_object_model
from vosboard.fusion.imaging import (
    COLOR_TOLERANCE,
    BoolImage,
    Box,
    ColorHistogram,
    Downsampler,
    FloatImage,
    blur_image,
    compute_distances,
    compute_downsampling_stride,
    compute_ring_means,
    convert_to_lab,
    create_ring_offsets,
    dilate_mask,
    find_object_boxes,
    find_points,
    quantize_colors,
)
from vosboard.fusion.video import Video, Window, drop_missing, split_video
from vosboard.fusion.voting import LabelAssigner, compute_majority, compute_vote_fraction, get_votes
from vosboard.masks.mask import Labels, Rgb

_CONTEXT_FRAME_COUNT = 2
# These bound a window's memory for any settings and frame size.
_MAX_NODE_COUNT = 650_000
_MAX_PIXEL_COUNT = 50_000_000
_SAMPLE_PIXEL_COUNT = 40_000
"""For each object, over the whole video."""

# The first three weights sum to 1, so that a pixel scores 0.5 if the evidence is balanced.
_VOTE_WEIGHT = 0.4
_NEIGHBOR_VOTE_WEIGHT = 0.4
_NEIGHBOR_CUT_WEIGHT = 0.2
_APPEARANCE_WEIGHT = 0.4
_RECOVERED_SCORE = 0.51
"""The score of a region that the inputs missed. It is low, so other objects take precedence."""
_NEIGHBOR_OFFSETS = create_ring_offsets((2, 4), 12).reshape(1, -1, 2)
_CENTER_SIGMA, _SURROUND_SIGMA = 1.5, 8
"""In pixels, the blurs of a pixel's appearance and of its surroundings."""


class _ObjectFeatures(NamedTuple):
    """The colors on and around an object in the majority vote, and samples of its votes."""

    histogram: ColorHistogram
    samples: list[VoteSample]


type _Features = dict[int, _ObjectFeatures]
type _Models = dict[int, ObjectModel]


@dataclass(frozen=True)
class Aggregation:
    """Each window is cut separately, so the windows must not depend on the number of workers."""

    settings: FusionSettings

    def split_video(self, video: Video, frames_per_worker: int) -> list[Window]:
        frame_pixel_count = max(video.shape[0] * video.shape[1] // self._get_stride(video) ** 2, 1)
        max_pixel_count = min(_MAX_NODE_COUNT * self.settings.superpixel_size, _MAX_PIXEL_COUNT)
        max_length = max_pixel_count // frame_pixel_count
        margin = min(_CONTEXT_FRAME_COUNT, max_length // 4)
        return split_video(
            video, max(min(self.settings.window, max_length - 2 * margin), 1), margin
        )

    def extract_features(self, window: Window) -> _Features:
        cv2.setNumThreads(0)
        downsampler = Downsampler(window, self._get_stride(window.video))
        radius = downsampler.scale_length(self.settings.radius)
        features: _Features = {}
        for index in window.frame_indices:  # Merging each frame at once bounds the memory.
            features = _merge_features(
                [features, _extract_frame_features(downsampler, index, radius)]
            )
        return features

    def fit_model(self, features: Sequence[_Features]) -> _Models:
        """An object that never has a majority gets no model, since its colors are unknown."""
        return {
            object_id: fit_object_model(histogram, samples, self.settings)
            for object_id, (histogram, samples) in _merge_features(features).items()
            if histogram.foreground.any()
        }

    def label_window(self, window: Window, models: _Models) -> Iterator[Labels]:
        cv2.setNumThreads(0)
        downsampler = Downsampler(window, self._get_stride(window.video))
        cuts = minimize_energy(downsampler, models, self.settings)
        is_refined = self.settings.outline == "pixels"
        for index, cut in zip(window.frame_indices, cuts, strict=True):
            yield _refine_labels(downsampler, index, cut, models) if is_refined else cut

    def _get_stride(self, video: Video) -> int:
        """The cut can use downsampled frames only if the boundary is then refined at full size."""
        return compute_downsampling_stride(video.shape) if self.settings.outline == "pixels" else 1


def _extract_frame_features(downsampler: Downsampler, frame_index: int, radius: int) -> _Features:
    """Return the features of every object that any input has in a frame."""
    masks, frame = downsampler.read_masks(frame_index), downsampler.read_frame(frame_index)
    majority = compute_majority(drop_missing(masks), downsampler.shape)
    max_pixel_count = max(_SAMPLE_PIXEL_COUNT // len(downsampler.window.video), 16)
    features = {}
    for object_id, box in find_object_boxes(masks).items():
        region = box.expand(radius, downsampler.shape).slices
        foreground, codes = majority[region] == object_id, quantize_colors(frame[region])
        background = ~foreground & (compute_distances(foreground) <= radius)
        features[object_id] = _ObjectFeatures(
            ColorHistogram.from_codes(codes[foreground], codes[background]),
            [VoteSample.from_votes(get_votes(masks, object_id, box), max_pixel_count)],
        )
    return features


def _merge_features(all_features: Iterable[_Features]) -> _Features:
    parts_by_object: dict[int, list[_ObjectFeatures]] = {}
    for features in all_features:
        for object_id, part in features.items():
            parts_by_object.setdefault(object_id, []).append(part)
    return {
        object_id: _ObjectFeatures(
            ColorHistogram.from_parts(part.histogram for part in parts),
            [sample for part in parts for sample in part.samples],
        )
        for object_id, parts in parts_by_object.items()
    }


def _refine_labels(
    downsampler: Downsampler, frame_index: int, cut: Labels, models: _Models
) -> Labels:
    """Return a frame's labels at full size, given the downsampled labels `cut`."""
    window, cut_box = downsampler.window, Box(0, 0, *downsampler.shape)
    masks, frame = window.read_masks(frame_index), window.read_frame(frame_index)
    boxes = find_object_boxes(masks)
    assigner = LabelAssigner(window.video.shape, boxes)
    for object_id, box in boxes.items():
        if model := models.get(object_id):
            box = box.expand(model.settings.radius, window.video.shape)
            cut_term = downsampler.upsample((cut == object_id).astype(np.float32), cut_box, box)
            vote_term = model.compute_vote_term(get_votes(masks, object_id, box))
            scores = _score_pixels(frame[box.slices], vote_term, cut_term, model)
        else:  # The object has no majority in any downsampled frame.
            scores = compute_vote_fraction(get_votes(masks, object_id, box))
        assigner.add_object(object_id, box, scores)
    return assigner.compute_labels()


def _score_pixels(image: Rgb, votes: FloatImage, cut: FloatImage, model: ObjectModel) -> FloatImage:
    """Return each pixel's score from 0 to 1. A pixel that scores above 0.5 is on the object."""
    appearance = model.compute_appearance_term(image)
    is_uncertain = (votes > 1e-3) & (votes < 1 - 1e-3)
    neighbor_values = _NEIGHBOR_VOTE_WEIGHT * votes + _NEIGHBOR_CUT_WEIGHT * cut
    neighbor_term = _filter_bilateral(convert_to_lab(image), neighbor_values, is_uncertain)
    center, surround = (
        blur_image(appearance, sigma)[is_uncertain] for sigma in (_CENTER_SIGMA, _SURROUND_SIGMA)
    )
    scores = votes.copy()
    scores[is_uncertain] = np.clip(
        _VOTE_WEIGHT * votes[is_uncertain]
        + neighbor_term
        + _APPEARANCE_WEIGHT * (center - surround),
        0,
        1,
    )
    is_distinctive = appearance > model.distinctive_threshold
    is_recovered = _find_recovered_regions(votes > 0.5, cut > 0.5, is_distinctive) & (
        appearance > 0.5
    )
    scores[is_recovered] = np.maximum(scores[is_recovered], _RECOVERED_SCORE)
    return scores


def _filter_bilateral(lab: FloatImage, values: FloatImage, mask: BoolImage) -> FloatImage:
    """Return the mean of `values` around each pixel of `mask`, weighted by color similarity."""
    _, similarities, products = compute_ring_means(
        lab, values, (0, 0), find_points(mask), lab[mask], _NEIGHBOR_OFFSETS, COLOR_TOLERANCE
    )[:, :, 0]
    # A pixel that resembles none of its neighbors keeps its value.
    return np.asarray((products + 0.01 * values[mask]) / (similarities + 0.01), np.float32)


def _find_recovered_regions(
    majority: BoolImage, cut: BoolImage, is_distinctive: BoolImage
) -> BoolImage:
    """Return the components of `cut` outside `majority` that are parts of the object.

    Such a component has mostly distinctive colors, touches the object, and doesn't reach the
    border of the crop. One that does is background, such as a post in front of the object.
    """
    candidates = cut & ~majority
    count, components = cv2.connectedComponents(candidates.view(np.uint8), connectivity=4)
    indices = components[candidates].astype(np.intp)
    sizes, distinctive_counts, contact_counts = (
        np.bincount(indices, weights, count)
        for weights in (None, is_distinctive[candidates], dilate_mask(majority, 1)[candidates])
    )
    # A component that touches the object almost everywhere is only a strip along its boundary.
    is_part = (2 * distinctive_counts > sizes) & (contact_counts > 0) & (4 * contact_counts < sizes)
    is_part[
        np.concatenate([components[0], components[-1], components[:, 0], components[:, -1]])
    ] = False
    candidates[candidates] = is_part[indices]
    return candidates
