"""`check` and `pack`, which validate masks and need no full truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from vosboard.api.options import (
    ScoringOptions,
    open_environment,
    open_scoring_inputs,
    parse_overrides,
    parse_reading,
)
from vosboard.errors import MaskError, VosboardError
from vosboard.scoring.archive import validate_archive_path, write_archive
from vosboard.scoring.runner import ValidationResult, check_prediction
from vosboard.workspace.context import BoardContext
from vosboard.workspace.manifests import attach_manifest
from vosboard.workspace.predictions import resolve_predictions
from vosboard.workspace.resolver import resolve_dataset
from vosboard.workspace.validation import (
    add_reading_summary,
    check_masks,
    check_submission,
    find_submission_directory,
)
from vosboard.workspace.workspace import PathLike


def check(
    dataset: PathLike, prediction: PathLike | None = None, **options: Unpack[ScoringOptions]
) -> ValidationResult:
    """Return every problem that prevents scoring `prediction` on `dataset`.

    Where the truth is withheld, the download's prompts and metadata are used, or else the dataset's
    manifest. If `prediction` is a submission's id, directory or submission.yaml, that file is
    checked too. Such a submission may also be the only argument, to check it on all of its boards.
    """
    workspace, pool = open_environment(options, ScoringOptions)
    if prediction is None:
        if directory := find_submission_directory(workspace, dataset):
            return check_submission(workspace, directory, pool)
        raise VosboardError(
            f"{dataset} is no submission's id, directory or submission.yaml. To check other masks, "
            "give a dataset and then the masks.",
            code="unknown_submission",
        )
    resolved = resolve_dataset(workspace, dataset, parse_overrides(options), pool=pool)
    directory, reading = find_submission_directory(workspace, prediction), options.get("reading")
    if directory and not (resolved.is_path or reading):
        return check_submission(workspace, directory, pool, resolved)
    (masks,) = resolve_predictions(prediction, workspace, resolved, parse_reading(reading))
    return check_masks(BoardContext(workspace, resolved, pool), masks)


@dataclass(frozen=True)
class Packed:
    """The zip that `pack` wrote. It can be used as a path."""

    path: Path
    videos: int
    """The number of sequences in the zip."""
    files: int
    """The number of files in the zip."""
    checked: ValidationResult
    """How the masks were read, and any notes on them."""

    def __fspath__(self) -> str:
        return str(self.path)


def pack(
    dataset: PathLike, prediction: PathLike, out: PathLike, **options: Unpack[ScoringOptions]
) -> Packed:
    """Check a method's masks, and then write them to `out` in the server's format.

    `dataset` may be a download that holds only prompts. If there is any problem, nothing is
    written.
    """
    workspace = open_environment(options, ScoringOptions)[0]
    resolved_dataset, (masks, *_), pool = open_scoring_inputs(dataset, prediction, options)
    path = Path(out).expanduser()
    validate_archive_path(path, [masks.path, resolved_dataset.truth_root])
    resolved_dataset = attach_manifest(BoardContext(workspace, resolved_dataset, pool))
    result = check_prediction(resolved_dataset, masks, resolved_dataset.known_truths, pool)
    if result:
        raise MaskError(*result)
    counts = write_archive(path, resolved_dataset, masks, pool)
    return Packed(path, *counts, add_reading_summary(result))
