"""How each load and store of a loop moves through memory. The code gives the pattern, and the samples its extent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from tracetune.binaries.iteration import Iteration, Value
from tracetune.binaries.polynomial import Polynomial, constant, symbol
from tracetune.binaries.sampled_values import Sample, signed_value, values_at
from tracetune.traces.codes import AccessPattern

_REGULAR = (AccessPattern.INVARIANT, AccessPattern.STRIDED)
_LINE_BYTES = 64
_FEWEST_FOR_A_SPAN = 5  # addresses
_FEWEST_FOR_AN_ORDER = 20
_LONGEST_ROW = 1 << 22
_LARGEST_SPAN = 2**48


@dataclass(frozen=True)
class Access:
    """The columns of the table `Accesses`."""

    instruction: int
    pattern: AccessPattern
    bytes: int
    stride: int
    span: int
    element_stride: int
    stream: int
    line_use: float
    order: float


def accesses_of(iteration: Iteration, samples: Sequence[Sample]) -> list[Access]:
    """`samples` are those of the loop's own instructions."""
    values = {sample.number: values_at(iteration, sample) for sample in samples}
    sampled_values = list(values.values())
    streams = _streams(iteration)
    patterns = [_pattern(iteration, members, sampled_values) for members in streams]
    accesses = []
    for stream, (members, pattern) in enumerate(zip(streams, patterns, strict=True)):
        stride = 0
        span = 0
        order = math.nan
        if pattern == AccessPattern.STRIDED:
            stride = _stride(iteration, iteration.addresses[members[0]].polynomial, sampled_values)
            span = _span([address for _, address in _sampled_addresses(iteration, members, samples)])
        elif pattern != AccessPattern.INVARIANT:
            # Each unrolled copy of such an access is a stream of its own, and gets only a part of the samples.
            copies = [
                other[0]
                for other, other_pattern in zip(streams, patterns, strict=True)
                if other_pattern not in _REGULAR and _shape(iteration, other) == _shape(iteration, members)
            ]
            seen = _sampled_addresses(iteration, members + copies, samples)
            span = _span([address for _, address in seen])
            order = _order(iteration, seen, values)
        line_use = _line_use(iteration, members, stride)
        element_stride = _element_stride(iteration, members, stride)
        for index in members:
            size = _bytes(iteration, index)
            accesses.append(Access(index, pattern, size, stride, span, element_stride, stream, line_use, order))
    return sorted(accesses, key=lambda access: access.instruction)


def _shape(iteration: Iteration, members: list[int]) -> tuple[object, ...]:
    """What the copies of an access share: the array, the size and the kinds of instruction."""
    address = iteration.addresses[members[0]].polynomial
    array = {
        (term, factor) for term, factor in address.terms if all(iteration.is_invariant(symbol(name)) for name in term)
    }
    return array, _bytes(iteration, members[0]), [iteration.instructions[index].kind for index in members]


def _streams(iteration: Iteration) -> list[list[int]]:
    """Groups the accesses whose addresses differ by a constant, as fields of one structure or unrolled copies do."""
    streams: dict[Polynomial, list[int]] = defaultdict(list)
    for index, address in sorted(iteration.addresses.items()):
        streams[address.polynomial - constant(_offset(address.polynomial))].append(index)
    return list(streams.values())


def _offset(address: Polynomial) -> int:
    return dict(address.terms).get((), 0)


def _bytes(iteration: Iteration, index: int) -> int:
    memory = iteration.instructions[index].memory
    assert memory
    return memory.bytes


def _pattern(iteration: Iteration, members: list[int], sampled_values: list[dict[str, int]]) -> AccessPattern:
    address = iteration.addresses[members[0]]
    if iteration.follows_counters(address.polynomial):
        moves = iteration.one_later(address.polynomial) != address.polynomial
        return AccessPattern.STRIDED if moves else AccessPattern.INVARIANT
    # A variable that the address depends on may hold what the iteration before has loaded.
    loaded_before = set().union(*(iteration.at_end[name].loads for name in address.chains))
    if loaded_before.intersection(members):
        return AccessPattern.CHASING
    if _is_column(iteration, address, sampled_values):
        return AccessPattern.COLUMN
    if address.loads or loaded_before:
        return AccessPattern.INDIRECT
    return AccessPattern.COMPUTED


def _is_column(iteration: Iteration, address: Value, sampled_values: list[dict[str, int]]) -> bool:
    """Whether it is a pointer out of an array, plus an offset that an outer loop sets."""
    if len(address.loads) != 1:
        return False
    (load,) = address.loads
    pointer = iteration.addresses.get(load)
    if pointer is None or not iteration.follows_counters(pointer.polynomial) or _bytes(iteration, load) != 8:
        return False
    loaded = [name for name in address.polynomial.symbols if not iteration.is_invariant(symbol(name))]
    offset = address.polynomial - symbol(loaded[0])
    if not offset.symbols or not iteration.is_invariant(offset):
        return False
    # The other reading is an index into an array of bytes. Then the offset is that array's address.
    seen = [signed_value(offset, values) for values in sampled_values]
    return all(abs(value) < _LONGEST_ROW for value in seen if value is not None)


def _stride(iteration: Iteration, address: Polynomial, sampled_values: list[dict[str, int]]) -> int:
    stride = iteration.one_later(address) - address
    if not iteration.is_invariant(stride):
        return 0
    seen = [signed_value(stride, values) for values in sampled_values or [{}]]
    known = [value for value in seen if value is not None]
    return median_low(known) if known else 0


def _element_stride(iteration: Iteration, members: list[int], stride: int) -> int:
    """The copies of an access in an unrolled loop divide the stride evenly."""
    offsets = sorted({_offset(iteration.addresses[index].polynomial) for index in members})
    gaps = {second - first for first, second in pairwise(offsets)}
    if len(gaps) == 1 and gaps.pop() * len(offsets) == abs(stride):
        return stride // len(offsets)
    return stride


def _line_use(iteration: Iteration, members: list[int], stride: int) -> float:
    """The share of the bytes that an iteration brings into the cache that the stream uses."""
    if not stride:
        return math.nan
    used: set[int] = set()
    for index in members:
        start = _offset(iteration.addresses[index].polynomial)
        used.update(byte % abs(stride) for byte in range(start, start + _bytes(iteration, index)))
    lines = {byte // _LINE_BYTES for byte in used}
    return len(used) / min(abs(stride), _LINE_BYTES * len(lines)) if used else math.nan


def _sampled_addresses(iteration: Iteration, members: list[int], samples: Sequence[Sample]) -> list[tuple[Sample, int]]:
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
    return seen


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


def _span(addresses: list[int]) -> int:
    """The bytes that the addresses were drawn from, judged by their usual distance.

    Their range would include the gap between two arrays that the loop works on in turn.
    """
    distinct = sorted(set(addresses))
    if len(addresses) < _FEWEST_FOR_A_SPAN:
        return 0
    if len(distinct) < _FEWEST_FOR_A_SPAN:
        return _LINE_BYTES * len(distinct)
    median_gap = median_low(second - first for first, second in pairwise(distinct))
    by_gaps = round(len(distinct) * median_gap / math.log(2))  # the gaps between random points are exponential
    return min(by_gaps, distinct[-1] - distinct[0], _LARGEST_SPAN)


def _order(iteration: Iteration, seen: list[tuple[Sample, int]], values: dict[int, dict[str, int]]) -> float:
    """Near 1 if the addresses rise with a counter or with time, as with sorted indices; near 0 if they are random."""
    if len(seen) < _FEWEST_FOR_AN_ORDER:
        return math.nan
    ranks = _ranks([address for _, address in seen])
    orders = [_steadiness([sample for sample, _ in seen], ranks)]
    for counter, step in iteration.steps.items():
        shown = [place for place, (sample, _) in enumerate(seen) if counter in values[sample.number]]
        if step.terms and len(shown) >= _FEWEST_FOR_AN_ORDER:
            counts = _ranks([values[seen[place][0].number][counter] for place in shown])
            if counts.any() and np.ptp(ranks[shown]):
                orders.append(abs(float(np.corrcoef(counts, ranks[shown])[0, 1])))
    return round(max(orders), 2)


def _ranks(values: list[int]) -> np.ndarray:
    """Each value's place among the distinct values, from 0 to just under 1."""
    distinct, places = np.unique(np.array(values, np.uint64), return_inverse=True)
    return places / len(distinct)


def _steadiness(samples: list[Sample], ranks: np.ndarray) -> float:
    """A sweep through memory gets about equally far from each sample to the next, and starts again at the end.

    So the advances, taken as angles, point one way. Those of random addresses cancel out.
    """
    advances = []
    for thread in {sample.thread for sample in samples}:
        advances.append(np.diff(ranks[[sample.thread == thread for sample in samples]]))
    angles = 2 * np.pi * np.concatenate(advances)
    return float(abs(np.exp(1j * angles).mean())) if len(angles) else 0.0
