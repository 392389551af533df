"""S4VM: its pools of separators, its guarantee and its edits."""

import itertools

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from safety_cases import clusters
from scipy.optimize import LinearConstraint
from sklearn.datasets import make_blobs, make_classification
from sklearn.metrics import accuracy_score

from semicvx import (
    S4VM,
    TSVM,
    EditError,
    formulations,
    hide_labels,
    solve,
)
from semicvx.solvers import pivoting_backend
from semicvx.solvers.safety import descents

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
POOLS = ["sampling", "annealing"]


def four_corners(seed):
    """Two labels in opposite corners leave a horizontal and a vertical gap, and the SVM takes neither."""
    X, corner = make_blobs(
        80, centers=[[-2, -2], [2, 2], [-2, 2], [2, -2]], cluster_std=0.4, shuffle=False, random_state=seed
    )
    return X, corner, np.where(np.arange(80) % 20 + corner // 2 == 0, corner, np.nan)


@pytest.mark.parametrize("pool", POOLS)
def test_the_pool_holds_both_gaps_and_s4vm_loses_under_neither(pool):
    X, corner, y = four_corners(0)
    model, tsvm = S4VM(pool=pool).fit(X, y), TSVM(positive_fraction=0.5).fit(X, y)
    baseline, losses = model.baseline_.transduction_, []
    for truth in (np.isin(corner, [1, 2]), np.isin(corner, [1, 3])):
        assert (model.labelings_ == truth[:, None]).all(axis=0).any()
        assert accuracy_score(truth, model.transduction_) >= accuracy_score(truth, baseline)
        losses.append(accuracy_score(truth, tsvm.transduction_) < accuracy_score(truth, baseline))
    assert any(losses)
    assert model.n_changed_ == 0 and "no change mends over 3 times" in model.report_


@pytest.mark.parametrize("method", ["sampled_pool", "annealed_pool"])
def test_separators_are_distinct_admissible_optima_and_the_best_is_exact(method):
    for seed in range(4):
        X, truth = make_classification(16, 4, random_state=seed)
        program = formulations.s3vm(X, hide_labels(truth, 4, random_state=0), positive_fraction=0.5)
        result = solve(program, method, n_separators=4, n_starts=40)
        values = [each.value for each in result.pool]
        assert (
            values == sorted(values)
            and len({each["y"].tobytes() for each in result.pool}) == len(values) <= 4
        )
        assert all(each["y"][program.data["U"]].sum() == 0 for each in result.pool)
        best = solve(program, "exact").value
        assert result.value >= best - 1e-5 and (method == "annealed_pool" or result.value <= best + 1e-4)


@pytest.mark.parametrize(("pool", "integer", "risk"), [("sampling", True, 3), ("annealing", False, 1)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_s4vm_never_loses_if_a_separator_is_the_truth(pool, integer, risk, n_classes):
    gained = 0
    for seed in range(6):
        X, truth = make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=seed)
        y = hide_labels(truth, 9, random_state=seed)
        model, U = S4VM(0.1, pool=pool, integer=integer, risk=risk, n_starts=15).fit(X, y), np.isnan(y)
        gains = [
            accuracy_score(each, model.transduction_[U])
            - accuracy_score(each, model.baseline_.transduction_[U])
            for each in model.labelings_[U].T
        ]
        assert min(gains) == pytest.approx(model.worst_case_gain_) and min(gains) >= 0
        assert (model.transduction_[~U] == y[~U]).all()
        gained += min(gains) > 0
    assert gained


def link_pairs(program):
    pairs = np.argsort(program.data["side_info"], kind="stable").reshape(-1, 2)
    return program.with_constraint("pairs", program["y"][pairs[:, 0]] == program["y"][pairs[:, 1]])


def test_s4vms_final_labels_meet_a_label_edit():
    X, truth, y = clusters(0, n_rows=80)
    pair = np.arange(80) // 4 * 2 + truth
    for risk in (1, 1000):
        model = S4VM(edit=link_pairs, n_starts=8, risk=risk).fit(X, y, side_info=pair)
        for labels in (model.transduction_, *model.labelings_.T):
            assert (pd.Series(labels).groupby(pair).nunique() == 1).all()
        assert "The edit alone changes" in model.report_
    capped = S4VM(
        edit=lambda p: p.with_constraint("cap", cp.sum(p["y"][X[:, 0] < 0]) <= -20), n_starts=8
    ).fit(X, y)
    assert (2 * capped.transduction_[X[:, 0] < 0] - 1).sum() <= -20
    for refused, name in (
        (S4VM(edit=lambda program: program.without("given labels")), "'given labels'"),
        (S4VM(edit=lambda p: p.with_constraint("link", p["y"][4] == p["y"][6]), integer=False), "'link'"),
    ):
        with pytest.raises(EditError, match=name):
            refused.fit(X, y)


def test_limits_on_the_prediction_equal_enumeration():
    every = np.array(list(itertools.product([-1, 1], repeat=9)))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y0, votes = rng.choice([-1, 1], 9), rng.choice([-1, 1], (9, 2), p=[0.2, 0.8])
        A = rng.integers(-1, 2, (2, 9))
        limits = LinearConstraint(A, [A[0] @ y0, -np.inf], A @ y0 + [0, 2])
        allowed = every[(every @ A[0] == A[0] @ y0) & (every @ A[1] <= A[1] @ y0 + 2)]
        result = solve(formulations.s4vm(votes, y0, risk=1, limits=limits))
        assert result.value == pytest.approx(((allowed - y0) @ votes).min(axis=1).max() / 2)
        assert (allowed == result["prediction"]).all(axis=1).any()


def test_s4vm_carries_a_model_edit_and_a_low_rank_kernel():
    X, truth, y = clusters(0, 3, 30)
    blind = S4VM(edit=lambda p: p.with_constraint("blind", p["w"][0] == 0), n_starts=2).fit(X, y)
    assert max(abs(each["w"][0]) for search in blind.searches_ for each in search.pool) < 1e-6
    low_rank = S4VM(kernel="rbf", kernel_rank=10, n_starts=3).fit(X, y)
    assert low_rank.searches_[0].pool[0].bound is None and low_rank.score(X, truth) > 0.6


def test_s4vm_at_its_time_limit_keeps_a_checked_answer():
    X, _, y = clusters(0)
    with pytest.warns(match="time_limit"):
        model = S4VM(time_limit=0).fit(X, y)
    assert model.labelings_.shape == (75, 1) and (model.transduction_ == model.labelings_[:, 0]).all()


@pytest.mark.parametrize("kind", ["dense", "sparse", "float32", "badly scaled"])
def test_searches_side_by_side_reach_what_they_reach_one_by_one(kind, monkeypatch):
    X, truth = make_classification(1200, 8, n_informative=4, n_clusters_per_class=1, random_state=0)
    X = {
        "sparse": sp.csr_array(X),
        "float32": X.astype(np.float32),
        "badly scaled": X * np.geomspace(0.01, 1000, 8),
    }.get(kind, X)
    y = hide_labels(truth, 40, random_state=0)
    program = formulations.s3vm(X, y, C_unlabeled=0.03, positive_fraction=(0.4, 0.45))
    alone = solve(program, "sampled_pool", n_starts=25)
    monkeypatch.setattr(descents, "_LEAST_ROWS", 0)
    together = solve(program, "sampled_pool", n_starts=25)
    ends = [row["objective"] for row in together.trace if row["step"] == "descent"]
    assert len(ends) == 24
    assert (min(ends), together.value) == pytest.approx((alone.value, alone.value), rel=2e-2)
    assert min(abs(each.value / min(ends) - 1) for each in together.pool) < 1e-3  # polishing finds no more
    assert all(0.4 <= np.mean(each["y"][np.isnan(y)] > 0) <= 0.45 for each in together.pool)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_pivoting_finds_the_pool_that_the_native_back_end_finds(loss, monkeypatch):
    X, truth = make_classification(60, 30, random_state=0)
    program, pools = formulations.s3vm(X, hide_labels(truth, 10, random_state=0), loss=loss), []
    for slow_solve in (0, np.inf):
        monkeypatch.setattr(pivoting_backend, "_SLOW_SOLVE", slow_solve)
        pools.append(solve(program, "sampled_pool", n_starts=2).pool)
    assert [each.value for each in pools[0]] == pytest.approx([each.value for each in pools[1]], rel=1e-5)
    assert all(each.convex_gap <= 1e-6 for each in pools[0])
