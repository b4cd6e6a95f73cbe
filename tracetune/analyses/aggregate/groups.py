"""Groupings of slots: the rows of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import reach
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Groups:
    count: int
    slots: Array  # those that belong to a group
    group: Array  # of each of them
    location: Array
    outermost: Array  # has no caller in its own group, and so counts towards the group's inclusive value
    # Where each group is confined to one place, such as a process: the place of each location, and of each group.
    places: tuple[Array, Array] | None = None

    def regrouped(self, group_of_location: Array, count: int) -> "Groups":
        """The same slots, grouped by where they ran. A location of group -1 is left out."""
        group = group_of_location[self.location]
        kept = group >= 0
        return Groups(count, self.slots[kept], group[kept], self.location[kept], self.outermost[kept])

    @cached_property
    def by_location(self) -> "Split":
        """Each group, split into the locations on which it occurs."""
        stride = int(self.location.max(initial=0)) + 1
        pairs, pair_of_slot = np.unique(self.group.astype(np.int64) * stride + self.location, return_inverse=True)
        return Split(
            Groups(len(pairs), self.slots, pair_of_slot, self.location, self.outermost), *np.divmod(pairs, stride)
        )


@dataclass(frozen=True)
class Split:
    groups: Groups
    whole: Array  # for each part, the group that it came from
    location: Array


def of_paths(trace: Trace, group_of_path: Array, count: int) -> Groups:
    """A path of group -1 is left out."""
    paths = np.flatnonzero(group_of_path >= 0)
    paths = paths[np.argsort(group_of_path[paths], kind="stable")]
    # Shifted to give each group ids of its own, the paths ascend; one is nested if an earlier one has not ended.
    shift = group_of_path[paths].astype(np.int64) * len(trace.paths)
    outermost = np.ones(len(trace.paths), bool)
    outermost[paths[1:]] = (paths + shift)[1:] >= np.maximum.accumulate(reach(trace)[paths] + shift)[:-1]
    group = group_of_path[trace.slots.path]
    slots = np.flatnonzero(group >= 0)
    return Groups(count, slots, group[slots], trace.slots.location[slots], outermost[trace.slots.path[slots]])


def one_group(trace: Trace, paths: Array) -> Groups:
    group_of_path = np.full(len(trace.paths), -1)
    group_of_path[paths] = 0
    return of_paths(trace, group_of_path, 1)


@per_trace
def everything(trace: Trace) -> Groups:
    return one_group(trace, np.arange(len(trace.paths)))


@per_trace
def by_path(trace: Trace) -> Groups:
    return of_paths(trace, np.arange(len(trace.paths)), len(trace.paths))


@per_trace
def by_name(trace: Trace) -> Groups:
    return of_paths(trace, trace.name_of_path, len(trace.names))
