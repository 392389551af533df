import dataclasses

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs

from semicvx import EditError, Program, TooLargeError, formulations, solve

X, _, Y = blobs(0)


@pytest.fixture
def program():
    return formulations.s3vm(X, Y, C_unlabeled=0.1)


def test_edits_return_new_programs_that_share_variables(program):
    edited = program.with_term("sparsity", cp.norm1(program["w"])).without("balance")
    assert list(program.parts) == ["margin", "loss", "given labels", "balance"]
    assert list(edited.parts) == ["margin", "loss", "given labels", "sparsity"]
    assert edited["w"] is program["w"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        program.title = "other"
    with pytest.raises(TypeError):
        program.parts["margin"] = None


def test_an_existing_name_is_replaced_in_place(program):
    edited = program.with_term("margin", cp.norm1(program["w"]))
    assert list(edited.parts) == list(program.parts)
    assert "minimize    ||w||_1 " in str(edited)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda p: p.with_term("bad", -cp.norm1(p["w"])), "'bad' is not convex"),
        (lambda p: p.with_term("bad", p["y"] @ p["f"]), "'bad' is not convex"),
        (lambda p: p.with_term("bad", p["w"]), "'bad' has shape"),
        (lambda p: p.with_term("bad", 3.0), "'bad' must be a cvxpy expression"),
        (lambda p: p.with_constraint("bad", cp.norm(p["w"]) >= 1), "'bad' is not convex"),
        (lambda p: p.with_constraint("bad", True), "'bad' must compare"),
        (lambda p: p.with_constraint("bad", p["w"]), "'bad' must compare"),
        (lambda p: p.with_term("bad", cp.norm1(cp.Variable(3, name="w"))), "'bad'.*does not own"),
        (lambda p: p.with_constraint("bad", formulations.s3vm(X, Y)["b"] == 0), "'bad'.*does not own"),
        (lambda p: p.without("balanse"), "no part 'balanse'"),
        (lambda p: p.with_variable("w", cp.Variable(3)), "'w' is built in"),
        (lambda p: p.with_data(C=3), "already has data"),
    ],
)
def test_bad_edits_are_refused_by_name(program, edit, message):
    with pytest.raises(EditError, match=message):
        edit(program)


def test_a_variable_in_use_cannot_be_replaced(program):
    t = cp.Variable()
    edited = program.with_variable("t", t).with_constraint("cap", program["w"] <= t)
    with pytest.raises(EditError, match=r"used by.*cap"):
        edited.with_variable("t", cp.Variable())
    assert "t" not in edited.without("cap").without("t").variables


def test_a_kernel_model_has_scores_but_no_weights():
    program = formulations.s3vm(X, Y, kernel="rbf")
    assert program["f"].shape == (12,)
    with pytest.raises(KeyError, match="linear models only"):
        program["w"]


def test_the_text_form(program):
    y = program["y"]
    edited = program.with_term("sparsity", 0.1 * cp.norm1(program["w"])).with_constraint("link", y[5] == y[7])
    assert [" ".join(line.split()) for line in str(edited).splitlines()] == [
        "S3VM: 4 labeled and 8 unlabeled rows, linear kernel, squared hinge loss",
        "minimize 0.5 * (||w||^2 + b^2) [margin]",
        "+ C * sum(pos(1 - y[L] * f[L])^2) + C_unlabeled * sum(pos(1 - y[U] * f[U])^2) [loss]",
        "+ 0.1 * ||w||_1 [sparsity]",
        "subject to y[L] == y_L [given labels]",
        "sum(y[U] + 1) / 2 == k [balance]",
        "y[5] == y[7] [link]",
        "where f = X @ w + b",
        "over w in R^3, b in R, y in {-1, +1}^12",
        "with X = array(12x3), L = array(4), U = array(8), y_L = array(4), C = 1, C_unlabeled = 0.1, k = 4",
    ]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (lambda w, b: cp.sum(X @ w), "sum(X @ w)"),
        (lambda w, b: cp.norm(np.ones((5, 3)) @ w), "||array(5x3) @ w||_2"),
        (lambda w, b: cp.log_sum_exp(w[:2]), "log_sum_exp(w[:2])"),
        (lambda w, b: cp.huber(b, 2), "huber(b, 2)"),
        (lambda w, b: b - (w[0] + w[1]), "b - (w[0] + w[1])"),
        (lambda w, b: cp.square(b - 1) / 3, "(b - 1)^2 / 3"),
    ],
)
def test_edits_print_from_their_expressions(program, term, text):
    assert f"+ {text} " in str(program.with_term("edit", term(program["w"], program["b"])))


def test_latex_keeps_names_as_text(program):
    latex = program.with_term(r"50% of $\input{x}_", cp.abs(program["b"]))._repr_latex_()
    assert r"\left\|w\right\|^2" in latex
    assert r"{y}_{L} = {y^{\text{given}}}" in latex  # two subscripts would read as y_L = y_L
    assert r"\text{(50}\%\text{ of }\$\backslash \text{input}\{\text{x}\}\_\text{)}" in latex
    assert latex.count("{") == latex.count("}")


def test_a_long_program_is_cut_and_says_so(program):
    y = program["y"]
    assert "(26 more)" in str(program.with_constraint("links", [y[4] == y[5]] * 30))


def test_a_huge_kernel_program_prints_but_is_refused():
    y = np.full(700_000, np.nan)
    y[:2] = 0, 1
    program = formulations.s3vm(sp.eye(700_000, 5, format="csr"), y, kernel="rbf")
    assert "f = Phi @ v" in str(program)
    for backend in ("native", "cvxpy"):
        with pytest.raises(TooLargeError, match=r'GB of memory.*kernel="linear"'):
            solve(program, backend=backend)


@pytest.mark.parametrize("solver", ["HIGHS", "CLARABEL"])
def test_a_product_inside_a_hinge_does_not_mislead_highs(solver):
    rows, signs, _ = blobs(1, 30, 0)
    w = cp.Variable(3)
    term = cp.norm1(w) + cp.sum(cp.pos(1 - cp.multiply(signs, rows @ w)))
    program = Program("L1 SVM").with_variable("w", w).with_term("all", term)
    result = solve(program, solver=solver)
    assert w.value is None
    assert result.value == pytest.approx(cp.Problem(cp.Minimize(term)).solve(cp.CLARABEL), rel=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.where(X > 1, np.nan, X)}, "X contains NaN"),
        ({"X": np.where(X > 1, np.inf, X)}, "X contains infinity"),
        ({"y": Y[:-1]}, "12 rows and y has 11"),
        ({"y": np.where(Y > 0, 7, np.nan)}, "one class, 7.0.*OneClassIB"),
        ({"y": [None] * 12}, "no labeled row"),
        ({"y": [0, 1, 2] + [None] * 9}, "3 classes.*TSVM"),
        ({"C": 0}, "C must be"),
        ({"C_unlabeled": -1}, "C_unlabeled must be"),
        ({"positive_fraction": 1.5}, "positive_fraction must"),
        ({"positive_fraction": (0.6, 0.4)}, "positive_fraction must"),
        ({"positive_fraction": (0.41, 0.42)}, "positive_fraction.*impossible"),
        ({"loss": "log"}, "loss must be"),
        ({"loss": cp.sqrt}, "loss must be convex"),
        ({"kernel": "sigmoid"}, "kernel must be one of"),
        ({"kernel": "rbf", "gamma": -1}, "gamma must be"),
        ({"kernel": "poly", "coef0": -1}, "coef0 must be"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "precomputed", "X": np.triu(np.ones((12, 12)))}, "symmetric"),
        ({"kernel": "precomputed", "X": 1 - np.eye(12)}, "positive semidefinite"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        formulations.s3vm(**{"X": X, "y": Y, **arguments})
