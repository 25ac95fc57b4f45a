"""Runs a fusion method on videos, and writes files or returns arrays."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from vosboard.config.fusion import FusionSettings
from vosboard.config.manifest import Manifest
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction
from vosboard.errors import VosboardError, format_count, format_truncated_list
from vosboard.fusion.inputs import list_dataset_sequences, open_inputs
from vosboard.fusion.video import (
    SAME_IDS_SUGGESTION,
    Video,
    Window,
    drop_missing,
    find_sole_id,
    split_video,
)
from vosboard.fusion.voting import MajorityVote
from vosboard.limits import MAX_ID
from vosboard.masks.io.images import write_labels
from vosboard.masks.mask import Clip, Labels, Rgb
from vosboard.optional import import_optional
from vosboard.parallel import Pool

_BATCH_FRAME_COUNT = 20_000
"""The features and models of about this many frames are in memory at once."""
_ID_CHECK_FRAME_COUNT = 4


class Method[Features, Model](Protocol):
    """Features are extracted by window, a model is fitted by video, and windows are labeled.

    A method can thus use the whole video, although no task holds more than one window of it.
    """

    def split_video(self, video: Video, frames_per_worker: int, /) -> list[Window]:
        """Split `video`. The windows may depend on `frames_per_worker` only if no mask does."""

    def extract_features(self, window: Window, /) -> Features:
        """Return what `fit_model` needs from `window.frame_indices`."""

    def fit_model(self, features: Sequence[Features], /) -> Model:
        """Return the model of a video, given the `features` of each of its windows."""

    def label_window(self, window: Window, model: Model, /) -> Iterator[Labels]:
        """Yield a label image for each of `window.frame_indices`."""


def require_libraries(settings: FusionSettings) -> None:
    """Raise `MissingLibraryError` if the method needs a library that is not installed."""
    if settings.method == "aggregation":
        for module_name in "maxflow", "skimage.segmentation":
            import_optional(module_name, "The aggregation method")


def fuse_dataset(
    dataset: ResolvedDataset,
    manifest: Manifest | None,
    predictions: Sequence[Prediction],
    settings: FusionSettings,
    output_directory: Path,
    pool: Pool,
) -> None:
    """Fuse `predictions` on the sequences of `dataset`, whose stored manifest is `manifest`."""
    require_libraries(settings)
    inputs = open_inputs(list_dataset_sequences(dataset, predictions, manifest), predictions, pool)
    fuse_videos(inputs.videos, settings, output_directory, pool)


def fuse_videos(
    videos: Sequence[Video], settings: FusionSettings, output_directory: Path, pool: Pool
) -> None:
    """Write `<video>/<frame>.png` in `output_directory` for every frame that any input has."""
    method = _create_method(settings)
    _validate_videos(videos, settings)
    write_window = partial(_write_window, method, output_directory)
    for batch in _iterate_batches(videos):
        pool.map(write_window, _fit_models(method, batch, pool), "Fusing")


def fuse_arrays(
    inputs: Sequence[Clip[Labels | None]], frames: Clip[Rgb] | None, settings: FusionSettings
) -> list[Labels]:
    """Fuse one video in this process.

    Each of `inputs` has a mask of ids or booleans for each frame, or None for a missing frame.
    """
    method = _create_method(settings)
    clips = [[_convert_to_labels(clip[index]) for index in range(len(clip))] for clip in inputs]
    first_mask = next((mask for clip in clips for mask in drop_missing(clip)), None)
    if first_mask is None:
        raise VosboardError(
            "There are no masks to fuse. Pass at least one input with a mask.", code="no_masks"
        )
    frame_names = list(map(str, range(len(clips[0]))))
    height, width = first_mask.shape
    video = Video("video", frame_names, (height, width), frames, _unify_ids(clips))
    _validate_videos([video], settings)
    tasks = _fit_models(method, [video], Pool(jobs=1))
    return [labels for task in tasks for labels in method.label_window(*task)]


def _create_method(settings: FusionSettings) -> Method[Any, Any]:
    # The vote needs none of these imports. The other methods load them before workers are forked.
    require_libraries(settings)
    if settings.method == "vote":
        return MajorityVote()
    if settings.method == "aggregation":
        from vosboard.fusion.aggregation.method import Aggregation

        return Aggregation(settings)
    from vosboard.fusion.consensus.method import Consensus

    return Consensus()


def _fit_models(
    method: Method[Any, Any], videos: Sequence[Video], pool: Pool
) -> list[tuple[Window, Any]]:
    """Return every window of `videos`, with the model of its video."""
    frames_per_worker = -(-sum(map(len, videos)) // pool.worker_count)
    windows_by_video = [method.split_video(video, frames_per_worker) for video in videos]
    if isinstance(method, MajorityVote):  # It has no features, so workers would only add overhead.
        pool = Pool(jobs=1)
    all_windows = [window for windows in windows_by_video for window in windows]
    features = iter(pool.map(method.extract_features, all_windows, "Extracting features"))
    features_by_video = [list(islice(features, len(windows))) for windows in windows_by_video]
    models = pool.map(method.fit_model, features_by_video, "Fitting models")
    return [
        (window, model)
        for windows, model in zip(windows_by_video, models, strict=True)
        for window in windows
    ]


def _write_window(
    method: Method[Any, Any], output_directory: Path, task: tuple[Window, Any]
) -> None:
    window, model = task
    directory, frame_names = output_directory / window.video.name, window.video.frame_names
    for index, labels in zip(window.frame_indices, method.label_window(window, model), strict=True):
        # If every input lacks the frame, an empty mask would be mistaken for a prediction.
        if labels.any() or drop_missing(window.read_masks(index)):
            write_labels(directory / f"{frame_names[index]}.png", labels)


def _iterate_batches(videos: Sequence[Video]) -> Iterator[list[Video]]:
    batch: list[Video] = []
    frame_count = 0
    for video in filter(len, videos):
        batch.append(video)
        frame_count += len(video)
        if frame_count >= _BATCH_FRAME_COUNT:
            yield batch
            batch, frame_count = [], 0
    yield batch


def _validate_videos(videos: Sequence[Video], settings: FusionSettings) -> None:
    if settings.needs_frames and (
        names := [video.name for video in videos if video.frames is None]
    ):
        raise VosboardError(
            f"The {settings.method} method needs the frames, and there are none for "
            f"{format_truncated_list(names)}. Add them, fuse only the sequences that have them, "
            "or use the vote method.",
            code="missing_video_frames",
        )
    for video in videos:
        lengths = {f"input {number}": len(clip) for number, clip in enumerate(video.inputs, 1)}
        if video.frames is not None and settings.needs_frames:
            lengths["the video"] = len(video.frames)
        for name, length in lengths.items():
            if length != len(video):
                raise VosboardError(
                    f"{video.name}: {name} has {format_count(length, 'frame')}, not "
                    f"{len(video):,}. Give all the same length, with None for a missing frame.",
                    code="wrong_frame_count",
                )
        _validate_ids(video)


def _validate_ids(video: Video) -> None:
    """Raise an error if no two inputs share an id, and warn of an input that mostly differs.

    The check samples a few frames, and counts the pixels that are foreground in several inputs.
    """
    conflict_counts, match_counts = np.zeros((2, len(video.inputs)), np.int64)
    for window in split_video(video, max(-(-len(video) // _ID_CHECK_FRAME_COUNT), 1)):
        masks = window.read_masks(window.frame_indices[0])
        input_indices = [index for index, mask in enumerate(masks) if mask is not None]
        if len(input_indices) < 2:
            continue
        ids = np.stack([mask.ravel() for mask in drop_missing(masks)])
        ids = ids[:, np.count_nonzero(ids, axis=0) > 1]
        for index, input_ids in zip(input_indices, ids, strict=True):
            has_match = (ids == input_ids).sum(axis=0) > 1
            match_counts[index] += np.count_nonzero(input_ids[has_match])
            conflict_counts[index] += np.count_nonzero(input_ids[~has_match])
    if conflict_counts.any() and not match_counts.any():
        raise VosboardError(
            f"{video.name}: no two inputs give an object the same id. {SAME_IDS_SUGGESTION}",
            code="inconsistent_ids",
        )
    if outliers := [
        f"input {index + 1}" for index in np.flatnonzero(conflict_counts > match_counts)
    ]:
        logging.getLogger("vosboard").warning(
            f"Note: in {video.name}, the ids of {format_truncated_list(outliers)} mostly differ "
            f"from those of the other inputs. {SAME_IDS_SUGGESTION}"
        )


def _unify_ids(clips: list[list[Labels | None]]) -> list[list[Labels | None]]:
    """If no input has several objects, give the object the same id in all of them."""
    ids_by_input = [
        {int(value) for mask in drop_missing(clip) for value in np.unique(mask[mask > 0])}
        for clip in clips
    ]
    if not (sole_id := find_sole_id(ids_by_input)):
        return clips
    return [
        clip
        if ids == {sole_id}
        else [None if mask is None else _convert_to_labels((mask > 0) * sole_id) for mask in clip]
        for clip, ids in zip(clips, ids_by_input, strict=True)
    ]


def _convert_to_labels(mask: ArrayLike | None) -> Labels | None:
    if mask is None:
        return None
    array = np.asarray(mask)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biu":
        raise VosboardError(
            f"A mask is {array.dtype} of shape {array.shape}. Pass (height, width) arrays of ids "
            "or booleans; threshold probabilities first.",
            code="invalid_array",
        )
    if array.min() < 0 or array.max() > MAX_ID:
        raise VosboardError(
            f"A mask holds ids outside 0 to {MAX_ID:,}. Renumber its objects.",
            code="limit_exceeded",
        )
    return array.astype(np.min_scalar_type(int(array.max())), copy=False)
