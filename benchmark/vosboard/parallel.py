"""Runs independent tasks in this process, in worker processes or on a Dask cluster.

Workers are started by loky, which doesn't import the caller's main module, so scripts need no
`__main__` guard. A program that owns its process can choose the faster `fork` with
`multiprocessing.set_start_method`, as the command line does on Linux. Tasks and results are
serialized with cloudpickle on every backend.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from vosboard.errors import VosboardError, suggest_argument
from vosboard.optional import import_optional

_MAX_QUEUED_ON_CLUSTER = 512
_MAX_QUEUED_PER_WORKER = 3
_IDLE_TIMEOUT_SECONDS = 60
_PARENT_POLL_SECONDS = 0.1


class WorkerError(VosboardError):
    """A worker or the cluster failed, as opposed to a task raising an error."""


@dataclass(frozen=True)
class Pool:
    """Where the tasks of one command or API call run."""

    jobs: int | None = None
    """The number of local processes. None means one for each available core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, which then runs all tasks."""
    progress: bool = False
    """Whether a progress bar is shown, if stderr is a terminal."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise VosboardError(f"jobs must be 1 or more; got {self.jobs}.", code="invalid_jobs")

    @cached_property
    def worker_count(self) -> int:
        """How many tasks run at once on this machine."""
        # A daemonic process, such as a DataLoader or Dask worker, may not have children.
        if multiprocessing.current_process().daemon:
            return 1
        return self.jobs or count_available_cores()

    @property
    def min_parallel_seconds(self) -> float:
        """The serial time below which workers don't pay off. New interpreters start slowly."""
        return 0.1 if _can_fork() else 3.0

    def run[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str,
        *,
        small: bool = False,
    ) -> Generator[tuple[int, Result]]:
        """Yield (task index, result) as tasks finish. `label` names the progress bar.

        `small` tasks take less time than starting workers, so they run in this process unless
        `jobs` or `scheduler` is set.
        """
        if not tasks:
            return
        results: Iterator[tuple[int, Result]]
        if self.scheduler:
            cluster = _connect_to_cluster(self.scheduler)
            results = _submit_tasks(cluster, function, tasks, _MAX_QUEUED_ON_CLUSTER)
        elif len(tasks) == 1 or (small and self.jobs is None) or self.worker_count == 1:
            results = enumerate(map(function, tasks))
        else:
            max_queued = _MAX_QUEUED_PER_WORKER * self.worker_count
            results = _submit_tasks(self._start_workers(len(tasks)), function, tasks, max_queued)
        with _show_progress_bar(label, len(tasks), self.progress) as advance:
            for result in results:
                advance()
                yield result

    def map[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str,
        *,
        small: bool = False,
    ) -> list[Result]:
        """Return the results of `run`, in the order of `tasks`."""
        results = dict(self.run(function, tasks, label, small=small))
        return [results[index] for index in range(len(tasks))]

    @contextmanager
    def _start_workers(self, task_count: int) -> Iterator[Executor]:
        try:
            with self._fork(task_count) if _can_fork() else self._reuse_loky() as executor:
                yield executor
        except BrokenExecutor as error:
            raise WorkerError(
                "A worker process died, perhaps for lack of memory. Run again.",
                suggest_argument("If it recurs", "jobs", 1),
                code="worker_died",
            ) from error

    @contextmanager
    def _fork(self, task_count: int) -> Iterator[Executor]:
        """Fork new workers, which inherit the modules and kernels that are loaded by now."""
        from concurrent.futures import ProcessPoolExecutor

        worker_count = min(self.worker_count, task_count)
        with ProcessPoolExecutor(
            worker_count, None, _initialize_worker, (os.getpid(),)
        ) as executor:
            try:
                yield executor
            except BaseException:
                executor.kill_workers()  # Ctrl-C would otherwise wait for the queued tasks.
                raise

    @contextmanager
    def _reuse_loky(self) -> Iterator[Executor]:
        executor = self._loky_executor
        try:
            yield executor
        except BaseException:
            vars(self).pop("_loky_executor", None)
            executor.shutdown(kill_workers=True)
            raise

    @cached_property
    def _loky_executor(self) -> Any:
        """Workers that end with this pool. A later call may have edited the modules they import."""
        import loky

        return loky.ProcessPoolExecutor(
            self.worker_count,
            timeout=_IDLE_TIMEOUT_SECONDS,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
            # Compiling or fusing adds more than the 300 MB at which loky warns of a leak.
            env={"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"},
        )


def count_available_cores() -> int:
    """Return `PYTHON_CPU_COUNT`, or else the cores within the CPU affinity and the cgroup quota."""
    core_count = os.process_cpu_count() or 1
    if os.environ.get("PYTHON_CPU_COUNT", "").isdecimal():
        return core_count
    import loky

    return min(core_count, int(loky.cpu_count()))


def _can_fork() -> bool:
    """Return whether the program chose `fork`, and has no other thread that could hold a lock."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    return start_method == "fork" and threading.active_count() == 1


def _submit_tasks[Task, Result](
    executor_context: AbstractContextManager[Executor],
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    max_queued: int,
) -> Iterator[tuple[int, Result]]:
    import cloudpickle

    unsubmitted = enumerate(tasks)
    task_indices: dict[Future[bytes], int] = {}
    with executor_context as executor:
        while True:
            for index, task in islice(unsubmitted, max_queued - len(task_indices)):
                serialized_call = cloudpickle.dumps((function, task))
                task_indices[executor.submit(_run_serialized, serialized_call)] = index
            if not task_indices:
                return
            for future in wait(task_indices, return_when=FIRST_COMPLETED).done:
                yield task_indices.pop(future), pickle.loads(future.result())


def _run_serialized(serialized_call: bytes) -> bytes:
    import cloudpickle

    function, task = pickle.loads(serialized_call)
    return bytes(cloudpickle.dumps(function(task)))


def _initialize_worker(parent_pid: int) -> None:
    def exit_with_parent() -> None:
        # An orphaned forked worker would hold the workspace's lock forever.
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    gc.freeze()  # Collecting the parent's objects would copy their memory pages.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # On Windows, the parent id never changes.
        threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[Executor]:
    distributed = import_optional("distributed", "`scheduler`")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"No Dask scheduler answers at {address}: {error}", code="scheduler_unreachable"
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            raise WorkerError(
                f"A task keeps killing Dask workers: {error}", code="worker_died"
            ) from error


@contextmanager
def _show_progress_bar(label: str, total: int, is_enabled: bool) -> Iterator[Callable[[], None]]:
    """Yield a function that advances the bar by one."""
    if not (is_enabled and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # A refresh thread would rule out forking.
    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task_id = bar.add_task(escape(label), total=total)
        bar.refresh()
        yield lambda: bar.update(task_id, advance=1, refresh=True)
