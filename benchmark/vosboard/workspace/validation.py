"""Validates masks, submissions, and the untrusted commits of pull requests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from vosboard.config.submission import Submission, SubmissionResult
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.model import Truth
from vosboard.datasets.predictions import Prediction
from vosboard.errors import MaskError, Problem, VosboardError, format_truncated_list, require_known
from vosboard.formatting.readings import describe_notes, describe_readings
from vosboard.parallel import Pool
from vosboard.scoring.runner import ValidationResult, check_prediction
from vosboard.workspace.context import BoardContext
from vosboard.workspace.git import extract_tree, list_git_items, run_git
from vosboard.workspace.manifests import attach_manifest
from vosboard.workspace.resolver import resolve_dataset
from vosboard.workspace.status import catch_input_error
from vosboard.workspace.submissions import (
    SUBMISSION_FILE,
    is_shared_output,
    load_submission,
    load_submissions,
    require_distinct_case,
    require_fusion_inputs,
    require_track,
    require_valid_method_id,
    resolve_submitted_masks,
)
from vosboard.workspace.workspace import PathLike, Workspace


def check_masks(context: BoardContext, prediction: Prediction) -> ValidationResult:
    """Return every problem of `prediction`, judged by the truth or else by the manifest."""
    dataset, truths = load_known_truths(context)
    return add_reading_summary(check_prediction(dataset, prediction, truths, context.pool))


def load_known_truths(context: BoardContext) -> tuple[ResolvedDataset, list[Truth]]:
    """Return `attach_manifest`'s dataset and its truths. A hidden board may have none."""
    try:
        dataset = attach_manifest(context)
    except VosboardError as error:
        if error.code != "truth_unavailable" or context.dataset.config.publishes("totals"):
            raise
        return context.dataset, []
    return dataset, dataset.known_truths


def add_reading_summary(result: ValidationResult) -> ValidationResult:
    """Fill in the `readings` and `notes` of `result` from its scores, and return it."""
    if result.scores:
        result.readings = list(describe_readings([result.scores]))
        result.notes += describe_notes(result.scores)
    return result


def find_submission_directory(workspace: Workspace, target: PathLike) -> Path | None:
    """Return the directory if `target` is a submission's id, directory or submission.yaml."""
    path = Path(target).expanduser()
    if not path.exists() and len(path.parts) == 1:
        directory = workspace.submissions_directory / path
        return directory if directory.is_dir() else None
    directory = path.parent if path.name == SUBMISSION_FILE else path
    if directory.name in ("", ".."):
        directory = Path(os.path.abspath(directory))
    return directory if (directory / SUBMISSION_FILE).exists() else None


def check_submission(
    workspace: Workspace, directory: Path, pool: Pool, only_dataset: ResolvedDataset | None = None
) -> ValidationResult:
    """Return every problem of the submission in `directory`, on `only_dataset` or on all of its."""
    method, location = directory.name, directory / SUBMISSION_FILE
    overlay, checked = replace(workspace, entries=directory.parent), ValidationResult()
    on_error = partial(_append_problems, checked)
    with catch_input_error(on_error):
        submission = load_submission(overlay, method)
        if only_dataset:
            require_known("dataset", only_dataset.id, submission.results, f"{location}: results")
        for dataset_id in [only_dataset.id] if only_dataset else submission.results:
            dataset = only_dataset or resolve_dataset(overlay, dataset_id, pool=pool)
            result = submission.results[dataset_id]
            with catch_input_error(on_error):
                if result.fusion:
                    submissions = load_submissions(workspace)
                    require_fusion_inputs(
                        result.fusion, submissions, dataset_id, f"{location}: inputs"
                    )
                elif result.has_masks:
                    fix_template = f"Write `supervision: {{}}` in {SUBMISSION_FILE}."
                    require_track(dataset, submission, fix_template)
            with catch_input_error(on_error):
                if result.masks:
                    prediction = resolve_submitted_masks(overlay, dataset_id, method, submission)
                    board_result = check_masks(BoardContext(overlay, dataset, pool), prediction)
                    checked += board_result
                    checked.scores, checked.readings = board_result.scores, board_result.readings
                    checked.notes += board_result.notes
    return checked


def check_commit(
    workspace: Workspace, commit: str, pool: Pool, *, allow_update: bool
) -> tuple[str, list[str]]:
    """Validate `commit` against the checked-out configs, which are the maintainer's.

    Returns the id of its submission and any notes. Problems are raised.
    """
    arguments = "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}"
    revision = run_git(workspace.root, *arguments).decode().strip()
    prefix = _get_changed_submission(workspace, revision)
    method = Path(prefix).name
    require_valid_method_id(method)
    require_distinct_case(workspace, method)
    existing_ids = {path.name.lower() for path in workspace.submissions_directory.glob("*")}
    existing_ids |= {path.stem.lower() for path in workspace.results_directory.glob("*/*.jsonl")}
    if method.lower() in existing_ids and not allow_update:
        raise VosboardError(
            f"{prefix} is someone's entry already. Choose another id. If it is yours, a maintainer "
            "allows this commit with --update, by adding the `update` label after your last push.",
            code="entry_exists",
        )
    with TemporaryDirectory(prefix="vosboard-") as temporary_directory:
        directory = Path(temporary_directory, "submissions", method)
        extract_tree(workspace.root, revision, prefix, directory)
        if not directory.exists():
            raise VosboardError(
                f"This commit removes {prefix}, which only a maintainer may do.",
                code="maintainer_only",
            )
        with _replace_path_in_errors(str(directory), prefix.rstrip("/")):
            _require_unprivileged(workspace, directory)
            if checked := check_submission(workspace, directory, pool):
                raise MaskError(*checked)
    return method, checked.notes


def _append_problems(problems: list[Problem], error: VosboardError) -> None:
    """Append the problems of `error`. Any error but a `MaskError` is one of submission.yaml."""
    if isinstance(error, MaskError):
        problems += error.problems
    else:
        suggestion = "Edit it as each line says. `vosboard schema submission` describes every key."
        suggestion = "" if error.suggested_options else suggestion
        problems += (
            Problem(
                "invalid_submission", line.removesuffix("."), suggestion, error.suggested_options
            )
            for line in error.args[0].splitlines()
        )


@contextmanager
def _replace_path_in_errors(temporary_path: str, repository_path: str) -> Iterator[None]:
    """Make errors name the submitter's files, and not their temporary copies."""
    try:
        yield
    except MaskError as error:
        problems = (
            replace(problem, detail=problem.detail.replace(temporary_path, repository_path))
            for problem in error.problems
        )
        raise MaskError(*problems) from None
    except VosboardError as error:
        error.args = (error.args[0].replace(temporary_path, repository_path),)
        raise


def _get_changed_submission(workspace: Workspace, revision: str) -> str:
    """Return the Git path, with a final slash, of the only directory that `revision` changes."""
    root = workspace.root
    parent = run_git(root, "rev-parse", "--show-prefix").decode().strip() + "submissions/"
    paths = list_git_items(root, "diff", "--name-only", "--no-renames", f"HEAD...{revision}")
    relative_paths = [path.removeprefix(parent) for path in paths if path.startswith(parent)]
    method = min((path.partition("/")[0] for path in relative_paths if "/" in path), default=None)
    prefix = f"{parent}{method or 'ID'}/"
    if other_paths := [path for path in paths if not path.startswith(prefix)]:
        raise VosboardError(
            f"A submission may change only its own directory, {prefix}, but this also changes "
            f"{format_truncated_list(other_paths)}. Remove that change: the maintainer's run "
            "writes the records.",
            code="change_outside_submission",
        )
    if not method:
        raise VosboardError(
            "The commit changes nothing. Run this with the base branch checked out.",
            code="empty_commit",
        )
    return prefix


def _require_unprivileged(workspace: Workspace, directory: Path) -> None:
    """Reject what only a maintainer's entry may have, unless the base branch already has it."""
    method, location = directory.name, f"{directory / SUBMISSION_FILE}: results"
    submission = load_submission(replace(workspace, entries=directory.parent), method)
    base_submissions = load_submissions(workspace)
    base_results = base_submissions.valid.get(method, Submission()).results
    board_ids = {
        *workspace.leaderboard_config.boards,
        *base_submissions.list_dataset_ids(),
        *workspace.list_local_datasets(),
    }
    for dataset_id, result in submission.results.items():
        require_known("board", dataset_id, sorted(board_ids), location)
        base_directory = workspace.submissions_directory / method
        allowed = _get_privileged_items(base_results.get(dataset_id), base_directory)
        for key, value in _get_privileged_items(result, directory) - allowed:
            raise VosboardError(
                f"{location}.{dataset_id}: only a maintainer's entry may have `{key}: {value}`, "
                "since the masks would not be the submitter's own. Put your masks in the "
                "submission's directory, as `vosboard submit` does.",
                code="maintainer_only",
            )


def _get_privileged_items(result: SubmissionResult | None, directory: Path) -> set[tuple[str, str]]:
    """Return the items that use the truth's first mask, or files outside `directory`."""
    if not result:
        return set()
    paths = {"masks": result.masks, "motion": result.motion}
    items = {
        (key, path) for key, path in paths.items() if path and is_shared_output(path, directory)
    }
    return items | ({("baseline", result.baseline)} if result.baseline else set())
