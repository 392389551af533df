import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from maxent_cases import PRIORS, assert_same_optimum, blobs, documents, probabilities
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from semicvx import MaxEnt, SemiSupervisedKFold, solve
from semicvx.formulations import maxent, maxent_dual

X, y = blobs(n=220, n_labeled=200)


def capped(program):
    return program.with_constraint("cap", cp.abs(program["W"]) <= 0.5)


def grouped(program):
    return program.with_term("groups", 0.02 * cp.sum(cp.norm(program["W"], 2, axis=1)))


def fair(program):
    return program.with_constraint("fair", cp.mean(program["S"][::3, 0] - program["S"][::3, 1]) <= 0)


def with_own_variable(program):
    top = cp.Variable()
    return (
        program.with_variable("top", top)
        .with_term("top", top / 50)
        .with_constraint("under", program["W"] <= top)
    )


def level(program):
    return program.with_constraint("level", cp.abs(program["b"] - 1) <= 0.1)


def parity(program):
    """Both groups of rows get the same mean score."""
    X, group = program.data["X"], program.data["side_info"]
    gap = X[group].mean(axis=0) - X[~group].mean(axis=0)
    return program.with_constraint("parity", gap @ program["W"] == 0)


@settings(derandomize=True, max_examples=16, deadline=None, database=None)
@given(
    st.sampled_from([capped, grouped, fair, with_own_variable]),
    st.sampled_from(PRIORS),
    st.sampled_from([np.asarray, sp.csr_array]),
    st.sampled_from([1, 0.8]),
    st.booleans(),
)
def test_newton_steps_reach_the_optimum_of_the_whole_program(edit, prior, form, share, intercept):
    program = edit(maxent_dual(form(X), y, prior=prior, labeled_share=share, intercept=intercept))
    stepped, whole = solve(program), solve(program, backend="cvxpy")
    assert stepped.status == "optimal" and stepped.value == pytest.approx(whole.value, rel=1e-6)
    assert stepped.trace and not whole.trace
    assert stepped.bound <= whole.value + 1e-7
    assert_allclose(stepped["P"], whole["P"], atol=2e-3)
    assert stepped.duals.keys() == whole.duals.keys() == program.constraints.keys()
    assert all(variable.value is None for variable in program.variables.values())


@settings(derandomize=True, max_examples=10, deadline=None, database=None)
@given(
    st.sampled_from([capped, grouped, with_own_variable, level]),
    st.sampled_from(["gaussian", "box_l2", "box_l1"]),
    st.sampled_from(
        [
            {"graph": "mst"},
            {"graph": "knn", "n_neighbors": 3, "gamma": 10, "clamp": False},
            {"graph": "mst", "graph_penalty": "absolute", "gamma": 1},
            {"class_similarity": np.ones((3, 3))},
        ]
    ),
)
def test_steps_beside_side_information_reach_the_optimum_of_the_whole_program(edit, prior, side):
    program = edit(maxent_dual(*blobs(n=210, n_labeled=30), prior=prior, **side))
    stepped, whole = solve(program), solve(program, backend="cvxpy")
    assert stepped.status in ("optimal", "converged") and stepped.trace
    assert stepped.value == pytest.approx(whole.value, rel=2e-6)
    assert stepped.bound is None or stepped.bound <= whole.value + 1e-7
    for name, variable in program.variables.items():
        variable.value = stepped[name]
    assert program.problem.objective.value == pytest.approx(stepped.value, rel=1e-6)
    assert max(np.max(each.violation()) for each in program.problem.constraints) < 1e-5


def test_steps_on_wide_rows_match_the_built_in_prior():
    X, y = documents(n=1000)
    program = maxent_dual(X, y, alpha=1e-3)
    stepped = solve(program.with_term("sparsity", 1e-3 * cp.norm1(program["W"])))
    assert stepped.trace
    assert_same_optimum(stepped, solve(maxent_dual(X, y, prior="box_l2", alpha=1e-3, width=1e-3)))


def test_a_penalty_that_cannot_hold_the_weights_is_told_from_a_weak_one():
    data, side = blobs(n=210, n_labeled=30), {"class_similarity": np.ones((3, 3))}
    program = maxent_dual(*data, **side)
    assert solve(program.with_term("prior", 1e-3 * cp.norm1(program["W"]))).status == "unbounded"
    far = maxent_dual(np.vstack([9 * data[0][:30], data[0][30:]]), data[1], **side)
    centred = far.with_constraint("centred", cp.sum(far["W"], axis=1) == 0)
    runaway = solve(centred.with_term("prior", 1e-3 * cp.norm1(far["W"])))
    assert runaway.status == "unbounded" and "too weak" in runaway.message
    weak = solve(program.with_term("prior", 1e-7 / 2 * cp.sum_squares(program["W"])), tolerance=1e-3)
    assert weak.value == pytest.approx(solve(maxent_dual(*data, alpha=1e-7, **side)).value, rel=1e-3)
    assert weak.value < -1e4


@pytest.mark.parametrize("build", [maxent, maxent_dual])
@pytest.mark.parametrize("prior", ["laplacian", "exponential", "box_l1", None])
def test_native_multipliers_are_those_of_cvxpy(build, prior):
    program = build(X[:40], np.roll(y[:40], 7) * (np.arange(40) % 5 > 0), prior=prior, slack_cost=0.1)
    native, conic = solve(program, tolerance=1e-10), solve(program, backend="cvxpy")
    assert native.duals.keys() == conic.duals.keys() - {"distributions"}
    for name, found in native.duals.items():
        ours, theirs = np.array(found), np.array(conic.duals[name])
        if prior is None and name == "prior":  # a shift of all classes' weights changes nothing
            ours, theirs = ours - ours[..., :1], theirs - theirs[..., :1]
        assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("graph", ["auto", None])
def test_edit_and_side_info_survive_a_search_and_pickling(graph):
    X, y = blobs(n=240, n_labeled=60)
    group = X[:, 0] > np.median(X[:, 0])
    search = GridSearchCV(MaxEnt(graph=graph, edit=parity), {"alpha": [0.01, 0.1]}, cv=SemiSupervisedKFold(2))
    model = pickle.loads(pickle.dumps(search.fit(X, y, side_info=group))).best_estimator_
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    rows = slice(None if graph else 60)
    gap = X[rows][group[rows]].mean(axis=0) - X[rows][~group[rows]].mean(axis=0)
    assert np.abs(model.coef_ @ gap).max() < 1e-6 < np.abs(model.baseline_.coef_ @ gap).max()
    assert model.result_.duals["parity"][0].shape == (3,)


@pytest.mark.parametrize("backend", ["auto", "cvxpy"])
@pytest.mark.parametrize(("build", "variable", "sign"), [(maxent_dual, "W", -1), (maxent, "P", 1)])
def test_a_named_dual_is_the_price_of_its_constraint(build, variable, sign, backend):
    program = build(X, y)
    tight, loose = (
        solve(program.with_constraint("cap", program[variable][0, 0] <= cap), backend=backend, tolerance=1e-7)
        for cap in (0.1, 0.101)
    )
    assert tight.duals["cap"][0] == pytest.approx(sign * (loose.value - tight.value) / 0.001, rel=0.03)


def test_limits_and_contradictions_end_the_newton_steps():
    program = capped(maxent_dual(X, y, alpha=1e-3))
    early = solve(program, time_limit=0)
    assert early.status in ("time_limit", "optimal") and np.abs(early["W"]).max() < 0.5 + 1e-6
    assert solve(program, max_iterations=1, tolerance=1e-9).iterations == 1
    assert solve(program.with_constraint("floor", program["W"] >= 1)).status == "infeasible"


def test_a_changed_sum_over_rows_goes_whole_to_cvxpy():
    program = maxent_dual(X, y)
    halved = program.with_term("moments", program.terms["moments"] / 2)
    assert_same_optimum(solve(halved), solve(halved, backend="cvxpy"))
    assert not solve(halved).trace and solve(halved).value != pytest.approx(solve(program).value)


@pytest.mark.parametrize("n_rows", [40, 220])
def test_the_estimator_carries_an_edit_of_the_weights_and_predicts_by_them(n_rows):
    model = clone(MaxEnt(graph=None, edit=capped)).fit(X[-n_rows:], y[-n_rows:])
    assert np.abs(model.coef_).max() == pytest.approx(0.5, abs=1e-5)
    assert np.abs(model.baseline_.coef_).max() > 1
    assert_allclose(model.predict_proba(X), probabilities(X, model.result_))


def test_an_edit_of_the_weights_is_carried_beside_a_graph():
    X, y = blobs()
    model = MaxEnt(edit=capped, gamma=10, alpha=1e-3).fit(X, y)
    assert np.abs(model.coef_).max() == pytest.approx(0.5, abs=1e-5)
    assert_allclose(model.transduction_scores_[:18].argmax(axis=1), y[:18])


def test_an_own_prior_keeps_the_linear_classifier():
    def own_prior(program):
        return program.with_term("prior", -cp.sum_squares(program["R"]) / 0.06)

    X, y = blobs()
    edited, built_in = MaxEnt(graph=None, edit=own_prior), MaxEnt(graph=None, alpha=0.03)
    assert_allclose(edited.fit(X, y).predict_proba(X + 1), built_in.fit(X, y).predict_proba(X + 1), atol=2e-3)
