"""Random runs, and the slow and obvious way to analyse them. Nothing here knows of rows or blocks."""

import itertools
import random
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tests.support.sketch import build
from tracetune.readers.common.classify import activity_of
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.summaries import Grain
from tracetune.traces.codes import CounterMode, Op
from tracetune.traces.tables import Sends

NAMES = ["a", "b", "c", "d", "MPI_Send", "MPI_Wait"]


@dataclass
class Call:
    location: int
    path: tuple
    start: int
    end: int = 0


@dataclass
class Segment:
    """The time from one enter or leave to the next."""

    location: int
    start: int
    end: int
    stack: list  # the open calls, outermost first
    sent: list = field(default_factory=list)  # (time, bytes)

    @property
    def path(self):
        return self.stack[-1].path if self.stack else ()


class Reading(NamedTuple):
    time: int
    instructions: int
    segment: Segment  # the one that ends at this reading


class Event(NamedTuple):
    time: int
    op: Op = Op.NONE
    region: int = 0
    instructions: int | None = None  # of a reading
    bytes_sent: int | None = None  # of a send


@dataclass(repr=False)
class RandomRun:
    trace: object
    calls: list
    segments: list
    readings: dict  # by location


def random_run(seed):
    """Recursion, calls without length, gaps outside any region, and a counter that is read now and then."""
    rng = random.Random(seed)
    definitions = Definitions("random", "", 1)
    regions = {name: definitions.region(name, activity_of(name)) for name in NAMES}
    counter = definitions.counter("instructions", CounterMode.CUMULATIVE)
    threads = []
    for location in range(rng.randint(1, 4)):
        definitions.location("thread", definitions.process(f"rank {location}"))
        threads.append(_RandomThread(rng, location, regions))

    def feed(builder):
        events = threads[builder.index].events
        batch_size = rng.choice([1, 7, 1000])
        for first in range(0, len(events), batch_size):
            _feed_batch(builder, events[first : first + batch_size], counter)

    grain = Grain(block_rows=rng.choice([1, 5, 64]), tile_rows=rng.choice([1, 2, 8]))
    return RandomRun(
        trace=build(definitions, feed, grain, groups=rng.randint(1, len(threads))),
        calls=[call for thread in threads for call in thread.calls],
        segments=[segment for thread in threads for segment in thread.segments],
        readings={thread.location: thread.readings for thread in threads},
    )


class _RandomThread:
    """Makes up a location's events, and notes the calls, segments and readings that they stand for."""

    def __init__(self, rng, location, regions):
        self.location = location
        self.events = []
        self.calls = []
        self.segments = []
        self.readings = []
        self._rng = rng
        self._regions = regions
        self._stack = []
        self._instructions = 0
        self._now = rng.randint(1, 30) if location else 0
        self._run(steps=rng.choice([3, 30, 250]))

    def _run(self, steps):
        """After the last step, it leaves the calls that are still open."""
        while steps > 0 or self._stack:
            if self.segments and self._rng.random() < 0.6:
                self._read_counter()
            if steps > 0 and self._goes_deeper():
                self._enter(self._rng.choice(NAMES))
            else:
                self._leave()
            steps -= 1
            if steps > 0 or self._stack:
                self._pass_time()

    def _goes_deeper(self):
        if not self._stack:
            return True
        return len(self._stack) < 7 and self._rng.random() < 0.55

    def _read_counter(self):
        self._instructions += self._rng.randint(0, 1000)
        self.readings.append(Reading(self._now, self._instructions, self.segments[-1]))
        self.events.append(Event(self._now, instructions=self._instructions))

    def _enter(self, name):
        callers = self._stack[-1].path if self._stack else ()
        call = Call(self.location, (*callers, name), self._now)
        self._stack.append(call)
        self.calls.append(call)
        self.events.append(Event(self._now, Op.ENTER, self._regions[name]))

    def _leave(self):
        call = self._stack.pop()
        call.end = self._now
        self.events.append(Event(self._now, Op.LEAVE, self._regions[call.path[-1]]))

    def _pass_time(self):
        length = self._rng.choice([0, 1, 2, 3, 7, 40])
        segment = Segment(self.location, self._now, self._now + length, list(self._stack))
        self.segments.append(segment)
        if segment.path[-1:] == ("MPI_Send",):
            time = self._rng.randint(segment.start, segment.end)
            size = self._rng.randint(1, 99)
            segment.sent.append((time, size))
            self.events.append(Event(time, bytes_sent=size))
        self._now = segment.end


def _feed_batch(builder, events, counter):
    time = np.array([event.time for event in events], np.int64)
    op = np.array([event.op for event in events], np.uint8)
    region = np.array([event.region for event in events], np.int64)
    rows = builder.feed(time, op, region)

    readings = [index for index, event in enumerate(events) if event.instructions is not None]
    if readings:
        values = np.array([events[index].instructions for index in readings], float)
        builder.add_readings((counter,), time[readings], rows[readings], [values])

    sends = [index for index, event in enumerate(events) if event.bytes_sent is not None]
    if sends:
        sizes = [events[index].bytes_sent for index in sends]
        unknown = dict.fromkeys(["peer", "communicator", "completion_row", "receive"], -1)
        builder.add(Sends.of(location=builder.index, row=rows[sends], time=time[sends], tag=0, bytes=sizes, **unknown))


class Naive:
    """The metrics of a random run, within a window and on some of its locations."""

    def __init__(self, run, start, end, locations):
        self.start = start
        self.end = end
        self.segments = [segment for segment in run.segments if segment.location in locations]
        self.calls = [call for call in run.calls if call.location in locations]
        self._reaches_end_of_run = end >= run.trace.duration
        self._readings = {location: run.readings[location] for location in locations}

    def value(self, metric, belongs, inclusive=False):
        """The value of one row of a profile. `belongs(location, path)` tells which call paths make up the row."""
        calls = [call for call in self.calls if belongs(call.location, call.path) and self._touches(call)]
        durations = [self._overlap(call.start, call.end) for call in calls]
        if metric == "visits":
            return sum(self._holds(call.start) for call in calls)
        if metric == "mean_duration":
            return sum(durations) / len(durations) if durations else None
        if metric == "max_duration":
            return max(durations, default=None)
        if metric == "inclusive_time":
            return self.value("time", belongs, inclusive=True)

        total = 0
        for segment in self.segments:
            paths = [segment.path]
            if inclusive:
                paths += [call.path for call in segment.stack]
            if any(belongs(segment.location, path) for path in paths):
                total += self._amount(metric, segment)
        return total

    def instances(self, metric, name, inclusive):
        """The value of each call of a region."""
        totals = {id(call): 0.0 for call in self.calls if call.path[-1] == name and self._touches(call)}
        for segment in self.segments:
            charged = segment.stack if inclusive else segment.stack[-1:]
            for call in charged:
                if id(call) in totals:
                    totals[id(call)] += self._amount(metric, segment)
        return list(totals.values())

    def _amount(self, metric, segment):
        if metric == "instructions":
            return self._instructions[id(segment)]
        if metric == "bytes_sent":
            return sum(size for time, size in segment.sent if self._holds(time))
        in_mpi = bool(segment.path) and segment.path[-1].startswith("MPI")
        is_counted = {"time": True, "mpi_time": in_mpi, "useful_time": not in_mpi}[metric]
        return self._overlap(segment.start, segment.end) if is_counted else 0

    @cached_property
    def _instructions(self):
        """By segment. The change between two readings is spread evenly over the time between them."""
        amounts = {id(segment): 0.0 for segment in self.segments}
        for location, readings in self._readings.items():
            segments = [segment for segment in self.segments if segment.location == location]
            for earlier, later in itertools.pairwise(readings):
                change = later.instructions - earlier.instructions
                if later.time > earlier.time:
                    for segment in segments:
                        ticks = self._overlap(max(segment.start, earlier.time), min(segment.end, later.time))
                        amounts[id(segment)] += change * ticks / (later.time - earlier.time)
                elif self._holds(later.time):
                    amounts[id(later.segment)] += change
        return amounts

    def _holds(self, moment):
        return self.start <= moment and (moment < self.end or self._reaches_end_of_run)

    def _overlap(self, start, end):
        return max(min(end, self.end) - max(start, self.start), 0)

    def _touches(self, call):
        return self._holds(call.start) or call.start < self.start < call.end
