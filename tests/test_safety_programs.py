"""The worst-case programs against enumeration, scikit-learn's measures and each other."""

import itertools
import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.metrics import fbeta_score, roc_auc_score

from semicvx import formulations, solve
from semicvx.formulations import EditError, TooLargeError, s4vm, safer, safew, umvp
from semicvx.formulations.safety.measures import named_measure
from semicvx.solvers.safety.labelings import Counts
from semicvx.solvers.safety.umvp import space_of

MEASURES = {
    "accuracy": {},
    "classes": {},
    "f1": {},
    "f2": {"beta": 2.0},
    "top_k": {"k": 3},
    "auc": {},
    "breakeven": {},
}
RANKED = ("top_k", "auc", "breakeven")


def pool(seed, case, u, b=3, noise=0.25):
    """Noisy copies of one labeling, each with both classes, and a noisier baseline."""
    rng, classes = np.random.default_rng(seed), 3 if case == "classes" else 2
    truth = rng.integers(classes, size=u)
    votes = np.where(rng.random((u, b)) < 2 * noise, rng.integers(classes, size=(u, b)), truth[:, None])
    for column in votes.T:
        column[rng.choice(u, 2, replace=False)] = 0, 1
    if case in RANKED:
        return votes, (0.3 * truth + rng.normal(size=u)).round(seed % 2 * 6)  # every other has ties
    return votes, np.where(rng.random(u) < 0.8, rng.integers(classes, size=u), truth)


def program_for(case, votes, baseline, **options):
    name = {"classes": "accuracy", "f2": "f1"}.get(case, case)
    return umvp(votes, baseline, name, **MEASURES[case], **options)


def gains(program, prediction):
    family = program.family
    score = family.measure.score
    return score(np.asarray(prediction), family.labelings) - score(family.baseline, family.labelings)


def all_gains(case, program):
    u = len(program.family.baseline)
    if case in RANKED:
        return np.array([gains(program, ranks) for ranks in itertools.permutations(range(u))])
    labels = range(3 if case == "classes" else 2)
    return np.array([gains(program, each) for each in itertools.product(labels, repeat=u)])


def game_value(G):
    m = G.shape[1]
    rows = np.column_stack([G, -np.ones(len(G))])
    return linprog(np.r_[np.zeros(m), 1], rows, np.zeros(len(G)), [np.r_[np.ones(m), 0]], [1]).fun


def test_measures_equal_scikit_learns_and_average_over_ties():
    votes, scores = pool(0, "auc", 40)
    assert named_measure("auc", 40).score(scores, votes) == pytest.approx(
        [roc_auc_score(truth, scores) for truth in votes.T]
    )
    assert named_measure("f1", 40, beta=2).score(scores > 0, votes) == pytest.approx(
        [fbeta_score(truth, scores > 0, beta=2) for truth in votes.T]
    )
    truth, tied = np.array([[1], [1], [0], [0], [1]]), np.array([3.0, 2, 2, 2, 1])
    assert named_measure("top_k", 5, k=2).score(tied, truth) == pytest.approx((1 + 1 / 3) / 2)
    assert named_measure("breakeven", 5).score(tied, truth) == pytest.approx((1 + 2 / 3) / 3)


@pytest.mark.parametrize("case", MEASURES)
def test_oracles_and_bounds_equal_enumeration(case):
    rng, reached = np.random.default_rng(0), 0
    for seed in range(12):
        weights = rng.dirichlet(np.ones(3), 4) if seed % 3 == 2 else None
        program = program_for(
            case, *pool(seed, case, 5 if case in (*RANKED, "classes") else 8), weights=weights
        )
        G, space = all_gains(case, program), space_of(program.family, rng)
        for alpha in rng.dirichlet(np.full(3, 0.5), 5):
            assert alpha @ space.gains(space.best(alpha)) == pytest.approx((G @ alpha).max())
        result, W = solve(program), program.family.mixtures
        V = max((G @ W.T).min(axis=1).max(), 0)
        assert result["gains"] == pytest.approx(gains(program, result["prediction"]))
        assert result.value == pytest.approx((W @ result["gains"]).min())
        assert 0 <= result.value <= V + 1e-9 <= result.bound + 2e-9
        assert result.bound == pytest.approx(game_value(G @ W.T), abs=2e-6)
        assert result["changed"].any() == (result.value > 0)
        reached += result.value >= V - 1e-9
    assert reached >= 10


def test_the_f_oracle_equals_a_search_over_every_count():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        votes = (rng.random((300, 5)) < rng.uniform(0.02, 0.9, 5)).astype(int)
        alpha, space = rng.dirichlet(np.ones(5)), space_of(umvp(votes, votes[:, 0], "f1").family, rng)
        best = max(np.sort(votes @ (2 * alpha / (c + votes.sum(axis=0))))[-c:].sum() for c in range(1, 301))
        assert alpha @ (space.gains(space.best(alpha)) + space.before) == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("case", MEASURES)
def test_no_loss_if_a_learner_is_the_truth_though_the_oracles_answer_is_unsafe(case):
    unsafe = gained = 0
    for seed in range(12):
        votes, baseline = pool(seed, case, 40, b=5, noise=0.3 + 0.2 * (seed % 2))
        program = program_for(case, votes, baseline)
        result, space = solve(program), space_of(program.family, np.random.default_rng(0))
        assert gains(program, result["prediction"]).min() >= result.value - 1e-12 >= -1e-12
        answers = [space.gains(space.best(alpha)) for alpha in [result["alpha"], *np.eye(5)]]
        unsafe += min(map(min, answers)) < 0
        gained += result.value > 0
    assert unsafe and gained


def test_the_oracles_answer_at_the_optimal_weights_can_lose():
    program = umvp([[1, 0], [1, 0], [0, 1]], [0, 0, 0], weights=[[1, 0], [0, 1]])
    result, space = solve(program), space_of(program.family, np.random.default_rng(0))
    assert isinstance(space, Counts)
    assert space.gains(space.best(result["alpha"] + [1e-9, -1e-9])).min() < 0
    assert result.value == 0 and not result["changed"].any()


@pytest.mark.parametrize("case", ["accuracy", "f1", "top_k", "auc"])
def test_constraints_on_the_weights_equal_their_corners_on_both_masters(case):
    votes, baseline = pool(1, case, 60)
    corners = 0.2 + 0.4 * np.eye(3)
    hull, program = (
        solve(program_for(case, votes, baseline, weights=corners)),
        program_for(case, votes, baseline),
    )
    edited = program.with_constraint("floor", program["alpha"] >= 0.2)
    for backend in ("native", "cvxpy"):
        result = solve(edited, backend=backend)
        assert result.backend == backend and result.bound == pytest.approx(hull.bound, abs=3e-6)
        assert result.value == pytest.approx((corners @ gains(program, result["prediction"])).min(), abs=1e-8)
        assert result.value == pytest.approx(hull.value, abs=0.01)
    fixed = solve(program.with_constraint("uniform", program["alpha"] == 1 / 3))
    assert fixed.value == pytest.approx(solve(program_for(case, votes, baseline, weights=[1 / 3] * 3)).value)


def test_uniform_weights_give_the_majority_vote_with_ties_to_the_baseline():
    votes, baseline = pool(0, "accuracy", 200, b=4)
    result, ayes = solve(umvp(votes, baseline, weights=[0.25] * 4)), votes.sum(axis=1)
    assert result.status == "optimal"
    assert (result["prediction"] == np.where(ayes == 2, baseline, ayes > 2)).all()


def test_no_changed_row_is_needless_and_the_least_confident_go_first():
    for seed in range(10):
        program = umvp(*pool(seed, "classes", 50, b=4))
        result = solve(program)
        for row in np.flatnonzero(result["changed"]):
            undone = result["prediction"].copy()
            undone[row] = program.family.baseline[row]
            assert gains(program, undone).min() < result.value - 1e-9
    votes = [[1, 0]] * 3 + [[1, 1]] * 2
    result = solve(umvp(votes, [0] * 5, "f1", confidence=[3, 1, 2, 0, 0]))
    assert result["prediction"].tolist() == [0, 1, 0, 1, 1]


class Recall:
    """Recall less half the share of rows chosen."""

    def score(self, prediction, labelings):
        return prediction @ labelings / labelings.sum(axis=0) - prediction.mean() / 2

    def oracle(self, alpha, labelings, baseline):
        return (labelings @ (alpha / labelings.sum(axis=0)) > 0.5 / len(labelings)).astype(int)


def test_a_measure_of_ones_own():
    program = umvp(*pool(3, "f1", 8), Recall())
    result = solve(program)
    assert result.bound == pytest.approx(game_value(all_gains("f1", program)), abs=2e-6)
    assert 0 < result.value == pytest.approx(gains(program, result["prediction"]).min())


@pytest.mark.parametrize("case", ["accuracy", "classes"])
@pytest.mark.parametrize("risk", [1, 1.5, 3])
def test_s4vm_equals_enumeration(case, risk):
    for seed in range(8):
        votes, y0 = pool(seed, case, 10 if case == "accuracy" else 6, b=4, noise=0.15)

        def J(y, votes=votes, y0=y0):
            right, was_right = y[..., None] == votes, y0[:, None] == votes
            return (right & ~was_right).sum(axis=-2) - risk * (~right & was_right).sum(axis=-2)

        best = J(np.array(list(itertools.product(range(votes.max() + 1), repeat=len(y0))))).min(axis=1).max()
        for integer, backend in itertools.product((True, False), ("native", "cvxpy")):
            result = solve(s4vm(votes, y0, risk=risk, integer=integer), backend=backend)
            assert result["gains"] == pytest.approx(J(result["prediction"]))
            assert 0 <= result.value == result["gains"].min() <= best <= result.bound + 1e-6
            assert result["changed"].any() == (result.value > 0)
            assert not integer or (result.status, result.value) == ("optimal", best)
        if case == "accuracy":
            t, s0, s = 2 * votes.T - 1, 2 * y0 - 1, 2 * result["prediction"] - 1
            affine = ((1 + risk) * t + (risk - 1) * s0) @ s + (1 - risk) * len(s) - (1 + risk) * t @ s0
            assert affine / 4 == pytest.approx(result["gains"])


def test_s4vm_carries_an_edit_and_keeps_a_baseline_that_is_in_the_pool():
    votes, y0 = pool(0, "accuracy", 60, noise=0.1)
    program = s4vm(votes, y0)
    capped = program.with_constraint("cap", cp.sum(program["x"]) <= 2)
    assert solve(program)["changed"].sum() > solve(capped)["changed"].sum() == 2
    with pytest.raises(EditError, match="'cap'"):
        solve(capped, backend="native")
    for columns in (np.column_stack([votes, y0]), y0[:, None]):
        for build in (s4vm, umvp):
            result = solve(build(columns, y0))
            assert (result.status, result.value, result["changed"].any()) == ("optimal", 0, False)


@pytest.mark.parametrize("shape", [(30, 5), (20, 3, 5), (3, 12)])
def test_safer_gains_at_every_mixture_and_equals_cvxpy(shape):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        Y, f0, b = rng.normal(size=shape), 3 * rng.normal(size=shape[:-1]), shape[-1]
        corners = [np.eye(b), rng.dirichlet(np.ones(b), 7), 0.05 + (1 - 0.05 * b) * np.eye(b)][seed % 3]
        program = safer(Y, f0, weights=corners if seed == 1 else None)
        if seed == 2:
            program = program.with_constraint("floor", program["alpha"] >= 0.05)
        result = solve(program)
        f = result["prediction"]
        falls = [np.sum((f0 - Y @ alpha) ** 2) - np.sum((f - Y @ alpha) ** 2) for alpha in corners]
        assert result.status == "optimal" and result.value == pytest.approx(np.sum((f - f0) ** 2))
        assert min(falls) == pytest.approx(result.bound) == pytest.approx(result.value)
        assert result.value == pytest.approx(solve(program, backend="cvxpy").value, rel=1e-5, abs=1e-7)


def test_safer_keeps_a_baseline_inside_the_hull():
    Y = np.random.default_rng(0).normal(size=(50, 4))
    result = solve(safer(Y, Y.mean(axis=1)))
    assert result.status == "optimal" and (result["prediction"] == Y.mean(axis=1)).all()


def test_safews_two_programs_and_s4vms_relaxation_agree():
    for seed in range(3):
        votes, y0 = pool(seed, "accuracy", 30)
        values = [solve(safew(2 * votes - 1, 2 * y0 - 1, form)).value for form in ("prediction", "weights")]
        relaxed = solve(s4vm(votes, y0, risk=1, integer=False)).bound
        assert values == pytest.approx([2 * relaxed / 30] * 2, abs=1e-6)


def test_programs_print_and_results_pickle_and_limits_give_a_checked_point():
    votes, y0 = pool(0, "accuracy", 200, b=8)
    assert "G @ alpha <= theta" in str(umvp(votes, y0))
    assert "alpha == mu @ W" in str(safer(votes, y0, weights=[0.125] * 8))
    assert "S @ x <= n" in str(s4vm(votes, y0))
    for limit, status in (({"time_limit": 0}, "time_limit"), ({"max_rounds": 2}, "iteration_limit")):
        program = umvp(votes, y0)
        result = pickle.loads(pickle.dumps(solve(program, **limit)))
        assert result.status == status and result.bound >= solve(program).value
        assert result.value == pytest.approx(gains(program, result["prediction"]).min())


@pytest.mark.parametrize("build", [umvp, safer])
def test_other_edits_are_refused_by_name(build):
    program = build(*pool(0, "accuracy", 20))
    alpha = program["alpha"]
    for name, edited in {
        "ball": program.with_constraint("ball", cp.norm(alpha) <= 0.7),
        "price": program.with_term("price", alpha[0]),
        "weights": program.without("weights"),
    }.items():
        with pytest.raises(EditError, match=f"'{name}'"):
            solve(edited)
    assert solve(program.with_constraint("too much", alpha >= 0.5)).status == "infeasible"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: umvp([0, 1], [0, 1]), "one column per learner"),
        (lambda: umvp([[0], [1]], [0]), "baseline must have one entry"),
        (lambda: umvp([[0], [1]], [0.2, 0.7]), "not scores"),
        (lambda: umvp([[0], [1]], [-1, 1]), "one coding"),
        (lambda: umvp([[0], [np.nan]], [0, 1]), "finite"),
        (lambda: umvp([[0], [2]], [0, 1], "f1"), "two classes"),
        (lambda: umvp([[0, 1], [1, 1]], [0, 1], "auc"), "Column 1"),
        (lambda: umvp([[0], [1]], [0, 1], "top_k"), "k must be"),
        (lambda: umvp([[0], [1]], [0, 1], k=1), "belongs to"),
        (lambda: umvp([[0], [1]], [0, 1], weights=[[2.0]]), "sum to 1"),
        (lambda: s4vm([[0], [1]], [0, 1], risk=0.5), "at least 1"),
        (lambda: formulations.safer(np.ones((3, 2)), np.ones(2)), "shape"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_breakeven_refuses_many_rows():
    with pytest.raises(TooLargeError, match="top_k"):
        umvp(*pool(0, "breakeven", 2000), "breakeven")
