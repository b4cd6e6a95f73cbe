"""The pixels of the timeline and the overview against the naive ones, on random runs and windows."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.naive import NAMES, Call, Naive
from tests.support.scopes import cases, seeded
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.boxes import box_at
from tracetune.analyses.timeline.frames import NOTHING, Highlight, Lane, frame
from tracetune.analyses.timeline.overview import activity_over_time
from tracetune.traces.codes import ROOT, Activity


@seeded(100)
@given(cases(), st.sampled_from([1, 2, 8, 32]), st.none() | st.sampled_from(NAMES))
def test_each_pixel_shows_what_dominates_it(case, width, lit_name):
    run, scope, _ = case
    trace = run.trace
    view = Window(*scope["window"])
    highlight = None
    if lit_name:
        lit_paths = np.array([trace.path_name(path) == lit_name for path in range(len(trace.paths))])
        highlight = Highlight(lit_paths, np.ones(len(trace.locations), bool))
    lanes = [Lane(location, depth) for location in scope["locations"] for depth in (0, 1, 3)]
    painted = frame(trace, lanes, view, width, highlight)

    edges = [view.start + column * view.length / width for column in range(width + 1)]
    for row, lane in enumerate(lanes):
        segments = [segment for segment in run.segments if segment.location == lane.location]
        for column in range(width):
            pixel = Window(edges[column], edges[column + 1])
            ticks = ticks_by_name(trace, segments, lane.depth, pixel)
            name_id = painted.name[row, column]
            if not ticks:
                assert name_id == NOTHING
                continue
            assert painted.lit[row, column] == (lit_name in ticks)
            if lit_name in ticks:
                assert trace.names[name_id] == lit_name
            else:
                assert ticks[trace.names[name_id]] == max(ticks.values())
            check_box(run, lane, pixel, name_id)


def ticks_by_name(trace, segments, depth, pixel):
    """The time in the pixel of each region at this depth of the stack. Depth 0 is the innermost region."""
    ticks = defaultdict(float)
    for segment in segments:
        overlap = min(segment.end, pixel.end) - max(segment.start, pixel.start)
        if overlap > 0 and len(segment.path) >= depth:
            name = segment.path[depth - 1] if segment.path else trace.path_name(ROOT)
            ticks[name] += overlap
    return ticks


def check_box(run, lane, pixel, name_id):
    """What lies under the mouse is a real call of the region that the pixel shows."""
    trace = run.trace
    box = box_at(trace, lane, pixel, name_id)
    assert trace.path_name(box.path) == trace.names[name_id]
    if box.path != ROOT:
        assert Call(lane.location, trace.path_names(box.path), box.call.start, box.call.end) in run.calls
        assert box.call.start < pixel.end and box.call.end > pixel.start


@seeded(40)
@given(cases(), st.sampled_from([1, 3, 50]))
def test_the_overview_has_the_share_of_mpi_in_each_pixel(case, width):
    run, _, _ = case
    trace = run.trace
    locations = range(len(trace.locations))
    pixels = itertools.pairwise(np.linspace(0, trace.duration, width + 1))
    expected = [Naive(run, start, end, locations).value("mpi_time", lambda *_: True) for start, end in pixels]
    shares = activity_over_time(trace, width)[Activity.MPI]
    seconds = shares * len(locations) * trace.duration / width
    assert seconds.tolist() == pytest.approx(expected, abs=1e-6)
