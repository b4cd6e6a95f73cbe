"""Code that runs while others wait for its lock, or for its signal."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.contents import clocks
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.late_code import LateCode, late_code
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.waits.patterns import WAITING_ACTIVITIES, Pattern, patterns_with
from tracetune.analyses.waits.patterns.definition import Blame
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity

PATTERNS = [pattern for pattern in patterns_with(Blame.MEANWHILE) if pattern.definition.advice]
_WORKS_FROM = 0.1  # of the busiest thread's useful time; one with less only serves the others


def _find(study: Study) -> Iterator[Finding]:
    for pattern in PATTERNS:
        if not pattern.definition.occurs_in(study.trace):
            continue
        for path in study.candidates(study.by_path(pattern.key)):
            waiting = study.by_location(study.by_slot(pattern.key), study.mask_of(path)) * _does_work(study)
            late = late_code(study, study.mask_of(path))
            if not waiting.any() or (late is None and pattern is Pattern.CONDITION_WAIT):
                continue
            finding = _finding(study, pattern, path, waiting, late)
            if late and (finding.gain_s or 0) >= study.least_gain:
                study.explained[late.path] = True
            yield finding


def _does_work(study: Study) -> Array:
    useful = study.useful_time_by_location(np.ones(len(study.trace.paths), bool))
    does_work: Array = useful >= _WORKS_FROM * useful.max()
    return does_work


def _finding(study: Study, pattern: Pattern, path: int, waiting: Array, late: LateCode | None) -> Finding:
    """`waiting` has the seconds of each location."""
    change = study.what_if.unblocked(study.mask_of(path), WAITING_ACTIVITIES)
    saved_share = 1.0
    title = f"{pattern.label} at {study.name(path)} holds up the run."
    if late and pattern is Pattern.CONDITION_WAIT:
        # What the threads wait for must still be done, but they could share it.
        saved_share = late.share * (1 - 1 / (1 + np.count_nonzero(waiting)))
        change = study.what_if.shortened(study.mask_of(late.path), (Activity.USEFUL,), by=saved_share)
        title = f"{study.name(late.path)} keeps other threads waiting for a condition."
    elif late:
        title = f"{study.name(late.path)} holds a lock that others wait for."
    explanation = f"{pattern.about} That takes {show_seconds(waiting.sum())} in all, at {study.name(path)}."
    if late:
        explanation += f" {late.sentence(study)}"

    gain = max(study.what_if.gain(change), 0.0)
    # A replay takes an unrecorded wait, such as one in pthread_barrier_wait, for work that would stay.
    most = saved_share * float(waiting.max())
    is_uncertain = Activity.THREADS in pattern.group.activities and bool(clocks.why_no_blocked_time(study.trace))
    is_uncertain &= most > gain + study.least_gain
    if is_uncertain:
        explanation += " The threads may have other waits that this trace does not show, so the gain is rough."
    return Finding(
        trace=study.trace,
        kind=pattern.key,
        title=title,
        path=late.path if late else path,
        gain_s=most if is_uncertain else gain,
        gain_range_s=(gain, most) if is_uncertain else None,
        explanation=explanation,
        advice=pattern.definition.advice,
        evidence={
            "pattern": pattern.key,
            "waiting_s": float(waiting.sum()),
            "late_share": late.share if late else None,
        },
        selection=study.selection(pattern.key, path),
        change=None if is_uncertain else change,
    )


RULE = Rule(applies_to=is_inefficient, find=_find)
