"""Seeded boards for the tests of tables and pages. They need no masks."""

from dataclasses import replace
from functools import partial

import numpy as np

from vosboard.analysis.board import Board, Entry
from vosboard.analysis.board_tables import create_board_table
from vosboard.config.dataset import Dataset, Penalties
from vosboard.config.protocol import Protocol
from vosboard.config.submission import Submission
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.metrics.error_analysis import CAUSES
from vosboard.records.record import Provenance, Record
from vosboard.scoring.results import MethodScores, ObjectScores, SequenceScores

STORED_IDS = tuple(BUILTIN_METRICS.get_stored_ids(BUILTIN_METRICS.get_default_ids()))
TRACKS = ("semi-supervised", "unsupervised")
UNTRUSTED_TEXT = (
    "=1+1 </script><img src=x onerror=alert(1)> [b]$x_1$ & 100% \\input{x} | é中 \x1b[31m"
)


def create_scores(method, frame_counts=None, **values_by_metric):
    """Return scores with one object in each sequence, and exactly these values: `j=[0.5, 0.7]`."""
    sequences = []
    for index, values in enumerate(zip(*values_by_metric.values(), strict=True)):
        scores = dict(zip(values_by_metric, map(float, values), strict=True))
        objects = (ObjectScores(1, frame_counts[index] if frame_counts else 10, scores),)
        sequences.append(SequenceScores(f"video-{index}", scores, objects))
    return MethodScores(method, tuple(values_by_metric), tuple(sequences))


def create_random_scores(method, skill, seed, sequences=12, frames=10, max_objects=2):
    """Return every stored metric, with frame scores that depend on `skill` and on the sequence."""
    random = np.random.default_rng(seed)
    sequence_offsets = np.random.default_rng(0).normal(0, 0.7, sequences)
    frame_names = tuple(f"{frame:05}" for frame in range(frames))
    sequence_scores = []
    for index in range(sequences):
        logit = skill + sequence_offsets[index] + random.normal(0, 0.4)
        objects = tuple(
            _create_random_object(random, object_id, logit, frame_names)
            for object_id in range(1, 2 + index % max_objects)
        )
        scores = _average_objects(objects, STORED_IDS)
        sequence_scores.append(SequenceScores(f"video-{index}", scores, objects))
    return MethodScores(method, STORED_IDS, tuple(sequence_scores))


def _create_random_object(random, object_id, logit, frames):
    j, f = 1 / (1 + np.exp(-logit - random.normal(0, 0.3, (2, len(frames))).cumsum(axis=1) / 2))
    frame_metric_ids = [key for key in STORED_IDS if BUILTIN_METRICS[key].per_frame]
    by_frame = {key: (1 - j) * random.random() for key in frame_metric_ids} | {
        "j": j,
        "f": f,
        "jf": (j + f) / 2,
        "pixel_error": np.round(5000 * (1 - j)),
        "dp": (1 - f) / 1000,
        "missed": (j < 0.3).astype(float),
    }
    means = {key: float(values.sum()) / len(frames) for key, values in by_frame.items()}
    scores = {key: means.get(key, means["j"]) for key in STORED_IDS}
    return ObjectScores(object_id, len(frames), scores, frames, by_frame)


def _average_objects(objects, metric_ids):
    return {key: sum(item.scores[key] for item in objects) / len(objects) for key in metric_ids}


def add_causes(scores, seed):
    """Distribute each object's lost J among the causes. As in real masks, it has only a few."""
    random = np.random.default_rng(seed)

    def add_object_causes(item):
        weights = random.dirichlet(np.ones(len(CAUSES))) * (random.permutation(len(CAUSES)) < 4)
        losses = np.outer(weights / weights.sum(), 1 - item.by_frame["j"])
        means = dict(zip(CAUSES, losses.mean(axis=1).tolist(), strict=True))
        by_frame = {**item.by_frame, **dict(zip(CAUSES, losses, strict=True))}
        return replace(item, scores={**item.scores, **means}, by_frame=by_frame)

    sequences = []
    for sequence in scores.sequences:
        objects = tuple(map(add_object_causes, sequence.objects))
        means = _average_objects(objects, CAUSES)
        sequences.append(replace(sequence, scores={**sequence.scores, **means}, objects=objects))
    return replace(scores, metrics=(*scores.metrics, *CAUSES), sequences=tuple(sequences))


def remove_frames(scores):
    def remove_sequence_frames(sequence):
        objects = tuple(replace(item, frames=(), by_frame={}) for item in sequence.objects)
        return replace(sequence, objects=objects)

    return replace(scores, sequences=tuple(map(remove_sequence_frames, scores.sequences)))


def create_record(scores):
    versions = {metric_id: scores.metric_set[metric_id].version for metric_id in scores.metrics}
    settings = {
        "protocol": Protocol().get_scoring_settings(),
        "penalties": Penalties().model_dump(),
    }
    return Record(
        Provenance("demo", "0.1.0", "plain", settings, versions, "a" * 64, "b" * 64), scores
    )


def create_entry(scores, kind="method", **submission):
    has_frames = any(item.frames for item in scores.sequences[0].objects)
    return Entry(
        scores.method,
        Submission(**submission),
        kind,
        record=create_record(remove_frames(scores)),
        load_frames=partial(replace, scores) if has_frames else None,
    )


def create_board(
    entries,
    board_id="demo",
    reported=None,
    attributes=None,
    frame_counts=None,
    metric_set=BUILTIN_METRICS,
    **dataset,
):
    return Board(
        board_id,
        Dataset(**{"truth": "truth", "publish": "frames"} | dataset),
        Protocol(description="Every annotated frame is scored."),
        tuple(entries),
        reported or {},
        frame_counts or {},
        attributes or {},
        metric_set=metric_set,
    )


def create_dataframe(board, **options):
    """Return what `vosboard.table` does for `board`."""
    return create_board_table(board, **options).to_dataframe()


def create_quoted_submission(board_id, source, name=None, **scores):
    """Return a submission that has only reported numbers."""
    results = {board_id: {"reported": {"source": source, "scores": scores}}}
    return Submission.model_validate({"name": name, "results": results})


def create_demo_board(board_id="demo", sequences=12, **dataset):
    """Return a board of six ranked methods in two tracks, and an entry of every other kind."""
    names = ["Alpha", "Beta", "Gamma", "Delta", "Epsilon", "Zeta"]
    skills = [2.0, 1.95, 1.2, 0.9, 0.3, -0.4]
    entries = [
        create_entry(
            create_random_scores(name.lower(), skill, seed + 1, sequences),
            name=name,
            supervision=TRACKS[seed % 2],
            paper="https://example.org/paper",
            date=f"202{seed}",
        )
        for seed, (name, skill) in enumerate(zip(names, skills, strict=True))
    ]
    entries += [
        create_entry(create_random_scores("vote", 2.6, 20, sequences), "fused", name="Vote"),
        create_entry(create_random_scores("first-mask", -1.5, 21, sequences), "reference"),
        Entry("broken", Submission(name="Broken"), status="failed", note="video-3 is missing."),
    ]
    quoted_scores = {"video-0": 0.5, "video-1": 0.8}
    return create_board(
        sorted(entries, key=lambda entry: entry.id),
        board_id,
        {"old": create_quoted_submission(board_id, "A paper, Table 1", "Old", j=quoted_scores)},
        {f"video-{index}": ("FM", "OCC")[: index % 3] for index in range(sequences)},
        **{"tracks": TRACKS, "attribute_names": {"FM": "Fast motion"}} | dataset,
    )
