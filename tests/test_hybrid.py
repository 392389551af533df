"""The hybrid back end's two methods, against the subproblem handed whole to Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from measure import peak_megabytes
from reference import LOSSES, blobs, seeds

from semicvx import formulations, solve
from semicvx.formulations.simple_edits import read_simple_edits
from semicvx.formulations.structure import read_structure
from semicvx.solvers.cvxpy_backend import CvxpyBackend
from semicvx.solvers.hybrid.backend import MOST_SWEEPS, HybridBackend
from semicvx.solvers.hybrid.newton import ProximalNewton
from semicvx.solvers.hybrid.sweeps import ShrinkingSweeps
from semicvx.solvers.settings import Settings
from semicvx.solvers.subproblem import Costs

OTHER_LOSSES = {
    "logistic": lambda t: cp.logistic(-t),
    "exponential": lambda t: cp.exp(-t),
    "pinball": lambda t: cp.maximum(0.7 - t, 0.2 * (t - 0.7), 0),
}


def gap_of(f):
    return cp.mean(f[::2]) - cp.mean(f[1::2])


SIMPLE = {
    "L1": lambda w, b, f: 0.5 * cp.norm1(w),
    "weighted L1": lambda w, b, f: np.arange(4) @ cp.abs(-2 * w[:4]) / 3 + 1,
    "groups": lambda w, b, f: cp.norm(w[4:7]) + 2 * cp.norm(w[[7, 9]]),
    "more groups": lambda w, b, f: (
        [0.5, 1.5] @ cp.norm(cp.reshape(w[[8, 10, 11, 3]], (2, 2), order="F"), axis=1)
    ),
    "anchor": lambda w, b, f: 2 * cp.sum_squares(3 * w[:3] - 1) + cp.square(w[1]),
    "reward": lambda w, b, f: -w[1] - cp.mean(f) / 2,
    "priced gap": lambda w, b, f: 2 * cp.abs(gap_of(f)),
    "signs": lambda w, b, f: w[3:8] >= 0,
    "box": lambda w, b, f: cp.norm_inf(w[:2]) <= 0.4,
    "held": lambda w, b, f: w[2] == 0.3,
    "parity": lambda w, b, f: cp.abs(gap_of(f)) <= 0.8,
    "level": lambda w, b, f: b + w[10] == 0.2,
}
OTHERS = {
    "ball": lambda w, b, f: cp.norm(w) <= 0.9,
    "fused": lambda w, b, f: cp.tv(w) + cp.square(f[3] - 1),
    "cap": lambda w, b, f: cp.max(f[:3]) <= 0.1,
}


def edited(program, names):
    for name in names:
        edit = (SIMPLE | OTHERS)[name](*(program.variables.get(each) for each in "wbf"))
        program = (program.with_constraint if isinstance(edit, cp.Constraint) else program.with_term)(
            name, edit
        )
    return program


def assert_agrees(program, truth, method, tolerance, *, compare_duals=False):
    """From cold, after a change of costs, and with CCCP's tilt and limits."""
    structure, fit = read_structure(program), None
    backend, costs = HybridBackend(structure, Settings(), [method(structure)]), structure.row_costs
    for each in (
        Costs.of_labels(structure.labels.signs, costs),
        Costs(
            costs * (truth > 0),
            costs * (truth < 0),
            0.1 * costs * np.cos(np.arange(len(truth))),
            2,
            (0.1, 0.2),
        ),
        Costs.of_labels(truth, costs),
    ):
        fit = backend.solve(each, fit, tolerance)
        whole = CvxpyBackend(structure, Settings()).solve(each, None, 1e-6)
        assert (backend.name, fit.status) == ("hybrid", "optimal")
        assert fit.objective == pytest.approx(whole.objective, rel=2 * tolerance)
        assert fit.bound <= whole.objective + 1e-6 * abs(whole.objective)
    for name, value in backend.variables(fit).items():
        if name in program.variables:
            program[name].value = value
    for name, (constraint, *_) in program.constraints.items():
        if name in structure.model_parts:
            assert np.max(constraint.violation()) <= 1e-6
            assert np.shape(fit.duals[name][0]) == constraint.shape
            if compare_duals and name != "signs":  # at the kink of a norm, its multipliers are not unique
                np.testing.assert_allclose(fit.duals[name][0], whole.duals[name][0], rtol=0.02, atol=0.05)


def sweeps(structure):
    return ShrinkingSweeps(structure, read_simple_edits(structure), np.random.default_rng(0), MOST_SWEEPS)


def some_of(edits):
    return st.lists(st.sampled_from(list(edits)), min_size=1, max_size=4, unique=True)


@settings(max_examples=12)
@given(seeds, st.sampled_from([*LOSSES, *OTHER_LOSSES]), some_of(SIMPLE | OTHERS), st.booleans())
def test_newton_steps_reach_the_whole_problems_optimum(seed, loss, names, has_margin):
    X, truth, y = blobs(seed, 30, 90, width=12)
    X = sp.csr_array(X * (np.abs(X) > 1.5)) if seed % 2 else X
    program = edited(formulations.s3vm(X, y, loss=OTHER_LOSSES.get(loss, loss)), names)
    if not has_margin:
        program = program.with_term("margin", 2 * cp.norm1(program["w"]) + cp.abs(program["b"]))
    assert_agrees(program, truth, ProximalNewton, 1e-5, compare_duals=loss == "squared_hinge" and has_margin)


@settings(max_examples=12)
@given(seeds, st.sampled_from(LOSSES), some_of(SIMPLE))
def test_shrinking_sweeps_reach_the_whole_problems_optimum(seed, loss, names):
    X, truth, y = blobs(seed, 20, 40, width=30)
    program = edited(formulations.s3vm(X / 2, y, C=0.5, loss=loss), names)
    assert_agrees(program, truth, sweeps, 1e-5, compare_duals=loss == "squared_hinge")


def test_the_sweeps_price_the_limits_on_signs():
    X, truth, y = blobs(1, 20, 40, width=30)
    structure = read_structure(edited(formulations.s3vm(X / 2, y), ["signs"]))
    costs, method = Costs.of_labels(truth, structure.row_costs), sweeps(structure)
    swept = HybridBackend(structure, Settings(), [method]).solve(costs, None, 1e-8).duals["signs"][0]
    whole = CvxpyBackend(structure, Settings()).solve(costs, None, 1e-6).duals["signs"][0]
    assert swept.max() > 0.1
    np.testing.assert_allclose(swept, whole, atol=1e-3)


def test_the_sweeps_take_all_simple_edits_at_once():
    X, truth, y = blobs(1, 20, 40, width=30)
    assert_agrees(edited(formulations.s3vm(X / 2, y), SIMPLE), truth, sweeps, 1e-5, compare_duals=True)


@pytest.mark.parametrize("name", OTHERS)
def test_other_edits_are_not_taken_for_simple_ones(name):
    program = formulations.s3vm(*blobs(0, width=50)[::2])
    assert read_simple_edits(read_structure(edited(program, ["L1", name]))) is None
    w = program["w"]
    for term in (
        cp.norm(w[:3]) + cp.norm(w[2:5]),
        cp.norm(w[:3] - 1),
        cp.norm(w, 3),
        cp.norm(w[:3]) + cp.square(w[0]),
        cp.power(w[0], 4),
        cp.norm1(cp.pos(w)),
    ):
        assert read_simple_edits(read_structure(program.with_term("edit", term))) is None


@pytest.mark.parametrize("loss", [*LOSSES, "logistic"])
@pytest.mark.parametrize("names", [[], ["parity", "cap", "priced gap"]])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_edits_that_read_few_scores_need_no_narrow_model(kernel, names, loss):
    X, truth, y = blobs(0, 10, 50)
    if kernel == "linear":
        X = sp.hstack([X, sp.random_array((60, 1600), density=0.005, rng=np.random.default_rng(0))])
    program = formulations.s3vm(X, y, kernel=kernel, loss=OTHER_LOSSES.get(loss, loss))
    assert_agrees(edited(program, names), truth, ProximalNewton, 1e-5)


@pytest.mark.parametrize("method", ["switch", "cccp", "annealing"])
def test_a_search_on_many_rows_takes_the_hybrid_back_end_unasked(method):
    X, _, y = blobs(0, 30, 370, width=12)
    program, cap = formulations.s3vm(X * np.logspace(0, 3, 12), y), cp.Variable(nonneg=True)
    program = edited(program, ["L1", "parity"]).with_variable("cap", cap).with_term("price", 3 * cap)
    program = program.with_constraint("box", cp.abs(program["w"]) <= cap)
    result = solve(program, method)
    refitted = solve(
        program.with_constraint("same", program["y"] == result["y"]), "supervised", backend="cvxpy"
    )
    assert (result.backend, result.status, refitted.backend) == ("hybrid", "converged", "cvxpy")
    assert result.value == pytest.approx(refitted.value, rel=1e-3)
    assert result["cap"] == pytest.approx(np.abs(result["w"]).max(), abs=1e-6)


@pytest.mark.parametrize("width", [12, 400])
def test_limits_and_failures_on_many_rows(width):
    X, _, y = blobs(0, 30, 370, width=width)
    program = edited(formulations.s3vm(X / width**0.5, y), ["L1", "signs", "parity"])
    hurried = solve(program, time_limit=0)
    assert (hurried.status, hurried["w"][3:8].min() >= -1e-7) == ("time_limit", True)
    for wish in (cp.sum(program["w"][3:8]) <= -1, program["w"][3] <= -1):
        refused = solve(program.with_constraint("wish", wish))
        assert (refused.status, "'wish'" in refused.message) == ("infeasible", True)


def test_a_model_that_runs_away_gets_no_bound():
    X, _, y = blobs(0, 300, 100, width=12)
    X[:300, 0] = 0
    program = formulations.svm(X, y)
    assert solve(program.with_term("margin", -1e4 * program["w"][0])).status == "unbounded"


def test_without_the_margin_a_distant_optimum_is_not_missed(monkeypatch):
    """The signal is in the tiny difference of two columns, so the best weights are huge."""
    monkeypatch.setattr(ProximalNewton, "patience", 20)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = np.sign(X[:, 1] + X[:, 2] + rng.normal(size=600) / 2)
    optimum = solve(formulations.svm(X, y).without("margin"), backend="cvxpy").value
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    result = solve(formulations.svm(X, y).without("margin"), tolerance=1e-3)
    assert result.bound is None or result.bound <= 1.001 * optimum
    assert result.status != "optimal" or result.value <= 1.002 * optimum


def test_the_one_norm_svm_on_one_hot_columns_stays_hybrid():
    rng = np.random.default_rng(1)
    X = np.eye(6)[rng.integers(6, size=(800, 10))].reshape(800, -1) / 3
    program = formulations.svm(X, np.sign(X @ rng.normal(size=60) + rng.normal(size=800)), loss="hinge")
    program = program.with_term("margin", cp.norm1(program["w"]))
    result, optimum = solve(program, tolerance=1e-3), solve(program, backend="cvxpy").value
    assert (result.backend, result.status) == ("hybrid", "optimal")
    assert result.bound <= optimum * (1 + 1e-6) and result.value <= optimum * 1.001


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_sweeps_meet_a_limit_in_any_unit(unit):
    X, truth, _ = blobs(0, 20, 40, width=320)
    program = formulations.svm(X / 18, truth)
    result = solve(program.with_constraint("cap", unit * cp.mean(program["f"][truth > 0]) <= 0))
    assert (result.certificate, result["f"][truth > 0].mean()) == ("verified", pytest.approx(0, abs=1e-4))


def test_what_a_method_cannot_finish_goes_whole_to_cvxpy(monkeypatch):
    monkeypatch.setattr(ProximalNewton, "patience", 1)
    program = edited(formulations.svm(*blobs(0, 400, 1, width=12)[::2]), ["L1"])
    result = solve(program)
    assert (result.backend, result.status) == ("cvxpy", "optimal")
    assert result.value == pytest.approx(program.problem.solve(cp.CLARABEL))


def test_the_whole_subproblem_takes_memory_in_proportion_to_its_rows():
    program = edited(formulations.s3vm(*blobs(0, 20, 3000)[::2]), ["L1"])
    assert peak_megabytes(lambda: solve(program, "supervised", backend="cvxpy")) < 50
