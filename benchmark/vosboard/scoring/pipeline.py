"""Scores masks on disk in four steps: probe, map, merge and verify.

A label mapping, from pixel values to object ids, depends on every frame of a truth or prediction.
Decoding everything twice would double the time, so `run_pipeline` works as follows:

1. Probe: infer the mappings from a few frames of each sequence.
2. Map: workers decode and measure chunks of frames, and collect the statistics of their values.
3. Merge: when a sequence's last chunk arrives, its chunks are merged into scores.
4. Verify: infer the mappings again, from all frames. The rare sequences that they decode
   differently go through steps 2 and 3 again.

`sources` has the inference, and distributes the chunks. One frame goes from `masks.decoder` to
`accumulator`, and one sequence from there to `sequence_scores`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, groupby
from operator import call
from typing import Protocol

import numpy as np

from vosboard.datasets.model import Estimate, SequenceTask, Truth
from vosboard.errors import MaskError, Problem, VosboardError
from vosboard.jit import is_compiled
from vosboard.masks.decoder import DecodedFrame, ReadStatistics, decode_frame, load_decoder_kernels
from vosboard.masks.label_mapping import SequenceMapping
from vosboard.masks.mask import Mask
from vosboard.parallel import Pool
from vosboard.scoring.accumulator import Matches, SequenceAccumulator
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import SequenceScores
from vosboard.scoring.selection import Masks, TrueFrame, select_frames
from vosboard.scoring.sequence_scores import SequenceEvaluation, compute_sequence_scores
from vosboard.scoring.sources import (
    DecodedFrames,
    FrameChunk,
    Mappings,
    SequenceSources,
    SourceKey,
    Statistics,
    create_chunk,
    get_estimates_by_key,
    get_source_keys,
    infer_mappings,
    map_chunks,
    merge_chunks,
    probe_statistics,
    raise_source_problems,
)
from vosboard.scoring.validation import find_file_problems, needs_order_check, raise_problems

_MAX_METHODS_PER_TASK = 16
"""Methods in one task share the decoded truth, and a worker holds the open files of all of them."""


type _ResultKey = tuple[str, str]
"""(method, sequence)."""

type _Accumulators = dict[SourceKey, SequenceAccumulator]


@dataclass(frozen=True)
class DecodeSummary:
    """The mapping that one source was decoded with, and what its frames contained."""

    mapping: SequenceMapping
    statistics: ReadStatistics

    def is_valid_under(self, mapping: SequenceMapping) -> bool:
        """Return whether decoding with `mapping` would have given the same masks and problems."""
        has_same_problems = mapping.problems == self.mapping.problems
        return has_same_problems and mapping.agrees_with(self.mapping, self.statistics.values)


@dataclass(frozen=True)
class SequenceResult:
    """The outcome of one method on one sequence. A cache stores those that have `scores`."""

    method: str
    sequence: str
    scores: SequenceScores | None
    problems: tuple[Problem, ...]
    """What is wrong with the method's masks, if there are no `scores`."""
    truth: DecodeSummary
    estimates: tuple[DecodeSummary, ...]
    is_cached: bool = False
    deferred_error: VosboardError | None = None
    """An error that is not the method's. It is raised once the mappings are verified."""

    @property
    def summaries(self) -> list[DecodeSummary]:
        return [self.truth, *self.estimates]

    @property
    def mappings(self) -> list[SequenceMapping]:
        """The argument for `create_sources`."""
        return [summary.mapping for summary in self.summaries]


class _Decoded(Protocol):
    @property
    def summaries(self) -> Sequence[DecodeSummary]:
        """One for each of the task's `get_source_keys`."""


def run_pipeline[Key, Result: _Decoded](
    units: Mapping[Key, SequenceTask],
    process_tasks: Callable[[Sequence[SequenceTask], Mappings], Mapping[Key, Result]],
    plan: ScoringPlan,
    pool: Pool,
    cached: Mapping[Key, Result],
) -> tuple[dict[Key, Result], Mappings]:
    """Return the result of each of `units`, and the verified mappings. Raise the truth's problems.

    `process_tasks` is the map and merge steps, for some tasks and the mappings to decode with.
    """
    tasks, results = list(units.values()), dict(cached)

    if pending := _batch_tasks(task for key, task in units.items() if key not in results):
        _load_kernels(plan, pool)
        probed = probe_statistics(pending, plan, pool)
        mappings = infer_mappings(tasks, probed | _get_statistics(units, results), plan)
        results |= process_tasks(pending, mappings)

    statistics = _get_statistics(units, results)
    verified = infer_mappings(tasks, statistics, plan)
    raise_source_problems((SourceKey(task.truth.name) for task in tasks), statistics, verified)
    stale = (task for key, task in units.items() if _is_stale(results[key], task, verified))
    results |= process_tasks(_batch_tasks(stale), verified)
    return results, verified


def score_sequences(
    tasks: Sequence[SequenceTask],
    plan: ScoringPlan,
    pool: Pool,
    *,
    label: str = "Scoring",
    cached: Iterable[SequenceResult] = (),
    on_result: Callable[[SequenceResult], None] | None = None,
) -> list[SequenceResult]:
    """Return the result of each method on each sequence, in the order of `tasks`.

    An error in the truth is raised, whereas a method's problems are in its results.

    Args:
        tasks: Every estimate of the predictions, including those that are `cached`.
        label: The name of the progress bar.
        cached: Previous results, which are verified like new ones and reused if they pass.
        on_result: Receives each new result that has scores as soon as it is merged, unverified.
    """
    units = _split_by_method(tasks)
    hits = {(item.method, item.sequence): replace(item, is_cached=True) for item in cached}
    score = partial(map_and_merge, plan=plan, pool=pool, label=label, on_result=on_result)
    results, verified = run_pipeline(units, score, plan, pool, hits)
    return [_finalize_result(results[key], task, verified) for key, task in units.items()]


def score_sequence(
    truth: Truth, estimates: Sequence[Estimate], sources: SequenceSources, plan: ScoringPlan
) -> SequenceScores:
    """Score one method on one sequence in this process, with the verified mappings of `sources`."""
    task = SequenceTask(truth, tuple(estimates))
    source_mappings = (source.mapping for source in (sources.truth, *sources.estimates))
    mappings = dict(zip(get_source_keys(task), source_mappings, strict=True))
    (result,) = map_and_merge([task], mappings, plan, Pool(jobs=1)).values()
    result = _finalize_result(result, task, mappings)
    raise_problems([*result.truth.statistics.problems.values(), *result.problems])
    assert result.scores
    return result.scores


def map_and_merge(
    tasks: Sequence[SequenceTask],
    mappings: Mappings,
    plan: ScoringPlan,
    pool: Pool,
    label: str = "Scoring",
    on_result: Callable[[SequenceResult], None] | None = None,
) -> dict[_ResultKey, SequenceResult]:
    """Decode `tasks` with `mappings`, and return the result of each method on each sequence.

    A sequence's measurements are reduced to scores, and freed, as soon as its last chunk arrives.
    """
    matches: dict[SourceKey, Matches] = {}
    # Decoding twice is faster than computing every metric on every pair of object and proposal.
    if matching_plan := plan.create_matching_plan():
        for task, accumulators, _ in _measure_tasks(
            tasks, mappings, matching_plan, {}, pool, label
        ):
            with suppress(VosboardError):  # The second pass reports it.
                evaluations = _create_evaluations(task, accumulators)
                matches |= {key: evaluation.matches for key, evaluation in evaluations.items()}
    results = {}
    for task, accumulators, statistics in _measure_tasks(
        tasks, mappings, plan, matches, pool, label
    ):
        summaries = {key: DecodeSummary(mappings[key], statistics[key]) for key in statistics}
        for result_key, method_task in _split_by_method([task]).items():
            results[result_key] = result = _create_result(method_task, accumulators, summaries)
            if on_result and result.scores:
                on_result(result)
    return results


def _split_by_method(tasks: Iterable[SequenceTask]) -> dict[_ResultKey, SequenceTask]:
    """Return one task for each method and sequence."""
    return {
        (method, truth.name): SequenceTask(truth, tuple(method_estimates))
        for truth, estimates in tasks
        for method, method_estimates in groupby(estimates, lambda estimate: estimate.method)
    }


def _measure_tasks(
    tasks: Sequence[SequenceTask],
    mappings: Mappings,
    plan: ScoringPlan,
    matches: Mapping[SourceKey, Matches],
    pool: Pool,
    label: str,
) -> Iterator[tuple[SequenceTask, _Accumulators, Statistics]]:
    """Map `_measure_chunk` over all chunks, and yield each task with its merged results."""
    jobs = []
    for task in tasks:
        factories = {
            key: partial(
                SequenceAccumulator,
                plan,
                task.truth.shape,
                estimate.prompts,
                matches.get(key),
                needs_order_check(estimate, plan.protocol),
            )
            for key, estimate in get_estimates_by_key(task).items()
        }
        jobs.append((partial(_measure_chunk, plan, factories), create_chunk(task, plan, mappings)))
    for task_index, accumulators_by_chunk, statistics in map_chunks(jobs, pool, label):
        yield tasks[task_index], merge_chunks(accumulators_by_chunk), statistics


def _measure_chunk(
    plan: ScoringPlan,
    factories: Mapping[SourceKey, Callable[[], SequenceAccumulator]],
    chunk: FrameChunk,
    frames: DecodedFrames,
) -> _Accumulators:
    """Update one new accumulator for each estimate with all `frames`. This runs in a worker."""
    accumulators = {key: create_accumulator() for key, create_accumulator in factories.items()}
    previous_masks: Masks = {}
    if plan.needs_previous_frame and chunk.previous_truth:
        # The previous chunk reports this frame's statistics and problems.
        previous_frame = decode_frame(chunk.previous_truth, 0, ReadStatistics())
        previous_masks = TrueFrame.from_masks(previous_frame.masks, plan.protocol).masks
    for frame_index, true_frame, predicted_frames in frames:
        truth = TrueFrame.from_masks(true_frame.masks, plan.protocol, previous_masks)
        for key, accumulator in accumulators.items():
            accumulator.update(frame_index, truth, predicted_frames.get(key))
        if plan.needs_previous_frame:
            previous_masks = truth.masks
    return accumulators


def _create_evaluations(
    task: SequenceTask, accumulators: _Accumulators
) -> dict[SourceKey, SequenceEvaluation]:
    any_accumulator = next(iter(accumulators.values()))
    visible_frames = any_accumulator.true_frames.get_frame_indices()
    selection = select_frames(task.truth, any_accumulator.plan.protocol, visible_frames)
    return {
        key: SequenceEvaluation(task.truth, estimate, visible_frames, selection, accumulators[key])
        for key, estimate in get_estimates_by_key(task).items()
    }


def _create_result(
    task: SequenceTask, accumulators: _Accumulators, summaries: Mapping[SourceKey, DecodeSummary]
) -> SequenceResult:
    """Validate and score `task`, whose estimates are those of one method."""
    truth, *estimates = map(summaries.__getitem__, get_source_keys(task))
    method = task.estimates[0].method
    result = SequenceResult(method, task.truth.name, None, (), truth, tuple(estimates))
    try:
        evaluations = _create_evaluations(task, accumulators)
        raise_problems(
            problem
            for key, evaluation in evaluations.items()
            for problem in find_file_problems(
                evaluation, summaries[key].statistics, summaries[key].mapping
            )
        )
        return replace(result, scores=compute_sequence_scores(list(evaluations.values())))
    except MaskError as error:
        return replace(result, problems=error.problems)
    except VosboardError as error:
        return replace(result, deferred_error=error)


def _batch_tasks(units: Iterable[SequenceTask]) -> list[SequenceTask]:
    """Join consecutive tasks of one sequence, so that its truth is decoded once for all of them."""
    return [
        SequenceTask(
            batch[0].truth, tuple(estimate for unit in batch for estimate in unit.estimates)
        )
        for _, sequence_units in groupby(units, lambda unit: unit.truth.name)
        for batch in batched(sequence_units, _MAX_METHODS_PER_TASK, strict=False)
    ]


def _get_statistics[Key](
    units: Mapping[Key, SequenceTask], results: Mapping[Key, _Decoded]
) -> Statistics:
    return {
        source_key: summary.statistics
        for key, task in units.items()
        if key in results
        for source_key, summary in zip(get_source_keys(task), results[key].summaries, strict=True)
    }


def _is_stale(result: _Decoded, task: SequenceTask, verified: Mappings) -> bool:
    summaries = zip(get_source_keys(task), result.summaries, strict=True)
    return not all(summary.is_valid_under(verified[key]) for key, summary in summaries)


def _finalize_result(
    result: SequenceResult, task: SequenceTask, verified: Mappings
) -> SequenceResult:
    """Return `result` with the verified mappings and their descriptions, or raise its error."""
    if result.deferred_error:
        raise result.deferred_error
    truth, *estimates = (
        replace(summary, mapping=verified[key])
        for key, summary in zip(get_source_keys(task), result.summaries, strict=True)
    )
    true_descriptions = truth.mapping.description, task.truth.time_axis_description
    descriptions = {
        "truth": "; ".join(filter(None, true_descriptions)),
        "masks": estimates[0].mapping.description or "all empty",
        "pairing": task.estimates[0].pairing_description,
        "resize": estimates[0].statistics.resizing,
    }
    readings = {key: text for key, text in descriptions.items() if text}
    scores = result.scores and replace(result.scores, readings=readings)
    return replace(result, scores=scores, truth=truth, estimates=tuple(estimates))


def _load_kernels(plan: ScoringPlan, pool: Pool) -> None:
    """Decode and measure a tiny frame, so that each worker doesn't load or compile the kernels.

    Kernels that are not cached are compiled in parallel.
    """
    calls: list[Callable[[], None]] = [load_decoder_kernels]
    # The later metrics take longer to compile, so they start first.
    for metric_id in reversed(plan.measures):
        if not plan.bound_metrics[metric_id].is_custom:
            metric_plan = replace(plan, metric_ids=(metric_id,), extra_series_ids=())
            calls.append(partial(_measure_tiny_frame, metric_plan))
    if uncompiled_calls := [function for function in calls if not is_compiled(function)]:
        Pool(pool.jobs).map(call, uncompiled_calls, "Compiling")
        for function in uncompiled_calls:
            function()


def _measure_tiny_frame(plan: ScoringPlan) -> None:
    shape = 1, 4
    truth, estimate = (Mask(np.array([[0, start, start + 2]], np.int32), shape) for start in (0, 1))
    true_frame = TrueFrame.from_masks({1: truth}, plan.protocol)
    SequenceAccumulator(plan, shape).update(0, true_frame, DecodedFrame({1: estimate}, shape))
