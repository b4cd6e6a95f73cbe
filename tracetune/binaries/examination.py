"""Follows the data of a hot loop, and predicts its cycles. The results are columns of the store's tables."""

import math
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tracetune.binaries.accesses import accesses_of
from tracetune.binaries.architectures import Architecture
from tracetune.binaries.chains import CarriedChain, longest_chain
from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.instruction import Instruction
from tracetune.binaries.iteration import Iteration
from tracetune.binaries.pace import Progress, iteration_seconds
from tracetune.binaries.prediction import Prediction, predict
from tracetune.binaries.sampled_values import Sample
from tracetune.traces.codes import InstructionKind as Kind

Columns = dict[str, Any]

# Here these columns count from the function's first instruction, and -1 stands for none.
INSTRUCTION_COLUMNS = ("instruction", "chain_end")
# For an instruction that no examination tells of.
UNEXAMINED_INSTRUCTION: Columns = {"is_on_chain": False, "has_fixed_divisor": False}

_LARGEST_FOLLOWED_LOOP = 1500  # instructions
_MOST_SAMPLES = 400  # of a loop, whose addresses are worked out


def _loop_columns(
    chain: CarriedChain, prediction: Prediction, progress: Progress | None = None, seconds: float = math.nan
) -> Columns:
    return {
        "chain_kind": chain.kind,
        "chain_cycles": chain.cycles,
        "chain_end": chain.instructions[-1] if chain.instructions else -1,
        "chain_count": chain.count,
        "bound": prediction.bound,
        "cycles_predicted": prediction.cycles,
        "cycles_without_chain": prediction.cycles_without_chain,
        "model": prediction.model,
        "is_counted": progress.is_counted if progress else False,
        "trip_count": progress.trip_count if progress else math.nan,
        "iteration_seconds": seconds,
    }


@dataclass(frozen=True)
class Examination:
    """The defaults are for a loop that was not examined."""

    loop: Columns = field(default_factory=lambda: _loop_columns(CarriedChain(), Prediction()))
    accesses: list[Columns] = field(default_factory=list)
    instructions: dict[int, Columns] = field(default_factory=dict)  # by their index


def examine(flow: ControlFlow, loop: Loop, samples: Sequence[Sample], architecture: Architecture) -> Examination:
    """`loop` is without its rare blocks. `samples` are all of the function's. Only an innermost loop is predicted.

    Several loops are examined at once, in threads.
    """
    if len(flow.instructions_of(loop.own_blocks)) > _LARGEST_FOLLOWED_LOOP:
        return Examination()
    iteration = Iteration(flow, loop)
    own_samples = _some([sample for sample in samples if sample.instruction in iteration.before])
    chain = longest_chain(iteration)
    progress = Progress(flow, loop, iteration, own_samples)

    prediction = Prediction()
    seconds = math.nan
    if not loop.children:
        body = [flow.instructions[index] for block in flow.in_running_order(loop) for index in flow.blocks[block]]
        prediction = predict(body, architecture, architecture.name == platform.machine())
        prediction = _reconciled(prediction, chain, body)
        seconds = iteration_seconds(flow, loop, progress, _some(samples, 4 * _MOST_SAMPLES))

    instructions = {
        index: {"is_on_chain": index in chain.instructions, "has_fixed_divisor": index in iteration.fixed_divisors}
        for index in iteration.before
    }
    accesses = [vars(access) for access in accesses_of(iteration, own_samples)]
    return Examination(_loop_columns(chain, prediction, progress, seconds), accesses, instructions)


def _reconciled(prediction: Prediction, chain: CarriedChain, body: Sequence[Instruction]) -> Prediction:
    """Some of llvm-mca's models name no divider, and a loop that waits for it then seems to wait for a chain."""
    dividing = (Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE, Kind.SQUARE_ROOT)
    divides = any(instruction.kind in dividing for instruction in body)
    if prediction.bound == "dependency" and divides and chain.cycles < prediction.cycles / 2:
        return replace(prediction, bound="division")
    return prediction


def _some(samples: Sequence[Sample], most: int = _MOST_SAMPLES, run: int = 20) -> list[Sample]:
    """Takes runs of samples from all over the recording, because a pace needs neighbours.

    Addresses are compared within a thread, so a few threads with many samples are better than all with few.
    """
    counts = Counter(sample.thread for sample in samples)
    threads = set()
    total = 0
    for thread, count in counts.most_common():
        if total < most:
            threads.add(thread)
            total += count
    samples = [sample for sample in samples if sample.thread in threads]
    every = math.ceil(len(samples) / most)
    return [sample for place, sample in enumerate(samples) if place // run % every == 0]
