"""`Evaluator`, `score_arrays` and `score_frame`: scoring masks that are in memory."""

from math import nan
from typing import Any, Unpack

from vosboard.api.options import (
    Environment,
    Metrics,
    Names,
    Settings,
    open_dataset,
    open_environment,
    parse_overrides,
    parse_reading,
)
from vosboard.api.results import Scores
from vosboard.config.dataset import CpWeights
from vosboard.config.protocol import DEFAULT_PROTOCOL_ID
from vosboard.config.reading import TruthReading
from vosboard.errors import VosboardError
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.parallel import Pool
from vosboard.scoring.arrays import score_single_frame, score_videos
from vosboard.scoring.evaluator import ArrayTruthScorer, DiskTruthScorer, create_array_plan
from vosboard.scoring.plan import create_plan
from vosboard.scoring.scan import scan_truth
from vosboard.scoring.stream import METHOD_NAME, ArrayOptions, StreamScorer, Void
from vosboard.workspace.workspace import PathLike, Workspace


class Evaluator:
    """Collects frames in any order, and returns what `score` returns for the same masks on disk.

    >>> evaluator = Evaluator(metrics=["j"])
    >>> evaluator.update("bear", 0, [[1, 1, 0]], [[0.9, 0.2, 0.1]])
    >>> evaluator.compute()
    {'j': 0.5}

    `metrics` defaults to the protocol's columns. With `truth`, a dataset's id or a path, true masks
    and metadata are read from there, and every scored frame is required. `void` is the true value
    of the pixels to ignore: by default 255, if the truth also has small ids.
    """

    def __init__(
        self,
        protocol: str | None = None,
        metrics: Metrics | None = None,
        *,
        truth: PathLike | None = None,
        split: str | None = None,
        sequences: Names | None = None,
        truth_reading: Settings | None = None,
        threshold: float = 0.5,
        void: Void = "auto",
        **environment: Unpack[Environment],
    ) -> None:
        options = ArrayOptions.from_arguments(threshold, void)
        self._scorer: StreamScorer
        if truth is None:
            if split or sequences or truth_reading:
                raise VosboardError(
                    "`split`, `sequences` and `truth_reading` need `truth` too.",
                    code="invalid_argument",
                )
            # No data is read, so a data directory that is configured but absent is harmless.
            workspace, _ = open_environment(environment | {"data_dir": "."})
            self._protocol_id, self._cp_weights = protocol or DEFAULT_PROTOCOL_ID, CpWeights()
            definition = workspace.load_protocol(self._protocol_id)
            plan, self._metric_ids = create_array_plan(
                self._protocol_id, definition, metrics or "columns"
            )
            self._scorer = ArrayTruthScorer(plan, options)
            return
        if options.void != "auto":
            truth_reading = {**(truth_reading or {}), "void": options.void or "none"}
        dataset, pool = open_dataset(
            truth,
            {
                **environment,
                "protocol": protocol,
                "split": split,
                "sequences": sequences,
                "truth_reading": truth_reading,
            },
        )
        columns = dataset.config.columns or dataset.protocol.columns
        self._dataset, self._metric_ids = dataset.resolve_metrics(metrics or columns)
        self._protocol_id, self._cp_weights = dataset.config.protocol, dataset.config.cp_weights
        plan = create_plan(self._dataset, self._metric_ids)
        self._scorer = DiskTruthScorer(plan, options, scan_truth(self._dataset, pool))

    def reset(self) -> None:
        """Discard all frames, as at the start of an epoch."""
        self._scorer.reset()

    def update(
        self,
        video: Any,
        frame: Any,
        truth: Any = None,
        estimate: Any = None,
        logits: bool = False,
        ids: Any = None,
        *,
        group: str = "",
    ) -> None:
        """Add the frame with the number `frame`, or a batch if `frame` is a list of numbers.

        `truth` and `estimate` are each a label image, `{id: mask}`, or (K, H, W) planes that `ids`
        names, as arrays or tensors. With `logits`, the estimate's floats are logits. A repeated
        frame replaces the previous one. The prompt frame is required too, but needs no estimate.
        """
        self._scorer.update(video, frame, truth, estimate, logits, ids, group)

    def merge(self, *others: Evaluator) -> None:
        """Add the frames of other evaluators, such as those of other processes."""
        for other in others:
            if not isinstance(other, Evaluator):
                raise VosboardError(
                    f"merge takes evaluators; got {type(other).__name__}. For a list of them, call "
                    "`merge(*gathered)`.",
                    code="invalid_argument",
                )
            self._scorer.merge(other._scorer)

    def compute(self) -> dict[str, float]:
        """Return each metric over all videos, for a logger. NaN is undefined."""
        scores = self.scores()[METHOD_NAME]
        return {key: nan if value is None else value for key, value in scores.items()}

    def scores(self) -> Scores:
        """Return the scores by sequence, object and frame. The method is named `estimate`."""
        method_scores = self._scorer.compute_scores()
        return Scores([method_scores], self._metric_ids, self._protocol_id, self._cp_weights)

    def __getstate__(self) -> dict[str, object]:
        # The dataset only keeps a generated truth from being deleted, which this process owns.
        return {key: value for key, value in vars(self).items() if key != "_dataset"}


def score_arrays(
    truth: Any,
    estimate: Any,
    *,
    protocol: str = DEFAULT_PROTOCOL_ID,
    metrics: Metrics | None = None,
    logits: bool = False,
    ids: Any = None,
    void: Void = "auto",
    reading: Settings | None = None,
    truth_reading: Settings | None = None,
    jobs: int | None = 1,
) -> Scores:
    """Score a video, or a mapping of videos by name. The method is named `estimate`.

    A video is a list of frames as `Evaluator` takes them, (T, H, W), or (T, K, H, W) with planes
    that are numbered from 1 unless `ids` names them.
    """
    workspace = Workspace.open(None, ".")
    plan, metric_ids = create_array_plan(protocol, workspace.load_protocol(protocol), metrics)
    readings = (
        parse_reading(reading),
        parse_overrides({"truth_reading": truth_reading}).reading or TruthReading(),
    )
    scores = score_videos(truth, estimate, plan, Pool(jobs), *readings, void, logits, ids)
    return Scores([scores], metric_ids, protocol, CpWeights())


def score_frame(
    truth: Any,
    estimate: Any,
    metrics: Metrics = ("j", "f"),
    *,
    logits: bool = False,
    ids: Any = None,
    void: Void = "auto",
) -> dict[int, dict[str, float]]:
    """Return the scores of each object that either side of one frame shows, with void cleared.

    >>> score_frame([[1, 1, 2, 0]], [[1, 0, 2, 0]], ["j"])
    {1: {'j': 0.5}, 2: {'j': 1.0}}
    """
    metric_set, metric_ids = BUILTIN_METRICS.resolve(metrics)
    return score_single_frame(truth, estimate, metric_set, metric_ids, void, logits, ids)
