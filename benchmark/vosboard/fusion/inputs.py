"""Aligns several methods' masks with a video's frames and with each other. No true mask is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from vosboard.config.manifest import Manifest
from vosboard.config.protocol import Protocol
from vosboard.config.reading import TruthReading
from vosboard.datasets.alignment import align_sequences, create_pairing_error
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.images import find_video_frames, select_video_frames
from vosboard.datasets.model import Estimate, ObjectInfo, SequenceTask, Truth, assign_object_ids
from vosboard.datasets.predictions import Prediction
from vosboard.errors import (
    MaskError,
    SuggestedOption,
    VosboardError,
    create_mask_error,
    format_truncated_list,
    require_known,
    suggest_argument,
)
from vosboard.fusion.video import SAME_IDS_SUGGESTION, Video, find_sole_id
from vosboard.masks.clips import LabelClip, RgbClip
from vosboard.masks.decoder import MaskSource
from vosboard.masks.io.filesystem import open_directory
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.label_mapping import TrueObjects
from vosboard.masks.layout import SequenceFinder, find_frame_track
from vosboard.masks.mask import Shape
from vosboard.masks.patterns import get_pattern_root
from vosboard.masks.sequence import ExpectedDimensions, MaskSequence, Track, sort_naturally
from vosboard.masks.value_statistics import MAX_DISCRETE_VALUE_COUNT
from vosboard.parallel import Pool
from vosboard.scoring.sources import infer_mask_sources

_TRUTH_DIRECTORY_NAME = re.compile(r"annotations?.*|ground.?truth|truth|gt|masks|labels", re.I)


@dataclass(frozen=True)
class FusionSequence:
    """What is known about a sequence before its inputs are opened."""

    name: str
    video_frames: Track | None
    is_foreground: bool = False
    """Whether all objects are merged into one."""
    annotated_names: tuple[str, ...] = ()
    """The names of the annotated frames, if a manifest lists them."""
    objects: Mapping[int, ObjectInfo] = field(default_factory=dict)

    @cached_property
    def shape(self) -> Shape:
        """The (height, width) of `video_frames`."""
        assert self.video_frames
        return cast(ImageFrame, self.video_frames.frames[0]).read_shape()


class FusionInputs(NamedTuple):
    videos: list[Video]
    readings: list[str]
    """A line for each input, which says how its files were decoded and paired."""


class _FrameList(NamedTuple):
    """Frame names, with the video frame of each if the video is available."""

    names: tuple[str, ...]
    images: tuple[ImageFrame, ...] | None


class _AlignmentPlan(NamedTuple):
    placeholder: Truth
    """The output's frame names, shape and known objects. It has no masks."""
    images: tuple[ImageFrame, ...] | None
    """The video frame for each of the output's frames."""
    inputs: list[tuple[MaskSequence, _FrameList]]
    """Each input's masks, and the frames that they are paired with."""


def list_dataset_sequences(
    dataset: ResolvedDataset, predictions: Sequence[Prediction], manifest: Manifest | None
) -> list[FusionSequence]:
    """Return the selected sequences of `manifest`, or else of the config or the first input."""
    if dataset.protocol.ids == "match":
        raise VosboardError(
            f"Under {dataset.config.protocol}, each method chooses its ids, but fusion requires "
            "an id to denote the same object in every input.",
            code="unsupported_protocol",
        )
    is_foreground = dataset.protocol.objects == "foreground"
    if not manifest:
        names = dataset.select_sequences(dataset.listed_sequences or _list_names(predictions[0]))
        return [
            FusionSequence(name, dataset.find_video_frames(name), is_foreground) for name in names
        ]
    entries = {
        name: manifest.sequences[name] for name in dataset.select_sequences(manifest.sequences)
    }
    counts_from_zero = any(0 in entry.objects for entry in entries.values())
    return [
        FusionSequence(
            name,
            dataset.find_video_frames(name),
            is_foreground,
            entry.frames,
            {
                object_id: ObjectInfo(object_name)
                for object_id, object_name in assign_object_ids(
                    entry.objects, counts_from_zero
                ).items()
            },
        )
        for name, entry in entries.items()
    ]


def list_directory_sequences(
    directory: Path,
    predictions: Sequence[Prediction],
    selected_names: Sequence[str] | None,
    *,
    needs_frames: bool,
) -> list[FusionSequence]:
    """Return the sequences in `directory`, which has a subdirectory for each or is one itself.

    If it has no images, the sequences are those of the first of `predictions`.
    """
    subdirectories = open_directory(directory).subdirectories
    candidates = {name: find_frame_track(child) for name, child in subdirectories.items()}
    tracks = {name: candidates[name] for name in sort_naturally(candidates) if candidates[name]}
    if not tracks and (track := find_video_frames(directory)):
        tracks = {directory.resolve().name: track}
    if needs_frames and not tracks:
        raise VosboardError(
            f"{directory} holds no video frames. Pass a directory with a subdirectory for each "
            "sequence.",
            code="missing_video_frames",
        )
    if needs_frames and _contains_masks(next(filter(None, tracks.values())), directory):
        raise VosboardError(
            f"{directory} holds masks, and fusion must not read the truth. Pass the directory of "
            "video frames, or use the vote method, which reads none.",
            code="masks_as_frames",
        )
    tracks = tracks or dict.fromkeys(_list_names(predictions[0]))
    for name in selected_names or ():
        require_known("sequence", name, tracks, directory)
    return [
        FusionSequence(name, tracks[name]) for name in tracks if name in (selected_names or tracks)
    ]


def open_inputs(
    sequences: Sequence[FusionSequence], predictions: Sequence[Prediction], pool: Pool
) -> FusionInputs:
    """Align and validate `predictions`, and return a video for each of `sequences`."""
    names = {sequence.name: sequence.name for sequence in sequences}
    finders = [
        SequenceFinder(prediction.match_files(), prediction.reading, names)
        for prediction in predictions
    ]
    plans = [
        _plan_alignment(sequence, _find_masks(sequence, predictions, finders, len(names) == 1))
        for sequence in sequences
    ]
    estimates_by_input = [
        _align_input(plans, index, prediction) for index, prediction in enumerate(predictions)
    ]
    tasks = [
        SequenceTask(plan.placeholder, tuple(estimates))
        for plan, *estimates in zip(plans, *estimates_by_input, strict=True)
    ]
    is_foreground = any(sequence.is_foreground for sequence in sequences)
    protocol = Protocol(objects="foreground" if is_foreground else "all")
    all_sources = infer_mask_sources(tasks, TruthReading(), protocol, pool, include_unscored=True)
    videos = [
        Video(
            task.truth.name,
            task.truth.frames,
            task.truth.shape,
            RgbClip(plan.images, task.truth.shape) if plan.images else None,
            _create_clips(task, sources.estimates),
        )
        for plan, task, sources in zip(plans, tasks, all_sources, strict=True)
    ]
    readings = []
    for index, prediction in enumerate(predictions):
        descriptions = dict.fromkeys(
            f"{sources.estimates[index].mapping.description or 'all empty'}; "
            f"paired {estimate.pairing_description}"
            for sources, estimate in zip(all_sources, estimates_by_input[index], strict=True)
        )
        readings.append(f"{prediction.method}: {format_truncated_list(descriptions, 2)}")
    return FusionInputs(videos, readings)


def require_separate_output(
    output_directory: Path, sequences: Sequence[FusionSequence], predictions: Sequence[Prediction]
) -> None:
    """Raise an error if the output would be written among the input masks or the video frames."""
    tracks = filter(None, (sequence.video_frames for sequence in sequences))
    input_paths = [
        *(prediction.root for prediction in predictions),
        *(get_pattern_root(Path(track.location)) for track in tracks),
    ]
    output_paths = [output_directory, *(output_directory / sequence.name for sequence in sequences)]
    if {path.resolve() for path in input_paths} & {path.resolve() for path in output_paths}:
        raise VosboardError(
            f"{output_directory} holds an input or the frames. Write to another directory.",
            code="output_is_input",
        )


def _list_names(prediction: Prediction) -> list[str]:
    return SequenceFinder(prediction.match_files(), TruthReading()).names


def _contains_masks(track: Track, directory: Path) -> bool:
    """Synthetic frames can have as few colors as masks, so the color count alone can't decide."""
    try:
        raster = track.frames[0].read(None)
    except MaskError:  # A photograph is not a valid mask.
        return False
    if raster.kind in ("palette", "bit"):
        return len(raster.unique_values) <= MAX_DISCRETE_VALUE_COUNT
    return any(map(_TRUTH_DIRECTORY_NAME.fullmatch, directory.resolve().parts[-2:]))


def _find_masks(
    sequence: FusionSequence,
    predictions: Sequence[Prediction],
    finders: Sequence[SequenceFinder],
    is_single_sequence: bool,
) -> list[MaskSequence]:
    """Return the masks of `sequence` in each of `predictions`."""
    name, expected = sequence.name, None
    if Path(name).name != name or name.startswith("."):
        raise VosboardError(
            f"'{name}' is not a valid directory name. Rename the sequence.", code="invalid_name"
        )
    if sequence.video_frames:
        frame_count = len(sequence.annotated_names or sequence.video_frames.names)
        expected = ExpectedDimensions(lambda: sequence.shape, frame_count)
    matches = [
        finder.find(name, expected, is_single_sequence=is_single_sequence) for finder in finders
    ]
    if paths := [
        prediction.path for prediction, masks in zip(predictions, matches, strict=True) if not masks
    ]:
        raise create_mask_error(
            "missing_videos",
            f"{name} is not in {format_truncated_list(paths)}",
            "Add it.",
            suggest_argument("To fuse only the other videos", "sequences"),
        )
    return cast(list[MaskSequence], matches)


def _plan_alignment(sequence: FusionSequence, inputs: Sequence[MaskSequence]) -> _AlignmentPlan:
    """Pair each input with the annotated frames, as scoring does, or else with all video frames.

    The output has all video frames if any input is denser than the annotations.
    """
    track, annotated_names = sequence.video_frames, sequence.annotated_names
    longest = max(inputs, key=lambda masks: len(masks.get_frame_names()))
    output = _FrameList(annotated_names or longest.get_frame_names(), None)
    frame_lists = [output] * len(inputs)
    if track:
        video = _FrameList(track.names, cast(tuple[ImageFrame, ...], track.frames))
        images = select_video_frames(track, annotated_names)
        annotated = _FrameList(annotated_names, images) if images else video
        output = video if _is_dense(longest, track, annotated_names) else annotated
        frame_lists = [
            video
            if _is_dense(masks, track, annotated_names)
            or _uses_video_names(masks, track, annotated_names)
            else annotated
            for masks in inputs
        ]
    placeholder = Truth(
        sequence.name,
        sequence.name,
        output.names,
        {},
        sequence.objects,
        declared_shape=sequence.shape if track else Truth.from_sequence(longest).shape,
        # An input may contain a copy of the prompt, including its void pixels.
        declared_values=TrueObjects(void=255),
    )
    return _AlignmentPlan(placeholder, output.images, list(zip(inputs, frame_lists, strict=True)))


def _is_dense(masks: MaskSequence, video_frames: Track, annotated_names: Sequence[str]) -> bool:
    """Return whether both `masks` and the video have more frames than are annotated."""
    return min(len(masks.get_frame_names()), len(video_frames.names)) > len(annotated_names)


def _uses_video_names(
    masks: MaskSequence, video_frames: Track, annotated_names: Sequence[str]
) -> bool:
    """Return whether every mask has the name of a video frame, and none that of an annotation."""
    has_names = all(track.has_frame_names for track in masks.tracks.values())
    return has_names and {*masks.get_frame_names()} <= {*video_frames.names} - {*annotated_names}


def _align_input(
    plans: Sequence[_AlignmentPlan], input_index: int, prediction: Prediction
) -> list[Estimate]:
    """Return one input's estimate for each of `plans`, aligned with the output's frames."""
    inputs = [plan.inputs[input_index] for plan in plans]
    pairs = [
        (masks, replace(plan.placeholder, frames=frame_list.names))
        for plan, (masks, frame_list) in zip(plans, inputs, strict=True)
    ]
    # The index serves as the method's name, since a method may be an input more than once.
    estimates_by_name, problems = align_sequences(str(input_index), pairs, prediction.reading)
    if problems:
        raise MaskError(*problems)
    estimates = []
    for plan, (_, (_, images)) in zip(plans, inputs, strict=True):
        estimate = estimates_by_name[plan.placeholder.name]
        _require_paired(estimate)
        if images and plan.images:
            tracks = {
                object_id: tuple(map(dict(zip(images, frames, strict=True)).get, plan.images))
                for object_id, frames in estimate.tracks.items()
            }
            estimate = replace(estimate, tracks=tracks)
        estimates.append(estimate)
    return estimates


def _require_paired(estimate: Estimate) -> None:
    """An input may lack frames, but not because its files are numbered differently."""
    tracks, options = estimate.tracks.values(), estimate.missing_frames_options
    suggestion = f"Name masks after their frames. {estimate.missing_frames_suggestion}".strip()
    if not any(map(any, tracks)):
        detail = f"no frame of {estimate.location} is named or numbered as the video's are"
        raise create_pairing_error(detail, suggestion, *options)
    if (options or estimate.missing_frames_suggestion) and all(
        None in frames and len(frames) == estimate.frame_count for frames in tracks
    ):
        raise create_pairing_error(
            f"{estimate.location} has as many frames as the video, but under other numbers",
            suggestion,
            *options,
            SuggestedOption("pairing", "number", "If the numbers are correct"),
        )


def _create_clips(task: SequenceTask, sources: Sequence[MaskSource]) -> list[LabelClip]:
    """Return each input's label images. Without a manifest, the inputs determine the ids."""
    ids_by_input = [source.object_ids for source in sources]
    sole_id = None if task.truth.objects else find_sole_id(ids_by_input)
    for source, estimate in zip(sources, task.estimates, strict=True):
        if source.mapping.is_binary and max(map(len, ids_by_input)) > 1:
            detail = f"{estimate.location} shows one object with no id, and other inputs several"
            raise create_mask_error("unknown_ids", detail, SAME_IDS_SUGGESTION)
    return [
        LabelClip(source, len(task.truth.frames), dict.fromkeys(ids, sole_id) if sole_id else None)
        for source, ids in zip(sources, ids_by_input, strict=True)
    ]
