"""Arrays with a plane for each object, in the shapes that models output."""

import hashlib

import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from assertions import expect_error, format_option, get_patterns, get_reading_options
from vosboard.config.reading import MaskReading
from vosboard.masks.io.filesystem import open_directory
from vosboard.masks.layout import SequenceFinder
from vosboard.masks.sequence import ExpectedDimensions

FRAME_COUNT = 7
PALETTE = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0)])


def create_labels(object_count, shift=0):
    video = np.zeros((FRAME_COUNT, 24, 64), np.uint8)
    for object_id in range(1, object_count + 1):
        video[:, 4 + shift : 14 + shift, 10 * object_id : 10 * object_id + 6] = object_id
    return video


def create_planes(video, ids, axis):
    return np.stack([video == object_id for object_id in ids], axis)


@pytest.fixture
def score(tmp_path):
    (tmp_path / "pred/cat").mkdir(parents=True)
    (tmp_path / "truth/cat").mkdir(parents=True)

    def compute_j(truth, masks="pred"):
        for index, frame in enumerate(truth):
            Image.fromarray(frame).save(tmp_path / f"truth/cat/{index}.png")
        scores = vosboard.score(tmp_path / "truth", {"m": tmp_path / masks}, metrics="j", jobs=1)
        return scores["m"]["j"]

    return compute_j


@pytest.mark.parametrize("object_count", [2, 3, 4, 5])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("by_frame", [False, True])
def test_object_planes_on_last_axis(tmp_path, score, object_count, dtype, by_frame):
    video = create_planes(create_labels(object_count, 2), range(1, object_count + 1), -1).astype(
        dtype
    )
    video[0] = 0
    for name, array in enumerate(video) if by_frame else [("masks", video)]:
        np.save(tmp_path / f"pred/cat/{name}.npy", array)
    assert score(create_labels(object_count)) == pytest.approx(8 / 12 * 6 / 7)


@pytest.mark.parametrize("channels", [3, 4])
def test_equal_channels_are_one_gray_image(tmp_path, score, channels):
    video = create_planes(create_labels(1, 2), [1] * channels, -1).astype(np.float32)
    video[..., 3:] = 1
    np.save(tmp_path / "pred/cat/masks.npy", video)
    assert score(create_labels(1)) == pytest.approx(8 / 12)


def test_stack_planes_take_listed_ids(tmp_path, score):
    np.savez(
        tmp_path / "pred/cat/all.npz",
        masks=create_planes(create_labels(2, 2), [2, 1], 1),
        obj_ids=[2, 1],
    )
    assert score(create_labels(2)) == pytest.approx(8 / 12)


@pytest.mark.parametrize("is_keyed", [False, True])
def test_each_frame_file_may_list_different_objects(tmp_path, score, is_keyed):
    ids_by_frame = [[2], [2, 1], [1, 2], [], [1], [2, 1], [2, 1]]
    for index, (frame, ids) in enumerate(zip(create_labels(2, 2), ids_by_frame, strict=True)):
        masks = np.array([frame == object_id for object_id in ids], bool).reshape(
            -1, 1, *frame.shape
        )
        arrays = dict(zip(map(str, ids), masks, strict=True))
        arrays = arrays if is_keyed else {"masks": masks, "obj_ids": ids}
        np.savez(tmp_path / f"pred/cat/{index}", **arrays)
    assert score(create_labels(2)) == pytest.approx(8 / 12 * 5 / 7)


def test_object_file_may_name_an_array_for_each_frame(tmp_path, score):
    for object_id in 1, 2:
        arrays = {str(index): frame == object_id for index, frame in enumerate(create_labels(2, 2))}
        np.savez(tmp_path / f"pred/cat/{object_id}.npz", **arrays)
    assert score(create_labels(2)) == pytest.approx(8 / 12)


def test_equal_object_and_frame_counts_need_pattern(tmp_path, score):
    for index, frame in enumerate(create_labels(3, 2)[:3]):
        np.savez(
            tmp_path / f"pred/cat/{index}.npz",
            **{str(object_id): frame == object_id for object_id in (1, 2, 3)},
        )
    with expect_error("ambiguous_layout") as raised:
        score(create_labels(3)[:3])
    assert f"{tmp_path}/pred/{{sequence}}/{{frame}}.npz" in get_patterns(raised.value)
    assert score(create_labels(3)[:3], "pred/{sequence}/{frame}.npz") == pytest.approx(8 / 12)


@pytest.mark.parametrize("colors", [np.repeat(np.arange(4), 3).reshape(4, 3), PALETTE])
@pytest.mark.parametrize("by_frame", [False, True])
def test_three_planes_may_be_color_channels(tmp_path, score, colors, by_frame):
    video = colors.astype(np.uint8)[create_labels(3, 2)].transpose(0, 3, 1, 2)
    for name, array in enumerate(video) if by_frame else [("masks", video)]:
        np.save(tmp_path / f"pred/cat/{name}.npy", array)
    assert score(create_labels(3)) == pytest.approx(8 / 12)


def test_background_plane_does_not_suggest_background_1(tmp_path, score):
    np.save(tmp_path / "pred/cat/masks.npy", create_planes(create_labels(2), [0, 1, 2], 1))
    with expect_error("unclear_background", "plane 0") as raised:
        score(create_labels(2))
    assert "background=1" not in list(map(format_option, get_reading_options(raised.value)))


def test_stack_fingerprint_format_is_stable(tmp_path):
    """Committed manifests hold digests of these bytes."""
    np.savez(
        path := tmp_path / "all.npz",
        cat=create_planes(create_labels(2), [1, 2], 1),
        dog=create_labels(1),
    )
    finder = SequenceFinder(open_directory(path), MaskReading(), {"cat": "cat"})
    frame = finder.find("cat").tracks[2].frames[3]
    assert (
        frame.fingerprint() == hashlib.sha256(path.read_bytes()).digest() + b"(('cat', 0, 2), 3, 1)"
    )


@pytest.mark.parametrize("encoding", ["npy", "npy, time last", "mat, cells"])
def test_stack_frames_give_exact_floats(tmp_path, encoding):
    video = np.random.default_rng(0).random((FRAME_COUNT, 24, 64))
    root = open_directory(saving.save_stacks(tmp_path, {"cat": video}, encoding))
    expected = ExpectedDimensions(lambda: (24, 64), FRAME_COUNT)
    sequence = SequenceFinder(root, MaskReading(), {"cat": "cat"}).find("cat", expected)
    floats = [frame.read(None).load_floats() for frame in sequence.tracks[None].frames]
    np.testing.assert_array_equal(floats, video)
