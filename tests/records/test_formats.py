"""Workspaces that formats 1 and 2 wrote. Every release must open them: never regenerate them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vosboard
from assertions import expect_error
from vosboard.config.manifest import Manifest, read_manifest, write_manifest
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.records.record import TotalsRecord, read_record, write_record
from vosboard.workspace.redaction import redact_record
from workspaces import read_files, run_command_in_process

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
FORMAT_2_TABLES = json.loads(FORMAT_1.with_name("format-2-expected.json").read_text())


@pytest.fixture
def workspace(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "workspace"))


@pytest.mark.parametrize("board", ["open", "closed"])
def test_format_1_records_rank_without_truth_or_masks(workspace, board):
    shutil.rmtree(workspace / "datasets")
    table = vosboard.table(board, metrics="j,pixel_error", workspace=workspace).set_index("method")
    # Boxes of 5x8 pixels, one and three pixels from the truth.
    assert table.loc["near", ["rank", "j", "pixel_error"]].tolist() == pytest.approx([1, 7 / 9, 10])
    assert table.loc["far", ["rank", "j", "pixel_error"]].tolist() == pytest.approx([2, 5 / 11, 30])


@pytest.mark.slow
def test_format_1_site_is_built_from_records(workspace):
    shutil.rmtree(workspace / "datasets")
    assert vosboard.build(run=False, workspace=workspace).ok
    boards = workspace / "leaderboard" / "site" / "boards"
    assert (boards / "open" / "sequences" / "bear.html").exists()
    assert "77.8" in (boards / "closed" / "index.html").read_text()
    assert not (boards / "closed" / "sequences").exists()


def iterate_record_pairs(workspace, board, records_directory="leaderboard/results"):
    for path in (FORMAT_1 / "leaderboard" / "results" / board).iterdir():
        new_path = workspace / records_directory / board / path.name
        yield read_record(path, with_frames=True), read_record(new_path, with_frames=True)


def assert_same_scores(old, new):
    assert new.provenance.truth_digest == old.provenance.truth_digest
    for old_sequence, new_sequence in zip(old.scores.sequences, new.scores.sequences, strict=True):
        for old_object, new_object in zip(old_sequence.objects, new_sequence.objects, strict=True):
            new_scores = {key: new_object.scores[key] for key in old_object.scores}
            assert new_scores == pytest.approx(old_object.scores, nan_ok=True)
            for key, values in old_object.by_frame.items():
                np.testing.assert_allclose(new_object.by_frame[key], values)


def test_run_preserves_explicit_level_and_scores(workspace):
    report = vosboard.run("open", workspace=workspace)
    assert (report.ok, report.boards[0].moves, report.notes) == (True, None, [])
    for old, new in iterate_record_pairs(workspace, "open"):
        assert new.has_frames
        assert_same_scores(old, new)


def test_run_with_default_level_redacts_records_and_caches_rest(workspace):
    report = vosboard.run("closed", workspace=workspace)
    assert "add `publish: objects`" in report.notes[0]
    assert all(
        isinstance(new, TotalsRecord) for _, new in iterate_record_pairs(workspace, "closed")
    )
    for old, new in iterate_record_pairs(workspace, "closed", ".vosboard/records"):
        assert_same_scores(old, new)
    assert len(vosboard.table("closed", per="sequence", workspace=workspace)) == 4
    assert vosboard.run("closed", workspace=workspace).notes == []

    shutil.rmtree(workspace / "datasets")
    (workspace / "configs/datasets/closed.yaml").write_text("truth: boxes\npublish: objects\n")
    vosboard.run("closed", workspace=workspace)
    for old, new in iterate_record_pairs(workspace, "closed"):
        assert_same_scores(old, new)


def test_default_level_redacts_nothing_without_truth(workspace):
    shutil.rmtree(workspace / "datasets")
    report = vosboard.run(workspace=workspace)
    assert "far, near" in report.notes[0]
    for part in ("leaderboard", "configs"):
        assert read_files(workspace / part) == read_files(FORMAT_1 / part)


def test_changed_scored_frames_make_format_1_record_stale(workspace):
    """Format 1 named a truth by its pixels, whichever frames counted."""
    path = workspace / "configs" / "datasets" / "open.manifest.json"
    manifest = json.loads(path.read_text())
    objects = manifest["sequences"]["bear"]["objects"]
    next(iter(objects.values()))[0][1] -= 1
    path.write_text(json.dumps(manifest))
    entries = vosboard.load_board("open", workspace=workspace).entries
    assert {entry.status for entry in entries} == {"stale"}


def test_summary_is_readable_when_frame_scores_are_damaged(workspace):
    path = workspace / "leaderboard" / "results" / "open" / "near.jsonl"
    original = path.read_bytes()
    write_record(workspace / "copy", read_record(path, with_frames=True))
    assert (workspace / "copy").read_bytes() == original
    path.write_bytes(original[:-50])
    assert read_record(path).scores.scores["j"] == pytest.approx(7 / 9)
    with expect_error("damaged_record"):
        read_record(path, with_frames=True)


def test_newer_format_is_neither_read_nor_replaced(workspace):
    path = workspace / "leaderboard" / "results" / "open" / "near.jsonl"
    path.write_text(newer := '{"format":99}\n')
    (report,) = vosboard.run("open", workspace=workspace).boards
    assert report.failed["near"].code == "newer_record_format"
    assert path.read_text() == newer


@pytest.fixture
def format_2_workspace(tmp_path):
    return Path(shutil.copytree(FORMAT_2, tmp_path / "format-2"))


def get_table_rows(workspace, board):
    process = run_command_in_process("table", board, "--format", "json", cwd=workspace)
    return json.loads(process.stdout)


@pytest.mark.parametrize("has_data", [True, False])
@pytest.mark.parametrize("board", FORMAT_2_TABLES)
def test_format_2_tables_are_unchanged(format_2_workspace, board, has_data):
    if not has_data:
        shutil.rmtree(format_2_workspace / "datasets")
    assert get_table_rows(format_2_workspace, board) == FORMAT_2_TABLES[board]


@pytest.mark.parametrize("deletes_records", [False, True])
def test_run_reproduces_format_2_files(format_2_workspace, deletes_records, monkeypatch):
    if deletes_records:
        provenance = read_record(FORMAT_2 / "leaderboard/results/totals/near.jsonl").provenance
        monkeypatch.setattr("vosboard.workspace.context.__version__", provenance.tool_version)
        shutil.rmtree(format_2_workspace / "leaderboard")
        for path in format_2_workspace.glob("configs/datasets/*.manifest.json"):
            path.unlink()
    reports = vosboard.run(workspace=format_2_workspace).boards
    assert [bool(report.scored) for report in reports] == [deletes_records] * 3
    assert [list(report.failed) for report in reports] == [[], ["broken"], []]
    for name in ("leaderboard", "configs"):
        assert read_files(format_2_workspace / name) == read_files(FORMAT_2 / name)


@pytest.mark.slow
def test_format_2_site_and_paper_are_built_from_records(format_2_workspace):
    shutil.rmtree(format_2_workspace / "datasets")
    site = vosboard.build(run=False, workspace=format_2_workspace).site
    assert "70.1" in (site / "boards" / "totals" / "index.html").read_text()
    assert not (site / "boards" / "totals" / "sequences").exists()
    assert (site / "boards" / "frames" / "sequences" / "bear.html").exists()
    cells = vosboard.paper(format_2_workspace / "paper.yaml", workspace=format_2_workspace)
    assert cells.query("dataset == 'totals'")["value"].dropna().tolist() == [0.28, 0.701]


def test_every_fixture_file_round_trips(tmp_path):
    """This pins every key of both file formats."""
    for fixture in (FORMAT_1, FORMAT_2):
        for path in fixture.rglob("*.jsonl"):
            write_record(tmp_path / "copy", read_record(path, with_frames=True))
            assert (tmp_path / "copy").read_bytes() == path.read_bytes()
    for path in FORMAT_2.rglob("*.manifest.json"):
        write_manifest(tmp_path / "copy", read_manifest(path))
        assert (tmp_path / "copy").read_bytes() == path.read_bytes()


def test_manifest_keys_are_stable():
    schema = Manifest.model_json_schema()
    keys = {name: " ".join(model["properties"]) for name, model in schema["$defs"].items()}
    assert " ".join(schema["properties"]) == (
        "format digest content settings paths files own_metrics sequences attributes"
    )
    assert keys == {
        "MetricDescription": "id label description better style average scope low high version",
        "SequenceManifest": "width height frames objects has_void colours has_only_colours "
        "stacking alias estimate_groups",
    }


def test_scores_that_earlier_release_stored_only_privately_still_open(format_2_workspace):
    """Earlier releases kept a plain record in .vosboard/records, with no label mappings."""
    root = format_2_workspace
    committed, private = root / "leaderboard/results/frames", root / ".vosboard/records/frames"
    expected_files = read_files(committed)
    private.parent.mkdir(parents=True)
    committed.rename(private)
    shutil.rmtree(root / "datasets")
    assert get_table_rows(root, "frames") == FORMAT_2_TABLES["frames"]
    assert len(vosboard.table("frames", per="frame", workspace=root)) > 0
    for name in expected_files:
        record = redact_record(read_record(private / name), "totals", [BUILTIN_METRICS["j"]])
        write_record(committed / name, record)
    vosboard.run("frames", workspace=root)
    assert read_files(committed) == expected_files


def test_states_round_trip_with_shapes_and_non_finite_values(tmp_path):
    record = read_record(FORMAT_2 / "leaderboard/results/objects/near.jsonl")
    state = {
        "scalar": np.array(0.1),
        "empty": np.zeros((0, 2)),
        "matrix": np.array([[np.nan, np.inf], [-np.inf, 1e-300]]),
    }
    sequences = [replace(scores, states={"trial": state}) for scores in record.scores.sequences]
    record = replace(record, scores=replace(record.scores, sequences=tuple(sequences)))
    write_record(tmp_path / "record", record)
    for sequence in read_record(tmp_path / "record").scores.sequences:
        assert list(sequence.states["trial"]) == list(state)
        for name, array in state.items():
            np.testing.assert_array_equal(sequence.states["trial"][name], array, strict=True)
