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
_STALLED_IF_PREDICTED_FROM = 0.12
_FLOAT_DIVISION_CYCLES = 4  # for each, when several overlap


def division(suspect: Suspect) -> Diagnosis | None:
    divisions = suspect.of_kind(Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE)
    if not divisions:
        return None
    stall_share = suspect.stall_share(divisions)
    # Results that arrive at the divider's pace also hold up the instructions that use them, which then get samples.
    divider_cycles = _FLOAT_DIVISION_CYCLES * len(divisions)
    other_cycles = max(len(suspect.body) / 4, suspect.memory_cycles)
    is_predicted = suspect.loop.is_innermost and not suspect.of_kind(Kind.CALL) and divider_cycles >= 1.3 * other_cycles
    if stall_share < (_STALLED_IF_PREDICTED_FROM if is_predicted else _STALLED_FROM):
        return None
    if suspect.stall_share(suspect.of_kind(Kind.SQUARE_ROOT)) > stall_share:
        return None

    worst = max(divisions, key=lambda instruction: suspect.stall_share([instruction]))
    is_fixed = bool(suspect.trace.instructions.has_fixed_divisor[worst.id])
    share = max(stall_share, 0.6) if is_predicted else stall_share
    explanation = (
        f"It has {counted(len(divisions), 'division')} among {len(suspect.body)} instructions, and {stall_share:.0%} of"
        f" its samples wait for one, mostly for `{worst.text}`."
    )
    if is_fixed:
        explanation += " That divisor is the same in every iteration."
        saving = Saving(0.2 * share, 0.75 * share, min(share + 0.3, 0.95))
    else:
        saving = Saving(0.0, 0.6 * share, min(share + 0.2, 0.9))
    if worst.kind == Kind.INTEGER_DIVIDE:
        remedies = _integer_remedies(is_fixed)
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


def _integer_remedies(is_fixed: bool) -> tuple[Remedy, ...]:
    narrower = Remedy(sentence="Divide less often, and use unsigned 32-bit numbers where they are large enough.")
    if not is_fixed:
        return (narrower,)
    return (
        Remedy(sentence="Make the divisor a constant, or a power of two that a mask or a shift can replace."),
        Remedy(sentence="Multiply by an inverse that is computed before the loop, as libdivide does."),
    )


def _float_remedies(suspect: Suspect, is_fixed: bool, count: int) -> tuple[Remedy, ...]:
    remedies = []
    reciprocal = Remedy(
        sentence="Lets the compiler divide once, and multiply by the reciprocal.",
        flags=("-freciprocal-math",),
        changes_results=True,
    )
    if is_fixed:
        remedies.append(reciprocal)
    if has_vector_shape(suspect) and suspect.loop.vector_bits < suspect.machine.useful_vector_bits:
        wider = (*flags.vectorising(suspect), *flags.native(suspect))
        sentence = "Divides several numbers with one instruction."
        if suspect.loop.chain.kind == ChainKind.FLOAT_REDUCTION:
            remedies.append(Remedy(sentence=sentence, flags=(*wider, "-ffast-math"), changes_results=True))
        else:
            remedies.append(Remedy(sentence=sentence, flags=wider))
    if not is_fixed and count > 1:
        remedies.append(reciprocal)
    if is_fixed:
        sentence = "Compute the reciprocal before the loop, and multiply by it."
    else:
        sentence = "Bring the terms onto one denominator, or keep the reciprocals that are used again."
    return (*remedies, Remedy(sentence=sentence, changes_results=True))
