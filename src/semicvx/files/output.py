"""Writing a labeled copy of a file, whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .columns import plain_numbers, without_blanks
from .dataset import ADDED_COLUMNS, Dataset
from .layout import unused

_FORMULA = re.compile(r"(?![+-][\d.,]*(e[+-]?\d+)?$)\s*[=+\-@]", re.IGNORECASE)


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
    write: Callable[[Path, pd.DataFrame], None]
    if suffix == ".xlsx":
        from .workbook import require_fit_in_sheet
        from .workbook import write_workbook as write

        require_fit_in_sheet(source.cells, len(ADDED_COLUMNS))
    elif suffix in (".parquet", ".pq"):
        from .parquet import write_parquet as write
    elif suffix in (".csv", ".tsv"):
        write = partial(_write_delimited, "," if suffix == ".csv" else "\t")
    else:
        raise ValueError(f"{path} must end in .csv, .tsv, .xlsx or .parquet.")
    return lambda draft, added: write(draft, _converted(dataset, added))


def added_columns(dataset: Dataset, labels: Any, scores: Any) -> pd.DataFrame:
    """Each row's class as the file spells it, its score, and whether it was given. No name hides a column."""
    cells, target = dataset.source.cells, dataset.target
    spelled = pd.Series([target.spellings[label] for label in labels.tolist()], cells.index, dtype=object)
    columns = spelled, scores.astype(float).round(6), target.labels.codes >= 0
    return pd.DataFrame(
        {unused(name, cells.columns): each for name, each in zip(ADDED_COLUMNS, columns, strict=True)}
    )


def _converted(dataset: Dataset, added: pd.DataFrame) -> pd.DataFrame:
    """The cells for another format. Text becomes numbers where it was read so and that loses nothing."""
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


def _write_delimited(separator: str, path: Path, table: pd.DataFrame) -> None:
    """CSV cannot mark a cell as text, so an apostrophe keeps a spreadsheet from running it."""

    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    cells = {guarded(name): pd.Series(map(guarded, column), dtype=object) for name, column in table.items()}
    pd.DataFrame(cells).to_csv(path, sep=separator, index=False, lineterminator="\r\n")
