"""Loads a board for `table` and `compare`, together with predictions that are not submitted."""

from collections.abc import Sequence
from dataclasses import replace

from vosboard.analysis.board import Board, Entry
from vosboard.analysis.series import average_runs
from vosboard.config.reading import MaskReading
from vosboard.config.submission import Submission
from vosboard.metrics.catalog import MetricLike
from vosboard.parallel import Pool
from vosboard.records.record import Record
from vosboard.scoring.results import MethodScores
from vosboard.workspace.context import BoardContext
from vosboard.workspace.manifests import require_board_truth
from vosboard.workspace.predictions import Predictions, resolve_runs
from vosboard.workspace.redaction import redact_board
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.status import load_board
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import PathLike, Workspace


class BoardQuery:
    """The board of the dataset `name`. The methods extend `board`, and write nothing."""

    def __init__(
        self,
        workspace: Workspace,
        pool: Pool,
        name: PathLike,
        overrides: DatasetOverrides,
        reading: MaskReading,
    ) -> None:
        dataset = resolve_dataset(workspace, name, overrides, pool=pool)
        self._context, self._reading = BoardContext(workspace, dataset, pool), reading
        if dataset.is_path or overrides != DatasetOverrides():  # No record was scored this way.
            self.board = Board(
                dataset.id, dataset.config, dataset.protocol, (), metric_set=dataset.metric_set
            )
        else:
            self.board = load_board(self._context, load_submissions(workspace))

    def resolve_metrics(self, metrics: MetricLike | Sequence[MetricLike] | None) -> list[str]:
        """Return the ids of `metrics`, and add the custom ones among them to the board's set."""
        metric_set, metric_ids = self.board.metric_set.resolve(
            metrics, column_ids=self.board.column_ids
        )
        self.board = replace(self.board, metric_set=metric_set)
        return metric_ids

    def resolve_metric(self, name: str | None) -> str | None:
        """Return the id of one metric, given as its id, its label or `module:name`."""
        if name and ":" in name:
            return self.resolve_metrics([name])[0]
        return name and self.board.metric_set.find(name).id

    def add_predictions(self, predictions: Predictions, metric_ids: Sequence[str]) -> list[str]:
        """Score `predictions`, add them to the board as entries, and return their ids.

        They get the ranking metric and `metric_ids`, or with none of those all of the board's.
        """
        # Reading a board alone doesn't need the scoring pipeline, which imports Numba.
        from vosboard.scoring.plan import create_plan
        from vosboard.scoring.runner import score_predictions

        board, context = self.board, self._context
        if context.has_derived_columns:
            board.require_sequence_scores()
        dataset = context.dataset
        if board.metric_set != dataset.metric_set:
            dataset = replace(dataset, metric_set=board.metric_set)
        runs = resolve_runs(predictions, context.workspace, dataset, self._reading)
        if any(entry.status in ("scored", "stale") for entry in board.entries):
            require_board_truth(context)
        is_subset = metric_ids and not board.has_only_totals
        plan = create_plan(dataset, [*metric_ids, dataset.config.rank_by] if is_subset else None)
        all_runs = [run for method_runs in runs.values() for run in method_runs]
        scores = {
            item.method: item for item in score_predictions(dataset, all_runs, plan, context.pool)
        }
        entries = tuple(
            self._create_entry(name, [scores[run.method] for run in method_runs])
            for name, method_runs in runs.items()
        )
        if board.has_only_totals:
            entries = redact_board(replace(board, entries=entries)).entries
        self.board = replace(board, entries=(*board.entries, *entries))
        return [entry.id for entry in entries]

    def resolve_methods(self, names: Sequence[str], metric_id: str) -> list[str]:
        """Return `names`, with each one that is not on the board scored and replaced by its id."""
        known_names = {name.casefold() for pair in self.board.names.items() for name in pair}
        paths = [name for name in names if name.casefold() not in known_names]
        ids = (
            dict(zip(paths, self.add_predictions(paths, [metric_id]), strict=True)) if paths else {}
        )
        return [ids.get(name, name) for name in names]

    def _create_entry(self, name: str, runs: Sequence[MethodScores]) -> Entry:
        method = f"{name} (new)" if name in self.board.names else name
        scores = average_runs(method, runs)
        versions = {metric_id: scores.metric_set[metric_id].version for metric_id in scores.metrics}
        provenance = replace(self._context.create_provenance("", "", ""), metric_versions=versions)
        return Entry(
            method,
            Submission(),
            record=Record(provenance, scores, has_frames=True),
            load_frames=lambda: scores,
            runs=tuple(runs) if len(runs) > 1 else (),
        )
