"""Asks of each hot loop what holds it back, and makes a finding of the answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from tracetune.analyses.code.loops import HotLoop, hot_loops
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.loops import unoptimised
from tracetune.analyses.findings.rules.loops.chains import dependency_chain
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis
from tracetune.analyses.findings.rules.loops.division import division
from tracetune.analyses.findings.rules.loops.gains import finding_of
from tracetune.analyses.findings.rules.loops.machine import machine_of
from tracetune.analyses.findings.rules.loops.memory import random_access, strided_access
from tracetune.analyses.findings.rules.loops.merging import merged
from tracetune.analyses.findings.rules.loops.outside_loops import outside_loops
from tracetune.analyses.findings.rules.loops.suspect import Suspect
from tracetune.analyses.findings.rules.loops.vectorising import kept_scalar_by_errno, not_vectorised
from tracetune.analyses.findings.rules.rule import Rule, has_samples
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.basics.arrays import Array, pick
from tracetune.basics.names import shortened

Cause = Callable[[Suspect], Diagnosis | None]

# A loop gets the first cause that fits. Each hides those after it: vectors do not help a loop that waits for memory.
CAUSES: tuple[Cause, ...] = (
    random_access,
    kept_scalar_by_errno,
    division,
    strided_access,
    dependency_chain,
    not_vectorised,
)
# The others describe code that the optimiser would change altogether.
CAUSES_IN_UNOPTIMISED_CODE: tuple[Cause, ...] = (random_access, strided_access)

_LEAST_SHARE = 0.02  # of the time on the processor
_LEAST_GAIN = 0.03  # of the runtime
_FEWEST_SAMPLES = 12


def _find(study: Study) -> Iterator[Finding]:
    unexplained = ~study.explained_samples[study.sample_ids] & ~study.trace.samples.in_kernel[study.sample_ids]
    time = study.sampled.take(np.flatnonzero(unexplained))
    findings = list(outside_loops(study, time))
    loops = hot_loops(time, _LEAST_SHARE)
    has_stalls = False
    for loop in loops:
        suspect = _suspect(study, loop, loops)
        diagnosis = _diagnosis(suspect) if suspect else None
        if suspect and diagnosis:
            has_stalls |= suspect.is_unoptimised
            findings.append(_finding(study, suspect, diagnosis))
    # These gains are estimates. One that is too small to measure should not hide where the time goes.
    yield from (finding for finding in merged(findings) if (finding.gain_share or 0) >= _LEAST_GAIN)
    finding = unoptimised.unoptimised(study, loops, unoptimised.unoptimised_samples(study) & unexplained, has_stalls)
    if finding:
        yield finding


def _suspect(study: Study, loop: HotLoop, loops: list[HotLoop]) -> Suspect | None:
    """None for a loop that the user did not build, or that has too few samples to judge."""
    seconds = loop.time + sum(seconds for _, seconds in loop.callees)
    if loop.compiled_in.is_system or seconds < _LEAST_SHARE * study.sampled.total:
        return None
    if seconds / study.sampled.total * len(study.sample_ids) < _FEWEST_SAMPLES:
        return None
    parent = next((other for other in loops if other.id == loop.parent), None)
    if parent:
        seconds_around = parent.time
    else:
        function = pick(study.trace.instructions.function, study.sampled.samples.instruction)
        outside_loops = (function == loop.compiled_in.id) & (study.sampled.samples.loop < 0)
        seconds_around = float(study.sampled.seconds[outside_loops].sum())
    enclosing_line = parent.first_line if parent and parent.function == loop.function else 0
    return Suspect(study.trace, loop, machine_of(study.trace), seconds_around, enclosing_line)


def _diagnosis(suspect: Suspect) -> Diagnosis | None:
    for cause in CAUSES_IN_UNOPTIMISED_CODE if suspect.is_unoptimised else CAUSES:
        diagnosis = cause(suspect)
        if diagnosis and not diagnosis.includes_calls and suspect.loop.samples < _FEWEST_SAMPLES:
            continue
        if diagnosis and suspect.is_unoptimised:
            # It counts for what is left once the code is optimised, but may be all that the loop has to gain.
            left = diagnosis.saving.times(1 - unoptimised.SAVING.expected)
            return replace(diagnosis, saving=left._replace(most=diagnosis.saving.most))
        if diagnosis:
            return diagnosis
    return None


def _finding(study: Study, suspect: Suspect, diagnosis: Diagnosis) -> Finding:
    loop = suspect.loop
    frame = loop.own_frame
    function = shortened(frame.function if frame else loop.function)
    place = f"at {PurePath(frame.file).name}:{frame.line} " if frame else ""
    if suspect.iteration_seconds is not None:
        pace = (
            f" An iteration takes {show_seconds(suspect.iteration_seconds)}, or roughly {suspect.measured_cycles:.0f}"
            f" cycles; with its data in the cache, its code predicts {suspect.cached_cycles:.0f}."
        )
        diagnosis = replace(diagnosis, explanation=diagnosis.explanation + pace)
    return finding_of(
        study,
        diagnosis,
        subject=f"The loop {place}in {function}",
        frame=frame,
        seconds_by_path=_seconds_by_path(study, loop, diagnosis.includes_calls),
        evidence={
            "samples": loop.samples,
            "first_line": loop.first_line or None,
            "last_line": loop.last_line or None,
            "trip_count": suspect.trip_count,
            "iteration_s": suspect.iteration_seconds,
            "cycles_predicted": loop.cycles_predicted,
        },
    )


def _seconds_by_path(study: Study, loop: HotLoop, includes_calls: bool) -> Array:
    seconds = np.zeros(len(study.trace.paths))
    for path, path_seconds in loop.paths:
        seconds[path] = path_seconds
    if includes_calls:
        for path, _ in loop.callees:
            subtree = slice(path, study.trace.paths.subtree_end[path])
            seconds[subtree] = study.sampled.seconds_by_path[subtree]
    return seconds


RULE = Rule(applies_to=has_samples, find=_find)
