"""How programs are solved: conic solves, label searches, warm starts and compiled kernels."""

from .cutting_planes import MasterSolution, cutting_planes
from .dispatch import solve
from .entropy.path import prior_path
from .result import Result

__all__ = ["MasterSolution", "Result", "cutting_planes", "prior_path", "solve"]
