"""Random runs, and the slow and obvious way to analyse them. Nothing here knows of rows or blocks."""

import itertools
import random
from dataclasses import dataclass, field
from functools import cached_property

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
    location: int
    path: tuple
    start: int
    end: int
    call: Call | None  # the innermost
    stack: list
    sent: list = field(default_factory=list)  # (time, bytes)


@dataclass(repr=False)
class RandomRun:
    trace: object
    calls: list
    segments: list
    readings: dict  # location: [(time, instructions, the segment that the reading ends)]


def random_run(seed):
    """Recursion, calls without length, gaps outside any region, and a counter that is read now and then."""
    rng = random.Random(seed)
    definitions = Definitions("random", "", 1)
    regions = {name: definitions.region(name, activity_of(name)) for name in NAMES}
    counter = definitions.counter("instructions", CounterMode.CUMULATIVE)
    calls, segments, readings, events = [], [], {}, {}
    for location in range(rng.randint(1, 4)):
        definitions.location("thread", definitions.process(f"rank {location}"))
        events[location], readings[location] = [], []
        now, stack, total, segment = rng.randint(1, 30) if location else 0, [], 0, None
        remaining = rng.choice([3, 30, 250])
        while remaining > 0 or stack:
            remaining -= 1
            if segment and rng.random() < 0.6:
                total += rng.randint(0, 1000)
                readings[location].append((now, total, segment))
                events[location].append((now, Op.NONE, 0, ("reading", total)))
            if remaining >= 0 and (not stack or (len(stack) < 7 and rng.random() < 0.55)):
                name = rng.choice(NAMES)
                stack.append(Call(location, (*(stack[-1].path if stack else ()), name), now))
                calls.append(stack[-1])
                events[location].append((now, Op.ENTER, regions[name], None))
            else:
                stack[-1].end = now
                events[location].append((now, Op.LEAVE, regions[stack.pop().path[-1]], None))
            if remaining > 0 or stack:
                end = now + rng.choice([0, 1, 2, 3, 7, 40])
                top = stack[-1] if stack else None
                segment = Segment(location, top.path if top else (), now, end, top, list(stack))
                segments.append(segment)
                if top and top.path[-1] == "MPI_Send":
                    segment.sent.append((rng.randint(now, end), rng.randint(1, 99)))
                    events[location].append((segment.sent[0][0], Op.NONE, 0, ("send", segment.sent[0][1])))
                now = end

    def feed(builder):
        own, size = events[builder.index], rng.choice([1, 7, 1000])
        for batch in (own[first : first + size] for first in range(0, len(own), size)):
            time, op, subject = np.array([event[:3] for event in batch], np.int64).T.copy()
            rows = builder.feed(time, op.astype(np.uint8), subject)
            for kind in ("reading", "send"):
                at = [index for index, event in enumerate(batch) if event[3] and event[3][0] == kind]
                values = np.array([batch[index][3][1] for index in at], float)
                if at and kind == "reading":
                    builder.add_readings((counter,), time[at], rows[at], [values])
                elif at:
                    unknown = dict.fromkeys(["peer", "communicator", "completion_row", "receive"], -1)
                    builder.add(
                        Sends.of(location=builder.index, row=rows[at], time=time[at], tag=0, bytes=values, **unknown)
                    )

    grain = Grain(block_rows=rng.choice([1, 5, 64]), tile_rows=rng.choice([1, 2, 8]))
    trace = build(definitions, feed, grain, groups=rng.randint(1, len(events)))
    return RandomRun(trace, calls, segments, readings)


class Naive:
    def __init__(self, run, start, end, locations):
        self.start, self.end = start, end
        self._open_end = end >= run.trace.duration
        self.segments = [each for each in run.segments if each.location in locations]
        self.calls = [each for each in run.calls if each.location in locations]
        self._readings = {location: run.readings[location] for location in locations}

    @cached_property
    def _instructions(self):
        amounts = {id(each): 0.0 for each in self.segments}
        for location, readings in self._readings.items():
            own = [each for each in self.segments if each.location == location]
            for (opens, before, _), (closes, after, ended) in itertools.pairwise(readings):
                if opens == closes and self.holds(opens):
                    amounts[id(ended)] += after - before
                for segment in own if closes > opens else ():
                    ticks = self.overlap(max(segment.start, opens), min(segment.end, closes))
                    amounts[id(segment)] += (after - before) * ticks / (closes - opens)
        return amounts

    def holds(self, moment):
        return self.start <= moment and (moment < self.end or self._open_end)

    def overlap(self, start, end):
        return max(min(end, self.end) - max(start, self.start), 0)

    def touches(self, call):
        return self.holds(call.start) or call.start < self.start < call.end

    def amount(self, metric, segment):
        if metric == "instructions":
            return self._instructions[id(segment)]
        if metric == "bytes_sent":
            return sum(size for time, size in segment.sent if self.holds(time))
        in_mpi = bool(segment.path) and segment.path[-1].startswith("MPI")
        counts = {"time": True, "mpi_time": in_mpi, "useful_time": not in_mpi}[metric]
        return self.overlap(segment.start, segment.end) * counts

    def value(self, metric, belongs, inclusive=False):
        """`belongs(location, path)` tells the group's call paths."""
        calls = [call for call in self.calls if belongs(call.location, call.path) and self.touches(call)]
        durations = [self.overlap(call.start, call.end) for call in calls]
        if metric == "visits":
            return sum(self.holds(call.start) for call in calls)
        if metric == "mean_duration":
            return sum(durations) / len(durations) if durations else None
        if metric == "max_duration":
            return max(durations, default=None)
        if metric == "inclusive_time":
            metric, inclusive = "time", True

        def counts(segment):
            paths = [call.path for call in segment.stack] if inclusive and segment.stack else [segment.path]
            return any(belongs(segment.location, path) for path in paths)

        return sum(self.amount(metric, segment) for segment in self.segments if counts(segment))

    def instances(self, metric, name, inclusive):
        """The value of each call of a region."""
        totals = {id(call): 0.0 for call in self.calls if call.path[-1] == name and self.touches(call)}
        for segment in self.segments:
            for call in segment.stack if inclusive else segment.stack[-1:]:
                if id(call) in totals:
                    totals[id(call)] += self.amount(metric, segment)
        return list(totals.values())
