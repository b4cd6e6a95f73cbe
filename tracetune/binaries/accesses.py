"""How each load and store of a loop moves through memory. The code gives the pattern, and the samples its extent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from tracetune.binaries.addresses import LINE_BYTES, order_of, sampled_addresses, span_of
from tracetune.binaries.iteration import Iteration, Value
from tracetune.binaries.polynomial import Polynomial, constant, symbol
from tracetune.binaries.sampled_values import Sample, signed_value, values_at
from tracetune.traces.codes import AccessPattern

_REGULAR = (AccessPattern.INVARIANT, AccessPattern.STRIDED)
_LONGEST_ROW = 1 << 22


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
    sampled_values = [values_at(iteration, sample) for sample in samples]
    streams = _streams(iteration)
    patterns = [_pattern(iteration, members, sampled_values) for members in streams]
    accesses = []
    for stream, (members, pattern) in enumerate(zip(streams, patterns, strict=True)):
        stride = 0
        span = 0
        order = math.nan
        if pattern == AccessPattern.STRIDED:
            stride = _stride(iteration, iteration.addresses[members[0]].polynomial, sampled_values)
            span = span_of([address for _, address in sampled_addresses(iteration, members, samples)])
        elif pattern != AccessPattern.INVARIANT:
            # Each unrolled copy of such an access is a stream of its own, and gets only a part of the samples.
            copies = [
                other[0]
                for other, other_pattern in zip(streams, patterns, strict=True)
                if other_pattern not in _REGULAR and _shape(iteration, other) == _shape(iteration, members)
            ]
            seen = sampled_addresses(iteration, members + copies, samples)
            span = span_of([address for _, address in seen])
            order = order_of(iteration, seen)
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
    lines = {byte // LINE_BYTES for byte in used}
    return len(used) / min(abs(stride), LINE_BYTES * len(lines)) if used else math.nan
