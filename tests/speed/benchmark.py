"""Times vosboard, and compares it with vos-benchmark where both do the same work. Linux only.

    python tests/speed/benchmark.py DATA_DIR WORK_DIR [peer|commands|scaling|cores|formats ...]

DATA_DIR has the layout in datasets/README.md. WORK_DIR caches the peer and the prepared masks.
Every measurement is of a whole process that reads and scores all of its input.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import workloads
from timing import (
    CORE_COUNT,
    SCORE_TOLERANCE,
    VOSBOARD,
    build_score_command,
    compare_with_peer,
    install_peer,
    measure_command,
    measure_median,
)

REPOSITORY = Path(__file__).parents[2]

PAIR_SCRIPT = """
import glob, sys, time
import numpy as np
from PIL import Image
%s
def read_frames(root):
    return [np.array(Image.open(path)) for path in sorted(glob.glob(root + "/*/*.png"))[5::20]]
pairs = list(zip(*map(read_frames, sys.argv[1:])))
def measure_pairs():
    start = time.perf_counter()
    total = sum(score_pair(*pair) for pair in pairs)
    return (time.perf_counter() - start) / len(pairs), total
print(*sorted(measure_pairs() for _ in range(5))[2])
"""
PEER_PAIR_SETUP = """
from vos_benchmark.evaluator import Evaluator
def score_pair(truth, estimate):
    evaluator = Evaluator()
    evaluator.feed_frame(estimate, truth)
    return sum(map(sum, [*evaluator.object_iou.values(), *evaluator.boundary_f.values()]))
"""
VOSBOARD_PAIR_SETUP = """
from vosboard import score_frame
def score_pair(truth, estimate):
    return sum(sum(scores.values()) for scores in score_frame(truth, estimate).values())
"""


def print_row(label, timing, baseline=None, ratio_format="{speedup:.1f}x as fast"):
    """Print a Markdown row. `ratio_format` may use `speedup` and `slowdown` over `baseline`."""
    cells = [label, f"{timing.seconds:.2f} s", f"{timing.megabytes:.0f} MB"]
    if baseline:
        speedup = baseline.seconds / timing.seconds
        ratio = ratio_format.format(speedup=speedup, slowdown=1 / speedup)
        cells += [f"{baseline.seconds:.2f} s", f"{baseline.megabytes:.0f} MB", ratio]
    print(f"| {' | '.join(cells)} |", flush=True)


class Benchmark:
    def __init__(self, data_directory, work_directory):
        self.data_directory, self.work_directory = data_directory, work_directory
        work_directory.mkdir(parents=True, exist_ok=True)
        self.truth = workloads.copy_masks(
            work_directory / "truth", data_directory / "davis-2017/Annotations/480p"
        )
        self.osvos = self._extract_method("osvos")

    def measure_peer(self):
        truth, osvos, peer_python = self.truth, self.osvos, self._install_peer()
        timing, peer_timing = compare_with_peer(peer_python, truth, [osvos], peer_repeat_count=3)
        print_row("DAVIS 2017, one method, J and F", timing, peer_timing)
        for metrics, label in (("j,f", "J and F"), (None, "every metric")):
            command = build_score_command(truth, [osvos], metrics=metrics)
            with TemporaryDirectory() as numba_cache:
                cold_timing = measure_command(command, NUMBA_CACHE_DIR=numba_cache)
            print_row(f"the first run after installation, {label}", cold_timing, peer_timing)
        ratio_format = "{slowdown:.1f}x vosboard's J and F"
        command = build_score_command(truth, [osvos], metrics=None)
        print_row("every metric", measure_median(command), timing, ratio_format)
        rvos = self._extract_method("rvos")
        command = build_score_command(truth, [rvos], protocol="davis-2017-unsupervised")
        print_row("unsupervised, rvos, J and F", measure_median(command), timing, ratio_format)

        binary_truth = workloads.binarize_masks(
            self.work_directory / "truth-2016", self.data_directory / "davis-2016/Annotations/480p"
        )
        methods = [
            workloads.binarize_masks(self.work_directory / f"2016-{archive.stem}", archive)
            for archive in sorted(self.data_directory.glob("outputs/davis-2016/*.zip"))
        ]
        timings = compare_with_peer(peer_python, binary_truth, methods, "davis-2016")
        print_row(f"DAVIS 2016, {len(methods)} methods, J and F", *timings)
        large_truth, large_osvos = self._resize_to_1080p()
        timings = compare_with_peer(peer_python, large_truth, [large_osvos])
        print_row("DAVIS 2017 at 1080p, J and F", *timings)
        self._measure_array_pairs("DAVIS 2017", truth, osvos)
        self._measure_array_pairs("DAVIS 2016", binary_truth, self.work_directory / "2016-stm")

    def _measure_array_pairs(self, label, truth, method):
        def run_script(python, setup):
            timing = measure_command([python, "-c", PAIR_SCRIPT % setup, truth, method])
            return map(float, timing.stdout.split())

        peer_seconds, expected = run_script(self._install_peer(), PEER_PAIR_SETUP)
        seconds, actual = run_script(sys.executable, VOSBOARD_PAIR_SETUP)
        if abs(expected - actual) > SCORE_TOLERANCE:
            raise SystemExit(f"The scores differ: the peer has {expected}, vosboard {actual}.")
        print(
            f"| one pair of arrays, {label} | {seconds * 1e3:.3f} ms | | "
            f"{peer_seconds * 1e3:.1f} ms | | {peer_seconds / seconds:.1f}x as fast |"
        )

    def measure_commands(self):
        data_directory = self.data_directory
        with TemporaryDirectory() as workspace:
            for subdirectory in ("configs", "submissions", "leaderboard/results"):
                shutil.copytree(REPOSITORY / subdirectory, Path(workspace, subdirectory))

            def measure_line(line, repeat_count=3):
                command = [*VOSBOARD, *line.format(data=data_directory).split()]
                return measure_median(
                    command, repeat_count, cwd=workspace, VOSBOARD_DATA=str(data_directory)
                )

            print_row("build, in a fresh clone", measure_line("build", 1))
            print_row("build, with nothing changed", measure_line("build"))
            masks = "{data}/outputs/davis-2016/stm.zip"
            for line in ("--help", "table davis-2016", "compare davis-2016 stm ranet"):
                print_row(line, measure_line(line))
            print_row("check davis-2016", measure_line(f"check davis-2016 {masks}"))
            submission_path = Path(workspace, "submissions/new/submission.yaml")
            submission_path.parent.mkdir()
            submission_path.write_text("results: {davis-2016: {masks: outputs/davis-2016/stm.zip}}")
            print_row("build, after one new DAVIS method", measure_line("build", 1))
            line = f"submit other {masks} --dataset davis-2016 --track unsupervised"
            print_row("submit to davis-2016", measure_line(line, 1))
            print_row("init", measure_line("init demo", 1))
            print_row("synth", measure_line("synth --out taxi", 1))
            shutil.rmtree(Path(workspace, "leaderboard/results/davis-2016"))
            print_row("run, all of davis-2016 without records", measure_line("run davis-2016", 1))

    def measure_scaling(self):
        work_directory, previous_timing = self.work_directory, None
        for frame_count in (1000, 10_000):
            truth, method = (
                workloads.loop_sequence(
                    work_directory / f"{path.name}-{frame_count}", path / "dogs-jump", frame_count
                )
                for path in self._resize_to_1080p()
            )
            timing = measure_median(build_score_command(truth, [method]), 3)
            utilization = f"{timing.cpu_seconds / timing.seconds:.1f} of {CORE_COUNT} cores busy"
            label = f"one 1080p video of {frame_count:,} frames, {utilization}"
            print_row(label, timing, previous_timing, "{slowdown:.1f}x the previous row")
            previous_timing = timing
        truth, method = self._create_ten_copies()
        baseline = measure_median(build_score_command(self.truth, [self.osvos]))
        timing = measure_median(build_score_command(truth, [method]), 3)
        print_row("ten copies of DAVIS 2017", timing, baseline, "{slowdown:.1f}x one copy")
        for label, name, create_masks in (
            ("200 objects", "disks", workloads.create_disks),
            ("random noise", "noise", workloads.create_noise),
        ):
            truth, method = (
                create_masks(work_directory / f"{name}-{variant}", variant) for variant in (0, 3)
            )
            timings = compare_with_peer(self._install_peer(), truth, [method])
            print_row(f"{label}, J and F", *timings)
            timing = measure_command(build_score_command(truth, [method], metrics=None))
            print_row(f"{label}, every metric", timing)

    def measure_cores(self):
        """Print the speedup of `--jobs 2` over `--jobs 1`."""
        for label, (truth, method) in (
            ("DAVIS 2017", (self.truth, self.osvos)),
            ("ten copies of DAVIS 2017", self._create_ten_copies()),
        ):
            command = build_score_command(truth, [method])
            measure_command(command)  # Warm the page cache and Numba's cache.
            serial, parallel = (measure_median([*command, "--jobs", jobs], 3) for jobs in (1, 2))
            ratio_format = "{speedup:.2f}x as fast as --jobs 1"
            print_row(f"{label}, OSVOS, --jobs 2", parallel, serial, ratio_format)

    def measure_formats(self):
        sequence_names, baseline = sorted(path.name for path in self.truth.iterdir())[:8], None
        for encoding in workloads.WRITER_BY_ENCODING:
            method = workloads.convert_masks(
                self.work_directory / f"as {encoding}", self.osvos, sequence_names, encoding
            )
            options = "--sequences", ",".join(sequence_names)
            timing = measure_median(build_score_command(self.truth, [method], *options), 3)
            baseline = baseline or timing
            print_row(f"8 videos as {encoding}", timing, baseline, "{slowdown:.1f}x palette PNG")

    def _install_peer(self):
        return install_peer(self.work_directory / "peer")

    def _extract_method(self, name):
        archive = self.data_directory / f"outputs/davis-2017/{name}.zip"
        return workloads.extract_masks(self.work_directory / name, archive)

    def _resize_to_1080p(self):
        """Return the directories of the truth and of OSVOS's masks at 1080p."""
        return [
            workloads.resize_to_1080p(self.work_directory / f"{path.name}-1080p", path)
            for path in (self.truth, self.osvos)
        ]

    def _create_ten_copies(self):
        """Return the directories of the truth and of OSVOS's masks, each sequence ten times."""
        return [
            workloads.replicate_sequences(self.work_directory / f"{path.name}-x10", path, 10)
            for path in (self.truth, self.osvos)
        ]


PARTS = {
    "peer": Benchmark.measure_peer,
    "commands": Benchmark.measure_commands,
    "scaling": Benchmark.measure_scaling,
    "cores": Benchmark.measure_cores,
    "formats": Benchmark.measure_formats,
}

if __name__ == "__main__":
    part_names = sys.argv[3:] or list(PARTS)
    if len(sys.argv) < 3 or not PARTS.keys() >= set(part_names):
        raise SystemExit(__doc__)
    benchmark = Benchmark(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
    print("| work | time | memory | baseline | its memory | ratio |\n|---|---|---|---|---|---|")
    for part_name in part_names:
        PARTS[part_name](benchmark)
