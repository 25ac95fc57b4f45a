"""One board's files in a workspace: its committed and cached records, and its failures."""

import json
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from vosboard.atomic import WriteError, write_atomically
from vosboard.cache import Cache
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError, require_known
from vosboard.parallel import Pool
from vosboard.records.fingerprints import compute_prediction_digest, compute_truth_files_digest
from vosboard.records.record import (
    AnyRecord,
    NewerFormatError,
    Provenance,
    Record,
    TotalsRecord,
    has_intact_frames,
    read_record,
    write_record,
)
from vosboard.version import __version__
from vosboard.workspace.resolver import resolve_dataset
from vosboard.workspace.workspace import Workspace

_MAX_CONTENT_DIGESTS = 2000


class Detail(IntEnum):
    """The finest scores that a record has."""

    TOTALS = 1
    OBJECTS = 2
    FRAMES = 3


@dataclass(frozen=True)
class StoredRecord:
    """A record's summary, and access to its frame scores."""

    record: AnyRecord
    path: Path | None = None
    """The file that has the frame scores. None if `record` itself is complete."""

    @cached_property
    def detail(self) -> Detail:
        if isinstance(self.record, TotalsRecord):
            return Detail.TOTALS
        has_frames = self.record.has_frames and (not self.path or has_intact_frames(self.path))
        return Detail.FRAMES if has_frames else Detail.OBJECTS

    def load_record(self) -> AnyRecord:
        """Return the record with all of its `detail`."""
        if isinstance(self.record, TotalsRecord) or not self.path:
            return self.record
        if self.detail < Detail.FRAMES:
            return Record(self.record.provenance, self.record.scores)
        return read_record(self.path, self.record.scores.metric_set, with_frames=True)


@dataclass(frozen=True)
class Failure:
    """Why an entry couldn't be scored. It expires when either digest changes.

    The field names are the keys of a committed file.
    """

    note: str
    entry_digest: str
    masks_digest: str | None


@dataclass
class BoardContext:
    """A dataset in its role as a board. It reads each record file at most once."""

    workspace: Workspace
    dataset: ResolvedDataset
    pool: Pool
    writable_cache: Cache | None = None
    """Where the truth's summary is stored. With None, it is read from `cache` but never written."""
    _records: dict[Path, StoredRecord | None] = field(default_factory=dict, init=False)

    @classmethod
    def open_for_writing(cls, workspace: Workspace, dataset_id: str, pool: Pool) -> Self:
        """Open a board for a caller that holds the workspace's lock."""
        require_known("dataset", dataset_id, workspace.list_configs("datasets"))
        dataset = resolve_dataset(workspace, dataset_id, pool=pool, keep_generated=True)
        return cls(workspace, dataset, pool, Cache(workspace.private_directory))

    @property
    def cache(self) -> Cache:
        return Cache(self.workspace.private_directory)

    @cached_property
    def metric_versions(self) -> dict[str, int]:
        """The metrics that the board's records have, which include the causes of lost J."""
        metric_set, ids = self.dataset.metric_set.resolve(
            [*self.dataset.default_metric_ids, "causes"]
        )
        return {key: metric_set[key].version for key in metric_set.get_stored_ids(ids)}

    @property
    def has_derived_columns(self) -> bool:
        """Whether a column, such as CP, is computed from the scores of all entries."""
        metric_set = self.dataset.metric_set
        return not all(metric_set[key].stored for key in self.dataset.config.displayed_metrics)

    @cached_property
    def truth_files_digest(self) -> str:
        return compute_truth_files_digest(self.dataset)

    def create_provenance(
        self,
        truth_digest: str,
        masks_digest: str,
        entry_digest: str,
        generator_digest: str | None = None,
    ) -> Provenance:
        """Return the provenance of a record with these digests and the board's settings."""
        return Provenance(
            dataset=self.dataset.id,
            tool_version=__version__,
            protocol=self.dataset.config.protocol,
            settings=self.dataset.scoring_settings,
            metric_versions=self.metric_versions,
            truth_digest=truth_digest,
            masks_digest=masks_digest,
            entry_digest=entry_digest,
            generator_digest=generator_digest,
        )

    @property
    def records_directory(self) -> Path:
        return self.workspace.results_directory / self.dataset.id

    def get_committed_path(self, method: str) -> Path:
        return self.records_directory / f"{method}.jsonl"

    def get_pack_key(self, method: str) -> str:
        """Return the cache key of an entry's scores, which start with its unredacted record."""
        return f"records/{self.dataset.id}/{method}.jsonl"

    def get_cached_path(self, method: str) -> Path:
        return self.cache.get_path(self.get_pack_key(method))

    def list_committed_methods(self) -> list[str]:
        return sorted(path.stem for path in self.records_directory.glob("[!.]*.jsonl"))

    def read_committed(self, method: str) -> StoredRecord | None:
        """Return the committed record, or None if it is missing or damaged."""
        return self._read_summary(self.get_committed_path(method))

    def read_cached(self, method: str) -> StoredRecord | None:
        """Return this machine's unredacted record, or None if it is missing or damaged."""
        with suppress(OSError):
            return self._read_summary(self.get_cached_path(method))
        return None

    def set_cached(self, method: str, stored: StoredRecord) -> None:
        """Update `read_cached` after a write. If that failed, `stored` is served from memory."""
        self._records[self.get_cached_path(method)] = stored
        if stored.path:
            del self._records[stored.path]

    def commit_record(self, method: str, record: AnyRecord | None) -> None:
        """Replace the committed record, or with None remove it."""
        path = self.get_committed_path(method)
        self._records.pop(path, None)
        if record:
            write_record(path, record)
        else:
            path.unlink(missing_ok=True)

    def read_failures(self, *, is_committed: bool) -> dict[str, Failure]:
        """Return the failures by entry: the committed ones, or those private to this machine."""
        with suppress(OSError, ValidationError):
            content = self._get_failures_path(is_committed).read_bytes()
            return TypeAdapter(dict[str, Failure]).validate_json(content)
        return {}

    def write_failures(self, failures: Mapping[str, Failure], *, is_committed: bool) -> None:
        content = {method: asdict(failures[method]) for method in sorted(failures)}
        path = self._get_failures_path(is_committed)
        with nullcontext() if is_committed else suppress(WriteError, OSError):
            if content:
                write_atomically(path, f"{json.dumps(content, indent=1)}\n".encode())
            else:
                path.unlink(missing_ok=True)

    def compute_masks_digest(self, prediction: Prediction) -> str:
        return compute_prediction_digest(prediction, self._content_digests)

    def save_content_digests(self) -> None:
        """Cache what `compute_masks_digest` has memoized, for later commands."""
        newest_digests = dict(list(self._content_digests.items())[-_MAX_CONTENT_DIGESTS:])
        self.cache.write_value(f"files/{self.dataset.id}.json", newest_digests, dict[str, str])

    @cached_property
    def _content_digests(self) -> dict[str, str]:
        return self.cache.read_value(f"files/{self.dataset.id}.json", dict[str, str]) or {}

    def _get_failures_path(self, is_committed: bool) -> Path:
        directory = (
            self.workspace.results_directory if is_committed else self.cache.get_path("records")
        )
        return directory / f"{self.dataset.id}.failed.json"

    def _read_summary(self, path: Path) -> StoredRecord | None:
        if path not in self._records:
            try:
                record = read_record(path, self.dataset.metric_set) if path.is_file() else None
            except NewerFormatError:
                raise
            except VosboardError:
                record = None
            self._records[path] = StoredRecord(record, path) if record else None
        return self._records[path]
