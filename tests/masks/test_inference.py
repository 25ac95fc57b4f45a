"""Values have one reading for a whole truth or prediction, or the error suggests the options."""

import numpy as np
import pytest
from PIL import Image

import oracles
import vosboard
from mask_fixtures import (
    ESTIMATE_1,
    ESTIMATE_2,
    ESTIMATE_3,
    LAGGED_J,
    TRUTH_1,
    TRUTH_2,
    TRUTH_3,
    compute_j,
    get_error,
    map_labels,
    score_suggested_options,
    write_frames,
)
from saving import create_moving_boxes
from vosboard.masks.colors import VOC_PALETTE

CUSTOM_COLORS = (0, 0, 0), (48, 112, 32), (176, 112, 32)


@pytest.fixture(autouse=True)
def _change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score_objects(truth, estimate):
    """Save both sequences, and return J by object id."""
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.png", estimate)
    rows = vosboard.score("truth", "pred", metrics="j").rows("object")
    return {row["object"]: row["j"] for row in rows}


def get_suggested_values(error, key):
    return [option.value for option in error.suggested_options if option.key == key]


# Gray ids


def test_single_gray_value_maps_to_sole_true_object():
    assert score_objects(create_moving_boxes([7]), create_moving_boxes([255], lag=1)) == {
        7: LAGGED_J
    }


def test_single_gray_value_is_id_against_several_objects():
    assert score_objects(TRUTH_2, TRUTH_2 * (TRUTH_2 == 2)) == {1: 0, 2: 1}


def test_white_is_rejected_against_several_objects():
    write_frames("truth/a/%d.png", TRUTH_2)
    write_frames("pred/a/%d.png", map_labels(TRUTH_2, 0, 255, 255))
    assert score_suggested_options("unknown_ids") == {}
    assert "0.png has id 255" in str(get_error())


def test_white_is_rejected_if_any_sequence_has_several_objects():
    for name, truth in zip("ab", (TRUTH_1, TRUTH_2), strict=True):
        write_frames(f"truth/{name}/%d.png", truth)
        write_frames(f"pred/{name}/%d.png", ESTIMATE_1 * 255)
    assert get_error().code == "unknown_ids"
    assert compute_j(protocol="plain-matched") == pytest.approx(7 / 9 * 2 / 3)


def test_gap_in_ids_is_not_an_object():
    assert score_objects(create_moving_boxes([1, 3]), create_moving_boxes([1, 0])) == {1: 1, 3: 0}


def test_16_bit_ids_include_255():
    ids = np.arange(1, 301, dtype=np.uint16).reshape(15, 20)
    truth = np.stack([ids.repeat(4, 0).repeat(4, 1)] * 2)
    estimate = np.roll(truth, 1, axis=2)
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.npy", estimate)
    rows = vosboard.score("truth", "pred", metrics="j").rows("object")
    assert {row["object"]: row["j"] for row in rows} == {
        label: oracles.jaccard(truth == label, estimate == label) for label in range(1, 301)
    }


def test_200_consecutive_gray_values_are_ids():
    truth = np.arange(201, dtype=np.uint8).reshape(1, 3, 67)
    assert score_objects(truth, truth) == dict.fromkeys(range(1, 201), 1)


def write_thin_proposals(proposal_count):
    masks = TRUTH_1.copy()
    for proposal in range(2, proposal_count + 1):
        masks[:, 10 + proposal // 18, proposal % 18 * 2] = proposal
    write_frames("truth/a/%d.png", TRUTH_1)
    write_frames("pred/a/%d.png", masks)


def test_30_consecutive_gray_proposals_are_ids():
    write_thin_proposals(30)
    assert compute_j(protocol="plain-matched") == 1


def test_consecutive_proposals_that_reach_full_scale_need_values_option():
    write_thin_proposals(250)
    assert score_suggested_options("unclear_values", protocol="plain-matched")["values=ids"] == 1


def test_many_gray_ids_as_one_foreground_need_values_option():
    write_thin_proposals(30)
    scores = score_suggested_options("unclear_values", protocol="segtrack")
    assert scores == {"values=ids": pytest.approx(40 / 69), "values=soft": 0}


def test_irregular_bright_ids_in_truth_need_values_option():
    truth = create_moving_boxes([20, 90, 130, 200])
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.png", truth)
    error = get_error()
    assert (error.code, get_suggested_values(error, "values")) == (
        "unclear_values",
        ["ids", "soft"],
    )
    assert compute_j(truth_reading={"values": "ids"}) == 1


def test_ids_spread_up_to_255_need_option():
    write_frames("truth/a/%d.png", TRUTH_3 * 85)
    write_frames("pred/a/%d.png", ESTIMATE_3 * 85)
    write_frames("ids/a/%d.png", ESTIMATE_3)
    assert get_suggested_values(get_error(), "void") == ["none", 255]
    assert compute_j(truth_reading={"void": "none"}) == LAGGED_J
    assert compute_j(masks="ids", truth_reading={"values": "ranked"}) == LAGGED_J
    scores = score_suggested_options("unknown_ids", truth="ids", masks="truth")
    assert scores == {"values=ranked": LAGGED_J}


def test_predicted_id_may_precede_its_true_object():
    """In the first frames the truth has one object, and the estimate has only another id."""
    truth, estimate = create_moving_boxes([1, 2], length=20), create_moving_boxes([2, 0], length=20)
    truth[:12] = create_moving_boxes([1], length=12)
    assert score_objects(truth, estimate) == {1: 0, 2: 0}


def test_late_objects_with_custom_ids_need_matching():
    truth, masks = TRUTH_2.copy(), map_labels(ESTIMATE_2, 0, 5, 9)
    truth[:3], masks[:3] = TRUTH_1[:3], ESTIMATE_1[:3] * 5
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.png", masks)
    for protocol in ("plain", "davis-2017-unsupervised"):
        assert "plain-matched" in get_suggested_values(get_error(protocol=protocol), "protocol")
    assert compute_j(protocol="plain-matched") == LAGGED_J


def test_false_positive_in_sequence_with_empty_truth_is_rejected():
    for name, truth in zip("ab", (TRUTH_1, 0 * TRUTH_1), strict=True):
        write_frames(f"truth/{name}/%d.png", truth)
        write_frames(f"pred/{name}/%d.png", ESTIMATE_1 * 255)
    assert get_error().code == "objects_where_the_truth_has_none"
    assert compute_j(protocol="segtrack") == pytest.approx(7 / 18)


def test_binary_truth_may_mix_1_and_255_across_frames():
    assert score_objects([TRUTH_1[0], *TRUTH_1[1:] * 255], ESTIMATE_1 * 255) == {1: LAGGED_J}


def test_binary_estimate_may_mix_1_and_255_against_truth_with_void():
    estimate = create_moving_boxes([255])
    estimate[0] //= 255
    assert score_objects(create_moving_boxes([1, 255]), estimate) == {1: 1}


def test_options_that_cannot_read_the_values_are_not_suggested():
    write_frames("truth/a/%d.png", TRUTH_2)
    write_frames("pred/a/%d.png", ESTIMATE_3 * 85)
    assert score_suggested_options("unknown_ids") == {}


# Outlier pixels


def write_truth_with_outlier(truth, value, index=np.s_[2, 20, 5]):
    truth[index] = value
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.png", ESTIMATE_1)


@pytest.mark.parametrize("outlier_value", [254, 200])
def test_bright_outlier_is_foreground_or_needs_values_option(outlier_value):
    write_truth_with_outlier(TRUTH_1 * 255, outlier_value, np.s_[2, 3, 5])
    assert compute_j(protocol="davis-2016") == LAGGED_J
    assert get_suggested_values(get_error(), "values") == ["soft"]
    assert compute_j(truth_reading={"values": "soft"}) == LAGGED_J


@pytest.mark.parametrize("index", [np.s_[2, 20, 5], np.s_[:, 20, 5], np.s_[:, 6, :20]])
def test_dark_outliers_do_not_make_white_object_void(index):
    write_truth_with_outlier(TRUTH_1 * 255, 1, index)
    error = get_error()
    assert (error.code, get_suggested_values(error, "values")) == ("unclear_values", ["soft"])
    assert compute_j(truth_reading={"values": "soft"}) == LAGGED_J


@pytest.mark.parametrize(
    ("values", "outlier", "option"),
    [((0, 1), 200, 200), (((0, 0, 0), (255, 255, 255)), (254, 255, 255), "254,255,255")],
)
def test_outlier_is_not_scored_as_object(values, outlier, option):
    write_truth_with_outlier(map_labels(TRUTH_1, *values), outlier)
    error = get_error()
    assert (error.code, get_suggested_values(error, "void")) == ("unclear_values", [option])
    assert compute_j(truth_reading={"void": option}) == LAGGED_J


# Void


def test_gray_255_beside_small_ids_is_void():
    assert score_objects(map_labels(TRUTH_3, 0, 1, 2, 255), TRUTH_2) == {1: 1, 2: 1}


def test_gray_void_larger_than_objects_needs_void_option():
    truth = create_moving_boxes([0, 255])
    truth[:, :5, 3:5] = 40
    write_frames("truth/a/%d.png", truth)
    write_frames("pred/a/%d.png", truth * (truth == 40))
    assert score_suggested_options("unclear_values")["truth.void=255"] == 1


def test_copied_gray_void_larger_than_objects_needs_void_option():
    truth = map_labels(TRUTH_3, 0, 1, 255, 255)
    write_frames("truth/a/%d.png", truth, VOC_PALETTE)
    write_frames("pred/a/%d.png", [truth[0], *TRUTH_1[1:]])
    assert score_suggested_options("unclear_values")["void=255"] == 1


def test_white_sequence_among_sequences_with_void_is_rejected():
    write_frames("truth/a/%d.png", map_labels(TRUTH_2, 0, 1, 255))
    write_frames("truth/b/%d.png", TRUTH_1 * 255)
    for name in "ab":
        write_frames(f"pred/{name}/%d.png", ESTIMATE_1)
    assert get_suggested_values(get_error(), "void") == ["none", 255]


def test_palette_index_255_is_void_in_frames_without_objects():
    truth, masks = TRUTH_2.copy(), ESTIMATE_2.copy()
    truth[4:], masks[4:] = TRUTH_1[4:] * 255, TRUTH_1[4:]
    write_frames("truth/a/%d.png", truth, VOC_PALETTE)
    write_frames("pred/a/%d.png", masks, VOC_PALETTE)
    assert compute_j() == pytest.approx(8 / 9)


@pytest.mark.parametrize(
    ("values", "dtype", "void"),
    [
        ((0, 1001, 2001, 10000), np.uint16, 10000),
        ((*CUSTOM_COLORS, (255, 255, 255)), np.uint8, "#ffffff"),
    ],
)
def test_void_option_accepts_any_value_or_color(values, dtype, void):
    estimate = np.where(TRUTH_3 == 3, 1, ESTIMATE_2)
    write_frames("truth/a/%d.png", map_labels(TRUTH_3, *values, dtype=dtype))
    write_frames("pred/a/%d.png", map_labels(estimate, *values, dtype=dtype))
    assert compute_j(truth_reading={"void": void}) == LAGGED_J


# Palettes and colors


@pytest.mark.parametrize("palette", [Image.Palette.ADAPTIVE, Image.Palette.WEB])
@pytest.mark.parametrize(("side", "other_side"), [("truth", "pred"), ("pred", "truth")])
def test_white_object_may_have_any_palette_index(palette, side, other_side):
    images = [Image.fromarray(mask * 255).convert("RGB") for mask in ESTIMATE_1]
    write_frames(f"{side}/a/%d.png", [image.convert("P", palette=palette) for image in images])
    write_frames(f"{other_side}/a/%d.png", TRUTH_1 * 255)
    assert compute_j() == LAGGED_J


@pytest.mark.parametrize(
    "colors", [VOC_PALETTE, np.array(CUSTOM_COLORS, np.uint8)], ids=["VOC", "custom"]
)
def test_true_colors_take_precedence_over_permuted_indices(colors):
    write_frames("truth/a/%d.png", TRUTH_2, colors)
    write_frames("pred/a/%d.png", map_labels(ESTIMATE_2, 0, 2, 1), colors[[0, 2, 1]])
    write_frames("rgb/a/%d.png", colors[ESTIMATE_2])
    assert compute_j() == compute_j(masks="rgb") == LAGGED_J


@pytest.mark.parametrize(
    "palettes",
    [
        (CUSTOM_COLORS, CUSTOM_COLORS),
        (CUSTOM_COLORS, [(0, 0, 0), (9, 9, 200), (200, 9, 9)]),
        [[(0, 0, 0)] * 3] * 2,
        [[(255, 255, 255), *CUSTOM_COLORS[1:]]] * 2,
        [[(0, 0, 0), (127, 127, 127), (255, 255, 255)]] * 2,
    ],
    ids=["custom", "new for each sequence", "all black", "on white", "gray"],
)
def test_indices_are_ids_under_any_consistent_palette(palettes):
    for name, palette in zip("ab", palettes, strict=True):
        write_frames(f"truth/{name}/%d.png", TRUTH_2, VOC_PALETTE)
        write_frames(f"pred/{name}/%d.png", ESTIMATE_2, palette)
    assert compute_j() == LAGGED_J


def test_true_palette_of_grays_up_to_white_needs_values_option():
    write_frames("truth/a/%d.png", TRUTH_3, [(gray,) * 3 for gray in (0, 85, 170, 255)])
    write_frames("pred/a/%d.png", ESTIMATE_3)
    assert get_suggested_values(get_error(), "values") == ["ids", "soft"]
    assert compute_j(truth_reading={"values": "ids"}) == LAGGED_J


def test_gray_voc_color_is_id():
    truth = create_moving_boxes([1, 7])
    assert score_objects(VOC_PALETTE[truth], VOC_PALETTE[truth * (truth == 7)]) == {1: 0, 7: 1}


def test_truth_in_custom_colors_needs_same_colors_or_matching():
    write_frames("truth/a/%d.png", map_labels(TRUTH_2, *CUSTOM_COLORS))
    write_frames("pred/a/%d.png", map_labels(ESTIMATE_2, *CUSTOM_COLORS))
    write_frames("ids/a/%d.png", ESTIMATE_2, VOC_PALETTE)
    write_frames("other/a/%d.png", map_labels(ESTIMATE_2, (0, 0, 0), (201, 17, 96), (40, 222, 7)))
    assert compute_j() == LAGGED_J
    for masks, code in ("ids", "unknown_ids"), ("other", "unknown_colours"):
        assert get_error(masks=masks).code == code
        assert compute_j(masks=masks, protocol="plain-matched") == LAGGED_J


def test_unknown_colors_are_accepted_only_as_one_foreground():
    write_frames("truth/%d.png", create_moving_boxes([1, 2]), VOC_PALETTE)
    colors = (0, 0, 0), (250, 10, 10), (10, 250, 10)
    write_frames("pred/%d.png", map_labels(create_moving_boxes([1, 2]), *colors))
    assert compute_j(protocol="segtrack") == 1
    error = get_error()
    assert error.code == "unknown_colours"
    assert "(250,10,10)" in str(error)


def test_similar_colors_need_values_option():
    truth = map_labels(
        create_moving_boxes([1, 2, 3, 4]), *((60 * step, 0, 9 * step) for step in range(5))
    )
    write_frames("truth/a/%d.png", truth)
    error = get_error(masks="truth")
    assert error.code == "blended_colours"
    assert get_suggested_values(error, "values") == ["nonzero", "ids"]
    assert compute_j(masks="truth", truth_reading={"values": "ids"}) == 1


@pytest.mark.parametrize("object_color", [(0, 0, 0), (200, 0, 0)])
def test_transparent_pixels_are_background(object_color):
    estimate = map_labels(ESTIMATE_1, (255, 255, 255, 0), (*object_color, 255))
    assert score_objects(TRUTH_1, estimate) == {1: LAGGED_J}


# Background


@pytest.mark.parametrize(
    "values", [((1, 1, 1), (255, 255, 255)), (1, 2), ((68, 1, 84), (253, 231, 36))]
)
def test_darker_of_two_values_is_background(values):
    assert score_objects(TRUTH_1 * 255, map_labels(ESTIMATE_1, *values)) == {1: LAGGED_J}


@pytest.mark.parametrize(
    ("masks", "background"),
    [
        (255 - ESTIMATE_1 * 255, "255"),
        (ESTIMATE_1 == 0, "1"),
        (map_labels(ESTIMATE_1, (255, 255, 255), (200, 0, 0)), "255,255,255"),
    ],
    ids=["gray", "1-bit", "colors"],
)
def test_bright_background_needs_background_option(masks, background):
    write_frames("truth/a/%d.png", TRUTH_1 * 255)
    write_frames("pred/a/%d.png", masks)
    assert str(get_suggested_values(get_error(), "background")[0]) == background
    assert compute_j(reading={"background": background}) == LAGGED_J


def test_background_among_ids_needs_background_option():
    write_frames("truth/a/%d.png", map_labels(TRUTH_2, 50, 11, 21))
    write_frames("pred/a/%d.png", map_labels(ESTIMATE_2, 50, 11, 21))
    option = get_error().suggested_options[0]
    assert (option.key, option.value, option.scope) == ("background", 50, "truth_reading")
    assert compute_j(reading={"background": 50}, truth_reading={"background": 50}) == LAGGED_J


def test_object_may_cover_border_under_background_option():
    write_frames("truth/a/%d.png", 1 - TRUTH_1)
    reading = {"background": 0}
    assert compute_j(masks="truth", reading=reading, truth_reading=reading) == 1


def test_background_plane_is_not_merged_into_foreground():
    write_frames("truth/a/%d.png", TRUTH_2)
    write_frames("pred/a/%d.npy", np.stack([label == ESTIMATE_2 for label in range(3)], 1))
    error = get_error(protocol="segtrack")
    assert (error.code, get_suggested_values(error, "background")) == ("unclear_background", [0])


@pytest.mark.parametrize("value", ["white", "1,2", 70_000, "256,0,0", -1])
def test_invalid_background_option_is_rejected(value):
    write_frames("truth/a/%d.png", TRUTH_1)
    assert "255,255,255" in str(get_error(masks="truth", reading={"background": value}))
