"""Probe, map, merge and verify; cached results; and metrics on states and on probabilities."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from assertions import expect_error
from saving import create_moving_boxes
from vosboard import Metric
from vosboard.api.options import open_scoring_inputs
from vosboard.masks.label_mapping import SequenceMapping
from vosboard.scoring import pipeline
from vosboard.scoring.plan import create_plan
from vosboard.scoring.runner import align_predictions, create_tasks, score_predictions
from vosboard.scoring.scan import scan_sequence, scan_truth
from vosboard.scoring.sources import infer_mask_sources

SEQUENCES = {"ant": create_moving_boxes([1, 2]), "bee": create_moving_boxes([1, 2], lag=1)}


@pytest.fixture
def mapped_sequences(monkeypatch):
    """The sequence names of each non-empty map step."""
    calls, map_and_merge = [], pipeline.map_and_merge

    def record_call(tasks, *arguments, **options):
        if tasks:
            calls.append([task.truth.name for task in tasks])
        return map_and_merge(tasks, *arguments, **options)

    monkeypatch.setattr(pipeline, "map_and_merge", record_call)
    return calls


def open_inputs(directory, metric_ids=("j",), **options):
    """Return the dataset, the tasks, the plan and the pool for `directory`'s truth and method."""
    dataset, predictions, pool = open_scoring_inputs(
        directory / "truth", directory / "method", {"jobs": 1, **options}
    )
    tasks = create_tasks(dataset.truths, align_predictions(dataset, predictions))
    return dataset, tasks, create_plan(dataset, metric_ids), pool


def save_inputs(directory, truth, prediction, encoding="palette"):
    saving.save_videos(directory / "truth", truth)
    saving.save_videos(directory / "method", prediction, encoding)
    return directory / "truth", directory / "method"


def save_gray_frames(directory, frames):
    directory.mkdir(parents=True, exist_ok=True)
    for frame_index, frame in enumerate(frames):
        Image.fromarray(frame.astype(np.uint8)).save(directory / f"{frame_index:05}.png")


def create_clip_with_brief_object():
    """Return a clip whose object 2 is only in frames that the probe doesn't read."""
    clip = create_moving_boxes([1, 0])
    clip[2:4] = create_moving_boxes([1, 2])[2:4]
    return clip


def test_id_that_the_probe_misses_needs_no_second_run(tmp_path, mapped_sequences):
    clips = {"ant": create_clip_with_brief_object(), "bee": SEQUENCES["bee"]}
    scores = vosboard.score(*save_inputs(tmp_path, clips, clips), metrics="j")
    assert [row["j"] for row in scores.rows("object")] == [1, 1, 1, 1]
    assert mapped_sequences == [["ant", "bee"]]


def test_only_the_sequence_with_another_verified_mapping_runs_again(tmp_path, mapped_sequences):
    clips = {
        "ant": np.array([0, 3, 2])[create_clip_with_brief_object()],
        "bee": create_moving_boxes(),
    }
    saving.save_videos(tmp_path / "truth", clips)
    for name, clip in clips.items():
        save_gray_frames(tmp_path / "method" / name, 60 * clip)
    reading = {"values": "ranked"}
    # The probe misses the value 120, so it ranks 180 second.
    scores = vosboard.score(tmp_path / "truth", tmp_path / "method", metrics="j", reading=reading)
    assert [row["j"] for row in scores.rows("object")] == [1, 1, 1]
    assert mapped_sequences == [["ant", "bee"], ["ant"]]


def test_truth_scan_uses_the_verified_mapping(tmp_path):
    clip = create_clip_with_brief_object()
    save_gray_frames(tmp_path / "truth" / "ant", np.array([0, 200, 100])[clip])
    saving.save_videos(tmp_path / "method", {"ant": clip})
    dataset, _, _, pool = open_inputs(tmp_path, truth_reading={"values": "ranked"})
    scan = scan_truth(dataset, pool)["ant"]
    assert scan.create_manifest().objects == {1: ((2, 6),), 2: ((0, 6),)}
    assert (
        scan_sequence(scan.truth, scan.source, dataset.protocol).pixel_digest == scan.pixel_digest
    )


def test_cached_results_are_reused_and_new_ones_are_reported(tmp_path, mapped_sequences):
    save_inputs(tmp_path, SEQUENCES, dict.fromkeys(SEQUENCES, SEQUENCES["ant"]))
    _, tasks, plan, pool = open_inputs(tmp_path)
    expected = pipeline.score_sequences(tasks, plan, pool)
    reported = []
    results = pipeline.score_sequences(
        tasks, plan, pool, cached=expected[:1], on_result=reported.append
    )
    assert [result.is_cached for result in results] == [True, False]
    assert [result.sequence for result in reported] == ["bee"]
    for result, expected_result in zip(results, expected, strict=True):
        assert result.scores.scores == expected_result.scores.scores
        assert result.scores.readings == expected_result.scores.readings
    pipeline.score_sequences(tasks, plan, pool, cached=results)
    assert mapped_sequences == [["ant", "bee"], ["bee"]]


def test_cached_result_with_an_outdated_mapping_is_scored_again(tmp_path):
    clips = {"ant": create_moving_boxes([2]), "bee": create_moving_boxes([1, 2])}
    saving.save_videos(tmp_path / "truth", clips)
    for name, clip in clips.items():
        save_gray_frames(tmp_path / "method" / name, 60 * clip)
    _, tasks, plan, pool = open_inputs(tmp_path, reading={"values": "ranked"})
    expected, _ = pipeline.score_sequences(tasks, plan, pool)
    outdated = replace(expected.estimates[0], mapping=SequenceMapping())
    cached = replace(expected, estimates=(outdated,), scores=replace(expected.scores, scores={}))
    result, _ = pipeline.score_sequences(tasks, plan, pool, cached=[cached])
    assert (result.is_cached, result.scores.scores) == (False, {"j": 1})


def test_invalid_method_does_not_affect_another(tmp_path):
    truth, method = save_inputs(tmp_path, SEQUENCES, SEQUENCES)
    (method / "bee" / "00003.png").write_bytes(b"not a PNG")
    _, tasks, plan, pool = open_inputs(tmp_path)
    _, valid_tasks, _, _ = open_inputs(
        save_inputs(tmp_path / "valid", SEQUENCES, SEQUENCES)[0].parent
    )
    tasks = [
        task._replace(estimates=(*task.estimates, replace(valid_task.estimates[0], method="valid")))
        for task, valid_task in zip(tasks, valid_tasks, strict=True)
    ]
    results = pipeline.score_sequences(tasks, plan, pool)
    assert [(result.method, result.sequence) for result in results if result.problems] == [
        ("method", "bee")
    ]
    (truth / "ant" / "00003.png").write_bytes(b"not a PNG")
    with expect_error("unreadable_files", match=r"truth.ant.00003\.png"):
        pipeline.score_sequences(tasks, plan, pool)


def test_one_sequence_with_known_mappings_equals_the_pipeline(tmp_path):
    save_inputs(tmp_path, SEQUENCES, dict.fromkeys(SEQUENCES, SEQUENCES["ant"]))
    _, tasks, plan, pool = open_inputs(tmp_path)
    sources = infer_mask_sources(tasks, plan.truth_reading, plan.protocol, pool)
    scores = pipeline.score_sequence(*tasks[1], sources[1], pickle.loads(pickle.dumps(plan)))
    expected = pipeline.score_sequences(tasks, plan, pool)[1].scores
    assert (scores.scores, scores.readings) == (expected.scores, expected.readings)


def test_previous_frame_is_available_across_chunks(tmp_path):
    def count_previous_pixels(pair):
        return pair.previous_truths[1].area if pair.previous_truths else 0

    metric = Metric("previous_area", measure_pair=count_previous_pixels, needs_previous_frame=True)
    clip = np.zeros((40, 8, 50), np.uint8)
    for frame_index, frame in enumerate(clip):
        frame[3, 1 : frame_index + 2] = 1
    scores = vosboard.score(*save_inputs(tmp_path, {"a": clip}, {"a": clip}), metrics=[metric])
    assert [row["previous_area"] for row in scores.rows("frame")] == list(range(40))


def compute_pixel_state(data):
    return {
        "correct": np.array(data.intersections[:, 3].sum(), float),
        "predicted": np.array(data.predicted_areas[:, 2].sum(), float),
    }


@pytest.mark.parametrize(
    ("protocol", "expected_by_sequence", "expected"),
    [("vost", [1, 1], 1), ("plain-matched", [1 / 3, 1], 2 / 4)],
)
def test_state_metric_receives_unknown_ids_unless_the_protocol_drops_them(
    tmp_path, protocol, expected_by_sequence, expected
):
    metric = Metric(
        "pixel_precision",
        compute_state=compute_pixel_state,
        finalize=lambda state: state["correct"] / state["predicted"],
    )
    truth = {"ant": create_moving_boxes([1, 0, 0]), "bee": create_moving_boxes([1, 0, 0])}
    prediction = {"ant": create_moving_boxes([1, 2, 3]), "bee": truth["bee"]}
    dataset, predictions, pool = open_scoring_inputs(
        *save_inputs(tmp_path, truth, prediction), {"protocol": protocol, "jobs": 1}
    )
    dataset, metric_ids = dataset.resolve_metrics([metric, "f"])
    (scores,) = score_predictions(dataset, predictions, create_plan(dataset, metric_ids), pool)
    actual_by_sequence = [sequence.scores["pixel_precision"] for sequence in scores.sequences]
    assert actual_by_sequence == expected_by_sequence
    assert scores.scores["pixel_precision"] == expected
    scored_frame_count = 4 if protocol == "vost" else 6
    assert scores.sequences[1].states["pixel_precision"]["predicted"] == 40 * scored_frame_count


def test_probability_metric_is_measured_where_both_masks_are_empty(tmp_path):
    def compute_mean_error(truth, probabilities):
        return np.abs(np.asarray(truth, np.float32) - probabilities).mean()

    metric = Metric("mean_error", measure=compute_mean_error, input="probabilities")
    truth = create_moving_boxes()
    truth[2:4] = 0
    noise = np.random.default_rng(0).integers(0, 100, truth.shape)
    soft_masks = np.where(truth, 255 - noise, noise)
    saving.save_videos(tmp_path / "truth", {"a": truth})
    save_gray_frames(tmp_path / "method" / "a", soft_masks)
    scores = vosboard.score(tmp_path / "truth", tmp_path / "method", metrics=[metric, "j"])
    expected = np.abs(truth - soft_masks / 255).mean(axis=(1, 2))
    assert [row["mean_error"] for row in scores.rows("frame")] == pytest.approx(expected)
    assert scores["method"]["j"] == 1
