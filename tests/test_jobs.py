"""Jobs give the same result here, in worker processes and on a cluster."""

import logging
import os
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_info, threadpool_limits

from semicvx import SVM, TSVM, SafeClassifier, compare, hide_labels, jobs
from semicvx.jobs import Deadline, run_jobs


def many_classes():
    X, truth = make_blobs(160, n_features=4, centers=8, cluster_std=2.0, random_state=0)
    return X / 5, hide_labels(truth, 32, per_class=True, random_state=0)


def pool_and_draws(n_jobs):
    X, truth = make_blobs(60, centers=2, cluster_std=3.0, random_state=0)
    pooled = SafeClassifier(n_jobs=n_jobs).fit(X, hide_labels(truth, 10, random_state=0))
    table = compare([SVM(), TSVM()], X, truth, 6, n_draws=2, n_jobs=n_jobs)
    return pooled.transduction_scores_, table.drop(columns="seconds")


def test_a_dask_cluster_shares_the_work_and_gives_the_serial_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    X, y = many_classes()

    def sign_in(program):
        (tmp_path / str(os.getpid())).write_text(str({pool["num_threads"] for pool in threadpool_info()}))
        return program

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        workers = set(client.run(os.getpid).values())
        fitted = TSVM(edit=sign_in, n_jobs=-1, verbose=True).fit(X, y)
        pooled, table = pool_and_draws(n_jobs=-1)
        assert run_jobs([partial(joblib.effective_n_jobs, None)] * 2, n_jobs=-1) == [1, 1]  # nothing nests
    assert len(workers - {os.getpid()}) == 2
    assert {int(each.name): each.read_text() for each in tmp_path.glob("[0-9]*")} == dict.fromkeys(
        workers, "{1}"
    )
    np.testing.assert_array_equal(fitted.transduction_scores_, TSVM().fit(X, y).transduction_scores_)
    serial_pooled, serial_table = pool_and_draws(n_jobs=None)
    np.testing.assert_array_equal(pooled, serial_pooled)
    assert table.equals(serial_table)


def test_threads_give_the_serial_result():
    X, y = many_classes()
    serial = TSVM(kernel="rbf").fit(X, y)
    with joblib.parallel_config(backend="threading"):
        parallel = clone(serial).set_params(n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(parallel.transduction_scores_, serial.transduction_scores_)


@pytest.mark.parametrize("estimator", [TSVM(), SafeClassifier()], ids=repr)
def test_a_large_fit_takes_a_second_thread_and_gives_the_serial_result(estimator, monkeypatch):
    monkeypatch.setattr("semicvx.jobs._ROWS_WORTH_A_THREAD", 100)
    threads, on_one_thread = set(), jobs._on_one_thread
    monkeypatch.setattr(
        jobs, "_on_one_thread", lambda job: threads.add(threading.get_ident()) or on_one_thread(job)
    )
    X, y = many_classes()
    with threadpool_limits(2):
        serial = clone(estimator).set_params(n_jobs=1).fit(X, y)
        assert threads == {threading.get_ident()}
        shared = clone(estimator).fit(X, y)
    assert len(threads) > 1
    np.testing.assert_array_equal(shared.transduction_scores_, serial.transduction_scores_)


@pytest.mark.parametrize(
    ("blas_threads", "how", "is_shared"),
    [(2, {}, True), (1, {}, False), (2, {"n_jobs": 1}, False), (2, {"native_rows": 500}, False)],
)
def test_only_large_jobs_leave_the_calling_thread_and_only_if_allowed(blas_threads, how, is_shared):
    with threadpool_limits(blas_threads):
        threads = run_jobs([threading.get_ident] * 3, **{"native_rows": 10**5} | how)
    assert (threading.get_ident() not in threads) == is_shared


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_jobs_get_one_thread_and_the_limit_is_lifted_afterwards():
    with threadpool_limits(2):
        before = blas_threads()
        assert run_jobs([blas_threads] * 2) == [1, 1]
        assert blas_threads() == before


def blas_threads_after_a_failure():
    has_begun, may_end, lingering = threading.Event(), threading.Event(), []

    def linger():
        lingering.append(threading.current_thread())
        has_begun.set()
        may_end.wait(10)

    threadpool_limits(2)
    with pytest.raises(ZeroDivisionError):
        run_jobs([linger, lambda: has_begun.wait(10) / 0], native_rows=10**5)
    may_end.set()
    lingering[0].join(10)
    return blas_threads()


def test_a_thread_that_outlasts_a_failed_fit_leaves_blas_its_threads():
    # In this process, the suite's own limit keeps other threads from setting one.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        assert fresh.submit(blas_threads_after_a_failure).result() == 2


def test_threads_leave_the_callers_warning_filters():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first():
        with warnings.catch_warnings(action="ignore"):
            first_began.set()
            second_began.wait(10)
        first_ended.set()

    def third():  # it begins while the first one's filter is in force, and ends last
        second_began.set()
        first_ended.wait(10)

    with threadpool_limits(2):
        before = list(warnings.filters)
        run_jobs([first, partial(first_began.wait, 10), third], native_rows=10**5)
        assert warnings.filters == before


def test_a_subclass_keeps_its_parameters_in_the_jobs():
    class Ridge(SVM):
        def __init__(self, lambda_=1.0):
            super().__init__()
            self.lambda_ = lambda_

        def _solver_settings(self):
            seen.append(self.lambda_)
            return super()._solver_settings()

    seen = []
    Ridge(lambda_=3.0).fit(*many_classes())
    assert set(seen) == {3.0}


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_progress_is_shown_only_on_request(n_jobs, capsys):
    jobs = [partial(abs, -1)] * n_jobs
    assert run_jobs(jobs) == [1] * n_jobs
    assert capsys.readouterr() == ("", "")
    assert run_jobs(jobs, verbose=True, title="folds") == [1] * n_jobs
    out, err = capsys.readouterr()
    assert not out and "folds" in err and f"/{n_jobs}" in err


def test_each_solve_is_logged(caplog):
    with caplog.at_level(logging.INFO, logger="semicvx"):
        TSVM().fit(*many_classes())
    assert sum("objective" in message for message in caplog.messages) == 8


def test_waiting_jobs_share_the_time_that_is_left(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100.0)
    alone, in_pairs = Deadline(12), Deadline(12, n_jobs=2)
    assert (alone.share(4), in_pairs.share(4), Deadline(None).share(4)) == (3, 6, None)
    monkeypatch.setattr("time.time", lambda: 200.0)
    assert alone.share() == 0
    with pytest.raises(ValueError, match="time_limit"):
        Deadline(-1)
