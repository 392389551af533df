"""Solvers for the relaxations of the S3VM. Every bound that they report is recomputed from a dual point."""
