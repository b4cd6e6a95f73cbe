"""Has a cluster share the search for waits and their causes. Later analyses find the results in the cache."""

from tracetune.analyses.keeping import wait_until_kept
from tracetune.analyses.sharing import on_cluster
from tracetune.analyses.waits.blame.delay_costs import delay_charges
from tracetune.analyses.waits.search import examined_calls
from tracetune.traces.trace import Trace


def find_waits_on(scheduler: str, trace: Trace) -> None:
    if not scheduler or not trace.header.has_time_axis:
        return
    with on_cluster(trace, scheduler):
        examined_calls(trace)
        delay_charges(trace)
    wait_until_kept()
