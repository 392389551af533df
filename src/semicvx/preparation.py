"""From a table of numbers, categories, dates and text to one well-scaled matrix."""

import re
import unicodedata
from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from .formulations.arguments import Array

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]{{2,}}"
_WORD_BREAK = rf"\s+|[{_IDEOGRAPHS}]"
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")  # leading zeros make a code
_KEY_NAME = re.compile(r"((^|[\W_])(?i:id|key|uuid)|[a-z](Id|ID))$")
_SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no\.?|nr\.?|number|index|row|#)$")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")
_NEARLY_ALL = 0.9
_FEW_CATEGORIES = 30
_MOST_CATEGORIES = 100
_ROWS_SAMPLED = 1000
_LONG_TAIL = 2.0  # standard deviation over interquartile range, which is 0.74 for a normal distribution
_MOST_DEVIATIONS = 6.0
_CYCLE_WEIGHT = 0.3
# A text spreads its unit length over thousands of directions, so a few columns of equal length drown it.
_VARIANCE_BESIDE_TEXT = 0.25


class TablePreparation(TransformerMixin, BaseEstimator):
    """Turn a pandas or polars DataFrame with mixed columns and missing values into one matrix.

    Numbers and dates are standardized, categories are one-hot encoded, and text becomes tf-idf of unit
    length. Identifiers and constant columns are left out. The matrix is sparse if there is text, and the other
    columns are then shrunk together so that they do not drown it. Labels are not used.

    Attributes
    ----------
    columns_
        For each column's name, a few words on how it was read.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 2, 3], "age": [31, None, 58], "plan": ["free", "Paid", "paid "]})
    >>> TablePreparation().fit(table).columns_
    {'id': 'left out: an identifier', 'age': 'number, 1 missing', 'plan': 'category, 2 values'}
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide how to read each column, and learn its scale."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform` in one pass over the text."""
        table = _as_pandas(X)
        self.n_features_in_, self.feature_names_in_ = table.shape[1], table.columns.to_numpy(dtype=object)
        self._kinds = {name: _kind(str(name), table[name]) for name in table}
        self._texts, texts = {}, []
        for name in self._named("text"):
            vectorizer = TfidfVectorizer(
                preprocessor=_folded, token_pattern=_WORD, sublinear_tf=True, min_df=2
            )
            try:
                texts.append(vectorizer.fit_transform(_as_text(table[name])))
                self._texts[name] = vectorizer
            except ValueError:
                self._kinds[name] = "left out: no word occurs twice"
        self.columns_ = {name: self._described(name, table[name]) for name in table}
        if not self._named("number", "date", "category", "text"):
            reasons = "; ".join(f"{name!r} is {how}" for name, how in list(self.columns_.items())[:10])
            raise ValueError(f"The table has no column to learn from. {reasons}")

        self._numbers = _Numbers(self._as_numbers(table)) if self._named("number", "date") else None
        self._categories = None
        if self._named("category"):
            self._categories = OneHotEncoder(
                handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=bool(texts)
            ).fit(self._as_categories(table))
        n_others = len(self._named("number", "date", "category"))
        self._shrinkage = np.sqrt(_VARIANCE_BESIDE_TEXT / max(n_others, 1))
        return self._joined(table, texts)

    def transform(self, X: Any) -> Any:
        """The matrix of new rows. Columns are matched by name, and those left out need not be there."""
        check_is_fitted(self)
        table = _as_pandas(X)
        if absent := [
            name for name in self._named("number", "date", "category", "text") if name not in table
        ]:
            raise ValueError(f"The table lacks the columns {absent}, which it had in fit.")
        return self._joined(
            table, [each.transform(_as_text(table[name])) for name, each in self._texts.items()]
        )

    def _named(self, *kinds: str) -> list[Any]:
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def _described(self, name: Any, column: pd.Series) -> str:
        kind, n_missing = self._kinds[name], int(column.isna().sum())
        if kind.startswith("left out"):
            return kind
        if kind == "category":
            kind += f", {_as_category(column.dropna()).nunique():,} values"
        if kind == "text":
            kind += f", {len(self._texts[name].vocabulary_):,} words"
        return kind + f", {n_missing:,} missing" * (n_missing > 0)

    def _as_numbers(self, table: pd.DataFrame) -> tuple[Array, Array]:
        """The number and date columns as floats, and the weight of each."""
        columns, weights = [], []
        for name in self._named("number", "date"):
            kind = self._kinds[name]
            try:
                parts = [_as_number(table[name])] if kind == "number" else _date_parts(table[name])
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {name!r} is read as a {kind}: {error}") from error
            columns += parts
            weights += [1.0] + [_CYCLE_WEIGHT] * (len(parts) - 1)
        return np.column_stack(columns), np.array(weights)

    def _as_categories(self, table: pd.DataFrame) -> Array:
        return np.column_stack(
            [_as_category(table[name]).to_numpy(object) for name in self._named("category")]
        )

    def _joined(self, table: pd.DataFrame, texts: list[Any]) -> Any:
        others = []
        if self._numbers:
            others.append(self._numbers(self._as_numbers(table)[0]))
        if self._categories:
            others.append(self._categories.transform(self._as_categories(table)))
        if not texts:
            return np.hstack(others)
        blocks = [sp.csr_matrix(block) * self._shrinkage for block in others]
        return sp.hstack(blocks + [text / np.sqrt(len(texts)) for text in texts], format="csr")


class _Numbers:
    """Standardizes columns, with long tails compressed, gaps filled, and a flag for each column with gaps."""

    def __init__(self, weighted: tuple[Array, Array]) -> None:
        values, self._weights = weighted
        self._size = np.maximum(np.nanmax(np.abs(values), axis=0), np.finfo(float).tiny)  # against overflow
        values = values / self._size
        low, self._median, high = np.nanpercentile(values, [25, 50, 75], axis=0)
        self._spread = high - low
        self._is_long = (self._spread > 0) & (np.nanstd(values, axis=0) > _LONG_TAIL * self._spread)
        self._scaler = StandardScaler().fit(compressed := self._compressed(values))
        self._imputer = SimpleImputer(strategy="constant", fill_value=0.0, add_indicator=True).fit(compressed)

    def __call__(self, values: Array) -> Array:
        scaled = self._scaler.transform(self._compressed(values / self._size))
        filled = self._imputer.transform(scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
        return filled * np.r_[self._weights, self._weights[self._imputer.indicator_.features_] ** 2]

    def _compressed(self, values: Array) -> Array:
        centred, long = values - self._median, self._is_long
        centred[:, long] = np.arcsinh(centred[:, long] / self._spread[long])
        return centred


def is_table(X: Any) -> bool:
    """Whether ``X`` is a pandas or polars DataFrame, or an Arrow table."""
    return isinstance(X, pd.DataFrame) or (hasattr(X, "to_pandas") and hasattr(X, "columns"))


def needs_preparation(X: Any) -> bool:
    """Whether ``X`` is a table with anything but measurements: a gap, a name, a date or an identifier."""
    return is_table(X) and not all(
        column.dtype.kind in "biuf"
        and column.notna().all()
        and np.isfinite(column).all()
        and (column.dtype.kind == "b" or _kind(str(name), column) in ("number", "left out: constant"))
        for name, column in _as_pandas(X).items()
    )


def _as_pandas(X: Any) -> pd.DataFrame:
    if not is_table(X):
        raise ValueError(f"TablePreparation takes a pandas or polars DataFrame, got {type(X).__name__}.")
    table = X if isinstance(X, pd.DataFrame) else X.to_pandas()
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise ValueError(f"The table has several columns named {repeated[0]!r}. Rename them.")
    return table


def _kind(name: str, column: pd.Series) -> str:
    """ "number", "date", "category", "text", or "left out" with the reason."""
    present = column.dropna()
    if present.empty:
        return "left out: empty"
    try:
        n_distinct = present.nunique()
    except TypeError:
        return "left out: its cells hold lists or records"
    if n_distinct == 1:
        return "left out: constant" if len(present) == len(column) else "category"
    held = pd.api.types.infer_dtype(present)
    if held in ("integer", "floating", "mixed-integer-float", "decimal", "timedelta", "timedelta64"):
        return _kind_of_numbers(name, _as_number(present), n_distinct)
    if held == "string" and all(map(_NUMBER.fullmatch, present)):
        return _kind_of_numbers(name, _as_number(present), n_distinct)
    if held in ("datetime64", "datetime", "date") or (held == "string" and _are_iso_dates(present)):
        return "date"
    is_unique = n_distinct > _NEARLY_ALL * len(present)
    if held == "boolean" or (n_distinct <= min(_FEW_CATEGORIES, len(present) / 2)):
        return "category"
    if (
        _as_text(present.iloc[:: len(present) // _ROWS_SAMPLED + 1])
        .str.strip()
        .str.contains(_WORD_BREAK)
        .mean()
        > 0.5
    ):
        return "text"
    is_unique = is_unique and _as_category(present).nunique() > _NEARLY_ALL * len(present)
    return "left out: an identifier" if is_unique else "category"


def _kind_of_numbers(name: str, values: Array, n_distinct: int) -> str:
    if np.isnan(values).all():
        return "left out: empty"
    if not (values % 1 == 0).all():
        return "number"
    is_named = _KEY_NAME.search(name)
    counts_rows = n_distinct == len(values) > _FEW_CATEGORIES and np.ptp(values) < len(values) / _NEARLY_ALL
    if counts_rows or (n_distinct > _NEARLY_ALL * len(values) and (is_named or _SERIAL_NAME.search(name))):
        return "left out: an identifier"
    return "category" if is_named else "number"


def _are_iso_dates(present: pd.Series) -> bool:
    if not re.match(r"\d{4}-\d\d-\d\d", present.iloc[0]):
        return False
    return bool(pd.to_datetime(present, format="ISO8601", errors="coerce", utc=True).notna().all())


def _as_number(column: pd.Series) -> Array:
    if pd.api.types.infer_dtype(column).startswith("timedelta"):
        column = pd.to_timedelta(column).dt.total_seconds()
    values = pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values)


def _date_parts(column: pd.Series) -> list[Array]:
    """The time itself, and its place in the year, the week and the day."""
    moments = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
    days = moments.to_numpy("datetime64[s]").astype(float) / 86400
    days[moments.isna()] = np.nan
    turns = [2 * np.pi * (days % period / period) for period in (365.2425, 7, 1)]
    return [days, *(wave(turn) for turn in turns for wave in (np.sin, np.cos))]


def plain(cell: Any) -> str:
    """A name without regard to case, spacing and Unicode's several spellings of one character."""
    return " ".join(_folded(str(cell)).split())


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold()


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "").map(str).astype(object)


def _as_category(column: pd.Series) -> pd.Series:
    """Names without regard to case or outer spaces. 7 and 7.0 are one, since a gap turns integers to floats."""
    codes, distinct = pd.factorize(column)
    names = [plain(int(v) if isinstance(v, float) and v.is_integer() else v) for v in distinct]
    return pd.Series(np.array([*names, ""], dtype=object)[codes], dtype=object)
