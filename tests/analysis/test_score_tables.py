import pickle
import subprocess
import sys
from collections.abc import Mapping
from math import nan

import numpy as np
import pytest

from assertions import expect_error
from boards import create_random_scores, create_scores, remove_frames
from vosboard import Scores
from vosboard.analysis.score_tables import filter_metrics
from vosboard.analysis.series import average_curves
from vosboard.config.dataset import CpWeights
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.scoring.results import ObjectScores

METHOD_SCORES = create_random_scores("a", 1, seed=1, sequences=2, frames=3)


def get_rows(level, metrics=("j",), scores=METHOD_SCORES):
    return Scores([scores], metrics, "plain", CpWeights()).rows(level)


@pytest.mark.parametrize(
    ("level", "keys", "row_count"),
    [
        ("method", ["method"], 1),
        ("sequence", ["method", "sequence"], 2),
        ("object", ["method", "sequence", "object"], 3),
        ("frame", ["method", "sequence", "object", "frame"], 9),
    ],
)
def test_rows_have_index_keys_of_level(level, keys, row_count):
    rows = get_rows(level)
    assert [list(row) for row in rows] == [[*keys, "j"]] * row_count
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float}


def test_frame_row_has_score_of_that_frame():
    value = METHOD_SCORES.sequences[1].objects[1].by_frame["j"][2]
    index = {"method": "a", "sequence": "video-1", "object": 2, "frame": "00002"}
    assert get_rows("frame")[-1] == index | {"j": value}


def test_means_use_metric_weights_and_skip_nan():
    scores = create_scores(
        "a", [1, 3], j=[0.2, 0.6], pixel_error=[100, 200], ds=[nan, 0.5], dm=[nan, nan]
    )
    expected = {"method": "a", "j": 0.4, "pixel_error": 175, "ds": 0.5, "dm": None}
    assert get_rows("method", scores.metrics, scores) == [pytest.approx(expected)]


def test_scores_is_a_picklable_mapping():
    methods = [create_scores("a", j=[0.5]), create_scores("b", j=[nan])]
    scores = Scores(methods, ["j"], "plain", CpWeights())
    assert isinstance(scores, Mapping)
    assert dict(scores) == {"a": {"j": 0.5}, "b": {"j": None}}
    assert (list(scores), len(scores), "c" in scores, scores.get("c")) == (
        ["a", "b"],
        2,
        False,
        None,
    )
    assert pickle.loads(pickle.dumps(scores)) == scores


@pytest.mark.parametrize(
    ("level", "expected_ids"),
    [("sequence", ["cp", "j_recall", "jf"]), ("object", ["j_recall", "jf"]), ("frame", ["jf"])],
)
def test_filter_metrics_by_level(level, expected_ids):
    metrics = [BUILTIN_METRICS[key] for key in ("cp", "j_recall", "jf")]
    assert [metric.id for metric in filter_metrics(metrics, level)] == expected_ids


@pytest.mark.parametrize(
    ("arguments", "code", "suggestion"),
    [
        (("object", ["cp"]), "metric_unavailable_at_level", "per='sequence'"),
        (("frame", ["j_decay"]), "metric_unavailable_at_level", "per='object'"),
        (("frame", ["j"], remove_frames(METHOD_SCORES)), "frames_withheld", "publish: frames"),
        (("method", ["j_last"]), "metric_not_measured", "j_last"),
        (("group",), "no_groups", "per='sequence'"),
        (("frames",), "unknown_level", "'frame'"),
    ],
)
def test_invalid_request_raises(arguments, code, suggestion):
    with expect_error(code, match=suggestion):
        get_rows(*arguments)


def test_curves_average_objects_present_in_each_frame():
    early = ObjectScores(1, 2, {}, ("9", "10"), {"j": np.array([0.2, 0.4])})
    late = ObjectScores(2, 3, {}, ("10", "11", "12"), {"j": np.array([0.8, 1, nan])})
    curves = average_curves([late, early])
    assert curves.frames == ("9", "10", "11", "12")
    assert curves.values["j"].tolist() == pytest.approx([0.2, 0.6, 1, nan], nan_ok=True)


def test_printing_scores_imports_no_heavy_library():
    script = """
import sys
from vosboard.formatting.formats import FORMATS
assert "numpy" not in sys.modules
from vosboard import Scores
from vosboard.config.dataset import CpWeights
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores
objects = (ObjectScores(1, 1, {"j": 0.5}, ("0",), group="seen"),)
method = MethodScores("a", ("j",), (SequenceScores("video", {"j": 0.5}, objects),))
scores = Scores([method], ["j"], "plain", CpWeights())
FORMATS["latex"].render(scores.as_table())
assert "rich" not in sys.modules
for level in ("method", "sequence", "group", "object", "frame"):
    for output_format in FORMATS.values():
        assert output_format.render(scores.as_table(level))
assert not {"pandas", "scipy", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
