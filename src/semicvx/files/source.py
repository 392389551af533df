"""What the readers of all formats take and give."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..formulations.errors import require_memory
from .layout import Layout

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FORMULA = re.compile(r"(?![+-][\d.,%$€£ ]*(e[+-]?\d+)?\Z)\s*[=+\-@]", re.IGNORECASE)
_BYTES_PER_READ = 2**26
_COPIES_OF_TEXT = 6  # as bytes, lines, cells and columns


@dataclass(frozen=True)
class Reading:
    """How to read a file. The fields are the commands' options of the same names."""

    target: str | None = None
    ignore: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None


class Source:
    """A file's data rows as they stand in it, indexed by their line or row numbers."""

    cells: pd.DataFrame
    description: str
    encodings: tuple[str, ...] = ()  # the one in use, then any that is as likely
    layout: Layout | None = None  # of the formats that can hold more than the table
    notes: tuple[str, ...] = ()
    separator = ""
    decimal = "."  # the mark for added numbers, which follows that of the file's own
    unit = "row"

    def can_extend(self, path: Path) -> bool:
        """Whether ``path`` names this file's own format, so that `extend` can write it."""
        raise NotImplementedError

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        """Write a copy of the file with the ``added`` columns."""
        raise NotImplementedError


def defused(cell: Any) -> Any:
    """CSV cannot mark a cell as text, so an apostrophe keeps a spreadsheet from running it."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def suffix_of(path: Path) -> str:
    """The suffix that tells the format, also of a compressed file."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    """A text file's content. A compressed file's size shows only as it is unpacked."""
    require_room(path, _COPIES_OF_TEXT * path.stat().st_size)
    parts = []
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            while part := file.read(_BYTES_PER_READ):
                parts.append(part)
                require_room(path, (_COPIES_OF_TEXT - 1) * sum(map(len, parts)))
        except (EOFError, OSError, lzma.LZMAError) as error:
            raise ValueError(f"{path} cannot be read: {error}") from error
    if not parts:
        raise ValueError(f"{path} is empty.")
    return b"".join(parts)


def require_room(path: Path, n_bytes: float) -> None:
    require_memory(n_bytes, f"Reading {path}", "Use fewer rows or columns.")
