"""Numbers and dates as people write them. Each reader gives both readings of a spelling that has two."""

import re
import warnings

import numpy as np
import pandas as pd

MISSING = (
    r"(?:|n\.?/?a\.?|#n/a|<na>|na[nt]|null|none|nil|missing|unknown|\\n|[+-]?inf(?:inity)?|#[a-z/0]+[!?]"
    "|[-?.\u2013\u2014]+)"
)
_UNIT = r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b"
_CLOCK = r"(?:[ T,]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:\d{4}|\d\d)"
_NAMED_MONTH = rf"\d\d?[- ]{_MONTH}[-, ]+{_YEAR}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
_ORDERED_DATE = rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NAMED_MONTH}){_CLOCK}"
_DAY_AND_MONTH = rf"(\d\d?)[-/.](\d\d?)[-/.]({_YEAR})({_CLOCK})"


def as_numbers(texts: pd.Series) -> dict[str, pd.Series]:
    """The values with a decimal point and with a decimal comma, NaN where a text cannot be read so."""
    texts = (
        texts.str.normalize("NFKC").str.replace(_UNIT, "", regex=True).str.strip().str.replace("\u2212", "-")
    )
    texts = texts.str.replace(r"^(?:\((.*)\)|(.*\d)-)$", r"-\1\2", regex=True)  # accountants' negatives
    texts = texts.str.replace("[ '\u2019](\\d\\d\\d)", r"_\1", regex=True)
    readings = {}
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?:[{other}_]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
        pattern = rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
        fitting = texts.where(texts.str.fullmatch(f"(?:{pattern})"))
        digits = fitting.str.replace(f"[{other}_]", "", regex=True).str.replace(mark, ".")
        readings[mark] = pd.Series(digits.to_numpy(object, na_value=np.nan).astype(float), texts.index)
    return readings


def as_dates(texts: pd.Series) -> dict[str, pd.Series]:
    """The moments with the day first and with the month first, NaT where a text cannot be read so."""
    ordered = _moments(texts.where(texts.str.fullmatch(_ORDERED_DATE, case=False)))
    parts = texts.str.extract(f"^{_DAY_AND_MONTH}$", flags=re.IGNORECASE)
    year = (
        parts[2]
        .str.replace(r"^([0-6]\d)$", r"20\1", regex=True)
        .str.replace(r"^(\d\d)$", r"19\1", regex=True)
    )
    readings = {}
    for order, (day, month) in {"dmy": (0, 1), "mdy": (1, 0)}.items():
        spelled = year + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2) + parts[3]
        readings[order] = ordered.fillna(_moments(spelled.where(parts[month].fillna("0").astype(int) <= 12)))
    return readings


def _moments(texts: pd.Series) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(texts.astype(object), format="mixed", errors="coerce", utc=True)
    return moments.dt.tz_localize(None).astype("datetime64[us]")
