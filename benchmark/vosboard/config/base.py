"""The base of every config model, and the field types that they share."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._+-]{0,79}$"
METRIC_NAME_PATTERN = r"^([A-Za-z0-9][A-Za-z0-9._+-]*|[\w.]+:[\w.]+)$"
DATE_PATTERN = r"^\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?$"

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?", re.IGNORECASE)


def is_id(text: str) -> bool:
    """Return whether `text` is a valid id, and so a valid file name on every operating system.

    >>> [is_id(text) for text in ("epo+", "a/b", "nul", "con.1", "a.")]
    [True, False, False, False, False]
    """
    is_invalid_on_windows = text.endswith(".") or _WINDOWS_DEVICE.fullmatch(text)
    return bool(re.fullmatch(ID_PATTERN, text)) and not is_invalid_on_windows


def _validate_portable_name(text: str) -> str:
    if not is_id(text):
        raise ValueError(f"'{text}' is not a valid file name on Windows. Choose another id")
    return text


Id = Annotated[str, StringConstraints(pattern=ID_PATTERN), AfterValidator(_validate_portable_name)]
"""Used as a file or directory name, so it can't contain a path separator."""

ShortString = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Text = Annotated[str, StringConstraints(max_length=10_000)]

ShortStrings = Annotated[
    tuple[ShortString, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]
"""A list, or a single string in place of a list of one."""


class Model(BaseModel):
    """Frozen, and rejects unknown keys. Field names and defaults are hashed into records."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        # Building validators takes much of the start-up time, and a command needs few.
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_null_values(cls, content: object) -> object:
        """Give the default to a known key whose value is null, and to a null model."""
        if not isinstance(content, dict):
            return {} if content is None else content
        fields = cls.model_fields
        return {
            key: value for key, value in content.items() if value is not None or key not in fields
        }


def allow_path_or(content_type: Any) -> WrapValidator:
    """Validate a path or an inline `content_type`, and report only the errors of that branch."""

    def validate(value: object, validate_union: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, str):
            return validate_union(value)
        return TypeAdapter(content_type).validate_python(value)

    return WrapValidator(validate)
