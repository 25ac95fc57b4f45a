"""paper.yaml: the columns and the rows of a paper's table. Paths are relative to the file."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vosboard.config.base import Model, ShortString, ShortStrings
from vosboard.config.reading import MaskReading, TruthReading

EVERY_COLUMN = "{dataset}"
"""The placeholder for a column's name in a path, and the key of `masks` for all other columns."""


def _split_at_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _validate_bibtex_keys(text: str) -> str:
    """Reject LaTeX control characters, since the keys are inserted without escaping."""
    if not re.fullmatch(r"[A-Za-z0-9_:./+, -]+", text):
        raise ValueError(f"expected a BibTeX key such as oh2019video, not '{text}'")
    return text


def _to_masks_by_column(value: object) -> object:
    return value if isinstance(value, dict) else {EVERY_COLUMN: value}


Names = Annotated[tuple[ShortString, ...], BeforeValidator(_split_at_commas)]
BibtexKeys = Annotated[ShortString, AfterValidator(_validate_bibtex_keys)]


class PaperColumn(Model):
    """A dataset, with one table column for each of its metrics."""

    dataset: ShortString | None = Field(
        default=None, description="A dataset's id, or its YAML file."
    )
    truth: ShortString | None = Field(
        default=None, description="The true masks, with no `dataset` or in place of its truth."
    )
    name: ShortString | None = Field(
        default=None, description="Its key in rows, and the value of {dataset}."
    )
    title: ShortString | None = Field(default=None, description="Its heading.")
    protocol: ShortString | None = None
    split: ShortString | None = None
    sequences: Names = ()
    reading: TruthReading | None = None
    metrics: Names = Field(default=(), description="Default: the ranking metric.")

    @model_validator(mode="after")
    def _validate_truth_source(self) -> Self:
        if not (self.dataset or self.truth):
            raise ValueError("give `dataset` (an id) or `truth` (the path to the true masks)")
        return self


class PaperRow(Model):
    """A method. In each column it shows its masks' scores, else its record, else a quotation."""

    name: ShortString | None = None
    masks: Annotated[dict[ShortString, ShortStrings], BeforeValidator(_to_masks_by_column)] = Field(
        default={},
        description="A path with {dataset}, in which each match of * is a run; or a list of "
        "paths; or either for each column.",
    )
    reading: MaskReading = Field(default_factory=MaskReading)
    submission: ShortString | None = Field(default=None, description="A submission's id.")
    quoted: dict[ShortString, dict[ShortString, float | None]] = Field(
        default={}, description="By column and then by metric. Fractions run from 0 to 1."
    )
    source: ShortString | None = Field(default=None, description="Where `quoted` was printed.")
    group: ShortString | None = Field(default=None, description="The title of its section of rows.")
    cite: BibtexKeys | None = Field(default=None, description="A BibTeX key.")
    extra: dict[ShortString, str | None] = Field(
        default={}, description="Free columns, by heading. `true` is a tick and `false` a blank."
    )

    @model_validator(mode="after")
    def _validate_required_keys(self) -> Self:
        if not (self.masks or self.submission or self.quoted):
            raise ValueError("give `masks`, `submission` or `quoted`")
        if not (self.name or self.submission):
            raise ValueError("give the row a `name`")
        if bool(self.quoted) != bool(self.source):
            raise ValueError("give `quoted` and `source` (where it was printed) together")
        return self


class Paper(Model):
    columns: tuple[PaperColumn, ...] = Field(min_length=1, max_length=100)
    rows: tuple[PaperRow, ...] = Field(min_length=1, max_length=1000)
    best: Literal["table", "group", "none"] = Field(
        default="table", description="Among which rows the best and the second are marked."
    )
    width: float | None = Field(
        default=None,
        ge=100,
        le=2000,
        description="The available width in points (default: an article's).",
    )
