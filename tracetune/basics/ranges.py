"""Time ranges as users write them."""

import re
from fractions import Fraction

from tracetune.basics.errors import UsageError

_UNITS = {
    "": "1",
    "s": "1",
    "min": "60",
    "h": "3600",
    "ms": "1e-3",
    "us": "1e-6",
    "µs": "1e-6",
    "μs": "1e-6",
    "ns": "1e-9",
}
_MOMENT = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{{1,2}})?)\s*({'|'.join(_UNITS)})")

Range = tuple[Fraction | None, Fraction | None]


def parse_window(text: str) -> str | Range:
    """A window's name, or its ends in seconds. Needs no trace, so a typo is caught before one is read."""
    text = text.strip().lower()
    if text in ("whole", "mpi"):
        return text
    ends = [end.strip() for end in text.split(":")]
    matches = [_MOMENT.fullmatch(end) for end in ends]
    if len(ends) != 2 or any(end and not match for end, match in zip(ends, matches, strict=True)):
        raise UsageError(f"'{text}' is no window: give whole, mpi or START:END, such as 1.5:2 or 20ms:35ms")
    start, end = (Fraction(match[1]) * Fraction(_UNITS[match[2]]) if match else None for match in matches)
    if end is not None and end <= (start or 0):
        raise UsageError(f"the window '{text}' must end after it starts")
    return start, end
