"""The functions that write to a workspace."""

import dataclasses
import logging
from pathlib import Path
from typing import Unpack

from vosboard.api.options import (
    Environment,
    Names,
    Settings,
    open_environment,
    parse_names,
    parse_overrides,
    parse_reading,
)
from vosboard.config.dataset import Publish
from vosboard.errors import VosboardError, suggest_argument
from vosboard.synthetic.files import generate_dataset
from vosboard.workspace.predictions import resolve_predictions
from vosboard.workspace.resolver import resolve_dataset
from vosboard.workspace.runner import Report, WorkspaceRunner
from vosboard.workspace.scaffold import add_dataset, create_demo_workspace
from vosboard.workspace.submit import SubmitReport, submit_prediction
from vosboard.workspace.validation import check_commit
from vosboard.workspace.workspace import PathLike


def init(
    folder: PathLike,
    *,
    truth: PathLike | None = None,
    id: str | None = None,
    publish: Publish | None = None,
    protocol: str | None = None,
    split: str | None = None,
    truth_reading: Settings | None = None,
    **options: Unpack[Environment],
) -> str:
    """Create a workspace in `folder`, and return its board's id. No existing file is replaced.

    The other keywords describe the dataset for `truth`. Without `truth`, the board is the demo.
    """
    root, (_, pool) = Path(folder).expanduser(), open_environment(options)
    if truth is not None:
        overrides = parse_overrides(
            {"protocol": protocol, "split": split, "truth_reading": truth_reading}
        )
        return add_dataset(root, Path(truth).expanduser(), id, publish or "totals", overrides, pool)
    if any((id, publish, protocol, split, truth_reading)):
        raise VosboardError(
            "These options describe your own dataset.",
            suggest_argument("To name it", "truth"),
            code="conflicting_options",
        )
    return create_demo_workspace(root)


def run(
    datasets: Names | None = None, *, everything: bool = False, **options: Unpack[Environment]
) -> Report:
    """Score what has changed, and write its records. An entry's error is in the report.

    `everything` also keeps frame scores and generated masks on this machine, whatever is published.
    """
    workspace, pool = open_environment(options)
    with workspace.acquire_lock():
        runner = WorkspaceRunner(workspace, pool, parse_names(datasets) or ())
        runner.run(everything=everything)
    return runner.report


def build(
    out: PathLike | None = None,
    *,
    run: bool = True,
    everything: bool = False,
    **options: Unpack[Environment],
) -> Report:
    """Run, and then render the site into `out`.

    With `everything` the site ignores the publish levels, so it goes to a private directory, and no
    committed file changes.
    """
    workspace, pool = open_environment(options)
    with workspace.acquire_lock():
        runner = WorkspaceRunner(workspace, pool)
        runner.build(Path(out) if out else None, run=run, everything=everything)
    return runner.report


def submit(
    method: str,
    prediction: PathLike,
    *,
    dataset: str,
    details: Settings | None = None,
    reading: Settings | None = None,
    motion: PathLike | None = None,
    replace: bool = False,
    **options: Unpack[Environment],
) -> SubmitReport:
    """Check the masks, copy them in, and write submission.yaml and, given the truth, the record.

    `details` are keys of submission.yaml, such as `name` and `supervision`. When an entry is
    replaced, the keys that this call doesn't set keep their values.
    """
    workspace, pool = open_environment(options)
    with workspace.acquire_lock():
        runner = WorkspaceRunner(workspace, pool, [dataset])
        context = runner.contexts[dataset]
        (masks,) = resolve_predictions(
            {method: prediction}, workspace, context.dataset, parse_reading(reading)
        )
        masks = dataclasses.replace(masks, motion=Path(motion)) if motion else masks
        return submit_prediction(runner, context, masks, details or {}, replace)


def check_pull_request(commit: str, *, update: bool = False, **options: Unpack[Environment]) -> str:
    """Check a submitter's commit from the base branch's checkout, and return the entry's id."""
    workspace, pool = open_environment(options)
    workspace.require_existing()
    method, notes = check_commit(workspace, commit, pool, allow_update=update)
    for note in notes:
        logging.getLogger("vosboard").info(note)
    return method


def synth(
    dataset: PathLike = "taxi-in-garden",
    out: PathLike | None = None,
    **options: Unpack[Environment],
) -> Path:
    """Generate a synthetic dataset, given by its id or its YAML file, and return its directory."""
    workspace, pool = open_environment(options)
    resolved = resolve_dataset(workspace, dataset, pool=pool)
    if not resolved.config.synthetic:
        raise VosboardError(
            f"{dataset} is not synthetic: its YAML has no `synthetic` scenes.", code="not_synthetic"
        )
    directory = Path(out or workspace.root / "datasets" / resolved.id)
    generate_dataset(resolved.id, resolved.config, workspace.data_dir, directory, pool)
    return directory
