"""Imports point one way, src/semicvx -> solvers -> formulations, also those inside functions."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {"formulations": {"formulations"}, "solvers": {"solvers", "formulations"}}


def parts_imported(source, package):
    """The names directly under ``semicvx`` that a module of ``package`` imports. The top itself is ""."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "semicvx"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_no_layer_imports_one_above_it(layer):
    paths = [path.relative_to(ROOT) for path in (ROOT / layer).rglob("*.py")]
    assert paths
    for path in paths:
        imported = parts_imported((ROOT / path).read_text("utf-8"), ".".join(["semicvx", *path.parent.parts]))
        assert imported <= MAY_IMPORT[layer], path


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        ("def later():\n    from ..solvers import solve", {"solvers"}),
        ("from .. import plots", {"plots"}),
        ("from semicvx import TSVM", {"TSVM"}),
        ("import semicvx, semicvx.solvers.native", {"", "solvers"}),
        ("import numpy\nfrom .labels import Labels", {"formulations"}),
    ],
)
def test_every_spelling_of_an_import_is_seen(source, parts):
    assert parts_imported(source, "semicvx.formulations") == parts
