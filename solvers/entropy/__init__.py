"""Solvers for maximum entropy."""

from collections.abc import Callable

from ..result import Result

METHODS: dict[type, dict[str, Callable[..., Result]]] = {}
