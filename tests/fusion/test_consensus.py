import gc
import weakref

import cv2
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from vosboard.config.fusion import FusionSettings
from vosboard.fusion import imaging
from vosboard.fusion.consensus import method
from vosboard.fusion.consensus.frame_cache import FrameCache
from vosboard.fusion.consensus.input_features import (
    compute_residual_motion,
    extract_input_features,
    stack_input_features,
)
from vosboard.fusion.consensus.mlp import MLP, WEIGHTS_PATH, Networks, load_networks, save_networks
from vosboard.fusion.consensus.pixel_features import propagate_distances
from vosboard.fusion.consensus.weighting import predict_vote_parameters
from vosboard.fusion.imaging import compute_ring_means
from vosboard.fusion.runner import fuse_arrays
from vosboard.fusion.video import Video, split_video

CONSENSUS = FusionSettings(method="consensus")
VOTE = FusionSettings(method="vote")


def add_jitter(masks, seed):
    rng = np.random.default_rng(seed)
    return [np.roll(mask, rng.integers(-6, 7, 2), axis=(0, 1)) for mask in masks]


def create_cache(images, inputs):
    frame_names = [str(index) for index in range(len(images))]
    video = Video("video", frame_names, images[0].shape[:2], images, inputs)
    return FrameCache(split_video(video, len(images))[0], capacity=3)


def predict_weights(images, inputs):
    """Return the (frames, inputs) vote weights for object 1."""
    cache, indices = create_cache(images, inputs), range(len(images))
    features = stack_input_features([extract_input_features(cache, index)[1] for index in indices])
    parameters = predict_vote_parameters(features, indices, load_networks().weighting_network)
    return np.array([parameters[index].weights for index in indices])


def test_stable_input_has_highest_weight_in_any_order(create_scene):
    video = create_scene()
    inputs = [add_jitter(video.truth, 1), video.truth, add_jitter(video.truth, 2)]
    weights = predict_weights(video.frames, inputs)
    assert weights[:, 1].mean() > 2 / 3
    assert predict_weights(video.frames, inputs[::-1])[:, ::-1] == pytest.approx(weights, abs=1e-4)


def test_accurate_input_outweighs_two_inaccurate_inputs(create_scene, compute_iou):
    video = create_scene()
    inputs = [video.truth, add_jitter(video.body, 1), add_jitter(video.body, 2)]
    assert compute_iou(fuse_arrays(inputs, None, VOTE), video.truth) < 0.9
    assert compute_iou(fuse_arrays(inputs, video.frames, CONSENSUS), video.truth) > 0.95


def test_inputs_with_tracking_failure_are_downweighted(create_scene):
    video = create_scene()
    truncated = video.truth[:4] + [np.zeros_like(mask) for mask in video.truth[4:]]
    inputs = [video.truth, video.truth, truncated, truncated]
    assert not fuse_arrays(inputs, None, VOTE)[-1].any()
    assert np.array_equal(fuse_arrays(inputs, video.frames, CONSENSUS), video.truth)


def test_false_positive_region_of_majority_is_removed(create_scene, compute_iou):
    video = create_scene()
    region = np.zeros_like(video.truth[0])
    region[4:34, 80:108] = 1
    majority = [np.array(video.truth) | np.roll(region, shift, axis=0) for shift in range(3)]
    inputs = [*majority, video.truth, video.truth]
    assert compute_iou(fuse_arrays(inputs, None, VOTE), video.truth) < 0.7
    assert compute_iou(fuse_arrays(inputs, video.frames, CONSENSUS), video.truth) > 0.95


def test_part_missed_by_majority_is_retained(create_scene, compute_iou):
    video = create_scene()
    inputs = [video.body] * 3 + [video.truth] * 2
    assert compute_iou(fuse_arrays(inputs, video.frames, CONSENSUS), video.truth) > 0.97


def test_residual_motion_excludes_camera_pan_and_zoom():
    rows, columns = np.indices((60, 80), np.float32)
    flow = np.dstack([5 + 0.02 * columns, -3 + 0.02 * rows])
    flow[10:30, 10:30] += (3, 4)
    expected = np.zeros((60, 80))
    expected[10:30, 10:30] = np.log(5.1 / 0.1)
    residual = compute_residual_motion(flow, np.ones((60, 80), bool))
    assert residual == pytest.approx(expected, abs=0.02)


def test_object_in_one_of_five_inputs_is_removed(create_scene):
    video = create_scene()
    empty_masks = [np.zeros_like(mask) for mask in video.truth]
    inputs = [add_jitter(video.arm, 0), *[empty_masks] * 4]
    assert not np.any(fuse_arrays(inputs, video.frames, CONSENSUS))


@pytest.mark.parametrize("input_count", [1, 3])
def test_identical_inputs_are_returned_unchanged(create_scene, input_count):
    video = create_scene()
    inputs = [video.body] * input_count
    assert np.array_equal(fuse_arrays(inputs, video.frames, CONSENSUS), video.body)


def test_window_length_does_not_affect_masks(create_scene, monkeypatch):
    video = create_scene(22)
    inputs = [add_jitter(video.truth, seed) for seed in range(3)]
    expected = fuse_arrays(inputs, video.frames, CONSENSUS)
    monkeypatch.setattr(method, "_MAX_WINDOW_LENGTH", 5)
    assert np.array_equal(fuse_arrays(inputs, video.frames, CONSENSUS), expected)


@pytest.mark.parametrize(
    ("frames_per_worker", "expected_lengths"), [(40, [40]), (20, [20, 20]), (1, [8] * 5)]
)
def test_short_video_is_split_among_workers(frames_per_worker, expected_lengths):
    video = Video("short", [str(index) for index in range(40)], (48, 64), None, [])
    windows = method.Consensus().split_video(video, frames_per_worker)
    assert [len(window.frame_indices) for window in windows] == expected_lengths


def test_downsampled_frames_are_labeled_at_full_resolution(create_scene, compute_iou, monkeypatch):
    def upscale_images(images):
        return [cv2.resize(image, (335, 215), interpolation=cv2.INTER_NEAREST) for image in images]

    video = create_scene(5)
    monkeypatch.setattr(imaging, "_MAX_DOWNSAMPLED_PIXEL_COUNT", 72 * 112)
    images, truth = upscale_images(video.frames), upscale_images(video.truth)
    inputs = [truth, *(upscale_images(add_jitter(video.body, seed)) for seed in (1, 2))]
    assert compute_iou(fuse_arrays(inputs, images, CONSENSUS), truth) > 0.93
    assert np.array_equal(fuse_arrays([truth] * 2, images, CONSENSUS), truth)


def test_frame_cache_is_freed_without_garbage_collector(create_scene):
    video = create_scene(2)
    gc.disable()
    try:
        cache = create_cache(video.frames, [video.truth])
        flow_reference = weakref.ref(cache.get_flow(0, 1))
        del cache
        assert flow_reference() is None
    finally:
        gc.enable()


def test_reloaded_mlp_matches_reference_forward_pass(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "weights.npz"
    first, second, features = (
        rng.normal(size=shape).astype(np.float32) for shape in [(5, 7), (8, 2), (3, 999, 4)]
    )
    save_networks(Networks(MLP((first, second)), MLP((second,)), MLP((first,))), path)
    expected = np.maximum(features @ first[:4] + first[4], 0) @ second[:7] + second[7]
    assert load_networks(path).weighting_network(features) == pytest.approx(expected, abs=1e-4)


def test_saved_networks_have_keys_of_packaged_file(tmp_path):
    save_networks(load_networks(), tmp_path / "weights.npz")
    with np.load(tmp_path / "weights.npz") as saved, np.load(WEIGHTS_PATH) as expected:
        np.testing.assert_equal(dict(saved), dict(expected))


def test_neighbors_are_weighted_by_similarity():
    guide = np.zeros((1, 4, 3), np.float32)
    guide[0, 3, 0] = 2
    probability = np.float32([[0.5, 1]])  # covers the last two columns
    points, offsets = np.int32([[0, 1]]), np.int32([[[0, -5], [0, 1], [0, 2]]])
    means = compute_ring_means(guide, probability, (0, 2), points, guide[0, 1:2], offsets, 2.0)
    assert 3 * means.ravel() == pytest.approx([1.5, 2.25, 0.75])


def test_geodesic_distances_match_dijkstra_on_nearly_uniform_costs():
    rng = np.random.default_rng(0)
    x_costs, y_costs = (rng.uniform(1, 1.5, shape).astype(np.float32) for shape in [(5, 5), (4, 6)])
    nodes, graph = np.arange(30).reshape(5, 6), np.zeros((30, 30))
    graph[nodes[:, :-1], nodes[:, 1:]], graph[nodes[:-1], nodes[1:]] = x_costs, y_costs
    distances = np.where(nodes == 14, 0, 99).astype(np.float32)
    propagate_distances(distances, x_costs, y_costs)
    assert distances.ravel() == pytest.approx(dijkstra(graph, False, indices=14), abs=1e-4)
