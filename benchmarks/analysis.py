"""The analyses that read all of a trace, against otf2-print reading it and doing nothing."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.load import first_command


def run(anchor: Path) -> Iterator[Figure]:
    yield first_command("findings", anchor, 10)
