"""The order of the timeline's rows, and which stand out when there are too many to show."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Selection
from tracetune.basics.arrays import Array


@dataclass(frozen=True, eq=False)
class RowValues:
    """By location."""

    value: Array  # of the selected metric and calls
    oddness: Array

    def order(self) -> Array:
        """The largest first."""
        return np.argsort(-np.nan_to_num(self.value, nan=-np.inf), kind="stable")


def row_values(profile: Profile, selection: Selection) -> RowValues:
    """Every location has much the same time, so useful time stands in for it, and also counts towards oddness."""
    trace, calls = profile.trace, selection.calls
    whole = groups.everything(trace).by_location
    chosen = groups.one_group(trace, calls.paths(trace)).by_location if calls else whole
    useful, value = np.zeros((2, len(trace.locations)))
    useful[whole.location] = profile.values(find_metric(trace, "useful_time"), whole.groups)
    if calls is None and selection.metric == "time":
        return RowValues(useful, _oddness(useful))
    value[chosen.location] = profile.values(
        find_metric(trace, selection.metric), chosen.groups, bool(calls and calls.inclusive)
    )
    return RowValues(value, _oddness(value) + _oddness(useful) / 2)


def _oddness(values: Array) -> Array:
    """The distance from the median, as a share of the largest."""
    known = np.isfinite(values)
    away: Array = np.where(known, np.abs(values - (np.median(values[known]) if known.any() else 0)), 0)
    return away / (away.max(initial=0) or 1.0)
