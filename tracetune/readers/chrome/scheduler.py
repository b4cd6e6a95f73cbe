"""Reads the states of threads from the Linux scheduler's events, which `systemTraceEvents` holds as ftrace's text."""

import re
from collections import defaultdict
from decimal import Decimal

import numpy as np

from tracetune.readers.common.tracks import Track
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import ThreadClock

_NS_PER_SECOND = 10**9
_SECONDS = r"[0-9]{1,9}\.[0-9]{1,9}"
_EVENT = re.compile(rf" (?P<time>{_SECONDS}): +(?P<name>\w+): (?P<fields>.*)")
_SWITCH = re.compile(r" prev_pid=(?P<old>[0-9]+) \S+ prev_state=(?P<state>\S+) ==> .{0,80} next_pid=(?P<new>[0-9]+)")
_WOKEN = re.compile(r" pid=(?P<thread>[0-9]+)")
_WAKEUPS = ("sched_waking", "sched_wakeup", "sched_wakeup_new")
_CLOCK_SYNC = re.compile(rf"trace_event_clock_sync: parent_ts=(?P<time>{_SECONDS})")

# A thread's state is named by the clock that advances in it.
_STATES = (ThreadClock.CPU, ThreadClock.DESCHEDULED, ThreadClock.BLOCKED)


class SchedulerEvents:
    def __init__(self, text: str, base_time: int) -> None:
        """`base_time` is what the file adds to all its times."""
        self._changes: dict[str, list[tuple[int, ThreadClock]]] = defaultdict(list)  # by thread id
        self._offset = base_time  # from ftrace's clock to that of the other events
        self._first_time: int | None = None
        self._last_time = 0
        for event in _EVENT.finditer(text):
            time = _nanoseconds(event["time"])
            self._note_time(time)
            if event["name"] == "sched_switch":
                self._add_switch(time, event["fields"])
            elif event["name"] in _WAKEUPS:
                self._add_wakeup(time, event["fields"])
            elif (sync := _CLOCK_SYNC.match(event["fields"])) and _nanoseconds(sync["time"]) > 0:
                self._offset = base_time + _nanoseconds(sync["time"]) - time

    def add_to(self, track: Track, thread_id: str, definitions: Definitions) -> bool:
        """Gives the track its clocks and its blocked time. Returns False if the events say nothing of its lifetime."""
        changes = self._changes.get(thread_id)
        if not changes:
            return False
        edges = np.array([*(time for time, _ in changes), self._last_time], np.int64) + self._offset
        edges = np.clip(np.maximum.accumulate(edges), *track.span_of_calls())
        lengths = np.diff(edges)
        if not lengths.any():
            return False

        has_length = lengths > 0
        states = np.array([_STATES.index(state) for _, state in changes])[has_length]
        starts = edges[:-1][has_length]
        ends = edges[1:][has_length]
        moments = np.concatenate([starts[:1], ends])
        for index, clock in enumerate(_STATES):
            ticks = np.cumsum(np.where(states == index, ends - starts, 0))
            track.add_readings(definitions.thread_clock(clock), moments, np.append(0, ticks) / _NS_PER_SECOND)
        is_blocked = states == _STATES.index(ThreadClock.BLOCKED)
        track.add_blocked(starts[is_blocked], ends[is_blocked])
        return True

    def _note_time(self, time: int) -> None:
        if self._first_time is None:
            self._first_time = time
        self._last_time = max(self._last_time, time)

    def _add_switch(self, time: int, fields: str) -> None:
        switch = _SWITCH.search(fields)
        if switch is None:
            return
        can_go_on = switch["state"].startswith("R")  # R, or R+ if it was preempted in the kernel
        self._begin(switch["old"], ThreadClock.CPU)
        self._changes[switch["old"]].append((time, ThreadClock.DESCHEDULED if can_go_on else ThreadClock.BLOCKED))
        self._changes[switch["new"]].append((time, ThreadClock.CPU))

    def _add_wakeup(self, time: int, fields: str) -> None:
        """A thread that is woken before it has left its core just runs on."""
        woken = _WOKEN.search(fields)
        if woken is None:
            return
        self._begin(woken["thread"], ThreadClock.BLOCKED)
        changes = self._changes[woken["thread"]]
        _, state = changes[-1]
        if state is ThreadClock.BLOCKED:
            changes.append((time, ThreadClock.DESCHEDULED))

    def _begin(self, thread_id: str, state: ThreadClock) -> None:
        """A thread's first event shows the state that it has been in since the scheduler's events began."""
        if not self._changes[thread_id]:
            self._changes[thread_id].append((self._first_time or 0, state))


def _nanoseconds(seconds: str) -> int:
    return int(Decimal(seconds) * _NS_PER_SECOND)
