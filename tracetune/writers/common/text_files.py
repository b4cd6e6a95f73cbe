"""What the text formats share: their files may be gzipped, and their times are whole nanoseconds."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


def write_text(target: Path, pieces: Iterable[str | memoryview]) -> None:
    """Compresses the text if the name ends in .gz. A piece that is no string is in UTF-8 already."""
    opened: Any = igzip.open if target.suffix.lower() == ".gz" else open
    with opened(target, "wb") as file:
        for piece in pieces:
            file.write(piece.encode() if isinstance(piece, str) else piece)


def nanoseconds(trace: Trace, ticks: Array) -> Array:
    """Rounds to the nearest, in integers, since a float would lose the last digits of a long run."""
    rate = trace.header.ticks_per_second
    common = math.gcd(rate, 10**9)
    factor, divisor, half = 10**9 // common, rate // common, rate // 2 // common
    if divisor == 1:
        return ticks * factor
    whole = ticks // divisor
    rest = ticks - whole * divisor
    if (factor + 1) * divisor >= 2**63:
        rest = rest.astype(object)
    rounded: Array = whole * factor + ((rest * factor + half) // divisor).astype(np.int64, copy=False)
    return rounded
