"""CSV and TSV files."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd

from .layout import Layout, NoSuchColumn, find_layout
from .source import Reading, Source, defused, read_bytes, require_room, suffix_of

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Unicode, and the code pages in which Windows saves text.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"]
_ENCODINGS += [f"cp{page}" for page in range(1250, 1258)]
_BREAKS_AS_SPACES = bytes.maketrans(b',;"', b"   ")
_USUAL_PAGE, _CLOSE_SECOND = "windows-1252", 0.5
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_LINES_SAMPLED, _CHARACTERS_SAMPLED = 200, 12_000
_BYTES_PER_CELL = 100


class DelimitedFile(Source):
    """Keeps the file's bytes, so that a copy differs by the added cells alone."""

    layout: Layout
    unit = "line"

    def __init__(self, path: Path, target: str, reading: Reading) -> None:
        self._data, self._suffix = read_bytes(path), suffix_of(path)
        self.encodings = (reading.encoding,) if reading.encoding else _likely_encodings(self._data)
        self._encoding = self.encodings[0]
        lines = _lines(self._data, self._encoding)
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        self._dialect = _dialect(lines, reading.separator)
        self.separator = self._dialect["delimiter"]
        n_cells = sum(line.count(self.separator) + 1 for line in lines)
        require_room(path, _BYTES_PER_CELL * n_cells)
        grid, self._ends = _parsed(lines, self._dialect)
        self._widths, starts = list(map(len, grid)), [end + 1 for end in [0, *self._ends]]
        separators = SEPARATORS.get(self.separator, repr(self.separator))
        self.description = f"{self._encoding} text separated by {separators}"
        try:
            self.layout = find_layout(grid, target, starts, self.unit)
        except NoSuchColumn as error:
            raise NoSuchColumn(
                f"{error} It was read as {self.description} (see --encoding, --separator)."
            ) from error
        self.cells, self.notes = self.layout.cells(grid, starts), self.layout.notes

    def can_extend(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        return suffix in (self._suffix, ".txt", ".tsv" if self.separator == "\t" else ".csv")

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        # Latin-1 carries any bytes unchanged, also those of a code page that spells a character in two ways.
        carrier = "latin-1" if "\n".encode(self._encoding) == b"\n" else self._encoding
        lines = _lines(self._data, carrier)
        for position, cells in self.layout.placed(added).items():
            line = lines[self._ends[position] - 1]
            body, padding = line.rstrip("\r\n"), [""] * (len(self.layout.names) - self._widths[position] + 1)
            more = self.separator.join([*padding, *map(self._spelled, cells)])
            lines[self._ends[position] - 1] = (
                body + more.encode(self._encoding).decode(carrier) + line[len(body) :]
            )
        with path.open("w", encoding=carrier, newline="") as file:
            file.writelines(lines)

    def _spelled(self, cell: Any) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", self.decimal)
        text = defused(str(cell))
        if "quoting" in self._dialect:  # a spreadsheet would take the quotes off
            return f"'{text}" if defused(text.lstrip('"')) != text.lstrip('"') else text
        is_plain = not re.search(f'["\r\n{re.escape(self.separator)}]', text)
        return text if is_plain else '"' + text.replace('"', '""') + '"'


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    """chardet's choice, after the usual code page if that is a close second and gives other letters.

    chardet sees only the words that tell encodings apart, since a table's digits and English would drown them.
    """
    lines = (line.translate(_BREAKS_AS_SPACES) for line in io.BytesIO(data) if not line.isascii())
    words = b" ".join({word: None for line in lines for word in line.split() if not word.isascii()})
    found = chardet.detect_all(
        words, ignore_threshold=True, max_bytes=len(data), include_encodings=_ENCODINGS
    )
    least = _CLOSE_SECOND * found[0]["confidence"]
    best, *close = [(each["encoding"] or "utf-8").lower() for each in found if each["confidence"] >= least]
    is_in_doubt = _USUAL_PAGE in close and words.decode(_USUAL_PAGE, "replace") != words.decode(
        best, "replace"
    )
    return (_USUAL_PAGE, best) if is_in_doubt else (best,)


def _lines(data: bytes, encoding: str) -> list[str]:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding, newline="").readlines()
    except UnicodeError as error:
        raise ValueError(
            f"It is not text in a known encoding ({error}). Name one with --encoding."
        ) from error


def _dialect(lines: list[str], separator: str | None) -> dict[str, Any]:
    sample = "".join(lines[:_LINES_SAMPLED])[:_CHARACTERS_SAMPLED].replace("\0", "")
    found = clevercsv.Detector().detect(sample, delimiters=[separator] if separator else list(SEPARATORS))
    separator = separator or (found and found.delimiter) or ","
    if separator == "\t" and ((found and found.quotechar != '"' and '"' in sample) or _has_bare_quote(lines)):
        return {"delimiter": separator, "quoting": csv.QUOTE_NONE}
    return {"delimiter": separator, "skipinitialspace": f'{separator} "' in sample.replace('""', "")}


def _has_bare_quote(lines: list[str]) -> bool:
    """Whether each line is a whole row of tab-separated cells, one of which opens a quote that it does not close."""
    cells = (cell for line in lines if '"' in line for cell in line.rstrip("\r\n").split("\t"))
    return len({line.count("\t") for line in lines if line.strip()}) == 1 and any(
        cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in cells
    )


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
