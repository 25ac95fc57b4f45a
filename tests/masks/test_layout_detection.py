"""Layout detection and path patterns: which file is which sequence, object and frame."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from assertions import format_option, get_patterns, get_reading_options
from mask_fixtures import (
    ESTIMATE_1,
    ESTIMATE_2,
    LAGGED_J,
    PHOTOS,
    TRUTH_1,
    TRUTH_2,
    compute_j,
    get_error,
    get_suggested_patterns,
    write_frames,
)
from vosboard.datasets.model import Truth
from vosboard.datasets.predictions import Prediction, align_prediction, list_scored_files
from vosboard.masks.sequence import TrackInfo

LONG_VIDEO = saving.create_moving_boxes(length=40)


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_two_sequences(truth=TRUTH_2, masks=ESTIMATE_2, pattern="pred/{}/%d.png"):
    for video in ("bear", "dog"):
        write_frames(f"truth/{video}/%05d.png", truth)
        write_frames(pattern.format(video), masks)


def test_prompt_frame_omitted_and_extra_frame_appended():
    write_frames("truth/a/%d.png", LONG_VIDEO[:9], numbers=range(0, 45, 5))
    write_frames("pred/a/%d.png", LONG_VIDEO[1:10], numbers=range(5, 50, 5))
    assert compute_j(protocol="davis-2017") == 1


def test_renumbered_files_need_pairing_option():
    write_frames("truth/a/%d.png", LONG_VIDEO[::5], numbers=range(0, 40, 5))
    write_frames("pred/a/%d.png", LONG_VIDEO[::5])
    assert list(map(format_option, get_reading_options(get_error()))) == ["pairing=order"]
    assert compute_j(reading={"pairing": "order"}) == 1


def test_all_sequences_must_share_one_numbering():
    for video, length in ("a", 8), ("b", 7):
        write_frames(f"truth/{video}/%d.png", TRUTH_1)
        write_frames(f"pred/{video}/%d.png", TRUTH_1[:length], numbers=range(1, length + 1))
    assert format_option(get_error(protocol="davis-2017").suggested_options[0]) == "frame_offset=-1"
    assert compute_j(protocol="davis-2017", reading={"frame_offset": -1}) == 1


@pytest.mark.parametrize("name", ["obj_{}_frame_%04d", "frame_%d_obj_{}", "%05d-Object{}"])
@pytest.mark.parametrize("protocol", ["plain", "segtrack"])
def test_file_names_with_object_label_and_frame_number(name, protocol):
    write_frames("truth/a/%d.png", TRUTH_2)
    for object_id in (1, 2):
        write_frames(f"pred/a/{name.format(object_id)}.png", object_id == ESTIMATE_2)
    assert compute_j(protocol=protocol) == LAGGED_J


def test_two_unlabeled_numbers_need_pattern():
    write_frames("truth/a/%d.png", TRUTH_2)
    for object_id in (1, 2):
        write_frames(f"pred/a/%03d_{object_id}.png", object_id == ESTIMATE_2)
    assert get_suggested_patterns()[0] == "pred/{sequence}/{frame}_{object}.png"
    assert compute_j(masks="pred/{sequence}/{frame}_{object}.png") == LAGGED_J


def test_frame_number_beside_permuted_number_needs_pattern():
    for task, annotation in enumerate((2, 0, 1, 5, 3, 6, 4, 7)):
        write_frames(
            f"truth/task-{task}-annotation-%d-by-1.png", TRUTH_1[[task]], numbers=[annotation]
        )
    write_frames("pred/%d.png", ESTIMATE_1)
    assert compute_j(get_suggested_patterns()[0]) == LAGGED_J


def test_flat_directory_of_several_sequences_needs_pattern():
    write_two_sequences(pattern="pred/{}_%03d.png")
    assert get_suggested_patterns() == ["pred/{sequence}_{frame}.png"]
    assert compute_j(masks="pred/{sequence}_{frame}.png") == LAGGED_J


@pytest.mark.parametrize("shape", ["KHW", "K1HW"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_object_planes_in_frames_and_stacks(shape, dtype):
    planes = np.stack([ESTIMATE_2 == 1, ESTIMATE_2 == 2], 1).astype(dtype)
    planes = planes[:, :, None] if shape == "K1HW" else planes
    write_frames("truth/a/%d.png", TRUTH_2)
    write_frames("frames/a/mask_%d.npy", planes)
    np.save("a.npy", planes)
    np.save("objects first.npy", planes.swapaxes(0, 1))
    write_frames("objects/a/obj_%d.npy", planes.swapaxes(0, 1), numbers=[1, 2])
    for masks in ("frames", "a.npy", "objects first.npy", "objects"):
        assert compute_j(masks=masks) == LAGGED_J
    assert (
        compute_j("a.npy", "truth/a")
        == compute_j("frames/{sequence}/mask_{frame}.npy", "truth")
        == LAGGED_J
    )


@pytest.mark.parametrize("suffix", ["tif", "gif"])
@pytest.mark.parametrize("relative_path", ["{}", "{}/masks"])
def test_pages_are_frames(suffix, relative_path):
    for video in "ab":
        write_frames(f"truth/{video}/%d.png", TRUTH_2)
        first, *others = map(saving.create_palette_image, ESTIMATE_2)
        (path := Path(f"pred/{relative_path.format(video)}.{suffix}")).parent.mkdir(
            exist_ok=True, parents=True
        )
        first.save(path, save_all=True, append_images=others)
    assert compute_j() == compute_j("pred", "truth") == LAGGED_J


def test_labels_beside_video_frames():
    for video in ("seq_1", "seq_2"):
        write_frames(f"truth/{video}/labels/%d.png", TRUTH_2)
        write_frames(f"truth/{video}/left_frames/%d.png", PHOTOS)
        write_frames(f"pred/{video}/%d.png", ESTIMATE_2)
    assert compute_j() == LAGGED_J
    for video in ("seq_1", "seq_2"):
        write_frames(f"truth/{video}/parts/%d.png", TRUTH_1)
    assert "truth/{sequence}/labels" in get_suggested_patterns()
    assert compute_j("truth/{sequence}/labels") == LAGGED_J


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt/%d.png", TRUTH_2),
        ("%d.jpg", PHOTOS),
        ("%d_overlay.png", PHOTOS),
        ("masks/%d.png", PHOTOS),
    ],
)
def test_unrelated_files_are_neither_scored_nor_listed(name, content):
    write_two_sequences()
    write_frames(f"pred/bear/{name}", content)
    write_frames("pred/other/%d.png", ESTIMATE_2)
    assert compute_j() == LAGGED_J
    truths = [Truth(name, name, tuple(map(str, range(8))), {}) for name in ("bear", "dog")]
    expected = {f"{video}/{index}.png" for video in ("bear", "dog") for index in range(8)}
    for path in (Path("pred"), saving.create_zip(Path("pred").absolute(), wrapper=False)):
        files = list_scored_files(Prediction("", path), truths)
        assert {str(file).removeprefix(str(path)).lstrip(":/ ") for file in files} == expected


@pytest.mark.parametrize(
    ("first_name", "second_name", "pattern"),
    [
        ("%d.png", "masks/%d.png", "pred/{sequence}/*.png"),
        ("refined/%d.png", "raw/%d.png", "pred/{sequence}/refined"),
        ("%d.png", "%d_prob.png", "pred/{sequence}/{frame}.png"),
    ],
)
def test_two_mask_sets_for_one_sequence_need_pattern(first_name, second_name, pattern):
    write_two_sequences(pattern="pred/{}/" + first_name)
    write_frames(f"pred/bear/{second_name}", TRUTH_2)
    assert pattern in get_suggested_patterns()
    assert compute_j(masks=pattern) == LAGGED_J


@pytest.mark.parametrize("side", ["truth", "pred"])
def test_object_directories_are_zero_based_in_every_sequence(side):
    other = "pred" if side == "truth" else "truth"
    for video in "ab":
        write_frames(
            f"{other}/{video}/%d.png", TRUTH_2 if video == "a" else TRUTH_2 * (TRUTH_2 == 2)
        )
        write_frames(f"{side}/{video}/001/%d.png", ESTIMATE_2 == 2)
    write_frames(f"{side}/a/000/%d.png", ESTIMATE_2 == 1)
    assert compute_j() == LAGGED_J


def test_patterns_in_directories_and_zips():
    for video in ("bear", "dog"):
        write_frames(f"truth/{video}/%d.png", TRUTH_2)
        for object_id in (1, 2):
            write_frames(f"runs/x_{video}/track {object_id}/t%d_v1.png", object_id == ESTIMATE_2)
    pattern = "*_{sequence}/track {object}/t{frame}_v1.png"
    shutil.make_archive("packed", "zip", "runs")
    assert (
        compute_j("truth/{sequence}/*.png", f"runs/{pattern}")
        == compute_j(masks=f"packed.zip/{pattern}")
        == LAGGED_J
    )
    assert vosboard.score("truth", f"runs/{pattern}", metrics="j").rows()[0]["method"] == "runs"
    assert get_error(masks="runs/{sequence}/{frame}.png").code == "not_found"
    assert get_error(masks="runs/{video}").code == "bad_pattern"
    assert get_error(masks="runs/*_{sequence}/*/t{frame}_v1.png").code == "duplicates"


def test_missing_sequence_errors_name_the_cause():
    write_two_sequences(pattern="pred/{}/%d.png")
    Path("pred/bear").rename("pred/Bear_")
    error = get_error()
    assert error.code == "missing_videos"
    assert "Bear_" in error.problems[0].suggestion
    Path("pred/bear.mp4").touch()
    for error in (get_error(), get_error(masks="pred/bear.mp4")):
        assert error.code == "other_formats"
        assert "bear.mp4" in error.problems[0].detail
        assert "ffmpeg" in error.problems[0].suggestion
    Path("pred/bear").mkdir()
    assert get_error().code == "nothing_to_score"


def test_sa_v_manual_masklets_are_preferred():
    saving.save_sav(Path("truth"), {"sav_1": TRUTH_2})
    saving.save_sav(Path("auto"), {"sav_1": TRUTH_1}).joinpath("sav_1_manual.json").rename(
        "truth/sav_1_auto.json"
    )
    write_frames("pred/sav_1/%d.png", ESTIMATE_2)
    assert compute_j() == LAGGED_J
    assert compute_j("truth/{sequence}_auto.json", "truth/{sequence}_auto.json") == 1


def test_results_without_ids_need_matching_or_correct_order():
    saving.save_vis(Path("truth"), {"a": TRUTH_2})
    Path("results.json").write_text(json.dumps(saving.create_vis_annotations({"a": TRUTH_2})[::-1]))
    assert "plain-matched" in str(get_error(masks="results.json"))
    assert compute_j(masks="results.json", protocol="plain-matched") == 1
    Path("results.json").write_text(json.dumps(saving.create_vis_annotations({"a": ESTIMATE_2})))
    assert compute_j(masks="results.json") == LAGGED_J


def test_coco_polygons():
    def create_box(left):
        return [[left, 1, left + 8, 1, left + 8, 6, left, 6]]

    content = {
        "videos": [
            {
                "id": 1,
                "height": 24,
                "width": 36,
                "file_names": [f"a/{index}.jpg" for index in range(8)],
            }
        ],
        "annotations": [{"video_id": 1, "segmentations": list(map(create_box, range(8)))}],
    }
    Path("truth.json").write_text(json.dumps(content))
    Path("results.json").write_text(json.dumps(content["annotations"]))
    write_frames("pred/a/%d.png", ESTIMATE_1)
    assert compute_j("truth.json") == LAGGED_J
    assert compute_j("truth.json", "results.json") == 1
    content["annotations"][0]["segmentations"][0] = create_box(1e12)
    Path("results.json").write_text(json.dumps(content["annotations"]))
    error = get_error("truth.json", "results.json")
    assert error.code == "unreadable_files"
    assert "2,000,000" in error.problems[0].detail


def test_command_line_options_extend_yaml_options(fixture_workspace):
    for path in sorted(fixture_workspace.truth_directory.rglob("*.png")):
        masks = 255 - np.asarray(Image.open(path))
        target = (
            fixture_workspace.write_submission("inverted", "{masks: masks, background: 255}")
            / "masks"
            / path.parent.name
        )
        write_frames(f"{target}/%05d.png", [masks.repeat(2, 0)], numbers=[int(path.stem)])
    options = ["--read", "resize=nearest,values=ranked", "--read-truth", "background=0,0,0"]
    result = fixture_workspace.run_subprocess(
        "score", "zoo", "inverted", "--metrics", "j", "--format", "json", *options
    )
    assert json.loads(result.stdout)[0]["j"] == 1


def write_frame_directories():
    for object_id in (1, 2):
        write_frames(f"pred/a/%d/{object_id}.png", object_id == ESTIMATE_2)


def write_two_stacks():
    write_frames("pred/a/epoch_%d_masks.npy", [ESTIMATE_2, ESTIMATE_2])


def write_numbered_subdirectories():
    for object_id in (1, 2):
        write_frames(f"pred/a/track {object_id}/%d.png", object_id == ESTIMATE_2)


@pytest.mark.parametrize(
    ("write_prediction", "expected_pattern"),
    [
        (write_frame_directories, "pred/{sequence}/{frame}/{object}.png"),
        (write_two_stacks, "pred/{sequence}/epoch_1_masks.npy"),
        (write_numbered_subdirectories, "pred/{sequence}/track {object}"),
    ],
)
def test_ambiguous_layout_suggests_patterns_that_open(write_prediction, expected_pattern):
    write_frames("truth/a/%d.png", TRUTH_2)
    write_prediction()
    error = get_error()
    assert error.code == "ambiguous_layout"
    assert expected_pattern in get_patterns(error)
    assert compute_j(masks=expected_pattern) == LAGGED_J
    truths = [Truth("a", "a", tuple(map(str, range(8))), {}, declared_shape=saving.SHAPE)]
    for pattern in get_patterns(error):
        assert list_scored_files(Prediction("", Path(pattern)), truths)


def test_object_directories_below_another_directory_need_pattern():
    write_two_sequences()
    for video in ("bear", "dog"):
        for object_id in (1, 2):
            write_frames(f"nested/{video}/mask/{object_id}/%d.png", object_id == TRUTH_2)
    assert get_suggested_patterns("nested")[0] == "nested/{sequence}/mask/{object}"
    assert compute_j("nested/{sequence}/mask/{object}") == LAGGED_J


def test_truth_with_numbered_stacks_needs_pattern():
    write_two_sequences()
    for video in ("bear", "dog"):
        write_frames(f"stacks/{video}/%d.npy", [TRUTH_2 == 1, TRUTH_2 == 2], numbers=[1, 2])
    options = {"truth_reading": {"time_axis": "first"}}
    assert get_suggested_patterns("stacks", **options)[0] == "stacks/{sequence}/{object}.npy"
    assert compute_j("stacks/{sequence}/{object}.npy", **options) == LAGGED_J


@pytest.mark.parametrize("masks", ["pred", "pred/{sequence}"])
def test_previews_and_figures_are_ignored(masks):
    write_two_sequences(pattern="pred/{}/masks/%d.png")
    write_frames("pred/%s", TRUTH_1[:2], numbers=["bear.gif", "bear/plot.png"])
    np.save("pred/ious.npy", np.arange(3.0))
    assert compute_j(masks=masks) == LAGGED_J


def test_wrapper_may_share_its_name_with_a_sequence():
    for video in ("bear", "train"):
        write_frames(f"truth/{video}/%d.png", TRUTH_2)
        write_frames(f"pred/train/{video}/%d.png", ESTIMATE_2)
    assert compute_j() == LAGGED_J


def test_coco_category_and_score_reach_the_estimate():
    first, second = saving.create_vis_annotations({"a": ESTIMATE_2})
    results = [first | {"category_id": 7, "score": 0.25}, second]
    Path("results.json").write_text(json.dumps(results))
    truths = [Truth("a", "a", tuple(map(str, range(8))), {}, alias="1")]
    (estimate,) = align_prediction(Prediction("", Path("results.json")), truths).estimates["a"]
    assert estimate.track_info == {1: TrackInfo(7, 0.25)}


def test_two_file_name_prefixes_need_pattern():
    write_two_sequences(pattern="unused/{}/%d.png")
    for prefix in ("raw_", "refined_"):
        saving.save_stacks(Path("pred"), dict.fromkeys(["bear", "dog"], ESTIMATE_2), "npy", prefix)
    patterns = get_patterns(get_error())
    assert patterns == ["pred/raw_{sequence}.npy", "pred/refined_{sequence}.npy"]
    assert compute_j(masks=patterns[0]) == LAGGED_J


def test_two_sets_of_json_files_need_pattern():
    write_two_sequences(pattern="unused/{}/%d.png")
    for run in ("a", "b"):
        saving.save_sav(Path("pred", run), dict.fromkeys(["bear", "dog"], ESTIMATE_2))
    patterns = get_patterns(get_error())
    assert patterns == ["pred/a/{sequence}_manual.json", "pred/b/{sequence}_manual.json"]
    assert compute_j(masks=patterns[0]) == LAGGED_J


def test_truth_stacks_named_like_objects_are_sequences():
    videos = dict.fromkeys(["object_1", "object_2"], saving.create_moving_boxes())
    saving.save_stacks(Path("truth/wrapper"), videos, "npy, channel")
    saving.save_videos(Path("pred"), videos)
    assert compute_j() == 1


def test_two_frame_stack_is_named_after_its_directory():
    video = saving.create_moving_boxes(length=2)
    for name in "bear", "dog":
        saving.save_stacks(Path("truth", name), {"masks": video}, "npz, a key a frame")
        saving.save_frames(Path("pred", name), video)
    assert compute_j() == 1


@pytest.mark.parametrize("suffix", ["gif", "tif"])
def test_array_stack_is_preferred_to_paged_preview(suffix):
    video = saving.create_moving_boxes(length=2)
    saving.save_videos(Path("truth"), {"bear": video})
    saving.save_stacks(Path("pred/bear"), {"masks": video}, "npz, a key a frame")
    first_page, second_page = map(saving.create_palette_image, video[::-1])
    first_page.save(f"pred/bear/preview.{suffix}", save_all=True, append_images=[second_page])
    assert compute_j() == 1


def test_empty_directory_beside_truth_json_directory_is_error():
    videos = {"bear": saving.create_moving_boxes()}
    saving.save_sav(Path("truth/part_1"), videos)
    Path("truth/part_2").mkdir()
    saving.save_videos(Path("pred"), videos)
    assert get_error().code == "nothing_to_score"


@pytest.mark.parametrize("encoding", ["npy", "npy, time last"])
def test_time_axis_of_resized_stack_without_prompt_frame(encoding):
    video = saving.create_moving_boxes()
    saving.save_videos(Path("truth"), {"bear": video})
    saving.save_stacks(Path("pred"), {"bear": video[1:].repeat(2, 1).repeat(2, 2)}, encoding)
    reading = {"resize": "nearest", "frame_offset": 1}
    assert compute_j(protocol="davis-2017", reading=reading) == 1
