"""One-class learning: the local information bottleneck, and the convex ball."""

from .ball import bregman_ball, bregman_ball_dual
from .blocks import centre_block, membership_block
from .bottleneck import one_class_ib, with_cost
from .divergences import Divergence
from .mixed_integer import one_class_mip

__all__ = [
    "Divergence",
    "bregman_ball",
    "bregman_ball_dual",
    "centre_block",
    "membership_block",
    "one_class_ib",
    "one_class_mip",
    "with_cost",
]
