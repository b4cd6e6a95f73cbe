"""Reads folded stacks as the profile of one location."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.stacks import Contexts, Stacks, add_stacks
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.folded.files import LINE
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import SAMPLES, CounterMode

_TICKS_PER_COUNT = 1000
_BLOCK_BYTES = 1 << 20
_UNIT_WARNING = "Folded stacks have no unit, so each count is shown as 1 µs. The metric `samples` has the counts"


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("Folded stacks", producer="", ticks_per_second=_TICKS_PER_COUNT * 10**6)
    definitions.has_time_axis = False
    definitions.warnings.append(_UNIT_WARNING)
    text = TextStream(source.path, _BLOCK_BYTES)
    counts: dict[tuple[str, ...], float] = defaultdict(float)
    bad_lines = 0
    for line in text.lines():
        if match := LINE.fullmatch(line):
            counts[tuple(match["stack"].strip().split(";"))] += float(match["count"])
            definitions.ledger.used["stacks"] += 1
        elif line.strip() and not line.startswith("#"):
            bad_lines += 1
    if bad_lines:
        definitions.ledger.left["lines without a stack and a count"] += bad_lines
        definitions.warnings.append(f"Left out {counted(bad_lines, 'line')} without a stack and a count")
    if text.problem:
        definitions.warnings.append(f"The file {text.problem}; what lies before was read")
    if not 0 < sum(counts.values()) * _TICKS_PER_COUNT < 2**62:
        raise Unreadable("its counts add up to nothing, or to more than can be kept")

    progress("Building call paths", 0.0)
    names = dict.fromkeys(name for stack in counts for name in stack)
    regions = {name: definitions.region(name or "(unnamed)", activity_of(name, "sampling")) for name in names}
    contexts = Contexts(definitions)
    stacks = sorted(counts)
    context = np.array([contexts.of([regions[name] for name in stack]) for stack in stacks])
    count = np.array([counts[stack] for stack in stacks])
    ticks = np.round(count * _TICKS_PER_COUNT).astype(np.int64)
    counter = definitions.counter(SAMPLES, CounterMode.CUMULATIVE, description="The counts of the file")
    location = definitions.location("All threads", definitions.process(source.name))
    group = GroupBuilder(definitions, scratch / "group")
    add_stacks(group, location, Stacks(context, np.cumsum(ticks) - ticks, ticks, {counter: count}))
    return definitions, [group.finish()]
