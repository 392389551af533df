"""What a command tells of a file and a fit: as plain values for JSON, and those as text."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from ..files import Dataset
from ..preparation import TablePreparation

_MOST_LINES = 30


def describe_reading(dataset: Dataset, preparation: TablePreparation | None) -> dict[str, Any]:
    columns = {}
    if isinstance(dataset.X, pd.DataFrame):
        known = dataset.left_out | (preparation.columns_ if preparation else {})
        columns = {name: known.get(name, "number") for name in dataset.source.cells}
    return {
        "format": dataset.source.description,
        "rows": len(dataset.source.cells),
        "notes": list(dataset.notes),
        "columns": columns,
    }


def describe_fit(dataset: Dataset, model: Any) -> dict[str, Any]:
    is_filled = dataset.target.labels.codes < 0
    labels = {"given": model.transduction_[~is_filled], "filled": model.transduction_[is_filled]}
    if hasattr(model, "baseline_"):
        labels["baseline"] = model.baseline_.transduction_[is_filled]
    classes = [
        {"class": str(spelling)}
        | {name: int(np.count_nonzero(each == label)) for name, each in labels.items()}
        for label, spelling in dataset.target.spellings.items()
    ]
    report: Any = getattr(model, "report_", "The unlabeled rows took no part in this supervised fit.")
    values = dataclasses.asdict(report) if dataclasses.is_dataclass(type(report)) else {}
    return {
        "method": type(model).__name__,
        "classes": classes,
        "report": {"n_changed": getattr(model, "n_changed_", 0), **values, "text": str(report)},
    }


def reading_as_text(account: dict[str, Any]) -> str:
    lines = [
        f"Read {account['rows']:,} rows ({account['format']}).",
        *(f"{note}." for note in account["notes"]),
    ]
    columns = account["columns"]
    numbers = {name for name, how in columns.items() if how == "number" and len(columns) > _MOST_LINES}
    rows = [(_printable(name), columns[name]) for name in columns if name not in numbers]
    rows += [(f"{len(numbers):,} others", "number")] * bool(numbers)
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(lines + [f"  {name:<{width}}  {how}" for name, how in rows])


def fit_as_text(account: dict[str, Any]) -> str:
    counts = pd.DataFrame(account["classes"]).set_index("class").rename(index=_printable)
    counts = counts.rename(columns={"filled": "filled in", "baseline": "by the baseline"})
    return f"{counts.to_string(index_names=False, max_rows=_MOST_LINES, col_space=10)}\n\n{account['report']['text']}"


def _printable(name: str) -> str:
    """A file's text must not steer the terminal."""
    return name if name.isprintable() else repr(name)
