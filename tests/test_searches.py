import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import LOSSES, blobs, enumerated_optimum, kernel_matrix, loss_of, row_costs, seeds, svm_value

from semicvx import formulations, solve

SEARCHES = [{"method": "switch"}, {"switches": "one"}, {"method": "cccp"}, {"method": "annealing"}]
losses, kernels = st.sampled_from(LOSSES), st.sampled_from(["linear", "rbf"])


def overlapping(seed, **options):
    """Large enough for switches to occur."""
    X, _, y = blobs(seed, 4, 120, width=8, distance=1.2)
    return formulations.s3vm(X, y, C_unlabeled=0.5, gamma=0.1, **options)


@settings(max_examples=12)
@given(seeds, losses, kernels, st.sampled_from([(3, 3), (2, 4)]))
def test_supervised_below_optimum_below_every_search(seed, loss, kernel, counts):
    X, _, y = blobs(seed, 4, 6)
    share = (counts[0] / 6, counts[1] / 6)
    program = formulations.s3vm(
        X, y, C=2, C_unlabeled=0.7, loss=loss, kernel=kernel, gamma=0.5, positive_fraction=share
    )
    K, costs = kernel_matrix(X, kernel), row_costs(y, 2, 0.7)
    optimum = enumerated_optimum(K, y, costs, loss, *counts)
    for search in SEARCHES:
        result = solve(program, **search)
        assert result.bound == pytest.approx(svm_value(K[:4, :4], y[:4], costs[:4], loss), rel=1e-5)
        assert result.bound <= optimum <= result.value * (1 + 1e-7)
        assert result.value == pytest.approx(svm_value(K, result["y"], costs, loss), rel=1e-5)
        assert (result["y"][:4] == y[:4]).all()
        assert counts[0] <= (result["y"][4:] > 0).sum() <= counts[1]
    exact = solve(program, "mip")
    assert (exact.status, exact.value) == ("optimal", pytest.approx(optimum, rel=1e-5))


@pytest.mark.parametrize("solver", ["ECOS_BB", "SCIP"])
def test_the_plain_problem_is_the_mixed_integer_program(solver):
    pytest.importorskip("ecos" if solver == "ECOS_BB" else "pyscipopt")
    X, _, y = blobs(5, 4, 6)
    program = formulations.s3vm(X, y, C_unlabeled=1, loss="hinge")
    optimum = enumerated_optimum(X @ X.T, y, np.ones(10), "hinge", 3)
    assert solve(program, "mip", solver=solver).value == pytest.approx(optimum, rel=1e-5)
    assert program["y"].value is None
    assert program.problem.solve(solver) == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("switches", ["one", "many"])
@settings(max_examples=8)
@given(seeds, losses, kernels)
def test_every_switch_lowers_the_objective_at_fixed_costs(switches, seed, loss, kernel):
    rounds = solve(overlapping(seed, loss=loss, kernel=kernel), switches=switches).trace[1:]
    for before, after in itertools.pairwise(rounds):
        is_same_stage = all(
            before.get(cost) == after.get(cost) for cost in ("C_unlabeled", "C_plus", "C_minus")
        )
        if before["step"] == "switch" and before["switched"] and is_same_stage:
            assert before["saved"] > 0
            assert after["objective"] <= before["objective"] * (1 + 2e-6) - before["saved"]


def test_the_published_schedule_switches_single_pairs_and_ends_at_the_full_cost():
    trace = pd.DataFrame(solve(overlapping(0, positive_fraction=0.25), switches="one").trace)
    trace = trace[trace.step == "switch"]
    assert set(trace.switched) == {0, 2}
    assert trace[["C_plus", "C_minus"]].iloc[0].tolist() == pytest.approx([1e-5 / 3, 1e-5])
    assert trace[["C_plus", "C_minus"]].iloc[-1].tolist() == [0.5, 0.5]
    assert pd.DataFrame(solve(overlapping(0)).trace).switched.max() > 2


@pytest.mark.parametrize("method", ["cccp", "annealing"])
@settings(max_examples=8)
@given(seeds, losses, kernels)
def test_cccp_and_annealing_never_rise(method, seed, loss, kernel):
    trace = pd.DataFrame(solve(overlapping(seed, loss=loss, kernel=kernel), method).trace)
    stages = (
        [trace[trace.step == "cccp"]] if method == "cccp" else [s for _, s in trace.groupby("temperature")]
    )
    assert max(map(len, stages)) > 1
    for stage in stages:
        assert (np.diff(stage.objective) <= 1e-5 * (1 + stage.objective.abs().max()) + 1e-4).all()


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_search_takes_the_same_path_on_both_back_ends(search, loss):
    program = formulations.s3vm(*blobs(2, 4, 30)[::2], loss=loss, positive_fraction=(0.3, 0.45))
    native, conic = (solve(program, backend=backend, **search) for backend in ("native", "cvxpy"))
    assert (native.backend, conic.backend) == ("native", "cvxpy")
    assert native.value == pytest.approx(conic.value, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("search", SEARCHES[:1] + SEARCHES[2:])
def test_on_many_rows_the_returned_model_is_certified(search, loss):
    X, truth, y = blobs(0, 20, 3000, width=20, distance=2.5)
    result = solve(formulations.s3vm(X, y, C_unlabeled=0.02, loss=loss), **search)
    w, b, costs = result["w"], result["b"], row_costs(y, 1, 0.02)
    assert result.value == pytest.approx(
        (w @ w + b * b) / 2 + costs @ loss_of(result["y"] * (X @ w + b), loss)
    )
    program = formulations.s3vm(X, y, C_unlabeled=0.02, loss=loss)
    converged = solve(program.with_constraint("fixed", program["y"] == result["y"]), tolerance=1e-7)
    assert 0 <= 1 - converged.value / result.value + 1e-7 <= result.convex_gap + 2e-7 <= 1e-3
    assert np.mean(result["y"] == truth) > 0.98


def test_without_a_cost_on_unlabeled_rows_the_svm_is_optimal():
    X, _, y = blobs(0)
    result = solve(formulations.s3vm(X, y, C_unlabeled=0))
    assert (result.status, result.certificate) == ("optimal", "verified")
    assert result.value == pytest.approx(solve(formulations.svm(X, y)).value, rel=1e-5)


def test_the_linear_kernel_matrix_gives_the_linear_model():
    X, _, y = blobs(1, 4, 40)
    linear, kernel = (
        solve(formulations.s3vm(X, y)),
        solve(formulations.s3vm(X @ X.T, y, kernel="precomputed")),
    )
    np.testing.assert_array_equal(linear["y"], kernel["y"])
    np.testing.assert_allclose(X.T @ kernel["a"], linear["w"], atol=5e-3)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("limit", "status"), [({"time_limit": 0}, "time_limit"), ({"max_rounds": 1}, "iteration_limit")]
)
def test_a_limit_returns_an_admissible_point(search, limit, status):
    program = overlapping(0)
    result = solve(program, **search, **limit)
    assert result.status == status
    assert (result["y"][4:] > 0).sum() == 60
    w, b, losses = result["w"], result["b"], loss_of(result["y"] * result["f"], "squared_hinge")
    assert (
        result.bound
        < result.value
        == pytest.approx((w @ w + b * b) / 2 + losses[:4].sum() + losses[4:].sum() / 2)
    )


def test_a_time_limit_on_the_mixed_integer_program_keeps_the_local_solution():
    program = overlapping(0)
    result = solve(program, "mip", time_limit=1, solver="SCIP")
    assert result.status == "time_limit"
    assert result.value < 1.5 * solve(program).value


def test_warm_starts_save_iterations():
    program = overlapping(0, kernel="rbf")
    assert (
        solve(program, switches="one").iterations
        < solve(program, switches="one", warm_start=False).iterations
    )


def test_solving_twice_gives_the_same_frozen_result_which_pickles():
    program = overlapping(0)
    first, second = solve(program), pickle.loads(pickle.dumps(solve(program)))
    assert first.value == second.value
    np.testing.assert_array_equal(first["w"], second["w"])
    with pytest.raises(ValueError, match="read-only"):
        first["y"][0] = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "method must be one of"),
        ({"backend": "gpu"}, "backend must be one of"),
        ({"solver": "none"}, "solver must be one of"),
        ({"solver": "SCS", "backend": "native"}, "belongs to"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"switch": "one"}, "no option 'switch'"),
        ({"method": "cccp", "s": 1}, "s must lie"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        solve(overlapping(0), **options)
