"""One method's scores on one dataset, with the inputs that they depend on.

A record file is JSON Lines, with the summary before the frame scores. The header line has the
provenance, and the line count and checksum of each section. In format 1, the `sequence` section has
a line for each sequence, and the `frame` section is empty or has a line for each object. Format 2
adds the totals record, whose only section is one `total` line. A record is written in the lowest
format that can hold it, so files of format 1 need no migration.

Every key is a literal in this module, so renaming a Python attribute doesn't change a file.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import isfinite, isnan, nan
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json

from vosboard.atomic import write_atomically
from vosboard.config.dataset import Penalties
from vosboard.config.protocol import Protocol
from vosboard.errors import VosboardError
from vosboard.metrics.base import FloatArray
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores

LATEST_FORMAT = 2

PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError)
"""What `parse_record` raises if its input is damaged."""

_PROVENANCE_ATTRIBUTES = {
    "dataset": "dataset",
    "tool_version": "tool_version",
    "protocol": "protocol",
    "settings": "settings",
    "metric_versions": "metric_versions",
    "truth_digest": "truth_digest",
    "masks_digest": "masks_digest",
    "entry_digest": "entry_digest",
    "recipe_digest": "generator_digest",
}
"""The attribute of `Provenance` for each header key, in the file's order."""

type _Line = dict[str, Any]


@dataclass(frozen=True)
class Provenance:
    """The inputs of a record's scores."""

    dataset: str
    tool_version: str
    protocol: str
    """The protocol's id."""
    settings: Mapping[str, Any]
    """The resolved `protocol` switches and the `penalties` options."""
    metric_versions: Mapping[str, int]
    truth_digest: str
    masks_digest: str
    entry_digest: str = ""
    """A digest of the entry's result in submission.yaml and, for a fusion, of its inputs."""
    generator_digest: str | None = None
    """For masks that vosboard generates, a digest of the method, its settings and its inputs."""

    def has_settings(self, settings: Mapping[str, Any]) -> bool:
        """Return whether it has these `settings`, taking a missing key as its default value."""
        try:
            return settings == self.settings or (
                _fill_defaults(settings) == _fill_defaults(self.settings)
            )
        except ValidationError:
            return False


@dataclass(frozen=True)
class Record:
    """Scores by sequence and by object, and optionally by frame."""

    provenance: Provenance
    scores: MethodScores
    has_frames: bool = False
    """Whether it has frame scores. `scores` lacks them if only the file's summary was read."""

    @property
    def method(self) -> str:
        return self.scores.method


@dataclass(frozen=True)
class TotalsRecord:
    """Dataset-wide scores only, which is what `publish: totals` commits."""

    provenance: Provenance
    method: str
    totals: Mapping[str, float]
    """The board's columns by metric id, rounded as they are displayed. NaN is undefined."""
    cp_weights: Mapping[str, float] | None = None
    """The weights with which any derived metrics among `totals` were computed."""


type AnyRecord = Record | TotalsRecord


def get_current_metric_ids(record: AnyRecord, metric_versions: Mapping[str, int]) -> set[str]:
    """Return the ids in `metric_versions` that `record` has in the same version."""
    common_items = record.provenance.metric_versions.items() & metric_versions.items()
    return {metric_id for metric_id, _ in common_items}


def select_metrics(record: Record, metric_versions: Mapping[str, int]) -> MethodScores:
    """Return the scores of exactly these metrics, with NaN where `record` lacks that version."""
    if list(record.provenance.metric_versions.items()) == list(metric_versions.items()):
        return record.scores
    current_ids = get_current_metric_ids(record, metric_versions)
    metrics = [record.scores.metric_set[metric_id] for metric_id in metric_versions]
    object_metric_ids = [metric.id for metric in metrics if metric.per_object]
    frame_metric_ids = [metric.id for metric in metrics if metric.per_frame]
    state_metric_ids = [metric.id for metric in metrics if metric.scope == "sequence"]

    def select[Value](
        values: Mapping[str, Value], metric_ids: Iterable[str], undefined: Value
    ) -> dict[str, Value]:
        return {
            metric_id: values.get(metric_id, undefined) if metric_id in current_ids else undefined
            for metric_id in metric_ids
        }

    def select_in_object(scores: ObjectScores) -> ObjectScores:
        undefined = np.full(len(scores.frames), nan)
        return replace(
            scores,
            scores=select(scores.scores, object_metric_ids, nan),
            by_frame=select(scores.by_frame, frame_metric_ids, undefined) if scores.frames else {},
        )

    sequences = tuple(
        replace(
            sequence,
            scores=select(sequence.scores, metric_versions, nan),
            objects=tuple(map(select_in_object, sequence.objects)),
            states=select(sequence.states, state_metric_ids, {}),
        )
        for sequence in record.scores.sequences
    )
    return replace(record.scores, metrics=tuple(metric_versions), sequences=sequences)


class NewerFormatError(VosboardError):
    """A record that this release must neither read nor replace."""


def write_record(path: Path, record: AnyRecord) -> None:
    write_atomically(path, encode_record(record))


def encode_record(record: AnyRecord) -> bytes:
    """Return the content of a record file. Equal records give equal bytes."""
    header: _Line = {"format": 1, "method": record.method}
    for key, attribute in _PROVENANCE_ATTRIBUTES.items():
        header[key] = getattr(record.provenance, attribute)
    sections: dict[str, list[_Line]]
    if isinstance(record, TotalsRecord):
        header["format"] = 2
        line = {"totals": _encode_scores(record.totals)}
        sections = {"total": [line | _omit_if_empty("cp_weights", record.cp_weights)]}
    else:
        sequences = record.scores.sequences
        frame_lines = (
            _encode_frames(sequence.name, object_scores)
            for sequence in sequences
            for object_scores in sequence.objects
        )
        sections = {
            "sequence": list(map(_encode_sequence, sequences)),
            "frame": list(frame_lines) if record.has_frames else [],
        }
    encoded_sections = {name: list(map(_encode_line, lines)) for name, lines in sections.items()}
    for name, lines in encoded_sections.items():
        header |= {f"{name}_lines": len(lines), f"{name}_checksum": _compute_checksum(lines)}
    return b"".join(chain([_encode_line(header)], *encoded_sections.values()))


def read_record(
    path: Path, metric_set: MetricSet = BUILTIN_METRICS, *, with_frames: bool = False
) -> AnyRecord:
    """Read a record file. Without `with_frames`, only its summary is read and verified."""
    try:
        with path.open("rb") as file:
            return parse_record(file, metric_set, with_frames=with_frames)
    except PARSE_ERRORS as error:
        raise VosboardError(
            f"{path} is not a complete score record. Restore it from version control, delete it, "
            "or let `vosboard run` score it again.",
            code="damaged_record",
        ) from error


def parse_record(file: BinaryIO, metric_set: MetricSet, *, with_frames: bool) -> AnyRecord:
    """Parse the record that starts at the offset of `file`.

    Metrics that `metric_set` lacks are omitted from `scores.metrics`. Their values are retained, so
    that encoding the record again loses nothing.
    """
    header = _read_header(file)
    header["settings"] = {key: dict(header["settings"][key]) for key in ("protocol", "penalties")}
    provenance = Provenance(**{name: header[key] for key, name in _PROVENANCE_ATTRIBUTES.items()})
    if "total_lines" in header:
        (line,) = map(from_json, _read_section(file, header, "total"))
        totals = _parse_scores(line["totals"])
        return TotalsRecord(provenance, header["method"], totals, line.get("cp_weights"))
    sequence_lines = _read_section(file, header, "sequence")
    frame_lines = {
        (line["sequence"], line["object"], line.get("group", "")): line
        for line in map(from_json, _read_section(file, header, "frame") if with_frames else ())
    }
    sequences = tuple(_parse_sequence(from_json(line), frame_lines) for line in sequence_lines)
    if any(provenance.metric_versions.keys() - sequence.scores.keys() for sequence in sequences):
        raise ValueError("`metric_versions` lists a metric that has no scores")
    metric_ids = tuple(filter(metric_set.__contains__, provenance.metric_versions))
    average = provenance.settings["protocol"].get("average", "objects")
    scores = MethodScores(header["method"], metric_ids, sequences, average, metric_set=metric_set)
    return Record(provenance, scores, has_frames=header["frame_lines"] > 0)


def has_intact_frames(path: Path) -> bool:
    """Return whether a record file has frame scores that match their checksum."""
    with suppress(*PARSE_ERRORS), path.open("rb") as file:
        header = _read_header(file)
        _read_section(file, header, "sequence")
        return bool(_read_section(file, header, "frame"))
    return False


def _encode_line(line: _Line) -> bytes:
    text = json.dumps(line, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return f"{text}\n".encode(errors="replace")


def _compute_checksum(lines: Iterable[bytes]) -> str:
    """Return a checksum that ignores line endings, which Git may convert."""
    return hashlib.sha256(b"".join(map(bytes.rstrip, lines))).hexdigest()[:16]


def _read_header(file: BinaryIO) -> Any:
    header = json.loads(file.readline())
    if header["format"] > LATEST_FORMAT:
        raise NewerFormatError(
            f"{file.name} is in record format {header['format']}, and this release reads up to "
            f"{LATEST_FORMAT}. Upgrade vosboard.",
            code="newer_record_format",
        )
    return header


def _read_section(file: BinaryIO, header: _Line, name: str) -> list[bytes]:
    lines = list(islice(file, header[f"{name}_lines"]))
    if _compute_checksum(lines) != header[f"{name}_checksum"]:
        raise ValueError(f"the {name} section doesn't match its checksum")
    return lines


def _omit_if_empty(key: str, value: object) -> _Line:
    return {key: value} if value else {}


def _encode_sequence(sequence: SequenceScores) -> _Line:
    states = {
        metric_id: {name: _encode_array(array) for name, array in state.items()}
        for metric_id, state in sequence.states.items()
    }
    return {
        "sequence": sequence.name,
        "key": sequence.key,
        "readings": sequence.readings,
        "notes": sequence.notes,
        "scores": _encode_scores(sequence.scores),
        "objects": [
            {
                "object": object_scores.id,
                **_omit_if_empty("group", object_scores.group),
                "proposal": object_scores.proposal,
                "frames": object_scores.frame_count,
                "scores": _encode_scores(object_scores.scores),
            }
            for object_scores in sequence.objects
        ],
        **_omit_if_empty("states", states),
    }


def _encode_frames(sequence_name: str, object_scores: ObjectScores) -> _Line:
    return {
        "sequence": sequence_name,
        "object": object_scores.id,
        **_omit_if_empty("group", object_scores.group),
        "frames": object_scores.frames,
        "scores": {
            metric_id: [None if isnan(value) else value for value in values.tolist()]
            for metric_id, values in object_scores.by_frame.items()
        },
    }


def _encode_scores(scores: Mapping[str, float]) -> dict[str, float | None]:
    return {key: None if isnan(value) else value for key, value in scores.items()}


def _encode_array(array: FloatArray) -> _Line:
    """JSON has no non-finite numbers, so those are the strings "nan", "inf" and "-inf"."""
    values = [value if isfinite(value) else str(value) for value in np.ravel(array).tolist()]
    return {"shape": np.shape(array), "values": values}


def _parse_sequence(
    line: _Line, frame_lines: Mapping[tuple[str, Any, str], _Line]
) -> SequenceScores:
    objects = []
    for object_line in line["objects"]:
        group = object_line.get("group", "")
        frame_line = frame_lines.get((line["sequence"], object_line["object"], group), {})
        frame_scores = frame_line.get("scores", {})
        objects.append(
            ObjectScores(
                id=object_line["object"],
                frame_count=object_line["frames"],
                scores=_parse_scores(object_line["scores"]),
                frames=tuple(frame_line.get("frames", ())),
                by_frame={key: np.array(values, float) for key, values in frame_scores.items()},
                proposal=object_line["proposal"],
                group=group,
            )
        )
    return SequenceScores(
        name=line["sequence"],
        scores=_parse_scores(line["scores"]),
        objects=tuple(objects),
        readings=line["readings"],
        notes=tuple(line["notes"]),
        key=line["key"],
        states={
            metric_id: {name: _parse_array(array) for name, array in state.items()}
            for metric_id, state in line.get("states", {}).items()
        },
    )


def _parse_scores(scores: Mapping[str, float | None]) -> dict[str, float]:
    return {key: nan if value is None else float(value) for key, value in scores.items()}


def _parse_array(encoded_array: _Line) -> FloatArray:
    return np.array(list(map(float, encoded_array["values"]))).reshape(encoded_array["shape"])


def _fill_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "protocol": Protocol.model_validate(settings["protocol"]).get_scoring_settings(),
        "penalties": Penalties.model_validate(settings["penalties"]).model_dump(),
    }
