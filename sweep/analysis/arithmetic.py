"""Arithmetic in the axes, such as "-b * min(s, 2)". It is parsed, and never run as code."""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sweep.cells import Array

_LONGEST = 400  # characters, which also bounds the depth of the tree
_ALLOWED = (
    "use numbers, axes, + - * / **, min, max, abs, sqrt, exp, log, comparisons, and, or and not"
)


def _equal(left: Array, right: Array) -> Array:
    """Coordinates are rounded to 12 digits, so b = 1.3 must equal 1 + a at a = 0.3."""
    if _is_text(left) or _is_text(right):
        spell = np.vectorize(_spelt, otypes=[object])
        return np.asarray(spell(left) == spell(right), dtype=bool)
    return np.isclose(left, right, rtol=1e-10, atol=0)


def _spelt(value: str | float) -> str:
    """An axis such as p = [64, "4n"] holds its numbers as text."""
    try:
        return f"{float(value):.10g}"
    except ValueError:
        return str(value)


def _less(left: Array, right: Array) -> Array:
    return (_number(left) < _number(right)) & ~_equal(left, right)


_OPERATORS: dict[type, Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Callable[[Array, Array], Array]] = {
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: ~_equal(left, right),
    ast.Lt: _less,
    ast.Gt: lambda left, right: _less(right, left),
    ast.LtE: lambda left, right: _less(left, right) | _equal(left, right),
    ast.GtE: lambda left, right: _less(right, left) | _equal(left, right),
}
_OF_ONE: dict[str, np.ufunc] = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log}
_OF_SEVERAL: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_CONSTANTS = {"inf": math.inf, "pi": math.pi}


@dataclass(frozen=True)
class Expression:
    """A parsed expression. Every method raises ValueError for what is not arithmetic."""

    tree: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Expression":
        if len(text) > _LONGEST:
            raise ValueError(f"has {len(text):,} characters, and the limit is {_LONGEST}")
        try:
            return cls(ast.parse(text.strip().replace("^", "**"), mode="eval").body)
        except (SyntaxError, ValueError):
            raise ValueError(f"{text!r} is not arithmetic; {_ALLOWED}") from None

    @property
    def names(self) -> list[str]:
        """The axes that it refers to."""
        nodes = list(ast.walk(self.tree))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        found = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
        return sorted(found - set(_CONSTANTS))

    def number(self, axes: Mapping[str, Array]) -> Array:
        """Its value, for arrays that broadcast."""
        with np.errstate(all="ignore"):
            return _number(_value(self.tree, axes))

    def condition(self, axes: Mapping[str, Array]) -> Array:
        """Where it holds."""
        with np.errstate(all="ignore"):
            return _condition(_value(self.tree, axes))


def _value(node: ast.expr, axes: Mapping[str, Array]) -> Array:
    match node:
        case ast.Constant(value=int() | float() | str() as value):
            # Through text, a whole number beyond float64 becomes inf and raises no error.
            return np.asarray(value if isinstance(value, bool | str) else float(str(value)))
        case ast.Name(id=name):
            return np.asarray(_CONSTANTS[name] if name in _CONSTANTS else axes[name])
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            operands = _number(_value(left, axes)), _number(_value(right, axes))
            return _OPERATORS[type(operator)](*operands)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_number(_value(operand, axes)))
        case ast.Call(ast.Name(id=name), arguments, []):
            return _call(name, [_number(_value(argument, axes)) for argument in arguments])
    return _truth(node, axes)


def _truth(node: ast.expr, axes: Mapping[str, Array]) -> Array:
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return ~_condition(_value(operand, axes))
        case ast.BoolOp(operator, operands):
            join = np.logical_and if isinstance(operator, ast.And) else np.logical_or
            return reduce(join, [_condition(_value(operand, axes)) for operand in operands])
        case ast.Compare(first, signs, rest) if all(type(sign) in _COMPARISONS for sign in signs):
            terms = [_value(term, axes) for term in (first, *rest)]
            links = zip(signs, terms, terms[1:])
            return reduce(np.logical_and, [_COMPARISONS[type(s)](x, y) for s, x, y in links])
    raise ValueError(f"{ast.unparse(node)!r} is not arithmetic; {_ALLOWED}")


def _call(name: str, arguments: list[Array]) -> Array:
    if name in _OF_ONE and len(arguments) == 1:
        return _OF_ONE[name](arguments[0])
    if name in _OF_SEVERAL and len(arguments) > 1:
        return reduce(_OF_SEVERAL[name], arguments)
    raise ValueError(f"there is no function {name} of {len(arguments)} value(s); {_ALLOWED}")


def _is_text(values: Array) -> bool:
    return values.dtype.kind not in "biuf"


def _number(values: Array) -> Array:
    if _is_text(values):
        raise ValueError('text can only be compared, as in features == "sine"')
    return values.astype(float)


def _condition(values: Array) -> Array:
    if values.dtype.kind != "b":
        raise ValueError('needs a condition, as in "b <= 1 + a and s > 1"')
    return values
