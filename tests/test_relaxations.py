"""The chain supervised <= SDP <= WellSVM <= optimum, against enumeration."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import LOSSES, blobs, kernel_matrix, labelings, row_costs, seeds, svm_value

from semicvx import EditError, TooLargeError, formulations, solve
from semicvx.formulations.structure import read_structure
from semicvx.solvers.relaxations import products
from semicvx.solvers.relaxations.certificates import OpenLabels, lower_bound
from semicvx.solvers.relaxations.separation import by_enumeration
from semicvx.solvers.settings import Settings

SLACK = 1 + 1e-4


class Small:
    """A problem with 4 labeled and 8 unlabeled rows, and its answers by enumeration."""

    def __init__(self, seed, loss, kernel, counts):
        X, _, self.y = blobs(seed, 4, 8)
        self.loss, self.counts, unlabeled_cost = loss, counts, (0.1, 1.0)[seed % 2]
        self.K, self.costs = kernel_matrix(X, kernel), row_costs(self.y, 3, unlabeled_cost)
        share = counts[0] / 8, counts[1] / 8
        self.program = formulations.s3vm(
            X,
            self.y,
            C=3,
            C_unlabeled=unlabeled_cost,
            loss=loss,
            kernel=kernel,
            gamma=0.5,
            positive_fraction=share,
        )
        self.labelings = np.array(list(labelings(self.y, *counts)))
        self.node = OpenLabels(read_structure(self.program), np.nan_to_num(self.y))

    def value(self, signs):
        return svm_value(self.K, signs, self.costs, self.loss)

    def optimum(self):
        return min(map(self.value, self.labelings))

    def minimax(self):
        """W, from one cone program over all labelings."""
        eigenvalues, vectors = np.linalg.eigh(self.K + 1)
        root, alpha, s = vectors * np.sqrt(eigenvalues.clip(0)), cp.Variable(12, nonneg=True), cp.Variable()
        ridge = cp.sum(cp.square(alpha) / (4 * self.costs)) if self.loss == "squared_hinge" else 0
        cuts = [cp.norm(self.labelings @ cp.diag(alpha) @ root, axis=1) <= s]
        cap = [alpha <= self.costs] * (self.loss == "hinge")
        return cp.Problem(cp.Maximize(cp.sum(alpha) - ridge - s**2 / 2), cuts + cap).solve(cp.CLARABEL)


def problems(losses=LOSSES, counts=((4, 4), (3, 3), (2, 3))):
    return st.builds(Small, seeds, *map(st.sampled_from, (losses, ["linear", "rbf"], counts)))


@settings(max_examples=20)
@given(problems())
def test_the_chain_of_bounds(small):
    supervised = svm_value(small.K[:4, :4], small.y[:4], small.costs[:4], small.loss)
    minimax, optimum = small.minimax(), small.optimum()
    sdp, wellsvm = solve(formulations.sdp(small.program)), solve(formulations.wellsvm(small.program))
    exact = solve(small.program, "exact")
    assert [each.status for each in (sdp, wellsvm, exact)] == ["optimal"] * 3
    assert supervised <= sdp.bound * SLACK
    assert sdp.bound <= wellsvm.bound * SLACK
    assert (wellsvm.bound, wellsvm.value) == pytest.approx((minimax, minimax), rel=1e-4)
    assert wellsvm.bound <= optimum * (1 + 1e-7)
    assert exact.bound <= optimum * (1 + 1e-7)
    assert exact.value == pytest.approx(optimum, rel=1e-5)
    for result in (sdp, wellsvm):
        assert result.certificate == "verified"
        assert (small.labelings == result["y"]).all(axis=1).any()
        assert result.rounded.value == pytest.approx(small.value(result["y"]), rel=1e-5)


@settings(max_examples=10)
@given(problems(), seeds)
def test_every_certificate_is_below_the_minimax_value(small, seed):
    rng, node, minimax = np.random.default_rng(seed), small.node, small.minimax()
    for _ in range(10):
        alpha = small.costs * rng.random(12) ** 2
        H, signed = node.quadratic(alpha), small.labelings * alpha
        longest = np.einsum("ti,ij,tj->t", signed, small.K + 1, signed).max()
        assert by_enumeration(node, alpha)[1].max() == pytest.approx(longest)
        ceiling = node.ceiling(H, np.diag(H) * rng.normal(size=9), rng.exponential(0.01))
        assert longest <= ceiling
        assert (
            lower_bound(node.structure, alpha, ceiling)
            <= lower_bound(node.structure, alpha, longest)
            <= minimax * SLACK
        )


@settings(max_examples=10)
@given(problems())
def test_the_low_rank_bound_reaches_the_conic_sdp_from_below(small):
    program = formulations.sdp(small.program)
    native, conic = solve(program), solve(program, backend="cvxpy")
    declared = program.problem.solve(cp.CLARABEL)
    assert (conic.status, conic.certificate) == ("optimal", "verified")
    # The conic bound is Shor's certificate at the SDP's own multipliers.
    assert (native.bound, native.value, conic.bound) == pytest.approx([declared] * 3, rel=1e-4)
    assert max(row["bound"] for row in native.trace) <= declared * (1 + 1e-6)
    np.testing.assert_allclose(np.diag(native["Z"]), 1)
    assert abs(program.data["a"] @ native["Z"] @ program.data["a"]) <= np.ptp(small.counts) ** 2 + 1e-6


@settings(max_examples=8)
@given(problems())
def test_the_master_falls_from_the_first_labeling_to_the_minimax_value(small):
    result = solve(formulations.wellsvm(small.program, labelings=small.labelings[:1]))
    masters = np.array([row["master"] for row in result.trace])
    assert masters[0] == pytest.approx(small.value(small.labelings[0]), rel=1e-4)
    assert (np.diff(masters) <= 1e-4 * masters[0]).all()
    assert max(row["bound"] for row in result.trace) <= masters[-1] * SLACK
    assert (result["mu"].min() >= 0, result["mu"].sum()) == (True, pytest.approx(1))


@settings(max_examples=8)
@given(problems(), seeds)
def test_the_masters_forms_agree(small, seed):
    chosen = np.random.default_rng(seed).permutation(small.labelings)[:4]
    native = solve(formulations.wellsvm(small.program, labelings=chosen), max_rounds=1, tolerance=1e-7)
    for form in ("primal", "socp", "qcqp"):
        program = formulations.wellsvm(small.program, form, chosen)
        conic = solve(program, backend="cvxpy", max_rounds=1)
        assert (conic.value, program.problem.solve(cp.CLARABEL)) == pytest.approx(
            [native.value] * 2, rel=1e-5
        )
        np.testing.assert_allclose(conic["mu"], native["mu"], atol=5e-3)


def test_with_sorting_the_master_can_end_above_the_optimum_and_the_bound_does_not():
    excesses = []
    for seed in range(0, 40, 2):
        small = Small(seed, "squared_hinge", "rbf", (4, 4))
        result, optimum = (
            solve(formulations.wellsvm(small.program), separation="sorting", restarts=0),
            small.optimum(),
        )
        assert result.bound <= optimum
        excesses.append(result.trace[-1]["master"] / optimum if result.status == "converged" else 0)
    assert max(excesses) > 1.001


@settings(max_examples=6)
@given(problems(["squared_hinge"], [(0, 8)]))
def test_without_balance_the_lifted_scores_start_from_the_lifted_labels(small):
    program = formulations.sdp_rlt(small.program)
    basic, box, rlt = (solve(program, tighten=step) for step in ("none", "box", "rlt"))
    best = min(small.labelings, key=small.value)
    assert basic.bound == pytest.approx(solve(formulations.sdp(small.program)).bound, rel=1e-4)
    assert basic.bound <= box.bound * SLACK
    assert box.bound <= rlt.bound * SLACK
    assert rlt.bound <= small.value(best) * (1 + 1e-7)
    assert (rlt.certificate, rlt.gap < 1e-3) == ("verified", True)
    v = cp.Variable(12)
    inverse = cp.psd_wrap(np.linalg.inv(small.K + 1 + np.diag(0.5 / small.costs)))
    cp.Problem(cp.Minimize(cp.quad_form(v, inverse)), [cp.multiply(best, v) >= 1]).solve(cp.CLARABEL)
    assert (rlt["low"] <= v.value + 1e-5).all()
    assert (v.value <= rlt["high"] + 1e-5).all()


@settings(max_examples=10)
@given(problems(["squared_hinge"]), seeds)
def test_the_tightened_bounds_hold_for_the_balanced_program_and_at_nodes(small, seed):
    assert solve(formulations.sdp_rlt(small.program)).bound <= small.optimum() * (1 + 1e-7)
    rng, signs = np.random.default_rng(seed), np.nan_to_num(small.y)
    signs[4:6] = rng.choice([-1, 1], 2) * [1, seed % 2]
    completions = small.labelings[(small.labelings * signs >= 0).all(axis=1)]
    K = small.K + 1 + np.diag(0.5 / small.costs)
    node = OpenLabels(small.node.structure, signs)
    start = products.first_iterate(node, signs, rng)
    rounds = products.rounds(node, K, np.linalg.inv(K), start, Settings())
    bound, optimum = (
        max(each.bound for each in itertools.islice(rounds, 8)),
        min(map(small.value, completions)),
    )
    assert 0.5 * optimum < bound <= optimum * (1 + 1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", ["dense", "sparse", "float32", "rbf", "badly scaled"])
def test_the_native_master_on_many_rows_equals_the_conic_one(kind, loss):
    X, _, y = blobs(0, 10, 70 if kind == "rbf" else 390, width=4)
    X = {"sparse": sp.csr_array(X), "float32": X.astype(np.float32), "badly scaled": X * [1, 1, 30, 3e3]}.get(
        kind, X
    )
    program = formulations.s3vm(X, y, loss=loss, kernel="rbf" if kind == "rbf" else "linear")
    native = solve(formulations.wellsvm(program), max_rounds=7, tolerance=1e-4)
    master = formulations.wellsvm(program, "socp", native["labelings"])
    assert native.convex_gap <= 1e-4
    assert native.value == pytest.approx(master.problem.solve(cp.CLARABEL), rel=2e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_unlabeled", [170, 1500])
def test_the_master_converges_on_columns_of_very_different_scales(n_unlabeled, loss):
    X, _, y = blobs(0, 30, n_unlabeled, width=30, distance=4)
    program = formulations.s3vm(X * np.geomspace(0.01, 1000, 30), y, loss=loss)
    result = solve(formulations.wellsvm(program), max_rounds=6, tolerance=1e-3)
    assert result.convex_gap <= 1e-3
    assert result.value < 0.95 * result.trace[0]["master"]  # the first labeling is a fixed point of sorting


def test_on_very_many_rows_the_masters_value_is_near_its_optimum():
    X, _, y = blobs(0, 40, 6000, width=30, distance=2)
    program = formulations.s3vm(X / 5, y)
    rough = solve(formulations.wellsvm(program))
    exact = solve(formulations.wellsvm(program, labelings=rough["labelings"]), max_rounds=1, tolerance=1e-3)
    assert rough.value * (1 - rough.convex_gap) <= exact.value <= rough.value * 1.001 <= exact.value * 1.02


@pytest.mark.parametrize("loss", LOSSES)
def test_the_sdp_is_certified_on_hundreds_of_rows(loss):
    result = solve(formulations.sdp(formulations.s3vm(*blobs(0, 10, 290)[::2], kernel="rbf", loss=loss)))
    assert (result.status, result.gap <= 1e-3) == ("optimal", True)
    assert result.supervised.value < result.bound < result.rounded.value


@pytest.mark.parametrize("relax", [formulations.sdp, formulations.sdp_rlt, formulations.wellsvm])
def test_a_time_limit_returns_a_valid_bound_and_a_labeling(relax):
    program = formulations.s3vm(*blobs(0, 4, 40)[::2])
    result = solve(relax(program), time_limit=0)
    assert result.status == "time_limit"
    assert 0 < result.bound <= solve(program).value
    assert result["y"][4:].sum() == 0


@pytest.mark.parametrize("relax", [formulations.sdp, formulations.sdp_rlt, formulations.wellsvm])
def test_relaxations_refuse_edits_of_the_primal_by_name(relax):
    program = formulations.s3vm(*blobs(0)[::2])
    for name, edited in {
        "sparsity": program.with_term("sparsity", cp.norm1(program["w"])),
        "doubt": program.with_term("doubt", program["y"][5]),
        "margin": program.without("margin"),
        "given labels": program.without("given labels"),
    }.items():
        with pytest.raises(EditError, match=f"cannot carry.*'{name}'"):
            relax(edited)


def test_an_edit_of_the_sdp_itself_is_carried_and_one_of_wellsvm_refused():
    primal = formulations.s3vm(*blobs(0)[::2])
    program = formulations.sdp(primal)
    result = solve(program.with_constraint("link", program["Z"][1, 2] >= 0.9))
    assert (result.backend, result.certificate) == ("cvxpy", "solver")
    assert result["Z"][1, 2] >= 0.9 - 1e-6
    assert result.value >= solve(program).bound >= solve(program.without("balance")).value
    with pytest.raises(EditError, match="'loss'"):
        solve(formulations.wellsvm(primal).without("loss"))


@pytest.mark.parametrize(
    ("n_rows", "relax", "options"),
    [
        (5000, formulations.sdp, {"backend": "cvxpy"}),
        (5000, formulations.sdp_rlt, {}),
        (50_000, formulations.sdp, {}),
        (50, formulations.wellsvm, {"separation": "exact"}),
    ],
)
def test_what_is_too_large_is_refused_with_an_alternative(n_rows, relax, options):
    with pytest.raises(TooLargeError, match="formulations"):
        solve(relax(formulations.s3vm(*blobs(0, 4, n_rows)[::2])), **options)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_sdp_converges_on_large_separable_features(loss):
    X, _, y = blobs(0, 10, 50, width=100)
    results = [solve(formulations.sdp(formulations.s3vm(X * size, y, loss=loss))) for size in (100, 1000)]
    assert [each.status for each in results] == ["optimal"] * 2
    assert results[0].value == pytest.approx(100 * results[1].value, rel=5e-3)  # a hard margin scales exactly
