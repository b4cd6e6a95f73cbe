"""Finds the instructions of loops that only wait: those that pause, and those that only look at a flag."""

import re
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.code_tables import Accesses, Instructions, Loops
from tracetune.traces.codes import AccessPattern
from tracetune.traces.codes import InstructionKind as Kind
from tracetune.traces.schema import Table

_SomeTable = TypeVar("_SomeTable", bound=Table)

_LONGEST_SPIN_LOOP = 24  # instructions
_KINDS_OF_WAITING = (Kind.OTHER, Kind.MOVE, Kind.INTEGER, Kind.BRANCH, Kind.ATOMIC, Kind.PAUSE)
_COMPARISON = re.compile(r"(cmp|test|bt|cmn|tst)\s")


def spinning_instructions(code: Sequence[Table]) -> Array:
    """Returns their ids in the table `Instructions`."""
    instructions = _table(code, Instructions)
    accesses = _table(code, Accesses)
    is_pause = (instructions.kind == Kind.PAUSE) & (instructions.loop >= 0)
    # An interrupt waits for the slow instruction to end, so most of its samples fall on the next one.
    is_spinning = is_pause | np.append(False, is_pause)[:-1]

    # A compiler may have joined the waiting and the work into one loop.
    is_plain_store = instructions.stores & (instructions.kind != Kind.ATOMIC)
    does_work = is_plain_store | ~np.isin(instructions.kind, _KINDS_OF_WAITING)
    loop_of_access = instructions.loop[accesses.instruction]
    innermost = np.setdiff1d(loop_of_access, _table(code, Loops).parent)
    for loop in np.union1d(instructions.loop[is_pause], innermost):
        body = np.flatnonzero(instructions.loop == loop)
        if len(body) > _LONGEST_SPIN_LOOP or does_work[body].any():
            continue
        if is_pause[body].any() or _only_polls(instructions, body, accesses.pattern[loop_of_access == loop]):
            is_spinning[body] = True
    return np.flatnonzero(is_spinning)


def _only_polls(instructions: Instructions, body: Array, patterns: Array) -> bool:
    """Whether the loop reads the same places each time and computes nothing, so that only another thread can end it."""
    arithmetic = body[instructions.kind[body] == Kind.INTEGER]
    only_compares = all(_COMPARISON.match(instructions.text[index]) for index in arithmetic)
    knows_all_loads = len(patterns) >= np.count_nonzero(instructions.loads[body])
    return only_compares and bool(knows_all_loads and np.all(patterns == AccessPattern.INVARIANT))


def _table(code: Sequence[Table], kind: type[_SomeTable]) -> _SomeTable:
    return next((table for table in code if isinstance(table, kind)), kind.empty())
