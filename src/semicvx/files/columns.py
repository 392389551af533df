"""From cells to typed columns. What one column shows of a file's conventions settles the others'."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .source import Reading, Source
from .spellings import MISSING, as_dates, as_numbers

_TEXT = "string[pyarrow]"
_PLAIN_NUMBER = r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d+)?)"
_MOSTLY = 0.9
_CELLS_SAMPLED = 300
_LONGEST_VALUE = 40


@dataclass(frozen=True)
class _Kind:
    name: str
    option: str
    read: Callable[[pd.Series], dict[str, pd.Series]]
    types: tuple[type, ...]
    convert: Callable[[pd.Series], pd.Series]


_NUMBER = _Kind("number", "decimal", as_numbers, (int, float), pd.to_numeric)
_DATE = _Kind("date", "dates", as_dates, (datetime.date,), pd.to_datetime)


@dataclass(frozen=True, eq=False)
class _Spelled:
    """A column's distinct texts with their two readings, and the cells that the file itself gave a type."""

    kind: _Kind
    texts: pd.Series
    readings: dict[str, pd.Series]
    typed: pd.Series

    def shown(self) -> set[str]:
        """The conventions that some text can only be read by."""
        is_read = pd.DataFrame(self.readings).notna()
        return set(is_read.columns[is_read[is_read.sum(axis=1) == 1].any()])

    def in_doubt(self) -> pd.Series:
        """The texts with two values, unless these differ by a factor that is common to the column."""
        one, other = self.readings.values()
        differs = one.notna() & other.notna() & (one != other)
        if self.kind is _NUMBER and self.typed.empty and (differs | (one == 0) | one.isna()).all():
            differs[:] = False
        return self.texts[self.texts.isin(one.index[differs])]

    def values(self, convention: str) -> pd.Series:
        either = self.readings[convention]
        for reading in self.readings.values():
            either = either.fillna(reading)
        values = pd.Series(either.reindex(self.texts).to_numpy(), self.texts.index)
        return values if self.typed.empty else pd.concat([values, self.kind.convert(self.typed)])


def type_columns(source: Source, names: list[str], reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    """The columns ``names`` with numbers and dates converted, and notes on the cells that could not be."""
    columns = {name: source.cells[name] for name in names}
    spelled = {name: found for name, column in columns.items() if (found := _spelled(column))}
    notes = []
    for kind in (_NUMBER, _DATE):
        alike = {name: each for name, each in spelled.items() if each.kind is kind}
        shown = {name: each.shown() for name, each in alike.items()}
        in_file = set().union(*shown.values())
        if kind is _NUMBER and (in_file == {","} or (source.separator == ";" and not in_file)):
            source.decimal = reading.decimal or ","
        for name, each in alike.items():
            asked = getattr(reading, kind.option)
            convention = _convention(each, [{asked} if asked else set(), shown[name], in_file], source, name)
            columns[name] = values = each.values(convention).reindex(source.cells.index)
            if not (unread := each.texts[values[each.texts.index].isna()]).empty:
                notes.append(
                    f"Column {name!r}: {len(unread):,} of its cells, such as {unread.iloc[0][:40]!r} in "
                    f"{source.unit} {unread.index[0]}, hold no {kind.name} and count as missing"
                )
    for name in columns.keys() - spelled.keys():
        columns[name] = without_blanks(columns[name])
    return pd.DataFrame(columns, source.cells.index), notes


def without_blanks(column: pd.Series) -> pd.Series:
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    is_blank = np.array([isinstance(cell, str) and not cell.strip() for cell in column], dtype=bool)
    return column.astype(object).where(~is_blank, None)


def plain_numbers(column: pd.Series) -> pd.Series | None:
    """A column of text as numbers, if that loses nothing: no leading zero, unit or marker."""
    texts = column.astype(_TEXT)
    if not texts.dropna().str.fullmatch(_PLAIN_NUMBER).all():
        return None
    return texts.astype("Float64" if texts.str.contains("[.eE]").any() else "Int64")


def _spelled(column: pd.Series) -> _Spelled | None:
    """None unless nearly all cells hold numbers, or dates, and some hold text."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return None
    is_text = np.array([isinstance(cell, str) for cell in column], dtype=bool)
    texts, typed = column[is_text].astype(_TEXT).str.strip(), column[~is_text].dropna()
    texts = texts[~texts.str.fullmatch(MISSING, case=False)]
    sample = texts.iloc[:: len(texts) // _CELLS_SAMPLED + 1]
    if not is_text.any() or texts.str.fullmatch(r"0\d+").any():  # leading zeros make a code
        return None
    for kind in (_NUMBER, _DATE):
        if not all(isinstance(cell, kind.types) for cell in typed):
            continue
        least = _MOSTLY * (len(texts) + len(typed)) - len(typed) - (len(texts) + len(typed) > 3)
        if sample.size and _share_read(kind, sample) * len(texts) < max(least, typed.empty):
            continue
        distinct = pd.Series(texts.unique(), texts.unique(), dtype=_TEXT)
        return _Spelled(kind, texts, kind.read(distinct), typed) if len(texts) + len(typed) else None
    return None


def _share_read(kind: _Kind, texts: pd.Series) -> float:
    candidates = texts[(texts.str.len() <= _LONGEST_VALUE) & texts.str.contains(r"\d")]
    if candidates.empty:
        return 0.0
    return pd.DataFrame(kind.read(candidates)).notna().any(axis=1).sum() / len(texts)


def _convention(column: _Spelled, evidence: list[set[str]], source: Source, name: str) -> str:
    """The first piece of evidence that shows one convention decides. Without any, only a safe custom does."""
    doubtful, (usual, other) = column.in_doubt(), column.readings
    if doubtful.empty and len(evidence[0]) != 1 and not evidence[2]:
        return "," if column.kind is _NUMBER and source.separator == ";" else usual
    for shown in evidence:
        if len(shown) == 1:
            return min(shown)
    if doubtful.empty:
        return usual
    text = doubtful.iloc[0]
    if not evidence[1]:
        is_point = source.separator == "," or (source.separator != ";" and "," not in text)
        if is_point if column.kind is _NUMBER else text.count(".") == 2:
            return usual
    values = [
        f"{value:g}" if column.kind is _NUMBER else f"{value:%d %B %Y}" for value in _both(column, text)
    ]
    option = f"--{column.kind.option}"
    raise ValueError(
        f"{text!r} in {source.unit} {doubtful.index[0]} of column {name!r} can be {values[0]} or {values[1]}. "
        f"Pass {option} {usual} or {option} {other}"
    )


def _both(column: _Spelled, text: str) -> list:
    return [reading[text] for reading in column.readings.values()]
