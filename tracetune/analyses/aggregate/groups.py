"""Groupings of slots. Each group becomes one row of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import subtree_ends
from tracetune.basics.arrays import Array
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace

_MOST_COUNTED_KEYS = 4  # for each slot


@dataclass(frozen=True)
class Places:
    """For groups that are each confined to one place, such as a process."""

    of_location: Array
    of_group: Array


@dataclass(frozen=True, eq=False)
class Groups:
    """The four arrays have an entry for each slot that belongs to a group, in the order of the slots."""

    count: int
    slots: Array
    group: Array
    location: Array
    # Whether the slot has no caller in its own group. Only those add to an inclusive value, so recursion counts once.
    outermost: Array
    places: Places | None = None

    def members(self, by_slot: Array) -> Array:
        """The entries of the slots that belong to a group. If that is all slots, they are not copied."""
        return by_slot if len(self.slots) == len(by_slot) else by_slot[self.slots]

    def regrouped(self, group_of_location: Array, count: int) -> "Groups":
        """The same slots, grouped by where they ran. A location of group -1 is left out."""
        group = group_of_location[self.location]
        kept = group >= 0
        if kept.all():
            return Groups(count, self.slots, group, self.location, self.outermost)
        return Groups(count, self.slots[kept], group[kept], self.location[kept], self.outermost[kept])

    @cached_property
    def by_location(self) -> "Split":
        """Each group, split into a part for each location on which it occurs."""
        stride = int(self.location.max(initial=0)) + 1
        keys = self.group.astype(np.int64) * stride + self.location
        if self.count * stride <= _MOST_COUNTED_KEYS * len(keys):  # then counting is much faster than sorting
            occurs = np.bincount(keys) > 0
            part_keys, part_of_slot = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
        else:
            part_keys, part_of_slot = np.unique(keys, return_inverse=True)
        parts = Groups(len(part_keys), self.slots, part_of_slot, self.location, self.outermost)
        whole, location = np.divmod(part_keys, stride)
        return Split(parts, whole, location)


@dataclass(frozen=True)
class Split:
    groups: Groups  # the parts
    whole: Array  # for each part, the group that it came from
    location: Array  # for each part


def of_paths(trace: Trace, group_of_path: Array, count: int) -> Groups:
    """A path of group -1 is left out."""
    group_of_slot = group_of_path[trace.slots.path]
    slots = np.flatnonzero(group_of_slot >= 0)
    outermost = _outermost_paths(trace, group_of_path)[trace.slots.path[slots]]
    return Groups(count, slots, group_of_slot[slots], trace.slots.location[slots], outermost)


def one_group(trace: Trace, paths: Array) -> Groups:
    group_of_path = np.full(len(trace.paths), -1)
    group_of_path[paths] = 0
    return of_paths(trace, group_of_path, 1)


@per_trace
def everything(trace: Trace) -> Groups:
    return one_group(trace, np.arange(len(trace.paths)))


@per_trace
def all_but_lanes(trace: Trace) -> Groups:
    """What a share is of. A lane's calls overlap those of a thread, and would make the whole seem longer."""
    is_lane = trace.locations.kind == LocationKind.LANE
    return everything(trace).regrouped(np.where(is_lane & ~is_lane.all(), -1, 0), 1)


@per_trace
def by_path(trace: Trace) -> Groups:
    return of_paths(trace, np.arange(len(trace.paths)), len(trace.paths))


@per_trace
def by_name(trace: Trace) -> Groups:
    return of_paths(trace, trace.name_of_path, len(trace.names))


def _outermost_paths(trace: Trace, group_of_path: Array) -> Array:
    """A mask of the paths that have no ancestor in their own group."""
    paths = np.flatnonzero(group_of_path >= 0)
    paths = paths[np.argsort(group_of_path[paths], kind="stable")]
    # A subtree is a range of ids, so a path is nested if an earlier range of its group has not ended yet.
    # Shifting each group to ids of its own lets one running maximum serve all groups.
    shift = group_of_path[paths].astype(np.int64) * len(trace.paths)
    starts = paths + shift
    furthest_end = np.maximum.accumulate(subtree_ends(trace)[paths] + shift)
    outermost = np.ones(len(trace.paths), bool)
    outermost[paths[1:]] = starts[1:] >= furthest_end[:-1]
    return outermost
