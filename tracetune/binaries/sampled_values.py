"""Gives an iteration's symbols the values that the registers of a sample show."""

from collections.abc import Mapping
from typing import NamedTuple

from tracetune.binaries.iteration import Iteration
from tracetune.binaries.polynomial import Polynomial, symbol


class Sample(NamedTuple):
    instruction: int  # the index of the one that was about to run
    registers: Mapping[str, int]  # empty if they were not recorded
    time: float  # in seconds; NaN if not known
    thread: int
    number: int  # its place among the samples of its module


def values_at(iteration: Iteration, sample: Sample) -> dict[str, int]:
    """The counters and invariants that a sample shows. A counter may be one step ahead.

    The sample may be in a nested loop, if that leaves these registers alone.
    """
    variables = iteration.before.get(sample.instruction)
    if variables is None:
        return {name: value for name, value in sample.registers.items() if name not in iteration.written_inside}
    values = {}
    for register, value in sample.registers.items():
        held = variables[register].polynomial
        if iteration.is_invariant(held - symbol(register)):
            values[register] = value
        elif len(held.symbols) == 1:  # as when a variable of the stack has been loaded
            (name,) = held.symbols
            if held == symbol(name):
                values.setdefault(name, value)
    return values


def signed_value(polynomial: Polynomial, values: Mapping[str, int]) -> int | None:
    value = polynomial.evaluated(values)
    if value is None:
        return None
    return (value + 2**63) % 2**64 - 2**63
