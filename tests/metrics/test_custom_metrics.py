"""A user's metric works as the built-in ones do, with no edit to the package."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import vosboard
from assertions import expect_error
from vosboard import Mask, Metric
from workspaces import run_command

MODULE_SOURCE = '''
def precision(truth, estimate):
    """Fraction of the estimate that is correct."""
    return (truth & estimate).sum() / estimate.sum()
'''


@pytest.fixture
def masks(tmp_path):
    """Return a truth and an estimate with a precision of 3/4, 1/2 and NaN on its three frames."""
    truth, estimate = np.zeros((2, 3, 8, 10), np.uint8)
    truth[:, :, :4], estimate[0, :, 1:5], estimate[1, :, 2:6] = 1, 1, 1
    for name, video in ("truth", truth), ("method", estimate):
        for sequence in "a", "b":
            (directory := tmp_path / name / sequence).mkdir(parents=True)
            for frame_index, frame in enumerate(video):
                np.save(directory / f"{frame_index:05d}.npy", frame)
    return truth, estimate


def precision(truth, estimate):
    return (truth & estimate).sum() / estimate.sum()


def run_precision(truth: Mask, estimate: Mask):
    return 1 - (estimate - truth).area / estimate.area


@pytest.mark.parametrize("metric", [precision, run_precision, Metric("lab_p", measure=precision)])
def test_files_arrays_and_frames_agree(metric, masks, tmp_path):
    metric_id = getattr(metric, "id", None) or metric.__name__
    scores = vosboard.score(tmp_path / "truth", tmp_path / "method", metrics=["j", metric], jobs=2)
    assert scores["method"][metric_id] == 0.625
    assert vosboard.score_arrays(*masks, metrics=metric)["estimate"] == {metric_id: 0.625}
    assert vosboard.score_frame(masks[0][0], masks[1][0], [metric]) == {1: {metric_id: 0.75}}


def test_summaries_and_derived_metrics(masks):
    worst = Metric("worst_j", summary=lambda series: series["j"].min(), needs=("j",))
    gap = Metric("gap", derive=lambda scores: 1 - scores["j"], needs=("j",), better="lower")
    scores = vosboard.score_arrays(*masks, metrics=[worst, gap])["estimate"]
    assert scores == pytest.approx({"worst_j": 0, "gap": 1 - (3 / 5 + 2 / 6) / 3})


def test_evaluator_with_lambda_unpickles_in_another_process(masks):
    evaluator = vosboard.Evaluator(metrics=[Metric("size", measure=lambda _, mask: mask.sum())])
    evaluator.update("v", range(3), *masks)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).compute()['size'])"
    process = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(evaluator), capture_output=True
    )
    assert float(process.stdout) == pytest.approx(64 / 3), process.stderr


def test_module_reference_on_command_line(masks, tmp_path, monkeypatch):
    (tmp_path / "lab_metrics.py").write_text(MODULE_SOURCE)
    monkeypatch.chdir(tmp_path)
    options = "--metrics", "j,lab_metrics:precision", "--format", "json", "--jobs", "2"
    result = run_command("score", "truth", "method", *options)
    assert json.loads(result.stdout)[0]["precision"] == 0.625, result.stderr


@pytest.mark.parametrize(
    ("metrics", "code", "expected_text"),
    [
        ([lambda truth, estimate: 1], "invalid_metric", "<lambda>"),
        ([Metric("j", measure=precision)], "reserved_metric_id", "'j'"),
        ([Metric("idle")], "invalid_metric", "'idle'"),
        ([Metric("broken", measure=lambda truth, estimate: truth)], "metric_failed", "'broken'"),
        (["no_such_module:precision"], "metric_import_failed", "no_such_module"),
        (["json:nothing"], "unknown_metric", "'nothing'"),
        ([precision, Metric("precision", measure=max)], "duplicate_metric_id", "'precision'"),
    ],
)
def test_errors_name_the_metric(masks, metrics, code, expected_text):
    with expect_error(code, match=expected_text):
        vosboard.score_arrays(*masks, metrics=metrics)


@pytest.mark.parametrize(
    ("fields", "code", "expected_text"),
    [
        ({"measure": np.mean, "better": "high"}, "unknown_better", "'higher'"),
        ({"measure": np.mean, "average": "sequence"}, "unknown_average", "'sequences'"),
        ({"measure": np.mean, "input": "probability"}, "unknown_input", "'probabilities'"),
        (
            {"measure": np.mean, "parameters": {"measure": ["radius"]}},
            "unknown_parameter",
            "radius",
        ),
        ({"summary": lambda series: series["j"].min()}, "invalid_metric", "needs="),
        ({"summary": len, "needs": "j", "input": "probabilities"}, "invalid_metric", "`measure`"),
        ({"compute_state": lambda sequence: {}}, "invalid_metric", "`finalize`"),
        ({"compute_state": lambda sequence: 1, "finalize": len}, "metric_failed", "dictionary"),
        ({"summary": lambda series: series["j"], "needs": "j"}, "metric_failed", "one number"),
        (
            {"from_series": lambda series: series["j"][1:], "needs": "j"},
            "metric_failed",
            "2 values for 3 frames",
        ),
    ],
)
def test_invalid_fields_are_reported(fields, code, expected_text):
    video = np.ones((3, 4, 4), bool)
    with expect_error(code, match=expected_text):
        vosboard.score_arrays(video, video, metrics=Metric("custom", **fields))


def test_needs_accepts_one_id_or_a_function():
    def area(truth, estimate):
        return estimate.sum()

    video = np.ones((3, 4, 4), bool)
    metrics = [
        Metric("worst", summary=lambda series: series["jf"].min(), needs="jf"),
        Metric("total", summary=lambda series: series["area"].sum(), needs=(area,)),
    ]
    scores = vosboard.score_arrays(video, video, metrics=metrics)
    assert scores["estimate"] == {"worst": 1, "total": 48}


def test_metric_receives_the_parameters_that_it_names():
    metric = Metric(
        "smoothing",
        measure=lambda truth, estimate, j_smoothing: j_smoothing,
        parameters={"measure": ("j_smoothing",)},
    )
    video = np.ones((3, 4, 4), bool)
    for protocol, expected in ("plain", 0), ("mose-v2", 1):
        scores = vosboard.score_arrays(video, video, protocol=protocol, metrics=metric)
        assert scores["estimate"] == {"smoothing": expected}


def test_metric_receives_empty_masks_only_if_the_video_has_them():
    def top(truth, estimate):
        return np.nonzero(estimate)[0].min()

    video = np.zeros((3, 4, 4), bool)
    video[:, 2:] = True
    assert vosboard.score_arrays(video, video, metrics=top)["estimate"] == {"top": 2}
    with expect_error("metric_failed", match="'max'"):
        vosboard.score_arrays(video, video, metrics=max)
