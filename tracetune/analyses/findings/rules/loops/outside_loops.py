"""A slow instruction outside any loop, in a function that is called very often: a division, or a load that misses."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from tracetune.analyses.code.machine_code import frames_of, own_frame
from tracetune.analyses.code.samples import SampledTime
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops import division, memory, unoptimised
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.rules.loops.gains import finding_of
from tracetune.analyses.findings.rules.loops.machine import machine_of
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array
from tracetune.basics.names import shortened
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import InstructionKind as Kind
from tracetune.traces.trace import Trace

_LEAST_SHARE = 0.02  # of the time on the processor
_FEWEST_SAMPLES = 12


def outside_loops(study: Study, time: SampledTime) -> Iterator[Finding]:
    trace = study.trace
    instructions = trace.instructions
    is_eligible = ~trace.functions.is_system & ~np.isin(trace.functions.optimisation, unoptimised.LEVELS)
    is_outside = (instructions.loop < 0) & is_eligible[instructions.function]
    for is_slow, diagnose in ((_missing_loads(trace), _random_access), (_divisions(trace), _division)):
        slow = np.flatnonzero(is_slow & is_outside)
        for function in np.unique(instructions.function[slow]).tolist():
            # A sample has the address of the instruction after the one that it waited for.
            following = slow[instructions.function[slow] == function] + 1
            waiting = time.take(np.flatnonzero(np.isin(time.samples.instruction, following)))
            if len(waiting.samples) >= _FEWEST_SAMPLES and waiting.seconds.sum() >= _LEAST_SHARE * time.total:
                worst = int(waiting.by_instruction().argmax()) - 1
                yield _finding(study, waiting, worst, diagnose(trace, worst))


def _missing_loads(trace: Trace) -> Array:
    accesses = trace.accesses
    leaves_cache = accesses.span >= memory.CACHE_FACTOR * machine_of(trace).second_cache_bytes
    missing = accesses.instruction[leaves_cache & (accesses.order < memory.ORDERED_FROM)]
    return np.isin(np.arange(len(trace.instructions)), missing)


def _divisions(trace: Trace) -> Array:
    """With an operand in memory, the wait may be for that."""
    is_division: Array = np.isin(trace.instructions.kind, [Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE])
    return is_division & ~trace.instructions.loads


def _random_access(trace: Trace, load: int) -> Diagnosis:
    span = int(trace.accesses.span[trace.accesses.instruction == load].max())
    remedies, saving = memory.against_random_access(span, is_chasing=False)
    return Diagnosis(
        kind="random_access",
        claim=memory.RANDOM_CLAIM,
        explanation=f"The addresses of `{trace.instructions.text[load]}` range over about {show(span, Unit.BYTES)}.",
        saving=saving,
        remedies=remedies,
        evidence={"span_bytes": span},
    )


def _division(trace: Trace, instruction: int) -> Diagnosis:
    remedies: tuple[Remedy, ...]
    if trace.instructions.kind[instruction] == Kind.INTEGER_DIVIDE:
        remedies = (*division.FOR_A_FIXED_INTEGER_DIVISOR, division.FOR_ANY_INTEGER_DIVISOR)
    else:
        remedies = (division.RECIPROCAL, division.FEWER_FLOAT_DIVISIONS)
    return Diagnosis(
        kind="division",
        claim="waits for a division",
        explanation=(
            f"`{trace.instructions.text[instruction]}` is in no loop of this function, so the trace cannot show whether"
            " the divisor changes between calls."
        ),
        saving=Saving(0.0, 0.7, 2.0),  # the instructions that use the quotient wait for it too
        remedies=remedies,
    )


def _finding(study: Study, waiting: SampledTime, instruction: int, diagnosis: Diagnosis) -> Finding:
    trace = study.trace
    frame = own_frame(frames_of(trace, int(trace.instructions.line[instruction])))
    function = frame.function if frame else trace.functions.name[trace.instructions.function[instruction]]
    place = f", at {PurePath(frame.file).name}:{frame.line}," if frame else ""
    return finding_of(
        study,
        diagnosis,
        subject=f"{shortened(function)}{place}",
        frame=frame,
        seconds_by_path=waiting.summed(waiting.samples.path, len(trace.paths)),
        evidence={"samples": len(waiting.samples)},
    )
