"""Writes a prediction as the zip that a benchmark's server reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from vosboard.atomic import open_atomically
from vosboard.config.protocol import Packing, Protocol
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.loaders.vots import PROMPT, format_region, get_result_stem
from vosboard.datasets.model import SequenceTask, Truth
from vosboard.datasets.predictions import Prediction, align_prediction
from vosboard.errors import VosboardError, create_mask_error
from vosboard.masks.io.images import encode_labels
from vosboard.masks.mask import Mask, Shape, to_labels
from vosboard.parallel import Pool
from vosboard.scoring.plan import create_plan
from vosboard.scoring.runner import create_tasks
from vosboard.scoring.selection import Masks, get_frame_objects
from vosboard.scoring.sources import (
    DecodedFrames,
    FrameChunk,
    create_chunk,
    map_chunks,
    read_mappings,
)

_MAX_PALETTE_ID = 255

type _EncodedFrames = dict[tuple[str, int | None, int], bytes]
"""By (group, object id or None for a label image, frame index)."""


def validate_archive_path(path: Path, input_paths: Sequence[Path]) -> None:
    """Raise an error unless `path` names a zip file that is not, and doesn't hold, an input."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise VosboardError(
            f"out must be the name of a .zip file, such as results.zip; got {path}.",
            code="invalid_output_path",
        )
    if any(input_path.resolve().is_relative_to(path.resolve()) for input_path in input_paths):
        raise VosboardError(
            f"{path} is one of the inputs. Give the zip another name.", code="output_is_input"
        )


def write_archive(
    path: Path,
    dataset: ResolvedDataset,
    prediction: Prediction,
    pool: Pool,
) -> tuple[int, int]:
    """Write a valid `prediction` to `path`, atomically. Return the sequence count and file count.

    Every frame gets a file, because some servers identify frames by index. An unscored frame that
    the prediction lacks holds the prompt, or else an empty mask.
    """
    protocol, truths = dataset.protocol, dataset.known_truths
    estimates = align_prediction(prediction, truths, dataset.excluded_sequences).estimates
    prompt_truths = [_replace_tracks_with_prompts(truth) for truth in truths]
    tasks = create_tasks(prompt_truths, {prediction.method: estimates})
    plan = create_plan(dataset, ())
    mappings = read_mappings(tasks, plan, pool, include_unscored=True)
    jobs = [
        (
            _ChunkEncoder.from_task(task, protocol).encode_chunk,
            create_chunk(task, plan, mappings, include_unscored=True),
        )
        for task in tasks
    ]
    with open_atomically(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for task_index, chunks, _ in map_chunks(jobs, pool, "Packing"):
            frames = {key: content for chunk in chunks for key, content in chunk.items()}
            for name, content in _iterate_members(tasks[task_index], frames, protocol.packing):
                archive.writestr(name, content)
    return len(tasks), len(archive.infolist())


def _replace_tracks_with_prompts(truth: Truth) -> Truth:
    return (
        replace(truth, tracks=truth.prompts, declared_shape=truth.shape) if truth.prompts else truth
    )


@dataclass(frozen=True)
class _ChunkEncoder:
    """What a worker needs to know about a sequence to encode its frames."""

    protocol: Protocol
    frame_names: Sequence[str]
    locations: Mapping[str, str]
    """Each estimate's location, by group."""
    object_ids: Sequence[int]
    """The objects that get separate files. If empty, each frame is one label image."""
    prompt_frame_count: int
    """How many of the first true frames are prompts. The others must not reach the zip."""

    @classmethod
    def from_task(cls, task: SequenceTask, protocol: Protocol) -> _ChunkEncoder:
        truth = task.truth
        return cls(
            protocol,
            truth.frames,
            {estimate.group: estimate.location for estimate in task.estimates},
            () if protocol.packing.masks == "labels" else tuple(truth.objects),
            len(truth.frames) if truth.prompts else 1,
        )

    def encode_chunk(self, chunk: FrameChunk, frames: DecodedFrames) -> _EncodedFrames:
        encoded: _EncodedFrames = {}
        for offset, (frame_index, truth, predicted_frames) in enumerate(frames):
            true_masks = truth.masks if frame_index < self.prompt_frame_count else {}
            for key, frame in predicted_frames.items():
                tracks = chunk.sources[key].tracks
                missing_tracks = {track for track in tracks if not tracks[track][offset]}
                prompts = {
                    object_id: mask
                    for object_id, mask in get_frame_objects(true_masks, self.protocol).items()
                    if missing_tracks & {None, object_id}
                }
                masks = get_frame_objects(frame.masks, self.protocol)
                for object_id in self.object_ids:
                    mask = masks.get(object_id) or prompts.get(object_id) or Mask.empty(frame.shape)
                    encoded[key.group, object_id, frame_index] = self._encode_object(mask)
                if not self.object_ids:
                    location = f"{self.locations[key.group]}, frame {self.frame_names[frame_index]}"
                    content = _encode_labels(masks, prompts, frame.shape, location)
                    encoded[key.group, None, frame_index] = content
        return encoded

    def _encode_object(self, mask: Mask) -> bytes:
        if self.protocol.packing.masks == "vot":
            return format_region(mask).encode()
        return encode_labels(to_labels({1: mask}, mask.shape))


def _encode_labels(masks: Masks, prompts: Masks, shape: Shape, location: str) -> bytes:
    labels = to_labels(masks, shape)
    if np.count_nonzero(labels) < sum(mask.area for mask in masks.values()):
        raise create_mask_error(
            "overlapping_objects",
            f"{location} gives a pixel to several objects, but the server takes one id per pixel",
            "Give each pixel to one object, such as the one with the highest logit.",
        )
    if (max_id := max(masks, default=0)) > _MAX_PALETTE_ID:
        raise create_mask_error(
            "ids_too_high",
            f"{location} has id {max_id}, but the highest id in a palette PNG is {_MAX_PALETTE_ID}",
            "Use the prompts' ids.",
        )
    return encode_labels(to_labels({**prompts, **masks}, shape) if prompts else labels)


def _iterate_members(
    task: SequenceTask, frames: _EncodedFrames, packing: Packing
) -> Iterator[tuple[str, bytes]]:
    """Yield the path in the zip and the content of each file of one sequence."""
    truth = task.truth

    def join_path(group: str, *names: str | None) -> str:
        return "/".join(filter(None, [packing.folder, group, truth.name, *names]))

    if packing.masks == "vot":
        estimate = task.estimates[0]
        for object_id, info in truth.objects.items():
            lines = (
                b"%d" % PROMPT
                if index in estimate.prompts.get(object_id, ())
                else frames[estimate.group, object_id, index]
                for index in range(len(truth.frames))
            )
            yield (
                join_path(estimate.group, f"{get_result_stem(truth, info)}.txt"),
                b"\n".join([*lines, b""]),
            )
        return
    digit_count = 3 if packing.masks == "objects" else 0
    names = {key: str(info.name).zfill(digit_count) for key, info in truth.objects.items()}
    for (group, optional_id, frame_index), content in frames.items():
        object_directory = None if optional_id is None else names[optional_id]
        yield join_path(group, object_directory, f"{truth.frames[frame_index]}.png"), content
