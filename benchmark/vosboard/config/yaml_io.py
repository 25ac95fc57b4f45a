"""Reads and writes config files. Every scalar stays a string until its field's type parses it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vosboard import limits
from vosboard.config.base import DATE_PATTERN, ID_PATTERN, METRIC_NAME_PATTERN, Model
from vosboard.errors import VosboardError, suggest_name

type KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""

_NULL_SCALARS = {"", "~", "null", "Null", "NULL"}
_MAX_REPORTED_ERRORS = 20

_EXPECTED_VALUES = {
    ID_PATTERN: "an id of letters, digits and . _ + - (80 at most, a letter or digit first)",
    METRIC_NAME_PATTERN: "a metric's id, such as jf, or `module:name`",
    DATE_PATTERN: "a date like 2024, 2024-06 or 2024-06-30",
    "string_pattern_mismatch": "a valid name",
    "model_type": "`key: value` lines",
    "dict_type": "`key: value` lines",
    "tuple_type": "a list, like [a, b]",
    "string_type": "text (put it in quotes)",
}
"""Descriptions of valid values, by the pattern that failed or else by pydantic's error type."""

_SYNTAX_SUGGESTIONS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break spaces with ordinary ones.",
    "```": "Remove the ``` lines.",
    "/{": "Quote a path that has braces.",
    "": "Check the indentation. Use single quotes for text with `: `, `\\` or a leading symbol.",
}
"""By a substring of the invalid lines. The first match is used, and the last always matches."""


def load_yaml[Config: Model](path: Path, model: type[Config]) -> Config:
    """Read and validate a file. The error lists each invalid value with its line and key."""
    require_file(path, limits.MAX_YAML_BYTES)
    document = _Document(path)
    return validate_config(document.content, model, path, document.line_numbers)


def require_file(path: Path, max_bytes: int) -> None:
    """Raise an error unless `path` is a regular file of at most `max_bytes`."""
    if not path.is_file():
        raise VosboardError(f"{path}: no such file.", code="not_found")
    if path.stat().st_size > max_bytes:
        raise VosboardError(
            f"{path} is over the limit of {max_bytes:,} bytes.", code="limit_exceeded"
        )


def validate_config[Config: Model](
    content: object,
    model: type[Config],
    location: object,
    line_numbers: dict[KeyPath, int] | None = None,
    *,
    code: str = "invalid_config",
) -> Config:
    """Build `model` from plain data. Each line of the error starts with `location`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # Pydantic also reports a list as too short if all of its items are invalid.
        details = [
            detail
            for detail in error.errors()
            if not (detail["type"] == "too_short" and detail["input"])
        ]
        messages = []
        for detail in (details or error.errors())[:_MAX_REPORTED_ERRORS]:
            key_path = tuple(part for part in detail["loc"] if part != "[key]")
            line_number = (line_numbers or {}).get(key_path)
            prefix = f"{location}, line {line_number}" if line_number else location
            messages.append(f"{prefix}: {_format_validation_error(detail, key_path, model)}")
        raise VosboardError("\n".join(messages), code=code) from None


def dump_yaml(config: Model) -> str:
    """Return the keys of `config` that differ from their defaults, as YAML."""
    content = config.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=100)


class _Document:
    """A YAML file as plain data. It rejects tags and duplicate keys, and limits alias expansion."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line_numbers: dict[KeyPath, int] = {}
        self._value_count = 0
        content = path.read_bytes()
        try:
            self._validate_events(yaml.parse(content, yaml.CBaseLoader))
            root = yaml.compose(content, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            line_index = error.problem_mark.line if error.problem_mark else 0
            if "depth" in str(error.problem):  # The parser reached its limit during lookahead.
                self._count_value(line_index, limits.MAX_YAML_DEPTH + 1)
            # The parser often stops one line after the cause, which may be an invisible character.
            lines = content.decode(errors="replace").splitlines()[: line_index + 1][-2:]
            substring = next(key for key in _SYNTAX_SUGGESTIONS if key in "".join(lines))
            message = f"not valid YAML ({error.problem}). {_SYNTAX_SUGGESTIONS[substring]}"
            raise self._create_error(line_index, message) from None
        except yaml.YAMLError:
            raise VosboardError(
                f"{path} is not UTF-8 text. Save it as UTF-8.", code="invalid_encoding"
            ) from None
        if root is None:
            raise VosboardError(f"{path} is empty. Fill it in, or remove it.", code="empty_config")
        self._value_count = 0  # Count again, with aliases expanded.
        self.content = self._convert_node(root, ())

    def _create_error(
        self, line_index: int, message: str, code: str = "invalid_yaml"
    ) -> VosboardError:
        return VosboardError(f"{self.path}, line {line_index + 1}: {message}", code=code)

    def _validate_events(self, events: Iterator[Any]) -> None:
        depth = 0
        for event in events:
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            self._count_value(event.start_mark.line, depth)
            if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
                message = f"remove the tag '{tag}', or quote it."
                raise self._create_error(event.start_mark.line, message)

    def _count_value(self, line_index: int, depth: int) -> None:
        self._value_count += 1
        if depth > limits.MAX_YAML_DEPTH:
            message = f"nested past the limit of {limits.MAX_YAML_DEPTH} levels."
            raise self._create_error(line_index, message, "limit_exceeded")
        if self._value_count > limits.MAX_YAML_VALUES:
            message = f"over the limit of {limits.MAX_YAML_VALUES:,} values."
            raise self._create_error(line_index, message, "limit_exceeded")

    def _convert_node(self, node: yaml.Node, key_path: KeyPath) -> Any:
        self._count_value(node.start_mark.line, len(key_path))
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.SequenceNode):
            return [
                self._convert_node(item, (*key_path, index))
                for index, item in enumerate(node.value)
            ]
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line_index = key_node.value, key_node.start_mark.line
            if not isinstance(key, str):
                message = "a key must be text. Quote a value that starts with `{`."
                raise self._create_error(line_index, message)
            child_path = *key_path, key
            if key in mapping:
                message = f"'{key}' is already set on line {self.line_numbers[child_path]}."
                raise self._create_error(line_index, f"{message} Keep one.", "duplicate_key")
            self.line_numbers[child_path] = line_index + 1
            is_unquoted = isinstance(value_node, yaml.ScalarNode) and not value_node.style
            is_null = is_unquoted and value_node.value in _NULL_SCALARS
            mapping[key] = None if is_null else self._convert_node(value_node, child_path)
        if isinstance(mapping.get("<<"), dict):
            mapping = mapping.pop("<<") | mapping
        return mapping


def _format_validation_error(detail: ErrorDetails, key_path: KeyPath, model: type[Model]) -> str:
    key, value, context = ".".join(map(str, key_path)), str(detail["input"]), detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            valid_keys = _list_valid_keys(model, key_path[:-1])
            return f"unknown key '{key}'. {suggest_name(str(key_path[-1]), valid_keys)}"
        case "missing":
            return f"'{key}' is missing. Add it."
        case "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"'{key}' can't be '{value}'. {suggest_name(value, choices)}"
        case "value_error":
            return f"{key}: {context['error']}." if key else f"{context['error']}."
    if expected := _EXPECTED_VALUES.get(
        context.get("pattern", ""), _EXPECTED_VALUES.get(detail["type"])
    ):
        return f"{repr(key) if key else 'the file'} should be {expected}, not {value[:60]!r}."
    return f"'{key}' is {value[:60]!r}. {detail['msg']}."


def _list_valid_keys(model: type[Model], key_path: KeyPath) -> list[str]:
    """Return the keys that are allowed in the mapping at `key_path`."""
    for key in key_path:
        if field := model.model_fields.get(str(key)):
            model = _find_nested_model(field.annotation) or model
    return list(model.model_fields)


def _find_nested_model(annotation: object) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_find_nested_model, get_args(annotation))), None)
