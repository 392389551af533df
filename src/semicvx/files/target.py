"""The column of labels."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..formulations import Labels, read_labels
from ..formulations.arguments import Array
from ..preparation import plain
from .layout import listed

_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)([.,]\d+)?(e[+-]?\d+)?")
_MISSING_ELSEWHERE = {"na", "n/a", "#n/a", "null", "none", "-", "\\n"}
_MANY_VALUES = 20


@dataclass(frozen=True, eq=False)
class Target:
    """``spellings`` has each class of the ``labels`` as the file most often writes it."""

    name: str
    labels: Labels
    spellings: dict[Any, Any]


def class_named(name: str, labels: Labels) -> Any:
    for label in labels.classes.tolist():
        if _key(label) == _key(name):
            return label
    raise ValueError(f"{name!r} is not one of the classes, {listed(labels.classes.tolist())}.")


def read_target(cells: pd.Series, unlabeled: tuple[str, ...]) -> Target:
    """Cells that differ in case, spacing, a full stop or a whole number's spelling are one class."""
    positions, distinct = pd.factorize(cells.astype(object))
    keys = [_key(cell) for cell in distinct]
    markers = {"", *map(_key, unlabeled)}
    counts: dict[Any, Counter] = {}
    for key, cell, count in zip(keys, distinct, np.bincount(positions + 1)[1:], strict=True):
        if key not in markers:
            counts.setdefault(key, Counter())[cell.strip() if isinstance(cell, str) else cell] += count
    spellings = {key: count.most_common(1)[0][0] for key, count in counts.items()}
    if sum(isinstance(key, str) and bool(_NUMBER.fullmatch(key)) for key in spellings) > _MANY_VALUES:
        raise ValueError(
            f"Column {cells.name!r} holds measurements, such as {listed(spellings, 3)}, not classes."
        )
    if len(spellings) > max(_MANY_VALUES, len(cells) / 2):
        raise ValueError(
            f"Column {cells.name!r} has {len(spellings):,} values in {len(cells):,} rows, so not classes."
        )
    are_whole = all(isinstance(key, int) for key in spellings)
    labels = {key: key if are_whole else str(spelling) for key, spelling in spellings.items()}
    y = np.array([*map(labels.get, keys), None], dtype=object)[positions]
    read = read_labels(y, np.nan if unlabeled else None)
    if not unlabeled:
        _refuse_foreign_markers(y, spellings, cells.name)
    read.require_trainable(len(y))
    return Target(
        cells.name, read, {labels[key]: spellings[key] for key in sorted(labels, key=labels.__getitem__)}
    )


def _key(cell: Any) -> Any:
    text = plain(cell).replace("\u2212", "-")
    if not _NUMBER.fullmatch(text):
        return re.sub(r"(?<=\w\w)\.$", "", text)
    if text.lstrip("+-").isdigit():
        return int(text)
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else text.replace(",", ".")  # as codes, 1.1 and 1.10 differ


def _refuse_foreign_markers(y: Array, spellings: dict[Any, Any], name: Any) -> None:
    """Beside empty cells, NA is a class. Without any, it may be how R or a database wrote them."""
    if not pd.isna(y).any() and (found := sorted(spellings.keys() & _MISSING_ELSEWHERE)):
        raise ValueError(
            f"Column {name!r} has no empty cell, but holds {spellings[found[0]]!r}. If that marks unlabeled rows, "
            f"pass unlabeled={spellings[found[0]]!r}; if it is a class, pass unlabeled=np.nan."
        )
