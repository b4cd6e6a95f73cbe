"""A formula's text, cut into numbers, names, quoted texts and signs."""

import re
from dataclasses import dataclass

from tracetune.basics.errors import FormulaError
from tracetune.basics.units import Unit

KEYWORDS = ("where", "and", "or", "not")


@dataclass(frozen=True)
class _Suffix:
    unit: Unit | None
    exponent: int = 0  # of ten
    factor: int = 1


_SUFFIXES = {
    "s": _Suffix(Unit.SECONDS),
    "ms": _Suffix(Unit.SECONDS, exponent=-3),
    "us": _Suffix(Unit.SECONDS, exponent=-6),
    "\N{MICRO SIGN}s": _Suffix(Unit.SECONDS, exponent=-6),
    "\N{GREEK SMALL LETTER MU}s": _Suffix(Unit.SECONDS, exponent=-6),
    "ns": _Suffix(Unit.SECONDS, exponent=-9),
    "min": _Suffix(Unit.SECONDS, factor=60),
    "B": _Suffix(Unit.BYTES),
    "KiB": _Suffix(Unit.BYTES, factor=1024),
    "MiB": _Suffix(Unit.BYTES, factor=1024**2),
    "GiB": _Suffix(Unit.BYTES, factor=1024**3),
    "k": _Suffix(Unit.COUNT, exponent=3),
    "M": _Suffix(Unit.COUNT, exponent=6),
    "G": _Suffix(Unit.COUNT, exponent=9),
    "%": _Suffix(Unit.FRACTION, exponent=-2),
}
_NO_SUFFIX = _Suffix(None)

_PLAIN_NAME = re.compile(r"[^\W\d]\w*(?::+\w+)*")  # colons occur in counters, such as perf::cycles
NAME_PATTERN = rf"{_PLAIN_NAME.pattern}|`[^`]+`"
_NUMBER_PATTERN = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_SUFFIX_PATTERN = rf"\s?(?:{'|'.join(_SUFFIXES)})(?!\w)"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>{_NUMBER_PATTERN})(?P<suffix>{_SUFFIX_PATTERN})?
        | (?P<name>{NAME_PATTERN})
        | (?P<text>"[^"]*"|'[^']*')
        | (?P<sign>[<>=!]=|\*\*|[-+*/^<>=(),;])
    )""",
    re.VERBOSE,
)
# A formula pasted from a document may have typographic signs, quotes and spaces.
_TYPOGRAPHY = str.maketrans("−×÷“”‘’\u00a0", "-*/\"\"'' ")  # noqa: RUF001


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, text or end; or else the keyword or sign itself
    position: int  # in the formula's text
    word: str = ""
    value: float = 0.0  # of a number
    unit: Unit | None = None


def tokenize(text: str) -> list[Token]:
    """The last token is always of the kind `end`."""
    tokens = []
    position = 0
    while rest := text[position:].lstrip():
        start = len(text) - len(rest)
        match = _TOKEN.match(text, position) or _TOKEN.match(text.translate(_TYPOGRAPHY), position)
        if not match:
            problem = "this quote is not closed" if rest[0] in "\"'`" else f"'{rest[0]}' means nothing here"
            raise FormulaError(text, start, problem)
        tokens.append(_token(match, start))
        position = match.end()
    tokens.append(Token("end", len(text.rstrip())))
    return tokens


def names_in(text: str) -> list[str]:
    """Unlike `tokenize`, this passes over what it cannot read."""
    return [match["name"].strip("`") for match in _TOKEN.finditer(text) if match["name"]]


def quoted(name: str) -> str:
    """The name as a formula must write it: in backticks, unless it is plain."""
    if _PLAIN_NAME.fullmatch(name) and name not in KEYWORDS:
        return name
    return "`" + name.replace("`", "'") + "`"


def _token(match: re.Match[str], position: int) -> Token:
    if match["number"]:
        suffix = _SUFFIXES[match["suffix"].strip()] if match["suffix"] else _NO_SUFFIX
        return Token("number", position, match["number"], _scaled(match["number"], suffix), suffix.unit)
    if match["name"]:
        lower_case = match["name"].lower()
        kind = lower_case if lower_case in KEYWORDS else "name"
        return Token(kind, position, match["name"].strip("`"))
    if match["text"]:
        return Token("text", position, match["text"][1:-1])
    return Token(match["sign"].replace("**", "^"), position, match["sign"])


def _scaled(number: str, suffix: _Suffix) -> float:
    if "e" in number.lower():
        return float(number) * float(f"1e{suffix.exponent}") * suffix.factor
    # The exponent is added as text, so that 1.3ms is exactly the float that 0.0013 is.
    return float(f"{number}e{suffix.exponent}") * suffix.factor
