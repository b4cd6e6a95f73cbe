"""What one iteration says about a loop: how each access moves through memory, and which chain holds the loop back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.iteration import Chain, Iteration, Value
from tracetune.binaries.polynomial import Polynomial, symbol
from tracetune.traces.codes import AccessPattern, ChainKind
from tracetune.traces.codes import InstructionKind as Kind

# The index of the instruction that was about to run, and the registers' values.
SampledState = tuple[int, Mapping[str, int]]

_FEWEST_ADDRESSES_FOR_A_SPAN = 5
_FLOAT_REDUCING = ({Kind.FLOAT_ADD, Kind.FLOAT_MULTIPLY_ADD}, {Kind.FLOAT_MULTIPLY})


@dataclass(frozen=True)
class Access:
    instruction: int
    pattern: AccessPattern
    bytes: int
    stride: int
    span: int


@dataclass(frozen=True)
class CarriedChain:
    kind: ChainKind = ChainKind.NONE
    cycles: float = 0
    last_instruction: int = -1


class Dependences:
    def __init__(self, flow: ControlFlow, loop: Loop) -> None:
        self._instructions = flow.instructions
        self._iteration = Iteration(flow, loop)
        # What an iteration adds to each counter. Rows of a matrix whose width is given at run time add a register.
        self._steps: dict[str, Polynomial] = {}
        for name, value in self._iteration.at_end.items():
            step = value.polynomial - symbol(name)
            if self._iteration.is_invariant(step):
                self._steps[name] = step

    def accesses(self, samples: Sequence[SampledState]) -> list[Access]:
        """The registers of the loop's samples give the strides and spans that the code alone does not."""
        samples = [sample for sample in samples if sample[0] in self._iteration.before]
        accesses = []
        for index, address in sorted(self._iteration.addresses.items()):
            memory = self._instructions[index].memory
            assert memory
            pattern = self._pattern(index, address)
            stride = self._stride(address.polynomial, samples) if pattern == AccessPattern.STRIDED else 0
            span = 0 if pattern == AccessPattern.INVARIANT else self._span(index, memory.address, samples)
            accesses.append(Access(index, pattern, memory.bytes, stride, span))
        return accesses

    def longest_chain(self) -> CarriedChain:
        """Counters are left out: they run ahead of the rest, at one cycle an iteration."""
        carried = [
            value.chains[name]
            for name, value in self._iteration.at_end.items()
            if name in value.chains and name not in self._steps and value.chains[name].instructions
        ]
        if not carried:
            return CarriedChain()
        chain = max(carried, key=lambda chain: (chain.cycles, chain.instructions))
        return CarriedChain(self._kind_of(chain), chain.cycles, chain.instructions[-1])

    def _kind_of(self, chain: Chain) -> ChainKind:
        if chain.loads:
            return ChainKind.POINTER_CHASE
        kinds = {self._instructions[index].kind for index in chain.instructions} - {Kind.MOVE, Kind.SHUFFLE}
        if kinds and any(kinds <= reducing for reducing in _FLOAT_REDUCING):
            return ChainKind.FLOAT_REDUCTION
        if (
            kinds == {Kind.INTEGER}
            and len({self._instructions[index].text.split()[0] for index in chain.instructions}) <= 2
        ):
            return ChainKind.INTEGER_REDUCTION
        return ChainKind.RECURRENCE

    def _pattern(self, index: int, address: Value) -> AccessPattern:
        changing = [name for name in address.polynomial.symbols if not self._iteration.is_invariant(symbol(name))]
        if all(name in self._steps for name in changing):
            moves = self._one_later(address.polynomial) != address.polynomial
            return AccessPattern.STRIDED if moves else AccessPattern.INVARIANT
        # A variable that the address depends on may hold what the iteration before has loaded.
        loaded_before = set().union(*(self._iteration.at_end[name].loads for name in address.chains))
        if index in loaded_before:
            return AccessPattern.CHASING
        if address.loads or loaded_before:
            return AccessPattern.INDIRECT
        return AccessPattern.COMPUTED

    def _one_later(self, polynomial: Polynomial) -> Polynomial:
        return polynomial.substituted(lambda name: symbol(name) + self._steps.get(name, Polynomial()))

    def _stride(self, address: Polynomial, samples: Sequence[SampledState]) -> int:
        stride = self._one_later(address) - address
        if not stride.symbols:
            return stride.evaluated({}) or 0
        if not self._iteration.is_invariant(stride):
            return 0
        seen = [stride.evaluated(registers) for _, registers in samples]
        known = [_signed(value) for value in seen if value is not None]
        return median_low(known) if known else 0

    def _span(self, index: int, address: Polynomial, samples: Sequence[SampledState]) -> int:
        """Only those samples count in which the address's registers hold an address of this access."""
        if not address.symbols:
            return 0
        seen = []
        for sampled_at, registers in samples:
            if all(self._holds_its_part(name, index, sampled_at) for name in address.symbols):
                value = address.evaluated(registers)
                if value is not None:
                    seen.append(value % 2**64)
        if len(seen) < _FEWEST_ADDRESSES_FOR_A_SPAN:
            return 0
        # Twice the range of the middle half, which a few addresses in another array do not stretch.
        seen.sort()
        return min(2 * (seen[len(seen) * 3 // 4] - seen[len(seen) // 4]), 2**62)

    def _holds_its_part(self, register: str, access: int, sampled_at: int) -> bool:
        """Whether the register, at the sample, has the value that the access uses in this iteration or the next."""
        at_access = self._iteration.before[access][register].polynomial
        at_sample = self._iteration.before[sampled_at][register].polynomial
        at_end = self._iteration.at_end[register].polynomial
        if register in self._steps or at_sample == at_access:
            return True
        is_carried_to_access = at_access == symbol(register) and at_sample == at_end
        is_left_from_access = at_sample == symbol(register) and at_access == at_end
        return is_carried_to_access or is_left_from_access


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63
