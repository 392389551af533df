import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.preprocessing import scale

from semicvx.preparation import TablePreparation


def mixed(n=200):
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" for i in range(50)])
    return pd.DataFrame(
        {
            "row": np.arange(n),
            "code": [f"{i:05}" for i in rng.permutation(n)],
            "age": np.where(np.arange(n) < 5, np.nan, rng.integers(18, 80, n)),
            "store_id": rng.integers(1, 4, n),
            "plan": rng.choice(["free", "Paid", "paid ", None], n),
            "active": rng.random(n) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "country": "NL",
            "note": [" ".join(rng.choice(words, 8)) for _ in range(n)],
        }
    )


def test_says_how_each_column_was_read():
    kinds = {name: how.split(",")[0] for name, how in TablePreparation().fit(mixed()).columns_.items()}
    assert kinds == {
        "row": "left out: an identifier",
        "code": "left out: an identifier",
        "age": "number",
        "store_id": "category",
        "plan": "category",
        "active": "category",
        "joined": "date",
        "country": "left out: constant",
        "note": "text",
    }


def test_plain_numbers_are_standardized():
    X = np.random.default_rng(0).normal(5, [1, 1e5], (100, 2))
    np.testing.assert_allclose(TablePreparation().fit_transform(pd.DataFrame(X)), scale(X), atol=1e-9)


def test_text_has_unit_length_and_is_not_drowned():
    matrix = TablePreparation().fit_transform(mixed())
    assert sp.issparse(matrix)
    squares = matrix.toarray() ** 2
    np.testing.assert_allclose(squares[:, -50:].sum(axis=1), 1)
    assert 0.05 < squares[:, :-50].sum(axis=1).mean() < 1


def test_polars_and_iso_text_dates_read_like_pandas():
    table = mixed()
    expected = TablePreparation().fit_transform(table).toarray()
    for other in (pl.from_pandas(table), table.astype({"joined": str}), table.convert_dtypes()):
        np.testing.assert_allclose(TablePreparation().fit_transform(other).toarray(), expected)


def test_new_rows_are_matched_by_name_and_stay_finite():
    table = mixed()
    fitted = pickle.loads(pickle.dumps(clone(TablePreparation()).fit(table)))
    expected = TablePreparation().fit_transform(table)[:7].toarray()
    np.testing.assert_allclose(fitted.transform(table.iloc[:7, :1:-1]).toarray(), expected)
    strange = table.head(2).assign(age=[1e300, np.inf], plan="new", note=None, joined=pd.NaT)
    assert np.isfinite(fitted.transform(strange).data).all()
    with pytest.raises(ValueError, match=r"lacks the columns \['age'\]"):
        fitted.transform(table.drop(columns="age"))


def test_one_wild_value_does_not_flatten_its_column():
    values = np.r_[np.random.default_rng(0).normal(size=500), 1e9]
    assert TablePreparation().fit_transform(pd.DataFrame({"x": values}))[:-1].std() > 0.4


def test_a_table_without_a_usable_column_is_refused():
    with pytest.raises(ValueError, match=r"no column to learn from.*'row' is left out"):
        TablePreparation().fit(mixed()[["row", "country"]])
