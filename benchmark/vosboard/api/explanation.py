"""`explain`: the causes of lost J."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Unpack, get_args

from vosboard.analysis.explanation import (
    EXPLAINED_METRIC_IDS,
    EXTRA_SERIES_IDS,
    create_condition_table,
    create_failure_table,
    create_gap_table,
)
from vosboard.analysis.score_tables import Level
from vosboard.analysis.tables import Row, Table
from vosboard.api.options import Predictions, ScoringOptions, open_scoring_inputs
from vosboard.api.results import Scores
from vosboard.datasets.model import Truth
from vosboard.errors import require_known
from vosboard.formatting.explanation import format_report
from vosboard.scoring.plan import create_plan
from vosboard.scoring.runner import score_predictions
from vosboard.workspace.workspace import PathLike

if TYPE_CHECKING:
    import pandas as pd

ExplanationLevel = Literal[Level, "condition", "failure", "gap"]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Scores):
    """J with the seven causes of its loss. Printing it gives the report that the command prints."""

    truths: Mapping[str, Truth]

    def rows(self, per: ExplanationLevel = "method") -> list[Row]:
        """Return the rows that `--format json` prints.

        A `condition` pools the frames that meet it. A `failure` is a segment of frames in which one
        cause lowers one object's J. `gap` splits the first method's lead over each other one.
        """
        return list(self.as_table(per).rows)

    def table(self, per: ExplanationLevel = "method") -> pd.DataFrame:
        """Return `rows(per)` as a DataFrame."""
        return self.as_table(per).to_dataframe()

    def as_table(self, per: ExplanationLevel = "method") -> Table:
        require_known("level", per, get_args(ExplanationLevel))
        if per == "condition":
            return create_condition_table(self.methods)
        if per == "failure":
            return create_failure_table(self.methods, self.truths)
        return create_gap_table(self.methods) if per == "gap" else super().as_table(per)

    def report(self, failures: int = 5) -> str:
        """Return the causes as bars, the costliest `failures`, the conditions, and any gap."""
        failure_rows = create_failure_table(self.methods, self.truths, failures).rows
        gap_rows = self.rows("gap") if len(self) == 2 else []
        return format_report(self.rows(), failure_rows, self.rows("condition"), gap_rows)

    def __repr__(self) -> str:
        return self.report()


def explain(
    truth: PathLike, predictions: Predictions, **options: Unpack[ScoringOptions]
) -> Explanation:
    """Split each method's 1 - J into seven causes, and find where and when it fails.

    The arguments are those of `score`, except `metrics`.
    """
    dataset, resolved_predictions, pool = open_scoring_inputs(truth, predictions, options)
    plan = replace(create_plan(dataset, EXPLAINED_METRIC_IDS), extra_series_ids=EXTRA_SERIES_IDS)
    return Explanation(
        score_predictions(dataset, resolved_predictions, plan, pool),
        EXPLAINED_METRIC_IDS,
        dataset.config.protocol,
        dataset.config.cp_weights,
        {sequence.name: sequence for sequence in dataset.truths},
    )
