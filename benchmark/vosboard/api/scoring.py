"""Scoring masks on disk. Nothing is written."""

from typing import Unpack

from vosboard.api.options import Metrics, Predictions, ScoringOptions, open_scoring_inputs
from vosboard.api.results import Scores
from vosboard.scoring.plan import create_plan
from vosboard.scoring.runner import score_predictions
from vosboard.workspace.workspace import PathLike


def score(
    truth: PathLike,
    predictions: Predictions,
    *,
    metrics: Metrics | None = None,
    **options: Unpack[ScoringOptions],
) -> Scores:
    """Score one or more methods against a dataset's id, or a path to true masks.

    `metrics` is `all` by default. `columns` stands for the protocol's metrics, and is faster.
    """
    dataset, resolved_predictions, pool = open_scoring_inputs(truth, predictions, options)
    dataset, metric_ids = dataset.resolve_metrics(metrics)
    plan = create_plan(dataset, metric_ids)
    methods = score_predictions(dataset, resolved_predictions, plan, pool)
    return Scores(methods, metric_ids, dataset.config.protocol, dataset.config.cp_weights)
