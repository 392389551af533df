"""CSV and TSV files."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd

from .layout import NoSuchColumn, find_layout
from .source import Reading, Source, read_bytes, require_room, suffix_of

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# With more Latin code pages among the candidates, a few accents in Western text are misread.
_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "cp1252",
    "cp1251",
    "cp932",
    "cp949",
    "gb18030",
]
_LINES_SAMPLED, _CHARACTERS_SAMPLED = 200, 12_000
_BYTES_PER_CELL = 100


class DelimitedFile(Source):
    """Keeps the file's lines, so that a copy differs by the added cells alone."""

    unit = "line"

    def __init__(self, path: Path, target: str, reading: Reading) -> None:
        self._lines, self._encoding = _decoded(read_bytes(path), reading.encoding)
        first = self._lines[0] if self._lines else ""
        self._suffix, self._mark = suffix_of(path), "\ufeff" * first.startswith("\ufeff")
        self._lines[:1] = [first.removeprefix("\ufeff")]
        self._dialect = _dialect(self._lines, reading.separator)
        self.separator = self._dialect["delimiter"]
        n_cells = sum(line.count(self.separator) + 1 for line in self._lines)
        require_room(path, _BYTES_PER_CELL * n_cells)
        grid, self._ends = _parsed(self._lines, self._dialect)
        self._widths, starts = list(map(len, grid)), [end + 1 for end in [0, *self._ends]]
        separated = f"separated by {SEPARATORS.get(self.separator, repr(self.separator))}"
        try:
            self._layout = find_layout(grid, target, starts, self.unit)
        except NoSuchColumn as error:
            raise NoSuchColumn(f"{error} It was read as {separated} (see --separator).") from error
        self.cells, self.notes = self._layout.cells(grid, starts), self._layout.notes
        self.description = f"{self._encoding} text {separated}"

    def can_extend(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        return suffix in (self._suffix, ".txt", ".tsv" if self.separator == "\t" else ".csv")

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        lines, layout = list(self._lines), self._layout
        rows = [added.columns, *added.astype(object).to_numpy()]
        for position, cells in zip([layout.header, *layout.rows], rows, strict=True):
            line = lines[self._ends[position] - 1]
            body, padding = line.rstrip("\r\n"), [""] * (len(layout.names) - self._widths[position] + 1)
            more = self.separator.join([*padding, *map(self._spelled, cells)])
            lines[self._ends[position] - 1] = body + more + line[len(body) :]
        with path.open("w", encoding=self._encoding, newline="") as file:
            file.writelines([self._mark, *lines])

    def _spelled(self, cell: Any) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", self.decimal)
        text = str(cell)
        is_plain = "quoting" in self._dialect or not re.search(f'["\r\n{re.escape(self.separator)}]', text)
        return text if is_plain else '"' + text.replace('"', '""') + '"'


def _decoded(data: bytes, encoding: str | None) -> tuple[list[str], str]:
    """The lines and their encoding."""
    encoding = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8", newline="")
        return text.readlines(), text.encoding.lower()
    except UnicodeError as error:
        raise ValueError(
            f"It is not text in a known encoding ({error}). Name one with --encoding."
        ) from error


def _dialect(lines: list[str], separator: str | None) -> dict[str, Any]:
    sample = "".join(lines[:_LINES_SAMPLED])[:_CHARACTERS_SAMPLED].replace("\0", "")
    found = clevercsv.Detector().detect(sample, delimiters=[separator] if separator else list(SEPARATORS))
    separator = separator or (found and found.delimiter) or ","
    if separator == "\t" and found and found.quotechar != '"' and '"' in sample:
        return {"delimiter": separator, "quoting": csv.QUOTE_NONE}
    return {"delimiter": separator, "skipinitialspace": f'{separator} "' in sample.replace('""', "")}


def _parsed(lines: list[str], dialect: dict[str, Any]) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of the line on which each ends."""
    csv.field_size_limit(2**31 - 1)
    reader, grid, ends = csv.reader(lines, strict=True, **dialect), [], [0]
    try:
        for row in reader:
            grid.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise ValueError(
            f"The row that starts on line {ends[-1] + 1} has a stray double quote ({error}). "
            "Put the whole cell in quotes, and double those inside it."
        ) from error
    return grid, ends[1:]
