"""Loads the submissions directory, whose contents are untrusted."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from vosboard import limits
from vosboard.analysis.reported_scores import require_valid_quotation
from vosboard.config.base import is_id
from vosboard.config.dataset import REFERENCE_IDS
from vosboard.config.submission import Fusion, Submission
from vosboard.config.yaml_io import load_yaml
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError, require_known, suggest_name
from vosboard.masks.patterns import get_pattern_root
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.workspace.workspace import Workspace

SUBMISSION_FILE = "submission.yaml"

_OUTPUTS_DIRECTORY = "outputs"


@dataclass
class Submissions:
    """A workspace's submissions, by id."""

    valid: dict[str, Submission] = field(default_factory=dict)
    errors: dict[str, VosboardError] = field(default_factory=dict)
    mentioned_dataset_ids: dict[str, set[str]] = field(default_factory=dict)
    """For each submission in `errors`, the dataset ids that occur as keys in its text."""

    def get_entered(self, dataset_id: str) -> dict[str, Submission]:
        """Return the submissions that have masks for a dataset."""
        return {
            method: submission
            for method, submission in self.valid.items()
            if dataset_id in submission.results and submission.results[dataset_id].has_masks
        }

    def get_quoted(self, dataset_id: str) -> dict[str, Submission]:
        """Return the submissions that quote numbers for a dataset."""
        return {
            method: submission
            for method, submission in self.valid.items()
            if dataset_id in submission.results and submission.results[dataset_id].reported
        }

    def get_errors(self, dataset_id: str) -> list[VosboardError]:
        """Return the errors of the invalid submissions that may be intended for a dataset."""
        return [
            self.errors[method]
            for method, dataset_ids in self.mentioned_dataset_ids.items()
            if dataset_id in dataset_ids or not dataset_ids
        ]

    def list_dataset_ids(self) -> list[str]:
        return sorted({key for submission in self.valid.values() for key in submission.results})


def load_submissions(workspace: Workspace) -> Submissions:
    submissions = Submissions()
    for directory in filter(Path.is_dir, sorted(workspace.submissions_directory.glob("[!.]*"))):
        method = directory.name
        try:
            submissions.valid[method] = load_submission(workspace, method)
        except VosboardError as error:
            submissions.errors[method] = error
            keys = _scan_keys(directory / SUBMISSION_FILE)
            submissions.mentioned_dataset_ids[method] = keys & {*workspace.list_configs("datasets")}
    return submissions


def load_submission(workspace: Workspace, method: str) -> Submission:
    require_valid_method_id(method)
    path = get_submission_path(workspace, method)
    if path.is_symlink() or path.parent.is_symlink():
        raise VosboardError(
            f"{path} is behind a link. Put the file itself there.", code="symbolic_link"
        )
    submission = load_yaml(path, Submission)
    if not submission.results:
        raise VosboardError(
            f"{path} has no `results`. Add a dataset's id, and `masks` under it.",
            code="missing_results",
        )
    for dataset_id, result in submission.results.items():
        require_known("dataset", dataset_id, workspace.list_configs("datasets"), f"{path}: results")
        if result.reported:
            require_valid_quotation(
                result.reported, BUILTIN_METRICS, f"{path}: results.{dataset_id}.reported"
            )
    return submission


def get_submission_path(workspace: Workspace, method: str) -> Path:
    return workspace.submissions_directory / method / SUBMISSION_FILE


def is_valid_method_id(method: str) -> bool:
    return is_id(method) and method.lower() not in REFERENCE_IDS


def require_valid_method_id(method: str) -> None:
    if not is_valid_method_id(method):
        raise VosboardError(
            f"'{method}' can't be a submission's id. Use up to 80 letters, digits and . _ + -, "
            "starting with a letter or digit, that make a file name on Windows too (unlike `nul` "
            f"or `a.`). {' and '.join(REFERENCE_IDS)} are reserved.",
            code="invalid_id",
        )


def require_distinct_case(workspace: Workspace, method: str) -> None:
    """Reject an id that would share another entry's directory on Windows and macOS."""
    for path in workspace.submissions_directory.glob("*"):
        if path.name != method and path.name.lower() == method.lower():
            raise VosboardError(
                f"{path} differs from '{method}' only in case. Choose another id.",
                code="id_case_conflict",
            )


def require_track(dataset: ResolvedDataset, submission: Submission, fix_template: str) -> None:
    """Reject an entry that is in none of a board's tracks. `fix_template` has {} for the tracks."""
    tracks, supervision = dataset.config.tracks, submission.supervision
    if tracks and not dataset.config.find_track(supervision):
        actual = (
            f"'{supervision}' is none of them. {suggest_name(supervision, tracks)}"
            if supervision
            else "none is given."
        )
        raise VosboardError(
            f"{dataset.id} ranks each entry within a track ({', '.join(tracks)}), and {actual} "
            + fix_template.format("|".join(tracks)),
            code="unknown_track" if supervision else "missing_track",
        )


def require_fusion_inputs(
    fusion: Fusion, submissions: Submissions, dataset_id: str, location: object
) -> None:
    """Reject a fusion unless each input is an entry of the board that is not itself a fusion."""
    entered = submissions.get_entered(dataset_id)
    valid_ids = [method for method in entered if not entered[method].results[dataset_id].fusion]
    for input_id in fusion.inputs:
        require_known("unfused submission", input_id, valid_ids, location)


def is_shared_output(path_text: str, submission_directory: Path) -> bool:
    """Return whether a path in a submission.yaml refers to `outputs/` in the data directory."""
    parts = PureWindowsPath(path_text).parts
    return parts[:1] == (_OUTPUTS_DIRECTORY,) and not os.path.exists(
        get_pattern_root(submission_directory.joinpath(*parts))
    )


def resolve_submitted_masks(
    workspace: Workspace, dataset_id: str, method: str, submission: Submission
) -> Prediction:
    """Return the prediction that a submission's `masks` key names for a dataset."""
    result = submission.results[dataset_id]
    assert result.masks
    path, allowed_directory = _resolve_confined_path(workspace, method, "masks", result.masks)
    motion_path = None
    if result.motion:
        motion_path, _ = _resolve_confined_path(workspace, method, "motion", result.motion)
    return Prediction(method, path, result.reading, motion_path, allowed_directory)


def find_entry_prediction(
    workspace: Workspace, dataset_id: str, method: str, submission: Submission
) -> Prediction:
    """Return an entry's masks without writing anything. Generated ones are from the last `run`."""
    if submission.results[dataset_id].masks:
        return resolve_submitted_masks(workspace, dataset_id, method, submission)
    cache_directory = workspace.private_directory / get_generated_masks_prefix(dataset_id, method)
    if directory := next(cache_directory.glob("[!.]*"), None):
        return Prediction(method, directory)
    raise VosboardError(
        f"The masks of {method} have not been generated here. `vosboard run --everything` "
        "generates them.",
        code="masks_unavailable",
    )


def get_generated_masks_prefix(dataset_id: str, method: str) -> str:
    """Return the cache prefix of the masks that a baseline or a fusion has generated."""
    return f"masks/{dataset_id}/{method}"


def _resolve_confined_path(
    workspace: Workspace, method: str, key: str, path_text: str
) -> tuple[Path, Path]:
    """Return the path that `key: path_text` names, and the directory that must contain it."""
    relative_path = PureWindowsPath(path_text)
    location = f"{get_submission_path(workspace, method)}: `{key}: {path_text}`"
    escape_error = VosboardError(
        f"{location} leads outside the submission. Give a path in its own directory, or under "
        f"{_OUTPUTS_DIRECTORY}/ in the data directory, with no `..` and no link.",
        code="path_outside_submission",
    )
    if relative_path.anchor or ".." in relative_path.parts or "\0" in path_text:
        raise escape_error
    submissions_directory = workspace.submissions_directory
    path = submissions_directory.joinpath(method, *relative_path.parts)
    allowed_directory = submissions_directory.resolve() / method
    try:
        if is_shared_output(path_text, submissions_directory / method):
            path = workspace.data_dir.joinpath(*relative_path.parts)
            allowed_directory = (workspace.data_dir / _OUTPUTS_DIRECTORY).resolve()
        if not path.resolve().is_relative_to(allowed_directory):
            raise escape_error
    except (OSError, RuntimeError) as error:  # The name is too long, or links form a cycle.
        raise escape_error from error
    is_shared = not path.is_relative_to(submissions_directory)
    if is_shared and workspace.overlaps_truth(get_pattern_root(path)):
        raise VosboardError(
            f"{location} is the truth itself. Give the method's own output.",
            code="prediction_is_truth",
        )
    return path, allowed_directory


def _scan_keys(path: Path) -> set[str]:
    """Return the words before a colon in a submission.yaml that can't be parsed."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > limits.MAX_YAML_BYTES:
        return set()
    return set(re.findall(r"([\w.+-]{1,80})[\"']?:", path.read_text("utf-8", "replace")))
