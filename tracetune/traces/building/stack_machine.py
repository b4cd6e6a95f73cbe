"""The stack machine that turns one location's events into rows, a batch at a time.

The whole call stack is one node of a growing call tree. An enter moves to a child, a leave to the parent, and switching
tasks is switching one integer. Whenever the node or the activity changes, a row is written.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, GridI32, GridU8, OutGridI32, OutGridI64, OutI32, OutI64, OutU8
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.building.call_tree import ACTIVITY, NAME, PARENT, REGION, REGION_NAME, GrowingTree, child
from tracetune.traces.codes import (
    ACTIVITIES,
    ENTER_FLAG,
    IMPLICIT_TASK,
    LEAVE_FLAG,
    ROOT,
    Activity,
    BuiltIn,
    LocationKind,
    Op,
)
from tracetune.traces.tables import Rows

# The machine's registers: the entries of its `state` array, which lasts from batch to batch.
_NODE = 0  # the call stack
_CHARGED_NODE = 1  # the node of the latest row, which differs from the stack around forks and tasks
_NOW = 2  # the time of the latest event
_ROW_COUNT = 3
_TASK = 4  # the running task's slot, or IMPLICIT_TASK
_IMPLICIT_NODE = 5  # where the implicit task stands while another runs
_INHERITS = 6  # 1 on a worker within a team, whose stack continues the forking thread's
_FORK_DEPTH = 7
_TEAM_DEPTH = 8
_FLUSH_START = 9
_FLUSH_STOP = 10  # of a buffer flush whose rows are yet to be written
_STATE_ACTIVITY = 11  # what the latest STATE event said, or -1
_ROW_ACTIVITY = 12  # of the latest row
_UNCLOSED = 13  # this and the next two count the repairs
_STRAY = 14
_BACKWARDS = 15
_REGISTERS = 16

# The columns of `stacks`, which has a level for each open fork and team. Deeper nesting reuses the last level.
_FORK_NODE, _OUTER_TASK, _OUTER_IMPLICIT_NODE, _OUTER_INHERITS = range(4)
_MAX_NESTING = 64
_NEVER = int(np.iinfo(np.int64).min)


@dataclass
class Repairs:
    unclosed: int = 0  # regions closed for want of a leave
    stray: int = 0  # leaves dropped for want of an enter
    backwards: int = 0  # events moved up to the time of the one before


class StackMachine:
    """It runs one location in many batches, or several short locations in one."""

    def __init__(self, tree: GrowingTree, roles: Sequence[tuple[LocationKind, bool]]) -> None:
        """`roles` has each location's kind, and whether it is a master thread."""
        self._tree = tree
        self._activities = np.array([_activities_on(kind, is_master) for kind, is_master in roles])
        self._states = np.zeros((len(roles), _REGISTERS), np.int64)
        self._states[:, [_CHARGED_NODE, _STATE_ACTIVITY]] = -1
        self._states[:, [_NOW, _FLUSH_STOP]] = _NEVER
        self._states[:, _TASK] = IMPLICIT_TASK
        self._stacks = np.zeros((_MAX_NESTING + 1, 4), np.int64)
        self._task_slots: dict[tuple[int, int], int] = {}  # by location and task
        self._suspended = np.zeros(0, np.int32)  # by slot, the node at which a task was suspended

    @property
    def row_counts(self) -> Array:
        """How many rows each location has so far."""
        return self._states[:, _ROW_COUNT].copy()

    def run(
        self, time: Array, op: Array, subject: Array, bounds: Array, regions: Array, contexts: Array
    ) -> tuple[Rows, Array]:
        """Returns the new rows, and the row that each event falls in, counted from its location's first.

        Each location has the events between two `bounds`. Times that run backwards are raised in place.
        """
        count = len(time)
        tree = self._tree
        tree.make_room(3 * count + 4)  # an event may add its own node and two built-in ones
        subject = self._with_task_slots(op, subject, bounds)
        # An event writes at most one row, and a flush two more. One flush may be left over from the batch before.
        most = count + 2 * int(np.count_nonzero(op == Op.FLUSH.value)) + 2
        rows = Rows(np.empty(most, np.int64), np.empty(most, np.int32), np.empty(most, np.uint8))
        row_of_event = np.empty(count, np.int64)
        written = _run_locations(
            time, op, subject, bounds, regions, contexts, self._activities,
            self._states, self._stacks, self._suspended, tree.nodes, tree.buckets, tree.size,
            rows.time, rows.path, rows.flags, row_of_event,
        )  # fmt: skip
        return rows.take(slice(written)), row_of_event

    def last_rows(self) -> Rows:
        """The row that ends each location which has had an event."""
        return Rows.of(time=self._states[self.row_counts > 0, _NOW], path=ROOT, flags=Activity.IDLE)

    def repairs(self) -> list[Repairs]:
        """What had to be repaired on each location, if it ends now."""
        return [
            Repairs(state[_UNCLOSED] + self._open_call_count(state), state[_STRAY], state[_BACKWARDS])
            for state in self._states.tolist()
        ]

    def _open_call_count(self, state: list[int]) -> int:
        nodes = self._tree.nodes
        open_stacks = [state[_NODE]]
        if state[_TASK] != IMPLICIT_TASK:
            open_stacks.append(state[_IMPLICIT_NODE])
        count = 0
        for node in open_stacks:
            while node != ROOT and not _is_stack_bottom(nodes, node):
                count += 1
                node = nodes[node, PARENT]
        return count

    def _with_task_slots(self, op: Array, subject: Array, bounds: Array) -> Array:
        """Replaces the tasks' ids, which are arbitrary, by their slots in `_suspended`."""
        switches = np.flatnonzero(op == Op.TASK_SWITCH.value)
        switches = switches[subject[switches] != IMPLICIT_TASK]
        if len(switches) == 0:
            return subject
        slots = self._task_slots
        tasks = zip(np.searchsorted(bounds, switches, "right").tolist(), subject[switches].tolist(), strict=True)
        subject = subject.copy()
        subject[switches] = [slots.setdefault(task, len(slots) + 1) for task in tasks]
        self._suspended = np.pad(self._suspended, (0, len(slots) + 1 - len(self._suspended)))
        return subject


@cache
def _activities_on(kind: LocationKind, is_master: bool) -> Array:
    """Returns a table from a region's activity to what it means on this kind of location."""
    activities = np.arange(ACTIVITIES, dtype=np.uint8)
    if kind == LocationKind.ACCELERATOR:
        activities[:] = Activity.DEVICE
        activities[Activity.IDLE] = Activity.IDLE
        activities[Activity.OVERHEAD] = Activity.OVERHEAD
    if kind == LocationKind.LANE:
        activities[Activity.USEFUL] = Activity.LANE
    activities[Activity.AS_OUTSIDE] = Activity.USEFUL if is_master else Activity.IDLE
    return activities


@helper
def _is_stack_bottom(nodes: Array, node: int) -> bool:
    region = nodes[node, REGION]
    return bool(region == BuiltIn.OUTSIDE or region == BuiltIn.TASKS or region == BuiltIn.INHERITED)


@helper
def _activity(activities: Array, of_region: int, of_state: int) -> int:
    """Returns a row's activity. A useful state overrules any region, and any state overrules the program's own code."""
    is_own_code = of_region == Activity.USEFUL or of_region == Activity.AS_OUTSIDE
    state_decides = of_state == Activity.USEFUL or (of_state >= 0 and is_own_code)
    return int(activities[of_state if state_decides else of_region])


@helper
def _leave(nodes: Array, state: Array, node: int, name: int) -> int:
    """Returns the node after leaving `name`. Whatever was left open inside it is closed, and a stray leave ignored."""
    match = node
    skipped = 0
    while nodes[match, NAME] != name:
        if _is_stack_bottom(nodes, match):
            state[_STRAY] += 1
            return node
        match = nodes[match, PARENT]
        skipped += 1
    state[_UNCLOSED] += skipped
    parent: int = nodes[match, PARENT]
    return ROOT if nodes[parent, REGION] == BuiltIn.INHERITED else parent


@helper
def _switch_task(state: Array, suspended: Array, node: int, task: int, task_root: int) -> int:
    """Suspends the running task, and returns the node that `task` goes on from. A new task begins at `task_root`."""
    if state[_TASK] == IMPLICIT_TASK:
        state[_IMPLICIT_NODE] = node
    else:
        suspended[state[_TASK]] = node
    state[_TASK] = task
    if task == IMPLICIT_TASK:
        return int(state[_IMPLICIT_NODE])
    resumed: int = suspended[task]
    return task_root if resumed == ROOT else resumed


@helper
def _is_forking(state: Array, stacks: Array, node: int) -> bool:
    """Whether the thread is between a fork and its join, but outside the parallel region."""
    return bool(state[_FORK_DEPTH] > 0 and stacks[min(state[_FORK_DEPTH], _MAX_NESTING), _FORK_NODE] == node)


@helper
def _begin_team(state: Array, stacks: Array, node: int) -> None:
    is_forker = _is_forking(state, stacks, node)
    state[_TEAM_DEPTH] += 1
    level = min(state[_TEAM_DEPTH], _MAX_NESTING)
    stacks[level, _OUTER_TASK] = state[_TASK]
    stacks[level, _OUTER_IMPLICIT_NODE] = state[_IMPLICIT_NODE]
    stacks[level, _OUTER_INHERITS] = state[_INHERITS]
    state[_TASK] = IMPLICIT_TASK
    state[_INHERITS] = 0 if is_forker else 1


@helper
def _end_team(state: Array, stacks: Array, node: int) -> int:
    resumed: int = node if state[_TASK] == IMPLICIT_TASK else state[_IMPLICIT_NODE]
    level = min(state[_TEAM_DEPTH], _MAX_NESTING)
    state[_TEAM_DEPTH] -= 1
    state[_TASK] = stacks[level, _OUTER_TASK]
    state[_IMPLICIT_NODE] = stacks[level, _OUTER_IMPLICIT_NODE]
    state[_INHERITS] = stacks[level, _OUTER_INHERITS]
    return resumed


@kernel
def _run_locations(
    times: OutI64,
    ops: U8,
    subjects: I64,
    bounds: I64,
    regions: GridI32,
    contexts: I32,
    activities: GridU8,
    states: OutGridI64,
    stacks: OutGridI64,
    suspended: OutI32,
    nodes: OutGridI32,
    buckets: OutI32,
    size: OutI64,
    row_time: OutI64,
    row_node: OutI32,
    row_flags: OutU8,
    row_of_event: OutI64,
) -> int:
    """Returns the number of rows written."""
    written = 0
    for location in range(len(states)):
        first, stop = bounds[location], bounds[location + 1]
        written += _run_events(
            times[first:stop], ops[first:stop], subjects[first:stop], regions, contexts, activities[location],
            states[location], stacks, suspended, nodes, buckets, size,
            row_time[written:], row_node[written:], row_flags[written:], row_of_event[first:stop],
        )  # fmt: skip
    return written


@helper
def _run_events(
    times: Array,
    ops: Array,
    subjects: Array,
    regions: Array,
    contexts: Array,
    activities: Array,
    state: Array,
    stacks: Array,
    suspended: Array,
    nodes: Array,
    buckets: Array,
    size: Array,
    row_time: Array,
    row_node: Array,
    row_flags: Array,
    row_of_event: Array,
) -> int:
    """Returns the number of rows written. The busiest registers are held in local variables meanwhile."""
    node = state[_NODE]
    last_charged = state[_CHARGED_NODE]
    now = state[_NOW]
    written = 0
    for event in range(len(times)):
        if times[event] < now:
            state[_BACKWARDS] += 1
            times[event] = now
        now = times[event]

        # The event that filled the buffer comes after the flush's record, with the same time. The flush belongs inside
        # that event's call, so its rows are written only once time has moved on.
        if state[_FLUSH_STOP] != _NEVER and now > state[_FLUSH_START]:
            row_time[written] = state[_FLUSH_START]
            row_node[written] = child(nodes, buckets, size, regions, last_charged, BuiltIn.FLUSH.value)
            row_flags[written] = Activity.OVERHEAD.value | ENTER_FLAG
            row_time[written + 1] = min(state[_FLUSH_STOP], now)
            row_node[written + 1] = last_charged
            row_flags[written + 1] = state[_ROW_ACTIVITY]
            written += 2
            state[_FLUSH_STOP] = _NEVER

        op = ops[event]
        subject = subjects[event]
        if op == Op.ENTER or op == Op.PUSH:
            if node == ROOT and state[_INHERITS] != 0:
                node = child(nodes, buckets, size, regions, ROOT, BuiltIn.INHERITED.value)
            node = child(nodes, buckets, size, regions, node, subject)
        elif op == Op.LEAVE:
            node = _leave(nodes, state, node, regions[subject, REGION_NAME])
        elif op == Op.FORK:
            state[_FORK_DEPTH] += 1
            stacks[min(state[_FORK_DEPTH], _MAX_NESTING), _FORK_NODE] = node
        elif op == Op.JOIN:
            state[_FORK_DEPTH] = max(state[_FORK_DEPTH] - 1, 0)
        elif op == Op.TEAM_BEGIN:
            _begin_team(state, stacks, node)
        elif op == Op.TEAM_END and state[_TEAM_DEPTH] > 0:
            node = _end_team(state, stacks, node)
        elif op == Op.TASK_SWITCH:
            task_root = child(nodes, buckets, size, regions, ROOT, BuiltIn.TASKS.value)
            node = _switch_task(state, suspended, node, subject, task_root)
        elif op == Op.FLUSH and subject > now:
            state[_FLUSH_START] = now
            state[_FLUSH_STOP] = subject
        elif op == Op.LEAVE_CONTEXT:
            node = max(nodes[contexts[subject], PARENT], ROOT)
        elif op == Op.ENTER_CONTEXT or op == Op.SAMPLE:
            node = contexts[subject]
        elif op == Op.STATE:
            state[_STATE_ACTIVITY] = subject

        charged = node
        if nodes[node, REGION] == BuiltIn.TASKS:
            charged = state[_IMPLICIT_NODE]  # between tasks, the thread is at its scheduling point
        elif _is_forking(state, stacks, node):
            charged = child(nodes, buckets, size, regions, node, BuiltIn.FORK_JOIN.value)
        is_enter = op == Op.ENTER or op == Op.ENTER_CONTEXT
        is_leave = op == Op.LEAVE or op == Op.LEAVE_CONTEXT
        activity = _activity(activities, nodes[charged, ACTIVITY], state[_STATE_ACTIVITY])
        if is_enter or charged != last_charged or op == Op.FORK or activity != state[_ROW_ACTIVITY]:
            last_charged = charged
            state[_ROW_ACTIVITY] = activity
            # In a trace with states, a call ends, the state changes and the next call begins at the same moment.
            # They share one row: the row before is overwritten, unless it counts a visit.
            if (
                state[_STATE_ACTIVITY] >= 0
                and written > 0
                and row_time[written - 1] == now
                and not row_flags[written - 1] & ENTER_FLAG
            ):
                written -= 1
            row_time[written] = now
            row_node[written] = last_charged
            flags = activity
            if is_enter:
                flags |= ENTER_FLAG
            elif is_leave:
                flags |= LEAVE_FLAG
            row_flags[written] = flags
            written += 1
        row_of_event[event] = state[_ROW_COUNT] + written - 1

    state[_NODE] = node
    state[_CHARGED_NODE] = last_charged
    state[_NOW] = now
    state[_ROW_COUNT] += written
    return written
