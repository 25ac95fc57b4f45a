"""The previews that a board's sequence pages show, and their cache."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import islice
from pathlib import Path
from threading import Lock

from vosboard.analysis.board import Board
from vosboard.datasets.model import SequenceTask
from vosboard.hashing import compute_digest
from vosboard.masks.label_mapping import SequenceMapping
from vosboard.parallel import Pool
from vosboard.records.fingerprints import compute_frames_digest
from vosboard.records.record import AnyRecord, Record
from vosboard.scoring.plan import create_plan
from vosboard.scoring.results import SequenceScores
from vosboard.scoring.sources import SequenceSources, create_sources, infer_mask_sources
from vosboard.viewer.previews import (
    PREVIEW_VERSION,
    Preview,
    PreviewFiles,
    list_method_files,
    list_video_files,
    write_previews,
)
from vosboard.viewer.video import Video
from vosboard.workspace.board_run import BoardReport, BoardRun
from vosboard.workspace.context import BoardContext, StoredRecord
from vosboard.workspace.score_cache import iterate_pack
from vosboard.workspace.submissions import Submissions

_VIDEO_INDEX_FILE = "videos.json"
_LOADING_LOCK = Lock()

type PreviewKey = tuple[str, str | None]
"""A sequence's name and a method. The method None stands for the images and the truth."""


class _PreviewFactory:
    """Creates previews that decode masks exactly as they were decoded for scoring.

    Label mappings come from the cache. Those that it lacks are inferred from all sequences.
    """

    def __init__(self, run: BoardRun) -> None:
        self.scores = _index_sequence_scores(
            stored.record for stored in run.current_records.values()
        )
        self._run, self._context = run, run.context
        self._plan = create_plan(self._context.dataset, list(self._context.metric_versions))
        self._read_mappings = cache(self._read_cached_mappings)
        self._get_sources = cache(self._load_sources)
        self._get_video = cache(self._load_video)

    def create_preview(self, name: str, method: str | None) -> Preview:
        video = self._get_video(name)
        if not method:
            return partial(list_video_files, video)
        task, sources = self._get_sources(method)[name]
        scores = self.scores[name, method]
        return partial(
            list_method_files, video, task.estimates, sources.estimates, self._plan, scores
        )

    def _load_video(self, name: str) -> Video:
        dataset, (task, sources) = self._context.dataset, self._get_sources(None)[name]
        return Video(
            task.truth, dataset.protocol, sources.truth, dataset.find_video_clip(task.truth)
        )

    def _load_sources(self, method: str | None) -> dict[str, tuple[SequenceTask, SequenceSources]]:
        """Return each sequence's task and sources, for `method` or with None for the truth only."""
        dataset = self._context.dataset
        reading, protocol = dataset.config.reading, dataset.protocol
        estimates = self._run.get_estimates(method) if method else {}
        tasks = [SequenceTask(truth, estimates.get(truth.name, ())) for truth in dataset.truths]
        methods = [method] if method else dict.fromkeys(key[1] for key in self.scores)
        if all_mappings := next(filter(None, map(self._read_mappings, methods)), None):
            all_sources = [
                create_sources(task, reading, protocol, mappings[: 1 + len(task.estimates)])
                for task, mappings in zip(tasks, all_mappings, strict=True)
            ]
        else:
            all_sources = infer_mask_sources(tasks, reading, protocol, self._context.pool)
        return {
            task.truth.name: (task, sources)
            for task, sources in zip(tasks, all_sources, strict=True)
        }

    def _read_cached_mappings(self, method: str) -> list[Sequence[SequenceMapping]]:
        """Return the mappings behind `method`'s scores for every sequence, or an empty list."""
        context, truths = self._context, self._context.dataset.truths
        pack_key, metric_set = context.get_pack_key(method), context.dataset.metric_set
        for record, summaries in islice(iterate_pack(context.cache, pack_key, metric_set), 1):
            expected_keys = [self.scores[truth.name, method].key for truth in truths]
            if [sequence.key for sequence in record.scores.sequences] == expected_keys:
                return [
                    [summary.mapping for summary in (truth, *estimates)]
                    for truth, estimates in summaries
                ]
        return []


def update_cached_previews(run: BoardRun) -> None:
    """Render the previews that the cache lacks, and remove those that are no longer used."""
    context, dataset = run.context, run.context.dataset
    factory, video_digests = _PreviewFactory(run), {}
    for truth in dataset.truths:
        images = dataset.find_video_clip(truth)
        images_digest = compute_frames_digest(images.frames) if images else None
        truth_digest = run.truth_summary[truth.name].digest
        video_digests[truth.name] = compute_digest(truth.name, truth_digest, images_digest)[:32]
    directories = _get_directories(context, video_digests, factory.scores)
    missing_previews = {
        directory: factory.create_preview(*key)
        for key, directory in directories.items()
        if not directory.is_dir()
    }
    write_previews(missing_previews, context.pool, f"Drawing {dataset.id}")
    prefix = f"previews/{dataset.id}"
    context.cache.write_value(f"{prefix}/{_VIDEO_INDEX_FILE}", video_digests, dict[str, str])
    context.cache.prune(prefix, {_VIDEO_INDEX_FILE, *(path.name for path in directories.values())})


def list_cached_previews(
    context: BoardContext, board: Board
) -> dict[tuple[str, str, str | None], Path]:
    """Return the cached previews that `board` publishes, by its id and their `PreviewKey`."""
    if not board.dataset.publishes("pictures"):
        return {}
    index_key = f"previews/{board.id}/{_VIDEO_INDEX_FILE}"
    directories = _get_directories(
        context,
        context.cache.read_value(index_key, dict[str, str]) or {},
        _index_sequence_scores(entry.record for entry in board.entries),
    )
    return {(board.id, *key): path for key, path in directories.items() if path.is_dir()}


def create_lazy_previews(
    context: BoardContext, submissions: Submissions, board: Board
) -> dict[PreviewKey, Preview]:
    """Return previews that read nothing until they are called, or none without the truth."""
    records = {entry.id: StoredRecord(entry.record) for entry in board.entries if entry.record}
    if not (records and context.dataset.is_available):
        return {}
    # They are called in the server's threads, which must not start worker processes.
    context = BoardContext.open_for_writing(context.workspace, board.id, Pool(jobs=1))
    run = BoardRun(context, submissions, BoardReport(board.id), current_records=records)
    factory = _PreviewFactory(run)

    def list_files(name: str, method: str | None) -> PreviewFiles:
        result = run.get_result(method) if method else None
        is_generated = result and not result.masks
        with _LOADING_LOCK, context.workspace.acquire_lock() if is_generated else nullcontext():
            preview = factory.create_preview(name, method)
        return preview()

    keys = [*((name, None) for name, _ in factory.scores), *factory.scores]
    return {key: partial(list_files, *key) for key in keys}


def _index_sequence_scores(
    records: Iterable[AnyRecord | None],
) -> dict[tuple[str, str], SequenceScores]:
    """Return the scores in `records` by sequence name and method."""
    return {
        (sequence.name, record.method): sequence
        for record in records
        if isinstance(record, Record)
        for sequence in record.scores.sequences
    }


def _get_directories(
    context: BoardContext,
    video_digests: Mapping[str, str],
    scores: Mapping[tuple[str, str], SequenceScores],
) -> dict[PreviewKey, Path]:
    digests: dict[PreviewKey, str] = {(name, None): video_digests[name] for name in video_digests}
    digests |= {key: sequence.key for key, sequence in scores.items()}
    parent = context.cache.get_path(f"previews/{context.dataset.id}").absolute()
    return {key: parent / f"{PREVIEW_VERSION}-{digest}" for key, digest in digests.items()}
