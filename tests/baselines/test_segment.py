import numpy as np
import pytest

from assertions import expect_error
from vosboard.baselines import segment

NAMES = ("motion-clustering", "edge-matching", "fuzzy-c-means")
every_baseline = pytest.mark.parametrize("name", NAMES)


def create_texture(random, height, width, low, high):
    cells = random.integers(low, high, (height // 4, width // 4, 3), np.uint8)
    return cells.repeat(4, axis=0).repeat(4, axis=1)


def create_video(motions, length=6, dtype=np.uint8):
    """Light 28-pixel squares on a dark background. `motions` maps an id to (x, y, dx, dy)."""
    random = np.random.default_rng(0)
    background = create_texture(random, 96, 200, 0, 150)
    squares = {label: create_texture(random, 28, 28, 110, 256) for label in motions}
    frames, truths = [], []
    for index in range(length):
        frame, truth = background.copy(), np.zeros((96, 200), dtype)
        for label, (x, y, dx, dy) in motions.items():
            region = np.s_[y + dy * index :, x + dx * index :]
            frame[region][:28, :28], truth[region][:28, :28] = squares[label], label
        frames.append(frame[:, :128])
        truths.append(truth[:, :128])
    return frames, truths


def compute_j(first, second):
    return (first & second).sum() / (first | second).sum()


@every_baseline
@pytest.mark.parametrize(("ids", "dtype"), [((1, 7), np.uint8), ((3, 40_000), np.uint16)])
def test_objects_are_tracked_with_their_ids(name, ids, dtype):
    frames, truths = create_video({ids[0]: (10, 15, 3, -1), ids[1]: (90, 50, -3, 2)}, dtype=dtype)
    masks = list(segment(name, frames, truths[0]))
    assert len(masks) == len(frames)
    assert np.array_equal(masks[0], truths[0])
    assert {mask.dtype for mask in masks} == {np.dtype(dtype)}
    assert set(np.unique(masks)) == {0, *ids}
    for label in ids:
        # Standing still would score under 0.25.
        assert compute_j(masks[-1] == label, truths[-1] == label) > 0.7


@every_baseline
def test_incomplete_first_mask_is_recovered_from_frames(name):
    frames, truths = create_video({1: (30, 40, 3, -1)}, length=8)
    clipped = truths[0].copy()
    clipped[40:48, 50:58] = 0
    last = list(segment(name, frames, clipped))[-1]
    assert last[33:41, 71:79].mean() > 0.3


@every_baseline
def test_runs_are_deterministic_and_do_not_modify_input(name):
    frames, truths = create_video({1: (30, 40, 3, -1)}, length=3)
    for array in (*frames, truths[0]):
        array.flags.writeable = False
    first, second = (list(segment(name, frames, truths[0])) for _ in range(2))
    assert np.array_equal(first, second)


@every_baseline
def test_one_frame_gives_the_first_mask_and_none_gives_nothing(name):
    frames, truths = create_video({1: (30, 40, 0, 0)}, length=1)
    assert np.array_equal(list(segment(name, frames, truths[0])), truths)
    assert not list(segment(name, [], truths[0]))


@every_baseline
def test_an_empty_first_mask_stays_empty(name):
    frames, truths = create_video({1: (30, 40, 3, 0)})
    assert np.array_equal(list(segment(name, frames, 0 * truths[0])), np.zeros_like(truths))


@every_baseline
def test_mask_shrinks_when_object_leaves_frame(name):
    frames, truths = create_video({1: (92, 40, 4, 0)}, length=14)
    assert not truths[-1].any()
    assert list(segment(name, frames, truths[0]))[-1].sum() < truths[0].sum() / 2


@every_baseline
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 150), (150, 3), (30, 40)])
@pytest.mark.parametrize("levels", [1, 256], ids=["flat", "noise"])
def test_degenerate_videos_get_masks(name, shape, levels):
    random = np.random.default_rng(1)
    frames = list(random.integers(0, levels, (3, *shape, 3), np.uint8))
    dot, line = np.zeros((2, *shape), np.uint8)
    dot[-1, -1] = line[0] = 1
    for first in (dot, line, np.full(shape, 9, np.uint8), random.integers(0, 3, shape, np.uint8)):
        masks = np.array(list(segment(name, frames, first)))
        assert masks.shape == (3, *shape)
        assert set(np.unique(masks)) <= {0, *np.unique(first)}


def test_unknown_name_raises_before_iteration():
    with expect_error("unknown_baseline", match="'fuzzy-c-means'"):
        segment("fuzzy-cmeans", [], np.zeros((4, 4), np.uint8))


def test_a_frame_of_another_size_is_named():
    frames, truths = create_video({1: (30, 40, 3, 0)}, length=2)
    with expect_error("wrong_size", match=r"Frame 1 .*\(50, 128, 3\).*\(96, 128\)"):
        list(segment(NAMES[0], [frames[0], frames[1][:50]], truths[0]))
