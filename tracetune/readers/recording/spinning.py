"""Finds the instructions of loops that only wait, by the hint that such loops give to the processor."""

from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.code_tables import Instructions
from tracetune.traces.codes import InstructionKind as Kind
from tracetune.traces.schema import Table

_LONGEST_SPIN_LOOP = 24  # instructions
_KINDS_OF_WAITING = (Kind.OTHER, Kind.MOVE, Kind.INTEGER, Kind.BRANCH, Kind.ATOMIC, Kind.PAUSE)


def spinning_instructions(code: Sequence[Table]) -> Array:
    """Returns their ids in the table `Instructions`."""
    instructions = next((table for table in code if isinstance(table, Instructions)), Instructions.empty())
    is_pause = (instructions.kind == Kind.PAUSE) & (instructions.loop >= 0)
    # An interrupt waits for the slow instruction to end, so most of its samples fall on the next one.
    is_spinning = is_pause | np.append(False, is_pause)[:-1]

    # A compiler may have joined the waiting and the work into one loop.
    does_work = ~np.isin(instructions.kind, _KINDS_OF_WAITING) | (
        instructions.stores & (instructions.kind != Kind.ATOMIC)
    )
    for loop in np.unique(instructions.loop[is_pause]):
        is_in_loop = instructions.loop == loop
        if np.count_nonzero(is_in_loop) <= _LONGEST_SPIN_LOOP and not does_work[is_in_loop].any():
            is_spinning |= is_in_loop
    return np.flatnonzero(is_spinning)
