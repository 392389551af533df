import numpy as np
import pytest
import scipy.sparse as sp
from maxent_cases import PRIORS, assert_same_optimum, blobs
from numpy.testing import assert_allclose
from scipy.special import entr, logsumexp, softmax
from sklearn.preprocessing import normalize

from semicvx import solve
from semicvx.formulations import maxent, maxent_dual, with_prior
from semicvx.solvers import prior_path
from semicvx.solvers.entropy.choice import choose_algorithm
from semicvx.solvers.entropy.compiled import Operator, softmax_rows
from semicvx.solvers.entropy.log_loss import LogLoss
from semicvx.solvers.entropy.task import read_task

X, y = blobs(n_labeled=36)
CASES = [(method, "gaussian") for method in ("gis", "iis", "cg", "newton", "ascent", "gradient")]
CASES += [("sequential", prior) for prior in ("laplacian", "exponential", "box_l1")]
CASES += [(method, prior) for method in ("lbfgs", "coordinate", "accelerated") for prior in PRIORS]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("method", "prior"), CASES)
def test_every_method_reaches_the_optimum(method, prior, intercept):
    program = maxent_dual(X, y, prior=prior, width=0.02, slack_cost=0.5, intercept=intercept)
    result, optimum = solve(program, method, tolerance=1e-4), solve(program, backend="cvxpy").value
    assert result.status == "optimal" and result.bound - 1e-7 <= optimum <= result.value + 1e-7
    if method in ("gis", "iis", "sequential"):
        assert np.all(np.diff([step["dual"] for step in result.trace]) <= 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_log_loss_has_the_duals_value_and_its_derivatives(n_classes, intercept, form):
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(700, 3)) * (rng.random((700, 3)) < 0.7), np.arange(700) % n_classes
    task = read_task(maxent(form(rows), codes, alpha=0.1, intercept=intercept))[0]
    mask = [1, 1, 1, intercept]
    for size in (1000, 1):  # the first move takes probabilities far under the least float
        loss = LogLoss(task, task.origin())
        loss.aim(direction := size * rng.normal(size=(n_classes - 1, 4)) * mask)
        slope = loss.at(1.0)[1]
        W, b, *_ = loss.point()
        S = rows @ W + b
        losses = logsumexp(S, axis=1) - S[np.arange(700), codes]
        assert loss.value == pytest.approx(losses.mean() + 0.05 * np.sum(W**2), rel=1e-12)
        assert_allclose(loss.P.T, softmax(S, axis=1), rtol=1e-10, atol=1e-99)
    gradient, value, with_ones = loss.gradient(), loss.value, np.column_stack([rows, np.ones(700)])
    hessian = with_ones.T * (loss.P[1] * (1 - loss.P[1])) @ with_ones / 700
    assert_allclose(loss.hessian(1, 10**12), hessian)
    assert_allclose(loss.hessian(1, 200), hessian, atol=0.1 * hessian.max())
    assert (loss.at(1 + 1e-7)[0] - value) * 1e7 == pytest.approx(slope, rel=1e-5)
    assert np.vdot(gradient, direction) == pytest.approx(slope)


@pytest.mark.parametrize("seed", range(12))
def test_newton_steps_are_few_on_badly_scaled_collinear_and_separable_rows(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_t(3, size=(1500, 6)) * (rng.random((1500, 6)) < [1, 1, 1, 0.5, 0.1, 0.005])
    codes = (rows @ rng.normal(size=(6, 2 + seed % 3))).argmax(axis=1)
    rows = np.column_stack([rows, rows[:, 0] + 50, np.ones(1500)]) * 10 ** rng.uniform(-2, 3, 8)
    result = solve(maxent(sp.csr_array(rows) if seed > 5 else rows, codes, alpha=1e-3))
    assert result.status == "optimal" and result.iterations <= 60
    S, P, Y = rows @ result["W"] + result["b"], result["P"], np.eye(2 + seed % 3)[codes]
    dual = np.mean(logsumexp(S, axis=1) - (S * Y).sum(axis=1)) + 1e-3 / 2 * np.sum(result["W"] ** 2)
    primal = entr(P).sum() / 1500 - np.sum((rows.T @ (Y - P) / 1500) ** 2) / 2e-3
    assert primal == pytest.approx(dual, rel=1.1e-6) and P.mean(axis=0) == pytest.approx(Y.mean(axis=0))


@pytest.mark.parametrize("order", ["shuffled", "sorted", "alternating"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_tall_rows_start_from_a_sample_if_it_has_every_class(order, form):
    rng, codes = np.random.default_rng(0), np.arange(3072) % 3
    codes = {"shuffled": rng.permutation(codes), "sorted": np.sort(codes), "alternating": codes}[order]
    program = maxent(form(rng.normal(size=(3072, 3)) + 2 * np.eye(3)[codes]), codes, alpha=1e-4)
    result = solve(program)
    assert_same_optimum(result, solve(program, "cg"))
    assert (result.trace[0]["dual"] < 1.2 * result.value) == (order != "alternating")


@pytest.mark.parametrize("seed", [5, 7, 8])
def test_an_outlier_that_the_sample_misses_does_not_spoil_the_start(seed):
    rng, codes = np.random.default_rng(seed), np.arange(3000) % 3
    rows = rng.normal(size=(3000, 3)) + rng.normal(size=(3, 3))[codes]
    rows[1] *= 1e6
    result = solve(maxent(rows, codes, alpha=1e-4))
    assert result.status == "optimal" and result.iterations < 100


@pytest.mark.parametrize(("n_columns", "keeps_steps"), [(2**5, True), (2**18, False)])
def test_hashed_features_of_many_classes_get_no_history_of_steps(n_columns, keeps_steps):
    X = sp.random_array((1000, n_columns), density=5 / n_columns, format="csr", rng=0)
    program = maxent(X, np.arange(1000) % 10, alpha=1e-4)
    assert (choose_algorithm(read_task(program)[0]).__name__ == "quasi_newton") == keeps_steps


def test_conjugate_gradients_take_fewer_steps_than_iterative_scaling():
    steps = [solve(maxent(X, y), method).iterations for method in ("cg", "iis", "gis")]
    assert steps[0] < steps[1] < steps[2]


@pytest.mark.parametrize("prior", ["gaussian", "laplacian"])
def test_the_solvers_for_text_agree_with_the_general_one(prior):
    rng = np.random.default_rng(0)
    X = normalize(sp.csr_array(rng.random((900, 600)) * (rng.random((900, 600)) < 0.04)))
    y = (X @ rng.normal(size=(600, 4))).argmax(axis=1)
    program = maxent(X, y, prior=prior, alpha=1e-4, width=1e-3)
    assert_same_optimum(*(solve(program, method, tolerance=1e-7) for method in ("auto", "accelerated")))


@pytest.mark.parametrize(
    ("method", "program", "need"),
    [
        ("gis", maxent(X - 1, y), "nonnegative"),
        ("sequential", maxent(2 * X, y, prior="laplacian"), "between 0 and 1"),
        ("cg", maxent(X, y, prior="laplacian"), "Gaussian"),
        ("lbfgs", maxent(X, y, graph="knn"), "graph"),
        ("ascent", maxent(*blobs()), "supervised"),
        ("generation", maxent(X, y), "box"),
    ],
)
def test_a_method_says_what_it_needs(method, program, need):
    with pytest.raises(ValueError, match=need):
        solve(program, method)


@pytest.mark.parametrize("edit", [None, "P", "R"])
@pytest.mark.parametrize("backend", ["auto", "cvxpy"])
def test_feature_generation_finds_the_optimum_with_few_features(backend, edit):
    wide = np.hstack([X, 0.55 * np.random.default_rng(1).random((36, 80))])
    program = maxent(wide, y, prior="laplacian", width=0.02)
    if edit:
        program = program.with_constraint("tie", program[edit][0, 0] == program[edit][1, 0])
    result = solve(program, "generation", backend=backend, tolerance=1e-8)
    assert_same_optimum(result, solve(program, backend="cvxpy"))
    assert result.trace[-1]["features"] < 60 and np.abs(result["R"]).max() <= 0.02 + 1e-6


@pytest.mark.parametrize("parameters", [{"prior": "laplacian"}, {"prior": "gaussian", "graph": "knn"}])
def test_a_path_matches_single_solves_in_fewer_steps(parameters):
    program, strengths = maxent(*blobs(), **parameters), np.geomspace(0.05, 0.04, 8)
    warm, cold = (prior_path(program, strengths, warm_start=each) for each in (True, False))
    last = with_prior(program, parameters["prior"], alpha=0.04, width=0.04)
    assert warm[-1].value == pytest.approx(solve(last, backend="cvxpy").value, rel=2e-6)
    assert sum(result.iterations for result in warm) < sum(result.iterations for result in cold)


@pytest.mark.parametrize(
    "method", ["auto", "cg", "newton", "accelerated", "ascent", "coordinate", "gis", "lbfgs"]
)
def test_a_limit_returns_the_best_point_and_its_bound(method):
    program = maxent(X, y, alpha=1e-3)
    optimum = solve(program).value
    for limit, status in (({"time_limit": 0}, "time_limit"), ({"max_iterations": 1}, "iteration_limit")):
        result = solve(program, method, **limit)
        assert result.status == status and result.bound >= optimum and np.isfinite(result["P"]).all()


@pytest.mark.parametrize("parameters", [{}, {"graph": "knn"}, {"prior": "box_l1"}])
def test_one_huge_feature_is_never_passed_off_as_solved(parameters):
    X, y = blobs()
    result = solve(maxent(X * [1e5, 1, 1, 1], y, **parameters), max_iterations=500)
    assert np.isfinite(result["P"]).all() and result.iterations <= 500
    assert (result.status == "optimal") == (result.gap <= 1e-6 and not result.message)


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_the_compiled_products_and_softmax_equal_scipys(n_classes):
    rng = np.random.default_rng(0)
    X = sp.csr_array(rng.normal(size=(30, 9)) * (rng.random((30, 9)) < 0.6))
    W, P, pi = 300 * rng.normal(size=(9, n_classes)), np.empty((30, n_classes)), rng.random(30)
    S = Operator(X).times(W)
    assert pytest.approx(X @ W) == S
    assert softmax_rows(S, pi, np.full(30, -1), P) == pytest.approx(pi @ logsumexp(S, axis=1))
    assert pytest.approx(softmax(S, axis=1)) == P
    assert Operator(X).transposed_times(P) == pytest.approx(X.T @ P)
