"""Nothing in the repository or on the site reveals more than a board's `publish` level."""

import base64
import json
import re
import shutil
import zlib

import pytest

import saving
import vosboard
from workspaces import WorkspaceFixture, create_videos, read_files

CP_SETTINGS = "rank_by: cp\ncolumns: [cp, j]\n"


@pytest.fixture
def board(fixture_workspace):
    fixture_workspace.add_entry("near", create_videos(lag=1))
    fixture_workspace.add_entry("far", create_videos(lag=3))
    return fixture_workspace


def read_committed_files(fixture_workspace):
    """Return the text of every file that vosboard writes for Git."""
    files = read_files(fixture_workspace.root / "leaderboard" / "results") | read_files(
        fixture_workspace.root / "configs"
    )
    return {name: text.decode() for name, text in files.items() if not name.endswith(".yaml")}


def read_record_lines(fixture_workspace, method="near"):
    return list(
        map(
            json.loads,
            (fixture_workspace.records_directory / f"{method}.jsonl").read_text().splitlines(),
        )
    )


def test_default_level_commits_only_rounded_columns(board):
    board.configure("columns: [j, pixel_error]\nrank_by: j")
    board.run()
    assert read_record_lines(board)[1:] == [{"totals": {"j": 0.778, "pixel_error": 10.0}}]
    assert "bear" not in (board.records_directory / "near.jsonl").read_text()


def test_maintainer_sees_frames_and_clone_sees_only_totals(board, tmp_path):
    board.run()
    assert board.get_table_rows()[0]["j"] == pytest.approx(7 / 9, abs=1e-12)
    assert len(board.get_table_rows("--per", "frame")) == 2 * 2 * 13
    assert board.run_cli("compare", "zoo", "near", "far").returncode == 0
    clone = board.clone(tmp_path / "clone")
    assert [(row["rank"], row["j"]) for row in clone.get_table_rows()] == [(1, 0.778), (2, 0.455)]
    assert clone.run_cli("table", "zoo", "--per", "object").error_code == "totals_only"


def test_run_restores_deleted_cache_without_changing_records(board):
    board.run()
    before = read_committed_files(board)
    shutil.rmtree(board.root / ".vosboard")
    assert board.run().scored == {}
    assert read_committed_files(board) == before
    assert len(board.get_table_rows("--per", "object")) == 2 * 4


def test_clone_ranks_by_derived_metric(board, tmp_path):
    board.configure(CP_SETTINGS)
    board.run()
    board.add_entry("middle", create_videos(lag=2))
    board.run()
    exact = {row["method"]: row["cp"] for row in board.get_table_rows()}
    clone = board.clone(tmp_path / "clone")
    assert {row["method"]: row["cp"] for row in clone.get_table_rows()} == pytest.approx(
        exact, abs=5e-4
    )
    clone.configure(CP_SETTINGS + "cp_weights: {dp: 1}")
    assert set(clone.get_statuses().values()) == {"stale"}


def test_new_column_is_committed_without_scoring(board, tmp_path):
    board.run()
    shutil.rmtree(board.truth_directory)
    board.configure("columns: [jf, part]")
    board.run()
    assert read_record_lines(board)[1]["totals"].keys() == {"jf", "part"}


def test_causes_are_committed_only_from_objects_level(board):
    board.run()
    assert "edge" not in read_record_lines(board)[1]["totals"]
    board.configure("publish: objects")
    board.run()
    scores = read_record_lines(board)[1]["scores"]
    causes = ["edge", "confused", "ghost", "spill", "stray", "lost", "part"]
    assert sum(scores[cause] for cause in causes) == pytest.approx(2 / 9)


def test_changing_level_needs_no_truth_and_loses_no_scores(board):
    board.configure("publish: frames\nattributes: {bear: [FURRY]}")
    board.run()
    original_files = read_committed_files(board)
    shutil.rmtree(board.truth_directory)
    for level in ("objects", "totals", "objects", "frames"):
        board.configure(f"publish: {level}\nattributes: {{bear: [FURRY]}}")
        board.run()
        assert len(read_record_lines(board)) == {"totals": 2, "objects": 3, "frames": 7}[level]
        assert ("FURRY" in read_committed_files(board)["datasets/zoo.manifest.json"]) == (
            level != "totals"
        )
        assert len(board.get_table_rows("--per", "frame")) == 2 * 2 * 13
    assert read_committed_files(board) == original_files


def test_hidden_board_commits_nothing_until_published(board):
    board.add_entry("broken", create_videos(names=["bear"]))
    board.run()
    board.configure("publish: none")
    board.run()
    assert read_committed_files(board) == {}
    assert [row["rank"] for row in board.get_table_rows()] == [1, 2, None]
    board.configure("publish: totals")
    assert board.run().scored == {}
    assert read_record_lines(board)[1]["totals"]["j"] == 0.778


def test_record_of_removed_board_is_redacted(board):
    board.configure("publish: frames")
    board.run()
    shutil.rmtree(board.root / "submissions")
    (board.root / "configs" / "leaderboard.yaml").write_text("title: No boards\n")
    board.configure("publish: totals")
    report = vosboard.run(workspace=board.root)
    assert len(read_record_lines(board)) == 2
    assert str(board.records_directory / "near.jsonl") in report.notes[0]


@pytest.mark.parametrize("protocol", ["plain", "davis-2017-unsupervised"])
def test_manifest_does_not_reveal_occlusions(fixture_workspace, protocol):
    shutil.rmtree(fixture_workspace.truth_directory)
    for object_id in (1, 2):
        frames = create_videos()["bear"] == object_id
        visible = [0, 1, 4, 5] if object_id == 2 else range(6)
        names = [f"{index:05}" for index in visible]
        saving.save_frames(
            fixture_workspace.truth_directory / "bear" / str(object_id),
            frames[visible],
            "1-bit",
            names=names,
        )
    fixture_workspace.configure(f"protocol: {protocol}")
    fixture_workspace.run()
    objects = json.loads(read_committed_files(fixture_workspace)["datasets/zoo.manifest.json"])[
        "sequences"
    ]["bear"]["objects"]
    assert objects == {key: [[0, 6]] for key in ("12" if protocol == "plain" else "1")}


def read_site_bytes(fixture_workspace):
    """Return every file's name and content, with embedded compressed data decoded."""
    parts = []
    for name, content in read_files(fixture_workspace.site_directory).items():
        parts += [name.encode(), content]
        for encoded in (
            re.findall(rb"[A-Za-z0-9+/]{24,}={0,2}", content) if "boards/" in name else ()
        ):
            try:
                parts.append(zlib.decompress(base64.b64decode(encoded), 47))
            except zlib.error, ValueError:
                continue
    return b"\n".join(parts)


@pytest.fixture
def marked_workspace(tmp_path):
    """A board whose videos, frames and attributes have names that occur nowhere else."""
    fixture_workspace = WorkspaceFixture(tmp_path / "board")
    names = [f"qzframe{index}" for index in range(4)]
    fixture_workspace.configure()
    (fixture_workspace.root / "configs" / "leaderboard.yaml").write_text("boards: [zoo]\n")
    for directory, lag in (
        (fixture_workspace.truth_directory, 0),
        *((fixture_workspace.write_submission(f"m{index}") / "masks", index) for index in (1, 2)),
    ):
        for number in range(8):
            video = saving.create_moving_boxes((1, 2), 4, lag=lag and lag + number % 2)
            saving.save_frames(directory / f"qzvideo{number}", video, names=names)
    return fixture_workspace


@pytest.mark.slow
def test_each_level_reveals_only_its_data_after_site_optimization(marked_workspace):
    def find_markers(level):
        marked_workspace.configure(
            f"name: Qzboard\nattributes: {{qzvideo0: [QZTRAIT]}}\npublish: {level}"
        )
        process = marked_workspace.run_cli("build")
        assert process.returncode == 0, process.stderr
        text = read_site_bytes(marked_workspace)
        markers = [b"Qzboard", b"qzvideo", b"QZTRAIT", b"qzframe", b"/previews/"]
        for path in [
            path for path in marked_workspace.site_directory.rglob("[!.]*") if path.is_file()
        ]:
            if path.suffix == ".gz":
                continue
            content = path.read_bytes()
            path.with_name(f"{path.name}.gz").write_bytes(content)
            path.unlink()
            path.write_bytes(content + b"\n")
        return [marker in text for marker in markers], text

    assert find_markers("pictures")[0] == [True, True, True, True, True]
    assert find_markers("frames")[0] == [True, True, True, True, False]
    assert find_markers("objects")[0] == [True, True, True, False, False]
    visible, text = find_markers("totals")
    assert visible == [True, False, False, False, False]
    # The first entry's J is the mean of 7/9 and 3/5, which is 0.68889.
    assert (b"68.9" in text, b"0.6888" in text, b"0.777" in text) == (True, False, False)
    visible, text = find_markers("none")
    assert (any(visible), bool(re.search(rb"\bzoo\b", text))) == (False, False)


@pytest.mark.slow
def test_method_page_does_not_mention_hidden_board(board):
    (board.root / "configs/datasets/final.yaml").write_text("truth: zoo\npublish: none\n")
    board.write_submission("near", "{masks: masks}\n  final: {masks: masks}")
    assert board.run_cli("build").returncode == 0
    assert not re.search(rb"\bfinal\b", read_site_bytes(board))
    assert vosboard.table("final", workspace=board.root)["j"].item() == pytest.approx(7 / 9)


@pytest.mark.slow
def test_unknown_file_among_withdrawn_previews_is_error_until_removed(board):
    board.configure("publish: pictures")
    board.run_cli("build")
    sprite = next(board.site_directory.glob("boards/zoo/previews/*")) / "sprite.png"
    sprite.write_bytes(b"pictures")
    board.configure("publish: frames")
    for _ in range(2):
        process = board.run_cli("build")
        assert (process.returncode, "sprite.png" in process.stderr) == (1, True)
    sprite.unlink()
    assert board.run_cli("build").returncode == 0


@pytest.mark.slow
def test_unredacted_site_changes_no_committed_file(board):
    board.run()
    board.add_entry("new", create_videos(lag=2))
    board.add_entry("broken", create_videos(names=["bear"]))
    before = read_committed_files(board)
    shutil.rmtree(board.root / ".vosboard")
    report = vosboard.build(everything=True, workspace=board.root)
    assert report.site.is_relative_to(board.root / ".vosboard")
    assert any("previews/bear/methods/new" in name for name in read_files(report.site))
    assert read_committed_files(board) == before
    assert not board.site_directory.exists()


@pytest.mark.slow
def test_site_is_rendered_only_after_change(board, monkeypatch):
    from vosboard.site import build

    calls, render_site = [], build.render_site
    monkeypatch.setattr(
        build,
        "render_site",
        lambda *arguments, **keywords: calls.append(render_site(*arguments, **keywords)),
    )
    changes = [
        lambda: None,
        lambda: (board.site_directory / "index.html").unlink(),
        lambda: board.configure("description: New words"),
        lambda: board.add_entry("far", create_videos(lag=2)),
        lambda: (board.root / "configs" / "leaderboard.yaml").write_text("title: New\n"),
    ]
    for number, change in enumerate(changes, 1):
        change()
        for _ in range(2):
            assert vosboard.build(workspace=board.root).ok
            assert len(calls) == number
