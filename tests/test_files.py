"""Files as people save them read like clean ones, and are written back whole."""

import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import SAMPLES

from semicvx import TooLargeError
from semicvx.files import Reading, read_dataset
from semicvx.files.output import added_columns, replacing, writer_for


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", target="y", **reading):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset([path], Reading(target, **reading))

    return read


def write(dataset, path):
    labels = dataset.target.labels
    added = added_columns(dataset, labels.classes[labels.codes], np.full(len(labels.codes), 0.5))
    writer_for(dataset, path)(path, added)
    return path


def given_labels(dataset):
    return [[*dataset.target.spellings.values(), None][code] for code in dataset.target.labels.codes]


def text(table, **options):
    return table.to_csv(index=False, **options)


def workbook(table, **options):
    table.to_excel(buffer := io.BytesIO(), index=False, **options)
    return buffer.getvalue()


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


def test_numbers_as_classes(read, tmp_path):
    copy = pq.read_table(write(read("x,y\n1,0\n2,7\n3,\n"), tmp_path / "out.parquet"))
    assert (copy["y"].to_pylist(), copy["predicted_label"].to_pylist()) == ([0, 7, None], [0, 7, 7])
    assert given_labels(read("x,y\n1,1\n2,1.0\n3,+1\n4,-1\n5,\n")) == ["1", "1", "1", "-1", None]
    assert given_labels(read("x,y\n1,01\n2,1\n3,\n")) == ["01", "1", None]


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


@pytest.mark.parametrize(
    ("encoding", "words"), [("cp1252", "Muñoz Málaga José"), ("cp1254", "İstanbul Muğla Eskişehir")]
)
def test_a_code_page_in_doubt_is_copied_but_not_converted(encoding, words, read, tmp_path):
    content = f"x,y\n{words},a\nSmith,b\n".encode(encoding)
    assert f"{words},a,a".encode(encoding) in write(read(content), tmp_path / "out.csv").read_bytes()
    with pytest.raises(ValueError, match=r"fit both windows-1252 and .*--encoding"):
        write(read(content), tmp_path / "out.tsv")
    assert words in write(read(content, encoding=encoding), tmp_path / "out.tsv").read_text("utf-8")


def test_a_copy_keeps_a_character_that_its_code_page_spells_in_two_ways(read, tmp_path):
    dataset = read(b"x,y\n\xfb\xfc,\x93\x8c\nb,c\n", encoding="cp932")
    assert b"\n\xfb\xfc,\x93\x8c,\x93\x8c,0.5" in write(dataset, tmp_path / "out.csv").read_bytes()


def test_a_class_with_its_columns_name_is_not_the_header(read):
    dataset = read(",x,spam\n0,5,ham\n1,7,spam\n2,8,\n", target="spam")
    assert given_labels(dataset) == ["ham", "spam", None]
    assert list(read("Column:,y\n\nid,y,x\n1,a,5\n2,b,6\n").X) == ["id", "x"]


def test_codes_that_are_one_number_stay_apart(read, tmp_path):
    dataset = read("version,well,y\n2.1,1E3,1.1\n2.10,2E5,1.10\n3.0,7,\n")
    assert given_labels(dataset) == ["1.1", "1.10", None]
    row = pq.read_table(write(dataset, tmp_path / "out.parquet")).to_pylist()[1]
    assert list(row.values())[:4] == ["2.10", "2E5", "1.10", "1.10"]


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


def test_an_added_cell_is_never_a_formula(read, tmp_path):
    copy = write(read("x,y\n1,=cmd\n2,@SUM(1)\n3,-2\n4,\n"), tmp_path / "out.csv")
    table = pd.read_csv(copy, dtype=str)
    assert table["y"][:3].tolist() == ["=cmd", "@SUM(1)", "-2"]
    assert table["predicted_label"].tolist() == ["'=cmd", "'@SUM(1)", "-2", "'@SUM(1)"]


def test_another_format_keeps_every_cell(read, tmp_path):
    lines = ["Report", "", ",x,x,y", "a,1.50,-5%,p", "b,2,-$3,q", "Total,3.50"]
    dataset = read("\n".join(lines))
    ends = {2: ",predicted_label,label_score,label_given", 3: ",p,0.5,True", 4: ",q,0.5,True"}
    expected = [(line + ends.get(number, "")).replace(",", "\t") for number, line in enumerate(lines)]
    assert write(dataset, tmp_path / "out.tsv").read_text().splitlines() == expected
    sheet = openpyxl.load_workbook(write(dataset, tmp_path / "out.xlsx")).active
    assert [sheet[each].value for each in ("A1", "C3", "B4", "A6")] == ["Report", "x", 1.5, "Total"]


def test_times_after_a_midnight_survive_as_parquet(read, tmp_path):
    table = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=3, freq="7h"), "y": list("aba")})
    copy = pd.read_parquet(write(read(workbook(table), "in.xlsx"), tmp_path / "out.parquet"))
    assert copy["x"].tolist() == table["x"].tolist()


def test_a_parquet_files_lists_are_written_whole_and_its_index_is_not_learned_from(read, tmp_path):
    lists = (np.arange(3 * 1100).reshape(3, -1) / 7).tolist()
    dataset = read(pd.DataFrame({"x": lists, "y": list("aba")}, [7, 2, 40]).to_parquet(), "in.parquet")
    assert list(dataset.X) == ["x"]
    assert pd.read_csv(write(dataset, tmp_path / "out.csv"))["x"].tolist() == list(map(str, lists))


def test_a_copy_of_a_workbook_keeps_charts_shapes_and_the_values_of_formulas(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet, chart = book.add_worksheet("R&D"), book.add_chart({"type": "line"})
        sheet.write_row(0, 0, ["x", "y", "twice"])
        for row, label in enumerate(["<é & _x0041_>", "b", None], 1):
            sheet.write_row(row, 0, [row, label])
            sheet.write_formula(row, 2, f"=A{row + 1}*2", value=2 * row)
        for blank in ("D2", "E3", "J3"):
            sheet.write_blank(blank, None, book.add_format({"bold": True}))
        chart.add_series({"values": "='R&D'!$A$2:$A$4"})
        sheet.insert_chart("L2", chart)
        sheet.insert_textbox("L20", "A remark")
    before = read(None, "in.xlsx")
    after = read(None, write(before, tmp_path / "out.xlsx").name).source.cells
    assert after.iloc[:, :3].equals(before.source.cells) and after["twice"].tolist() == [2, 4, 6]
    assert after.iloc[0, 3:].tolist() == ["<é & _x0041_>", 0.5, True]
    with zipfile.ZipFile(tmp_path / "in.xlsx") as old, zipfile.ZipFile(tmp_path / "out.xlsx") as new:
        assert [name for name in old.namelist() if old.read(name) != new.read(name)] == [
            "xl/worksheets/sheet1.xml"
        ]
        third_row = re.findall(rb'<c r="(\w)3"', new.read("xl/worksheets/sheet1.xml"))
    assert b"".join(third_row) == b"ABCDEFJ"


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


def test_a_copy_of_a_csv_differs_by_the_added_cells_alone(read, tmp_path):
    lines = ["Café report", "", "id;x;y", '007;"1,50";Yes', "008; 2,5 ;no ", ";;", '009;"3"', "Total;7;"]
    dataset = read("\r\n".join(lines).encode("cp1252"))
    ends = {
        2: ";predicted_label;label_score;label_given",
        3: ";Yes;0,5;True",
        4: ";no;0,5;True",
        6: ";;no;0,5;False",
    }
    expected = "\r\n".join(line + ends.get(number, "") for number, line in enumerate(lines))
    assert write(dataset, tmp_path / "out.csv").read_bytes() == expected.encode("cp1252")


@given(st.lists(st.text('a1,;" \n=é', min_size=1).map("w{}".format), min_size=3, max_size=6))
def test_any_text_survives_a_copy(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("copy")
    table = pd.DataFrame({"n": "007", "x": cells, "y": ["a,1", 'b"', *[""] * (len(cells) - 2)]})
    table.to_csv(folder / "in.csv", index=False)
    dataset = read_dataset([folder / "in.csv"], Reading("y"))
    copy = pd.read_csv(write(dataset, folder / "out.csv"), dtype=str, keep_default_na=False)
    assert copy[["n", "x", "y"]].to_numpy().tolist() == table.to_numpy().tolist()
    assert copy["predicted_label"][:2].tolist() == ["a,1", 'b"']


def test_other_formats_get_numbers_as_numbers_and_text_as_text(read, tmp_path):
    dataset = read("id,x,=note,y\n007,1.5,=1+1,=a\n008,,#N/A,b\n009,2,bell\x07,\n")
    expected = [["id", "x", "=note"], ["007", 1.5, "=1+1"], ["008", None, "#N/A"], ["009", 2, "bell\x07"]]
    table = pq.read_table(write(dataset, tmp_path / "out.parquet"))
    assert [list(row.values())[:3] for row in table.to_pylist()] == expected[1:]
    sheet = openpyxl.load_workbook(write(dataset, tmp_path / "out.xlsx")).active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n", "b"}
    assert [[cell.value for cell in row[:3]] for row in sheet][:3] == expected[:3]
    again = read(None, "out.xlsx")
    assert again.source.cells["=note"].tolist() == ["=1+1", "#N/A", "bell\x07"]
    lines = write(again, tmp_path / "out.csv").read_text().splitlines()
    assert lines[0].startswith("id,x,'=note,y") and lines[1].startswith("007,1.5,'=1+1,'=a,'=a")


def test_a_copy_of_a_workbook_keeps_its_sheets_formats_and_formulas(read, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], sheet = "Notes", book.create_sheet("data")
    for row in (["Title"], ["id", "y", "twice"], [7, "=a", "=A3*2"], [8, "b", "=A4*2"], [9, None, "=A5*2"]):
        sheet.append(row)
    sheet["A3"].number_format, sheet["B3"].data_type = "00000", "s"
    book.save(tmp_path / "in.xlsx")
    copy = openpyxl.load_workbook(write(read(None, "in.xlsx"), tmp_path / "out.xlsx"))
    assert openpyxl.load_workbook(tmp_path / "out.xlsx", read_only=True)["data"].max_column == 6
    assert copy.sheetnames == ["Sheet", "data"] and copy["data"]["A3"].number_format == "00000"
    cells = [(cell.value, cell.data_type) for cell in copy["data"][3]]
    assert cells == [(7, "n"), ("=a", "s"), ("=A3*2", "f"), ("=a", "s"), (0.5, "n"), (True, "b")]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(ValueError, match="--sheet"):
        read(None, "in.xlsx")
    assert len(read(None, "in.xlsx", sheet="data Copy").X) == 3


def test_text_that_a_sheet_would_cut_is_refused(read, tmp_path):
    with pytest.raises(ValueError, match="32,767 characters"):
        writer_for(read(f"x,y\n{'word ' * 40_000},a\nv,b\n"), tmp_path / "out.xlsx")


def test_a_copy_of_a_parquet_file_keeps_its_types(read, tmp_path):
    columns = {"id": [2**62 + 1, None, 3], "tags": [[1], [], None], "y": pa.array([4, 5, None], pa.int8())}
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    dataset = read(None, "in.parquet")
    copy = pq.read_table(write(dataset, tmp_path / "out.parquet"))
    assert copy.select([0, 1, 2]).equals(pq.read_table(tmp_path / "in.parquet"))
    assert copy["predicted_label"].to_pylist() == [4, 5, 5]
    assert openpyxl.load_workbook(write(dataset, tmp_path / "out.xlsx")).active["A2"].value == str(2**62 + 1)


def test_an_earlier_output_is_not_learned_from_and_not_overwritten(read, tmp_path):
    write(read("x,y\n1,a\n2,b\n3,\n"), tmp_path / "out.csv")
    again = read(None, "out.csv")
    assert list(again.X) == ["x"]
    assert list(pd.read_csv(write(again, tmp_path / "twice.csv")))[4:6] == [
        "label_given",
        "predicted_label_2",
    ]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with replacing(path) as draft:
        draft.write_text("new")
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode) == ([path], "new", mode)
