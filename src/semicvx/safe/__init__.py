"""`SafeClassifier`: a pool of learners, the evidence for each, and the worst case over what it supports."""

from .classifier import SafeClassifier

__all__ = ["SafeClassifier"]
