"""The order of the timeline's rows, and which of them stand out when there are too many to show."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Calls, Selection
from tracetune.basics.arrays import Array


@dataclass(frozen=True, eq=False)
class RowValues:
    """Arrays by location."""

    value: Array  # of the selected metric and calls
    oddness: Array  # where several locations share a row of the timeline, it shows the oddest

    def order(self) -> Array:
        """The locations with the largest values first, and those that have none last."""
        return np.argsort(-np.nan_to_num(self.value, nan=-np.inf), kind="stable")


def row_values(profile: Profile, selection: Selection) -> RowValues:
    """Every location has much the same time, so useful time stands in for it. It always counts towards oddness."""
    useful_time = _by_location(profile, "useful_time", calls=None)
    if selection.calls is None and selection.metric == "time":
        return RowValues(useful_time, _oddness(useful_time))
    values = _by_location(profile, selection.metric, selection.calls)
    return RowValues(values, _oddness(values) + _oddness(useful_time) / 2)


def _by_location(profile: Profile, metric: str, calls: Calls | None) -> Array:
    trace = profile.trace
    grouping = groups.one_group(trace, calls.paths(trace)) if calls else groups.everything(trace)
    by_location = grouping.by_location
    is_inclusive = bool(calls and calls.inclusive)
    values = np.zeros(len(trace.locations))
    values[by_location.location] = profile.values(find_metric(trace, metric), by_location.groups, is_inclusive)
    return values


def _oddness(values: Array) -> Array:
    """Each value's distance from the median, as a share of the largest such distance."""
    is_known = np.isfinite(values)
    median = np.median(values[is_known]) if is_known.any() else 0
    distance: Array = np.where(is_known, np.abs(values - median), 0)
    return distance / (distance.max(initial=0) or 1.0)
