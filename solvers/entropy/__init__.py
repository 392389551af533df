"""Solvers for maximum entropy."""

from collections.abc import Callable

from semicvx.formulations.entropy.records import GraphLimit, MaxEntDual, MaxEntPrimal

from ..result import Result
from .limits import solve_graph_limit
from .methods import ALGORITHMS, method_named

_BY_NAME = {name: method_named(name) for name in ALGORITHMS}
METHODS: dict[type, dict[str, Callable[..., Result]]] = {
    MaxEntPrimal: _BY_NAME,
    MaxEntDual: _BY_NAME,
    GraphLimit: {"direct": solve_graph_limit},
}
