"""Small programs of the other families, and random edits on any of their variables."""

import cvxpy as cp
import maxent_cases
import numpy as np
from reference import blobs

from semicvx import formulations
from semicvx.formulations.expressions import bind, substitute
from semicvx.solvers.dispatch import METHODS


def _votes(seed):
    """Four learners that mostly agree, and a baseline that errs more often."""
    rng = np.random.default_rng(seed)
    columns = (np.arange(24)[:, None] % 2) ^ (rng.random((24, 5)) < [0.1, 0.1, 0.1, 0.1, 0.4])
    return columns[:, :4], columns[:, 4]


def _classes(seed):
    return maxent_cases.blobs(seed, n=12, n_labeled=9)


# A program's builder, and the variables that users edit.
PROGRAMS = {
    "svm": (lambda seed: formulations.svm(*blobs(seed, 8, 2)[::2]), ["w", "f"]),
    "svm_dual": (lambda seed: formulations.svm_dual(*blobs(seed, 8, 2)[::2]), ["alpha"]),
    "maxent": (lambda seed: formulations.maxent(*_classes(seed)), ["P"]),
    "maxent_dual": (lambda seed: formulations.maxent_dual(*_classes(seed)), ["W", "S"]),
    "s4vm": (lambda seed: formulations.s4vm(*_votes(seed)), ["x"]),
    "umvp": (lambda seed: formulations.umvp(*_votes(seed)), ["alpha"]),
    "safer": (lambda seed: formulations.safer(*_votes(seed)), ["alpha"]),
    "one_class_ib": (lambda seed: formulations.one_class_ib(blobs(seed)[0], fraction=0.5), ["q", "w"]),
    "bregman_ball": (lambda seed: formulations.bregman_ball(blobs(seed)[0], nu=0.3), ["w"]),
    "bregman_ball_dual": (lambda seed: formulations.bregman_ball_dual(blobs(seed)[0], nu=0.3), ["a"]),
}
# Those that are whole as declared, so that cvxpy alone gives the optimum.
CONVEX = {"svm", "svm_dual", "maxent", "maxent_dual", "bregman_ball", "bregman_ball_dual"}
KINDS = ["linear constraint", "convex constraint", "term"]


def methods_of(program):
    return list(METHODS[type(program.family)])


def with_edit(program, name, kind, optimum, rng):
    """An edit called "edit" that moves the variable from its ``optimum``, towards its mean entry."""
    variable, optimum = cp.vec(program[name], order="F"), np.ravel(optimum, order="F")
    entry = rng.choice(np.flatnonzero(optimum >= np.quantile(optimum, 0.8)))
    limit = optimum[entry] - 0.1 * (optimum[entry] - optimum.mean()) - 0.01
    if kind == "term":
        return program.with_term(
            "edit", (-1 if program.maximize else 1) * (cp.abs(variable[entry] - limit) + 1)
        )
    is_linear = kind == "linear constraint"
    return program.with_constraint(
        "edit", variable[entry] <= limit if is_linear else cp.pos(variable[entry] - limit) <= 0
    )


def at(result, program, tree):
    """A term or a constraint with the result's values for its variables."""
    known = [
        (v, cp.Constant(result[name])) for name, v in program.variables.items() if name in result.variables
    ]
    return substitute(bind(tree), known)
