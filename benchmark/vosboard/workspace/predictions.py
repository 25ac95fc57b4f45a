"""Resolves the arguments that name predictions: paths, `NAME=PATH`, globs and submission ids."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vosboard.config.reading import MaskReading
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction, derive_method_names, find_runs, has_runs
from vosboard.errors import VosboardError, suggest_name
from vosboard.masks.patterns import is_pattern
from vosboard.workspace.workspace import PathLike, Workspace

type Predictions = PathLike | Sequence[PathLike] | Mapping[str, PathLike]
"""Paths, `NAME=PATH` strings or submission ids; or a mapping from method names to those."""

type _Argument = tuple[str | None, PathLike]
"""An explicit method name, if there is one, and a path or a submission id."""


def resolve_predictions(
    predictions: Predictions,
    workspace: Workspace,
    dataset: ResolvedDataset | None,
    reading: MaskReading,
) -> list[Prediction]:
    """Return one prediction for each argument. Without a `dataset`, only paths are accepted."""
    return _resolve_arguments(_parse_arguments(predictions), workspace, dataset, reading)


def resolve_runs(
    predictions: Predictions, workspace: Workspace, dataset: ResolvedDataset, reading: MaskReading
) -> dict[str, list[Prediction]]:
    """Return each method's runs by its name, in order. Each match of a `*` is one run."""
    arguments: list[_Argument] = []
    glob_methods: list[tuple[str | None, int]] = []
    for name, path in _parse_arguments(predictions):
        if not has_runs(pattern := os.fspath(path)):
            arguments.append((name, path))
            glob_methods.append((None, 1))
        elif run_paths := find_runs(pattern):
            arguments += [(f"{name or pattern} ({run_path})", run_path) for run_path in run_paths]
            glob_methods.append((name or pattern, len(run_paths)))
        else:
            raise VosboardError(f"Nothing matches {pattern}. Check the path.", code="not_found")
    remaining = iter(_resolve_arguments(arguments, workspace, dataset, reading))
    methods = []
    for name, run_count in glob_methods:
        runs = [next(remaining) for _ in range(run_count)]
        methods.append((name or runs[0].method, runs))
    _require_unique_names(name for name, _ in methods)
    return dict(methods)


def _parse_arguments(predictions: Predictions) -> list[_Argument]:
    if isinstance(predictions, Mapping):
        return list(predictions.items())
    if isinstance(predictions, str | os.PathLike):
        predictions = [predictions]
    return list(map(_split_name, predictions))


def _split_name(argument: PathLike) -> _Argument:
    """Split `NAME=PATH`, unless the `=` is part of an existing path or follows a `/`."""
    if isinstance(argument, str) and "=" in argument and not os.path.exists(argument):
        name, _, path = argument.partition("=")
        is_glob = "*" in argument and glob.glob(argument)
        if "/" not in name and not is_glob:
            return name, path
    return None, argument


def _resolve_arguments(
    arguments: Sequence[_Argument],
    workspace: Workspace,
    dataset: ResolvedDataset | None,
    reading: MaskReading,
) -> list[Prediction]:
    if not arguments:
        raise VosboardError(
            "No masks were given. Name a directory, a zip or a submission.", code="no_predictions"
        )
    predictions = []
    for name, path in arguments:
        prediction = _resolve_path(path, workspace, dataset, reading)
        predictions.append(replace(prediction, method=name or prediction.method))
    unnamed_paths = [prediction.path for prediction in predictions if not prediction.method]
    default_names = iter(derive_method_names(unnamed_paths))
    predictions = [
        replace(prediction, method=prediction.method or next(default_names))
        for prediction in predictions
    ]
    _require_unique_names(prediction.method for prediction in predictions)
    return predictions


def _resolve_path(
    argument: PathLike, workspace: Workspace, dataset: ResolvedDataset | None, reading: MaskReading
) -> Prediction:
    """Return the prediction at a path, which has no method name yet, or that of a submission."""
    path = Path(argument).expanduser()
    if path.exists() or is_pattern(path):
        return Prediction("", path, reading)
    if not dataset or len(path.parts) != 1:
        raise VosboardError(f"{argument} doesn't exist. Check the path.", code="not_found")
    prediction = _resolve_submission(str(argument), workspace, dataset)
    return replace(prediction, reading=prediction.reading.with_overrides(reading))


def _resolve_submission(method: str, workspace: Workspace, dataset: ResolvedDataset) -> Prediction:
    # Scoring paths starts sooner without these imports.
    from vosboard.workspace.submissions import find_entry_prediction, load_submissions

    submissions = load_submissions(workspace)
    if error := submissions.errors.get(method):
        raise error
    submissions_with_masks = submissions.get_entered(dataset.id)
    if method in submissions_with_masks:
        return find_entry_prediction(workspace, dataset.id, method, submissions.valid[method])
    if method in submissions.get_quoted(dataset.id):
        raise VosboardError(
            f"'{method}' has only reported numbers on {dataset.id}, and no masks.", code="no_masks"
        )
    suggestion = "Check the path."
    if submissions_with_masks:
        suggestion = suggest_name(method, submissions_with_masks)
    raise VosboardError(
        f"'{method}' is neither a path nor a submission to {dataset.id}. {suggestion}",
        code="not_found",
    )


def _require_unique_names(names: Iterable[str]) -> None:
    ((name, use_count),) = Counter(names).most_common(1)
    if use_count > 1:
        raise VosboardError(
            f"Two methods are called '{name}'. Rename one with NAME=PATH.", code="duplicate_method"
        )
