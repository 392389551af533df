"""The lessons run as they are stored, with their own asserts, and read cleanly without running."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"
PRIVATE_NAME = re.compile(r"\._[a-z]|semicvx\.\w+\.\w+|from semicvx\.")
MACHINE_PATH = re.compile(r"/(tmp|home|root|Users)/|site-packages")
lessons = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def complaints(notebook):
    return [each for each in outputs(notebook) if each.output_type == "error" or each.get("name") == "stderr"]


def count_shown(notebook, kind):
    return sum(kind in output.get("data", {}) for output in outputs(notebook))


@lessons
def test_a_lesson_runs_without_warnings_and_draws_what_is_stored(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    stored, fresh = nbformat.read(path, 4), nbformat.read(path, 4)
    NotebookClient(fresh, timeout=600, startup_timeout=600).execute(cwd=str(tmp_path))
    assert complaints(fresh) == []
    for kind in ("image/png", "text/latex"):
        assert count_shown(fresh, kind) == count_shown(stored, kind) > 0


@lessons
def test_a_lesson_is_stored_whole_and_clean(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert complaints(notebook) == []
    assert not any("execution" in cell.metadata for cell in cells)  # timestamps
    assert not any(PRIVATE_NAME.search(cell.source) for cell in cells)
    texts = [each.get("text") or each.data.get("text/plain", "") for each in outputs(notebook)]
    assert not MACHINE_PATH.search(json.dumps([notebook.metadata, texts]))
    assert f"]({path.name})" in (FOLDER / "README.md").read_text("utf-8")

    is_solution = ["solution" in cell.metadata.get("tags", []) for cell in notebook.cells]
    assert is_solution == sorted(is_solution)
    assert notebook.cells[is_solution.index(True)].source.startswith("## Solutions")
