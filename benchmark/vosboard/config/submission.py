"""A submission: a method, and for each dataset where its masks come from or what it reported."""

from functools import cache
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    StringConstraints,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from vosboard.config.base import DATE_PATTERN, Id, Model, ShortString, ShortStrings, Text
from vosboard.config.fusion import FusionSettings
from vosboard.config.reading import MaskReading

Date = Annotated[str, StringConstraints(pattern=DATE_PATTERN)]


class Speed(Model):
    """As the authors report it."""

    fps: float = Field(gt=0, description="Frames per second.")
    hardware: ShortString | None = None


BySequence = Annotated[dict[ShortString, float], Field(max_length=1000)]


def _validate_reported_score(value: object, _: ValidatorFunctionWrapHandler) -> object:
    """Validate one number or a mapping by sequence, and report only the errors of that branch."""
    return _get_score_adapter(isinstance(value, dict)).validate_python(value)


@cache
def _get_score_adapter(is_by_sequence: bool) -> TypeAdapter[object]:
    return TypeAdapter(BySequence if is_by_sequence else float, config=Model.model_config)


class Reported(Model):
    """Numbers quoted from a paper. They are marked as such, and never ranked."""

    source: ShortString = Field(description="Where they were printed.")
    scores: dict[Id, Annotated[float | BySequence, WrapValidator(_validate_reported_score)]] = (
        Field(
            max_length=30,
            description="By metric: one number for the whole dataset, or one for each sequence.",
        )
    )
    averages: dict[Id, float] = Field(
        default={},
        max_length=30,
        description="By metric: the average that the source prints beside its sequences.",
    )

    @property
    def totals(self) -> dict[str, float]:
        """The numbers for the whole dataset, by metric id."""
        return {
            key.lower(): score for key, score in self.scores.items() if not isinstance(score, dict)
        }

    @property
    def by_sequence(self) -> dict[str, dict[str, float]]:
        return {key: score for key, score in self.scores.items() if isinstance(score, dict)}


class Fusion(FusionSettings):
    inputs: tuple[Id, ...] = Field(min_length=1, max_length=64, description="Submission ids.")


class SubmissionResult(MaskReading):
    masks: ShortString | None = Field(
        default=None,
        description="A path in the submission, or under `outputs/` in the data directory.",
    )
    baseline: Literal["motion-clustering", "edge-matching", "fuzzy-c-means"] | None = Field(
        default=None, description="Generate the masks with one of the built-in methods."
    )
    fusion: Fusion | None = Field(
        default=None, description="Generate the masks by fusing other submissions."
    )
    motion: ShortString | None = Field(
        default=None, description="A CSV, where the dataset supplies motion."
    )
    reported: Reported | None = None

    @model_validator(mode="after")
    def _validate_mask_source(self) -> Self:
        source_count = sum(map(bool, (self.masks, self.baseline, self.fusion)))
        if source_count > 1 or not (source_count or self.reported):
            raise ValueError("set one of `masks`, `baseline` and `fusion`, or only `reported`")
        return self

    @property
    def has_masks(self) -> bool:
        return bool(self.masks or self.baseline or self.fusion)

    @property
    def reading(self) -> MaskReading:
        return MaskReading(**self.model_dump(include=set(MaskReading.model_fields)))


class Submission(Model):
    """Its id is the name of its directory."""

    name: ShortString | None = None
    authors: ShortStrings = Field(default=(), max_length=500)
    title: ShortString | None = Field(default=None, description="The paper's title.")
    venue: ShortString | None = None
    paper: ShortString | None = Field(default=None, description="A link to the paper.")
    code: ShortString | None = Field(default=None, description="A link to the code.")
    date: Date | None = Field(default=None, description="2024, 2024-06 or 2024-06-30.")
    supervision: ShortString | None = Field(
        default=None, description="The track, such as semi-supervised."
    )
    training_data: ShortString | None = None
    speed: Speed | None = None
    notes: Text = ""
    results: dict[Id, SubmissionResult] = Field(default={}, description="By dataset id.")
