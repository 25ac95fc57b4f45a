"""The causes of lost J as metrics, on files, under every preset protocol."""

import csv

import numpy as np
import pytest
import yaml

import cause_oracles
import saving
import vosboard
from cause_oracles import CAUSES
from vosboard.workspace.workspace import Workspace

PROTOCOLS = sorted(Workspace.open().list_configs("protocols"))


def write_plain_protocol(protocol, directory):
    """Write a preset without its loader, so that it reads plain directories; return the path."""
    settings = Workspace.open().load_protocol(protocol).get_scoring_settings(exclude_defaults=True)
    settings.pop("loader", None)
    (directory / "protocol.yaml").write_text(yaml.safe_dump(settings))
    return str(directory / "protocol.yaml")


def score_frames(directory, truth, estimate, protocol):
    saving.save_videos(directory / "truth", {"video": truth})
    saving.save_videos(directory / "ours", {"video": estimate})
    scores = vosboard.score(
        directory / "truth", directory / "ours", protocol=protocol, metrics="j,causes"
    )
    return scores, scores.rows("frame")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_causes_sum_to_lost_j_under_every_protocol(protocol, tmp_path):
    truth, estimate = cause_oracles.create_random_videos(PROTOCOLS.index(protocol), void=True)
    scores, rows = score_frames(tmp_path, truth, estimate, write_plain_protocol(protocol, tmp_path))
    for row in [*rows, *scores.rows("object"), *scores.rows("sequence"), *scores.rows()]:
        assert sum(row[cause] for cause in CAUSES) == pytest.approx(1 - row["j"], abs=1e-12)
    assert sum(scores["ours"][cause] > 0 for cause in CAUSES) >= 3


@pytest.mark.parametrize("protocol", ["plain", "davis-2017", "davis-2017-unsupervised"])
def test_void_and_matching_apply_before_causes(protocol, tmp_path):
    truth, estimate = cause_oracles.create_random_videos(7, void=True)
    if protocol.endswith("unsupervised"):
        estimate = np.array([0, 7, 2, 5], np.uint8)[estimate]
    scores, rows = score_frames(tmp_path, truth, estimate, protocol)
    objects = scores.methods[0].sequences[0].objects
    predicted_ids = {item.id: item.proposal or item.id for item in objects}
    if protocol != "davis-2017":
        estimate[truth == 255] = 0
    for row in rows:
        true_labels, predicted_labels = truth[int(row["frame"])], estimate[int(row["frame"])]
        true_id, predicted_id = row["object"], predicted_ids[row["object"]]
        expected = cause_oracles.compute_causes(
            true_labels == true_id,
            predicted_labels == predicted_id,
            [~np.isin(true_labels, [0, 255, true_id])],
            [~np.isin(predicted_labels, [0, predicted_id])],
        )
        assert {cause: row[cause] for cause in CAUSES} == pytest.approx(expected)


@pytest.mark.parametrize("protocol", ["plain", "davis-2017-unsupervised"])
def test_evaluator_causes_equal_those_of_files(protocol, tmp_path):
    truth, estimate = cause_oracles.create_random_videos(3, void=True)
    evaluator = vosboard.Evaluator(protocol, "j,causes")
    for frame_index in reversed(range(len(truth))):
        evaluator.update("video", frame_index, truth[frame_index], estimate[frame_index])
    scores, _ = score_frames(tmp_path, truth, estimate, protocol)
    assert evaluator.compute() == pytest.approx(scores["ours"])


def test_davis_2017_causes_match_expected_values(data_dir):
    masks = [data_dir / "outputs" / "davis-2017" / f"{name}.zip" for name in ("osvos", "dino")]
    scores = vosboard.score(data_dir / "davis-2017", masks, protocol="davis-2017", metrics=CAUSES)
    with (data_dir / "expected" / "davis-2017-causes.csv").open() as file:
        expected = {
            (row["method"], row["sequence"], row["object"], cause): float(row[cause])
            for row in csv.DictReader(file)
            for cause in CAUSES
        }
    actual = {
        (row["method"], row["sequence"], str(row["object"]), cause): row[cause]
        for row in scores.rows("object")
        for cause in CAUSES
    }
    assert len(expected) == 2 * 61 * 7
    assert actual == pytest.approx(expected, abs=1e-6)
