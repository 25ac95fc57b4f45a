import pytest

from boards import create_board, create_dataframe, create_entry, create_random_scores
from vosboard.formatting.values import format_value

expect = pytest.importorskip("playwright.sync_api").expect

SEQUENCE = "boards/demo/sequences/video-1.html"
SEQUENCE_WITHOUT_PREVIEWS = "boards/demo/sequences/video-3.html"


def get_frame_scores(board, method, sequence):
    table = create_dataframe(board, per="frame", methods=[method])
    return table[table.sequence == sequence]


def test_slider_and_worst_frame_show_frame_scores(open_page, boards):
    page = open_page(SEQUENCE_WITHOUT_PREVIEWS)
    expected = get_frame_scores(boards["demo"], "beta", "video-3").groupby("frame")["jf"].mean()
    panel = page.locator("figure[data-method=beta]")
    panel.get_by_role("button", name="Worst frame").click()
    expect(page.locator(".frame-name")).to_have_text(f"Frame {expected.idxmin()}")
    page.get_by_role("slider").press("Home")
    for value in expected:
        expect(panel.locator("b")).to_have_text(format_value(value, "percent"))
        page.get_by_role("slider").press("ArrowRight")


def test_object_scores_need_no_previews(open_page, boards):
    page = open_page(f"{SEQUENCE_WITHOUT_PREVIEWS}?methods=beta&metric=f")
    expected = get_frame_scores(boards["demo"], "beta", "video-3").groupby("object")["f"].mean()
    expect(page.locator(".objects-part b")).to_have_text(
        [format_value(value, "percent") for value in expected]
    )
    expect(page.locator(".curves .series")).to_have_count(3)


def test_entry_without_masks_shows_status(open_page):
    page = open_page(f"{SEQUENCE}?methods=alpha,beta")
    expect(page.locator("figure[data-method=alpha]")).to_have_attribute("data-state", "shown")
    expect(page.locator("figure[data-method=beta] .status")).to_contain_text("aren't at hand")


def test_links_preserve_selection(open_page):
    page = open_page(f"{SEQUENCE}?methods=gamma&metric=j_recall&frame=4")
    expect(page.locator(".frame-name")).to_have_text("Frame 00004")
    expect(page.get_by_label("Metric")).to_have_value("j")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("figure[data-method]")).to_have_attribute("data-method", "gamma")
    expect(page.get_by_label("Metric")).to_have_value("j")
    page.go_back()
    expect(page.locator(".frame-name")).to_have_text("Frame 00004")


def test_large_board_lists_every_method(open_page, build_site):
    methods = [
        create_random_scores(f"m{index}", index / 10, index, sequences=2, frames=3)
        for index in range(30)
    ]
    site = build_site([create_board(list(map(create_entry, methods)), publish="objects")])
    page = open_page(SEQUENCE, root=site.as_uri())
    methods.sort(key=lambda scores: -scores.sequences[1].scores["jf"])
    expect(page.locator("#scores tbody .name")).to_have_text([scores.method for scores in methods])
    last = page.locator("#scores tbody tr").last.locator("td")
    expect(last.first).to_have_text("30")
    expect(last.last).to_have_text(
        format_value(methods[-1].sequences[1].objects[1].scores["jf"], "percent")
    )
    page.locator("#scores th[data-column=rank]").dblclick()
    expect(page.locator("#scores tbody .name").first).to_have_text(methods[-1].method)
