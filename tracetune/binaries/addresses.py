"""The addresses that the registers of samples show for an access: how far they range, and whether they are in order."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np

from tracetune.binaries.iteration import Iteration
from tracetune.binaries.polynomial import Polynomial, symbol
from tracetune.binaries.sampled_values import Sample

LINE_BYTES = 64
_FEWEST_FOR_A_SPAN = 5  # addresses
_FEWEST_FOR_AN_ORDER = 20
_LARGEST_SPAN = 2**48


def sampled_addresses(iteration: Iteration, members: list[int], samples: Sequence[Sample]) -> list[tuple[Sample, int]]:
    """The samples whose registers hold an address of the stream, each with that address."""
    seen = []
    formulas: dict[int, Polynomial | None] = {}
    for sample in samples:
        if sample.instruction not in formulas:
            formulas[sample.instruction] = _address_in_registers(iteration, members, sample.instruction)
        formula = formulas[sample.instruction]
        address = formula.evaluated(sample.registers) if formula else None
        if address is not None:
            seen.append((sample, address % 2**64))
    return of_one_thread(seen)


def of_one_thread(seen: list[tuple[Sample, int]]) -> list[tuple[Sample, int]]:
    """Those of the thread that has most. Another may be in another process, whose addresses mean something else."""
    counts = Counter(sample.thread for sample, _ in seen)
    busiest = max(counts, key=lambda thread: counts[thread], default=0)
    return [(sample, address) for sample, address in seen if sample.thread == busiest]


def _address_in_registers(iteration: Iteration, members: list[int], sampled_at: int) -> Polynomial | None:
    for index in members:
        memory = iteration.instructions[index].memory
        assert memory
        registers = memory.address.symbols
        if registers and all(_holds_its_part(iteration, name, index, sampled_at) for name in registers):
            return memory.address
    return None


def _holds_its_part(iteration: Iteration, register: str, access: int, sampled_at: int) -> bool:
    """Whether the register, at the sample, has the value that the access uses in this iteration or one beside it."""
    at_access = iteration.before[access][register].polynomial
    at_sample = iteration.before[sampled_at][register].polynomial
    at_end = iteration.at_end[register].polynomial
    if at_sample == at_access:
        return True
    if register in iteration.steps:
        return iteration.is_invariant(at_sample - at_access)
    is_carried_to_access = at_access == symbol(register) and at_sample == at_end
    is_left_from_access = at_sample == symbol(register) and at_access == at_end
    return is_carried_to_access or is_left_from_access


def span_of(addresses: list[int]) -> int:
    """The bytes that the addresses were drawn from, judged by their usual distance.

    Their range would include the gap between two arrays that the loop works on in turn.
    """
    distinct = sorted(set(addresses))
    if len(addresses) < _FEWEST_FOR_A_SPAN:
        return 0
    if len(distinct) < _FEWEST_FOR_A_SPAN:
        return LINE_BYTES * len(distinct)
    median_gap = median_low(second - first for first, second in pairwise(distinct))
    by_gaps = round(len(distinct) * median_gap / math.log(2))  # the gaps between random points are exponential
    return min(by_gaps, distinct[-1] - distinct[0], _LARGEST_SPAN)


def order_of(iteration: Iteration, seen: list[tuple[Sample, int]]) -> float:
    """Near 1 if the addresses rise with the loop's progress or with time, as with sorted indices; near 0 if random."""
    if len(seen) < _FEWEST_FOR_AN_ORDER:
        return math.nan
    samples = [sample for sample, _ in seen]
    ranks = _ranks([address for _, address in seen])
    orders = [steadiness_of(seen)]
    for register in _counters_and_sums(iteration).intersection(samples[0].registers):
        progress = _ranks([sample.registers[register] for sample in samples])
        if progress.any() and ranks.any():
            orders.append(abs(float(np.corrcoef(progress, ranks)[0, 1])))
    return round(max(orders), 2)


def _counters_and_sums(iteration: Iteration) -> set[str]:
    """The variables that each iteration adds something to."""
    return {
        name
        for name, value in iteration.at_end.items()
        if value.polynomial != symbol(name) and name not in (value.polynomial - symbol(name)).symbols
    }


def _ranks(values: list[int]) -> np.ndarray:
    """Each value's place among the distinct values, from 0 to just under 1."""
    distinct, places = np.unique(np.array(values, np.uint64), return_inverse=True)
    return places / len(distinct)


def steadiness_of(seen: list[tuple[Sample, int]]) -> float:
    """A sweep through memory gets about equally far from each sample to the next, and starts again at the end.

    So the advances, taken as angles, point one way. Those of random addresses cancel out.
    """
    if len(seen) < _FEWEST_FOR_AN_ORDER:
        return math.nan
    advances = np.diff(_ranks([address for _, address in seen]))
    return float(abs(np.exp(2j * np.pi * advances).mean()))
