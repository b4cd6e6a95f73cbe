"""How a saving on some call paths shortens the run."""

import numpy as np
import pytest

from tests.support.sketch import call, sketch
from tracetune.analyses.findings.study import Study
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.selection.selection import Scope


def gain_of_halving(trace, name):
    study = Study(trace, Scope(), efficiency(trace, Scope()))
    paths = np.array([trace.path_name(path) == name for path in range(len(trace.paths))])
    return study.gain_if_saved(paths, 0.5)


def test_a_serial_run_gains_what_it_saves():
    assert gain_of_halving(sketch(call(0, 40, "setup") + call(40, 100, "solve")), "solve") == pytest.approx(30)


def test_a_rank_that_nobody_waits_for_gains_nothing():
    ocean = call(0, 100, "ocean") + call(100, 100, "MPI_Barrier", "Barrier")
    air = call(0, 60, "air") + call(60, 100, "MPI_Barrier", "Barrier")
    trace = sketch(ocean, air)
    assert gain_of_halving(trace, "air") == 0
    assert gain_of_halving(trace, "ocean") == 40


def test_without_dependencies_a_saving_is_divided_among_those_who_work_meanwhile():
    trace = sketch(call(0, 40, "setup") + call(40, 100, "solve"), call(40, 100, "solve"))
    assert gain_of_halving(trace, "setup") == pytest.approx(20)
    assert gain_of_halving(trace, "solve") == pytest.approx(30)
