"""Formulas as trees. docs/formulas.md gives the language."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from tracetune.basics.errors import FormulaError
from tracetune.basics.units import Unit

KEYWORDS = ("where", "and", "or", "not")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_SUFFIXES = {
    **{name: (f"e{power}", 1, Unit.SECONDS) for name, power in [("s", 0), ("ms", -3), ("us", -6), ("ns", -9)]},
    **dict.fromkeys(("µs", "μs"), ("e-6", 1, Unit.SECONDS)),
    "min": ("", 60, Unit.SECONDS),
    **{name: ("", 1024**power, Unit.BYTES) for power, name in enumerate(("B", "KiB", "MiB", "GiB"))},
    **{name: (f"e{3 * power}", 1, Unit.COUNT) for power, name in enumerate("kMG", 1)},
    "%": ("e-2", 1, Unit.FRACTION),
}
_PLAIN_NAME = re.compile(r"[^\W\d]\w*(?::+\w+)*")
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?)(?P<suffix>\s?(?:{"|".join(_SUFFIXES)})(?!\w))?
    |(?P<name>{_PLAIN_NAME.pattern}|`[^`]+`)|(?P<text>"[^"]*"|'[^']*')|(?P<sign>[<>=!]=|\*\*|[-+*/^<>=(),;]))""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans("−×÷“”‘’\u00a0", "-*/\"\"'' ")  # noqa: RUF001
_LONGEST, _DEEPEST = 10_000, 40


@dataclass(frozen=True)
class Node:
    kind: str  # number, name, text, call, or an operator
    at: int
    word: str = ""
    parts: tuple["Node", ...] = ()
    value: float = 0.0
    unit: Unit | None = None


@dataclass(frozen=True)
class Program:
    """`a = …; b = …` gives the value of its last part, which may use the earlier ones."""

    name: str | None
    body: Node
    definitions: Mapping[str, Node]
    start: int  # of the body in the text


def parse(text: str) -> Program:
    if len(text) > _LONGEST:
        raise FormulaError(text[:40], 0, f"a formula may have {_LONGEST:,} characters")
    return _Parser(text).program()


def quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) and name not in KEYWORDS else f"`{name.replace('`', chr(39))}`"


def as_operand(text: str) -> str:
    """A formula in brackets; a name that is no formula, such as a counter's with spaces, in backticks."""
    try:
        program = parse(text)
    except FormulaError:
        return quoted(text)
    if program.definitions:
        return f"({_inlined(text)})"
    return text if program.body.kind == "name" else f"({text})"


def _inlined(text: str) -> str:
    """The last part, with the definitions written out."""
    tokens = _tokens(text)[:-1]
    parts: list[list[tuple[Node, str]]] = [[]]
    for token, following in pairwise(tokens):
        if token.kind == ";":
            parts.append([])
        else:
            parts[-1].append((token, text[token.at : following.at]))
    names = [part[0][0].word if [token.kind for token, _ in part[1:2]] == ["="] else None for part in parts]
    bodies = {name: part[2 * (name is not None) :] for name, part in zip(names, parts, strict=True)}

    def written(name: str | None, around: frozenset[str | None]) -> str:
        result = "".join(
            f"({written(token.word, around | {token.word})})"
            if token.kind == "name" and token.word in bodies.keys() - around
            else piece
            for token, piece in bodies[name]
        )
        return result[: _LONGEST + 1]  # too long to parse anyway

    return written(names[-1], frozenset(names[-1:]))


def with_definitions(text: str, formulas: Mapping[str, str]) -> str:
    """The text with the named formulas that it uses put in front, so that it stands on its own."""
    if text not in formulas and re.match(rf"\s*({_PLAIN_NAME.pattern}|`[^`]+`)\s*=[^=]", text):
        with suppress(FormulaError):
            defined = parse(text).definitions
            formulas = {name: formula for name, formula in formulas.items() if name not in defined}
    needed: dict[str, str] = {}
    waiting = [quoted(text) if text in formulas else text]
    for each in waiting:
        for match in _TOKEN.finditer(each):
            if (name := (match["name"] or "").strip("`")) in formulas and name not in needed:
                needed[name] = formulas[name]
                waiting.append(formulas[name])
    parts = [f"{quoted(name)} = {formula}" for name, formula in reversed(needed.items())]
    return "; ".join(parts if text in formulas else [*parts, text])


def split_list(text: str) -> list[str]:
    """At the commas that are not inside brackets or quotes."""
    pieces, depth = [""], 0
    for part in re.findall(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (part == "(") - (part == ")")
        if part == "," and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += part
    return [piece.strip() for piece in pieces]


def _tokens(text: str) -> list[Node]:
    tokens, at = [], 0
    while text[at:].strip():
        start = len(text) - len(text[at:].lstrip())
        if not (match := _TOKEN.match(text, at) or _TOKEN.match(text.translate(_TYPOGRAPHY), at)):
            problem = "this quote is not closed" if text[start] in "\"'`" else f"'{text[start]}' means nothing here"
            raise FormulaError(text, start, problem)
        if number := match["number"]:
            power, factor, unit = _SUFFIXES.get((match["suffix"] or "").strip(), ("", 1, None))
            # Scaled as text, 1.3ms is the very number that 0.0013 is.
            value = float(number) * float(f"1{power}") if "e" in number.lower() else float(number + power)
            tokens.append(Node("number", start, number, value=value * factor, unit=unit))
        elif word := match["name"]:
            tokens.append(Node(word.lower() if word.lower() in KEYWORDS else "name", start, word.strip("`")))
        elif match["text"]:
            tokens.append(Node("text", start, match["text"][1:-1]))
        else:
            tokens.append(Node(match["sign"].replace("**", "^"), start, match["sign"]))
        at = match.end()
    return [*tokens, *[Node("end", len(text.rstrip()))] * 2]


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._next, self._depth = text, _tokens(text), 0, 0

    def program(self) -> Program:
        definitions: dict[str, Node] = {}
        while True:
            name = None
            if [token.kind for token in self._tokens[self._next : self._next + 2]] == ["name", "="]:
                name, self._next = self._tokens[self._next].word, self._next + 2
            start, body = self._tokens[self._next].at, self._filtered()
            if name is not None:
                definitions[name] = body
            if name is None or not self._take(";"):
                break
        token = self._tokens[self._next]
        if token.kind != "end":
            hints = {"=": "compare with ==", ")": "this bracket was not opened"}
            raise FormulaError(
                self._text, token.at, hints.get(token.kind, f"an operator is missing before '{token.word}'")
            )
        return Program(name, body, definitions, start)

    def _take(self, *kinds: str) -> Node | None:
        token = self._tokens[self._next]
        self._next += token.kind in kinds
        return token if token.kind in kinds else None

    def _chain(self, operand: Callable[[], Node], *operators: str) -> Node:
        left = operand()
        while operator := self._take(*operators):
            left = Node(operator.kind, operator.at, parts=(left, operand()))
        return left

    def _nested(self, part: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise FormulaError(self._text, self._tokens[self._next].at, "this is nested too deeply")
        node = part()
        self._depth -= 1
        return node

    def _filtered(self) -> Node:
        return self._chain(lambda: self._chain(lambda: self._chain(self._negation, "and"), "or"), "where")

    def _negation(self) -> Node:
        if token := self._take("not"):
            return Node("not", token.at, parts=(self._nested(self._negation),))
        left, result = self._sum(), None
        while operator := self._take(*COMPARISONS):
            comparison = Node(operator.kind, operator.at, parts=(left, left := self._sum()))
            result = Node("and", operator.at, parts=(result, comparison)) if result else comparison
        return result or left

    def _sum(self) -> Node:
        return self._chain(lambda: self._chain(self._signed, "*", "/"), "+", "-")

    def _signed(self) -> Node:
        if token := self._take("-"):
            return Node("*", token.at, parts=(Node("number", token.at, value=-1), self._nested(self._signed)))
        base = self._atom()
        return Node("^", token.at, parts=(base, self._nested(self._signed))) if (token := self._take("^")) else base

    def _atom(self) -> Node:
        token = self._take("number", "text", "name", "(")
        if token is None:
            token = self._tokens[self._next]
            problem = (
                "a value is missing at the end" if token.kind == "end" else f"a value is missing before '{token.word}'"
            )
            raise FormulaError(self._text, token.at, problem)
        opening = token if token.kind == "(" else self._take("(") if token.kind == "name" else None
        if opening is None:
            return token
        parts = [self._nested(self._filtered)]
        while opening is not token and self._take(","):
            parts.append(self._nested(self._filtered))
        if not self._take(")"):
            raise FormulaError(self._text, opening.at, "this bracket is not closed")
        return parts[0] if opening is token else Node("call", token.at, token.word, tuple(parts))
