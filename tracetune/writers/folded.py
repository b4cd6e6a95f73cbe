"""Folded stacks, for flame graphs: a line for each call path, with its own time in microseconds over all locations."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import sums
from tracetune.basics.progress import Progress
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import ticks_of_slots
from tracetune.writers.common.text_files import write_text

_SEPARATORS = str.maketrans({";": ":", "\n": " ", "\r": " "})


def write(trace: Trace, target: Path, progress: Progress) -> None:
    write_text(target, _lines(trace))


def _lines(trace: Trace) -> Iterator[str]:
    ticks = sums(trace.slots.path, ticks_of_slots(trace), len(trace.paths))
    microseconds = np.round(ticks / trace.header.ticks_per_second * 1e6)
    for path in np.flatnonzero(microseconds).tolist():
        names = trace.path_names(path) or (trace.path_name(ROOT),)
        yield f"{';'.join(name.translate(_SEPARATORS) for name in names)} {microseconds[path]:.0f}\n"
