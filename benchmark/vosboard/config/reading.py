"""Reading options: explicit properties of mask files, which are otherwise inferred."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from vosboard import limits
from vosboard.config.base import Model
from vosboard.errors import OptionScope


def _create_pixel_value_validator(*keywords: str) -> BeforeValidator:
    """Accept one of `keywords`, an integer, or a color, which is normalized to `red,green,blue`."""

    def parse(raw_value: object) -> int | str:
        text = re.sub(r"[\s()\[\]'\"]", "", str(raw_value).lower())
        if text in keywords:
            return text
        if re.fullmatch(r"#[0-9a-f]{6}", text):
            text = ",".join(map(str, bytes.fromhex(text[1:])))
        if re.fullmatch(r"[0-9]{1,5}(,[0-9]{1,3},[0-9]{1,3})?", text):
            numbers = list(map(int, text.split(",")))
            if max(numbers) <= (limits.MAX_ID if len(numbers) == 1 else 255):
                return numbers[0] if len(numbers) == 1 else ",".join(map(str, numbers))
        raise ValueError(
            f"expected {', '.join(keywords)}, a value from 0 to {limits.MAX_ID}, or a colour "
            "such as 255,255,255"
        )

    return BeforeValidator(parse, json_schema_input_type=int | str | list[int])


class Reading(Model):
    scope: ClassVar[OptionScope] = "reading"

    values: Literal["auto", "ids", "ranked", "nonzero", "soft", "logits"] = Field(
        default="auto",
        description="Pixel values are object ids; they map to the ids in ascending order; any but "
        "the background is the object; those above `threshold` are; or those above 0 are.",
    )
    threshold: float = Field(
        default=0.5,
        gt=0,
        lt=1,
        description="For soft masks, as a fraction of full scale (1, 255 or 65535).",
    )
    background: Annotated[int | str, _create_pixel_value_validator("auto")] = Field(
        default="auto", description="The value or the colour (red,green,blue) of the background."
    )
    void: Annotated[int | str, _create_pixel_value_validator("auto", "none")] = Field(
        default="auto",
        description="The value or the colour of void pixels, or `none`.",
    )
    time_axis: Literal["auto", "first", "last"] = Field(
        default="auto", description="The time axis of an array."
    )

    def with_overrides(self, overrides: Reading) -> Self:
        """Return a copy with the keys that were explicitly set in `overrides`."""
        return self.model_copy(update=overrides.model_dump(exclude_unset=True))


class TruthReading(Reading):
    scope: ClassVar[OptionScope] = "truth_reading"

    layout: Literal["auto", "videos", "objects"] = Field(
        default="auto",
        description="Whether the directories that contain the files are videos or objects.",
    )


class MaskReading(Reading):
    pairing: Literal["auto", "number", "order"] = Field(
        default="auto",
        description="Pair frames with the truth's by the number in their names, or in order.",
    )
    frame_offset: int | None = Field(
        default=None,
        ge=-limits.MAX_FRAMES,
        le=limits.MAX_FRAMES,
        description="Added to each frame's number, or to its index when pairing in order.",
    )
    resize: Literal["never", "nearest"] = Field(
        default="never", description="Whether masks of another size are scaled to the truth's."
    )
