"""The config of a dataset and its board, and that of the whole leaderboard."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from vosboard.config.base import METRIC_NAME_PATTERN, Id, Model, ShortString, Text, allow_path_or
from vosboard.config.protocol import DEFAULT_PROTOCOL_ID
from vosboard.config.reading import TruthReading
from vosboard.config.synthetic import Scene

Publish = Literal["none", "totals", "objects", "frames", "pictures"]
"""How much of a board the repository and the site contain. Each level includes those before it."""

PUBLISH_LEVELS: dict[Publish, str] = {
    "none": "nothing of this board, for a hidden test set",
    "totals": "each entry's rounded scores over the whole dataset, for a private truth",
    "objects": "scores by video and object too, from which an entry can derive true areas",
    "frames": "scores by frame too",
    "pictures": "the video frames and the true masks too",
}

MetricName = Annotated[str, StringConstraints(pattern=METRIC_NAME_PATTERN, max_length=200)]
"""A metric's id, or `module:name` for a custom metric."""

Reference = Literal["empty", "first-mask"]
REFERENCE_IDS: tuple[Reference, ...] = get_args(Reference)
Weight = Annotated[float, Field(ge=0, le=1000)]


class Penalties(Model):
    """Erdem and Sankur's options."""

    error_function: Literal["identity", "square", "maximum"] = Field(
        default="identity", description="The paper's f."
    )
    object_weights: Literal["equal", "area"] = "equal"
    shape_sampling: Literal["arc", "polar"] = Field(
        default="arc",
        description="Equal steps along the outline, or equal angles (convex shapes only).",
    )


class CpWeights(Model):
    dp: Weight = Field(default=1 / 3, description="The paper's α.")
    ds: Weight = Field(default=1 / 3, description="The paper's β.")
    dm: Weight = Field(default=1 / 3, description="The paper's γ.")
    missed: Weight = Field(default=1, description="The paper's C_max.")


class Dataset(Model):
    """Paths are relative to the data directory."""

    name: ShortString | None = None
    description: Text = ""
    credit: Text = Field(default="", description="Who made and labelled the data.")
    download: Text = Field(
        default="", description="How to get the data; shown where it is missing."
    )

    truth: ShortString | None = Field(
        default=None, description="The true masks. May hold `{sequence}`."
    )
    frames: ShortString | None = Field(
        default=None, description="The video frames. May hold `{sequence}`."
    )
    synthetic: dict[Id, Scene] = Field(
        default={}, description="Scenes to generate, in place of `truth`."
    )
    reading: TruthReading = Field(default_factory=TruthReading)
    sequences: tuple[ShortString, ...] = Field(
        default=(), description="The sequences to score (default: all)."
    )
    folders: dict[ShortString, ShortString] = Field(
        default={}, description="By sequence, its directory, if the names differ."
    )
    splits: dict[
        ShortString,
        Annotated[ShortString | tuple[ShortString, ...], allow_path_or(tuple[ShortString, ...])],
    ] = Field(
        default={}, description="Named lists of sequences, or text files with one on each line."
    )
    split: ShortString | None = Field(
        default=None, description="The board's split: in `splits`, or `ImageSets`."
    )
    attributes: Annotated[
        ShortString | dict[ShortString, tuple[ShortString, ...]],
        allow_path_or(dict[ShortString, tuple[ShortString, ...]]),
    ] = Field(default={}, description="Each sequence's attributes, or a table of True and False.")
    attribute_names: dict[ShortString, ShortString] = Field(
        default={}, description="The full name of each attribute."
    )
    motion: ShortString | None = Field(
        default=None, description="A CSV of true motion, used for DM."
    )

    protocol: Id = DEFAULT_PROTOCOL_ID
    penalties: Penalties = Field(default_factory=Penalties)
    cp_weights: CpWeights = Field(default_factory=CpWeights)

    metrics: tuple[MetricName, ...] = Field(
        default=(), description="More metrics to measure: optional ones, or a custom `module:name`."
    )
    rank_by: MetricName = Field(
        default="jf", description="The metric that ranks the board (default: the protocol's first)."
    )
    columns: tuple[MetricName, ...] = Field(
        default=("jf", "j", "f"),
        description="The metrics shown by default (default: the protocol's).",
    )
    tracks: tuple[ShortString, ...] = Field(
        default=(), description="Kinds of `supervision` that are also ranked among themselves."
    )
    references: tuple[Reference, ...] = Field(default=(), description="Unranked rows to show.")
    publish: Publish = Field(
        default="totals",
        description="What the repository and the site hold. "
        + " ".join(f"{level}: {content}." for level, content in PUBLISH_LEVELS.items()),
    )

    @property
    def displayed_metrics(self) -> list[str]:
        """The board's columns, with the ranking metric among them."""
        return list(dict.fromkeys([self.rank_by, *self.columns]))

    def find_track(self, supervision: str | None) -> str | None:
        """Return the track named `supervision`, ignoring case, spaces, `_` and `-`."""
        if supervision in self.tracks:
            return supervision
        name = _normalize_track_name(supervision or "")
        return next((track for track in self.tracks if _normalize_track_name(track) == name), None)

    def publishes(self, level: Publish) -> bool:
        """Return whether the board publishes at least as much as `level`."""
        levels = get_args(Publish)
        return levels.index(self.publish) >= levels.index(level)

    @model_validator(mode="after")
    def _validate_truth_source(self) -> Self:
        if bool(self.truth) == bool(self.synthetic):
            raise ValueError("set either `truth` (the directory of true masks) or `synthetic`")
        return self


def _normalize_track_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


class Leaderboard(Model):
    title: ShortString = "Video object segmentation leaderboard"
    description: Text = ""
    repository: ShortString | None = Field(
        default=None, description="A link to where submissions are sent."
    )
    package: ShortString | None = Field(
        default=None,
        description="What submitters give `pip install` to get vosboard, such as git+URL@TAG.",
    )
    boards: tuple[Id, ...] = Field(
        default=(),
        description="Dataset ids, in order. Any other that has a submission is published too, "
        "after them. To hide a board, set `publish: none` in its dataset's file.",
    )


def resolve_data_path(data_directory: Path, path: str) -> Path:
    """Resolve a `path` from a YAML file, which may have `~` or backslashes."""
    return data_directory / Path(path.replace("\\", "/")).expanduser()
