"""Numbers and dates as people write them.

Each reader gives a row for each text, with a column for each of two conventions, and NaN or NaT where a
convention cannot read the text.
"""

import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..formulations.arguments import Array

MISSING = re.compile(
    r"|n\.?/?a\.?|#n/a|<na>|na[nt]|null|none|nil|missing|unknown|\\n|[+-]?inf(inity)?|#[a-z/0]+[!?]"
    "|[-?.\u2013\u2014]+",
    re.IGNORECASE,
)
DECIMAL_MARKS, DATE_ORDERS = (".", ","), ("dmy", "mdy")

_LONGEST_VALUE = 60
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_UNIT = re.compile(r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b")
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\((.*)\)|(.*\d)-)$")
_GAP_IN_DIGITS = re.compile("(?<=\\d)[ '\u2019](?=\\d{3})")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    )
    for mark, other in (".,", ",.")
}
_LINES_OF_NUMBERS = {
    mark: re.compile(rf"(?:-?\d++(?:[{mark}]\d++)?{_EXPONENT}\n)*+") for mark in DECIMAL_MARKS
}
_NO_THOUSANDS_MARK = re.compile(r"[.,](?!\d{3}\n)|\b0[.,]|\d{4}[.,]")

_CLOCK = r"(?:[ T,]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:\d{4}|\d\d)"
_NAMED_MONTH = rf"\d\d?[- ]{_MONTH}[-, ]+{_YEAR}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
_ORDERED_DATE = re.compile(rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NAMED_MONTH}){_CLOCK}", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.]({_YEAR})({_CLOCK})", re.IGNORECASE)
_FIRST_TWO_DIGIT_YEAR = 1969  # as in POSIX


def as_numbers(texts: Sequence[str]) -> Array:
    """The values with a decimal point and with a decimal comma."""
    lines = "\n".join([*texts, ""])
    for position, mark in enumerate(DECIMAL_MARKS):  # most columns are plain, and read at once
        is_plain = _LINES_OF_NUMBERS[mark].fullmatch(lines) and lines.count("\n") == len(texts)
        if is_plain and (mark not in lines or _NO_THOUSANDS_MARK.search(lines)):
            values = np.repeat(np.array(lines.replace(",", ".").split(), dtype=float)[:, None], 2, axis=1)
            values[:, 1 - position] *= np.nan if mark in lines else 1
            return values
    return np.array([_as_number(text) for text in texts]).reshape(-1, 2)


def _as_number(text: str) -> list[float]:
    if len(text) > _LONGEST_VALUE:
        return [np.nan, np.nan]
    text = _UNIT.sub("", unicodedata.normalize("NFKC", text)).strip().replace("\u2212", "-")
    text = _GAP_IN_DIGITS.sub(" ", _ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    return [
        float(text.replace(other, "").replace(" ", "").replace(",", "."))
        if _NUMBER[mark].fullmatch(text)
        else np.nan
        for mark, other in (".,", ",.")
    ]


def as_dates(texts: Sequence[str]) -> Array:
    """The moments with the day first and with the month first."""
    ordered = np.array([_year_first(text) for text in texts], dtype=object).reshape(-1, 2)
    if not ordered.any():
        return np.full(ordered.shape, "NaT", "datetime64[us]")
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(ordered.ravel(), format="mixed", errors="coerce", utc=True)
    return moments.tz_localize(None).to_numpy("datetime64[us]").reshape(-1, 2)


def _year_first(text: str) -> list[str]:
    if not (parts := _DAY_AND_MONTH.fullmatch(text)):
        return [text, text] if _ORDERED_DATE.fullmatch(text) else ["", ""]
    first, second, year = map(int, parts.groups()[:3])
    year = year if len(parts[3]) == 4 else _FIRST_TWO_DIGIT_YEAR + (year - _FIRST_TWO_DIGIT_YEAR) % 100
    return [
        f"{year:04}-{month:02}-{day:02}{parts[4]}" if month <= 12 else ""
        for day, month in ((first, second), (second, first))
    ]
