"""How programs are solved: conic solves, label searches, warm starts and compiled kernels."""

from .dispatch import solve
from .result import Result

__all__ = ["Result", "solve"]
