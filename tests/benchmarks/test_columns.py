"""The terminal shows a protocol's columns, and the other outputs keep all of them."""

import json

import pytest

import downloads
import vosboard
from saving import create_moving_boxes


@pytest.fixture
def get_score_output(tmp_path, fixture_workspace):
    def run_score(protocol, *options, layout=None):
        root = downloads.save_download(
            tmp_path / "truth", layout or protocol, {"ant": create_moving_boxes()}
        )
        masks = downloads.save_masks(
            tmp_path / "masks", layout or protocol, {"ant": create_moving_boxes(lag=1)}
        )
        return fixture_workspace.run_cli(
            "score", root, masks, "--protocol", protocol, *options
        ).stdout

    return run_score


def parse_headings(table):
    return [cell.strip(" ↑↓") for cell in table.splitlines()[0].split("  ") if cell]


def test_table_shows_protocol_columns(get_score_output):
    assert parse_headings(get_score_output("davis-2017")) == ["Method", "J&F", "J", "F"]
    assert "DP" in get_score_output("davis-2017", "--metrics", "all")


def test_json_keeps_every_metric(get_score_output):
    (row,) = json.loads(get_score_output("vost", "--format", "json"))
    assert {"jf", "dp", "cp", "j_last", "j_last_decay"} <= row.keys()


def test_undefined_columns_are_replaced_by_their_dependencies(get_score_output):
    assert parse_headings(get_score_output("youtube-vos", layout="mose")) == [
        "Method",
        "J&F",
        "J",
        "F",
    ]
    assert parse_headings(get_score_output("youtube-vos", "--per", "frame", layout="mose"))[
        -3:
    ] == ["J&F", "J", "F"]


def test_columns_keyword_computes_no_other_metric(tmp_path):
    root = downloads.save_download(tmp_path / "truth", "vost", {"ant": create_moving_boxes()})
    masks = downloads.save_masks(tmp_path / "masks", "vost", {"ant": create_moving_boxes(lag=1)})
    (method,) = vosboard.score(root, masks, protocol="vost", metrics="columns").methods
    assert [key for key in method.metrics if not key.startswith("j")] == []
