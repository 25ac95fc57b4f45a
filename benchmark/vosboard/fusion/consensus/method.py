"""The consensus method: weight the inputs, compute their vote, and correct it pixel by pixel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import cv2
import numpy as np
from scipy.special import expit

from vosboard.fusion.consensus.frame_cache import FrameCache
from vosboard.fusion.consensus.input_features import (
    InputFeatures,
    extract_input_features,
    stack_input_features,
)
from vosboard.fusion.consensus.mlp import MLP, Networks, load_networks
from vosboard.fusion.consensus.pixel_features import (
    TEMPORAL_RADIUS,
    BoundaryRegion,
    DisagreementRegion,
    NeighborVote,
)
from vosboard.fusion.consensus.weighting import (
    VoteParameters,
    WeightedVote,
    compute_weighted_vote,
    predict_vote_parameters,
)
from vosboard.fusion.imaging import (
    Box,
    ColorHistogram,
    dilate_mask,
    find_object_boxes,
    find_points,
    quantize_colors,
)
from vosboard.fusion.video import Video, Window, split_video
from vosboard.fusion.voting import LabelAssigner, compute_vote_fraction, get_votes
from vosboard.masks.mask import Labels, Rgb

type WindowFeatures = dict[int, dict[int, InputFeatures]]
"""By frame index, then by object id."""
type VideoParameters = Mapping[int, Mapping[int, VoteParameters]]
"""By object id, then by frame index."""

_MAX_WINDOW_LENGTH = 40
_CACHED_FRAME_COUNT = 2 * TEMPORAL_RADIUS + 2
_CACHED_OBJECT_COUNT = 12  # further objects cost time, and no more memory
# In downsampled pixels:
_VOTE_MARGIN = 24  # around the inputs' masks, for the classifier's features
_BOUNDARY_MARGIN = 8  # the same, for the refiner's features
_DISAGREEMENT_DILATION = 2

_MAX_ABSENT_LOGIT = -1.0  # an object with no higher logit is absent, and no network runs on it
_MIN_CONFIDENT_LOGIT = 3.0  # the refiner skips pixels with at least this absolute logit...
_MAX_UPSAMPLING_ERROR = 0.25  # ...unless downsampling changed their vote by more than this


@dataclass(frozen=True)
class Consensus:
    """Windows overlap by `TEMPORAL_RADIUS` frames, so their length doesn't affect the masks."""

    networks: Networks = field(default_factory=load_networks)

    def split_video(self, video: Video, frames_per_worker: int) -> list[Window]:
        return split_video(
            video, min(_MAX_WINDOW_LENGTH, max(frames_per_worker, TEMPORAL_RADIUS)), TEMPORAL_RADIUS
        )

    def extract_features(self, window: Window) -> WindowFeatures:
        cv2.setNumThreads(0)
        cache = FrameCache(window, capacity=3)
        return {index: extract_input_features(cache, index) for index in window.frame_indices}

    def fit_model(self, features: Sequence[WindowFeatures]) -> VideoParameters:
        by_object: dict[int, dict[int, InputFeatures]] = {}
        for window_features in features:
            for frame_index, frame_features in window_features.items():
                for object_id, object_features in frame_features.items():
                    by_object.setdefault(object_id, {})[frame_index] = object_features
        return {
            object_id: predict_vote_parameters(
                stack_input_features(list(by_frame.values())),
                by_frame.keys(),
                self.networks.weighting_network,
            )
            for object_id, by_frame in by_object.items()
        }

    def label_window(self, window: Window, model: VideoParameters) -> Iterator[Labels]:
        cv2.setNumThreads(0)
        finder = RegionFinder(FrameCache(window, _CACHED_FRAME_COUNT), model)
        for frame_index in window.frame_indices:
            masks, image = window.read_masks(frame_index), window.read_frame(frame_index)
            boxes = find_object_boxes(masks)
            assigner = LabelAssigner(window.video.shape, boxes)
            for object_id, box in boxes.items():
                if (region := finder.find_region(frame_index, object_id)) is None:
                    # Downsampling removed the object, so the unweighted vote decides.
                    assigner.add_object(
                        object_id, box, compute_vote_fraction(get_votes(masks, object_id, box))
                    )
                    continue
                classifier = self.networks.pixel_classifier
                boundary = find_boundary_region(region, classifier, image, masks, box)
                logits = boundary.predict_logits(self.networks.boundary_refiner)
                assigner.add_object(object_id, boundary.vote.box, expit(logits))
            yield assigner.compute_labels()


class RegionFinder:
    """Finds the pixels to classify. It caches nearby frames' votes, so call it in frame order."""

    def __init__(self, cache: FrameCache, parameters: VideoParameters) -> None:
        self._cache, self._parameters = cache, parameters
        self._get_neighbor_vote = lru_cache(_CACHED_OBJECT_COUNT * _CACHED_FRAME_COUNT)(
            partial(_compute_neighbor_vote, cache, parameters)
        )

    def find_region(self, frame_index: int, object_id: int) -> DisagreementRegion | None:
        """Return None if no downsampled mask of the frame has `object_id`."""
        cache = self._cache
        if object_id not in cache.get_boxes(frame_index):
            return None
        neighbor_votes = {
            index: self._get_neighbor_vote(index, object_id)
            for index in range(frame_index - TEMPORAL_RADIUS, frame_index + TEMPORAL_RADIUS + 1)
            if index in cache.frame_indices and object_id in cache.get_boxes(index)
        }
        vote = _compute_vote(cache, self._parameters, frame_index, object_id)
        points = find_points(
            dilate_mask(vote.disagreement_mask, _DISAGREEMENT_DILATION) & _is_present(vote)
        )
        return DisagreementRegion(vote, vote.logits, points, cache, frame_index, neighbor_votes)


def find_boundary_region(
    region: DisagreementRegion,
    classifier: MLP,
    image: Rgb,
    masks: Sequence[Labels | None],
    box: Box,
) -> BoundaryRegion:
    """Classify `region`, upsample its logits, and select the pixels that are still uncertain.

    `image` and `masks` are at full resolution, and `box` bounds the object in `masks`.
    """
    downsampler, coarse_vote = region.cache.downsampler, region.vote
    box = box.expand(_BOUNDARY_MARGIN * downsampler.stride, downsampler.window.video.shape)
    vote = compute_weighted_vote(masks, coarse_vote.object_id, box, coarse_vote.parameters)
    logits = downsampler.upsample(region.predict_logits(classifier), coarse_vote.box, box)
    upsampled_vote = downsampler.upsample(coarse_vote.weighted, coarse_vote.box, box)
    is_candidate = dilate_mask(vote.disagreement_mask, _DISAGREEMENT_DILATION * downsampler.stride)
    is_candidate &= _is_present(coarse_vote)
    has_fine_detail = np.abs(vote.weighted - upsampled_vote) > _MAX_UPSAMPLING_ERROR
    points = find_points(is_candidate & ((np.abs(logits) < _MIN_CONFIDENT_LOGIT) | has_fine_detail))
    logits = np.where(is_candidate, logits, vote.logits)
    return BoundaryRegion(vote, logits, points, region, image[box.slices], upsampled_vote)


def _is_present(vote: WeightedVote) -> bool:
    return bool(vote.logits.max() > _MAX_ABSENT_LOGIT)


def _compute_vote(
    cache: FrameCache, parameters: VideoParameters, frame_index: int, object_id: int
) -> WeightedVote:
    box = cache.get_boxes(frame_index)[object_id].expand(_VOTE_MARGIN, cache.shape)
    return compute_weighted_vote(
        cache.get_masks(frame_index), object_id, box, parameters[object_id][frame_index]
    )


def _compute_neighbor_vote(
    cache: FrameCache, parameters: VideoParameters, frame_index: int, object_id: int
) -> NeighborVote:
    vote = _compute_vote(cache, parameters, frame_index, object_id)
    codes = quantize_colors(cache.get_image(frame_index)[vote.box.slices])
    return NeighborVote(
        vote.box,
        vote.weighted,
        voted_colors=ColorHistogram.from_codes(codes[vote.logits > 0.5], codes[vote.logits < -1.5]),
        agreed_colors=ColorHistogram.from_codes(codes[vote.core_mask], codes[vote.unweighted == 0]),
    )
