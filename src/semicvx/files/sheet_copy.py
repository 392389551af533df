"""Adding columns to a workbook by inserting XML into one sheet.

Libraries that load and save a workbook drop what they do not model: formulas' values, charts, shapes, macros.
"""

import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl.utils import column_index_from_string, get_column_letter

from .sheet_cells import MOST_COLUMNS, stored

_SPANS = re.compile(rb'^([^>]*?)\sspans="[^"]*"')  # an optional hint at a row's width
_LAST_COLUMN = re.compile(rb'(dimension ref="[A-Z]+\d+:)([A-Z]+)')


def copy_with_cells(source: Path, path: Path, sheet: str, cells: Mapping[int, Sequence[Any]]) -> None:
    """Copy a workbook, with ``cells``, by row number, to the right of all that the sheet holds."""
    with ZipFile(source) as old, ZipFile(path, "w", ZIP_DEFLATED) as new:
        part = _part_of(old, sheet)
        for member in old.namelist():
            with old.open(member) as content, new.open(member, "w") as file:
                if member == part:
                    file.writelines(_with_cells(content.read(), cells))
                else:
                    shutil.copyfileobj(content, file)


def _part_of(archive: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    link = next(value for name, value in attributes.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    return posixpath.join("/xl", next(e.attrib["Target"] for e in links if e.get("Id") == link)).lstrip("/")


@dataclass
class _Row:
    """Offsets in the XML. ``blanks`` has the column and offset of each empty cell after the last full one."""

    start: int
    end: int = 0
    blanks: list[tuple[int, int]] = field(default_factory=list)

    def offset_of(self, column: int) -> int:
        return next((offset for each, offset in self.blanks if each >= column), self.end)


class _Survey:
    """Where a sheet's rows are, by number, and the last column that is filled or merged."""

    def __init__(self, xml: bytes) -> None:
        self.rows: dict[int, _Row] = {}
        self.prefix, self.width, self._number, self._column = "", 0, 0, 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._opened, self._closed
        self._is_in_row = False
        self._parser.Parse(xml, True)

    def _opened(self, name: str, attributes: dict[str, str]) -> None:
        tag, offset = name.rpartition(":")[2], self._parser.CurrentByteIndex
        if tag == "sheetData":
            self.prefix = name.removesuffix(tag)
        elif name == self.prefix + "row":
            self._number, self._column = int(attributes.get("r", self._number + 1)), 0
            self.rows[self._number], self._is_in_row = _Row(offset), True
        elif tag == "c" and self._is_in_row:
            self._column = _column_of(attributes["r"]) if "r" in attributes else self._column + 1
            self.rows[self._number].blanks.append((self._column, offset))
        elif tag in ("v", "f", "is") and self._is_in_row:
            self.rows[self._number].blanks.clear()
            self.width = max(self.width, self._column)
        elif tag == "mergeCell":
            self.width = max(self.width, _column_of(attributes["ref"].rpartition(":")[2]))

    def _closed(self, name: str) -> None:
        if self._is_in_row and name == self.prefix + "row":
            self.rows[self._number].end, self._is_in_row = self._parser.CurrentByteIndex, False


def _column_of(reference: str) -> int:
    return column_index_from_string(reference.rstrip("0123456789"))


def _with_cells(xml: bytes, cells: Mapping[int, Sequence[Any]]) -> Iterator[bytes]:
    survey = _Survey(xml)
    first, last = survey.width + 1, survey.width + max(map(len, cells.values()))
    if last > MOST_COLUMNS:
        raise ValueError("The sheet has no room for more columns. Write .csv or .parquet instead.")

    def widened(found: re.Match[bytes]) -> bytes:
        return found[1] + get_column_letter(max(last, _column_of(found[2].decode()))).encode()

    done = survey.rows[min(cells)].start
    yield _LAST_COLUMN.sub(widened, xml[:done], count=1)
    for number, values in cells.items():
        row = survey.rows[number]
        yield xml[done : row.start] + _SPANS.sub(rb"\1", xml[row.start : row.offset_of(first)])
        for column, value in enumerate(values, first):
            yield _cell(survey.prefix, f"{get_column_letter(column)}{number}", stored(value))
        done = row.offset_of(last + 1)
    yield xml[done:]


def _cell(prefix: str, reference: str, value: Any) -> bytes:
    if isinstance(value, int | float):
        kind, content = "b" if isinstance(value, bool) else "n", f"<{prefix}v>{value + 0}</{prefix}v>"
    else:
        text = f'<{prefix}t xml:space="preserve">{escape(str(value))}</{prefix}t>'
        kind, content = "inlineStr", f"<{prefix}is>{text}</{prefix}is>"
    return f'<{prefix}c r="{reference}" t="{kind}">{content}</{prefix}c>'.encode("ascii", "xmlcharrefreplace")
