"""Reads masks on disk: decodes chunks of consecutive frames in a pool, and infers their mappings.

Label mappings are inferred once for a whole truth and once for each whole prediction, because one
sequence alone may be ambiguous. A prediction's mappings depend on the truth's objects.
"""

import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from math import ceil, prod
from time import monotonic
from typing import NamedTuple, Self

from vosboard.config.protocol import Protocol
from vosboard.config.reading import Reading, TruthReading
from vosboard.datasets.model import Estimate, SequenceTask
from vosboard.masks.decoder import DecodedFrame, MaskSource, ReadStatistics, decode_frame
from vosboard.masks.inference import infer_label_mappings
from vosboard.masks.label_mapping import IdPolicy, SequenceMapping
from vosboard.masks.value_statistics import ValueStatistics
from vosboard.parallel import Pool
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.selection import get_scored_range
from vosboard.scoring.validation import raise_problems

_CHUNKS_PER_WORKER = 6
_MIN_CHUNK_LENGTH, _MAX_CHUNK_LENGTH = 8, 250
_PIXELS_PER_SECOND = 1_000_000_000
"""Roughly what one process decodes and measures."""

_SERIAL_PROBE_SECONDS = 0.1
"""The probe moves to workers after this time. One frame can cost as much as its whole file."""

type Mappings = Mapping[SourceKey, SequenceMapping]


class SourceKey(NamedTuple):
    """Identifies the truth of a sequence, or one estimate of it."""

    sequence: str
    method: str | None = None
    """None for the truth."""
    group: str = ""


type Statistics = dict[SourceKey, ReadStatistics]

type DecodedFrames = Iterator[tuple[int, DecodedFrame, dict[SourceKey, DecodedFrame]]]
"""Each frame's index, its truth and its estimates."""

type ChunkFunction[Result] = Callable[[FrameChunk, DecodedFrames], Result]


class _Mergeable(typing.Protocol):
    def merge(self, other: Self, /) -> None: ...


class FrameChunk(NamedTuple):
    """Some or all frames of one sequence. It is sent to a worker, so it holds no other frames."""

    frame_indices: Sequence[int]
    sources: Mapping[SourceKey, MaskSource]
    """The truth, then the estimates. Their tracks have one item for each of `frame_indices`."""
    scored_range: range
    """Estimates are decoded only in this range, because an unscored file may contain anything."""
    previous_truth: MaskSource | None = None
    """The one true frame before `frame_indices`, if there is one."""

    @property
    def truth(self) -> MaskSource:
        return next(iter(self.sources.values()))

    @property
    def pixel_count(self) -> int:
        track_count = sum(len(source.tracks) for source in self.sources.values())
        return len(self.frame_indices) * track_count * prod(self.truth.shape)

    def select_frames(self, frame_indices: Sequence[int]) -> FrameChunk:
        """Return the chunk with only `frame_indices`. This chunk must be a whole sequence."""
        return FrameChunk(
            frame_indices,
            {key: _slice_source(source, frame_indices) for key, source in self.sources.items()},
            self.scored_range,
            _slice_source(self.truth, [frame_indices[0] - 1]) if frame_indices[0] else None,
        )

    def decode_frames(self, statistics: Statistics) -> DecodedFrames:
        """Decode one frame at a time, and collect its values and read errors in `statistics`."""
        (truth_key, truth), *estimates = self.sources.items()
        for offset, frame_index in enumerate(self.frame_indices):
            predicted_frames = {
                key: decode_frame(source, offset, statistics[key])
                for key, source in estimates
                if frame_index in self.scored_range
            }
            yield frame_index, decode_frame(truth, offset, statistics[truth_key]), predicted_frames


class SequenceSources(NamedTuple):
    """The decodable counterpart of a `SequenceTask`."""

    truth: MaskSource
    estimates: tuple[MaskSource, ...]


def infer_mask_sources(
    tasks: Sequence[SequenceTask],
    truth_reading: TruthReading,
    protocol: Protocol,
    pool: Pool,
    *,
    include_unscored: bool = False,
) -> list[SequenceSources]:
    """Read every frame, and return each task's sources, or raise a `MaskError` with all problems.

    Predicted frames that the protocol never scores are read only with `include_unscored`.
    """
    plan = ScoringPlan(protocol, truth_reading=truth_reading)
    mappings = read_mappings(tasks, plan, pool, include_unscored)
    return [
        create_sources(
            task, truth_reading, protocol, [mappings[key] for key in get_source_keys(task)]
        )
        for task in tasks
    ]


def read_mappings(
    tasks: Sequence[SequenceTask], plan: ScoringPlan, pool: Pool, include_unscored: bool
) -> Mappings:
    """Return the mappings of the sources that `infer_mask_sources` returns."""
    sequences = [create_chunk(task, plan, {}, include_unscored) for task in tasks]
    statistics = _read_statistics(sequences, pool, "Reading masks")
    mappings = infer_mappings(tasks, statistics, plan)
    raise_source_problems(mappings, statistics, mappings)
    return mappings


def create_sources(
    task: SequenceTask,
    truth_reading: TruthReading,
    protocol: Protocol,
    mappings: Sequence[SequenceMapping],
) -> SequenceSources:
    """Return the task's sources, given the `mappings` of its truth and then of each estimate."""
    truth, is_foreground = task.truth, protocol.objects == "foreground"
    estimates = (
        MaskSource(estimate.tracks, truth.shape, estimate.reading, is_foreground, mapping)
        for estimate, mapping in zip(task.estimates, mappings[1:], strict=True)
    )
    true_source = MaskSource(truth.tracks, truth.shape, truth_reading, is_foreground, mappings[0])
    return SequenceSources(true_source, tuple(estimates))


def create_chunk(
    task: SequenceTask, plan: ScoringPlan, mappings: Mappings, include_unscored: bool = False
) -> FrameChunk:
    """Return the whole sequence as a chunk. A source that `mappings` lacks decodes as empty."""
    keys = get_source_keys(task)
    task_mappings = [mappings.get(key) or SequenceMapping() for key in keys]
    truth, estimates = create_sources(task, plan.truth_reading, plan.protocol, task_mappings)
    frame_indices = scored_range = range(len(task.truth.frames))
    if not include_unscored:
        scored_range = get_scored_range(task.truth, plan.protocol)
    return FrameChunk(
        frame_indices, dict(zip(keys, [truth, *estimates], strict=True)), scored_range
    )


def get_estimates_by_key(task: SequenceTask) -> dict[SourceKey, Estimate]:
    name = task.truth.name
    return {
        SourceKey(name, estimate.method, estimate.group): estimate for estimate in task.estimates
    }


def get_source_keys(task: SequenceTask) -> list[SourceKey]:
    """Return the key of the task's truth, and then that of each estimate."""
    return [SourceKey(task.truth.name), *get_estimates_by_key(task)]


def probe_statistics(tasks: Sequence[SequenceTask], plan: ScoringPlan, pool: Pool) -> Statistics:
    """Return the statistics of each task's first frame and its first and last scored frames.

    The first frame holds the prompts, and the last one holds the objects that enter late.
    """
    sequences = [create_chunk(task, plan, {}) for task in tasks]
    chunks = [
        sequence.select_frames(sorted({0, *sequence.scored_range[:1], *sequence.scored_range[-1:]}))
        for sequence in sequences
    ]
    statistics: Statistics = {}
    deadline = monotonic() + _SERIAL_PROBE_SECONDS
    while chunks and monotonic() < deadline:
        statistics |= _read_statistics([chunks.pop()], Pool(jobs=1), "Probing masks")
    # Workers are worthwhile if the whole sequences will need them.
    pixel_count = sum(sequence.pixel_count for sequence in sequences)
    return statistics | _read_statistics(chunks, pool, "Probing masks", pixel_count)


def infer_mappings(
    tasks: Sequence[SequenceTask], statistics: Statistics, plan: ScoringPlan
) -> dict[SourceKey, SequenceMapping]:
    """Return the mapping of every source of `tasks`: the truths' first, and then each method's."""
    id_policy = IdPolicy.from_protocol(plan.protocol)
    truth_keys = [SourceKey(task.truth.name) for task in tasks]
    true_values = {key: statistics[key].values for key in truth_keys}
    mappings = infer_label_mappings(true_values, plan.truth_reading, id_policy, {})
    predictions: dict[tuple[str, Reading], dict[SourceKey, ValueStatistics]] = defaultdict(dict)
    true_objects = {}
    for truth_key, task in zip(truth_keys, tasks, strict=True):
        for key, estimate in get_estimates_by_key(task).items():
            if estimate.is_truth:
                mappings[key] = mappings[truth_key]
            else:
                predictions[estimate.method, estimate.reading][key] = statistics[key].values
                true_objects[key] = task.truth.true_objects.merge(mappings[truth_key].objects)
    for (_, reading), values in predictions.items():
        method_objects = {key: true_objects[key] for key in values}
        mappings |= infer_label_mappings(values, reading, id_policy, method_objects)
    return mappings


def raise_source_problems(
    keys: Iterable[SourceKey], statistics: Statistics, mappings: Mappings
) -> None:
    """Raise a `MaskError` if any of these sources has a read error or an invalid mapping."""
    raise_problems(
        problem
        for key in keys
        for problem in (*statistics[key].problems.values(), *mappings[key].problems)
    )


def map_chunks[Result](
    jobs: Sequence[tuple[ChunkFunction[Result], FrameChunk]],
    pool: Pool,
    label: str,
    pixel_count: int | None = None,
) -> Iterator[tuple[int, Sequence[Result], Statistics]]:
    """Split each job's sequence into chunks, and call the job's function on each one's frames.

    As soon as a job's last chunk finishes, yield the job's index, its results in frame order, and
    the merged statistics of its sources. `pixel_count`, by default that of `jobs`, decides whether
    starting workers is worthwhile.
    """
    frame_count = sum(len(sequence.frame_indices) for _, sequence in jobs)
    balanced_length = frame_count // (_CHUNKS_PER_WORKER * pool.worker_count)
    max_length = min(max(balanced_length, _MIN_CHUNK_LENGTH), _MAX_CHUNK_LENGTH)
    chunks_by_job = [_split_sequence(sequence, max_length) for _, sequence in jobs]
    # With the smallest sequences last, the workers finish at about the same time.
    job_order = sorted(range(len(jobs)), key=lambda index: -jobs[index][1].pixel_count)
    job_indices = [index for index in job_order for _ in chunks_by_job[index]]
    calls = [(jobs[index][0], chunk) for index in job_order for chunk in chunks_by_job[index]]
    pixel_count = pixel_count or sum(sequence.pixel_count for _, sequence in jobs)
    is_small = pixel_count < _PIXELS_PER_SECOND * pool.min_parallel_seconds
    outputs_by_job: dict[int, dict[int, tuple[Result, Statistics]]] = {}
    with closing(pool.run(_process_chunk, calls, label, small=is_small)) as finished_calls:
        for call_index, output in finished_calls:
            job_index = job_indices[call_index]
            outputs_by_job.setdefault(job_index, {})[call_index] = output
            if len(outputs_by_job[job_index]) == len(chunks_by_job[job_index]):
                outputs = outputs_by_job.pop(job_index)
                results, statistics = zip(*map(outputs.__getitem__, sorted(outputs)), strict=True)
                yield job_index, results, merge_chunks(statistics)


def merge_chunks[Item: _Mergeable](
    items_by_chunk: Iterable[dict[SourceKey, Item]],
) -> dict[SourceKey, Item]:
    """Merge each chunk's items into the first chunk's items of the same key, and return those."""
    merged_items, *other_chunks = items_by_chunk
    for items in other_chunks:
        for key, item in items.items():
            merged_items[key].merge(item)
    return merged_items


def _read_statistics(
    chunks: Sequence[FrameChunk], pool: Pool, label: str, pixel_count: int | None = None
) -> Statistics:
    outputs = map_chunks([(_count_frames, chunk) for chunk in chunks], pool, label, pixel_count)
    return {key: item for _, _, statistics in outputs for key, item in statistics.items()}


def _count_frames(_: FrameChunk, frames: DecodedFrames) -> int:
    """Decode `frames` only for their statistics."""
    return sum(1 for _ in frames)


def _process_chunk[Result](
    call: tuple[ChunkFunction[Result], FrameChunk],
) -> tuple[Result, Statistics]:
    function, chunk = call
    statistics = {key: ReadStatistics() for key in chunk.sources}
    return function(chunk, chunk.decode_frames(statistics)), statistics


def _split_sequence(sequence: FrameChunk, max_length: int) -> list[FrameChunk]:
    """Return the fewest chunks of nearly equal length that have at most `max_length` frames."""
    frame_count = len(sequence.frame_indices)
    if (chunk_count := ceil(frame_count / max_length)) <= 1:
        return [sequence]
    bounds = [frame_count * index // chunk_count for index in range(chunk_count + 1)]
    return [sequence.select_frames(range(start, stop)) for start, stop in pairwise(bounds)]


def _slice_source(source: MaskSource, frame_indices: Sequence[int]) -> MaskSource:
    tracks = {
        key: tuple(map(frames.__getitem__, frame_indices)) for key, frames in source.tracks.items()
    }
    return replace(source, tracks=tracks)
