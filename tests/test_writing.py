"""A labeled copy keeps the whole file."""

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
from sample_tables import given_labels, workbook

from semicvx.files import Reading, read_dataset
from semicvx.files.output import added_columns, replacing, writer_for


def write(dataset, path):
    labels = dataset.target.labels
    added = added_columns(dataset, labels.classes[labels.codes], np.full(len(labels.codes), 0.5))
    writer_for(dataset, path)(path, added)
    return path


def test_numbers_as_classes(read, tmp_path):
    copy = pq.read_table(write(read("x,y\n1,0\n2,7\n3,\n"), tmp_path / "out.parquet"))
    assert (copy["y"].to_pylist(), copy["predicted_label"].to_pylist()) == ([0, 7, None], [0, 7, 7])
    assert given_labels(read("x,y\n1,1\n2,1.0\n3,+1\n4,-1\n5,\n")) == ["1", "1", "1", "-1", None]
    assert given_labels(read("x,y\n1,01\n2,1\n3,\n")) == ["01", "1", None]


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


def test_codes_that_are_one_number_stay_apart(read, tmp_path):
    dataset = read("version,well,y\n2.1,1E3,1.1\n2.10,2E5,1.10\n3.0,7,\n")
    assert given_labels(dataset) == ["1.1", "1.10", None]
    row = pq.read_table(write(dataset, tmp_path / "out.parquet")).to_pylist()[1]
    assert list(row.values())[:4] == ["2.10", "2E5", "1.10", "1.10"]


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
