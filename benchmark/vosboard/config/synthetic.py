"""A generated sequence, as a dataset's YAML describes it. Lengths are pixels; y points down."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from vosboard.config.base import Model, ShortString
from vosboard.limits import MAX_FRAMES, MAX_PIXELS, MAX_SIDE

MAX_SCENE_OBJECTS = 254  # 255 would be read as void
MAX_GROWTH = 100


def _validate_relative_path(path: str) -> str:
    parts = path.replace("\\", "/").split("/")
    if not parts[0] or ":" in parts[0] or ".." in parts or "\0" in path:
        raise ValueError(f"{path!r} is not inside the data directory. Give a path relative to it.")
    return path


_ImagePath = Annotated[ShortString, AfterValidator(_validate_relative_path)]
_SideLength = Annotated[int, Field(ge=16, le=MAX_SIDE)]
_Channel = Annotated[int, Field(ge=0, le=255)]
_Coordinate = Annotated[float, Field(ge=-4 * MAX_SIDE, le=4 * MAX_SIDE)]
_Speed = Annotated[float, Field(ge=-1000, le=1000)]


class SceneObject(Model):
    """A drawn car, or a sprite cut from an image, and how it moves."""

    sprite: _ImagePath | None = Field(
        default=None,
        description="An image to cut the object from, in the data directory. Default: a car.",
    )
    mask: _ImagePath | None = Field(
        default=None, description="The sprite's mask, of the same size: black outside the object."
    )
    colour: tuple[_Channel, _Channel, _Channel] = Field(
        default=(255, 255, 252), description="The drawn car's colour: red, green and blue."
    )
    width: int | None = Field(
        default=None,
        ge=4,
        le=MAX_SIDE,
        description="Width in frame 0. Default: a sprite's width, or 30% of the frame's for a car.",
    )
    start: tuple[_Coordinate, _Coordinate] | None = Field(
        default=None,
        description="The centre (x, y) in frame 0. Default: a lane across the flower bed.",
    )
    velocity: tuple[_Speed, _Speed] = Field(
        default=(3.0, -1.0), description="Pixels per frame, rightwards and downwards."
    )
    angle: float = Field(
        default=0.0, ge=-360, le=360, description="Degrees anticlockwise in frame 0."
    )
    turning: float = Field(
        default=0.0, ge=-180, le=180, description="Degrees anticlockwise per frame."
    )
    scaling: float = Field(
        default=1.0, ge=0.5, le=2, description="The factor it grows by each frame."
    )

    @model_validator(mode="after")
    def _validate_sprite(self) -> Self:
        if (self.sprite is None) != (self.mask is None):
            raise ValueError("`sprite` and `mask` go together. Set both, or neither for a car.")
        if self.sprite and self.colour != SceneObject.model_fields["colour"].default:
            raise ValueError("`colour` affects only the drawn car. Remove it, or remove `sprite`.")
        return self


class Occluder(Model):
    """A tree trunk in front of every object, as tall as the frame. It is background."""

    x: _Coordinate = Field(description="The column of its centre in frame 0.")
    width: int = Field(default=24, ge=2, le=MAX_SIDE, description="Its width.")
    speed: _Speed = Field(default=0.0, description="Pixels per frame, rightwards.")


class Scene(Model):
    """One sequence. The defaults give Erdem and Sankur's 'taxi in the garden'."""

    seed: int = Field(
        default=0, ge=0, lt=2**64, description="Seeds the garden, the bark and the noise."
    )
    size: tuple[_SideLength, _SideLength] = Field(
        default=(352, 240), description="The frames' width and height."
    )
    length: int = Field(default=15, ge=1, le=MAX_FRAMES, description="The number of frames.")
    background: _ImagePath | None = Field(
        default=None,
        description="An image in the data directory, scaled and cropped to `size`. "
        "Default: a drawn garden.",
    )
    pan: _Speed = Field(
        default=0.0,
        description="Pixels per frame that the background slides rightwards, mirrored at its ends.",
    )
    objects: tuple[SceneObject, ...] = Field(
        default_factory=lambda: (SceneObject(),),
        min_length=1,
        max_length=MAX_SCENE_OBJECTS,
        description="The objects, from back to front. Their ids count from 1.",
    )
    occluders: tuple[Occluder, ...] = Field(
        default=(), max_length=100, description="Tree trunks that hide the objects."
    )
    noise: float = Field(
        default=0.0,
        ge=0,
        le=128,
        description="Standard deviation of Gaussian noise, in levels of 255.",
    )

    @model_validator(mode="after")
    def _validate_size_and_scaling(self) -> Self:
        width, height = self.size
        if width * height > MAX_PIXELS:
            raise ValueError(f"`size` is {width}x{height}. Give at most {MAX_PIXELS:,} pixels.")
        max_scaling = MAX_GROWTH ** (1 / max(self.length - 1, 1))
        for number, item in enumerate(self.objects, 1):
            if not 1 / max_scaling <= item.scaling <= max_scaling:
                raise ValueError(
                    f"object {number} changes size more than {MAX_GROWTH}-fold in {self.length} "
                    "frames. Bring `scaling` nearer to 1, or lower `length`."
                )
        return self

    @property
    def files(self) -> tuple[str, ...]:
        """The images that the scene reads, each once, relative to the data directory."""
        sprite_paths = [path for item in self.objects for path in (item.sprite, item.mask)]
        return tuple(dict.fromkeys(path for path in [self.background, *sprite_paths] if path))
