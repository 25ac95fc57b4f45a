import numpy as np
import pytest
from pydantic import ValidationError

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.aggregation.method import Aggregation
from vosboard.fusion.aggregation.unary import VoteSample, estimate_error_rates
from vosboard.fusion.runner import fuse_arrays
from vosboard.fusion.video import Video

AGGREGATION = FusionSettings(method="aggregation")


def compute_arm_recall(scene, inputs, settings):
    fused = np.array(fuse_arrays(inputs, scene.frames, settings))
    return fused[np.array(scene.arm) > 0].mean()


@pytest.mark.parametrize("complete_input_count", [2, 1, 0])
def test_recovers_region_missing_from_most_or_all_inputs(
    create_scene, compute_iou, complete_input_count
):
    scene = create_scene()
    inputs = [scene.truth] * complete_input_count + [scene.body] * (5 - complete_input_count)
    assert compute_arm_recall(scene, inputs, FusionSettings(method="vote")) == 0
    assert compute_iou(fuse_arrays(inputs, scene.frames, AGGREGATION), scene.truth) > 0.98


def test_region_is_not_recovered_without_appearance_term(create_scene):
    scene = create_scene()
    settings = FusionSettings(method="aggregation", appearance_weight=0)
    assert compute_arm_recall(scene, [scene.body] * 3, settings) < 0.3


def test_paper_settings_parse_from_strings(create_scene, compute_iou):
    scene = create_scene()
    literal = {"votes": "hard", "class_balance": "0", "foreground_prior": "0.5"}
    settings = FusionSettings.model_validate({"method": "aggregation", **literal})
    inputs = [scene.truth, scene.truth, scene.body]
    assert compute_iou(fuse_arrays(inputs, scene.frames, settings), scene.truth) > 0.98


def test_hard_votes_select_paper_defaults_for_unset_fields():
    settings = FusionSettings(votes="hard", window=20)
    assert (settings.outline, settings.class_balance, settings.window) == ("superpixels", 0, 20)


def test_first_release_settings_are_supported(create_scene, compute_iou):
    scene = create_scene(3)
    parameters = {
        "votes": "soft",
        "vote_floor": 0.15,
        "foreground_prior": 0.65,
        "class_balance": 1,
        "appearance_weight": 0.4,
        "appearance_floor": 0.05,
        "radius": 50,
        "ridge": 1,
        "codebook_threshold": 10,
        "codebook_softness": 5,
        "superpixel_size": 20,
        "compactness": 12,
        "spatial_weight": 2.5,
        "temporal_weight": 2.5,
        "window": 40,
    }
    fused = fuse_arrays([scene.truth, scene.body], scene.frames, FusionSettings(**parameters))
    assert compute_iou(fused, scene.truth) > 0.98


def test_error_rates_are_estimated_without_truth():
    rng = np.random.default_rng(0)
    truth = np.arange(50_000) < 10_000
    false_negatives, false_positives = [0.02, 0.3, 0.1, 0.1, 0.1], [0.01, 0.01, 0.08, 0.02, 0.02]
    votes = [
        rng.random(truth.shape) < np.where(truth, 1 - false_negative, false_positive)
        for false_negative, false_positive in zip(false_negatives, false_positives, strict=True)
    ]
    rates = estimate_error_rates([VoteSample.from_votes(votes, 50_000)])
    assert rates.false_negative == pytest.approx(false_negatives, abs=0.03)
    assert rates.false_positive == pytest.approx(false_positives, abs=0.01)


def test_short_windows_match_single_cut(create_scene, compute_iou):
    scene = create_scene(18)
    inputs = [scene.truth, scene.body, scene.body]
    fused = [fuse_arrays(inputs, scene.frames, FusionSettings(window=length)) for length in (8, 18)]
    assert compute_iou(*fused) > 0.99


@pytest.mark.parametrize("shape", [(480, 854), (2160, 3840), (8192, 8192)])
def test_window_pixel_count_is_bounded_for_large_frames(shape):
    video = Video("long", [str(frame) for frame in range(1000)], shape, None, [])
    settings = FusionSettings(outline="superpixels", window=1000, superpixel_size=10_000)
    windows = Aggregation(settings).split_video(video, len(video))
    assert [frame_index for window in windows for frame_index in window.frame_indices] == list(
        range(1000)
    )
    assert max(len(window.context_indices) for window in windows) * shape[0] * shape[1] <= 8192**2


@pytest.mark.parametrize(
    "parameters", [{"superpixel_size": 1}, {"radius": 10**6}, {"ridge": "nan"}]
)
def test_settings_are_bounded(parameters):
    with pytest.raises(ValidationError):
        FusionSettings(**parameters)
