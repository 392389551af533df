"""One cvxpy expression or constraint as plain text or LaTeX."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .notation import TEMPLATES, latex_symbol, latex_text

_LISTED_INDICES = 6
_SHOWN_SUMMANDS = 20
_INVISIBLE_ATOMS = frozenset({"Promote", "broadcast_to", "psd_wrap", "nonneg_wrap", "symmetric_wrap"})


class Binding(IntEnum):
    """How tightly a rendered piece holds together, which decides where it needs brackets."""

    SUM = 0
    PRODUCT = 1
    POWER = 2
    ATOM = 3


Piece = tuple[str, Binding]


class Renderer:
    """Writes trees with a program's names for its variables, arrays and index sets."""

    def __init__(self, variables: Mapping[str, cp.Variable], data: Mapping[str, Any], *, latex: bool) -> None:
        self._names = {variable.id: name for name, variable in variables.items()}
        self._data = data
        self._latex = latex

    def __call__(self, tree: Any, least: Binding = Binding.SUM) -> str:
        if isinstance(tree, cp.Constraint):
            return self._constraint(tree)
        text, binding = self._expression(tree)
        return text if binding >= least else self.fill("group", text)

    def fill(self, template: str, *operands: object) -> str:
        return TEMPLATES[template][self._latex].format(*operands)

    def join(self, template: str, operands: Iterable[object]) -> str:
        return reduce(lambda left, right: self.fill(template, left, right), map(str, operands))

    def symbol(self, name: str) -> str:
        return latex_symbol(name) if self._latex else name

    def words(self, text: str) -> str:
        return latex_text(text) if self._latex else text

    def number(self, value: float) -> str:
        mantissa, _, exponent = f"{value:g}".partition("e")
        if exponent:
            return self.fill("scientific", mantissa, int(exponent))
        return mantissa.replace("inf", self.fill("infinity"))

    def _constraint(self, constraint: cp.Constraint) -> str:
        sides = constraint.args
        match type(constraint).__name__:
            case "Equality":
                return self.fill("==", self(sides[0]), self(sides[1]))
            case "Inequality" if sides[0].is_constant():  # cvxpy stores x >= 0 as 0 <= x
                return self.fill(">=", self(sides[1]), self(sides[0]))
            case "Inequality":
                return self.fill("<=", self(sides[0]), self(sides[1]))
            case "PSD":
                return self.fill("psd", self(sides[0]))
        return self._call(constraint)

    def _expression(self, node: Any) -> Piece:
        if isinstance(node, cp.Variable | cp.Parameter):
            return self.symbol(self._names.get(node.id, node.name())), Binding.ATOM
        if isinstance(node, cp.Constant):
            return self._constant(node)
        atom, args = type(node).__name__, node.args
        if atom in _INVISIBLE_ATOMS:
            return self._expression(args[0])
        if getattr(node, "axis", None) is not None:
            return self._along_axis(atom, node), Binding.ATOM
        match atom:
            case "AddExpression":
                return self._sum(args)
            case "NegExpression":
                return self.fill("negate", self(args[0], Binding.PRODUCT)), Binding.SUM
            case "MulExpression" if all(map(_is_reshaped_vector, args)) and args[0].shape[1:] == (1,):
                return self.fill("outer", *(self(arg.args[0], Binding.ATOM) for arg in args)), Binding.PRODUCT
            case "multiply" | "MulExpression":
                return self._product(atom, *args), Binding.PRODUCT
            case "DivExpression":
                operands = self(args[0], Binding.PRODUCT), self(args[1], Binding.POWER)
                return self.fill("divide", *operands), Binding.PRODUCT
            case "Power" | "PowerApprox":
                return self.fill("power", self(args[0], Binding.ATOM), self(node.p)), Binding.POWER
            case "quad_over_lin" if _is_number(args[1], 1):
                return self.fill("sum_squares", self(args[0])), Binding.POWER
            case "transpose":
                return self.fill("transpose", self(args[0], Binding.ATOM)), Binding.POWER
            case "index" | "special_index":
                key = node.get_data()[-1]
                return self.fill("index", self(args[0], Binding.ATOM), self._key(key)), Binding.ATOM
            case "maximum" if len(args) == 2 and _is_number(args[1], 0):
                return self.fill("pos", self(args[0])), Binding.ATOM
            case "reshape":
                return (
                    self._expression(args[0])
                    if args[0].ndim < 2 and 1 in node.shape
                    else self._reshaped(node)
                )
            case "Vstack" if all(type(row).__name__ == "Hstack" for row in args):
                rows = (self.join("columns", map(self, row.args)) for row in args)
                return self.fill("blocks", self.join("rows", rows)), Binding.ATOM
            case "diag_mat" | "diag_vec" if node.k == 0:
                return self.fill("call", self.words("diag"), self(args[0])), Binding.ATOM
            case "Sum" | "abs":
                return self.fill(atom.lower(), self(args[0])), Binding.ATOM
            case "norm1" | "norm_inf" | "Pnorm" | "PnormApprox":
                order = 1 if atom == "norm1" else np.inf if atom == "norm_inf" else float(node.p)
                return self.fill("norm", self(args[0]), self.number(order)), Binding.ATOM
        return self._call(node), Binding.ATOM

    def _reshaped(self, node: Any) -> Piece:
        operands = self(node.args[0]), self.join("by", node.shape or (1,))
        return self.fill("call", self.words("reshape"), self.join("list", operands)), Binding.ATOM

    def _along_axis(self, atom: str, node: Any) -> str:
        """Each row's entropy and log partition go by their usual names."""
        operand = node.args[0]
        if node.axis == 1 and atom == "Sum" and type(operand).__name__ == "entr":
            return self.fill("entropy", self(operand.args[0]))
        if node.axis == 1 and atom == "log_sum_exp":
            return self.fill("logsumexp", self(operand))
        axis = self.words(f"axis={node.axis}")
        if atom == "quad_over_lin" and _is_number(node.args[1], 1):
            return self.fill("call", self.words("sum_squares"), self.fill("list", self(operand), axis))
        if atom.startswith("Pnorm") and node.p == 2:
            return self.fill("call", self.words("norm"), self.fill("list", self(operand), axis))
        return self._call(node)

    def _sum(self, summands: list[Any]) -> Piece:
        shown = [s for s in summands if not _is_number(s, 0, negated=True)] or summands[:1]
        if len(shown) == 1:
            return self._expression(shown[0])
        text = self(shown[0])
        for summand in shown[1:_SHOWN_SUMMANDS]:
            summand = _visible(summand)
            if type(summand).__name__ == "NegExpression":
                text = self.fill("minus", text, self(summand.args[0], Binding.PRODUCT))
            else:
                text = self.fill("plus", text, self(summand, Binding.PRODUCT))
        if len(shown) > _SHOWN_SUMMANDS:
            text = self.fill("plus", text, self.words(f"({len(shown) - _SHOWN_SUMMANDS} more)"))
        return text, Binding.SUM

    def _product(self, atom: str, left: Any, right: Any) -> str:
        if _visible(left).shape == () or _visible(right).shape == ():
            template = "scale"
        elif atom == "multiply":
            template = "elementwise"
        else:
            template = "dot" if left.ndim == 1 else "matmul"
        first = self(left, Binding.ATOM if template == "dot" else Binding.PRODUCT)
        return self.fill(template, first, self(right, Binding.POWER))

    def _call(self, node: Any) -> str:
        operands = [self(arg) for arg in node.args]
        if getattr(node, "axis", None) is not None:
            operands.append(self.words(f"axis={node.axis}"))
        for setting in ("k", "M", "p"):  # sum_largest, huber and the norms keep these beside their arguments
            if (value := getattr(node, setting, None)) is not None and np.ndim(value) == 0:
                operands.append(
                    self(value) if isinstance(value, cp.Expression) else self.number(float(value))
                )
        if type(node).__name__.startswith("GeoMean") and len(set(node.w)) > 1:
            operands.append(self.words(f"weights {', '.join(map(str, node.w))}"))
        name = type(node).__name__.removesuffix("Approx").removesuffix("Atom")
        return self.fill("call", self.words(name.lower()), self.join("list", operands))

    def _constant(self, constant: cp.Constant) -> Piece:
        if constant._name is not None:
            return self.symbol(constant._name), Binding.ATOM
        if constant.shape == ():
            value = constant.value.item()
            text = self.number(value)
            return (
                text,
                Binding.SUM if value.real < 0 else Binding.PRODUCT if "cdot" in text else Binding.ATOM,
            )
        return self._array(constant.value), Binding.ATOM

    def _array(self, array: Any) -> str:
        return self._name_of(array) or self.fill("array", self.join("by", array.shape))

    def _name_of(self, array: Any) -> str | None:
        for name, known in self._data.items():
            if getattr(known, "shape", None) == array.shape and sp.issparse(known) == sp.issparse(array):
                differs = (known != array).nnz if sp.issparse(array) else not np.array_equal(known, array)
                if not differs:
                    return self.symbol(name)
        return None

    def _key(self, key: Any) -> str:
        if isinstance(key, tuple):
            return self.join("list", map(self._key, key))
        if isinstance(key, slice):
            ends = ["" if end is None else str(end) for end in (key.start, key.stop, key.step)]
            return ":".join(ends).removesuffix(":")
        indices = np.asarray(key)
        if indices.ndim == 0:
            return str(key)
        if indices.ndim == 1 and 0 < len(indices) <= _LISTED_INDICES and indices.dtype != bool:
            return self._name_of(indices) or str(indices.tolist())
        return self._array(indices)


def _visible(node: Any) -> Any:
    return _visible(node.args[0]) if type(node).__name__ in _INVISIBLE_ATOMS else node


def _is_reshaped_vector(node: Any) -> bool:
    return type(node).__name__ == "reshape" and node.args[0].ndim == 1


def _is_number(node: Any, number: float, *, negated: bool = False) -> bool:
    node = _visible(node)
    if negated and type(node).__name__ == "NegExpression":
        node = _visible(node.args[0])
    return isinstance(node, cp.Constant) and node._name is None and node.shape == () and node.value == number
