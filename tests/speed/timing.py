"""Measures whole processes: vosboard, and vos-benchmark, the peer that it is compared with."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CORE_COUNT = len(os.sched_getaffinity(0))
VOSBOARD = [str(Path(sys.executable).with_name("vosboard"))]
PEER_REQUIREMENT = "vos-benchmark==0.1.0"
SCORE_TOLERANCE = 1e-9

_PEER_SCRIPT = """
import json, sys
from vos_benchmark.benchmark import benchmark
core_count, truth, *methods = sys.argv[1:]
_, js, fs, _ = benchmark([truth] * len(methods), methods, False, int(core_count), verbose=False)
print(json.dumps([{"j": j / 100, "f": f / 100} for j, f in zip(js, fs)]))
"""

# A process inherits its parent's peak RSS, so a small process spawns the measured command.
_LAUNCHER_SCRIPT = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak RSS of the largest process."""
    stdout: str


def measure_command(command, cwd=None, **environment):
    """Run `command` once, with the variables in `environment` added, and return its `Timing`."""
    # An installed program has cached bytecode.
    inherited_environment = {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    }
    process = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER_SCRIPT, *map(str, command)],
        cwd=cwd,
        env=inherited_environment | environment,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{process.stderr}")
    stdout, _, measurements = process.stdout.rstrip().rpartition("\n")
    return Timing(*map(float, measurements.split()), stdout)


def measure_median(command, repeat_count=5, **options):
    """Return the first run's `Timing`, with the median wall time of `repeat_count` runs."""
    timings = [measure_command(command, **options) for _ in range(repeat_count)]
    return timings[0]._replace(seconds=statistics.median(timing.seconds for timing in timings))


def build_score_command(truth, methods, *options, protocol="davis-2017", metrics="j,f"):
    """Return a `vosboard score` command. With `metrics=None` it computes the default metrics."""
    metric_options = ["--metrics", metrics] if metrics else []
    options = ["--protocol", protocol, *metric_options, "--format", "json", *options]
    return [*VOSBOARD, "score", truth, *methods, *options]


def install_peer(directory):
    """Install the peer in a virtual environment in `directory`, once, and return its Python."""
    python = directory / "bin" / "python"
    if not (directory / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER_REQUIREMENT], check=True)
        (directory / "ready").touch()
    return python


def compare_with_peer(peer_python, truth, methods, protocol="davis-2017", peer_repeat_count=1):
    """Return the `Timing`s of vosboard and of the peer. Exit if their scores differ."""
    command = build_score_command(truth, methods, protocol=protocol)
    measure_command(command)  # Warm the page cache for both programs.
    peer_command = [peer_python, "-c", _PEER_SCRIPT, CORE_COUNT, truth, *methods]
    peer_timing = measure_median(peer_command, peer_repeat_count)
    timing = measure_median(command)
    rows = zip(json.loads(peer_timing.stdout), json.loads(timing.stdout), strict=True)
    for expected, actual in rows:
        if any(abs(expected[key] - actual[key]) > SCORE_TOLERANCE for key in expected):
            raise SystemExit(f"The scores differ: the peer has {expected}, vosboard {actual}.")
    return timing, peer_timing
