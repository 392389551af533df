import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression

from semicvx import formulations, hide_labels, plots, solve

X, TRUTH = make_moons(16, noise=0.08, random_state=0)
Y = hide_labels(TRUTH, 4, per_class=True, random_state=0)
HIDDEN = np.flatnonzero(np.isnan(Y))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_labels_are_drawn_on_the_given_axes_each_row_once():
    _, ax = plt.subplots()
    assert plots.plot_labels(X, Y, ax=ax) is ax
    assert legend_of(ax) == ["0", "1", "unlabeled"]
    for drawn, rows in zip(ax.collections, [Y == 0, Y == 1, HIDDEN], strict=True):
        np.testing.assert_array_equal(drawn.get_offsets(), X[rows])
    first, second = (each.get_paths()[0].vertices for each in ax.collections[:2])
    assert first.shape != second.shape  # the markers differ, not only the colours


def test_mistakes_are_ringed_and_counted():
    predicted = TRUTH.copy()
    predicted[HIDDEN[:3]] ^= 1
    ax = plots.plot_labels(X, Y, predicted, TRUTH)
    assert legend_of(ax)[-1] == "3 wrong"
    np.testing.assert_array_equal(ax.collections[-1].get_offsets(), X[HIDDEN[:3]])
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X[np.isnan(Y) & (predicted == 0)])


def test_names_with_dollar_signs_stay_text():
    names = ["$1^ to $5", "_more"]
    table = pd.DataFrame(np.eye(2), pd.Index([1, 2], name=names[0]), names)
    for ax in plots.plot_labels(X[:2], names), plots.plot_curves(table):
        ax.figure.canvas.draw()  # as a formula, the first name would not parse
        assert len(legend_of(ax)) == 2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.plot_labels(np.c_[X, X], Y), "two columns"),
        (lambda: plots.plot_labels(X, Y[1:]), "y must have one entry"),
        (lambda: plots.plot_labels(X, Y, 2 * TRUTH - 1), "classes of y"),
        (lambda: plots.plot_labels(X, Y, truth=TRUTH), "pass that too"),
        (lambda: plots.plot_subset(X, 2 * TRUTH - 1), "True or False"),
        (lambda: plots.plot_boundary(lambda rows: rows, X), "two classes"),
        (lambda: plots.plot_graph(X[1:], formulations.spanning_tree(X)), "joins 16 rows"),
        (lambda: plots.plot_convergence({"svm": solve(formulations.svm(X, Y))}), "'svm' has no trace"),
    ],
)
def test_bad_input_is_refused_before_a_figure_is_made(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()


def test_the_boundary_and_the_margins_lie_where_the_score_says():
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = LogisticRegression().fit(frame, TRUTH)
    boundary, margins = plots.plot_boundary(model, frame).collections
    for path, level in zip([*boundary.get_paths(), *margins.get_paths()], [0, -1, 1], strict=True):
        np.testing.assert_allclose(path.vertices @ model.coef_[0] + model.intercept_, level, atol=1e-9)
    assert len(plots.plot_boundary(lambda rows: rows[:, 0], X, margin=False).collections) == 1


def test_a_graph_has_a_segment_for_each_edge():
    tree = formulations.spanning_tree(X)
    (edges,) = plots.plot_graph(X, tree).collections
    np.testing.assert_array_equal(edges.get_segments(), X[tree.pairs])
    assert np.argmax(edges.get_linewidths()) == np.argmax(tree.weights)


def test_a_subset_shows_its_rows_and_centres():
    ax = plots.plot_subset(X, TRUTH == 1, [0.5, 0.25])
    assert legend_of(ax) == ["8 inside", "centre"]
    for drawn, points in zip(ax.collections, [X[TRUTH == 0], X[TRUTH == 1], [[0.5, 0.25]]], strict=True):
        np.testing.assert_array_equal(drawn.get_offsets(), points)


def test_curves_skip_blanks_and_differ_in_colour_and_marker():
    table = pd.DataFrame({"a": [1, np.nan, 3], "b": [4, 5, 6]}, pd.Index([1, 2, 4], name="rows"))
    ax = plots.plot_curves(table.rename_axis(columns="seconds"))
    a, b = ax.lines
    assert (ax.get_xlabel(), ax.get_ylabel(), a.get_xydata().tolist()) == (
        "rows",
        "seconds",
        [[1, 1], [4, 3]],
    )
    assert a.get_color() != b.get_color() and a.get_marker() != b.get_marker()


def test_convergence_and_trace_show_the_dual_falling_to_the_optimum():
    program = formulations.maxent(X - X.min(), TRUTH)
    results = {method: solve(program, method) for method in ("gis", "lbfgs")}
    scaling, lbfgs = (line.get_ydata() for line in plots.plot_convergence(results).lines)
    assert scaling[0] == pytest.approx(np.log(2) - results["gis"].value, abs=1e-5)
    assert (np.diff(scaling) < 0).all() and max(scaling[-1], lbfgs[-1]) < 1e-5
    (line,) = plots.plot_trace(results["gis"]).lines
    assert list(line.get_ydata()) == [step["dual"] for step in results["gis"].trace]


def test_a_mixture_has_its_heaviest_labeling_on_top():
    result = solve(formulations.wellsvm(formulations.s3vm(X, Y, C=10, kernel="rbf", gamma=4)))
    ax = plots.plot_mixture(result)
    weights = [float(label.get_text()) for label in ax.get_yticklabels()]
    assert weights == sorted(weights, reverse=True) and sum(weights) == pytest.approx(1, abs=0.05)
    assert [len(each.get_offsets()) for each in ax.collections] == [8 * len(weights)] * 2
