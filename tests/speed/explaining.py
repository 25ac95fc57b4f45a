"""Times `explain` against J and F on DAVIS 2017, and `figure` in each format. Linux only.

    python tests/speed/explaining.py DATA_DIR

Wall times are medians over whole processes. The target for `explain` is at most 3x J and F.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import VOSBOARD, build_score_command, measure_command, measure_median


def measure_with_warmup(command, repeat_count):
    measure_command(command)  # Warm the page cache and Numba's cache.
    return measure_median(command, repeat_count)


def main(data_directory):
    truth = data_directory / "davis-2017"
    outputs_directory = data_directory / "outputs" / "davis-2017"
    archives = [outputs_directory / "osvos.zip", outputs_directory / "dino.zip"]
    for methods, protocol in (
        (archives[:1], "davis-2017"),
        (archives, "davis-2017"),
        ([outputs_directory / "rvos.zip"], "davis-2017-unsupervised"),
    ):
        baseline = measure_with_warmup(build_score_command(truth, methods, protocol=protocol), 3)
        timing = measure_with_warmup(
            [*VOSBOARD, "explain", truth, *methods, "--protocol", protocol], 3
        )
        print(
            f"explain {' '.join(path.stem for path in methods)}: {timing.seconds:.2f} s, "
            f"{timing.seconds / baseline.seconds:.1f}x J and F; {timing.cpu_seconds:.2f} s of CPU, "
            f"{timing.cpu_seconds / baseline.cpu_seconds:.1f}x",
            flush=True,
        )
    frames_directory = data_directory / "davis-2016" / "JPEGImages" / "480p"
    options = ["--protocol", "davis-2017", "--frames", frames_directory, "--sequences", "parkour"]
    command = [*VOSBOARD, "figure", truth, *archives, *options]
    with TemporaryDirectory() as directory:
        for suffix in ("pdf", "png", "mp4", "gif"):
            output_path = Path(directory, f"parkour.{suffix}")
            timing = measure_with_warmup([*command, "--out", output_path], 1)
            print(
                f"figure {output_path.name}: {timing.seconds:.2f} s, "
                f"{timing.cpu_seconds:.2f} s of CPU, "
                f"a file of {output_path.stat().st_size / 1e6:.1f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
