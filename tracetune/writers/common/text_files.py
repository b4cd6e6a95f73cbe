"""What the text formats share: their files may be gzipped, and their times are whole nanoseconds."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from tracetune.traces.trace import Trace


def write_text(target: Path, lines: Iterable[str]) -> None:
    """Compresses the text if the name ends in .gz."""
    with _open_for_writing(target) as file:
        file.writelines(lines)


def nanoseconds(trace: Trace, ticks: int) -> int:
    """Rounds to the nearest, in integers, since a float would lose the last digits of a long run."""
    rate = trace.header.ticks_per_second
    return (ticks * 10**9 + rate // 2) // rate


def _open_for_writing(target: Path) -> TextIO:
    if target.suffix.lower() == ".gz":
        return gzip.open(target, "wt", compresslevel=6, encoding="utf-8")
    return target.open("w", encoding="utf-8")
