"""`run` scores exactly what changed, and ranks only current records."""

import os
import shutil

import pytest

import saving
import vosboard
from vosboard.metrics.catalog import BUILTIN_METRICS
from workspaces import WorkspaceFixture, create_videos, read_files


@pytest.fixture
def board(fixture_workspace):
    fixture_workspace.add_entry("near", create_videos(lag=1), "palette BMP")
    fixture_workspace.add_entry("far", create_videos(lag=3))
    assert fixture_workspace.run().scored == {"far": 2, "near": 2}
    return fixture_workspace


def test_table_ranks_records(board):
    assert [(row["rank"], row["method"], row["j"]) for row in board.get_table_rows()] == [
        (1, "near", pytest.approx(7 / 9)),
        (2, "far", pytest.approx(5 / 11)),
    ]


def test_unchanged_inputs_are_current_without_cache_in_newer_release(board, monkeypatch):
    before = read_files(board.records_directory)
    shutil.rmtree(board.root / ".vosboard")
    monkeypatch.setattr("vosboard.workspace.context.__version__", "99.0")
    report = board.run()
    assert (report.scored, report.current) == ({}, ["far", "near"])
    assert read_files(board.records_directory) == before


def test_changed_mask_with_same_size_and_mtime_is_rescored(board):
    directory = board.root / "submissions" / "near" / "masks" / "bear"
    stat = (directory / "00002.BMP").stat()
    (directory / "00002.BMP").write_bytes((directory / "00005.BMP").read_bytes())
    os.utime(directory / "00002.BMP", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (directory / "00002.BMP").stat().st_size == stat.st_size
    assert board.run().scored == {"near": 1}
    assert board.get_table_rows()[0]["j"] < 7 / 9


def test_truth_is_identified_by_pixels(board):
    shutil.rmtree(board.truth_directory)
    saving.save_videos(board.truth_directory, create_videos(), "VOC RGB")
    assert board.run().scored == {}
    saving.save_videos(board.truth_directory, create_videos(lag=1, names=["bear"]))
    saving.save_videos(board.truth_directory, create_videos(names=["camel"]))
    assert board.run().scored == {"far": 1, "near": 1}


def test_changed_protocol_makes_records_stale_until_run(board):
    board.configure("protocol: davis-2017")
    assert board.get_statuses() == {"far": "stale", "near": "stale"}
    assert board.run().scored == {"far": 2, "near": 2}
    board.configure("protocol: davis-2017\nname: The zoo\ncp_weights: {dm: 0}")
    assert board.run().scored == {}


def test_changed_metric_version_invalidates_that_metric(board, monkeypatch):
    monkeypatch.setitem(vars(BUILTIN_METRICS["ds"]), "version", 2)
    table = vosboard.table("zoo", metrics="j,ds", workspace=board.root)
    assert table["ds"].isna().all()
    assert table["rank"].tolist() == [1, 2]
    monkeypatch.setitem(vars(BUILTIN_METRICS["f"]), "version", 2)
    assert board.get_statuses() == {"far": "stale", "near": "stale"}
    assert board.run().scored == {"far": 2, "near": 2}


def test_record_of_other_truth_is_not_ranked(board):
    outputs = board.root / "datasets" / "outputs"
    shutil.move(board.root / "submissions" / "far" / "masks", outputs / "far")
    board.write_submission("far", "{masks: outputs/far}")
    assert board.run().scored == {}
    shutil.rmtree(outputs)
    saving.save_videos(board.truth_directory, create_videos(lag=2))
    assert list(board.run().not_scored) == ["far"]
    assert board.get_statuses() == {"far": "stale", "near": "scored"}


def test_record_copied_from_other_entry_is_not_ranked(board):
    shutil.copy(board.records_directory / "near.jsonl", board.records_directory / "far.jsonl")
    assert board.get_statuses()["far"] == "stale"
    board.run()
    assert board.get_table_rows()[1]["j"] == pytest.approx(5 / 11)


@pytest.mark.parametrize("publish", ["totals", "objects", "frames"])
def test_damaged_record_is_rewritten(board, publish):
    board.configure(f"publish: {publish}")
    board.run()
    original = (board.records_directory / "far.jsonl").read_bytes()
    (board.records_directory / "far.jsonl").write_bytes(original[:-40])
    board.run()
    assert (board.records_directory / "far.jsonl").read_bytes() == original


@pytest.mark.slow
def test_output_bytes_do_not_depend_on_job_count(tmp_path):
    records = []
    for jobs in (1, 2, 5):
        fixture_workspace = WorkspaceFixture.create(tmp_path / str(jobs), create_videos(length=90))
        fixture_workspace.configure("publish: frames\nreferences: [empty, first-mask]")
        fixture_workspace.add_entry("method", create_videos(lag=2, length=90))
        fixture_workspace.run(jobs=jobs)
        records.append(
            read_files(fixture_workspace.records_directory)
            | read_files(fixture_workspace.root / "configs")
        )
    assert records[0] == records[1] == records[2]


@pytest.mark.slow
def test_invalid_submission_does_not_stop_other_entries(board):
    (board.root / "submissions" / "far" / "masks" / "bear" / "00001.png").unlink()
    board.add_entry("new")
    (board.write_submission("typo") / "submission.yaml").write_text("nmae: Typo\n")
    previous_record = (board.records_directory / "far.jsonl").read_bytes()
    process = board.run_cli("build")
    assert process.returncode == 1
    assert "bear lacks frame 00001" in process.stderr
    assert "Did you mean 'name'?" in process.stderr
    assert board.get_statuses() == {"far": "failed", "near": "scored", "new": "scored"}
    assert (board.records_directory / "far.jsonl").read_bytes() == previous_record
    assert not any(
        str(board.root.name).encode() in page for page in read_files(board.site_directory).values()
    )
    board.add_entry("far", create_videos(lag=3))
    board.run()
    assert board.get_statuses()["far"] == "scored"


@pytest.mark.slow
def test_build_without_truth_uses_records_and_reports_them(board):
    board.configure("download: Ask the keepers.")
    shutil.rmtree(board.truth_directory)
    board.add_entry("far", create_videos(lag=2))
    process = board.run_cli("build")
    assert process.returncode == 0
    assert "Not re-scored: far, near" in process.stderr
    assert "Ask the keepers." in process.stderr
    assert board.get_statuses() == {"far": "pending", "near": "scored"}


def test_fused_entry_is_rescored_when_input_changes(board):
    board.add_entry("middle", create_videos(lag=2))
    board.write_submission("both", "{fusion: {method: vote, inputs: [near, middle, far]}}")
    assert board.run().scored == {"middle": 2, "both": 2}
    fused = {row["method"]: row for row in board.get_table_rows()}["both"]
    assert (fused["kind"], fused["rank"], fused["j"]) == ("fused", None, pytest.approx(6 / 10))
    assert board.run().scored == {}
    board.add_entry("far", create_videos(lag=1))
    assert board.run().scored == {"far": 2, "both": 2}
    assert {row["method"]: row["j"] for row in board.get_table_rows()}["both"] == pytest.approx(
        7 / 9
    )
    board.write_submission("both", "{fusion: {method: vote, inputs: [near, both]}}")
    assert board.run().failed["both"].code == "unknown_unfused_submission"


def test_guests_are_ranked_without_changing_files(board, tmp_path):
    before = read_files(board.root)
    guest_directory = saving.save_videos(tmp_path / "guest", create_videos(lag=2))
    assert [row["method"] for row in board.get_table_rows("--with", guest_directory)] == [
        "near",
        "guest",
        "far",
    ]
    pairs = vosboard.compare(
        "zoo", ["near", str(guest_directory)], metric="j", workspace=board.root
    ).pairs
    assert pairs["difference"].item() == pytest.approx(7 / 9 - 6 / 10)
    assert read_files(board.root) == before
    saving.save_videos(board.truth_directory, create_videos(lag=2))
    assert board.run_cli("table", "zoo", "--with", guest_directory).error_code == "truth_changed"


def test_entry_with_changed_masks_path_is_pending(board):
    board.write_submission("both", "{fusion: {method: vote, inputs: [near, far]}}")
    board.run()
    board.write_submission("near", "{masks: outputs/absent.zip}")
    board.run()
    assert board.get_statuses() == {"both": "pending", "far": "scored", "near": "pending"}


def test_fused_masks_are_regenerated_under_other_protocol(board):
    board.write_submission("both", "{fusion: {method: vote, inputs: [near]}}")
    for protocol in ("davis-2016", "davis-2017"):
        board.configure(f"protocol: {protocol}")
        board.run()
        assert {row["method"]: row["j"] for row in board.get_table_rows()}["both"] == pytest.approx(
            7 / 9
        )


def test_edited_record_is_not_ranked_and_is_restored(board):
    original = (board.records_directory / "far.jsonl").read_text()
    (board.records_directory / "far.jsonl").write_text(original.replace('"j":0.4', '"j":0.9'))
    assert board.get_statuses()["far"] == "failed"
    board.run()
    assert (board.records_directory / "far.jsonl").read_text() == original


@pytest.mark.slow
def test_invalid_dataset_does_not_stop_other_boards(board):
    (board.root / "configs" / "datasets" / "draft.yaml").write_text("truht: x")
    (board.root / "configs" / "datasets" / "bare.yaml").write_text("truth: bare")
    (board.root / "configs" / "leaderboard.yaml").write_text("boards: [bare, zoo]")
    (board.root / "datasets" / "bare").mkdir()
    board.add_entry("new")
    process = board.run_cli("build")
    assert (process.returncode, "bare could not be scored" in process.stderr) == (1, True)
    assert set(board.get_statuses().values()) == {"scored"}
    assert (board.site_directory / "index.html").exists()


def test_placeholder_inside_directory_name(fixture_workspace):
    saving.save_videos(
        fixture_workspace.root / "datasets" / "t",
        {f"gt_{name}": video for name, video in create_videos().items()},
    )
    (fixture_workspace.root / "configs" / "datasets" / "zoo.yaml").write_text(
        "truth: t/gt_{sequence}"
    )
    fixture_workspace.add_entry("method")
    assert fixture_workspace.run().scored == {"method": 2}


def test_entries_with_same_name_show_ids(board):
    for method in ("near", "far"):
        path = board.root / "submissions" / method / "submission.yaml"
        path.write_text(f"name: Near\n{path.read_text()}")
    assert [row["name"] for row in board.get_table_rows()] == ["Near", "Near (far)"]


def test_reported_numbers_accept_any_sequence_name_and_reject_percent(board):
    scores = "{low_rank: 0.5, p: 0.25, source: 0.75}"
    board.write_submission("quoted", f"{{reported: {{source: A paper, scores: {{j: {scores}}}}}}}")
    stdout = board.run_cli("table", "zoo", "--reported").stdout
    assert "50 25 75 50.0" in " ".join(stdout.split())
    board.write_submission("quoted", "{reported: {source: A paper, scores: {j: {bear: 81.5}}}}")
    assert [error.code for error in vosboard.run(workspace=board.root).errors] == [
        "value_out_of_range"
    ]
