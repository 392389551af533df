import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from maxent_cases import PRIORS, assert_same_optimum, blobs, documents, probabilities
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from semicvx import EditError, formulations, solve
from semicvx.formulations import maxent, maxent_dual, with_prior

X, y = blobs()
L = ~np.isnan(y)
SETTINGS = {
    "supervised": {"labeled_share": 1},
    "reweighted": {"labeled_share": 0.7, "class_prior": [0.3, 0.3, 0.4]},
    "knn": {"graph": "knn", "n_neighbors": 4, "gamma": 150},
    "tree": {"graph": "mst", "gamma": 3, "clamp": False, "class_similarity": np.ones((3, 3))},
    "cut": {"graph": "mst", "gamma": 0.5, "graph_penalty": "absolute", "intercept": False},
}


def exactly(program, *method, **options):
    return solve(program, *method, tolerance=1e-9, **options)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("prior", PRIORS)
def test_primal_dual_native_and_cvxpy_agree(prior, setting):
    parameters = {
        "prior": prior,
        "width": 0.04 if prior == "laplacian" else 0.025,
        "slack_cost": 0.5,
        **SETTINGS[setting],
    }
    primal, dual = maxent(X, y, **parameters), maxent_dual(X, y, **parameters)
    native, conic = exactly(dual), solve(primal, backend="cvxpy")
    conic_dual = solve(dual, backend="cvxpy")
    assert_same_optimum(native, exactly(primal), conic, conic_dual)
    assert (native.backend, conic.backend) == ("native", "cvxpy")
    assert native.certificate == conic.certificate == conic_dual.certificate == "verified"
    assert conic_dual.bound - 1e-7 <= native.value <= conic.bound + 1e-7
    assert_allclose(native["P"], conic["P"], atol=1e-3)
    assert all(variable.value is None for variable in primal.variables.values())
    # The native point, put into the declared dual, has the reported value.
    for name, variable in dual.variables.items():
        variable.value = native[name]
    assert_allclose(dual.definitions["S"]().value, native["S"], atol=1e-7)
    assert sum(term.value for term in dual.terms.values()) == pytest.approx(native.value)


def test_without_a_prior_the_optimum_is_maximum_likelihood():
    X, y = blobs(n=90, n_labeled=90)
    native = exactly(maxent(X, y, prior=None))
    assert_same_optimum(native, *(solve(f(X, y, prior=None), backend="cvxpy") for f in (maxent, maxent_dual)))
    assert_allclose(
        native["P"], LogisticRegression(C=np.inf, tol=1e-10).fit(X, y).predict_proba(X), atol=1e-4
    )


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(
    st.integers(0, 99),
    st.integers(2, 4),
    st.floats(1e-3, 1),
    st.sampled_from([0, 1, 300, 3000]),
    st.booleans(),
)
def test_invariants_of_the_gaussian_prior(seed, n_classes, alpha, gamma, is_sparse):
    X, y = blobs(seed, n_labeled=13, n_classes=n_classes)
    program = maxent(sp.csr_array(X) if is_sparse else X, y, alpha=alpha, graph="knn", gamma=gamma)
    result, pi = exactly(program), program.data["pi"]
    assert_same_optimum(result, solve(program, backend="cvxpy"))
    assert_allclose(result["R"], alpha * result["W"], atol=1e-3)
    assert_allclose(result["R"].sum(axis=1), X[:13].mean(axis=0) - pi @ X, atol=1e-9)
    assert_allclose(pi @ result["P"], program.data["q"], atol=1e-9)
    assert_allclose(result["P"][13:], softmax(result["S"][13:], axis=1), atol=1e-2)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        ("gaussian", {"C": 1 / (0.03 * 18)}),
        ("laplacian", {"C": 1 / (0.01 * 18), "l1_ratio": 1}),
        ("box_l2", {"C": 1 / (0.04 * 18), "l1_ratio": 0.25}),
    ],
)
def test_supervised_is_logistic_regression(prior, peer, backend):
    result = exactly(maxent(X, y, prior=prior, labeled_share=1), backend=backend)
    reference = LogisticRegression(solver="saga", tol=1e-10, max_iter=50_000, random_state=0, **peer)
    if "l1_ratio" in peer and getattr(reference, "penalty", None) == "l2":  # before scikit-learn 1.8
        reference.set_params(penalty="elasticnet")
    assert_allclose(probabilities(X, result), reference.fit(X[L], y[L]).predict_proba(X), atol=1e-3)


def test_weights_vanish_inside_the_box_and_the_exponential_prior_is_a_lopsided_box():
    result = exactly(maxent(X[L], y[L], prior="laplacian", width=0.03))
    is_inside = np.abs(result["R"]) < 0.0299
    assert is_inside.any() and result["W"].any() and not result["W"][is_inside].any()
    lopsided = maxent(X[L], y[L], prior="laplacian", width=(0.02, 0.04))
    assert_same_optimum(exactly(lopsided), exactly(maxent(X[L], y[L], prior="exponential", width=0.02)))


def test_probabilities_follow_translations_and_permutations():
    order, P = np.random.default_rng(0).permutation(len(y)), exactly(maxent(X, y, graph="knn"))["P"]
    assert_allclose(
        exactly(maxent(X[order] + 100, 2 - y[order], graph="knn"))["P"], P[order, ::-1], atol=1e-4
    )


def test_a_stronger_graph_is_smoother_and_none_at_all_is_the_plain_program():
    graph = formulations.knn_graph(X, 4)
    results = [exactly(maxent(X, y, graph=graph, gamma=gamma, clamp=False)) for gamma in (0, 1, 10, 1000)]
    assert np.all(np.diff([np.square(graph.differences(2) @ r["P"]).sum() for r in results]) < 0)
    assert_same_optimum(results[0], exactly(maxent(X, y)))


def test_the_harmonic_function_is_the_limit():
    graph = formulations.knn_graph(X, 5)
    laplacian, program = graph.laplacian.toarray(), formulations.harmonic(X, y, graph=graph)
    expected = -np.linalg.solve(laplacian[~L][:, ~L], laplacian[~L][:, L] @ np.eye(3)[y[L].astype(int)])
    assert_allclose(exactly(program)["P"][~L], expected, atol=1e-6)
    assert_same_optimum(solve(program), solve(program, backend="cvxpy"))
    strong = [maxent(X, y, graph=graph, gamma=g, intercept=False).without("prior") for g in (1e3, 1e5)]
    errors = [np.abs(exactly(each)["P"][~L] - expected).max() for each in strong]
    assert errors[1] < min(errors[0] / 20, 1e-3)


def test_the_minimum_cut_matches_enumeration_and_is_the_limit():
    X, y = blobs(3, n=14, n_labeled=4, n_classes=2)
    graph = formulations.knn_graph(X, 4)
    labelings = np.hstack([np.tile(y[:4], (1024, 1)), (np.arange(1024)[:, None] >> np.arange(10)) & 1])
    program = formulations.mincut(X, y, graph=graph)
    result = solve(program)
    assert result.value == pytest.approx(2 * np.abs(graph.differences(1) @ labelings.T).sum(axis=0).min())
    assert_same_optimum(result, solve(program, backend="cvxpy"))
    strong = maxent(X, y, graph=graph, gamma=1e3, graph_penalty="absolute", intercept=False).without("prior")
    assert_allclose(solve(strong, backend="cvxpy")["P"], result["P"], atol=1e-3)


@pytest.mark.parametrize("limit", [formulations.harmonic, formulations.mincut])
def test_rows_that_no_label_reaches_are_undecided(limit):
    graph = formulations.Graph.from_pairs(5, [(0, 2), (1, 2), (3, 4)], [2, 1, 1])
    result = solve(limit(X[:5], [0, 1, None, None, None], graph=graph))
    assert result.status == "optimal" and result["P"][2].argmax() == 0
    assert_allclose(result["P"][3:], 0.5)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize("build", [maxent, maxent_dual])
def test_an_infeasible_box_gives_the_least_width(build, backend):
    least = solve(formulations.least_width(maxent(X, y))).value
    for parameters in ({"prior": None}, {"prior": "laplacian", "width": 0.98 * least}):
        result = solve(build(X, y, **parameters), backend=backend)
        assert result.status == "infeasible" and f"{least:.4g}" in result.message
    assert solve(build(X, y, prior="laplacian", width=1.02 * least), backend=backend).status == "optimal"


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_a_box_that_only_a_solve_rules_out_is_explained(backend):
    program = maxent([[0.0], [1.0], [0.5], [0.5]], [0, 1, None, None], prior="laplacian", width=0.1)
    result = solve(program, backend=backend, max_iterations=300)
    assert result.status == "infeasible" and "0.125" in result.message


def test_impossible_shares_and_separable_labels_are_explained():
    assert "class_prior" in solve(maxent(X, y, graph="knn", class_prior=[0.05, 0.05, 0.9])).message
    for rows, labels in (([[0], [1]], [0, 1]), ([[0], [1], [1], [2]], [0, 0, 1, 1])):
        assert "No finite optimum" in solve(maxent(rows, labels, prior=None)).message


def test_hoeffding_widths_cover_the_moments_and_the_estimation_bound_holds():
    X, truth = blobs(n=6000, n_labeled=6000)
    X, Y = np.eye(4)[truth.astype(int)] * 0.7 + 0.3 * X, np.eye(3)[truth.astype(int)]
    y = np.where(np.arange(6000) < 3000, np.nan, truth)
    widths, moments = formulations.hoeffding_widths(X, y), X.T @ Y / 6000
    assert (np.abs(X[3000:].T @ Y[3000:] / 3000 - moments) <= widths[:, None]).all()
    fitted = solve(maxent(X, y, prior="laplacian", width=widths, intercept=False))["W"]

    def loss(W):
        return logsumexp(X @ W, axis=1).mean() - np.vdot(W, moments)

    assert fitted.any()
    for W in (0 * fitted, 2 * fitted, 5 * np.eye(4, 3)):
        assert loss(fitted) <= loss(W) + formulations.estimation_bound(W, widths)


@pytest.mark.parametrize("part", ["prior", "graph", "class shares", "similar classes"])
def test_native_code_carries_the_removal_of_a_part(part):
    program = maxent(X, y, graph="knn", class_similarity=np.ones((3, 3)))
    native = exactly(program.without(part), backend="native")
    assert_same_optimum(native, solve(program.without(part), backend="cvxpy"))
    assert native.value > exactly(program).value + 1e-6


def test_other_edits_are_carried_by_cvxpy_and_refused_by_name_elsewhere():
    program, dual = maxent(X, y, graph="knn"), maxent_dual(X, y)
    linked = program.with_constraint("must link", program["P"][20] == program["P"][21])
    assert_allclose(*solve(with_prior(linked, "box_l1"))["P"][[20, 21]], atol=1e-6)
    assert solve(dual.with_constraint("sign", dual["W"] >= 0))["W"].min() > -1e-7
    for edited, name in [
        (linked, "must link"),
        (program.without("given labels"), "given labels"),
        (program.with_term("prior", -cp.norm1(program["R"])), "prior"),
        (dual.without("class shares"), "class shares"),
    ]:
        for way in ({"backend": "native"}, {"method": "cg"}):
            with pytest.raises(EditError, match=name):
                solve(edited, **way)


def test_results_pickle_and_programs_print():
    program = maxent_dual(X, y, graph="mst")
    assert pickle.loads(pickle.dumps(solve(program))).value == solve(program).value
    assert "S = X @ W + outer(1, b) - Pi_inverse @ D' @ Z" in str(program)
    assert "pi @ H(P)" in str(maxent(X, y)) and r"\Pi" in maxent(X, y).latex()


@pytest.mark.parametrize(
    "bad",
    [
        {"prior": "cauchy"},
        {"alpha": 0},
        {"width": [1, 2], "prior": "laplacian"},
        {"slack_cost": -1, "prior": "box_l1"},
        {"labeled_share": 2},
        {"labeled_share": 1, "graph": "knn"},
        {"class_prior": [0.5, 0.5]},
        {"class_similarity": np.eye(2)},
        {"graph": np.ones((3, 3))},
        {"graph": -np.ones((36, 36))},
        {"gamma": np.nan, "graph": "knn"},
        {"n_neighbors": 0, "graph": "knn"},
        {"graph_penalty": "cubic"},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        maxent(X, y, **bad)


@pytest.mark.parametrize("graph", ["knn", "mst"])
def test_probabilities_near_zero_do_not_hold_up_the_primal_steps(graph):
    X, truth = documents()
    program = maxent(X, np.where(np.arange(300) < 10, truth, np.nan), graph=graph, gamma=3000, alpha=1e-5)
    result = solve(program)
    assert_same_optimum(result, solve(program, "cg"))
    assert result["P"][10:].min() < 1e-7 and result.iterations < 300
