"""Sorts the rows of event tables into tracks, a slice of rows at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.ranks import natural_key
from tracetune.readers.common.source import Unreadable
from tracetune.readers.common.spans import ANY_REGION
from tracetune.readers.common.tracks import Process, Track, build_tracks, display_name
from tracetune.readers.tables.columns import Contents, Table, column_in_memory, text_of
from tracetune.readers.tables.layout import Layout, choose_layouts, other_event_tables
from tracetune.readers.tables.words import is_enter
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

SLICE_ROWS = 1 << 19
_ENTER, _LEAVE, _INSTANT = 1, 0, -1  # the first two are also the values of an edge's "is begin"
_MISSING_IDS = ("nan", "inf")
_LATEST_TICK = 2.0**62
_NANOSECOND = Fraction(1, 10**9)


def read_tables(
    format_name: str, contents_of_file: Mapping[str, Contents], mapping: Mapping[str, str], progress: Progress
) -> "Events":
    """Several files are each one rank's."""
    layouts: list[Layout] = []
    unread: list[Table] = []
    for file_name, contents in contents_of_file.items():
        of_file = choose_layouts(contents, mapping, file_name if len(contents_of_file) > 1 else "")
        layouts += of_file
        unread += other_event_tables(contents, of_file)

    events = Events(format_name, layouts)
    warnings = []
    for number, layout in enumerate(layouts):
        table_events = _TableEvents(layout, events)
        table_events.require_few_locations()
        for first_row in range(0, layout.table.length, SLICE_ROWS):
            progress("Reading events", (number + first_row / layout.table.length) / len(layouts))
            table_events.add(slice(first_row, first_row + SLICE_ROWS))
        warnings += table_events.warnings()

    definitions = events.definitions
    ledger = definitions.ledger
    definitions.warnings += [f"Left out {counted(count, 'row')} {why}" for why, count in events.left.items() if count]
    definitions.warnings += dict.fromkeys(warnings)
    ledger.left.update({f"rows {why}": count for why, count in events.left.items()})
    for table in unread:
        ledger.left[f"rows of {table.path}"] += table.length
    if external := [path for contents in contents_of_file.values() for path in contents.external]:
        definitions.warnings.append(f"Not followed, since they lead to other files: {listed(external)}")
    return events


class Events:
    """The events of all tables, by track."""

    def __init__(self, format_name: str, layouts: list[Layout]) -> None:
        time_kinds = set()
        for layout in layouts:
            columns = [layout.table.columns[layout.roles[role]] for role in layout.units]
            time_kinds |= {column.read(slice(1)).dtype.kind for column in columns}
            if not time_kinds <= {"i", "u", "f"}:
                raise Unreadable(f"the times in {layout.table.path} are not numbers")

        # Integer times keep their own unit as the tick. Floats are rounded to nanoseconds, or to a finer unit.
        self.seconds_per_tick = min(unit for layout in layouts for unit in layout.units.values())
        if "f" in time_kinds:
            self.seconds_per_tick = min(self.seconds_per_tick, _NANOSECOND)
        self.tolerance = 0  # by how many ticks rounding may make two calls overlap
        self.definitions = Definitions(format_name, producer="", ticks_per_second=round(1 / self.seconds_per_tick))
        self.processes: dict[str, Process] = {}
        self.left: Counter[str] = Counter()  # rows, by the reason

    def build(self, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
        processes = list(self.processes.values())
        return self.definitions, build_tracks(self.definitions, processes, scratch, progress, tolerance=self.tolerance)


class _Categorical(NamedTuple):
    """A slice of a column, in which row `i` has the value `texts[codes[i]]`."""

    texts: list[str]
    codes: Array


class _TableEvents:
    """Sorts the rows of an event table into tracks."""

    def __init__(self, layout: Layout, events: Events) -> None:
        self._layout = layout
        self._events = events
        self._columns = {role: layout.table.columns[name] for role, name in layout.roles.items()}
        if "delta" in self._columns:
            self._columns["start"] = column_in_memory(self._summed_differences())
        self._units = layout.units | {"start": layout.units.get("start") or layout.units["delta"]}
        self.definitions = events.definitions
        self.processes = events.processes
        self._left_out = events.left
        self._event_types: set[str] = set()
        self._numbered_event_types: dict[str, int] = {}  # whether each is _ENTER or _LEAVE

    def require_few_locations(self) -> None:
        """Refuses at once what would be refused after a track has been made for each."""
        if self._layout.table.length > MOST_LOCATIONS:
            require_at_most(int(self._location_codes().max()) + 1, MOST_LOCATIONS, "threads")

    def _location_codes(self) -> Array:
        codes = np.zeros(self._layout.table.length, np.int64)
        for role in self._columns.keys() & {"process", "thread"}:
            codes = codes * len(codes) + _factorise(self._columns[role].read(slice(None)))[1]
        return np.unique(codes, return_inverse=True)[1]

    def _summed_differences(self) -> Array:
        differences = self._columns["delta"].read(slice(None))
        group = np.zeros(len(differences), np.int64)
        if self._layout.restart == "location":
            group = self._location_codes()
        elif self._layout.restart == "group" and self._layout.table.group_starts is not None:
            group = np.searchsorted(self._layout.table.group_starts, np.arange(len(group)), "right")
        order = np.argsort(group, kind="stable")
        ordered = differences[order].astype(np.longdouble if differences.dtype.kind == "f" else np.int64)
        totals = np.cumsum(ordered)  # integers may wrap around here, which the subtraction undoes
        first_of_group = np.maximum.accumulate(np.where(run_starts(group[order]), np.arange(len(order)), 0))
        starts = np.empty_like(totals)
        starts[order] = totals - (totals - ordered)[first_of_group]
        return starts

    def add(self, rows: slice) -> None:
        if "event" in self._columns:
            self._add_enters_and_leaves(rows)
        else:
            self._add_intervals(rows)

    def warnings(self) -> list[str]:
        roles = self._layout.roles
        warnings = []
        if not self._columns["name"].is_text and not self._layout.names:
            warnings.append(f"No names were found for the ids in {roles['name']}; --columns names=DATASET gives them")
        if self._event_types and not self._has_edges():
            event_types = listed(sorted(self._event_types))
            warnings.append(f"No value of {roles['event']} names an enter or a leave: {event_types}")
        return warnings

    def _has_edges(self) -> bool:
        return any(track.edges for process in self.processes.values() for track in process.tracks.values())

    def _add_intervals(self, rows: slice) -> None:
        """Adds rows of which each is a whole call."""
        start, has_start = self._read_ticks("start", rows)
        names = self._read_categorical("name", rows)
        if "end" in self._columns:
            end, has_end = self._read_ticks("end", rows)
        else:
            duration, has_end = self._read_ticks("duration", rows)
            end = start + duration
            # A start and a duration that were each rounded may add up to a unit too much.
            unit = max(self._units["start"], self._units["duration"]) / self._events.seconds_per_tick
            if all(self._columns[role].read(slice(1)).dtype.kind != "f" for role in ("start", "duration")):
                self._events.tolerance = max(self._events.tolerance, int(unit))
        has_times = has_start & has_end
        self._left_out["with an end before the start"] += int(np.count_nonzero(has_times & (end < start)))
        self._left_out["without a time"] += int(np.count_nonzero(~has_times))

        spans = np.column_stack([start, end, self._regions(names)])
        for track, track_rows in self._rows_by_track(rows, is_kept=has_times & (end >= start)):
            track.spans.frombytes(spans[track_rows].tobytes())

    def _add_enters_and_leaves(self, rows: slice) -> None:
        """Adds rows of which each is an enter, a leave, or an instant that becomes a mark."""
        time, has_time = self._read_ticks("start", rows)
        names = self._read_categorical("name", rows)
        event_types = self._read_categorical("event", rows)
        self._event_types.update(event_types.texts)
        meanings = [self._meaning_of(event_type, event_types.texts) for event_type in event_types.texts]
        meaning = np.array(meanings)[event_types.codes]
        self._left_out["without a time"] += int(np.count_nonzero(~has_time))

        region = self._regions(names)
        is_nameless = (np.array(names.texts, object) == "")[names.codes]
        region[(meaning == _LEAVE) & is_nameless] = ANY_REGION
        edges = np.column_stack([time, meaning, region])
        for track, track_rows in self._rows_by_track(rows, is_kept=has_time):
            is_instant = meaning[track_rows] == _INSTANT
            instants = track_rows[is_instant]
            for mark_time, code in zip(time[instants].tolist(), names.codes[instants].tolist(), strict=True):
                track.add_mark(mark_time, self.definitions.label(names.texts[code]))
            track.edges.frombytes(edges[track_rows[~is_instant]].tobytes())

    def _regions(self, names: _Categorical) -> Array:
        """Returns the region of each row."""
        regions = [self.definitions.region(name or "(unnamed)", activity_of(name)) for name in names.texts]
        region_of_row: Array = np.array(regions)[names.codes]
        return region_of_row

    def _rows_by_track(self, rows: slice, is_kept: Array) -> Iterator[tuple[Track, Array]]:
        """Yields each track with the indices of its rows in the slice, and counts those as the track's records."""
        pids = self._read_categorical("process", rows)
        tids = self._read_categorical("thread", rows)
        lacks_process = is_kept & np.isin(pids.texts, _MISSING_IDS)[pids.codes]
        self._left_out["without a process"] += int(np.count_nonzero(lacks_process))
        kept = np.flatnonzero(is_kept & ~lacks_process)
        if len(kept) == 0:
            return
        kept = kept[np.lexsort((tids.codes[kept], pids.codes[kept]))]
        track_changes = np.diff(pids.codes[kept]) | np.diff(tids.codes[kept])
        for track_rows in np.split(kept, np.flatnonzero(track_changes) + 1):
            first = track_rows[0]
            track = self._track(pid=pids.texts[pids.codes[first]], tid=tids.texts[tids.codes[first]])
            track.records += len(track_rows)
            self.definitions.ledger.used["rows"] += len(track_rows)
            yield track, track_rows

    def _track(self, pid: str, tid: str) -> Track:
        if pid not in self.processes:
            self.processes[pid] = Process(display_name("Process", pid), sort_key=natural_key(pid))
        tracks = self.processes[pid].tracks
        if tid not in tracks:
            is_master = tid == pid
            tracks[tid] = Track(display_name("Thread", tid), sort_key=(not is_master, natural_key(tid)))
        return tracks[tid]

    def _read_ticks(self, role: str, rows: slice) -> tuple[Array, Array]:
        """Returns the times in ticks, and a mask of those that are numbers within range. The others become 0."""
        values = self._columns[role].read(rows)
        ticks_per_unit = self._units[role] / self._events.seconds_per_tick
        is_valid = np.abs(values.astype(np.float64)) < _LATEST_TICK / float(ticks_per_unit)
        values = np.where(is_valid, values, 0)
        if values.dtype.kind != "f" and ticks_per_unit.denominator == 1:
            return values.astype(np.int64) * ticks_per_unit.numerator, is_valid

        # Floats far from zero are coarse, so a start plus a duration may miss the next start by two of their steps.
        float_step = float(np.spacing(np.abs(values).max(initial=0)))
        self._events.tolerance = max(self._events.tolerance, int(2 * float_step * float(ticks_per_unit)) + 1)
        ticks = values.astype(np.longdouble) * ticks_per_unit.numerator / ticks_per_unit.denominator
        return np.rint(ticks).astype(np.int64), is_valid

    def _read_categorical(self, role: str, rows: slice) -> _Categorical:
        """Reads a column as text. If the role has no column, every row has the value "0"."""
        if role not in self._columns:
            row_count = len(range(self._layout.table.length)[rows])
            return _Categorical(["0"], np.zeros(row_count, np.int64))
        column = self._columns[role]
        values, codes = _factorise(column.read(rows))
        if role == "name" and not column.is_text:
            texts = [self._layout.names.get(value, f"region {value}") for value in values]
        else:
            texts = [column.names.get(value) or text_of(value) for value in values]
        return _Categorical(texts, codes)

    def _meaning_of(self, event_type: str, types_in_slice: list[str]) -> int:
        """Returns _ENTER, _LEAVE or _INSTANT."""
        enters = is_enter(event_type, self._event_types)
        if enters is not None:
            return _ENTER if enters else _LEAVE
        words = set(re.findall("[a-z]+", event_type.lower()))
        if words - {"true", "false"}:
            return _INSTANT

        # The types are numbers or booleans. Nothing can be left before it is entered, so the earliest is the enter.
        if not self._numbered_event_types:
            self._numbered_event_types[self._earliest_event_type()] = _ENTER
        if len({*self._numbered_event_types, *types_in_slice}) > 2:
            column = self._layout.roles["event"]
            raise Unreadable(
                f"the column {column} has the values {listed(types_in_slice)}, so enters and leaves cannot be told"
            )
        return self._numbered_event_types.setdefault(event_type, _LEAVE)

    def _earliest_event_type(self) -> str:
        first_slice = slice(SLICE_ROWS)
        event_types = self._read_categorical("event", first_slice)
        time, _ = self._read_ticks("start", first_slice)
        return event_types.texts[int(event_types.codes[time.argmin()])]


def _factorise(values: Array) -> tuple[list[Any], Array]:
    """Returns the distinct values, and for each row the index of its value among them."""
    if values.dtype.kind == "O":
        code_of_value: dict[Any, int] = {}
        codes = np.array([code_of_value.setdefault(value, len(code_of_value)) for value in values.tolist()])
        return list(code_of_value), codes
    distinct, codes = np.unique(values, return_inverse=True)
    return [_whole_as_int(value) for value in distinct.tolist()], codes


def _whole_as_int(value: Any) -> Any:
    """Ids may be stored as floats, and rank 3.0 is then rank 3."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return int(value)
    return value
