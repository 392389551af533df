"""The README's and the manual's snippets, and the docstrings' examples, run as they are printed."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import semicvx
import semicvx.formulations
import semicvx.solvers

ROOT = Path(__file__).parent.parent
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if SNIPPET.search(page.read_text("utf-8"))
]
MODULES = {
    module.name
    for package in (semicvx, semicvx.formulations, semicvx.solvers)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
} - {"semicvx.__main__"}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_snippets_run_and_print_what_the_page_shows(page, capsys):
    text = page.read_text("utf-8")
    exec("\n".join(SNIPPET.findall(text)), {"__name__": "snippet"})
    printed = capsys.readouterr().out
    for shown in re.findall(r"^```output\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        assert shown in printed


def test_docstring_examples():
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in sorted(MODULES)]
    assert sum(outcome.attempted for outcome in outcomes) > 10
    assert sum(outcome.failed for outcome in outcomes) == 0
