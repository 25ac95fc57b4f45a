"""`serve --everything`, which shows all that this machine has and changes nothing in git."""

import json
import re
import shutil

import numpy as np
import pytest

import saving
import vosboard
from clips import fetch, fetch_data
from workspaces import WorkspaceFixture, create_videos, read_files


def read_committed_files(fixture_workspace):
    return {
        name: value
        for name, value in read_files(fixture_workspace.root).items()
        if ".vosboard/" not in name
    }


def start_server(fixture_workspace, **options):
    return vosboard.serve(
        everything=True, port=0, wait=False, workspace=fixture_workspace.root, **options
    )


def fetch_method_data(server, sequence="bear"):
    """Return the data of each method's panel on a sequence's page."""
    page = fetch(server.url, f"/boards/zoo/sequences/{sequence}.html")[1].decode()
    links = json.loads(re.search(r"data-sequence='(.*?)'", page)[1])["previews"]
    assert fetch_data(server.url, f"{links['video']}/video.js")["objects"]
    return {
        method: fetch_data(server.url, f"{path}/method.js") for method, path in links["methods"]
    }


@pytest.mark.slow
@pytest.mark.parametrize("publish", ["none", "totals", "objects", "frames", "pictures"])
def test_every_entry_is_served_and_no_committed_file_changes(fixture_workspace, publish):
    fixture_workspace.configure(f"publish: {publish}\nreferences: [first-mask]")
    fixture_workspace.add_entry("old")
    fixture_workspace.add_entry("changed")
    fixture_workspace.write_submission("vote", "{fusion: {method: vote, inputs: [old, changed]}}")
    fixture_workspace.run()
    shutil.rmtree(fixture_workspace.root / ".vosboard")
    fixture_workspace.add_entry("changed", create_videos(lag=2))
    fixture_workspace.add_entry("new")
    before = read_committed_files(fixture_workspace)
    with start_server(fixture_workspace) as server:
        assert not (fixture_workspace.root / ".vosboard" / "previews").exists()
        method_data = fetch_method_data(server)
    assert method_data.keys() == {"old", "changed", "new", "vote", "first-mask"}
    assert all(value["curves"] and not value["differs"] for value in method_data.values())
    assert read_committed_files(fixture_workspace) == before


def test_missing_or_changed_masks_are_reported(fixture_workspace):
    fixture_workspace.configure("publish: objects")
    for method in "gone", "same":
        fixture_workspace.add_entry(method)
    fixture_workspace.run()
    with start_server(fixture_workspace, run=False) as server:
        shutil.rmtree(fixture_workspace.root / "submissions" / "gone" / "masks")
        fixture_workspace.add_entry("same", create_videos(lag=3))
        method_data = fetch_method_data(server)
    assert "masks" in method_data["gone"]["problem"]
    assert method_data["same"]["differs"]


@pytest.mark.slow
def test_figures_are_rendered_on_request(fixture_workspace):
    fixture_workspace.add_entry("one")
    with start_server(fixture_workspace) as server:
        page = fetch(server.url, "/boards/zoo/index.html")[1].decode()
        path = re.search(r'href="\.\./\.\./([^"?]*\.pdf)', page)[1]
        assert fetch(server.url, f"/{path}")[1].startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["serve", "view", "build"])
def test_sequence_is_decoded_with_mapping_of_whole_prediction(tmp_path, command):
    """Alone, camel's faint mask would be an object. Beside bear's soft values, it is below 0.5."""
    truth = {name: saving.create_moving_boxes() for name in ("bear", "camel")}
    fixture_workspace = WorkspaceFixture.create(tmp_path, truth)
    fixture_workspace.configure("publish: pictures")
    noise = np.random.default_rng(0).integers(0, 128, truth["bear"].shape)
    soft = {"bear": np.where(truth["bear"], 255 - noise, noise), "camel": truth["camel"] * 40}
    masks = fixture_workspace.add_entry(
        "soft", {name: value.astype(np.uint8) for name, value in soft.items()}, "grey"
    )
    rows = vosboard.score(fixture_workspace.truth_directory, masks, metrics="j").rows("sequence")
    assert [row["j"] > 0 for row in rows] == [True, False]

    if command == "serve":
        with start_server(fixture_workspace) as server:
            assert not fetch_method_data(server, "camel")["soft"]["differs"]
        return
    if command == "view":
        site = vosboard.view(
            fixture_workspace.truth_directory, {"soft": masks}, out=tmp_path / "out"
        ).parent
    else:
        site = vosboard.build(workspace=fixture_workspace.root).site
    (chunk,) = site.rglob("camel/methods/soft*/masks-0.js")
    assert '"frames":[[[0,0]],[[0,0]],' in chunk.read_text()
