"""The one reader of partly labeled targets.

A row is unlabeled when its label is missing (None, NaN, pd.NA, null). Any other marker is declared with
``unlabeled=``. Where a value could be a class or a marker, the reader asks instead of guessing.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from .arguments import Array

# What a missing label turns into when it passes through text.
_MARKER_LIKE_NAMES = frozenset({"", "nan", "<na>", "?", "-1", "-1.0"})


class NoUnlabeledRowsWarning(UserWarning):
    """Every row has a label, so a semi-supervised method gives the supervised fit."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The sorted ``classes``, and for each row its position in them (``codes``), or -1 if unlabeled."""

    classes: Array
    codes: Array

    @cached_property
    def labeled(self) -> Array:
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def unlabeled(self) -> Array:
        return np.flatnonzero(self.codes < 0)

    @cached_property
    def signs(self) -> Array:
        """+1 for the later of two classes, -1 for the earlier one, 0 for unlabeled rows."""
        if len(self.classes) != 2:
            raise ValueError(
                f"y has {len(self.classes)} classes ({self._listed()}) and this program takes two. "
                "Use an estimator such as TSVM, which solves one program per class."
            )
        return np.array([-1.0, 1.0, 0.0])[self.codes]

    def against_rest(self, code: int) -> "Labels":
        """The two-class labels of ``classes[code]`` against all others."""
        return Labels(np.array([-1, 1]), np.where(self.codes < 0, -1, self.codes == code))

    def only_labeled(self) -> "Labels":
        return Labels(self.classes, self.codes[self.labeled])

    def require_trainable(self, n_rows: int) -> None:
        """Refuse labels that no classifier can be fitted to."""
        if len(self.codes) != n_rows:
            raise ValueError(
                f"X has {n_rows} rows and y has {len(self.codes)} entries. "
                "Give one entry per row, with None or NaN for an unlabeled row."
            )
        if len(self.classes) == 0:
            raise ValueError("y has no labeled row. Label at least one row of each class.")
        if len(self.classes) == 1:
            raise ValueError(
                f"All labeled rows of y are in one class, {self._listed()}. Label a row of another class, "
                "or use a one-class method (OneClassIB) to learn from this class alone."
            )

    def warn_if_all_labeled(self) -> None:
        if self.unlabeled.size == 0:
            warnings.warn(
                f"y has no unlabeled row, so this is the supervised fit. Its classes are {self._listed()}; "
                "if one of them marks unlabeled rows, declare it with unlabeled=.",
                NoUnlabeledRowsWarning,
                stacklevel=4,
            )

    def _listed(self, most: int = 20) -> str:
        return ", ".join(map(repr, self.classes[:most].tolist())) + (", ..." * (len(self.classes) > most))


def read_labels(y: Any, unlabeled: Any = None, *, known_classes: Array | None = None) -> Labels:
    """Split ``y`` into classes and unlabeled rows.

    Parameters
    ----------
    y
        A list, an array, or a pandas, polars or Arrow column.
    unlabeled
        A further marker of unlabeled rows, or a list of them. ``np.nan`` declares that every value that is
        not missing is a class.
    known_classes
        Values that were read as classes before, and need no declaration now.

    Examples
    --------
    >>> labels = read_labels(["dog", None, "cat"])
    >>> labels.classes.tolist(), labels.codes.tolist()
    (['cat', 'dog'], [1, -1, 0])
    """
    if isinstance(y, Labels):
        return y
    markers = [] if unlabeled is None else np.asarray(unlabeled, dtype=object).ravel().tolist()
    values = _as_column(y)
    missing = pd.isna(values)
    try:
        positions, distinct = pd.factorize(values[~missing])
    except TypeError as error:
        raise ValueError("y must hold one label per row, not lists or sets of labels.") from error
    # NumPy writes the marker -1 as "-1" in an array of names.
    spellings = {*markers, *map(str, markers)} - ({"nan"} if _declares_all(markers) else set())
    is_class = np.array([value not in spellings for value in distinct.tolist()], dtype=bool)
    classes = _typed(distinct[is_class])
    if not _declares_all(markers):
        doubtful = set(classes.tolist()) - set([] if known_classes is None else known_classes.tolist())
        _refuse_marker_like_names(doubtful)
        if -1 in doubtful and not markers and not missing.any():
            _refuse_ambiguous_minus_one(classes)

    order = np.argsort(classes)
    code_of = np.full(len(distinct), -1)
    code_of[np.flatnonzero(is_class)[order]] = np.arange(len(classes))
    codes = np.full(len(values), -1)
    codes[~missing] = code_of[positions]
    return Labels(classes[order], codes)


def _declares_all(markers: list[Any]) -> bool:
    return any(pd.isna(marker) for marker in markers)


def _as_column(y: Any) -> Array:
    """Objects wherever NumPy would turn a missing value into "nan", or integers into floats."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()
    elif hasattr(y, "to_pylist"):  # Arrow
        y = y.to_pylist()
    elif pd.api.types.is_extension_array_dtype(getattr(y, "dtype", np.dtype(object))):
        y = list(y)
    elif hasattr(y, "is_null"):  # polars
        y = y.to_list()
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        return column_or_1d(values, warn=True)
    if values.ndim != 1:
        raise ValueError(f"y should be a 1d array with one label per row, got shape {values.shape}.")
    return values


def _typed(classes: Array) -> Array:
    """Distinct labels in their own type: integers stay integers once the missing values are gone."""
    if classes.dtype == object:
        is_name = [isinstance(value, str) for value in classes]
        if any(is_name) and not all(is_name):
            other = classes[is_name.index(False)]
            raise ValueError(
                f"y mixes class names with the value {other!r}. If it marks unlabeled rows, pass "
                f"unlabeled={other!r}; if it is a class, write it as a name."
            )
        if not any(is_name):
            classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity. Mark unlabeled rows with NaN or None.")
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported in y. Give class names or whole numbers.")
    if classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise ValueError("Unknown label type: y holds continuous values. Give class names or whole numbers.")
    return classes


def _refuse_marker_like_names(classes: set[Any]) -> None:
    for name in sorted(value for value in classes if isinstance(value, str)):
        if name.strip().lower() in _MARKER_LIKE_NAMES:
            raise ValueError(
                f"y holds {name!r}, which looks like a marker of unlabeled rows. If it is one, pass "
                f"unlabeled={name!r}; if it is a class, pass unlabeled=np.nan."
            )


def _refuse_ambiguous_minus_one(classes: Array) -> None:
    if set(classes.tolist()) != {-1, 1}:
        raise ValueError(
            f"y holds {sorted(classes.tolist())[:20]} and nothing is missing, so its meaning is unclear. "
            "Pass unlabeled=-1 if -1 marks unlabeled rows (scikit-learn), unlabeled=0 if 0 does (SVMlight), "
            "or unlabeled=np.nan if all values are classes."
        )
