"""The parts of WellSVM's native master and oracle, against independent answers."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from reference import LOSSES, blobs, seeds

from semicvx import formulations, solve
from semicvx.formulations.structure import read_structure
from semicvx.solvers import pivoting
from semicvx.solvers.relaxations import newton_master, separation
from semicvx.solvers.relaxations.mixture import Mixture, Sample
from semicvx.solvers.settings import Settings


def random_mixture(seed, n_unlabeled, count, **options):
    X, _, y = blobs(seed, 10, n_unlabeled, width=4)
    structure, rng = read_structure(formulations.s3vm(X, y, **options)), np.random.default_rng(seed)
    labelings = np.where(np.isnan(y), np.sign(X @ rng.normal(size=(4, count))).T, y)
    alpha = structure.row_costs * rng.uniform(-1, 1, len(y)).clip(0)
    return structure, Mixture.of(Sample.of(structure), labelings, alpha, rng.dirichlet(np.full(count, 5)))


@given(seeds)
def test_pivoting_meets_the_optimality_conditions_from_any_start(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(30, rng.integers(2, 40))) * 10.0 ** rng.integers(-1, 3)
    Q, linear = A @ A.T + 1e-3 * np.eye(30), rng.normal(size=30) + 1
    upper = np.where(rng.random(30) < 0.5, np.inf, rng.uniform(0.01, 1, 30))
    x, free, factor = pivoting.on_box(Q, linear, upper, rng.normal(size=30).clip(0, upper), 1e-9)
    assert (x + linear - Q @ x).clip(0, upper) == pytest.approx(x, abs=1e-5)
    assert np.tril(factor) @ np.tril(factor).T == pytest.approx(Q[np.ix_(free, free)], abs=1e-9 * Q.max())


@pytest.mark.parametrize("kept", [0.0, 0.1])
@pytest.mark.parametrize("rank", [2, 12])
def test_the_step_on_the_simplex_equals_cvxpys(rank, kept):
    rng = np.random.default_rng(rank)
    A, slopes = rng.normal(size=(rank, 8)) * np.geomspace(0.3, 30, 8), rng.normal(size=8)
    start, step = np.append(rng.dirichlet(np.ones(6)), [0, 0]), cp.Variable(8)
    gain = (slopes - slopes @ start) @ step - cp.sum_squares(A @ step) / 2
    best = cp.Problem(cp.Maximize(gain), [cp.sum(step) == 0, step >= (kept - 1) * start]).solve(cp.CLARABEL)
    step.value = pivoting.on_simplex(A.T @ A, slopes - slopes @ start, start, kept) - start
    assert (gain.value, step.value.sum()) == pytest.approx((best, 0), rel=1e-3, abs=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("svm", [newton_master._through_rows, newton_master._through_features])
def test_the_hessian_in_the_weights_equals_finite_differences(svm, loss):
    _, start = random_mixture(0, 50, 3, loss=loss)
    step, solved = 1e-5 * np.array([1.0, -3.0, 2.0]), []
    for mu in (start.mu, start.mu + step):
        solved.append(svm(start, start.labelings, mu, 1e-12, Settings()))
    (point, hessian), (moved, _) = solved
    assert step @ hessian() @ step == pytest.approx(step @ (point.norms - moved.norms) / 2, rel=1e-2)


@pytest.mark.parametrize("share", [0.3, (0.2, 0.6)])
def test_the_compiled_climbs_equal_the_general_ones(share, monkeypatch):
    structure, mixture = random_mixture(1, 60, 4, positive_fraction=share)
    labelings, norms = separation.Sorting(structure, Settings()).from_all(mixture, 5, 1e-9)
    assert norms == pytest.approx(mixture.sample.models(mixture.alpha, labelings)[2])
    monkeypatch.setattr(separation, "SMALL", 0)
    assert np.array_equal(labelings, separation.Sorting(structure, Settings()).from_all(mixture, 5, 1e-9)[0])


@pytest.mark.parametrize("C", [0.01, 0.03, 1.0])
@pytest.mark.parametrize("n_distinct", [10, 150])
def test_the_master_converges_where_the_hinge_leaves_few_rows_at_the_margin(n_distinct, C):
    X, _, y = blobs(0, 8, 142, width=3)
    program = formulations.s3vm(X[np.arange(150) % n_distinct], y, C=C, loss="hinge")
    assert solve(formulations.wellsvm(program)).convex_gap <= 1e-3


def test_repeated_rows_keep_the_count_of_positives():
    X, _, y = blobs(0, 6, 5)
    rows = np.append(np.flatnonzero(~np.isnan(y)), np.tile(np.flatnonzero(np.isnan(y)), 8))
    result = solve(formulations.wellsvm(formulations.s3vm(X[rows], y[rows], positive_fraction=0.3)))
    assert len(result["labelings"]) > 2
    assert ((result["labelings"][:, 6:] > 0).sum(axis=1) == 12).all()
