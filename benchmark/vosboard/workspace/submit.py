"""Enters a method on a board: copies and scores its masks, and writes its submission.yaml."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PureWindowsPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from vosboard.analysis.tables import Table
from vosboard.atomic import WriteError, restore_on_error, write_atomically
from vosboard.config.reading import MaskReading
from vosboard.config.submission import Submission, SubmissionResult
from vosboard.config.yaml_io import dump_yaml, validate_config
from vosboard.datasets.predictions import (
    Prediction,
    list_disk_paths,
    list_scored_files,
    list_submitted_files,
)
from vosboard.errors import MaskError, VosboardError, format_truncated_list, suggest_argument
from vosboard.hashing import compute_digest, compute_file_digest
from vosboard.masks.io.filesystem import File, wrap_read_errors
from vosboard.records.record import Record
from vosboard.scoring.runner import ValidationResult
from vosboard.workspace.board_run import BoardRun
from vosboard.workspace.context import BoardContext, Detail
from vosboard.workspace.runner import Report, WorkspaceRunner
from vosboard.workspace.status import load_board
from vosboard.workspace.submissions import (
    SUBMISSION_FILE,
    load_submission,
    require_distinct_case,
    require_track,
    require_valid_method_id,
)
from vosboard.workspace.validation import add_reading_summary, check_masks, load_known_truths

_CHECKSUM_FILE = ".copied-by-submit"


@dataclass
class SubmitReport(Report):
    """The report of the board's run, and the outcome for the submitted entry."""

    checked: ValidationResult = field(default_factory=ValidationResult)
    """How its files were read, and any notes on them."""
    standing: Table | None = None
    """Its row and the adjacent ones. None without the truth, as the maintainer then scores it."""


def submit_prediction(
    runner: WorkspaceRunner,
    context: BoardContext,
    prediction: Prediction,
    details: Mapping[str, object],
    allow_replace: bool,
) -> SubmitReport:
    """Enter `prediction` on a board, and run that board. An error leaves the entry unchanged.

    The masks are copied to a staging directory and scored there, before the board's other entries.
    Only then does anything change in the submission's directory or in the committed files.
    """
    method, workspace, dataset = prediction.method, context.workspace, context.dataset
    require_valid_method_id(method)
    require_distinct_case(workspace, method)
    directory = workspace.submissions_directory / method
    yaml_path = directory / SUBMISSION_FILE
    needs_loading = yaml_path.exists() or directory.is_symlink()  # Loading rejects a link.
    previous = load_submission(workspace, method) if needs_loading else Submission()
    previous_result = previous.results.get(dataset.id)
    submission = _merge_details(previous, details, dataset.id, directory, allow_replace)
    require_track(dataset, submission, "Add --track {}, which is `supervision` in `details`.")
    prediction, inherited_options = _inherit_options(prediction, previous_result, directory)
    if any(workspace.overlaps_truth(Path(path)) for path in list_disk_paths(prediction)):
        raise VosboardError(
            f"{prediction.path} is the truth itself. Give the method's own masks.",
            code="prediction_is_truth",
        )

    staging_directory = workspace.private_directory / "staging"
    shutil.rmtree(staging_directory, ignore_errors=True)
    copy_names = (dataset.id if number == 1 else f"{dataset.id}~{number}" for number in count(1))
    copy_name = next(name for name in copy_names if not os.path.lexists(directory / name))
    changed_paths = [directory / copy_name, yaml_path] if directory.exists() else [directory]
    changed_paths += context.get_committed_path(method), context.get_cached_path(method)
    try:
        with restore_on_error(changed_paths, staging_directory):
            staged, result = _stage(context, prediction, staging_directory / method / copy_name)
            if previous_result:
                result = result.model_copy(update={"reported": previous_result.reported})
            results = previous.results | {dataset.id: result}
            submission = submission.model_copy(update={"results": results})
            runner.add_submission(method, submission)
            min_detail = Detail.OBJECTS if context.has_derived_columns else Detail.TOTALS
            run = runner.score_board(context, min_detail, staged)
            checked = _require_valid_masks(runner, context, run, prediction)
            if run and dataset.config.publishes("pictures"):
                runner.render_previews(run)
            yaml_text = _read_comments(yaml_path) + dump_yaml(submission)
            _install(staging_directory / method, directory, yaml_text)
            runner.ignore_private_truth(context)
            runner.commit_board(context, run)
    except (WriteError, OSError) as error:
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise WriteError(
            f"{method} was not entered, and any earlier entry is unchanged: {cause}.",
            code="submission_not_written",
        ) from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    _remove_unused_copies(submission, directory)
    runner.note_ignored_records()
    runner.note_ignored_files(directory)
    if inherited_options:
        options = (f"`{key}: {value}`" for key, value in inherited_options.items())
        runner.report.notes.append(f"{format_truncated_list(options)} stays as {yaml_path} had it.")
    report = SubmitReport(**vars(runner.report), checked=checked)
    if run:
        from vosboard.analysis.board_tables import create_standing_table  # It imports pandas.

        report.standing = create_standing_table(load_board(context, runner.submissions), method)
    return report


def _merge_details(
    previous: Submission,
    details: Mapping[str, object],
    dataset_id: str,
    directory: Path,
    allow_replace: bool,
) -> Submission:
    """Return `previous` with `details`. Keys that `details` lacks keep their values."""
    previous_values = previous.model_dump(exclude_defaults=True)
    new_values = {
        key: {**previous_values.get(key, {}), **value} if isinstance(value, Mapping) else value
        for key, value in details.items()
    }
    submission = validate_config(previous_values | new_values, Submission, "The submission")
    changed_keys = [
        key
        for key in details
        if key in previous_values and getattr(submission, key) != getattr(previous, key)
    ]
    result = previous.results.get(dataset_id)
    if not allow_replace and (changed_keys or (result and result.has_masks)):
        conflict = f"has another {format_truncated_list(changed_keys)}" if changed_keys else None
        raise VosboardError(
            f"{directory} already exists and {conflict or f'is on {dataset_id}'}. Choose another "
            "id.",
            suggest_argument("To replace the entry", "replace", True),
            code="entry_exists",
        )
    return submission


def _inherit_options(
    prediction: Prediction, previous: SubmissionResult | None, directory: Path
) -> tuple[Prediction, dict[str, object]]:
    """Add the reading options and motion that only `previous` sets, and return those too."""
    if not previous:
        return prediction, {}
    explicit = prediction.reading.model_dump(exclude_unset=True)
    inherited = previous.reading.model_dump(mode="json", exclude_defaults=True, exclude={*explicit})
    prediction = replace(prediction, reading=MaskReading.model_validate(inherited | explicit))
    if previous.motion and not prediction.motion and not prediction.motion_path.is_file():
        motion_path = (directory / previous.motion).resolve()
        if motion_path.is_relative_to(directory.resolve()):
            return replace(prediction, motion=motion_path), inherited | {"motion": previous.motion}
    return prediction, inherited


def _stage(
    context: BoardContext, prediction: Prediction, copy_directory: Path
) -> tuple[Prediction, SubmissionResult]:
    """Copy the masks and any motion. Masks that are in the entry's directory already stay there."""
    _, truths = load_known_truths(context)
    entry_directory = (context.workspace.submissions_directory / prediction.method).resolve()
    copy_directory.mkdir(parents=True)
    if prediction.path.resolve().is_relative_to(entry_directory):
        staged = replace(prediction, motion=None, within=entry_directory)
        masks_path = prediction.path.resolve().relative_to(entry_directory)
    else:
        # The copy keeps the root's name, which may be a sequence's name.
        root = prediction.root
        target = copy_directory / (Path(os.path.abspath(root)).name.lstrip(".") or "masks")
        files = (
            list_scored_files(prediction, truths) if truths else list_submitted_files(prediction)
        )
        _copy_files(files, root, target)
        staged = Prediction(
            prediction.method, target / prediction.path.relative_to(root), prediction.reading
        )
        masks_path = staged.path.relative_to(copy_directory.parent)
    motion = None
    if context.dataset.config.motion and prediction.motion_path.is_file():
        motion = f"{copy_directory.name}/motion.csv"
        staged = replace(staged, motion=copy_directory / "motion.csv")
        shutil.copyfile(prediction.motion_path, staged.motion_path)
    if any(copy_directory.iterdir()):
        (copy_directory / _CHECKSUM_FILE).write_text(_compute_copy_checksum(copy_directory))
    else:
        copy_directory.rmdir()
    options = prediction.reading.model_dump()
    return staged, SubmissionResult(masks=masks_path.as_posix(), motion=motion, **options)


def _copy_files(files: Iterable[File], root: Path, target: Path) -> None:
    """Copy `files` from under `root` to `target`. A zip's copy has only the listed members."""
    files_by_path: dict[str, list[File]] = {}
    for file in files:
        files_by_path.setdefault(file.path, []).append(file)
    for path, members in files_by_path.items():
        copy_path = target / Path(path).relative_to(root)
        copy_path.parent.mkdir(parents=True, exist_ok=True)
        if members[0].zip_entry:
            _write_zip(members, copy_path)
        else:
            shutil.copyfile(path, copy_path)


def _write_zip(members: list[File], path: Path) -> None:
    """Write `members` reproducibly: the same members give the same bytes."""
    with ZipFile(path, "w") as archive:
        for file in sorted(members, key=lambda file: file.name):
            info = ZipInfo(file.name)
            info.compress_type = ZIP_STORED if file.suffix == "png" else ZIP_DEFLATED
            info.file_size = file.size
            with wrap_read_errors(file):
                source = file.open()
            with source, archive.open(info, "w") as destination:
                shutil.copyfileobj(source, destination)


def _require_valid_masks(
    runner: WorkspaceRunner, context: BoardContext, run: BoardRun | None, original: Prediction
) -> ValidationResult:
    """Return how the masks were read, by `run` or else by a check, or raise all their problems."""
    (report,) = runner.report.boards
    stored = run.current_records.get(original.method) if run else None
    if stored and isinstance(stored.record, Record):
        return add_reading_summary(ValidationResult(scores=stored.record.scores))
    # Unlike the staged copy, the original has every problem, under paths that its owner knows.
    if checked := check_masks(context, original):
        raise MaskError(*checked)
    if error := report.error or report.failed.get(original.method):
        raise error
    return checked


def _install(staged_directory: Path, directory: Path, yaml_text: str) -> None:
    """Move the masks before writing the YAML that names them. A new entry appears atomically."""
    if directory.exists():
        for path in staged_directory.iterdir():
            shutil.move(path, directory / path.name)
        write_atomically(directory / SUBMISSION_FILE, yaml_text.encode())
    else:
        write_atomically(staged_directory / SUBMISSION_FILE, yaml_text.encode())
        directory.parent.mkdir(exist_ok=True)
        shutil.move(staged_directory, directory)


def _remove_unused_copies(submission: Submission, directory: Path) -> None:
    """Remove the copies that `submit` made, if they are unreferenced and unmodified."""
    used_paths = [
        directory.joinpath(*PureWindowsPath(path).parts)
        for result in submission.results.values()
        for path in filter(None, (result.masks, result.motion))
    ]
    for checksum_path in directory.glob(f"*/{_CHECKSUM_FILE}"):
        copy = checksum_path.parent
        if (
            not any(path.is_relative_to(copy) or copy.is_relative_to(path) for path in used_paths)
            and not copy.is_symlink()
            and checksum_path.read_text() == _compute_copy_checksum(copy)
        ):
            shutil.rmtree(copy)


def _compute_copy_checksum(directory: Path) -> str:
    return compute_digest(
        [
            (path.relative_to(directory).as_posix(), compute_file_digest(path))
            for path in sorted(directory.rglob("*"))
            if path.is_file() and path.name != _CHECKSUM_FILE
        ]
    )


def _read_comments(yaml_path: Path) -> str:
    """Return the full-line comments of a file that is about to be rewritten."""
    lines = yaml_path.read_text("utf-8-sig", "replace").splitlines() if yaml_path.exists() else []
    return "".join(f"{line.strip()}\n" for line in lines if line.lstrip().startswith("#"))
