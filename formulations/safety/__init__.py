"""Worst-case programs: from learners' predictions and a baseline's, to one that does not fall behind it."""

from .expected import expected_umvp
from .gain_loss import s4vm
from .measures import Measure
from .minimax import umvp
from .projection import safer, safew

__all__ = ["Measure", "expected_umvp", "s4vm", "safer", "safew", "umvp"]
