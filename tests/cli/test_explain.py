import json
from statistics import fmean

import numpy as np
import pytest

import cause_oracles
import oracles
import saving
import vosboard
from assertions import expect_error
from cause_oracles import CAUSES
from vosboard.workspace.workspace import Workspace
from workspaces import read_files, run_command


def explain_videos(directory, truth, protocol=None, **methods):
    """Explain videos that are given by name, as a truth and as each method's masks."""
    paths = [saving.save_videos(directory / name, videos) for name, videos in methods.items()]
    return vosboard.explain(
        saving.save_videos(directory / "truth", truth), paths, protocol=protocol
    )


def create_two_boxes(length=10):
    video = np.zeros((length, 40, 60), np.uint8)
    video[:, 2:12, 5:25], video[:, 25:35, 5:25] = 1, 2
    return video


def swap_ids_from(frame_index):
    video = create_two_boxes()
    video[frame_index:] = np.array([0, 2, 1], np.uint8)[video[frame_index:]]
    return video


def test_swapped_ids_give_two_confusion_segments(tmp_path):
    explanation = explain_videos(
        tmp_path, {"pair": create_two_boxes()}, ours={"pair": swap_ids_from(6)}
    )
    assert explanation["ours"] == pytest.approx(
        dict.fromkeys(CAUSES, 0) | {"j": 0.6, "confused": 0.4}
    )
    common = {"method": "ours", "sequence": "pair", "first": "00006", "last": "00009", "frames": 4}
    common |= {"cause": "confused", "j": 0, "cost": pytest.approx(0.2)}
    assert explanation.rows("failure") == [
        common | {"object": 1, "other": 2},
        common | {"object": 2, "other": 1},
    ]
    assert "00006-00009  confused with 2" in str(explanation)


@pytest.mark.parametrize(("proposal", "other"), [(4, 2), (7, "proposal 7")])
def test_confused_object_has_true_name_under_matching(proposal, other, tmp_path):
    estimate = np.array([0, 9, 4], np.uint8)[create_two_boxes()]
    estimate[8:, 2:12, 5:25] = proposal
    explanation = explain_videos(
        tmp_path, {"a": create_two_boxes()}, "plain-matched", ours={"a": estimate}
    )
    costliest = explanation.rows("failure")[0]
    assert (costliest["object"], costliest["cause"], costliest["other"]) == (1, "confused", other)


def test_gap_is_split_by_cause(tmp_path):
    truth, truncated = {"a": create_two_boxes(), "b": create_two_boxes()}, create_two_boxes()
    truncated[9:] = 0
    ours, baseline = truth | {"a": truncated}, truth | {"b": swap_ids_from(6)}
    explanation = explain_videos(tmp_path, truth, ours=ours, baseline=baseline)
    first, *ties, last = explanation.rows("gap")
    assert (first["cause"], first["sequence"], first["gain"]) == (
        "confused",
        "b",
        pytest.approx(0.2),
    )
    assert (last["cause"], last["sequence"], last["gain"]) == ("lost", "a", pytest.approx(-0.05))
    assert [row["gain"] for row in ties] == [0] * 5
    assert "ours is 15.0 points ahead of baseline" in explanation.report()


@pytest.mark.parametrize(("protocol", "skipped"), [("plain", 0), ("davis-2017", 1)])
def test_conditions_match_oracle(protocol, skipped, tmp_path):
    # Videos this long are read in several chunks, which must be merged.
    pairs = {
        f"v{seed}": cause_oracles.create_random_videos(seed, frame_count=40) for seed in range(2)
    }
    expected = {}
    for truth, estimate in pairs.values():
        scored = range(skipped, len(truth) - skipped)
        for object_id in (1, 2, 3):
            for frame_index, conditions in zip(
                scored, cause_oracles.iter_conditions(truth, object_id, scored), strict=True
            ):
                j = oracles.jaccard(
                    truth[frame_index] == object_id, estimate[frame_index] == object_id
                )
                for condition in conditions:
                    expected.setdefault(condition, []).append(j)
    truths, estimates = ({name: pair[index] for name, pair in pairs.items()} for index in (0, 1))
    rows = explain_videos(tmp_path, truths, protocol, ours=estimates).rows("condition")
    assert {row["condition"]: (row["frames"], row["j"]) for row in rows} == {
        condition: (len(values), pytest.approx(fmean(values)))
        for condition, values in expected.items()
    }
    for row in rows:
        assert sum(row[key] for key in ("j", *CAUSES)) == pytest.approx(1)


def test_perfect_masks_have_no_failures(tmp_path):
    explanation = explain_videos(
        tmp_path, {"a": create_two_boxes()}, ours={"a": create_two_boxes()}
    )
    assert "Every pixel is right." in explanation.report()
    assert explanation.table("failure").empty
    assert "cost" in explanation.table("failure")
    absent = explanation.table("condition").set_index("condition").loc["absent"]
    assert (absent["frames"], np.isnan(absent["j"])) == (0, True)
    with expect_error("too_few_methods"):
        explanation.rows("gap")
    with expect_error("unknown_level", match="'condition'"):
        explanation.rows("conditions")


@pytest.mark.slow
def test_command_prints_report_or_rows(tmp_path):
    explanation = explain_videos(
        tmp_path, {"pair": create_two_boxes()}, ours={"pair": swap_ids_from(6)}
    )
    before = read_files(tmp_path)
    result = run_command("explain", "truth", "ours", cwd=tmp_path)
    assert result.stdout == explanation.report()
    assert "confused  40.0  ████████████████████████" in result.stdout
    assert "Protocol plain: 1 sequence, 2 objects." in result.stderr
    result = run_command(
        "explain", "truth", "ours", "--per", "frame", "--format", "json", cwd=tmp_path
    )
    assert json.loads(result.stdout) == explanation.rows("frame")
    assert list(explanation.rows("frame")[0]) == [
        "method",
        "sequence",
        "object",
        "frame",
        "j",
        *CAUSES,
    ]
    assert read_files(tmp_path) == before


def test_causes_sum_to_one_on_every_benchmark(data_dir):
    """Each fixture is in its benchmark's layout, with its groups, expressions and special cases."""
    protocols = Workspace.open().list_configs("protocols")
    directories = [path for path in sorted(data_dir.glob("benchmarks/*")) if path.name in protocols]
    assert len(directories) >= 8
    for directory in directories:
        options = {"protocol": directory.name, "split": "val" if directory.name == "vost" else None}
        explanation = vosboard.explain(directory / "truth", directory / "pred", **options)
        for level in ("method", "sequence", "object", "frame"):
            for row in explanation.rows(level):
                total = sum(row[key] for key in ("j", *CAUSES))
                assert total == pytest.approx(1), (directory.name, row)
        assert (
            0
            < sum(row["cost"] for row in explanation.rows("failure"))
            <= 1 - explanation["pred"]["j"] + 1e-9
        )
        assert "quarter_4" in explanation.report()
