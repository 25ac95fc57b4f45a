"""`vosboard paper`, on boxes whose overlap is known by arithmetic."""

import json
import os
import re
import shutil
from statistics import mean, stdev

import numpy as np
import pytest

import saving
import vosboard
from assertions import expect_error
from boards import UNTRUSTED_TEXT
from latex import find_overfull_boxes, needs_pdflatex
from workspaces import WorkspaceFixture, run_command, run_command_in_process

COLUMN = "{name: boxes, truth: truth, metrics: [j]}"
OURS = '{name: Ours, masks: "runs/seed*/{dataset}"}'


def create_boxes(width):
    """Return two videos of a box. It is 20 wide in the truth, so J is `width` / 20."""
    frame = np.zeros((24, 32), np.uint8)
    frame[4:14, 4 : 4 + width] = 1
    return {name: np.stack([frame] * 3) for name in ("bear", "camel")}


def format_quoted_row(name, value, extra_yaml=""):
    return (
        f"{{name: {name}, quoted: {{boxes: {{j: {value}}}}}, source: Paper {name}, {extra_yaml}}}"
    )


@pytest.fixture
def directory(tmp_path):
    saving.save_videos(tmp_path / "truth", create_boxes(20))
    for seed, width in enumerate((10, 12, 17), 1):
        saving.save_videos(tmp_path / f"runs/seed{seed}/boxes", create_boxes(width))
    return tmp_path


def write_paper(directory, rows, columns=(COLUMN,), extra_yaml=""):
    path = directory / "paper.yaml"
    path.write_text(
        f"columns: [{', '.join(columns)}]\nrows: [{', '.join(rows)}]\n{extra_yaml}", "utf-8"
    )
    return path


def get_cells(path):
    return json.loads(vosboard.paper(path, format="json"))


def count_scored_and_cached(path):
    """Return how many runs were scored, and how many came from the cache."""
    return tuple(map(int, re.findall(r"\d+", vosboard.paper(path).attrs["notes"][-1])))


def test_json_has_row_per_cell(directory):
    rows = [OURS, "{name: One, masks: runs/seed1/boxes}", format_quoted_row("A", 0.881)]
    result = run_command_in_process(
        "paper", write_paper(directory, rows), "--format", "json", cwd=directory
    )
    index_values = {"dataset": "boxes", "metric": "j"}
    values = [0.5, 0.6, 0.85]
    statistics = {"value": pytest.approx(mean(values)), "sd": pytest.approx(stdev(values))}
    assert json.loads(result.stdout) == [
        {"name": "Ours", **index_values, **statistics, "runs": 3, "source": None},
        {"name": "One", **index_values, "value": 0.5, "sd": None, "runs": 1, "source": None},
        {
            "name": "A",
            **index_values,
            "value": 0.881,
            "sd": None,
            "runs": None,
            "source": "Paper A",
        },
    ]


def test_best_is_bold_and_second_underlined_after_rounding(directory):
    rows = [
        OURS,
        format_quoted_row("A", 0.9),
        format_quoted_row("B", 0.90004),
        format_quoted_row("C", 0.1),
    ]
    lines = vosboard.paper(write_paper(directory, rows), format="markdown").splitlines()
    assert lines[2:6] == [
        "| Ours | <ins>65.0</ins> ± 18.0 |",
        "| A<sup>a</sup> | **90.0** |",
        "| B<sup>b</sup> | **90.0** |",
        "| C<sup>c</sup> | 10.0 |",
    ]
    assert "Mean ± standard deviation of 3 runs." in lines
    assert "<sup>b</sup> Quoted from Paper B." in lines


def test_error_metric_emphasizes_lowest(directory):
    rows = [f"{{name: s{seed}, masks: runs/seed{seed}/boxes}}" for seed in (1, 2, 3)]
    path = write_paper(directory, rows, ["{truth: truth, metrics: pixel_error}"])
    assert re.findall(r"\\(textbf|underline)\{(.*?)\}", vosboard.paper(path, format="latex")) == [
        ("underline", "80.0"),
        ("textbf", "30.0"),
    ]


@pytest.mark.parametrize(("best", "bold"), [("table", 1), ("group", 2), ("none", 0)])
def test_groups_and_extra_columns(directory, best, bold):
    rows = [
        format_quoted_row("A", 0.1, "group: Old, cite: a2020"),
        format_quoted_row("B", 0.2, "group: Old"),
        format_quoted_row("C", 0.3, "group: New, extra: {Memory: false, Size: 1.10}"),
        format_quoted_row("C", 0.4, "group: New, extra: {Memory: true}"),
    ]
    path = write_paper(directory, rows, extra_yaml=f"best: {best}")
    latex = vosboard.paper(path, format="latex")
    assert latex.count(r"\textbf") == bold
    assert re.findall(r"\\textit\{(\w+)", latex) == ["Old", "New"]
    assert r"A~\cite{a2020}" in latex
    assert re.findall(r"^C\S* & (.*) & (.*) &", latex, re.M) == [("", "1.10"), (r"$\surd$", "")]
    assert [(cell["group"], cell["Memory"]) for cell in get_cells(path)[1:3]] == [
        ("Old", None),
        ("New", "false"),
    ]


def test_only_new_content_is_scored(directory):
    path = write_paper(directory, [OURS])
    assert [count_scored_and_cached(path), count_scored_and_cached(path)] == [(3, 0), (0, 3)]
    saving.save_videos(directory / "runs/seed4/boxes", create_boxes(19))
    assert count_scored_and_cached(path) == (1, 3)
    shutil.move(directory / "runs/seed1", directory / "runs/seed9")
    assert count_scored_and_cached(path) == (0, 4)
    assert (directory / ".vosboard/.gitignore").read_text() == "*\n"


def test_changed_masks_with_old_mtime_are_rescored(directory):
    path = write_paper(directory, ["{name: One, masks: runs/seed1/boxes}"])
    assert get_cells(path)[0]["value"] == 0.5
    mtimes = {file: file.stat().st_mtime_ns for file in (directory / "runs/seed1").rglob("*")}
    saving.save_videos(directory / "runs/seed1/boxes", create_boxes(11))
    for file, mtime in mtimes.items():
        os.utime(file, ns=(mtime, mtime))
    assert get_cells(path)[0]["value"] == pytest.approx(0.55)


def test_cache_key_includes_truth_protocol_and_metrics(directory):
    videos = create_boxes(10)
    videos["bear"][0] = videos["camel"][0] = create_boxes(20)["bear"][0]
    saving.save_videos(directory / "one", videos)

    def get_value(settings):
        column = f"{{truth: truth, {settings}}}"
        return get_cells(write_paper(directory, ["{name: One, masks: one}"], [column]))[0]["value"]

    assert get_value("metrics: j") == pytest.approx(2 / 3)
    assert get_value("metrics: j, protocol: davis-2017") == 0.5
    assert get_value("metrics: pixel_error") == pytest.approx(200 / 3)
    saving.save_videos(directory / "truth", create_boxes(10))
    assert get_value("metrics: j") == pytest.approx(5 / 6)


def test_corrupt_cache_is_rebuilt(directory):
    path = write_paper(directory, [OURS])
    before = get_cells(path)
    for file in (directory / ".vosboard/scores").iterdir():
        file.write_bytes(file.read_bytes()[:-40])
    assert get_cells(path) == before


def test_run_missing_a_dataset_gets_note(directory):
    for seed in (1, 2):
        saving.save_videos(directory / f"runs/seed{seed}/other", create_boxes(10 + seed))
    columns = [COLUMN, *(COLUMN.replace("boxes", name) for name in ("other", "absent"))]
    path = write_paper(directory, [OURS], columns)
    table = vosboard.paper(path)
    assert table["runs"].tolist() == [3, 2, 0]
    assert "Ours has only 2 runs on other." in table.attrs["notes"]
    assert "Ours has no masks for absent at runs/seed*/absent." in table.attrs["notes"]
    assert "3 runs (2 for Ours on other)" in vosboard.paper(path, format="latex")


def test_table_combines_records_masks_and_quotations(tmp_path):
    fixture_workspace = WorkspaceFixture.create(tmp_path, create_boxes(20))
    fixture_workspace.configure("publish: objects")
    for method, width in ("wide", 16), ("narrow", 4):
        fixture_workspace.add_entry(method, create_boxes(width))
    fixture_workspace.write_submission("cited", "{reported: {source: A paper, scores: {j: 0.7}}}")
    fixture_workspace.run()
    saving.save_videos(tmp_path / "new", create_boxes(10))
    rows = ["{submission: wide}", "{submission: cited}", "{name: New, masks: new}"]
    cells = get_cells(write_paper(tmp_path, rows, ["{dataset: zoo, metrics: [j, dp_norm]}"]))
    assert [(cell["value"], cell["source"]) for cell in cells[::2]] == [
        (pytest.approx(0.8), None),
        (0.7, "A paper"),
        (0.5, None),
    ]
    # The worst method sets the scale of a normalised penalty, although it has no row here.
    board = vosboard.table("zoo", workspace=tmp_path, guests=[tmp_path / "new"], metrics="dp_norm")
    expected = board.set_index("method")["dp_norm"]
    assert [cells[1]["value"], cells[5]["value"]] == expected[["wide", "new"]].tolist()
    assert cells[5]["value"] < 1
    saving.save_videos(tmp_path / "other", create_boxes(19))
    with expect_error("truth_changed", match="other"):
        vosboard.paper(write_paper(tmp_path, rows, ["{dataset: zoo, truth: other}"]))


def test_pending_entry_raises(fixture_workspace):
    fixture_workspace.add_entry("late")
    with expect_error("entry_not_scored", match=r"late.*pending"):
        vosboard.paper(
            write_paper(fixture_workspace.root, ["{submission: late}"], ["{dataset: zoo}"])
        )


def test_preset_submissions_are_available_in_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["{submission: osvos}", "{submission: trajectory}", "{submission: meier-ngan}"]
    columns = ["{dataset: davis-2017}", "{dataset: segtrack}", "{dataset: taxi-in-garden}"]
    values = [cell["value"] for cell in get_cells(write_paper(tmp_path, rows, columns))]
    assert values[0] == pytest.approx(0.603, abs=0.0005)
    # Erdem and Sankur's numbers are of their own videos, and not of the board's.
    assert values[1:] == [None, None, None, 868, None, None, None, None]


@pytest.mark.parametrize(
    "column",
    [
        "{name: davis-2017, truth: truth}",
        "{dataset: davis-2017, split: train}",
        "{dataset: davis-2017, protocol: plain}",
        "{dataset: davis-2017, sequences: [camel]}",
    ],
)
def test_record_is_excluded_from_column_with_other_settings(directory, column):
    table = vosboard.paper(write_paper(directory, ["{submission: osvos}"], [column]))
    assert table["value"].isna().all()
    assert "isn't scored as a board is" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("row", "code", "detail"),
    [
        (format_quoted_row("A", 88.1), "value_out_of_range", "quoted.boxes.*88.1"),
        ("{name: A, quoted: {boxes: {j: 0.8}}}", "invalid_config", "`source`"),
        ("{name: A, quoted: {boxs: {j: 0.8}}, source: B}", "unknown_column", "'boxes'"),
        ("{name: A, quoted: {boxes: {jff: 0.8}}, source: B}", "unknown_metric", "'jf'"),
        ("{name: A, masks: 'run/seed*/{dataset}'}", "not_found", r"run/seed\*/boxes"),
        ("{masks: runs/seed1/boxes}", "invalid_config", "`name`"),
        ("{name: A}", "invalid_config", "`masks`"),
        ("{submission: osvoss}", "unknown_submission", "'osvos'"),
        (format_quoted_row("A", 0.5, "extra: {value: 1}"), "reserved_column", "'value'"),
        (format_quoted_row("A", 0.5, r"cite: '}\input{x'"), "invalid_config", "BibTeX"),
    ],
)
def test_invalid_row_raises_with_location(directory, row, code, detail):
    with expect_error(code, match=rf"paper\.yaml.*rows\.0.*{detail}"):
        vosboard.paper(write_paper(directory, [row]))


@pytest.mark.parametrize(
    ("columns", "code", "detail"),
    [
        ([COLUMN, COLUMN], "duplicate_column", "'boxes'"),
        (["{dataset: davis2017}"], "unknown_dataset", "'davis-2017'"),
        (["{name: boxes}"], "invalid_config", "`dataset`"),
        (["{name: boxes, truth: truth, protocol: plan}"], "unknown_protocol", "'plain'"),
        (["{name: boxes, truth: nowhere}"], "unknown_dataset", "nowhere"),
    ],
)
def test_invalid_column_raises_with_location(directory, columns, code, detail):
    with expect_error(code, match=rf"paper\.yaml.*{detail}"):
        vosboard.paper(write_paper(directory, [OURS], columns))


def test_run_with_missing_sequence_raises(directory):
    shutil.rmtree(directory / "runs/seed2/boxes/camel")
    with expect_error("missing_videos", match=r"seed2.*camel"):
        vosboard.paper(write_paper(directory, [OURS]))


@needs_pdflatex
@pytest.mark.parametrize("width", [237, 345, 496])
@pytest.mark.slow
def test_untrusted_text_compiles_and_fits_width(directory, width):
    text = json.dumps(UNTRUSTED_TEXT)
    columns = [
        f"{{name: d{index}, title: {text}, truth: truth, metrics: 'jf,j,f'}}" for index in (1, 2)
    ]
    columns += [f"{{name: set {index}, truth: truth, metrics: 'jf,dp'}}" for index in range(5)]
    rows = [
        f"{{name: {text}, group: {text}, masks: 'runs/*/boxes', extra: {{{text}: {text}}}}}",
        f"{{name: B, quoted: {{d1: {{j: 0.5}}}}, source: {text}}}",
    ]
    latex = vosboard.paper(write_paper(directory, rows, columns, f"width: {width}"), format="latex")
    assert find_overfull_boxes(directory, {"paper": latex}, rf"\textwidth={width}pt") == {}


@pytest.mark.slow
def test_custom_metric_is_a_column(directory):
    (directory / "paper_metrics.py").write_text(
        "def area(truth, estimate): return estimate.sum()\n"
    )
    path = write_paper(
        directory, [OURS], ["{name: boxes, truth: truth, metrics: ['paper_metrics:area']}"]
    )
    result = run_command("paper", path, "--format", "json")
    assert [(cell["metric"], cell["value"]) for cell in json.loads(result.stdout)] == [
        ("area", 130)
    ]


def test_duplicate_run_gets_note(directory):
    shutil.copytree(directory / "runs/seed1", directory / "runs/seed4")
    assert "Is one a copy?" in vosboard.paper(write_paper(directory, [OURS])).attrs["notes"][0]


def test_totals_board_provides_its_totals(tmp_path):
    fixture_workspace = WorkspaceFixture.create(tmp_path / "board", create_boxes(20))
    fixture_workspace.configure("columns: [j, cp]\nrank_by: j")
    for method, width in ("wide", 16), ("narrow", 4):
        fixture_workspace.add_entry(method, create_boxes(width))
    fixture_workspace.run()
    for private in (".vosboard", "datasets"):
        shutil.rmtree(fixture_workspace.root / private)
    cells = get_cells(
        write_paper(
            fixture_workspace.root, ["{submission: narrow}"], ["{dataset: zoo, metrics: [j, cp]}"]
        )
    )
    board = vosboard.table("zoo", workspace=fixture_workspace.root).set_index("method")
    assert [cell["value"] for cell in cells] == [0.2, board["cp"]["narrow"]]
    with expect_error("metric_not_published"):
        vosboard.paper(
            write_paper(
                fixture_workspace.root, ["{submission: narrow}"], ["{dataset: zoo, metrics: f}"]
            )
        )


def test_missing_listed_run_raises(directory):
    path = write_paper(directory, ["{name: Ours, masks: [runs/seed1/boxes, runs/sead2/boxes]}"])
    with expect_error("not_found", match="runs/sead2/boxes"):
        get_cells(path)


@pytest.mark.parametrize(
    ("row", "code", "message"),
    [
        ("{name: A, quoted: {boxes: {j: 0.5}}}", "invalid_config", "`source`"),
        ("{name: A, masks: runs/seed*/{dataset}}", "invalid_yaml", "braces"),
    ],
)
def test_single_config_error_gives_single_message(directory, row, code, message):
    with expect_error(code, match=message) as raised:
        get_cells(write_paper(directory, [row]))
    assert "\n" not in str(raised.value)


def test_quoted_total_has_no_sequence_rows():
    with expect_error("only_quoted", match="XMem"):
        vosboard.table("davis-2017", per="sequence", methods="xmem")
