"""The inputs of everything.py: generated tables and two real sparse sets."""

import functools
from dataclasses import dataclass

import numpy as np
import real_data
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.preprocessing import normalize, scale

from semicvx import hide_labels

SEED = 7
N_FEATURES = 40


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
        shape = {"n_informative": 12, "n_redundant": 12, "n_clusters_per_class": 1, "class_sep": 1.5}
        X, truth = make_classification(
            self.n_rows, N_FEATURES, n_classes=self.n_classes, random_state=SEED, **shape
        )
        X = scale(X) * (np.geomspace(0.01, 1000, N_FEATURES) if self.kind == "unscaled" else 1)
        return X.astype(np.float32 if self.kind == "float32" else np.float64, order="C"), truth

    def _sparse(self, folder):
        X, truth = _abstracts(folder) if self.n_rows <= 2000 else real_data.table(folder, "sslbook_secstr")
        rows = np.random.default_rng(SEED).permutation(np.flatnonzero(truth < self.n_classes))[: self.n_rows]
        return normalize(X[rows]), truth[rows].astype(int)


@functools.cache
def _abstracts(folder):
    """Ohsumed's words, for the abstracts with one category. The commonest category is class 0."""
    file = np.load(folder / "ohsumed_bow.npz")
    X = sp.csr_matrix((file["data"].astype(float), file["indices"], file["indptr"]), file["shape"])
    single = file["Y"].sum(axis=1) == 1
    categories = file["Y"][single]
    return X[single], np.argsort(np.argsort(-categories.sum(axis=0, dtype=int)))[categories.argmax(axis=1)]


SMALL = [Input(200), Input(200, n_classes=10), Input(200, "sparse")]
MEDIUM = [Input(2000, kind) for kind in ("dense", "float32", "unscaled", "sparse")]
MEDIUM += [Input(2000, kind, 10) for kind in ("dense", "sparse")]
LARGE = [Input(50_000), Input(50_000, n_classes=10), Input(80_000, "sparse")]
