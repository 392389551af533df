"""Copies of cvxpy trees, which keep a program's own symbols free of data and of solver state."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .errors import EditError


def deferred(name: str, shape: tuple[int, ...], compute: Callable[[], Any]) -> cp.Expression:
    """A named matrix that is computed only when a problem needs its entries, not to be printed."""
    return cp.CallbackParam(compute, shape, name=name)


def substitute(tree: Any, replacements: Iterable[tuple[cp.Expression, cp.Expression]]) -> Any:
    """A copy of an expression or constraint with some leaves replaced."""
    return tree.tree_copy({id(old): new for old, new in replacements})


def bind(tree: Any) -> Any:
    """A copy in which deferred matrices and parameters are constants with their present values."""
    constants = []
    for parameter in tree.parameters():
        value = parameter.value
        if value is None:
            raise EditError(f"The parameter {parameter.name()!r} has no value. Set its .value first.")
        constants.append((parameter, cp.Constant(value, name=parameter.name())))
    return substitute(tree, constants)


def guarded_problem(objective: cp.Minimize | cp.Maximize, constraints: list[cp.Constraint]) -> cp.Problem:
    """A problem in which matrix products inside nonlinear atoms have variables of their own.

    cvxpy's interval arithmetic gives NaN for ``X @ w``, and then wrong limits for what is built on it, such
    as ``pos(1 - multiply(y, X @ w))``. HiGHS, SCIP and SciPy obey those and report a wrong optimum.
    """
    links: list[cp.Constraint] = []

    def lift(node: Any, is_inside: bool) -> Any:
        if not node.args or not node.variables():
            return node
        is_inside = is_inside or (isinstance(node, cp.atoms.atom.Atom) and not node.is_atom_affine())
        args = [lift(arg, is_inside) for arg in node.args]
        # An untouched constraint stays the caller's own object, which receives the dual values.
        copy = node if all(map(operator.is_, args, node.args)) else node.copy(args)
        if is_inside and type(node).__name__ == "MulExpression" and node.is_affine():
            product = cp.Variable(node.shape)
            links.append(product == copy)
            return product
        return copy

    lifted = [lift(tree, False) for tree in (objective, *constraints)]
    return cp.Problem(lifted[0], lifted[1:] + links)


class Scratch:
    """Fresh twins of variables, so that solving leaves the originals' ``.value`` alone."""

    def __init__(self) -> None:
        self._twins: dict[int, tuple[cp.Variable, cp.Variable]] = {}

    def __call__(self, tree: Any) -> Any:
        """A copy of ``tree`` on the twins, with its data bound."""
        for variable in tree.variables():
            if variable.id not in self._twins:
                twin = cp.Variable(variable.shape, name=variable.name(), **attributes(variable))
                self._twins[variable.id] = variable, twin
        return substitute(bind(tree), self._twins.values())

    def values(self, variables: Mapping[str, cp.Variable]) -> dict[str, Any]:
        """The solved values of those ``variables`` that took part."""
        solved = {name: self._twins[v.id][1].value for name, v in variables.items() if v.id in self._twins}
        return {
            name: value.toarray() if sp.issparse(value) else np.array(value)
            for name, value in solved.items()
            if value is not None
        }


def attributes(variable: cp.Variable) -> dict[str, Any]:
    """The attributes (``nonneg``, ``boolean``, ``bounds``, ...) that a variable was made with."""
    return {
        key: value for key, value in variable.attributes.items() if value is not None and value is not False
    }
