"""Scoring through the cache, for `run`, for resuming it, and for `paper`.

Each sequence's scores are addressed by a digest of their inputs, `SequenceScores.key`. One method's
sequences share a file, its pack, since thousands of small files would slow a large board. A pack is
an unredacted record, followed by one line with each sequence's label mappings and statistics, from
which the pipeline verifies a cached result. While a method is being scored, each finished sequence
is appended in the same format to the pack's journal, so an interrupted run resumes from it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from pydantic import TypeAdapter

from vosboard.cache import Cache, prepend_checksum, strip_checksum
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.model import Estimates
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError
from vosboard.hashing import compute_digest
from vosboard.metrics.catalog import MetricSet
from vosboard.parallel import Pool
from vosboard.records.fingerprints import compute_estimates_digest, compute_stored_truth_digest
from vosboard.records.record import (
    PARSE_ERRORS,
    Provenance,
    Record,
    encode_record,
    parse_record,
    select_metrics,
)
from vosboard.scoring.pipeline import DecodeSummary, SequenceResult, score_sequences
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import MethodScores
from vosboard.scoring.runner import (
    align_predictions,
    collect_all_scores,
    create_tasks,
)
from vosboard.version import __version__
from vosboard.workspace.context import StoredRecord

KEY_LENGTH = 32

_JOURNAL_SUFFIX = ".journal"
_MIN_PARALLEL_FRAME_COUNT = 20_000

type _Summaries = list[tuple[DecodeSummary, tuple[DecodeSummary, ...]]]
"""For each sequence of a record, the summaries of its truth and of its estimates."""


@dataclass(frozen=True)
class Pack:
    """The cache file of one method's scores, and the inputs for which it is to be filled."""

    cache: Cache
    key: str
    provenance: Provenance
    sequence_keys: Mapping[str, str]
    """By sequence name, a digest of the inputs of its scores."""

    def read_hits(self, method: str, metric_set: MetricSet) -> list[SequenceResult]:
        """Return the cached results that have the expected keys and metric versions."""
        versions = self.provenance.metric_versions
        hits = {
            scores.name: SequenceResult(method, scores.name, scores, (), *summaries, is_cached=True)
            for record, all_summaries in iterate_pack(self.cache, self.key, metric_set)
            if record.provenance.metric_versions.items() >= versions.items()
            for scores, summaries in zip(
                select_metrics(record, versions).sequences, all_summaries, strict=True
            )
            if scores.key == self.sequence_keys.get(scores.name)
        }
        return list(hits.values())

    def append(self, result: SequenceResult, plan: ScoringPlan) -> None:
        """Add one sequence to the journal."""
        assert result.scores
        scores = MethodScores(
            result.method, plan.metric_ids, (result.scores,), metric_set=plan.metric_set
        )
        content = _encode_pack(self._create_record(scores), [result])
        self.cache.append_file(self.key + _JOURNAL_SUFFIX, content)

    def write(self, scores: MethodScores, results: Sequence[SequenceResult]) -> StoredRecord:
        """Replace the pack and its journal by `scores`, which were collected from `results`."""
        record = self._create_record(scores)
        if not self.cache.write_file(self.key, _encode_pack(record, results), durable=True):
            return StoredRecord(record)
        self.cache.remove(self.key + _JOURNAL_SUFFIX)
        return StoredRecord(record, self.cache.get_path(self.key))

    def _create_record(self, scores: MethodScores) -> Record:
        sequences = tuple(
            replace(sequence, key=self.sequence_keys[sequence.name])
            for sequence in scores.sequences
        )
        return Record(self.provenance, replace(scores, sequences=sequences), has_frames=True)


class CachedScores(NamedTuple):
    scores: list[MethodScores]
    scored_count: int
    """The number of predictions that were scored."""
    cached_count: int
    """The number of predictions that were cache hits."""


def score_with_cache(
    dataset: ResolvedDataset,
    predictions: Sequence[Prediction],
    plan: ScoringPlan,
    pool: Pool,
    cache: Cache,
) -> CachedScores:
    """Return each prediction's scores, scoring only what `cache` lacks. Their names must differ.

    Keys depend on neither the name nor the location of a prediction's files.
    """
    estimates = align_predictions(dataset, predictions)
    packs = _create_packs(dataset, estimates, plan, pool, cache)
    results = score_packs(dataset, packs, estimates, plan, pool, "Scoring")
    all_scores = collect_all_scores(dataset, list(results), list(chain(*results.values())), plan)
    new_scores = [scores for scores in all_scores if count_scored(results[scores.method])]
    for scores in new_scores:
        packs[scores.method].write(scores, results[scores.method])
    return CachedScores(all_scores, len(new_scores), len(all_scores) - len(new_scores))


def score_packs(
    dataset: ResolvedDataset,
    packs: Mapping[str, Pack],
    estimates: Mapping[str, Estimates],
    plan: ScoringPlan,
    pool: Pool,
    label: str,
) -> dict[str, list[SequenceResult]]:
    """Return every sequence's result by method, for `Pack.write`. `label` titles the progress."""
    results: dict[str, list[SequenceResult]] = {method: [] for method in packs}
    hits = [hit for method in packs for hit in packs[method].read_hits(method, plan.metric_set)]
    for result in score_sequences(
        create_tasks(dataset.truths, estimates),
        plan,
        pool,
        label=label,
        cached=hits,
        on_result=lambda result: packs[result.method].append(result, plan),
    ):
        results[result.method].append(result)
    return results


def count_scored(results: Iterable[SequenceResult]) -> int:
    """Return the number of `results` that were cache misses."""
    return sum(not result.is_cached for result in results)


def iterate_pack(
    cache: Cache, key: str, metric_set: MetricSet
) -> Iterator[tuple[Record, _Summaries]]:
    """Yield the records of a pack and then of its journal, each up to the first damaged one."""
    for path in map(cache.get_path, (key, key + _JOURNAL_SUFFIX)):
        with suppress(OSError, VosboardError, *PARSE_ERRORS), path.open("rb") as file:
            while isinstance(record := parse_record(file, metric_set, with_frames=True), Record):
                line = strip_checksum(file.readline())
                yield record, _get_summaries_adapter().validate_json(line or b"")


def _encode_pack(record: Record, results: Sequence[SequenceResult]) -> bytes:
    summaries = [(result.truth, result.estimates) for result in results]
    line = _get_summaries_adapter().dump_json(summaries) + b"\n"
    return encode_record(record) + prepend_checksum(line)


@cache
def _get_summaries_adapter() -> TypeAdapter[_Summaries]:
    return TypeAdapter(_Summaries)


def _create_packs(
    dataset: ResolvedDataset,
    estimates: Mapping[str, Estimates],
    plan: ScoringPlan,
    pool: Pool,
    cache: Cache,
) -> dict[str, Pack]:
    """Return packs whose keys omit the metrics, so that one also serves a subset of its metrics."""
    truths, settings = dataset.truths, dataset.scoring_settings
    truth_digest = compute_digest(
        dataset.config.reading, list(map(compute_stored_truth_digest, truths))
    )
    versions = {metric_id: plan.metric_set[metric_id].version for metric_id in plan.metric_ids}
    frame_count = len(estimates) * sum(len(truth.frames) for truth in truths)
    masks_digests = pool.map(
        _compute_masks_digest,
        list(estimates.values()),
        "Checking",
        small=frame_count < _MIN_PARALLEL_FRAME_COUNT,
    )
    packs = {}
    for method, masks_digest in zip(estimates, masks_digests, strict=True):
        provenance = Provenance("", __version__, "", settings, versions, truth_digest, masks_digest)
        key = compute_digest(__version__, settings, truth_digest, masks_digest)[:KEY_LENGTH]
        sequence_keys = dict.fromkeys(estimates[method], key)
        packs[method] = Pack(cache, f"scores/{key}.jsonl", provenance, sequence_keys)
    return packs


def _compute_masks_digest(estimates: Estimates) -> str:
    return compute_digest({name: compute_estimates_digest(estimates[name]) for name in estimates})
