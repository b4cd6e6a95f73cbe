"""The stack machine that turns one location's events into rows, a batch at a time."""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, GridI32, OutGridI32, OutGridI64, OutI32, OutI64, OutU8
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.building.call_tree import ACTIVITY, NAME, PARENT, REGION, GrowingTree, child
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

# The machine's registers, kept between batches.
_NODE, _SHOWN, _NOW, _ROWS, _TASK, _HOME, _INHERITS, _FORKS, _TEAMS = range(9)
_FLUSH_START, _FLUSH_STOP, _STATE, _ACTIVITY, _UNCLOSED, _STRAY, _BACKWARDS = range(9, 16)
# The columns of the stacks of open forks and teams. Deeper nesting reuses the last entry.
_FORK_NODE, _OUTER_TASK, _OUTER_HOME, _OUTER_INHERITS = range(4)
_MAX_NESTING = 64
_NEVER = int(np.iinfo(np.int64).min)


@dataclass
class Repairs:
    unclosed: int = 0  # regions closed for want of a leave
    stray: int = 0  # leaves dropped for want of an enter
    backwards: int = 0  # events moved up to the time of the one before


class Replay:
    def __init__(self, tree: GrowingTree, kind: LocationKind, is_master: bool) -> None:
        self._tree = tree
        self._activities = _activities_on(kind, is_master)
        self._state = np.zeros(_BACKWARDS + 1, np.int64)
        self._state[[_SHOWN, _STATE, _NOW, _TASK, _FLUSH_STOP]] = -1, -1, _NEVER, IMPLICIT_TASK, _NEVER
        self._stacks = np.zeros((_MAX_NESTING + 1, 4), np.int64)
        self._task_slots: dict[int, int] = {IMPLICIT_TASK: IMPLICIT_TASK}
        self._suspended = np.zeros(0, np.int32)

    def run(self, time: Array, op: Array, subject: Array, regions: Array, contexts: Array) -> tuple[Rows, Array]:
        """The new rows, and the row that each event falls in. Times that run backwards are raised in place."""
        count = len(time)
        tree = self._tree
        tree.make_room(3 * count + 4)
        subject = self._with_task_slots(op, subject)
        most = count + 2 * int(np.count_nonzero(op == Op.FLUSH.value)) + 2
        rows = Rows(np.empty(most, np.int64), np.empty(most, np.int32), np.empty(most, np.uint8))
        row_of_event = np.empty(count, np.int64)
        written = _replay(
            time, op, subject, regions, contexts, self._activities,
            self._state, self._stacks, self._suspended, tree.nodes, tree.buckets, tree.size,
            rows.time, rows.path, rows.flags, row_of_event,
        )  # fmt: skip
        return rows.take(slice(written)), row_of_event

    def finish(self) -> tuple[Rows, Repairs]:
        """The row that ends the location, if it had any event."""
        state, nodes = self._state, self._tree.nodes
        repairs = Repairs(*state[_UNCLOSED:].tolist())
        for node in [state[_NODE]] if state[_TASK] == IMPLICIT_TASK else [state[_NODE], state[_HOME]]:
            while not _is_stack_bottom(nodes, node):
                repairs.unclosed += 1
                node = nodes[node, PARENT]
        end = [state[_NOW]] if state[_ROWS] else []
        return Rows.of(time=end, path=ROOT, flags=Activity.IDLE), repairs

    def _with_task_slots(self, op: Array, subject: Array) -> Array:
        """Tasks have arbitrary ids; the kernel wants a place in `_suspended` for each."""
        switches = np.flatnonzero(op == Op.TASK_SWITCH.value)
        if len(switches) == 0:
            return subject
        slots = self._task_slots
        subject = subject.copy()
        subject[switches] = [slots.setdefault(task, len(slots)) for task in subject[switches].tolist()]
        self._suspended = np.pad(self._suspended, (0, len(slots) - len(self._suspended)))
        return subject


def _activities_on(kind: LocationKind, is_master: bool) -> Array:
    """What each activity of a region means on such a location."""
    activities = np.arange(ACTIVITIES, dtype=np.uint8)
    if kind == LocationKind.ACCELERATOR:
        activities[:] = Activity.DEVICE
        activities[[Activity.IDLE, Activity.OVERHEAD]] = Activity.IDLE, Activity.OVERHEAD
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
    has_no_say = of_region == Activity.USEFUL or of_region == Activity.AS_OUTSIDE
    return int(activities[of_state if of_state == Activity.USEFUL or (of_state >= 0 and has_no_say) else of_region])


@helper
def _left(nodes: Array, state: Array, node: int, name: int) -> int:
    """The node after leaving `name`, closing whatever was left open inside it."""
    match, skipped = node, 0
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
def _switched(state: Array, suspended: Array, node: int, task: int, task_root: int) -> int:
    """The node that `task` goes on from."""
    if state[_TASK] == IMPLICIT_TASK:
        state[_HOME] = node
    else:
        suspended[state[_TASK]] = node
    state[_TASK] = task
    resumed: int = state[_HOME] if task == IMPLICIT_TASK else suspended[task]
    return task_root if task != IMPLICIT_TASK and resumed == ROOT else resumed


@helper
def _begin_team(state: Array, stacks: Array, node: int) -> None:
    is_forker = state[_FORKS] > 0 and stacks[min(state[_FORKS], _MAX_NESTING), _FORK_NODE] == node
    state[_TEAMS] += 1
    level = min(state[_TEAMS], _MAX_NESTING)
    stacks[level, _OUTER_TASK] = state[_TASK]
    stacks[level, _OUTER_HOME] = state[_HOME]
    stacks[level, _OUTER_INHERITS] = state[_INHERITS]
    state[_TASK] = IMPLICIT_TASK
    state[_INHERITS] = 0 if is_forker else 1


@helper
def _end_team(state: Array, stacks: Array, node: int) -> int:
    resumed: int = node if state[_TASK] == IMPLICIT_TASK else state[_HOME]
    level = min(state[_TEAMS], _MAX_NESTING)
    state[_TEAMS] -= 1
    state[_TASK] = stacks[level, _OUTER_TASK]
    state[_HOME] = stacks[level, _OUTER_HOME]
    state[_INHERITS] = stacks[level, _OUTER_INHERITS]
    return resumed


@kernel
def _replay(
    times: OutI64,
    ops: U8,
    subjects: I64,
    regions: GridI32,
    contexts: I32,
    activities: U8,
    state: OutI64,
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
    """`node` is the stack; `shown` is the node that time is charged to, which differs around forks and tasks."""
    node, shown, now, written = state[_NODE], state[_SHOWN], state[_NOW], 0
    for event in range(len(times)):
        if times[event] < now:
            state[_BACKWARDS] += 1
            times[event] = now
        now = times[event]

        # The event that filled the buffer follows the flush record with the same time, so the flush waits for it.
        if state[_FLUSH_STOP] != _NEVER and now > state[_FLUSH_START]:
            row_time[written] = state[_FLUSH_START]
            row_node[written] = child(nodes, buckets, size, regions, shown, BuiltIn.FLUSH.value)
            row_flags[written] = Activity.OVERHEAD.value | ENTER_FLAG
            row_time[written + 1] = min(state[_FLUSH_STOP], now)
            row_node[written + 1] = shown
            row_flags[written + 1] = state[_ACTIVITY]
            written += 2
            state[_FLUSH_STOP] = _NEVER

        op, subject = ops[event], subjects[event]
        if op == Op.ENTER or op == Op.PUSH:
            if node == ROOT and state[_INHERITS] != 0:
                node = child(nodes, buckets, size, regions, ROOT, BuiltIn.INHERITED.value)
            node = child(nodes, buckets, size, regions, node, subject)
        elif op == Op.LEAVE:
            node = _left(nodes, state, node, regions[subject, 0])
        elif op == Op.FORK:
            state[_FORKS] += 1
            stacks[min(state[_FORKS], _MAX_NESTING), _FORK_NODE] = node
        elif op == Op.JOIN:
            state[_FORKS] = max(state[_FORKS] - 1, 0)
        elif op == Op.TEAM_BEGIN:
            _begin_team(state, stacks, node)
        elif op == Op.TEAM_END and state[_TEAMS] > 0:
            node = _end_team(state, stacks, node)
        elif op == Op.TASK_SWITCH:
            task_root = child(nodes, buckets, size, regions, ROOT, BuiltIn.TASKS.value)
            node = _switched(state, suspended, node, subject, task_root)
        elif op == Op.FLUSH and subject > now:
            state[_FLUSH_START], state[_FLUSH_STOP] = now, subject
        elif op == Op.LEAVE_CONTEXT:
            node = max(nodes[contexts[subject], PARENT], ROOT)
        elif op == Op.ENTER_CONTEXT or op == Op.SAMPLE:
            node = contexts[subject]
        elif op == Op.STATE:
            state[_STATE] = subject

        charged = node
        if nodes[node, REGION] == BuiltIn.TASKS:
            charged = state[_HOME]  # between tasks, the thread is at its scheduling point
        elif state[_FORKS] > 0 and stacks[min(state[_FORKS], _MAX_NESTING), _FORK_NODE] == node:
            charged = child(nodes, buckets, size, regions, node, BuiltIn.FORK_JOIN.value)
        is_enter = op == Op.ENTER or op == Op.ENTER_CONTEXT
        is_leave = op == Op.LEAVE or op == Op.LEAVE_CONTEXT
        activity = _activity(activities, nodes[charged, ACTIVITY], state[_STATE])
        if is_enter or charged != shown or op == Op.FORK or activity != state[_ACTIVITY]:
            shown, state[_ACTIVITY] = charged, activity
            # Where states rule, a call's end, the state's and the next call's start are one moment, and take one row.
            if (
                state[_STATE] >= 0
                and written > 0
                and row_time[written - 1] == now
                and not row_flags[written - 1] & ENTER_FLAG
            ):
                written -= 1
            row_time[written] = now
            row_node[written] = shown
            row_flags[written] = activity | (ENTER_FLAG if is_enter else LEAVE_FLAG if is_leave else 0)
            written += 1
        row_of_event[event] = state[_ROWS] + written - 1

    state[_NODE], state[_SHOWN], state[_NOW] = node, shown, now
    state[_ROWS] += written
    return written
