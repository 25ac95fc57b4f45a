"""Pure projections of records, boards and manifests onto what a `publish` level allows.

Totals are rounded as they are displayed: finer scores, or more digits, would let an entrant infer
parts of a private truth.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from vosboard.analysis.board import Board, Entry
from vosboard.config.dataset import Publish
from vosboard.config.manifest import Manifest, SequenceManifest
from vosboard.config.protocol import Protocol
from vosboard.formatting.values import round_value
from vosboard.metrics.base import Metric
from vosboard.records.record import AnyRecord, Record, TotalsRecord


def redact_record(
    record: AnyRecord,
    level: Publish,
    columns: Iterable[Metric] = (),
    board_totals: TotalsRecord | None = None,
) -> AnyRecord | None:
    """Return as much of `record` as `level` publishes, or None for the level `none`.

    The level `totals` publishes the metrics in `columns`. Those that are computed from all of a
    board's entries, such as CP, are taken from `board_totals`.
    """
    if level == "none":
        return None
    if level == "totals":
        if isinstance(record, Record):
            values = {**(board_totals.totals if board_totals else {}), **record.scores.scores}
        else:
            board_totals = board_totals or record
            values = dict(board_totals.totals)
        totals = _round_columns(values, {metric.id: metric for metric in columns})
        cp_weights = board_totals.cp_weights if board_totals else None
        return TotalsRecord(record.provenance, record.method, totals, cp_weights)
    if level == "objects" and isinstance(record, Record):
        return remove_frame_scores(record)
    return record


def remove_frame_scores(record: Record) -> Record:
    sequences = tuple(
        replace(
            sequence,
            objects=tuple(replace(scores, frames=(), by_frame={}) for scores in sequence.objects),
        )
        for sequence in record.scores.sequences
    )
    return Record(record.provenance, replace(record.scores, sequences=sequences))


def redact_board(board: Board, *, intervals: bool = False) -> Board:
    """Return `board` with only totals, and with `intervals` those of the ranking metric too."""
    from vosboard.analysis.leaderboard import compute_totals  # It imports pandas.

    config = board.dataset
    columns = {key: board.metric_set[key] for key in config.displayed_metrics}
    has_weights = not board.has_only_totals and not all(
        metric.stored for metric in columns.values()
    )
    cp_weights = config.cp_weights.model_dump() if has_weights else None
    columns |= {f"{config.rank_by}_{end}": columns[config.rank_by] for end in ("low", "high")}
    values = compute_totals(board, intervals=intervals)

    def redact_entry(entry: Entry) -> Entry:
        if not isinstance(entry.record, Record):
            return entry
        totals = _round_columns(values[entry.id], columns)
        record = TotalsRecord(entry.record.provenance, entry.record.method, totals, cp_weights)
        return replace(entry, record=record, load_frames=None, runs=())

    return replace(board, entries=tuple(map(redact_entry, board.entries)), attributes={})


def redact_manifest(manifest: Manifest, protocol: Protocol) -> Manifest:
    """Retain only what entrants know anyway: the sequences, and each object's id and first frame.

    The frames on which an object has a true mask would reveal when it is occluded.
    """
    sequences = {
        name: _redact_sequence(sequence, protocol) for name, sequence in manifest.sequences.items()
    }
    return manifest.model_copy(update={"sequences": sequences, "attributes": {}})


def _redact_sequence(sequence: SequenceManifest, protocol: Protocol) -> SequenceManifest:
    all_spans = [span for spans in sequence.objects.values() for span in spans]
    if not all_spans or protocol.loader:  # A loader's spans come from metadata that entrants have.
        return sequence
    start, end = min(span[0] for span in all_spans), max(span[1] for span in all_spans)
    if protocol.ids == "match":  # The object count is part of what a method must predict.
        return sequence.model_copy(update={"objects": {1: ((start, end),)}, "colours": {}})
    objects = {name: spans and ((spans[0][0], end),) for name, spans in sequence.objects.items()}
    return sequence.model_copy(update={"objects": objects})


def _round_columns(values: Mapping[str, float], columns: Mapping[str, Metric]) -> dict[str, float]:
    return {key: round_value(values[key], columns[key].style) for key in columns if key in values}
