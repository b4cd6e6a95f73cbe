"""Gathers all that is learnt of the loops of one function."""

import platform
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from tracetune.binaries import loop_shape
from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import Loop
from tracetune.binaries.dependences import Access, CarriedChain, Dependences, SampledState
from tracetune.binaries.hot_functions import HotFunction
from tracetune.binaries.prediction import Prediction, predict
from tracetune.binaries.source_lines import Position
from tracetune.binaries.usual_path import usual_part

_LARGEST_FOLLOWED_LOOP = 1500  # instructions
_MOST_SAMPLED_STATES = 400  # in a loop


@dataclass
class StudiedLoop:
    loop: Loop
    statement: Position
    last_line: int
    vector_bits: int
    rare_instructions: list[int]
    is_hot: bool  # by the samples of its own instructions; only then is the rest filled in
    chain: CarriedChain = field(default_factory=CarriedChain)
    accesses: list[Access] = field(default_factory=list)
    prediction: Future[Prediction] | None = None


@dataclass(frozen=True)
class LoopStudy:
    function: HotFunction
    architecture: Architecture
    positions: Sequence[Position]  # for each instruction
    states: Sequence[Sequence[SampledState]]  # for each instruction
    fewest_samples: float  # in a hot loop
    executor: Executor  # runs llvm-mca

    def of(self, loop: Loop) -> StudiedLoop:
        flow = self.function.flow
        usual = usual_part(flow, loop, self.function.samples)
        own = flow.instructions_of(usual.own_blocks)
        body = [flow.instructions[index] for index in own]
        states = [state for index in own for state in self.states[index]]
        statement, last_line = loop_shape.source_range(flow, loop, self.positions)
        studied = StudiedLoop(
            loop=loop,
            statement=statement,
            last_line=last_line,
            vector_bits=loop_shape.vector_bits(body),
            rare_instructions=flow.instructions_of(loop.blocks - usual.blocks),
            is_hot=bool(states) and len(states) >= self.fewest_samples,
        )
        if not studied.is_hot or len(body) > _LARGEST_FOLLOWED_LOOP:
            return studied

        dependences = Dependences(flow, usual)
        studied.chain = dependences.longest_chain()
        studied.accesses = dependences.accesses(states[:: 1 + len(states) // _MOST_SAMPLED_STATES])
        if not usual.children:
            in_order = [
                flow.instructions[index] for block in flow.in_running_order(usual) for index in flow.blocks[block]
            ]
            is_native = self.architecture.name == platform.machine()
            studied.prediction = self.executor.submit(predict, in_order, self.architecture, is_native)
        return studied
