"""The viewer in a browser, on the masks of tests/clips.py."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

import vosboard
from clips import SWAPPED_FRAME, Clips, get_brightness
from vosboard.viewer.colors import ERROR_STYLES, get_object_color, parse_color

expect = pytest.importorskip("playwright.sync_api").expect

PIXEL = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
TRUTH, ALPHA, BETA = (
    "figure:not([data-method])",
    *(f"figure[data-method={method}]" for method in ("alpha", "beta")),
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return Clips.save(tmp_path_factory.mktemp("clips"))


@pytest.fixture(scope="module")
def server(clips):
    with clips.view() as server:
        yield server


@pytest.fixture
def open_viewer(browser, server):
    """Return a function that opens the viewer. `routes` intercept requests. Script errors fail."""
    errors, contexts = [], []

    def open_query(query="", routes=None, url=server.url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        for pattern, handler in (routes or {}).items():
            page.route(pattern, handler)
        page.goto(f"{url}?{query}")
        page.locator("figure[data-state]").first.wait_for()
        page.wait_for_function("!document.querySelector('[data-state=loading]')")
        return page

    expect.set_options(timeout=20_000)
    yield open_query
    for context in contexts:
        context.close()
    assert not errors


def get_query(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))


def read_pixel(page, panel, x, y):
    return page.locator(f"{panel} canvas").evaluate(PIXEL, [x, y])


def blend_color(color, opacity, background):
    return pytest.approx(
        [channel * opacity + background * (1 - opacity) for channel in parse_color(color)] + [255],
        abs=3,
    )


def blend_error(kind, frame):
    return blend_color(
        ERROR_STYLES[kind].color, ERROR_STYLES[kind].opacity, 0.6 * get_brightness(frame)
    )


def expect_frame(page, frame):
    expect(page.locator(".frame-name")).to_have_text(f"Frame {frame:05}")


def test_opens_worst_frame_of_worst_video_and_updates_url(open_viewer):
    page = open_viewer()
    expect_frame(page, SWAPPED_FRAME)
    assert get_query(page) == {
        "video": "video-1",
        "methods": "alpha,beta",
        "metric": "jf",
        "frame": "00007",
    }


def test_pixel_classes_have_their_colors_and_void_is_unscored(open_viewer):
    page = open_viewer("frame=7")
    coordinates = {
        "miss": (32, 10),
        "hit": (40, 10),
        "false-positive": (48, 10),
        "wrong-object": (5, 50),
        "unscored": (110, 50),
    }
    for kind, (x, y) in coordinates.items():
        assert read_pixel(page, ALPHA, x, y) == blend_error(kind, 7), kind
    assert read_pixel(page, TRUTH, 10, 50) == blend_color(
        get_object_color(1), 0.5, get_brightness(7)
    )
    page.get_by_label("Objects", exact=True).and_(page.locator("input")).check()
    assert read_pixel(page, ALPHA, 5, 50) == blend_color(
        get_object_color(0), 0.5, get_brightness(7)
    )
    page.get_by_label("No masks").check()
    assert read_pixel(page, ALPHA, 5, 50) == blend_color("#000000", 0, get_brightness(7))


def test_objects_have_scores_and_are_selected_by_click(open_viewer):
    page = open_viewer("metric=j&frame=20")
    expect(page.locator(f"{ALPHA} b")).to_have_text("66.7")  # the mean of 1/3 and 1
    expect(page.locator(f"{ALPHA} .object-label")).to_have_text(["1", "2"])
    row = page.locator(".objects-part li").nth(1)
    expect(row.locator(".chart .series")).to_have_count(2)
    expect(row.locator("p[data-method=alpha] b")).to_have_text("98.3")  # (29 + 1/2) / 30
    expect(row.locator("p[data-method=alpha] .why")).to_contain_text("Confused")

    box = page.locator(f"{TRUTH} canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 82 / 160, box["y"] + box["height"] * 2 / 60)
    expect(page.locator(f"{ALPHA} b")).to_have_text("33.3")
    assert read_pixel(page, ALPHA, 10, 50) == blend_color("#000000", 0, 0.6 * get_brightness(20))

    row.locator("p[data-method=alpha] button").click()
    expect_frame(page, SWAPPED_FRAME)
    expect(page.locator(f"{ALPHA} b")).to_have_text("50.0")
    assert read_pixel(page, ALPHA, 5, 50) == blend_error("wrong-object", 7)
    assert get_query(page)["object"] == "2"


def test_causes_are_plotted_by_frame(open_viewer):
    page = open_viewer("object=2&methods=beta")
    columns = {
        band.get_attribute("data-band"): band.get_attribute("d").count("M")
        for band in page.locator(".lanes .band").all()
    }
    assert {cause: count for cause, count in columns.items() if count} == {"edge": 1, "confused": 1}


def test_reload_and_back_restore_state(open_viewer):
    page = open_viewer("video=video-0")
    states = []

    def read_state():
        page.wait_for_function("!document.querySelector('[data-state=loading]')")
        return page.locator("main").inner_text(), page.get_by_label("Metric").input_value()

    for change in (
        lambda: page.get_by_label("Metric").select_option("edge"),
        lambda: page.locator(".object-chips [data-object='1']").click(),
        lambda: page.locator(f"{ALPHA} p button").click(),
        lambda: page.get_by_role("link", name="video-1").click(),
    ):
        states.append(read_state())
        change()
    last = read_state()
    page.reload()
    page.locator(f"{BETA}[data-state=shown]").wait_for()
    assert read_state() == last
    for state in reversed(states):
        page.go_back()
        page.wait_for_function(
            "text => document.querySelector('main').innerText === text", arg=state[0]
        )
        assert read_state() == state


@pytest.mark.parametrize("key", ["methods", "frame", "object", "metric", "video", "overlay"])
def test_unknown_query_value_shows_notice(open_viewer, key):
    page = open_viewer(f"{key}=nonesuch")
    expect(page.locator(".link-notices .notice")).to_have_text(re.compile("“nonesuch”"))
    assert "nonesuch" not in get_query(page).values()
    expect_frame(page, SWAPPED_FRAME)


def test_slow_image_clears_previous_frame(open_viewer):
    pending_routes = []
    page = open_viewer(
        "frame=3&overlay=none", {"**/20.jpg": lambda route: pending_routes.append(route)}
    )
    page.get_by_role("slider").fill("20")
    expect_frame(page, 20)
    expect(page.locator(f"{ALPHA} .status")).to_have_text("Loading…")
    assert read_pixel(page, ALPHA, 150, 30) == [0, 0, 0, 0]
    pending_routes[0].continue_()
    expect(page.locator(ALPHA)).to_have_attribute("data-state", "shown")
    assert read_pixel(page, ALPHA, 150, 30) == blend_color("#000000", 0, get_brightness(20))


def test_failed_file_affects_only_its_panel_and_playback_continues(open_viewer):
    failing_urls = re.compile(
        r"/4/masks-1\.js|/28\.jpg"
    )  # alpha's masks from frame 25, and an image
    page = open_viewer("frame=26", {failing_urls: lambda route: route.abort()})
    expect(page.locator(f"{ALPHA} .status")).to_contain_text("couldn't be loaded")
    assert read_pixel(page, BETA, 110, 10) == blend_error("hit", 26)
    page.get_by_role("button", name="Play").click()
    page.wait_for_url(re.compile("frame=000[01]"))
    page.get_by_role("slider").fill("28")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(page.locator(f"{BETA} .status")).to_contain_text("The picture couldn't be loaded")
    page.unroute(failing_urls)
    page.locator(ALPHA).get_by_role("button", name="Try again").click()
    expect(page.locator("figure[data-state=shown]")).to_have_count(3)


def test_failed_video_keeps_frame_in_url(open_viewer):
    page = open_viewer("frame=00000", {"**/video.js": lambda route: route.abort()})
    expect(page.locator(f"{TRUTH} .status")).to_contain_text("The video couldn't be loaded")
    assert get_query(page)["frame"] == "00000"


def test_unscored_frames_are_marked(open_viewer, clips):
    with clips.view(protocol="davis-2017") as server:
        page = open_viewer("frame=0", url=server.url)
        expect(page.locator(f"{ALPHA} .status")).to_have_text("Not scored")
        expect(page.locator(".frame-remark")).to_be_visible()
        assert page.locator(".curves .skipped").get_attribute("d").count("M") == 2
        assert read_pixel(page, ALPHA, 4, 10) == blend_error("unscored", 0)
        page.keyboard.press("ArrowRight")
        expect_frame(page, 1)
        expect(page.locator(".frame-remark")).to_be_hidden()
        # This protocol counts the void as background.
        assert read_pixel(page, ALPHA, 110, 50) == blend_error("false-positive", 1)


def test_phone_swipe_scrolls_and_tap_selects_frame(open_viewer):
    page = open_viewer("frame=3", **PHONE)
    page.locator(".curves").evaluate("chart => chart.scrollIntoView({block: 'center'})")
    box, before = page.locator(".curves").bounding_box(), page.evaluate("scrollY")
    x, y = box["x"] + box["width"] - 11, box["y"] + 100
    touch = page.context.new_cdp_session(page)
    for kind, offsets in [("Start", [0]), ("Move", [30]), ("Move", [90]), ("End", [])]:
        points = [{"x": x, "y": y + offset} for offset in offsets]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_timeout(200)
    page.wait_for_function("before => scrollY < before", arg=before)
    expect_frame(page, 3)
    page.locator(".curves").tap(position={"x": box["width"] - 11, "y": 100})
    expect_frame(page, 29)
    page.get_by_role("button", name="Previous frame").tap()
    expect_frame(page, 28)


def test_phone_panels_fill_width_and_enlarge(open_viewer):
    page = open_viewer("frame=3", **PHONE)
    canvas = page.locator(f"{ALPHA} canvas")
    assert canvas.bounding_box()["width"] > 360
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("button", name="Enlarge alpha").tap()
    assert canvas.bounding_box()["width"] > 700
    page.get_by_role("dialog").get_by_role("button", name="Next frame").tap()
    expect_frame(page, 4)
    page.reload()
    expect(page.get_by_role("dialog").locator(ALPHA)).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("button", name="Enlarge alpha").tap()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert "enlarge" not in get_query(page)


def test_written_viewer_works_from_file_url_with_untrusted_method_name(
    open_viewer, clips, tmp_path
):
    name = "a, b <img src=x onerror=alert(1)>"
    index_path = vosboard.view(clips.truth, {name: clips.methods[0]}, out=tmp_path / "out put")
    page = open_viewer(url=index_path.as_uri())
    page.reload()
    expect(page.locator("figure[data-method][data-state=shown] figcaption bdi")).to_have_text(name)
    expect(page.locator(".notice")).to_have_count(0)
