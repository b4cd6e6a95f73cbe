"""Turns a saving in some code into seconds of the run, and a diagnosis into a finding."""

from typing import Any, NamedTuple

import numpy as np

from tracetune.analyses.code.machine_code import Frame
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array


class Gain(NamedTuple):
    path: int  # the call path that has most of the code's time
    expected: float
    range: tuple[float, float]


def gain_of(study: Study, seconds_by_path: Array, saving: Saving) -> Gain:
    """`seconds_by_path` is the code's part of each call path's time on the processor."""
    paths = seconds_by_path > 0
    part = min(float(seconds_by_path.sum() / study.sampled.seconds_by_path[paths].sum()), 1.0)
    least, expected, most = (study.gain_if_saved(paths, part * share) if share else 0.0 for share in saving)
    return Gain(int(np.argmax(seconds_by_path)), expected, (min(least, expected), max(most, expected)))


def finding_of(
    study: Study,
    diagnosis: Diagnosis,
    *,
    subject: str,
    frame: Frame | None,
    seconds_by_path: Array,
    evidence: dict[str, Any],
) -> Finding:
    gain = gain_of(study, seconds_by_path, diagnosis.saving)
    share = float(seconds_by_path.sum() / study.sampled.total)
    advice = diagnosis.remedies[0].advice
    if frame is None:
        advice += " Build with -g to see the line."
    return Finding(
        trace=study.trace,
        kind=diagnosis.kind,
        title=f"{subject} {diagnosis.claim}.",
        path=gain.path,
        gain_s=gain.expected,
        gain_range_s=gain.range,
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        explanation=f"It takes {share:.0%} of the time on the processor. {diagnosis.explanation}",
        advice=advice,
        remedies=diagnosis.remedies,
        evidence={**diagnosis.evidence, "share": share, **evidence},
        selection=study.selection("time", gain.path),
    )
