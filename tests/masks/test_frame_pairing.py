"""Frame pairing, and frames that are missing, corrupt or of the wrong size."""

import json
import sys

import numpy as np
import pytest

import saving
import vosboard
from assertions import expect_error
from saving import create_moving_boxes, save_frames

VIDEO = create_moving_boxes(length=12)


@pytest.fixture
def truth(tmp_path):
    return save_frames(tmp_path / "truth" / "clip", VIDEO).parent


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "method" / "clip"


def compute_j(truth, directory, **options):
    return vosboard.score(truth, directory.parent, metrics="j", **options)["method"]["j"]


@pytest.mark.parametrize(
    "names",
    [
        [f"{number:05}" for number in range(1, 13)],
        list(range(12)),
        [f"frame_{number}_v2" for number in range(12)],
    ],
    ids=["from 1", "unpadded", "among words"],
)
def test_alternative_numberings_are_paired(truth, directory, names):
    assert compute_j(truth, save_frames(directory, VIDEO, names=names)) == 1


@pytest.mark.parametrize("names", [range(95, 107), "abcdefghijkl"])
def test_unrelated_names_need_pairing_option(truth, directory, names):
    with expect_error("missing_frames", option="pairing=order"):
        compute_j(truth, save_frames(directory, VIDEO, names=names))
    assert compute_j(truth, directory, reading={"pairing": "order"}) == 1


def test_pairing_in_order_is_described(truth, directory):
    scores = vosboard.score(truth, save_frames(directory, VIDEO, names=range(1, 13)))
    assert (
        "in order, although it is numbered 1..12 and the truth 0..11" in list(scores.readings())[1]
    )


def test_unscored_frames_may_be_missing_or_corrupt(truth, directory):
    save_frames(directory, VIDEO[1:], names=range(1, 12))
    (directory / "11.png").write_bytes(b"")
    assert compute_j(truth, directory, protocol="davis-2016") == 1
    with expect_error("missing_frames", "00000"):
        compute_j(truth, directory)


def test_extra_frame_does_not_fill_gap(truth, directory):
    save_frames(directory, VIDEO, names=[*range(5), *range(6, 13)])
    with expect_error("missing_frames", "00005"):
        compute_j(truth, directory)


def test_sparse_truth_pairs_with_dense_prediction(tmp_path, directory):
    truth = save_frames(tmp_path / "truth" / "clip", VIDEO[::5], names=[0, 5, 10]).parent
    assert compute_j(truth, save_frames(directory, VIDEO)) == 1
    np.save(tmp_path / "clip.npy", VIDEO)
    assert vosboard.score(truth, tmp_path / "clip.npy")["clip"]["j"] == 1


def test_dense_prediction_from_1_needs_offset(tmp_path, directory):
    truth = save_frames(tmp_path / "truth" / "clip", VIDEO[::5], names=[0, 5, 10]).parent
    save_frames(directory, VIDEO, names=range(1, 13))
    with expect_error("ambiguous_pairing", option="frame_offset=-1"):
        compute_j(truth, directory, protocol="davis-2017")
    assert compute_j(truth, directory, reading={"frame_offset": -1}) == 1


def test_short_stack_needs_offset(truth, tmp_path):
    np.save(tmp_path / "clip.npy", VIDEO[1:])
    with expect_error("ambiguous_pairing", option="frame_offset=1"):
        vosboard.score(truth, tmp_path / "clip.npy", protocol="davis-2016")
    reading = {"frame_offset": 1}
    scores = vosboard.score(truth, tmp_path / "clip.npy", protocol="davis-2016", reading=reading)
    assert scores["clip"]["j"] == 1


def test_cubic_array_needs_time_axis(tmp_path):
    video = create_moving_boxes(length=12, shape=(12, 12))
    truth = save_frames(tmp_path / "truth", video)
    np.save(tmp_path / "cube.npy", saving.move_time_last(video))
    with expect_error("ambiguous_time_axis", option="time_axis=last"):
        vosboard.score(truth, tmp_path / "cube.npy")
    assert (
        vosboard.score(truth, tmp_path / "cube.npy", reading={"time_axis": "last"})["cube"]["j"]
        == 1
    )


def test_two_files_for_one_frame_are_ambiguous(truth, directory):
    save_frames(save_frames(directory, VIDEO), VIDEO[:1], "palette BMP", names=[3])
    with expect_error("ambiguous_layout", "00003.png", "3.BMP"):
        compute_j(truth, directory)


def test_missing_sequence_is_error_unless_excluded(truth, directory):
    save_frames(truth / "other", VIDEO)
    save_frames(directory, VIDEO)
    with expect_error("missing_videos", ": other"):
        compute_j(truth, directory)
    assert compute_j(truth, directory, sequences="clip") == 1
    with expect_error("missing_videos"):
        compute_j(truth, directory, sequences="other")


def test_excluded_sequence_directory_is_not_used_as_selected_sequence(truth, directory):
    save_frames(truth / "other", VIDEO)
    with expect_error("missing_videos"):
        vosboard.score(truth, save_frames(directory, VIDEO), sequences="other")


def test_empty_inputs_are_errors(truth, directory):
    directory.mkdir(parents=True)
    with expect_error("nothing_to_score", "method"):
        compute_j(truth, directory)
    with expect_error("nothing_to_score", "method"):
        vosboard.score(directory.parent, truth)
    with expect_error("nothing_to_score"):
        vosboard.score(save_frames(directory, 0 * VIDEO), directory)


@pytest.mark.parametrize("encoding", ["palette", "1-bit", "npy a frame"])
def test_wrong_size_suggests_resize(truth, directory, encoding):
    save_frames(directory, VIDEO[..., :-1], encoding)
    with expect_error("wrong_size", "35x24", "36x24", option="resize=nearest", frame_count=12):
        compute_j(truth, directory)


def test_resize_option_is_recorded(truth, directory):
    save_frames(directory, VIDEO.repeat(3, 1).repeat(2, 2))
    scores = vosboard.score(truth, directory, reading={"resize": "nearest"})
    assert scores["clip"]["j"] == 1
    assert scores.methods[0].sequences[0].readings["resize"] == "nearest, from 72x72"


@pytest.mark.parametrize("encoding", ["palette", "palette 4-bit", "VOC RGB"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-25],
        lambda content: content[:20],
        lambda content: content[:-22] + bytes([content[-22] ^ 1]) + content[-21:],
        lambda content: b"<html>Not found</html>",
    ],
    ids=["empty", "truncated", "header only", "one bit flipped", "not an image"],
)
def test_corrupt_image_is_named(truth, directory, encoding, corrupt):
    path = save_frames(directory, VIDEO, encoding) / "00004.png"
    path.write_bytes(corrupt(path.read_bytes()))
    with expect_error("unreadable_files", "00004.png"):
        compute_j(truth, directory)
    with expect_error("unreadable_files", "00004.png"):
        vosboard.score(directory.parent, truth)


@pytest.mark.parametrize("encoding", ["npy", "npz", "mat", "mat, cells", "mat v7.3"])
def test_truncated_stack_is_named(truth, tmp_path, encoding):
    (path,) = saving.save_stacks(tmp_path / "method", {"clip": VIDEO}, encoding).iterdir()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with expect_error("unreadable_files", path.name):
        vosboard.score(truth, path.parent)


@pytest.mark.parametrize("counts", ["5", "o", "~~", "ZZZZZZZ1", [5, 5], [-1, 865], None])
def test_invalid_run_lengths_are_named(truth, tmp_path, counts):
    masks = [{"size": saving.SHAPE, "counts": counts}] * len(VIDEO)
    (tmp_path / "r.json").write_text(json.dumps([{"video_id": "clip", "segmentations": masks}]))
    with expect_error("unreadable_files", "frame 0"):
        vosboard.score(truth, tmp_path / "r.json")


def test_unnumbered_truth_against_denser_prediction(tmp_path, directory):
    save_frames(directory, VIDEO)
    truth = saving.save_stacks(tmp_path / "stack", {"clip": VIDEO[::4]}, "npy")
    with expect_error("ambiguous_pairing", option="pairing=order"):
        compute_j(truth, directory, truth_reading={"time_axis": "first"})
    (path,) = saving.save_sav(tmp_path / "sa-v", {"clip": VIDEO[::4]}).iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"video_frame_count": 11.0}))
    assert compute_j(path, directory) == 1


@pytest.mark.parametrize(
    ("length", "shape", "encoding", "time_axis"),
    [
        (300, (24, 32), "npy", "first"),
        (40, (32, 24), "npy", "first"),
        (6, (32, 48), "npy, time last", "last"),
        (60, (32, 48), "mat", "last"),
    ],
)
def test_three_dimensional_truth_needs_time_axis(tmp_path, length, shape, encoding, time_axis):
    videos = {"clip": create_moving_boxes((1,), length, shape)}
    paths = [saving.save_stacks(tmp_path / side, videos, encoding) for side in ("truth", "method")]
    with expect_error("ambiguous_time_axis", option=f"truth.time_axis={time_axis}"):
        vosboard.score(*paths)
    scores = vosboard.score(*paths, metrics="j", truth_reading={"time_axis": time_axis})
    assert len(scores.rows("frame")) == length


def test_excluded_sequence_file_is_not_used_as_selected_sequence(truth, tmp_path):
    save_frames(truth / "other", VIDEO)
    method = saving.save_stacks(tmp_path / "method", {"other": VIDEO}, "npy", prefix="res_")
    with expect_error("missing_videos"):
        vosboard.score(truth, method, sequences="clip")


def test_sparse_truth_from_1_against_dense_prediction_from_0(tmp_path, directory):
    truth = save_frames(tmp_path / "truth" / "clip", VIDEO[::5], names=[1, 6, 11]).parent
    with expect_error("ambiguous_pairing", option="frame_offset=1"):
        compute_j(truth, save_frames(directory, VIDEO))
    assert compute_j(truth, directory, reading={"frame_offset": 1}) == 1


def test_objects_from_1_with_different_first_frames_need_offset(tmp_path, directory):
    truth = save_frames(tmp_path / "truth" / "clip", create_moving_boxes([1, 2], 12)).parent
    save_frames(directory / "1", VIDEO, names=range(1, 13))
    save_frames(directory / "2", VIDEO[5:], names=range(6, 13))
    with expect_error("ambiguous_pairing", option="frame_offset=-1"):
        compute_j(truth, directory)


def test_npz_keys_are_frame_numbers(truth, tmp_path):
    np.savez(tmp_path / "clip.npz", **{f"{index:05}": VIDEO[index] for index in range(1, 12)})
    assert vosboard.score(truth, tmp_path / "clip.npz", protocol="davis-2017")["clip"]["j"] == 1


def test_sa_v_prediction_without_objects(truth, tmp_path):
    (tmp_path / "clip.json").write_text(json.dumps({"masklet": [[]] * 12, "masklet_id": []}))
    assert vosboard.score(truth, tmp_path / "clip.json")["clip"]["missed"] == 1


def test_every_truth_sequence_is_discovered(truth, directory):
    save_frames(directory, VIDEO)
    np.save(truth / "stacked.npy", VIDEO)
    with expect_error("missing_videos", ": stacked"):
        compute_j(truth, directory, truth_reading={"time_axis": "first"})
    (truth / "lost").mkdir()
    with expect_error("nothing_to_score", "lost"):
        compute_j(truth, directory)


def test_time_axis_of_resized_stack_follows_from_frame_count(truth, tmp_path):
    np.save(tmp_path / "clip.npy", saving.move_time_last(VIDEO.repeat(2, 1).repeat(2, 2)))
    scores = vosboard.score(truth, tmp_path / "clip.npy", reading={"resize": "nearest"})
    assert scores["clip"]["j"] == 1


def test_matlab_v73_without_h5py_names_the_library(truth, tmp_path, monkeypatch):
    method = saving.save_stacks(tmp_path / "method", {"clip": VIDEO}, "mat v7.3")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with expect_error("missing_library"):
        vosboard.score(truth, method)
