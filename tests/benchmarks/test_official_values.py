"""Synthetic masks in each benchmark's layout, against the values that its official code gave."""

import json
from statistics import fmean

import pytest

import vosboard

DAVIS = {
    "jf": "J&F-Mean",
    "j": "J-Mean",
    "j_recall": "J-Recall",
    "j_decay": "J-Decay",
    "f": "F-Mean",
    "f_recall": "F-Recall",
    "f_decay": "F-Decay",
}
JF_NAMES = {"jf": "J&F", "j": "J", "f": "F"}
OFFICIAL_NAMES = {
    "sa-v": JF_NAMES,
    "mevis": JF_NAMES,
    "vost": {
        f"{key}{suffix}": f"{name}-{kind}"
        for key, name in (("j", "J"), ("j_last", "J_last"))
        for suffix, kind in (("", "Mean"), ("_recall", "Recall"), ("_decay", "Decay"))
    },
    "mose-v2": JF_NAMES
    | {
        "jf_dot": "J&F_new",
        "f_dot": "F_new",
        "jf_disappear": "disappear_J&F_new",
        "jf_reappear": "reappear_J&F_new",
    },
    "lvos": {"jf": "J&F-Mean", "j": "J-Mean", "f": "F-Mean", "v": "V-Mean"}
    | {
        f"{key}_{group}": f"{key.upper()}-{group}-Mean"
        for key in "jf"
        for group in ("seen", "unseen")
    },
}
VOTS = {
    "quality": "Q",
    "accuracy": "A",
    "robustness": "R",
    "nre": "NRE",
    "dre": "DRE",
    "adq": "ADQ",
}


def score_fixture(data_dir, name, protocol=None, **options):
    directory = data_dir / "benchmarks" / name
    expected = json.loads((directory / "expected.json").read_text())
    options.setdefault("split", expected.get("split"))
    scores = vosboard.score(
        directory / "truth", directory / "pred", protocol=protocol or name, **options
    )
    return scores, expected


def assert_equal(row, official, names, scale=1):
    expected = {key: official[name] for key, name in names.items() if name in official}
    assert expected
    expected = {key: None if value is None else value / scale for key, value in expected.items()}
    assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-11)


def assert_objects_equal(rows, official, names, scale=1):
    expected = {
        (video, int(name)): values
        for video, objects in official.items()
        for name, values in objects.items()
    }
    assert sorted((row["sequence"], row["object"]) for row in rows) == sorted(expected)
    for row in rows:
        assert_equal(row, expected[row["sequence"], row["object"]], names, scale)


@pytest.mark.parametrize("name", OFFICIAL_NAMES)
def test_overall_and_object_scores_equal_official_values(data_dir, name):
    (scores, expected), names = score_fixture(data_dir, name), OFFICIAL_NAMES[name]
    assert set(names.values()) <= set(expected["overall"])
    assert_equal(scores["pred"], expected["overall"], names, expected["scale"])
    objects = expected.get("objects") or expected["expressions"]
    assert_objects_equal(scores.rows("object"), objects, names, expected["scale"])


def test_lvos_group_scores_equal_official_values(data_dir):
    scores, expected = score_fixture(data_dir, "lvos")
    assert [row["group"] for row in scores.rows("group")] == ["seen", "unseen"]
    for row in scores.rows("group"):
        names = {key: f"{key.upper()}-{row['group']}-Mean" for key in "jfv"}
        assert_equal(row, expected["overall"], names)


@pytest.mark.parametrize("split", ["val", None])
def test_ref_davis_annotator_scores_equal_official_values(data_dir, split):
    scores, expected = score_fixture(data_dir, "ref-davis", split=split)
    annotators = expected["annotators"]
    assert [row["group"] for row in scores.rows("group")] == list(annotators)
    for row in scores.rows("group"):
        official = annotators[row["group"]]
        assert_equal(row, official["overall"], DAVIS)
        objects = [item for item in scores.rows("object") if item["group"] == row["group"]]
        assert_objects_equal(objects, official["objects"], DAVIS)
    means = {
        name: fmean(annotator["overall"][name] for annotator in annotators.values())
        for name in DAVIS.values()
    }
    assert_equal(scores["pred"], means, DAVIS)


@pytest.mark.parametrize(
    ("name", "protocol"), [("vots", "vots"), ("votst", "vots"), ("votst", "votst")]
)
def test_vots_scores_equal_official_values_at_every_level(data_dir, name, protocol):
    scores, expected = score_fixture(data_dir, name, protocol)
    assert_equal(scores["pred"], expected["overall"], VOTS)
    for row in scores.rows("sequence"):
        assert_equal(row, expected["sequences"][row["sequence"]], VOTS)
    frames = scores.rows("frame")
    for row in scores.rows("object"):
        official = expected["objects"][row["sequence"]][str(row["object"])]
        visible = official["tracked"] + official["drifted"] + official["unreported"]
        absent = official["absent"] + official["hallucinated"]
        fractions = {
            "R": official["tracked"] / visible,
            "NRE": official["unreported"] / visible,
            "DRE": official["drifted"] / visible,
            "ADQ": official["absent"] / absent if absent > 10 else None,
        }
        assert_equal(row, fractions, VOTS)
        row_key = row["sequence"], row["object"]
        overlaps = [
            frame["quality"] for frame in frames if (frame["sequence"], frame["object"]) == row_key
        ]
        assert overlaps == pytest.approx(official["overlaps"], abs=1e-11)
