"""Which functions of a selection a further recording could trace exactly."""

import numpy as np

from tracetune.analyses.selection.rows import with_callees
from tracetune.analyses.selection.selection import Calls
from tracetune.traces.trace import Trace


def functions_to_probe(trace: Trace, calls: Calls) -> list[str]:
    """Returns their names. A collapsed row stands for all that it calls. A trace without its command has none."""
    if "Command" not in trace.header.about:
        return []
    paths = calls.paths(trace)
    if calls.inclusive:
        paths = np.flatnonzero(with_callees(trace, paths))
    regions = trace.regions
    names = {
        regions.name[region]
        for region in np.unique(trace.paths.region[paths]).tolist()
        if regions.paradigm[region] == "compiler" and not regions.inlined[region]
    }
    return sorted(name for name in names if not name.startswith("["))  # Those in brackets have no symbol.
