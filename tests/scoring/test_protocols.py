"""Which objects, frames and pixels each protocol scores."""

import json

import numpy as np
import pytest

import oracles
import saving
import vosboard
from assertions import expect_error
from saving import create_moving_boxes, save_frames


def get_object_scores(scores, metric="j"):
    return {row["object"]: row[metric] for row in scores.rows("object")}


def get_scored_frames(scores, object_id):
    return [int(row["frame"]) for row in scores.rows("frame") if row["object"] == object_id]


@pytest.mark.parametrize(
    ("protocol", "frames"),
    [
        ("plain", range(6)),
        ("segtrack", range(6)),
        ("segtrack-v2", range(6)),
        ("davis-2016", range(1, 5)),
        ("davis-2017", range(1, 5)),
        ("davis-2017-unsupervised", range(6)),
        ("sa-v", range(1, 5)),
        ("vost", range(1, 5)),
        ("youtube-vos", range(1, 6)),
        ("plain-matched", range(6)),
        ("mose", range(1, 5)),
    ],
)
def test_protocol_selects_frames(protocol, frames):
    scores = vosboard.score_arrays(
        create_moving_boxes(), create_moving_boxes(lag=1), protocol=protocol
    )
    assert get_scored_frames(scores, 1) == list(frames)
    assert scores["estimate"]["j"] == pytest.approx(7 / 9)


def test_late_object_is_scored_from_its_start_or_rejected():
    truth = create_moving_boxes([1, 2])
    truth[:2] = create_moving_boxes([1], length=2)
    for protocol, frames in (
        ("plain", [2, 3, 4, 5]),
        ("youtube-vos", [3, 4, 5]),
        ("sa-v", [2, 3, 4]),
    ):
        assert (
            get_scored_frames(vosboard.score_arrays(truth, truth, protocol=protocol), 2) == frames
        )
    with expect_error("late_object", match="object 2 .* 00002", option="argument.protocol=plain"):
        vosboard.score_arrays(truth, truth, protocol="davis-2017")


def test_false_positive_pixel_lowers_j_of_an_absent_object():
    truth = create_moving_boxes()
    truth[1:3] = 0
    clean = create_moving_boxes(lag=4) * truth.any(axis=(1, 2), keepdims=True)
    noisy = clean.copy()
    noisy[1, -1, -1] = 1
    clean_scores, noisy_scores = (
        vosboard.score_arrays(truth, estimate, protocol="davis-2017")["estimate"]
        for estimate in (clean, noisy)
    )
    assert clean_scores["j"] == pytest.approx((2 + 2 / 3) / 4)
    assert noisy_scores["j"] == pytest.approx((1 + 2 / 3) / 4)
    assert clean_scores["j_volume"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("protocol", "expected"), [("plain", 1), ("davis-2017-unsupervised", 1), ("davis-2017", 0.5)]
)
def test_void_pixels_follow_the_protocol(protocol, expected):
    scores = vosboard.score_arrays(
        create_moving_boxes([1, 255]), create_moving_boxes([1, 1]), protocol=protocol
    )
    assert get_object_scores(scores) == {1: expected}


def test_255_is_an_id_in_16_bits():
    truth = create_moving_boxes([1, 255]).astype(np.uint16)
    assert get_object_scores(vosboard.score_arrays(truth, truth)) == {1: 1, 255: 1}


def test_truth_as_estimate_scores_1_with_a_note():
    truth = create_moving_boxes([1, 2, 255])
    scores = vosboard.score_arrays(truth, truth, protocol="davis-2017")
    assert scores["estimate"]["jf"] == 1
    assert "identical to the truth" in next(scores.notes())


def test_unknown_ids_are_rejected_or_dropped():
    truth, estimate = create_moving_boxes([1, 2]), create_moving_boxes([1, 2, 9])
    with expect_error("unknown_ids", match=r"id 9, .* 1, 2"):
        vosboard.score_arrays(truth, estimate, protocol="davis-2017")
    assert get_object_scores(vosboard.score_arrays(truth, estimate, protocol="vost")) == {
        1: 1,
        2: 1,
    }


def test_j_last_is_the_last_quarter_and_only_for_vost():
    truth = create_moving_boxes(length=12)
    estimate = truth.copy()
    estimate[9:] = 0  # scored frames 8 and 9 of 10; the last quarter starts at 7
    assert vosboard.score_arrays(truth, estimate, protocol="vost")["estimate"]["j_last"] == 1 / 3
    assert "j_last" not in vosboard.score_arrays(truth, estimate)["estimate"]


def test_permuted_ids_score_as_the_protocol_says_with_a_note():
    truth, swapped = create_moving_boxes([1, 2, 3]), create_moving_boxes([2, 1, 3])
    scores = vosboard.score_arrays(truth, swapped, protocol="davis-2017")
    assert get_object_scores(scores) == {1: 0, 2: 0, 3: 1}
    assert "would give far more" in next(scores.notes())
    assert not list(vosboard.score_arrays(truth, create_moving_boxes([1, 2, 3], lag=9)).notes())


@pytest.mark.parametrize("metrics", ["j,f", None])
def test_matching_gives_each_object_its_best_proposal(metrics):
    truth, estimate = create_moving_boxes([1, 2, 0, 0]), create_moving_boxes([17, 4, 1, 2], lag=1)
    scores = vosboard.score_arrays(
        truth, estimate, protocol="davis-2017-unsupervised", metrics=metrics
    )
    same_id_scores = vosboard.score_arrays(
        truth, create_moving_boxes([1, 2], lag=1), metrics=metrics
    )
    assert scores.rows("frame") == same_id_scores.rows("frame")
    assert [item.proposal for item in scores.methods[0].sequences[0].objects] == [17, 4]


def test_matching_accepts_too_few_proposals_and_rejects_too_many():
    options = {"protocol": "davis-2017-unsupervised"}
    truth = create_moving_boxes([1, 2])
    assert get_object_scores(
        vosboard.score_arrays(truth, create_moving_boxes([0, 1]), **options)
    ) == {
        1: 0,
        2: 1,
    }
    assert get_object_scores(vosboard.score_arrays(truth, 0 * truth, **options)) == {1: 0, 2: 0}
    with expect_error("too_many_proposals", match=r"(?s)id 21.*1 to 20"):
        vosboard.score_arrays(truth, create_moving_boxes([1, 21]), **options)


def test_sa_v_objects_overlap_and_have_separate_frames(tmp_path):
    box, empty = create_moving_boxes(), 0 * create_moving_boxes()
    late = np.concatenate([empty[:3], box[3:]])
    early = np.concatenate([empty[:2], box[2:]])
    for name, second_object in (("truth", late), ("method", early)):
        save_frames(tmp_path / name / "clip" / "000", box[:4], "0/255", names=[0, 4, 8, 12])
        save_frames(tmp_path / name / "clip" / "001", second_object, "0/255", names=range(0, 24, 4))
        save_frames(tmp_path / name / "clip" / "002", empty, "0/255", names=range(0, 24, 4))
    scores = vosboard.score(tmp_path / "truth", tmp_path / "method", protocol="sa-v")
    assert (get_scored_frames(scores, 0), get_scored_frames(scores, 1)) == ([4, 8], [8, 12, 16])
    assert get_object_scores(scores) == {0: 1, 1: 2 / 3}


@pytest.mark.parametrize("protocol", ["plain", "davis-2017", "youtube-vos", "segtrack"])
def test_truth_with_only_prompts_is_rejected(tmp_path, protocol):
    truth = save_frames(tmp_path / "truth", create_moving_boxes()[:1])
    with expect_error("prompts_only"):
        vosboard.score(
            truth, save_frames(tmp_path / "method", create_moving_boxes()), protocol=protocol
        )


def test_custom_protocol_file_is_applied(tmp_path):
    (tmp_path / "custom.yaml").write_text("skip_last: yes\nobjects: foreground\n")
    scores = vosboard.score_arrays(
        create_moving_boxes([1, 2]),
        create_moving_boxes([2, 1]),
        protocol=str(tmp_path / "custom.yaml"),
    )
    assert (get_scored_frames(scores, 1), get_object_scores(scores)) == ([0, 1, 2, 3, 4], {1: 1})


def test_decay_is_correct_beyond_255_frames():
    truth = create_moving_boxes(length=401)
    estimate = truth.copy()
    estimate[351:] = 0  # half of the last bin, which is frames 300 to 400
    assert vosboard.score_arrays(truth, estimate)["estimate"]["j_decay"] == pytest.approx(50 / 101)


@pytest.mark.parametrize("seed", range(4))
def test_every_frame_metric_equals_its_oracle(seed):
    rng = np.random.default_rng(seed)
    truth, estimate = np.zeros((2, 20, 15, 66), np.uint8)
    for labels in (*truth, *estimate):
        for object_id in (1, 2):
            labels[oracles.create_random_mask(rng, labels.shape)] = object_id
    truth[0, 0, :2] = estimate[0, 0, :2] = 1, 2
    rows = vosboard.score_arrays(truth, estimate, jobs=1 + seed % 2).table("frame")
    for object_id, object_rows in rows.groupby("object"):
        pairs = list(zip(truth == object_id, estimate == object_id, strict=True))
        assert object_rows["j"].tolist() == [oracles.jaccard(*pair) for pair in pairs]
        assert object_rows["f"].tolist() == [oracles.boundary_f(*pair) for pair in pairs]
        assert object_rows["dp"].tolist() == [
            oracles.misclassification_penalty(*pair) for pair in pairs
        ]
        motion = oracles.compute_motion_penalties(truth == object_id, estimate == object_id)
        np.testing.assert_allclose(object_rows["dm"], motion, atol=1e-9)
        missed = [float(not mask.any()) if true_mask.any() else np.nan for true_mask, mask in pairs]
        np.testing.assert_equal(object_rows["missed"].tolist(), missed)


def test_three_hundred_objects_equal_the_oracles():
    rng = np.random.default_rng(0)
    truth = rng.permutation(300).reshape(15, 20).repeat(5, 0).repeat(7, 1) + 1
    estimate = np.roll(truth, (2, 3), (0, 1))
    scores_by_id = vosboard.score_frame(truth, estimate)
    assert list(scores_by_id) == list(range(1, 301))
    for object_id, scores in scores_by_id.items():
        pair = truth == object_id, estimate == object_id
        assert scores == {"j": oracles.jaccard(*pair), "f": oracles.boundary_f(*pair)}


def test_davis_directory_needs_a_protocol_and_accepts_a_split(tmp_path):
    videos = dict.fromkeys(["bear", "camel"], create_moving_boxes())
    saving.save_videos(tmp_path / "DAVIS" / "Annotations" / "480p", videos)
    for year, text in (("2016", "/JPEGImages/480p/bear/00000.jpg /x\r\n"), ("2017", "camel\n\n")):
        (tmp_path / "DAVIS" / "ImageSets" / year).mkdir(parents=True)
        (tmp_path / "DAVIS" / "ImageSets" / year / "val.txt").write_text(text)
    method = saving.save_videos(tmp_path / "method", videos)
    for truth in (
        tmp_path / "DAVIS",
        tmp_path / "DAVIS/Annotations/480p",
        saving.create_zip(tmp_path / "DAVIS"),
    ):
        with expect_error("protocol_required", match="DAVIS"):
            vosboard.score(truth, method)
        for protocol, name in (("davis-2016", "bear"), ("davis-2017", "camel")):
            rows = vosboard.score(truth, method, protocol=protocol, split="val").rows("sequence")
            assert [row["sequence"] for row in rows] == [name]


def test_tracks_without_ids_must_be_in_the_order_of_the_truth(tmp_path):
    truth = saving.save_vis(tmp_path / "truth", {"clip": create_moving_boxes([1, 2])})

    def score_tracks(object_ids, **options):
        annotations = saving.create_vis_annotations(
            {"clip": create_moving_boxes(object_ids, lag=1)}
        )
        (tmp_path / "results.json").write_text(json.dumps(annotations))
        return vosboard.score(truth, tmp_path / "results.json", **options)["results"]["j"]

    assert score_tracks([1, 2]) == pytest.approx(7 / 9)
    with expect_error("objects_without_ids"):
        score_tracks([2, 1])
    assert score_tracks([2, 1], protocol="plain-matched") == pytest.approx(7 / 9)
    assert score_tracks([2, 1], reading={"values": "ids"}) == 0
