"""The URL and the page state agree, after a reload and after Back."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

BOARD = "boards/demo/index.html"
PHONE = {"viewport": {"width": 390, "height": 844}}

# The visible state of the page: its text, its controls and its plotted lines.
READ_STATE = """() => JSON.stringify([
  [...document.querySelectorAll("tr:not([hidden]), .count, #answer")].map((el) => el.textContent),
  [...document.querySelectorAll("th[hidden], [aria-sort]")].map((el) => el.dataset.column),
  [...document.querySelectorAll("input, select")].map((el) => [el.value, el.checked]),
  [...document.querySelectorAll(".chart .series")].map((el) => el.getAttribute("d")),
])"""


def read_state(page):
    page.locator(".chart .series").first.wait_for(state="attached")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    return page.evaluate(READ_STATE)


def change_board_controls(page):
    page.get_by_label("Unsupervised", exact=True).check()
    page.get_by_label("Search methods").fill("eta")
    page.get_by_label("Compare Beta").check()
    page.locator("#ranking th[data-column=f]").click()
    page.locator("#sequences select").select_option("dp")
    page.locator("#sequences th[data-column=beta]").click()
    page.locator("#attributes th[data-column=name]").click()
    page.locator("[type=range][name=dp]").fill("0.9")
    page.locator("#frames").get_by_label("Alpha").uncheck()
    page.locator("#frames select").select_option("video-4")


def change_comparison_controls(page):
    page.get_by_label("Vote", exact=True).check()
    page.get_by_label("Compare by").select_option("f")
    page.locator("select[name=pair]").select_option("beta,vote")
    page.locator("#curves select").select_option("video-4")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (BOARD, change_board_controls),
        ("boards/demo/compare.html", change_comparison_controls),
    ],
)
def test_history_and_links_restore_state(open_page, site_url, path, change):
    page = open_page(path, site_url)
    initial_state = read_state(page)
    page.get_by_text("Skip to the content").press("Enter")
    page.wait_for_url(re.compile("#content"))
    change(page)
    changed_state = read_state(page)
    assert changed_state != initial_state
    assert read_state(open_page(page.url.removeprefix(f"{site_url}/"), site_url)) == changed_state

    page.go_back()
    assert read_state(page) == initial_state
    page.go_forward()
    assert read_state(page) == changed_state
    page.get_by_role("link", name="Submit a method").click()
    page.go_back()
    assert read_state(page) == changed_state


@pytest.mark.parametrize(
    ("path", "unknown"),
    [
        ("compare.html?methods=alpha,nobody,beta", "method “nobody”"),
        ("compare.html?metric=nothing", "metric “nothing”"),
        ("index.html?track=sideways", "track “sideways”"),
        ("index.html?sequence=nowhere", "sequence “nowhere”"),
    ],
)
def test_unknown_query_value_shows_notice(open_page, path, unknown):
    page = open_page(f"boards/demo/{path}")
    expect(page.locator(".link-notices")).to_contain_text(unknown)
    assert unknown.split("“")[1][:-1] not in page.url


def test_sort_column_stays_visible(open_page):
    page = open_page(f"{BOARD}?sort=ds&columns=j")
    expect(page.locator("#ranking th[aria-sort]")).to_have_text("DS ↓")
    page.get_by_text("Columns", exact=True).click()
    page.get_by_label("DS", exact=True).uncheck()
    expect(page.locator("#ranking th[aria-sort]")).to_have_text("J&F ↑")
    assert "sort" not in page.url


def test_phone_shows_track_ranks_and_closes_menu_on_blur(open_page):
    page = open_page(BOARD, **PHONE)
    expect(page.locator("#ranking [data-method=delta] .track:visible")).to_have_text(
        "#2 unsupervised"
    )
    page.get_by_text("Columns", exact=True).click()
    page.locator(".menu input").last.press("Tab")
    expect(page.locator(".menu fieldset")).to_be_hidden()
