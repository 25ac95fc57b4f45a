"""Scores one board's entries into the cache, only on the sequences whose inputs have changed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from vosboard import baselines, fusion
from vosboard.analysis.board import Entry
from vosboard.atomic import create_directory_atomically
from vosboard.config.dataset import REFERENCE_IDS
from vosboard.config.manifest import Manifest
from vosboard.config.submission import Fusion, SubmissionResult
from vosboard.datasets.dataset import create_reference_estimates
from vosboard.datasets.model import Estimates, SequenceTask
from vosboard.datasets.predictions import Prediction
from vosboard.errors import MaskError, VosboardError, format_truncated_list
from vosboard.hashing import compute_digest
from vosboard.masks.clips import LabelClip, RgbClip
from vosboard.optional import MissingLibraryError
from vosboard.records.fingerprints import (
    compute_entry_digest,
    compute_estimates_digest,
    compute_frames_digest,
)
from vosboard.records.record import NewerFormatError, Provenance
from vosboard.scoring.plan import create_plan
from vosboard.scoring.runner import align_predictions, collect_method_scores
from vosboard.workspace.context import BoardContext, Detail, Failure, StoredRecord
from vosboard.workspace.manifests import TruthSummary, create_manifest, summarize_truth
from vosboard.workspace.score_cache import KEY_LENGTH, Pack, count_scored, score_packs
from vosboard.workspace.status import (
    EntryStatus,
    catch_input_error,
    find_record,
    find_unredacted_record,
    get_entry_status,
    list_entries,
)
from vosboard.workspace.submissions import (
    Submissions,
    get_generated_masks_prefix,
    get_submission_path,
    require_fusion_inputs,
    resolve_submitted_masks,
)

if TYPE_CHECKING:  # A run imports pandas only if it needs ranks.
    from vosboard.analysis.leaderboard import RankChange


class UnavailableError(VosboardError):
    """An entry needs data or code that is neither in the repository nor on this machine."""


@dataclass
class BoardReport:
    """What a run did on one board."""

    dataset: str
    scored: dict[str, int] = field(default_factory=dict)
    """For each entry with new scores, the number of sequences that were scored."""
    current: list[str] = field(default_factory=list)
    not_scored: dict[str, str] = field(default_factory=dict)
    """For each entry whose data is unavailable, how to get it."""
    failed: dict[str, VosboardError] = field(default_factory=dict)
    error: VosboardError | None = None
    """An error in the dataset itself, which stopped its scoring."""
    moves: list[RankChange] | None = None
    """After the truth or the protocol has changed, the entries whose rank or score changed."""


@dataclass
class BoardRun:
    """One run on a board whose truth is available. It changes no committed file.

    An entry's masks are its submitted files, or the output of a baseline or a fusion. Generating
    those requires the workspace's lock.
    """

    context: BoardContext
    submissions: Submissions
    report: BoardReport
    staged: Prediction | None = None
    """Masks that `submit` has copied, and has not yet moved into their entry's directory."""
    current_records: dict[str, StoredRecord] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    previous_entries: tuple[Entry, ...] = ()
    """The entries whose committed records are of another truth or protocol, with those records."""
    _masks_digests: dict[str, str] = field(default_factory=dict)

    @cached_property
    def truth_summary(self) -> TruthSummary:
        return summarize_truth(self.context)

    @cached_property
    def manifest(self) -> Manifest:
        """The manifest of the available truth. The stored one may be outdated or missing."""
        return create_manifest(self.context, self.truth_summary)

    def get_result(self, method: str) -> SubmissionResult | None:
        """Return the entry's result in its submission.yaml, or None for a reference row."""
        submission = self.submissions.valid.get(method)
        return submission.results[self.context.dataset.id] if submission else None

    def score_entries(self, min_detail: Detail) -> None:
        """Give each entry a current record with `min_detail`, or as much as the board publishes."""
        if self.context.dataset.config.publishes("frames"):
            min_detail = Detail.FRAMES
        entries = list_entries(self.context, self.submissions)
        self.previous_entries = tuple(self._iterate_stale_entries(entries))
        if self.staged:
            self._score([self.staged.method], min_detail)
            if self.report.failed:  # `submit` rejects it without waiting for the other entries.
                return
            entries = [entry for entry in entries if entry.id != self.staged.method]
        self._score([entry.id for entry in entries if entry.kind != "fused"], min_detail)
        self._score([entry.id for entry in entries if entry.kind == "fused"], min_detail)
        self.context.save_content_digests()

    def save_failures(self, *, is_committed: bool) -> None:
        """Replace the stored failures, except those of entries whose data is unavailable here."""
        previous = self.context.read_failures(is_committed=is_committed)
        retained = {key: previous[key] for key in self.report.not_scored if key in previous}
        self.context.write_failures(retained | self.failures, is_committed=is_committed)
        if is_committed:
            self.context.write_failures({}, is_committed=False)

    def get_estimates(self, method: str) -> Estimates:
        """Return an entry's masks aligned with the truth, generating them if necessary."""
        dataset = self.context.dataset
        if method not in REFERENCE_IDS:
            return align_predictions(dataset, [self._get_prediction(method)])[method]
        return {
            truth.name: create_reference_estimates(method, truth, dataset.config.reading)
            for truth in dataset.truths
        }

    def _iterate_stale_entries(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        expected = self.context.create_provenance(self.manifest.digest, "", "")
        for entry in entries:
            with suppress(NewerFormatError):
                stored = find_unredacted_record(self.context, entry.id)
                status = stored and get_entry_status(expected, stored.record, entry.id)
                if stored and status in (EntryStatus.TRUTH_CHANGED, EntryStatus.PROTOCOL_CHANGED):
                    yield replace(entry, record=stored.record)

    def _score(self, methods: Sequence[str], min_detail: Detail) -> None:
        context, dataset = self.context, self.context.dataset
        packs: dict[str, Pack] = {}
        estimates: dict[str, Estimates] = {}
        current_methods = set()
        for method in methods:
            with catch_input_error(partial(self._handle_error, method)):
                provenance = self._create_provenance(method)
                stored, status = find_record(context, method, provenance)
                if stored and status is EntryStatus.CURRENT:
                    current_methods.add(method)
                    if stored.detail >= min_detail:
                        self._accept(method, stored, 0)
                        continue
                for message in dataset.metric_import_errors.values():
                    raise UnavailableError(message, code="metric_unavailable")
                method_estimates = self.get_estimates(method)
                packs[method] = self._create_pack(method, provenance, method_estimates)
                estimates[method] = method_estimates  # Only if hashing could read every file.
        if not packs:
            return
        plan = create_plan(dataset, list(context.metric_versions))
        label = f"Scoring {dataset.id}"
        results_by_method = score_packs(dataset, packs, estimates, plan, context.pool, label)
        for method, results in results_by_method.items():
            with catch_input_error(partial(self._handle_error, method)):
                stored = packs[method].write(collect_method_scores(method, results, plan), results)
                context.set_cached(method, stored)
                # Restoring the detail behind a current record is not reported as new scores.
                self._accept(
                    method, stored, 0 if method in current_methods else count_scored(results)
                )

    def _create_provenance(self, method: str) -> Provenance:
        context, truth_digest = self.context, self.manifest.digest
        generator_digest = self._compute_generator_digest(method)
        if method in REFERENCE_IDS:
            masks_digest = compute_digest(method, truth_digest)
        else:
            masks_digest = self._masks_digests[method] = (
                generator_digest or context.compute_masks_digest(self._get_prediction(method))
            )
        entry_digest = compute_entry_digest(self.get_result(method), self._masks_digests)
        return context.create_provenance(truth_digest, masks_digest, entry_digest, generator_digest)

    def _create_pack(self, method: str, provenance: Provenance, estimates: Estimates) -> Pack:
        context, dataset = self.context, self.context.dataset
        settings = (
            dataset.protocol.get_scoring_settings(exclude_defaults=True),
            dataset.config.penalties,
        )
        generator_id = method if method in REFERENCE_IDS else provenance.generator_digest
        sequence_keys = {
            name: compute_digest(
                name,
                self.truth_summary[name].digest,
                settings,
                provenance.metric_versions,
                generator_id or compute_estimates_digest(estimates[name]),
            )[:KEY_LENGTH]
            for name in estimates
        }
        return Pack(context.cache, context.get_pack_key(method), provenance, sequence_keys)

    def _accept(self, method: str, stored: StoredRecord, scored_count: int) -> None:
        self.current_records[method] = stored
        if scored_count:
            self.report.scored[method] = scored_count
        else:
            self.report.current.append(method)

    def _handle_error(self, method: str, error: VosboardError) -> None:
        if isinstance(error, UnavailableError):
            self.report.not_scored[method] = str(error)
            return
        self.report.failed[method] = error
        if not isinstance(error, NewerFormatError):  # That is no defect of the entry.
            entry_digest = compute_entry_digest(self.get_result(method), {})
            masks_digest = self._masks_digests.get(method)
            self.failures[method] = Failure(_format_public_note(error), entry_digest, masks_digest)

    def _compute_generator_digest(self, method: str) -> str | None:
        """Return a digest of all inputs of generated masks, or None if they are not generated.

        Their bytes can't identify them: those vary with the libraries that write them.
        """
        result = self.get_result(method)
        inputs: tuple[object, ...]
        if result and result.baseline:
            inputs = result.baseline, baselines.VERSION, self._video_digests
        elif result and result.fusion:
            input_digests = self._get_input_digests(method, result.fusion)
            video_digests = self._video_digests if result.fusion.needs_frames else None
            inputs = result.fusion, fusion.VERSION, video_digests, input_digests
        else:
            return None
        settings = self.context.dataset.protocol.get_scoring_settings(exclude_defaults=True)
        return compute_digest(*inputs, settings, self.manifest.digest)

    def _get_prediction(self, method: str) -> Prediction:
        """Return a submission's masks, generating them if necessary."""
        context, submission = self.context, self.submissions.valid[method]
        if self.staged and self.staged.method == method:
            return self.staged
        workspace, dataset_id = context.workspace, context.dataset.id
        if not (generator_digest := self._compute_generator_digest(method)):
            prediction = resolve_submitted_masks(workspace, dataset_id, method, submission)
            is_shared = not prediction.path.is_relative_to(workspace.submissions_directory)
            if is_shared and not prediction.root.exists():
                raise UnavailableError(
                    f"Its masks ({prediction.path}) are not here.", code="masks_unavailable"
                )
            return prediction
        prefix, result = (
            get_generated_masks_prefix(dataset_id, method),
            submission.results[dataset_id],
        )
        directory = context.cache.get_path(prefix) / generator_digest[:16]
        if not directory.is_dir():
            with create_directory_atomically(directory) as staging_directory:
                if result.fusion:
                    self._run_fusion(result.fusion, staging_directory)
                elif result.baseline:
                    self._run_baseline(result.baseline, staging_directory)
            context.cache.prune(prefix, {directory.name})
        return Prediction(method, directory)

    @cached_property
    def _video_digests(self) -> list[str]:
        from vosboard.synthetic.files import compute_scene_digest

        dataset = self.context.dataset
        if dataset.config.synthetic and not dataset.config.frames:
            return [compute_scene_digest(dataset.config, dataset.data_directory)]
        tracks = {truth.name: dataset.find_video_frames(truth.name) for truth in dataset.truths}
        if missing_names := [name for name, track in tracks.items() if not track]:
            raise UnavailableError(
                f"It needs the frames of {format_truncated_list(missing_names)}. See the dataset's "
                "`frames`.",
                code="frames_unavailable",
            )
        return [compute_frames_digest(track.frames) for track in tracks.values() if track]

    def _get_input_digests(self, method: str, settings: Fusion) -> list[str]:
        location = f"{get_submission_path(self.context.workspace, method)}: inputs"
        require_fusion_inputs(settings, self.submissions, self.context.dataset.id, location)
        if unavailable_ids := sorted(self.report.not_scored.keys() & settings.inputs):
            raise UnavailableError(
                f"The masks of its inputs ({format_truncated_list(unavailable_ids)}) are not here.",
                code="masks_unavailable",
            )
        if failed_ids := [key for key in settings.inputs if key not in self.current_records]:
            raise VosboardError(
                f"{location}: {format_truncated_list(failed_ids)} could not be scored. Fix that "
                "first.",
                code="fusion_input_failed",
            )
        return [self.current_records[key].record.provenance.masks_digest for key in settings.inputs]

    def _run_fusion(self, settings: Fusion, output_directory: Path) -> None:
        from vosboard.fusion.runner import fuse_dataset

        dataset, pool = self.context.dataset, self.context.pool
        predictions = list(map(self._get_prediction, settings.inputs))
        try:
            fuse_dataset(dataset, self.manifest, predictions, settings, output_directory, pool)
        except MissingLibraryError as error:  # The entry is valid, so its record remains.
            raise UnavailableError(str(error), code=error.code) from error

    def _run_baseline(self, baseline: str, output_directory: Path) -> None:
        from vosboard.scoring.sources import infer_mask_sources

        dataset, pool = self.context.dataset, self.context.pool
        all_sources = infer_mask_sources(
            list(map(SequenceTask, dataset.truths)), dataset.config.reading, dataset.protocol, pool
        )
        tasks = []
        for truth, sources in zip(dataset.truths, all_sources, strict=True):
            if not (images := dataset.find_video_clip(truth)):
                raise VosboardError(
                    f"The frames of {truth.name} don't pair with its truth's.",
                    code="unpaired_frames",
                )
            paths = [output_directory / truth.name / f"{name}.png" for name in truth.frames]
            true_masks = LabelClip(sources.truth, len(images))
            tasks.append(_BaselineTask(baseline, images, true_masks, paths))
        pool.map(_run_baseline_task, tasks, f"Running {baseline}")


class _BaselineTask(NamedTuple):
    baseline: str
    images: RgbClip
    true_masks: LabelClip
    output_paths: list[Path]


def _run_baseline_task(task: _BaselineTask) -> None:
    from vosboard.masks.io.images import write_labels

    label_images = baselines.segment(task.baseline, task.images, task.true_masks.read_labels(0))
    for path, labels in zip(task.output_paths, label_images, strict=True):
        write_labels(path, labels)


def _format_public_note(error: VosboardError) -> str:
    """Name only the kinds of problem, since a message may reveal the truth or local paths."""
    problems = error.problems if isinstance(error, MaskError) else ()
    headings = dict.fromkeys(problem.heading.lower() for problem in problems)
    return f"Could not be scored: {', '.join(headings) or 'its submission is invalid'}."
