import numpy as np
import pytest

from vosboard.fusion.aggregation.graph import Graph, Superpixels, find_flow_pairs, find_superpixels
from vosboard.fusion.imaging import Box, compute_optical_flow


def create_stripes(reds, left=0):
    """Return a row of 4x4 superpixels, one for each red value."""
    count = len(reds)
    return Superpixels(
        Box(0, left, 4, left + 4 * count),
        np.tile(np.arange(count, dtype=np.int32).repeat(4), (4, 1)),
        np.full(count, 16.0),
        np.outer(reds, [1.0, 0, 0]),
        np.array([[1.5, 1.5 + 4 * stripe] for stripe in range(count)]),
    )


BLACK_FRAME = np.zeros((4, 12, 3), np.uint8)


def test_spatial_penalties_match_formula():
    graph = Graph()
    graph.add_frame(0, BLACK_FRAME, create_stripes([0, 2, 6]))
    pairs, penalties = graph.compute_edges(3, 1)
    beta = 0.5 / np.mean([4 / 4, 16 / 4])
    assert pairs.tolist() == [[0, 1], [1, 2]]
    assert penalties == pytest.approx(3 * np.exp(-beta * np.array([4, 16])) / 4)


def test_temporal_penalties_match_formula_and_skip_missing_frame():
    graph = Graph()
    for frame_index, reds in ((0, [0, 0]), (1, [1, 3]), (3, [9, 9])):
        graph.add_frame(frame_index, BLACK_FRAME, create_stripes(reds))
    pairs, penalties = graph.compute_edges(0, 2)
    assert pairs[penalties > 0].tolist() == [[0, 2], [1, 3]]
    assert penalties[penalties > 0] == pytest.approx(2 * np.exp(-0.5 / 5 * np.array([1, 9])))


def test_flow_pairs_have_overlap_fractions():
    flow = np.zeros((4, 8, 2), np.float32)
    flow[..., 0] = 3
    pairs, fractions = find_flow_pairs(create_stripes([0, 0]), create_stripes([0, 0], left=2), flow)
    assert pairs.tolist() == [[0, 0], [0, 1], [1, 1]]
    assert fractions.tolist() == [0.75, 0.25, 0.75]


def test_optical_flow_recovers_translation():
    texture = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    image = texture.repeat(4, axis=0).repeat(4, axis=1)
    flow = compute_optical_flow(image, np.roll(image, (2, -4), axis=(0, 1)))
    assert np.median(flow, axis=(0, 1)) == pytest.approx([-4, 2], abs=0.2)


def test_superpixels_have_requested_size_and_follow_edges(create_scene):
    scene = create_scene(1)
    superpixels = find_superpixels(scene.frames[0], Box(0, 0, 72, 112), 30, 20)
    object_fractions = (
        np.bincount(superpixels.indices.ravel(), scene.truth[0].ravel()) / superpixels.sizes
    )
    assert 20 < superpixels.sizes.mean() < 45
    assert np.minimum(object_fractions, 1 - object_fractions).mean() < 0.01
