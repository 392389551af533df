"""Excel and OpenDocument workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from .layout import Grid, NoSuchColumn, find_header, find_layout, listed
from .source import Reading, Source, require_room

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_BYTES_PER_UNPACKED_BYTE = 12  # openpyxl holds every cell as an object
# XML cannot hold these, so Excel writes them as _x001B_.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


class Workbook(Source):
    """The one sheet that has the target column."""

    def __init__(self, path: Path, target: str, reading: Reading) -> None:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                require_room(
                    path, _BYTES_PER_UNPACKED_BYTE * sum(each.file_size for each in archive.filelist)
                )
        try:
            with path.open("rb") as file:
                self._sheet, grid = _sheet_with(CalamineWorkbook.from_filelike(file), target, reading.sheet)
        except CalamineError as error:
            raise ValueError(f"It is not a workbook that can be read ({error}).") from error
        numbers = range(1, len(grid) + 1)
        self._path, self._layout = path, find_layout(grid, target, numbers, self.unit)
        self.cells, self.notes = self._layout.cells(grid, numbers), self._layout.notes
        self.description = f"sheet {self._sheet!r}"

    def can_extend(self, path: Path) -> bool:
        return path.suffix.lower() == self._path.suffix.lower() == ".xlsx"

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        import openpyxl

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about default styles
            book = openpyxl.load_workbook(self._path, rich_text=True)
        sheet, layout = book[self._sheet], self._layout
        rows = [added.columns, *added.astype(object).to_numpy()]
        # The reader does not see a formula without a stored value, or a merged cell's further columns.
        used = [cell.column for row in sheet.iter_rows() for cell in row if cell.value is not None]
        first = max(used + [merged.max_col for merged in sheet.merged_cells.ranges]) + 1
        for position, values in zip([layout.header, *layout.rows], rows, strict=True):
            for column, value in enumerate(values, first):
                _put(sheet.cell(position + 1, column), value)
        book.save(path)


def write_workbook(path: Path, table: pd.DataFrame) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("labeled")
    rows: Iterable[Any] = [table.columns, *table.astype(object).where(table.notna(), None).to_numpy()]
    for values in rows:
        sheet.append([_put(WriteOnlyCell(sheet), value) for value in values])
    book.save(path)


def require_fit_in_sheet(cells: pd.DataFrame, n_added: int) -> None:
    instead = "Write .csv or .parquet instead."
    if len(cells) > MOST_ROWS or cells.shape[1] + n_added > MOST_COLUMNS:
        raise ValueError(f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. {instead}")
    for name in cells:
        if any(len(str(cell)) > MOST_CHARACTERS for cell in cells[name]):
            raise ValueError(
                f"Column {name!r} has text beyond a cell's {MOST_CHARACTERS:,} characters. {instead}"
            )


def _put(cell: Any, value: Any) -> Any:
    """Text stays text, however much it looks like a formula. So does what Excel would round or reject."""
    from openpyxl.cell.cell import KNOWN_TYPES

    is_too_long = isinstance(value, int) and abs(value) >= 10**15
    is_foreign = not isinstance(value, KNOWN_TYPES) or getattr(value, "tzinfo", None) is not None
    if isinstance(value, str | bytes) or is_too_long or is_foreign or value in (float("inf"), -float("inf")):
        cell.value = _CONTROL_CHARACTER.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)) or None
        cell.data_type = "s" if cell.value else "n"
    else:
        cell.value = value
    return cell


def _sheet_with(book: CalamineWorkbook, target: str, wanted: str | None) -> tuple[str, Grid]:
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None and wanted not in names:
        raise ValueError(f"--sheet {wanted!r} is not one of its sheets, {listed(names)}.")
    grids = {name: _grid(book, name) for name in names if wanted in (None, name)}
    found = []
    for name, grid in grids.items():
        with suppress(NoSuchColumn):
            find_header(grid, target)
            found.append(name)
    if len(found) > 1:
        raise ValueError(f"The sheets {listed(found)} all have a column {target!r}. Choose one with --sheet.")
    name = found[0] if found else max(grids, key=lambda each: len(grids[each]))
    return name, grids[name]


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    """A workbook stores whole numbers as floats."""
    return [
        [
            int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in row
        ]
        for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    ]
