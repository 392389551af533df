"""Inputs on which other tools fail their users, for every public estimator and every command."""

import io
import json
import pickle
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import semicvx
from semicvx import (
    SDPSVM,
    SVM,
    UMVP,
    MaxEnt,
    NoUnlabeledRowsWarning,
    SemiSupervisedKFold,
    TooLargeError,
    formulations,
    hide_labels,
    solve,
)
from semicvx.cli import main
from semicvx.cli.label import METHODS
from semicvx.files import Reading, read_dataset

PUBLIC = [getattr(semicvx, name) for name in semicvx.__all__ if name[0].isupper() and name != "MinusOne"]
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
CLASSIFIERS = [kind for kind in ESTIMATORS if issubclass(kind, ClassifierMixin)]
DETECTORS = [kind for kind in ESTIMATORS if issubclass(kind, OutlierMixin)]
SEMI_SUPERVISED = [kind for kind in CLASSIFIERS if kind is not SVM]
KERNEL_MACHINES = [kind for kind in CLASSIFIERS if "kernel" in kind().get_params()]
FOUR_ROWS = [[-2.0], [2.0], [-1.0], [1.0]]

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
ignoring_full_labels = pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")


def every(kinds):
    return pytest.mark.parametrize("kind", kinds)


def clusters(n_classes=2, n_rows=40):
    X, truth = make_blobs(n_rows, centers=4 * np.eye(3)[:n_classes], cluster_std=0.5, random_state=0)
    return X, truth, hide_labels(truth, 10, per_class=True, random_state=0)


def scores_of(model, X):
    return (model.decision_function if hasattr(model, "decision_function") else model.predict_proba)(X)


def test_no_estimator_or_method_is_left_out():
    assert {kind.__name__ for kind in CLASSIFIERS} == set(METHODS.values())


@ignoring_full_labels
@every(CLASSIFIERS)
def test_minus_one_and_one_are_two_classes(kind):
    fitted = kind().fit(FOUR_ROWS, [-1, 1, -1, 1])
    assert (fitted.classes_.tolist(), fitted.transduction_.tolist()) == ([-1, 1], [-1, 1, -1, 1])


@ignoring_full_labels
@every(CLASSIFIERS)
def test_minus_one_zero_and_one_have_three_readings(kind):
    y = [-1, 0, 1, 0]
    with pytest.raises(ValueError, match=r"unlabeled=-1.*unlabeled=0.*unlabeled=np.nan"):
        kind().fit(FOUR_ROWS, y)
    for marker, classes in {-1: [0, 1], 0: [-1, 1], np.nan: [-1, 0, 1]}.items():
        assert kind(unlabeled=marker).fit(FOUR_ROWS, y).classes_.tolist() == classes


@every(CLASSIFIERS)
def test_a_marker_among_names_is_never_a_class(kind):
    y = ["cat", "dog", -1, -1]
    for container in (list, np.array):
        with pytest.raises(ValueError, match=r"unlabeled='?-1"):
            kind().fit(FOUR_ROWS, container(y))
        assert kind(unlabeled=-1).fit(FOUR_ROWS, container(y)).transduction_.tolist() == ["cat", "dog"] * 2


@every(CLASSIFIERS)
def test_a_csv_column_with_empty_cells(kind):
    table = pd.read_csv(io.StringIO("size,kind\n-3,cat\n-2,\n-2.5,\n2,\n2.5,\n3,dog\n"))
    fitted = kind().fit(table[["size"]], table["kind"])
    assert fitted.transduction_.tolist() == ["cat"] * 3 + ["dog"] * 3
    assert fitted.predict(pd.DataFrame({"size": [-4, 4]})).tolist() == ["cat", "dog"]


@every([kind for kind in CLASSIFIERS if kind is not SDPSVM])
def test_labels_read_the_same_on_100_rows_and_on_100_000(kind):
    for n_rows in (100, 100_000):
        X, y = np.resize(FOUR_ROWS, (n_rows, 1)), np.zeros(n_rows, dtype=int)
        y[:4] = -1, 1, -1, 1
        with pytest.raises(ValueError, match="unlabeled=0"):
            kind().fit(X, y)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = kind(unlabeled=0, time_limit=0).fit(X, y)
        assert fitted.classes_.tolist() == [-1, 1] and len(fitted.transduction_) == n_rows
        assert fitted.transduction_[:4].tolist() == [-1, 1, -1, 1]


@every(CLASSIFIERS)
def test_grid_search_over_a_text_pipeline_with_five_percent_labels(kind):
    rng, topics = np.random.default_rng(0), np.array(["chess", "golf"] * 40)
    texts = [
        " ".join([topic, *(f"{topic}{each}" for each in rng.integers(5, size=4)), "the"]) for topic in topics
    ]
    y = hide_labels(topics, 4, per_class=True, random_state=0)
    splitter, is_unlabeled = SemiSupervisedKFold(2), pd.isna(y)
    for train, test in splitter.split(texts, y):
        assert not is_unlabeled[test].any() and is_unlabeled[train].sum() == 76
    grid = {"tfidfvectorizer__min_df": [2]}
    search = GridSearchCV(make_pipeline(TfidfVectorizer(), kind()), grid, cv=splitter, error_score="raise")
    assert search.fit(texts, y).best_score_ == 1
    assert search.predict(["chess chess1", "golf golf2"]).tolist() == ["chess", "golf"]


@every(CLASSIFIERS)
def test_score_counts_labeled_rows_only(kind):
    X, truth, y = clusters()
    fitted, rows = kind().fit(X, 2 * y - 1), X[truth == 0][:4]
    assert fitted.score(rows, [-1, None, 1, None]) == 0.5
    assert fitted.score(rows, [-1, None, 1, None], sample_weight=[3, 9, 1, 9]) == 0.75
    assert fitted.score(rows[:2], [-1, 0]) == 0.5  # -1 was fitted as a class
    with pytest.raises(ValueError, match="no labeled row"):
        fitted.score(rows[:2], [None, None])


@every(CLASSIFIERS)
def test_three_points_keep_their_given_labels(kind):
    assert kind().fit([[5.0], [5.1], [9.0]], ["b", "a", None]).transduction_[:2].tolist() == ["b", "a"]
    assert kind().fit([[-1.0], [1.0], [2.0]], ["b", "a", None]).transduction_.tolist() == ["b", "a", "a"]


@every(CLASSIFIERS)
def test_labels_that_cannot_be_fitted(kind):
    with pytest.raises(ValueError, match=r"one class, 'cat'.*OneClassIB"):
        kind().fit(np.eye(3), ["cat", "cat", None])
    with pytest.raises(ValueError, match="no labeled row"):
        kind().fit(np.eye(3), [None] * 3)
    with pytest.raises(ValueError, match="3 rows and y has 2"):
        kind().fit(np.eye(3), [0, 1])


@every(SEMI_SUPERVISED)
def test_no_unlabeled_row_warns_and_a_single_one_does_not(kind):
    X, truth, _ = clusters()
    with pytest.warns(NoUnlabeledRowsWarning, match="0, 1") as caught:
        fitted = kind().fit(X, truth)
    assert (
        len(caught) == 1
        and fitted.n_changed_ == 0
        and "every row was labeled" in " ".join(str(fitted.report_).split())
    )
    assert (fitted.predict(X + 0.5) == fitted.baseline_.predict(X + 0.5)).all()
    with warnings.catch_warnings(action="error"):
        assert (kind().fit(X, [None, *truth[1:]]).transduction_ == truth).all()


@every(CLASSIFIERS)
def test_a_class_that_no_unlabeled_row_is_given_keeps_its_column(kind):
    X, truth, y = clusters(3)
    kept = (truth < 2) | ~np.isnan(y)
    fitted = kind().fit(X[kept], y[kept])
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.transduction_scores_.shape == scores_of(fitted, X[kept]).shape == (kept.sum(), 3)
    assert (fitted.transduction_ == truth[kept]).mean() > 0.9


@every(SEMI_SUPERVISED)
def test_a_result_equal_to_the_supervised_one_says_so_and_why(kind):
    X, truth, y = clusters()
    fitted = kind().fit(X, y)
    assert (fitted.transduction_ == truth).all() and fitted.n_changed_ == 0
    assert "0 of 30 unlabeled rows differ from the supervised baseline: " in " ".join(
        str(fitted.report_).split()
    )


@every(CLASSIFIERS + DETECTORS)
def test_a_query_a_million_units_away(kind):
    X, _, y = clusters(3)
    fitted, far = kind().fit(X, y), 1e6 * np.r_[np.eye(3), -np.eye(3)]
    scores, predicted = scores_of(fitted, far), fitted.predict(far)
    assert np.isfinite(scores).all()
    assert (predicted == (-1 if kind in DETECTORS else fitted.classes_[scores.argmax(axis=1)])).all()
    if hasattr(fitted, "predict_proba"):
        np.testing.assert_allclose(fitted.predict_proba(far).sum(axis=1), 1)


@every(CLASSIFIERS + DETECTORS)
def test_a_sparse_matrix_is_never_made_dense(kind):
    rng, (n_rows, width) = np.random.default_rng(0), (500, 100_000)
    truth = np.arange(n_rows) % 2
    words = np.c_[
        rng.integers(10, size=(n_rows, 4)) + 10 * truth[:, None], rng.integers(20, width, size=n_rows)
    ]
    X = sp.csr_matrix(
        (np.full(words.size, 0.4), (np.arange(n_rows).repeat(5), words.ravel())), (n_rows, width)
    )
    y = hide_labels(truth, 10, per_class=True, random_state=0)
    tracemalloc.start()
    predicted = kind().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n_rows * width
    assert set(predicted) <= {-1, 1} if kind in DETECTORS else (predicted == truth).mean() > 0.95


@pytest.mark.parametrize(
    ("estimator", "n_rows"),
    [
        *((kind(kernel="rbf"), 700_000) for kind in KERNEL_MACHINES),
        (UMVP(baseline=SVM(kernel="rbf")), 700_000),
        (SDPSVM(), 100_000),
        (SDPSVM(backend="cvxpy"), 5000),
    ],
    ids=str,
)
def test_an_oversized_request_gives_the_memory_and_an_alternative(estimator, n_rows):
    y = np.full(n_rows, np.nan)
    n_labeled = n_rows // 2 if type(estimator) is SVM else 4  # its kernel is that of the labeled rows
    y[:n_labeled] = np.arange(n_labeled) % 2
    with pytest.raises(TooLargeError, match=r"GB of memory.*(kernel_rank|wellsvm)"):
        estimator.fit(np.resize(FOUR_ROWS, (n_rows, 1)), y)


@every(CLASSIFIERS + DETECTORS)
def test_one_huge_feature_converges_or_says_that_it_did_not(kind):
    X, truth, y = clusters()
    X = np.c_[X, np.random.default_rng(0).normal(1e5, 1, len(X))]
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = kind().fit(X, y)
    assert np.isfinite(scores_of(fitted, X)).all()
    if not any(each.category is ConvergenceWarning for each in caught):
        result = fitted.result_
        assert result is None or (result.rounded or result).status in ("optimal", "converged")
        assert kind in DETECTORS or (fitted.transduction_ == truth).mean() > 0.9


@every(CLASSIFIERS + DETECTORS)
def test_two_fits_and_a_pickled_one_agree(kind):
    rng = np.random.default_rng(0)
    X, _, y = clusters()
    X += rng.normal(0, 2, X.shape)
    fitted, new = kind().fit(X, y), rng.normal(2, 2, X.shape)
    for twin in (clone(fitted).fit(X, y), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(scores_of(twin, new), scores_of(fitted, new))


@every([kind for kind in CLASSIFIERS + DETECTORS if "backend" in kind().get_params()])
def test_float32_and_a_singular_gram_matrix_in_cvxpy(kind):
    X, _, y = (each[::2] for each in clusters(n_rows=30))
    cases = [(X.astype(np.float32), {})]
    if kind in KERNEL_MACHINES:
        cases.append(((X[:, :2] @ X[:, :2].T).astype(np.float32), {"kernel": "precomputed"}))
    for data, options in cases:
        options |= {"n_starts": 2, "n_separators": 2} if "n_starts" in kind().get_params() else {}
        declared, native = (kind(backend=each, **options).fit(data, y) for each in ("cvxpy", "auto"))
        assert (declared.predict(data) == native.predict(data)).mean() > 0.9


def test_maxent_without_a_prior_says_that_no_finite_optimum_exists():
    X, _, y = clusters()
    with pytest.raises(ValueError, match="No finite optimum"):
        MaxEnt(prior=None, graph=None).fit(X, y)


@every(CLASSIFIERS + DETECTORS)
def test_progress_is_shown_on_request(kind, capsys):
    kind(verbose=True).fit(FOUR_ROWS, [0, 1, None, None])
    assert "job/s" in capsys.readouterr().err


@every(CLASSIFIERS + DETECTORS)
def test_a_time_limit_keeps_the_best_point_and_says_so(kind):
    X, _, y = clusters()
    X += np.random.default_rng(0).normal(0, 2, X.shape)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = kind(time_limit=0).fit(X, y)
    told = " ".join([*(str(each.message) for each in caught), str(getattr(fitted, "report_", ""))])
    assert np.isfinite(scores_of(fitted, X)).all()
    assert "time_limit" in told or "time limit" in told or fitted.result_.status == "optimal"


@pytest.mark.parametrize("relax", [lambda program: program, formulations.sdp, formulations.wellsvm])
def test_a_program_solves_twice_and_keeps_a_bound_at_its_time_limit(relax):
    X, _, y = clusters()
    program = relax(formulations.s3vm(X + np.random.default_rng(0).normal(0, 2, X.shape), y))
    hurried, first, second = solve(program, time_limit=0), solve(program), solve(program)
    assert first.value == second.value
    assert hurried.status == "time_limit" and np.isfinite(hurried["f"]).all()
    assert hurried.bound <= (first.rounded or first).value


COMMANDS = {
    **{method: ["label", "--output", "out.csv", "--json", "--method", method] for method in METHODS},
    "compare": ["compare"],
    "bounds": ["bounds"],
}


@pytest.fixture(params=COMMANDS)
def command(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(labels, *options):
        """The classes of a file with these labels, or the error."""
        if labels is not None:
            rows = [f"{(-1) ** row * (2 + row / 9)},{label}" for row, label in enumerate(labels)]
            Path("in.csv").write_text("\n".join(["x,y", *rows]))
            options = ("in.csv", "--target", "y", *options)
        return CliRunner().invoke(main, [*COMMANDS[request.param], *options], catch_exceptions=False)

    run.name = request.param
    return run


def assert_read(command, result, labels):
    """``labels`` has each row's class, of which the first four were given."""
    assert result.exit_code == 0, result.output
    if command.name in METHODS:
        assert pd.read_csv("out.csv")["predicted_label"].tolist() == labels
        assert [each["given"] for each in json.loads(result.stdout)["classes"]] == [2, 2]
    else:
        expected = {"compare": "6 rows, 2 classes, 2 labels", "bounds": "4 labeled and 2 unlabeled"}
        assert expected[command.name] in result.stdout


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([1, -1, 1, -1, "", ""], []),
        ([1, -1, 1, -1, 0, 0], ["--unlabeled", "0"]),
        (["cat", "dog", "cat", "dog", -1, -1], ["--unlabeled", "-1"]),
    ],
)
def test_commands_read_labels_like_estimators(command, labels, options):
    assert_read(command, command(labels, *options), labels[:2] * 3)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([-1, 0, 1, 0], "--unlabeled=-1 if"),
        (["cat", "dog", -1, -1], "--unlabeled='-1'"),
        (["cat", "cat", ""], "one class, 'cat'"),
        (["", "", ""], "no labeled row"),
    ],
)
def test_commands_refuse_what_estimators_refuse(command, labels, message):
    result = command(labels)
    assert result.exit_code == 1 and message in result.stderr and result.stderr.count("\n") == 1


def test_commands_on_full_labels(command):
    result = command(["cat", "dog"] * 3)
    assert result.exit_code == 0
    assert ("Warning: " in result.stderr) == (command.name in METHODS.keys() - {"svm"})


def test_commands_read_svmlight_files_with_one_index_base_and_one_width(command):
    Path("train.svm").write_text("# from 0\n+1 0:1 1:2\n-1 1:-2 2:.1\n+1 1:3 # a remark\n-1 0:1 1:-3\n")
    Path("rest.svm").write_text("0 1:2.5\r\n0 1:-2.5")
    dataset = read_dataset([Path("train.svm"), Path("rest.svm")], Reading())
    assert dataset.X[4:].toarray().tolist() == [[0, 2.5, 0], [0, -2.5, 0]]
    assert_read(command, command(None, "train.svm", "rest.svm"), [1, -1] * 3)


def test_commands_refuse_an_oversized_kernel(command, monkeypatch):
    if command.name in METHODS and getattr(semicvx, METHODS[command.name]) not in KERNEL_MACHINES:
        assert "takes no --kernel" in command([0, 1], "--kernel", "rbf").stderr
        return
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 10**8)
    size = ["--rows", "5000"] * (command.name == "bounds")
    result = command([0, 1] * 1000 + [""] * 3000, "--kernel", "rbf", *size)
    assert "GB of memory" in result.output and "--kernel linear" in result.output
