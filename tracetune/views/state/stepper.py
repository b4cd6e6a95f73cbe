"""Moves the mark from one instance of the selection to the next, and from a wait to its cause."""

from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from tracetune.analyses.aggregate.instances import count_instances, worst_instances
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import Instances
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Calls, Selection, Window
from tracetune.analyses.waits.causes import Hop, hop_of, next_hop, wait_within
from tracetune.analyses.waits.search import waits_of
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.run import Run
from tracetune.views.state.state import Mark, State, fitted_zoom, with_context

_FIRST_BATCH = 64  # instances that the first search returns
_BATCH_GROWTH = 4  # a step beyond those searches again, for this many times as many


@dataclass(frozen=True)
class _Ranking:
    """The worst instances of one selection, worst first."""

    run: Run
    selection: Selection
    instances: Instances
    total_count: int  # there may be more than were searched for

    def answers(self, state: State, rank: int) -> bool:
        """Return whether this has the instance of that rank, or shows that there is none."""
        if self.run is not state.run or self.selection != state.selection:
            return False
        return rank < len(self.instances) or len(self.instances) == self.total_count


class Stepper(QObject):
    """Searches run in the background, and any other change of the state cancels them."""

    notice = Signal(str)  # says why the mark did not move

    def __init__(self, history: History, results: CurrentResults, runs: OpenRuns, parent: QObject) -> None:
        super().__init__(parent)
        self._history = history
        self._results = results
        self._runs = runs
        self._ranking: _Ranking | None = None
        self._job = LatestJob(self)
        history.moved.connect(self.cancel_search)

    @property
    def is_searching(self) -> bool:
        return self._job.busy

    def cancel_search(self) -> None:
        self._job.cancel()

    def forget_instances(self) -> None:
        """Drop the instances of the last search, which keep their run alive."""
        self._ranking = None

    # Instances

    def step(self, by: int) -> None:
        """Go to the next instance (1) or the previous one (-1). If none is marked, go to the worst."""
        state = self._history.state
        if state is None or not state.selection.points_at_something:
            return
        if not state.run.trace.header.has_time_axis:
            self._go_to_trace()
        elif state.mark is None or state.mark.rank is None:
            self.go_to(0)
        else:
            self.go_to(state.mark.rank + by)

    def go_to(self, rank: int, *, as_new_step: bool = True) -> None:
        """Mark the instance of this rank, 0 being the worst, and zoom to it."""
        state = self._history.state
        if state is None or rank < 0 or not state.run.trace.header.has_time_axis:
            return
        mark_instance = partial(self._mark_instance, rank=rank, as_new_step=as_new_step)
        if self._ranking and self._ranking.answers(state, rank):
            mark_instance(self._ranking)
        else:
            batch_size = max(_FIRST_BATCH, _BATCH_GROWTH * rank)
            self._job.submit(partial(_rank_instances, state.run, state.selection, batch_size), mark_instance)

    def state_in_a_trace(self) -> State | None:
        """For a profile: the selection in the open trace that shares most of its call path, if one has it at all."""
        state = self._history.state
        calls = state.selection.calls if state else None
        if calls is None:
            return None
        for first in range(len(calls.names)):
            for run in self._runs:
                for is_rooted in (first == 0 and calls.rooted, False):
                    there = replace(calls, names=calls.names[first:], rooted=is_rooted)
                    if run.trace.header.has_time_axis and len(there.paths(run.trace)):
                        carried = self._runs.state_in(run)
                        return replace(carried, selection=replace(carried.selection, calls=there))
        return None

    def _go_to_trace(self) -> None:
        if state := self.state_in_a_trace():
            self._history.push(state)
            self.go_to(0, as_new_step=False)
        else:
            self.notice.emit("A profile has no instances. Open a trace of the same program beside it.")

    def _mark_instance(self, ranking: _Ranking, *, rank: int, as_new_step: bool) -> None:
        self._ranking = ranking
        instances = ranking.instances
        if len(instances) == 0:
            self.notice.emit("The selection has no instances here.")
            return
        if rank >= len(instances):
            self.notice.emit("That was the last instance.")
            return

        mark = Mark(
            location=int(instances.location[rank]),
            path=int(instances.path[rank]),
            call=Window(float(instances.start[rank]), float(instances.end[rank])),
            rank=rank,
            count=ranking.total_count,
            value=float(instances.value[rank]),
        )
        state = self._history.state
        assert state is not None
        marked = replace(state, mark=mark, zoom=fitted_zoom(with_context(mark.call), state.run.trace))
        if as_new_step:
            self._history.push(marked)
        else:
            self._history.amend(marked)

    # Causes

    @property
    def marked_wait(self) -> int | None:
        """The index of the wait in the marked call, if it has one. It is None until the run has its first results."""
        state = self._history.state
        if state is None or state.mark is None or self._results.latest is None:
            return None
        mark = state.mark
        if mark.hops:
            return mark.hops[-1].wait
        trace = state.run.trace
        wait = wait_within(trace, mark.location, mark.call)
        if wait is None or waits_of(trace).path[wait] != mark.path:
            return None
        return wait

    def follow_cause(self) -> None:
        """Go one hop from the marked wait to what the late side was doing, which may be another wait."""
        state = self._history.state
        wait = self.marked_wait
        if wait is None or state is None or state.mark is None:
            return
        trace = state.run.trace
        earlier_hops = state.mark.hops or (hop_of(trace, wait),)
        self._job.submit(partial(next_hop, trace, wait), partial(self._mark_cause, state, earlier_hops))

    def _mark_cause(self, state: State, earlier_hops: tuple[Hop, ...], hop: Hop | None) -> None:
        if hop is None:
            self.notice.emit("The late side did nothing that the waiting side did not do too.")
            return
        trace = state.run.trace
        scope = state.selection.scope
        pattern = hop.pattern(trace)
        if pattern is None:
            selection = Selection(scope, "time", Calls.of_path(trace, hop.path))
        else:
            selection = Selection(scope, pattern.group.total.key)

        wait_span = earlier_hops[-1].span
        wait_and_cause = Window(min(hop.span.start, wait_span.start), max(hop.span.end, wait_span.end))
        zoom = fitted_zoom(with_context(wait_and_cause), trace)
        mark = Mark(hop.location, hop.path, hop.span, hops=(*earlier_hops, hop))
        self._history.push(State(state.run, selection, zoom, mark))


def _rank_instances(run: Run, selection: Selection, batch_size: int) -> _Ranking:
    profile = Profile(run.trace, selection.focused_scope)
    metric = find_metric(run.trace, selection.metric)
    instances = worst_instances(profile, metric, selection.calls, batch_size)
    if len(instances) < batch_size:
        total_count = len(instances)
    else:
        total_count = max(count_instances(profile, metric, selection.calls), batch_size)
    return _Ranking(run, selection, instances, total_count)
