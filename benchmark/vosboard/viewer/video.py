"""Reads videos' images, true masks and estimated masks exactly as they are scored.

Frames are decoded on request, with the label mappings that scoring infers for the whole truth or
prediction. The masks of a `Video` are keyed by the dataset's object names, and may overlap.
`DatasetVideo` gives label arrays instead, for running a model.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vosboard.config.protocol import Protocol
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.images import get_sequence_path
from vosboard.datasets.model import Estimate, ObjectName, SequenceTask, Truth
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError, format_truncated_list
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.readings import describe_notes
from vosboard.masks.clips import RgbClip
from vosboard.masks.decoder import MaskSource, decode_frame
from vosboard.masks.mask import Labels, Mask, Rgb, to_labels
from vosboard.parallel import Pool
from vosboard.scoring.pipeline import score_sequences
from vosboard.scoring.plan import create_plan
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores
from vosboard.scoring.runner import align_predictions, collect_all_scores, create_tasks
from vosboard.scoring.scan import scan_sequence
from vosboard.scoring.selection import TrueFrame, clear_void, get_frame_objects
from vosboard.scoring.sources import create_sources, infer_mask_sources

_logger = logging.getLogger(__name__)


class TrueMasks(NamedTuple):
    objects: dict[ObjectName, Mask]
    """The visible objects."""
    void: Mask | None
    """The pixels that the protocol clears from the truth and from the estimates."""


class MaskPair(NamedTuple):
    """An object's masks in a frame on which it is scored. Either mask may be empty."""

    object_index: int
    """Its index in `SequenceScores.objects`."""
    name: ObjectName
    """The name of the true object."""
    group: str
    truth: Mask
    estimate: Mask


@dataclass(frozen=True)
class Video:
    """A sequence's true masks and its images."""

    truth: Truth
    protocol: Protocol
    source: MaskSource
    images: RgbClip | None = None
    """One RGB image for each of `truth.frames`, or None if they are unavailable."""

    @cached_property
    def object_descriptions(self) -> dict[ObjectName, str]:
        """Every object's description. An object's index in this mapping determines its color."""
        object_ids = scan_sequence(self.truth, self.source, self.protocol).object_ids
        return {info.name: info.description for info in map(self.truth.get_object, object_ids)}

    def read_truth(self, frame_index: int) -> TrueMasks:
        frame = TrueFrame.from_masks(decode_frame(self.source, frame_index).masks, self.protocol)
        objects = {
            self.truth.get_object(object_id).name: mask for object_id, mask in frame.masks.items()
        }
        return TrueMasks(objects, frame.void if self.protocol.void == "ignore" else None)


@dataclass(frozen=True)
class ScoredVideo:
    """One method's masks on a video. `scores` must have per-frame scores."""

    video: Video
    estimates: Sequence[Estimate]
    """One estimate, or one for each of the truth's `estimate_groups`."""
    sources: Sequence[MaskSource]
    """One for each of `estimates`."""
    scores: SequenceScores

    def read_pairs(self, frame_index: int, true_masks: TrueMasks | None = None) -> list[MaskPair]:
        """Return the objects that are scored on a frame, after matching and clearing void pixels.

        A mask that is allowed to be missing is empty. Pass `true_masks` to avoid decoding it again.
        """
        truth, protocol = self.video.truth, self.video.protocol
        scored_objects = {
            index: scores
            for index, scores in enumerate(self.scores.objects)
            if truth.frames[frame_index] in self._scored_frames[index]
        }
        if not scored_objects:  # Scoring never validated this frame's file, so it may be invalid.
            return []
        true_objects, void = true_masks or self.video.read_truth(frame_index)
        masks_by_group = {
            estimate.group: clear_void(
                get_frame_objects(decode_frame(source, frame_index).masks, protocol), void, protocol
            )
            for estimate, source in zip(self.estimates, self.sources, strict=True)
        }
        empty, pairs = Mask.empty(truth.shape), []
        for index, scores in scored_objects.items():
            masks = masks_by_group[scores.group if truth.estimate_groups else ""]
            is_matched, name = protocol.ids == "match", get_true_name(scores)
            predicted_id = scores.proposal if is_matched else truth.get_object_id(scores.id)
            estimate = empty if predicted_id is None else masks.get(predicted_id, empty)
            pairs.append(
                MaskPair(index, name, scores.group, true_objects.get(name, empty), estimate)
            )
        return pairs

    @cached_property
    def _scored_frames(self) -> list[frozenset[str]]:
        return [frozenset(scores.frames) for scores in self.scores.objects]


class ScoredDataset(NamedTuple):
    """The scores of some methods, with everything that is needed to render their masks."""

    methods: Sequence[MethodScores]
    videos: Mapping[str, Video]
    """By sequence."""
    scored_videos: Mapping[str, Mapping[str, ScoredVideo]]
    """By sequence, and then by method."""


def get_true_name(scores: ObjectScores) -> ObjectName:
    """Return the name of the true object, which differs from the row's id under Ref-DAVIS."""
    return scores.matched or scores.id


def score_dataset(
    dataset: ResolvedDataset,
    predictions: Sequence[Prediction],
    metric_ids: Sequence[str],
    frames_path: Path | None,
    pool: Pool,
) -> ScoredDataset:
    """Score `predictions`, and keep the label mappings. See `find_images` for `frames_path`."""
    plan, truths = create_plan(dataset, metric_ids), {truth.name: truth for truth in dataset.truths}
    images = find_images(dataset, dataset.truths, frames_path)
    estimates = align_predictions(dataset, predictions)
    results = score_sequences(create_tasks(dataset.truths, estimates), plan, pool)
    methods = collect_all_scores(dataset, list(estimates), results, plan)
    videos: dict[str, Video] = {}
    scored_videos: dict[str, dict[str, ScoredVideo]] = {name: {} for name in truths}
    for result in results:
        assert result.scores
        name = result.sequence
        task = SequenceTask(truths[name], estimates[result.method][name])
        sources = create_sources(task, plan.truth_reading, plan.protocol, result.mappings)
        video = videos.setdefault(
            name, Video(task.truth, plan.protocol, sources.truth, images[name])
        )
        scored_videos[name][result.method] = ScoredVideo(
            video, task.estimates, sources.estimates, result.scores
        )
    return ScoredDataset(methods, videos, scored_videos)


def find_images(
    dataset: ResolvedDataset, truths: Sequence[Truth], frames_path: Path | None
) -> dict[str, RgbClip | None]:
    """Return each sequence's images by its name, or None for one that has none.

    `frames_path` has a subdirectory for each sequence, or is a pattern with {sequence}. It is an
    error if it matches no sequence. If it is None, the dataset locates the images.
    """
    images = {truth.name: dataset.find_video_clip(truth, frames_path) for truth in truths}
    if frames_path and not any(images.values()):
        example = get_sequence_path(frames_path, truths[0].name) / truths[0].frames[0]
        raise VosboardError(
            f"{frames_path} doesn't contain the frames of {format_truncated_list(images)}. "
            f"Expected an image for each annotated frame, such as {example}.jpg. Give a directory "
            "with a subdirectory for each video, or a pattern with {sequence}.",
            code="frames_not_found",
        )
    return images


def log_notes(methods: Iterable[MethodScores], videos: Iterable[Video]) -> None:
    """Log the notes of `methods`, and a note that names the `videos` without images."""
    notes = [note for scores in methods for note in describe_notes(scores)]
    if names := dict.fromkeys(video.truth.name for video in videos if not video.images):
        notes.append(
            f"{format_truncated_list(names)}: no frames were found, so the background is a solid "
            "color. Name their directory with `frames`."
        )
    for note in notes:
        _logger.info("Note: %s", to_single_line(note))


@dataclass(frozen=True)
class _TruthReader:
    """Infers the label mappings of all `truths` together, when the first mask is read."""

    dataset: ResolvedDataset
    """The reference also keeps a synthetic dataset's temporary directory alive."""
    truths: Sequence[Truth]

    @cached_property
    def sources(self) -> dict[str, MaskSource]:
        # The caller may be a data loader's worker, which can't start processes.
        tasks, dataset = list(map(SequenceTask, self.truths)), self.dataset
        sources = infer_mask_sources(
            tasks, dataset.config.reading, dataset.protocol, Pool(jobs=1), include_unscored=True
        )
        return {
            truth.name: source.truth for truth, source in zip(self.truths, sources, strict=True)
        }


@dataclass(frozen=True)
class DatasetVideo:
    """One video's annotated frames. Each is read on request, by its name."""

    _truth: Truth
    _images: RgbClip | None
    _reader: _TruthReader

    @property
    def name(self) -> str:
        return self._truth.name

    @property
    def frames(self) -> tuple[str, ...]:
        """The names of the annotated frames, in order."""
        return self._truth.frames

    def picture(self, frame: str) -> Rgb:
        """Return the image of `frame`, as uint8 of shape (height, width, 3)."""
        if self._images is None:
            raise VosboardError(
                f"The frames of {self.name} were not found. Give their directory as `frames`.",
                code="frames_not_found",
            )
        return self._images[self.frames.index(frame)]

    def truth(self, frame: str) -> Labels:
        """Return the true ids of `frame` as they are scored. Void pixels are 0."""
        decoded = decode_frame(self._reader.sources[self.name], self.frames.index(frame))
        masks = TrueFrame.from_masks(decoded.masks, self._reader.dataset.protocol).masks
        return to_labels(masks, self._truth.shape)


def open_dataset_videos(dataset: ResolvedDataset, frames_path: Path | None) -> list[DatasetVideo]:
    """Return all videos. In a download that withholds the truth, the prompts take its role."""
    truths = [
        replace(truth, tracks=truth.prompts or truth.tracks) for truth in dataset.known_truths
    ]
    images, reader = find_images(dataset, truths, frames_path), _TruthReader(dataset, truths)
    return [DatasetVideo(truth, images[truth.name], reader) for truth in truths]
