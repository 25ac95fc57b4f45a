import pytest

from vosboard.site import paths

axe = pytest.importorskip("axe_playwright_python.sync_playwright")

PAGES = {
    "index.html": ".leaders",
    "metrics.html": ".glossary",
    "submit.html": "pre",
    "methods/alpha.html": ".tiles",
    "boards/demo/index.html": ".by-frame .series",
    "boards/demo/compare.html?methods=alpha,beta,vote": "#curves .series",
    "boards/demo/sequences/video-1.html": "canvas",
    "boards/explained/index.html": ".stack",
    "boards/explained/compare.html?methods=lead,long": "#causes td",
    "boards/private/index.html": ".scores",
    "methods/long.html": ".stack",
    "methods/famous.html": ".quote",
    "boards/by-cp/index.html?weights=0,1,0,0": ".moved",
}
"""For each page, a selector that matches once its scripts have finished."""

OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
@pytest.mark.parametrize("path", PAGES)
def test_axe_reports_no_serious_violation(open_page, site_url, path, scheme, width):
    # axe fetches the style sheet, which file:// forbids.
    page = open_page(path, site_url, color_scheme=scheme, viewport={"width": width, "height": 900})
    page.locator(PAGES[path]).first.wait_for(state="attached")
    page.wait_for_function("!document.querySelector('[aria-busy]')")  # Busy elements are faded.
    violations = axe.Axe().run(page).response["violations"]
    serious = [
        violation for violation in violations if violation["impact"] in ("serious", "critical")
    ]
    assert not [(violation["id"], violation["nodes"][0]["html"]) for violation in serious]
    assert page.evaluate(OVERFLOW) == 0


def test_unusual_boards_and_untrusted_names_fit_phone_without_errors(open_page, site):
    page = open_page("index.html", viewport={"width": 390, "height": 900})
    board_pages = [
        path
        for name in ("hostile", "vacant", "unscored", "lonely")
        for path in (site / "boards" / name).rglob("*.html")
    ]
    method_pages = [
        site / paths.get_method_path(method) for method in ("Evil+1.0", "evil+1.0", "con", "quoted")
    ]
    for path in [*board_pages, *method_pages]:
        page.goto(path.as_uri())
        page.wait_for_timeout(80)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate(OVERFLOW) == 0, path


def test_theme_persists_across_pages_under_sub_path(open_page, site_url):
    page = open_page("index.html", root=site_url, color_scheme="light")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.get_by_role("link", name="Open the board demo").click()
    page.locator(".by-frame .series").first.wait_for(state="attached")
    assert page.evaluate(background) != light
