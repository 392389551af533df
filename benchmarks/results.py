"""Rerun the published experiments, and write their tables and figures into docs/results.md."""

from measure import run_parts
from pages import DOCS, writing_to
from published_relaxations import book, heart, rcv1, root_gaps, uci
from published_text import six_documents, text, text_curves

PARTS = [text, text_curves, six_documents, book, uci, rcv1, root_gaps, heart]

if __name__ == "__main__":
    run_parts(__doc__, *(writing_to(DOCS / "results.md", part) for part in PARTS))
