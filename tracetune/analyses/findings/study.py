"""One run under examination: what every rule of the search needs to know about it."""

from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents.call_kinds import has_mpi, omp_barriers
from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.replay.changes import WhatIf
from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.selection.selection import Calls, Scope, Selection
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace

POOR_BELOW = 0.9  # an efficiency that is worth explaining
LEAST_GAIN = 0.01  # of the window
_MOST_NAMESAKES = 200
_MOST_CANDIDATES = 5  # of one rule; each takes a replay


def seconds(value: float) -> str:
    return show(value, Unit.SECONDS)


class Study:
    def __init__(self, trace: Trace, scope: Scope, efficiency: Efficiency) -> None:
        self.trace, self.factors, self.window = trace, efficiency.values, efficiency.window
        self.scope = Scope(None if self.window.name == "whole" else self.window, scope.locations)
        self.profile = Profile(trace, self.scope)
        self.threads = trace.is_thread & self.profile.sums.locations
        self.masters = self.threads & trace.is_master
        self.runtime = trace.seconds(self.window.length)
        self.least_gain = LEAST_GAIN * self.runtime
        self.explained = np.zeros(len(trace.paths), bool)  # by an earlier rule

    @cached_property
    def what_if(self) -> WhatIf:
        return WhatIf(Schedule(self.trace, self.window))

    @cached_property
    def ranks_are_linked(self) -> bool:
        """Whether the trace says who waits for whom in most of its MPI time, so that a replay means something."""
        metrics = metrics_of(self.trace)
        unexamined, mpi = (self.profile.total(metrics[key]) for key in ("mpi_unexamined", "mpi_time"))
        return has_mpi(self.trace) and unexamined <= mpi / 2

    @cached_property
    def workers_are_linked(self) -> bool:
        return bool(np.any(self.trace.teams.fork >= 0) and np.logical_or(*omp_barriers(self.trace)).any())

    def by_slot(self, key: str) -> Array:
        metric = metrics_of(self.trace)[key]
        return np.zeros(len(self.trace.slots)) if metric.unavailable else self.profile.sums.of(metric.amount)

    def by_path(self, key: str) -> Array:
        return np.nan_to_num(self.profile.values(metrics_of(self.trace)[key], groups.by_path(self.trace)))

    def by_location(self, by_slot: Array, paths: Array) -> Array:
        slots = self.trace.slots
        return sums(slots.location, by_slot * paths[slots.path], len(self.trace.locations))

    def useful(self, by_slot: Array) -> Array:
        only: Array = by_slot * (self.trace.slots.activity == Activity.USEFUL)
        return only

    def candidates(self, by_path: Array) -> list[int]:
        """The few paths with the largest values, if those could add up to a gain."""
        worst = np.argsort(-np.where(self.explained, 0, by_path), kind="stable")[:_MOST_CANDIDATES].tolist()
        return [path for path in worst if by_path[path] >= self.least_gain and not self.explained[path]]

    def only(self, path: int) -> Array:
        mask: Array = np.arange(len(self.trace.paths)) == path
        return mask

    def name(self, path: int) -> str:
        """With the nearest caller that best tells it from other calls of the same name."""
        trace, name = self.trace, self.trace.path_name(path)
        if path == ROOT:
            return "the code outside any region"
        callers = [each for each in trace.path_names(path)[:-1] if not each.startswith(("!$omp", "OpenMP", "TASKS"))]
        is_library = trace.regions.activity[trace.paths.region[path]] != Activity.USEFUL or name.startswith("!$omp")
        namesakes = np.flatnonzero(trace.name_of_path == trace.name_of_path[path])
        others = [set(trace.path_names(each)) for each in namesakes[:_MOST_NAMESAKES].tolist() if each != path]
        if not callers or not (others or is_library):
            return name
        return f"{name} in {min(reversed(callers), key=lambda caller: sum(caller in each for each in others))}"

    def showing(self, metric: str, path: int | None, inclusive: bool = False) -> Selection:
        return Selection(self.scope, metric, None if path is None else Calls.of_path(self.trace, path, inclusive))
