"""A site is rebuilt in place while a tab is open, behind a host that caches every file."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from threading import Thread
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

import saving
from boards import create_board, create_entry, create_random_scores
from clips import load_previews
from vosboard.cache import Cache
from vosboard.config.dataset import Leaderboard
from vosboard.output_directory import replace_directory
from vosboard.parallel import Pool
from vosboard.site.build import render_site
from vosboard.viewer.previews import write_previews

expect = pytest.importorskip("playwright.sync_api").expect

COMPARE = "boards/demo/compare.html?methods=alpha,beta"


class CachingHost(ThreadingHTTPServer):
    """Caches each file permanently after serving it, and lets browsers cache it too."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Handler)
        self.directory, self.cache, self.is_down = directory, {}, False
        self.root = f"http://127.0.0.1:{self.server_port}"

    def publish(self, previews=None, **skills):
        entries = [
            create_entry(create_random_scores(name, skill, len(name)), name=name.title())
            for name, skill in skills.items()
        ]
        board, pool = create_board(entries, publish="pictures"), Pool(1)
        with replace_directory(self.directory, "build") as staging:
            options = {"previews": previews or {}, "cache": Cache(staging), "pool": pool}
            render_site(Leaderboard(), [board], staging, **options, defer_figures=True)

    def expire_pages(self):
        self.cache = {
            path: content for path, content in self.cache.items() if path.suffix != ".html"
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        path = host.directory / unquote(urlsplit(self.path).path).lstrip("/")
        if path not in host.cache and path.is_file():
            host.cache[path] = path.read_bytes()
        if host.is_down or path not in host.cache:
            return self.send_error(503 if host.is_down else 404)
        self.send_response(200)
        self.send_header("Content-Type", guess_type(path)[0])
        self.send_header("Cache-Control", "no-cache" if path.suffix == ".html" else "max-age=9999")
        self.end_headers()
        self.wfile.write(host.cache[path])
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path):
    with CachingHost(tmp_path / "site") as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tab(browser):
    """Files may fail to load here, but no script may fail."""
    errors = []
    page = browser.new_page()
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield page
    page.close()
    assert not errors


def test_open_comparison_never_mixes_builds(host, tab):
    host.publish(alpha=2, beta=0)
    tab.goto(f"{host.root}/{COMPARE}")
    expect(tab.locator("#answer h2")).to_have_text("Alpha is better")
    original_text = tab.locator("#answer").inner_text()

    # A new leader takes the first index in every file, and the pair's order is reversed.
    host.publish(newcomer=4, alpha=0, beta=2)
    tab.get_by_label("Compare by").select_option("j")
    expect(tab.get_by_role("alert")).to_contain_text("couldn't be loaded")
    expect(tab.locator("#answer, #pairs, #differences").locator("visible=true")).to_have_count(0)

    tab.get_by_label("Compare by").select_option("jf")
    expect(tab.locator("#answer")).to_have_text(original_text, use_inner_text=True)
    expect(tab.get_by_role("alert")).to_have_count(0)

    host.expire_pages()
    tab.get_by_label("Compare by").select_option("f")
    tab.get_by_role("button", name="Reload the page").click()
    expect(tab.locator("#answer h2")).to_have_text("Beta is better")
    expect(tab.get_by_label("Compare by")).to_have_value("f")


def test_table_hides_stale_values_until_file_loads(host, tab):
    host.publish(alpha=2, beta=0)
    tab.goto(f"{host.root}/boards/demo/index.html")
    tab.locator(".by-frame .series").first.wait_for(state="attached")
    cell = tab.locator("#sequences tbody td").first
    original_text = cell.inner_text()
    host.is_down = True
    tab.locator("#sequences select").select_option("pixel_error")
    expect(tab.locator("#sequences").get_by_role("alert")).to_be_visible()
    expect(cell).to_be_hidden()
    host.is_down = False
    tab.get_by_role("button", name="Try again").click()
    expect(cell).to_be_visible()
    assert cell.inner_text() != original_text


def test_new_page_loads_no_cached_masks(host, tab, tmp_path):
    def publish(name, estimate):
        video, method = tmp_path / name / "video", tmp_path / name / "alpha"
        truth_directory = saving.save_videos(tmp_path / name / "truth", {"video-0": truth})
        masks = saving.save_videos(tmp_path / name / "masks", {"video-0": estimate})
        previews = load_previews(truth_directory, masks)
        write_previews(
            {video: previews["video-0", None], method: previews["video-0", "masks"]}, Pool(1), ""
        )
        locations = {("demo", "video-0", None): video, ("demo", "video-0", "alpha"): method}
        host.publish(locations, alpha=2)
        host.expire_pages()
        tab.goto(f"{host.root}/boards/demo/sequences/video-0.html?frame=00003")

    def wait_for_color(condition):
        tab.wait_for_function(
            """() => {
              const canvas = document.querySelector("[data-method=alpha] canvas");
              if (!canvas) return false;
              const [x, y] = [canvas.width / 2, canvas.height / 2];
              const [red, , blue] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
              return CONDITION;
            }""".replace("CONDITION", condition)
        )

    truth = np.zeros((10, 40, 80), np.uint8)
    truth[:, 10:30, 30:50] = 1
    publish("hits", truth)
    wait_for_color("blue > red + 50")
    publish("misses", 0 * truth)
    wait_for_color("red > blue + 50")
