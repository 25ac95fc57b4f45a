"""A sequence-level metric and a metric on probabilities, end to end and against arithmetic."""

import json
import pickle

import numpy as np
import pytest
from PIL import Image

import vosboard
from assertions import expect_error
from vosboard import Evaluator, Metric
from workspaces import run_command

DETECTION_MODULE = '''
import numpy as np
from vosboard import Metric

def count_detections(sequence):
    """Count the pairs with an IoU over 0.5, whatever their ids, and all masks."""
    match_count = sum((frame.ious > 0.5).sum() for frame in sequence.iter_frames())
    mask_count = len(sequence.true_areas) + len(sequence.predicted_areas)
    return {"counts": np.array([match_count, mask_count])}

detection_f1 = Metric(
    "detection_f1",
    compute_state=count_detections,
    finalize=lambda state: 2 * state["counts"][0] / state["counts"][1],
)
'''


def parse_video(*rows):
    """Return frames of one row of pixels, whose digits are ids."""
    return np.array([[list(map(int, row))] for row in rows], np.uint8)


# In "a", the ids swap in frame 1, frame 2 has an IoU of 1/3, and track 3 matches no object.
TRUTHS = {"a": parse_video("11022000", "11022000", "11000000"), "b": parse_video("11100000")}
ESTIMATES = {"a": parse_video("11022000", "22011033", "01100033"), "b": parse_video("11000000")}
EXPECTED_F1_BY_SEQUENCE = {"a": 2 * 4 / (5 + 7), "b": 2 * 1 / (1 + 1)}
EXPECTED_F1 = 2 * (4 + 1) / (12 + 2)


def save_images(videos, directory):
    for name, video in videos.items():
        (directory / name).mkdir(parents=True)
        for number, frame in enumerate(video):
            Image.fromarray(frame).save(directory / name / f"{number:05d}.png")
    return directory


def stream_videos(evaluators, truths, estimates, **options):
    """Distribute the frames over two evaluators, in reverse order, and return the merged scores."""
    for name, video in estimates.items():
        for number in reversed(range(len(video))):
            truth = truths[name][number] if truths else None
            evaluators[number % 2].update(name, number, truth, video[number], **options)
    evaluators[0].merge(pickle.loads(pickle.dumps(evaluators[1])))
    return evaluators[0].scores()


@pytest.fixture
def detection_f1():
    exec(DETECTION_MODULE, namespace := {})
    return namespace["detection_f1"]


def test_state_metric_pools_all_pairs_of_all_sequences(detection_f1, tmp_path):
    truth = save_images(TRUTHS, tmp_path / "truth")
    options = {"protocol": "plain-matched", "metrics": ["j", detection_f1]}
    for scores in (
        vosboard.score(truth, save_images(ESTIMATES, tmp_path / "estimate"), jobs=2, **options),
        vosboard.score_arrays(TRUTHS, ESTIMATES, **options),
        stream_videos([Evaluator(**options) for _ in range(2)], TRUTHS, ESTIMATES),
        stream_videos([Evaluator(truth=truth, **options) for _ in range(2)], None, ESTIMATES),
    ):
        assert scores["estimate"]["detection_f1"] == EXPECTED_F1
        by_sequence = {row["sequence"]: row["detection_f1"] for row in scores.rows("sequence")}
        assert by_sequence == EXPECTED_F1_BY_SEQUENCE
        assert "detection_f1" not in scores.rows("object")[0]


def test_state_metric_on_command_line(tmp_path, monkeypatch):
    (tmp_path / "lab_detection.py").write_text(DETECTION_MODULE)
    save_images(TRUTHS, tmp_path / "truth"), save_images(ESTIMATES, tmp_path / "estimate")
    monkeypatch.chdir(tmp_path)
    options = "--protocol", "plain-matched", "--metrics", "lab_detection:detection_f1"
    result = run_command("score", "truth", "estimate", *options, "--format", "json")
    assert json.loads(result.stdout)[0]["detection_f1"] == EXPECTED_F1, result.stderr


def test_state_metric_reads_series_and_concatenates_states():
    median_j = Metric(
        "median_j",
        compute_state=lambda sequence: {"j": sequence.series[1]["j"]},
        merge=lambda states, weights: {"j": np.hstack([state["j"] for state in states])},
        finalize=lambda state: np.median(state["j"]),
        needs="j",
    )
    estimates = {name: np.where(video == 3, 0, video) for name, video in ESTIMATES.items()}
    scores = vosboard.score_arrays(TRUTHS, estimates, metrics=median_j)
    assert scores["estimate"] == {"median_j": np.median([1, 0, 1 / 3, 2 / 3])}


@pytest.mark.parametrize(
    ("protocol", "expected_rows", "expected_frames"),
    [
        ("youtube-vos", [[1, 1], [2, 1], [2, 2]], [1, 2]),
        ("vost", [[1, 1]], [1]),
    ],
)
def test_state_metric_receives_only_scored_objects_and_frames(
    protocol, expected_rows, expected_frames
):
    sequences = []

    def record_sequence(sequence):
        sequences.append(sequence)
        return {}

    metric = Metric("recorder", compute_state=record_sequence, finalize=len)
    truth, estimate = parse_video("1000", "1020", "1020"), parse_video("1020", "1020", "1020")
    vosboard.score_arrays(truth, estimate, protocol=protocol, metrics=metric)
    (sequence,) = sequences
    for table in sequence.true_areas, sequence.predicted_areas, sequence.intersections:
        assert sorted(table[:, :2].tolist()) == expected_rows
    expected_ids = {object_id for _, object_id in expected_rows}
    assert sequence.true_tracks.keys() == sequence.predicted_tracks.keys() == expected_ids
    assert sequence.frame_indices.tolist() == expected_frames


def test_score_frame_rejects_state_metric(detection_f1):
    with expect_error("unsupported_metric"):
        vosboard.score_frame([[1]], [[1]], detection_f1)


def compute_mae(truth, probabilities):
    assert probabilities.dtype == np.float32
    return np.abs(probabilities - truth).mean()


MAE = Metric("mae_trial", measure=compute_mae, input="probabilities", better="lower")


@pytest.fixture
def soft_masks():
    """Return a truth and gray levels. In frame 2, both masks are empty but the MAE is not 0."""
    truth = np.zeros((3, 12, 16), np.uint8)
    truth[:2, 3:9, 4:12] = 1
    noise = np.random.default_rng(0).integers(1, 100, truth.shape)
    return truth, np.where(truth, 255 - noise, noise).astype(np.uint8)


def test_probability_metric_agrees_for_files_arrays_and_logits(soft_masks, tmp_path):
    truth, levels = soft_masks
    probabilities, metrics = levels / 255, ["j", MAE]
    logits = np.log(probabilities / (1 - probabilities))
    truth_path = save_images({"v": truth}, tmp_path / "truth")
    soft = {"metrics": metrics, "reading": {"values": "soft"}}
    for scores in (
        vosboard.score(truth_path, save_images({"v": levels}, tmp_path / "estimate"), **soft),
        vosboard.score_arrays(truth, levels, **soft),
        vosboard.score_arrays(truth, probabilities, metrics=metrics),
        stream_videos(
            [Evaluator(metrics=metrics) for _ in range(2)],
            {"v": truth},
            {"v": logits},
            logits=True,
            ids=[1],
        ),
        stream_videos(
            [Evaluator(metrics=metrics, truth=truth_path) for _ in range(2)],
            None,
            {"v": probabilities},
        ),
    ):
        expected = np.abs(probabilities - truth).mean(axis=(1, 2))
        assert [row["mae_trial"] for row in scores.rows("frame")] == pytest.approx(expected)
        assert scores["estimate"] == pytest.approx({"j": 1, "mae_trial": expected.mean()})


def test_probability_metric_gets_each_plane_or_binary_mask():
    truth, planes = [[1, 2, 0, 0]], np.array([[[0.75, 0, 0.25, 0]], [[0, 0.25, 0, 0]]])
    scores = vosboard.score_frame(truth, planes, MAE)
    assert scores == {1: {"mae_trial": 0.5 / 4}, 2: {"mae_trial": 0.75 / 4}}
    scores = vosboard.score_frame(truth, [[1, 1, 1, 0]], MAE)
    assert scores == {1: {"mae_trial": 2 / 4}, 2: {"mae_trial": 1 / 4}}
