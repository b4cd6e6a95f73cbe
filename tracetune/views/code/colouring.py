"""Colours a source file. Of a long one only the parts that matter are coloured, since the lexer would take seconds."""

from collections.abc import Iterable
from functools import lru_cache

from pygments.token import Text

from tracetune.views.charts.listing import LONGEST_LINE, Token, Tokens, tokenised

_LONGEST_WHOLE_FILE = 3000  # lines
_PART_LINES = 100
_MARGIN_LINES = 40


def coloured(name: str, text: str, lines_of_interest: Iterable[int]) -> Tokens:
    lines = text.removesuffix("\n").split("\n")
    if len(lines) <= _LONGEST_WHOLE_FILE:
        return tokenised(name, text)
    offsets = (-_MARGIN_LINES, _MARGIN_LINES)
    wanted_parts = {(line + offset) // _PART_LINES for line in lines_of_interest for offset in offsets}
    tokens: list[tuple[Token, ...]] = []
    for part, first in enumerate(range(0, len(lines), _PART_LINES)):
        part_lines = lines[first : first + _PART_LINES]
        plain = [((Text, line[:LONGEST_LINE].expandtabs(4)),) for line in part_lines]
        lexed = _coloured_part(name, "\n".join([*part_lines, ""])) if part in wanted_parts else ()
        # The lexer also ends a line at a lone carriage return, which would shift all later lines.
        tokens += lexed if len(lexed) == len(plain) else plain
    return tuple(tokens)


@lru_cache(256)
def _coloured_part(name: str, text: str) -> Tokens:
    return tokenised(name, text)
