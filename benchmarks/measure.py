"""Clocks, yardsticks and the command line that all benchmarks share."""

import argparse
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

# A process inherits its parent's peak memory, so a small one stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def data_folder(description):
    return _arguments(description, ()).data


def run_parts(description, *parts):
    """Call each part with the data folder, or those that ``--only`` names."""
    arguments = _arguments(description, [part.__name__ for part in parts])
    for part in parts:
        if not arguments.only or part.__name__ in arguments.only:
            part(arguments.data)


def _arguments(description, parts):
    """Parse the command line, and hold BLAS to the one thread that the yardsticks are defined on."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public data sets")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, help="run these parts alone")
    threadpool_limits(1)
    return parser.parse_args()


def seconds(job, repeats=1, clock=time.perf_counter):
    """The median time of ``job()``."""
    times = []
    for _ in range(repeats):
        started = clock()
        job()
        times.append(clock() - started)
    return statistics.median(times)


def warm_seconds(job, repeats=5):
    """`seconds`, after a first call that is not counted."""
    job()
    return seconds(job, repeats)


def one_pass(X):
    """The time of SciPy's ``X.T @ (X @ w)``."""
    w = np.ones(X.shape[1])
    return seconds(lambda: X.T @ (X @ w), 15)


def one_gram(X):
    """The time of scikit-learn's ``rbf_kernel(X)``."""
    return seconds(lambda: rbf_kernel(X), 15)


def against(yardstick, X, job, repeats=5):
    """The median seconds of a warm ``job()`` and its ratio to a yardstick timed just before each repeat."""
    job()
    pairs = [(yardstick(X), seconds(job)) for _ in range(repeats)]
    return statistics.median(t for _, t in pairs), statistics.median(t / unit for unit, t in pairs)


def peak_megabytes(job):
    """The most memory that ``job()`` holds at once, beyond what was allocated before it."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def python_process(*arguments):
    """The seconds, the peak resident megabytes and the output of a Python process."""
    printed = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *arguments], text=True)
    output, _, figures = printed.rstrip().rpartition("\n")
    return *map(float, figures.split()), output


def show(title, rows, digits=2):
    table = pd.DataFrame(rows)
    print(f"\n{title}\n{table.round(digits).to_string(index=False)}", flush=True)
    return table
