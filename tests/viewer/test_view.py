import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pytest

import vosboard
from assertions import expect_error
from clips import Clips, fetch, fetch_data
from vosboard.viewer.server import Server
from workspaces import COMMAND, read_files


@pytest.fixture
def clips(tmp_path):
    return Clips.save(tmp_path / "my clips", frame_count=8)


def fetch_board(url):
    return fetch_data(url, re.search(r'data-board="(.*?)"', fetch(url, "/")[1].decode())[1])


def fetch_preview_paths(url):
    return [sequence["previews"] for sequence in fetch_board(url)["sequences"]]


def list_videos(page):
    return re.findall(r'data-video="(.*?)"', page)


@pytest.mark.parametrize("metrics", [None, "pixel_error"])
def test_view_lists_worst_video_first_and_writes_no_file(clips, monkeypatch, metrics):
    monkeypatch.chdir(clips.root)
    original_files = read_files(clips.root)
    with clips.view(metrics=metrics) as server:
        assert list_videos(fetch(server.url, "/")[1].decode()) == ["video-1", "video-0"]
        directory = fetch_preview_paths(server.url)[0]["video"]
        assert fetch_data(server.url, f"{directory}/video.js")["hasPictures"]
        assert fetch(server.url, f"/{directory}/7.jpg")[1].startswith(b"\xff\xd8")
        assert fetch(server.url, f"/{directory}/8.jpg")[0] == 404
    assert read_files(clips.root) == original_files
    with pytest.raises(ConnectionError):
        fetch(server.url, "/")


def test_previews_render_on_request_and_fail_independently(clips):
    with clips.view() as server:
        shutil.rmtree(clips.root / "alpha" / "video-0")
        worst, best = (dict(paths["methods"]) for paths in fetch_preview_paths(server.url))
        assert "video-0" in fetch_data(server.url, f"{best['alpha']}/method.js")["problem"]
        assert fetch_data(server.url, f"{best['beta']}/method.js")["curves"]
        assert fetch_data(server.url, f"{worst['alpha']}/method.js")["curves"]


def test_custom_metric_keeps_its_case_and_orders_videos(clips, monkeypatch):
    (clips.root / "LabMetrics.py").write_text(
        "def Excess(truth, estimate):\n    return float((estimate & ~truth).sum())\n"
    )
    monkeypatch.chdir(clips.root)
    with clips.view(metrics="LabMetrics:Excess") as server:
        metric_id = fetch_board(server.url)["rankBy"]
        assert metric_id.lower() == "excess"
        assert list_videos(fetch(server.url, "/")[1].decode()) == ["video-0", "video-1"]
        directory = dict(fetch_preview_paths(server.url)[0]["methods"])["alpha"]
        assert metric_id in fetch_data(server.url, f"{directory}/method.js")["curves"]["metrics"]


def test_out_writes_every_video_under_content_addressed_names(clips, tmp_path):
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    (output_directory / "mine.txt").write_text("retained")
    page = clips.view(out=output_directory)
    original_names = set(read_files(output_directory))
    assert list_videos(page.read_text()) == ["video-1", "video-0"]
    assert sum(name.endswith(".jpg") for name in original_names) == 16

    shutil.copytree(clips.root / "beta/video-1", clips.root / "alpha/video-1", dirs_exist_ok=True)
    clips.view(out=output_directory)
    removed_names = original_names - set(read_files(output_directory))
    assert {name.split("/")[-1][:5] for name in removed_names} == {"board", "metho", "masks"}
    assert all("video-1/methods/alpha" in name or "board." in name for name in removed_names)
    assert (output_directory / "mine.txt").read_text() == "retained"


def test_frames_option_locates_images_and_rejects_wrong_directory(clips):
    clips.frames.rename(clips.root / "elsewhere")

    def has_images(**options):
        with clips.view(**options) as server:
            directory = fetch_preview_paths(server.url)[0]["video"]
            return fetch_data(server.url, f"{directory}/video.js")["hasPictures"]

    assert not has_images()
    assert has_images(frames=clips.root / "elsewhere")
    assert has_images(frames=clips.root / "elsewhere" / "{sequence}")
    with expect_error("frames_not_found", match=r"video-0.*00000\.jpg"):
        clips.view(frames=clips.root)


def test_busy_port_is_an_error(clips):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(vosboard.VosboardError, match=str(port)) as raised:
            clips.view(port=port)
    assert raised.value.code == "port_unavailable"


def test_server_serves_only_site_files(tmp_path):
    site = tmp_path / "site"
    (site / "nested").mkdir(parents=True)
    for path in site / "index.html", site / ".hidden", site / "nested" / "a b", tmp_path / "secret":
        path.write_text(path.name)
    (site / "link").symlink_to(tmp_path / "secret")
    with Server(0) as server:
        server.start(site)
        assert server.url.startswith("http://127.0.0.1:")
        assert fetch(server.url, "/?video=a") == (200, b"index.html")
        assert fetch(server.url, "/nested/a%20b") == (200, b"a b")
        outside_paths = ["/../secret", "/%2e%2e/secret", f"/%2f{tmp_path}/secret", "/link", "/%00"]
        for path in [*outside_paths, "/.hidden", "/nested/"]:
            assert fetch(server.url, path)[0] == 404, path
        assert fetch(server.url, "/", Host="example.org")[0] == 403
        with build_opener(ProxyHandler({})).open(server.url) as response:
            assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_server_evaluates_preview_once_for_concurrent_requests(tmp_path):
    calls = []

    def list_files():
        calls.append(None)
        return {"a.js": lambda: b"content"}

    with Server(0) as server, ThreadPoolExecutor(4) as executor:
        directory = server.add_preview(list_files)
        server.start(tmp_path)
        assert not calls
        responses = executor.map(fetch, [server.url] * 4, [f"/{directory}/a.js"] * 4)
        assert set(responses) == {(200, b"content")}
    assert len(calls) == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_command_serves_until_signal_and_removes_temporary_files(clips, monkeypatch, stop_signal):
    (temporary_directory := clips.root / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    arguments = [*COMMAND, "view", clips.truth, *clips.methods, "--no-browser"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "Serving" in line).split()[1]
            assert fetch(url, "/")[0] == 200
        finally:
            process.send_signal(stop_signal)
        assert process.wait(60) == 0
    assert not list(temporary_directory.glob("vosboard-*"))
