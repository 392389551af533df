"""An edit is carried, or refused by name."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from reference import blobs, enumerated_optimum, labelings, row_costs, seeds
from sklearn.model_selection import GridSearchCV

from semicvx import TSVM, EditError, SemiSupervisedKFold, formulations, solve
from semicvx.formulations.linear_maps import linear_map
from semicvx.formulations.structure import read_structure
from semicvx.solvers.label_programs import by_integer_program
from semicvx.solvers.label_sorting import sort_within_limits
from semicvx.solvers.labelings import preferred_labeling
from semicvx.solvers.settings import Settings

X, _, Y = blobs(7, 4, 6)
METHODS = ["switch", "cccp", "annealing", "exact", "mip"]
COSTS = row_costs(Y, 1, 0.5)


def build(**options):
    return formulations.s3vm(X, Y, C_unlabeled=0.5, **options)


def squared_hinge(margins):
    return cp.square(cp.pos(1 - margins))


def ridge(w, b):
    return (cp.sum_squares(w) + b**2) / 2


def value_for(signs, terms, constraints, loss):
    w, b = cp.Variable(3), cp.Variable()
    objective = terms(w, b) + COSTS @ loss(cp.multiply(signs, X @ w + b))
    return cp.Problem(cp.Minimize(objective), constraints(w, b)).solve(cp.CLARABEL)


MODEL_EDITS = {
    "penalty": (lambda w, b: ridge(w, b) + cp.norm1(w), lambda w, b: [], squared_hinge),
    "reward": (lambda w, b: ridge(w, b) - 8 * w[1], lambda w, b: [], squared_hinge),
    "far from the unedited optimum": (ridge, lambda w, b: [w[2] >= 6], squared_hinge),
    "linear program": (lambda w, b: cp.norm1(w) + cp.abs(b), lambda w, b: [], lambda t: cp.pos(1 - t)),
    "other loss": (ridge, lambda w, b: [], lambda t: cp.square(1 - t)),
}


@pytest.mark.parametrize("name", MODEL_EDITS)
def test_model_edits_are_carried(name):
    terms, constraints, loss = MODEL_EDITS[name]
    program = build(loss=loss)
    w, b = program["w"], program["b"]
    program = program.with_term("margin", terms(w, b)).with_constraint("limits", constraints(w, b))
    values = {tuple(signs): value_for(signs, terms, constraints, loss) for signs in labelings(Y, 3)}
    for method in METHODS:
        result = solve(program, method)
        assert result.backend == "cvxpy"
        assert result.value == pytest.approx(values[tuple(result["y"])], rel=1e-5)
        assert result.bound <= min(values.values()) + 1e-4
        if method in ("exact", "mip"):
            assert (result.status, result.value) == ("optimal", pytest.approx(min(values.values()), rel=1e-5))
    assert w.value is None


@pytest.mark.parametrize("method", METHODS)
def test_label_constraints_are_carried_on_the_native_back_end(method):
    program = build()
    unedited, y = solve(program, method)["y"], program["y"]
    plus, minus = (4 + np.flatnonzero(unedited[4:] == sign) for sign in (1, -1))
    edited = program.with_constraint("link", y[plus[0]] == y[minus[0]]).with_constraint(
        "cap", y[plus[1]] <= 0
    )

    def admits(signs):
        return signs[plus[0]] == signs[minus[0]] and signs[plus[1]] < 0

    result = solve(edited, method)
    optimum = enumerated_optimum(X @ X.T, Y, COSTS, "squared_hinge", 3, admits=admits)
    assert result.backend == "native"
    assert admits(result["y"])
    assert result["y"][4:].sum() == 0
    assert result.value >= optimum - 1e-6
    assert method not in ("exact", "mip") or result.value == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_term_on_the_labels_is_carried(method):
    program = build()
    row = 4 + int(np.argmax(solve(program)["y"][4:]))
    result = solve(program.with_term("doubt", 50 * program["y"][row] + 3), method)
    fixed = solve(program.with_constraint("fixed", program["y"] == result["y"]))
    assert result["y"][row] == -1
    assert result.bound <= result.value == pytest.approx(fixed.value - 47, rel=1e-5)


def test_removing_a_built_in_part_is_an_edit():
    program, K = build(positive_fraction=1 / 6), X @ X.T
    unbalanced = enumerated_optimum(K, Y, COSTS, "squared_hinge", 0, 6)
    assert solve(program.without("balance"), "mip").value == pytest.approx(unbalanced, rel=1e-5)
    assert solve(program.without("balance")).value < solve(program).value
    assert solve(program.without("loss")).value == 0
    freed = program.without("given labels").with_constraint("flipped", program["y"][0] == -Y[0])
    assert solve(freed)["y"][0] == -Y[0]
    assert solve(freed).bound is None


def test_a_users_variable_and_parameter_are_carried():
    program, cap, price = build(), cp.Variable(nonneg=True), cp.Parameter(nonneg=True, value=2.0)
    w = program["w"]
    edited = program.with_variable("cap", cap).with_constraint("box", cp.abs(w) <= cap)
    result = solve(edited.with_term("price", price * cap))
    assert result["cap"] == pytest.approx(np.abs(result["w"]).max(), abs=1e-6)
    assert result.value == pytest.approx(solve(program.with_term("norm", 2 * cp.norm_inf(w))).value, rel=1e-5)


def test_an_edit_on_a_kernel_models_scores_is_carried():
    program = build(kernel="rbf", gamma=0.5)
    result = solve(program.with_constraint("level", program["f"][5] == 3))
    gram = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2))
    assert result["f"][5] == pytest.approx(3)
    np.testing.assert_allclose((gram + 1) @ result["a"], result["f"], atol=1e-6)


def test_cccp_survives_a_model_that_excludes_its_soft_balance():
    program = build()
    result = solve(program.with_constraint("high", cp.mean(program["f"][4:]) >= 0.5), "cccp")
    assert result["f"][4:].mean() >= 0.5 - 1e-6
    assert result["y"][4:].sum() == 0


def integer_edit(program):
    count = cp.Variable(integer=True)
    return program.with_variable("count", count).with_constraint("edit", program["b"] == count)


@pytest.mark.parametrize(
    ("edit", "options"),
    [
        (lambda p: p.with_constraint("edit", p["y"][5] <= p["f"][5]), {}),
        (lambda p: p.with_constraint("edit", p["y"][5] <= p["f"][5]), {"method": "mip"}),
        (lambda p: p.with_term("edit", cp.abs(p["y"][5] - p["y"][6])), {}),
        (lambda p: p.with_constraint("edit", p["y"][5] == p["y"][6]), {"switches": "one"}),
        (lambda p: p.with_term("edit", cp.norm1(p["w"])), {"backend": "native"}),
        (
            lambda p: p.with_term("margin", cp.abs(p["b"])).with_constraint("edit", p["b"] >= 0),
            {"method": "mip"},
        ),
        (lambda p: p.with_term("edit", cp.Parameter(name="edit") * p["b"]), {}),
        (integer_edit, {}),
        (lambda p: p.with_term("edit", np.nan * p["y"][5]), {}),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name(edit, options):
    with pytest.raises(EditError, match="'edit'"):
        solve(edit(build()), **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("edit", [lambda p: p["y"][0] == -1, lambda p: [p["b"] >= 1, p["b"] <= 0]])
def test_an_infeasible_edit_is_reported_by_name(method, edit):
    program = build()
    result = solve(program.with_constraint("wish", edit(program)), method)
    assert (result.status, result.value) == ("infeasible", None)
    with pytest.raises(KeyError, match="'wish'"):
        result["y"]


def test_a_solver_that_does_not_fit_says_so():
    program = build()
    with pytest.raises(ValueError, match="solver='OSQP' cannot"):
        solve(program.with_constraint("ball", cp.norm(program["w"]) <= 1), solver="OSQP")


def test_a_search_does_not_call_a_bounded_program_unbounded():
    program = formulations.s3vm([[-1.0], [1], [2], [2]], [0, 1, None, None])
    with pytest.raises(EditError, match=r"'margin'.*labeled rows alone"):
        solve(program.with_term("margin", -program["w"][0]))


@pytest.mark.parametrize("size", [1, 1e-9])
def test_many_links_on_many_rows_are_met(size):
    rows, _, partial = blobs(0, 20, 20_000)
    program = formulations.s3vm(rows, partial)
    y = program["y"]
    result = solve(program.with_constraint("links", size * (y[20:60] - y[61:101]) == 0), max_rounds=30)
    np.testing.assert_array_equal(result["y"][20:60], result["y"][61:101])
    assert result["y"][20:].sum() == 0


def test_the_plain_problem_follows_a_parameter():
    program, price = formulations.svm(X, Y), cp.Parameter(nonneg=True, value=0.1)
    edited = program.with_term("sparsity", price * cp.norm1(program["w"]))
    assert edited.problem is edited.problem
    price.value = 10
    assert edited.problem.solve(cp.CLARABEL) == pytest.approx(solve(edited).value)


def test_a_large_linear_reward_keeps_the_mixed_integer_form_exact():
    program = build()
    edited = program.with_term("reward", -50 * cp.sum(program["w"])).with_term("prior", program["y"][5])
    assert solve(edited, "mip").value == pytest.approx(solve(edited, "exact").value, rel=1e-5)


def test_the_multipliers_say_what_a_constraint_costs():
    program = build()
    labels = solve(program)["y"]

    def capped(cap):
        fixed = program.with_constraint("same", program["y"] == labels)
        return solve(fixed.with_constraint("cap", [program["w"][0] <= cap, program["w"] >= -9]))

    price, idle = capped(0.1).duals["cap"]
    assert price == pytest.approx((capped(0.099).value - capped(0.101).value) / 0.002, rel=1e-3)
    np.testing.assert_allclose(idle, np.zeros(3), atol=1e-6)


def test_the_multipliers_of_limits_on_the_labels_price_one_more_positive():
    rows, _, partial = blobs(0, 20, 2000)
    program = formulations.s3vm(rows, partial, C_unlabeled=0.03).without("balance")
    result = solve(program.with_constraint("few", cp.sum(program["y"][20:1020] + 1) / 2 <= 300))
    best_left_out = np.sort(result["f"][20:1020])[-301]
    saving = 0.03 * (max(1 + best_left_out, 0) ** 2 - max(1 - best_left_out, 0) ** 2)
    assert result.duals["few"][0] == pytest.approx(saving, rel=0.01)
    assert saving > 0


@settings(max_examples=12)
@given(seeds)
def test_the_label_step_equals_one_integer_program(seed):
    """With more free labels than the first core of `by_integer_program`."""
    rng, (rows, truth, partial) = np.random.default_rng(seed), blobs(0, 4, 300)
    program, bits = formulations.s3vm(rows, partial), cp.Variable(304, boolean=True)
    first, second = rng.integers(304, size=(2, rng.integers(1, 40)))
    groups = [slice(4, 150), slice(150, None), slice(20, 60), rng.random(304) < 0.3][: rng.integers(5)]
    weights, preference = rng.normal(size=(seed % 3 // 2, 304)), rng.normal(size=304) + rng.normal()

    def limits(y):
        shares = [cp.sum(y[g] - truth[g]) for g in groups]
        links = cp.multiply(truth[first], y[first]) == cp.multiply(truth[second], y[second])
        tilts = [each @ (y - truth) <= 0 for each in weights]
        return [links, *tilts, *(s <= 4 * (seed % 2) for s in shares), *(s >= 0 for s in shares)]

    structure = read_structure(program.with_constraint("edit", limits(program["y"])))
    found, y = preferred_labeling(structure, preference, Settings()), 2 * bits - 1
    whole = cp.Problem(cp.Maximize(preference @ y), [*limits(y), y[:4] == truth[:4], cp.sum(y) == 0])
    assert all(each.value() for each in limits(cp.Constant(found)))
    assert (found.sum(), *found[:4]) == (0, *truth[:4])
    assert preference @ found == pytest.approx(whole.solve(cp.HIGHS, mip_rel_gap=1e-6), rel=1e-3)


@pytest.mark.parametrize("method", ["cccp", "annealing"])
def test_shares_per_group_stand_in_for_the_balance(method):
    rows, truth, partial = blobs(3, 4, 200, width=20, distance=2)
    program = formulations.s3vm(rows + 3, partial, C_unlabeled=0.05)
    halves = [cp.sum(program["y"][half]) == 0 for half in (slice(4, 104), slice(104, None))]
    result = solve(program.without("balance").with_constraint("halves", halves), method)
    assert result.value <= 1.02 * solve(program.with_constraint("halves", halves), method).value
    assert np.mean(result["y"] == truth) > 0.9


def weighted_and_fair(program):
    f, (group, weights) = program["f"], program.data["side_info"].T
    fair = program.with_constraint("parity", cp.mean(f[group == 0]) == cp.mean(f[group == 1]))
    return formulations.with_row_weights(fair, weights)


def test_an_edit_and_its_side_information_survive_a_grid_search_and_pickling():
    rows, _, partial = blobs(0, 12, 28)
    group = rows[:, 0] + rows[:, 1] > 0
    search = GridSearchCV(
        TSVM(edit=weighted_and_fair), {"C": [0.1, 1]}, cv=SemiSupervisedKFold(2), error_score="raise"
    )
    search.fit(rows, partial, side_info=np.column_stack([group, np.linspace(1, 2, 40)]))
    restored = pickle.loads(pickle.dumps(search)).best_estimator_
    scores = restored.decision_function(rows)
    assert scores[group].mean() == pytest.approx(scores[~group].mean(), abs=1e-6)
    assert (restored.edit, restored.result_.duals["parity"][0] != 0) == (weighted_and_fair, True)


@pytest.mark.parametrize(
    "affine",
    [
        lambda x, z: x[[4, 0, 4]] - 2 * x[1:4] / 3 + z,
        lambda x, z: cp.mean(x[np.arange(6) % 2 == 0]) - x @ np.arange(6),
        lambda x, z: sp.eye_array(4, 6) @ (x - cp.mean(x) + 1),
        lambda x, z: cp.diff(x)[::-1] + z,
        lambda x, z: cp.sum(
            cp.multiply(np.arange(6).reshape(2, 3), cp.reshape(x, (2, 3), order="C")), axis=0
        ),
    ],
)
def test_affine_expressions_are_read_as_cvxpy_evaluates_them(affine):
    x, z = cp.Variable(6, value=np.random.default_rng(0).normal(size=6)), cp.Variable(value=0.7)
    matrix, offsets = linear_map([affine(x, z)], [x, z])
    np.testing.assert_allclose(matrix @ np.append(x.value, z.value) + offsets, affine(x, z).value, atol=1e-12)


@settings(max_examples=10)
@given(seeds)
def test_one_weighted_sum_is_met_by_sorting_at_a_price(seed):
    rng, (rows, _, y) = np.random.default_rng(seed), blobs(0, 10, 3000)
    program, weights = formulations.s3vm(rows, y), rng.lognormal(size=3010)
    preference = rng.normal(size=3010) - rng.choice([-1, 1]) * np.log(weights)
    total = weights @ program["y"] / weights.sum()
    structure = read_structure(program.with_constraint("sum", [total >= -0.1, total <= 0.1]))
    slack = 1e-2 * np.abs(preference).sum()
    found = sort_within_limits(structure.admissible, preference, slack)
    best = by_integer_program(structure, preference, 0, Settings())
    assert abs(weights @ found) <= 0.1 * weights.sum() + 1e-5
    assert preference @ found >= preference @ best - slack


@pytest.mark.parametrize("big", [1e3, 1e7, 1e10])
@pytest.mark.parametrize("switch", [0, 4])
def test_a_big_m_does_not_drown_the_rest_of_its_constraint(big, switch):
    """If a row keeps its label, three others must change theirs."""
    program = build(positive_fraction=(0, 1))
    y, free = program["y"], solve(program, "exact")["y"]
    kept, on = free[5:8] @ y[5:8] / 3, free[switch] * y[switch]
    wanted = solve(program.with_constraint("if", kept + 1 <= 1 - on), "exact")
    found = solve(program.with_constraint("if", kept + 1 <= big * (1 - on)), "exact")
    assert found.value == pytest.approx(wanted.value) and (found["y"] != free).any()


def test_the_mixed_integer_form_meets_a_label_constraint_in_any_unit():
    program = build()
    free = solve(program, "exact")["y"]
    edited = program.with_constraint("other", 1e-12 * free[4:] @ program["y"][4:] <= 0)
    result = solve(edited, "mip")
    assert (result.status, result.value) == ("optimal", pytest.approx(solve(edited, "exact").value, rel=1e-4))
