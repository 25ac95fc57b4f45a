"""Requirements that apply to every fusion method."""

import subprocess
import sys
import warnings
from types import ModuleType

import numpy as np
import pytest
from PIL import Image

import vosboard
from assertions import expect_error
from vosboard.config.fusion import FusionSettings
from vosboard.fusion.imaging import Box
from vosboard.fusion.runner import fuse_arrays, fuse_videos
from vosboard.fusion.video import Video
from vosboard.fusion.voting import LabelAssigner
from vosboard.optional import MissingLibraryError
from vosboard.parallel import Pool


@pytest.fixture(params=["vote", "aggregation", "consensus"])
def settings(request):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield FusionSettings(method=request.param)


def create_video(name, frames, inputs):
    names = [f"{frame_index:03d}" for frame_index in range(len(inputs[0]))]
    return Video(name, names, inputs[0][0].shape, frames, inputs)


def test_files_equal_arrays_for_any_worker_count(create_scene, settings, tmp_path):
    videos = [
        create_video(name, scene.frames, [scene.truth, scene.body, scene.truth[::-1]])
        for name, scene in (("long", create_scene(42)), ("short", create_scene(2)))
    ]
    fuse_videos(videos, settings, tmp_path, Pool(jobs=2))
    for video in videos:
        files = sorted((tmp_path / video.name).iterdir())
        assert [file.stem for file in files] == video.frame_names
        for file, mask in zip(
            files, fuse_arrays(video.inputs, video.frames, settings), strict=True
        ):
            with Image.open(file) as image:
                assert image.mode == "P"
                assert np.array_equal(image, mask)


def test_multiple_objects_keep_their_ids(create_scene, compute_iou, settings):
    scene = create_scene(4)
    frames, truth = np.array(scene.frames), np.array(scene.truth, np.uint16) * 3
    frames[:, 4:24, 84:108], truth[:, 4:24, 84:108] = (30, 30, 230), 700
    fused = fuse_arrays([truth, truth, np.roll(truth, 3, axis=1)], frames, settings)
    assert set(np.unique(fused)) == {0, 3, 700}
    assert min(compute_iou(fused, truth, 3), compute_iou(fused, truth, 700)) > 0.95


def test_single_object_accepts_any_id_and_grayscale_frames(create_scene, settings):
    scene = create_scene(3)
    truth, frames = (
        np.array(scene.truth),
        [Image.fromarray(frame[..., 0]) for frame in scene.frames],
    )
    fused = fuse_arrays([truth > 0, truth * 255, truth * 38], frames, settings)
    assert np.mean(np.array(fused) != truth) < 0.005


def test_swapped_ids_log_warning(caplog):
    fuse_arrays(
        [MASKS * TWO_IDS, MASKS * (3 - TWO_IDS), MASKS * TWO_IDS],
        None,
        FusionSettings(method="vote"),
    )
    assert "the ids of input 2 mostly differ" in caplog.text


def test_aggregation_parameter_selects_aggregation():
    assert FusionSettings(radius=9).method == "aggregation"
    assert FusionSettings(radius=9, method="vote").method == "vote"
    assert FusionSettings().method == "consensus"


def test_inputs_may_lack_frames(create_scene, compute_iou, settings):
    scene = create_scene(5)
    truth = scene.truth
    inputs = [[None, *truth[1:]], [*truth[:-1], None], [None, *truth[1:-1], None]]
    assert compute_iou(fuse_arrays(inputs, scene.frames, settings), truth) > 0.98


def test_frame_missing_from_all_inputs_is_empty(create_scene, settings):
    scene = create_scene(3)
    inputs = [[masks[0], None, masks[2]] for masks in (scene.truth, scene.body, scene.truth)]
    assert [mask.any() for mask in fuse_arrays(inputs, scene.frames, settings)] == [1, 0, 1]


def test_empty_masks_stay_empty(create_scene, settings):
    scene = create_scene(3)
    assert not np.any(fuse_arrays([np.zeros_like(scene.truth)] * 3, scene.frames, settings))


def test_uniform_frames_follow_votes(create_scene, compute_iou, settings):
    scene = create_scene(4)
    inputs = [scene.body, scene.body, scene.body, scene.truth]
    fused = fuse_arrays(inputs, np.full_like(scene.frames, 128), settings)
    assert compute_iou(fused, scene.body) > 0.7


def test_single_frame_video(create_scene, compute_iou, settings):
    scene = create_scene(1)
    fused = fuse_arrays([scene.truth, scene.truth, scene.body], scene.frames, settings)
    assert compute_iou(fused, scene.truth) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 2), (3, 3), (13, 400), (400, 33)])
def test_extreme_shapes_with_full_and_noisy_masks(settings, shape):
    rng = np.random.default_rng(0)
    frames = rng.integers(100, 150, (2, *shape, 3), np.uint8)
    full = np.ones((2, *shape), bool)
    fused = fuse_arrays([full, full, rng.integers(3, size=full.shape)], frames, settings)
    assert np.shape(fused) == full.shape
    assert np.all(fuse_arrays([full, full], frames, settings))


@pytest.mark.parametrize("method", ["aggregation", "consensus"])
def test_missing_video_frames_raise_before_writing(create_scene, method, tmp_path):
    scene = create_scene(2)
    videos = [
        create_video("cat", scene.frames, [scene.truth]),
        create_video("dog", None, [scene.truth]),
    ]
    with expect_error("missing_video_frames", match="dog"):
        fuse_videos(videos, FusionSettings(method=method), tmp_path, Pool(jobs=1))
    assert not list(tmp_path.iterdir())


MASKS, FRAMES = np.ones((2, 4, 6), np.uint8), np.zeros((2, 4, 6, 3), np.uint8)
TWO_IDS = np.array([1, 1, 1, 2, 2, 2], np.uint8)


@pytest.mark.parametrize(
    ("inputs", "frames", "code", "detail"),
    [
        ([], FRAMES, "no_masks", None),
        ([MASKS, MASKS[:1]], FRAMES, "wrong_frame_count", "input 2 has 1 frame, not 2"),
        ([MASKS], FRAMES[:1], "wrong_frame_count", "the video has 1 frame, not 2"),
        ([MASKS, MASKS[..., :5]], FRAMES, "wrong_size", r"input 2 .*\(4, 5\)"),
        ([MASKS], FRAMES / 255, "invalid_frame", "float64"),
        ([MASKS], [None, None], "invalid_frame", None),
        ([MASKS * TWO_IDS, MASKS * (3 - TWO_IDS)], FRAMES, "inconsistent_ids", None),
        ([MASKS * 0.5], FRAMES, "invalid_array", "float64"),
        ([-MASKS.astype(int)], FRAMES, "limit_exceeded", None),
    ],
)
def test_invalid_arrays_raise(inputs, frames, code, detail):
    with expect_error(code, match=detail):
        fuse_arrays(inputs, frames, FusionSettings())


@pytest.mark.parametrize("method", ["aggregation", "consensus"])
def test_single_pixel_object_survives_downsampling(method):
    masks = np.zeros((2, 480, 854), np.uint8)
    masks[:, 100:140, 100:140], masks[:, 301, 301] = 1, 2
    frames = np.repeat(masks[..., None] * np.uint8(100), 3, axis=3)
    assert np.array_equal(fuse_arrays([masks] * 3, frames, FusionSettings(method=method)), masks)


def test_split_vote_between_objects_leaves_no_gap():
    assigner, box = LabelAssigner((1, 4), [1, 300]), Box(0, 0, 1, 4)
    assigner.add_object(1, box, np.float32([[0.45, 0.3, 0.5, 0.9]]))
    assigner.add_object(300, box, np.float32([[0.4, 0.3, 0, 0.95]]))
    assert assigner.compute_labels().tolist() == [[1, 0, 0, 300]]


SCRIPT_WITHOUT_LIBRARIES = """
import sys
sys.modules["maxflow"] = sys.modules["skimage"] = None
import numpy as np, vosboard
masks, frames = np.ones((3, 1, 8, 8), bool), np.zeros((1, 8, 8, 3), np.uint8)
for method in ("vote", "consensus", "aggregation"):
    try:
        print(np.sum(vosboard.fuse_arrays(masks, frames, method=method)))
    except vosboard.VosboardError as error:
        print(error.code)
"""


@pytest.mark.slow
def test_only_aggregation_needs_optional_libraries():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT_WITHOUT_LIBRARIES], text=True)
    assert output.split() == ["64", "64", "missing_library"]


@pytest.mark.parametrize(
    ("module_name", "library"), [("maxflow", "PyMaxflow"), ("skimage.segmentation", "scikit-image")]
)
def test_missing_library_raises_before_inputs_are_opened(
    monkeypatch, tmp_path, module_name, library
):
    monkeypatch.setitem(sys.modules, "maxflow", ModuleType("maxflow"))
    monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(MissingLibraryError, match=library):
        vosboard.fuse(tmp_path, [tmp_path / "absent"], tmp_path / "out", method="aggregation")
