"""Follows the data of a hot loop, and predicts its cycles. The results are columns of the store's tables."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.dependences import CarriedChain, Dependences
from tracetune.binaries.prediction import Prediction, predict

Columns = dict[str, Any]

# Here these columns count from the function's first instruction, and -1 stands for none.
INSTRUCTION_COLUMNS = ("instruction", "chain_end")
# For an instruction that no examination tells of.
UNEXAMINED_INSTRUCTION: Columns = {}

_LARGEST_FOLLOWED_LOOP = 1500  # instructions
_MOST_SAMPLED_STATES = 400  # in a loop


class Sample(NamedTuple):
    instruction: int  # the index of the one that was about to run
    registers: Mapping[str, int]  # empty if they were not recorded
    time: float  # in seconds; NaN if not known
    thread: int
    number: int  # its place among the samples of its module


def _loop_columns(chain: CarriedChain, prediction: Prediction) -> Columns:
    return {
        "chain_kind": chain.kind,
        "chain_cycles": chain.cycles,
        "chain_end": chain.last_instruction,
        "bound": prediction.bound,
        "cycles_predicted": prediction.cycles,
        "cycles_without_chain": prediction.cycles_without_chain,
        "model": prediction.model,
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
    own = set(flow.instructions_of(loop.own_blocks))
    if len(own) > _LARGEST_FOLLOWED_LOOP:
        return Examination()
    states = [(sample.instruction, sample.registers) for sample in samples if sample.instruction in own]
    dependences = Dependences(flow, loop)
    accesses = dependences.accesses(states[:: 1 + len(states) // _MOST_SAMPLED_STATES])
    prediction = Prediction()
    if not loop.children:
        body = [flow.instructions[index] for block in flow.in_running_order(loop) for index in flow.blocks[block]]
        prediction = predict(body, architecture, architecture.name == platform.machine())
    return Examination(_loop_columns(dependences.longest_chain(), prediction), [vars(access) for access in accesses])
