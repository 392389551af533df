"""A mathematical program as an immutable value: named variables, terms and constraints."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from . import printing
from .errors import EditError
from .expressions import bind, guarded_problem


@dataclass(frozen=True, eq=False)
class Part:
    """A term or a constraint, built on first use.

    A built-in part has a typed ``record`` of what it is, which is all that native solvers read of it. A part
    without one is an edit.
    """

    kind: Literal["term", "constraint"]
    declare: Callable[[], Any]
    record: object = None

    @cached_property
    def trees(self) -> tuple[Any, ...]:
        """The term's expression, or the constraints that go by this name."""
        declared = self.declare()
        return tuple(declared) if isinstance(declared, list | tuple) else (declared,)

    def variable_ids(self) -> set[int]:
        return {variable.id for tree in self.trees for variable in tree.variables()}


@dataclass(frozen=True, eq=False)
class CutFamily:
    """The record of `Program.with_cuts`."""

    constraint: Callable[[Any], cp.Constraint]
    oracle: Callable[..., Any]
    first: Any


def term(declare: Callable[[], Any], record: object) -> Part:
    return Part("term", declare, record)


def constraint(declare: Callable[[], Any], record: object) -> Part:
    return Part("constraint", declare, record)


def _divides_by_zero(node: Any) -> bool:
    is_division = type(node).__name__ == "DivExpression" and isinstance(node.args[1], cp.Constant)
    return (is_division and not np.all(node.args[1].value)) or any(map(_divides_by_zero, node.args))


def assemble(program: "Program") -> cp.Problem:
    """The problem that has the program's parts just as they are declared."""
    total = sum((bind(expression) for expression in program.terms.values()), cp.Constant(0))
    constraints = [bind(tree) for trees in program.constraints.values() for tree in trees]
    links = [program[name] == bind(define()) for name, define in program.definitions.items()]
    return guarded_problem(
        cp.Maximize(total) if program.maximize else cp.Minimize(total), constraints + links
    )


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """An optimization problem that can be printed, edited and solved. Edits return a new program.

    Attributes
    ----------
    title
        The first line of the printed form.
    variables
        cvxpy variables by name, also reached as ``program[name]``. Edited copies share them.
    parts
        The terms, which are summed, and the constraints.
    data
        The arrays and numbers that the parts mention, by their printed names.
    definitions
        Variables that stand for an expression of others, such as the scores ``f``.
    signs
        The variables whose entries are -1 or +1.
    family
        A typed record of the formulation, by which ``solve`` picks its methods.
    derive
        How ``problem`` is made from the parts.

    Examples
    --------
    >>> program = Program("Nearest point").with_variable("x", cp.Variable(2))
    >>> x = program["x"]
    >>> print(program.with_term("distance", cp.sum_squares(x - 1)).with_constraint("cap", x <= 0))
    Nearest point
    minimize    ||x - 1||^2  [distance]
    subject to  x <= 0       [cap]
    over        x in R^2
    """

    title: str
    variables: Mapping[str, cp.Variable] = field(default_factory=dict)
    parts: Mapping[str, Part] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    maximize: bool = False
    definitions: Mapping[str, Callable[[], cp.Expression]] = field(default_factory=dict)
    signs: tuple[str, ...] = ()
    family: object = None
    derive: Callable[["Program"], cp.Problem] = assemble
    _problems: dict[bytes, cp.Problem] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for name in ("variables", "parts", "data", "definitions"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def __getitem__(self, name: str) -> cp.Variable:
        if name not in self.variables:
            is_kernel_model = name in ("w", "b") and "f" in self.variables
            hint = ' "w" and "b" exist for linear models only; use the scores "f".' * is_kernel_model
            raise KeyError(f"The program has no variable {name!r}, only {list(self.variables)}.{hint}")
        return self.variables[name]

    @property
    def terms(self) -> dict[str, cp.Expression]:
        return {name: part.trees[0] for name, part in self.parts.items() if part.kind == "term"}

    @property
    def constraints(self) -> dict[str, tuple[cp.Constraint, ...]]:
        return {name: part.trees for name, part in self.parts.items() if part.kind == "constraint"}

    @property
    def problem(self) -> cp.Problem:
        """A plain ``cvxpy.Problem`` on the program's variables, with the same optimum.

        It is the same object each time, until a parameter of an edit gets another value.
        """
        edits = [tree for part in self.parts.values() if part.record is None for tree in part.trees]
        key = b"".join(np.asarray(each.value).tobytes() for tree in edits for each in tree.parameters())
        if key not in self._problems:
            self._problems.clear()
            self._problems[key] = self.derive(self)
        return self._problems[key]

    def with_term(self, name: str, expression: cp.Expression) -> Self:
        """Add a scalar term to the objective, or replace the part of that name."""
        if not isinstance(expression, cp.Expression):
            raise EditError(f"The term {name!r} must be a cvxpy expression, got {type(expression).__name__}.")
        if not expression.is_scalar():
            raise EditError(f"The term {name!r} has shape {expression.shape}. Make it a scalar with cp.sum.")
        if not (expression.is_concave() if self.maximize else expression.is_convex()):
            shape = "concave" if self.maximize else "convex"
            raise EditError(
                f"The term {name!r} is not {shape} by cvxpy's rules (DCP). Rewrite it with {shape} atoms, "
                "and without products of variables."
            )
        scalar = cp.sum(expression) if expression.shape else expression
        return self._with_part(name, Part("term", lambda: scalar))

    def with_constraint(self, name: str, constraints: cp.Constraint | Iterable[cp.Constraint]) -> Self:
        """Add a constraint, or several under one name, or replace the part of that name."""
        listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        for each in listed:
            if not isinstance(each, cp.Constraint):
                raise EditError(
                    f"The constraint {name!r} must compare cvxpy expressions, got {type(each).__name__}."
                )
            if not each.is_dcp():
                raise EditError(
                    f"The constraint {name!r} is not convex by cvxpy's rules (DCP). Write it as "
                    "affine == affine or convex <= concave."
                )
        return self._with_part(name, Part("constraint", lambda: listed))

    def with_cuts(
        self, name: str, constraint: Callable[[Any], cp.Constraint], oracle: Callable[..., Any], first: Any
    ) -> Self:
        """Add a family of constraints that is too large to list, for `solve` to find by cutting planes.

        The result has the last master's cuts as ``result[name]``, and their multipliers in ``duals[name]``.

        Parameters
        ----------
        constraint
            Maps a matrix with one cut in each row to one constraint with an entry for each row.
        oracle
            Maps a dictionary of the variables' values to the rows of the cuts that they violate most.
        first
            The rows to start from, which must keep the program bounded. ``problem`` has these alone.
        """
        family = CutFamily(constraint, oracle, np.atleast_2d(np.asarray(first, dtype=float)))
        checked = self.with_constraint(name, constraint(family.first)).parts[name]
        if len(checked.trees) != 1 or checked.trees[0].size != len(family.first):
            raise EditError(f"The cuts {name!r} must give one constraint, with one entry for each cut.")
        if self.family is not None or any(isinstance(p.record, CutFamily) for p in self.parts.values()):
            raise EditError(f"The cuts {name!r} need a program of your own, with no other family of cuts.")
        return self._with_part(name, replace(checked, record=family))

    def with_variable(self, name: str, variable: cp.Variable) -> Self:
        """Own one more variable, for later edits to use, or replace an unused one of that name."""
        if not isinstance(variable, cp.Variable):
            raise EditError(f"The variable {name!r} must be a cvxpy.Variable, got {type(variable).__name__}.")
        if name in self.variables:
            self._require_unused(name)
        return replace(self, variables={**self.variables, name: variable})

    def with_data(self, **arrays: Any) -> Self:
        """Name more data, for edits to read and for the printed form to mention."""
        taken = sorted(arrays.keys() & self.data.keys())
        if taken:
            raise EditError(f"The program already has data named {taken}. To change them, build it anew.")
        return replace(self, data={**self.data, **arrays})

    def without(self, name: str) -> Self:
        """Remove a term, a constraint or an unused variable."""
        if name in self.parts:
            return replace(self, parts={key: part for key, part in self.parts.items() if key != name})
        if name in self.variables:
            self._require_unused(name)
            return replace(self, variables={key: v for key, v in self.variables.items() if key != name})
        raise EditError(f"The program has no part {name!r}. Its parts are {list(self.parts)}.")

    def changes_from(self, built_in: Collection[str]) -> list[str]:
        """The parts that were added, replaced or removed since it had these, in words fit for a refusal."""
        kept = {name for name, part in self.parts.items() if part.record is not None}
        return [f"the edit {name!r}" for name in sorted({*built_in, *self.parts} - kept)]

    def edits_on(self, *variables: str) -> list[str]:
        """The names of the edits that use any of these variables."""
        ids = {self[name].id for name in variables if name in self.variables}
        return [
            name for name, part in self.parts.items() if part.record is None and ids & part.variable_ids()
        ]

    def latex(self) -> str:
        """The program as a LaTeX ``array``, for use in math mode."""
        return printing.as_latex(self)

    def __repr__(self) -> str:
        return printing.as_text(self)

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"

    def _with_part(self, name: str, part: Part) -> Self:
        if not isinstance(name, str):
            raise EditError(f"An edit's first argument is its name, a string; got {type(name).__name__}.")
        owned = {variable.id for variable in self.variables.values()} | self._defining_ids()
        foreign = [v.name() for tree in part.trees for v in tree.variables() if v.id not in owned]
        if foreign:
            raise EditError(
                f"The {part.kind} {name!r} uses the variable {foreign[0]!r}, which this program does not "
                "own. Take variables from this program, as program[name], or add it with with_variable."
            )
        for constant in (each.value for tree in part.trees for each in tree.constants()):
            entries = constant.data if sp.issparse(constant) else constant
            if np.isnan(entries).any() or (part.kind == "term" and np.isinf(entries).any()):
                raise EditError(
                    f"The {part.kind} {name!r} holds NaN or infinity. Fill in or leave out those entries."
                )
        if any(map(_divides_by_zero, part.trees)):
            raise EditError(f"The {part.kind} {name!r} divides by zero, as the mean of an empty group does.")
        return replace(self, parts={**self.parts, name: part})

    def _defining_ids(self) -> set[int]:
        return {variable.id for define in self.definitions.values() for variable in define().variables()}

    def _require_unused(self, name: str) -> None:
        variable = self.variables[name]
        if name in self.definitions or name in self.signs or variable.id in self._defining_ids():
            raise EditError(f"The variable {name!r} is built in. Choose another name.")
        users = [key for key, part in self.parts.items() if variable.id in part.variable_ids()]
        if users:
            raise EditError(f"The variable {name!r} is used by {users}. Remove those parts first.")
