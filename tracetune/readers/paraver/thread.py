"""The second pass, for one thread: feeds its spilled records to the builder, in batches and in the order of time."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, pick, run_starts
from tracetune.basics.numbering import distinct_pairs
from tracetune.readers.common.arguments import LARGEST_EXACT_NUMBER
from tracetune.readers.common.rows import END_OF_TIME, RowFinder
from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.blocks import Piece
from tracetune.readers.paraver.collectives import COLLECTIVE_EVENT_COLUMNS
from tracetune.readers.paraver.naming import NO_REGION, UNNAMED_KERNEL, Naming
from tracetune.readers.paraver.resource_usage import ResourceUsage
from tracetune.readers.paraver.scan import Scan
from tracetune.readers.paraver.stack import CLOSES, STATE_STEP, Stack, StepMeaning, make_steps
from tracetune.readers.paraver.time_order import TimeOrderedRows
from tracetune.readers.paraver.tokens import CALLERS, FIRST_STATE
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import SAMPLED_LINE, Activity, LocationKind, Op
from tracetune.traces.tables import Marks

BATCH_ITEMS = 1 << 16
_RUNNING_KEY = FIRST_STATE - extrae.RUNNING
_FUNCTION_LINE_TYPES = [
    event_type + extrae.LINE_OF_FUNCTION
    for event_type, call_type in extrae.CALL_TYPES.items()
    if call_type.activity is Activity.USEFUL
]
# Events that are neither calls nor among these become marks.
_DETAILS_OF_CALLS = [*extrae.COLLECTIVE_FACTS, *_FUNCTION_LINE_TYPES]


class _Items(NamedTuple):
    """Some of a thread's states and events, sorted by time. `tokens.py` describes the keys and values."""

    time: Array
    key: Array
    value: Array

    def take(self, indices: Array) -> "_Items":
        return _Items(self.time[indices], self.key[indices], self.value[indices])

    def values_at(self, key: int, times: Array) -> Array:
        """Returns the value of the item that has this key at each of the times, or 0 where there is none."""
        with_key = np.flatnonzero(self.key == key)
        latest = pick(with_key, np.searchsorted(self.time[with_key], times, "right") - 1)
        is_at_time = (latest >= 0) & (pick(self.time, latest) == times)
        return np.where(is_at_time, pick(self.value, latest), 0)

    def largest_value_at(self, key: int, time: int) -> int:
        """Returns the largest value of the items that have this key at one time, or 0 if there are none."""
        first, stop = np.searchsorted(self.time, [time, time + 1])
        has_key = self.key[first:stop] == key
        return int(self.value[first:stop][has_key].max(initial=0))


class ThreadReader:
    def __init__(self, scan: Scan, naming: Naming, builder: LocationBuilder, finder: RowFinder) -> None:
        thread = builder.index
        self._naming = naming
        self._builder = builder
        self._finder = finder
        self._record_count = int(scan.record_counts[thread])
        self._trace_has_states = bool(scan.has_states.any())

        counter_types = sorted(scan.counter_types[thread])
        self._items = TimeOrderedRows(scan.items[thread], _load_items, width=len(_Items._fields))
        self._readings = TimeOrderedRows(
            scan.readings[thread], partial(_load_readings, counter_types), width=1 + len(counter_types)
        )
        self._is_stream = naming.definitions.locations[thread]["kind"] == LocationKind.ACCELERATOR
        self._call_types = naming.labels.call_types(on_stream=self._is_stream)
        self._call_keys = np.array(sorted(self._call_types))
        with naming.lock:
            last_burst = (
                naming.definitions.region(UNNAMED_KERNEL) if self._is_stream else naming.burst_region("the end")
            )
            self._stack = Stack(has_states=bool(scan.has_states[thread]), default_burst=last_burst)
            self._counters = tuple(map(naming.counter, counter_types))

        self._start_time = min(self._items.complete_before, self._readings.complete_before, finder.earliest)
        self._resource_usage = ResourceUsage()
        self._counter_totals: Array | None = None  # None until the first reading
        self.collective_events = np.zeros((0, COLLECTIVE_EVENT_COLUMNS), np.int64)  # for `collectives_of`

    def read(self) -> None:
        if self._start_time == END_OF_TIME:  # the thread has no records
            return
        self._begin_location()
        latest_time = max(self._start_time, self._finder.latest)
        for stop, items in self._batches():
            self._readings.load_until(stop)
            readings = self._readings.take_before(stop)
            state_ends = items.value[items.key <= FIRST_STATE]
            for times in (items.time, state_ends, readings[:, 0]):
                latest_time = int(times.max(initial=latest_time))

            self._add_calls(items, thread_end=latest_time if stop == END_OF_TIME else None)
            self._add_marks(items)
            self._add_readings(readings)
            self._finder.resolve(before=stop)
        with self._naming.lock:
            self._resource_usage.add_to(self._builder, self._naming.definitions)

    def _begin_location(self) -> None:
        """Feeds a first event at the thread's earliest time. If the trace has states, the thread starts out idle."""
        op = Op.STATE if self._trace_has_states else Op.NONE
        self._feed(
            time=np.array([self._start_time]),
            op=np.array([op], np.uint8),
            subject=np.array([Activity.IDLE.value]),
            record_count=self._record_count,
        )

    def _batches(self) -> Iterator[tuple[int, _Items]]:
        """Yields each batch with the time before which it ends. For the last batch that is END_OF_TIME."""
        stop = 0
        while stop != END_OF_TIME:
            self._items.load_rows(BATCH_ITEMS)
            stop = self._end_of_batch()
            if stop:
                yield stop, _Items(*self._items.take_before(stop).T.copy())

    def _end_of_batch(self) -> int:
        """Returns the time before which the next batch ends, or 0 if more items must be loaded first.

        A burst is named after the call that ends it, and both must be in one batch. So a batch ends only where the
        thread is not running.
        """
        complete_before = self._items.complete_before
        if complete_before == END_OF_TIME:
            return END_OF_TIME
        time, key, _ = self._items.loaded.T
        is_state = key <= FIRST_STATE
        if not is_state.any():
            return complete_before
        pauses = time[is_state & (key != _RUNNING_KEY) & (time < complete_before)]
        if len(pauses) == 0:
            return 0
        return int(pauses[-1]) + 1

    def _feed(self, time: Array, op: Array, subject: Array, record_count: int = 0) -> Array:
        rows = self._builder.feed(time, op, subject, record_count)
        self._finder.note_batch(time, rows)
        return rows

    def _add_calls(self, items: _Items, thread_end: int | None) -> None:
        """Feeds the batch's states and calls to the builder, and notes its collective events."""
        is_call = self._call_keys.take(np.searchsorted(self._call_keys, items.key), mode="clip") == items.key
        is_state_with_length = (items.key <= FIRST_STATE) & (items.value > items.time)
        step_items = items.take(np.flatnonzero(is_call | is_state_with_length))
        events = self._stack.run(self._steps(step_items, items), thread_end)
        row_before_batch = self._finder.last_row
        rows = self._feed(events.time, events.op, events.subject)

        collective_steps = np.flatnonzero(step_items.key == extrae.MPI_COLLECTIVE)
        collectives = step_items.take(collective_steps)
        collective_rows = pick(rows, events.event_of_step[collective_steps], row_before_batch)
        facts = [items.values_at(fact, collectives.time) for fact in extrae.COLLECTIVE_FACTS]
        new_events = np.column_stack([collectives.time, collective_rows, collectives.value, *facts])
        self.collective_events = np.concatenate([self.collective_events, new_events])

    def _steps(self, step_items: _Items, items: _Items) -> Array:
        """Returns the stack's steps. Their regions are looked up once for each distinct key, value and callers."""
        time, key, value = step_items
        is_state = key <= FIRST_STATE
        callers = np.where(is_state | (value == 0), 0, items.values_at(CALLERS, time))
        examples, combination_of_step = _distinct_combinations(key, np.where(is_state, 0, value), callers)
        meanings = []
        with self._naming.lock:
            for step in examples:
                if is_state[step]:
                    meaning = self._meaning_of_state(FIRST_STATE - int(key[step]))
                else:
                    meaning = self._meaning_of_call(
                        items, int(time[step]), int(key[step]), int(value[step]), int(callers[step])
                    )
                meanings.append(meaning)
        return make_steps(time, meanings, combination_of_step, state_end=value)

    def _meaning_of_state(self, state: int) -> StepMeaning:
        naming = self._naming
        activity, region, burst = naming.stream_state_regions(state) if self._is_stream else naming.state_regions(state)
        return StepMeaning(STATE_STEP, region, call_site=NO_REGION, burst=burst, activity=activity)

    def _meaning_of_call(self, items: _Items, time: int, event_type: int, value: int, callers: int) -> StepMeaning:
        naming = self._naming
        call_type = self._call_types[event_type]
        if value in call_type.closing:
            return StepMeaning(
                event_type,
                CLOSES,
                call_site=NO_REGION,
                burst=NO_REGION,
                activity=call_type.activity,
                is_switch=call_type.is_switch,
            )
        if call_type.activity is Activity.USEFUL:
            callers = 0  # the program's own functions are not split by the line that calls them
        line_value = items.largest_value_at(event_type + extrae.LINE_OF_FUNCTION, time)
        region = naming.call_region(event_type, call_type, value, line_value)
        burst = naming.burst_region(naming.definitions.regions[region]["name"], callers)
        call_site = naming.call_site_region(callers)
        return StepMeaning(
            event_type,
            region,
            call_site=call_site,
            burst=burst,
            activity=call_type.activity,
            is_switch=call_type.is_switch,
        )

    def _add_marks(self, items: _Items) -> None:
        is_event = items.key > FIRST_STATE
        belongs_to_call = np.isin(items.key, [*self._call_types, *_DETAILS_OF_CALLS], kind="sort")
        time, key, value = items.take(np.flatnonzero(is_event & ~belongs_to_call))

        examples, combination_of_mark = _distinct_combinations(key, value)
        combinations = zip(key[examples].tolist(), value[examples].tolist(), strict=True)
        with self._naming.lock:
            labels = [self._mark_labels(*combination) for combination in combinations]
        kind_labels, value_labels = np.array(labels, np.int64).reshape(-1, 2).T
        marks = Marks.of(
            location=self._builder.index,
            row=self._finder.rows_from(time),
            time=time,
            kind=kind_labels[combination_of_mark],
            value=np.where(key == CALLERS, 0, value),
            value_label=value_labels[combination_of_mark],
        )
        self._builder.add(marks)
        self._resource_usage.collect(time, marks.row, key, value)

    def _mark_labels(self, key: int, value: int) -> tuple[int, int]:
        """Returns the label of a mark's kind, and that of its value or -1."""
        naming = self._naming
        if key == CALLERS:
            return naming.definitions.label("Callers"), naming.callers_label(value)
        if key == extrae.SAMPLED_LINE:
            file, line = naming.labels.source_line(key, value)
            return naming.definitions.label(SAMPLED_LINE), naming.definitions.label(f"{file}:{line}") if line else -1
        kind_label = naming.definitions.label(naming.labels.type_name(key))
        value_name = naming.labels.value_name(key, value)
        if not value_name and value < -LARGEST_EXACT_NUMBER:  # a hash or an address beyond 2⁶³
            value_name = str(value % 2**64)
        value_label = naming.definitions.label(value_name) if value_name else -1
        return kind_label, value_label

    def _add_readings(self, readings: Array) -> None:
        """Adds rows of (time, changes…) as running totals. Each value is the change since the reading before."""
        if len(readings) == 0:
            return
        if self._counter_totals is None:
            # The first value covers the time since the thread began, so a reading of zeros is put there.
            self._counter_totals = np.zeros(len(self._counters))
            zeros_at_start = np.zeros((1, readings.shape[1]), np.int64)
            zeros_at_start[0, 0] = self._start_time
            readings = np.concatenate([zeros_at_start, readings])
        changes = readings[:, 1:].T
        totals = np.cumsum(changes, axis=1, dtype=np.float64) + self._counter_totals[:, None]
        self._counter_totals = totals[:, -1]

        is_last_at_its_time = np.roll(run_starts(readings[:, 0]), -1)
        time = readings[is_last_at_its_time, 0]
        values = list(totals[:, is_last_at_its_time])
        self._builder.add_readings(self._counters, time, self._finder.rows_until(time), values)


def _load_items(piece: Piece) -> Array:
    return piece.spilled.load().reshape(-1, len(_Items._fields))


def _load_readings(counter_types: list[int], piece: Piece) -> Array:
    """Returns rows of a time and a value for each of `counter_types`. An absent or overflowed value becomes 0.

    The piece has a column for each counter that any thread had read by then, so its columns are picked and reordered.
    """
    spilled = piece.spilled.load().reshape(-1, 1 + len(piece.counter_types))
    readings = np.zeros((len(spilled), 1 + len(counter_types)), np.int64)
    readings[:, 0] = spilled[:, 0]
    for column, counter_type in enumerate(counter_types, start=1):
        if counter_type in piece.counter_types:
            spilled_column = 1 + piece.counter_types.index(counter_type)
            np.maximum(spilled[:, spilled_column], 0, out=readings[:, column])
    return readings


def _distinct_combinations(*columns: Array) -> tuple[list[int], Array]:
    """Returns an example row for each distinct combination of values, and for each row the index of its combination.

    Rows are compared by a 64-bit hash, which is much faster than sorting whole rows.
    """
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashes = (hashes ^ (hashes >> 29) ^ column) * 0x2545F4914F6CDD1D
    examples, combination_of_row = distinct_pairs(hashes, columns[-1])
    np.maximum.at(examples, combination_of_row, np.arange(len(hashes), dtype=np.int32))
    by_hash = np.argsort(hashes[examples])
    return list(examples[by_hash].tolist()), np.argsort(by_hash)[combination_of_row]
