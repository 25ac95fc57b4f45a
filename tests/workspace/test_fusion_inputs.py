"""Fusion reads and pairs masks as scoring does, but without the truth."""

import cv2
import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from assertions import expect_error
from vosboard.errors import MaskError
from workspaces import WorkspaceFixture, read_files, run_command, run_command_in_process

BOX, TWO_BOXES = saving.create_moving_boxes(), saving.create_moving_boxes((1, 2))


def save_images(directory, images, numbers=None, suffix="png"):
    (directory / "v").mkdir(parents=True)
    for number, image in zip(numbers or range(len(images)), images, strict=True):
        Image.fromarray(image).save(directory / "v" / f"{number:05}.{suffix}")
    return directory


def save_video_frames(directory, numbers=range(6)):
    pixels = np.random.default_rng(0).integers(0, 256, (len(numbers), *saving.SHAPE, 3), np.uint8)
    return save_images(directory, pixels, numbers, "jpg")


def read_masks(directory):
    return {int(path.stem): np.array(Image.open(path)) for path in sorted(directory.glob("v/*"))}


def run_vote(dataset, inputs, output_directory, **options):
    vosboard.fuse(dataset, inputs, output_directory, method="vote", **options)
    return read_masks(output_directory)


def get_suggested_options(error):
    return [(option.key, option.value) for option in error.problems[0].suggested_options]


def create_soft_masks(peak):
    soft = [cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6) for mask in BOX]
    return (np.array(soft) * peak).astype(np.uint8)


@pytest.mark.parametrize(
    "other",
    [BOX * 38, BOX * 255, np.concatenate([BOX[:1], BOX[1:] * 255])],
    ids=["38", "255", "1 then 255"],
)
def test_single_object_is_unified_across_encodings(tmp_path, other):
    inputs = [save_images(tmp_path / "a", BOX), save_images(tmp_path / "b", other)]
    fused = run_vote(save_video_frames(tmp_path / "frames"), inputs, tmp_path / "out")
    assert np.array_equal(list(fused.values()), BOX)


@pytest.mark.parametrize("peak", [255, 215])
def test_ambiguous_soft_masks_need_values_option(tmp_path, peak):
    frames = save_video_frames(tmp_path / "frames")
    inputs = [
        save_images(tmp_path / "a", BOX * 255),
        save_images(tmp_path / "b", create_soft_masks(peak)),
    ]
    with pytest.raises(MaskError) as error:
        run_vote(frames, inputs, tmp_path / "out")
    assert ("values", "soft") in get_suggested_options(error.value)
    fused = run_vote(frames, inputs, tmp_path / "out", reading={"values": "soft"})
    assert np.array_equal(list(fused.values()), BOX)


def test_single_value_is_an_id_among_multiple_objects(tmp_path):
    frames, both = save_video_frames(tmp_path / "frames"), save_images(tmp_path / "a", TWO_BOXES)
    second = TWO_BOXES * (TWO_BOXES == 2)
    fused = run_vote(frames, [both, save_images(tmp_path / "b", second)], tmp_path / "out")
    assert np.array_equal(list(fused.values()), second)
    with expect_error("unknown_ids"):
        run_vote(
            frames,
            [both, save_images(tmp_path / "c", TWO_BOXES.clip(0, 1) * 255)],
            tmp_path / "out",
        )


@pytest.fixture
def sparse_workspace(tmp_path):
    """A board with six frames, of which every other one is annotated."""
    workspace = WorkspaceFixture(tmp_path / "board")
    save_images(workspace.truth_directory, BOX[::2], [0, 2, 4])
    save_video_frames(workspace.root / "datasets" / "frames")
    workspace.configure("frames: frames")
    return workspace


@pytest.mark.parametrize("numbers", [[0, 2, 4], [0, 1, 2], [1, 2, 3], range(6)])
def test_fused_entry_uses_pairing_of_its_input(sparse_workspace, numbers):
    pairing = "auto" if 4 in numbers else "order"
    directory = sparse_workspace.write_submission("one", f"{{masks: masks, pairing: {pairing}}}")
    save_images(directory / "masks", BOX if len(numbers) == 6 else BOX[::2], numbers)
    sparse_workspace.write_submission("fused", "{fusion: {method: vote, inputs: [one]}}")
    sparse_workspace.run()
    assert {row["method"]: row["j"] for row in sparse_workspace.get_table_rows()} == {
        "one": 1,
        "fused": 1,
    }


def test_dense_and_sparse_inputs_align_on_video_frames(sparse_workspace, tmp_path):
    masks = save_images(
        sparse_workspace.write_submission("one", "{masks: masks, pairing: order}") / "masks",
        BOX[::2],
    )
    sparse_workspace.run()
    with pytest.raises(MaskError) as error:
        run_vote("zoo", [masks], tmp_path / "out", workspace=sparse_workspace.root)
    assert error.value.code == "ambiguous_pairing"
    assert get_suggested_options(error.value) == [("pairing", "order"), ("pairing", "number")]
    fused = run_vote(
        "zoo",
        ["one", save_images(tmp_path / "b", BOX)],
        tmp_path / "out",
        workspace=sparse_workspace.root,
    )
    assert np.array_equal(list(fused.values()), BOX)


@pytest.mark.parametrize("first_number", [1, 101], ids=["as the truth", "as the frames"])
def test_masks_may_use_truth_or_video_frame_names(tmp_path, first_number):
    workspace = WorkspaceFixture(tmp_path / "board")
    save_images(workspace.truth_directory, BOX)
    save_video_frames(workspace.root / "datasets" / "frames", range(100, 106))
    workspace.configure("frames: frames")
    workspace.add_entry("one", {"v": BOX})
    workspace.run()
    masks = save_images(tmp_path / "masks", BOX[1:], range(first_number, first_number + 5))
    fused = run_vote("zoo", [masks], tmp_path / "out", workspace=workspace.root)
    assert list(fused) == [1, 2, 3, 4, 5]
    assert np.array_equal(list(fused.values()), BOX[1:])


def test_frame_missing_from_all_inputs_is_not_written(tmp_path):
    masks = save_images(tmp_path / "a", [BOX[0], 0 * BOX[2], BOX[4]], [0, 2, 4])
    assert list(run_vote(save_video_frames(tmp_path / "frames"), [masks], tmp_path / "out")) == [
        0,
        2,
        4,
    ]


@pytest.mark.parametrize(("name", "encoding"), [("any", "palette"), ("Annotations", "VOC RGB")])
def test_masks_are_rejected_as_video_frames_except_for_vote(tmp_path, name, encoding):
    truth, masks = saving.save_videos(tmp_path / name, {"v": BOX}, encoding), tmp_path / "a"
    with expect_error("masks_as_frames"):
        vosboard.fuse(truth, save_images(masks, BOX), tmp_path / "out")
    assert len(run_vote(truth, [masks], tmp_path / "out")) == 6


def test_vote_needs_no_video_frames(tmp_path):
    (tmp_path / "nothing").mkdir()
    assert (
        len(run_vote(tmp_path / "nothing", [save_images(tmp_path / "a", BOX)], tmp_path / "out"))
        == 6
    )


@pytest.mark.parametrize("output_name", ["frames", "previous"])
def test_output_directory_must_not_contain_inputs(tmp_path, output_name):
    frames = save_video_frames(tmp_path / "frames")
    run_vote(frames, [save_images(tmp_path / "a", BOX)], tmp_path / "previous")
    before = read_files(tmp_path)
    with expect_error("output_is_input"):
        run_vote(frames, [tmp_path / "previous"], tmp_path / output_name)
    assert read_files(tmp_path) == before


def test_command_reports_reading_of_each_input(tmp_path):
    save_video_frames(tmp_path / "frames")
    save_images(tmp_path / "a", BOX * 255, range(1, 7))
    save_images(tmp_path / "small", BOX[:, 1:])
    arguments = ("fuse", "--method", "vote", "--out", "out", "frames")
    stderr = run_command(*arguments, "a", cwd=tmp_path).stderr
    assert "a: grey, 255 is the object; paired in order" in stderr
    process = run_command_in_process(*arguments, "small", cwd=tmp_path)
    assert process.error_code == "wrong_size"
    assert "36x24" in process.stderr
