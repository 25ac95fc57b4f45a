"""Loads a paper.yaml, validates it, and assembles its table.

A row's cells come from its masks, its record or a quotation.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from vosboard.analysis.leaderboard import RankedBoard
from vosboard.analysis.matrices import ScoreMatrices, nan_to_none
from vosboard.analysis.reported_scores import get_quoted_totals, require_in_range
from vosboard.analysis.series import average_runs
from vosboard.analysis.statistics import compute_sample_sd
from vosboard.analysis.tables import Column, PaperTable, Row, create_columns
from vosboard.cache import Cache
from vosboard.config.dataset import resolve_data_path
from vosboard.config.paper import EVERY_COLUMN, Paper, PaperColumn, PaperRow
from vosboard.config.yaml_io import load_yaml
from vosboard.datasets.predictions import Prediction, find_runs
from vosboard.errors import VosboardError, format_count, require_known
from vosboard.formatting.readings import describe_notes
from vosboard.metrics.base import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet
from vosboard.metrics.series import compute_mean
from vosboard.parallel import Pool
from vosboard.scoring.plan import create_plan
from vosboard.scoring.results import MethodScores
from vosboard.workspace.context import BoardContext
from vosboard.workspace.manifests import require_board_truth
from vosboard.workspace.predictions import resolve_predictions
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.score_cache import score_with_cache
from vosboard.workspace.status import load_board
from vosboard.workspace.submissions import load_submission, load_submissions
from vosboard.workspace.workspace import PRESETS, YAML_SUFFIXES, Workspace

_CELL_COLUMNS = (
    *create_columns("index", "name", "dataset", "metric"),
    Column("value", dtype="float"),
    Column("sd", dtype="float"),
    Column("runs", dtype="Int64"),
    Column("source"),
)
_EMPTY_CELL: Row = {"value": None, "sd": None, "runs": 0, "source": None}

type _Cells = dict[str, Row]
"""One method's `value`, `sd`, `runs` and `source` on one dataset, by metric id."""


def load_paper_table(path: Path, workspace: Workspace, pool: Pool) -> PaperTable:
    """Return the table that the YAML file at `path` describes. Validation precedes all scoring."""
    config = load_yaml(path, Paper)
    # The preset submissions are available in any workspace.
    workspaces_by_submission = {
        directory.name: owner
        for owner in (Workspace(PRESETS, workspace.data_dir), workspace)
        for directory in owner.submissions_directory.glob("[!.]*")
        if directory.is_dir()
    }
    datasets = [
        _PaperDataset(
            column, path, f"{path}: columns.{index}", workspace, pool, workspaces_by_submission
        )
        for index, column in enumerate(config.columns)
    ]
    names = [dataset.name for dataset in datasets]
    if duplicate := next((name for name in names if names.count(name) > 1), None):
        raise VosboardError(
            f"{path}: two columns are called '{duplicate}'. Give each a distinct `name`.",
            code="duplicate_column",
        )
    metric_sets = dict.fromkeys([*names, *workspace.list_configs("datasets")], BUILTIN_METRICS)
    metric_sets |= {key: dataset.metric_set for dataset in datasets for key in dataset.keys}
    rows = tuple(
        _resolve_row(
            row, f"{path}: rows.{index}", path.parent, metric_sets, workspaces_by_submission
        )
        for index, row in enumerate(config.rows)
    )
    runs = [
        [dataset.find_runs(row, index) for index, row in enumerate(rows)] for dataset in datasets
    ]
    for index, row in enumerate(rows):
        patterns = {pattern: None for dataset in datasets for pattern in dataset.get_patterns(row)}
        if patterns and not any(dataset_runs[index] for dataset_runs in runs):
            raise VosboardError(
                f"{path}: rows.{index}.masks: nothing matches {' or '.join(patterns)}. "
                f"Paths are relative to {path.parent.absolute()}.",
                code="not_found",
            )
    cells = [
        dataset.compute_cells(rows, item) for dataset, item in zip(datasets, runs, strict=True)
    ]
    return _create_table(config.model_copy(update={"rows": rows}), datasets, cells)


def _resolve_row(
    row: PaperRow,
    location: str,
    directory: Path,
    metric_sets: Mapping[str, MetricSet],
    workspaces_by_submission: Mapping[str, Workspace],
) -> PaperRow:
    """Validate `row`, and return it with its name and with ids for the metrics that it quotes.

    `metric_sets` has a key for each name by which a row may refer to a column.
    """
    for key, names in ("masks", row.masks.keys() - {EVERY_COLUMN}), ("quoted", row.quoted.keys()):
        for name in sorted(names):
            require_known("column", name, metric_sets, f"{location}.{key}")
    for heading in row.extra.keys() & {"group", *(column.key for column in _CELL_COLUMNS)}:
        raise VosboardError(
            f"{location}.extra: the table uses '{heading}' itself. Rename the column.",
            code="reserved_column",
        )
    quoted: dict[str, dict[str, float]] = {}
    for name, scores in row.quoted.items():
        for key, value in scores.items():
            metric_set, quoted_location = metric_sets[name], f"{location}.quoted.{name}"
            if ":" in key:
                metric_set, [key] = metric_set.resolve([key], directory)
            metric = metric_set.find(key, quoted_location)
            if value is not None:
                require_in_range(value, metric, quoted_location)
                quoted.setdefault(name, {})[metric.id] = value
    title = row.name
    if row.submission:
        require_known("submission", row.submission, workspaces_by_submission, location)
        submission = load_submission(workspaces_by_submission[row.submission], row.submission)
        title = title or submission.name or row.submission
    return row.model_copy(update={"name": title, "quoted": quoted})


def _create_table(
    config: Paper, datasets: Sequence[_PaperDataset], cells: Sequence[Sequence[_Cells]]
) -> PaperTable:
    """Return the table in long form. `cells` is indexed by dataset, and then by row."""
    group_keys = ["group"] if any(row.group for row in config.rows) else []
    extra_keys = list({key: None for row in config.rows for key in row.extra})
    rows = [
        {"name": row.name, "dataset": dataset.name, "metric": metric.id}
        | dataset_cells[index].get(metric.id, _EMPTY_CELL)
        | dict.fromkeys(group_keys, row.group)
        | {key: row.extra.get(key) for key in extra_keys}
        for index, row in enumerate(config.rows)
        for dataset, dataset_cells in zip(datasets, cells, strict=True)
        for metric in dataset.metrics
    ]
    notes = [warning for dataset in datasets for warning in dataset.warnings]
    scored_count = sum(dataset.scored_count for dataset in datasets)
    cached_count = sum(dataset.cached_count for dataset in datasets)
    if scored_count or cached_count:
        notes.append(f"Scored {format_count(scored_count, 'run')}; {cached_count} from the cache.")
    return PaperTable(
        [*_CELL_COLUMNS, *create_columns("value", *group_keys, *extra_keys)],
        rows,
        "paper",
        notes,
        config=config,
        score_columns=[
            (dataset.title, metric) for dataset in datasets for metric in dataset.metrics
        ],
        footer=[note for dataset in datasets for note in dataset.footer],
    )


class _PaperDataset:
    """An item of `columns` in the paper.yaml at `path`. Errors name it as `location`."""

    def __init__(
        self,
        config: PaperColumn,
        path: Path,
        location: str,
        workspace: Workspace,
        pool: Pool,
        workspaces_by_submission: Mapping[str, Workspace],
    ) -> None:
        directory, dataset_ids = path.parent, workspace.list_configs("datasets")
        target: str | Path = config.dataset or ""
        if target not in dataset_ids:
            target = resolve_data_path(directory, config.dataset or config.truth or "")
            if config.dataset and not target.exists():
                require_known("dataset", config.dataset, dataset_ids, location)
        protocol = config.protocol
        if protocol and protocol.endswith(YAML_SUFFIXES):
            protocol = str(resolve_data_path(directory, protocol))
        overrides = DatasetOverrides(
            protocol, config.split, config.sequences or None, config.reading
        )
        try:
            dataset = resolve_dataset(workspace, target, overrides, pool=pool)
        except VosboardError as error:
            raise error.add_location(location) from error
        # Records and quoted submissions belong only in a column that is scored as the board is.
        self._is_board = (
            target in dataset_ids
            and not config.sequences
            and dataset.config == resolve_dataset(workspace, target).config
        )
        if config.dataset and config.truth:
            changes = {
                "truth": str(resolve_data_path(directory, config.truth).absolute()),
                "synthetic": {},
            }
            dataset = replace(dataset, config=dataset.config.model_copy(update=changes))
        self.metric_set, metric_ids = dataset.metric_set.resolve(
            config.metrics or [dataset.config.rank_by], directory, location=f"{location}.metrics"
        )
        self.name = config.name or dataset.id
        self.keys = [self.name, dataset.id] if self._is_board else [self.name]
        """The names by which a row may refer to this dataset."""
        self.warnings: list[str] = []
        self.footer: list[str] = []
        """Notes that are part of the output."""
        self.scored_count = self.cached_count = 0
        self.title = config.title or config.name or dataset.config.name or dataset.id
        self.metrics = [self.metric_set[key] for key in metric_ids]
        self._directory, self._workspaces_by_submission = directory, workspaces_by_submission
        self._cache = Cache(directory / ".vosboard")
        dataset = replace(dataset, metric_set=self.metric_set)
        self._context = BoardContext(workspace, dataset, pool, writable_cache=self._cache)
        self._get_board = cache(self._load_board)

    def get_patterns(self, row: PaperRow) -> list[str]:
        """Return the path patterns of the masks of `row` on this dataset."""
        paths = next((row.masks[key] for key in (*self.keys, EVERY_COLUMN) if key in row.masks), ())
        return [path.replace("\\", "/").replace(EVERY_COLUMN, self.name) for path in paths]

    def find_runs(self, row: PaperRow, row_index: int) -> list[Prediction]:
        """Return the masks of `row` on this dataset, under names that are unique in the table."""
        matches = {
            pattern: find_runs(pattern, self._directory) for pattern in self.get_patterns(row)
        }
        for pattern in (pattern for pattern, paths in matches.items() if not paths):
            if any(matches.values()):
                raise VosboardError(
                    f"{row.name} lists a run for {self.name} at {pattern}, but nothing is there. "
                    f"Correct the path, which is relative to {self._directory.absolute()}, or "
                    "remove it.",
                    code="not_found",
                )
            self.warnings.append(f"{row.name} has no masks for {self.name} at {pattern}.")
        paths = {
            f"{path} (row {row_index + 1})": path for item in matches.values() for path in item
        }
        return (
            resolve_predictions(paths, self._context.workspace, None, row.reading) if paths else []
        )

    def compute_cells(
        self, rows: Sequence[PaperRow], runs: Sequence[Sequence[Prediction]]
    ) -> list[_Cells]:
        """Score each row's `runs`, and take the other rows' cells from records and quotations."""
        boards = {
            self._workspaces_by_submission[row.submission]: board
            for row in rows
            if row.submission and (board := self._find_board(row))
            if row.submission in board.matrices.method_ids
        }
        scores = iter(self._score([run for row_runs in runs for run in row_runs], boards))
        runs_by_method = {
            f"row {index}": list(islice(scores, len(row_runs)))
            for index, row_runs in enumerate(runs)
            if row_runs
        }
        matrices = self._create_matrices(boards, runs_by_method)
        cells = []
        for index, row in enumerate(rows):
            if row_scores := runs_by_method.get(f"row {index}"):
                self.warnings += self._check_runs(row, row_scores)
                cells.append(_compute_measured_cells(matrices, f"row {index}", self.metrics))
            else:
                cells.append(self._get_stored_cells(row, matrices))
        method_count = format_count(int(matrices.is_ranked.sum()), "method")
        self.footer = [
            f"{metric.label} on {self.title} is normalised among {method_count}."
            for metric in self.metrics
            if matrices.is_relative(metric.id)
        ]
        return cells

    def _score(
        self, predictions: Sequence[Prediction], boards: Mapping[Workspace, RankedBoard]
    ) -> list[MethodScores]:
        if not predictions:
            return []
        if not all(metric.stored for metric in self.metrics):
            for ranked_board in boards.values():
                ranked_board.board.require_sequence_scores()
        if boards:
            require_board_truth(self._context)
        dataset, pool = self._context.dataset, self._context.pool
        plan = create_plan(dataset, [metric.id for metric in self.metrics])
        result = score_with_cache(dataset, predictions, plan, pool, self._cache)
        self.scored_count, self.cached_count = result.scored_count, result.cached_count
        return result.scores

    def _create_matrices(
        self, boards: Mapping[Workspace, RankedBoard], runs: Mapping[str, Sequence[MethodScores]]
    ) -> ScoreMatrices:
        """Join `runs` with every scored entry of `boards`, since derived metrics depend on all."""
        entries = {
            entry.id: entry
            for workspace, ranked_board in boards.items()
            if not ranked_board.board.has_only_totals
            for entry in ranked_board.scored_entries
            if self._workspaces_by_submission.get(entry.id, workspace) == workspace
        }
        return ScoreMatrices(
            [
                *(entry.scores for entry in entries.values()),
                *map(average_runs, runs, runs.values(), strict=True),
            ],
            self.metric_set,
            self._context.dataset.config.cp_weights,
            {*(entry.id for entry in entries.values() if entry.is_ranked), *runs},
            runs=runs,
        )

    def _check_runs(self, row: PaperRow, runs: Sequence[MethodScores]) -> Iterator[str]:
        """Yield warnings about the `runs` of `row`."""
        yield from (note for run in runs for note in describe_notes(run))
        # With `runs/seed*/{dataset}`, each match of `runs/seed*` should have this dataset.
        parents = (
            path.rpartition(f"/{EVERY_COLUMN}")[0] for path in row.masks.get(EVERY_COLUMN, ())
        )
        if len(runs) < sum(len(find_runs(parent, self._directory)) for parent in parents if parent):
            yield f"{row.name} has only {format_count(len(runs), 'run')} on {self.name}."
        if len({tuple(map(float.hex, run.scores.values())) for run in runs}) < len(runs):
            yield f"Two runs of {row.name} score exactly the same on {self.name}. Is one a copy?"

    def _get_stored_cells(self, row: PaperRow, matrices: ScoreMatrices) -> _Cells:
        """Return the cells of a row without masks: from its record, or else from quotations."""
        scores = next((row.quoted[key] for key in self.keys if key in row.quoted), {})
        cells = _create_quoted_cells(scores, row.source)
        if not (row.submission and (ranked_board := self._find_board(row))):
            if row.submission and not self.get_patterns(row) and self.name not in row.quoted:
                self.warnings.append(
                    f"{row.name} has no number for {self.name}, which isn't scored as a board is."
                )
            return cells
        board = ranked_board.board
        if row.submission in ranked_board.matrices.method_ids:
            ranked_board.matrices.require_metrics([metric.id for metric in self.metrics])
            matrices = ranked_board.matrices if board.has_only_totals else matrices
            return _compute_measured_cells(matrices, row.submission, self.metrics)
        if quotation := board.quotations.get(row.submission):
            cells = (
                _create_quoted_cells(get_quoted_totals(board, row.submission), quotation.source)
                | cells
            )
        for entry in board.entries:
            if entry.id == row.submission and not cells:
                raise VosboardError(
                    f"'{entry.id}' has no score on {board.id}: it is {entry.status}. {entry.note} "
                    "Score it with `vosboard run`, or give the row its `masks`.",
                    code="entry_not_scored",
                )
        return cells

    def _find_board(self, row: PaperRow) -> RankedBoard | None:
        """Return this dataset's board in the workspace that has the submission of `row`."""
        if row.submission and self._is_board:
            return self._get_board(self._workspaces_by_submission[row.submission])
        return None

    def _load_board(self, workspace: Workspace) -> RankedBoard:
        pool = self._context.pool
        dataset = resolve_dataset(workspace, self._context.dataset.id, pool=pool)
        return RankedBoard(
            load_board(BoardContext(workspace, dataset, pool), load_submissions(workspace))
        )


def _compute_measured_cells(
    matrices: ScoreMatrices, method: str, metrics: Sequence[Metric]
) -> _Cells:
    """Return the mean and the standard deviation of the runs of `method`."""
    run_scores = {metric.id: matrices.compute_run_scores(method, metric.id) for metric in metrics}
    return {
        key: _EMPTY_CELL
        | {"value": nan_to_none(compute_mean(scores)), "runs": len(scores)}
        | {"sd": nan_to_none(compute_sample_sd(scores))}
        for key, scores in run_scores.items()
    }


def _create_quoted_cells(scores: Mapping[str, float | None], source: str | None) -> _Cells:
    return {
        key: {"value": nan_to_none(value), "sd": None, "runs": None, "source": source}
        for key, value in scores.items()
        if value is not None
    }
