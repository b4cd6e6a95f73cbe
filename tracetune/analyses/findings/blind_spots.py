"""What a trace could not show about a run, and how to record one that does."""

from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.contents.clocks import why_no_blocked_time
from tracetune.analyses.devices.streams import has_devices
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array, pick, sums
from tracetune.basics.units import counted

_NOTABLE_FROM = 0.2  # of the sampled time
_HIDING_FROM = 0.5


class BlindSpot(NamedTuple):
    key: str
    sentence: str
    advice: str
    hides_computation: bool  # whether it keeps the rules about computation from most of the time


def blind_spots(study: Study) -> list[BlindSpot]:
    return [*_of_computation(study), *_of_blocking(study), *_of_accelerators(study)]


def _of_computation(study: Study) -> list[BlindSpot]:
    if study.is_too_short:
        sentence = f"With {counted(len(study.sample_ids), 'sample')}, too little is known of the code to examine it."
        advice = "Record a longer run, or choose a longer part of it."
        return [BlindSpot("too_few_samples", sentence, advice, hides_computation=True)]
    if len(study.trace.samples) == 0:
        sentence = "The trace has no samples of the machine code, so its loops were not examined."
        ipc = study.factors.get("ipc")
        if ipc is not None:
            sentence += f" Its counters give {ipc:.2f} instructions a cycle."
        advice = "To have them examined, build with -g, without instrumentation, and use `tracetune record`."
        return [BlindSpot("loops", sentence, advice, hides_computation=True)]
    return _of_sampled_code(study)


def _of_sampled_code(study: Study) -> list[BlindSpot]:
    trace = study.trace
    samples = study.sampled.samples
    shares = study.sampled.seconds / (study.sampled.seconds.sum() or 1.0)
    function = pick(trace.instructions.function, samples.instruction)
    is_decoded = function >= 0
    is_system = np.isin(function, np.flatnonzero(trace.functions.is_system))
    module = trace.samples.module[study.sample_ids]
    # A module is the system's if its hot functions are.
    is_system |= ~is_decoded & np.isin(module, module[is_system])
    lacks_lines = (samples.line < 0) & ~is_system
    is_interpreted = (module < 0) & (samples.line >= 0)
    is_scattered = ~is_decoded & ~is_system & ~lacks_lines & ~is_interpreted
    is_hidden = bool(shares[is_system | lacks_lines | is_scattered | is_interpreted].sum() >= _HIDING_FROM)

    spots = []
    if shares[is_interpreted].sum() >= _NOTABLE_FROM:
        sentence = f"{shares[is_interpreted].sum():.0%} is in Python's interpreter, which has no loops to examine."
        advice = "Do the hottest lines' work on whole arrays with NumPy, or compile them with Numba or Cython."
        spots.append(BlindSpot("interpreted", sentence, advice, is_hidden))
    if shares[is_system].sum() >= _NOTABLE_FROM:
        where = _largest_module(study, module, shares * is_system)
        sentence = f"{shares[is_system].sum():.0%} is in code of the system, mainly {where}, which was not examined."
        advice = "Call that code less, or build it yourself with -g."
        spots.append(BlindSpot("system_code", sentence, advice, is_hidden))
    if shares[lacks_lines].sum() >= _NOTABLE_FROM:
        where = _largest_module(study, module, shares * lacks_lines)
        sentence = f"{shares[lacks_lines].sum():.0%} is in code without source lines, mainly {where}."
        spots.append(BlindSpot("lines", sentence, "Build it with -g, and record again.", is_hidden))
    if shares[is_scattered].sum() >= _NOTABLE_FROM:
        sentence = f"{shares[is_scattered].sum():.0%} is in functions whose machine code was not examined."
        advice = "`tracetune tune` can still try a profile-guided build, which suits scattered time."
        spots.append(BlindSpot("cold_functions", sentence, advice, is_hidden))
    return spots


def _largest_module(study: Study, module: Array, shares: Array) -> str:
    largest = int(sums(module + 1, shares, 1).argmax()) - 1
    return PurePath(study.trace.modules.path[largest]).name if largest >= 0 else "code that has no file"


def _of_blocking(study: Study) -> list[BlindSpot]:
    """Without MPI or OpenMP, threads wait in calls that a trace may not tell from work."""
    trace = study.trace
    if not why_no_blocked_time(trace) or has_mpi(trace) or len(trace.teams) > 0:
        return []
    sentence = "It does not say when a thread was off its core, so sleeping may count as useful time."
    advice = "Recordings by `tracetune record` tell sleep from work."
    return [BlindSpot("blocking", sentence, advice, hides_computation=False)]


def _of_accelerators(study: Study) -> list[BlindSpot]:
    share = 1 - study.factors.get("device_offload_efficiency", 1.0)
    if has_devices(study.trace) or share < _NOTABLE_FROM:
        return []
    sentence = (
        f"{share:.0%} of the time is in calls to an accelerator, but the trace does not show whether that is busy."
    )
    return [BlindSpot("device", sentence, "Record the device's kernels and copies too.", hides_computation=True)]
