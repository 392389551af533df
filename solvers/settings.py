"""The settings that every method takes."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

BACKENDS = ("auto", "native", "cvxpy")
CONVEX_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `solve`. The clock starts when the settings are made."""

    backend: str = "auto"
    solver: str | None = None
    tolerance: float | None = None
    time_limit: float = math.inf
    warm_start: bool = True
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    started: float = field(default_factory=time.perf_counter)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    @property
    def remaining(self) -> float:
        return self.time_limit - self.elapsed

    @property
    def expired(self) -> bool:
        return self.remaining <= 0
