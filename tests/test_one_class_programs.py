"""The one-class programs and solvers against their definitions, enumeration and each other."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from one_class_cases import DIVERGENCES, distances, distortion, enumerated, hard_cost, rows, two_gaussians
from scipy.special import expit, logit
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

from semicvx import EditError, TooLargeError, formulations, solve
from semicvx.formulations import bregman_ball, bregman_ball_dual, one_class_ib
from semicvx.formulations.one_class.divergences import SquaredEuclidean
from semicvx.formulations.one_class.points import read_points
from semicvx.solvers.one_class import cost_path
from semicvx.solvers.one_class.compiled import OUTSIDE, move, price, vector_log
from semicvx.solvers.one_class.sequential import balls_of, rows_of, solution_of

every_divergence = pytest.mark.parametrize("divergence", DIVERGENCES)
seeds = st.integers(0, 10**6)


def objectives(result):
    return np.array([each["objective"] for each in result.trace])


@every_divergence
@given(seed=seeds)
def test_prices_are_the_recomputed_changes(divergence, seed):
    X, _ = rows(seed, 9, divergence)
    points, inside = read_points(X, divergence), np.arange(9) < 4
    sums, weights = points.sums(inside[None])
    balls = balls_of(points, solution_of(points, inside[None], sums, weights), sums, weights)
    for i in np.random.default_rng(seed).integers(1, 9, size=10):
        before, offer = distortion(X, inside, divergence), price(rows_of(points), balls, i, 0)
        inside[i] ^= True
        move(rows_of(points), balls, i, 0 if inside[i] else OUTSIDE)
        assert offer == pytest.approx(abs(distortion(X, inside, divergence) - before), abs=1e-10)


@every_divergence
@given(seed=seeds)
def test_a_hard_solution_is_a_fixed_point_that_no_flip_improves(divergence, seed):
    X, K = rows(seed, 24, divergence)
    result = solve(one_class_ib(X, K=K, divergence=divergence))
    inside = result["q"] == 1
    assert result.status == "converged" and result.bound is None and (np.diff(objectives(result)) <= 0).all()
    np.testing.assert_allclose(result["w"], X[inside].mean(axis=0))
    np.testing.assert_array_equal(inside, distances(X, result["w"], divergence) < K)
    assert result.value == pytest.approx(hard_cost(X, inside, K, divergence))
    assert all(
        hard_cost(X, inside ^ flip, K, divergence) >= result.value - 1e-12 for flip in np.eye(24, dtype=bool)
    )


@every_divergence
def test_the_mixed_integer_form_matches_enumeration(divergence):
    X, K = rows(0, 8, divergence)
    program, best = one_class_ib(X, K=K, divergence=divergence), enumerated(X, K, divergence)
    result = solve(program, "exact")
    assert result.status == "optimal" and solve(program).value >= best - 1e-12
    assert (result.value, result.bound, result.trace[-1]["master"]) == pytest.approx((best,) * 3, rel=1e-4)


def test_the_plain_problem_has_the_same_optimum():
    pytest.importorskip("pyscipopt")
    X, K = rows(0, 7, "l2")
    assert one_class_ib(X, K=K).problem.solve(solver="SCIP") == pytest.approx(
        enumerated(X, K, "l2"), rel=1e-3
    )


@pytest.mark.parametrize("method", ["sequential", "alternate", "exact"])
def test_a_fraction_fixes_the_size(method):
    X, _ = rows(1, 8, "kl")
    result = solve(one_class_ib(X, fraction=0.5, divergence="kl"), method)
    assert result["q"].sum() == 4
    assert result.value == pytest.approx(enumerated(X, 0, "kl", lambda inside: inside.sum() == 4))


@every_divergence
def test_soft_memberships_meet_the_three_equations(divergence):
    X, K = rows(0, 60, divergence)
    K, beta = K / 2, 16 / K
    result = solve(one_class_ib(X, K=K, beta=beta, divergence=divergence), tolerance=1e-10)
    q, D = result["q"], distances(X, result["w"], divergence)
    m = q.mean()
    assert 0.1 < m < 0.9 and (np.diff(objectives(result)) <= 1e-14).all()
    np.testing.assert_allclose(result["w"], q @ X / q.sum())
    np.testing.assert_allclose(q, expit(logit(m) + beta * (K - D)), atol=1e-8)
    free_energy = -np.log(m * np.exp(-beta * D) + (1 - m) * np.exp(-beta * K)).mean() / beta
    assert result.value == pytest.approx(free_energy)


@every_divergence
@pytest.mark.parametrize("n_balls", [1, 2])
def test_the_convex_blocks_return_the_fixed_point(divergence, n_balls):
    X, K = rows(0, 30, divergence)
    program = one_class_ib(X, K=K / n_balls, beta=12 / K, n_balls=n_balls, divergence=divergence)
    result, name = solve(program, tolerance=1e-10), "w" if divergence == "l2" else "theta"
    memberships = solve(formulations.membership_block(program, result["w"]))
    centre = solve(formulations.centre_block(program, result["q"]))
    assert memberships.value == pytest.approx(result.value, rel=1e-5)
    np.testing.assert_allclose(memberships["q"], result["q"], atol=2e-3)
    np.testing.assert_allclose(centre[name], result[name], atol=5e-3)


@every_divergence
def test_limits_in_cost_and_sharpness(divergence):
    X, K = rows(2, 40, divergence)
    np.testing.assert_allclose(solve(one_class_ib(X, K=1e4, divergence=divergence))["w"], X.mean(axis=0))
    hard, sharp = (solve(one_class_ib(X, K=K, beta=beta, divergence=divergence)) for beta in (None, 1e6 / K))
    np.testing.assert_allclose(sharp["q"], hard["q"], atol=1e-6)


@pytest.mark.parametrize("divergence", ["l2", "kl", "unnormalized_kl"])
def test_sparse_counts_give_the_dense_answer_and_the_declared_one(divergence):
    X = np.random.default_rng(0).poisson(0.8, size=(30, 6)) + np.eye(6)[np.arange(30) % 2]
    dense, sparse = (one_class_ib(each, fraction=0.3, divergence=divergence) for each in (X, sp.coo_array(X)))
    assert sp.issparse(sparse.data["X"]) and np.isfinite(solve(sparse)["D"]).all()
    assert solve(sparse).value == pytest.approx(solve(dense).value)
    assert solve(sparse, backend="cvxpy").value == pytest.approx(solve(sparse).value, rel=1e-4)
    ball = bregman_ball(sp.csr_array(X), nu=0.3, divergence=divergence)
    assert solve(ball).value == pytest.approx(solve(ball, backend="cvxpy").value, rel=1e-5)


def test_a_divergence_of_your_own():
    class Copy(SquaredEuclidean):
        name = "copy"

    X, K = rows(0, 40, "l2")
    own, built_in = solve(one_class_ib(X, K=K, divergence=Copy())), solve(one_class_ib(X, K=K))
    assert own.value == pytest.approx(built_in.value)


@every_divergence
@pytest.mark.parametrize("nu", [0.02, 0.3, 1.0])
def test_the_balls_primal_equals_its_dual(divergence, nu):
    X, _ = rows(3, 30, divergence)
    programs = [each(X, nu=nu, divergence=divergence) for each in (bregman_ball, bregman_ball_dual)]
    native = solve(programs[0])
    assert (native.status, native.certificate) == ("optimal", "verified") and native.gap <= 1e-6
    for program in programs:
        declared = solve(program, backend="cvxpy")
        assert (declared.value, solve(program).value) == pytest.approx((native.value,) * 2, rel=1e-5)
        np.testing.assert_allclose(declared["w"], native["w"], atol=5e-3)
    outside = distances(X, native["w"], divergence) > native["radius"] + 1e-9
    assert outside.mean() <= nu <= (native["a"] > 0).mean()
    if nu == 1:
        np.testing.assert_allclose(native["w"], X.mean(axis=0))


@every_divergence
@pytest.mark.parametrize("nu", [0.001, 0.5, 0.95])
def test_a_large_ball_is_certified(divergence, nu):
    X, _ = rows(0, 3000, divergence, d=8)
    result = solve(bregman_ball(X, nu=nu, divergence=divergence))
    a, D = result["a"], distances(X, result["w"], divergence)
    assert (
        result.status == "optimal"
        and a.sum() == pytest.approx(1)
        and 0 <= a.min() <= a.max() <= 1 / (nu * 3000)
    )
    primal = result["radius"] + np.maximum(D - result["radius"], 0).mean() / nu
    assert primal == pytest.approx(a @ distances(X, a @ X, divergence), rel=2e-6)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize("formulation", [bregman_ball, bregman_ball_dual])
def test_the_rbf_ball_is_the_one_class_svm(formulation, backend):
    X, _ = rows(0, 40, "l2")
    a = solve(formulation(X, nu=0.25, kernel="rbf", gamma=0.5), backend=backend, tolerance=1e-9)["a"]
    peer = OneClassSVM(nu=0.25, gamma=0.5, tol=1e-9).fit(X)
    np.testing.assert_allclose(rbf_kernel(X, gamma=0.5) @ a, peer.score_samples(X) / 10, atol=1e-4)


@pytest.mark.parametrize("n_rows", [600, 3000])
def test_the_path_is_concave_and_as_good_as_single_fits(n_rows):
    X = np.concatenate([two_gaussians(seed) for seed in range(n_rows // 600)])
    costs = np.geomspace(5e-4, 0.5, 10)
    results = cost_path(one_class_ib(X, K=1), costs[::-1])[::-1]
    values, sizes = np.array([each.value for each in results]), [each["q"].sum() for each in results]
    slopes = np.diff(values) / np.diff(costs)
    assert (slopes >= -1e-12).all() and (np.diff(slopes) <= 1e-9).all()
    assert sizes == sorted(sizes) and sizes[-1] == n_rows
    assert (values <= [solve(one_class_ib(X, K=K)).value * 1.001 for K in costs]).all()


def test_the_path_keeps_edits():
    X, K = rows(0, 15, "l2")
    program = one_class_ib(X, K=1)
    results = cost_path(program.with_constraint("not the first", program["q"][0] == 0), [K, 100])
    assert [each["q"][0] for each in results] == [0, 0] and results[1]["q"].sum() == 14


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_edits_on_the_memberships_match_enumeration(method):
    X, K = rows(4, 8, "l2")
    program = one_class_ib(X, K=K)
    q = program["q"]
    edited = program.with_constraint("last in", q[7] == 1).with_constraint("apart", q[0] + q[1] <= 1)
    result = solve(edited, method)
    best = enumerated(X, K, "l2", lambda inside: inside[7] and not inside[:2].all())
    assert result["q"][7] == 1 and result["q"][:2].sum() <= 1
    assert result.value == pytest.approx(hard_cost(X, result["q"] == 1, K, "l2"))
    assert result.value == pytest.approx(best) if method == "exact" else result.value >= best - 1e-12
    assert solve(edited.with_constraint("last out", q[7] == 0), method).status == "infeasible"


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_replaced_cost_counts_in_the_value(method):
    X, K = rows(4, 8, "l2")
    program = one_class_ib(X, K=K / 100)
    result = solve(program.with_term("outside", K * cp.sum(1 - program["q"]) / 8), method)
    assert result.value == pytest.approx(hard_cost(X, result["q"] == 1, K, "l2"))
    assert result.value == pytest.approx(enumerated(X, K, "l2"))


@pytest.mark.parametrize("formulation", [one_class_ib, bregman_ball])
def test_an_edit_on_a_kl_centre_moves_the_centre(formulation):
    X, _ = rows(0, 20, "kl")
    program = formulation(X, fraction=0.5, divergence="kl")
    assert solve(program)["w"][0] > 0.1
    result = solve(program.with_constraint("rare", program["theta"][0] <= np.log(0.05)))
    assert result["w"][0] == pytest.approx(0.05, rel=1e-4)


def test_what_cannot_be_carried_is_refused_by_name():
    X, K = rows(0, 8, "l2")
    program, ball = one_class_ib(X, K=K), bregman_ball(X)
    q, w = program["q"], program["w"]
    shrunk = program.with_term("shrink", cp.norm1(w))
    for name, edited, settings in [
        ("shrink", shrunk, {"method": "sequential"}),
        ("shrink", shrunk, {"method": "exact"}),
        ("shrink", shrunk, {"backend": "native"}),
        ("mixed", program.with_constraint("mixed", q[0] <= w[0]), {}),
        ("far", program.with_constraint("far", program["D"][0] >= 1), {}),
        ("distortion", program.without("distortion"), {}),
        ("shrink", ball.with_term("shrink", cp.norm1(ball["w"])), {"backend": "native"}),
    ]:
        with pytest.raises(EditError, match=name):
            solve(edited, **settings)


def test_limits_return_the_best_point_so_far():
    X = two_gaussians(0)
    for program in (one_class_ib(X, K=0.004), one_class_ib(X, K=0.004, beta=1e3), bregman_ball(X)):
        result = pickle.loads(pickle.dumps(solve(program, time_limit=0)))
        assert result.status == "time_limit" and result.value >= solve(program).value - 1e-12
    with pytest.raises(TooLargeError, match="time_limit"):
        solve(one_class_ib(X, K=0.004), "exact")
    assert solve(one_class_ib(X[::6], K=0.004), "exact", time_limit=0.2).status == "time_limit"


@every_divergence
def test_every_program_prints(divergence):
    X, K = rows(0, 6, divergence)
    hard, soft = (one_class_ib(X, K=K, beta=beta, divergence=divergence, smoothing=1) for beta in (None, 2))
    balls = (each(X, divergence=divergence, smoothing=1) for each in (bregman_ball, bregman_ball_dual))
    for program in (hard, soft, formulations.one_class_mip(hard), *balls):
        assert all(f"[{name}]" in str(program) for name in program.parts) and program.latex()


def test_a_variable_of_your_own_in_the_dual_keeps_its_unit():
    X, w = 100 * rows(0, 20, "l2")[0], cp.Variable(3)
    dual = bregman_ball_dual(X).with_variable("w", w)
    result = solve(dual.with_constraint("centre", w == X.T @ dual["a"]))
    np.testing.assert_allclose(result["w"], solve(bregman_ball(X))["w"], rtol=1e-3)


def test_the_vectorized_logarithm_is_right_to_rounding():
    values = np.r_[np.geomspace(1e-300, 1e300, 999), np.linspace(0.5, 2, 999), 1 + 1e-12]
    np.testing.assert_allclose([vector_log(each) for each in values], np.log(values), rtol=1e-15)
