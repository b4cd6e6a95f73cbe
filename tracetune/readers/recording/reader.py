"""Feeds a recording to the builder, process by process."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.recording.catalogue import HIDDEN, Catalogue, Communicators
from tracetune.readers.recording.counters import add_readings, reading_fields
from tracetune.readers.recording.files import read_markers
from tracetune.readers.recording.processes import Clock, Process, chosen, clocks_of, read_processes
from tracetune.readers.recording.side_tables import Noted, side_tables
from tracetune.readers.recording.symbols import Symbols
from tracetune.readers.recording.words import FLUSH_ID, Record, Records, ThreadLog
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed
from tracetune.traces.codes import IMPLICIT_TASK, MARKER, SAMPLED_LINE, Op
from tracetune.traces.tables import FileTransfers, Marks

_OPS = np.zeros(64, np.uint8)
for _name in ("ENTER", "LEAVE", "PUSH", "FORK", "JOIN", "TEAM_BEGIN", "TEAM_END"):
    _OPS[Record[_name]] = Op[_name]
_OPS[Record.TASK] = Op.TASK_SWITCH
_NOTED = (Record.ACQUIRE, Record.RELEASE, *(each for each in Record if each >= Record.SEND))


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    try:
        manifest = json.loads(source.path.read_bytes())
        counters = [str(name) for name in manifest["counters"]]
        about = {str(label): str(text) for label, text in manifest["about"].items()}
        ended = {host: int(moment) for host, moment in manifest["ended_ns"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(f"{source.path.name} is damaged") from None
    processes, warnings = chosen(read_processes(source.files))
    if not processes:
        raise Unreadable("no process was recorded")
    definitions, symbols, clocks = Definitions("Recording", "tracetune", 10**9), Symbols(), clocks_of(processes)
    definitions.about = about
    masters = np.full(min(max(each.ranks for each in processes), 1 << 24), -1)
    hosts, catalogues = {}, []
    for index, process in enumerate(processes):
        progress("Resolving symbols", index / len(processes))
        catalogues.append(Catalogue(process, definitions, symbols))
        if process.host not in hosts:
            hosts[process.host] = definitions.machine(process.host, "node")
        name = f"Rank {process.rank}" if process.rank >= 0 else process.name + f" {process.pid}" * (len(processes) > 1)
        number = definitions.process(name, hosts[process.host])
        for thread in range(len(catalogues[-1].logs)):
            location = definitions.location(f"Thread {thread}", number)
            if thread == 0 and 0 <= process.rank < len(masters):
                masters[process.rank] = location
    shared = Communicators(definitions, masters)

    group, first = GroupBuilder(definitions, scratch / "group"), 0
    for index, (process, catalogue) in enumerate(zip(processes, catalogues, strict=True)):
        progress("Reading events", index / len(processes))
        # A hung program that was killed was where it hung until the command ended, if that shares its clock.
        is_last = not process.is_forked and (process.rank >= 0 or process is processes[-1])
        end = ended.get(processes[0].host, 0) if is_last else 0
        markers = read_markers(file for file in source.files if file.suffix == ".markers" and index == 0)
        _ProcessReader(definitions, catalogue, clocks[process.clock], first, markers).read(group, counters, shared, end)
        first += len(catalogue.logs)
    definitions.warnings += [*warnings, *_remarks(processes, catalogues), *symbols.warnings]
    return definitions, [group.finish()]


def _remarks(processes: list[Process], catalogues: list[Catalogue]) -> list[str]:
    remarks = list(dict.fromkeys(note for process in processes for note in process.notes))
    if rate := max(process.sampling_hz for process in processes):
        samples = counted(sum(each.sample_count for each in catalogues), "sample")
        remarks.append(
            f"Times of functions are estimates, from {samples} at {rate} Hz; `tracetune cc` gives exact calls"
        )
    if throttled := sorted(set().union(*(each.throttled for each in catalogues))):
        remarks.append(f"Throttled, so that later calls count as their callers' time: {listed(throttled)}")
    return remarks


class _ProcessReader:
    def __init__(
        self,
        definitions: Definitions,
        catalogue: Catalogue,
        clock: Clock,
        first_location: int,
        markers: list[tuple[int, str]],
    ) -> None:
        self._markers = markers
        self._definitions, self._catalogue, self._clock, self._first = definitions, catalogue, clock, first_location
        self._teams, self._team_communicators, self._joined = catalogue.define_teams(first_location)
        self._noted: list[Noted] = []
        self._end = 0  # of the process, up to which its unfinished threads run

    def read(self, group: GroupBuilder, counters: list[str], shared: Communicators, killed_at: int) -> None:
        self._end = killed_at
        builders = [group.location(self._first + thread) for thread in range(len(self._catalogue.logs))]
        for builder, log, ids in zip(builders, self._catalogue.logs, self._catalogue.ids, strict=True):
            readings = self._read_thread(builder, log, ids)
            add_readings(self._definitions, builder, readings, counters, log.counters, builder is builders[0])
        communicators = shared.of_process(self._catalogue.communicators)
        for table in side_tables(Noted.joined(self._noted), communicators, self._definitions.label("openmp")):
            for builder in builders:
                builder.add(table.take(table.location == builder.index))

    def _read_thread(self, builder: LocationBuilder, log: ThreadLog, ids: Array) -> Array:
        """Returns its readings."""
        fields, has_ended, call = reading_fields(log.counters), False, np.zeros((2, 1), np.int64)
        readings = [np.zeros((2 + fields, 0), np.int64)]
        is_master, last, depths = builder.index == self._first, 0, Counter[int]()
        for batch in log.batches():
            has_ended |= bool(np.any(batch.kind == Record.END))
            op, subject, ticks = self._events(batch, ids, is_master)
            self._keep_outermost(op, subject, depths)
            time = self._clock(ticks)
            last = int(time.max(initial=last))
            rows = builder.feed(time, op, subject, int(np.count_nonzero(batch.kind != Record.SKIP)))
            own = np.flatnonzero(batch.kind == Record.READING)
            readings.append(np.vstack([time[own], rows[own], batch.take(own).data(fields)]))
            self._add_marks(builder, batch, ids, rows, time)

            enters = np.flatnonzero((batch.kind == Record.ENTER) & (batch.value != FLUSH_ID))
            calls = np.hstack([call, [rows[enters], time[enters]]])
            own, call = np.flatnonzero(np.isin(np.arange(64), _NOTED)[batch.kind]), calls[:, -1:]
            call_row, call_time = calls[:, np.searchsorted(enters, own)]
            columns = (rows[own], time[own], batch.kind[own], batch.value[own], call_row, call_time)
            self._noted.append(Noted(np.full(len(own), builder.index, np.int32), *columns, *batch.take(own).data(6)))
        self._markers = []
        if is_master and has_ended:
            self._end = last
        elif not has_ended and not log.is_incomplete and self._end > last:
            builder.feed(np.array([self._end]), np.array([Op.NONE], np.uint8), np.zeros(1, np.int64), 0)
        if log.is_incomplete:
            builder.report_damage("its events end early, because they could not all be written")
        elif is_master and not has_ended:
            builder.report_damage("it did not exit normally; its open calls last until the command ended")
        return np.hstack(readings)

    def _events(self, batch: Records, ids: Array, is_master: bool) -> tuple[Array, Array, Array]:
        op, subject, ticks = _OPS[batch.kind], batch.value.copy(), batch.ticks
        regions = np.flatnonzero((batch.kind >= Record.ENTER) & (batch.kind <= Record.PUSH))
        subject[regions] = ids.take(subject[regions], mode="clip")
        op[regions[(subject[regions] == HIDDEN) | (subject[regions] >= len(self._definitions.regions))]] = Op.NONE
        subject[(batch.kind == Record.TASK) & (subject == 0)] = IMPLICIT_TASK
        own = np.flatnonzero((batch.kind == Record.TEAM_BEGIN) | (batch.kind == Record.TEAM_END))
        if len(own):
            team = np.minimum(np.searchsorted(self._teams, batch.take(own).data(1)[0]), len(self._teams) - 1)
            subject[own] = pick(self._team_communicators, team)
            # LLVM tells a worker that its team has ended only when the next one begins.
            ticks[own] = np.minimum(ticks[own], pick(self._joined, team, np.iinfo(np.int64).max))
            ticks = ticks if is_master else np.minimum.accumulate(ticks[::-1])[::-1]
        return op, subject, ticks

    def _keep_outermost(self, op: Array, subject: Array, depths: Counter[int]) -> None:
        """A stripped library's calls within itself say nothing. `depths` carries over from batch to batch."""
        for region in self._catalogue.nameless:
            own = np.flatnonzero((subject == region) & np.isin(op, (Op.ENTER, Op.PUSH, Op.LEAVE)))
            step = np.where(op[own] == Op.LEAVE, -1, 1)
            op[own[depths[region] + np.cumsum(step) + (step < 0) > 1]] = Op.NONE
            depths[region] += int(step.sum())

    def _add_marks(self, builder: LocationBuilder, batch: Records, ids: Array, rows: Array, time: Array) -> None:
        label, places = self._definitions.label, self._catalogue.places
        if len(own := np.flatnonzero(batch.kind == Record.TRANSFER)):
            (direction, size), file = batch.take(own).data(2), ids.take(batch.value[own], mode="clip")
            where = {"location": builder.index, "row": rows[own], "time": time[own]}
            builder.add(FileTransfers.of(**where, direction=direction, file=file, bytes=size))
        own = np.flatnonzero(batch.kind == Record.SAMPLE)
        lines = [places[address].innermost for address in batch.take(own).data(1)[0].tolist()]
        where, found = {"location": builder.index}, []
        if len(own):
            values, labels = (
                [int(line.rpartition(":")[2] or 0) for line in lines],
                [label(line) if line else -1 for line in lines],
            )
            found.append(
                Marks.of(
                    **where, row=rows[own], time=time[own], kind=label(SAMPLED_LINE), value=values, value_label=labels
                )
            )
        while self._markers and len(time) and (self._markers[0][0] <= time[-1] or np.any(batch.kind == Record.END)):
            moment, text = self._markers.pop(0)
            at = max(int(np.searchsorted(time, moment, "right")) - 1, 0)
            place = {"row": rows[at : at + 1], "time": np.clip([moment], time[0], time[-1])}
            found.append(Marks.of(**where, **place, kind=label(MARKER), value=0, value_label=label(text)))
        if found:
            marks = Marks.joined(found)
            builder.add(marks.take(np.lexsort((marks.time, marks.row))))
