"""Edited models on many rows: native code sums over the rows, and cvxpy sees a quadratic and the edits."""
