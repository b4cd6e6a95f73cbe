"""Delay costs: each wait, and the waiting that it spreads, charged to the work that made the late side late."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import block_index, slots_of
from tracetune.analyses.waits.intervals import synchronised_at
from tracetune.analyses.waits.patterns import NOT_FOLLOWED, Pattern
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import F64, I32, I64, Array, GridI64, OutF64, OutGridF64, OutI32, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

_LOCATION, _ROW, _START, _END, _PATH, _CAUSE, _CAUSE_ROW, _SINCE = range(8)
_LATE, _WAITER = range(2)
_CHARGES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Charges(Table):
    wait: I64  # among the trace's waits
    slot: I64  # of the late location and the delaying call path
    cost: F64  # in ticks
    excess: F64  # how much longer the late side spent there than the waiter


@per_trace
def delay_charges(trace: Trace) -> Charges:
    every, index = waits_of(trace), block_index(trace)
    chosen = np.flatnonzero(~every.of_kinds((*NOT_FOLLOWED, Pattern.OMP_LOCK_WAIT)))
    waits, paths = every.take(chosen), len(trace.paths)
    columns = (waits.location, waits.row, waits.start, waits.end, waits.path, waits.cause, waits.cause_row)
    table = np.array([*columns, synchronised_at(trace)[chosen]], np.int64)
    first_wait = np.searchsorted(waits.location, np.arange(len(trace.locations) + 1))
    order = np.lexsort((waits.cause_row, trace.rows.time[waits.cause_row]))[::-1].copy()
    cost = (waits.end - waits.start).astype(np.float64)
    blocks = (trace.block_offsets, index.cell_offsets, trace.slots.path[trace.cells.slot], trace.cells.ticks)

    pieces, done = [], np.zeros(1, np.int64)
    while done[0] < len(order):
        found = np.empty((4, _CHARGES_AT_ONCE + paths))
        count = _charge(
            trace.rows.time, trace.rows.path, trace.row_offsets, trace.header.block_rows, *blocks,
            table, first_wait, order, done, cost, np.zeros((2, paths)), np.empty(2 * paths + 2, np.int32), found,
        )  # fmt: skip
        wait, path = found[:2, :count].astype(np.int64)
        slot = slots_of(trace, waits.cause[wait], path, np.zeros(count, np.int64))
        pieces.append(Charges.of(wait=chosen[wait], slot=slot, cost=found[2, :count], excess=found[3, :count]))
    return Charges.joined(pieces)


@helper
def _add(ticks: Array, touched: Array, count: int, path: int, amount: float) -> int:
    if amount > 0 and ticks[path] == 0:
        touched[count] = path
        count += 1
    ticks[path] += max(amount, 0.0)
    return count


@helper
def _profile(
    time: Array,
    path: Array,
    first: int,
    stop: int,
    since: int,
    block_rows: int,
    first_block: int,
    cell_offsets: Array,
    cell_path: Array,
    cell_ticks: Array,
    ticks: Array,
    touched: Array,
) -> int:
    """Adds the time from `since` to the row `stop`, by path; `first` is the location's first row."""
    row, count = max(first_after(time, first, stop, since) - 1, first), 0
    while row < stop:
        block = (row - first) // block_rows
        block_stop = first + (block + 1) * block_rows
        if row == block_stop - block_rows and block_stop <= stop and time[row] >= since:
            for cell in range(cell_offsets[first_block + block], cell_offsets[first_block + block + 1]):
                count = _add(ticks, touched, count, cell_path[cell], cell_ticks[cell])
        else:
            for each in range(row, min(block_stop, stop)):
                count = _add(ticks, touched, count, path[each], float(time[each + 1] - max(time[each], since)))
        row = block_stop
    return count


@kernel
def _charge(
    time: I64,
    path: I32,
    row_offsets: I64,
    block_rows: int,
    block_offsets: I64,
    cell_offsets: I64,
    cell_path: I32,
    cell_ticks: F64,
    waits: GridI64,
    first_wait: I64,
    order: I64,
    done: OutI64,
    cost: OutF64,
    ticks: OutGridF64,
    touched: OutI32,
    found: OutGridF64,
) -> int:
    """Goes on from `done` until `found` is full. `cost` grows by what later waits pass on."""
    paths, count = ticks.shape[1], 0
    while done[0] < len(order) and count + paths <= found.shape[1]:
        wait = order[done[0]]
        done[0] += 1
        since, own_waiting, low, high, late_paths, waiter_paths = waits[_SINCE, wait], 0.0, 0, 0, 0, 0
        for side in (_WAITER, _LATE):
            location = waits[_CAUSE if side == _LATE else _LOCATION, wait]
            stop = waits[_CAUSE_ROW if side == _LATE else _ROW, wait]
            waiter_paths, late_paths = late_paths, _profile(
                time, path, row_offsets[location], stop, since, block_rows, block_offsets[location],
                cell_offsets, cell_path, cell_ticks, ticks[side], touched[side * paths :],
            )  # fmt: skip
            high = first_after(waits[_ROW], first_wait[location], first_wait[location + 1], stop - 1)
            low, own_waiting = first_after(waits[_END], first_wait[location], high, since), 0.0
            for earlier in range(low, high):
                length = waits[_END, earlier] - max(waits[_START, earlier], since)
                own = ticks[side, waits[_PATH, earlier]]
                ticks[side, waits[_PATH, earlier]] = max(own - length, 0.0)
                own_waiting += length

        delay = 0.0
        for each in touched[:late_paths]:
            ticks[_LATE, each] = max(ticks[_LATE, each] - ticks[_WAITER, each], 0.0)
            delay += ticks[_LATE, each]
        factor = cost[wait] / (delay + own_waiting) if delay + own_waiting > 0 else 0.0
        for each in touched[:late_paths]:
            if ticks[_LATE, each] > 0:
                found[0, count], found[1, count] = wait, each
                found[2, count], found[3, count] = factor * ticks[_LATE, each], ticks[_LATE, each]
                count += 1
            ticks[_LATE, each] = 0.0
        for each in touched[paths : paths + waiter_paths]:
            ticks[_WAITER, each] = 0.0
        for earlier in range(low, high):
            cost[earlier] += factor * (waits[_END, earlier] - max(waits[_START, earlier], since))
    return count
