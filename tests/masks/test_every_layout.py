"""The same masks get the same scores in every format, layout and container."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
import saving
import vosboard
from assertions import expect_error, get_patterns

LABEL_FORMATS = {
    **{name: partial(saving.save_videos, encoding=name) for name in saving.IMAGES},
    **{name: partial(saving.save_stacks, encoding=name) for name in saving.STACKS},
    **{
        f"objects, {name}": partial(saving.save_objects, encoding=name)
        for name in saving.BINARY_IMAGES
    },
    "SA-V": saving.save_sav,
    "YouTube-VIS": saving.save_vis,
}
BINARY_FORMATS = {name: partial(saving.save_videos, encoding=name) for name in saving.BINARY_IMAGES}
TIME_AXES = {
    **dict.fromkeys(["npy", "npz"], "first"),
    **dict.fromkeys(["npy, time last", "npy, Fortran", "mat", "mat v7.3"], "last"),
}
"""The formats with 3-D arrays, for which a truth needs `time_axis`."""
WRAPPERS = ["", "Annotations", "My résults [v2]/Annotations/480p"]


def create_random_videos(rng, object_count):
    """Return two label videos in which every object is visible in the first frame."""
    videos = {}
    for name in ("bear [1]", "café au lait"):
        video = np.zeros((12, *saving.SHAPE), np.uint8)
        for object_id in range(1, object_count + 1):
            for labels in video:
                labels[oracles.create_random_mask(rng, saving.SHAPE)] = object_id
        video[0, 0, : object_count + 1] = range(object_count + 1)
        videos[name] = video
    return videos


def compute_expected_rows(truth, estimate):
    return [
        (name, object_id, oracles.jaccard(*masks), oracles.boundary_f(*masks))
        for name in truth
        for object_id in saving.get_object_ids(truth[name])
        for masks in zip(truth[name] == object_id, estimate[name] == object_id, strict=True)
    ]


def score_rows(truth, estimate, **options):
    rows = vosboard.score(truth, estimate, protocol="plain", metrics="j,f", **options).rows("frame")
    return [(row["sequence"], row["object"], row["j"], row["f"]) for row in rows]


def get_truth_reading(format_name):
    return {"time_axis": TIME_AXES.get(format_name, "auto")}


@pytest.mark.parametrize("format_name", LABEL_FORMATS)
def test_each_format_scores_as_truth_and_as_estimate(tmp_path, format_name):
    rng = np.random.default_rng(1)
    truth, estimate = create_random_videos(rng, 3), create_random_videos(rng, 3)
    sides = ("truth", truth), ("estimate", estimate)
    png_paths = [saving.save_videos(tmp_path / "png" / name, videos) for name, videos in sides]
    saved_paths = [
        LABEL_FORMATS[format_name](tmp_path / "saved" / name, videos) for name, videos in sides
    ]
    expected = compute_expected_rows(truth, estimate)
    assert score_rows(png_paths[0], saved_paths[1]) == expected
    assert (
        score_rows(saved_paths[0], png_paths[1], truth_reading=get_truth_reading(format_name))
        == expected
    )


@pytest.mark.parametrize("format_name", BINARY_FORMATS)
@pytest.mark.parametrize("other", ["0/1", "0/255", "red palette"])
def test_binary_formats_score_against_each_other(tmp_path, format_name, other):
    rng = np.random.default_rng(2)
    first, second = create_random_videos(rng, 1), create_random_videos(rng, 1)
    saved_paths = (
        BINARY_FORMATS[format_name](tmp_path / "a", first),
        BINARY_FORMATS[other](tmp_path / "b", second),
    )
    assert score_rows(*saved_paths) == compute_expected_rows(first, second)
    assert score_rows(*reversed(saved_paths)) == compute_expected_rows(second, first)


storages = st.tuples(
    st.sampled_from(sorted(LABEL_FORMATS)),
    st.sampled_from(WRAPPERS),
    st.sampled_from(["directory", "zip", "zip with wrapper"]),
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(1, 4), storages, storages)
def test_any_combination_of_format_wrapper_and_container(
    tmp_path_factory, seed, object_count, first, second
):
    rng = np.random.default_rng(seed)
    videos = create_random_videos(rng, object_count), create_random_videos(rng, object_count)
    paths = []
    for content, (format_name, wrapper, container) in zip(videos, (first, second), strict=True):
        root = tmp_path_factory.mktemp("masks") / "set"
        LABEL_FORMATS[format_name](root / wrapper, content)
        saving.add_ignored_files(root)
        is_directory = container == "directory"
        paths.append(root if is_directory else saving.create_zip(root, wrapper=container != "zip"))
    rows = score_rows(*paths, truth_reading=get_truth_reading(first[0]))
    assert rows == compute_expected_rows(*videos)


@pytest.fixture
def video_pair():
    rng = np.random.default_rng(3)
    return create_random_videos(rng, 2), create_random_videos(rng, 2)


def test_single_sequence_is_read_under_any_name(tmp_path, video_pair):
    truth, estimate = ({"clip": videos["bear [1]"]} for videos in video_pair)
    truth_directory = saving.save_frames(tmp_path / "clip", truth["clip"])
    directory = saving.save_frames(tmp_path / "run 7", estimate["clip"])
    np.save(tmp_path / "out.npy", estimate["clip"])
    for path in (directory, saving.create_zip(directory), tmp_path / "out.npy"):
        assert score_rows(truth_directory, path) == compute_expected_rows(truth, estimate)


def test_dataset_root_with_video_frames_beside_masks(tmp_path, video_pair):
    saving.save_videos(tmp_path / "a" / "Annotations", video_pair[0])
    saving.save_videos(tmp_path / "a" / "JPEGImages", video_pair[1], "JPEG")
    for name, video in video_pair[0].items():
        saving.save_frames(tmp_path / "b" / name, video_pair[1][name], "JPEG")
        saving.save_frames(tmp_path / "b" / name / "ground-truth", video)
    estimate = saving.save_videos(tmp_path / "method", video_pair[1])
    saving.save_frames(estimate, video_pair[1]["bear [1]"][:1], names=["figure1"])
    saving.save_frames(estimate / "bear [1]", video_pair[1]["bear [1]"][:1], names=["overview"])
    for truth in (tmp_path / "a", saving.create_zip(tmp_path / "a"), tmp_path / "b"):
        assert score_rows(truth, estimate) == compute_expected_rows(*video_pair)


def test_prefixed_stacks_and_bundles(tmp_path, video_pair):
    truth = saving.save_vis(tmp_path / "truth", video_pair[0])
    np.savez(tmp_path / "all.npz", **video_pair[1])
    (tmp_path / "results.json").write_text(json.dumps(saving.create_vis_annotations(video_pair[1])))
    prefixed = saving.save_stacks(tmp_path / "stacks", video_pair[1], "mat", prefix="res_")
    for path in (prefixed, tmp_path / "all.npz"):
        assert score_rows(truth, path) == compute_expected_rows(*video_pair)
    rows = score_rows(truth, tmp_path / "results.json", reading={"values": "ids"})
    assert rows == compute_expected_rows(*video_pair)


@pytest.mark.parametrize("names", [("001", "002"), ("images", "gt", "bear"), ("1", "2")])
def test_sequences_named_like_objects_or_wrappers(tmp_path, names):
    truth = dict.fromkeys(sorted(names), saving.create_moving_boxes((1, 2)))
    estimate = dict.fromkeys(names, saving.create_moving_boxes((1, 2), lag=1))
    paths = saving.save_videos(tmp_path / "t", truth), saving.save_objects(tmp_path / "e", estimate)
    assert score_rows(*paths) == compute_expected_rows(truth, estimate)
    assert score_rows(*map(saving.create_zip, paths)) == compute_expected_rows(truth, estimate)


def test_sequence_in_two_directories_is_ambiguous(tmp_path, video_pair):
    truth = saving.save_videos(tmp_path / "truth", video_pair[0])
    for run in ("epoch1", "epoch2"):
        saving.save_videos(tmp_path / "runs" / run, video_pair[1])
    with expect_error("ambiguous_layout") as raised:
        vosboard.score(truth, tmp_path / "runs")
    patterns = get_patterns(raised.value)
    assert patterns == [f"{tmp_path}/runs/{run}/{{sequence}}" for run in ("epoch1", "epoch2")]
    assert score_rows(truth, patterns[1]) == compute_expected_rows(*video_pair)


def test_unrelated_result_files_are_ignored(tmp_path, video_pair):
    truth = saving.save_videos(tmp_path / "truth", video_pair[0])
    saving.save_frames(
        truth, video_pair[0]["bear [1]"][:4], names=[f"fig{index}" for index in range(4)]
    )
    stacks = saving.save_stacks(tmp_path / "stacks", video_pair[1], "npy", prefix="res_")
    directories = saving.save_videos(tmp_path / "directories", video_pair[1])
    saving.save_frames(directories / "bear [1]", video_pair[0]["bear [1]"][:1], names=["plot_1"])
    for directory in (truth, stacks, directories, directories / "bear [1]"):
        np.save(directory / "ious.npy", np.arange(5.0))
        (directory / "log.json").write_text("{}\n{}\n")
    for path in (stacks, directories):
        assert score_rows(truth, path) == compute_expected_rows(*video_pair)
    assert vosboard.score(truth / "bear [1]", directories / "bear [1]").rows()


def test_numbered_sequences_in_single_directory_are_not_merged_as_objects(tmp_path):
    truth = {
        "001": saving.create_moving_boxes((1, 2), 5),
        "002": saving.create_moving_boxes((1, 2), 6),
    }
    swapped = {
        name: saving.create_moving_boxes((2, 1), len(video)) for name, video in truth.items()
    }
    saving.save_videos(tmp_path / "data" / "MySet", truth)
    method = saving.save_videos(tmp_path / "method", swapped)
    rows = vosboard.score(tmp_path / "data", method, protocol="segtrack").rows("sequence")
    assert [row["sequence"] for row in rows] == ["001", "002"]
    with expect_error("unclear_layout", option="truth.layout=videos"):
        vosboard.score(tmp_path / "data", method)


def test_protocol_selects_davis_2017_annotations(tmp_path, video_pair):
    saving.save_videos(tmp_path / "DAVIS" / "Annotations" / "480p", video_pair[0])
    saving.save_videos(tmp_path / "DAVIS" / "Annotations_unsupervised" / "480p", video_pair[1])
    for protocol, videos in zip(("davis-2017", "davis-2017-unsupervised"), video_pair, strict=True):
        method = saving.save_videos(tmp_path / protocol, videos)
        assert vosboard.score(tmp_path / "DAVIS", method, protocol=protocol)[protocol]["j"] == 1
