"""The VOT toolkit's file formats and scoring conventions."""

import struct

import numpy as np
import pytest

import downloads
import vosboard
from assertions import expect_error
from saving import create_moving_boxes

BOX, EMPTY = "m2,2,4,4,0,16", "m0,0,0,0,0"


def score_trajectory(directory, truth, results, name="clip_001.txt", **files):
    downloads.save_file(
        directory / "truth/clip/sequence", f"width=12\nheight=10\nlength={len(truth)}\n"
    )
    for stem, lines in {"groundtruth_0": truth, **files}.items():
        downloads.save_file(directory / f"truth/clip/{stem}.txt", "\n".join(lines))
    content = results if isinstance(results, bytes) else "\n".join(results)
    downloads.save_file(directory / "results/mine/baseline/clip" / name, content)
    return vosboard.score(
        directory / "truth", directory / "results", protocol="vots", metrics="columns"
    )


def get_overlaps(scores):
    return [row["quality"] for row in scores.rows("frame")]


def test_prompt_frame_scores_zero(tmp_path):
    actual = score_trajectory(tmp_path, [BOX] * 10, ["1", *[BOX] * 9])["results"]
    expected = {
        "quality": 0.9,
        "accuracy": 0.9,
        "robustness": 0.9,
        "nre": 0.1,
        "dre": 0,
        "adq": None,
    }
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("path", [".", "results/mine", "results/mine/baseline/clip"])
def test_results_are_found_at_any_depth(tmp_path, path):
    score_trajectory(tmp_path, [BOX] * 3, ["1", BOX, EMPTY])
    scores = vosboard.score(tmp_path / "truth", tmp_path / path, protocol="vots")
    assert get_overlaps(scores) == [0, 1, 0]


@pytest.mark.parametrize(
    "paths",
    [
        ["truth/notes/sequence.txt", "truth/backup/groundtruth_0.txt.bak"],
        ["results/old/clip/clip_001.txt.bak"],
        ["results/run_001.txt", "results/mine/logs/run_001.txt"],
        [f"results/mine/{index}/log.txt" for index in range(30)],
    ],
)
def test_unrelated_files_are_ignored(tmp_path, paths):
    for path in paths:
        downloads.save_file(tmp_path / path, "unrelated")
    assert get_overlaps(score_trajectory(tmp_path, [BOX] * 2, ["1", BOX])) == [0, 1]


def test_results_of_two_trackers_are_rejected(tmp_path):
    downloads.save_file(tmp_path / "results/other/baseline/clip/clip_001.txt", f"1\n{BOX}")
    with expect_error("duplicates", "mine", "other"):
        score_trajectory(tmp_path, [BOX] * 2, ["1", BOX])


def test_binary_trajectory_is_read(tmp_path):
    half_box = struct.pack("<BhhHHH2H", 3, 2, 2, 4, 2, 2, 0, 8)
    content = struct.pack("<hIBI", 1, 3, 0, 1) + half_box + struct.pack("<BI", 0, 0)
    assert get_overlaps(score_trajectory(tmp_path, [BOX] * 3, content, "clip_001.bin")) == [
        0,
        0.5,
        0,
    ]
    with expect_error("unreadable_files", match="frame 3 of 3"):
        score_trajectory(tmp_path, [BOX] * 3, content[:-2], "clip_001.bin")


def test_text_trajectory_accepts_bom_and_crlf(tmp_path):
    content = f"\ufeff1\r\n{BOX} \r\n0\r\n\r\n".encode()
    assert get_overlaps(score_trajectory(tmp_path, [BOX] * 3, content)) == [0, 1, 0]


def test_void_pixels_and_unannotated_frames_are_excluded(tmp_path):
    ignored = [EMPTY, "m2,2,4,2,0,8", "m0,0,9,9,0,81", "m0,0,9,9,0,81", EMPTY]
    truth, results = [BOX, BOX, BOX, EMPTY, "0"], ["1", "m2,4,4,2,0,8", BOX, EMPTY, BOX]
    scores = score_trajectory(tmp_path, truth, results, groundtruth__ignore=ignored)
    assert get_overlaps(scores) == [0, 1, 0, 1]
    assert scores["results"]["dre"] == pytest.approx(1 / 3)


def test_one_pixel_wide_mask_counts_as_absent(tmp_path):
    truth = [BOX, "m1,5,3,1,0,3", BOX, BOX]
    scores = score_trajectory(
        tmp_path, truth, ["1", "m7,5,3,1,0,3", "m2,2,1,4,0,4", "m2,2,4,1,0,4"]
    )
    assert get_overlaps(scores) == [0, 1, 0, 0.25]
    assert scores["results"]["nre"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("absent_count", "expected"), [(10, None), (11, 10 / 11)])
def test_adq_requires_eleven_absent_frames(tmp_path, absent_count, expected):
    scores = score_trajectory(
        tmp_path, [BOX, BOX, *[EMPTY] * absent_count], ["1", BOX, BOX, *["0"] * (absent_count - 1)]
    )
    assert scores["results"]["adq"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("results", "code", "expected_pattern"),
    [
        (["1", "2,2,4,4", BOX], "boxes_in_place_of_masks", "box in frame 2"),
        (["1", BOX, "1,1,5,1,5,5"], "boxes_in_place_of_masks", "polygon in frame 3"),
        (struct.pack("<hIB4f", 1, 1, 1, 2, 2, 4, 4), "boxes_in_place_of_masks", "box in frame 1"),
        (["1", BOX], "wrong_number_of_frames", "2 frames.* 3"),
        (["1", "", BOX], "unreadable_files", "line 2"),
        (["1", "2", BOX], "unreadable_files", "frame 2.*code 2"),
        (["1", "m2,2,4,4,0,17", BOX], "unreadable_files", "frame 2.*run lengths"),
        (["1", "m2,2,4,4,0,1x", BOX], "unreadable_files", "frame 2.*mX,Y,W,H"),
        (["1", "m2,2,4,4,0,1 2,3", BOX], "unreadable_files", "frame 2"),
    ],
)
def test_invalid_trajectory_is_error(tmp_path, results, code, expected_pattern):
    with expect_error(code, match=rf"clip_001\.txt.*{expected_pattern}"):
        score_trajectory(tmp_path, [BOX] * 3, results)


def test_arrays_and_trajectories_score_equally_with_late_prompt(tmp_path):
    truth, masks = create_moving_boxes([1, 2]), create_moving_boxes([1, 2], lag=1)
    truth[:2], masks[:2] = (
        create_moving_boxes([1], length=2),
        create_moving_boxes([1], length=2, lag=1),
    )
    root = downloads.save_download(tmp_path / "truth", "vots", {"clip": truth})
    native = downloads.save_masks(tmp_path / "native", "vots", {"clip": masks})
    late_trajectory = native / "baseline/clip/clip_1_001.txt"
    late_trajectory.write_text("\n".join(["0", "0", "1", *late_trajectory.read_text().split()[3:]]))
    np.save(tmp_path / "clip.npy", masks)
    scores = vosboard.score(
        root, {"a": native, "b": tmp_path / "clip.npy"}, protocol="vots", metrics="columns,jf"
    )
    assert scores["a"] == scores["b"]
    assert scores["a"]["accuracy"] == pytest.approx(7 / 9 * (5 / 6 + 3 / 4) / 2)
