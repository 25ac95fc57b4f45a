"""`Evaluator`, `score_arrays` and `score_frame` agree with each other and with files."""

import pickle

import numpy as np
import pytest
from PIL import Image

import oracles
import vosboard
from assertions import expect_error
from vosboard import Evaluator, Metric
from vosboard.datasets.loaders import get_loader
from vosboard.workspace.workspace import Workspace

METRICS = ["jf", "j", "f", "j_recall", "j_decay", "pixel_error", "dp", "dm"]
WORKSPACE = Workspace.open(None, ".")
PROTOCOLS = [
    name
    for name in WORKSPACE.list_configs("protocols")
    if not get_loader(WORKSPACE.load_protocol(name).loader).requires_metadata
]
ONES = np.ones((4, 6), np.uint8)


def create_random_video(rng, object_count=3, frame_count=7, has_void=False):
    """Return boxes that move and sometimes vanish. All are visible in the first frame."""
    video = np.zeros((frame_count, 24, 40), np.uint8)
    for frame_index, frame in enumerate(video):
        for object_id in range(1, object_count + 1):
            top, left = rng.integers(12), 12 * (object_id - 1) + rng.integers(4)
            is_visible = frame_index == 0 or rng.random() < 0.8
            frame[top : top + 9, left : left + 8] = object_id if is_visible else 0
        frame[-2:, :9] = 255 if has_void else 0
    return video


def create_two_boxes(shift=0):
    """Return a frame whose objects score J = 8/12 and 18/22 when they are shifted by 2."""
    frame = np.zeros((40, 60), np.int64)
    frame[5:15, 5 + shift : 15 + shift], frame[22:32, 30 + shift : 50 + shift] = 1, 2
    return frame


def save_videos(videos, directory):
    for name, video in videos.items():
        (directory / name).mkdir(parents=True)
        for number, frame in enumerate(video):
            image = Image.fromarray(frame)
            image.putpalette(np.repeat(np.arange(256), 3).tolist())
            image.save(directory / name / f"{number:05d}.png")
    return directory


def to_planes(labels, ids=(1, 2, 3)):
    return np.stack([labels == object_id for object_id in ids], -3)


def get_j_by_object(scores):
    return {row["object"]: row["j"] for row in scores.rows("object")}


def compute_j(truth, estimate, logits=False, ids=None, **options):
    evaluator = Evaluator(metrics="j", **options)
    evaluator.update("v", 0, truth, estimate, logits, ids)
    return evaluator.compute()["j"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shuffled_sharded_and_repeated_frames_give_scores_of_files(protocol, tmp_path):
    rng = np.random.default_rng(len(protocol))
    truths = {"a": create_random_video(rng, has_void=True), "b": create_random_video(rng, 2, 5)}
    estimates = {"a": create_random_video(rng), "b": create_random_video(rng, 2, 5)}
    truth = save_videos(truths, tmp_path / "truth")
    masks = save_videos(estimates, tmp_path / "estimate")
    expected = vosboard.score(truth, masks, protocol=protocol, metrics=METRICS, jobs=1)

    frames = [(name, number) for name, video in truths.items() for number in range(len(video))]
    in_memory = [Evaluator(protocol, METRICS) for _ in range(2)]
    on_disk = [Evaluator(protocol, METRICS, truth=truth, jobs=1) for _ in range(2)]
    for index in rng.permutation([*range(len(frames)), 3, 3, 8]):
        (name, number), rank = frames[index], rng.integers(2)
        in_memory[rank].update(name, number, truths[name][number], estimates[name][number])
        on_disk[rank].update(name, number, estimate=estimates[name][number])
    results = [vosboard.score_arrays(truths, estimates, protocol=protocol, metrics=METRICS)]
    for first, second in in_memory, on_disk:
        first.merge(first, pickle.loads(pickle.dumps(second)))
        results.append(first.scores())
    for scores in results:
        for level in "method", "object", "frame":
            assert scores.rows(level) == expected.rows(level)


CONVERTERS = {
    "int64": lambda labels: labels.astype(np.int64),
    "integral floats": lambda labels: labels.astype(np.float16),
    "channel axis": lambda labels: labels[None],
    "lists": lambda labels: labels.tolist(),
    "strided view": np.asfortranarray,
    "mapping": lambda labels: {key: labels == key for key in np.unique(labels) if key},
    "planes": to_planes,
    "list of planes": lambda labels: list(to_planes(labels)),
    "planes of 255": lambda labels: to_planes(labels) * np.uint8(255),
    "planes with channel axis": lambda labels: to_planes(labels)[:, None],
    "probabilities": lambda labels: to_planes(labels) * 0.6 + 0.2,
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_every_input_form_gives_same_scores(convert):
    rng = np.random.default_rng(0)
    truth, estimate = create_random_video(rng), create_random_video(rng)
    expected = {
        object_id: np.mean(
            list(map(oracles.jaccard, truth == object_id, estimate == object_id, strict=True))
        )
        for object_id in (1, 2, 3)
    }
    for videos in (map(convert, truth), estimate), (truth, map(convert, estimate)):
        evaluator = Evaluator(metrics="j")
        for number, frames in enumerate(zip(*videos, strict=True)):
            evaluator.update("v", np.int64(number), *frames, ids=np.array([1, 2, 3]))
        assert get_j_by_object(evaluator.scores()) == pytest.approx(expected)


def test_batches_equal_single_frames():
    rng = np.random.default_rng(1)
    truth, estimate = create_random_video(rng), create_random_video(rng)
    logits, frames = to_planes(estimate) * 20.0 - 9, np.arange(len(truth))
    expected = vosboard.score_arrays(truth, estimate, metrics="jf,j,f")["estimate"]
    scores = vosboard.score_arrays(truth, logits, logits=True, metrics="jf,j,f")
    assert scores["estimate"] == expected
    for video, batch, ids in [
        ("v", logits, [1, 2, 3]),
        (["v"] * len(truth), logits[:, ::-1], [[3, 2, 1]] * len(truth)),
        ("v", {object_id: logits[:, object_id - 1] for object_id in (1, 2, 3)}, None),
    ]:
        evaluator = Evaluator()
        evaluator.update(video, frames, truth, batch, logits=True, ids=ids)
        assert evaluator.compute() == expected


def test_ids_are_never_inferred_from_truth():
    box = create_random_video(np.random.default_rng(2), 1, 1)
    assert vosboard.score_frame(box[0], 2 * box[0], "J") == {1: {"j": 0}, 2: {"j": 0}}
    with expect_error("unknown_ids", match="id 2"):
        vosboard.score_arrays(box, 2 * box)
    assert vosboard.score_frame(box[0], box[0] > 0, "J&F") == {1: {"jf": 1}}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_role_of_255_depends_on_ids_of_all_frames(order):
    def stream_frames(truth, estimate, dtype=int, **options):
        evaluators = [Evaluator(metrics="j", **options) for _ in order]
        for number in order:
            evaluators[number].update(
                "v", number, np.array([truth[number]], dtype), [estimate[number]]
            )
        evaluators[order[0]].merge(evaluators[order[1]])
        return get_j_by_object(evaluators[order[0]].scores())

    assert stream_frames([[1, 0], [255, 0]], [[1, 0], [1, 0]]) == {1: 1}
    assert stream_frames([[255, 0], [255, 0]], [[255, 0], [1, 1]]) == {1: 0.75}
    assert stream_frames([[1, 0], [255, 0]], [[1, 0], [0, 0]], void=None) == {1: 1, 255: 0}
    assert stream_frames([[1, 0], [255, 0]], [[1, 0], [0, 0]], np.uint16) == {1: 1, 255: 0}
    assert stream_frames([[300, 0], [255, 300]], [[300, 0], [0, 300]]) == {255: 0, 300: 1}
    assert stream_frames([[1, -100], [1, 0]], [[1, 1], [1, 1]], void=-100) == {1: 0.75}
    for other_id in 100, 254, 300:
        with expect_error("ambiguous_values", match="void=255"):
            stream_frames([[other_id, 0], [255, 0]], [[1, 0], [1, 0]])


def test_ids_may_start_at_0_if_both_sides_name_them():
    evaluator, mask = Evaluator(metrics="j"), np.array([[True, False]])
    evaluator.update("v", 0, {0: mask, 1: ~mask}, {0: mask, 1: mask})
    evaluator.update("v", 1, {}, {})
    assert list(get_j_by_object(evaluator.scores()).items()) == [(0, 1), (1, 0.5)]


def test_only_scored_frames_need_an_estimate():
    truth = create_random_video(np.random.default_rng(3), frame_count=4)
    evaluator = Evaluator("davis-2017")
    for number, estimate in enumerate([None, truth[1], None, None]):
        evaluator.update("v", number, truth[number], estimate)
    with expect_error("missing_frames", match="00002"):
        evaluator.compute()
    evaluator.update("v", 2, truth[2], truth[2])
    assert evaluator.compute() == {"jf": 1, "j": 1, "f": 1}
    evaluator.reset()
    with expect_error("nothing_to_score"):
        evaluator.compute()


def test_truth_on_disk_requires_every_video_and_its_frame_numbers(tmp_path):
    video = create_random_video(np.random.default_rng(4))
    evaluator = Evaluator(truth=save_videos({"a": video, "b": video}, tmp_path), jobs=1)
    evaluator.update("a", range(6), estimate=video[:6])
    with expect_error("missing_frames", match="00006") as raised:
        evaluator.compute()
    codes = [problem.code for problem in raised.value.problems]
    assert codes == ["missing_frames", "missing_videos"]
    with expect_error("unknown_frame", match="0 to 6"):
        evaluator.update("a", 7, estimate=video[0])


@pytest.mark.parametrize(
    ("arguments", "code", "pattern"),
    [
        ((0, ONES, ONES * -3.5), "invalid_values", "logits=True"),
        ((0, ONES, ONES * np.nan, True), "invalid_values", "NaN"),
        ((0, ONES, np.full((4, 6), 2**32 + 1)), "invalid_values", "65,535"),
        ((0, ONES, ONES * np.linspace(0, 2, 6)), "invalid_values", "0 to 2"),
        ((0, ONES, ONES * np.linspace(0.01, 0.99, 6), True), "invalid_values", "logits=True"),
        ((0, ONES, ONES[:, :5]), "wrong_size", "5x4.*6x4"),
        ((0, ONES, np.stack([ONES, ONES])), "missing_ids", "`ids`"),
        ((0, ONES, np.stack([ONES, ONES]), False, [1, 2, 3]), "invalid_shape", "2 planes of 6x4"),
        ((0, ONES, np.stack([ONES, ONES]), False, [0, 1]), "invalid_id", "object 0"),
        ((0, ONES, np.stack([ONES, ONES]), False, [1, 1]), "duplicate_ids", r"\[1, 1\]"),
        ((0, ONES, np.ones((2, 2, 4, 6))), "invalid_shape", r"\(2, 2, 4, 6\)"),
        (([0, 1, 2], [ONES, ONES], [ONES, ONES]), "invalid_shape", "3.*`truth`.*2"),
        ((0, ONES, np.arange(200, 224).reshape(4, 6)), "soft_masks", "255"),
        ((0, ONES, np.arange(5000).reshape(50, 100)), "limit_exceeded", "4,999"),
        ((0, ONES, {"cat": ONES}), "invalid_id", "'cat'"),
        ((0, ONES, "mask.png"), "invalid_values", None),
        ((0.5, ONES, ONES), "invalid_argument", r"0\.5"),
    ],
)
def test_invalid_update_raises_specific_error(arguments, code, pattern):
    with expect_error(code, match=pattern):
        Evaluator().update("v", *arguments)


def test_update_with_other_objects_is_not_a_repeat():
    evaluator = Evaluator()
    evaluator.update("v", 0, {1: ONES}, {1: ONES})
    with expect_error("conflicting_update"):
        evaluator.update("v", 0, {2: ONES}, {2: ONES})


def test_merge_requires_evaluators_with_same_settings():
    with expect_error("incompatible_evaluators"):
        Evaluator("plain").merge(Evaluator("davis-2017"))
    with expect_error("invalid_argument", match=r"merge\(\*gathered\)"):
        Evaluator().merge([Evaluator()])


def test_unknown_keyword_is_rejected():
    with pytest.raises(TypeError, match="treshold"):
        Evaluator(treshold=0.3)


def test_evaluator_retains_no_mask():
    evaluator, noise = Evaluator(), np.random.default_rng(5).random((2, 200, 200)) < 0.5
    initial_size = len(pickle.dumps(evaluator))
    for frame in range(20):
        evaluator.update("v", frame, *noise)
    assert len(pickle.dumps(evaluator)) - initial_size < 3000


def test_arrays_need_no_data_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("VOSBOARD_DATA", str(tmp_path / "absent"))
    assert vosboard.score_arrays([ONES], [ONES], metrics="J")["estimate"] == {"j": 1}
    assert compute_j(ONES, ONES) == 1


def test_reading_options_apply_to_arrays():
    truth = create_random_video(np.random.default_rng(6), 1)
    for estimate, reading in [
        (truth.transpose(1, 2, 0), {}),
        (truth[1:], {"frame_offset": 1}),
        (truth.repeat(2, 1).repeat(2, 2), {"resize": "nearest"}),
        (truth * 7, {"values": "nonzero"}),
        (truth * 100, {"values": "soft", "threshold": 0.3}),
        (np.where(truth, 200, 20).astype(np.int64), {"values": "soft"}),
        (truth * 0.4, {"threshold": 0.3}),
    ]:
        scores = vosboard.score_arrays(truth, estimate, protocol="davis-2017", reading=reading)
        assert scores["estimate"]["j"] == 1


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.9])
def test_logits_flag_does_not_affect_ids_and_booleans(threshold):
    labels = create_two_boxes(2)
    planes = to_planes(labels, (1, 2))
    for estimate in labels, planes, np.where(planes, 9, -9):
        score = compute_j(create_two_boxes(), estimate, True, [1, 2], threshold=threshold)
        assert score == pytest.approx((8 / 12 + 18 / 22) / 2)


def test_explicit_void_applies_to_every_input_form():
    is_void, estimate = np.arange(60) < 7, create_two_boxes(2)
    expected = pytest.approx((8 / 10 + 18 / 22) / 2)
    truth = np.where(is_void, 9, create_two_boxes())
    assert compute_j(truth, estimate, void=np.int64(9)) == expected
    planes = np.where(is_void, -100, to_planes(create_two_boxes(), (1, 2)))
    assert compute_j(planes, estimate, ids=[1, 2], void=-100) == expected
    scores = vosboard.score_arrays(truth, estimate, truth_reading={"void": 9})
    assert scores["estimate"]["j"] == expected
    with expect_error("invalid_argument", match="'ignore'"):
        Evaluator(void="ignore")


def test_explicit_void_applies_to_truth_on_disk(tmp_path):
    truth = np.where(np.arange(60) < 7, 9, create_two_boxes()).astype(np.uint8)
    directory = save_videos({"v": [truth] * 2}, tmp_path)
    evaluator = Evaluator(metrics="j", truth=directory, void=9, jobs=1)
    evaluator.update("v", [0, 1], estimate=[create_two_boxes(2)] * 2)
    assert evaluator.compute()["j"] == pytest.approx((8 / 10 + 18 / 22) / 2)


def test_label_image_with_channel_axis_keeps_its_id():
    truth = np.where(create_two_boxes() == 2, 2, 0)
    with expect_error("unknown_ids", match="id 1") as raised:
        compute_j(truth[None], (truth > 0)[None], ids=[1])
    assert "--" not in str(raised.value)


def test_truth_and_estimate_number_their_planes_separately():
    truth, estimate = (to_planes(create_two_boxes(shift), (1, 2)) for shift in (0, 2))
    scores = vosboard.score_arrays([truth], [estimate[[1, 0, 0]]], protocol="plain-matched")
    assert scores["estimate"]["j"] == pytest.approx((8 / 12 + 18 / 22) / 2)
    assert vosboard.score_frame(list(truth), estimate[0], "j") == {1: {"j": 8 / 12}, 2: {"j": 0}}


def test_reading_option_is_applied_or_rejected():
    truth, logits = create_two_boxes() == 1, np.where(create_two_boxes(2) == 1, 0.2, -0.2)
    scores = vosboard.score_arrays(truth, logits, reading={"values": "logits"})
    assert scores["estimate"]["j"] == pytest.approx(8 / 12)
    with expect_error("unsupported_option", match="background"):
        vosboard.score_arrays(truth, truth, reading={"background": 1})


def test_score_frame_requires_id_of_unnamed_mask():
    truth, mask = create_two_boxes() == 1, create_two_boxes(2) == 1
    for true_id, estimate in (1, mask * np.uint8(255)), (3, mask * 0.9):
        with expect_error("missing_ids", match=f"{true_id}: estimate"):
            vosboard.score_frame(truth * true_id, estimate)
        scores = vosboard.score_frame(truth * true_id, {true_id: estimate}, "j")
        assert scores == {true_id: {"j": 8 / 12}}


def test_metric_that_needs_previous_frame_is_rejected():
    with expect_error("unsupported_metric"):
        Evaluator(metrics=Metric("speed", measure_pair=len, needs_previous_frame=True))


def test_reused_metric_id_affects_only_later_calls():
    def create_metric(value):
        return Metric("constant", measure=lambda truth, estimate: value)

    scores = vosboard.score_arrays(ONES, ONES, metrics=create_metric(0.25))
    for value in 0.5, 0.75:
        assert vosboard.score_frame(ONES, ONES, create_metric(value)) == {1: {"constant": value}}
    vosboard.score_arrays(
        ONES, ONES, metrics=Metric("constant", derive=lambda s: s["j"], needs="j")
    )
    assert scores["estimate"] == {"constant": 0.25}
    with expect_error("unknown_metric"):
        vosboard.score_frame(ONES, ONES, "constant")


def test_arrays_report_no_file_reading():
    scores = vosboard.score_arrays(create_two_boxes(), create_two_boxes())
    assert list(scores.readings()) == ["estimate: in memory"]
