"""The code that kept the other side of some waits busy."""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.findings.study import Study
from tracetune.analyses.waits.blame.delay_costs import delay_charges
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import Array, sums

_NOTABLE_FROM = 0.25  # of the waiting


class LateCode(NamedTuple):
    path: int
    location: int  # the one that causes most of the waiting there
    share: float  # of the waiting

    def sentence(self, study: Study) -> str:
        who = study.trace.location_name(self.location)
        return f"For {self.share:.0%} of the waiting, the late side is in {study.name(self.path)}, above all on {who}."


def late_code(study: Study, waiting_paths: Array) -> LateCode | None:
    """Of the waits on the paths of this mask. Returns None if no call path of the late side stands out."""
    trace = study.trace
    waits = waits_of(trace)
    start, end = waits.clipped(study.window)
    ticks = (end - start) * (waiting_paths[waits.path] & study.threads[waits.location])
    charges = delay_charges(trace)
    if not ticks[charges.wait].any():
        return None

    # A charge also holds the waiting that its wait causes later, so only its share of the excess is taken.
    excess = np.maximum(sums(charges.wait, charges.excess, len(waits)), waits.end - waits.start)
    caused = (ticks / excess)[charges.wait] * charges.excess
    path_of_charge = trace.slots.path[charges.slot]
    by_path = sums(path_of_charge, caused, len(trace.paths))
    path = int(by_path.argmax())
    share = float(by_path[path] / ticks.sum())
    location = int(sums(trace.slots.location[charges.slot], caused * (path_of_charge == path), 1).argmax())
    return LateCode(path, location, share) if share >= _NOTABLE_FROM else None
