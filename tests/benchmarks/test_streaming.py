"""With the truth on disk, `Evaluator` equals `score` under every benchmark's protocol."""

import json
import pickle

import pytest

import vosboard
from assertions import expect_error
from vosboard.api.options import open_scoring_inputs
from vosboard.masks.decoder import decode_frame
from vosboard.scoring.runner import align_predictions, create_tasks
from vosboard.scoring.selection import get_scored_range
from vosboard.scoring.sources import infer_mask_sources

PROTOCOLS = ["sa-v", "vost", "mose-v2", "lvos", "mevis", "ref-davis", "vots"]


def iter_updates(truth_path, prediction_path, **options):
    """Yield the arguments of `update` for every frame that a method saved."""
    dataset, predictions, pool = open_scoring_inputs(truth_path, prediction_path, options)
    tasks = create_tasks(dataset.truths, align_predictions(dataset, predictions))
    all_sources = infer_mask_sources(tasks, dataset.config.reading, dataset.protocol, pool)
    for (truth, estimates), sources in zip(tasks, all_sources, strict=True):
        empty = vosboard.Mask.empty(truth.shape)
        for estimate, source in zip(estimates, sources.estimates, strict=True):
            for index in get_scored_range(truth, dataset.protocol):
                if any(frames[index] for frames in estimate.tracks.values()):
                    masks = decode_frame(source, index).masks
                    ids = {*masks, *estimate.tracks} - {None}
                    planes = {truth.get_object(key).name: masks.get(key, empty) for key in ids}
                    yield truth.name, truth.frames[index], planes, estimate.group


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_evaluator_equals_score_on_fixture(data_dir, protocol):
    directory = data_dir / "benchmarks" / protocol
    truth, prediction = directory / "truth", directory / "pred"
    split = json.loads((directory / "expected.json").read_text()).get("split")
    expected = vosboard.score(truth, prediction, protocol=protocol, split=split, jobs=1)
    evaluator = vosboard.Evaluator(protocol, expected.metrics, truth=truth, split=split, jobs=1)
    updates = list(iter_updates(truth, prediction, protocol=protocol, split=split, jobs=1))
    for video, frame, planes, group in reversed(updates):
        evaluator.update(video, frame, estimate=planes, group=group)
    scores = pickle.loads(pickle.dumps(evaluator)).scores()
    for level in "method", "object":
        assert scores.rows(level) == [row | {"method": "estimate"} for row in expected.rows(level)]


@pytest.mark.parametrize("protocol", ["lvos", "youtube-vos"])
def test_protocol_that_needs_metadata_requires_truth(protocol):
    with expect_error("metadata_required", match="truth=PATH"):
        vosboard.Evaluator(protocol)
