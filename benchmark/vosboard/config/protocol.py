"""A protocol: the settings that select which frames and objects are scored."""

from typing import Literal

from pydantic import Field

from vosboard import limits
from vosboard.config.base import Id, Model, Text
from vosboard.errors import suggest_argument

DEFAULT_PROTOCOL_ID = "plain"
MATCHING_PROTOCOL_ID = "plain-matched"

# What an error suggests when masks don't fit the protocol's treatment of ids.
MATCH_IDS_OPTION = suggest_argument(
    "If the method chooses its own ids or colours", "protocol", MATCHING_PROTOCOL_ID
)
MATCH_DAVIS_IDS_OPTION = suggest_argument(
    "For DAVIS's unsupervised task", "protocol", "davis-2017-unsupervised"
)
FOREGROUND_OPTION = suggest_argument("To score all objects as one", "protocol", "segtrack")


class Parameters(Model):
    """Variants of metric definitions. A `Metric` declares which of these it takes."""

    j_smoothing: int = Field(
        default=0, ge=0, le=1, description="Pixels added to J's intersection and to its union."
    )
    f_radius: Literal["davis", "mose-v2"] = Field(
        default="davis",
        description="F's tolerance is 0.8% of the diagonal: rounded up, or as MOSEv2 rounds it.",
    )
    f_short_side: int | None = Field(
        default=None,
        ge=1,
        le=limits.MAX_SIDE,
        description="Scale both masks to this short side before measuring F.",
    )


class Packing(Model):
    """The layout of the zip that the benchmark's server accepts."""

    folder: Id | None = Field(
        default=None, description="The directory that contains the sequences."
    )
    masks: Literal["labels", "objects", "expressions", "vot"] = Field(
        default="labels",
        description="One label image a frame; a directory for each object (`000`) or for each "
        "expression (`0`); or the VOT toolkit's text files.",
    )


class Protocol(Model):
    description: Text = Field(
        default="", description="Shown to readers. It has no effect on scores."
    )
    skip_first: bool = Field(default=False, description="Exclude the first annotated frame.")
    skip_last: bool = Field(default=False, description="Exclude the last annotated frame.")
    objects: Literal["all", "first-frame", "first-frame-range", "foreground"] = Field(
        default="all",
        description="Every id in the truth; those in its first frame; those no higher than that "
        "frame's highest; or all merged in one.",
    )
    start: Literal["video", "appearance", "after-appearance", "appearance-in-either"] = Field(
        default="appearance",
        description="An object counts from the video's start, from its first appearance in the "
        "truth, from the frame after that, or from its first in either truth or estimate.",
    )
    void: Literal["ignore", "background", "object"] = Field(
        default="ignore",
        description="Clear the truth's void pixels (255) from both masks, or only from it; or "
        "score 255 as an ordinary object.",
    )
    ids: Literal["same", "drop-unknown", "match"] = Field(
        default="same",
        description="Predicted ids are the truth's and others are an error; others are dropped; "
        "or they are proposals, matched to objects once a sequence.",
    )
    max_proposals: int = Field(
        default=20, ge=1, le=limits.MAX_OBJECTS, description="The highest id allowed when matching."
    )
    match_by: Id = Field(default="jf", description="The metric whose mean matching maximises.")
    rows_follow: Literal["truth", "estimate"] = Field(
        default="truth",
        description="Under matching, a row has the true object's id, or the predicted one.",
    )
    parameters: Parameters = Field(
        default_factory=Parameters, description="The benchmark's variants of metric definitions."
    )
    loader: Id | None = Field(
        default=None, description="Reads the benchmark's layout and metadata, if it has any."
    )
    average: Literal["objects", "groups"] = Field(
        default="objects",
        description="A dataset's score is the mean over its objects, or over its groups' means.",
    )
    columns: tuple[Id, ...] = Field(
        default=("jf", "j", "f"),
        description="The benchmark's official metrics, the ranking one first.",
    )
    extra_metrics: tuple[Id, ...] = Field(default=(), description="Optional metrics to report too.")
    packing: Packing = Field(default_factory=Packing, description="What `vosboard pack` writes.")

    @property
    def reported_metric_ids(self) -> tuple[str, ...]:
        """The metrics that this protocol names, which are reported even if they are optional."""
        return *self.columns, *self.extra_metrics

    def get_scoring_settings(self, *, exclude_defaults: bool = False) -> dict[str, object]:
        """Return the fields that affect scores, as JSON data."""
        excluded_fields = {"description", "columns", "extra_metrics", "packing"}
        return self.model_dump(
            mode="json", exclude=excluded_fields, exclude_defaults=exclude_defaults
        )
