"""Runs jobs here, in local processes or on a Dask cluster, all as futures of one executor."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import torch

from lifelong.simulator.runner import Job, run_job
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError

CONNECTION_SECONDS = 10
# A run borrows the global generators, so two in one process would spoil each other's seeds.
_ONE_AT_A_TIME = threading.Lock()


def work(job: Job, watcher: Watcher | None = None) -> dict[str, Any]:
    """A run's summary. A worker that died may have left a part of this run, and that is left alone."""
    assert job.out
    folders = (job.out if attempt == 1 else Path(f"{job.out}-attempt-{attempt}") for attempt in count(1))
    # Local workers share the command's standard output, where a policy's prints would spoil the JSON.
    with _ONE_AT_A_TIME, redirect_stdout(sys.stdout if watcher else sys.stderr):
        unused = next(folder for folder in folders if not folder.exists())
        return run_job(replace(job, out=unused), watcher or Watcher(), time.perf_counter()).summary()


class _Bars(Watcher):
    """Passes on a run's training bars, and keeps its lines to itself."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def advanced(self, label: str, done: int, total: int) -> None:
        self._watcher.advanced(label, done, total)


class _Here(Executor):
    """One job at a time, in this process, where it can show its progress."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, self._watcher))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def _executor(processes: int, scheduler: str | None, watcher: Watcher) -> Iterator[Callable[[], Executor]]:
    if scheduler:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask; run pip install ".[cluster]" in the checkout') from None
        try:
            client = Client(scheduler, timeout=CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"could not reach the scheduler at {scheduler}: {error}") from None
        with client:
            if not client.nthreads():
                watcher.note(f"{scheduler} has no workers yet; waiting for one")
            yield lambda: client.get_executor(pure=False)
    elif processes > 1:
        from joblib.externals.loky import get_reusable_executor

        threads = str(max(1, torch.get_num_threads() // processes))
        limits = {f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS")}
        try:  # Asked for anew each time, since this replaces a pool that a crash has broken.
            yield lambda: get_reusable_executor(processes, env=limits)
        finally:
            get_reusable_executor(processes, env=limits).shutdown(kill_workers=True)
    else:
        yield lambda: _Here(_Bars(watcher))


def finished_jobs(
    jobs: Sequence[Job], processes: int, scheduler: str | None, watcher: Watcher
) -> Iterator[tuple[int, Future[dict[str, Any]]]]:
    """Each job's index and future, as it ends. A job that a crash took with it is tried once more, alone."""
    waiting, suspects = list(range(len(jobs))), list[int]()
    running: dict[Future[Any], int] = {}
    with _executor(processes, scheduler, watcher) as executor:
        while waiting or running:
            while waiting and (scheduler or len(running) < processes):
                running[executor().submit(work, jobs[waiting[0]])] = waiting[0]
                del waiting[0]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if not future.cancelled() and isinstance(future.exception(), BrokenExecutor):
                    suspects.append(running.pop(future))
                else:
                    yield running.pop(future), future
        for index in suspects:
            future = executor().submit(work, jobs[index])
            wait([future])
            yield index, future
