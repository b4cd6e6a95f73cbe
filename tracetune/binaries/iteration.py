"""Follows one iteration of a loop with symbols in place of values.

Each register begins as the symbol of its own name. Plain arithmetic on such values gives a polynomial, and anything
else gives a new symbol. So a counter ends as `rax + 8`, and comparing an address with the same address one iteration
later gives its stride. A place in memory whose address does not change, such as a variable on the stack, is followed
like a register, under a name such as "[rbp-20]".
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.instruction import LOADED, Instruction
from tracetune.binaries.polynomial import Polynomial, symbol
from tracetune.traces.codes import InstructionKind as Kind

# Typical of the processors of the last ten years. Where llvm-mca is installed, its figures are better.
_LATENCY = {
    Kind.MOVE: 0,
    Kind.INTEGER_MULTIPLY: 3,
    Kind.INTEGER_DIVIDE: 16,
    Kind.FLOAT_ADD: 3,
    Kind.FLOAT_MULTIPLY: 4,
    Kind.FLOAT_MULTIPLY_ADD: 4,
    Kind.FLOAT_DIVIDE: 13,
    Kind.SQUARE_ROOT: 18,
    Kind.CONVERT: 4,
    Kind.CALL: 10,
    Kind.ATOMIC: 18,
}
_LOAD_LATENCY = 5
_LONGEST_WITH_LOAD_CHAINS = 200  # instructions; in longer loops, a chain from each load would be slow to follow

# Compiled code keeps nothing in a register that a call destroys, so only the results of a call matter.
_CALL_ARGUMENTS = frozenset({"rdi", "x0", "v0"})
_CALL_RESULTS = frozenset({"rax", "x0", "v0"})


def name_of_load(index: int) -> str:
    """The name under which `Value.chains` has the chain from a load of a changing address."""
    return f"load {index}"


@dataclass(frozen=True)
class Chain:
    """The slowest way from a variable's value at the start of the iteration to another value."""

    cycles: int = 0
    instructions: tuple[int, ...] = ()
    loads: frozenset[int] = frozenset()  # those of the instructions at which it passes from an address to the data

    def through(self, index: int, cycles: int) -> "Chain":
        return Chain(self.cycles + cycles, (*self.instructions, index), self.loads)


@dataclass(frozen=True)
class Value:
    polynomial: Polynomial
    chains: Mapping[str, Chain] = field(default_factory=dict)  # from each variable that it depends on
    loads: frozenset[int] = frozenset()  # the instructions that loaded from a changing address what it depends on


class Variables(dict[str, Value]):
    """A variable that has not been written has the value that it began with."""

    def __missing__(self, name: str) -> Value:
        return Value(symbol(name), {name: Chain()})


class Iteration:
    def __init__(self, flow: ControlFlow, loop: Loop) -> None:
        self._flow = flow
        self._loop = loop
        self._symbols_made = 0
        self.instructions = flow.instructions
        body = flow.instructions_of(loop.blocks)
        self._follows_loads = len(body) <= _LONGEST_WITH_LOAD_CHAINS
        self._kept_by_calls = _only_incremented([flow.instructions[index] for index in body])
        self._changing = self._written_in(loop.blocks)
        self.written_inside = self._written_in(loop.blocks - loop.own_blocks)  # by the nested loops
        self.addresses: dict[int, Value] = {}  # by instruction
        self.stored: dict[int, Value] = {}  # what each store to a changing address writes
        self.fixed_divisors: set[int] = set()  # the divisions by the same value in every iteration
        self.before: dict[int, Variables] = {}  # by instruction, for those of this loop and not of the ones inside

        # A pointer in memory is known to change only once the store to it has been met, so it takes two passes.
        self._changing |= self._follow().keys()
        self.stored.clear()
        self.fixed_divisors.clear()
        self.at_end = self._follow()

        # What an iteration adds to each counter. Rows of a matrix whose width is given at run time add a register.
        steps = {name: value.polynomial - symbol(name) for name, value in self.at_end.items()}
        self.steps = {name: step for name, step in steps.items() if self.is_invariant(step)}

    def is_invariant(self, polynomial: Polynomial) -> bool:
        return not any(name in self._changing or name.startswith("?") for name in polynomial.symbols)

    def follows_counters(self, polynomial: Polynomial) -> bool:
        """Whether nothing but the loop's counters changes it."""
        return all(name in self.steps or self.is_invariant(symbol(name)) for name in polynomial.symbols)

    def one_later(self, polynomial: Polynomial) -> Polynomial:
        return polynomial.substituted(lambda name: symbol(name) + self.steps.get(name, Polynomial()))

    def _follow(self) -> Variables:
        own_blocks = self._loop.own_blocks
        inner_loops = {child.header: child for child in self._loop.children}
        after_block: dict[int, Variables] = {}
        for block in self._flow.in_running_order(self._loop):
            earlier = [after_block[other] for other in self._flow.graph.predecessors(block) if other in after_block]
            variables = self._merged(earlier)
            if block in inner_loops:
                for name in self._written_in(inner_loops[block].blocks):
                    variables[name] = self._unknown([variables[name]])
            if block in own_blocks:
                for index in self._flow.blocks[block]:
                    self.before[index] = variables
                    variables = self._after(index, variables)
            after_block[block] = variables
        return self._merged([after_block[latch] for latch in self._loop.latches])

    def _written_in(self, blocks: set[int]) -> set[str]:
        return {name for index in self._flow.instructions_of(blocks) for name in self._writes(self.instructions[index])}

    def _writes(self, instruction: Instruction) -> frozenset[str]:
        if instruction.kind == Kind.CALL:
            return (instruction.writes & _CALL_RESULTS) - self._kept_by_calls
        return instruction.writes

    def _merged(self, alternatives: list[Variables]) -> Variables:
        merged = Variables()
        for name in {name for variables in alternatives for name in variables}:
            values = [variables[name] for variables in alternatives]
            if all(value.polynomial == values[0].polynomial for value in values):
                merged[name] = values[0]
            else:
                merged[name] = self._unknown(values)
        return merged

    def _after(self, index: int, before: Variables) -> Variables:
        instruction = self._flow.instructions[index]
        reads = instruction.reads & _CALL_ARGUMENTS if instruction.kind == Kind.CALL else instruction.reads
        inputs = {name: before[name] for name in reads}
        place = None
        if instruction.memory:
            address = self._computed(instruction.memory.address, before)
            self.addresses[index] = address
            if self.is_invariant(address.polynomial):
                place = f"[{sorted(address.polynomial.terms)}]"
            if instruction.memory.loads:
                inputs[LOADED] = self._loaded(index, address, before[place] if place else None)
        if instruction.divisor in inputs and self._is_fixed(inputs[instruction.divisor]):
            self.fixed_divisors.add(index)

        operands = Variables(before | inputs)
        after = Variables(before)
        for name in self._writes(instruction):
            after[name] = self._result(index, instruction, instruction.results.get(name), operands, inputs)
        if instruction.memory and instruction.memory.stores:
            value = self._result(index, instruction, instruction.stored, operands, inputs)
            if place:
                after[place] = value
            else:
                self.stored[index] = value
        return after

    def _is_fixed(self, value: Value) -> bool:
        return not value.loads and self._changing.isdisjoint(value.chains)

    def _loaded(self, index: int, address: Value, known: Value | None) -> Value:
        if known:
            # Recent processors pass an integer from a store to a load without delay.
            is_integer = not any(name.startswith("v") for name in self.instructions[index].writes)
            latency = 0 if is_integer else _LOAD_LATENCY
            chains = {
                name: Chain(chain.cycles + latency, chain.instructions, chain.loads)
                for name, chain in known.chains.items()
            }
            return Value(known.polynomial, chains, known.loads)
        chains = {
            name: Chain(chain.cycles + _LOAD_LATENCY, chain.instructions, chain.loads | {index})
            for name, chain in address.chains.items()
        }
        if self._follows_loads:
            chains[name_of_load(index)] = Chain()
        return Value(self._new_symbol(), chains, address.loads | {index})

    def _result(
        self,
        index: int,
        instruction: Instruction,
        formula: Polynomial | None,
        variables: Variables,
        inputs: Mapping[str, Value],
    ) -> Value:
        value = self._unknown(inputs.values()) if formula is None else self._computed(formula, variables)
        latency = _LATENCY.get(instruction.kind, 1)
        chains = {name: chain.through(index, latency) for name, chain in value.chains.items()}
        if instruction.kind == Kind.CALL:  # it may return anything, as if it had loaded it
            return Value(value.polynomial, chains, value.loads | {index})
        return Value(value.polynomial, chains, value.loads)

    def _computed(self, formula: Polynomial, variables: Variables) -> Value:
        value = self._unknown(variables[name] for name in formula.symbols)
        polynomial = formula.substituted(lambda name: variables[name].polynomial)
        return Value(polynomial, value.chains, value.loads) if polynomial.is_simple else value

    def _unknown(self, inputs: Iterable[Value]) -> Value:
        """A value of which nothing is known but what it depends on."""
        chains: dict[str, Chain] = {}
        loads: frozenset[int] = frozenset()
        for value in inputs:
            loads |= value.loads
            for name, chain in value.chains.items():
                if name not in chains or chain.cycles > chains[name].cycles:
                    chains[name] = chain
        return Value(self._new_symbol(), chains, loads)

    def _new_symbol(self) -> Polynomial:
        self._symbols_made += 1
        return symbol(f"?{self._symbols_made}")


def _only_incremented(body: list[Instruction]) -> set[str]:
    """The registers that only get a constant added. A compiler that knows the callee may keep a counter in any."""
    incremented = set()
    otherwise_written = set()
    for instruction in body:
        if instruction.kind == Kind.CALL:
            continue
        for name in instruction.writes:
            result = instruction.results.get(name)
            if result is not None and not (result - symbol(name)).symbols:
                incremented.add(name)
            else:
                otherwise_written.add(name)
    return incremented - otherwise_written
