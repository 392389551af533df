"""Parquet files."""

import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .source import Reading, Source, require_room

_BYTES_PER_CELL = 40
_COPIES_OF_DATA = 4


class ParquetFile(Source):
    """Keeps the Arrow table, so that a copy has the same types."""

    description = "Parquet"

    def __init__(self, path: Path, target: str, reading: Reading) -> None:
        try:
            with pq.ParquetFile(path) as file:
                about = file.metadata
                stored = sum(about.row_group(each).total_byte_size for each in range(about.num_row_groups))
                require_room(
                    path, _COPIES_OF_DATA * stored + _BYTES_PER_CELL * about.num_rows * about.num_columns
                )
                self._table = file.read()
        except pa.ArrowException as error:
            raise ValueError(f"It is not a Parquet file that can be read ({error}).") from error
        self.cells = self._table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        self.cells.index += 1

    def can_extend(self, path: Path) -> bool:
        return path.suffix.lower() in (".parquet", ".pq")

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        table = self._table
        for name in added:
            table = table.append_column(name, pa.array(added[name].tolist()))
        pq.write_table(table, path)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    """A column has one type, so one that mixes several becomes text."""
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]) in ("mixed", "mixed-integer")]
    types = dict.fromkeys(mixed, "string")
    # A workbook gives midnight as a date, and Arrow would cut all times to match a first one.
    for name in table:
        if pd.api.types.infer_dtype(table[name]) == "date" and datetime.datetime in map(type, table[name]):
            types[name] = "datetime64[us]"
    table.astype(types).to_parquet(path, index=False)
