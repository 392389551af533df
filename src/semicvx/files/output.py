"""Writing a labeled copy of a file, whole or not at all."""

import csv
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .columns import plain_numbers, without_blanks
from .dataset import ADDED_COLUMNS, Dataset
from .layout import Grid, as_rows, unused
from .source import defused


def require_writable(path: Path, protected: Sequence[Path]) -> None:
    """Refuse before the work what could not, or must not, be written after it."""
    for other in protected:
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise ValueError(f"Writing {path} would overwrite {other}. Choose another name.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ValueError(f"{path} is not a file that can be replaced. Choose another name.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft of the same name, which takes the place of ``path`` only if the block ends well."""
    final = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".semicvx-", dir=final.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)


def writer_for(dataset: Dataset, path: Path) -> Callable[[Path, pd.DataFrame], None]:
    """What writes the rows with added columns in the format of ``path``, if that format can hold them."""
    source, suffix = dataset.source, path.suffix.lower()
    if source.can_extend(path):
        return source.extend
    if len(source.encodings) > 1:
        raise ValueError(
            f"The input's few accented words fit both {' and '.join(source.encodings)}, so {path} could get wrong "
            "letters. Name one with --encoding, or write the input's own format, which keeps its bytes."
        )
    if suffix in (".parquet", ".pq"):
        from .parquet import write_parquet

        return lambda draft, added: write_parquet(draft, _with_numbers(dataset, added))
    grid = source.layout.among_the_rest if source.layout else as_rows
    if suffix == ".xlsx":
        from .sheet_cells import require_fit_in_sheet, write_workbook

        n_rows = len(source.cells) + (len(source.layout.rest) if source.layout else 1)
        require_fit_in_sheet(_flat(source.cells), n_rows, len(ADDED_COLUMNS))
        return lambda draft, added: write_workbook(draft, grid(_flat(_with_numbers(dataset, added))))
    if suffix in (".csv", ".tsv"):
        separator = "," if suffix == ".csv" else "\t"
        return lambda draft, added: _write_delimited(draft, grid(_flat(source.cells).join(added)), separator)
    raise ValueError(f"{path} must end in .csv, .tsv, .xlsx or .parquet.")


def added_columns(dataset: Dataset, labels: Any, scores: Any) -> pd.DataFrame:
    """Each row's class as the file spells it, its score, and whether it was given. No name hides a column."""
    cells, target = dataset.source.cells, dataset.target
    spelled = pd.Series([target.spellings[label] for label in labels.tolist()], cells.index, dtype=object)
    columns = spelled, scores.astype(float).round(6), target.labels.codes >= 0
    return pd.DataFrame(
        {unused(name, cells.columns): each for name, each in zip(ADDED_COLUMNS, columns, strict=True)}
    )


def _with_numbers(dataset: Dataset, added: pd.DataFrame) -> pd.DataFrame:
    """The cells for a format with types. Text becomes numbers where it was read so and that loses nothing."""
    columns = {name: without_blanks(column) for name, column in dataset.source.cells.items()}
    if dataset.source.separator:
        for name, column in dataset.X.select_dtypes("number").items():
            numbers = plain_numbers(columns[name])
            if numbers is not None and numbers.astype(float).equals(column):
                columns[name] = numbers
    columns |= dict(added.items())
    if dataset.source.separator and dataset.target.labels.classes.dtype.kind == "i":
        for name in (dataset.target.name, added.columns[0]):
            columns[name] = columns[name] if (numbers := plain_numbers(columns[name])) is None else numbers
    return pd.DataFrame(columns)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet's lists and records as Python's, since an array's text is rounded and leaves out its middle."""

    def unpacked(cell: Any) -> Any:
        if isinstance(cell, dict):
            return {key: unpacked(each) for key, each in cell.items()}
        return list(map(unpacked, cell.tolist())) if isinstance(cell, np.ndarray) else cell

    return pd.DataFrame(
        {
            name: pd.Series(map(unpacked, column), table.index, dtype=object)
            if column.dtype == object
            else column
            for name, column in table.items()
        }
    )


def _write_delimited(path: Path, rows: Grid, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(defused, row) for row in rows)
