"""The one-class programs as outlier detectors."""

from .ball import BregmanBall
from .bottleneck import OneClassIB

__all__ = ["BregmanBall", "OneClassIB"]
