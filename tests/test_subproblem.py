"""The convex problem: both back ends, primal against dual, and against other libraries."""

import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from reference import KERNELS, LOSSES, blobs, inputs, kernel_matrix, loss_of, seeds, svm_value
from scipy.optimize import nnls
from sklearn.svm import LinearSVC

from semicvx import formulations, solve
from semicvx.formulations.features import Kernel
from semicvx.formulations.structure import read_structure
from semicvx.solvers.backends import make_backend
from semicvx.solvers.native.space import LinearSpace
from semicvx.solvers.roots import root_between
from semicvx.solvers.settings import Settings
from semicvx.solvers.subproblem import Costs


def random_costs(rng, n):
    """Zero, one-sided and two-sided costs; at times with CCCP's tilt and limits on the mean score."""
    plus, minus = rng.exponential(size=(2, n)) * (rng.random((2, n)) < 0.7)
    if rng.random() < 0.5:
        return Costs(plus, minus)
    low = rng.uniform(-0.5, 0.5)
    limits = [(low, low), (low, low + 0.2), (low, np.inf)][rng.integers(3)]
    return Costs(plus, minus, np.minimum(plus, minus) * rng.uniform(-1, 1, n), 1.0, limits)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", [*KERNELS, "sparse"])
@settings(max_examples=6)
@given(seeds)
def test_both_back_ends_reach_the_same_optimum(kernel, loss, seed):
    X, _, y = blobs(seed, 4, 26)
    X, options = (sp.csr_array(X * (X > 0)), {}) if kernel == "sparse" else inputs(X, kernel)
    structure = read_structure(formulations.s3vm(X, y, loss=loss, **options))
    native, conic, newton = (
        make_backend(structure, Settings(backend=b)) for b in ("native", "cvxpy", "native")
    )
    newton._newton_solves_left = 3
    rng, starts = np.random.default_rng(seed), [None] * 3
    for _ in range(3):
        costs = random_costs(rng, 30)
        starts = [
            each.solve(costs, start, 1e-6)
            for each, start in zip((native, conic, newton), starts, strict=True)
        ]
        assert [fit.status for fit in starts] == ["optimal"] * 3
        assert [fit.objective for fit in starts] == pytest.approx([starts[1].objective] * 3, rel=1e-5)
        assert max(fit.bound for fit in starts) <= min(fit.objective for fit in starts) * (1 + 1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=4)
@given(seeds)
def test_primal_equals_dual(kernel, loss, seed):
    X, _, y = blobs(seed, 14, 4)
    expected = svm_value(kernel_matrix(X, kernel)[:14, :14], y[:14], np.full(14, 2.0), loss)
    X, options = inputs(X, kernel)
    for formulation in (formulations.svm, formulations.svm_dual):
        program = formulation(X, y, C=2, loss=loss, **options)
        for backend in ("native", "cvxpy"):
            result = solve(program, backend=backend)
            assert (result.status, result.certificate, result.backend) == ("optimal", "verified", backend)
            assert (result.value, result.bound) == pytest.approx((expected, expected), rel=1e-5)
        assert program.problem.solve("CLARABEL") == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", ["CLARABEL", "SCS", "OSQP", "ECOS", "HIGHS"])
def test_every_conic_solver_runs_a_warm_search(solver, loss):
    if solver == "ECOS":
        pytest.importorskip("ecos")
    program = formulations.s3vm(*blobs(3, 4, 16)[::2], loss=loss)
    result = solve(program, solver=solver, tolerance=1e-5)
    assert (result.backend, result.status) == ("cvxpy", "converged")
    assert result.value == pytest.approx(solve(program).value, rel=2e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_agree_with_liblinear(loss):
    X, truth, _ = blobs(0, 200, 0)
    peer = LinearSVC(loss=loss, tol=1e-10, max_iter=10**6, random_state=0).fit(X, truth)
    result = solve(formulations.svm(X, truth, loss=loss), tolerance=1e-10)
    np.testing.assert_allclose([*result["w"], result["b"]], [*peer.coef_[0], *peer.intercept_], atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("width", [5, 2000])
def test_one_huge_feature_still_converges(loss, width):
    X, truth, _ = blobs(0, 300, 0, width=5)
    X[:, 2] = 1e5 + 1e4 * X[:, 2]
    X = sp.hstack([X, sp.random(300, width - 5, density=0.002, random_state=0)], format="csr")
    program = formulations.svm(X, truth, loss=loss)
    result = solve(program, tolerance=1e-4)
    w, b = result["w"], result["b"]
    assert result.status == "optimal"
    assert result.value == pytest.approx((w @ w + b * b) / 2 + loss_of(truth * (X @ w + b), loss).sum())
    assert result.value == pytest.approx(solve(program, backend="cvxpy").value, rel=2e-4)


def test_an_unreachable_tolerance_is_not_called_optimal():
    X, truth, _ = blobs(0, 100, 0)
    X[:, 1] = 1e14 * (1 + X[:, 1] / 1e3)
    result = solve(formulations.svm(X, truth), tolerance=1e-12)
    assert result.status == "iteration_limit"
    assert result.gap > 1e-12


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_float32_and_rank_two_kernels_are_solved(backend):
    X, _, y = blobs(0, 20, 20, width=2)
    expected = solve(formulations.svm(X, y)).value
    single = X.astype(np.float32)
    for rows, kernel in ((single, "linear"), (X @ X.T, "precomputed"), (single @ single.T, "precomputed")):
        result = solve(formulations.svm(rows, y, kernel=kernel), backend=backend, tolerance=1e-5)
        assert result.status == "optimal"
        assert result.value == pytest.approx(expected, rel=1e-4)


def test_a_sparse_entry_stored_in_pieces_is_its_sum():
    X, truth, _ = blobs(0, 40, 0)
    indices = np.tile(np.repeat(np.arange(3), 8), 40)
    pieces = sp.csr_array((np.repeat(X.ravel(), 8) / 8, indices, np.arange(41) * 24))
    assert solve(formulations.svm(pieces, truth)).value == pytest.approx(
        solve(formulations.svm(X, truth)).value, rel=1e-5
    )
    assert pieces.nnz == 960


def test_an_edited_dual_is_solved_as_declared():
    X, truth, _ = blobs(0, 30, 0)
    dual = formulations.svm_dual(X + 3, truth, loss="hinge")
    result = solve(dual.with_constraint("free bias", truth @ dual["alpha"] == 0))
    assert result.certificate == "solver"
    assert truth @ result["alpha"] == pytest.approx(0, abs=1e-6)
    assert result.value < solve(dual).value - 0.1
    with pytest.raises(ValueError, match="'nonnegative'"):
        solve(dual.without("nonnegative"), backend="native")


def test_narrow_rows_are_solved_in_few_steps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 20))
    y = np.sign(X[:, 0] + rng.normal(size=3000))
    result = solve(formulations.svm(X, y))
    assert result.status == "optimal" and result.iterations < 20
    assert result["w"] == pytest.approx(LinearSVC(dual=False, tol=1e-8).fit(X, y).coef_[0], abs=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_hard_margin_is_certified_by_a_longer_model(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    y = np.sign(X[:, 0])
    result = solve(formulations.svm(255 * X, y, loss=loss), tolerance=1e-2)
    margins = y * (255 * X @ result["w"] + result["b"])
    value = (result["w"] @ result["w"] + result["b"] ** 2) / 2 + loss_of(margins, loss).sum()
    assert result.status == "optimal"
    assert result.value == pytest.approx(value, rel=1e-6)
    assert result.bound <= solve(formulations.svm(255 * X, y, loss=loss)).value <= result.value


def test_sweeps_that_cannot_converge_hand_over_early():
    X, truth, _ = blobs(0, 3000, 0, width=20)
    result = solve(formulations.svm(X, truth), tolerance=1e-4)
    assert result.status == "optimal" and result.iterations < 20


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("n_labeled", [30, 270])
def test_a_kernel_svm_with_few_or_many_weighted_labels_reaches_the_dual_optimum(n_labeled, kernel, loss):
    X, truth, y = blobs(1, n_labeled, 300 - n_labeled)
    weights, K = np.random.default_rng(0).uniform(0.5, 2, 300), kernel_matrix(X, kernel)
    program = formulations.svm(X, y, C=0.5, loss=loss, kernel=kernel, gamma=0.5)
    result, known = solve(formulations.with_row_weights(program, weights)), slice(n_labeled)
    assert result.status == "optimal"
    expected = svm_value(K[known, known], truth[known], weights[known] / 2, loss)
    assert result.value == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(result["f"], (K + 1) @ result["a"], atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_kernel_matrix_from_strips_is_the_whole_one(form, kernel):
    X = blobs(0, 0, 1001)[0]
    np.testing.assert_allclose(Kernel(kernel, 0.5)(form(X)), kernel_matrix(X, kernel), atol=1e-10)


@pytest.mark.parametrize("density", [0.1, 1.0])
@given(seeds)
def test_an_updated_hessian_solves_like_a_new_one_after_a_huge_row_leaves(density, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(60, 12)) * (rng.random((60, 12)) < density)
    rows[0] *= 1e9
    space, design = LinearSpace(sp.csr_array(rows) if density < 1 else rows), np.c_[rows, np.ones(60)]
    curvature, target = np.ones(60), rng.normal(size=13)
    space.newton_solver(curvature)
    for _ in range(4):
        curvature = np.where(rng.random(60) < 0.1, rng.integers(3, size=60), curvature) * (np.arange(60) > 0)
        expected = np.linalg.solve(np.eye(13) + design.T @ (curvature[:, None] * design), target)
        np.testing.assert_allclose(space.newton_solver(curvature)(target), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e2, 1e3])
def test_the_squared_hinges_bound_keeps_its_digits_under_a_hard_margin(scale):
    X, signs = scale * np.random.default_rng(0).normal(size=(30, 80)), np.resize([-1.0, 1.0], 30)
    result = solve(formulations.svm(X, signs > 0, C=1e4))
    Q = (X @ X.T + 1) * np.outer(signs, signs) + np.eye(30) / 2e4
    alpha = nnls(np.linalg.cholesky(Q).T, np.linalg.solve(np.linalg.cholesky(Q), np.ones(30)))[0]
    assert result.status == "optimal"
    assert result.bound <= (1 + 1e-10) * alpha.sum() / 2 <= (1 + 2e-10) * result.value


def test_a_root_search_keeps_nothing_alive():
    def shifted(at):
        return at - 0.25

    watched = weakref.ref(shifted)
    assert root_between(shifted, 0, 1) == pytest.approx(0.25)
    del shifted
    assert watched() is None
