"""The board page in a browser. Its values must equal those of the tables."""

import re
from dataclasses import replace

import numpy as np
import pytest

from boards import create_dataframe
from vosboard.analysis.tables import to_rows
from vosboard.config.dataset import CpWeights
from vosboard.formatting.values import format_value
from vosboard.metrics.catalog import BUILTIN_METRICS

expect = pytest.importorskip("playwright.sync_api").expect

BOARD = "boards/demo/index.html"


def get_visible_methods(page, section="#ranking"):
    rows = page.locator(f"{section} .ranked tr:visible")
    return rows.evaluate_all("rows => rows.map(row => row.dataset.method)")


def get_cells(page, column, section="#ranking"):
    index = page.locator(f"{section} th[data-column={column}]").evaluate(
        "heading => heading.cellIndex"
    )
    return page.locator(f"{section} .ranked tr > :nth-child({index + 1}):visible").all_inner_texts()


def get_ranked_rows(board, **options):
    return [row for row in to_rows(create_dataframe(board, **options)) if row["rank"]]


def test_tables_render_without_scripts(open_page, boards, site_with_figures):
    page = open_page(BOARD, site_with_figures.as_uri(), java_script_enabled=False)
    expected = get_ranked_rows(boards["demo"])
    assert page.locator("#ranking .ranked td.key").all_inner_texts() == [
        f"{100 * row['jf']:.1f}" for row in expected
    ]
    expect(page.locator("#sequences tbody tr")).to_have_count(12)
    expect(page.locator("input:visible, select:visible, button:visible")).to_have_count(0)
    expect(page.locator("#frames img").first).to_be_visible()


def test_keyboard_sorts_by_added_column(open_page, boards):
    page = open_page(BOARD)
    page.get_by_text("Columns", exact=True).click()
    page.get_by_label("DS", exact=True).check()
    page.keyboard.press("Escape")
    expected = get_ranked_rows(boards["demo"], sort="ds")
    heading = page.locator("#ranking th[data-column=ds] button")
    heading.press("Enter")
    expect(page.locator(".tooltip")).to_contain_text(BUILTIN_METRICS["ds"].description)
    assert get_visible_methods(page) == [row["method"] for row in expected]
    assert get_cells(page, "ds") == [format_value(row["ds"], "significant") for row in expected]
    assert get_cells(page, "rank") == [str(row["rank"]) for row in expected]
    heading.press("Enter")
    page.wait_for_url(re.compile("sort=-ds"))
    page.reload()
    assert get_cells(page, "ds") == [
        format_value(row["ds"], "significant") for row in expected[::-1]
    ]


def test_filters_hide_rows_and_keep_ranks(open_page):
    page = open_page(BOARD)
    page.get_by_label("Unsupervised", exact=True).check()
    expect(page.locator("#ranking .count")).to_have_text("3 of 6 shown")
    assert get_cells(page, "rank") == ["2", "4", "6"]
    page.get_by_label("Search methods").fill("ETA")
    assert get_visible_methods(page) == ["beta", "zeta"]
    page.wait_for_url(re.compile("search=ETA"))
    page.reload()
    assert get_visible_methods(page) == ["beta", "zeta"]
    page.get_by_label("Search methods").fill("nobody")
    expect(page.get_by_text("No method matches.")).to_be_visible()


@pytest.mark.parametrize(("board_id", "section"), [("by-cp", "#ranking"), ("demo", "#penalties")])
def test_custom_weights_match_python_scores_and_ranks(open_page, boards, board_id, section):
    page = open_page(f"boards/{board_id}/index.html")
    official = get_visible_methods(page, section), get_cells(page, "cp", section)
    weights = {"dp": 0, "ds": 1, "dm": 0.05, "missed": 0}
    for name, value in weights.items():
        page.locator(f"[type=range][name={name}]").fill(str(value))
    page.get_by_label("Raw", exact=True).check()
    board = boards[board_id]
    dataset = board.dataset.model_copy(update={"cp_weights": CpWeights(**weights), "rank_by": "cp"})
    expected = get_ranked_rows(replace(board, dataset=dataset), metrics=["cp", "cp_raw", "dp"])
    page.wait_for_url(re.compile("raw=1"))
    for _ in ("from the controls", "from the URL"):
        assert (
            get_visible_methods(page, section) == [row["method"] for row in expected] != official[0]
        )
        for key in ("cp", "cp_raw", "dp"):
            assert get_cells(page, key, section) == [
                format_value(row[key], BUILTIN_METRICS[key].style) for row in expected
            ]
        assert [re.sub("[▲▼].", "", text) for text in get_cells(page, "rank", section)] == list(
            "123456"
        )
        assert get_cells(page, "dp_norm", section) == []
        page.reload()
    page.get_by_role("button", name="Reset").click()
    assert (get_visible_methods(page, section), get_cells(page, "cp", section)) == official


def test_penalty_weights_do_not_affect_ranking_table(open_page):
    official, custom = (
        open_page(f"boards/demo/index.html?columns=cp&sort=-unknown{weights}")
        for weights in ("", "&weights=0,1,0,0")
    )
    assert get_cells(custom, "cp", "#penalties") != get_cells(official, "cp", "#penalties")
    assert get_cells(custom, "cp", "#ranking") == get_cells(official, "cp", "#ranking") != []
    assert get_cells(custom, "rank", "#ranking")[0] == "1"


def test_heatmap_follows_selected_metric(open_page, boards):
    page = open_page(BOARD)
    page.locator("#sequences select").select_option("dp")
    table = create_dataframe(boards["demo"], per="sequence", metrics=["dp"])
    expected = [
        format_value(value, "significant") for value in table[table.sequence == "video-3"]["dp"]
    ]
    expect(page.locator("#sequences [data-sequence='3'] td")).to_have_text(expected)


def test_plots_color_only_selected_methods(open_page):
    page = open_page(BOARD)
    expect(page.locator(".by-frame .chart .series")).to_have_count(3 * 5)
    page.locator("#frames").get_by_label("Alpha").uncheck()
    expect(page.locator(".overlap .series:not(.context)")).to_have_count(4)
    expect(page.locator(".overlap .context")).to_have_count(2)


def test_scripts_format_numbers_like_python(open_page):
    random = np.random.default_rng(0)
    random_values = random.normal(size=500) * 10.0 ** random.integers(-7, 6, 500)
    values = [
        *random_values.tolist(),
        *(np.arange(-64, 65) / 64).tolist(),
        0.009996,
        999.6,
        -1e-9,
        None,
    ]
    page = open_page("index.html")
    for style in {metric.style for metric in BUILTIN_METRICS.values()}:
        actual = page.evaluate(
            "([all, style]) => all.map(value => vosboard.show(value, style))", [values, style]
        )
        assert actual == [format_value(value, style) for value in values]
