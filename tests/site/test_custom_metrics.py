"""A user's metric of any scope or input reaches the site and the viewer with no code for it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from boards import create_board, create_entry
from clips import Clips, decode_script
from vosboard import Metric
from vosboard.api.options import open_scoring_inputs
from vosboard.viewer.video import score_dataset

TRIAL_METRICS = [
    Metric("trial", "Trial", measure=lambda truth, estimate: 0.25),
    Metric("trial", "Trial", input="probabilities", measure=lambda truth, probabilities: 0.25),
    Metric(
        "trial",
        "Trial",
        compute_state=lambda sequence: {"counts": np.array([1.0, 4.0])},
        finalize=lambda state: state["counts"][0] / state["counts"][1],
    ),
]

pytestmark = pytest.mark.parametrize(
    "metric", TRIAL_METRICS, ids=["frame", "probabilities", "state"]
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return Clips.save(tmp_path_factory.mktemp("clips"), frame_count=8)


def test_custom_metric_ranks_board(build_site, clips, metric):
    dataset, predictions, pool = open_scoring_inputs(clips.truth, clips.methods, {"jobs": 1})
    dataset, metric_ids = dataset.resolve_metrics(["j", metric])
    entries = map(create_entry, score_dataset(dataset, predictions, metric_ids, None, pool).methods)
    board = create_board(entries, rank_by="trial", columns=("trial", "j"))
    site = build_site([replace(board, metric_set=dataset.metric_set)])
    assert "Trial" in (site / "metrics.html").read_text("utf-8")
    pages = "methods/alpha.html", "boards/demo/index.html", "boards/demo/sequences/video-0.html"
    for page in pages:
        html = (site / page).read_text("utf-8")
        assert "Trial" in html
        assert ">25.0" in html
    downloads = site / "boards/demo/downloads"
    rows = json.loads((downloads / "methods.json").read_text())
    assert [row["trial"] for row in rows] == [0.25, 0.25]
    assert "trial" in (downloads / "sequences.csv").read_text()
    assert ("trial" in (downloads / "objects.csv").read_text()) == metric.per_object


def test_custom_metric_orders_viewer(clips, tmp_path, metric):
    page = clips.view(metrics=metric, out=tmp_path / "viewer", jobs=1)
    assert page.read_text("utf-8").count("<b>25.0</b>") == 2
    path = next(page.parent.rglob("method.js"))
    assert ("trial" in decode_script(path.read_bytes())["curves"]["metrics"]) == metric.per_frame
