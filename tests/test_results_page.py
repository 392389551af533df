"""The results command rewrites its own sections, and nothing else."""

import pytest
from pages import writing_to


def table(folder):
    return [rf"new \1 from {folder}", "a note"]


def test_a_part_replaces_only_its_section(tmp_path):
    page, other = tmp_path / "page.md", "<!-- table_2 -->\nkept\n<!-- /table_2 -->\n"
    page.write_text(f"± before\n<!-- table -->\nold\n<!-- /table -->\n{other}", "utf-8")
    for _ in range(2):
        writing_to(page, table)("data")
    expected = f"± before\n<!-- table -->\n\nnew \\1 from data\n\na note\n\n<!-- /table -->\n{other}"
    assert page.read_text("utf-8") == expected


def test_a_page_without_the_markers_is_left_alone(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("prose")
    with pytest.raises(ValueError, match="no place for this part"):
        writing_to(page, table)("data")
    assert page.read_text() == "prose"
