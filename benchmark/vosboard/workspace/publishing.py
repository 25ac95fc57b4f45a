"""Limits a board's committed files, and the data that its site receives, to its `publish` level.

The site never receives more than it may show, so no page or download can leak.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from vosboard.analysis.board import Board
from vosboard.config.dataset import Publish
from vosboard.config.submission import Submission
from vosboard.errors import VosboardError, format_count, format_truncated_list
from vosboard.records.record import Record, TotalsRecord, read_record, write_record
from vosboard.workspace.context import BoardContext, Detail, StoredRecord
from vosboard.workspace.manifests import load_stored_manifest, publish_manifest
from vosboard.workspace.redaction import redact_board, redact_manifest, redact_record
from vosboard.workspace.status import find_unredacted_record, is_substitute, load_board
from vosboard.workspace.submissions import Submissions


def publish_board(
    context: BoardContext, submissions: Submissions, current_records: Mapping[str, StoredRecord]
) -> tuple[list[str], list[VosboardError]]:
    """Bring every committed file of a board to its level, which needs no truth and no masks.

    `current_records`, by entry, come from a run and replace the committed ones. Returns notes for
    the maintainer, and an error for each unreadable record that may exceed the level.
    """
    workspace, config = context.workspace, context.dataset.config
    is_default_level = "publish" not in config.model_fields_set
    board_totals = _compute_board_totals(context, submissions) if current_records else {}
    redacted_methods, deferred_methods, errors = [], [], []
    for method in dict.fromkeys([*context.list_committed_methods(), *current_records]):
        try:
            committed = context.read_committed(method)
            source = current_records.get(method) or find_unredacted_record(context, method)
            source = source or StoredRecord(read_record(context.get_committed_path(method)))
        except VosboardError as error:
            if not config.publishes("frames"):
                message = f"{error} Until then it may reveal too much."
                errors.append(VosboardError(message, code=error.code))
            continue
        level = config.publish
        if is_default_level and committed and isinstance(committed.record, Record):
            if method in current_records:
                redacted_methods.append(method)
            else:  # Nobody requested this redaction, so it waits until rescoring is possible.
                deferred_methods.append(method)
                level = "objects"
        _publish_record(context, method, source, level, board_totals.get(method))
    paths = workspace.get_manifest_paths(context.dataset.id)
    # A killed run leaves temporary files, which may exceed the level. The lock makes this safe.
    for directory in (
        context.records_directory,
        workspace.results_directory,
        paths.committed.parent,
    ):
        for path in directory.glob(".*.unfinished"):
            path.unlink()
    if (
        not is_default_level
        and (paths.committed.exists() or paths.private.exists())
        and (manifest := load_stored_manifest(workspace, context.dataset))
    ):
        publish_manifest(context, manifest)
    if not config.publishes("totals") and (failures := context.read_failures(is_committed=True)):
        failures = context.read_failures(is_committed=False) | failures
        context.write_failures(failures, is_committed=False)
        context.write_failures({}, is_committed=True)
    return _describe_default_level(context, redacted_methods, deferred_methods), errors


def load_public_board(
    context: BoardContext, submissions: Submissions, hidden_ids: Collection[str]
) -> Board:
    """Return what the site may show of a board, with no mention of the boards in `hidden_ids`."""
    board, dataset = load_board(context, submissions, is_committed=True), context.dataset
    if not dataset.config.publishes("objects"):
        manifest = load_stored_manifest(context.workspace, dataset)
        counts = redact_manifest(manifest, dataset.protocol).frame_counts if manifest else {}
        board = replace(redact_board(board, intervals=True), frame_counts=counts)

    def redact_submission(submission: Submission) -> Submission:
        results = {key: value for key, value in submission.results.items() if key not in hidden_ids}
        return submission.model_copy(update={"results": results})

    entries = tuple(
        replace(
            entry,
            submission=redact_submission(entry.submission),
            load_frames=entry.load_frames if dataset.config.publishes("frames") else None,
        )
        for entry in board.entries
    )
    reported = {method: redact_submission(value) for method, value in board.reported.items()}
    return replace(board, entries=entries, reported=reported)


def _publish_record(
    context: BoardContext,
    method: str,
    source: StoredRecord,
    level: Publish,
    board_totals: TotalsRecord | None,
) -> None:
    """Make the committed record of `method` the projection of `source` onto `level`."""
    committed, record = context.read_committed(method), source.record
    publishes_frames = level in ("frames", "pictures")
    if committed and level not in ("none", "totals") and is_substitute(committed.record, record):
        # Not rewriting it keeps its `tool_version`, and avoids parsing its frame scores.
        is_excessive = isinstance(committed.record, Record) and committed.record.has_frames
        expected_detail = source.detail if publishes_frames else min(source.detail, Detail.OBJECTS)
        if committed.detail >= expected_detail and (publishes_frames or not is_excessive):
            return
    if level == "none" or (source is committed and isinstance(record, Record)):
        _require_cached(context, method, source)
    if level == "totals" and committed and is_substitute(record, committed.record):
        if isinstance(committed.record, TotalsRecord):
            board_totals = board_totals or committed.record
        if is_substitute(committed.record, record):
            record = replace(record, provenance=committed.record.provenance)
    dataset = context.dataset
    columns = [dataset.metric_set[key] for key in dataset.config.displayed_metrics]
    record = source.load_record() if publishes_frames else record
    context.commit_record(method, redact_record(record, level, columns, board_totals))


def _require_cached(context: BoardContext, method: str, source: StoredRecord) -> None:
    """Ensure that the cache has `source`, of which no other copy will remain, or raise an error."""
    cached, path = context.read_cached(method), context.get_cached_path(method)
    if not (
        cached
        and cached.path
        and cached.detail >= source.detail
        and is_substitute(cached.record, source.record)
    ):
        write_record(path, source.load_record())
        context.set_cached(method, StoredRecord(source.record, path))


def _compute_board_totals(
    context: BoardContext, submissions: Submissions
) -> dict[str, TotalsRecord]:
    """Return each entry's totals if they include a derived metric, which a clone can't compute."""
    if context.dataset.config.publish != "totals" or not context.has_derived_columns:
        return {}
    entries = redact_board(load_board(context, submissions)).entries
    return {entry.id: entry.record for entry in entries if isinstance(entry.record, TotalsRecord)}


def _describe_default_level(
    context: BoardContext, redacted_methods: list[str], deferred_methods: list[str]
) -> list[str]:
    prefix = "Its YAML sets no `publish`, so it publishes only totals."
    notes = []
    if redacted_methods:
        notes.append(
            f"{prefix} {format_count(len(redacted_methods), 'committed record')} had more, which "
            f"is now in {context.get_cached_path(redacted_methods[0]).parent}. To publish it "
            "again, add `publish: objects`."
        )
    if deferred_methods:
        notes.append(
            f"{prefix} The committed records of {format_truncated_list(deferred_methods)} have "
            "more, and are left unredacted since they weren't scored here. Add `publish: totals` "
            "to redact them, or `publish: objects` to show them."
        )
    return notes
