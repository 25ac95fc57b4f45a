"""Real masks against published and independently computed scores."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import oracles
import vosboard
from assertions import expect_error


def assert_matches(scores, per, expected, keys, **tolerance):
    """Compare with `expected`, a DataFrame or a CSV path, and return the row count."""
    if not isinstance(expected, pd.DataFrame):
        expected = pd.read_csv(expected, dtype={"frame": str})
    expected = expected.set_index(keys)
    actual = scores.table(per).set_index(keys).loc[expected.index, expected.columns]
    np.testing.assert_allclose(actual, expected, **tolerance)
    return len(actual)


def test_segtrack_matches_expected_scores(data_dir, tmp_path):
    methods = sorted((data_dir / "outputs" / "segtrack").iterdir())
    vosboard.fuse("segtrack", methods, tmp_path / "vote", method="vote", data_dir=data_dir)
    scores = vosboard.score("segtrack", [*methods, tmp_path / "vote"], data_dir=data_dir)
    expected = pd.read_csv(data_dir / "expected" / "segtrack.csv").drop(columns="frames")
    assert assert_matches(scores, "sequence", expected, ["method", "sequence"], rtol=1e-6) == 30
    assert round(scores["dagseg"]["pixel_error"], 1) == 465.3


def test_davis_2016_matches_published_scores(data_dir):
    methods = sorted((data_dir / "outputs" / "davis-2016").glob("*.zip"))
    metrics = "j,j_recall,j_decay,f,f_recall,f_decay"
    scores = vosboard.score("davis-2016", methods, metrics=metrics, data_dir=data_dir)
    frames, means = (
        data_dir / "expected" / f"davis-2016{suffix}.csv" for suffix in ("-frames", "")
    )
    keys = ["method", "sequence", "frame"]
    assert assert_matches(scores, "frame", frames, keys, atol=0.00051) == 20_040
    assert assert_matches(scores, "method", means, ["method"], atol=0.00051) == 15


@pytest.mark.parametrize("method", ["osvos", "dino", "rvos"])
def test_davis_2017_matches_published_scores(data_dir, method):
    expected = pd.read_csv(data_dir / "expected" / "davis-2017.csv").query(f"method == '{method}'")
    masks = data_dir / "outputs" / "davis-2017" / f"{method}.zip"
    protocol, metrics = expected.pop("protocol").item(), list(expected.columns[1:])
    scores = vosboard.score(data_dir / "davis-2017", masks, protocol=protocol, metrics=metrics)
    assert assert_matches(scores, "method", expected, ["method"], atol=1e-6) == 1
    if method == "osvos":
        objects = data_dir / "expected" / "davis-2017-objects.csv"
        keys = ["method", "sequence", "object"]
        assert assert_matches(scores, "object", objects, keys, atol=0.0001) == 61


def test_void_sample_counts_void_by_protocol(data_dir):
    directory = data_dir / "samples" / "void"
    truth = np.stack([Image.open(path) for path in sorted((directory / "tennis").iterdir())])
    void = truth == 255
    estimate = np.where(void, 1, truth)
    assert vosboard.score(directory, directory)["void"]["j"] == 1
    assert vosboard.score_arrays(truth, estimate)["estimate"]["pixel_error"] == 0
    rows = vosboard.score_arrays(truth, estimate, protocol="davis-2017").rows("object")
    assert rows[0]["pixel_error"] == pytest.approx(void[1:-1].sum() / (len(truth) - 2))
    assert void.any()


def test_sample_with_a_gray_alpha_frame_matches_oracle(data_dir, tmp_path):
    directory = data_dir / "samples" / "grey-alpha"
    masks = np.stack([Image.open(path).convert("L") for path in sorted(directory.iterdir())]) > 0
    np.save(tmp_path / "still.npy", masks[[0, 0, 0]])
    rows = vosboard.score(directory, tmp_path / "still.npy").rows("frame")
    assert [row["j"] for row in rows] == [oracles.jaccard(mask, masks[0]) for mask in masks]


def test_soft_map_sample_with_a_missing_frame_needs_frame_offset(data_dir):
    options = {"sequences": "cheetah", "data_dir": data_dir}
    directory = data_dir / "samples" / "soft-maps-mat5"
    with expect_error("ambiguous_pairing", match=r"28 .* 29"):
        vosboard.score("segtrack", directory, **options)
    scores = vosboard.score(
        "segtrack", directory, protocol="davis-2016", reading={"frame_offset": 0}, **options
    )
    assert "floats, values above 0.5 are the object" in list(scores.readings())[1]
    assert 0 < scores["soft-maps-mat5"]["j"] < 1


def test_sa_v_run_length_sample_has_its_recorded_areas(data_dir, tmp_path):
    """Against empty masks, an object's pixel error is its area, whose mean the file records."""
    path = data_dir / "samples" / "sav_000001_manual.json"
    content = json.loads(path.read_text())
    (tmp_path / "none.json").write_text(json.dumps(content | {"masklet": [[None] * 5] * 121}))
    rows = vosboard.score(path, tmp_path / "none.json").table("frame")
    areas = rows[rows["pixel_error"] > 0].groupby("object")["pixel_error"].mean()
    assert areas.to_dict() == pytest.approx(dict(enumerate(content["masklet_size_abs"])))
