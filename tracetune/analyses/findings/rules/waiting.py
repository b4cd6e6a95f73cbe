"""Waiting at one call site. Each wait pattern that has advice is a kind of finding."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.late_code import late_code
from tracetune.analyses.findings.rules import holding
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient_with_known_waits
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.waits.patterns import WAITING_ACTIVITIES, Pattern
from tracetune.analyses.waits.patterns.late_sender import WRONG_ORDER

_PATTERNS = [pattern for pattern in Pattern if pattern.definition.advice and pattern not in holding.PATTERNS]
_WRONG_ORDER_ADVICE = "Receive the messages as they come: post them all with MPI_Irecv, and use MPI_Waitany."


def _find(study: Study) -> Iterator[Finding]:
    waiting_time = np.array([study.by_path(pattern.key) for pattern in _PATTERNS])  # [pattern, path]
    for path in study.candidates(waiting_time.sum(axis=0)):
        longest = int(waiting_time[:, path].argmax())
        yield _finding(study, path, _PATTERNS[longest], float(waiting_time[longest, path]))


def _finding(study: Study, path: int, pattern: Pattern, waiting_time: float) -> Finding:
    share = waiting_time / study.threads.sum() / study.runtime
    explanation = f"{pattern.about} That takes {show_seconds(waiting_time)} in all, {share:.0%} of the time."
    advice = pattern.definition.advice
    if pattern is Pattern.LATE_SENDER:
        wrong_order_time = float(study.by_path(WRONG_ORDER.key)[path])
        if wrong_order_time > waiting_time / 2:
            explanation += f" For {show_seconds(wrong_order_time)} of that, an earlier message lay ready."
            advice = _WRONG_ORDER_ADVICE
    if late := late_code(study, study.mask_of(path)):
        explanation += f" {late.sentence(study)}"

    change = study.what_if.unblocked(study.mask_of(path), WAITING_ACTIVITIES)
    return Finding(
        trace=study.trace,
        kind=pattern.key,
        title=f"{pattern.label} at {study.name(path)} holds up the run.",
        path=path,
        gain_s=study.what_if.gain(change),
        explanation=explanation,
        advice=advice,
        evidence={
            "pattern": pattern.key,
            "waiting_s": waiting_time,
            "serialisation_efficiency": study.factors.get("serialisation_efficiency"),
        },
        selection=study.selection(pattern.key, path),
        change=change,
        is_symptom=True,
    )


RULE = Rule(applies_to=is_inefficient_with_known_waits, find=_find)
