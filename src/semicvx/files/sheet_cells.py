"""What the cells of an Excel sheet can hold, and new workbooks."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import KNOWN_TYPES

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_FIRST_YEAR = 1900
# XML cannot hold control characters, so Excel writes them as _x001B_, and text of that form as _x005F_x001B_.
_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def stored(value: Any) -> Any:
    """The value, or its text if Excel would round or reject it."""
    is_too_long = isinstance(value, int) and abs(value) >= 10**15
    is_foreign = (
        not isinstance(value, KNOWN_TYPES)
        or getattr(value, "tzinfo", None) is not None
        or getattr(value, "year", _FIRST_YEAR) < _FIRST_YEAR
    )
    if isinstance(value, str | bytes) or is_too_long or is_foreign or value in (math.inf, -math.inf):
        return _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)) or None
    return value


def write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Text stays text, however much it looks like a formula."""

    def cell_of(value: Any) -> Any:
        cell = WriteOnlyCell(sheet, stored(value))
        if isinstance(cell.value, str):
            cell.data_type = "s"
        return cell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("labeled")
    for values in rows:
        sheet.append(list(map(cell_of, values)))
    book.save(path)


def require_fit_in_sheet(cells: pd.DataFrame, n_rows: int, n_added: int) -> None:
    instead = "Write .csv or .parquet instead."
    if n_rows > MOST_ROWS or cells.shape[1] + n_added > MOST_COLUMNS:
        raise ValueError(f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. {instead}")
    for name in cells:
        if any(len(str(stored(cell))) > MOST_CHARACTERS for cell in cells[name]):
            raise ValueError(
                f"Column {name!r} has text beyond a cell's {MOST_CHARACTERS:,} characters. {instead}"
            )
