"""What the rows of a profile are: the keys of `profile --by`.

A key groups either the code, which is a set of call paths, or the locations. To add one, give it a row in
`CODE_KEYS` or `LOCATION_KEYS`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.groups import Groups, Places
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import callpath_texts
from tracetune.basics.arrays import Array, distinct
from tracetune.basics.errors import unknown_name
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class GroupKey:
    """A member is a call path for a key of code, and a location for a key of locations."""

    group_of_member: Callable[[Trace], Array]  # groups count from 0, and give the order of the rows
    columns: Callable[[Trace, Array], Columns]  # that name the rows, given one member of each
    fineness: int  # of several keys from one table, the finest makes the rows, and the others only add columns
    is_ranked: bool = False  # when it is the only key, the row with the largest value comes first


def _callpath_columns(trace: Trace, paths: Array) -> Columns:
    texts = callpath_texts(trace)
    return {"callpath": [texts[path] for path in paths.tolist()]} | inlined_column(trace, paths)


def _region_columns(trace: Trace, paths: Array) -> Columns:
    return {"region": [trace.names[name] for name in trace.name_of_path[paths].tolist()]} | _inlined_names_column(
        trace, paths
    )


def inlined_column(trace: Trace, paths: Array) -> Columns:
    """Only a trace that knows of inlined functions has this column."""
    if not trace.regions.inlined.any():
        return {}
    return {"inlined": trace.regions.inlined[trace.paths.region[paths]].tolist()}


def _inlined_names_column(trace: Trace, paths: Array) -> Columns:
    """A function may be inlined in one place and called in another. It is marked only if it is never called."""
    if not trace.regions.inlined.any():
        return {}
    called_names = trace.name_of_path[~trace.regions.inlined[trace.paths.region]]
    return {"inlined": np.isin(trace.name_of_path[paths], called_names, invert=True).tolist()}


def _process_columns(trace: Trace, locations: Array) -> Columns:
    return {"process": trace.locations.process[locations].tolist()}


def location_columns(trace: Trace, locations: Array) -> Columns:
    return _process_columns(trace, locations) | {"thread": trace.locations.thread[locations].tolist()}


CODE_KEYS = {
    "region": GroupKey(lambda trace: trace.name_of_path, _region_columns, fineness=1, is_ranked=True),
    "callpath": GroupKey(lambda trace: np.arange(len(trace.paths)), _callpath_columns, fineness=2),
}
LOCATION_KEYS = {
    "location": GroupKey(lambda trace: np.arange(len(trace.locations)), location_columns, fineness=2),
    "process": GroupKey(lambda trace: trace.locations.process, _process_columns, fineness=1),
}
GROUP_KEYS = CODE_KEYS | LOCATION_KEYS
LINE_KEY = "line"  # it divides call paths instead of grouping them, so code_sheets.py makes its rows
ARGUMENT_PREFIX = "arg:"  # so does an argument, in by_argument.py


@dataclass(frozen=True)
class ProfileRows:
    groups: Groups
    path: Array  # one call path of each row
    location: Array  # one location of each row


class Grouping:
    """The keys that the user gave, such as `region,process`."""

    def __init__(self, by: Sequence[str]) -> None:
        for name in by:
            if name not in GROUP_KEYS and name != LINE_KEY and not name.startswith(ARGUMENT_PREFIX):
                raise unknown_name("key to group by", name, [*GROUP_KEYS, LINE_KEY, f"{ARGUMENT_PREFIX}NAME"])
        self._by = by
        self._code_key = _finest(by, CODE_KEYS)
        self._location_key = _finest(by, LOCATION_KEYS)

    @property
    def splits_code(self) -> bool:
        return self._code_key is not None

    @property
    def is_ranked(self) -> bool:
        return len(self._by) == 1 and GROUP_KEYS[self._by[0]].is_ranked

    def rows(self, profile: Profile) -> ProfileRows:
        rows = _rows_of_code(profile.trace, self._code_key)
        if self._location_key is None:
            return rows
        return self._split_by_place(rows, self._location_key.group_of_member(profile.trace), profile.sums.locations)

    def columns(self, trace: Trace, rows: ProfileRows, shown: Array) -> Columns:
        """The columns that name the rows with the indices `shown`."""
        columns: Columns = {}
        for name in self._by:
            members = rows.path if name in CODE_KEYS else rows.location
            columns |= GROUP_KEYS[name].columns(trace, members[shown])
        return columns

    def _split_by_place(self, rows: ProfileRows, place_of_location: Array, in_scope: Array) -> ProfileRows:
        """A row for each pair of a row of code and a place, which is a group of locations."""
        code = rows.groups
        stride = len(place_of_location)
        kept = np.flatnonzero(in_scope[code.location])
        location = code.location[kept]
        pair_of_slot = code.group[kept].astype(np.int64) * stride + place_of_location[location]
        # Code has a row only where it ran. A table of places alone also lists those without any event.
        pairs = distinct(pair_of_slot if self.splits_code else place_of_location[in_scope])
        code_row, place = np.divmod(pairs, stride)
        split = Groups(
            count=len(pairs),
            slots=code.slots[kept],
            group=np.searchsorted(pairs, pair_of_slot),
            location=location,
            outermost=code.outermost[kept],
            places=Places(of_location=place_of_location, of_group=place),
        )
        return ProfileRows(split, rows.path[code_row], _first_members(place_of_location)[place])


def plain_values(metric: Metric, values: Array) -> list[Any]:
    """The values as Python numbers. Counts of events and bytes are integers."""
    numbers: list[Any] = values.tolist()
    if metric.adds_up and not metric.formula and metric.amount.unfiltered.is_whole_number:
        return [None if math.isnan(number) else round(number) for number in numbers]
    return numbers


def _finest(by: Sequence[str], table: dict[str, GroupKey]) -> GroupKey | None:
    keys = [table[name] for name in by if name in table]
    return max(keys, key=lambda key: key.fineness, default=None)


def _rows_of_code(trace: Trace, key: GroupKey | None) -> ProfileRows:
    """Each row spans all locations. Without a key, there is a single row."""
    if key is None:
        return ProfileRows(groups.everything(trace), path=np.array([ROOT]), location=np.zeros(1, np.int64))
    cached = _rows_by_key(trace)
    if key not in cached:
        group_of_path = key.group_of_member(trace)
        paths = _first_members(group_of_path)
        cached[key] = ProfileRows(groups.of_paths(trace, group_of_path, len(paths)), paths, np.zeros_like(paths))
    return cached[key]


@per_trace
def _rows_by_key(trace: Trace) -> dict[GroupKey, ProfileRows]:
    return {}


def _first_members(group_of_member: Array) -> Array:
    """For each group, its first member. For the group of the time outside any region, that is ROOT."""
    used_groups, first = np.unique(group_of_member, return_index=True)
    members = np.zeros(int(group_of_member.max(initial=-1)) + 1, np.int64)
    members[used_groups] = first
    return members
