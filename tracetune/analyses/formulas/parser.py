"""A formula's tokens as a tree. Names have no meaning yet; the compiler gives them one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tracetune.analyses.formulas.tokens import Token, tokenize
from tracetune.basics.errors import FormulaError
from tracetune.basics.units import Unit

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
MOST_CHARACTERS = 10_000
_MOST_NESTING = 40


@dataclass(frozen=True)
class Node:
    kind: str  # number, name, text, call, or an operator
    position: int  # in the formula's text
    word: str = ""
    parts: tuple["Node", ...] = ()  # the operands or arguments
    value: float = 0.0  # of a number
    unit: Unit | None = None


@dataclass(frozen=True)
class Formula:
    """`a = …; b = …` has the name and the value of its last part, which may use the earlier ones."""

    name: str | None
    body: Node
    definitions: Mapping[str, Node]
    body_position: int


def parse(text: str) -> Formula:
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(text[:40], 0, f"a formula may have {MOST_CHARACTERS:,} characters")
    return _Parser(text).formula()


class _Parser:
    """Recursive descent, with a method for each level of precedence from `_where`, the loosest, to `_atom`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = tokenize(text)
        self._index = 0
        self._nesting = 0

    def formula(self) -> Formula:
        definitions: dict[str, Node] = {}
        while True:
            name = self._defined_name()
            body_position = self._next.position
            body = self._where()
            if name is None:
                break
            definitions[name] = body
            if not self._take(";"):
                break
        self._expect_end()
        return Formula(name, body, definitions, body_position)

    def _defined_name(self) -> str | None:
        """Take `name =`, if that is what follows."""
        token = self._next
        if token.kind != "name" or self._tokens[self._index + 1].kind != "=":
            return None
        self._index += 2
        return token.word

    def _expect_end(self) -> None:
        token = self._next
        if token.kind == "=":
            raise self._error(token, "compare with ==")
        if token.kind == ")":
            raise self._error(token, "this bracket was not opened")
        if token.kind != "end":
            raise self._error(token, f"an operator is missing before '{token.word}'")

    def _where(self) -> Node:
        return self._chain(self._or, "where")

    def _or(self) -> Node:
        return self._chain(self._and, "or")

    def _and(self) -> Node:
        return self._chain(self._not, "and")

    def _not(self) -> Node:
        if operator := self._take("not"):
            return _operation("not", operator, self._nested(self._not))
        return self._comparison()

    def _comparison(self) -> Node:
        """`a < b < c` means `a < b and b < c`."""
        left = self._sum()
        chain = None
        while operator := self._take(*COMPARISONS):
            right = self._sum()
            comparison = _operation(operator.kind, operator, left, right)
            chain = comparison if chain is None else _operation("and", operator, chain, comparison)
            left = right
        return chain or left

    def _sum(self) -> Node:
        return self._chain(self._product, "+", "-")

    def _product(self) -> Node:
        return self._chain(self._signed, "*", "/")

    def _signed(self) -> Node:
        if minus := self._take("-"):
            minus_one = Node("number", minus.position, value=-1)
            return _operation("*", minus, minus_one, self._nested(self._signed))
        return self._power()

    def _power(self) -> Node:
        base = self._atom()
        if operator := self._take("^"):
            return _operation("^", operator, base, self._nested(self._signed))
        return base

    def _atom(self) -> Node:
        if bracket := self._take("("):
            inner = self._nested(self._where)
            self._close(bracket)
            return inner
        token = self._take("number", "text", "name")
        if token is None:
            place = "at the end" if self._next.kind == "end" else f"before '{self._next.word}'"
            raise self._error(self._next, f"a value is missing {place}")
        if token.kind == "name" and (bracket := self._take("(")):
            return Node("call", token.position, token.word, self._arguments(bracket))
        return Node(token.kind, token.position, token.word, value=token.value, unit=token.unit)

    def _arguments(self, bracket: Token) -> tuple[Node, ...]:
        arguments = [self._nested(self._where)]
        while self._take(","):
            arguments.append(self._nested(self._where))
        self._close(bracket)
        return tuple(arguments)

    def _close(self, bracket: Token) -> None:
        if not self._take(")"):
            raise self._error(bracket, "this bracket is not closed")

    def _chain(self, operand: Callable[[], Node], *operators: str) -> Node:
        """Operands joined by operators of one level, which group from the left."""
        left = operand()
        while operator := self._take(*operators):
            left = _operation(operator.kind, operator, left, operand())
        return left

    def _nested(self, parse_part: Callable[[], Node]) -> Node:
        """All recursion passes through here, so that no formula can overflow Python's stack."""
        self._nesting += 1
        if self._nesting > _MOST_NESTING:
            raise self._error(self._next, "this is nested too deeply")
        node = parse_part()
        self._nesting -= 1
        return node

    @property
    def _next(self) -> Token:
        return self._tokens[self._index]

    def _take(self, *kinds: str) -> Token | None:
        """Move past the next token and return it, if it is of one of these kinds."""
        token = self._next
        if token.kind not in kinds:
            return None
        self._index += 1
        return token

    def _error(self, token: Token, problem: str) -> FormulaError:
        return FormulaError(self._text, token.position, problem)


def _operation(kind: str, operator: Token, *operands: Node) -> Node:
    return Node(kind, operator.position, parts=operands)
