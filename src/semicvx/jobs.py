"""Independent jobs, run here, in worker processes or on a cluster."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def run_jobs(
    jobs: Iterable[Callable[[], T]], *, n_jobs: int | None = None, verbose: bool = False, title: str = "jobs"
) -> list[T]:
    """Call each job through joblib, and return the results in the jobs' order.

    ``joblib.parallel_config`` chooses where they run. Each of several jobs gets one BLAS and OpenMP thread,
    so workers do not compete, and sums are rounded in the same way whatever ``n_jobs`` is.

    Examples
    --------
    >>> from functools import partial
    >>> run_jobs([partial(pow, 2, exponent) for exponent in range(4)])
    [1, 2, 4, 8]
    """
    jobs = list(jobs)
    parallel = Parallel(n_jobs, return_as="generator" if verbose else "list")
    if len(jobs) == 1 and not verbose:
        return [jobs[0]()]
    if len(jobs) == 1:
        return _with_progress((job() for job in jobs), 1, title)
    # The outer limit is the last to be lifted when the jobs are threads of this process.
    with _thread_pools().limit(limits=1):
        results = parallel(delayed(_on_one_thread)(job) for job in jobs)
        return _with_progress(results, len(jobs), title) if verbose else results


def _with_progress(results: Iterable[T], total: int, title: str) -> list[T]:
    from tqdm import tqdm

    return list(tqdm(results, desc=title, total=total, leave=False, unit="job"))


def _on_one_thread(job: Callable[[], T]) -> T:
    with _thread_pools().limit(limits=1):
        return job()


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small job."""
    return ThreadpoolController()
