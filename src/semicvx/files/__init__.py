"""Partly labeled files: reading them as people save them, and writing them back with more columns."""

from .dataset import Dataset as Dataset
from .dataset import read_dataset as read_dataset
from .source import Reading as Reading
