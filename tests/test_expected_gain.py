"""UMVP on class probabilities, against enumeration of the predictions and of the true labelings."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from semicvx import formulations, solve

U, K = 5, 2


def drawn(seed, n_classes=2, has_copies=False):
    rng = np.random.default_rng(seed)
    table = np.moveaxis(rng.dirichlet(np.full(n_classes, 0.7), (U, 3)), 1, 2)
    table = 0.6 * table[:, :, :1] + 0.4 * table
    if has_copies:
        table[1:3] = table[0]
    return table, rng


def expectation(table, count):
    """For each learner, the mean of ``count(truth)`` over all labelings that its probabilities can draw."""
    labelings = map(np.array, product(range(table.shape[1]), repeat=U))
    return sum(table[np.arange(U), truth].prod(axis=0) * count(truth) for truth in labelings)


def performance(measure, table, prediction):
    positives = expectation(table, np.sum)
    if measure == "accuracy":
        return expectation(table, lambda truth: np.mean(truth == prediction))
    if measure == "top_k":
        # Tied rows count as the mean over their orders.
        tops = [
            rows
            for rows in combinations(range(U), K)
            if prediction[list(rows)].min() >= np.delete(prediction, rows).max()
        ]
        return expectation(table, lambda truth: truth[np.array(tops)].mean())
    if measure == "f1":
        return 2 * expectation(table, lambda truth: truth @ prediction) / (prediction.sum() + positives)
    above = np.sign(prediction[:, None] - prediction) / 2 + 0.5
    return expectation(table, lambda truth: truth @ above @ (1 - truth)) / (positives * (U - positives))


@pytest.mark.parametrize(
    ("measure", "n_classes"), [("accuracy", 2), ("accuracy", 3), ("f1", 2), ("top_k", 2), ("auc", 2)]
)
@settings(max_examples=6)
@example(seed=72, has_copies=False)  # two rows tie at the border of the top k
@given(seed=st.integers(0, 10**6), has_copies=st.booleans())
def test_value_and_bound_bracket_the_best_worst_case(measure, n_classes, seed, has_copies):
    table, rng = drawn(seed, n_classes, has_copies)
    if measure in ("auc", "top_k"):
        baseline, candidates = rng.normal(size=U), permutations(range(U))
    else:
        baseline, candidates = rng.integers(n_classes, size=U), product(range(n_classes), repeat=U)
    result = solve(formulations.expected_umvp(table, baseline, measure, k=K if measure == "top_k" else None))

    before = performance(measure, table, baseline)
    gains = performance(measure, table, result["prediction"]) - before
    np.testing.assert_allclose(result["gains"], gains, atol=1e-9)
    assert result.value == pytest.approx(gains.min(), abs=1e-9)
    assert result.value >= 0
    if n_classes == 2:
        best = max((performance(measure, table, np.array(each)) - before).min() for each in candidates)
        assert max(best, result.value) <= result.bound + 1e-9
        if measure in ("accuracy", "f1"):  # a ranking with tied rows can beat every strict order
            assert result.value <= best + 1e-9


@pytest.mark.parametrize("measure", ["accuracy", "f1", "top_k", "auc"])
def test_certain_learners_give_the_bound_of_umvp(measure):
    rng = np.random.default_rng(1)
    truth = rng.random(60) < 0.4
    votes = (truth[:, None] ^ (rng.random((60, 4)) < 0.1)).astype(int)
    baseline = truth + rng.normal(size=60)
    baseline = baseline if measure in ("top_k", "auc") else (baseline > 0.5).astype(int)
    k = 20 if measure == "top_k" else None
    hard = solve(formulations.umvp(votes, baseline, measure, k=k))
    soft = formulations.expected_umvp(np.stack([1 - votes, votes], axis=1), baseline, measure, k=k)
    assert solve(soft).bound == pytest.approx(hard.bound, abs=1e-5)
    assert solve(soft, backend="cvxpy").bound == pytest.approx(hard.bound, abs=1e-5)


@pytest.mark.parametrize("measure", ["accuracy", "f1"])
def test_the_mixture_and_threshold_reproduce_the_labels(measure):
    rng = np.random.default_rng(0)
    p = (rng.random((200, 1)) + 0.1 * rng.normal(size=(200, 4))).clip(0, 1)
    result = solve(
        formulations.expected_umvp(np.stack([1 - p, p], axis=1), rng.integers(2, size=200), measure)
    )
    assert result.value > 0
    np.testing.assert_array_equal(result["prediction"], p @ result["mixture"] > result["threshold"])


def test_narrower_weights_allow_more_gain():
    p = np.array([[0.9, 0.3]])
    program = formulations.expected_umvp(np.stack([1 - p, p], axis=1), [0])
    assert solve(program)["prediction"].tolist() == [0]
    trusting = solve(program.with_constraint("trust", program["alpha"][0] >= 0.5))
    assert (trusting["prediction"].tolist(), trusting.value) == ([1], pytest.approx(0.2))


@pytest.mark.parametrize(
    ("table", "baseline", "measure", "message"),
    [
        (np.full((3, 2), 0.5), [0, 0, 1], "accuracy", "shape"),
        (np.full((3, 2, 2), 0.6), [0, 0, 1], "accuracy", "sum to 1"),
        (np.full((3, 2, 2), 0.5), [-1, 1, 1], "accuracy", "0 to 1"),
        (np.full((3, 4, 2), 0.25), [0, 0, 1], "f1", "two classes"),
        (np.tile([[1.0], [0.0]], (3, 1, 1)), [0, 0, 1], "auc", "undefined"),
        (np.full((3, 2, 2), 0.5), [0, 0, 1], "breakeven", "measure"),
    ],
)
def test_bad_input(table, baseline, measure, message):
    with pytest.raises(ValueError, match=message):
        formulations.expected_umvp(table, baseline, measure)
