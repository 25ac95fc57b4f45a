"""The steps of `run` and `build` on a workspace: score, publish, render. Callers hold its lock."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from vosboard.analysis.board import Board
from vosboard.cache import Cache
from vosboard.config.submission import Submission
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError, format_truncated_list
from vosboard.hashing import compute_digest, compute_file_digest, compute_package_digest
from vosboard.output_directory import SiteCleanup, compute_output_digest, replace_directory
from vosboard.parallel import Pool
from vosboard.workspace.board_run import BoardReport, BoardRun
from vosboard.workspace.context import BoardContext, Detail
from vosboard.workspace.git import find_repository, ignore_private_path, list_ignored_files
from vosboard.workspace.manifests import publish_manifest
from vosboard.workspace.previews import (
    create_lazy_previews,
    list_cached_previews,
    update_cached_previews,
)
from vosboard.workspace.publishing import load_public_board, publish_board
from vosboard.workspace.redaction import redact_board
from vosboard.workspace.status import (
    catch_input_error,
    is_quoted_only,
    list_entries,
    load_board,
)
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import Workspace

if TYPE_CHECKING:
    from vosboard.viewer.server import Server


@dataclass
class Report:
    """What a command did in a workspace."""

    boards: list[BoardReport] = field(default_factory=list)
    errors: list[VosboardError] = field(default_factory=list)
    """Errors that belong to no single entry of a board, such as an invalid submission.yaml."""
    notes: list[str] = field(default_factory=list)
    site: Path | None = None

    @property
    def ok(self) -> bool:
        return not self.errors and not any(board.failed or board.error for board in self.boards)


class WorkspaceRunner:
    """One command's work on a workspace's boards, and its report."""

    def __init__(self, workspace: Workspace, pool: Pool, dataset_ids: Sequence[str] = ()) -> None:
        """Open these boards, or by default every dataset that is listed or has a submission."""
        self.workspace, self.pool, self._has_all_boards = workspace, pool, not dataset_ids
        self.submissions = load_submissions(workspace)
        self.report = Report(errors=list(self.submissions.errors.values()))
        all_ids = [*workspace.leaderboard_config.boards, *self.submissions.list_dataset_ids()]
        self.contexts = {
            dataset_id: BoardContext.open_for_writing(workspace, dataset_id, pool)
            for dataset_id in dict.fromkeys(dataset_ids or all_ids)
        }
        self._require_distinct_metric_ids()

    def run(self, *, everything: bool = False) -> None:
        """Score what has changed, and commit as much of it as each board publishes.

        With `everything`, frame scores and previews are cached even where they aren't published.
        """
        for context in self.contexts.values():
            self.ignore_private_truth(context)
            run = self.score_board(context, Detail.FRAMES if everything else Detail.OBJECTS)
            self.commit_board(context, run)
            if run and (everything or context.dataset.config.publishes("pictures")):
                self.render_previews(run)
        self._publish_former_boards()
        self.note_ignored_records()

    def run_privately(self, dataset_ids: Sequence[str], *, with_previews: bool) -> None:
        """Cache every frame score of these boards, and change no committed file."""
        for dataset_id in dataset_ids:
            if run := self.score_board(self.contexts[dataset_id], Detail.FRAMES):
                run.save_failures(is_committed=False)
                if with_previews:
                    self.render_previews(run)

    def build(self, output_directory: Path | None, *, run: bool, everything: bool) -> None:
        """Render the site. Even without `run`, committed files are first redacted."""
        if everything and output_directory:
            raise VosboardError(
                "A site that shows everything reveals the truth, so it takes no `out`.",
                code="conflicting_options",
            )
        if everything:
            self.run_privately(list(self.contexts) if run else [], with_previews=True)
            output_directory = self.workspace.private_directory / "site"
        elif run:
            self.run()
        else:
            for context in self.contexts.values():
                self._publish_board(context, None)
            self._publish_former_boards()
        self._render_site(output_directory or self.workspace.site_directory, everything)

    def score_board(
        self,
        context: BoardContext,
        min_detail: Detail,
        staged: Prediction | None = None,
    ) -> BoardRun | None:
        """Score a board into the cache. Returns None if its truth is unavailable or invalid."""
        dataset, entries = context.dataset, list_entries(context, self.submissions)
        if is_quoted_only(context, self.submissions):
            return None
        self.report.boards.append(report := BoardReport(dataset.id))
        if not dataset.is_available:
            report.not_scored = {entry.id: dataset.unavailable_message for entry in entries}
            return None

        def handle_truth_error(error: VosboardError) -> None:
            if error.code == "prompts_only":
                report.not_scored = {entry.id: str(error) for entry in entries}
            else:
                report.error = error

        with catch_input_error(handle_truth_error):
            run = BoardRun(context, self.submissions, report, staged)
            run.score_entries(min_detail)
            return run
        return None

    def add_submission(self, method: str, submission: Submission) -> None:
        """Treat `submission` as the content of a submission.yaml that is not written yet."""
        self.submissions.valid = dict(
            sorted((self.submissions.valid | {method: submission}).items())
        )
        if error := self.submissions.errors.pop(method, None):  # Its directory had only masks.
            self.report.errors.remove(error)
            del self.submissions.mentioned_dataset_ids[method]

    def ignore_private_truth(self, context: BoardContext) -> None:
        """Add a board's truth to .gitignore, unless it is published or Git wouldn't stage it."""
        root, dataset = self.workspace.root, context.dataset
        if (
            not (dataset.config.synthetic or dataset.config.publishes("pictures"))
            and dataset.is_available
            and find_repository(root)
            and ignore_private_path(root, dataset.truth_root)
        ):
            self.report.notes.append(f"{dataset.truth_root} was added to .gitignore. Commit that.")

    def commit_board(self, context: BoardContext, run: BoardRun | None) -> None:
        """Write a board's committed files, from `run` if it has been scored."""
        if run:
            publish_manifest(context, run.manifest)
            run.save_failures(is_committed=context.dataset.config.publishes("totals"))
        self._publish_board(context, run)
        if run and any(entry.id in run.current_records for entry in run.previous_entries):
            from vosboard.analysis.leaderboard import find_rank_changes  # It imports pandas.

            new = load_board(context, self.submissions)
            old = replace(new, entries=run.previous_entries)
            if old.has_only_totals or new.has_only_totals:
                old, new = redact_board(old), redact_board(new)
            run.report.moves = find_rank_changes(old, new)

    def render_previews(self, run: BoardRun) -> None:
        def handle_error(error: VosboardError) -> None:
            run.report.error = error

        with catch_input_error(handle_error):
            update_cached_previews(run)

    def note_ignored_records(self) -> None:
        manifests = [self.workspace.get_manifest_paths(key).committed for key in self.contexts]
        self.note_ignored_files(self.workspace.results_directory, *manifests)

    def note_ignored_files(self, *paths: Path) -> None:
        """Add a note if the repository's ignore rules exclude files under `paths` from commits."""
        if names := list_ignored_files(self.workspace.root, paths):
            self.report.notes.append(
                f"Git ignores {format_truncated_list(names, 3)}, which a clone needs. Commit such "
                "files with `git add -f`, or remove the rule that `git check-ignore -v FILE` shows."
            )

    def load_public_boards(self) -> list[Board]:
        contexts = self.contexts.values()
        hidden_ids = {
            context.dataset.id for context in contexts if context.dataset.config.publish == "none"
        }
        return [
            load_public_board(context, self.submissions, hidden_ids)
            for context in contexts
            if context.dataset.id not in hidden_ids
        ]

    def load_unredacted_boards(self) -> list[Board]:
        """Return the boards with all that this machine has, as if they published everything."""
        return [
            replace(
                load_board(context, self.submissions),
                dataset=context.dataset.config.model_copy(update={"publish": "pictures"}),
            )
            for context in self.contexts.values()
        ]

    def get_figure_cache(self, *, everything: bool) -> Cache:
        """Each of the two sites has a cache, since rendering prunes all unused figures."""
        cache = Cache(self.workspace.private_directory.absolute())
        return cache.get_subcache("unredacted") if everything else cache

    def _render_site(self, output_directory: Path, everything: bool) -> None:
        """Write the site, unless `output_directory` has an intact one with the same inputs."""
        boards = self.load_unredacted_boards() if everything else self.load_public_boards()
        config, board_ids = self.workspace.leaderboard_config, {board.id for board in boards}
        listed_ids = tuple(filter(board_ids.__contains__, config.boards))
        config = config.model_copy(update={"boards": listed_ids})
        previews = {
            key: directory
            for board in boards
            for key, directory in list_cached_previews(self.contexts[board.id], board).items()
        }
        self.report.site = output_directory
        input_digest = compute_digest(
            compute_package_digest(),
            config,
            [(key, str(directory)) for key, directory in previews.items()],
            [_compute_board_digest(self.contexts[board.id], board) for board in boards],
        )

        def compute_build_digest() -> bytes:
            return (input_digest + compute_output_digest(output_directory, "build")).encode()

        cache = Cache(self.workspace.private_directory)
        key = f"sites/{compute_digest(str(output_directory.resolve()))[:16]}"
        if cache.read_bytes(key) == compute_build_digest():
            return
        from vosboard.site.build import render_site

        figure_cache = self.get_figure_cache(everything=everything)
        cleanup = SiteCleanup("boards/")
        with replace_directory(output_directory, "build", site_cleanup=cleanup) as directory:
            render_site(
                config,
                boards,
                directory,
                previews=previews,
                cache=figure_cache,
                pool=self.pool,
            )
        if orphaned_files := cleanup.orphaned_files:
            message = (
                f"{output_directory} still has {format_truncated_list(orphaned_files)}, in "
                "directories that the site no longer has. vosboard didn't write that, but it may "
                "show what was withdrawn. Delete it."
            )
            self.report.errors.append(VosboardError(message, code="orphaned_site_files"))
        else:
            cache.write_bytes(key, compute_build_digest())

    def _publish_board(self, context: BoardContext, run: BoardRun | None) -> None:
        notes, errors = publish_board(context, self.submissions, run.current_records if run else {})
        self.report.notes += [f"{context.dataset.id}: {note}" for note in notes]
        self.report.errors += errors
        entry_ids = {entry.id for entry in list_entries(context, self.submissions)}
        orphan_ids = {*context.list_committed_methods()} - entry_ids - {*self.submissions.errors}
        self._note_orphan_records(list(map(context.get_committed_path, sorted(orphan_ids))))

    def _publish_former_boards(self) -> None:
        """Publish or report the committed files of datasets that are no longer boards."""
        workspace = self.workspace
        for dataset_id in workspace.list_committed_boards() if self._has_all_boards else ():
            if dataset_id not in workspace.list_configs("datasets"):
                self._note_orphan_records(
                    sorted((workspace.results_directory / dataset_id).glob("*"))
                )
            elif dataset_id not in self.contexts:
                with catch_input_error(self.report.errors.append):
                    context = BoardContext.open_for_writing(workspace, dataset_id, self.pool)
                    self._publish_board(context, None)

    def _note_orphan_records(self, paths: list[Path]) -> None:
        if paths:
            self.report.notes.append(
                f"No entry belongs to {format_truncated_list(paths, 20)}. If it was removed or "
                "renamed, delete its record too."
            )

    def _require_distinct_metric_ids(self) -> None:
        """The site describes each metric id once, so boards must agree on its definition."""
        names_by_id: dict[str, str] = {}
        for context in self.contexts.values():
            for name, metric_id in context.dataset.custom_metric_ids.items():
                if names_by_id.setdefault(metric_id, name) != name:
                    raise VosboardError(
                        f"The metrics {names_by_id[metric_id]} and {name} both have the id "
                        f"'{metric_id}'. Rename one.",
                        code="duplicate_metric_id",
                    )


def serve_everything(server: Server, workspace: Workspace, pool: Pool, *, run: bool) -> Report:
    """Start `server` on the unredacted site, rendering previews and figures on request.

    This takes the workspace's lock itself, and changes no committed file.
    """
    from vosboard.site.build import render_site
    from vosboard.site.figures import FIGURE_FORMATS

    site_directory = server.create_temporary_directory()
    with workspace.acquire_lock():
        runner = WorkspaceRunner(workspace, pool)
        boards = runner.load_unredacted_boards()
        # Loading has verified the records. A run would also generate synthetic data, too early.
        incomplete_ids = [
            board.id for board in boards if not all(entry.load_frames for entry in board.entries)
        ]
        if run and incomplete_ids:
            runner.run_privately(incomplete_ids, with_previews=False)
            boards = runner.load_unredacted_boards()
        preview_paths = {
            (board.id, *key): server.add_preview(preview)
            for board in boards
            for key, preview in create_lazy_previews(
                runner.contexts[board.id], runner.submissions, board
            ).items()
        }
        render_figures = render_site(
            workspace.leaderboard_config,
            boards,
            site_directory,
            previews=preview_paths,
            cache=runner.get_figure_cache(everything=True),
            pool=pool,
            defer_figures=True,
        )
    render_figures_once = functools.cache(
        functools.partial(render_figures, site_directory, Pool(jobs=1))
    )
    figures_lock = Lock()

    def render_missing_file(path: str) -> None:
        if path.rpartition(".")[2] in FIGURE_FORMATS:
            with figures_lock:
                render_figures_once()

    server.start(site_directory, render_missing_file)
    return runner.report


def _compute_board_digest(context: BoardContext, board: Board) -> str:
    """Return a digest of everything that the site shows of `board`."""
    entries = [
        (
            (entry.id, entry.submission, entry.kind, entry.status, entry.note),
            (entry.has_shared_masks, bool(entry.load_frames)),
            entry.totals,
            [
                os.path.isfile(path) and os.access(path, os.R_OK) and compute_file_digest(path)
                for path in (
                    context.get_committed_path(entry.id),
                    context.get_cached_path(entry.id),
                )
            ],
        )
        for entry in board.entries
    ]
    return compute_digest(
        (board.id, board.dataset, board.protocol, context.metric_versions),
        (entries, board.reported, board.frame_counts, board.attributes),
    )
