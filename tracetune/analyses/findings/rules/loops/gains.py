"""Turns a saving in some code into seconds of the run."""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.findings.rules.loops.diagnosis import Saving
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
