import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semicvx.formulations import read_labels


def read(y, **options):
    labels = read_labels(y, **options)
    return labels.classes.tolist(), labels.codes.tolist()


@pytest.mark.parametrize(
    ("y", "classes", "kind"),
    [
        ([3, None, 5], [3, 5], "i"),
        ([3, np.nan, 5], [3, 5], "i"),
        ((3, pd.NA, 5), [3, 5], "i"),
        (np.array([3, np.nan, 5]), [3, 5], "f"),
        (np.ma.array([3, 4, 5], mask=[0, 1, 0]), [3, 5], "i"),
        ([-1, None, 1], [-1, 1], "i"),
        ([-1, None, 0], [-1, 0], "i"),
        ([False, None, True], [False, True], "b"),
        (["a", np.nan, "b"], ["a", "b"], "O"),
        (["NA", None, "None"], ["NA", "None"], "O"),
        (pd.Series([3, None, 2**60 + 1], dtype="Int64"), [3, 2**60 + 1], "i"),
        (pd.array([3, None, 5], dtype="Int64"), [3, 5], "i"),
        (pd.Series([False, None, True], dtype="boolean"), [False, True], "b"),
        (pd.Series(["a", None, "b"], dtype="string"), ["a", "b"], "O"),
        (pd.Series(["a", None, "b"], dtype="category", index=[7, 3, 5]), ["a", "b"], "O"),
        (pd.Categorical([3, None, 5], categories=[9, 5, 3]), [3, 5], "i"),
        (pl.Series([3, None, 5]), [3, 5], "i"),
        (pl.Series(["a", None, "b"], dtype=pl.Categorical), ["a", "b"], "O"),
        (pa.array([3, None, 5]), [3, 5], "i"),
        (pa.chunked_array([["a", None], ["b"]]), ["a", "b"], "O"),
    ],
)
def test_missing_means_unlabeled_and_the_type_is_kept(y, classes, kind):
    assert read(y) == (classes, [0, -1, 1])
    assert read_labels(y).classes.dtype.kind == kind


def test_minus_one_and_one_are_two_classes():
    assert read([-1, 1, -1, 1]) == ([-1, 1], [0, 1, 0, 1])


@pytest.mark.parametrize("y", [[-1, 0, 1, 0], np.array([-1.0, 0, 0]), [-1, 1, 2]])
def test_minus_one_among_other_numbers_names_three_readings(y):
    with pytest.raises(ValueError, match=r"unlabeled=-1.*unlabeled=0.*unlabeled=np.nan"):
        read(y)


def test_each_declaration_gives_its_own_reading():
    assert read([-1, 0, 1, 0], unlabeled=-1) == ([0, 1], [-1, 0, 1, 0])
    assert read([-1, 0, 1, 0], unlabeled=0) == ([-1, 1], [0, -1, 1, -1])
    assert read([-1, 0, 1, 0], unlabeled=np.nan) == ([-1, 0, 1], [0, 1, 2, 1])


@pytest.mark.parametrize("marker", ["", " ", "nan", "?", "-1", -1, 0])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_marker_among_names_is_an_error_until_declared(marker, container):
    y = container(["cat", "dog", marker, marker])
    with pytest.raises(ValueError, match="unlabeled="):
        read(y)
    assert read(y, unlabeled=marker) == (["cat", "dog"], [0, 1, -1, -1])


@pytest.mark.parametrize("marker", [-1, np.nan])
def test_a_marker_that_numpy_turned_into_text_is_no_class_by_default(marker):
    y = np.array(["cat", "dog", marker])
    with pytest.raises(ValueError, match="looks like a marker"):
        read(y)
    assert read(y, unlabeled=-1 if marker == -1 else "nan") == (["cat", "dog"], [0, 1, -1])


def test_each_of_several_markers_must_be_declared():
    with pytest.raises(ValueError, match="''"):
        read(["a", "b", "?", ""], unlabeled="?")
    assert read(["a", "b", "?", ""], unlabeled=["?", ""]) == (["a", "b"], [0, 1, -1, -1])
    assert read(["a", "?"], unlabeled=np.nan) == (["?", "a"], [1, 0])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.5], "continuous"),
        ([0, np.inf], "infinity"),
        (np.eye(2), "1d array"),
        ([[0], [0, 1]], "one label per row"),
        (None, "y is None"),
    ],
)
def test_what_is_not_a_column_of_classes_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read(y)


@given(
    st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=12), st.sampled_from([1, 10_000])
)
def test_reading_loses_nothing_at_any_size(y, repeats):
    labels = read_labels(y * repeats)
    assert np.append(labels.classes, None)[labels.codes].tolist() == y * repeats
