import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import vosboard
from boards import (
    UNTRUSTED_TEXT,
    create_demo_board,
    create_random_scores,
    create_scores,
)
from latex import compile_article, needs_pdflatex
from vosboard import Scores
from vosboard.analysis.board_tables import create_board_table
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.reported_scores import create_reported_table
from vosboard.analysis.tables import Column, Table
from vosboard.config.dataset import CpWeights
from vosboard.formatting.formats import FORMATS, format_table
from vosboard.formatting.values import format_value
from vosboard.metrics.catalog import BUILTIN_METRICS

REPOSITORY = Path(__file__).parents[2]
ROWS = [
    {"method": "a", "kind": "method", "j": 0.8, "dp": 1 / 30000, "dm": None},
    {"method": "b", "kind": "method", "j": 0.7, "dp": 1 / 70000, "dm": None},
    {"method": "c", "kind": "method", "j": 0.1 + 0.7, "dp": 0.5, "dm": None},
    {"method": "v", "kind": "fused", "j": 0.9, "dp": 0.0, "dm": 0.25},
]
UNTRUSTED_NAMES = [
    UNTRUSTED_TEXT,
    "[1] x",
    "*star* _a_ `b`",
    "a\nb",
    "www.example.org a@example.org",
    "Øþ α ² ~^#",
]


def format_rows(rows, format_name):
    """Format `rows` as a list. A key that is a metric's id is a score."""
    roles = {"method": "index", "name": "hidden", "kind": "hidden"}
    columns = [
        Column(key, "score", BUILTIN_METRICS[key])
        if key in BUILTIN_METRICS
        else Column(key, roles.get(key, "value"), label=key)
        for key in {key: None for row in rows for key in row}
    ]
    return format_table(Table(columns, rows), format_name)


def create_sequence_table(methods, metric_ids):
    return Scores(methods, metric_ids, "plain", CpWeights()).as_table("sequence")


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (0.8125, "percent", "81.3"),
        (-0.0001, "percent", "0.0"),
        (465.26, "count", "465.3"),
        (0.00009996, "significant", "1.00e-4"),
        (0.009996, "significant", "0.0100"),
        (0.5, "significant", "0.500"),
        (0.0, "significant", "0"),
        (-1 / 3, "fixed", "-0.333"),
        (None, "fixed", "–"),
    ],
)
def test_format_value_styles(value, style, text):
    assert format_value(value, style) == text


def test_json_and_csv_keep_full_precision():
    assert json.loads(format_rows(ROWS, "json")) == ROWS
    parsed_rows = list(csv.DictReader(io.StringIO(format_rows(ROWS, "csv"))))
    assert [float(row["dp"]) for row in parsed_rows] == [row["dp"] for row in ROWS]
    assert parsed_rows[0]["dm"] == ""


def test_best_ranked_scores_and_ties_are_bold():
    assert re.findall(r"\*\*(.*?)\*\*", format_rows(ROWS, "markdown")) == [
        "80.0",
        "1.43e-5",
        "80.0",
    ]
    assert format_rows(ROWS, "latex").count(r"\textbf") == 3


def test_latex_uses_id_for_unsupported_name():
    rows = [{"method": "seg", "name": "Сегментация"}, {"method": "cafe", "name": "Café"}]
    assert "seg \\\\\nCaf\\'{e} \\\\" in format_rows(rows, "latex")


@pytest.mark.parametrize(
    ("layout", "expected"),
    [("list", ["90.0", "20.0"]), ("pivot", ["90.0", "50.0", "20.0", "50.0"])],
)
def test_best_score_is_marked_per_sequence(layout, expected):
    methods = [create_scores("a", j=[0.9, 0.1]), create_scores("b", j=[0.8, 0.2])]
    table = replace(create_sequence_table(methods, ["j"]), layout=layout)
    assert re.findall(r"\*\*(.*?)\*\*", format_table(table, "markdown")) == expected


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_csv_escapes_formulas(formula):
    heading, row = csv.reader(
        io.StringIO(format_rows([{formula: formula, "j_decay": -0.5}], "csv"))
    )
    assert heading[0][0] == row[0][0] == "'"
    assert row[1] == "-0.5"


def test_markdown_escapes_names():
    text = format_rows([{"method": name} for name in UNTRUSTED_NAMES], "markdown")
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    assert set(re.findall(r"<(\w+)", html)) == {"table", "thead", "tbody", "tr", "th", "td"}
    assert html.count("<td") == len(UNTRUSTED_NAMES)
    assert "*star* _a_ `b`" in html


@pytest.mark.parametrize("format_name", FORMATS)
def test_no_format_emits_terminal_escapes(format_name):
    text = format_rows([{"method": "\x1b[2J\x9b\r\u202e"}], format_name)
    assert text.replace("\n", "").isprintable()


def test_wide_table_wraps_in_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name = "[bold]a-rather-long-name-of-a-method[/bold]"
    text = format_rows([{"method": name} | dict.fromkeys(BUILTIN_METRICS, 0.123456)], "table")
    assert max(map(len, text.splitlines())) <= 80
    assert all(name in block for block in text.split("\n\n"))
    assert len(re.findall(r" (12\.3|0\.123|0\.1)\b", text)) == len(BUILTIN_METRICS)


@needs_pdflatex
def test_latex_compiles(tmp_path):
    board = create_demo_board()
    tables = [
        create_board_table(board, metrics=["jf", "dp", "j_decay"], intervals=True),
        compare_methods(board, ["alpha", "beta", "zeta"], "dp").tables["method"],
        create_reported_table(board),
    ]
    every_character = "".join(map(chr, range(0x400)))
    names = (
        [{"method": name, name: -1.5} for name in UNTRUSTED_NAMES],
        [{"method": every_character}],
    )
    texts = [format_table(table, "latex") for table in tables]
    texts += [format_rows(rows, "latex") for rows in names]
    assert "Output written" in compile_article(tmp_path, "\n".join(texts))


def test_one_metric_by_sequence_is_pivoted_except_in_json():
    methods = [
        create_scores("a", [1, 3], pixel_error=[10, 30]),
        create_scores("b", [1, 3], pixel_error=[20, 20]),
    ]
    table = create_sequence_table(methods, ["pixel_error"])
    assert format_table(table, "markdown").splitlines() == [
        "| Pixel error ↓ | video-0 | video-1 | Average |",
        "| :--- | ---: | ---: | ---: |",
        "| a | **10.0** | 30.0 | 25.0 |",
        "| b | 20.0 | **20.0** | **20.0** |",
        "",
        "The average of Pixel error is weighted by frames.",
    ]
    assert len(json.loads(format_table(table, "json"))) == 4


def test_metric_family_uses_criteria_layout_with_short_keys(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    names = ["a-method-with-a-long-name", "another-method-with-a-long-name"]
    methods = [create_random_scores(name, 1, seed, sequences=2) for seed, name in enumerate(names)]
    table = create_sequence_table(methods, ["dp", "ds", "dm", "cp"])
    lines = [line.split() for line in format_table(table, "table").splitlines()]
    assert lines[:2] == [["video-0", "video-1", "Average"], ["Criterion", *["M1", "M2"] * 3]]
    assert [line[0] for line in lines[3:7]] == ["DP", "DS", "DM", "CP"]
    assert lines[-1] == ["M1:", f"{names[0]};", "M2:", f"{names[1]}."]


def test_reported_table_shows_printed_average_and_discrepancy():
    text = vosboard.table("segtrack", reported=True, format="markdown", workspace=REPOSITORY)
    assert "| Trajectory-based | 217 | 890 | 3859 | 284 | 855 | 868 |" in text
    assert "prints 868 as the average Pixel error; its figures give 876.9" in text
