"""Measures each preset's CPU time per frame, and its peak memory on a large dataset.

    python tests/speed/protocols.py time DATA [DIRECTORY]
    python tests/speed/protocols.py memory [DIRECTORY [PRESET...]]

DATA holds `davis-2017/` and `outputs/davis-2017/osvos.zip`. DIRECTORY caches the generated files.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from timing import measure_command

import downloads
import vosboard

PRESETS = [
    "davis-2017",
    "mose",
    "mose-v2",
    "lvos",
    "youtube-vos",
    "vost",
    "sa-v",
    "mevis",
    "ref-davis",
    "vots",
]
VIDEO_COUNT = 500
FRAME_COUNT = 300
ROUND_COUNT = 3


def read_davis_masks(data_directory):
    """Return the truth and OSVOS's masks, by video."""
    truth, masks = {}, {}
    with ZipFile(data_directory / "outputs/davis-2017/osvos.zip") as archive:
        members = {tuple(name.split("/")[-2:]): name for name in archive.namelist()}
        for directory in sorted((data_directory / "davis-2017/Annotations/480p").iterdir()):
            paths = sorted(directory.glob("*.png"))
            truth[directory.name] = [np.array(Image.open(path)) for path in paths]
            files = (archive.open(members[directory.name, path.name]) for path in paths)
            masks[directory.name] = [np.array(Image.open(file)) for file in files]
    return truth, masks


def measure_frame_time(data_directory, directory):
    if missing_presets := [name for name in PRESETS if not (directory / name / "ready").exists()]:
        truth, masks = read_davis_masks(data_directory)
        object_ids = {name: downloads.get_object_ids(video) for name, video in truth.items()}
        for preset in missing_presets:
            downloads.save_download(directory / preset / "truth", preset, truth)
            downloads.save_masks(directory / preset / "masks", preset, masks, object_ids)
            (directory / preset / "ready").touch()
    frame_count = len(list((data_directory / "davis-2017/Annotations/480p").glob("*/*.png")))
    durations_by_preset = {preset: [] for preset in PRESETS}
    for _ in range(1 + ROUND_COUNT):  # The first round loads the compiled code.
        for preset, durations in durations_by_preset.items():
            paths = directory / preset / "truth", directory / preset / "masks"
            start = time.process_time()
            vosboard.score(*paths, protocol=preset, metrics="columns", jobs=1)
            durations.append(time.process_time() - start)
    for preset, durations in durations_by_preset.items():
        annotator_count = 4 if preset == "ref-davis" else 1
        min_seconds = min(durations) / annotator_count
        ratio = min_seconds / min(durations_by_preset["davis-2017"])
        milliseconds = min_seconds / frame_count * 1000
        print(f"{preset:12} {milliseconds:5.2f} ms per frame, {ratio:4.2f}x davis-2017")


def create_large_download(directory, preset):
    """Save one small video with three objects, and hard-link its files under many names."""
    video = np.zeros((FRAME_COUNT, 48, 64), np.uint8)
    for frame_index, labels in enumerate(video):
        left = frame_index % 40
        for object_id in 1, 2, 3:
            labels[12 * object_id : 12 * object_id + 9, left : left + 20] = object_id
    downloads.save_download(directory / "truth", preset, {"clip": video})
    downloads.save_masks(directory / "masks", preset, {"clip": np.roll(video, 1, 2)})
    names = ["clip", *(f"clip{index}" for index in range(1, VIDEO_COUNT))]
    for clip_directory in list(directory.glob("**/clip")):
        for parent, _, files in os.walk(clip_directory):
            for name in names[1:]:
                copy_directory = clip_directory.with_name(name) / Path(parent).relative_to(
                    clip_directory
                )
                copy_directory.mkdir(parents=True)
                for file in files:
                    os.link(f"{parent}/{file}", f"{copy_directory}/{file.replace('clip', name)}")
    for path in directory.glob("truth/**/*meta*.json"):
        downloads.save_file(
            path, {"videos": dict.fromkeys(names, json.loads(path.read_text())["videos"]["clip"])}
        )
    for path in directory.glob("truth/**/*.txt"):
        if path.name in ("list.txt", "val.txt", "sav_val.txt"):
            path.write_text("\n".join(names))


def create_large_mask_dict(directory, megabytes=500):
    """Save a mask_dict.json in which, as in a training set, most masks are of other videos."""
    rng = np.random.default_rng(0)
    video = np.array([rng.random((48, 64)) < 0.3] * 100, np.uint8)
    path = (
        downloads.save_download(directory / "truth", "mevis", {"clip": video})
        / "valid_u/mask_dict.json"
    )
    downloads.save_masks(directory / "masks", "mevis", {"clip": np.roll(video, 1, 2)})
    masks = json.dumps(json.loads(path.read_text())["clip-1"])
    with path.open("w") as file:
        file.write(f'{{"clip-1": {masks}')
        file.writelines(f', "{key}": {masks}' for key in range(megabytes * 10**6 // len(masks)))
        file.write("}")


def measure_memory(directory, presets):
    for name in presets:
        dataset_directory, preset = (
            directory / f"large-{name}",
            "mevis" if name == "mask_dict" else name,
        )
        if not (dataset_directory / "ready").exists():
            if name == "mask_dict":
                create_large_mask_dict(dataset_directory)
            else:
                create_large_download(dataset_directory, preset)
            (dataset_directory / "ready").touch()
        paths = dataset_directory / "truth", dataset_directory / "masks"
        timing = measure_command(
            [sys.executable, "-m", "vosboard", "score", *paths, "--protocol", preset]
        )
        print(
            f"{name:12} {timing.megabytes:4.0f} MB, {timing.cpu_seconds:5.1f} s of CPU",
            flush=True,
        )


if __name__ == "__main__":
    part_name, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary_directory:
        if part_name == "time":
            measure_frame_time(Path(arguments[0]), Path([*arguments, temporary_directory][1]))
        else:
            measure_memory(
                Path([*arguments, temporary_directory][0]), arguments[1:] or ["mask_dict", *PRESETS]
            )
