"""Files whose error must lead to the correct score, and never to another number."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mask_fixtures import compute_j, get_error, score_suggested_options

COLORS = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0)], np.uint8)
SHIFTED_J = pytest.approx(8 / 12)
FRAME_COUNT = 6


def create_labels(object_count=2, shift=0):
    labels = np.zeros((24, 40), np.uint8)
    for object_id in range(1, object_count + 1):
        labels[4 + shift : 14 + shift, 12 * object_id : 12 * object_id + 8] = object_id
    return labels


def write_repeated_frame(pattern, image):
    """Save one array or image for every frame. `{}` in `pattern` is the frame index."""
    for frame_index in range(FRAME_COUNT):
        (path := Path(pattern.format(frame_index))).parent.mkdir(parents=True, exist_ok=True)
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path)


@pytest.fixture(autouse=True)
def _write_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_repeated_frame("truth/cat/{}.png", create_labels())


def test_web_palette_indices_are_not_ids():
    image = Image.fromarray(COLORS[create_labels(shift=2)]).convert("P", dither=Image.Dither.NONE)
    write_repeated_frame("pred/cat/{}.png", image)
    error = get_error(protocol="vost")
    assert error.code == "unknown_colours"
    assert [option.key for option in error.suggested_options] == ["protocol"]
    assert compute_j(protocol="plain-matched") == SHIFTED_J


def test_dithered_colors_are_not_objects():
    write_repeated_frame("truth/cat/{}.png", create_labels(1))
    image = Image.fromarray(COLORS[create_labels(1, shift=2)]).convert("P")
    write_repeated_frame("pred/cat/{}.png", image)
    scores = score_suggested_options("blended_colours", protocol="plain-matched")
    assert scores == {"values=nonzero": SHIFTED_J}


@pytest.mark.parametrize("background", [1, 255])
def test_labels_offset_by_one_keep_their_order(background):
    write_repeated_frame("pred/cat/{}.png", create_labels(shift=2) + np.uint8(background))
    option = get_error().suggested_options[0]
    assert (option.key, option.value) == ("background", background)
    scores = score_suggested_options("unknown_ids", reading={"background": background})
    assert scores == {"values=ranked": SHIFTED_J}


def test_resize_is_suggested_for_scaled_masks():
    write_repeated_frame("pred/cat/{}.png", create_labels(shift=2).repeat(2, 0).repeat(2, 1))
    assert score_suggested_options("wrong_size") == {"resize=nearest": SHIFTED_J}


def test_resize_is_not_suggested_for_transposed_masks():
    write_repeated_frame("pred/cat/{}.png", create_labels().T.copy())
    assert score_suggested_options("wrong_size") == {}


def test_pattern_is_suggested_for_directory_per_frame():
    for object_id in 1, 2:
        write_repeated_frame(f"pred/cat/{{}}/{object_id}.png", create_labels(shift=2) == object_id)
    pattern = "pred/{sequence}/{frame}/{object}.png"
    assert pattern in str(get_error())
    assert compute_j(masks=pattern) == SHIFTED_J


def test_copy_of_truth_does_not_replace_missing_masks():
    for directory in "truth/dog", "pred/cat/gt", "pred/dog/gt", "pred/cat":
        write_repeated_frame(directory + "/{}.png", create_labels())
    assert "dog" in str(get_error())


def test_error_explains_frames_merged_by_gif():
    first, *others = (
        Image.fromarray(COLORS[create_labels(shift=index // 2)]) for index in range(FRAME_COUNT)
    )
    Path("pred").mkdir()
    first.save("pred/cat.gif", save_all=True, append_images=others)
    assert "GIF" in str(get_error())


def test_error_explains_background_of_minus_one():
    Path("pred").mkdir()
    np.save("pred/cat.npy", np.array([create_labels()] * FRAME_COUNT, np.int64) - 1)
    error = get_error()
    assert error.code == "unreadable_files"
    assert "add 1" in str(error)


@pytest.mark.parametrize("dark_index", [np.s_[20, 30], np.s_[4:14, 20]])
def test_dark_fringe_does_not_make_white_object_void(dark_index):
    truth = create_labels(1) * 255
    truth[dark_index] = truth[22, 2] = 1
    write_repeated_frame("truth/cat/{}.png", truth)
    write_repeated_frame("pred/cat/{}.png", create_labels(1, shift=2) * 255)
    option = get_error().suggested_options[-1]
    assert (option.key, option.value, option.scope) == ("values", "soft", "truth_reading")
    assert compute_j(truth_reading={"values": "soft"}) == SHIFTED_J


def test_quantized_grays_keep_their_order():
    image = Image.fromarray(np.array([0, 2, 1], np.uint8)[create_labels(shift=2)])
    image.putpalette([0] * 3 + [160] * 3 + [80] * 3)
    write_repeated_frame("pred/cat/{}.png", image)
    assert score_suggested_options("unknown_ids") == {"values=ranked": SHIFTED_J}
