"""Measures the scores and the speed of the fusion methods, for docs/fusion.md.

python tests/speed/fusion/figures.py DATA segtrack|davis|speed [--methods vote consensus ...]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import vosboard

SETTINGS = {
    "vote": {"method": "vote"},
    "aggregation": {"method": "aggregation"},
    "consensus": {"method": "consensus"},
    "literal": {"method": "aggregation", "votes": "hard"},
}
SEGTRACK_METHODS = ("dagseg", "fastseg", "jotseg", "keyseg", "seamseg")

# These videos, and agame, cinm, epo+ and siammask, are held out: never fit or tune on them.
HELD_OUT_SEQUENCES = "car-roundabout,dance-twirl,goat,parkour"
INPUT_SUBSETS = (
    ("ags", "andiff", "epo+", "matnet", "pdb"),
    ("agame", "cinm", "premvos", "ranet", "siammask"),
    ("cinm", "epo+", "siammask"),
    ("agame", "cinm", "epo+", "siammask"),
)


def get_davis_paths(data_directory, input_subset):
    return [data_directory / "outputs/davis-2016" / f"{method}.zip" for method in input_subset]


def get_segtrack_paths(data_directory):
    return [data_directory / "outputs/segtrack" / method for method in SEGTRACK_METHODS]


def print_fusion_scores(dataset, masks, methods, metrics, **options):
    """Print the scores of each input and of each fusion, over all videos and then on each."""
    with TemporaryDirectory() as directory:
        output_directories = [Path(directory, method) for method in methods]
        for output_directory in output_directories:
            vosboard.fuse(
                dataset,
                masks,
                output_directory,
                settings=SETTINGS[output_directory.name],
                **options,
            )
        scores = vosboard.score(dataset, [*masks, *output_directories], metrics=metrics, **options)
    for row in scores.rows():
        values = [row[metric] for metric in metrics]
        values += [
            sequence_row[metrics[0]]
            for sequence_row in scores.rows("sequence")
            if sequence_row["method"] == row["method"]
        ]
        print(f"{row['method']:12}", *(f"{value:9.4f}" for value in values))
    print(flush=True)


def measure_segtrack(data_directory, methods):
    print_fusion_scores(
        "segtrack",
        get_segtrack_paths(data_directory),
        methods,
        ["pixel_error", "j"],
        data_dir=data_directory,
    )


def measure_davis(data_directory, methods):
    for input_subset in INPUT_SUBSETS:
        masks = get_davis_paths(data_directory, input_subset)
        print_fusion_scores(
            "davis-2016",
            masks,
            methods,
            ["j", "f"],
            data_dir=data_directory,
            sequences=HELD_OUT_SEQUENCES,
        )


def measure_speed(data_directory, methods):
    """Time whole processes, on every DAVIS video that has frames and on one short video."""
    frames_directory = data_directory / "davis-2016/JPEGImages/480p"
    frame_counts = {
        video.name: len(list(video.iterdir())) for video in sorted(frames_directory.iterdir())
    }
    for videos in (list(frame_counts), ["horsejump-high"]):
        frame_count = sum(frame_counts[video] for video in videos)
        fuse_arguments = [
            "davis-2016",
            *get_davis_paths(data_directory, INPUT_SUBSETS[0]),
            "--sequences",
            ",".join(videos),
        ]
        for method in methods:
            with TemporaryDirectory() as directory:
                options = ["--method", method, "--data-dir", data_directory]
                options += ["--out", Path(directory, "fused")]
                start = time.perf_counter()
                command = [sys.executable, "-m", "vosboard", "fuse", *fuse_arguments, *options]
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                wall_seconds, cpu_seconds = (
                    time.perf_counter() - start,
                    usage.ru_utime + usage.ru_stime,
                )
            if status:
                sys.exit(f"vosboard fuse --method {method} failed with wait status {status}.")
            print(
                f"{method}, {frame_count} frames: {wall_seconds:.1f} s, "
                f"{frame_count / wall_seconds:.1f} frames/s, "
                f"{1000 * cpu_seconds / frame_count:.0f} ms of CPU per frame, "
                f"{usage.ru_maxrss / 1024:.0f} MB in the largest process",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"segtrack": measure_segtrack, "davis": measure_davis, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--methods", nargs="+", choices=SETTINGS, default=list(SETTINGS)[:3])
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data, arguments.methods)
