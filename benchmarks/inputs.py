"""The inputs of everything.py: generated tables, Reuters' stories and a generated corpus."""

import functools
from dataclasses import dataclass

import numpy as np
import real_data
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from semicvx import hide_labels

SEED = 31
N_FEATURES = 50


@dataclass(frozen=True)
class Input:
    """``kind`` is "dense", "float32", "unscaled" (columns from 0.01 to 1,000) or "sparse"."""

    n_rows: int
    kind: str = "dense"
    n_classes: int = 2

    def __str__(self):
        return f"{self.n_rows:,} {self.kind}" + (f", {self.n_classes} classes" if self.n_classes > 2 else "")

    def load(self, folder):
        """X, the classes, and those with all but 30 (of 200 rows) or 100 hidden."""
        X, truth = self._sparse(folder) if self.kind == "sparse" else self._dense()
        return X, truth, hide_labels(truth, 30 if self.n_rows <= 200 else 100, random_state=SEED)

    def _dense(self):
        shape = {"n_informative": 16, "n_redundant": 10, "n_clusters_per_class": 1, "class_sep": 1.3}
        X, truth = make_classification(
            self.n_rows, N_FEATURES, n_classes=self.n_classes, random_state=SEED, **shape
        )
        X = scale(X) * (np.geomspace(0.01, 1000, N_FEATURES) if self.kind == "unscaled" else 1)
        return X.astype(np.float32 if self.kind == "float32" else np.float64, order="C"), truth

    def _sparse(self, folder):
        if self.n_rows > 2000:
            X, signs = real_data.generated_corpus(self.n_rows, SEED)
            return X, (signs > 0) * 1
        X, truth = _stories(folder)
        rows = np.random.default_rng(SEED).permutation(np.flatnonzero(truth < self.n_classes))[: self.n_rows]
        return X[rows], truth[rows]


@functools.cache
def _stories(folder):
    """Reuters' stories with one topic, as tf-idf. The commonest topic is class 0."""
    stories = [each for each in real_data.documents(folder, "reuters21578") if len(each["labels"]) == 1]
    topics = real_data.first_labels(stories)
    return real_data.tfidf(stories), np.argsort(np.argsort(-np.bincount(topics)))[topics]


SMALL = [Input(200), Input(200, n_classes=10), Input(200, "sparse"), Input(200, "sparse", 10)]
MEDIUM = [Input(2000, kind) for kind in ("dense", "float32", "unscaled", "sparse")]
MEDIUM += [Input(2000, kind, 10) for kind in ("dense", "sparse")]
LARGE = [Input(50_000), Input(50_000, n_classes=10), Input(80_000, "sparse")]
