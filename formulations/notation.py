"""The symbols of the two printed forms. ``{0}``, ``{1}`` stand for operands."""

import re

# Each entry is (plain text, LaTeX).
TEMPLATES = {
    "group": ("({0})", r"\left({0}\right)"),
    "plus": ("{0} + {1}", "{0} + {1}"),
    "minus": ("{0} - {1}", "{0} - {1}"),
    "negate": ("-{0}", "-{0}"),
    "scale": ("{0} * {1}", r"{0} \cdot {1}"),
    "elementwise": ("{0} * {1}", r"{0} \circ {1}"),
    "matmul": ("{0} @ {1}", r"{0} \, {1}"),
    "dot": ("{0} @ {1}", r"{{{0}}}^\top {1}"),
    "divide": ("{0} / {1}", "{0} / {1}"),
    "power": ("{0}^{1}", "{0}^{{{1}}}"),
    "index": ("{0}[{1}]", "{{{0}}}_{{{1}}}"),
    "transpose": ("{0}'", r"{{{0}}}^\top"),
    "sum": ("sum({0})", r"\sum \left({0}\right)"),
    "pos": ("pos({0})", r"\left({0}\right)_+"),
    "abs": ("|{0}|", r"\left|{0}\right|"),
    "sum_squares": ("||{0}||^2", r"\left\|{0}\right\|^2"),
    "norm": ("||{0}||_{1}", r"\left\|{0}\right\|_{{{1}}}"),
    "entropy": ("H({0})", r"H\left({0}\right)"),
    "logsumexp": ("logsumexp({0})", r"\operatorname{{logsumexp}}\left({0}\right)"),
    "outer": ("outer({0}, {1})", r"{0} \, {{{1}}}^\top"),
    "call": ("{0}({1})", r"{0}\left({1}\right)"),
    "array": ("array({0})", r"\left[\,\cdot\,\right]_{{{0}}}"),
    "blocks": ("[{0}]", r"\begin{{bmatrix}} {0} \end{{bmatrix}}"),
    "columns": ("{0}, {1}", "{0} & {1}"),
    "rows": ("{0}; {1}", r"{0} \\ {1}"),
    "by": ("{0}x{1}", r"{0} \times {1}"),
    "infinity": ("inf", r"\infty"),
    "scientific": ("{0}e{1}", r"{0} \cdot 10^{{{1}}}"),
    "==": ("{0} == {1}", "{0} = {1}"),
    "<=": ("{0} <= {1}", r"{0} \le {1}"),
    ">=": ("{0} >= {1}", r"{0} \ge {1}"),
    "psd": ("{0} >> 0", r"{0} \succeq 0"),
    "define": ("{0} = {1}", "{0} = {1}"),
    "in": ("{0} in {1}", r"{0} \in {1}"),
    "space": ("{0}^{1}", "{0}^{{{1}}}"),
    "note": ("{0} {1}", r"{0}\; {1}"),
    "list": ("{0}, {1}", r"{0},\; {1}"),
    "reals": ("R", r"\mathbb{{R}}"),
    "integers": ("Z", r"\mathbb{{Z}}"),
    "bits": ("{{0, 1}}", r"\{{0, 1\}}"),
    "signs": ("{{-1, +1}}", r"\{{-1, +1\}}"),
}

_GREEK = frozenset(
    {"alpha", "beta", "gamma", "eta", "theta", "mu", "nu", "xi", "pi", "rho", "tau", "Phi", "Pi"}
)
_SYMBOLS = {"y_L": r"{y^{\text{given}}}"}  # a subscript would look like the variable's entries y[L]
_MATH_MODE_SPELLING = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", "<": "{<}", ">": "{>}", "`": "'"}


def latex_text(text: str) -> str:
    """Users' words as LaTeX that shows them and does nothing else.

    Special characters go between the ``\\text`` groups, since renderers disagree on escapes inside them.
    """
    pieces = re.split(r"([\\^~<>`{}$%&#_])", " ".join(text.split()))
    return "".join(
        _MATH_MODE_SPELLING.get(piece, "\\" + piece) if position % 2 else rf"\text{{{piece}}}"
        for position, piece in enumerate(pieces)
        if piece
    )


def latex_symbol(name: str) -> str:
    """``C_unlabeled`` as a letter with a subscript, ``alpha`` as a Greek letter, anything else as text."""
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    head, _, subscript = name.partition("_")
    if head not in _GREEK and not re.fullmatch("[A-Za-z]", head):
        return latex_text(name)
    letter = "\\" + head if head in _GREEK else head
    return f"{letter}_{{{latex_text(subscript)}}}" if subscript else letter
