"""An untrusted pull request, from the fork to the published site, in local git repositories."""

import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import saving
import vosboard
from workspaces import WorkspaceFixture, create_videos, read_files, run_command_in_process, run_git


@pytest.fixture
def pull_request(fixture_workspace):
    """Return a function that commits `change` on a branch, and checks it without the truth."""
    fixture_workspace.configure("tracks: [semi-supervised, unsupervised]")
    fixture_workspace.add_entry("taken")
    fixture_workspace.run()
    shutil.rmtree(fixture_workspace.truth_directory)
    run_git(fixture_workspace.root, "init", "-b", "main")
    run_git(fixture_workspace.root, "add", "-A")
    run_git(fixture_workspace.root, "commit", "-m", "Start")

    def commit_and_check(
        change=lambda: None, *options, result="{masks: masks}", track="unsupervised"
    ):
        run_git(fixture_workspace.root, "checkout", "-B", "entry")
        fixture_workspace.add_entry("mine")
        fixture_workspace.write_submission("mine", f"{result}\nsupervision: {track}")
        change()
        run_git(fixture_workspace.root, "add", "-A")
        run_git(fixture_workspace.root, "commit", "-m", "Enter")
        run_git(fixture_workspace.root, "checkout", "main")
        return fixture_workspace.run_cli("check-pr", "entry", *options)

    return commit_and_check


def test_valid_commit_passes_and_invalid_commit_reports_problem(fixture_workspace, pull_request):
    directory = fixture_workspace.root / "submissions" / "mine"
    assert pull_request().returncode == 0
    stderr = pull_request(lambda: (directory / "masks/bear/00001.png").unlink()).stderr
    assert " submissions/mine/masks/bear lacks frame 00001" in stderr
    assert pull_request(lambda: (directory / "x").symlink_to("../..")).error_code == "symbolic_link"
    assert pull_request((directory / ".gitattributes").touch).error_code == "forbidden_file"
    assert "`supervision: semi-supervised|unsupervised`" in pull_request(track="").stderr


@pytest.mark.parametrize(
    ("result", "code", "detail"),
    [
        ("{baseline: fuzzy-c-means}", "maintainer_only", "baseline: fuzzy-c-means"),
        ("{masks: outputs/lab-x}", "maintainer_only", "masks: outputs/lab-x"),
        (
            "{masks: masks, motion: outputs/lab-x.csv}",
            "maintainer_only",
            "motion: outputs/lab-x.csv",
        ),
        ("{masks: ../taken/masks}", "invalid_submission", "leads outside"),
        ("{masks: masks}\n  segtrack: {masks: masks}", "unknown_board", "segtrack"),
    ],
)
def test_entry_needs_own_masks_and_existing_board(
    fixture_workspace, pull_request, result, code, detail
):
    saving.save_videos(fixture_workspace.root / "datasets" / "outputs" / "lab-x", create_videos())
    (fixture_workspace.root / ".git" / "info" / "exclude").write_text("/datasets/\n")
    for options in ((), ("--update",)):
        process = pull_request(lambda: None, *options, result=result)
        assert (process.error_code, detail in process.stderr) == (code, True), process.stderr


@pytest.mark.parametrize(
    "path",
    [
        "leaderboard/results/zoo/mine.jsonl",
        "leaderboard/results/zoo.failed.json",
        "configs/datasets/zoo.manifest.json",
        "submissions/taken/submission.yaml",
        "submissions/mine.txt",
    ],
)
def test_commit_may_change_only_its_submission_directory(fixture_workspace, pull_request, path):
    process = pull_request(lambda: (fixture_workspace.root / path).write_text("forged"))
    assert (process.error_code, path in process.stderr) == ("change_outside_submission", True)


@dataclass
class Host:
    """Simulates the hosting service, by running the workflow that `init` wrote."""

    origin: Path
    run_count: int = 0

    def checkout(self):
        self.run_count += 1
        directory = self.origin.with_name(f"runner-{self.run_count}")
        run_git(self.origin.parent, "clone", self.origin, directory)
        text = (directory / ".github" / "workflows" / "leaderboard.yml").read_text()
        return directory, yaml.safe_load(text)["jobs"]

    def check(self, fork, action, label=None):
        """Run the job for an event of the pull request. Any label stays on it afterwards."""
        run_git(fork, "push", "--force", self.origin, "HEAD:refs/pull/1/head")
        directory, jobs = self.checkout()
        step = jobs["check"]["steps"][-1]
        event = {
            "github.event.action": action,
            "github.event.label.name": label,
            "github.event.pull_request.head.sha": run_git(fork, "rev-parse", "HEAD").strip(),
        }
        variables = {name: evaluate_expression(text, event) for name, text in step["env"].items()}
        for line in step["run"].splitlines():
            program, *arguments = shlex.split(
                re.sub(r"\$(\w+)", lambda match: variables[match[1]], line)
            )
            process = (
                run_git(directory, *arguments)
                if program == "git"
                else run_command_in_process(*arguments, cwd=directory)
            )
        return process

    def publish(self):
        directory, jobs = self.checkout()
        (step,) = (
            candidate for candidate in jobs["publish"]["steps"] if candidate.get("id") == "build"
        )
        process = run_command_in_process(*step["run"].split()[1:], cwd=directory)
        assert process.returncode == 0, process.stderr
        return WorkspaceFixture(directory)


def evaluate_expression(text, event):
    """Evaluate a workflow's expression, whose && and || work as Python's `and` and `or`."""
    expression = text.removeprefix("${{").removesuffix("}}").replace("&&", "and")
    return eval(
        re.sub(r"github[\w.]+", lambda match: repr(event[match[0]]), expression).replace("||", "or")
    )


def commit_paths(directory, *paths):
    run_git(directory, "add", *paths)
    run_git(directory, "commit", "-m", "Change")


@pytest.mark.slow
def test_workflow_from_fork_to_published_site(tmp_path):
    maintainer_root, fork, host = (
        tmp_path / "maintainer",
        tmp_path / "fork",
        Host(tmp_path / "origin.git"),
    )
    run_git(tmp_path, "init", "--bare", "-b", "main", host.origin)
    run_git(tmp_path, "clone", host.origin, maintainer_root)
    run_git(maintainer_root, "checkout", "-B", "main")
    (maintainer_root / ".gitignore").write_text("*.pyc\n")
    truth = saving.save_videos(maintainer_root / "datasets" / "animals", create_videos())
    vosboard.init(maintainer_root, truth=truth, id="zoo")
    vosboard.init(maintainer_root, truth=truth, id="final", publish="none")
    with (maintainer_root / "configs" / "datasets" / "zoo.yaml").open("a") as file:
        file.write("tracks: [semi-supervised, unsupervised]\n")
    masks_directory = saving.save_videos(tmp_path / "own", create_videos(lag=2))
    details = {"supervision": "unsupervised"}
    vosboard.submit(
        "house", masks_directory, dataset="zoo", details=details, workspace=maintainer_root
    )

    def score_and_push():
        run_command_in_process("run", cwd=maintainer_root)
        commit_paths(maintainer_root, "-A")
        run_git(maintainer_root, "push", "origin", "main")

    def merge_pull_request():
        run_git(maintainer_root, "pull", "--no-rebase", "--no-edit", "origin", "refs/pull/1/head")
        run_git(maintainer_root, "push", "origin", "main")

    def run_submit(lag, *options):
        masks = saving.save_videos(tmp_path / "masks", create_videos(lag=lag))
        saving.save_videos(masks / "gt", create_videos())
        return run_command_in_process("submit", "guest", masks, *options, cwd=fork)

    def get_ranks():
        return {row["method"]: (row["rank"], row["j"]) for row in host.publish().get_table_rows()}

    score_and_push()
    run_git(tmp_path, "clone", host.origin, fork)
    assert not list(fork.glob("datasets/**/*.png"))

    # The submitter is asked for a track, and everything that `submit` wrote may be committed.
    assert "--track semi-supervised|unsupervised" in run_submit(1, "--dataset", "zoo").stderr
    assert run_submit(1, "--dataset", "zoo", "--track", "Unsupervised").returncode == 0
    shutil.rmtree(tmp_path / "masks" / "gt")
    blind_process = run_command_in_process(
        "submit", "guest", tmp_path / "masks", "--dataset", "final", cwd=fork
    )
    assert (blind_process.returncode, "final is hidden" in blind_process.stderr) == (0, True)
    assert run_command_in_process("check", "submissions/guest", cwd=fork).returncode == 0
    commit_paths(fork, "-A")
    assert not any("/gt/" in name for name in run_git(fork, "ls-files").splitlines())
    assert host.check(fork, "opened").returncode == 0

    merge_pull_request()
    assert get_ranks() == {"house": (1, 0.6), "guest": (None, None)}
    score_and_push()
    assert get_ranks() == {"guest": (1, 0.778), "house": (2, 0.6)}
    site = read_files(host.publish().site_directory)
    assert not any(re.search(rb"\b(bear|final)\b", page) for page in site.values())
    assert vosboard.table("final", workspace=maintainer_root)["j"].item() == pytest.approx(7 / 9)

    # The label allows the commit that the maintainer saw, and not the next one.
    run_git(fork, "pull", "--no-rebase", "origin", "main")
    assert run_submit(3, "--dataset", "zoo", "--replace").returncode == 0
    commit_paths(fork, "-A")
    assert host.check(fork, "opened").error_code == "entry_exists"
    assert host.check(fork, "labeled", "update").returncode == 0
    for event in (("synchronize",), ("labeled", "question"), ("unlabeled", "update")):
        assert host.check(fork, *event).returncode == 1
    merge_pull_request()
    assert get_ranks()["guest"] == (None, None)
    score_and_push()
    assert get_ranks() == {"house": (1, 0.6), "guest": (2, 0.455)}

    path = maintainer_root / "configs" / "datasets" / "final.yaml"
    path.write_text(path.read_text().replace("publish: none", "publish: totals"))
    score_and_push()
    assert "77.8" in (host.publish().site_directory / "boards" / "final" / "index.html").read_text()


def test_update_cannot_add_id_differing_only_in_case(fixture_workspace, pull_request):
    def rename():
        (fixture_workspace.root / "submissions/mine").rename(
            fixture_workspace.root / "submissions/Taken"
        )

    assert pull_request(rename, "--update").error_code == "id_case_conflict"


def test_files_ignored_by_git_are_reported(fixture_workspace, tmp_path):
    run_git(fixture_workspace.root, "init")
    masks = saving.save_videos(tmp_path / "own", create_videos(lag=1))
    notes = vosboard.submit("a", masks, dataset="zoo", workspace=fixture_workspace.root).notes
    assert "Git ignores" not in " ".join(notes)
    (fixture_workspace.root / ".gitignore").write_text("results/\n*.png\n")
    notes = " ".join(
        vosboard.submit("b", masks, dataset="zoo", workspace=fixture_workspace.root).notes
    )
    assert "Git ignores leaderboard/results/zoo/a.jsonl" in notes
    assert "Git ignores submissions/b/zoo/own/bear/00000.png" in notes


def test_blind_submission_omits_copies_of_dataset(fixture_workspace, tmp_path):
    fixture_workspace.configure("publish: none")
    clone = fixture_workspace.clone(tmp_path / "clone")
    masks = saving.save_videos(tmp_path / "own", create_videos(lag=1))
    mask_names = set(read_files(masks))
    for directory in "gt", "JPEGImages", "bear/GT":
        saving.save_videos(masks / directory, create_videos())
    vosboard.submit("mine", masks, dataset="zoo", workspace=clone.root)
    assert set(read_files(clone.root / "submissions/mine/zoo/own")) == mask_names


def test_clone_with_truth_ranks_guest_among_totals(fixture_workspace, tmp_path):
    fixture_workspace.add_entry("near", create_videos(lag=1))
    fixture_workspace.add_entry("far", create_videos(lag=3))
    fixture_workspace.run()
    clone = fixture_workspace.clone(tmp_path / "clone")
    shutil.copytree(fixture_workspace.truth_directory, clone.truth_directory)
    guest = saving.save_videos(tmp_path / "guest", create_videos(lag=2))
    local_rows, clone_rows = (
        fixture_workspace.get_table_rows("--with", guest),
        clone.get_table_rows("--with", guest),
    )
    assert [row["method"] for row in clone_rows] == ["near", "guest", "far"]
    assert [row["jf"] for row in clone_rows] == [round(row["jf"], 3) for row in local_rows]


def test_truth_with_custom_colors_is_checked_from_manifest(fixture_workspace, tmp_path):
    colors = np.array([(0, 0, 0), (48, 112, 32), (176, 12, 32)], np.uint8)
    masks = tmp_path / "coloured"
    for directory, videos in (
        (fixture_workspace.truth_directory, create_videos()),
        (masks, create_videos(lag=1)),
    ):
        shutil.rmtree(directory, ignore_errors=True)
        for name, video in videos.items():
            (directory / name).mkdir(parents=True)
            for index, frame in enumerate(video):
                Image.fromarray(colors[frame]).save(directory / name / f"{index:05}.png")
    fixture_workspace.run()
    id_masks = saving.save_videos(tmp_path / "numbered", create_videos(lag=1), "grey")
    for root in fixture_workspace.root, fixture_workspace.clone(tmp_path / "clone").root:
        assert vosboard.check("zoo", masks, workspace=root) == []
        assert vosboard.check("zoo", id_masks, workspace=root)[0].code == "unknown_ids"
