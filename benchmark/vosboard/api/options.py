"""The keyword arguments that API functions share, and the objects that they resolve to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from vosboard.config.reading import MaskReading, TruthReading
from vosboard.config.yaml_io import validate_config
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction
from vosboard.errors import suggest_name
from vosboard.metrics.catalog import MetricLike
from vosboard.parallel import Pool
from vosboard.workspace.predictions import Predictions as Predictions
from vosboard.workspace.predictions import resolve_predictions
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.workspace import PathLike, Workspace

type Names = str | Sequence[str]
"""A list of names, or one string with commas."""

type Metrics = MetricLike | Sequence[MetricLike]
"""Ids, `module:name`, functions or `Metric` objects; or one string of ids with commas."""

type Settings = Mapping[str, object]
"""The keys and values of a YAML section."""


class Environment(TypedDict, total=False):
    """The keywords of every function that reads files."""

    workspace: PathLike | None
    data_dir: PathLike | None
    jobs: int | None
    scheduler: str | None
    progress: bool


class DatasetOptions(Environment, total=False):
    """The keywords of a function that reads a truth."""

    protocol: str | None
    split: str | None
    sequences: Names | None
    truth_reading: Settings | None


class ScoringOptions(DatasetOptions, total=False):
    """The keywords of a function that reads a truth and predictions."""

    reading: Settings | None


class ScoringInputs(NamedTuple):
    dataset: ResolvedDataset
    predictions: list[Prediction]
    pool: Pool


def open_environment(
    options: Environment, option_type: type[Any] = Environment
) -> tuple[Workspace, Pool]:
    """Return the workspace and the pool. A key that `option_type` lacks raises TypeError."""
    for key in options.keys() - option_type.__optional_keys__:
        suggestion = suggest_name(key, sorted(option_type.__optional_keys__))
        raise TypeError(f"unexpected keyword argument '{key}'. {suggestion}")
    pool = Pool(options.get("jobs"), options.get("scheduler"), options.get("progress", False))
    return Workspace.open(options.get("workspace"), options.get("data_dir")), pool


def open_dataset(truth: PathLike, options: DatasetOptions) -> tuple[ResolvedDataset, Pool]:
    """Resolve `truth`, which is a dataset's id, its YAML file or a path to true masks."""
    workspace, pool = open_environment(options, DatasetOptions)
    return resolve_dataset(workspace, truth, parse_overrides(options), pool=pool), pool


def open_scoring_inputs(
    truth: PathLike, predictions: Predictions, options: ScoringOptions
) -> ScoringInputs:
    """Resolve the arguments that `score`, `explain`, `view`, `figure` and `pack` share."""
    workspace, pool = open_environment(options, ScoringOptions)
    dataset = resolve_dataset(workspace, truth, parse_overrides(options), pool=pool)
    reading = parse_reading(options.get("reading"))
    return ScoringInputs(
        dataset, resolve_predictions(predictions, workspace, dataset, reading), pool
    )


def parse_names(names: Names | None) -> list[str] | None:
    """Return the distinct names in order, or None if there are none."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return list(dict.fromkeys(filter(None, map(str.strip, parts)))) or None


def parse_reading(settings: Settings | None) -> MaskReading:
    """Validate a `reading` argument."""
    return validate_config(dict(settings or {}), MaskReading, "The reading of the masks")


def parse_overrides(options: DatasetOptions) -> DatasetOverrides:
    """Return the options that take precedence over a dataset's YAML."""
    reading = None
    if settings := options.get("truth_reading"):
        reading = validate_config(dict(settings), TruthReading, "The reading of the truth")
    sequences = parse_names(options.get("sequences"))
    return DatasetOverrides(options.get("protocol"), options.get("split"), sequences, reading)
