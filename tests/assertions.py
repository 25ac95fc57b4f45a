"""Assertions on the data in an error: its code, the names that it cites, and its suggestions."""

import re
from contextlib import contextmanager

import pytest

from vosboard import VosboardError

_PREFIX_BY_SCOPE = {"reading": "", "truth_reading": "truth.", "argument": "argument."}


@contextmanager
def expect_error(code, *detail_parts, match=None, option=None, frame_count=None):
    """Expect an error with `code`, which suggests `option` as `format_option` writes it.

    `match` is a regular expression for data in the message, such as a file name. `detail_parts` and
    `frame_count` apply to the first problem of a `MaskError`.
    """
    with pytest.raises(VosboardError, match=match) as raised:
        yield raised
    error = raised.value
    assert error.code == code, error
    assert all(part in error.problems[0].detail for part in detail_parts), error
    assert option is None or option in map(format_option, error.suggested_options), error
    assert frame_count is None or error.problems[0].frame_count == frame_count


def format_option(option):
    """Return "key=value", after "truth." for a truth's reading or "argument." for a keyword."""
    return f"{_PREFIX_BY_SCOPE[option.scope]}{option.key}={option.value}"


def get_reading_options(error):
    return [option for option in error.suggested_options if option.scope != "argument"]


def get_patterns(error):
    """Return the path patterns that `error` suggests."""
    return re.findall(r"'([^']+)'", error.problems[0].suggestion)
