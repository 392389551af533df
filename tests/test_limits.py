"""Size limits, and the low-rank kernel beyond them."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

from semicvx import SDPSVM, SVM, TSVM, TooLargeError, WellSVM, formulations, hide_labels, solve
from semicvx.formulations import memory
from semicvx.formulations.compiling import compiler
from semicvx.formulations.features import LowRankFeatures, read_features

UNDER_A_CAP = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
import numpy as np
from semicvx import *

def rows(n, width=2):
    return np.random.default_rng(0).random((n, width)), np.r_[0, 1, 0, 1, np.full(n - 4, np.nan)]

for request in (
    lambda: TSVM(kernel="rbf").fit(*rows(20_000)),
    lambda: WellSVM(kernel="rbf").fit(*rows(700_000)),
    lambda: TSVM(kernel="rbf", kernel_rank=2000).fit(*rows(200_000)),
    lambda: TSVM(kernel="rbf", backend="cvxpy").fit(*rows(3000)),
    lambda: TSVM(backend="cvxpy").fit(*rows(100_000, 100)),
    lambda: SDPSVM().fit(*rows(5900)),
    lambda: SDPSVM(backend="cvxpy").fit(*rows(5000)),
    lambda: MaxEnt(graph=None, labeled_share=0.5, backend="cvxpy").fit(*rows(100_000, 100)),
):
    try:
        request()
    except TooLargeError as refusal:
        print(refusal)
"""


def test_loops_compile_where_no_cache_can_be_written():
    exec("def twice(x): return 2 * x", found := {})  # without a source file, numba finds no place for a cache
    assert compiler()(found["twice"])(4) == 8


def moons(n_rows):
    X, truth = make_moons(n_rows, noise=0.08, random_state=0)
    return X, truth, hide_labels(truth, 20, per_class=True, random_state=0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_under_a_memory_cap_requests_are_refused_and_not_killed(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("GB of memory") == 8, run.stdout


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [("0::/jobs/mine", "jobs", memory._VERSION_2), ("4:memory:/docker/abc", "memory", memory._VERSION_1)],
)
def test_a_container_limit_counts(membership, folder, names, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(f"5:cpu:/\n{membership}\n")
    (tmp_path / folder).mkdir()
    for name, text in {names[0]: "9000", names[1]: "5000", "memory.stat": f"anon 1\n{names[2]} 300"}.items():
        (tmp_path / folder / name).write_text(text)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.free_memory() == 4300


def test_a_cvxpy_program_takes_memory_linear_in_its_rows():
    X, _, y = moons(3000)
    program = formulations.s3vm(X, y)
    tracemalloc.start()
    result = solve(program, "supervised", backend="cvxpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2
    assert result.value == pytest.approx(solve(program, "supervised").value, rel=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_low_rank_features_are_exact_on_their_landmarks_and_close_elsewhere(container):
    X, _, _ = moons(300)
    features = LowRankFeatures.of(read_features(container(X), "rbf", 2.0), 80, np.arange(10), seed=0)
    error = np.abs(features.X @ features.X.T - rbf_kernel(X, gamma=2.0))
    assert set(range(10)) < set(features.landmarks)
    assert error[features.landmarks].max() < 1e-5 and error.max() < 0.02


@pytest.mark.parametrize("kind", [SVM, TSVM, WellSVM, SDPSVM])
def test_a_low_rank_kernel_agrees_with_the_exact_one_and_claims_no_bound(kind):
    X, _, y = moons(100)
    exact, low = (kind(10.0, kernel="rbf", gamma=4.0, kernel_rank=rank).fit(X, y) for rank in (None, 70))
    assert (low.transduction_ == exact.transduction_).mean() > 0.95
    np.testing.assert_allclose(low.decision_function(X), low.transduction_scores_, atol=1e-6)
    assert exact.result_.bound is not None
    assert low.result_.bound is low.result_.certificate is None and low.result_.status != "optimal"


def test_the_supervised_svm_needs_no_kernel_matrix_of_its_unlabeled_rows(monkeypatch):
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 10**8)
    X, truth, y = moons(12_000)
    y[:200] = truth[:200]
    model = SVM(kernel="rbf", gamma=4.0).fit(X, y)
    alone = SVM(kernel="rbf", gamma=4.0).fit(X[~np.isnan(y)], y[~np.isnan(y)])
    np.testing.assert_allclose(model.transduction_scores_, alone.decision_function(X), atol=1e-2)


def test_a_low_rank_kernel_fits_where_the_exact_one_is_refused(monkeypatch):
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 10**9)
    X, truth, y = moons(12_000)
    with pytest.raises(TooLargeError, match="kernel_rank"):
        TSVM(kernel="rbf", gamma=4.0).fit(X, y)
    y[:200] = truth[:200]
    assert (TSVM(kernel="rbf", gamma=4.0, kernel_rank=50).fit(X, y).transduction_ == truth).mean() > 0.97
    with pytest.raises(ValueError, match="kernel_rank approximates"):
        TSVM(kernel_rank=50).fit(X, y)
