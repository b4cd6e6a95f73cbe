"""Whether a function was optimised: by the compiler's flags where it noted them, and otherwise by the code.

Without optimisation a variable lives in the function's frame. Each statement loads what it needs and stores its
result, so that registers hold next to nothing from one block to the next.
"""

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.elf import Binary
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.binaries.polynomial import Polynomial
from tracetune.binaries.producers import Producer
from tracetune.traces.codes import InstructionKind as Kind
from tracetune.traces.codes import Optimisation

# Shares of a function's instructions that use its frame.
_UNOPTIMISED_FROM = 0.15
_OPTIMISED_BELOW = 0.05
_FEWEST_INSTRUCTIONS_TO_TELL = 12
# Even without optimisation, a conditional expression or the bound of a Fortran loop stays in a register.
_MOST_BLOCKS_WITH_LIVE_REGISTERS = 0.34
_NEIGHBOURS = 6  # on each side
_LARGEST_NEIGHBOUR_BYTES = 2048


def optimisation_of(producer: Producer, flow: ControlFlow, binary: Binary) -> tuple[Optimisation, str]:
    """Also returns the flag that set the level, if that is known."""
    flag = producer.optimisation_flag
    if flag not in ("", "-O0") and not producer.is_link_time:
        return Optimisation.ON, flag
    by_code = _by_code(flow, binary)
    if not flag:
        return by_code, ""
    if flag == "-O0":
        # A pragma or an attribute can turn optimisation on.
        is_overruled = by_code == Optimisation.ON and flow.loops
        return (Optimisation.ON, "") if is_overruled else (Optimisation.OFF, flag)
    if by_code == Optimisation.SEEMS_OFF:
        return by_code, ""  # the flag is the link's, and each function keeps the level that it was compiled with
    return Optimisation.ON, flag


def _by_code(flow: ControlFlow, binary: Binary) -> Optimisation:
    """With one or two variables, they may be volatile. Then the neighbours, likely from the same source, tell."""
    code = _Code(flow, binary)
    optimisation = code.optimisation()
    if optimisation != Optimisation.SEEMS_OFF or code.has_many_variables_in_frame():
        return optimisation
    alike = 0
    for extent in binary.functions_around(flow.instructions[0].address, _NEIGHBOURS):
        if extent.stop - extent.start > _LARGEST_NEIGHBOUR_BYTES:
            continue
        instructions = binary.instructions(extent.start, extent.stop)
        neighbour = _Code(ControlFlow(instructions), binary) if instructions else None
        if neighbour and neighbour.optimisation() == Optimisation.SEEMS_OFF:
            alike += 1
            if alike > _NEIGHBOURS or neighbour.has_many_variables_in_frame():
                return Optimisation.SEEMS_OFF
    return Optimisation.UNKNOWN


class _Code:
    def __init__(self, flow: ControlFlow, binary: Binary) -> None:
        assert binary.architecture
        self._binary = binary
        self._flow = flow
        self._architecture = binary.architecture
        self._instructions = flow.instructions

    def optimisation(self) -> Optimisation:
        share = sum(map(self._uses_frame, self._instructions)) / len(self._instructions)
        carries_registers = any(map(self._carries_a_register, self._flow.loops))
        if share < _OPTIMISED_BELOW and (carries_registers or len(self._instructions) >= _FEWEST_INSTRUCTIONS_TO_TELL):
            return Optimisation.ON
        if share < _UNOPTIMISED_FROM:
            return Optimisation.ON if carries_registers else Optimisation.UNKNOWN
        if carries_registers or not self._seems_unoptimised():
            return Optimisation.UNKNOWN
        return Optimisation.SEEMS_OFF

    def has_many_variables_in_frame(self) -> bool:
        """Whether it has three, and loads two of them again although no call can have changed their registers."""
        stored = set()
        since_call: set[Polynomial] = set()
        reloaded = set()
        with_own_value = set(self._architecture.argument_registers)  # storing another register only saves the caller's
        for instruction in self._instructions:
            memory = instruction.memory
            if instruction.kind == Kind.CALL:
                since_call.clear()
            elif memory and self._uses_frame(instruction):
                if memory.loads and memory.address in since_call:
                    reloaded.add(memory.address)
                if memory.stores and instruction.reads <= with_own_value:
                    stored.add(memory.address)
                since_call.add(memory.address)
            with_own_value |= instruction.writes
        return len(stored) >= 3 and len(reloaded & stored) >= 2

    def _seems_unoptimised(self) -> bool:
        """Volatile variables and spilled registers use the frame too, so every other sign has to agree."""
        if not any(self._sets_up_frame(instruction) for instruction in self._instructions[:8]):
            return False
        if any(instruction.text.startswith("nop ") for instruction in self._instructions):
            return False  # loops are aligned
        targets = [instruction.target for instruction in self._instructions if instruction.kind == Kind.CALL]
        if any("setjmp" in self._binary.callee_at(target) for target in targets if target):
            return False  # variables have to be in memory when it returns again
        later_blocks = [block for block in self._flow.graph if block > 0]
        with_live_registers = sum(bool(self._read_before_written([block])) for block in later_blocks)
        if with_live_registers > _MOST_BLOCKS_WITH_LIVE_REGISTERS * len(later_blocks):
            return False
        if self._reloads_an_argument():
            return True
        return bool(self._flow.loops) and all(map(self._is_as_written, self._flow.loops))

    def _uses_frame(self, instruction: Instruction) -> bool:
        memory = instruction.memory
        return bool(memory and memory.address.symbols.intersection(self._architecture.frame_registers))

    def _sets_up_frame(self, instruction: Instruction) -> bool:
        stack_pointer = self._architecture.stack_pointer
        new_values = [instruction.results.get(name) for name in self._architecture.frame_registers]
        return any(value and stack_pointer in value.symbols for value in new_values)

    def _read_before_written(self, blocks: list[int]) -> set[str]:
        live: set[str] = set()
        written = {self._architecture.stack_pointer, self._architecture.flags, *self._architecture.frame_registers}
        for block in blocks:
            for index in self._flow.blocks[block]:
                instruction = self._instructions[index]
                if instruction.kind != Kind.CALL and instruction.flow != Flow.END:
                    live |= instruction.reads - written
                if instruction.memory:
                    live |= instruction.memory.address.symbols - written
                written |= instruction.writes
        return live

    def _carries_a_register(self, loop: Loop) -> bool:
        """Whether an iteration leaves a value in a register for the next."""
        if loop.children:
            return False  # the innermost loops tell enough, and there are fewer instructions in them
        body = [self._instructions[index] for index in self._flow.instructions_of(loop.blocks)]
        written = {name for instruction in body if instruction.kind != Kind.CALL for name in instruction.writes}
        return bool(written & self._read_before_written(self._flow.in_running_order(loop)))

    def _reloads_an_argument(self) -> bool:
        """Whether the function begins by storing an argument in its frame, and loads it although no call came since."""
        arguments = set(self._architecture.argument_registers)
        places = set()
        for index, instruction in enumerate(self._instructions):
            memory = instruction.memory
            if instruction.kind == Kind.CALL and not self._flow.loops:
                return False
            if memory and self._uses_frame(instruction):
                if memory.loads and memory.address in places:
                    return True
                if memory.stores and instruction.reads & arguments and index in self._flow.blocks[0]:
                    places.add(memory.address)
            arguments -= instruction.writes
        return False

    def _is_as_written(self, loop: Loop) -> bool:
        """Whether it tests its condition first. An optimiser moves the test to the end."""
        leaves = [block for block in loop.blocks if not set(self._flow.graph.successors(block)) <= loop.blocks]
        return any(block not in loop.latches for block in leaves)
