import re

import pytest

from boards import create_dataframe
from vosboard.analysis.comparison import compare_methods
from vosboard.analysis.tables import to_rows
from vosboard.formatting.values import format_p_value, format_value
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.metrics.error_analysis import CAUSES

expect = pytest.importorskip("playwright.sync_api").expect


def format_signed(value, metric):
    return "+" * (value > 0) + format_value(value, BUILTIN_METRICS[metric].style)


def compute_frame_means(board, method, sequence):
    table = create_dataframe(board, per="frame", methods=[method])
    return table[table.sequence == sequence].groupby("frame")["jf"].mean()


@pytest.mark.parametrize("metric", ["jf", "pixel_error", "cp"])
def test_selected_methods_match_python_comparison(open_page, boards, metric):
    page = open_page("boards/demo/index.html")
    for name in ("Alpha", "Gamma", "Vote"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("link", name="Compare 3").click()
    page.get_by_label("Beta", exact=True).check()
    page.get_by_label("Compare by").select_option(metric)
    page.wait_for_url(re.compile(rf"methods=alpha,beta,gamma,vote&metric={metric}"))
    page.reload()
    expected = compare_methods(boards["demo"], ["alpha", "beta", "gamma", "vote"], metric)
    texts = [
        text
        for pair in to_rows(expected.pairs)
        for text in (
            format_signed(pair["difference"], metric),
            f"{format_signed(pair['low'], metric)} to {format_signed(pair['high'], metric)}",
            format_p_value(pair["p"]),
            format_p_value(pair["p_holm"]),
            f"{pair['wins']} / {pair['ties']} / {pair['losses']}",
        )
    ]
    expect(page.locator("#pairs td:not(.plot, .text)")).to_have_text(texts)
    first_pair = expected.sequences.head(12)
    expect(page.locator("#differences tbody th")).to_have_text(first_pair["sequence"].tolist())
    differences = [format_signed(value, metric) for value in first_pair["difference"]]
    expect(page.locator("#differences td.first")).to_have_text(differences)


def test_link_opens_frame_with_largest_difference(open_page, boards):
    page = open_page("boards/demo/compare.html?methods=beta,zeta&sequence=video-1")
    beta, zeta = (
        compute_frame_means(boards["demo"], method, "video-1") for method in ("beta", "zeta")
    )
    page.get_by_role("link", name="Open frame").click()
    expect(page.locator(".frame-name")).to_have_text(f"Frame {(beta - zeta).abs().idxmax()}")
    expect(page.locator("figure[data-method]")).to_have_count(2)


def test_notices_for_too_few_methods_and_sequences(open_page):
    page = open_page("boards/by-cp/compare.html?methods=alpha,nobody&metric=nothing")
    expect(page.get_by_text("Tick at least two methods.")).to_be_visible()
    page.get_by_label("Beta", exact=True).check()
    expect(page.locator("#answer")).to_contain_text("too few")
    expect(page.locator("#pairs td:not(.plot)")).to_have_count(2)
    expect(page.locator("#curves")).to_have_count(0)


@pytest.mark.parametrize("width", [1280, 390])
def test_long_name_keeps_verdict_and_scores_visible(open_page, width):
    size = {"width": width, "height": 800}
    page = open_page("boards/explained/compare.html?methods=lead,long", viewport=size)
    expect(page.locator("#answer h2")).to_have_text("Lead is better")
    expect(page.locator("#answer")).to_be_in_viewport(ratio=1)
    overflow = "all => all.map(node => node.scrollWidth - node.clientWidth)"
    assert set(page.locator(".scroller").evaluate_all(overflow)) == {0}
    assert page.locator("#side-by-side thead").bounding_box()["height"] < 120


def test_sequence_link_keeps_metric_and_frame(open_page, boards):
    page = open_page("boards/demo/compare.html?methods=beta,zeta&metric=f")
    table = create_dataframe(boards["demo"], per="frame", methods=["beta", "zeta"], metrics=["f"])
    means = table[table.sequence == "video-5"].groupby(["method", "frame"])["f"].mean()
    frame = (means["beta"] - means["zeta"]).abs().idxmax()
    link = page.locator("#differences").get_by_role("link", name="video-5")
    expect(link).to_have_attribute("href", re.compile(f"methods=beta,zeta&metric=f&frame={frame}$"))


def test_identical_methods_have_no_emphasis(open_page):
    page = open_page("boards/explained/compare.html?methods=lead,twin")
    expect(page.locator("#answer h2")).to_have_text("They score the same")
    expect(page.locator("#curves header p")).to_contain_text("No frame")
    expect(page.locator("#curves .cursor")).to_have_attribute("visibility", "hidden")
    expect(page.locator(".comparison .best")).to_have_count(0)


def test_verdicts_agree_with_intervals(open_page):
    page = open_page("boards/demo/compare.html?methods=alpha,beta,gamma,delta,epsilon,zeta,vote")
    expect(page.locator("#pairs .verdict")).to_have_count(21)
    intervals = page.locator("#pairs [data-label='95% interval']").all_inner_texts()
    spans_zero = [text.startswith("-") and " to +" in text for text in intervals]
    verdicts = page.locator("#pairs .verdict").all_inner_texts()
    assert [text == "Can't tell them apart" for text in verdicts] == spans_zero
    assert set(spans_zero) == {True, False}


def test_cause_and_group_differences_match_board(open_page, boards):
    page = open_page("boards/explained/compare.html?methods=lead,long")
    options = {"methods": ["lead", "long"]}
    lead, long = to_rows(create_dataframe(boards["explained"], metrics=["j", *CAUSES], **options))
    gaps = sorted(lead[key] - long[key] for key in CAUSES)
    expect(page.locator("#causes td.first")).to_have_text([format_signed(gap, "j") for gap in gaps])
    gap = format_value(lead["j"] - long["j"], "percent")
    expect(page.locator("#causes header")).to_contain_text(
        f"loses {gap} more points of J than Lead"
    )
    groups = create_dataframe(boards["explained"], per="group", **options).set_index(
        ["method", "group"]
    )
    gaps = groups["jf"]["lead"] - groups["jf"]["long"]
    expect(page.locator("#groups td.first")).to_have_text(
        [format_signed(gap, "jf") for gap in gaps]
    )
