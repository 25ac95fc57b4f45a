"""Shows that reading time grows at most linearly with the input size, on generated files.

    python tests/speed/reading.py WORK_DIR

Each case runs at a base size and at ten times that size, or at the limit of 4,096 objects.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image
from timing import build_score_command, measure_command
from workloads import cache_directory


@cache_directory
def create_array_files(directory, video_count, suffix):
    """Save many tiny videos as the arrays of one file."""
    directory.mkdir(parents=True)
    video = np.zeros((4, 24, 32), np.uint8)
    video[:, 4:12, 6:20] = 1
    names = [f"v{index}" for index in range(video_count)]
    for name in ("truth", "method"):
        if suffix == "npz":
            np.savez_compressed(directory / name, **dict.fromkeys(names, video))
        else:
            scipy.io.savemat(
                directory / f"{name}.mat", dict.fromkeys(names, video.transpose(1, 2, 0))
            )


@cache_directory
def create_object_grid(directory, object_count):
    """Save a grid of small objects, of which the method misses two."""
    ids = np.zeros(64 * 64, np.uint16)
    ids[:object_count] = np.arange(1, object_count + 1)
    truth = np.kron(ids.reshape(64, 64), np.pad(np.ones((6, 6), np.uint16), 1))
    for name, labels in ("truth", truth), ("method", truth * (truth > 2)):
        (directory / name / "v").mkdir(parents=True)
        for frame_index in range(10):
            Image.fromarray(labels).save(directory / name / "v" / f"{frame_index:05}.png")


def print_timing(label, directory, suffix="", options=()):
    truth, method = (directory / f"{name}{suffix}" for name in ("truth", "method"))
    timing = measure_command(build_score_command(truth, [method], *options, protocol="plain"))
    cells = [f"{timing.seconds:.2f} s", f"{timing.cpu_seconds:.2f} s", f"{timing.megabytes:.0f} MB"]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    work_directory = Path(sys.argv[1]).resolve()
    print("| work | time | CPU time | memory |\n|---|---|---|---|")
    for suffix, time_axis in ("npz", "first"), ("mat", "last"):
        options = "--read-truth", f"time_axis={time_axis}"
        for video_count in (300, 3000):
            directory = create_array_files(
                work_directory / f"{video_count}-{suffix}", video_count, suffix
            )
            print_timing(
                f"{video_count:,} videos in one .{suffix}", directory, f".{suffix}", options
            )
    for object_count in (400, 1000, 4096):
        print_timing(
            f"{object_count:,} objects, two missed",
            create_object_grid(work_directory / f"grid-{object_count}", object_count),
        )
