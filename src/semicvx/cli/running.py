"""How every subcommand behaves: one-line errors and warnings, logging, progress and Ctrl-C."""

import logging
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

logger = logging.getLogger("semicvx")

_AS_OPTIONS = {
    r"unlabeled=np\.nan": "--unlabeled=''",
    r"(?<![-\w])unlabeled=\.": "--unlabeled.",
    r"(?<![-\w])unlabeled=": "--unlabeled=",
    r"Give the estimator a low-rank kernel \(kernel_rank=(\d+)\)": r"Use `semicvx label --kernel-rank \1`",
    r"\bkernel_rank\b": "--kernel-rank",
    r'\bkernel="(\w+)"': r"--kernel \1",
    r'\bmetric="(\w+)"': r"--metric \1",
    r"Fit on a sample of the rows and predict the others, or use a linear TSVM": "Use fewer rows, or --method tsvm",
    r"^k\b": "--top",
    r"^n_jobs == 0.*": "--jobs must not be 0.",
    r"\bpos_label\b": "--positive",
    r"(?<![\w'])y(?= (has|holds|are|mixes) )": "the label column",
}


def subcommand(function: Callable[..., None]) -> Callable[..., None]:
    """Adds ``--verbose``, and passes on ``progress``: whether to show progress bars."""

    @click.option("-v", "--verbose", count=True, help="Show progress and log each solve; twice, also debug.")
    @wraps(function)
    def run(verbose: int, **options: Any) -> None:
        with _logging(verbose), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: click.echo(f"Warning: {worded(message)}", err=True)
            try:
                function(progress=bool(verbose) or sys.stderr.isatty(), **options)
            except (click.ClickException, BrokenPipeError):
                raise
            except KeyboardInterrupt:
                raise SystemExit(128 + signal.SIGINT) from None
            except Exception as error:
                logger.debug("The error's origin:", exc_info=True)
                raise click.ClickException(_explained(error)) from error

    return run


@contextmanager
def stopping_at_once(is_wanted: bool = True) -> Iterator[None]:
    """Let Ctrl-C end the process, for work with nothing to clean up. Python would wait for compiled code."""
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with _handling(signal.SIGINT, signal.SIG_DFL, is_wanted and is_ours):
        yield


@contextmanager
def cleaning_up() -> Iterator[None]:
    """Let a request to terminate unwind like Ctrl-C, so that no draft is left."""
    with _handling(signal.SIGTERM, lambda number, _: sys.exit(128 + number), True):
        yield


@contextmanager
def _handling(number: int, handler: Any, is_wanted: bool) -> Iterator[None]:
    if not is_wanted or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def _logging(verbosity: int) -> Iterator[None]:
    handler, level = logging.StreamHandler(), logger.level
    if verbosity:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _explained(error: Exception) -> str:
    if isinstance(error, ValueError | OSError):
        return worded(error)
    if isinstance(error, MemoryError):
        return "The job needs more memory than can be used. Use fewer rows or columns."
    return f"{type(error).__name__}: {error}. This is a fault in semicvx; -vv shows where it arose."


def worded(message: object) -> str:
    """A message of the library, with options in place of Python's parameters."""
    text = str(message)
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return text
