"""Delay costs: charges each wait, and the further waiting that it spreads, to the work that caused it.

Say that rank 1 waits 8 s for rank 0. Since the two last synchronised, rank 0 has spent 6 s longer than rank 1 in
`solve`, and has itself waited 2 s for rank 2. Then `solve` on rank 0 is charged 6 s. The other 2 s are passed on to
rank 0's own wait, and so are charged to whatever made rank 2 late.
"""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import ANY_PATH
from tracetune.analyses.keeping import kept
from tracetune.analyses.selection.rows import block_index, slots_of
from tracetune.analyses.sharing import pieces_of, shared
from tracetune.analyses.waits.blame.intervals import PATTERNS_WITH_DELAY_COST, synchronised_at
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import F64, I32, I64, Array, GridI64, OutF64, OutGridF64, OutI32, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

# The kernels read the waits from one grid, which has these rows.
_LOCATION, _ROW, _START, _END, _PATH, _CAUSE, _CAUSE_ROW, _SINCE = range(8)

_LATE, _WAITER = range(2)  # the two sides of a wait
_CHARGES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Charges(Table):
    """One entry for each wait and each call path that made its late side late."""

    wait: I64  # index into the trace's waits
    slot: I64  # of the late location and the call path
    cost: F64  # in ticks
    excess: F64  # how many ticks longer the late side spent on that path than the waiter


@dataclass(frozen=True, eq=False)
class _Excesses(Table):
    wait: I64  # among those with a cost
    slot: I64
    ticks: F64


@dataclass(frozen=True, eq=False)
class _Delays(Table):
    """For each wait, what its late side did since the two synchronised."""

    ticks: F64  # its excess on all paths, and its own waiting
    first_earlier: I64  # these two give the range of its own waits
    stop_earlier: I64


@kept
def delay_charges(trace: Trace) -> Charges:
    all_waits = waits_of(trace)
    with_cost = np.flatnonzero(all_waits.of_patterns(PATTERNS_WITH_DELAY_COST))
    waits = all_waits.take(with_cost)
    since = synchronised_at(trace)[with_cost]
    paths = waits.counted_paths()
    wait_grid = np.array(
        [waits.location, waits.row, waits.start, waits.end, paths, waits.cause, waits.cause_row, since], np.int64
    )
    parts = shared(trace, _compare_sides, [(wait_grid, piece) for piece in pieces_of(trace, len(waits))])
    delays = _Delays.joined(delays for delays, _ in parts)
    excesses = _Excesses.joined(batch for _, batches in parts for batch in batches)
    del parts

    # A wait must have received all that later waits pass on to it before its own cost is divided.
    latest_first = np.lexsort((waits.cause_row, trace.rows.time[waits.cause_row]))[::-1].copy()
    cost = (waits.end - waits.start).astype(np.float64)
    cost_per_tick = np.zeros(len(waits))
    _pass_on(wait_grid, latest_first, delays.ticks, delays.first_earlier, delays.stop_earlier, cost, cost_per_tick)
    return Charges(
        wait=with_cost[excesses.wait],
        slot=excesses.slot,
        cost=cost_per_tick[excesses.wait] * excesses.ticks,
        excess=excesses.ticks,
    )


def _compare_sides(trace: Trace, wait_grid: Array, piece: slice) -> tuple[_Delays, list[_Excesses]]:
    """Profiles both sides of each wait in the piece. This reads the rows, and no wait depends on another's result."""
    wait_offsets = np.searchsorted(wait_grid[_LOCATION], np.arange(len(trace.locations) + 1))
    path_count = len(trace.paths)
    cell_offsets = block_index(trace).cell_offsets
    cell_path = trace.slots.path[trace.cells.slot]
    delays = _Delays.of(ticks=np.zeros(piece.stop - piece.start), first_earlier=0, stop_earlier=0)
    next_wait = np.array([piece.start])
    batches = []
    # A kernel cannot grow its output, so it is called again with fresh room until all waits are done.
    while next_wait[0] < piece.stop:
        ticks = np.zeros((2, path_count))
        touched_paths = np.empty(2 * path_count + 2, np.int32)
        wait, path = np.empty((2, _CHARGES_AT_ONCE + path_count), np.int64)
        excess = np.empty(len(wait))
        count = _find_excesses(
            trace.rows.time, trace.rows.path, trace.row_offsets,
            trace.header.block_rows, trace.block_offsets, cell_offsets, cell_path, trace.cells.ticks,
            wait_grid, wait_offsets, piece.start, next_wait, ticks, touched_paths,
            delays.ticks, delays.first_earlier, delays.stop_earlier, wait, path, excess,
        )  # fmt: skip
        slot = slots_of(trace, wait_grid[_CAUSE, wait[:count]], path[:count], np.zeros(count, np.int64))
        batches.append(_Excesses(wait[:count].copy(), slot, excess[:count]))
    return delays, batches


@helper
def _add_ticks(ticks: Array, touched_paths: Array, touched_count: int, path: int, amount: float) -> int:
    """Adds to a path's ticks, lists the path if it had none before, and returns the new length of that list."""
    if amount > 0 and ticks[path] == 0:
        touched_paths[touched_count] = path
        touched_count += 1
    ticks[path] += max(amount, 0.0)
    return touched_count


@helper
def _profile_interval(
    time: Array,
    path: Array,
    first_row: int,
    stop_row: int,
    since: int,
    block_rows: int,
    first_block: int,
    cell_offsets: Array,
    cell_path: Array,
    cell_ticks: Array,
    ticks: Array,
    touched_paths: Array,
) -> int:
    """Sums a location's time by path, from the moment `since` up to `stop_row`, and returns the number of paths.

    `first_row` and `first_block` are those of the location. A block that lies wholly in the interval is read from
    its stored cells instead of its rows.
    """
    row = max(first_after(time, first_row, stop_row, since) - 1, first_row)
    count = 0
    while row < stop_row:
        block = (row - first_row) // block_rows
        block_stop = first_row + (block + 1) * block_rows
        if row == block_stop - block_rows and block_stop <= stop_row and time[row] >= since:
            for cell in range(cell_offsets[first_block + block], cell_offsets[first_block + block + 1]):
                count = _add_ticks(ticks, touched_paths, count, cell_path[cell], cell_ticks[cell])
        else:
            for single_row in range(row, min(block_stop, stop_row)):
                length = float(time[single_row + 1] - max(time[single_row], since))
                count = _add_ticks(ticks, touched_paths, count, path[single_row], length)
        row = block_stop
    return count


@helper
def _ticks_since(waits: Array, wait: int, since: int) -> int:
    """The length of the part of a wait that lies after `since`."""
    length: int = waits[_END, wait] - max(waits[_START, wait], since)
    return length


@helper
def _subtract_rows(time: Array, path: Array, row: int, stop_row: int, start: int, end: int, ticks: Array) -> None:
    while row < stop_row and time[row] < end:
        length = max(min(time[row + 1], end) - max(time[row], start), 0)
        ticks[path[row]] = max(ticks[path[row]] - length, 0.0)
        row += 1


@kernel
def _find_excesses(
    time: I64,
    path: I32,
    row_offsets: I64,
    block_rows: int,
    block_offsets: I64,
    cell_offsets: I64,
    cell_path: I32,
    cell_ticks: F64,
    waits: GridI64,
    wait_offsets: I64,
    first_wait: int,
    next_wait: OutI64,
    ticks: OutGridF64,
    touched_paths: OutI32,
    delay: OutF64,
    first_earlier_of: OutI64,
    stop_earlier_of: OutI64,
    excess_wait: OutI64,
    excess_path: OutI64,
    excess_ticks: OutF64,
) -> int:
    """Goes on from `next_wait` until there is no room for more excesses, and returns their number.

    `ticks` is scratch room for the profile of each side, and `touched_paths` lists the paths in those, so that only
    they need to be cleared.
    """
    path_count = ticks.shape[1]
    count = 0
    while next_wait[0] < first_wait + len(delay) and count + path_count <= len(excess_ticks):
        wait = next_wait[0]
        next_wait[0] += 1
        since = waits[_SINCE, wait]

        # Profile the work of both sides since they synchronised, without their earlier waits. The late side comes
        # last, so that its earlier waits and their total remain in these variables.
        first_earlier = stop_earlier = 0
        waited = 0.0
        late_path_count = waiter_path_count = 0
        for side in (_WAITER, _LATE):
            location = waits[_CAUSE if side == _LATE else _LOCATION, wait]
            stop_row = waits[_CAUSE_ROW if side == _LATE else _ROW, wait]
            touched_count = _profile_interval(
                time, path, row_offsets[location], stop_row, since, block_rows, block_offsets[location],
                cell_offsets, cell_path, cell_ticks, ticks[side], touched_paths[side * path_count :],
            )  # fmt: skip
            if side == _LATE:
                late_path_count = touched_count
            else:
                waiter_path_count = touched_count
            stop_earlier = first_after(waits[_ROW], wait_offsets[location], wait_offsets[location + 1], stop_row - 1)
            first_earlier = first_after(waits[_END], wait_offsets[location], stop_earlier, since)
            waited = 0.0
            for earlier in range(first_earlier, stop_earlier):
                length = _ticks_since(waits, earlier, since)
                waiting_path = waits[_PATH, earlier]
                if waiting_path == ANY_PATH:
                    end = waits[_END, earlier]
                    _subtract_rows(time, path, waits[_ROW, earlier], stop_row, end - length, end, ticks[side])
                else:
                    ticks[side, waiting_path] = max(ticks[side, waiting_path] - length, 0.0)
                waited += length

        # Keep only the late side's excess over the waiter on each path.
        excess = 0.0
        for late_path in touched_paths[:late_path_count]:
            more = ticks[_LATE, late_path] - ticks[_WAITER, late_path]
            if more > 0:
                excess_wait[count] = wait
                excess_path[count] = late_path
                excess_ticks[count] = more
                count += 1
                excess += more
            ticks[_LATE, late_path] = 0.0
        for waiter_path in touched_paths[path_count : path_count + waiter_path_count]:
            ticks[_WAITER, waiter_path] = 0.0
        delay[wait - first_wait] = excess + waited
        first_earlier_of[wait - first_wait] = first_earlier
        stop_earlier_of[wait - first_wait] = stop_earlier
    return count


@kernel
def _pass_on(
    waits: GridI64, order: I64, delay: F64, first_earlier: I64, stop_earlier: I64, cost: OutF64, cost_per_tick: OutF64
) -> None:
    """Divides each cost in proportion: the share of the excess is charged, and that of the waiting is passed on.

    A wait's `cost` begins as its length, and grows by what later waits pass on to it.
    """
    for wait in order:
        if delay[wait] > 0:
            cost_per_tick[wait] = cost[wait] / delay[wait]
        for earlier in range(first_earlier[wait], stop_earlier[wait]):
            cost[earlier] += cost_per_tick[wait] * _ticks_since(waits, earlier, waits[_SINCE, wait])
