"""Merges a thread's states and its call events, which Paraver keeps apart, into one call stack.

Time that no call accounts for gets a *filler* region. While the thread is running, the filler is a burst such as
"compute before MPI_Send". In any other state it is a region with the state's name, such as "Waiting a message".
"""

from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, GridI64, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.readers.paraver.extrae import OWN_CALLS
from tracetune.traces.codes import Activity, BuiltIn, Op

STATE_STEP = -1  # the type of a step that begins a state
CLOSES = -1  # the region of a step that ends a call
_NONE = -1


class StepMeaning(NamedTuple):
    """What a step does. A *step* is the beginning of a state, or the beginning or the end of a call."""

    event_type: int  # or STATE_STEP
    region: int  # or CLOSES
    call_site: int  # the region of the calling line, which is entered around the call, or -1
    burst: int  # the region of a burst that this step ends
    activity: int
    is_switch: int = False  # as in CallType


# The columns of a step: its time, the fields of its StepMeaning, and for a state the time at which it ends.
_STEP_TIME, _STEP_TYPE, _STEP_REGION, _STEP_SITE, _STEP_BURST, _STEP_ACTIVITY, _STEP_IS_SWITCH, _STEP_END = range(8)
# The columns of the stack of open calls, and the rows of the events that are written.
_CALL_TYPE, _CALL_REGION, _CALL_SITE, _CALL_ACTIVITY = range(4)
_EVENT_TIME, _EVENT_OP, _EVENT_SUBJECT = range(3)

# The registers, which the kernel keeps from one batch to the next.
_DEPTH = 0  # how many calls are open
_STATE_ACTIVITY = 1  # these four describe the current state
_STATE_REGION = 2
_STATE_BURST = 3
_STATE_END = 4
_FILLER = 5  # the region of the open filler, _NONE or _A_BURST
_FILLER_EVENT = 6  # the event that entered the filler, or _NONE if that was in an earlier batch
_EMITTED_ACTIVITY = 7  # the state's activity as the builder knows it
_EVENT_COUNT = 8
_REGISTER_COUNT = 9

_A_BURST = -2  # a filler whose name is not known until it ends
_MOST_DEPTH = 1 << 16
_MOST_EVENTS_PER_STEP = 9
_SPARE_EVENTS = 8


class StackEvents(NamedTuple):
    """Events for the builder."""

    time: Array
    op: Array
    subject: Array
    event_of_step: Array  # for a step that begins a call, its enter; for one that ends a call, the event before


def make_steps(time: Array, meanings: list[StepMeaning], meaning_of_step: Array, state_end: Array) -> Array:
    """Returns the steps that `Stack.run` takes. Step `i` has the meaning `meanings[meaning_of_step[i]]`."""
    steps = np.empty((len(time), _STEP_END + 1), np.int64)
    steps[:, _STEP_TIME] = time
    steps[:, _STEP_TYPE:_STEP_END] = np.array(meanings).reshape(-1, len(StepMeaning._fields))[meaning_of_step]
    steps[:, _STEP_END] = state_end
    return steps


class Stack:
    """The call stack of one thread. `default_burst` is the region of a burst that no call or state gives a name."""

    def __init__(self, *, has_states: bool, default_burst: int) -> None:
        self._has_states = has_states
        self._default_burst = default_burst
        self._open_calls = np.empty((_MOST_DEPTH, _CALL_ACTIVITY + 1), np.int64)
        self._registers = np.full(_REGISTER_COUNT, _NONE, np.int64)
        self._registers[_DEPTH] = 0
        self._registers[_STATE_ACTIVITY] = Activity.IDLE
        self._registers[_STATE_BURST] = default_burst

    def run(self, steps: Array, thread_end: int | None) -> StackEvents:
        """Returns the events for the next batch of steps. With the last batch, give the time when the thread ends."""
        registers = self._registers
        registers[_FILLER_EVENT] = _NONE
        registers[_EVENT_COUNT] = 0
        most_events = _MOST_EVENTS_PER_STEP * len(steps) + 2 * int(registers[_DEPTH]) + _SPARE_EVENTS
        events = np.empty((_EVENT_SUBJECT + 1, most_events), np.int64)
        event_of_step = np.empty(len(steps), np.int64)
        end = _NONE if thread_end is None else thread_end
        _run(steps, int(self._has_states), end, self._default_burst, registers, self._open_calls, events, event_of_step)
        time, op, subject = events[:, : registers[_EVENT_COUNT]]
        return StackEvents(time, op.astype(np.uint8), subject, event_of_step)


@helper
def _emit(registers: Array, events: Array, time: int, op: int, subject: int) -> None:
    index = registers[_EVENT_COUNT]
    events[_EVENT_TIME, index] = time
    events[_EVENT_OP, index] = op
    events[_EVENT_SUBJECT, index] = subject
    registers[_EVENT_COUNT] = index + 1


@helper
def _emit_state_if_changed(registers: Array, events: Array, time: int) -> None:
    if registers[_EMITTED_ACTIVITY] != registers[_STATE_ACTIVITY]:
        registers[_EMITTED_ACTIVITY] = registers[_STATE_ACTIVITY]
        _emit(registers, events, time, Op.STATE.value, registers[_STATE_ACTIVITY])


@helper
def _close_filler(registers: Array, events: Array, time: int, burst: int, default_burst: int) -> None:
    """Leaves the open filler, if there is one.

    A burst was entered as `default_burst`. Now that we know what ends it, its enter is changed to the region `burst`,
    unless that enter went to the builder with an earlier batch.
    """
    region = registers[_FILLER]
    if region == _A_BURST:
        if registers[_FILLER_EVENT] == _NONE:
            region = default_burst
        else:
            region = burst
            events[_EVENT_SUBJECT, registers[_FILLER_EVENT]] = burst
    if region != _NONE:
        _emit(registers, events, time, Op.LEAVE.value, region)
    registers[_FILLER] = _NONE


@helper
def _wanted_filler(registers: Array, calls: Array) -> int:
    """Returns the filler that should be open now. A call into a library accounts for its own time, and needs none."""
    depth = registers[_DEPTH]
    if registers[_STATE_ACTIVITY] == Activity.USEFUL:
        return _A_BURST if depth == 0 else _NONE
    is_in_own_code = depth == 0 or calls[depth - 1, _CALL_ACTIVITY] == Activity.USEFUL
    return int(registers[_STATE_REGION]) if is_in_own_code else _NONE


@helper
def _update_state_and_filler(registers: Array, calls: Array, events: Array, time: int, default_burst: int) -> None:
    wanted = _wanted_filler(registers, calls)
    if wanted != registers[_FILLER]:
        _close_filler(registers, events, time, registers[_STATE_BURST], default_burst)
    _emit_state_if_changed(registers, events, time)
    if wanted != registers[_FILLER]:
        registers[_FILLER] = wanted
        registers[_FILLER_EVENT] = registers[_EVENT_COUNT]
        region = default_burst if wanted == _A_BURST else wanted
        _emit(registers, events, time, Op.ENTER.value, region)


@helper
def _begin_state(registers: Array, steps: Array, step: int) -> None:
    registers[_STATE_ACTIVITY] = steps[step, _STEP_ACTIVITY]
    registers[_STATE_REGION] = steps[step, _STEP_REGION]
    registers[_STATE_BURST] = steps[step, _STEP_BURST]
    registers[_STATE_END] = steps[step, _STEP_END]


@helper
def _end_state(registers: Array, default_burst: int) -> None:
    """The thread is idle until its next state begins."""
    registers[_STATE_ACTIVITY] = Activity.IDLE.value
    registers[_STATE_REGION] = _NONE
    registers[_STATE_BURST] = default_burst
    registers[_STATE_END] = _NONE


@helper
def _open_call(registers: Array, calls: Array, events: Array, steps: Array, step: int) -> None:
    """Enters the step's call site, if it has one, and then its region."""
    time = steps[step, _STEP_TIME]
    if steps[step, _STEP_SITE] != _NONE:
        _emit(registers, events, time, Op.ENTER.value, steps[step, _STEP_SITE])
    _emit(registers, events, time, Op.ENTER.value, steps[step, _STEP_REGION])
    depth = registers[_DEPTH]
    calls[depth, _CALL_TYPE] = steps[step, _STEP_TYPE]
    calls[depth, _CALL_REGION] = steps[step, _STEP_REGION]
    calls[depth, _CALL_SITE] = steps[step, _STEP_SITE]
    calls[depth, _CALL_ACTIVITY] = steps[step, _STEP_ACTIVITY]
    registers[_DEPTH] = depth + 1


@helper
def _close_call(registers: Array, calls: Array, events: Array, time: int, event_type: int, is_switch: int) -> None:
    """Leaves the innermost open call of this type, and its call site.

    Repairs are left to the builder, which counts them: it closes any calls that were still open inside this one, and
    it drops a leave for which no call is open.
    """
    level = registers[_DEPTH] - 1
    while level >= 0 and calls[level, _CALL_TYPE] != event_type:
        level -= 1
    if level < 0:
        if not is_switch:
            _emit(registers, events, time, Op.LEAVE.value, BuiltIn.UNDEFINED.value)
        return
    _emit(registers, events, time, Op.LEAVE.value, calls[level, _CALL_REGION])
    if calls[level, _CALL_SITE] != _NONE:
        _emit(registers, events, time, Op.LEAVE.value, calls[level, _CALL_SITE])
    registers[_DEPTH] = level


@helper
def _replaces_open_call(registers: Array, calls: Array, steps: Array, step: int) -> bool:
    """Only functions and tracetune's own types nest. A new call of any other type ends the open one of that type."""
    event_type = steps[step, _STEP_TYPE]
    depth = registers[_DEPTH]
    if depth == 0 or calls[depth - 1, _CALL_TYPE] != event_type:
        return False
    return bool(steps[step, _STEP_ACTIVITY] != Activity.USEFUL and event_type < OWN_CALLS)


@helper
def _apply_call_step(
    registers: Array, calls: Array, events: Array, steps: Array, step: int, has_states: int, default_burst: int
) -> int:
    """Begins or ends a call, and returns the step's entry in `event_of_step`."""
    time = steps[step, _STEP_TIME]
    is_end = steps[step, _STEP_REGION] == CLOSES
    burst = default_burst if is_end else steps[step, _STEP_BURST]
    _close_filler(registers, events, time, burst, default_burst)
    event_before = int(registers[_EVENT_COUNT]) - 1
    is_switch = steps[step, _STEP_IS_SWITCH]
    if is_end or is_switch or _replaces_open_call(registers, calls, steps, step):
        _close_call(registers, calls, events, time, steps[step, _STEP_TYPE], is_switch)
    if is_end or registers[_DEPTH] >= len(calls):
        return event_before
    if has_states:
        _emit_state_if_changed(registers, events, time)
    _open_call(registers, calls, events, steps, step)
    return int(registers[_EVENT_COUNT]) - 1


@kernel
def _run(
    steps: GridI64,
    has_states: int,
    thread_end: int,
    default_burst: int,
    registers: OutI64,
    calls: OutGridI64,
    events: OutGridI64,
    event_of_step: OutI64,
) -> None:
    step = 0
    while step < len(steps):
        now = steps[step, _STEP_TIME]
        state_end = registers[_STATE_END]
        if 0 <= state_end <= now:
            _end_state(registers, default_burst)
            if state_end < now:  # there is a gap without any state
                _update_state_and_filler(registers, calls, events, state_end, default_burst)

        # All the steps of one time are applied first, and only then are the state and the filler brought up to date.
        while step < len(steps) and steps[step, _STEP_TIME] == now:
            if steps[step, _STEP_TYPE] == STATE_STEP:
                _begin_state(registers, steps, step)
            else:
                event_of_step[step] = _apply_call_step(registers, calls, events, steps, step, has_states, default_burst)
            step += 1
        if has_states:
            _update_state_and_filler(registers, calls, events, now, default_burst)

    if thread_end >= 0:
        state_end = registers[_STATE_END]
        if 0 <= state_end < thread_end:
            _end_state(registers, default_burst)
            _update_state_and_filler(registers, calls, events, state_end, default_burst)
        _close_filler(registers, events, thread_end, default_burst, default_burst)
        _emit(registers, events, thread_end, Op.NONE.value, 0)
