"""Errors for invalid input, and helpers that format their messages.

Every error has a stable `code` in snake case. Programs and tests use the code; the message is for
people and may be reworded. An option that would resolve an error is data, a
`SuggestedOption`, which the command line and the Python API each word in their own syntax.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

_MAX_PROBLEMS_PER_CODE = 8


type OptionScope = Literal["reading", "truth_reading", "argument"]
"""A key of the prediction's or of the truth's reading, or an argument of the call itself."""


@dataclass(frozen=True)
class SuggestedOption:
    """An option that resolves an error if `condition` holds."""

    key: str
    value: int | float | str | None
    """For an argument, None if only the user knows the value."""
    condition: str
    """The start of a sentence that ends with the option, such as "If 255 is void"."""
    scope: OptionScope = "reading"
    alternatives: tuple[int | float | str, ...] = ()
    """Other values that may be the right one."""

    @property
    def yaml_text(self) -> str:
        """A reading's key as it is written in a YAML file, and which file that is."""
        is_truth = self.scope == "truth_reading"
        location = "under the dataset's `reading`" if is_truth else "in submission.yaml"
        return f"`{self.key}: {self.value}` {location}"


type OptionFormatter = Callable[[SuggestedOption], str]


def suggest_argument(
    condition: str, key: str, value: float | str | None = None, *alternatives: float | str
) -> SuggestedOption:
    """Return the suggestion to pass the keyword `key`, which is the flag of the same name."""
    return SuggestedOption(key, value, condition, "argument", alternatives)


def format_keyword_option(option: SuggestedOption) -> str:
    """Return `option` as a keyword argument of the Python API, and a reading's key as YAML too."""
    if option.scope != "argument":
        return f"`{option.scope}={{{option.key!r}: {option.value!r}}}` (or {option.yaml_text})"
    return f"`{option.key}`" if option.value is None else f"`{option.key}={option.value!r}`"


def format_suggestions(
    text: str, options: Iterable[SuggestedOption], format_option: OptionFormatter
) -> str:
    """Return `text`, followed by one sentence for each of `options`."""
    sentences = [text]
    for option in options:
        choices = (replace(option, value=value) for value in (option.value, *option.alternatives))
        verb = "pass" if option.scope == "argument" else "set"
        sentences.append(f"{option.condition}, {verb} {' or '.join(map(format_option, choices))}.")
    return " ".join(sentences).strip()


class VosboardError(Exception):
    """Invalid input. The message names the file or parameter, the cause and a fix."""

    def __init__(
        self, message: str, *suggested_options: SuggestedOption, code: str = "invalid_input"
    ) -> None:
        super().__init__(message)
        self.code, self.suggested_options = code, suggested_options

    def format_message(self, format_option: OptionFormatter = format_keyword_option) -> str:
        return format_suggestions(self.args[0], self.suggested_options, format_option)

    def add_location(self, location: object) -> VosboardError:
        """Return this error with `location`, such as a file and a key, before its message."""
        return VosboardError(f"{location}: {self.args[0]}", *self.suggested_options, code=self.code)

    def __str__(self) -> str:
        return self.format_message()


@dataclass(frozen=True)
class Problem:
    """One defect in mask files. Problems are collected, so that one run reports all of them."""

    code: str
    detail: str
    """The file, the expected value and the actual value, with no final period."""
    suggestion: str = ""
    """Sentences that say how to fix it, apart from any `suggested_options`."""
    suggested_options: tuple[SuggestedOption, ...] = ()
    frame_count: int = 1
    """How many frames of the sequence have the problem. `detail` describes the first."""

    @property
    def heading(self) -> str:
        """The code as a title, such as "Missing frames"."""
        return self.code.replace("_", " ").capitalize()

    def format_suggestion(self, format_option: OptionFormatter = format_keyword_option) -> str:
        """Return `suggestion`, followed by one sentence for each suggested option."""
        return format_suggestions(self.suggestion, self.suggested_options, format_option)

    def __str__(self) -> str:
        if self.frame_count == 1:
            return f"{self.detail}."
        return f"{self.detail} (and {format_count(self.frame_count - 1, 'more frame')})."


class MaskError(VosboardError):
    """Masks that can't be scored as they are. `code` and options are those of its first problem."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        self.args, self.code = self.problems, problems[0].code
        self.suggested_options = problems[0].suggested_options

    def format_message(self, format_option: OptionFormatter = format_keyword_option) -> str:
        return format_problems(self.problems, format_option)

    def add_location(self, location: object) -> MaskError:
        return MaskError(
            *(replace(problem, detail=f"{location}: {problem.detail}") for problem in self.problems)
        )


def create_mask_error(
    code: str, detail: str, suggestion: str = "", *suggested_options: SuggestedOption
) -> MaskError:
    """Return a `MaskError` with one problem."""
    return MaskError(Problem(code, detail, suggestion, suggested_options))


def create_limit_error(location: object, actual: str, limit: str) -> MaskError:
    """Return the error for the file at `location`, whose `actual` size exceeds `limit`."""
    return create_mask_error(
        "limit_exceeded",
        f"{location} has {actual}, and the limit is {limit}",
        "Check that these are the right files.",
    )


def format_problems(
    problems: Iterable[Problem],
    format_option: OptionFormatter = format_keyword_option,
    max_per_code: int | None = _MAX_PROBLEMS_PER_CODE,
) -> str:
    """Group `problems` by code and suggestion, and list up to `max_per_code` in each group."""
    groups: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        key = problem.heading, problem.format_suggestion(format_option)
        groups.setdefault(key, []).append(problem)
    lines = []
    for (heading, suggestion), group in groups.items():
        lines += [f"{heading}:", *(f"  {problem}" for problem in group[:max_per_code])]
        if max_per_code and (omitted_count := len(group) - max_per_code) > 0:
            lines.append(f"  ...and {omitted_count:,} more; `vosboard check` lists them all.")
        lines.append(f"  Fix: {suggestion}")
    return "\n".join(lines)


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the closest of `valid_names` to `name`, or with all of them."""
    choices = {choice.lower(): choice for choice in valid_names}
    lowercase_name = name.lower()
    if matches := get_close_matches(lowercase_name, choices, 1, 0.8):
        return f"Did you mean '{choices[matches[0]]}'?"
    if not choices:
        return "There are none."
    listing = f"Choose from: {format_truncated_list(choices.values(), 30)}."
    # A weaker match may be an unrelated name (`mots` and `vots`), so it needs the same initial.
    same_initial = [choice for choice in choices if choice[:1] == lowercase_name[:1]]
    matches = get_close_matches(lowercase_name, same_initial, 1)
    return f"Did you mean '{choices[matches[0]]}'? {listing}" if matches else listing


def require_known(
    kind: str, name: str, valid_names: Iterable[str], location: object = None
) -> None:
    """Raise an error with the code `unknown_{kind}` unless `name` is among `valid_names`."""
    names = list(valid_names)
    if name not in names:
        prefix = f"{location}: unknown" if location else "Unknown"
        raise VosboardError(
            f"{prefix} {kind} '{name}'. {suggest_name(name, names)}",
            code=f"unknown_{kind.strip('`').replace(' ', '_')}",
        )


def format_truncated_list(items: Iterable[object], max_items: int = 5) -> str:
    """Join the first `max_items` items with commas, and append the count of the rest."""
    texts = [str(item) for item in items]
    remainder = f" and {len(texts) - max_items} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or the plural, as in "2 frames"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
