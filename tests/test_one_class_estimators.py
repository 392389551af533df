"""`OneClassIB` and `BregmanBall` as their users meet them."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from one_class_accuracy import survival_z
from one_class_cases import DIVERGENCES, LARGER, SMALLER, distances, rows, two_gaussians
from scipy.stats import CensoredData, logrank
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import BregmanBall, OneClassIB, plots

both = pytest.mark.parametrize("kind", [OneClassIB, BregmanBall])
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.filterwarnings("ignore:.*(single row|is empty)")
@parametrize_with_checks(
    [
        OneClassIB(),
        OneClassIB(fraction=0.5, sharpness=10),
        BregmanBall(),
        BregmanBall(kernel="rbf"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(5))
def test_the_bottleneck_finds_a_gaussian_and_the_convex_ball_the_mean(seed):
    X = two_gaussians(seed)
    for model in (OneClassIB(0.004), OneClassIB(fraction=0.25), OneClassIB(0.004, sharpness=10)):
        assert np.linalg.norm(model.fit(X).centres_[0] - LARGER) < 0.015
        assert (model.predict(X[:150]) == 1).mean() > 0.85
    (centre,) = BregmanBall(fraction=0.25).fit(X).centres_
    assert np.linalg.norm(centre - X.mean(axis=0)) < 0.05 < 0.2 < np.linalg.norm(centre - LARGER)
    for size in ({"K": 0.004}, {"fraction": 0.42}, {"fraction": 0.42, "sharpness": 10}):
        centres = OneClassIB(n_balls=2, **size).fit(X).centres_
        np.testing.assert_allclose(centres[centres[:, 0].argsort()], [LARGER, SMALLER], atol=0.015)


@pytest.mark.parametrize("size", [{"K": 0.004}, {"fraction": 0.01}])
def test_a_rare_cluster_is_found_among_many_rows(size):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0.2, 0.02, (200, 5)), rng.random((19_800, 5))]
    np.testing.assert_allclose(OneClassIB(**size).fit(X).centres_, 0.2, atol=0.01)


@both
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_scores_are_minus_the_divergence(kind, divergence):
    (X, _), (new, _) = rows(0, 50, divergence), rows(1, 20, divergence)
    model = kind(fraction=0.4, divergence=divergence)
    inside = model.fit_predict(X) == 1
    assert 20 <= inside.sum() <= (20 if kind is OneClassIB else 24)
    np.testing.assert_array_equal(inside, model.predict(X) == 1)
    np.testing.assert_allclose(model.score_samples(new), -distances(new, model.centres_[0], divergence))


@pytest.mark.parametrize("n_balls", [1, 2])
def test_a_soft_ball_holds_the_rows_with_most_of_their_membership_inside(n_balls):
    X = two_gaussians(0)
    model = OneClassIB(0.004, sharpness=4, n_balls=n_balls, tolerance=1e-9).fit(X)
    np.testing.assert_array_equal(model.predict(X) == 1, model.memberships_.sum(axis=1) > 0.5)


@both
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e8)])
def test_units_and_origin_do_not_matter(kind, scale, shift):
    X = two_gaussians(1)
    np.testing.assert_array_equal(
        kind().fit(scale * X + shift).predict(scale * X + shift), kind().fit_predict(X)
    )


@both
def test_awkward_inputs(kind):
    X = two_gaussians(2)
    model = kind().fit(X)
    np.testing.assert_array_equal(clone(model).fit(X).centres_, model.centres_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).score_samples(X), model.score_samples(X))
    assert model.predict([[1e6, 1e6]]) == -1 and np.isfinite(model.score_samples([[1e6, 1e6]]))
    for same in (X.astype(np.float32), pd.DataFrame(X), sp.csc_array(X), np.asfortranarray(X)):
        np.testing.assert_allclose(kind().fit(same).centres_, model.centres_, atol=1e-3)
    assert kind().fit(X * [1e5, 1]).result_.status in ("optimal", "converged")
    assert (kind().fit_predict(np.ones((30, 2))) == 1).all()
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        kind(time_limit=0).fit(X)


@both
def test_wide_sparse_counts_stay_sparse_and_unseen_words_are_finite(kind):
    rng = np.random.default_rng(0)
    words = np.r_[rng.integers(30, size=(400, 20)), rng.integers(50_000, size=(1600, 20))]
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 20)), (2000, 60_000))
    model = kind(fraction=0.2, divergence="kl").fit(X)
    assert (model.labels_[:400] == 0).all() and model.centres_.sum() == pytest.approx(1)
    assert np.isfinite(model.score_samples(sp.eye_array(1, 60_000, k=59_999)))
    assert X.nnz == words.size  # the caller's repeated entries were not summed in place


@both
@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"divergence": "kl"}, [[1, 2], [3, -1]], r"X\[1, 1\] is -1"),
        ({"divergence": "kl"}, [[1, 2], [0, 0]], "row 1 of X is all zero"),
        ({"divergence": "unnormalized_kl"}, sp.csr_array([[1, 2], [-3, 0]]), r"X\[1, 0\] is -3"),
        ({"divergence": "itakura_saito"}, [[1, 2], [0, 1]], r"> 0, but X\[1, 0\] is 0"),
        ({"divergence": "kl", "smoothing": 0}, [[1, 0], [0, 1]], "infinitely far"),
        ({"divergence": "cosine"}, [[1], [2]], "divergence must be one of"),
        ({"fraction": 10}, [[1], [2]], "at most 1"),
        ({}, [[1e200], [-1e200]], "overflow"),
    ],
)
def test_bad_input_names_its_cause(kind, parameters, X, message):
    with pytest.raises(ValueError, match=message):
        kind(**parameters).fit(X)


def test_degenerate_balls_say_so():
    X = two_gaussians(0)
    with pytest.warns(UserWarning, match="single row.*Raise K"):
        OneClassIB(1e-12).fit(X)
    with pytest.warns(UserWarning, match="single row.*Raise fraction"):
        OneClassIB(fraction=0.001).fit(X)
    with pytest.raises(ValueError, match=r"is empty.*sharpness"):
        OneClassIB(0.004, sharpness=0.5).fit(X)
    with pytest.warns(UserWarning, match="is empty"):
        assert (OneClassIB(0.004, sharpness=1.75).fit_predict(X) == -1).all()
    with pytest.warns(UserWarning, match="single row"):
        BregmanBall(nu=1).fit(X)
    with pytest.raises(ValueError, match="either K"):
        OneClassIB(1.0, fraction=0.5).fit(X)


def test_known_rows_enter_through_side_info():
    def known(program):
        return program.with_constraint("known", program["q"][program.data["side_info"]] == 1)

    X, is_known = two_gaussians(0)[::3], np.isin(np.arange(200), [50, 51, 52])
    model = OneClassIB(0.004, edit=known)
    assert (model.fit_predict(X, side_info=is_known)[is_known] == 1).all()
    assert np.linalg.norm(model.centres_[0] - SMALLER) < 0.02


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_an_edited_ball_predicts_with_its_edit(kernel):
    def covered(program):
        return program.with_constraint("covered", program["xi"][far] == 0).with_term(
            "shrink", cp.norm1(program["w"]) / 99
        )

    X, _ = rows(0, 25, "l2")
    plain = BregmanBall(0.5, kernel=kernel).fit(X)
    far = plain.score_samples(X).argmin()
    edited = BregmanBall(0.5, kernel=kernel, edit=covered).fit(X)
    assert plain.predict(X)[far] == -1 and edited.predict(X)[far] == 1
    for model in (plain, edited):
        np.testing.assert_allclose(-model.score_samples(X), model.result_["D"], rtol=1e-6)


def test_a_given_kernel():
    X = two_gaussians(0)[::5]
    gram = rbf_kernel(X, gamma=2)
    np.testing.assert_allclose(
        BregmanBall(kernel="precomputed").fit(gram).score_samples(gram[:9]),
        BregmanBall(kernel="rbf", gamma=2).fit(X).score_samples(X[:9]),
        atol=1e-5,
    )
    with pytest.raises(ValueError, match=r"k\(x, x\)"):
        BregmanBall(kernel="precomputed").fit(X @ X.T)


@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 0.1), ("rbf", 5.0), ("poly", 0.3)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_kernel_ball_from_some_rows_of_the_kernel_is_certified(kernel, gamma, form):
    X = np.random.default_rng(0).normal(size=(900, 4))
    model = BregmanBall(0.05, kernel=kernel, gamma=gamma).fit(form(X))
    a, gram = model.result_["a"], pairwise_kernels(X, metric=kernel, gamma=gamma)
    D = (gram.diagonal() + a @ gram @ a) / 2 - gram @ a
    assert a.sum() == pytest.approx(1) and 0 <= a.min() <= a.max() <= 1 / 45
    assert np.sort(D)[-45:].mean() == pytest.approx(a @ D, rel=1e-6)
    np.testing.assert_allclose(-model.score_samples(X), D, atol=1e-10)


def test_a_kernel_ball_needs_no_room_for_the_kernel_matrix(monkeypatch):
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 0)
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    assert BregmanBall(0.002, kernel="rbf", gamma=0.1).fit(X).result_.status == "optimal"


@pytest.mark.parametrize("divergence", ["kl", "unnormalized_kl"])
def test_a_ball_around_most_texts_takes_few_rounds(divergence):
    rng = np.random.default_rng(0)
    words = (20_000 ** rng.random((2000, 30))).astype(int)
    words[:100, 1:] = words[100:200, 1:]  # near copies
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 30)))
    result = BregmanBall(0.05, divergence=divergence).fit(X).result_
    a = result["a"]
    assert result.status == "optimal" and result.iterations < 25
    assert a.sum() == pytest.approx(1) and 0 <= a.min() <= a.max() <= 0.01
    assert np.sort(result["D"])[-100:].mean() == pytest.approx(a @ result["D"], rel=2e-6)


def test_the_path_spans_all_sizes_and_plots():
    table = OneClassIB().path(two_gaussians(0))
    assert len(table) == 20 and table["size"].is_monotonic_increasing
    assert table["size"].iloc[0] < 30 and table["size"].iloc[-1] == 600
    line = plots.plot_path(table, Figure().subplots()).lines[0]
    np.testing.assert_allclose(line.get_xydata(), np.c_[table["K"], table["size"] / 6])


@both
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_an_edit_means_the_same_in_any_unit(kind, scale):
    def fitted(unit):
        model = kind(
            fraction=0.302,
            edit=lambda program: program.with_constraint("east", program["w"][0] >= 0.8 * unit),
        )
        model.fit(unit * two_gaussians(0)[::3])
        return *model.centres_[0] / unit, model.radius_ / unit**2, model.result_.value / unit**2

    assert fitted(1)[0] == pytest.approx(0.8, rel=1e-4)
    assert fitted(scale) == pytest.approx(fitted(1), rel=1e-3)


@both
def test_a_timestamp_beside_sparse_columns(kind):
    X = np.c_[two_gaussians(0), np.eye(600)[:, :50]]
    far = sp.csr_array(X + 1e9 * (np.arange(52) == 0))
    np.testing.assert_array_equal(kind().fit(far).predict(far), kind().fit_predict(X))


def test_a_soft_ball_carries_an_edit_on_its_share():
    def capped(program):
        return program.with_constraint("small", program["m"] <= 0.1)

    model = OneClassIB(0.004, sharpness=10, edit=capped).fit(two_gaussians(0)[::6])
    assert model.memberships_.mean() == pytest.approx(0.1, rel=1e-3)


def test_the_survival_statistic_is_the_log_rank_test():
    time, has_died, group = np.random.default_rng(0).random((3, 50))
    has_died, group = has_died < 0.7, group < 0.5
    samples = (CensoredData.right_censored(time[rows], ~has_died[rows]) for rows in (group, ~group))
    assert survival_z(1.0 * group[None], time, has_died) == pytest.approx(logrank(*samples).statistic)


@both
@pytest.mark.parametrize(("divergence", "power"), [("unnormalized_kl", 1), ("itakura_saito", 0)])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_an_edit_on_spectra_means_the_same_in_any_unit(kind, divergence, power, unit):
    def fitted(unit):
        least = np.log(2.5 * unit) if power else -1 / (2.5 * unit)
        model = kind(
            fraction=0.302,
            divergence=divergence,
            edit=lambda program: program.with_constraint(
                "loud", program["theta"][0] / abs(least) >= np.sign(least)
            ),
        ).fit(unit * np.exp(two_gaussians(0)[::5]))
        return *model.centres_[0] / unit, model.radius_ / unit**power, model.result_.value / unit**power

    assert fitted(1)[0] == pytest.approx(2.5, rel=1e-4)
    assert fitted(unit) == pytest.approx(fitted(1), rel=1e-3)


def test_a_smoothed_path_wastes_no_cost_on_the_empty_ball():
    table = OneClassIB(divergence="kl").path(load_digits().data)
    assert len(table) == 20 and 0 < table["size"].min() < 180
