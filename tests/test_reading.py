"""Files as people save them read like clean ones."""

import csv
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from sample_tables import SAMPLES, given_labels, workbook

from semicvx import TooLargeError


def text(table, **options):
    return table.to_csv(index=False, **options)


def grouped(table, marks):
    def spell(value):
        return "" if np.isnan(value) else f"{value:,}".translate(str.maketrans(",.", marks))

    return table.assign(**{name: table[name].map(spell) for name in table.select_dtypes("number")})


def shouted(table, target):
    spellings = [str, str, str, lambda name: f"{name} ".lower(), lambda name: f" {name}".upper()]
    labels = [
        None if name is None else spellings[row // 3 % 5](name) for row, name in enumerate(table[target])
    ]
    return table.assign(**{target: labels})


WAYS_TO_SAVE = {
    "semicolons and decimal commas.csv": lambda t, _: text(t, sep=";", decimal=","),
    "thousands.csv": lambda t, _: text(grouped(t, ",.")),
    "thousands points.csv": lambda t, _: text(grouped(t, ".,"), sep=";"),
    "thousands spaces.csv": lambda t, _: text(grouped(t, "\u00a0,"), sep=";"),
    "byte-order mark.csv": lambda t, _: text(t).encode("utf-8-sig"),
    "windows.csv": lambda t, _: text(t, lineterminator="\r\n").encode("cp1252"),
    "unicode text.txt": lambda t, _: text(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "tabs.TSV": lambda t, _: text(t, sep="\t"),
    "all quoted.csv": lambda t, _: text(t, quoting=csv.QUOTE_ALL),
    "title.csv": lambda t, target: f"{target}\nExported by:,Sales\n\n" + text(t),
    "separator line.csv": lambda t, _: "sep=;\n" + text(t, sep=";"),
    "empty rows.csv": lambda t, _: text(t[:9]) + "\n,,\n  \n" + text(t[9:], header=False) + ",,\n\n",
    "two files joined.csv": lambda t, _: text(t[:9]) + text(t[9:]),
    "total and source.csv": lambda t, _: text(t) + "Total,17\n\nSource: our records\n",
    "labels in any case.csv": lambda t, target: text(shouted(t, target)),
    "header in capitals.csv": lambda t, _: text(t.rename(columns=lambda name: f"{name.upper()} ")),
    "day first.csv": lambda t, _: text(t, date_format="%d.%m.%Y %H:%M"),
    "month first.csv": lambda t, _: text(t, date_format="%m/%d/%y %I:%M %p"),
    "month names.csv": lambda t, _: text(t, date_format="%d %b %Y %H:%M"),
    "packed.csv.gz": lambda t, _: gzip.compress(text(t).encode()),
    "plain.xlsx": lambda t, _: workbook(t),
    "offset.xlsx": lambda t, _: workbook(t, startrow=3, startcol=2),
    "typed.parquet": lambda t, _: t.to_parquet(),
}


@pytest.mark.parametrize("target", SAMPLES)
@pytest.mark.parametrize("name", WAYS_TO_SAVE)
def test_a_saved_table_reads_as_it_was_made(name, target, read):
    table, _ = SAMPLES[target]()
    dataset = read(WAYS_TO_SAVE[name](table, target), name, target)
    assert list(map(str, given_labels(dataset))) == list(map(str, table[target]))
    assert dataset.target.labels.codes.min() == -1
    columns = dataset.X.dropna(axis=1, how="all")
    for (_, found), (_, made) in zip(columns.items(), table.drop(columns=target).items(), strict=True):
        pd.testing.assert_series_equal(found.astype(made.dtype), made, check_index=False, check_names=False)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "(3.5)", "7-", "\u22122", "n/a", "#DIV/0!"], [1200.5, -3.5, -7, -2, np.nan, np.nan]),
        (["12 %", "1'234.5", "1e3", "1,23,456.5", ".5"], [12, 1234.5, 1000, 123456.5, 0.5]),
        (["1,5", "2.5", "3"], [1.5, 2.5, 3]),
        (["1.234", "2,5", "999"], [1234, 2.5, 999]),
    ],
)
def test_spellings_of_numbers(cells, expected, read):
    rows = "".join(f"{cell};{row % 2}\n" for row, cell in enumerate(cells))
    np.testing.assert_array_equal(read("x;y\n" + rows).X["x"], expected)


def test_a_stray_word_among_numbers_is_missing_and_named(read):
    dataset = read("x,y\n" + "".join(f"{row / 2},{row % 2}\n" for row in range(20)) + "about 3,\n")
    assert dataset.X["x"].isna().sum() == 1 and "'about 3' in line 22" in dataset.notes[0]


@pytest.mark.parametrize(
    ("cells", "option", "readings"),
    [
        (("1.234", "999"), "decimal", {".": 1.234, ",": 1234}),
        (
            ("01/02/2024", "03/04/2024"),
            "dates",
            {"dmy": pd.Timestamp(2024, 2, 1), "mdy": pd.Timestamp(2024, 1, 2)},
        ),
    ],
)
def test_a_value_with_two_readings_needs_an_option(cells, option, readings, read):
    content = "x;y\n{};a\n{};b\n".format(*cells)
    with pytest.raises(ValueError, match=rf"'{cells[0]}' in line 2 of column 'x'.*--{option}"):
        read(content)
    assert {each: read(content, **{option: each}).X["x"].iloc[0] for each in readings} == readings


def test_another_column_settles_the_decimal_mark(read):
    assert read("x;z;y\n1.234;0,5;a\n999;1;b\n").X["x"].tolist() == [1234, 999]


def test_na_and_none_are_classes_beside_empty_cells(read):
    assert given_labels(read("x,y\n1,NA\n2,None\n3,\n")) == ["NA", "None", None]
    content = "x,y\n1,EU\n2,US\n3,NA\n"
    with pytest.raises(ValueError, match="no empty cell, but holds 'NA'"):
        read(content)
    assert given_labels(read(content, unlabeled=("na",))) == ["EU", "US", None]
    assert given_labels(read(content, unlabeled=("",))) == ["EU", "US", "NA"]


def test_a_tsv_without_quoting_keeps_its_quotes(read):
    rows = ['"Great" film', '"Unclosed', 'a 5" disk', "plain"]
    content = "y\tx\n" + "".join(f"{number % 2}\t{row}\n" for number, row in enumerate(rows))
    assert read(content, "in.tsv").X["x"].tolist() == rows


def test_unlabeled_texts_at_the_end_are_data(read):
    assert len(read("x,y\ngood film,a\nbad film,b\nsome film,\n\nlast film\n").X) == 4


def test_thousands_of_columns(read):
    X = np.random.default_rng(0).normal(size=(4, 3000)).round(5)
    content = text(pd.DataFrame(X).add_prefix("gene ").assign(y=list("abab")), sep=";", decimal=",")
    np.testing.assert_array_equal(read(content).X, X)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Muñoz", "Málaga", "José"]),
        ("cp1252", ["Søren", "Århus", "Næstved"]),
        ("cp1250", ["Łódź", "Gdańsk", "Wrocław"]),
        ("cp1250", ["Dvořák", "Plzeň", "Šťastný"]),
        ("cp1251", ["Москва", "Иванов"]),
        ("cp1253", ["Αθήνα", "Γιώργος"]),
        ("cp932", ["東京", "さくら"]),
        ("utf-8", ["é"]),
    ],
)
def test_a_few_words_among_many_rows_show_the_code_page(encoding, names, read):
    cells = ["Smith"] * 200 + names
    content = "x,y\n" + "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells))
    assert read(content.encode(encoding)).X["x"].tolist() == cells


def test_a_class_with_its_columns_name_is_not_the_header(read):
    dataset = read(",x,spam\n0,5,ham\n1,7,spam\n2,8,\n", target="spam")
    assert given_labels(dataset) == ["ham", "spam", None]
    assert list(read("Column:,y\n\nid,y,x\n1,a,5\n2,b,6\n").X) == ["id", "x"]


@pytest.mark.parametrize(
    ("first", "last", "n_rows"),
    [
        ("Ann,tbd,north,a", "Total,7,south,", 14),
        ("Ann,pending,west,", "Bo,7,south,", 14),
        (",kg,,", "Total,66,,", 12),
        ("Your name,Your weight,Where you live,Your answer", "Mean,5.5,,", 12),
    ],
)
def test_data_is_told_from_units_and_totals(first, last, n_rows, read):
    rows = [f"p{row},{row},{['north', 'south'][row % 2]},{'ab'[row % 2]}" for row in range(12)]
    assert len(read("\n".join(["name,x,region,y", first, *rows, last])).X) == n_rows


def test_a_late_quote_in_a_tsv_swallows_no_rows(read):
    rows = ["plain words"] * 300 + ['"Unclosed', "between", 'a disk of 5"']
    content = "y\tx\n" + "".join(f"{number % 2}\t{row}\n" for number, row in enumerate(rows))
    assert read(content, "in.tsv").X["x"].tolist() == rows


def test_an_encoding_can_be_named(read):
    content = "x,y\nŁódź,a\nGdańsk,b\n".encode("cp1250")
    assert read(content, encoding="cp1250").X["x"].tolist() == ["Łódź", "Gdańsk"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "", "is empty"),
        ("in.csv", "x,y\n", "no rows"),
        ("in.csv", "x,yy\n1,a\n", "Did you mean 'yy'"),
        ("in.csv", "x,y,y\n1,a,b\n", "fits 2 columns"),
        ("in.csv", "x,y\n1,a\n2,5,b\n3,a\n", "Line 3 has 3 cells"),
        ("in.csv", 'x,y\n1,a\n"2,b\n3,a\n', "line 3 has a stray double quote"),
        ("in.csv", "x,y\n" + "".join(f"1,{row}.5\n" for row in range(30)), "measurements"),
        ("in.csv", "x,y\n" + "".join(f"1,id{row}\n" for row in range(30)), "30 values in 30 rows"),
        ("in.csv", "y\na\nb\n", "no column to learn from"),
        ("in.csv", bytes(range(256)), "--encoding"),
        ("in.csv.gz", "x,y\n", "cannot be read"),
        ("in.xlsx", "x,y\n", "not a workbook"),
        ("in.parquet", "x,y\n", "not a Parquet file"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name, content, message, read):
    with pytest.raises(ValueError, match=rf"{name}.*{re.escape(message)}"):
        read(content, name)


def test_a_file_too_large_for_memory_is_refused_as_it_is_unpacked(read, monkeypatch):
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 10**8)
    with pytest.raises(TooLargeError, match=r"Reading .* GB of memory"):
        read(gzip.compress(b"1,a\n" * 5_000_000, 1), "in.csv.gz")
