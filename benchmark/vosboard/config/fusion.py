"""How masks are fused: the method and its parameters."""

from typing import Literal

from pydantic import Field, model_validator

from vosboard.config.base import Model

LITERAL_AGGREGATION = {
    "outline": "superpixels",
    "vote_floor": 0.01,
    "appearance_weight": 1,
    "appearance_floor": 0.01,
    "class_balance": 0,
    "codebook_threshold": 10,
    "codebook_softness": 5,
    "superpixel_size": 30,
    "compactness": 20,
    "spatial_weight": 2.5,
    "temporal_weight": 2.5,
    "window": 100,
}
"""The defaults under `votes: hard`: the paper's values, and ours where it gives none."""


class FusionSettings(Model):
    """A method and its parameters. A method ignores the parameters of the others."""

    method: Literal["vote", "aggregation", "consensus"] = Field(
        default="consensus",
        description="vote: a strict majority. aggregation: a graph cut over votes and colours. "
        "consensus: weights the inputs, then classifies the pixels where they differ. "
        "The default is aggregation if any of its parameters is given.",
    )

    votes: Literal["weighted", "soft", "hard"] = Field(
        default="weighted",
        description="aggregation: the vote term weighs each input by its estimated errors "
        "(weighted), counts all alike (soft), or reads the majority's mask as in the paper (hard). "
        "With hard, the other parameters default to the paper's too.",
    )
    outline: Literal["pixels", "superpixels"] = Field(
        default="pixels",
        description="aggregation: decide the pixels along the cut one by one, or keep whole "
        "superpixels as in the paper.",
    )
    vote_floor: float = Field(
        default=0.2, ge=1e-6, le=0.49, description="aggregation: keeps φ_g this far from 0 and 1."
    )
    foreground_prior: float = Field(
        default=0.5,
        ge=0.01,
        le=0.99,
        description="aggregation: a superpixel's prior of being the object; 0.5 is neutral.",
    )

    appearance_weight: float = Field(
        default=0.45, ge=0, le=100, description="aggregation: weight of Φ_a, where Φ_g has 1."
    )
    appearance_floor: float = Field(
        default=0.02, ge=1e-6, le=0.49, description="aggregation: keeps φ_a this far from 0 and 1."
    )
    class_balance: float = Field(
        default=1,
        ge=0,
        le=1,
        description="aggregation: at 0 every pixel counts alike in the regression, as in the "
        "paper; at 1 the object counts as much as its surroundings.",
    )
    radius: int = Field(
        default=50,
        ge=1,
        le=500,
        description="aggregation: R, how many pixels an object's surroundings reach.",
    )
    codebook_threshold: float = Field(
        default=20,
        ge=1,
        le=450,
        description="aggregation: the RGB distance past which a colour starts a new codeword.",
    )
    codebook_softness: float = Field(
        default=8,
        ge=0.1,
        le=500,
        description="aggregation: τ, the RGB distance over which a codeword's weight falls by e.",
    )
    ridge: float = Field(
        default=1, ge=1e-3, le=1e9, description="aggregation: λ, the regression's penalty."
    )

    superpixel_size: int = Field(
        default=20, ge=16, le=10_000, description="aggregation: pixels in a SLIC superpixel."
    )
    compactness: float = Field(
        default=12,
        ge=1,
        le=1000,
        description="aggregation: SLIC's compactness; higher gives squarer superpixels.",
    )
    spatial_weight: float = Field(
        default=2, ge=0, le=1000, description="aggregation: w_s, the weight of Φ_w."
    )
    temporal_weight: float = Field(
        default=2, ge=0, le=1000, description="aggregation: w_t, the weight of Φ_b."
    )
    window: int = Field(
        default=10,
        ge=8,
        le=1000,
        description="aggregation: the most frames in one cut; fewer where they are large.",
    )

    @model_validator(mode="before")
    @classmethod
    def _infer_method(cls, content: object) -> object:
        """Select aggregation if any parameter is set, since no other method has parameters."""
        parameters = FusionSettings.model_fields.keys() - {"method"}
        if isinstance(content, dict) and not content.get("method") and parameters & set(content):
            return content | {"method": "aggregation"}
        return content

    @model_validator(mode="before")
    @classmethod
    def _apply_paper_defaults(cls, content: object) -> object:
        """`votes: hard` selects the paper's method, so the other fields take its defaults."""
        if isinstance(content, dict) and content.get("votes") == "hard":
            return LITERAL_AGGREGATION | content
        return content

    @property
    def needs_frames(self) -> bool:
        """Whether the method reads the video frames as well as the masks."""
        return self.method != "vote"
