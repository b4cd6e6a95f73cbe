"""Loads that many samples waited for, in code that was not followed as a loop."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from tracetune.binaries.accesses import Access
from tracetune.binaries.addresses import of_one_thread, span_of, steadiness_of
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.binaries.sampled_values import Sample
from tracetune.traces.codes import AccessPattern


def single_loads(
    instructions: Sequence[Instruction], samples: Sequence[Sample], followed: Collection[int], fewest_samples: float
) -> list[Access]:
    """A sample has the address of the instruction after the load, whose registers may still hold its address."""
    samples_after = defaultdict(list)
    for sample in samples:
        samples_after[sample.instruction - 1].append(sample)

    accesses = []
    for index, waiting in sorted(samples_after.items()):
        if index < 0 or index in followed or len(waiting) < fewest_samples:
            continue
        load = instructions[index]
        if (
            not (load.memory and load.memory.loads)
            or load.flow != Flow.NEXT
            or load.writes & load.memory.address.symbols
        ):
            continue
        addresses = [load.memory.address.evaluated(sample.registers) for sample in waiting]
        seen = [(sample, address % 2**64) for sample, address in zip(waiting, addresses, strict=True) if address]
        seen = of_one_thread(seen)
        access = Access(
            instruction=index,
            pattern=AccessPattern.COMPUTED,
            bytes=load.memory.bytes,
            stride=0,
            span=span_of([address for _, address in seen]),
            element_stride=0,
            stream=index,
            line_use=math.nan,
            order=steadiness_of(seen),
        )
        accesses.append(access)
    return accesses
