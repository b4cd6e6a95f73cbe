"""One run that is being searched for findings, with the sums and the replay that the rules share."""

from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.code.samples import SampledTime, sampled_time
from tracetune.analyses.contents.call_kinds import COMMUNICATION_ACTIVITIES, has_mpi, omp_barriers
from tracetune.analyses.contents.records import has_time_in
from tracetune.analyses.findings.concurrency import ticks_gained
from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.replay.what_if import WhatIf
from tracetune.analyses.selection.selection import Calls, Scope, Selection
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace

POOR_BELOW = 0.9  # an efficiency below this is worth explaining
LEAST_GAIN = 0.01  # as a share of the runtime; a finding that gains less is left out
SHORTEST_FILE_IO_S = 0.04  # in a recording, less is what any program needs for its input and output
_MOST_CANDIDATES = 5  # of one rule, since each costs a replay
_FEWEST_SAMPLES = 25
_MOST_NAMESAKES = 200
_OPENMP_PREFIXES = ("!$omp", "OpenMP", "TASKS")


def show_seconds(value: float) -> str:
    return show(value, Unit.SECONDS)


class Study:
    """Times are in seconds. `paths` is always a mask of call paths."""

    def __init__(self, trace: Trace, scope: Scope, efficiency: Efficiency) -> None:
        self.trace = trace
        self.factors = efficiency.values
        self.window = efficiency.window
        self.scope = Scope(None if self.window.name == "whole" else self.window, scope.locations)
        self.profile = Profile(trace, self.scope)
        self.runtime = trace.seconds(self.window.length)
        self.least_gain = LEAST_GAIN * self.runtime
        # Masks of the locations in the scope.
        self.threads = trace.is_thread & self.profile.sums.locations
        self.masters = self.threads & trace.is_master
        # A rule marks the call paths that it has explained here, and later rules pass over them.
        self.explained = np.zeros(len(trace.paths), bool)
        # The rules about computation do the same with samples, since one call path can hold several causes.
        self.explained_samples = np.zeros(len(trace.samples), bool)

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.trace, self.window)

    @cached_property
    def what_if(self) -> WhatIf:
        return WhatIf(self.schedule)

    @cached_property
    def sampled(self) -> SampledTime:
        """The samples in the scope, and the seconds that each stands for."""
        return sampled_time(self.profile)

    @cached_property
    def sample_ids(self) -> Array:
        """For each of those, its index in `trace.samples`. Empty if the trace knows only its samples' lines."""
        samples = self.trace.samples
        scope = self.profile.sums
        in_window = (samples.time >= scope.start) & (samples.time < scope.end)
        return np.flatnonzero(in_window & scope.locations[samples.location])

    @cached_property
    def work_by_slot(self) -> Array:
        """The useful time and the file I/O of the threads, without their waiting for a core."""
        slots = self.trace.slots
        is_work = np.isin(slots.activity, (Activity.USEFUL, Activity.IO)) & self.threads[slots.location]
        return np.where(is_work, np.maximum(self.by_slot("time") - self.by_slot("descheduled_time"), 0), 0.0)

    @property
    def working_time(self) -> float:
        """What the rules about computation take shares of."""
        return float(self.work_by_slot.sum())

    @property
    def is_too_short(self) -> bool:
        """Whether the machine code was being sampled, but for too short a time to tell much."""
        trace = self.trace
        # A recording without a single sample still describes its processor, and has no exactly traced function.
        is_exact = not trace.header.sampled and "compiler" in trace.regions.paradigm
        was_sampled = len(trace.samples) > 0 or (len(trace.processors) > 0 and not is_exact)
        return was_sampled and len(self.sample_ids) < _FEWEST_SAMPLES

    @property
    def is_inefficient(self) -> bool:
        parallel_efficiency = self.factors.get("parallel_efficiency")
        return parallel_efficiency is not None and parallel_efficiency < POOR_BELOW

    @property
    def waits_are_known(self) -> bool:
        """Whether the run uses a programming model whose waits all have patterns, or has one thread and needs none."""
        has_patterns = has_time_in(self.trace, (*COMMUNICATION_ACTIVITIES, Activity.OPENMP))
        return has_patterns or bool(self.threads.sum() == 1)

    @cached_property
    def can_replay_ranks(self) -> bool:
        """Whether the trace says who waits for whom in at least half of its MPI time."""
        metrics = metrics_of(self.trace)
        if not has_mpi(self.trace):  # SHMEM's ranks are tied by its barriers
            return Activity.ONE_SIDED in self.trace.activities and len(self.trace.collectives) > 0
        unexamined_time = self.profile.total(metrics["mpi_unexamined"])
        mpi_time = self.profile.total(metrics["mpi_time"])
        return unexamined_time <= mpi_time / 2

    @cached_property
    def can_replay_workers(self) -> bool:
        """Whether the trace has both the forks and the barriers that tie workers to their master."""
        has_forks = np.any(self.trace.teams.fork >= 0)
        is_implicit, is_explicit = omp_barriers(self.trace)
        return bool(has_forks and (is_implicit.any() or is_explicit.any()))

    def gain_if_saved(
        self, paths: Array, share: float | Array, activities: tuple[int, ...] = (Activity.USEFUL,)
    ) -> float:
        """The seconds by which the run gets shorter if this share of the exclusive time on these paths is saved.

        An array gives each location its own share. Time that is saved where nobody waits for it gains nothing.
        """
        shares = np.clip(np.broadcast_to(share, len(self.trace.locations)), 0.0, 1.0)
        if self.can_replay_all:
            return max(self.what_if.gain(self.what_if.shortened(paths, activities, by=shares)), 0.0)
        return self.trace.seconds(ticks_gained(self.trace, self.window, self.threads, paths, activities, shares))

    @cached_property
    def can_replay_all(self) -> bool:
        """Whether there are several threads, and the trace ties all of them together."""
        trace = self.trace
        workers = trace.is_thread & ~trace.is_master
        workers_are_tied = np.isin(np.flatnonzero(workers), trace.teams.location).all() and self.can_replay_workers
        if workers.any() and not workers_are_tied:
            return False
        return self.can_replay_ranks if trace.is_master.sum() > 1 else bool(workers.any())

    def by_slot(self, key: str) -> Array:
        """A metric's values, or zeros if the trace cannot give it."""
        metric = metrics_of(self.trace)[key]
        if metric.unavailable:
            return np.zeros(len(self.trace.slots))
        return self.profile.sums.of(metric.amount)

    def by_path(self, key: str) -> Array:
        """A metric's exclusive values, or zeros if the trace cannot give it."""
        metric = metrics_of(self.trace)[key]
        return np.nan_to_num(self.profile.values(metric, groups.by_path(self.trace)))

    def by_location(self, by_slot: Array, paths: Array) -> Array:
        slots = self.trace.slots
        return sums(slots.location, by_slot * paths[slots.path], len(self.trace.locations))

    def useful_time_by_location(self, paths: Array) -> Array:
        return self.by_location(self.by_slot("useful_time"), paths)

    def useful_counts(self, counter: int) -> Array:
        """For each slot, how far the counter advanced in useful time."""
        counts, _ = self.profile.sums.counter(counter)
        useful_counts: Array = counts * (self.trace.slots.activity == Activity.USEFUL)
        return useful_counts

    def candidates(self, possible_gain: Array) -> list[int]:
        """The few unexplained call paths that could gain most, given an upper estimate for each path."""
        unexplained_gain = np.where(self.explained, 0, possible_gain)
        best_paths = np.argsort(-unexplained_gain, kind="stable")[:_MOST_CANDIDATES].tolist()
        return [path for path in best_paths if possible_gain[path] >= self.least_gain and not self.explained[path]]

    def mask_of(self, path: int) -> Array:
        mask: Array = np.arange(len(self.trace.paths)) == path
        return mask

    def name(self, path: int) -> str:
        """The name of a call path in a sentence. A library call or an ambiguous name gets a caller: `work in solve`."""
        if path == ROOT:
            return "the code outside any region"
        trace = self.trace
        name = trace.short_name(trace.path_name(path))
        callers = [caller for caller in trace.path_names(path)[:-1] if not caller.startswith(_OPENMP_PREFIXES)]
        is_library = trace.regions.activity[trace.paths.region[path]] != Activity.USEFUL or name.startswith("!$omp")
        namesakes = np.flatnonzero(trace.name_of_path == trace.name_of_path[path])[:_MOST_NAMESAKES].tolist()
        other_stacks = [set(trace.path_names(namesake)) for namesake in namesakes if namesake != path]
        if not callers or not (other_stacks or is_library):
            return name

        def namesakes_under(caller: str) -> int:
            return sum(caller in stack for stack in other_stacks)

        # Of the callers that tell it from its namesakes equally well, take the nearest.
        return f"{name} in {trace.short_name(min(reversed(callers), key=namesakes_under))}"

    def function_name(self, path: int) -> str:
        """Its name without a caller, for a sentence that comes with a line of the source."""
        return self.name(path) if path == ROOT else self.trace.short_name(self.trace.path_name(path))

    def selection(self, metric: str, path: int | None, inclusive: bool = False) -> Selection:
        calls = None if path is None else Calls.of_path(self.trace, path, inclusive)
        return Selection(self.scope, metric, calls)
