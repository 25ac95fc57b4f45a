"""How object scores combine into sequence and dataset scores, and the dataset's penalty options."""

import numpy as np
import pytest

import oracles
import saving
import vosboard
from assertions import expect_error
from saving import create_moving_boxes


def test_objects_have_equal_weight_but_pixel_error_and_auc_pool_frames():
    truth = {"long": create_moving_boxes(length=9), "pair": create_moving_boxes([1, 2], length=3)}
    estimate = {"long": truth["long"], "pair": create_moving_boxes([1, 0], length=3)}
    scores = vosboard.score_arrays(truth, estimate)["estimate"]
    assert scores["j"] == pytest.approx(2 / 3)
    assert scores["auc"] == pytest.approx(12 / 15)
    assert scores["pixel_error"] == pytest.approx(3 * 40 / 15)
    assert scores["missed"] == (0 + 1 / 2) / 2  # A mean over sequences, as in CP.
    assert scores["ds"] == 0  # It is undefined for the object that is never predicted.
    assert scores["cp"] is None


@pytest.fixture
def score_with_config(tmp_path):
    def score_clip(config_text, truth, estimate):
        saving.save_videos(tmp_path / "truth", {"clip": truth})
        (tmp_path / "set.yaml").write_text(f"truth: truth\n{config_text}")
        prediction = saving.save_videos(tmp_path / "method", {"clip": estimate})
        return vosboard.score(tmp_path / "set.yaml", prediction, data_dir=tmp_path)["method"]

    return score_clip


@pytest.mark.parametrize("object_weights", ["equal", "area"])
@pytest.mark.parametrize("error_function", ["identity", "square", "maximum"])
def test_penalty_options_set_dp_and_dm(score_with_config, error_function, object_weights):
    truth = create_moving_boxes([1, 2, 2])
    estimate = np.stack([create_moving_boxes([1, 2, 0], lag=lag)[0] for lag in (0, 3, 3, 4, 9, 9)])
    estimate[4, 20:, :3] = 1
    weights = [1, 2] if object_weights == "area" else [1, 1]
    mask_pairs = [(truth == object_id, estimate == object_id) for object_id in (1, 2)]
    penalties = [
        list(map(oracles.misclassification_penalty, *masks, strict=True)) for masks in mask_pairs
    ]
    dp = np.average(penalties, axis=0, weights=weights)
    dm = np.array([np.nanmean(oracles.compute_motion_penalties(*masks)) for masks in mask_pairs])
    expected = {
        "identity": (dp.mean(), np.average(dm, weights=weights)),
        "square": ((dp**2).mean(), np.average(dm**2, weights=weights)),
        "maximum": (dp.max(), dm.max()),
    }
    config_text = (
        f"penalties: {{error_function: {error_function}, object_weights: {object_weights}}}"
    )
    scores = score_with_config(config_text, truth, estimate)
    assert (scores["dp"], scores["dm"]) == pytest.approx(expected[error_function])


def test_shape_sampling_option_sets_ds(score_with_config):
    truth, estimate = create_moving_boxes(length=1), create_moving_boxes([1, 0], length=1)
    estimate[0, 6:9, :3] = 1
    ds = score_with_config("penalties: {shape_sampling: polar}", truth, estimate)["ds"]
    assert ds == vosboard.metrics.shape_penalty(truth[0], estimate[0], "polar")
    assert ds != vosboard.metrics.shape_penalty(truth[0], estimate[0])


def test_supplied_motion_needs_a_vector_for_every_visible_frame(score_with_config, tmp_path):
    video = create_moving_boxes(length=3)
    (tmp_path / "true.csv").write_text(
        "sequence,object,frame,a,b,c\nclip,1,1,3,0,0\nclip,1,2,0,0,2\n"
    )
    with expect_error("missing_motion", match=r"motion\.csv"):
        score_with_config("motion: true.csv", video, video)
    motion_path = tmp_path / "method" / "motion.csv"
    motion_path.write_text("Frame;Sequence;Object;c;b;a\n00001;clip;1;0;0;1,0\n")
    with expect_error("missing_motion", match="clip, object 1, frame 00002"):
        score_with_config("motion: true.csv", video, video)
    problems = vosboard.check(tmp_path / "set.yaml", tmp_path / "method", data_dir=tmp_path)
    assert [problem.code for problem in problems] == ["missing_motion"]
    motion_path.write_text(motion_path.read_text() + "00002;clip;1;2;0;0\n")
    assert score_with_config("motion: true.csv", video, video)["dm"] == (0.5 + 0) / 2
