"""Scores or checks whole predictions against a dataset, with no cache and no record."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.model import Estimates, SequenceTask, Truth
from vosboard.datasets.predictions import Prediction, align_prediction
from vosboard.errors import MaskError, Problem
from vosboard.masks.layout import require_masks
from vosboard.parallel import Pool
from vosboard.scoring.pipeline import SequenceResult, score_sequences
from vosboard.scoring.plan import ScoringPlan, create_plan
from vosboard.scoring.results import MethodScores
from vosboard.scoring.validation import create_nothing_to_score_error, raise_problems


class ValidationResult(list[Problem]):
    """The problems that a check found. It is empty if the masks are valid."""

    def __init__(
        self, problems: Iterable[Problem] = (), scores: MethodScores | None = None
    ) -> None:
        super().__init__(problems)
        self.scores = scores
        """The valid sequences, each with the description of how its files were read."""
        self.readings: list[str] = []
        """Those descriptions, summarized as `score` prints them."""
        self.notes: list[str] = []
        """Warnings about valid but suspicious input."""


def score_predictions(
    dataset: ResolvedDataset, predictions: Sequence[Prediction], plan: ScoringPlan, pool: Pool
) -> list[MethodScores]:
    """Return the scores of each prediction, or raise one `MaskError` with all problems."""
    estimates = align_predictions(dataset, predictions)
    results = score_sequences(create_tasks(dataset.truths, estimates), plan, pool)
    return collect_all_scores(dataset, list(estimates), results, plan)


def check_prediction(
    dataset: ResolvedDataset, prediction: Prediction, truths: Sequence[Truth], pool: Pool
) -> ValidationResult:
    """Return every problem of `prediction`. `truths` may be placeholders, or empty if hidden."""
    if not truths:
        return _check_without_truth(dataset, prediction)
    alignment = align_prediction(prediction, truths, dataset.excluded_sequences)
    # Missing motion vectors are found only by a metric that requests them.
    has_motion = bool(dataset.config.motion) and dataset.is_available
    metrics = dataset.metric_set.values()
    metric_ids = [metric.id for metric in metrics if has_motion and metric.needs_supplied_motion]
    tasks = create_tasks(truths, {prediction.method: alignment.estimates})
    results = score_sequences(tasks, create_plan(dataset, metric_ids), pool, label="Checking")
    problems = dict.fromkeys(problem for result in results for problem in result.problems)
    sequences = tuple(result.scores for result in results if result.scores)
    scores = MethodScores(prediction.method, (), sequences, metric_set=dataset.metric_set)
    return ValidationResult([*alignment.problems, *problems], scores if sequences else None)


def align_predictions(
    dataset: ResolvedDataset, predictions: Sequence[Prediction]
) -> dict[str, Estimates]:
    """Return each method's estimates, or raise one `MaskError` with the problems of all methods."""
    alignments = {
        prediction.method: align_prediction(prediction, dataset.truths, dataset.excluded_sequences)
        for prediction in predictions
    }
    raise_problems(problem for alignment in alignments.values() for problem in alignment.problems)
    return {method: alignment.estimates for method, alignment in alignments.items()}


def create_tasks(
    truths: Sequence[Truth], estimates_by_method: Mapping[str, Estimates]
) -> list[SequenceTask]:
    """Return a task for each of `truths` that any method has estimates for."""
    tasks = []
    for truth in truths:
        by_method = (estimates.get(truth.name, ()) for estimates in estimates_by_method.values())
        if sequence_estimates := tuple(chain.from_iterable(by_method)):
            tasks.append(SequenceTask(truth, sequence_estimates))
    return tasks


def collect_method_scores(
    method: str, results: Iterable[SequenceResult], plan: ScoringPlan
) -> MethodScores:
    """Return the scores of `method` among `results`, or raise a `MaskError` with its problems."""
    method_results = [result for result in results if result.method == method]
    raise_problems(problem for result in method_results for problem in result.problems)
    sequences = tuple(result.scores for result in method_results if result.scores)
    return MethodScores(method, plan.metric_ids, sequences, plan.protocol.average, plan.metric_set)


def collect_all_scores(
    dataset: ResolvedDataset,
    methods: Sequence[str],
    results: Sequence[SequenceResult],
    plan: ScoringPlan,
) -> list[MethodScores]:
    """Return the scores of each of `methods`, or raise one `MaskError` with all problems."""
    results_by_method = sorted(results, key=lambda result: methods.index(result.method))
    raise_problems(problem for result in results_by_method for problem in result.problems)
    all_scores = [collect_method_scores(method, results, plan) for method in methods]
    for scores in all_scores:
        if not any(sequence.objects for sequence in scores.sequences):
            raise create_nothing_to_score_error(dataset.truths[0].location)
    return all_scores


def _check_without_truth(dataset: ResolvedDataset, prediction: Prediction) -> ValidationResult:
    try:
        require_masks(prediction.match_files())
    except MaskError as error:
        return ValidationResult(error.problems)
    result = ValidationResult()
    result.notes.append(
        f"{dataset.id} is hidden (`publish: none`), so only its maintainer can check that these "
        "masks have the right videos, frames, sizes and ids."
    )
    return result
