"""Loaders on a download's root, split or zip, and on incomplete or invalid downloads."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import downloads
import saving
import vosboard
from assertions import expect_error
from saving import create_moving_boxes
from vosboard.datasets.loaders import mevis
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.workspace import Workspace

TRUTH = {"ant": create_moving_boxes([1, 2]), downloads.UNSEEN_VIDEO: create_moving_boxes([1])}
MASKS = {
    "ant": create_moving_boxes([1, 2], lag=1),
    downloads.UNSEEN_VIDEO: create_moving_boxes([1], lag=4),
}
METADATA = {
    "mose-v2": "meta_train.json",
    "lvos": "valid/valid_meta.json",
    "youtube-vos": "valid/meta.json",
    "mevis": "valid_u/meta_expressions.json",
}
PROTOCOLS = [*METADATA, "mose", "sa-v", "vots"]


def save_inputs(directory, protocol, truth=TRUTH, masks=MASKS):
    root = downloads.save_download(directory / "truth", protocol, truth)
    return root, downloads.save_masks(directory / "masks", protocol, masks)


def compute_j_by_object(root, masks, protocol, **options):
    rows = vosboard.score(root, masks, protocol=protocol, metrics="j", **options).rows("object")
    return {(row["sequence"], row["object"]): row["j"] for row in rows}


def edit_json(path, key, value):
    """Set a dotted key in a JSON file, or delete it with `...`."""
    content = node = json.loads(path.read_text())
    *parents, last_key = key.split(".")
    for parent in parents:
        node = node[parent]
    node[last_key] = value
    if value is ...:
        del node[last_key]
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_root_split_and_zip_give_equal_scores(tmp_path, protocol):
    root, masks = save_inputs(tmp_path, protocol)
    expected = compute_j_by_object(root, masks, protocol, split=downloads.SPLITS.get(protocol))
    assert len(expected) == 3
    parts = [*root.glob("[tv][ra][al]i*"), *root.glob("**/Annotations*")]
    for truth in root, *parts, saving.create_zip(root):
        assert compute_j_by_object(truth, masks, protocol) == expected
    assert compute_j_by_object(root, saving.create_zip(masks), protocol) == expected
    assert len(compute_j_by_object(root, masks, protocol, sequences="ant")) == 2


@pytest.mark.parametrize("protocol", [*METADATA, "sa-v", "vots"])
def test_recognized_download_requires_protocol(tmp_path, protocol):
    root, masks = save_inputs(tmp_path, protocol)
    downloads.save_file(root / "valid/JPEGImages/ant/00000.jpg", b"")
    for truth in root, saving.create_zip(root):
        with expect_error("protocol_required", option=f"argument.protocol={protocol}"):
            vosboard.score(truth, masks)


def test_multiple_splits_require_split_option(tmp_path):
    root, masks = save_inputs(tmp_path, "mose-v2")
    shutil.copytree(root / "train", root / "valid")
    shutil.copy(root / "meta_train.json", root / "meta_valid.json")
    edit_json(root / "meta_valid.json", "videos.ant", ...)
    with expect_error("ambiguous_split", match="split='train'.*split='valid'"):
        compute_j_by_object(root, masks, "mose-v2")
    with expect_error("unknown_split", match="'test'"):
        compute_j_by_object(root, masks, "mose-v2", split="test")
    counts = [
        len(compute_j_by_object(root, masks, "mose-v2", split=split))
        for split in ("train", "val", "valid")
    ]
    assert counts == [3, 1, 1]


@pytest.mark.parametrize("protocol", [*METADATA, "mose", "sa-v", "vost", "ref-davis"])
def test_missing_frame_or_sequence_is_error(tmp_path, protocol):
    root, masks = save_inputs(tmp_path, protocol)
    frame = downloads.get_frame_names(protocol, 3)[2]
    max(masks.glob(f"**/ant/**/{frame}.png")).unlink()
    with expect_error("missing_frames", match=f"ant .*{frame}"):
        compute_j_by_object(root, masks, protocol)
    shutil.rmtree(max(masks.glob("**/ant")))
    with expect_error("missing_videos", match="1 of the 2 .*: ant"):
        compute_j_by_object(root, masks, protocol)


@pytest.mark.parametrize(("protocol", "object_directory"), [("sa-v", "001"), ("mevis", "1")])
def test_extra_object_directory_is_ignored_and_missing_one_is_error(
    tmp_path, protocol, object_directory
):
    root, masks = save_inputs(tmp_path, protocol)
    expected = compute_j_by_object(root, masks, protocol)
    downloads.save_file(masks / "ant/7/00004.png", "not an image")
    assert compute_j_by_object(root, masks, protocol) == expected
    shutil.rmtree(masks / "ant" / object_directory)
    with expect_error("missing_objects_or_expressions", match=r"ant .* 1\b"):
        compute_j_by_object(root, masks, protocol)


@pytest.mark.parametrize(
    ("protocol", "key", "value"),
    [
        ("mose-v2", "videos", ...),
        ("mose-v2", "videos.ant.objects", ...),
        ("mose-v2", "videos.ant.objects", "1, 2"),
        ("mose-v2", "videos.ant.length", 9),
        ("lvos", "videos.ant.objects.1.frame_range", ...),
        ("lvos", "videos.ant.objects.1.frame_range.start", "first"),
        ("lvos", "videos.ant.objects.1.frame_range.end", 10**12),
        ("youtube-vos", "videos.ant.objects.2.category", ...),
        ("youtube-vos", "videos.ant.objects.2.frames", []),
        ("mevis", "videos.ant.frames", ...),
        ("mevis", "videos.ant.expressions.0.anno_id", ...),
        ("mevis", "videos.ant.expressions.0.anno_id", [77]),
    ],
)
def test_invalid_metadata_error_names_file_and_key(tmp_path, protocol, key, value):
    root, masks = save_inputs(tmp_path, protocol)
    edit_json(path := root / METADATA[protocol], key, value)
    with expect_error("invalid_metadata", match=f"{re.escape(str(path))}.*{re.escape(key)}"):
        compute_j_by_object(root, masks, protocol)


@pytest.mark.parametrize("protocol", METADATA)
def test_truncated_or_missing_metadata_is_error(tmp_path, protocol):
    root, masks = save_inputs(tmp_path, protocol)
    path = root / METADATA[protocol]
    path.write_text(path.read_text()[:40])
    with expect_error("invalid_metadata", match=path.name):
        compute_j_by_object(root, masks, protocol)
    if protocol in ("lvos", "mevis"):
        path.unlink()
        with expect_error("missing_metadata", match=path.name):
            compute_j_by_object(root, masks, protocol)


def test_listed_frame_without_true_mask_is_error(tmp_path):
    root, masks = save_inputs(tmp_path, "lvos")
    (root / "valid/Annotations/ant/00000011.png").unlink()
    with expect_error("missing_truth", match=r"00000011.*valid_meta\.json"):
        compute_j_by_object(root, masks, "lvos")


def test_lvos_weights_groups_equally_and_divides_by_frame_nums(tmp_path):
    root, masks = save_inputs(tmp_path, "lvos")
    edit_json(root / METADATA["lvos"], "videos.ant.objects.2.frame_range.frame_nums", "10")
    scores = vosboard.score(root, masks, protocol="lvos")
    j_seen = (7 / 9 + 7 / 9 * 4 / 8) / 2
    actual = [scores["masks"][key] for key in ("j_seen", "j_unseen", "j")]
    assert actual == pytest.approx([j_seen, 1 / 3, (j_seen + 1 / 3) / 2])
    assert len(scores.rows("frame")) == 3 * 4


def test_youtube_vos_without_categories_has_no_g():
    scores = vosboard.score_arrays(TRUTH["ant"], MASKS["ant"], protocol="youtube-vos")["estimate"]
    assert (scores["g"], scores["j"]) == (None, pytest.approx(7 / 9))


def test_vost_scores_late_object_only_below_first_frame_max_id():
    truth = create_moving_boxes([1, 3, 2, 4])
    truth[:3] = create_moving_boxes([1, 3], length=3)
    rows = vosboard.score_arrays(truth, create_moving_boxes([1, 3]), protocol="vost").rows("object")
    assert {row["object"]: row["j"] for row in rows} == {1: 1, 2: 0.5, 3: 1}


def test_sa_v_scores_255_as_object_in_label_images():
    truth, estimate = create_moving_boxes([1, 255]), create_moving_boxes([1, 255, 3], lag=1)
    truth[0] = create_moving_boxes([1, 255, 3])[0]
    rows = vosboard.score_arrays(truth, estimate, protocol="sa-v").rows("object")
    assert {row["object"]: row["j"] for row in rows} == pytest.approx({1: 7 / 9, 255: 7 / 9})


def test_plain_matched_matches_late_objects_with_any_ids():
    truth, estimate = create_moving_boxes([1, 2]), create_moving_boxes([90, 31], lag=1)
    truth[:2] = create_moving_boxes([1], length=2)
    rows = vosboard.score_arrays(truth, estimate, protocol="plain-matched").rows("object")
    assert [row["j"] for row in rows] == pytest.approx([7 / 9, 7 / 9])


def test_mevis_truth_is_union_of_objects_and_nonzero_is_foreground(tmp_path):
    root, masks = save_inputs(tmp_path, "mevis")
    for key, ids in ("0", ["ant-1", "ant-2"]), ("1", []):
        edit_json(root / METADATA["mevis"], f"videos.ant.expressions.{key}.anno_id", ids)
    for frame_index, labels in enumerate(TRUTH["ant"]):
        gray_levels = (labels > 0) * (1 + 5 * np.arange(labels.shape[1])).clip(1, 255)
        Image.fromarray(gray_levels.astype(np.uint8)).save(masks / f"ant/0/{frame_index:05}.png")
    actual = compute_j_by_object(root, masks, "mevis")
    assert (actual["ant", 0], actual["ant", 1]) == (1, 0)


@pytest.mark.parametrize("window", [16, 97, 1000])
def test_mask_dict_index_is_independent_of_window_size(tmp_path, monkeypatch, window):
    root, masks = save_inputs(tmp_path, "mevis")
    expected, path = compute_j_by_object(root, masks, "mevis"), root / "valid_u/mask_dict.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), newline="\r\n")
    monkeypatch.setattr(mevis, "_WINDOW_BYTES", window)
    assert compute_j_by_object(root, masks, "mevis") == expected
    path.write_bytes(path.read_bytes()[:-30])
    with expect_error("invalid_metadata", match=f"'{downloads.UNSEEN_VIDEO}-1'"):
        compute_j_by_object(root, masks, "mevis")


def test_zip_finds_metadata_beside_split_directory(tmp_path):
    root, masks = save_inputs(tmp_path, "mose-v2")
    edit_json(root / METADATA["mose-v2"], "videos.ant.objects", [1])
    assert len(compute_j_by_object(saving.create_zip(root), masks, "mose-v2")) == 2


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("protocol", [*METADATA, "mose", "davis-2017", "vots"])
def test_prompts_only_download_has_placeholders_but_no_truths(tmp_path, protocol, is_zipped):
    root = downloads.save_download(tmp_path / "truth", protocol, TRUTH, prompts_only=True)
    overrides = DatasetOverrides(protocol, sequences=["ant"])
    path = saving.create_zip(root) if is_zipped else root
    dataset = resolve_dataset(Workspace.open(tmp_path), path, overrides)
    (truth,) = dataset.known_truths
    assert truth.is_placeholder
    assert (len(truth.frames), *truth.shape) == TRUTH["ant"].shape
    assert dataset.excluded_sequences == {downloads.UNSEEN_VIDEO}
    with expect_error("prompts_only"):
        len(dataset.truths)
