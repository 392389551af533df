"""Solvers for one-class learning."""

from collections.abc import Callable

from semicvx.formulations.one_class.records import Ball, Bottleneck

from ..result import Result
from .alternating import alternate
from .ball import solve_ball
from .methods import automatic, exact
from .methods import sequential as sequential_method
from .path import cost_path

__all__ = ["METHODS", "cost_path"]

METHODS: dict[type, dict[str, Callable[..., Result]]] = {
    Bottleneck: {"auto": automatic, "sequential": sequential_method, "alternate": alternate, "exact": exact},
    Ball: {"direct": solve_ball},
}
