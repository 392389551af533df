"""What the hybrid back end's two methods share."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from semicvx.formulations.losses import LOSSES, Loss

from ..native.compiled import RowCosts
from ..subproblem import Costs, Fit


class Method(Protocol):
    """``patience`` is the number of steps after which another method should take over."""

    patience: int

    def steps(self, costs: Costs, warm: Any) -> Iterator[tuple[Fit, float]]:
        """Fits that meet the edits, each with an estimate of its absolute gap. ``warm`` may be another's."""


def row_costs(costs: Costs, loss: Loss) -> RowCosts:
    tilt = np.zeros(len(costs.plus)) if costs.tilt is None else costs.tilt
    return RowCosts(costs.plus, costs.minus, tilt, loss == LOSSES["squared_hinge"])
