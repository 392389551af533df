"""Convex relaxations of the S3VM, each derived from its program and bounding its objective."""

from .lifted_labels import sdp
from .lifted_scores import sdp_rlt
from .minimax import wellsvm

__all__ = ["sdp", "sdp_rlt", "wellsvm"]
