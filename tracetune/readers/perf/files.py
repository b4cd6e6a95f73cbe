"""Recognises the files of perf."""

import re
from pathlib import Path

from tracetune.readers.common.source import Source, head_of, stem_of, text_head

DATA_SIGNATURE = b"PERFILE2"
# Such as `dd 29776 [003] 666709.771979: 10101010 cpu-clock:`. Without call stacks, the sampled frame follows.
SAMPLE_LINE = re.compile(
    r" *(?P<command>\S.{0,63}?) +((?P<pid>-?[0-9]+)/)?(?P<tid>-?[0-9]+) +(\[[0-9]+\] +)?"
    r"(?P<seconds>[0-9]{1,9})\.(?P<fraction>[0-9]{1,9}): +((?P<period>[0-9]{1,18}) +)?(?P<event>\S+):(?P<rest> .*)?"
)


def locate_perf(path: Path) -> Source | None:
    if head_of(path).startswith(DATA_SIGNATURE):
        return Source(path, stem_of(path))
    lines = (line for line in text_head(path).splitlines() if line.strip() and not line.startswith("#"))
    return Source(path, stem_of(path)) if SAMPLE_LINE.fullmatch(next(lines, "")) else None
