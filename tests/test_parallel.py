"""Tasks give the same results in this process, in worker processes and on a Dask cluster."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

import saving
from assertions import expect_error
from vosboard.parallel import Pool, count_available_cores
from workspaces import COMMAND, WorkspaceFixture, create_videos, read_files

SCORE_FUNCTION = """
import vosboard

def score():
    worst = vosboard.Metric("worst", summary=lambda series: series["j"].min(), needs=("j",))
    print(vosboard.score("truth", "method", metrics=[worst], jobs=2)["method"]["worst"])
"""

CALLERS = {
    "unguarded": "score()",
    "spawn": "import multiprocessing; multiprocessing.set_start_method('spawn'); score()",
    "thread": "from concurrent import futures; futures.ThreadPoolExecutor().submit(score).result()",
    "daemon": (
        "import multiprocessing\n"
        "if __name__ == '__main__':\n"
        "    process = multiprocessing.Process(target=score, daemon=True)\n"
        "    process.start()\n"
        "    process.join()"
    ),
}


def get_process_id(_):
    return os.getpid()


def run_python(*arguments, **options):
    command = [sys.executable, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def test_small_tasks_start_workers_only_if_jobs_is_set():
    assert set(Pool().map(get_process_id, range(4), "", small=True)) == {os.getpid()}
    assert os.getpid() not in Pool(jobs=2).map(get_process_id, range(4), "", small=True)


def test_pool_is_usable_after_a_worker_dies():
    pool = Pool(jobs=2)
    with expect_error("worker_died"):
        pool.map(os._exit, [1, 1], "")
    assert pool.map(abs, [-1, -2], "") == [1, 2]


@pytest.mark.parametrize(
    ("caller", "is_piped"), [*((caller, False) for caller in CALLERS), ("unguarded", True)]
)
def test_script_needs_no_main_guard(tmp_path, caller, is_piped):
    saving.save_videos(tmp_path / "truth", create_videos())
    saving.save_videos(tmp_path / "method", create_videos(lag=1))
    script = SCORE_FUNCTION + CALLERS[caller]
    (tmp_path / "script.py").write_text(script)
    output = run_python("-" if is_piped else "script.py", input=script, cwd=tmp_path)
    # Each estimate is a box 8 pixels wide that is displaced by 1.
    assert float(output) == pytest.approx(7 / 9)


@pytest.mark.parametrize("core_count", [1, 3])
def test_python_cpu_count_sets_the_worker_count(core_count):
    script = "from vosboard.parallel import Pool; print(Pool().worker_count)"
    environment = os.environ | {"PYTHON_CPU_COUNT": str(core_count)}
    assert int(run_python("-c", script, env=environment)) == core_count


def test_cgroup_quota_limits_the_worker_count(monkeypatch):
    monkeypatch.delenv("PYTHON_CPU_COUNT", raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert count_available_cores() == 1


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, started in a directory of their own."""
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with ExitStack() as stack:

        def start_process(module, *arguments):
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.{module}",
                *arguments,
                *loopback_options,
            ]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start_process("dask_scheduler", "--port", str(port))
        workers = [
            start_process("dask_worker", address, "--nthreads", "2", "--no-nanny") for _ in range(2)
        ]
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


@pytest.mark.fault
def test_cluster_writes_identical_records_when_a_worker_is_killed(tmp_path, cluster):
    address, workers = cluster
    rng = np.random.default_rng(0)
    noise = [
        {f"clip{n}": rng.integers(0, 3, (10, 150, 200), np.uint8) for n in range(12)}
        for _ in range(3)
    ]
    fixture_workspace = WorkspaceFixture.create(tmp_path / "local", noise[0])
    fixture_workspace.configure("publish: frames")
    fixture_workspace.add_entry("first", noise[1])
    saving.create_zip(fixture_workspace.add_entry("second", noise[2]))
    fixture_workspace.write_submission("second", "{masks: masks-packed.zip}")
    fixture_workspace.write_submission("fused", "{fusion: {method: vote, inputs: [first, second]}}")
    workspaces = [
        fixture_workspace,
        WorkspaceFixture(shutil.copytree(fixture_workspace.root, tmp_path / "cluster")),
    ]
    workspaces[0].run(jobs=1)

    with subprocess.Popen([*COMMAND, "run", "--scheduler", address], cwd=workspaces[1].root) as run:
        while not list(workspaces[1].root.glob(".vosboard/records/zoo/*.journal")):
            assert run.poll() is None
            time.sleep(0.002)
        workers[0].kill()
    assert run.returncode == 0
    assert len(read_files(workspaces[1].records_directory)) == 3
    assert read_files(workspaces[1].records_directory) == read_files(
        workspaces[0].records_directory
    )
