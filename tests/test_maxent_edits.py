import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from maxent_cases import PRIORS, assert_same_optimum, blobs, probabilities
from numpy.testing import assert_allclose
from sklearn.base import clone

from semicvx import MaxEnt, solve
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
