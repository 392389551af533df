"""A partly labeled file of any format, as X and y."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..formulations import Labels
from ..preparation import TablePreparation, is_table
from .columns import type_columns
from .layout import find_column
from .source import Reading, Source, suffix_of
from .target import Target, read_target

ADDED_COLUMNS = ("predicted_label", "label_score", "label_given")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True, eq=False)
class Dataset:
    """``X`` is a DataFrame of typed columns, or SVMlight's sparse matrix. ``left_out`` says why, by column."""

    X: Any
    target: Target
    source: Source
    left_out: dict[str, str]
    notes: tuple[str, ...]

    def prepared(self) -> tuple[Any, TablePreparation | None]:
        """One matrix for the estimators that take X as given, and how a table became it."""
        if not is_table(self.X):
            return self.X, None
        preparation = TablePreparation()
        return preparation.fit_transform(self.X), preparation


def read_dataset(
    paths: Sequence[Path], reading: Reading, vet: Callable[[Labels], None] | None = None
) -> Dataset:
    """Read one table with a ``reading.target``, or else SVMlight files.

    ``vet`` gets a table's labels before the other columns are read, and can refuse the job that early.

    Raises
    ------
    ValueError
        If the file cannot be read, or can be read in two ways. The message names the file and the cause.
    """
    try:
        if reading.target is None:
            return _read_svmlight(paths, reading)
        if len(paths) > 1:
            raise ValueError("Only SVMlight files can be read together. Put the rows into one table.")
        with _collector_paused():
            return _read_table(paths[0], reading.target, reading, vet)
    except ValueError as error:
        if isinstance(error, MemoryError) or str(paths[0]) in str(error):
            raise
        raise ValueError(f"{', '.join(map(str, paths))}: {error}") from error


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A list for each row would set it off again and again, with nothing to collect."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read_svmlight(paths: Sequence[Path], reading: Reading) -> Dataset:
    from .svmlight import SVMlightFiles

    if suffix_of(paths[0]) in (".csv", ".tsv", ".parquet", *_WORKBOOKS):
        raise ValueError("Name the column of labels with --target.")
    if reading.ignore:
        raise ValueError("--ignore takes a table's columns, and an SVMlight file has none.")
    source = SVMlightFiles(paths)
    notes = () if reading.unlabeled else ("Label 0 marks unlabeled rows; with --unlabeled='' it is a class",)
    try:
        target = read_target(source.cells["label"], reading.unlabeled or ("0",))
    except ValueError as error:
        raise ValueError(" ".join([str(error), *(f"{note}." for note in notes)])) from error
    return Dataset(source.X, target, source, {}, notes)


def _read_table(path: Path, target: str, reading: Reading, vet: Callable[[Labels], None] | None) -> Dataset:
    source = _reader(suffix_of(path))(path, target, reading)
    names = list(source.cells)
    target = find_column(target, names, "--target")
    left_out = {find_column(name, names, "--ignore"): "left out: ignored" for name in reading.ignore}
    if set(ADDED_COLUMNS) <= set(names):
        left_out |= {
            name: "left out: from an earlier run" for name in names if name.startswith(ADDED_COLUMNS)
        }
    left_out |= {name: "left out: a pandas index" for name in names if name.startswith("__index_level_")}
    left_out[target] = "the labels"
    if len(left_out) == len(names):
        raise ValueError(f"It has no column to learn from beside {target!r}.")
    labels = read_target(source.cells[target], reading.unlabeled)
    if vet:
        vet(labels.labels)
    X, notes = type_columns(source, [name for name in names if name not in left_out], reading)
    return Dataset(X, labels, source, left_out, (*source.notes, *notes))


def _reader(suffix: str) -> Any:
    """Each format's libraries are imported only for it."""
    if suffix in _WORKBOOKS:
        from .workbook import Workbook

        return Workbook
    if suffix in (".parquet", ".pq"):
        from .parquet import ParquetFile

        return ParquetFile
    from .delimited import DelimitedFile

    return DelimitedFile
