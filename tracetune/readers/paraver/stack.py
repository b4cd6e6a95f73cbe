"""Turns a thread's states and call events, which Paraver keeps apart, into one stack.

Time that no call covers gets a filler region: a burst's name while it runs, and otherwise the state's.
"""

import numpy as np

from tracetune.basics.arrays import Array, GridI64, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.readers.paraver.extrae import OWN_CALLS
from tracetune.traces.codes import Activity, BuiltIn, Op

# A step is a state (kind STATE_STEP), or opens or closes (REGION is CLOSES) a call of some event type.
WHEN, KIND, REGION, SITE, BURST, ACTIVITY, UNTIL = range(7)
STATE_STEP, CLOSES = -1, -1

_DEPTH, _STATE, _STATE_REGION, _STATE_BURST, _STATE_UNTIL, _FILLER, _FILLER_AT, _TOLD, _OUT = range(9)
_NONE, _A_BURST = -1, -2
_MOST_DEPTH = 1 << 16


class Stack:
    def __init__(self, has_states: bool, last_burst: int) -> None:
        self._has_states = has_states
        self._last_burst = last_burst
        self._state = np.array([0, Activity.IDLE, _NONE, last_burst, _NONE, _NONE, _NONE, _NONE, 0], np.int64)
        self._open = np.empty((_MOST_DEPTH, 4), np.int64)

    def run(self, steps: Array, end: int | None) -> tuple[Array, Array, Array, Array]:
        """Times, ops and subjects for the builder, and the index among them of each step. `end` ends the thread."""
        events, event_of_step = (
            np.empty((3, 9 * len(steps) + 2 * int(self._state[_DEPTH]) + 8), np.int64),
            np.empty(len(steps), np.int64),
        )
        self._state[[_FILLER_AT, _OUT]] = _NONE, 0
        _run(
            steps,
            int(self._has_states),
            -1 if end is None else end,
            self._last_burst,
            self._state,
            self._open,
            events,
            event_of_step,
        )
        time, op, subject = events[:, : self._state[_OUT]]
        return time, op.astype(np.uint8), subject, event_of_step


@helper
def _emit(state: Array, events: Array, time: int, op: int, subject: int) -> None:
    events[0, state[_OUT]], events[1, state[_OUT]], events[2, state[_OUT]] = time, op, subject
    state[_OUT] += 1


@helper
def _close_filler(state: Array, events: Array, time: int, burst: int, unnamed: int) -> None:
    """A burst is named now that it is known what it comes before."""
    region = state[_FILLER]
    if region == _A_BURST:
        region = burst if state[_FILLER_AT] != _NONE else unnamed
        if state[_FILLER_AT] != _NONE:
            events[2, state[_FILLER_AT]] = burst
    if region != _NONE:
        _emit(state, events, time, Op.LEAVE.value, region)
    state[_FILLER] = _NONE


@helper
def _wanted_filler(state: Array, calls: Array) -> int:
    if state[_STATE] == Activity.USEFUL:
        return _A_BURST if state[_DEPTH] == 0 else _NONE
    in_own_code = state[_DEPTH] == 0 or calls[state[_DEPTH] - 1, 3] == Activity.USEFUL
    return int(state[_STATE_REGION]) if in_own_code else _NONE


@helper
def _settle(state: Array, calls: Array, events: Array, time: int, unnamed: int) -> None:
    wanted = _wanted_filler(state, calls)
    if wanted != state[_FILLER]:
        _close_filler(state, events, time, state[_STATE_BURST], unnamed)
    if state[_STATE] != state[_TOLD]:
        state[_TOLD] = state[_STATE]
        _emit(state, events, time, Op.STATE.value, state[_STATE])
    if wanted != state[_FILLER]:
        state[_FILLER], state[_FILLER_AT] = wanted, state[_OUT]
        _emit(state, events, time, Op.ENTER.value, unnamed if wanted == _A_BURST else wanted)


@helper
def _close_call(state: Array, calls: Array, events: Array, time: int, kind: int) -> None:
    depth = state[_DEPTH] - 1
    while depth >= 0 and calls[depth, 0] != kind:
        depth -= 1
    # The builder counts the repairs: it closes what was open inside, or drops a leave of nothing.
    _emit(state, events, time, Op.LEAVE.value, calls[depth, 1] if depth >= 0 else BuiltIn.UNDEFINED.value)
    if depth >= 0:
        state[_DEPTH] = depth
        if calls[depth, 2] != _NONE:
            _emit(state, events, time, Op.LEAVE.value, calls[depth, 2])


@kernel
def _run(
    steps: GridI64,
    has_states: int,
    end: int,
    unnamed: int,
    state: OutI64,
    calls: OutGridI64,
    events: OutGridI64,
    event_of_step: OutI64,
) -> None:
    step = 0
    while step <= len(steps):
        now = steps[step, WHEN] if step < len(steps) else end
        if 0 <= state[_STATE_UNTIL] < now or (step < len(steps) and state[_STATE_UNTIL] == now):
            ended, state[_STATE_UNTIL] = state[_STATE_UNTIL], _NONE
            state[_STATE], state[_STATE_REGION], state[_STATE_BURST] = Activity.IDLE.value, _NONE, unnamed
            if ended < now:
                _settle(state, calls, events, ended, unnamed)
        if step == len(steps):
            break
        # All that happens at one time is applied before the state and the filler are brought up to date.
        while step < len(steps) and steps[step, WHEN] == now:
            kind, region = steps[step, KIND], steps[step, REGION]
            if kind == STATE_STEP:
                state[_STATE], state[_STATE_REGION] = steps[step, ACTIVITY], region
                state[_STATE_BURST], state[_STATE_UNTIL] = steps[step, BURST], steps[step, UNTIL]
            else:
                _close_filler(state, events, now, unnamed if region == CLOSES else steps[step, BURST], unnamed)
                # Only functions nest; a new call of any other type ends the one before.
                is_open = state[_DEPTH] > 0 and calls[state[_DEPTH] - 1, 0] == kind
                event_of_step[step] = state[_OUT] - 1
                if region == CLOSES or (is_open and steps[step, ACTIVITY] != Activity.USEFUL and kind < OWN_CALLS):
                    _close_call(state, calls, events, now, kind)
                if region != CLOSES and state[_DEPTH] < len(calls):
                    if has_states and state[_TOLD] != state[_STATE]:
                        state[_TOLD] = state[_STATE]
                        _emit(state, events, now, Op.STATE.value, state[_STATE])
                    if steps[step, SITE] != _NONE:
                        _emit(state, events, now, Op.ENTER.value, steps[step, SITE])
                    event_of_step[step] = state[_OUT]
                    _emit(state, events, now, Op.ENTER.value, region)
                    depth = state[_DEPTH]
                    calls[depth, 0], calls[depth, 1], calls[depth, 2] = kind, region, steps[step, SITE]
                    calls[depth, 3], state[_DEPTH] = steps[step, ACTIVITY], depth + 1
            step += 1
        if has_states:
            _settle(state, calls, events, now, unnamed)
    if end >= 0:
        _close_filler(state, events, end, unnamed, unnamed)
        _emit(state, events, end, Op.NONE.value, 0)
