"""Conditions on versions and datasets, such as `n % BLOCK == 0`.

Python's parser reads a constraint, but Python never executes it: this module evaluates the syntax tree itself.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from tracetune.basics.errors import UsageError

Value = float | str

C_TRUE = "1"
_C_FALSE = "0"


class _Operator(NamedTuple):
    apply: Callable[[Any, Any], Any]
    in_c: str


_OPERATORS: dict[type, _Operator] = {
    ast.Add: _Operator(operator.add, "+"),
    ast.Sub: _Operator(operator.sub, "-"),
    ast.Mult: _Operator(operator.mul, "*"),
    ast.Div: _Operator(operator.truediv, "/"),
    ast.Mod: _Operator(operator.mod, "%"),
    ast.Eq: _Operator(operator.eq, "=="),
    ast.NotEq: _Operator(operator.ne, "!="),
    ast.Lt: _Operator(operator.lt, "<"),
    ast.LtE: _Operator(operator.le, "<="),
    ast.Gt: _Operator(operator.gt, ">"),
    ast.GtE: _Operator(operator.ge, ">="),
}
_OTHER_ALLOWED_NODES = (
    ast.BinOp,
    ast.Compare,
    ast.BoolOp,
    ast.And,
    ast.Or,
    ast.UnaryOp,
    ast.Not,
    ast.USub,
    ast.Name,
    ast.Load,
)
_MOST_CHARACTERS = 500
_FLOATING_POINT_IN_C = re.compile(r"\(double\)|\b\d+[.e]")


def as_value(text: str) -> Value:
    """Returns the number that the text spells, or else the text."""
    try:
        return float(text)
    except ValueError:
        return text


class Constraint:
    """One condition. It may be written with Python's `and`, `or` and `not`, or with C's `&&`, `||` and `!`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = _parse(text)
        self.names = _names_in(self._tree)

    def holds(self, values: Mapping[str, Value]) -> bool:
        """Returns whether the condition is true. One that cannot be evaluated, such as a division by 0, is not."""
        try:
            return bool(_evaluate(self._tree, values))
        except (ArithmeticError, TypeError, KeyError):
            return False

    def value(self, values: Mapping[str, Value]) -> float:
        """As a number, for a model. One that cannot be evaluated is the lowest."""
        try:
            return float(_evaluate(self._tree, values))
        except (ArithmeticError, TypeError, KeyError, ValueError):
            return -math.inf

    def as_c(self, fixed: Mapping[str, Value]) -> str:
        """Returns the condition as a C expression, with the `fixed` names replaced by their values.

        The other names must be integers in the C code. The result is `C_TRUE` if the condition always holds.
        """
        expression = _as_c(self._tree, fixed)
        if expression.startswith("("):
            return expression[1:-1]
        return expression


def _parse(text: str) -> ast.expr:
    unreadable = UsageError(f"the constraint '{text[:_MOST_CHARACTERS]}' cannot be read")
    if len(text) > _MOST_CHARACTERS:
        raise unreadable
    in_python = text.replace("&&", " and ").replace("||", " or ")
    in_python = re.sub("!(?!=)", " not ", in_python)
    try:
        tree = ast.parse(in_python.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise unreadable from None
    if not all(_is_allowed(node) for node in ast.walk(tree)):
        raise UsageError(f"the constraint '{text}' may use only + - * / %, comparisons, and, or and not")
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    return type(node) in _OPERATORS or isinstance(node, _OTHER_ALLOWED_NODES)


def _names_in(tree: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _evaluate(node: ast.expr, values: Mapping[str, Value]) -> Any:
    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int() as number):
            return float(number)
        case ast.UnaryOp(ast.Not(), operand):
            return not _evaluate(operand, values)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, values)
        case ast.BoolOp(ast.And(), operands):
            return all(_evaluate(operand, values) for operand in operands)
        case ast.BoolOp(ast.Or(), operands):
            return any(_evaluate(operand, values) for operand in operands)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)].apply(_evaluate_number(left, values), _evaluate_number(right, values))
        case ast.Compare(first, signs, others):
            sides = [_evaluate(side, values) for side in (first, *others)]
            comparisons = zip(signs, pairwise(sides), strict=True)
            return all(_OPERATORS[type(sign)].apply(left, right) for sign, (left, right) in comparisons)
    assert isinstance(node, ast.Constant)
    return node.value


def _evaluate_number(node: ast.expr, values: Mapping[str, Value]) -> Any:
    """Arithmetic is for numbers only, though Python would also join, repeat and format texts with + * and %."""
    value = _evaluate(node, values)
    if isinstance(value, str):
        raise TypeError(f"'{value}' is not a number")
    return value


def _as_c(node: ast.expr, fixed: Mapping[str, Value]) -> str:
    if _names_in(node) <= fixed.keys():
        return _constant_as_c(node, fixed)
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return f"(!{_as_c(operand, fixed)})"
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{_as_c(operand, fixed)})"
        case ast.BoolOp(ast.And(), operands):
            terms = [_as_c(operand, fixed) for operand in operands]
            return _logic_as_c(terms, " && ", deciding=_C_FALSE, neutral=C_TRUE)
        case ast.BoolOp(ast.Or(), operands):
            terms = [_as_c(operand, fixed) for operand in operands]
            return _logic_as_c(terms, " || ", deciding=C_TRUE, neutral=_C_FALSE)
        case ast.BinOp(left, sign, right):
            return _arithmetic_as_c(_as_c(left, fixed), sign, _as_c(right, fixed))
        case ast.Compare(first, signs, others):
            return _comparison_as_c([_as_c(side, fixed) for side in (first, *others)], signs)
    return ast.unparse(node)


def _constant_as_c(node: ast.expr, fixed: Mapping[str, Value]) -> str:
    try:
        return f"{float(_evaluate(node, fixed)):.17g}"
    except (ArithmeticError, TypeError, ValueError):
        return _C_FALSE


def _logic_as_c(terms: list[str], joint: str, *, deciding: str, neutral: str) -> str:
    """Joins the terms and simplifies constants away: `a && 1` is `a`, and `a && 0` is `0`."""
    if deciding in terms:
        return deciding
    terms = [term for term in terms if term != neutral]
    if not terms:
        return neutral
    if len(terms) == 1:
        return terms[0]
    return f"({joint.join(terms)})"


def _arithmetic_as_c(left: str, sign: ast.operator, right: str) -> str:
    if isinstance(sign, ast.Div):
        return f"((double){left} / {right})"
    if isinstance(sign, ast.Mod) and _FLOATING_POINT_IN_C.search(f"{left} {right}"):
        # C's % takes only integers.
        return f"({left} - {right} * (long)((double){left} / {right}))"
    return f"({left} {_OPERATORS[type(sign)].in_c} {right})"


def _comparison_as_c(sides: list[str], signs: list[ast.cmpop]) -> str:
    """C has no chained comparisons, so `a < b < c` becomes `a < b && b < c`."""
    comparisons = []
    for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
        comparisons.append(f"{left} {_OPERATORS[type(sign)].in_c} {right}")
    return f"({' && '.join(comparisons)})"
