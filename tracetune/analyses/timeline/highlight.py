"""Which calls the timeline lights for a selection: those whose time the selected number sums."""

import numpy as np

from tracetune.analyses.aggregate.instances import paths_behind
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.rows import with_callees
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.timeline.frames import Highlight


def highlight_of(profile: Profile, selection: Selection) -> Highlight | None:
    if not selection.points_at_something:
        return None
    trace = profile.trace
    calls = selection.calls
    metric = find_metric(trace, selection.metric)
    paths = paths_behind(profile, metric, calls)
    if len(paths) == 0:
        return None
    if calls and (calls.inclusive or not metric.follows_expansion):
        is_lit = with_callees(trace, paths)
    else:
        is_lit = np.zeros(len(trace.paths), bool)
        is_lit[paths] = True
    return Highlight(is_lit, selection.focused_scope.location_mask(trace))
