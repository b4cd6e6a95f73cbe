"""The second pass over a thread, which feeds its records to the trace's builder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.clocks import Clock
from tracetune.readers.recording.counters import Readings
from tracetune.readers.recording.inlining import ImpliedFrames
from tracetune.readers.recording.layout import FLUSH_ID, HIDDEN_ID, Record
from tracetune.readers.recording.marks import MarkWriter
from tracetune.readers.recording.records import KINDS, Records
from tracetune.readers.recording.regions import HIDDEN, ProcessRegions
from tracetune.readers.recording.samples import SampledCode
from tracetune.readers.recording.scanning import ThreadScan, sample_indices
from tracetune.readers.recording.side_tables import SideRecordCollector
from tracetune.readers.recording.teams import Teams
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.code_tables import Samples
from tracetune.traces.codes import IMPLICIT_TASK, NO_STATE, Activity, Op
from tracetune.traces.tables import FileTransfers

# The records that change the call stack. Every other kind is Op.NONE.
_STACK_OPS: dict[int, Op] = {
    Record.ENTER: Op.ENTER,
    Record.LEAVE: Op.LEAVE,
    Record.PUSH: Op.PUSH,
    Record.POP: Op.LEAVE,
    Record.FORK: Op.FORK,
    Record.JOIN: Op.JOIN,
    Record.TEAM_BEGIN: Op.TEAM_BEGIN,
    Record.TEAM_END: Op.TEAM_END,
    Record.TASK: Op.TASK_SWITCH,
}
_OP_OF_KIND = np.array([_STACK_OPS.get(kind, Op.NONE) for kind in range(KINDS)], np.uint8)


@dataclass(frozen=True)
class ProcessContext:
    """What all threads of a process are read with."""

    definitions: Definitions
    clock: Clock
    regions: ProcessRegions
    implied_frames: ImpliedFrames
    teams: Teams
    counter_names: Sequence[str]
    sampled_code: Mapping[ThreadScan, SampledCode]
    # A thread that goes on running is sampled within this time. It is 0 where nothing follows from a lack of samples.
    longest_unsampled_ns: int


class ThreadReader:
    def __init__(self, context: ProcessContext, thread: int, builder: LocationBuilder) -> None:
        self._context = context
        self._builder = builder
        self._is_master = thread == 0
        self._meaning_of_id = context.regions.of_thread[thread]
        self._nameless_depths = Counter[int]()
        self._is_in_library = False
        self._has_begun = False
        self._samples_added = 0
        self.side_records = SideRecordCollector(builder.index)
        self.has_ended = False  # Whether the thread got as far as its END record.
        self.was_cut_short = False  # Whether it was a worker process, and was killed while it worked.
        self.last_ns = 0
        self.core_share = 1.0
        self.has_merged_calls = False

    def read(self, scan: ThreadScan, markers: Sequence[tuple[int, str]]) -> None:
        """Feeds all that the thread has recorded. `finish` or `hand_over` must follow."""
        self._log = scan.log
        marks = MarkWriter(self._builder, self._context.definitions, self._context.regions.places, markers)
        self._readings = Readings(self._context.counter_names, scan.log.counter_bits)
        for batch in scan.log.batches():
            self.has_ended |= bool(np.any(batch.kind == Record.END))
            time, rows = self._feed(batch)
            self._readings.collect(batch, time, rows)
            self.side_records.collect(batch, time, rows)
            self._add_transfers(batch, time, rows)
            marks.add(batch, time, rows, is_last=self.has_ended)
            self._add_samples(batch, time, rows, self._context.sampled_code[scan])
        if scan.log.is_incomplete:
            self._builder.report_damage("its events end early, because they could not all be written")

    def hand_over(self, exec_ns: int) -> None:
        """Ends the open calls of a master thread that has gone on to another program."""
        if not self._log.ends_in_pause:
            self._extend_to(exec_ns, is_pooled=False)
            self._builder.feed(
                np.array([self.last_ns]), np.array([Op.LEAVE_CONTEXT], np.uint8), np.zeros(1, np.int64), 0
            )

    def follow(self, earlier: "ThreadReader") -> None:
        self._readings.follow(earlier._readings)

    def finish(self, process_end_ns: int, *, may_be_killed: bool = False) -> None:
        """If the thread never ended, its open calls last until `process_end_ns`.

        `may_be_killed` is for a worker process, which its parent usually ends with a signal once the work is done.
        """
        if not (self.has_ended or self._log.is_incomplete or self._log.ends_in_pause):
            self._extend_to(process_end_ns, is_pooled=not (self._is_master or self._log.routine))
            if self._is_master and not may_be_killed:
                self._builder.report_damage("it did not exit normally; its open calls last until the command ended")
            self.was_cut_short = self._is_master and may_be_killed and not self._is_in_library
        self.core_share = self._readings.core_share(self.last_ns)
        self._readings.add_to(self._builder, self._context.definitions, self._is_master)

    def _feed(self, batch: Records) -> tuple[Array, Array]:
        """Runs the batch through the call stack. Returns each record's time, and the row that it falls in."""
        op = _OP_OF_KIND[batch.kind]
        subject = batch.value.copy()
        self._translate_regions(batch, op, subject)
        subject[(batch.kind == Record.TASK) & (subject == 0)] = IMPLICIT_TASK
        ticks = self._translate_teams(batch, subject)
        self._drop_inner_nameless_calls(op, subject)

        time = self._context.clock.nanoseconds(ticks)
        self.last_ns = int(time.max(initial=self.last_ns))
        event_count = int(np.count_nonzero(batch.kind != Record.SKIP))
        self._hold_back_until_resumed(batch, time)
        self._note_latest_call(batch, op, subject)
        self._turn_pauses_into_states(op, subject)
        expanded = self._context.implied_frames.expand(batch, op, subject)
        if expanded is None:
            return time, self._builder.feed(time, op, subject, event_count)
        time = time[expanded.record]
        rows = self._builder.feed(time, expanded.op, expanded.subject, event_count)
        return time[expanded.last_of_record], rows[expanded.last_of_record]

    def _hold_back_until_resumed(self, batch: Records, time: Array) -> None:
        """What a thread has defined before its recording began must not stretch the trace back to then."""
        if self._has_begun:
            return
        beginnings = batch.indices_of(Record.READING, Record.RESUME)
        if len(beginnings) and batch.kind[beginnings[0]] == Record.RESUME:
            time[: beginnings[0]] = time[beginnings[0]]
        self._has_begun = len(beginnings) > 0

    def _note_latest_call(self, batch: Records, op: Array, subject: Array) -> None:
        """Nothing is recorded inside a library call, so a thread is in one if its latest event entered it."""
        if self.has_ended or not self._context.longest_unsampled_ns:
            return
        calls = batch.indices_of(Record.ENTER, Record.LEAVE)
        calls = calls[batch.value[calls] != FLUSH_ID]
        if len(calls):
            latest = calls[-1]
            regions = self._context.definitions.regions
            self._is_in_library = op[latest] == Op.ENTER and regions[subject[latest]]["activity"] != Activity.USEFUL

    def _translate_regions(self, batch: Records, op: Array, subject: Array) -> None:
        """Replaces ids by regions in `subject`, and cancels the calls of hidden ones in `op`."""
        calls = batch.indices_of(Record.ENTER, Record.LEAVE, Record.PUSH, Record.POP)
        regions = self._meaning_of_id.take(subject[calls], mode="clip")
        regions[subject[calls] == HIDDEN_ID] = HIDDEN
        subject[calls] = regions
        # In a damaged file, a call can have the id of a file, whose label may be no region at all.
        is_dropped = (regions == HIDDEN) | (regions >= len(self._context.definitions.regions))
        op[calls[is_dropped]] = Op.NONE

    def _turn_pauses_into_states(self, op: Array, subject: Array) -> None:
        for region in self._context.regions.blocked_states:
            index = np.flatnonzero((subject == region) & ((op == Op.ENTER) | (op == Op.PUSH) | (op == Op.LEAVE)))
            subject[index] = np.where(op[index] == Op.LEAVE, NO_STATE, Activity.BLOCKED)
            op[index] = Op.STATE

    def _translate_teams(self, batch: Records, subject: Array) -> Array:
        """Puts the teams' communicators into `subject`. Returns the batch's ticks, with none after its team's join.

        LLVM tells a worker that its team has ended only when the next one begins.
        """
        index = np.flatnonzero((batch.kind == Record.TEAM_BEGIN) | (batch.kind == Record.TEAM_END))
        if len(index) == 0:
            return batch.ticks
        teams = batch.take(index).fields(Record.TEAM_BEGIN)["team"]
        subject[index] = self._context.teams.communicator(teams)
        ticks = batch.ticks.copy()
        ticks[index] = np.minimum(ticks[index], self._context.teams.join_ticks(teams))
        if self._is_master:
            return ticks
        # What came before a record that was moved back must move back with it.
        return np.minimum.accumulate(ticks[::-1])[::-1]

    def _drop_inner_nameless_calls(self, op: Array, subject: Array) -> None:
        """All functions of a stripped library share a name, so its calls within itself would say nothing."""
        for region in self._context.regions.nameless:
            index = np.flatnonzero((subject == region) & np.isin(op, (Op.ENTER, Op.PUSH, Op.LEAVE)))
            is_leave = op[index] == Op.LEAVE
            steps = np.where(is_leave, -1, 1)
            depth_after = self._nameless_depths[region] + np.cumsum(steps)
            depth_of_call = np.where(is_leave, depth_after + 1, depth_after)
            op[index[depth_of_call > 1]] = Op.NONE
            self._nameless_depths[region] += int(steps.sum())

    def _extend_to(self, end_ns: int, is_pooled: bool) -> None:
        """A thread that has had no sample for long is blocked, in a call that is not wrapped."""
        if end_ns <= self.last_ns:
            return
        is_silent = 0 < self._context.longest_unsampled_ns < end_ns - self.last_ns
        if is_silent and not self._is_in_library and not is_pooled:
            blocked = self._context.definitions.blocked_region()
            ops = np.array([Op.ENTER, Op.LEAVE], np.uint8)
            self._builder.feed(np.array([self.last_ns, end_ns]), ops, np.array([blocked, blocked]), 0)
        else:
            self._builder.feed(np.array([end_ns]), np.array([Op.NONE], np.uint8), np.zeros(1, np.int64), 0)
        self.last_ns = end_ns

    def _add_transfers(self, batch: Records, time: Array, rows: Array) -> None:
        index = batch.indices_of(Record.TRANSFER)
        if len(index) == 0:
            return
        fields = batch.take(index).fields(Record.TRANSFER)
        transfers = FileTransfers.of(
            location=self._builder.index,
            row=rows[index],
            time=time[index],
            direction=fields["direction"],
            file=self._meaning_of_id.take(batch.value[index], mode="clip"),
            bytes=fields["bytes"],
            calls=fields["calls"],
            buffered_calls=fields["buffered_calls"],
        )
        self._builder.add(transfers)
        self.has_merged_calls |= bool(np.any(fields["calls"] > 1))

    def _add_samples(self, batch: Records, time: Array, rows: Array, code: SampledCode) -> None:
        index = sample_indices(batch)
        first = self._samples_added
        self._samples_added += len(index)
        fields = batch.take(index).fields(Record.SAMPLE)
        is_repetition = np.diff(index, prepend=-1) == 0
        samples = Samples.of(
            location=self._builder.index,
            row=rows[index],
            time=time[index],
            in_kernel=fields["in_kernel"] != 0,
            page_faults=np.where(is_repetition, 0, fields["page_faults"]),
            **vars(code.part(first, self._samples_added)),
        )
        self._builder.add(samples)
