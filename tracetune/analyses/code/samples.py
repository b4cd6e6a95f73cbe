"""The seconds that each sample stands for.

A call path's exclusive time on a location is shared equally among its samples there. Sums of samples therefore add up
to the profile, less the time off the processor, in any window and on any choice of locations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.aggregate.scheduling import BlockedSeconds, clock_by_slot
from tracetune.analyses.contents.clocks import find_clock
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array, pick, sums
from tracetune.traces.codes import SAMPLED_LINE, ThreadClock
from tracetune.traces.trace import Trace


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Samples:
    """Each array has an entry for each sample. An id is -1 where the sample has none."""

    location: Array
    row: Array
    time: Array
    path: Array
    instruction: Array  # in `trace.instructions`
    loop: Array  # the innermost, in `trace.loops`
    line: Array  # in `trace.lines`
    place: Array  # in `sampled_places(trace)`; for inlined code, where it was written

    def __len__(self) -> int:
        return len(self.time)

    def take(self, index: Array) -> "Samples":
        return Samples(**{name: column[index] for name, column in vars(self).items()})


@dataclass(frozen=True)
class SampledTime:
    """The samples of a scope."""

    trace: Trace
    samples: Samples
    seconds: Array  # for each sample
    seconds_by_path: Array  # all the time on the processor, also where no sample fell

    @property
    def total(self) -> float:
        """The seconds on the processor, of which shares are taken."""
        return float(self.seconds_by_path.sum())

    def by_instruction(self) -> Array:
        return self.summed(self.samples.instruction, len(self.trace.instructions))

    def by_place(self) -> Array:
        return self.summed(self.samples.place, len(sampled_places(self.trace)))

    def by_machine_loop(self) -> Array:
        """Without the loops that are nested in each."""
        return self.summed(self.samples.loop, len(self.trace.loops))

    def summed(self, group_of_sample: Array, count: int) -> Array:
        """The seconds in each of `count` groups. A sample of group -1 is left out."""
        is_counted = group_of_sample >= 0
        return sums(group_of_sample[is_counted], self.seconds[is_counted], count)

    def take(self, index: Array) -> "SampledTime":
        """Some of the samples, with the seconds and the total that they have here."""
        return SampledTime(self.trace, self.samples.take(index), self.seconds[index], self.seconds_by_path)


def sampled_time(profile: Profile) -> SampledTime:
    trace = profile.trace
    samples = samples_in_scope(profile)
    running = _seconds_on_processor(profile)
    seconds_by_path = sums(trace.slots.path, running, len(trace.paths))
    return SampledTime(trace, samples, shared_among(trace, samples, running), seconds_by_path)


def samples_in_scope(profile: Profile) -> Samples:
    samples = all_samples(profile.trace)
    in_window = (samples.time >= profile.sums.start) & (samples.time < profile.sums.end)
    return samples.take(in_window & profile.sums.locations[samples.location])


def shared_among(trace: Trace, samples: Samples, amount_by_slot: Array) -> Array:
    """Each sample's equal part of what its call path has on its location."""
    path_count = len(trace.paths)
    sampled_keys, key_of_sample, counts = np.unique(
        samples.location.astype(np.int64) * path_count + samples.path, return_inverse=True, return_counts=True
    )
    slot_keys = trace.slots.location.astype(np.int64) * path_count + trace.slots.path
    is_sampled = np.isin(slot_keys, sampled_keys)
    amounts = sums(np.searchsorted(sampled_keys, slot_keys[is_sampled]), amount_by_slot[is_sampled], len(sampled_keys))
    parts: Array = (amounts / counts)[key_of_sample]
    return parts


def _seconds_on_processor(profile: Profile) -> Array:
    """By slot. No sample is taken while a thread is blocked or has no core, so none may stand for that time."""
    totals = profile.sums
    blocked = totals.of(BlockedSeconds(find_clock(profile.trace, ThreadClock.BLOCKED)))
    descheduled = clock_by_slot(totals, ThreadClock.DESCHEDULED)
    seconds: Array = np.maximum(totals.of(Seconds()) - blocked - descheduled, 0.0)
    return seconds


def all_samples(trace: Trace) -> Samples:
    return _samples_and_places(trace)[0]


def sampled_places(trace: Trace) -> list[Place]:
    """Every line that a sample or an instruction has, sorted."""
    return _samples_and_places(trace)[1]


@per_trace
def place_of_lines(trace: Trace) -> Array:
    """For each entry of `trace.lines`, its index in `sampled_places`. Inlined copies of a line share a place."""
    return _numbered(_places_of_lines(trace))[0]


@per_trace
def _samples_and_places(trace: Trace) -> tuple[Samples, list[Place]]:
    if len(trace.samples) == 0:
        return _from_marks(trace)
    place_of_line, places = _numbered(_places_of_lines(trace))
    stored = trace.samples
    samples = Samples(
        location=stored.location,
        row=stored.row,
        time=stored.time,
        path=trace.rows.path[stored.row],
        instruction=stored.instruction,
        loop=pick(trace.instructions.loop, stored.instruction),
        line=stored.line,
        place=pick(place_of_line, stored.line),
    )
    return samples, places


def _from_marks(trace: Trace) -> tuple[Samples, list[Place]]:
    """Other tools' traces, and stores of the first release, know no more of a sample than its line."""
    marks = marks_of_kind(trace, SAMPLED_LINE)
    labels = np.unique(marks.value_label[marks.value_label >= 0])
    parsed = {label: _parsed_place(trace.labels.text[label]) for label in labels.tolist()}
    with_place = {label: place for label, place in parsed.items() if place}
    numbers, places = _numbered(list(with_place.values()))
    place_of_label = np.full(len(trace.labels), -1)
    place_of_label[list(with_place)] = numbers

    none = np.full(len(marks), -1)
    samples = Samples(
        location=marks.location,
        row=marks.row,
        time=marks.time,
        path=trace.rows.path[marks.row],
        instruction=none,
        loop=none,
        line=none,
        place=pick(place_of_label, marks.value_label),
    )
    return samples, places


def _parsed_place(text: str) -> Place | None:
    file, _, line = text.rpartition(":")
    if not file or not line.isdecimal() or len(line) > 9:
        return None
    return Place(file, int(line))


def _places_of_lines(trace: Trace) -> list[Place]:
    return [Place(file, line) for file, line in zip(trace.lines.file, trace.lines.line.tolist(), strict=True)]


def _numbered(places: list[Place]) -> tuple[Array, list[Place]]:
    """Each one's index among the distinct places, and those in order."""
    distinct = sorted(set(places))
    index_of = {place: index for index, place in enumerate(distinct)}
    return np.array([index_of[place] for place in places], np.int64), distinct
