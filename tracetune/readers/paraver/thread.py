"""The second pass, for one thread: its spilled records, in the order of time, go to the builder."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tracetune.basics.arrays import Array, pick, run_starts
from tracetune.readers.common.rows import RowFinder
from tracetune.readers.paraver import extrae, stack
from tracetune.readers.paraver.naming import Naming
from tracetune.readers.paraver.scan import Piece, Scan
from tracetune.readers.paraver.tokens import CALLERS, FIRST_STATE
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import Activity, Op
from tracetune.traces.tables import Marks

BATCH_ITEMS = 1 << 16
_CALL_TYPES = np.array(sorted(extrae.CALL_TYPES))
_LINE_TYPES = [
    kind + extrae.LINE_OF_FUNCTION for kind, call in extrae.CALL_TYPES.items() if call.activity is Activity.USEFUL
]
_END = int(np.iinfo(np.int64).max)

Batch = tuple[Array, Array, Array]  # time, key, value


class _InOrder:
    """Hands out pieces' rows by time. A row waits only while a piece that is still on disk may hold an earlier one."""

    def __init__(self, pieces: list[Piece], load: Callable[[Piece], Array], width: int) -> None:
        self._pieces, self._load, self._next = pieces, load, 0
        self._earliest_left = np.minimum.accumulate([_END, *(piece.earliest for piece in reversed(pieces))])[::-1]
        self.waiting = np.zeros((0, width), np.int64)

    @property
    def complete_before(self) -> int:
        return int(self._earliest_left[self._next])

    def load(self, is_enough: Callable[[int], bool]) -> None:
        """`is_enough` is told how many rows are new."""
        loaded, count = [self.waiting], 0
        while self._next < len(self._pieces) and not is_enough(count):
            loaded.append(self._load(self._pieces[self._next]))
            count += len(loaded[-1])
            self._next += 1
        rows = np.concatenate(loaded)
        is_sorted = np.all(rows[1:, 0] >= rows[:-1, 0])
        self.waiting = rows if is_sorted else rows.take(np.argsort(rows[:, 0], kind="stable"), axis=0)

    def take_before(self, time: int) -> Array:
        count = np.searchsorted(self.waiting[:, 0], time)
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


class ThreadReader:
    def __init__(self, scan: Scan, naming: Naming, builder: LocationBuilder, finder: RowFinder) -> None:
        thread = builder.index
        self._naming, self._builder, self._finder = naming, builder, finder
        self._records = int(scan.records[thread])
        self._counter_types = sorted(scan.counters_of[thread])
        self._items = _InOrder(scan.items[thread], lambda piece: piece.spilled.load().reshape(-1, 3), 3)
        self._readings = _InOrder(
            scan.readings[thread], partial(_load_readings, self._counter_types), 1 + len(self._counter_types)
        )
        with naming.lock:
            self._stack = stack.Stack(bool(scan.has_states[thread]), naming.burst("the end"))
            self._counters = tuple(map(naming.counter, self._counter_types))
        self._first_op = Op.STATE if scan.has_states.any() else Op.NONE
        self._totals: Array | None = None
        self._latest = finder.latest
        # Rows of (time, row, value, the four facts), with 0 as the value of each end.
        self.collectives = np.zeros((0, 7), np.int64)

    def read(self) -> None:
        start = min(self._items.complete_before, self._readings.complete_before, self._finder.earliest)
        if start == _END:
            return
        self._feed(
            np.array([start]), np.array([self._first_op], np.uint8), np.array([Activity.IDLE.value]), self._records
        )
        self._start = start
        for stop, (time, key, value) in self._batches():
            self._readings.load(lambda _, stop=stop: self._readings.complete_before >= stop)  # type: ignore[misc]
            readings = self._readings.take_before(stop)
            ends = value[key <= FIRST_STATE]
            self._latest = max(self._latest, *(each.max(initial=start) for each in (time, ends, readings[:, 0])))
            self._add_calls((time, key, value), self._latest if stop == _END else None)
            self._add_marks((time, key, value))
            self._add_readings(readings)
            self._finder.resolve(before=stop)

    def _batches(self) -> Iterator[tuple[int, Batch]]:
        """A batch ends where the thread is not running, so that it holds the call that names each of its bursts."""
        while True:
            self._items.load(lambda count: count >= BATCH_ITEMS)
            stop, (time, key, _) = self._items.complete_before, self._items.waiting.T
            if stop != _END:
                is_state = key <= FIRST_STATE
                pauses = time[is_state & (key != FIRST_STATE - extrae.RUNNING) & (time < stop)]
                stop = int(pauses[-1]) + 1 if len(pauses) else 0 if is_state.any() else stop
            if stop:
                time, key, value = self._items.take_before(stop).T.copy()
                yield stop, (time, key, value)
            if stop == _END:
                return

    def _feed(self, time: Array, op: Array, subject: Array, records: int = 0) -> Array:
        rows = self._builder.feed(time, op, subject, records)
        self._finder.note(time, rows)
        return rows

    def _add_calls(self, batch: Batch, end: int | None) -> None:
        (time, key, value), naming = batch, self._naming
        is_call = _CALL_TYPES.take(np.searchsorted(_CALL_TYPES, key), mode="clip") == key
        chosen = np.flatnonzero(is_call | ((key <= FIRST_STATE) & (value > time)))
        when, kind, detail = time[chosen], key[chosen], value[chosen]
        is_state = kind <= FIRST_STATE
        callers = np.where(is_state | (detail == 0), 0, _fact_at(batch, CALLERS, when))

        def describe(index: int) -> tuple[int, int, int, int, int]:
            own_kind, own_value = int(kind[index]), int(detail[index])
            if is_state[index]:
                activity, region, burst = naming.state(FIRST_STATE - own_kind)
                return stack.STATE_STEP, region, -1, burst, activity
            call_type = extrae.CALL_TYPES[own_kind]
            if own_value in call_type.closing:
                return own_kind, stack.CLOSES, -1, -1, call_type.activity
            near = slice(*np.searchsorted(time, [when[index], when[index] + 1]))
            line = value[near][key[near] == own_kind + extrae.LINE_OF_FUNCTION]
            region = naming.call(own_kind, own_value, int(line.max(initial=0)))
            own_callers = 0 if call_type.activity is Activity.USEFUL else int(callers[index])
            burst = naming.burst(naming.definitions.regions[region]["name"], own_callers)
            return own_kind, region, naming.site(own_callers), burst, call_type.activity

        first, which = _distinct(kind, np.where(is_state, 0, detail), callers)
        steps = np.empty((len(chosen), 7), np.int64)
        steps[:, stack.WHEN], steps[:, stack.UNTIL] = when, detail
        with naming.lock:
            described = [describe(index) for index in first]
        steps[:, stack.KIND : stack.UNTIL] = np.array(described).reshape(-1, 5)[which]
        times, ops, subjects, event_of_step = self._stack.run(steps, end)
        row_before = self._finder.last_row
        rows = self._feed(times, ops, subjects)

        own = np.flatnonzero(kind == extrae.MPI_COLLECTIVE)
        facts = [_fact_at(batch, fact, when[own]) for fact in extrae.COLLECTIVE_FACTS]
        found = np.column_stack([when[own], pick(rows, event_of_step[own], row_before), detail[own], *facts])
        self.collectives = np.concatenate([self.collectives, found])

    def _add_marks(self, batch: Batch) -> None:
        time, key, value = batch
        kept = np.flatnonzero(
            (key > FIRST_STATE) & ~np.isin(key, [*_CALL_TYPES, *extrae.COLLECTIVE_FACTS, *_LINE_TYPES], kind="sort")
        )
        time, key, value = time[kept], key[kept], value[kept]
        naming, label = self._naming, self._naming.definitions.label

        def labels_of(kind: int, value: int) -> tuple[int, int]:
            if kind == CALLERS:
                return label("Callers"), naming.callers_label(value)
            name = naming.labels.value_name(kind, value)
            return label(naming.labels.type_name(kind)), label(name) if name else -1

        first, which = _distinct(key, value)
        with naming.lock:
            labels = [labels_of(*pair) for pair in zip(key[first].tolist(), value[first].tolist(), strict=True)]
        kinds, value_labels = np.array(labels, np.int64).reshape(-1, 2).T
        self._builder.add(
            Marks.of(
                location=self._builder.index,
                row=self._finder.rows_from(time),
                time=time,
                kind=kinds[which],
                value=np.where(key == CALLERS, 0, value),
                value_label=value_labels[which],
            )
        )

    def _add_readings(self, readings: Array) -> None:
        """A value covers the time since the reading before, and the first one that since the thread began."""
        if len(readings) == 0:
            return
        if self._totals is None:
            self._totals = np.zeros(len(self._counter_types))
            readings = np.concatenate([[[self._start, *[0] * len(self._counter_types)]], readings])
        totals = np.cumsum(readings[:, 1:].T, axis=1, dtype=np.float64) + self._totals[:, None]
        self._totals = totals[:, -1]
        last_of_its_time = np.roll(run_starts(readings[:, 0]), -1)
        time = readings[last_of_its_time, 0]
        self._builder.add_readings(
            self._counters, time, self._finder.rows_until(time), list(totals[:, last_of_its_time])
        )


def _load_readings(counter_types: list[int], piece: Piece) -> Array:
    rows = piece.spilled.load().reshape(-1, 1 + len(piece.counter_types))
    own = np.zeros((len(rows), 1 + len(counter_types)), np.int64)
    own[:, 0] = rows[:, 0]
    for column, kind in enumerate(counter_types, start=1):
        if kind in piece.counter_types:
            np.maximum(rows[:, 1 + piece.counter_types.index(kind)], 0, out=own[:, column])
    return own


def _fact_at(batch: Batch, kind: int, moments: Array) -> Array:
    """The value that an event of this type has at each moment, or 0."""
    time, key, value = batch
    own = np.flatnonzero(key == kind)
    found = pick(own, np.searchsorted(time[own], moments, "right") - 1)
    return np.where((found >= 0) & (pick(time, found) == moments), pick(value, found), 0)


def _distinct(*columns: Array) -> tuple[list[int], Array]:
    """An example of each combination, and which each row is. By a 64-bit hash, which spares a sort of whole rows."""
    mixed = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        mixed = (mixed ^ (mixed >> 29) ^ column) * 0x2545F4914F6CDD1D
    values = np.unique(mixed)
    which, example = np.searchsorted(values, mixed), np.zeros(len(values), np.int64)
    example[which] = np.arange(len(which))
    return list(example.tolist()), which
