"""`init` creates a minimal working workspace, and keeps the truth out of Git."""

import json
import shutil
import subprocess

import pytest

import saving
import vosboard
from assertions import expect_error
from vosboard.output_directory import replace_directory
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import Workspace
from workspaces import create_videos, run_command_in_process, run_git


@pytest.fixture
def truth(tmp_path):
    return saving.save_videos(tmp_path / "truth" / "animals", create_videos())


def stage_all_files(directory):
    run_git(directory, "add", "-A")
    return run_git(directory, "ls-files").splitlines()


def test_init_infers_working_dataset(tmp_path):
    truth, board = tmp_path / "Zoo: 2016 é", tmp_path / "board"
    saving.save_videos(truth / "Annotations", create_videos())
    saving.save_videos(truth / "JPEGImages", create_videos(), "JPEG")
    board.mkdir()
    (board / "README.md").write_text("mine")
    stderr = run_command_in_process(
        "init", board, "--truth", truth / "Annotations", cwd=tmp_path
    ).stderr
    assert all(level in stderr for level in ("none", "* totals", "objects", "frames", "pictures"))
    text = (board / "configs" / "datasets" / "zoo-2016.yaml").read_text()
    assert "# Found: 2 sequences, 13 frames, 4 objects, at 36x24." in text
    assert f'frames: "{truth / "JPEGImages"}"' in text
    assert (board / "README.md").read_text() == "mine"
    masks = saving.save_videos(tmp_path / "masks", create_videos(lag=2))
    process = run_command_in_process(
        "submit", "mine", masks, "--dataset", "zoo-2016", "--format", "json", cwd=board
    )
    assert json.loads(process.stdout)[0]["j"] == pytest.approx(0.6)
    assert run_command_in_process("init", board, cwd=tmp_path).error_code == "workspace_exists"


def test_init_uses_given_id_and_level(tmp_path, truth):
    board = tmp_path / "board"
    assert vosboard.init(board, truth=truth, id="val", publish="frames") == "val"
    assert vosboard.init(board, truth=truth, id="final", publish="none") == "final"
    files = sorted(path.name for path in (board / "configs" / "datasets").iterdir())
    assert files == ["final.yaml", "val.manifest.json", "val.yaml"]
    assert vosboard.load_board("val", workspace=board).dataset.publish == "frames"
    assert "publish: none" in (board / "configs" / "leaderboard.yaml").read_text()
    for invalid_id in ("VAL", "nul", "a.", "a/b"):
        with expect_error(
            "dataset_exists" if invalid_id == "VAL" else "invalid_id", match=f"'{invalid_id}'"
        ):
            vosboard.init(board, truth=truth, id=invalid_id)


def test_demo_has_one_board_and_all_fusion_inputs(tmp_path):
    vosboard.init(tmp_path)
    submissions = load_submissions(Workspace.open(tmp_path))
    assert (submissions.list_dataset_ids(), submissions.errors) == (["taxi-in-garden"], {})
    results = [result.results["taxi-in-garden"] for result in submissions.valid.values()]
    inputs = {name for result in results if result.fusion for name in result.fusion.inputs}
    assert inputs
    assert inputs <= submissions.valid.keys()


@pytest.mark.parametrize(
    ("workspace", "truth_path"),
    [(".", "datasets/animals"), (".", "secret [1]/animals"), ("board", "data/animals")],
)
def test_init_adds_truth_to_existing_gitignore(tmp_path, workspace, truth_path):
    run_git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("*.pyc")
    truth = saving.save_videos(tmp_path / truth_path, create_videos())
    vosboard.init(tmp_path / workspace, truth=truth)
    files = stage_all_files(tmp_path)
    assert any(name.endswith("animals.manifest.json") for name in files)
    assert not any(name.endswith(".png") or ".vosboard" in name for name in files)
    assert (tmp_path / ".gitignore").read_text().startswith("*.pyc")


def test_run_ignores_truth_unless_it_is_committed(fixture_workspace):
    run_git(fixture_workspace.root, "init")
    assert "added to .gitignore" in fixture_workspace.run_cli("run").stderr
    assert not any(name.endswith(".png") for name in stage_all_files(fixture_workspace.root))
    (fixture_workspace.root / ".gitignore").unlink()
    stage_all_files(fixture_workspace.root)
    fixture_workspace.run()
    assert not (fixture_workspace.root / ".gitignore").exists()


def test_staging_directory_is_ignored_by_git(tmp_path):
    run_git(tmp_path, "init")
    with replace_directory(tmp_path / "leaderboard" / "site", "build") as staging:
        (staging / "truth.png").write_bytes(b"private")
        assert stage_all_files(tmp_path) == []


def test_init_restores_deleted_starter_files(tmp_path, truth):
    vosboard.init(tmp_path / "board", truth=truth)
    shutil.rmtree(tmp_path / "board" / ".github")
    assert vosboard.init(tmp_path / "board") == "animals"
    assert (tmp_path / "board" / ".github" / "workflows" / "leaderboard.yml").exists()
    assert not list((tmp_path / "board" / "submissions").iterdir())


def test_workflow_passes_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on the PATH")
    vosboard.init(tmp_path)
    workflow = tmp_path / ".github" / "workflows" / "leaderboard.yml"
    process = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "")


def test_preset_boards_are_shown_outside_workspace(tmp_path):
    (tmp_path / "configs").mkdir()
    process = run_command_in_process("table", "segtrack", "--format", "json", cwd=tmp_path)
    assert {row["method"]: row["status"] for row in json.loads(process.stdout)}[
        "dagseg"
    ] == "scored"
    assert [path.name for path in tmp_path.iterdir()] == ["configs"]
