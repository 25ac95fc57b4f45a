"""Digests of a score's inputs: the entry, its masks and the truth.

Committed records and manifests contain these digests. Changing what one is computed from makes all
of them stale.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path

from vosboard.config.submission import SubmissionResult
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.model import Estimate, Truth
from vosboard.datasets.predictions import Prediction, list_disk_paths
from vosboard.datasets.sidecars import MotionVectors
from vosboard.hashing import compute_digest, compute_file_digest
from vosboard.masks.raster import Frame
from vosboard.masks.sequence import AlignedTracks

FILES_DIGEST_PREFIX = "files:"
"""Marks a masks digest that can be verified from the mask files alone, without the truth."""

# Format 2 hashed this text, so it must not follow renames in the source.
_OBJECT_TEMPLATE = (
    "{}: Target(name={!r}, positions={!r}, group={!r}, description={!r}, extra_zeros={})"
)
_METADATA_TEMPLATE = "({{{}}}, {}, {!r}, {!r})"
_MOTION_TEMPLATE = "({!r}, {!r})"

_TRUTH_SETTING_KEYS = {"synthetic", "reading", "sequences", "splits", "split", "motion"}
_TEXT_SUFFIXES = (".json", ".csv", ".txt")
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9  # That of the coarsest file systems.


def compute_entry_digest(result: SubmissionResult | None, masks_digests: Mapping[str, str]) -> str:
    """Return a digest of `result` and of its fusion inputs' `masks_digests`.

    `result` is None for a reference row.
    """
    input_ids = result.fusion.inputs if result and result.fusion else ()
    return compute_digest(
        result and result.model_copy(update={"reported": None}),
        [masks_digests.get(input_id) for input_id in input_ids],
    )


def compute_prediction_digest(
    prediction: Prediction, content_digests: MutableMapping[str, str]
) -> str:
    """Return a digest of a prediction's files and reading options.

    `content_digests` memoizes by the files' `stat`, so that unchanged files aren't read again.
    """
    root_length = len(os.fspath(prediction.root))
    paths = {path[root_length:].replace(os.sep, "/"): path for path in list_disk_paths(prediction)}
    if prediction.motion_path.is_file():
        paths["motion"] = os.fspath(prediction.motion_path)
    stats = {name: os.stat(path) for name, path in sorted(paths.items())}
    # Unlike `st_mtime`, `st_ctime` can't be reset. On Windows it is the creation time instead.
    stat_digest = compute_digest(
        [
            (name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for name, stat in stats.items()
        ]
    )
    age_ns = time.time_ns() - max((stat.st_ctime_ns for stat in stats.values()), default=0)
    content_digest = content_digests.get(stat_digest) or compute_digest(
        [(name, _compute_content_digest(paths[name])) for name in stats]
    )
    if sys.platform != "win32" and age_ns > _TIMESTAMP_RESOLUTION_NS:
        content_digests[stat_digest] = content_digest
    return FILES_DIGEST_PREFIX + compute_digest(content_digest, prediction.reading)


def compute_estimates_digest(estimates: Iterable[Estimate]) -> str:
    """Return a digest of one method's aligned masks for one sequence."""
    return "".join(
        compute_digest(
            _compute_tracks_digest(estimate.tracks),
            estimate.reading,
            estimate.pairing_description,
            format_motion_rows(estimate.motion),
        )
        for estimate in estimates
    )


def compute_settings_digest(dataset: ResolvedDataset) -> str:
    """Return a digest of the settings that decide how the truth is read and which frames count."""
    return compute_digest(
        dataset.config.model_dump(mode="json", include=_TRUTH_SETTING_KEYS, exclude_defaults=True),
        dataset.protocol.get_scoring_settings(exclude_defaults=True),
    )


def compute_truth_files_digest(dataset: ResolvedDataset) -> str:
    """Return a digest of the truth's bytes, metadata and settings, without decoding a mask."""
    sequence_digests = list(map(compute_stored_truth_digest, dataset.truths))
    return compute_digest(compute_settings_digest(dataset), sequence_digests)


def compute_stored_truth_digest(truth: Truth) -> str:
    """Return a digest of one sequence's undecoded truth and its metadata."""
    objects = ", ".join(
        _OBJECT_TEMPLATE.format(
            object_id, info.name, info.frame_indices, info.group, info.description, info.extra_zeros
        )
        for object_id, info in truth.objects.items()
    )
    return compute_digest(
        truth.name,
        truth.frames,
        _compute_tracks_digest(truth.tracks),
        format_motion_rows(truth.motion),
        _METADATA_TEMPLATE.format(
            objects, truth.has_object_list, truth.estimate_groups, truth.alias
        ),
    )


def compute_frames_digest(frames: Iterable[Frame | None]) -> str:
    """Return a digest of undecoded frames. None is a missing frame."""
    hasher = hashlib.sha256()
    for frame in frames:
        hasher.update(hashlib.sha256(frame.fingerprint()).digest() if frame else b"-")
    return hasher.hexdigest()


def format_motion_rows(motion: MotionVectors | None) -> list[str]:
    """Return supplied motion in the form in which it is hashed."""
    return sorted(_MOTION_TEMPLATE.format(*item) for item in (motion or {}).items())


def _compute_tracks_digest(tracks: AlignedTracks) -> str:
    return compute_digest([(key, compute_frames_digest(frames)) for key, frames in tracks.items()])


def _compute_content_digest(path: str) -> str:
    if not path.lower().endswith(_TEXT_SUFFIXES):
        return compute_file_digest(Path(path))
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            hasher.update(block.replace(b"\r", b""))  # Git may convert line endings.
    return hasher.hexdigest()
