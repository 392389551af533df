"""Methods for the worst-case programs."""

from collections.abc import Callable

from semicvx.formulations.safety.expected import ExpectedGain
from semicvx.formulations.safety.gain_loss import GainLoss
from semicvx.formulations.safety.minimax import WorstCaseGain
from semicvx.formulations.safety.projection import Projection

from ..result import Result
from .expected import solve_expected
from .gain_loss import solve_s4vm
from .projection import solve_safer
from .umvp import solve_umvp

METHODS: dict[type, dict[str, Callable[..., Result]]] = {
    WorstCaseGain: {"cuts": solve_umvp},
    ExpectedGain: {"cuts": solve_expected},
    Projection: {"direct": solve_safer},
    GainLoss: {"direct": solve_s4vm},
}
