"""Time ranges as users write them."""

import re
from fractions import Fraction

from tracetune.basics.errors import UsageError

_SECONDS_BY_UNIT = {
    "": "1",
    "s": "1",
    "min": "60",
    "h": "3600",
    "ms": "1e-3",
    "us": "1e-6",
    "µs": "1e-6",  # with the micro sign
    "μs": "1e-6",  # with the Greek letter
    "ns": "1e-9",
}
_MOMENT = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{{1,2}})?)\s*({'|'.join(_SECONDS_BY_UNIT)})")

Range = tuple[Fraction | None, Fraction | None]


def parse_window(text: str) -> str | Range:
    """Returns a window's name, or its ends in seconds. It needs no trace, so a typo is caught before one is read."""
    text = text.strip().lower()
    if text in ("whole", "mpi"):
        return text
    ends = [end.strip() for end in text.split(":")]
    if len(ends) != 2 or any(end and not _MOMENT.fullmatch(end) for end in ends):
        raise UsageError(f"'{text}' is no window: give whole, mpi or START:END, such as 1.5:2 or 20ms:35ms")
    start, end = _seconds(ends[0]), _seconds(ends[1])
    if end is not None and end <= (start or 0):
        raise UsageError(f"the window '{text}' must end after it starts")
    return start, end


def _seconds(moment: str) -> Fraction | None:
    """Returns None for an end that was left open."""
    match = _MOMENT.fullmatch(moment)
    if match is None:
        return None
    number, unit = match.groups()
    return Fraction(number) * Fraction(_SECONDS_BY_UNIT[unit])
