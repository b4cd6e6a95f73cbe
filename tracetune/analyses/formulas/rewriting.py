"""Formulas as text: building one from others, and splitting a list of them."""

import re
from collections import deque
from collections.abc import Mapping
from itertools import pairwise

from tracetune.analyses.formulas.parser import MOST_CHARACTERS, parse
from tracetune.analyses.formulas.tokens import NAME_PATTERN, Token, names_in, quoted, tokenize
from tracetune.basics.errors import FormulaError

_DEFINITION = re.compile(rf"\s*({NAME_PATTERN})\s*=[^=]")
_QUOTE_OR_CHARACTER = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", re.DOTALL)

# Tokens, each with its text as written, up to the next token.
_Written = list[tuple[Token, str]]


def as_operand(text: str) -> str:
    """The text as one operand of a larger formula. What is no formula is taken for a name, such as a counter's."""
    try:
        formula = parse(text)
    except FormulaError:
        return quoted(text)
    if formula.definitions:
        return f"({_inlined(text)})"
    if formula.body.kind == "name":
        return text
    return f"({text})"


def with_definitions(text: str, formulas: Mapping[str, str]) -> str:
    """The text with the named formulas that it uses put in front, so that it stands on its own.

    With the formula `slow`, the text `slow / time` becomes `slow = …; slow / time`, and `slow` becomes `slow = …`.
    """
    if text in formulas:
        return "; ".join(_definitions_for(quoted(text), formulas))
    defined_in_text = _defined_names(text)
    formulas = {name: formula for name, formula in formulas.items() if name not in defined_in_text}
    return "; ".join([*_definitions_for(text, formulas), text])


def split_list(text: str) -> list[str]:
    """Split at the commas that are not inside brackets or quotes."""
    items = [""]
    depth = 0
    for piece in _QUOTE_OR_CHARACTER.findall(text):
        if piece == "(":
            depth += 1
        elif piece == ")":
            depth -= 1
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items]


def _defined_names(text: str) -> set[str]:
    if not _DEFINITION.match(text):
        return set()
    try:
        return set(parse(text).definitions)
    except FormulaError:
        return set()


def _definitions_for(text: str, formulas: Mapping[str, str]) -> list[str]:
    """`name = formula` for each formula that the text uses, directly or not. The first that it uses comes last."""
    used: dict[str, str] = {}
    to_search = deque([text])
    while to_search:
        for name in names_in(to_search.popleft()):
            if name in formulas and name not in used:
                used[name] = formulas[name]
                to_search.append(formulas[name])
    return [f"{quoted(name)} = {formula}" for name, formula in reversed(used.items())]


def _inlined(text: str) -> str:
    """The last part of a formula, with its definitions written out: `a = x + 1; 2 * a` gives `2 * (x + 1)`."""
    parts = _parts(text)
    bodies = dict(parts)

    def expand(name: str | None, being_expanded: frozenset[str | None]) -> str:
        result = ""
        for token, written in bodies[name]:
            # Inside its own definition, a name means the trace's metric, as in `ipc = ipc where useful`.
            if token.kind == "name" and token.word in bodies and token.word not in being_expanded:
                result += f"({expand(token.word, being_expanded | {token.word})})"
            else:
                result += written
        return result[: MOST_CHARACTERS + 1]  # any longer is just as surely too long to parse

    last_name, _ = parts[-1]
    return expand(last_name, frozenset([last_name]))


def _parts(text: str) -> list[tuple[str | None, _Written]]:
    """The name, if it has one, and the body of each part between semicolons."""
    parts: list[_Written] = [[]]
    for token, following in pairwise(tokenize(text)):
        if token.kind == ";":
            parts.append([])
        else:
            parts[-1].append((token, text[token.position : following.position]))
    return [_name_and_body(part) for part in parts]


def _name_and_body(part: _Written) -> tuple[str | None, _Written]:
    tokens = [token for token, _ in part]
    if len(tokens) > 1 and tokens[1].kind == "=":
        return tokens[0].word, part[2:]
    return None, part
