"""SVMlight and LIBSVM files."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from .source import Source, read_bytes, require_room, suffix_of

SUFFIXES = (".svm", ".svmlight", ".libsvm", ".dat", ".txt")
_BYTES_PER_FEATURE = 64  # a few dense vectors of weights


class SVMlightFiles(Source):
    """The rows of several files in a row, with one index base and one width."""

    def __init__(self, paths: Sequence[Path]) -> None:
        texts = [read_bytes(path).decode("utf-8-sig", "surrogateescape") for path in paths]
        self._lines = [
            line for text in texts for line in io.StringIO(text, newline=None).read().split("\n") if line
        ]
        self._rows = [number for number, line in enumerate(self._lines) if line.partition("#")[0].strip()]
        self._suffix = suffix_of(paths[0])
        try:
            self.X = sp.csr_matrix(load_svmlight_file(io.BytesIO(self._bytes(self._lines)))[0])
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"It is not in SVMlight's format ({str(error)[:80]}). For a table, name the labels' column with "
                "--target."
            ) from error
        if not np.isfinite(self.X.data).all():
            raise ValueError("It holds a value that is NaN or infinite. Leave such entries out.")
        require_room(paths[0], _BYTES_PER_FEATURE * self.X.shape[1])
        parts = [[*self._lines[row].split(None, 1), ""][:2] for row in self._rows]
        self.cells = pd.DataFrame(parts, range(1, len(parts) + 1), ["label", "features"], dtype=object)
        self.description = f"SVMlight with {self.X.shape[1]:,} features"

    def can_extend(self, path: Path) -> bool:
        return path.suffix.lower() in (self._suffix, *SUFFIXES)

    def extend(self, path: Path, added: pd.DataFrame) -> None:
        """The format has no further columns, so the prediction takes the label's place and the rest is a comment."""
        lines = list(self._lines)
        for row, features, (label, *others) in zip(
            self._rows, self.cells["features"], added.astype(object).to_numpy(), strict=True
        ):
            comment = " ".join(
                f"{name}={value}" for name, value in zip(added.columns[1:], others, strict=True)
            )
            lines[row] = f"{label} {features} # {comment}"
        path.write_bytes(self._bytes(lines))

    @staticmethod
    def _bytes(lines: list[str]) -> bytes:
        return "\n".join([*lines, ""]).encode("utf-8", "surrogateescape")
