"""`check` and `pack` against downloads that hold only prompts."""

import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

import downloads
import vosboard
from assertions import expect_error
from saving import create_moving_boxes

ZIP_PREFIXES = {
    "davis-2017": "",
    "mose": "",
    "mose-v2": "",
    "vost": "",
    "lvos": "Annotations/",
    "youtube-vos": "Annotations/",
}
PROTOCOLS = [*ZIP_PREFIXES, "mevis", "vots"]
TRUTH = {"ant": create_moving_boxes([1, 2]), "bee": create_moving_boxes([1], length=5)}
MASKS = {
    "ant": create_moving_boxes([1, 2], lag=1),
    "bee": create_moving_boxes([1], length=5, lag=2),
}


def save_prompts_and_masks(directory, protocol, truth=TRUTH, masks=MASKS):
    prompts = downloads.save_download(directory / "prompts", protocol, truth, prompts_only=True)
    return prompts, downloads.save_masks(directory / "masks", protocol, masks)


def read_palette_images(path):
    with ZipFile(path) as archive:
        images = {name: Image.open(archive.open(name)) for name in archive.namelist()}
        assert {image.mode for image in images.values()} == {"P"}
        return {name: np.array(image).tolist() for name, image in images.items()}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_prompts_are_checked_and_packed_but_never_scored(tmp_path, protocol):
    prompts, masks = save_prompts_and_masks(tmp_path, protocol)
    with expect_error("prompts_only", match="vosboard pack"):
        vosboard.score(prompts, masks, protocol=protocol)
    assert vosboard.check(prompts, masks, protocol=protocol) == []
    packed = vosboard.pack(prompts, masks, tmp_path / "out.zip", protocol=protocol)
    truth = downloads.save_download(tmp_path / "truth", protocol, TRUTH)
    scores = vosboard.score(
        truth, {"a": masks, "b": packed}, protocol=protocol, metrics="columns,j"
    )
    assert scores["a"] == scores["b"]
    assert 0.5 < scores["a"]["j"] < 0.9


@pytest.mark.parametrize("protocol", ZIP_PREFIXES)
def test_the_zip_has_a_palette_png_for_every_frame(tmp_path, protocol):
    prompts, masks = save_prompts_and_masks(tmp_path, protocol)
    first_frame = downloads.get_frame_names(protocol, 1)[0]
    (masks / "ant" / f"{first_frame}.png").unlink()
    shutil.rmtree(masks / "bee")
    np.save(masks / "bee.npy", MASKS["bee"] > 0)
    (masks / "notes.txt").write_text("not a mask")
    vosboard.pack(prompts, masks, tmp_path / "out.zip", protocol=protocol)
    expected = {
        f"{ZIP_PREFIXES[protocol]}{name}/{frame}.png": labels.tolist()
        for name, video in MASKS.items()
        for frame, labels in zip(
            downloads.get_frame_names(protocol, len(video)), video, strict=True
        )
    }
    expected[f"{ZIP_PREFIXES[protocol]}ant/{first_frame}.png"] = TRUTH["ant"][0].tolist()
    assert read_palette_images(tmp_path / "out.zip") == expected


def test_only_the_prompt_of_a_full_truth_reaches_the_zip(tmp_path):
    truth = downloads.save_download(tmp_path / "truth", "mose-v2", TRUTH)
    masks = downloads.save_masks(tmp_path / "masks", "mose-v2", MASKS)
    for frame in "00000", "00005":
        (masks / "ant" / f"{frame}.png").unlink()
    contents = read_palette_images(
        vosboard.pack(truth, masks, tmp_path / "out.zip", protocol="mose-v2")
    )
    assert contents["ant/00000.png"] == TRUTH["ant"][0].tolist()
    assert not np.any(contents["ant/00005.png"])


def test_sa_v_zip_has_a_directory_for_each_object(tmp_path):
    truth = downloads.save_download(tmp_path / "truth", "sa-v", {"ant": TRUTH["ant"]})
    np.save(tmp_path / "ant.npy", MASKS["ant"])
    contents = read_palette_images(
        vosboard.pack(truth, tmp_path / "ant.npy", tmp_path / "o.zip", protocol="sa-v")
    )
    assert contents == {
        f"ant/00{object_name}/{4 * frame_index:05}.png": (labels == object_name + 1).tolist()
        for object_name in (0, 1)
        for frame_index, labels in enumerate(MASKS["ant"])
    }


def test_object_with_a_late_prompt_is_packed(tmp_path):
    late = create_moving_boxes([1, 2])
    late[:2] = create_moving_boxes([1], length=2)
    prompts, masks = save_prompts_and_masks(tmp_path, "youtube-vos", {"ant": late}, {"ant": late})
    contents = read_palette_images(
        vosboard.pack(prompts, masks, tmp_path / "out.zip", protocol="youtube-vos")
    )
    assert list(contents.values()) == late.tolist()


@pytest.mark.parametrize("protocol", ZIP_PREFIXES)
def test_check_finds_every_problem_without_the_truth(tmp_path, protocol):
    truth = TRUTH | {"cod": TRUTH["ant"], "doe": TRUTH["ant"]}
    prompts, masks = save_prompts_and_masks(
        tmp_path, protocol, truth, MASKS | {"cod": create_moving_boxes([7, 8])}
    )
    frame = downloads.get_frame_names(protocol, 3)[2]
    (masks / "ant" / f"{frame}.png").unlink()
    downloads.save_file(masks / "bee" / f"{frame}.png", MASKS["bee"][2, 1:])
    problems = {
        problem.code: problem.detail
        for problem in vosboard.check(prompts, masks, protocol=protocol)
    }
    assert list(problems) == ["missing_videos", "missing_frames", "wrong_size", "unknown_ids"]
    for detail, substring in zip(problems.values(), ["doe", frame, frame, "id 7"], strict=True):
        assert substring in detail
    with expect_error("missing_videos"):
        vosboard.pack(prompts, masks, tmp_path / "out.zip", protocol=protocol)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["masks", "prompts"]


def test_id_that_the_server_ignores_gets_a_note(tmp_path):
    prompts, masks = save_prompts_and_masks(
        tmp_path, "mose-v2", masks=MASKS | {"ant": create_moving_boxes([1, 2, 9])}
    )
    result = vosboard.check(prompts, masks, protocol="mose-v2")
    assert result == []
    assert "on ant: It has ids that the truth lacks" in result.notes[0]


def test_overlapping_objects_are_rejected(tmp_path):
    prompts, _ = save_prompts_and_masks(tmp_path, "mose-v2", {"ant": TRUTH["ant"]})
    for object_name in "12":
        for frame_index, labels in enumerate(TRUTH["ant"]):
            downloads.save_file(
                tmp_path / "per_object" / "ant" / object_name / f"{frame_index:05}.png", labels > 0
            )
    (out := tmp_path / "out.zip").write_text("previous content")
    with expect_error("overlapping_objects", match="frame 00000"):
        vosboard.pack(prompts, tmp_path / "per_object", out, protocol="mose-v2")
    assert out.read_text() == "previous content"


def test_the_zip_never_replaces_its_input(tmp_path):
    prompts, masks = save_prompts_and_masks(tmp_path, "mose")
    packed = vosboard.pack(prompts, masks, tmp_path / "out.zip", protocol="mose")
    with expect_error("output_is_input"):
        vosboard.pack(prompts, packed, packed, protocol="mose")


def test_label_images_are_packed_as_vots_results(tmp_path):
    prompts, vots_results = save_prompts_and_masks(tmp_path, "vots")
    for name, video in MASKS.items():
        for frame, labels in zip(downloads.get_frame_names("vots", len(video)), video, strict=True):
            downloads.save_file(tmp_path / "images" / name / f"{frame}.png", labels)
    with ZipFile(
        vosboard.pack(prompts, tmp_path / "images", tmp_path / "o.zip", protocol="vots")
    ) as archive:
        contents = {name: archive.read(name).decode() for name in archive.namelist()}
    assert contents == {
        path.relative_to(vots_results).as_posix(): path.read_text()
        for path in vots_results.rglob("*.txt")
    }


@pytest.mark.parametrize("protocol", ["davis-2017", "mose-v2", "youtube-vos", "lvos"])
def test_videos_yields_the_prompts(tmp_path, protocol):
    prompts, _ = save_prompts_and_masks(tmp_path, protocol)
    (video,) = vosboard.videos(prompts, protocol=protocol, sequences="ant", jobs=1)
    assert len(video.frames) == len(TRUTH["ant"])
    assert video.truth(video.frames[0]).tolist() == TRUTH["ant"][0].tolist()
    assert not video.truth(video.frames[1]).any()


def test_evaluator_accepts_sa_v_directory_names_as_ids(tmp_path):
    truth = downloads.save_download(tmp_path / "truth", "sa-v", {"ant": TRUTH["ant"]})
    evaluator = vosboard.Evaluator("sa-v", "j", truth=truth, jobs=1)
    for frame_index, labels in enumerate(TRUTH["ant"]):
        evaluator.update("ant", 4 * frame_index, estimate={"000": labels == 1, "001": labels == 9})
    assert evaluator.compute() == {"j": 0.5}
