"""Whether a record is current, and loading a board from the records that are."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from math import nan

from vosboard.analysis.board import Board, Entry, Kind, Status
from vosboard.atomic import WriteError
from vosboard.config.submission import Submission
from vosboard.errors import VosboardError
from vosboard.parallel import WorkerError
from vosboard.records.fingerprints import FILES_DIGEST_PREFIX, compute_entry_digest
from vosboard.records.record import (
    AnyRecord,
    NewerFormatError,
    Provenance,
    Record,
    TotalsRecord,
    get_current_metric_ids,
    select_metrics,
)
from vosboard.scoring.results import MethodScores
from vosboard.workspace.context import BoardContext, Detail, Failure, StoredRecord
from vosboard.workspace.manifests import get_current_manifest
from vosboard.workspace.redaction import redact_board, remove_frame_scores
from vosboard.workspace.submissions import (
    Submissions,
    is_shared_output,
    is_valid_method_id,
    resolve_submitted_masks,
)

_REFERENCE_SUBMISSIONS = {
    "empty": Submission(name="Empty masks", notes="Predicts nothing."),
    "first-mask": Submission(name="First mask", notes="Holds the first true mask still."),
}
_UNVERIFIED_NOTE = "Shown from its record: the data to score it again was not at hand."


class EntryStatus(Enum):
    """How a record relates to an entry's present inputs."""

    CURRENT = "scored", ""
    OUTDATED = "scored", "It is ranked, but `run` would write another record."
    MISSING = "pending", "It has not been scored yet."
    ENTRY_CHANGED = "pending", "It has changed since it was scored."
    MASKS_CHANGED = "pending", "Its new masks await scoring."
    OTHER_ENTRY = "stale", "Its record is of another entry, and awaits scoring."
    PROTOCOL_CHANGED = "stale", "Its record was scored under another protocol, and awaits scoring."
    DATASET_CHANGED = "stale", "Its record is from before the dataset changed, and awaits scoring."
    TRUTH_CHANGED = "stale", "Its record was scored against another truth, and awaits scoring."
    METRIC_CHANGED = (
        "stale",
        "Its record lacks the present version of the ranking metric, and awaits scoring.",
    )

    def __init__(self, category: Status, note: str) -> None:
        self.category, self.note = category, note


def get_entry_status(
    expected: Provenance, record: AnyRecord, method: str, context: BoardContext | None = None
) -> EntryStatus:
    """Compare `record` with what a current record of `method` would have.

    Loading, running and publishing all decide by this. In `expected`, an empty `truth_digest`
    matches no record, and an empty `masks_digest` matches any. With `context`, the record must also
    provide that board's ranking metric and columns.
    """
    actual = record.provenance
    if (record.method, actual.dataset) != (method, expected.dataset):
        return EntryStatus.OTHER_ENTRY
    if not actual.has_settings(expected.settings):
        return EntryStatus.PROTOCOL_CHANGED
    if actual.truth_digest != expected.truth_digest:
        return EntryStatus.TRUTH_CHANGED if expected.truth_digest else EntryStatus.DATASET_CHANGED
    if context and not _has_current_metric(context, record, context.dataset.config.rank_by):
        return EntryStatus.METRIC_CHANGED
    if actual.entry_digest != expected.entry_digest:
        return EntryStatus.ENTRY_CHANGED
    if expected.masks_digest not in ("", actual.masks_digest):
        # The masks digests of format 1 can't be compared with those of files.
        is_comparable = actual.masks_digest.startswith(FILES_DIGEST_PREFIX)
        return EntryStatus.MASKS_CHANGED if is_comparable else EntryStatus.OUTDATED
    is_current = (
        actual.protocol == expected.protocol
        and actual.metric_versions.items() >= expected.metric_versions.items()
        and not (context and _lacks_stored_column(context, record))
    )
    return EntryStatus.CURRENT if is_current else EntryStatus.OUTDATED


def is_substitute(record: AnyRecord, other: AnyRecord) -> bool:
    """Return whether `record` has the same inputs as `other`, and at least its metrics."""
    return get_entry_status(other.provenance, record, other.method) is EntryStatus.CURRENT


def find_record(
    context: BoardContext, method: str, expected: Provenance, *, is_committed: bool = False
) -> tuple[StoredRecord | None, EntryStatus]:
    """Return the best of an entry's committed and cached records, and its status on the board.

    Ranked records come first, then current ones, then more detailed ones, and then the committed
    one. With `is_committed`, the cached record counts only as a substitute for the committed one.
    """
    candidates = []
    committed = context.read_committed(method)
    if committed:
        status = get_entry_status(expected, committed.record, method, context)
        if status is EntryStatus.CURRENT and committed.detail is Detail.FRAMES:
            return committed, status
        candidates.append((committed, status))
    cached = context.read_cached(method)
    if cached and (
        not is_committed or (committed and is_substitute(cached.record, committed.record))
    ):
        candidates.append((cached, get_entry_status(expected, cached.record, method, context)))
    return max(candidates, key=_get_preference, default=(None, EntryStatus.MISSING))


def find_unredacted_record(context: BoardContext, method: str) -> StoredRecord | None:
    """Return the committed record, or the cached one from which it was redacted."""
    committed = context.read_committed(method)
    if (
        committed
        and committed.detail < Detail.FRAMES
        and (cached := context.read_cached(method))
        and cached.detail > committed.detail
        and is_substitute(cached.record, committed.record)
    ):
        return cached
    return committed


def list_entries(context: BoardContext, submissions: Submissions) -> list[Entry]:
    """Return a board's entries without scores. A board of only quoted numbers has no references."""
    workspace, dataset = context.workspace, context.dataset
    entries = []
    for method, submission in submissions.get_entered(dataset.id).items():
        result = submission.results[dataset.id]
        is_shared = is_shared_output(result.masks or "", workspace.submissions_directory / method)
        kind: Kind = "fused" if result.fusion else "method"
        entries.append(Entry(method, submission, kind, has_shared_masks=is_shared))
    if not is_quoted_only(context, submissions):
        entries += [
            Entry(method, _REFERENCE_SUBMISSIONS[method], "reference")
            for method in dataset.config.references
        ]
    return entries


def is_quoted_only(context: BoardContext, submissions: Submissions) -> bool:
    """Return whether a dataset is a board only because submissions quote numbers for it."""
    dataset_id = context.dataset.id
    return bool(submissions.get_quoted(dataset_id)) and not (
        submissions.get_entered(dataset_id)
        or dataset_id in context.workspace.leaderboard_config.boards
    )


def load_board(
    context: BoardContext, submissions: Submissions, *, is_committed: bool = False
) -> Board:
    """Return a board with all the detail that this machine has, whatever it publishes.

    With `is_committed`, an entry is scored only if its committed record is ranked.
    """
    dataset, entries = context.dataset, list_entries(context, submissions)
    errors, manifest = submissions.get_errors(dataset.id), None
    with catch_input_error(errors.append):
        # Preset records are shown as they are, and scenes without files depend only on the YAML.
        reads_truth = entries and dataset.has_files and not context.workspace.uses_preset_boards
        manifest = get_current_manifest(context, reads_truth=bool(reads_truth))
    entries = _EntryLoader(context, manifest.digest if manifest else "", is_committed).load(entries)
    entries += [
        Entry(method, Submission(), status="failed", note="Its submission.yaml is invalid.")
        for method, dataset_ids in submissions.mentioned_dataset_ids.items()
        if is_valid_method_id(method)
        and (context.get_committed_path(method).exists() or (entries and dataset.id in dataset_ids))
    ]
    name_counts = Counter(entry.name.casefold() for entry in entries)
    board = Board(
        dataset.id,
        dataset.config,
        dataset.protocol,
        tuple(
            replace(entry, has_duplicate_name=name_counts[entry.name.casefold()] > 1)
            for entry in entries
        ),
        submissions.get_quoted(dataset.id),
        manifest.frame_counts if manifest else {},
        manifest.attributes if manifest else {},
        errors=() if is_committed else tuple(map(str, errors)),
        metric_set=dataset.metric_set,
    )
    return redact_board(board) if board.has_only_totals else board


@contextmanager
def catch_input_error(on_error: Callable[[VosboardError], object]) -> Iterator[None]:
    """Pass an error in the input to `on_error`. A dead worker or a failed write propagates."""
    try:
        yield
    except WorkerError, WriteError:
        raise
    except VosboardError as error:
        on_error(error)


@dataclass
class _EntryLoader:
    context: BoardContext
    truth_digest: str
    is_committed: bool
    masks_digests: dict[str, str] = field(default_factory=dict)
    """Of the ranked entries so far, which fusions may have as inputs."""

    def load(self, entries: list[Entry]) -> list[Entry]:
        """Return `entries` with their statuses and records."""
        failures = self.context.read_failures(is_committed=True)
        if not self.is_committed:
            failures |= self.context.read_failures(is_committed=False)
        loaded: dict[str, Entry] = {}
        for entry in sorted(entries, key=lambda entry: entry.kind == "fused"):  # Inputs first.
            try:
                loaded[entry.id] = self._load_entry(entry, failures.get(entry.id))
            except NewerFormatError:
                note = "Its record is from a newer release."
                loaded[entry.id] = replace(entry, status="failed", note=note)
        entries = [loaded[entry.id] for entry in entries]
        if any(isinstance(entry.record, TotalsRecord) for entry in entries):
            return list(map(self._use_committed_totals, entries))
        return entries

    def _load_entry(self, entry: Entry, failure: Failure | None) -> Entry:
        context, method = self.context, entry.id
        result = entry.submission.results.get(context.dataset.id)
        has_files, masks_digest = bool(result and result.masks), ""
        if has_files and not context.workspace.uses_preset_boards:
            with suppress(VosboardError, OSError):
                masks_digest = context.compute_masks_digest(
                    resolve_submitted_masks(
                        context.workspace, context.dataset.id, method, entry.submission
                    )
                )
        if (
            failure
            and failure.entry_digest == compute_entry_digest(result, {})
            and masks_digest in ("", failure.masks_digest)
        ):
            return replace(entry, status="failed", note=failure.note)
        committed = context.read_committed(method)
        if not committed and context.get_committed_path(method).exists():
            return replace(entry, status="failed", note="Its record is damaged.")
        entry_digest = compute_entry_digest(result, self.masks_digests)
        provenance = context.create_provenance(self.truth_digest, masks_digest, entry_digest)
        # A cached record must not mask a committed one that was copied from another entry.
        is_committed = self.is_committed or bool(committed and committed.record.method != method)
        stored, status = find_record(context, method, provenance, is_committed=is_committed)
        if not stored or status.category != "scored":
            return replace(entry, status=status.category, note=status.note)
        self.masks_digests[method] = stored.record.provenance.masks_digest
        if self.is_committed and not (
            context.dataset.is_available and (masks_digest or not has_files)
        ):
            entry = replace(entry, note=_UNVERIFIED_NOTE)
        return self._attach_record(entry, stored)

    def _attach_record(self, entry: Entry, stored: StoredRecord) -> Entry:
        """Return `entry` with a record in the board's metrics. Those that it lacks are NaN."""
        context, record = self.context, stored.record
        if isinstance(record, TotalsRecord):
            totals = {
                key: record.totals[key] if _has_current_metric(context, record, key) else nan
                for key in context.dataset.config.displayed_metrics
            }
            return replace(entry, record=replace(record, totals=totals), load_frames=None)
        if not stored.path:  # The site may receive frame scores only through `load_frames`.
            record = remove_frame_scores(record)
        load_frames = partial(_load_frame_scores, stored, context.metric_versions)
        return replace(
            entry,
            record=replace(record, scores=select_metrics(record, context.metric_versions)),
            load_frames=load_frames if stored.detail is Detail.FRAMES else None,
        )

    def _use_committed_totals(self, entry: Entry) -> Entry:
        """Prefer committed totals, since CP can't be computed from a subset of the entries."""
        if (
            entry.record
            and (committed := self.context.read_committed(entry.id))
            and isinstance(committed.record, TotalsRecord)
            and is_substitute(entry.record, committed.record)
        ):
            return self._attach_record(entry, committed)
        return entry


def _get_preference(candidate: tuple[StoredRecord, EntryStatus]) -> tuple[bool, bool, Detail]:
    stored, status = candidate
    return status.category == "scored", status is EntryStatus.CURRENT, stored.detail


def _has_current_metric(context: BoardContext, record: AnyRecord, metric_id: str) -> bool:
    """Return whether `record` provides `metric_id` as the board defines it now."""
    metric_set = context.dataset.metric_set
    current_ids = get_current_metric_ids(record, context.metric_versions)
    return current_ids.issuperset(metric_set.get_stored_ids([metric_id])) and (
        isinstance(record, Record)
        or (
            metric_id in record.totals
            and (
                metric_set[metric_id].stored
                or record.cp_weights == context.dataset.config.cp_weights.model_dump()
            )
        )
    )


def _lacks_stored_column(context: BoardContext, record: AnyRecord) -> bool:
    columns = context.metric_versions.keys() & context.dataset.config.displayed_metrics
    return isinstance(record, TotalsRecord) and not columns <= record.totals.keys()


def _load_frame_scores(stored: StoredRecord, metric_versions: Mapping[str, int]) -> MethodScores:
    record = stored.load_record()
    assert isinstance(record, Record)
    return select_metrics(record, metric_versions)
