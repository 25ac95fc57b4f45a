"""Reads a truth without a prediction: its objects, their frames, and a digest of its pixels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from vosboard.config.manifest import SequenceManifest
from vosboard.config.protocol import Protocol
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.model import SequenceTask, Truth
from vosboard.masks.decoder import DecodedFrame, MaskSource, decode_frame
from vosboard.masks.label_mapping import TrueObjects
from vosboard.metrics.base import IndexArray
from vosboard.parallel import Pool
from vosboard.scoring.accumulator import FrameTable
from vosboard.scoring.pipeline import DecodeSummary, run_pipeline
from vosboard.scoring.plan import ScoringPlan, create_plan
from vosboard.scoring.selection import (
    FrameIndices,
    get_frame_objects,
    select_frames,
)
from vosboard.scoring.sources import (
    DecodedFrames,
    FrameChunk,
    Mappings,
    create_chunk,
    map_chunks,
)


@dataclass(frozen=True)
class TruthScan:
    """What the true masks of one sequence contain."""

    truth: Truth
    source: MaskSource
    visible_frames: FrameIndices
    selection: FrameIndices
    """The scored objects, each with the frames that need a predicted mask."""
    pixel_digest: str
    """A digest of the decoded masks, which doesn't depend on the file format."""

    @property
    def object_ids(self) -> list[int]:
        """The ascending ids of all objects that are visible, scored or listed."""
        listed_ids = self.truth.objects if self.truth.has_object_list else ()
        return sorted({*self.visible_frames, *self.selection, *listed_ids})

    def create_manifest(self) -> SequenceManifest:
        truth, mapping = self.truth, self.source.mapping
        true_objects = TrueObjects() if self.source.is_foreground else mapping.objects
        spans = {
            truth.get_object(object_id).name: _find_spans(self.selection.get(object_id))
            for object_id in self.object_ids
        }
        return SequenceManifest.model_construct(
            width=truth.shape[1],
            height=truth.shape[0],
            frames=truth.frames,
            objects=spans,
            has_void=mapping.has_void,
            colours=true_objects.get_custom_colors(),
            has_only_colours=true_objects.has_only_colors,
            alias=truth.alias,
            stacking=truth.time_axis_description,
            estimate_groups=truth.estimate_groups,
        )


class _FrameScan(NamedTuple):
    object_ids: list[int]
    digest: bytes


class _ScanResult(NamedTuple):
    frames: list[_FrameScan]
    summaries: list[DecodeSummary]


def scan_truth(dataset: ResolvedDataset, pool: Pool) -> dict[str, TruthScan]:
    """Return the scan of every sequence by name."""
    plan = create_plan(dataset, ())
    units = {truth.name: SequenceTask(truth) for truth in dataset.truths}
    scan_tasks = partial(_scan_tasks, plan, pool, f"Reading {dataset.id}")
    results, mappings = run_pipeline(units, scan_tasks, plan, pool, cached={})
    return {
        name: _create_scan(
            task.truth,
            create_chunk(task, plan, mappings).truth,
            plan.protocol,
            results[name].frames,
        )
        for name, task in units.items()
    }


def scan_sequence(truth: Truth, source: MaskSource, protocol: Protocol) -> TruthScan:
    """Return the scan of one sequence, in this process, with the verified mapping of `source`."""
    frames = [
        _scan_frame(decode_frame(source, index), protocol) for index in range(len(truth.frames))
    ]
    return _create_scan(truth, source, protocol, frames)


def _scan_tasks(
    plan: ScoringPlan, pool: Pool, label: str, tasks: Sequence[SequenceTask], mappings: Mappings
) -> dict[str, _ScanResult]:
    """The map and merge steps of `run_pipeline`."""
    jobs = [
        (partial(_scan_chunk, plan.protocol), create_chunk(task, plan, mappings)) for task in tasks
    ]
    return {
        tasks[index].truth.name: _ScanResult(
            list(chain.from_iterable(frames_by_chunk)),
            [DecodeSummary(mappings[key], statistics[key]) for key in statistics],
        )
        for index, frames_by_chunk, statistics in map_chunks(jobs, pool, label)
    }


def _scan_chunk(protocol: Protocol, _: FrameChunk, frames: DecodedFrames) -> list[_FrameScan]:
    return [_scan_frame(frame, protocol) for _, frame, _ in frames]


def _scan_frame(frame: DecodedFrame, protocol: Protocol) -> _FrameScan:
    digest = hashlib.sha256()
    for object_id, mask in sorted(frame.masks.items()):
        digest.update(f"{object_id}:{len(mask.runs)}:".encode())
        digest.update(mask.runs.astype("<i4").tobytes())
    return _FrameScan(list(get_frame_objects(frame.masks, protocol)), digest.digest())


def _create_scan(
    truth: Truth, source: MaskSource, protocol: Protocol, frames: Sequence[_FrameScan]
) -> TruthScan:
    true_frames = FrameTable(1)
    for frame_index, frame in enumerate(frames):
        for object_id in frame.object_ids:
            true_frames[object_id].append(frame_index)
    visible_frames = true_frames.get_frame_indices()
    selection = select_frames(truth, protocol, visible_frames)
    pixel_digest = hashlib.sha256(b"".join(frame.digest for frame in frames)).hexdigest()
    return TruthScan(truth, source, visible_frames, selection, pixel_digest)


def _find_spans(frame_indices: IndexArray | None) -> tuple[tuple[int, int], ...]:
    """Return the (start, stop) of each run of consecutive `frame_indices`."""
    if frame_indices is None:
        return ()
    runs = np.split(frame_indices, np.flatnonzero(np.diff(frame_indices) > 1) + 1)
    return tuple((int(run[0]), int(run[-1]) + 1) for run in runs)
