"""Finds the chain of dependent instructions that runs from one iteration into the next, and says what it computes."""

import re
from dataclasses import dataclass

from tracetune.binaries.iteration import Chain, Iteration, name_of_load
from tracetune.traces.codes import ChainKind
from tracetune.traces.codes import InstructionKind as Kind

_FORWARDING_CYCLES = 5  # from a store to a load of the same place
_ABOUT_AS_LONG = 0.7
# The order of integer operations is free if all are of one of these families.
_REORDERABLE = (
    r"v?p?(add|sub)\w*|adc|inc|dec|lea|cinc",
    r"v?p?xor|eor",
    r"v?p?orr?",
    r"v?p?and",
    r"cm\w+|csel|.*m(in|ax).*",
)


@dataclass(frozen=True)
class CarriedChain:
    kind: ChainKind = ChainKind.NONE
    cycles: float = 0
    instructions: tuple[int, ...] = ()
    count: int = 0  # of independent chains that are about as long, this one included


def longest_chain(iteration: Iteration) -> CarriedChain:
    """Counters are left out: they run ahead of the rest, at one cycle an iteration."""
    chains = [(chain, _kind_of(iteration, name, chain)) for name, chain in _through_variables(iteration).items()]
    chains += [(chain, ChainKind.RECURRENCE) for chain in _through_arrays(iteration)]
    if not chains:
        return CarriedChain()
    chains.sort(key=lambda entry: (entry[0].cycles, entry[0].instructions), reverse=True)
    longest, kind = chains[0]

    count = 0
    taken: set[int] = set()
    for chain, _ in chains:
        if chain.cycles >= _ABOUT_AS_LONG * longest.cycles and taken.isdisjoint(chain.instructions):
            count += 1
            taken.update(chain.instructions)
    return CarriedChain(kind, longest.cycles, longest.instructions, count)


def _through_variables(iteration: Iteration) -> dict[str, Chain]:
    chains = {}
    for name, value in iteration.at_end.items():
        chain = value.chains.get(name)
        if chain and chain.cycles and chain.instructions and name not in iteration.steps:
            chains[name] = chain
    return chains


def _through_arrays(iteration: Iteration) -> list[Chain]:
    """As in a[i] = a[i - 1] * x: an iteration stores where the next one loads."""
    load_at = {
        iteration.one_later(address.polynomial): index
        for index, address in iteration.addresses.items()
        if iteration.follows_counters(address.polynomial) and _loads(iteration, index)
    }
    chains = []
    for store, value in iteration.stored.items():
        load = load_at.get(iteration.addresses[store].polynomial)
        chain = None if load is None else value.chains.get(name_of_load(load))
        if chain:
            chains.append(Chain(chain.cycles + _FORWARDING_CYCLES, chain.instructions))
    return chains


def _loads(iteration: Iteration, index: int) -> bool:
    memory = iteration.instructions[index].memory
    return bool(memory and memory.loads)


def _kind_of(iteration: Iteration, name: str, chain: Chain) -> ChainKind:
    if chain.loads:
        return ChainKind.POINTER_CHASE
    # Optimised code leaves a sum in memory only if it must, as with a volatile one. Then no flag can reorder it.
    if name.startswith("["):
        return ChainKind.RECURRENCE
    # A running sum that is stored or used as an index cannot be reordered.
    if any(name in value.chains for value in [*iteration.stored.values(), *iteration.addresses.values()]):
        return ChainKind.RECURRENCE

    steps = [
        index for index in chain.instructions if iteration.instructions[index].kind not in (Kind.MOVE, Kind.SHUFFLE)
    ]
    kinds = {iteration.instructions[index].kind for index in steps}
    if not all(_uses_once(iteration, index, name) for index in steps):
        return ChainKind.RECURRENCE
    if kinds == {Kind.FLOAT_MULTIPLY}:
        return ChainKind.FLOAT_REDUCTION
    if kinds and all(_only_adds_to(iteration, index, name) for index in steps):
        return ChainKind.FLOAT_REDUCTION
    if kinds == {Kind.INTEGER} and _can_be_reordered(iteration, name, steps):
        return ChainKind.INTEGER_REDUCTION
    return ChainKind.RECURRENCE


def _uses_once(iteration: Iteration, index: int, name: str) -> bool:
    """x * (1 - x) has only multiplications on its longest chain, and yet is no product of independent values."""
    instruction = iteration.instructions[index]
    if instruction.kind == Kind.INTEGER:  # a minimum compares the value, and then selects it
        return True
    dependent = [register for register in instruction.reads if name in iteration.before[index][register].chains]
    has_another_operand = len(instruction.reads) > len(dependent) or instruction.memory is not None
    return len(dependent) <= 1 and has_another_operand


def _only_adds_to(iteration: Iteration, index: int, name: str) -> bool:
    """A multiply-add may have the variable as a factor, as in Horner's scheme, which is no sum."""
    instruction = iteration.instructions[index]
    if instruction.kind == Kind.FLOAT_MULTIPLY_ADD:
        factors = instruction.reads - {instruction.addend}
        return not any(name in iteration.before[index][factor].chains for factor in factors)
    return instruction.kind == Kind.FLOAT_ADD


def _can_be_reordered(iteration: Iteration, name: str, steps: list[int]) -> bool:
    factor = dict(iteration.at_end[name].polynomial.terms).get((name,), 1)
    mnemonics = [iteration.instructions[index].text.split()[0] for index in steps]
    is_one_family = any(all(re.fullmatch(family, mnemonic) for mnemonic in mnemonics) for family in _REORDERABLE)
    return factor == 1 and is_one_family
