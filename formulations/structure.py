"""An SVM-family program as solvers read it: its typed records, and its edits sorted by their variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from .admissible import Admissible, simplify
from .arguments import Array
from .errors import EditError
from .label_edits import LabelEdits, read_label_edits
from .labels import Labels
from .losses import Hinge, Loss
from .model import Model
from .program import Part, Program
from .records import Balance, GivenLabels, Margin, RowLosses, SVMFamily


@dataclass(frozen=True, eq=False)
class Structure:
    """``model terms + sum_i cost_i loss(y_i f_i)``, minimized over the model and the admissible labels.

    Removing a built-in part shows here as its neutral value: zero costs, or a count that may be anything.
    """

    model: Model
    variables: Mapping[str, cp.Variable]
    labels: Labels
    loss: Loss
    costs: RowLosses
    has_margin: bool
    keeps_given_labels: bool
    balance: Balance
    model_parts: Mapping[str, Part]
    label_edits: LabelEdits | None
    has_balance: bool

    @cached_property
    def row_costs(self) -> Array:
        costs = np.where(self.labels.codes < 0, self.costs.C_unlabeled, self.costs.C)
        return costs if self.costs.weights is None else costs * self.costs.weights

    @cached_property
    def admissible(self) -> Admissible:
        given = self.labels.signs * self.keeps_given_labels
        return simplify(given, self.labels.unlabeled, self.balance, self.label_edits)

    @property
    def known_signs(self) -> Array:
        """The given labels and those that edits fix, with 0 for the others."""
        return self.admissible.signs if self.label_edits else self.labels.signs

    @property
    def model_edits(self) -> list[str]:
        """What sets the convex problem apart from a plain SVM, in words fit for a refusal."""
        edits = [f"the {p.kind} {name!r}" for name, p in self.model_parts.items() if p.record is None]
        if not self.has_margin:
            edits.append("a program without the built-in 'margin'")
        if not isinstance(self.loss, Hinge):
            edits.append("a custom 'loss'")
        return edits

    def duals_of(self, multipliers: Mapping[int, Any]) -> dict[str, tuple[Any, ...]]:
        """The multipliers of the model's constraints by their names, from those by their ids."""
        return {
            name: tuple(multipliers.get(tree.id) for tree in part.trees)
            for name, part in self.model_parts.items()
            if part.kind == "constraint"
        }

    def declared_edits(self) -> tuple[list[cp.Expression], list[cp.Constraint]]:
        """The model's terms other than the built-in margin, and its constraints."""
        edits = [part for part in self.model_parts.values() if part.record is None]
        terms = [part.trees[0] for part in edits if part.kind == "term"]
        return terms, [tree for part in edits if part.kind == "constraint" for tree in part.trees]

    def declared_model(self) -> tuple[cp.Expression, list[cp.Constraint]]:
        """The sum of the model's terms, and its constraints. The first of those defines the scores."""
        terms, constraints = self.declared_edits()
        margin = self.model.margin() if self.has_margin else cp.Constant(0)
        return sum(terms, margin), [self.model.f - self.model.scores() == 0, *constraints]


def read_structure(program: Program) -> Structure:
    """Sort the parts, and refuse by name an edit that no label search can carry."""
    family = program.family
    if not isinstance(family, SVMFamily):
        raise ValueError(f"Expected a program made by formulations.s3vm, got {program.title!r}.")
    records = {type(part.record): part.record for part in program.parts.values()}
    costs, balance = records.get(RowLosses), records.get(Balance)
    label_ids = {program[name].id for name in program.signs}
    model_parts, label_parts = {}, {}
    for name, part in program.parts.items():
        if isinstance(part.record, Margin):
            model_parts[name] = part
        elif part.record is None and not part.trees:  # such as the links of a fold that has none
            continue
        elif part.record is None and part.variable_ids().isdisjoint(label_ids):
            _require_continuous(name, part)
            model_parts[name] = part
        elif part.record is None and part.variable_ids() <= label_ids:
            label_parts[name] = part
        elif part.record is None:
            raise EditError(
                f"The {part.kind} {name!r} mixes the labels y with other variables. Split it into a linear "
                "edit on y and a convex edit on the model; pass another loss through loss=."
            )
    return Structure(
        model=family.model,
        variables={name: v for name, v in program.variables.items() if name not in program.signs},
        labels=family.labels,
        loss=family.loss,
        costs=costs if isinstance(costs, RowLosses) else RowLosses(0.0, 0.0),
        has_margin=Margin in records,
        keeps_given_labels=GivenLabels in records or not program.signs,
        balance=balance if isinstance(balance, Balance) else Balance(0, len(family.labels.unlabeled)),
        model_parts=model_parts,
        label_edits=read_label_edits(label_parts, program["y"]) if label_parts else None,
        has_balance=Balance in records,
    )


def _require_continuous(name: str, part: Part) -> None:
    if any(v.attributes["boolean"] or v.attributes["integer"] for t in part.trees for v in t.variables()):
        raise EditError(
            f"The {part.kind} {name!r} has an integer variable. An edit on the model must be convex: use "
            "continuous variables."
        )
