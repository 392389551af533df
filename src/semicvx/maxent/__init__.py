"""Maximum entropy as an estimator."""

from .estimator import MaxEnt

__all__ = ["MaxEnt"]
