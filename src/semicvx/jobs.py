"""Independent jobs, run here, in worker processes or on a cluster."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeVar

from joblib import effective_n_jobs, parallel_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from .formulations.arguments import positive

T = TypeVar("T")
_SECONDS_PER_TICK = 1.0
_ROWS_WORTH_A_THREAD = 10_000


class Deadline:
    """A time limit that jobs share. It keeps the calendar time, which other processes can read too."""

    def __init__(self, time_limit: float | None, n_jobs: int | None = None) -> None:
        self._n_workers = effective_n_jobs(n_jobs)
        seconds = None if time_limit is None else positive("time_limit", time_limit, or_zero=True)
        self._end = None if seconds is None else time.time() + seconds

    def share(self, n_waiting: int = 1) -> float | None:
        """The seconds for a job that starts now, as the first of ``n_waiting``; None without a limit."""
        if self._end is None:
            return None
        return max(0.0, self._end - time.time()) / math.ceil(n_waiting / self._n_workers)


def run_jobs(
    jobs: Iterable[Callable[[], T]],
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
    title: str = "jobs",
    native_rows: int = 0,
) -> list[T]:
    """Call each job through joblib, and return the results in the jobs' order.

    ``joblib.parallel_config`` chooses where they run. Each of several jobs gets one BLAS and OpenMP thread,
    so workers do not compete, and sums are rounded in the same way whatever ``n_jobs`` is.

    ``native_rows`` is the size of jobs that stay in compiled loops, and so can run in threads. Without
    ``n_jobs``, large ones take two of the threads that BLAS is allowed.

    Examples
    --------
    >>> from functools import partial
    >>> run_jobs([partial(pow, 2, exponent) for exponent in range(4)])
    [1, 2, 4, 8]
    """
    jobs, backend = list(jobs), None
    in_turn = partial(_collect, (job() for job in jobs), len(jobs), verbose, title)
    if len(jobs) == 1:
        return in_turn()
    if effective_n_jobs(n_jobs) == 1:
        if n_jobs is not None or native_rows < _ROWS_WORTH_A_THREAD or _blas_threads() == 1:
            return _on_one_thread(in_turn)
        n_jobs, backend = 2, "threading"  # more would multiply the memory
    parallel = Parallel(n_jobs, backend, return_as="generator" if verbose else "list")
    # Threads share the limits and the warning filters, and would restore each other's.
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        return _collect(parallel(delayed(_on_one_thread)(job) for job in jobs), len(jobs), verbose, title)


def _collect(results: Iterable[T], total: int, verbose: bool, title: str) -> list[T]:
    return with_progress(results, total, title) if verbose else list(results)


def with_progress(results: Iterable[T], total: int, title: str) -> list[T]:
    """Collect the results under a progress bar on standard error."""
    from tqdm import tqdm

    def keep_ticking() -> None:
        while not finished.wait(_SECONDS_PER_TICK):
            bar.refresh()

    finished = threading.Event()
    with tqdm(results, desc=title, total=total, leave=False, unit="job") as bar:
        threading.Thread(target=keep_ticking, daemon=True).start()  # one job can take minutes
        try:
            return list(bar)
        finally:
            finished.set()


def _on_one_thread(job: Callable[[], T]) -> T:
    # A thread can outlast an interrupted fit, and must not bring back that fit's limit when it ends.
    unlimited = [pool.filepath for pool in _thread_pools().lib_controllers if pool.num_threads != 1]
    # scikit-learn's own joblib calls would go back to a Dask cluster, and wait for the workers that they block.
    with _thread_pools().select(filepath=unlimited).limit(limits=1), parallel_config(backend="sequential"):
        return job()


def _blas_threads() -> int:
    return min((pool["num_threads"] for pool in _thread_pools().select(user_api="blas").info()), default=1)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small job."""
    return ThreadpoolController()
