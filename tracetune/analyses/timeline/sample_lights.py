"""Lights the samples of the chosen line or loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.code.choice import chosen_samples
from tracetune.analyses.code.samples import all_samples
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Code, Window
from tracetune.analyses.timeline.frames import NOTHING, Frame, Lane
from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class _Stretches:
    """In the order of locations and times, without overlaps."""

    location: Array
    start: Array
    end: Array

    @property
    def nbytes(self) -> int:
        return self.location.nbytes + self.start.nbytes + self.end.nbytes


def with_samples_lit(trace: Trace, frame: Frame, lanes: Sequence[Lane], zoom: Window, code: Code) -> Frame:
    stretches = _stretches_of(trace, code)
    edges = np.linspace(zoom.start, zoom.end, frame.name.shape[1] + 1)
    shares = np.zeros(frame.name.shape)
    for index, lane in enumerate(lanes):
        on_lane = slice(*np.searchsorted(stretches.location, [lane.location, lane.location + 1]))
        start = stretches.start[on_lane]
        end = stretches.end[on_lane]
        if len(start):
            # The lit time before a moment grows within a stretch, and stays level between two.
            lit_before = np.repeat(offsets_of(end - start), 2)[1:-1]
            lit_at_edges = np.interp(edges, np.column_stack([start, end]).ravel(), lit_before)
            shares[index] = np.diff(lit_at_edges) / np.diff(edges)
    is_lit = (shares > 0) & (frame.name != NOTHING)
    return replace(frame, lit=is_lit, share=np.where(is_lit, shares, frame.share))


@recent
def _stretches_of(trace: Trace, code: Code) -> _Stretches:
    """A sample lights its segment, as far as halfway to the samples before and after it there."""
    samples = all_samples(trace)
    last_row = trace.row_offsets[samples.location + 1] - 1
    start = trace.rows.time[samples.row]
    end = trace.rows.time[np.minimum(samples.row + 1, last_row)]
    shares_row = np.flatnonzero(samples.row[1:] == samples.row[:-1])
    halfway = (samples.time[shares_row] + samples.time[shares_row + 1]) // 2
    end[shares_row] = halfway
    start[shares_row + 1] = halfway
    is_chosen = chosen_samples(trace, samples, code)
    return _Stretches(samples.location[is_chosen], start[is_chosen], end[is_chosen])
