"""The first pass over a process's threads, which gathers what they defined as they ran."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.communicators import RecordedCommunicator
from tracetune.readers.recording.layout import Record, Subject
from tracetune.readers.recording.memory_map import MemoryMap
from tracetune.readers.recording.processes import Process
from tracetune.readers.recording.records import Records
from tracetune.readers.recording.thread_log import ThreadLog

_BLOCKS = (Subject.LOOP, Subject.SECTIONS, Subject.SINGLE, Subject.ORDERED_BODY)
_MOST_IDS = 1 << 16
_MOST_REGISTERS = 32
_MOST_PERIODS = 4096  # Of one sample. It bounds the memory that a damaged count can claim.
_TEXT_BYTES_PER_WORD = 7


@dataclass(frozen=True)
class Definition:
    """What an id stands for. It has either an address or a text."""

    subject: int
    address: int
    text: str


@dataclass(frozen=True)
class SampleBatch:
    """Each array has an entry, or a row, for each sample."""

    ticks: Array
    address: Array
    callers: Array
    registers: Array


@dataclass(eq=False)
class ThreadScan:
    log: ThreadLog
    definitions: dict[int, Definition] = field(default_factory=dict)  # By id. Each thread has ids of its own.
    has_events: bool = False  # It has none if it lived only during a pause.
    throttled_ids: set[int] = field(default_factory=set)
    teams: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # The OpenMP teams that it was in.
    samples: list[SampleBatch] = field(default_factory=list)
    frame_addresses: set[int] = field(default_factory=set)  # Where its sampled functions were.
    call_addresses: set[int] = field(default_factory=set)  # Where its waits and transfers came from.
    # By the id of a sampled function: how often it was pushed from each address.
    callers: defaultdict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def sampled_addresses(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *(batch.address for batch in self.samples)])


class ProcessScan:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.threads: list[ThreadScan] = []  # The master, and the others in which anything happened.
        self.memory_map = MemoryMap(process.file.with_suffix(".maps"))
        self.communicators: dict[int, RecordedCommunicator] = {}
        self.was_resumed = False
        self.joined_teams = np.zeros(0, np.int64)
        self.join_ticks = np.zeros(0, np.int64)

        for file in process.threads:
            thread = ThreadScan(ThreadLog(file, process.version))
            for batch in thread.log.batches():
                # Enters and leaves are most of the records. Dropping them first makes each search below quick.
                rare = batch.take(np.flatnonzero(batch.kind >= Record.PUSH))
                self._scan_definitions(rare, thread)
                self._scan_samples(rare, thread)
                self._scan_frames(rare, thread)
                self._scan_teams(rare, thread)
                self._scan_communicators(rare)
                self.was_resumed |= len(rare.indices_of(Record.RESUME)) > 0
                thread.has_events |= not thread.log.ends_in_pause or len(rare.indices_of(Record.READING)) > 0
            if (thread.definitions and thread.has_events) or not self.threads:
                self.threads.append(thread)

    @property
    def sample_count(self) -> int:
        return sum(len(thread.sampled_addresses) for thread in self.threads)

    def code_addresses(self) -> set[int]:
        """Returns the addresses whose functions and lines the trace needs."""
        addresses: set[int] = set()
        for thread in self.threads:
            addresses.update(
                np.unique(thread.sampled_addresses).tolist(), thread.frame_addresses, thread.call_addresses
            )
            addresses.update(definition.address for definition in thread.definitions.values() if not definition.text)
        return addresses

    def construct_addresses(self) -> set[int]:
        definitions = (definition for thread in self.threads for definition in thread.definitions.values())
        return {
            definition.address for definition in definitions if definition.subject in _BLOCKS and not definition.text
        }

    def _scan_definitions(self, batch: Records, thread: ThreadScan) -> None:
        records = batch.whole(Record.DEFINE)
        fields = records.fields(Record.DEFINE)
        columns = (records.value.tolist(), fields["subject"].tolist(), fields["address"].tolist())
        for number, subject, address, tail in zip(*columns, records.tails(Record.DEFINE), strict=True):
            if number < _MOST_IDS:
                thread.definitions[number] = Definition(subject, address, _text_of(tail))
        thread.throttled_ids.update(batch.of(Record.THROTTLED).value.tolist())

    def _scan_samples(self, batch: Records, thread: ThreadScan) -> None:
        samples = batch.take(sample_indices(batch))
        if len(samples):
            address = samples.fields(Record.SAMPLE)["address"]
            registers = samples.tail_grid(Record.SAMPLE, _MOST_REGISTERS)
            thread.samples.append(SampleBatch(samples.ticks, address, samples.callers(Record.SAMPLE), registers))

    def _scan_frames(self, batch: Records, thread: ThreadScan) -> None:
        pushes = batch.of(Record.PUSH)
        pushed = pushes.fields(Record.PUSH)
        moved = batch.of(Record.MOVE).fields(Record.MOVE)
        callers = batch.of(Record.CALLERS).callers(Record.CALLERS)
        thread.call_addresses.update(np.unique(callers[callers > 0]).tolist())
        addresses = np.concatenate([pushed["address"], moved["address"]])
        thread.frame_addresses.update(np.unique(addresses[addresses > 0]).tolist())

        distinct_callers, which = np.unique(pushed["caller"], return_inverse=True)
        pairs, counts = np.unique(pushes.value * len(distinct_callers) + which, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            function, caller = divmod(pair, len(distinct_callers))
            thread.callers[function][int(distinct_callers[caller])] += count

    def _scan_teams(self, batch: Records, thread: ThreadScan) -> None:
        begins = batch.of(Record.TEAM_BEGIN)
        thread.teams = np.append(thread.teams, begins.fields(Record.TEAM_BEGIN)["team"])
        joins = batch.of(Record.JOIN)
        self.joined_teams = np.append(self.joined_teams, joins.fields(Record.JOIN)["team"])
        self.join_ticks = np.append(self.join_ticks, joins.ticks)

    def _scan_communicators(self, batch: Records) -> None:
        made = batch.whole(Record.COMMUNICATOR)
        local_sizes = made.fields(Record.COMMUNICATOR)["local_size"]
        for number, local_size in zip(made.value.tolist(), local_sizes.tolist(), strict=True):
            self.communicators[number] = RecordedCommunicator(local_size)

        members = batch.of(Record.MEMBERS)
        for number, ranks in zip(members.value.tolist(), members.tails(Record.MEMBERS), strict=True):
            if number in self.communicators:
                self.communicators[number].ranks.extend(ranks)


def sample_indices(batch: Records) -> Array:
    """Returns the record of each sample. One that was taken after a long system call counts several times."""
    index = batch.indices_of(Record.SAMPLE)
    return np.repeat(index, np.clip(batch.value[index], 1, _MOST_PERIODS))


def _text_of(words: list[int]) -> str:
    pieces = [(word % 256**_TEXT_BYTES_PER_WORD).to_bytes(_TEXT_BYTES_PER_WORD, "little") for word in words]
    return b"".join(pieces).rstrip(b"\0").decode(errors="replace")
