"""Smoothed masks, probabilities and logits are thresholded, or the error suggests the option."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import vosboard
from mask_fixtures import (
    ESTIMATE_1,
    LAGGED_J,
    TRUTH_1,
    TRUTH_2,
    TRUTH_3,
    compute_expected_j,
    compute_j,
    get_error,
    map_labels,
    score_suggested_options,
    write_frames,
)
from saving import create_moving_boxes


@pytest.fixture(autouse=True)
def _change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def smooth_masks(labels, sigma):
    smoothed = ndimage.gaussian_filter((labels > 0) * 255.0, (0, sigma, sigma))
    return smoothed.round().astype(np.uint8)


def create_blurred_square(peak):
    square = np.zeros((3, 24, 36))
    square[:, 8:16, 10:18] = 1
    blurred = ndimage.gaussian_filter(square, (0, 1.5, 1.5))
    return (blurred / blurred.max() * peak).round().astype(np.uint8)


def create_smoothed_discs(shift):
    """Return anti-aliased masks with many gray values, most of whose area is white."""
    rows, columns = np.mgrid[:48, :64]
    discs = [np.hypot(rows - 24.3, columns - 22.6 - shift - step) < 15 for step in range(4)]
    return smooth_masks(np.array(discs), 0.8)


def create_probability_maps(labels):
    """Return gray soft masks that hold nearly every value, with the brighter half on `labels`."""
    noise = np.random.default_rng(0).integers(0, 128, labels.shape)
    is_near = ndimage.binary_dilation(labels > 0, np.ones((1, 3, 3)))
    return (noise * is_near + 128 * (labels > 0)).astype(np.uint8)


def create_gray_tiles(values):
    """Return frames in which each of `values` is one flat object."""
    frame = np.zeros(TRUTH_1.shape[1:], np.uint8)
    for index, value in enumerate(values):
        row, column = divmod(index, 15)
        frame[2 + 2 * row : 4 + 2 * row, 2 + 2 * column : 4 + 2 * column] = value
    return np.stack([frame] * len(TRUTH_1))


def write_pair(truth, estimate, suffix="png"):
    write_frames(f"truth/a/%d.{suffix}", truth)
    write_frames(f"pred/a/%d.{suffix}", estimate)


@pytest.mark.parametrize(("channel_count", "suffix"), [(1, "png"), (3, "png"), (1, "npy")])
def test_many_gray_values_are_thresholded_at_half_scale(channel_count, suffix):
    truth, estimate = create_smoothed_discs(0), create_smoothed_discs(2)
    sides = (np.stack([side] * channel_count, -1).squeeze() for side in (truth, estimate))
    write_pair(*sides, suffix)
    assert compute_j() == compute_expected_j(truth > 127, estimate > 127)


def test_smoothed_masks_with_few_gray_values_need_values_option():
    truth, estimate = (
        smooth_masks(TRUTH_1, 0.6),
        smooth_masks(create_moving_boxes([1], 8, lag=2), 0.6),
    )
    write_pair(truth, estimate)
    option = get_error().suggested_options[-1]
    assert (option.key, option.value, option.scope) == ("values", "soft", "truth_reading")
    scores = score_suggested_options("unclear_values", truth_reading={"values": "soft"})
    assert scores["values=soft"] == compute_expected_j(truth > 127, estimate > 127)


@pytest.mark.parametrize(
    ("estimate", "code"),
    [
        (smooth_masks(TRUTH_2, 0.6), "unclear_values"),
        (create_probability_maps(TRUTH_2), "soft_masks"),
    ],
)
@pytest.mark.parametrize("protocol", ["plain", "vost"])
def test_smoothed_estimate_is_rejected_against_several_objects(estimate, code, protocol):
    write_pair(TRUTH_2, estimate)
    assert get_error(protocol=protocol).code == code


def test_smoothed_objects_of_several_grays_are_not_merged():
    truth = map_labels(TRUTH_2, 0, 130, 255).repeat(5, 1).repeat(5, 2)
    write_frames("truth/a/%d.png", ndimage.gaussian_filter(truth, (0, 0.6, 0.6)))
    assert get_error(masks="truth").code == "unclear_values"


@pytest.mark.parametrize("protocol", ["plain", "segtrack"])
@pytest.mark.parametrize(("peak", "zoom"), [(250, 1), (255, 3)])
def test_unsaturated_soft_truth_needs_values_option(protocol, peak, zoom):
    truth = create_blurred_square(peak).repeat(zoom, 1).repeat(zoom, 2)
    write_pair(truth, (truth > 127).astype(np.uint8))
    error = get_error(protocol=protocol)
    option = error.suggested_options[-1]
    assert (error.code, option.key, option.value) == ("unclear_values", "values", "soft")
    assert compute_j(protocol=protocol, truth_reading={"values": "soft"}) == 1


@pytest.mark.parametrize(("peak", "threshold"), [(15, 0.0294), (100, 0.1961)])
def test_dark_gray_values_need_values_and_threshold_options(peak, threshold):
    estimate = create_blurred_square(peak)
    write_pair((estimate > peak / 2).astype(np.uint8), estimate)
    assert score_suggested_options("unclear_values", protocol="segtrack")["values=soft"] == 0
    assert str(threshold) in str(get_error(protocol="segtrack"))
    assert compute_j(protocol="segtrack", reading={"values": "soft", "threshold": threshold}) == 1


@pytest.mark.parametrize("protocol", ["plain", "segtrack"])
@pytest.mark.parametrize("value_count", [25, 60])
def test_many_irregular_grays_against_one_object_need_values_option(protocol, value_count):
    values = np.random.default_rng(0).choice(np.arange(1, 254), value_count - 2, replace=False)
    estimate = create_gray_tiles([*values, 254, 255])
    write_pair(TRUTH_1, estimate)
    discrete_option = "values=nonzero" if protocol == "plain" else "values=ids"
    assert score_suggested_options("unclear_values", protocol=protocol) == {
        discrete_option: compute_expected_j(TRUTH_1, estimate > 0),
        "values=soft": compute_expected_j(TRUTH_1, estimate > 127),
    }


def test_large_white_object_among_many_grays_needs_values_option():
    truth = create_gray_tiles(range(12, 250, 8))
    truth[:, 10:20, 4:30] = 255
    write_pair(truth, (truth > 127).astype(np.uint8))
    assert get_error().code == "unclear_values"
    assert compute_j(truth_reading={"values": "soft"}) == 1


@pytest.mark.parametrize("peak", [8, 15, 40])
@pytest.mark.parametrize("protocol", ["vost", "segtrack"])
def test_dark_gradient_against_several_objects_needs_values_option(protocol, peak):
    write_pair(TRUTH_2[:3], create_blurred_square(peak))
    assert "values=ids" in score_suggested_options("unclear_values", protocol=protocol)


def test_consecutive_grays_in_separate_frames_are_ids():
    """The sequence has 16 ids, but no frame has enough of them for a gradient."""
    first_ids = 2 * np.arange(len(TRUTH_2), dtype=np.uint8)[:, None, None]
    write_pair(TRUTH_2, (TRUTH_2 + first_ids) * (TRUTH_2 > 0))
    assert compute_j(protocol="segtrack") == 1


def test_few_bright_proposals_need_values_option():
    write_pair(TRUTH_3, TRUTH_3 * 85)
    assert score_suggested_options("unclear_values", protocol="plain-matched") == {"values=ids": 1}


def test_few_gray_values_against_one_object_need_values_option():
    votes = ESTIMATE_1 + TRUTH_1 + np.roll(TRUTH_1, 4, axis=2)
    votes[:, 12:20, 8:20] = 1
    write_pair(TRUTH_1 * 255, votes * 85)
    write_frames("flat/a/%d.png", TRUTH_3 * 85)
    scores = score_suggested_options("unclear_values", protocol="segtrack")
    assert scores["values=soft"] == compute_expected_j(TRUTH_1, votes >= 2)
    scores = score_suggested_options("unclear_values", masks="flat")
    assert scores["values=nonzero"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_mapping_applies_to_all_sequences(jobs):
    """Alone, the second sequence would be a binary mask."""
    soft_masks = create_probability_maps(ESTIMATE_1)
    for name, masks in zip("ab", (soft_masks, TRUTH_1 * 90), strict=True):
        write_frames(f"truth/{name}/%d.png", TRUTH_1)
        write_frames(f"pred/{name}/%d.png", masks)
    scores = vosboard.score("truth", "pred", metrics="j", jobs=jobs)
    expected_j = compute_expected_j(TRUTH_1, soft_masks > 127)
    assert [row["j"] for row in scores.rows("sequence")] == [expected_j, 0]
    expected_reading = "pred: grey, values above 127 are the object; paired by number"
    assert list(scores.readings())[1] == expected_reading


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("soft_frames", [np.s_[15:], np.s_[3:8]])
def test_one_mapping_applies_to_all_frames(jobs, soft_frames):
    """Alone, the other frames would be a binary mask."""
    truth = create_moving_boxes(length=40)
    estimate = truth * 90
    estimate[soft_frames] = create_probability_maps(truth)[soft_frames]
    write_pair(truth, estimate)
    assert compute_j(jobs=jobs) == compute_expected_j(truth, estimate > 127)


def test_values_and_threshold_options_override_inference():
    write_pair(create_moving_boxes(), create_moving_boxes([100, 30]))
    assert compute_j(reading={"values": "nonzero"}) == 0.5
    assert compute_j(reading={"values": "soft", "threshold": 0.2}) == 1


def test_probabilities_need_not_reach_zero():
    write_pair(create_moving_boxes(), create_moving_boxes([247]) + 3)
    assert compute_j(protocol="segtrack") == 1


def test_inverted_soft_mask_needs_background_option():
    soft_masks = create_probability_maps(ESTIMATE_1)
    write_pair(TRUTH_1, 255 - soft_masks)
    scores = score_suggested_options("unclear_background")
    assert scores["background=255"] == compute_expected_j(TRUTH_1, soft_masks > 127)


def test_jpeg_of_ids_is_rejected(tmp_path):
    write_frames("truth/%d.png", TRUTH_1)
    (tmp_path / "pred").mkdir()
    for frame_index, labels in enumerate(TRUTH_1 * 3):
        Image.fromarray(labels).save(f"pred/{frame_index}.jpg", quality=95)
    assert score_suggested_options("soft_masks") == {"values=soft": 0}


def test_logits_need_values_option():
    write_frames("truth/a/%d.png", TRUTH_1)
    write_frames("pred/a/%d.npy", ESTIMATE_1 * 4.3 - 4)
    assert score_suggested_options("negative_values") == {"values=logits": LAGGED_J}
