"""Loops in which each iteration has to wait for a result of the one before: `dependency_chain`."""

import re

from tracetune.analyses.code.machine_code import Instruction
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops import flags
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.rules.loops.suspect import Suspect
from tracetune.traces.codes import ChainKind
from tracetune.traces.codes import InstructionKind as Kind

_BOUND_FROM = 1.7  # times the cycles that the loop would take without the chain
_SHORTEST_CYCLES = 3
_STALLED_FROM = 0.3  # of the loop's samples
_ENOUGH_CHAINS = 4  # with so many side by side, the programmer has done what can be advised
_CHANCE_OF_OTHER_SEQUENCES = 0.3  # a recurrence gains only if the program has several, which no trace shows
_UNEXPLAINED_FROM = 4  # times the predicted cycles

_OF_DOUBLES = re.compile(r"^\w+pd |\.2d\b")
_CAUSES = {
    ChainKind.FLOAT_REDUCTION: (
        "It is a floating-point reduction. The compiler may not reorder that, so it is not vectorised either."
    ),
    ChainKind.RECURRENCE: "Each value is computed from the one before, or is volatile. No compiler can change that.",
    ChainKind.POINTER_CHASE: "Each load needs an address from the one before, even when the data are in the cache.",
}
_INTERLEAVE = Remedy(sentence="Work on several independent sequences in one loop, so that their chains overlap.")


def dependency_chain(suspect: Suspect) -> Diagnosis | None:
    loop = suspect.loop
    chain = loop.chain
    if chain.kind not in _CAUSES or chain.cycles < _SHORTEST_CYCLES or not _is_simple(suspect):
        return None
    on_chain = [instruction for instruction in suspect.body if suspect.trace.instructions.is_on_chain[instruction.id]]
    lanes = _lanes(suspect, on_chain)
    is_reordered = chain.kind == ChainKind.FLOAT_REDUCTION and lanes > 1
    if is_reordered or lanes * suspect.chain_count >= _ENOUGH_CHAINS:
        return None
    without_chain = max(suspect.throughput_cycles, suspect.memory_cycles)
    stall_share = suspect.stall_share(on_chain)
    if chain.cycles < _BOUND_FROM * without_chain:
        return None
    # The samples need to confirm the chain only where a load or a branch could be what holds the loop up.
    if stall_share < _STALLED_FROM and (suspect.moving_streams or suspect.inner_branches):
        return None
    if (suspect.slowdown or 1) >= _UNEXPLAINED_FROM:
        return None

    expected = suspect.saved_by_computing_in(suspect.throughput_cycles)
    if chain.kind == ChainKind.FLOAT_REDUCTION:
        remedies = flags.reordering(suspect)
        saving = Saving(
            0.2 * expected if suspect.footprint <= suspect.machine.last_cache_bytes else 0.0, expected, 0.95
        )
    else:
        remedies = _programmers_remedies(chain.kind)
        saving = Saving(0.0, _CHANCE_OF_OTHER_SEQUENCES * expected, min(expected + 0.15, 0.95))
    through = f" through `{chain.end.text}`" if chain.end else ""
    return Diagnosis(
        kind="dependency_chain",
        claim="waits in each iteration for a result of the one before",
        explanation=(
            f"The chain{through} takes about {chain.cycles:.0f} cycles, where"
            f" the iteration's work needs {without_chain:.1f}. {_CAUSES[chain.kind]}"
        ),
        saving=saving,
        remedies=remedies,
        evidence={
            "chain": chain.kind.name.lower(),
            "chain_cycles": chain.cycles,
            "cycles_without_chain": without_chain,
            "stall_share": stall_share,
        },
    )


def _lanes(suspect: Suspect, on_chain: list[Instruction]) -> int:
    """How many values the chain carries side by side in a vector. Compilers pack a pair, such as x and y, unasked."""
    arithmetic = [instruction for instruction in on_chain if instruction.kind not in (Kind.MOVE, Kind.SHUFFLE)]
    widest = max(arithmetic, key=lambda instruction: instruction.vector_bits, default=None)
    if widest is None or not widest.vector_bits:
        return 1
    element_bits = 64 if _OF_DOUBLES.search(widest.text) else 32
    loaded_bits = max((8 * stream.element_bytes for stream in suspect.moving_streams), default=widest.vector_bits)
    return max(min(widest.vector_bits, loaded_bits) // element_bits, 2)


def _is_simple(suspect: Suspect) -> bool:
    """With calls, branches or few iterations, the chain is not what sets the pace."""
    has_calls = bool(suspect.of_kind(Kind.CALL))
    return suspect.loop.is_innermost and suspect.is_long and not has_calls and suspect.inner_branches <= 1


def _programmers_remedies(kind: ChainKind) -> tuple[Remedy, ...]:
    if kind == ChainKind.POINTER_CHASE:
        return (Remedy(sentence="Keep the elements in an array, so that their addresses are known ahead."), _INTERLEAVE)
    return (_INTERLEAVE, Remedy(sentence="Shorten the chain: move what does not depend on the last value out of it."))
