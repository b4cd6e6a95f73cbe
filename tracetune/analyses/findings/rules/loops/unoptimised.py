"""Code that was built without optimisation. One finding covers all of it, and points at its hottest loop."""

from pathlib import PurePath

import numpy as np

from tracetune.analyses.code.loops import HotLoop
from tracetune.analyses.code.machine_code import Frame, compiled_function, frames_of, own_frame
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops.diagnosis import Saving
from tracetune.analyses.findings.rules.loops.gains import gain_of
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array, pick
from tracetune.traces.codes import Optimisation

LEVELS = (Optimisation.OFF, Optimisation.SEEMS_OFF)
# Optimisation usually makes such code two to five times as fast. A loop that waits for memory may gain nothing.
SAVING = Saving(0.0, 0.65, 0.98)
_LEAST_WITHOUT_STALLS = 0.2


def unoptimised_samples(study: Study) -> Array:
    """A mask of the study's samples."""
    trace = study.trace
    functions = trace.functions
    is_unoptimised = np.isin(functions.optimisation, LEVELS) & ~functions.is_system
    function = pick(trace.instructions.function, study.sampled.samples.instruction)
    mask: Array = np.isin(function, np.flatnonzero(is_unoptimised))
    return mask


def unoptimised(study: Study, loops: list[HotLoop], samples: Array, has_stalls: bool) -> Finding | None:
    """`has_stalls` says whether some of that code has another cause, which optimisation does not remove."""
    time = study.sampled.take(np.flatnonzero(samples))
    if not time.seconds.any():
        return None
    trace = study.trace
    by_function = time.summed(trace.instructions.function[time.samples.instruction], len(trace.functions))
    hottest = compiled_function(trace, int(by_function.argmax()))
    frame = _hottest_loop(loops, float(time.seconds.sum())) or own_frame(
        frames_of(trace, int(trace.instructions.line[time.by_instruction().argmax()]))
    )
    share = float(time.seconds.sum() / study.sampled.total)

    if hottest.optimisation == Optimisation.SEEMS_OFF:
        proof = "Its machine code keeps every variable on the stack, as compilers do only without optimisation."
    else:
        proof = f"Its debug information gives the compiler as “{hottest.producer}”."
    where = PurePath(frame.file).name if frame else PurePath(hottest.module).name
    saving = SAVING if has_stalls else SAVING._replace(least=_LEAST_WITHOUT_STALLS)
    gain = gain_of(study, time.summed(time.samples.path, len(trace.paths)), saving)
    remedies = (
        Remedy(sentence="Turns on the usual optimisations. -g can stay.", flags=("-O2",)),
        Remedy(sentence="Also vectorises more loops.", flags=("-O3",)),
    )
    return Finding(
        trace=trace,
        kind="unoptimised",
        title=f"{where} was built without optimisation.",
        path=gain.path,
        gain_s=gain.expected,
        gain_range_s=gain.range,
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        explanation=f"{share:.0%} of the time on the processor is in unoptimised functions. {proof}",
        advice="Optimise the build before you look for other causes: many of them change or vanish.",
        remedies=remedies,
        evidence={"share": share, "producer": hottest.producer, "functions": int(np.count_nonzero(by_function))},
        selection=study.selection("time", gain.path),
    )


def _hottest_loop(loops: list[HotLoop], seconds: float) -> Frame | None:
    """The innermost loop of the user's that has much of the time. Unoptimised C++ spends that in the loop's calls."""
    own = [
        loop
        for loop in loops
        if loop.compiled_in.optimisation in LEVELS and loop.own_frame and not loop.own_frame.is_in_system_header
    ]

    def inclusive(loop: HotLoop) -> float:
        return loop.time_with_nested + (loop.time_in_calls or 0.0)

    if not own:
        return None
    most = max(map(inclusive, own))
    if most < 0.1 * seconds:
        return None
    # An outer loop has the time of the inner ones too, and a few samples more or less.
    large = [loop for loop in own if inclusive(loop) >= 0.5 * most]
    return max(large, key=lambda loop: (loop.time, loop.depth)).own_frame
