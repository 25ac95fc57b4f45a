import shutil
from itertools import product

import av
import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from assertions import expect_error
from vosboard.viewer.colors import (
    BACKGROUND_COLOR,
    ERROR_STYLES,
    OBJECT_OPACITY,
    get_object_color,
    parse_color,
)
from vosboard.viewer.figure import writer
from workspaces import run_command

SHAPE = HEIGHT, WIDTH = 40, 60


@pytest.fixture
def directory(tmp_path):
    """`cat` has a small error in every frame. `dog` is perfect, but has every error in frame 7."""
    truth = np.zeros((12, *SHAPE), np.uint8)
    truth[:, 2:16, 5:45], truth[:, 22:36, 5:45] = 1, 2
    cat, dog = truth.copy(), truth.copy()
    cat[:, :, 35:] = 0
    dog[7, 2:16, 15:30], dog[7, 2:16, 30:45], dog[7, 22:36, 45:] = 0, 2, 2
    saving.save_videos(tmp_path / "truth", {"cat": truth, "dog": truth})
    saving.save_videos(tmp_path / "ours", {"cat": cat, "dog": dog})
    return tmp_path


def write_figure(directory, name="figure.png", methods=("ours",), **options):
    paths = [directory / method for method in methods]
    return vosboard.figure(directory / "truth", paths, out=directory / name, **options)


@pytest.fixture
def select_frames(directory, monkeypatch):
    """Return a function that returns a figure's `FrameSelection`s without rendering them."""
    calls = []
    monkeypatch.setattr(
        writer, "render_figure", lambda selections, _: calls.append(selections) or b""
    )
    return lambda *name, **options: write_figure(directory, *name, **options) and calls[-1]


def render_panels(selections):
    sequence, frame_indices = selections[0]
    crop = sequence.compute_crop(frame_indices)
    return list(sequence.render_panels(frame_indices[0], (WIDTH, HEIGHT), crop))


def blend_over_background(color, opacity):
    foreground, background = np.array([parse_color(color), parse_color(BACKGROUND_COLOR)])
    return pytest.approx(opacity * foreground + (1 - opacity) * background, abs=1)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.png", {"worst": 1}, [("dog", [7])]),
        ("a.png", {"worst": 2}, [("dog", [7]), ("cat", [0])]),
        ("a.png", {"worst": 3, "sequences": "cat,dog"}, [("cat", [0]), ("dog", [0, 7])]),
        ("a.png", {"worst": 1, "objects": [1]}, [("dog", [7])]),
        ("a.png", {"at": "dog:3, 00009.png,cat:2-4"}, [("dog", [3, 9]), ("cat", [2, 3, 4])]),
        ("a.png", {"at": {"cat": [5, 1]}}, [("cat", [5, 1])]),
        ("a.png", {"at": "4", "sequences": "dog"}, [("dog", [4])]),
        ("a.gif", {"protocol": "davis-2017"}, [("cat", list(range(1, 11)))]),
        ("a.mp4", {"sequences": "dog,cat"}, [("dog", [*range(12)]), ("cat", [*range(12)])]),
    ],
)
def test_frame_selection(select_frames, name, options, expected):
    selections = select_frames(name, **options)
    assert [(sequence.name, indices) for sequence, indices in selections] == expected


def test_errors_use_viewer_colors(select_frames):
    truth, ours = render_panels(select_frames(at="dog:7", colours="errors"))
    pixels = {"hit": (8, 8), "miss": (8, 20), "wrong-object": (8, 40), "false-positive": (30, 50)}
    for kind, pixel in pixels.items():
        assert ours.image[pixel] == blend_over_background(*ERROR_STYLES[kind][1:])
    assert tuple(ours.image[19, 2]) == parse_color(BACKGROUND_COLOR)
    # The intersection and union are 10 and 40 columns for object 1, and 40 and 70 for object 2.
    assert (truth.caption, ours.caption) == ("", f"J {50 * (10 / 40 + 40 / 70):.1f}")


def test_selected_object_keeps_its_color(select_frames):
    truth, ours = render_panels(select_frames(at="dog:7", objects=2))
    assert tuple(truth.image[8, 40]) == parse_color(BACKGROUND_COLOR)
    for image, pixel in (truth.image, (30, 20)), (ours.image, (8, 40)):
        assert image[pixel] == blend_over_background(get_object_color(1), OBJECT_OPACITY)
    assert ours.caption == "J 57.1"


def test_proposals_take_colors_of_matched_objects(directory, select_frames):
    labels = saving.create_moving_boxes((1, 2), 12, SHAPE)
    saving.save_videos(directory / "truth", {"cat": labels})
    saving.save_videos(directory / "ours", {"cat": np.array([0, 9, 4], np.uint8)[labels]})
    truth, ours = render_panels(select_frames(at="cat:2", protocol="plain-matched"))
    assert np.array_equal(truth.image, ours.image)


def test_overlapping_objects_log_a_note(directory, select_frames, caplog):
    caplog.set_level("INFO", "vosboard")
    select_frames(at="dog:1")
    assert "overlap" not in caplog.text
    for source, object_id in product(("truth", "ours"), "12"):
        object_directory = directory / "duplicates" / source / "dog" / object_id
        saving.save_frames(object_directory, saving.create_moving_boxes(), "0/255")
    write_figure(directory / "duplicates", at="dog:1")
    assert "dog: objects overlap" in caplog.text


def test_unscored_frame_is_captioned(select_frames):
    _, ours = render_panels(select_frames(at="dog:0", protocol="davis-2017"))
    assert ours.caption == "Not scored"


def test_zoom_centers_crop_on_object(directory, select_frames):
    labels = np.zeros((12, *SHAPE), np.uint8)
    labels[:, 20:28, 30:42] = 1
    for source in ("truth", "ours"):
        saving.save_videos(directory / source, {"cat": labels})
    (selection,) = select_frames(at="cat:1", zoom=True)
    assert selection.sequence.compute_crop([1]) == (slice(18, 30), slice(27, 45))


def test_images_of_another_resolution_are_resized(directory, select_frames):
    (directory / "frames" / "dog").mkdir(parents=True)
    for frame_index in range(12):
        image = Image.new("RGB", (2 * WIDTH, 2 * HEIGHT), (20 * frame_index,) * 3)
        image.save(directory / "frames" / "dog" / f"{frame_index:05}.jpg")
    selections = select_frames(at="dog:10", frames=directory / "frames", colours="errors")
    assert render_panels(selections)[1].image[19, 2] == pytest.approx([0.6 * 200] * 3, abs=2)


@pytest.mark.slow
def test_page_has_requested_width_and_reproducible_bytes(directory):
    with Image.open(write_figure(directory, "a.PNG", worst=3, width=3.25)) as image:
        assert image.width == pytest.approx(975, abs=1)
    method = "$a_b^ & \\x{"
    (directory / "ours").rename(directory / method)
    first, second = (
        write_figure(directory, name, [method], worst=1).read_bytes() for name in ("a.pdf", "b.pdf")
    )
    assert first == second
    assert first.startswith(b"%PDF")
    assert b"/Type3" not in first


def test_animations_contain_every_frame(directory):
    with Image.open(write_figure(directory, "a.gif", at="dog:5-8", fps=5)) as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (4, 200, 0)
    with av.open(write_figure(directory, "a.mp4", at="dog:5-8,cat:0", fps=5)) as container:
        assert container.streams.video[0].average_rate == 5
        assert [frame.format.name for frame in container.decode(video=0)] == ["yuv420p"] * 5
    assert b"avc1" in (directory / "a.mp4").read_bytes()


@pytest.mark.parametrize(
    ("options", "code", "data_pattern"),
    [
        ({"name": "a.svg"}, "unknown_file_type", r"a\.svg"),
        ({"at": "dog:12"}, "unknown_frame", "'12'.*00011"),
        ({"at": "dgo:1"}, "unknown_sequence", "'dog'"),
        ({"at": "dog"}, "invalid_frame_range", "at='dog:10'"),
        ({"at": "3"}, "invalid_frame_range", "at='cat:10'"),
        ({"at": "dog:1", "sequences": "cat"}, "unselected_sequence", "at='cat:10'"),
        ({"at": "dog:1", "worst": 2}, "conflicting_options", "`worst`.*`at`"),
        ({"objects": "3"}, "unknown_object", "'3'"),
        ({"colours": "error"}, "unknown_colours", "'errors'"),
        ({"width": 175}, "out_of_range", "175.*1 to 40"),
        ({"width": 40, "worst": 1}, "page_too_large", "`width`"),
        ({"at": ["dog:0-11"] * 30}, "too_many_panels", "720"),
        ({"frames": "nowhere"}, "frames_not_found", "nowhere"),
    ],
)
def test_invalid_options_raise_and_write_nothing(directory, options, code, data_pattern):
    with expect_error(code, match=data_pattern):
        write_figure(directory, **options)
    assert sorted(path.name for path in directory.iterdir()) == ["ours", "truth"]


def test_prompt_frame_is_not_selected_as_worst(data_dir, tmp_path, select_frames):
    for source, name in ("truth", "truth"), ("pred", "ours"):
        shutil.rmtree(tmp_path / name)
        shutil.copytree(data_dir / "benchmarks" / "vots" / source, tmp_path / name)
    selections = select_frames(protocol="vots", worst=6)
    assert all(0 not in selection.frame_indices for selection in selections)


@pytest.mark.slow
def test_command_matches_function(directory):
    arguments = "--at", "dog:7", "--at", "cat:1", "--colors", "errors", "--out", "new/a.png"
    process = run_command("figure", "truth", "ours", *arguments, cwd=directory)
    assert (process.returncode, process.stdout) == (0, "")
    assert "no frames were found" in process.stderr
    expected = write_figure(directory, at="dog:7,cat:1", colours="errors")
    assert (directory / "new" / "a.png").read_bytes() == expected.read_bytes()
