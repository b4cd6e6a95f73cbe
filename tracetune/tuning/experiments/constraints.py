"""Conditions on versions and datasets, such as `n % BLOCK == 0`. Python parses them, and never runs them."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from tracetune.basics.errors import UsageError

Value = float | str
_OPERATORS: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Add: (operator.add, "+"),
    ast.Sub: (operator.sub, "-"),
    ast.Mult: (operator.mul, "*"),
    ast.Div: (operator.truediv, "/"),
    ast.Mod: (operator.mod, "%"),
    ast.Eq: (operator.eq, "=="),
    ast.NotEq: (operator.ne, "!="),
    ast.Lt: (operator.lt, "<"),
    ast.LtE: (operator.le, "<="),
    ast.Gt: (operator.gt, ">"),
    ast.GtE: (operator.ge, ">="),
}
_OTHERS = (ast.BinOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.Name, ast.Load)
_LONGEST = 500
_FRACTIONAL = re.compile(r"\(double\)|\b\d+[.e]")


def as_value(text: str) -> Value:
    try:
        return float(text)
    except ValueError:
        return text


class Constraint:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            plain = re.sub("!(?!=)", " not ", text.replace("&&", " and ").replace("||", " or ")).strip()
            self._tree = ast.parse(plain if len(text) <= _LONGEST else "", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UsageError(f"the constraint '{text[:_LONGEST]}' cannot be read") from None
        for node in ast.walk(self._tree):
            is_value = isinstance(node, ast.Constant) and isinstance(node.value, int | float | str)
            if not (is_value or type(node) in _OPERATORS or isinstance(node, _OTHERS)):
                raise UsageError(f"the constraint '{text}' may use only + - * / %, comparisons, and, or and not")
        self.names = {node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)}

    def holds(self, values: Mapping[str, Value]) -> bool:
        try:
            return bool(_value(self._tree, values))
        except (ArithmeticError, TypeError, KeyError):
            return False

    def as_c(self, fixed: Mapping[str, Value]) -> str:
        """Over the names that are not fixed, which are whole numbers there. It is "1" if it always holds."""
        text = _as_c(self._tree, fixed)
        return text[1:-1] if text.startswith("(") else text


def _value(node: ast.expr, values: Mapping[str, Value]) -> Any:
    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int() as number):
            return float(number)
        case ast.UnaryOp(sign, part):
            return not _value(part, values) if isinstance(sign, ast.Not) else -_value(part, values)
        case ast.BoolOp(kind, parts):
            return (all if isinstance(kind, ast.And) else any)(_value(part, values) for part in parts)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)][0](_value(left, values) + 0, _value(right, values) + 0)  # numbers only
        case ast.Compare(left, signs, rest):
            sides = [_value(part, values) for part in (left, *rest)]
            return all(_OPERATORS[type(sign)][0](*sides[at : at + 2]) for at, sign in enumerate(signs))
    assert isinstance(node, ast.Constant)
    return node.value


def _as_c(node: ast.expr, fixed: Mapping[str, Value]) -> str:
    if all(each.id in fixed for each in ast.walk(node) if isinstance(each, ast.Name)):
        try:
            return f"{float(_value(node, fixed)):.17g}"
        except (ArithmeticError, TypeError, ValueError):
            return "0"
    match node:
        case ast.UnaryOp(sign, part):
            return f"({'!' if isinstance(sign, ast.Not) else '-'}{_as_c(part, fixed)})"
        case ast.BoolOp(kind, parts):
            joint, deciding, neutral = (" && ", "0", "1") if isinstance(kind, ast.And) else (" || ", "1", "0")
            texts = [text for part in parts if (text := _as_c(part, fixed)) != neutral] or [neutral]
            return deciding if deciding in texts else texts[0] if len(texts) == 1 else f"({joint.join(texts)})"
        case ast.BinOp(left, sign, right):
            a, b = _as_c(left, fixed), _as_c(right, fixed)
            if isinstance(sign, ast.Mod) and _FRACTIONAL.search(f"{a} {b}"):  # C's % takes only whole numbers
                return f"({a} - {b} * (long)((double){a} / {b}))"
            return f"({'(double)' * isinstance(sign, ast.Div)}{a} {_OPERATORS[type(sign)][1]} {b})"
        case ast.Compare(left, signs, rest):
            sides = [_as_c(part, fixed) for part in (left, *rest)]
            pairs = (f"{sides[at]} {_OPERATORS[type(sign)][1]} {sides[at + 1]}" for at, sign in enumerate(signs))
            return f"({' && '.join(pairs)})"
    return ast.unparse(node)
