"""Where the table stands among a sheet's titles, empty rows and footnotes."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..preparation import plain
from .spellings import MISSING

Grid = Sequence[Sequence[Any]]

_ROWS_ABOVE_HEADER = 100
_ROWS_COMPARED = 10
_DIGIT, _NUMBER = re.compile(r"^\W*\d"), re.compile(r"[-+]?\d[\d.,]*")
_DASHES = re.compile(r"\s*-+\s*")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale|average|mean):?")


class NoSuchColumn(ValueError):
    """No header holds the name that was asked for."""


@dataclass(frozen=True)
class Layout:
    """The positions of the ``header`` and the data ``rows`` in a grid, and a distinct name for each column.

    ``rest`` has the cells of all but the data rows, by position.
    """

    header: int
    rows: list[int]
    names: list[str]
    notes: tuple[str, ...]
    rest: dict[int, Sequence[Any]]

    def cells(self, grid: Grid, numbers: Sequence[int]) -> pd.DataFrame:
        padding = [""] * len(self.names)
        rows = [[*grid[row], *padding[len(grid[row]) :]] for row in self.rows]
        return pd.DataFrame(rows, [numbers[row] for row in self.rows], self.names, dtype=object)

    def placed(self, table: pd.DataFrame) -> dict[int, Sequence[Any]]:
        """The names and rows of a ``table`` that has a row for each data row, by position."""
        return dict(zip([self.header, *self.rows], as_rows(table), strict=True))

    def among_the_rest(self, table: pd.DataFrame) -> Grid:
        """The grid, with ``table`` in the place of its own and the header as it was written."""
        rows, heading = self.placed(table) | self.rest, self.rest[self.header]
        padding = [""] * (len(self.names) - len(heading))
        rows[self.header] = [*heading, *padding, *table.columns[len(self.names) :]]
        return [rows[position] for position in range(len(rows))]


def as_rows(table: pd.DataFrame) -> Grid:
    """The names, then the rows, with None for a missing cell."""
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]


def find_column(wanted: str, names: Collection[str], option: str) -> str:
    """The one name that is ``wanted``, exactly or else but for case and spacing."""
    found = [name for name in names if name == wanted] or [n for n in names if plain(n) == plain(wanted)]
    if len(found) > 1:
        raise ValueError(f"{option} {wanted!r} fits {len(found)} columns. Rename all but one.")
    if not found:
        close = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(wanted, names, 1))
        raise NoSuchColumn(f"{option} {wanted!r} is not a column.{close} The columns are {listed(names)}.")
    return found[0]


def listed(names: Collection[Any], most: int = 12) -> str:
    return ", ".join(repr(str(name)[:40]) for name in list(names)[:most]) + ", ..." * (len(names) > most)


def find_header(grid: Grid, target: str) -> int:
    """The fullest of the first rows that name the target, since a title may name it too.

    So may a class, as in a column "spam" of "spam" and "ham", and its row is the fuller if a column has no name.
    """
    top = [list(map(str, _filled(row))) for row in grid[:_ROWS_ABOVE_HEADER]]
    if not any(top):
        raise NoSuchColumn("It holds no table.")
    naming = [position for position, row in enumerate(top) if plain(target) in map(plain, row)]
    header = max(naming or range(len(top)), key=lambda position: len(top[position]))
    name = find_column(target, top[header], "--target")
    column = list(map(str, grid[header])).index(name)
    for row in naming[: naming.index(header)]:
        is_above = plain(target) in map(plain, grid[row][column : column + 1])
        if is_above and 2 * len(top[row]) > len(top[header]) and any(top[row + 1 : row + 2]):
            return row
    return header


def find_layout(grid: Grid, target: str, numbers: Sequence[int], unit: str) -> Layout:
    """``numbers`` has each row's line or row number, which ``unit`` names."""
    header = find_header(grid, target)
    heading = [str(cell) for cell in grid[header]]
    label = heading.index(find_column(target, heading, "--target"))
    rows = [row for row in range(header + 1, len(grid)) if any(str(cell).strip() for cell in grid[row])]
    others = {row for row in rows if grid[row] == grid[header] or _is_comment(grid[row], len(heading))}
    others |= set(rows[:1] if _is_units(grid, rows, label) else [])
    rows = [row for row in rows if row not in others]
    n_data = _count_before_footer(grid, rows, label)
    rows, others = rows[:n_data], others | set(rows[n_data:])
    if not rows:
        raise ValueError("It has a header and no rows.")
    for row in rows:
        if _filled(grid[row][len(heading) :]):
            raise ValueError(
                f"{unit.capitalize()} {numbers[row]} has {len(grid[row])} cells, and the header {len(heading)}. "
                "Put a cell that holds the separator in double quotes."
            )

    def note(which: Collection[int], what: str) -> list[str]:
        shown = ", ".join(str(numbers[row]) for row in sorted(which)[:5]) + ", ..." * (len(which) > 5)
        return [f"{what}: {unit}{'s' * (len(which) > 1)} {shown}"] if which else []

    short = [row for row in rows if len(grid[row]) < len(heading)]
    notes = note([header] if header else [], "The header") + note(others, "Not data, so given no label")
    notes += note(short, "Shorter than the header, so their last cells count as empty")
    heading += [""] * (max(len(grid[row]) for row in rows) - len(heading))
    names: dict[str, None] = {}
    for position, name in enumerate(heading, 1):
        names[unused(name if name.strip() else f"column {position}", names)] = None
    rest = {row: grid[row] for row in set(range(len(grid))).difference(rows)}
    return Layout(header, rows, list(names), tuple(notes), rest)


def unused(name: str, taken: Collection[str]) -> str:
    """``name``, with a number if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        candidate = f"{name}_{(number := number + 1)}"
    return candidate


def _is_comment(row: Sequence[Any], width: int) -> bool:
    return len(row) == 1 < width - 1 and row[0].startswith("#")


def _is_units(grid: Grid, rows: list[int], label: int) -> bool:
    """Whether the first row has no number, but dashes, or units such as "kg" or "(%)" over columns of numbers.

    A row of data can have a word in a number's place too. Its other cells give it away.
    """
    if len(rows) <= _ROWS_COMPARED or any(_DIGIT.search(str(cell)) for cell in _filled(grid[rows[0]])):
        return False
    if all(_DASHES.fullmatch(str(cell)) for cell in _filled(grid[rows[0]])):
        return True
    first, below = grid[rows[0]], zip(*(grid[row] for row in rows[1 : _ROWS_COMPARED + 1]), strict=False)
    is_unit = [
        all(_NUMBER.fullmatch(str(each).strip()) for each in column)
        for cell, column in zip(first, below, strict=False)
        if not MISSING.fullmatch(plain(cell))
    ]
    describes_label = bool(_filled(first[label : label + 1]))
    is_likely = any(is_unit) and (describes_label or 2 * sum(is_unit) > len(is_unit))
    return is_likely and not _shares_a_word(grid, first, rows[1:])


def _shares_a_word(grid: Grid, row: Sequence[Any], others: list[int]) -> bool:
    """Whether a word of ``row`` recurs in its column, as a class or a category does."""
    return any(
        cell in grid[other][column : column + 1]
        for column, cell in enumerate(row)
        if isinstance(cell, str) and not _DIGIT.search(cell) and not MISSING.fullmatch(plain(cell))
        for other in others
    )


def _count_before_footer(grid: Grid, rows: list[int], label: int) -> int:
    """Totals at the end are no data, and nor are lone remarks that stand apart from fuller rows."""
    count = len(rows)
    for position in range(len(rows) - 1, max(0, len(rows) - _ROWS_COMPARED), -1):
        row, above = grid[rows[position]], rows[:position]
        first, *others = _filled(row)
        if _TOTAL.fullmatch(plain(first)):
            own = _filled(row[label : label + 1])
            is_labeled = own and any(own[0] in grid[each][label : label + 1] for each in above)
            if is_labeled or _shares_a_word(grid, row, above):
                break
            count = position
        elif others or not isinstance(first, str):
            break
        # In a file of texts and labels, an unlabeled row fills one cell too.
        elif all(len(_filled(grid[each])) > 1 for each in above[-_ROWS_COMPARED:]):
            stands_apart = rows[position] - above[-1] > 1 or len(row) == 1 < len(grid[above[-1]]) - 1
            count = position if stands_apart else count
    return count


def _filled(row: Sequence[Any]) -> list[Any]:
    return [cell for cell in row if str(cell).strip()]
