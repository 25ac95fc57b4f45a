"""The main pages in Firefox. Playwright can't drive Debian's build, so Marionette does."""

import shutil
import socket

import pytest

from vosboard.analysis.board_tables import create_board_table
from vosboard.formatting.values import format_value

driver = pytest.importorskip("marionette_driver")

pytestmark = pytest.mark.browser

GET_SCRIPT_ERRORS = """
const storage = Cc["@mozilla.org/consoleservice;1"].getService(Ci.nsIConsoleService);
const errors = storage.getMessageArray().filter(
  (message) => message instanceof Ci.nsIScriptError && !(message.flags & message.warningFlag));
return errors.filter((error) => error.sourceName.includes(arguments[0])).map(String);
"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    if not binary:
        pytest.skip("needs firefox-esr or firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    directory = tmp_path_factory.mktemp("firefox")
    browser = driver.marionette.Marionette(
        bin=binary,
        port=port,
        headless=True,
        workspace=str(directory),
        gecko_log=str(directory / "gecko.log"),
        prefs={"network.dns.disabled": True},
    )
    browser.start_session()
    browser.timeout.implicit = 20
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()


class Tab:
    def __init__(self, firefox, root):
        self.firefox, self.root = firefox, root

    def open(self, path):
        self.firefox.navigate(f"{self.root}/{path}")

    def find(self, selector):
        return self.firefox.find_element("css selector", selector)

    def get_texts(self, selector):
        return [element.text for element in self.firefox.find_elements("css selector", selector)]

    def get_width(self, selector):
        """Charts are redrawn as data loads, so an element may be stale when it is measured."""
        wait = driver.Wait(self.firefox, 20, ignored_exceptions=driver.errors.StaleElementException)
        return wait.until(lambda _: self.find(selector).rect["width"], message=selector)

    def wait_for_texts(self, selector, texts):
        wait = driver.Wait(self.firefox, 20, ignored_exceptions=driver.errors.StaleElementException)
        wait.until(lambda _: self.get_texts(selector) == texts, message=f"{selector} lacks {texts}")


@pytest.fixture(params=["file", "http"])
def tab(request, firefox, site):
    """A script's uncaught error fails the test."""
    yield Tab(
        firefox, site.as_uri() if request.param == "file" else request.getfixturevalue("site_url")
    )
    with firefox.using_context("chrome"):
        assert firefox.execute_script(GET_SCRIPT_ERRORS, [f"/{site.name}/"]) == []


def test_every_page_type_renders_without_overflow(tab):
    pages = {
        "index.html": "#overview td",
        "submit.html": "pre",
        "metrics.html": ".glossary",
        "methods/long.html": ".stack i",
        "boards/explained/index.html": ".by-frame .series",
        "boards/explained/compare.html?methods=lead,long": "#curves .series",
        "boards/demo/sequences/video-1.html": ".chart .series",
    }
    for width in 1280, 500:  # Firefox allows no narrower window
        tab.firefox.set_window_rect(width=width, height=900)
        for path, selector in pages.items():
            tab.open(path)
            assert tab.get_width(selector) > 0, path
            overflow = (
                "const root = document.documentElement; return root.scrollWidth - root.clientWidth"
            )
            assert tab.firefox.execute_script(overflow) == 0, path


def test_board_sorts_filters_and_restores_on_back(tab, boards):
    names, rows = "#ranking .ranked tr:not([hidden]) a", create_board_table(boards["demo"]).rows[:6]
    tab.firefox.set_window_rect(width=1280, height=900)
    tab.open("boards/demo/index.html")
    tab.find("#ranking th[data-column=name] button").click()
    tab.wait_for_texts(names, sorted(row["name"] for row in rows))
    tab.find(".sections [href='#sequences']").click()
    tab.find("#ranking [type=search]").send_keys("eta")
    tab.wait_for_texts(names, ["Beta", "Zeta"])
    tab.firefox.go_back()
    tab.wait_for_texts(names, sorted(row["name"] for row in rows))
    assert tab.find("#ranking [type=search]").get_property("value") == ""


def test_comparison_survives_reload_and_links_to_frame(tab, boards):
    rows = create_board_table(boards["demo"], metrics=["j"], methods=["alpha", "zeta"]).rows
    tab.open("boards/demo/compare.html?methods=alpha,zeta&sequence=video-1")
    tab.find("select[name=metric] [value=j]").click()
    tab.firefox.refresh()
    tab.wait_for_texts("#answer h2", ["Alpha is better"])
    assert all(format_value(row["j"], "percent") in tab.find("#answer p").text for row in rows)
    link = tab.find(".chart-foot a")
    frame = link.text.split()[-1]
    link.click()
    tab.wait_for_texts(".frame-name", [f"Frame {frame}"])
    assert tab.get_width("canvas") > 0
