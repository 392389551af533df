"""Excel and OpenDocument workbooks."""

import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from .layout import Grid, Layout, NoSuchColumn, find_header, find_layout, listed
from .source import Reading, Source, require_room

_BYTES_PER_UNPACKED_BYTE = 12  # each cell becomes several objects


class Workbook(Source):
    """The one sheet that has the target column."""

    layout: Layout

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
        self._path, self.layout = path, find_layout(grid, target, numbers, self.unit)
        self.cells, self.notes = self.layout.cells(grid, numbers), self.layout.notes
        self.description = f"sheet {self._sheet!r}"

    def can_extend(self, path: Path) -> bool:
        return path.suffix.lower() == self._path.suffix.lower() in (".xlsx", ".xlsm")

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        from .sheet_copy import copy_with_cells

        rows = {position + 1: cells for position, cells in self.layout.placed(added).items()}
        copy_with_cells(self._path, path, self._sheet, rows)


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
