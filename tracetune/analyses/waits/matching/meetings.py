"""A meeting is one operation that several locations call together, such as one barrier or one MPI_Allreduce."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array, run_starts
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Meetings:
    """Calls, sorted by the meeting that they belong to.

    The methods take and return one value for each call. For example, `largest(calls.start)` tells each call when
    the last member of its meeting arrived.
    """

    number: Array  # of each call's meeting; from 0, without gaps
    calls: Sites

    @classmethod
    def of(cls, key: Array, calls: Sites) -> "Meetings":
        """Groups the calls that have the same key."""
        order = np.argsort(key, kind="stable")
        return cls(np.cumsum(run_starts(key[order])) - 1, calls.take(order))

    @cached_property
    def _first_calls(self) -> Array:
        return np.flatnonzero(run_starts(self.number))

    def size(self) -> Array:
        sizes: Array = np.diff(self._first_calls, append=len(self.number))[self.number]
        return sizes

    def largest(self, values: Array) -> Array:
        if len(values) == 0:
            return values
        largest: Array = np.maximum.reduceat(values, self._first_calls)[self.number]
        return largest

    def smallest(self, values: Array) -> Array:
        return -self.largest(-values)

    def latest(self, time: Array, among: Array | None = None) -> Array:
        """The index of the meeting's call that has the latest time, or -1 if none of its calls is in `among`."""
        if among is not None:
            time = np.where(among, time, -1)
        is_latest = (time == self.largest(time)) & (time >= 0)
        return self.largest(np.where(is_latest, np.arange(len(time)), -1))


@per_trace
def init_meeting(trace: Trace) -> Meetings:
    return _meeting_of_all_ranks(trace, call_kinds.INIT)


@per_trace
def finalize_meeting(trace: Trace) -> Meetings:
    return _meeting_of_all_ranks(trace, call_kinds.FINALIZE)


def _meeting_of_all_ranks(trace: Trace, function: str) -> Meetings:
    """One meeting, of each process's first call to this MPI function."""
    calls = sites_of_paths(trace, mpi_calls(trace, function))
    first_calls = calls.take(run_starts(trace.locations.process[calls.location]))
    return Meetings(np.zeros(len(first_calls), np.int64), first_calls)
