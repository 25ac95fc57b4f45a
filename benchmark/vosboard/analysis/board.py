"""A dataset's entries and their records: the input of all tables and pages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from vosboard.config.dataset import Dataset
from vosboard.config.protocol import Protocol
from vosboard.config.submission import Reported, Submission
from vosboard.errors import VosboardError, format_truncated_list, require_known
from vosboard.metrics.base import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet
from vosboard.records.record import AnyRecord, Record, TotalsRecord
from vosboard.scoring.results import MethodScores

Kind = Literal["method", "fused", "reference"]
"""In the order of a table's sections. Only a `method` is ranked."""
Status = Literal["scored", "pending", "stale", "failed"]


@dataclass(frozen=True)
class Entry:
    id: str
    submission: Submission
    kind: Kind = "method"
    status: Status = "scored"
    note: str = ""
    """Why it has no score, or why its record wasn't verified against its masks."""
    record: AnyRecord | None = None
    """Without frame scores. It is set if and only if `status` is `scored`."""
    load_frames: Callable[[], MethodScores] | None = None
    """Reads the record with its frame scores, or is None if they are withheld. It is picklable."""
    has_duplicate_name: bool = False
    runs: tuple[MethodScores, ...] = ()
    """If the record is the mean of several runs, the scores of each."""
    has_shared_masks: bool = False
    """Whether its masks are in the maintainer's data directory, and not in the submission's."""

    @property
    def name(self) -> str:
        name = self.submission.name or self.id
        is_ambiguous = self.has_duplicate_name and name.casefold() != self.id.casefold()
        return f"{name} ({self.id})" if is_ambiguous else name

    @property
    def is_ranked(self) -> bool:
        return self.kind == "method" and self.status == "scored"

    @property
    def totals(self) -> Mapping[str, float] | None:
        """The dataset-wide scores, if the record holds nothing else."""
        return self.record.totals if isinstance(self.record, TotalsRecord) else None

    @property
    def scores(self) -> MethodScores:
        """The record's scores. They have no sequences if there are only `totals`, or no record."""
        if isinstance(self.record, Record):
            return replace(self.record.scores, method=self.id)
        return MethodScores(self.id, (), ())


@dataclass(frozen=True)
class Board:
    id: str
    dataset: Dataset
    """Its `publish` is the effective level, which a local preview raises."""
    protocol: Protocol
    entries: tuple[Entry, ...]
    """All scored entries have the same sequences, in the same order."""
    reported: Mapping[str, Submission] = field(default_factory=dict)
    """By id, the submissions whose `results[board.id].reported` is set."""
    frame_counts: Mapping[str, int] = field(default_factory=dict)
    """The number of scored frames by sequence, summed over objects."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By sequence."""
    errors: tuple[str, ...] = ()
    """The message for each invalid submission that may belong to this board."""
    metric_set: MetricSet = BUILTIN_METRICS

    @property
    def name(self) -> str:
        return self.dataset.name or self.id

    @property
    def names(self) -> dict[str, str]:
        """The name of every entered or quoted method, by id."""
        quoted = {method: submission.name or method for method, submission in self.reported.items()}
        return quoted | {entry.id: entry.name for entry in self.entries}

    @property
    def quotations(self) -> dict[str, Reported]:
        """The numbers that each submission in `reported` quotes for this board, by id."""
        return {
            method: quotation
            for method, submission in self.reported.items()
            if (quotation := submission.results[self.id].reported)
        }

    @property
    def ranking_metric(self) -> Metric:
        return self.metric_set.find(self.dataset.rank_by, f"{self.id}, rank_by")

    @property
    def column_ids(self) -> list[str]:
        """The ids of the metrics shown by default, the ranking metric among them."""
        location = f"{self.id}, columns"
        ids = [self.metric_set.find(name, location).id for name in self.dataset.columns]
        ranking_id = self.ranking_metric.id
        return list(dict.fromkeys(ids if ranking_id in ids else [ranking_id, *ids]))

    @property
    def has_only_totals(self) -> bool:
        return any(entry.totals is not None for entry in self.entries)

    @property
    def is_quoted_only(self) -> bool:
        return bool(self.reported) and not self.entries

    def require_sequence_scores(self) -> None:
        """Raise an error if the records hold only totals."""
        if self.has_only_totals:
            raise VosboardError(
                f"{self.id} publishes only each entry's totals, and this needs its scores by "
                "sequence. `vosboard run` computes them, on a machine that has the truth.",
                code="totals_only",
            )

    def describe_missing_scores(self, entries: Iterable[Entry], metric: Metric) -> str:
        """Return a sentence on those of `entries` whose record predates `metric`, or else ""."""
        required_versions = {
            (metric_id, self.metric_set[metric_id].version)
            for metric_id in self.metric_set.get_stored_ids([metric.id])
        }
        outdated_ids = [
            entry.id
            for entry in entries
            if entry.record
            and not required_versions <= entry.record.provenance.metric_versions.items()
        ]
        if not outdated_ids:
            return ""
        return (
            f"The records of {format_truncated_list(outdated_ids)} lack the current '{metric.id}'. "
            "`vosboard run` computes it, on a machine that has the truth."
        )

    def find_method_id(self, id_or_name: str, names: Mapping[str, str]) -> str:
        """Return the key of `names` that is `id_or_name`, or else the only one with that name."""
        matches = [key for key, name in names.items() if name.casefold() == id_or_name.casefold()]
        if id_or_name not in names and len(matches) == 1:
            return matches[0]
        require_known("method", id_or_name, names, self.id)
        return id_or_name

    def find_entry(self, id_or_name: str) -> Entry:
        entries = {entry.id: entry for entry in self.entries}
        names = {entry.id: entry.name for entry in self.entries}
        return entries[self.find_method_id(id_or_name, names)]
