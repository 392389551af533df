"""From cells to typed columns. What one column shows of a file's conventions settles the others'."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..formulations.arguments import Array
from .source import Reading, Source
from .spellings import DATE_ORDERS, DECIMAL_MARKS, MISSING, as_dates, as_numbers

_CODE = re.compile(r"^0\d+$", re.MULTILINE)
_PLAIN_NUMBER = r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+(?:[eE][+-]?\d+)?|[eE][+-]\d+)?)"  # 12E3 may be a code
_MOSTLY = 0.9
_CELLS_SAMPLED = 50


@dataclass(frozen=True)
class _Kind:
    name: str
    option: str
    conventions: tuple[str, str]
    read: Callable[[Sequence[str]], Array]
    types: tuple[type, ...]
    dtype: str


_NUMBER = _Kind("number", "decimal", DECIMAL_MARKS, as_numbers, (int, float), "float64")
_DATE = _Kind("date", "dates", DATE_ORDERS, as_dates, (datetime.date,), "datetime64[us]")


@dataclass(frozen=True, eq=False)
class _Spelled:
    """Both readings of each cell, and the rows whose text has none. A cell with a type has the same two."""

    kind: _Kind
    readings: Array
    unread: Array

    @cached_property
    def shown(self) -> set[str]:
        """The conventions that some text can only be read by."""
        is_read = ~np.isnan(self.readings)
        alone: Any = (is_read & ~is_read[:, ::-1]).any(axis=0)
        return {
            convention for convention, is_shown in zip(self.kind.conventions, alone, strict=True) if is_shown
        }

    def in_doubt(self) -> Array:
        """The rows with two values, unless these differ by a factor that is common to the column."""
        (one, other), is_unread = self.readings.T, np.isnan(self.readings)
        differs = ~is_unread.any(axis=1) & (one != other)
        is_scaled = self.kind is _NUMBER and (differs | (one == 0) | is_unread.all(axis=1)).all()
        return np.flatnonzero(differs & (not is_scaled))

    def values(self, convention: str) -> Array:
        chosen, other = (
            self.readings if convention == self.kind.conventions[0] else self.readings[:, ::-1]
        ).T
        return np.where(np.isnan(chosen), other, chosen)


def type_columns(source: Source, names: list[str], reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    """The columns ``names`` with numbers and dates converted, and notes on the cells that could not be."""
    columns: dict[str, Any] = {name: source.cells[name] for name in names}
    spelled = {name: found for name, column in columns.items() if (found := _spelled(column))}
    in_file = set().union(*(each.shown for each in spelled.values()))
    if "." not in in_file and ("," in in_file or source.separator == ";"):
        source.decimal = reading.decimal or ","
    notes = []
    for name, column in columns.items():
        if (found := spelled.get(name)) is None:
            columns[name] = without_blanks(column)
            continue
        columns[name] = found.values(
            getattr(reading, found.kind.option) or _convention(found, in_file, source, name)
        )
        if len(found.unread):
            notes.append(
                f"Column {name!r}: {len(found.unread):,} of its cells, such as {_cited(source, name, found.unread)}, "
                f"hold no {found.kind.name} and count as missing"
            )
    return pd.DataFrame(columns, source.cells.index), notes


def without_blanks(column: pd.Series) -> pd.Series:
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    is_blank = np.array([isinstance(cell, str) and not cell.strip() for cell in column.tolist()], dtype=bool)
    return column.astype(object).where(~is_blank, None)


def plain_numbers(column: pd.Series) -> pd.Series | None:
    """A column of text as numbers, if that loses nothing: no leading zero, unit, marker, or 1.1 beside 1.10."""
    texts = column.astype("string[pyarrow]")
    if not texts.dropna().str.fullmatch(_PLAIN_NUMBER).all():
        return None
    numbers = texts.astype("Float64" if texts.str.contains("[.eE]").any() else "Int64")
    return numbers if numbers.nunique() == texts.nunique() else None


def _spelled(column: pd.Series) -> _Spelled | None:
    """None unless nearly all cells hold numbers, or dates. Leading zeros make a code."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return None
    cells = column.to_numpy(object)
    is_text = np.array([isinstance(cell, str) for cell in cells], dtype=bool)
    typed, rows = np.flatnonzero(~is_text & pd.notna(cells)), np.flatnonzero(is_text)
    texts = np.array(list(map(str.strip, cells[rows])), dtype=object)
    is_filled = np.array([text[-1:].isdigit() or not MISSING.fullmatch(text) for text in texts], dtype=bool)
    rows, texts = rows[is_filled], texts[is_filled].tolist()
    n_filled = len(typed) + len(rows)
    most_unread = max((1 - _MOSTLY) * n_filled, n_filled > 3)
    for kind in (_NUMBER, _DATE) if n_filled else ():
        if not all(isinstance(cell, kind.types) for cell in cells[typed]):
            continue
        if (
            not len(typed)
            and np.isnan(kind.read(texts[:: len(texts) // _CELLS_SAMPLED + 1])).all(axis=1).mean() > 0.5
        ):
            continue
        readings = np.full((len(cells), 2), None).astype(kind.dtype)
        readings[rows], readings[typed] = kind.read(texts), cells[typed, None]
        unread = rows[np.isnan(readings[rows]).all(axis=1)]
        if len(unread) <= most_unread and not _CODE.search("\n".join(texts)):
            return _Spelled(kind, readings, unread)
    return None


def _convention(column: _Spelled, in_file: set[str], source: Source, name: str) -> str:
    """The column's own evidence decides, then the file's. Without any, only a safe custom does."""
    kind, (usual, other) = column.kind, column.kind.conventions
    for shown in (column.shown, in_file & {usual, other}):
        if len(shown) == 1:
            return min(shown)
    if len(doubtful := column.in_doubt()) == 0:
        return other if kind is _NUMBER and source.separator == ";" else usual
    text = source.cells[name].iloc[doubtful[0]]
    is_point = source.separator == "," or (source.separator != ";" and "," not in text)
    if not column.shown and (is_point if kind is _NUMBER else text.count(".") == 2):
        return usual
    first, second = (
        format(each, "g" if kind is _NUMBER else "%d %B %Y") for each in column.readings[doubtful[0]].tolist()
    )
    raise ValueError(
        f"{_cited(source, name, doubtful)} of column {name!r} can be {first} or {second}. "
        f"Pass --{kind.option} {usual!r} or --{kind.option} {other!r}."
    )


def _cited(source: Source, name: str, rows: Array) -> str:
    return f"{source.cells[name].iloc[rows[0]][:40]!r} in {source.unit} {source.cells.index[rows[0]]}"
