"""Reads an event table from another program's HDF5 file, a slice at a time."""

import re
from collections import Counter
from fractions import Fraction
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers Blosc, Zstandard and other filters)
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.spans import ANY_REGION
from tracetune.readers.common.tracks import Process, Track, build_tracks, natural
from tracetune.readers.hdf5.layout import Layout, choose_layout
from tracetune.readers.hdf5.tables import survey, text_of
from tracetune.readers.hdf5.words import is_enter
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

SLICE_ROWS = 1 << 19
_ENTER, _LEAVE, _INSTANT = 1, 0, -1
_LATEST_TICK = 2.0**62


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    try:
        with h5py.File(source.path, "r", locking=False) as file:
            contents = survey(file)
            events = _Events(choose_layout(contents, source.columns))
            for first in range(0, events.layout.table.length, SLICE_ROWS):
                progress("Reading events", first / events.layout.table.length)
                events.add(slice(first, first + SLICE_ROWS))
    except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
        raise Unreadable(f"the HDF5 file is damaged or incomplete: {error}") from error
    definitions = events.definitions
    definitions.warnings += [
        f"Left out {counted(count, 'row')} {why}" for why, count in events.left_out.items() if count
    ]
    definitions.warnings += events.doubts()
    if contents.elsewhere:
        definitions.warnings.append(f"Not followed, since they lead to other files: {listed(contents.elsewhere)}")
    return definitions, build_tracks(
        definitions, list(events.processes.values()), [], events.tolerance, scratch, progress
    )


class _Events:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._columns = {role: layout.table.columns[name] for role, name in layout.roles.items()}
        samples = [self._columns[role].read(slice(1)) for role in layout.seconds]
        if any(sample.dtype.kind not in "iuf" for sample in samples):
            raise Unreadable(f"the times in {layout.table.path} are not numbers")
        # Whole numbers keep their own tick; fractions are rounded to nanoseconds.
        is_float = any(sample.dtype.kind == "f" for sample in samples)
        self._tick = min([*layout.seconds.values(), *[Fraction(1, 10**9)] * is_float])
        self.definitions = Definitions("HDF5", "", round(1 / self._tick))
        self.tolerance = int(is_float)
        self.processes: dict[str, Process] = {}
        self.left_out: Counter[str] = Counter()
        self.event_types: set[str] = set()
        self._numbered_edges: dict[str, int] = {}

    def add(self, rows: slice) -> None:
        start, sound = self._ticks("start", rows)
        names, name = self._coded("name", rows)
        if "event" in self._columns:
            kinds, kind = self._coded("event", rows)
            second = np.array([self._edge_of(each, kinds) for each in kinds])[kind]
        else:
            second, has_end = self._ticks("end" if "end" in self._columns else "duration", rows)
            second = second if "end" in self._columns else start + second
            self.left_out["with an end before the start"] += int(np.count_nonzero(sound & has_end & (second < start)))
            sound &= has_end
        self.left_out["without a time"] += int(np.count_nonzero(~sound))
        is_edge = "event" in self._columns
        kept = np.flatnonzero(sound & (is_edge | (second >= start)))
        regions = np.array([self.definitions.region(each or "(unnamed)", activity_of(each)) for each in names])[name]
        if is_edge:
            regions[(second == _LEAVE) & (np.array(names, object) == "")[name]] = ANY_REGION
        table = np.column_stack([start, second, regions])

        (pids, pid), (tids, tid) = self._coded("process", rows), self._coded("thread", rows)
        kept = kept[np.lexsort((tid[kept], pid[kept]))]
        for own in np.split(kept, np.flatnonzero(np.diff(pid[kept]) | np.diff(tid[kept])) + 1) if len(kept) else ():
            track = self._track(pids[pid[own[0]]], tids[tid[own[0]]])
            track.records += len(own)
            instants = own[is_edge & (second[own] == _INSTANT)]
            for time, index in zip(start[instants].tolist(), name[instants].tolist(), strict=True):
                track.marks.extend((time, self.definitions.label(names[index])))
            (track.edges if is_edge else track.spans).frombytes(table[np.setdiff1d(own, instants)].tobytes())

    def doubts(self) -> list[str]:
        roles, doubts = self.layout.roles, []
        if not self._columns["name"].is_text and not self.layout.names:
            doubts.append(f"No names were found for the ids in {roles['name']}; --columns names=DATASET gives them")
        if self.event_types and not any(
            track.edges for each in self.processes.values() for track in each.tracks.values()
        ):
            doubts.append(f"No value of {roles['event']} names an enter or a leave: {listed(sorted(self.event_types))}")
        return doubts

    def _ticks(self, role: str, rows: slice) -> tuple[Array, Array]:
        """The times, and a mask of those that are numbers within range."""
        values, scale = self._columns[role].read(rows), self.layout.seconds[role] / self._tick
        sound = np.abs(values.astype(np.float64)) < _LATEST_TICK / float(scale)
        values = np.where(sound, values, 0)
        if values.dtype.kind != "f" and scale.denominator == 1:
            return values.astype(np.int64) * scale.numerator, sound
        # A float far from zero has few digits left, and a sum of two misses a third by that much.
        coarseness = 2 * float(np.spacing(np.abs(values).max(initial=0))) * float(scale)
        self.tolerance = max(self.tolerance, int(coarseness) + 1)
        return np.rint(values.astype(np.longdouble) * scale.numerator / scale.denominator).astype(np.int64), sound

    def _coded(self, role: str, rows: slice) -> tuple[list[str], Array]:
        """The distinct values as text, and which each row has."""
        if role not in self._columns:
            return ["0"], np.zeros(len(range(self.layout.table.length)[rows]), np.int64)
        column, codes = self._columns[role], {}  # type: ignore[var-annotated]
        values = column.read(rows)
        if values.dtype.kind == "O":
            code = np.array([codes.setdefault(value, len(codes)) for value in values.tolist()])
            distinct = list(codes)
        else:
            unique, code = np.unique(values, return_inverse=True)
            distinct = [
                int(each) if isinstance(each, float) and each.is_integer() else each for each in unique.tolist()
            ]
        if role == "name" and not column.is_text:
            return [self.layout.names.get(each, f"region {each}") for each in distinct], code
        return [column.names.get(each) or text_of(each) for each in distinct], code

    def _edge_of(self, value: str, all_values: list[str]) -> int:
        """Of two numbers, the one that the earliest row has is the enter, since nothing can be left before."""
        self.event_types.update(all_values)
        if (enters := is_enter(value, self.event_types)) is not None:
            return _ENTER if enters else _LEAVE
        if set(re.findall("[a-z]+", value.lower())) - {"true", "false"}:
            return _INSTANT
        if not self._numbered_edges:
            kinds, kind = self._coded("event", slice(SLICE_ROWS))
            self._numbered_edges[kinds[kind[self._ticks("start", slice(SLICE_ROWS))[0].argmin()]]] = _ENTER
        if len(self._numbered_edges.keys() | set(all_values)) > 2:
            column = self.layout.roles["event"]
            raise Unreadable(
                f"the column {column} has the values {listed(all_values)}, so enters and leaves cannot be told"
            )
        return self._numbered_edges.setdefault(value, _LEAVE)

    def _track(self, pid: str, tid: str) -> Track:
        process = self.processes.setdefault(pid, Process(f"Process {pid}" if pid.isdigit() else pid, natural(pid)))
        if tid not in process.tracks:
            process.tracks[tid] = Track(f"Thread {tid}" if tid.isdigit() else tid, (tid != pid, natural(tid)))
        return process.tracks[tid]
