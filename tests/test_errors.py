"""Suggested options are data, which each front end words in its own syntax."""

import pickle

import pytest

from vosboard.cli.output import format_error
from vosboard.errors import SuggestedOption, VosboardError, create_mask_error, suggest_argument


@pytest.mark.parametrize(
    ("option", "keyword", "flag"),
    [
        (suggest_argument("If so", "data_dir"), "`data_dir`.", "--data-dir."),
        (suggest_argument("If so", "replace", True), "`replace=True`.", "--replace."),
        (suggest_argument("If so", "jobs", 1), "`jobs=1`.", "--jobs 1."),
        (
            suggest_argument("If so", "per", "a", "b"),
            "`per='a'` or `per='b'`",
            "--per a or --per b",
        ),
        (SuggestedOption("void", 255, "If so"), "`reading={'void': 255}`", "--read void=255"),
        (
            SuggestedOption("void", 255, "If so", "truth_reading"),
            "`truth_reading={'void': 255}`",
            "--read-truth void=255",
        ),
    ],
)
def test_option_is_preserved_by_pickle_and_add_location(option, keyword, flag):
    for raised in VosboardError("No.", option, code="x"), create_mask_error("x", "no", "", option):
        error = pickle.loads(pickle.dumps(raised)).add_location("paper.yaml")
        assert (error.code, error.suggested_options) == ("x", (option,))
        assert "paper.yaml: " in str(error)
        assert (keyword in str(error), flag in str(error)) == (True, False)
        assert (keyword in format_error(error), flag in format_error(error)) == (False, True)
