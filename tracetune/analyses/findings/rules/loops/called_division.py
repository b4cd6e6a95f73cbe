"""A division outside any loop, in a function that is called very often."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from tracetune.analyses.code.machine_code import frames_of, own_frame
from tracetune.analyses.code.samples import SampledTime
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.loops import division, unoptimised
from tracetune.analyses.findings.rules.loops.diagnosis import Saving
from tracetune.analyses.findings.rules.loops.gains import gain_of
from tracetune.analyses.findings.study import Study
from tracetune.traces.codes import InstructionKind as Kind

_LEAST_SHARE = 0.05  # of the time on the processor
_FEWEST_SAMPLES = 12
_SAVING = Saving(0.0, 0.7, 2.0)  # of the waiting; the instructions that use the quotient wait for it too


def called_divisions(study: Study, time: SampledTime) -> Iterator[Finding]:
    trace = study.trace
    instructions = trace.instructions
    is_eligible = ~trace.functions.is_system & ~np.isin(trace.functions.optimisation, unoptimised.LEVELS)
    # With an operand in memory, the wait may be for that.
    is_division = np.isin(instructions.kind, [Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE]) & ~instructions.loads
    divisions = np.flatnonzero(is_division & (instructions.loop < 0) & is_eligible[instructions.function])
    for function in np.unique(instructions.function[divisions]).tolist():
        # A sample has the address of the instruction after the one that it waited for.
        following = divisions[instructions.function[divisions] == function] + 1
        waiting = time.take(np.flatnonzero(np.isin(time.samples.instruction, following)))
        if len(waiting.samples) >= _FEWEST_SAMPLES and waiting.seconds.sum() >= _LEAST_SHARE * time.total:
            yield _finding(study, waiting, function)


def _finding(study: Study, waiting: SampledTime, function: int) -> Finding:
    trace = study.trace
    worst = int(waiting.by_instruction().argmax()) - 1
    frame = own_frame(frames_of(trace, int(trace.instructions.line[worst])))
    place = f" at {PurePath(frame.file).name}:{frame.line}" if frame else ""
    share = float(waiting.seconds.sum() / waiting.total)
    gain = gain_of(study, waiting.summed(waiting.samples.path, len(trace.paths)), _SAVING)
    if trace.instructions.kind[worst] == Kind.INTEGER_DIVIDE:
        remedies = (*division.FOR_A_FIXED_INTEGER_DIVISOR, division.FOR_ANY_INTEGER_DIVISOR)
    else:
        remedies = (division.RECIPROCAL, division.FEWER_FLOAT_DIVISIONS)
    return Finding(
        trace=trace,
        kind="division",
        title=f"{trace.functions.name[function].partition('(')[0]} waits for its division{place}.",
        path=gain.path,
        gain_s=gain.expected,
        gain_range_s=gain.range,
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        explanation=(
            f"{share:.0%} of the time on the processor waits for `{trace.instructions.text[worst]}` or one like it."
            " It is in no loop of this function, so the trace cannot show whether the divisor changes between calls."
        ),
        advice="See whether the callers keep dividing by the same number.",
        remedies=remedies,
        evidence={"stall_share": share, "samples": len(waiting.samples)},
        selection=study.selection("time", gain.path),
    )
