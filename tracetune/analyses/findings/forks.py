"""How long the threads of a team work in each instance of a parallel region."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.forks import forks_of, master_of_locations
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_at, ticks_by_span
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array, ranges, sums


@dataclass(frozen=True)
class ForkTicks:
    """One entry for each fork in the study's scope."""

    spans: Spans  # on the masters
    region: Array  # the call path of its parallel region
    length: Array  # from fork to join
    most_work: Array  # of any thread of the team
    mean_work: Array


def ticks_in_forks(study: Study, wanted: Array) -> ForkTicks | None:
    """`wanted` comes from `rows_wanted`, and says which time counts as work. Returns None if there is no fork."""
    trace = study.trace
    forks = forks_of(trace)
    start, end = forks.clipped(study.window)
    is_in_scope = (end > start) & study.masters[forks.location]
    if not is_in_scope.any():
        return None
    forks = forks.take(is_in_scope)

    # Make one span for each thread and each fork of its master.
    threads = np.flatnonzero(study.threads)
    masters = master_of_locations(trace)[threads]
    first_fork = np.searchsorted(forks.location, masters, "left")
    stop_fork = np.searchsorted(forks.location, masters, "right")
    fork = ranges(first_fork, stop_fork)
    location = np.repeat(threads, stop_fork - first_fork)
    spans = Spans.of(
        location=location,
        row=rows_at(trace, location, forks.start[fork]),
        start=forks.start[fork],
        end=forks.end[fork],
        path=ANY_PATH,
    )

    work = ticks_by_span(trace, spans, study.window, wanted)
    most_work = np.zeros(len(forks))
    np.maximum.at(most_work, fork, work)
    return ForkTicks(
        spans=forks.spans(),
        region=forks.region,
        length=(end - start)[is_in_scope],
        most_work=most_work,
        mean_work=sums(fork, work, len(forks)) / np.bincount(fork),
    )
