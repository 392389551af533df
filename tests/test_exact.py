import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import LOSSES, blobs, enumerated_optimum, kernel_matrix, row_costs, seeds
from sklearn.datasets import make_moons

from semicvx import TooLargeError, formulations, hide_labels, solve
from semicvx.solvers import exact


@pytest.mark.parametrize("trees", ["cheap", "semidefinite", "cvxpy"])
@settings(max_examples=8)
@given(seeds, st.sampled_from(LOSSES), st.sampled_from([(3, 3), (2, 5), (0, 7)]))
def test_each_tree_alone_finds_the_enumerated_optimum(trees, seed, loss, counts):
    X, _, y = blobs(seed, 2, 7, distance=0.3)
    program = formulations.s3vm(
        X,
        y,
        C_unlabeled=1,
        loss=loss,
        kernel="rbf",
        gamma=0.5,
        positive_fraction=(counts[0] / 7, counts[1] / 7),
    )
    with pytest.MonkeyPatch.context() as patch:
        if trees == "semidefinite":
            patch.setattr(exact, "_CHEAP_NODES_PER_TURN", 0)
        result = solve(program, "exact", backend="cvxpy" if trees == "cvxpy" else "native")
    optimum = enumerated_optimum(kernel_matrix(X, "rbf"), y, row_costs(y, 1, 1), loss, *counts)
    assert (result.status, result.certificate) == ("optimal", "verified")
    assert (result.value, result.bound) == pytest.approx((optimum, optimum), rel=1e-5)
    assert all(row["bound"] <= optimum * (1 + 1e-7) for row in result.trace if "bound" in row)


@pytest.mark.parametrize("loss", LOSSES)
def test_two_moons_with_fifty_unlabeled_rows_are_proved(loss):
    X, truth = make_moons(54, noise=0.05, random_state=0)
    y = hide_labels(truth, 4, per_class=True, random_state=0)
    result = solve(formulations.s3vm(X, y, C=10, C_unlabeled=10, kernel="rbf", gamma=4, loss=loss), "exact")
    assert result.status == "optimal"
    np.testing.assert_array_equal(result["y"] > 0, truth)


@pytest.mark.parametrize(
    ("limit", "status"), [({"time_limit": 0}, "time_limit"), ({"max_nodes": 2001}, "iteration_limit")]
)
def test_a_limit_returns_the_incumbent_and_a_bound(limit, status):
    program = formulations.s3vm(*blobs(0, 6, 100, width=10, distance=0.5)[::2], C_unlabeled=1, kernel="rbf")
    result, local = solve(program, "exact", **limit), solve(program)
    assert result.status == status
    assert local.bound * (1 - 1e-5) <= result.bound < min(result.value, local.value)
    assert result["y"][6:].sum() == 0
    if "max_nodes" in limit:
        assert result.bound > solve(formulations.sdp(program)).bound


def test_removing_the_given_labels_is_carried():
    program = formulations.s3vm(*blobs(3, 4, 4)[::2]).without("given labels")
    assert solve(program, "exact").value == pytest.approx(solve(program, "mip").value, rel=1e-5)


def test_a_timestamp_column_voids_the_sdp_but_not_the_search():
    X, _, y = blobs(3, width=2, distance=0.3)
    program = formulations.s3vm(np.c_[X, 1.7e9 + np.random.default_rng(3).uniform(0, 3e7, 12)], y)
    result = solve(program, "exact", max_nodes=1000)
    assert result.trace[-1]["nodes"] < 200  # there are 70 labelings
    assert result.bound <= result.value
    with pytest.raises(TooLargeError, match="Scale the features"):
        solve(formulations.sdp(program))


def test_a_kernel_whose_rounding_outweighs_the_costs_is_refused():
    X, _, y = blobs(0, width=2, distance=0.3)
    program = formulations.s3vm((1e4 * X @ X.T).astype(np.float32), y, C=1e3, kernel="precomputed")
    with pytest.raises(ValueError, match="not positive semidefinite"):
        solve(program, "exact")
