"""From masks to pages, through the command line."""

import html
import re
import shlex
import shutil

import pytest

import saving
from workspaces import create_videos

pytestmark = pytest.mark.slow


def test_submit_page_commands_create_entry(fixture_workspace, tmp_path):
    fixture_workspace.configure("tracks: [with a prompt, without]")
    fixture_workspace.add_entry("first")
    assert fixture_workspace.run_cli("build").returncode == 0
    blocks = re.findall(
        "<pre.*?</pre>", (fixture_workspace.site_directory / "submit.html").read_text("utf-8"), re.S
    )
    texts = [html.unescape(re.sub("<[^>]*>", "", block)) for block in blocks]

    fork = fixture_workspace.clone(tmp_path / "fork")
    masks = saving.save_videos(tmp_path / "masks", create_videos())
    shutil.make_archive(fork.root / "masks", "zip", masks)
    for text in texts:
        if text.startswith("name:"):
            (fork.root / "submissions/my-method/submission.yaml").write_text(text)
        elif text.startswith("vosboard"):
            process = fork.run_cli(*shlex.split(text.replace("\\\n", ""))[1:])
            assert process.returncode == 0, process.stderr

    shutil.copytree(
        fork.root / "submissions/my-method", fixture_workspace.root / "submissions/my-method"
    )
    assert fixture_workspace.run_cli("build").returncode == 0
    page = (fixture_workspace.site_directory / "methods/my-method.html").read_text("utf-8")
    assert "Rank 1 of 2 by J&amp;F, and 1 in the with a prompt track" in page
    assert "sent with the submission" in page


@pytest.mark.parametrize("level", ["totals", "objects"])
def test_custom_metric_reaches_pages_of_clone(fixture_workspace, tmp_path, level):
    (fixture_workspace.root / "lab_sizes.py").write_text(
        'def quarter(truth, estimate):\n    """Always <b>a quarter</b>."""\n    return 0.25\n'
    )
    fixture_workspace.configure(f"publish: {level}\ncolumns: [jf, 'lab_sizes:quarter']")
    fixture_workspace.add_entry("first")
    assert fixture_workspace.run_subprocess("run").returncode == 0
    clone = fixture_workspace.clone(tmp_path / "clone")
    assert clone.run_subprocess("build").returncode == 0
    for page in "boards/zoo/index.html", "methods/first.html":
        assert re.search(r">0\.250[ <]", (clone.site_directory / page).read_text("utf-8"))
    assert "Always &lt;b&gt;a quarter" in (clone.site_directory / "metrics.html").read_text("utf-8")
    has_causes = 'id="causes"' in (clone.site_directory / "boards/zoo/index.html").read_text(
        "utf-8"
    )
    assert has_causes == (level == "objects")


def test_only_data_directory_masks_are_attributed_to_maintainer(fixture_workspace):
    saving.save_videos(fixture_workspace.root / "datasets/outputs/lab", create_videos())
    fixture_workspace.write_submission("ours", "{masks: outputs/lab}")
    saving.save_videos(
        fixture_workspace.write_submission("theirs", "{masks: outputs/lab}") / "outputs/lab",
        create_videos(1),
    )
    assert fixture_workspace.run_cli("build").returncode == 0
    assert "The maintainer supplied" in (
        fixture_workspace.site_directory / "methods/ours.html"
    ).read_text("utf-8")
    assert "sent with the submission" in (
        fixture_workspace.site_directory / "methods/theirs.html"
    ).read_text("utf-8")
