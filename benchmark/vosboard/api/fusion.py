"""`fuse` and `fuse_arrays`: one set of masks from several methods."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from vosboard.api.options import (
    Environment,
    Names,
    Predictions,
    Settings,
    open_environment,
    parse_names,
    parse_reading,
)
from vosboard.config.fusion import FusionSettings
from vosboard.config.yaml_io import load_yaml, validate_config
from vosboard.formatting.escaping import to_single_line
from vosboard.fusion import runner
from vosboard.fusion.inputs import (
    list_dataset_sequences,
    list_directory_sequences,
    open_inputs,
    require_separate_output,
)
from vosboard.masks.mask import Clip, Labels, Rgb
from vosboard.output_directory import replace_directory
from vosboard.workspace.manifests import load_stored_manifest
from vosboard.workspace.predictions import resolve_predictions
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.workspace import PathLike


def fuse(
    dataset: PathLike,
    predictions: Predictions,
    out: PathLike,
    *,
    method: str | None = None,
    settings: Settings | PathLike | None = None,
    sequences: Names | None = None,
    reading: Settings | None = None,
    **environment: Unpack[Environment],
) -> list[str]:
    """Write palette PNGs to `out`, and return the sequences' names. No true mask is read.

    `dataset` is an id, or a directory of video frames with a subdirectory for each sequence.
    """
    fusion_settings = _parse_settings(method, settings)
    runner.require_libraries(fusion_settings)
    workspace, pool = open_environment(environment)
    names, mask_reading = parse_names(sequences), parse_reading(reading)
    is_id = isinstance(dataset, str) and dataset in workspace.list_configs("datasets")
    if not is_id and Path(dataset).is_dir():
        inputs = resolve_predictions(predictions, workspace, None, mask_reading)
        selection = list_directory_sequences(
            Path(dataset), inputs, names, needs_frames=fusion_settings.needs_frames
        )
    else:
        resolved = resolve_dataset(workspace, dataset, DatasetOverrides(sequences=names), pool=pool)
        inputs = resolve_predictions(predictions, workspace, resolved, mask_reading)
        selection = list_dataset_sequences(
            resolved, inputs, load_stored_manifest(workspace, resolved)
        )
    require_separate_output(output_directory := Path(out).expanduser(), selection, inputs)
    videos, readings = open_inputs(selection, inputs, pool)
    for line in readings:
        logging.getLogger("vosboard").info(to_single_line(line))
    with replace_directory(
        output_directory, "fuse", keep_other_directories=True
    ) as staging_directory:
        runner.fuse_videos(videos, fusion_settings, staging_directory, pool)
    return [video.name for video in videos]


def fuse_arrays(
    inputs: Sequence[Clip[Labels | None]],
    frames: Clip[Rgb] | None = None,
    *,
    method: str | None = None,
    settings: Settings | PathLike | None = None,
) -> list[Labels]:
    """Fuse one video. Each input is (time, height, width), or a list with None for gaps."""
    return runner.fuse_arrays(inputs, frames, _parse_settings(method, settings))


def _parse_settings(method: str | None, settings: Settings | PathLike | None) -> FusionSettings:
    if isinstance(settings, str | os.PathLike):
        settings = load_yaml(Path(settings), FusionSettings).model_dump(exclude_unset=True)
    content = {**(settings or {}), **({"method": method} if method else {})}
    return validate_config(content, FusionSettings, "The fusion settings")
