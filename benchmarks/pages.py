"""Tables and figures that a benchmark writes into the manual."""

import functools
import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parent.parent / "docs"
FIGURES = DOCS / "figures"


def as_markdown(rows, title, columns, number_format=".1f"):
    """A table from a dictionary of rows. ``title`` heads the column of their names."""
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis(title)
    cells = table.map(lambda cell: format(cell, number_format) if isinstance(cell, float) else cell)
    return cells.to_markdown(disable_numparse=True)


def writing_to(page, part):
    """``part``, whose paragraphs now replace what stands between its two markers on the page."""
    start, end = f"<!-- {part.__name__} -->", f"<!-- /{part.__name__} -->"

    @functools.wraps(part)
    def write(folder):
        section = "\n\n".join([start, *part(folder), end])
        print(section, flush=True)
        text, count = re.subn(f"{start}.*{end}", lambda _: section, page.read_text("utf-8"), flags=re.DOTALL)
        if count == 0:
            raise ValueError(f"{page} has no place for this part. Add {start} and {end}.")
        page.write_text(text, "utf-8")

    return write
