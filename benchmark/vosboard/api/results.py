"""`Scores`, the result of scoring."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from vosboard.analysis.matrices import ScoreMatrices, nan_to_none
from vosboard.analysis.score_tables import Level, create_prediction_table, has_level
from vosboard.analysis.tables import Row, Table
from vosboard.config.dataset import CpWeights
from vosboard.formatting.readings import describe_notes, describe_readings
from vosboard.scoring.results import MethodScores

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Mapping[str, float | None]]):
    """A mapping from each method's name to its scores over the dataset. None is undefined."""

    methods: Sequence[MethodScores]
    metrics: Sequence[str]
    protocol: str
    cp_weights: CpWeights

    def __getitem__(self, method: str) -> dict[str, float | None]:
        index = {name: index for index, name in enumerate(self)}[method]
        return {key: nan_to_none(self._matrices[key].scores[index]) for key in self.metrics}

    def __iter__(self) -> Iterator[str]:
        return (scores.method for scores in self.methods)

    def __len__(self) -> int:
        return len(self.methods)

    def __repr__(self) -> str:
        return f"Scores({dict(self)})"

    def rows(self, per: Level = "method") -> list[Row]:
        """Return the rows that `--format json` prints, with the metrics that exist at `per`."""
        return list(self.as_table(per).rows)

    def table(self, per: Level = "method") -> pd.DataFrame:
        """Return `rows(per)` as a DataFrame."""
        return self.as_table(per).to_dataframe()

    def as_table(self, per: Level = "method") -> Table:
        """Return `rows(per)` as the input of `formatting.formats.format_table`."""
        return create_prediction_table(self._matrices, self.metrics, per)

    def readings(self) -> Iterator[str]:
        """Yield a line on how the truth's files were read, and one for each method."""
        return describe_readings(self.methods)

    def notes(self) -> Iterator[str]:
        """Yield warnings about valid but suspicious input."""
        return (note for scores in self.methods for note in describe_notes(scores))

    def has_values(self, per: Level) -> bool:
        """Return whether any metric that exists at this level is defined for the first method."""
        return any(
            value is not None and has_level(self._matrices.metric_set[key], per)
            for key, value in self[self.methods[0].method].items()
        )

    def select_dependencies(self) -> Scores:
        """Return the scores that these metrics are computed from, such as J and F for G."""
        return replace(
            self, metrics=[key for key in self.methods[0].metrics if key not in self.metrics]
        )

    def __getstate__(self) -> dict[str, object]:
        # The matrices hold metrics' functions, which plain pickle can't serialize.
        return {key: value for key, value in vars(self).items() if key != "_matrices"}

    @cached_property
    def _matrices(self) -> ScoreMatrices:
        return ScoreMatrices(self.methods, self.methods[0].metric_set, self.cp_weights)
