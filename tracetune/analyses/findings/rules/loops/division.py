"""Loops that wait for the divider."""

from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops import flags
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.rules.loops.suspect import Suspect
from tracetune.analyses.findings.rules.loops.vectorising import has_vector_shape
from tracetune.basics.units import counted
from tracetune.traces.codes import ChainKind
from tracetune.traces.codes import InstructionKind as Kind

_STALLED_FROM = 0.3  # of the loop's samples
_FLOAT_DIVISION_CYCLES = 4  # for each, when several overlap

FOR_A_FIXED_INTEGER_DIVISOR = (
    Remedy(sentence="Make the divisor a constant, or a power of two that a mask or a shift can replace."),
    Remedy(sentence="Multiply by an inverse that is computed once for the divisor, as libdivide does."),
)
FOR_ANY_INTEGER_DIVISOR = Remedy(sentence="Divide less often, and use unsigned 32-bit numbers where they suffice.")
RECIPROCAL = Remedy(
    sentence="Lets the compiler divide once, and multiply by the reciprocal.",
    flags=("-freciprocal-math",),
    changes_results=True,
)
FEWER_FLOAT_DIVISIONS = Remedy(
    sentence="Bring the terms onto one denominator, or keep the reciprocals that are used again.",
    changes_results=True,
)


def division(suspect: Suspect) -> Diagnosis | None:
    divisions = suspect.of_kind(Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE)
    if not divisions:
        return None
    stall_share = suspect.stall_share(divisions)
    # Results that arrive at the divider's pace also hold up the instructions that use them, which then get samples.
    divider_cycles = _FLOAT_DIVISION_CYCLES * len(divisions)
    other_cycles = max(len(suspect.body) / 4, suspect.memory_cycles, suspect.loop.chain.cycles)
    is_predicted = suspect.loop.is_innermost and not suspect.of_kind(Kind.CALL) and divider_cycles >= 1.3 * other_cycles
    is_predicted = is_predicted and _share_waiting_for_memory(suspect) < _STALLED_FROM
    if stall_share < _STALLED_FROM and not (is_predicted and suspect.is_long and suspect.inner_branches == 0):
        return None
    if suspect.stall_share(suspect.of_kind(Kind.SQUARE_ROOT)) > stall_share:
        return None

    worst = max(divisions, key=lambda instruction: suspect.stall_share([instruction]))
    is_fixed = bool(suspect.trace.instructions.has_fixed_divisor[worst.id])
    share = max(stall_share, 0.6) if is_predicted else stall_share
    explanation = f"It has {counted(len(divisions), 'division')} among {len(suspect.body)} instructions"
    if stall_share >= _STALLED_FROM:
        explanation += f", and {stall_share:.0%} of its samples wait for one, mostly for `{worst.text}`."
    else:
        explanation += f". The divider needs longer for `{worst.text}` than the other units need for the rest."
    if is_fixed:
        explanation += " That divisor is the same in every iteration."
        saving = Saving(0.2 * share, 0.75 * share, min(share + 0.3, 0.95))
    else:
        saving = Saving(0.0, 0.6 * share, min(share + 0.2, 0.9))
    remedies: tuple[Remedy, ...]
    if worst.kind == Kind.INTEGER_DIVIDE:
        remedies = FOR_A_FIXED_INTEGER_DIVISOR if is_fixed else (FOR_ANY_INTEGER_DIVISOR,)
    else:
        remedies = _float_remedies(suspect, is_fixed, len(divisions))
    return Diagnosis(
        kind="division",
        claim="waits for its divisions",
        explanation=explanation,
        saving=saving,
        remedies=remedies,
        evidence={"divisions": len(divisions), "stall_share": stall_share, "fixed_divisor": is_fixed},
    )


def _share_waiting_for_memory(suspect: Suspect) -> float:
    """An access that is known to stay in the cache gets samples only because its address or its value comes late."""
    cache_bytes = suspect.machine.second_cache_bytes
    return sum(stream.stall_share for stream in suspect.moving_streams if not 0 < stream.span <= cache_bytes)


def _float_remedies(suspect: Suspect, is_fixed: bool, count: int) -> tuple[Remedy, ...]:
    remedies = []
    if is_fixed:
        remedies.append(RECIPROCAL)
    if has_vector_shape(suspect) and suspect.loop.vector_bits < suspect.machine.useful_vector_bits:
        wider = (*flags.vectorising(suspect), *flags.native(suspect))
        sentence = "Divides several numbers with one instruction."
        if suspect.loop.chain.kind == ChainKind.FLOAT_REDUCTION:
            remedies.append(Remedy(sentence=sentence, flags=(*wider, "-ffast-math"), changes_results=True))
        else:
            remedies.append(Remedy(sentence=sentence, flags=wider))
    if is_fixed:
        by_hand = Remedy(sentence="Compute the reciprocal before the loop, and multiply by it.", changes_results=True)
        return (*remedies, by_hand)
    if count > 1:
        remedies.append(RECIPROCAL)
    return (*remedies, FEWER_FLOAT_DIVISIONS)
