"""A whole program as plain text or LaTeX, generated from its cvxpy expressions."""

from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING

import cvxpy as cp

from .expressions import attributes
from .notation import latex_text
from .rendering import Renderer

if TYPE_CHECKING:
    from .program import Program

_OPERATORS = ("+", "-")
_SHOWN_LINES = 100
_SHOWN_CONSTRAINTS_PER_NAME = 4
_LATEX_ENTRIES_PER_LINE = 5  # a longer list of data pushes the names of the parts off the page

Line = tuple[str, str, str]  # keyword, formula, name of the part


def as_text(program: "Program") -> str:
    lines = _lines(program, Renderer(program.variables, program.data, latex=False))
    width = max((len(formula) for _, formula, name in lines if name), default=0)
    rows = [program.title]
    for keyword, formula, name in lines:
        lead = f"{keyword:>11}" if keyword in _OPERATORS else f"{keyword:<11}"
        rows.append(f"{lead} {formula:<{width}}  [{name}]" if name else f"{lead} {formula}")
    return "\n".join(rows)


def as_latex(program: "Program") -> str:
    lines = _lines(program, Renderer(program.variables, program.data, latex=True), _LATEX_ENTRIES_PER_LINE)
    rows = [
        " & ".join(
            [
                keyword if keyword in _OPERATORS else latex_text(keyword),
                formula,
                latex_text(name and f"({name})"),
            ]
        )
        for keyword, formula, name in lines
    ]
    return "\\begin{array}{rll}\n" + " \\\\\n".join(rows) + "\n\\end{array}"


def _lines(program: "Program", render: Renderer, per_line: int = _SHOWN_LINES) -> list[Line]:
    terms = [(render(expression), name) for name, expression in program.terms.items()] or [("0", "")]
    constraints = [
        (_constraints(trees, render), name) for name, trees in program.constraints.items() if trees
    ]
    definitions = [
        (render.fill("define", render.symbol(name), render(define())), "")
        for name, define in program.definitions.items()
    ]
    lines = [
        *_block("maximize" if program.maximize else "minimize", "+", terms, render),
        *_block("subject to", "", constraints, render),
        *_block("where", "", definitions, render),
    ]
    for keyword, entries in (
        ("over", list(_domains(program, render))),
        ("with", list(_data(program, render))),
    ):
        for start in range(0, len(entries), per_line):
            lines.append(
                ("" if start else keyword, render.join("list", entries[start : start + per_line]), "")
            )
    return lines


def _block(keyword: str, continuation: str, entries: list[tuple[str, str]], render: Renderer) -> list[Line]:
    if len(entries) > _SHOWN_LINES:
        entries = [*entries[:_SHOWN_LINES], (render.words(f"({len(entries) - _SHOWN_LINES} more)"), "")]
    lines = [(keyword, *entry) for entry in entries[:1]]
    for formula, name in entries[1:]:
        is_subtracted = continuation == "+" and formula.startswith("-")
        lines.append(("-", formula[1:], name) if is_subtracted else (continuation, formula, name))
    return lines


def _constraints(trees: tuple[cp.Constraint, ...], render: Renderer) -> str:
    shown = [render(tree) for tree in trees[:_SHOWN_CONSTRAINTS_PER_NAME]]
    if len(trees) > len(shown):
        shown.append(render.words(f"({len(trees) - len(shown)} more)"))
    return render.join("list", shown)


def _domains(program: "Program", render: Renderer) -> Iterator[str]:
    defining = [variable for define in program.definitions.values() for variable in define().variables()]
    free = [variable for name, variable in program.variables.items() if name not in program.definitions]
    signs = {program[name].id for name in program.signs}
    for variable in {variable.id: variable for variable in defining + free}.values():
        marks = attributes(variable)
        values = (
            "bits" if marks.pop("boolean", False) else "integers" if marks.pop("integer", False) else "reals"
        )
        space = render.fill("signs" if variable.id in signs else values)
        if variable.shape:
            space = render.fill("space", space, render.join("by", variable.shape))
        domain = render.fill("in", render(variable), space)
        yield render.fill("note", domain, render.words(f"({', '.join(marks)})")) if marks else domain


def _data(program: "Program", render: Renderer) -> Iterator[str]:
    for name, value in program.data.items():
        if isinstance(value, Real):
            yield render.fill("define", render.symbol(name), render.number(float(value)))
        elif getattr(value, "shape", ()):
            yield render.fill(
                "define", render.symbol(name), render.fill("array", render.join("by", value.shape))
            )
