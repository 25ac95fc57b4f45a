"""The files that the site's viewer loads for one video, each rendered on request.

A video's preview has `video.js`, the images `<frame index>.jpg`, and the truth in `masks-<n>.js`.
A method's preview has its curves in `method.js`, and its estimates in `masks-<n>.js`. The browser
overlays the two, so it can color the errors of any selection of objects.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from math import ceil, nan
from pathlib import Path

import numpy as np

from vosboard.atomic import create_directory_atomically
from vosboard.datasets.model import Estimate
from vosboard.masks.clips import RgbClip
from vosboard.masks.decoder import MaskSource
from vosboard.masks.mask import Mask
from vosboard.masks.rle import Runs
from vosboard.parallel import Pool
from vosboard.scoring.pipeline import score_sequence
from vosboard.scoring.plan import ScoringPlan
from vosboard.scoring.results import SequenceScores
from vosboard.scoring.sources import SequenceSources
from vosboard.viewer.encoding import encode_curves, encode_integers, encode_script
from vosboard.viewer.video import ScoredDataset, ScoredVideo, Video

PREVIEW_VERSION = 2
"""Part of the cache key of previews. Increment it when their files change."""

_MAX_SIDE = 1280
_FRAMES_PER_FILE = 25
_JPEG_QUALITY = 80
_VOID_INDEX = -1
"""The object index of the void pixels."""
_J_TOLERANCE = 5e-4
"""Half of J's last displayed digit."""

type PreviewFiles = dict[str, Callable[[], bytes]]
"""By file name, the function that renders the file."""
type Preview = Callable[[], PreviewFiles]
"""A deferred call of `list_video_files` or `list_method_files`."""
type _MaskReader = Callable[[int], Mapping[int, Mask]]
"""Maps a frame index to that frame's masks by object index."""


def list_video_files(video: Video) -> PreviewFiles:
    """Return the files that all methods share. No mask or image is read until one is rendered."""
    height, width = (ceil(side / _compute_stride(video)) for side in video.truth.shape)

    def render_metadata() -> bytes:
        return encode_script(
            {
                "frames": video.truth.frames,
                "width": width,
                "height": height,
                "hasPictures": video.images is not None,
                "framesPerFile": _FRAMES_PER_FILE,
                "objects": [
                    {"id": name, "description": description}
                    for name, description in video.object_descriptions.items()
                ],
            }
        )

    def read_masks(frame_index: int) -> dict[int, Mask]:
        indices = {name: index for index, name in enumerate(video.object_descriptions)}
        objects, void = video.read_truth(frame_index)
        masks = {indices[name]: mask for name, mask in objects.items() if name in indices}
        return masks | ({_VOID_INDEX: void} if void else {})

    image_files: PreviewFiles = {
        f"{frame_index}.jpg": partial(_render_image, video.images, frame_index, (width, height))
        for frame_index in range(len(video.images or ()))
        if video.images
    }
    return {"video.js": render_metadata} | image_files | _list_mask_files(video, read_masks)


def list_method_files(
    video: Video,
    estimates: Sequence[Estimate],
    sources: Sequence[MaskSource],
    plan: ScoringPlan,
    recorded: SequenceScores | None = None,
) -> PreviewFiles:
    """Score one method on `video`, so that its curves match its masks, and return its files.

    It runs in this process, which may be a worker or a server's thread.
    `recorded` are the scores that the rest of the site shows. The viewer warns if J differs.
    """
    scores = score_sequence(
        video.truth, estimates, SequenceSources(video.source, tuple(sources)), plan
    )
    scored = ScoredVideo(video, estimates, sources, scores)
    recorded_j = recorded.scores.get("j", nan) if recorded else nan
    content = {
        "curves": encode_curves([scores], plan.metric_set),
        "differs": bool(abs(recorded_j - scores.scores.get("j", nan)) > _J_TOLERANCE),
    }

    def read_masks(frame_index: int) -> dict[int, Mask]:
        return {pair.object_index: pair.estimate for pair in scored.read_pairs(frame_index)}

    return {"method.js": partial(encode_script, content)} | _list_mask_files(video, read_masks)


def create_previews(
    scored: ScoredDataset, plan: ScoringPlan
) -> dict[tuple[str, str | None], Preview]:
    """Return previews with `plan`'s curves by (sequence, method), where None is the video."""
    previews: dict[tuple[str, str | None], Preview] = {}
    for name, video in scored.videos.items():
        previews[name, None] = partial(list_video_files, video)
        for method, masks in scored.scored_videos[name].items():
            previews[name, method] = partial(
                list_method_files, video, masks.estimates, masks.sources, plan
            )
    return previews


def write_previews(previews: Mapping[Path, Preview], pool: Pool, label: str) -> None:
    """Render each preview into its directory, which is created atomically."""
    pool.map(_write_preview, list(previews.items()), label)


def _write_preview(task: tuple[Path, Preview]) -> None:
    directory, preview = task
    with create_directory_atomically(directory) as staging_directory:
        for name, render in preview().items():
            (staging_directory / name).write_bytes(render())


def _list_mask_files(video: Video, read_masks: _MaskReader) -> PreviewFiles:
    chunks = batched(range(len(video.truth.frames)), _FRAMES_PER_FILE, strict=False)
    return {
        f"masks-{index}.js": partial(_render_masks, read_masks, chunk, _compute_stride(video))
        for index, chunk in enumerate(chunks)
    }


def _render_masks(read_masks: _MaskReader, frame_indices: Sequence[int], stride: int) -> bytes:
    frames = [
        {index: _subsample_runs(mask.runs, stride) for index, mask in masks.items()}
        for masks in map(read_masks, frame_indices)
    ]
    all_runs = [np.empty((0, 3), np.int32), *(runs for frame in frames for runs in frame.values())]
    return encode_script(
        {
            "frames": [[[index, len(runs)] for index, runs in frame.items()] for frame in frames],
            "runs": encode_integers(np.concatenate(all_runs).T.ravel()),
        }
    )


def _render_image(images: RgbClip, frame_index: int, size: tuple[int, int]) -> bytes:
    from PIL import Image

    # Images often have another resolution than their masks.
    image = Image.fromarray(images.frames[frame_index].read_rgb()).resize(
        size, Image.Resampling.BOX
    )
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()


def _compute_stride(video: Video) -> int:
    """Return the integer factor by which a large video is subsampled."""
    return ceil(max(video.truth.shape) / _MAX_SIDE)


def _subsample_runs(runs: Runs, stride: int) -> Runs:
    """Return the runs of the pixels whose row and column are multiples of `stride`."""
    subsampled: Runs = -(-runs[runs[:, 0] % stride == 0] // stride)
    return subsampled[subsampled[:, 1] < subsampled[:, 2]]
