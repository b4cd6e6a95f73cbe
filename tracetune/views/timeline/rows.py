"""Decides which locations get a row, in which order, and under which headings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tracetune.analyses.contents.roles import is_summary, location_label
from tracetune.analyses.selection.scopes import present_locations
from tracetune.analyses.timeline.row_order import RowValues
from tracetune.analyses.timeline.whole_run import stack_depths
from tracetune.basics.arrays import Array, run_starts
from tracetune.saved_views.panes import TimelineOptions
from tracetune.traces.codes import Activity, LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.timeline.lanes import NO_LANE, THINNEST_ROW, Caption, Lanes, track_height

_THINNEST_ROW_UNDER_HEADINGS = 9
_ROWS_THAT_ALWAYS_GET_HEADINGS = 40  # so few may rather scroll
_ROWS_THAT_ALWAYS_GET_LABELS = 12
_MOST_UNFOLDED_THREADS = 2
_FEW_THREADS = 4  # of so many, the first starts unfolded
_DEVICE_OF_STREAM = re.compile(r"(?P<device>GPU [0-9]+) (?P<stream>.+)")

_Extra = tuple[int, int, int, Caption]  # as `Lanes.with_inserted` takes them


class Group(NamedTuple):
    name: str
    members: Array  # neighbouring rows, in their order


@dataclass(frozen=True)
class Room:
    height: int
    line_height: int


def unfolded_locations(trace: Trace, options: TimelineOptions) -> set[int]:
    """Unless the user has chosen, those of a program with few threads. MPI's ranks are better seen side by side."""
    if options.stacks:
        return set(range(len(trace.locations)))
    if options.unfolded is not None:
        return set(present_locations(trace, options.unfolded))
    threads = np.flatnonzero(trace.is_thread).tolist()
    has_streams = np.any(trace.locations.kind == LocationKind.ACCELERATOR)
    if len(threads) > _FEW_THREADS or Activity.MPI in trace.activities or has_streams:
        return set()
    return set(threads if len(threads) <= _MOST_UNFOLDED_THREADS else threads[:1])


def row_order(trace: Trace, options: TimelineOptions) -> Array:
    """All locations, as the user has ordered them; or else by node, which keeps each node's processes together."""
    by_node = np.argsort(_first_location_of_node(trace), kind="stable")
    chosen = present_locations(trace, options.order)
    return np.concatenate([np.array(chosen, np.int64), by_node[~np.isin(by_node, chosen)]])


def groups_in(trace: Trace, order: Array, level: int) -> Iterator[Group]:
    """The runs of rows that have one node, one process or one device, for the levels 0, 1 and 2."""
    process = trace.locations.process[order]
    if level == 2:
        keys = [(each, _device_of(trace, location)) for each, location in zip(process, order.tolist(), strict=True)]
        first = 0
        for (_, device), streams in groupby(keys):
            count = len(list(streams))
            if device:
                yield Group(device, order[first : first + count])
            first += count
        return
    key = trace.processes.machine[process] if level == 0 else process
    if (level == 0 and len(set(trace.processes.machine.tolist()) - {-1}) < 2) or len(trace.processes) == 1:
        return
    names = trace.machines.name if level == 0 else trace.processes.name
    firsts = np.flatnonzero(run_starts(key))
    for first, members in zip(firsts.tolist(), np.split(order, firsts[1:]), strict=False):
        if key[first] >= 0:
            yield Group(names[key[first]], members)


def arrange_rows(
    trace: Trace, options: TimelineOptions, room: Room, values: RowValues | None, marked: int | None
) -> Lanes:
    """`values` are needed to sort the rows, and to choose among those that share one."""
    order = values.order() if values and options.sort else row_order(trace, options)
    pinned = np.array(present_locations(trace, options.pinned), np.int64)
    order = order[_is_shown(trace, options, marked)[order] & ~np.isin(order, pinned)]
    if len(order) + len(pinned) == 0:
        order = np.arange(1)
    order, folded = _with_folded_groups(trace, order, options)
    all_rows = np.concatenate([pinned, order])

    line_height = room.line_height
    with_track = [present_locations(trace, track.under) for track in options.tracks]
    track_count = sum(
        int(np.isin(under, all_rows).sum()) if track.under else 1
        for track, under in zip(options.tracks, with_track, strict=True)
    )
    height = max(room.height - track_count * track_height(line_height), room.height // 3)
    depths = np.zeros(len(trace.locations), np.int64)
    unfolded = sorted(unfolded_locations(trace, options) - folded.keys())
    depths[unfolded] = stack_depths(trace)[unfolded]

    headings: list[tuple[int, Group]] = []
    if len(all_rows) * THINNEST_ROW > height and not (options.row_height or unfolded):
        priority = np.zeros(len(depths)) if values is None else values.oddness.copy()
        priority[[*pinned, *([] if marked is None else [marked])]] = np.inf
        lanes = Lanes.shared(all_rows, priority, height)
    else:
        thinnest_row = max(options.row_height, THINNEST_ROW)
        if not options.sort:
            headings = _headings(trace, order, folded, height, line_height, options.row_height)
        if headings or len(all_rows) <= _ROWS_THAT_ALWAYS_GET_LABELS:
            thinnest_row = max(thinnest_row, 0 if options.row_height else line_height - 2)
        lanes = Lanes.arrange(
            depths,
            trace.locations.kind == LocationKind.METRIC,
            all_rows,
            room=height - len(headings) * line_height,
            line_height=line_height,
            thinnest_row=thinnest_row,
        )
    lanes, heading_lanes = _with_captions(trace, lanes, headings, folded, line_height)
    track_lanes = _track_lanes(lanes, options, with_track, depths, line_height)
    lanes = lanes.with_inserted([*track_lanes, *heading_lanes])

    first_free = min((lane for lane in lanes.own_lane[order[:1]].tolist()), default=0)
    while first_free and lanes.captions.get(first_free - 1, Caption()).group:
        first_free -= 1
    return replace(lanes, pinned_count=first_free if lanes.tops[first_free] <= room.height // 2 else 0)


def _is_shown(trace: Trace, options: TimelineOptions, marked: int | None) -> Array:
    is_shown = np.ones(len(trace.locations), bool) if options.summary_rows else ~is_summary(trace)
    is_shown[present_locations(trace, options.hidden)] = False
    if text := options.find.strip().casefold():
        names = (f"{trace.location_name(each)} {location_label(trace, each)}" for each in range(len(is_shown)))
        is_shown &= np.array([text in name.casefold() for name in names])
    if marked is not None:
        is_shown[marked] = True
    return is_shown


def _with_folded_groups(trace: Trace, order: Array, options: TimelineOptions) -> tuple[Array, dict[int, Group]]:
    """A folded group keeps only its first row. Returns the rows that are left, and the groups by that first one."""
    is_folded = np.zeros(len(trace.locations), bool)
    is_folded[present_locations(trace, options.folded)] = True
    folded = {}
    for level in range(3) if is_folded.any() and not options.sort else ():
        for group in list(groups_in(trace, order, level)):
            if len(group.members) > 1 and is_folded[group.members].all():
                folded[int(group.members[0])] = group
                order = order[~np.isin(order, group.members[1:])]
    return order, folded


def _headings(
    trace: Trace, order: Array, folded: dict[int, Group], height: int, line_height: int, row_height: int
) -> list[tuple[int, Group]]:
    """Each with its level. There are none if they would take the room that the rows need."""
    may_scroll = len(order) <= _ROWS_THAT_ALWAYS_GET_HEADINGS or row_height >= _THINNEST_ROW_UNDER_HEADINGS
    if not may_scroll and len(order) * _THINNEST_ROW_UNDER_HEADINGS > height:
        return []
    headings = [
        (level, group) for level in range(3) for group in groups_in(trace, order, level) if len(group.members) > 1
    ]
    needed = len(headings) * line_height + len(order) * _THINNEST_ROW_UNDER_HEADINGS
    has_unlike_rows = not trace.is_thread[order].all()  # threads that are all alike are better seen all at once
    return headings if needed <= height or (may_scroll and (has_unlike_rows or row_height)) else []


def _with_captions(
    trace: Trace, lanes: Lanes, headings: list[tuple[int, Group]], folded: dict[int, Group], line_height: int
) -> tuple[Lanes, list[_Extra]]:
    levels = np.zeros(len(trace.locations), np.int64)
    texts = {}
    extras = []
    for level, group in headings:
        first = int(group.members[0])
        members = [
            member
            for each in group.members.tolist()
            for member in (folded[each].members.tolist() if each in folded else [each])
        ]
        caption = Caption(group.name, int(levels[first]), frozenset(members))
        extras.append((int(lanes.own_lane[first]), first, line_height, caption))
        levels[group.members] += 1
        for location in group.members.tolist() if level else ():
            label = location_label(trace, location)
            texts[location] = label.removeprefix(f"{group.name} ") if level == 2 else label

    own_lane = lanes.own_lane.copy()
    captions = {
        int(own_lane[each]): Caption(texts.get(each, ""), int(levels[each])) for each in np.flatnonzero(levels).tolist()
    }
    for first, group in folded.items():
        text = f"{group.name} ({len(group.members):,})"
        captions[int(own_lane[first])] = Caption(text, int(levels[first]), frozenset(group.members.tolist()))
        own_lane[group.members] = own_lane[first]
    return replace(lanes, own_lane=own_lane, captions=captions), extras


def _track_lanes(
    lanes: Lanes, options: TimelineOptions, with_track: list[list[int]], depths: Array, line_height: int
) -> list[_Extra]:
    """Those for all come first. One of a location follows its call stack."""
    height = track_height(line_height)
    for_all = []
    under_rows = []
    for index, (track, locations) in enumerate(zip(options.tracks, with_track, strict=True)):
        if not track.under:
            for_all.append((0, int(lanes.location[0]), height, Caption(track=index, is_for_all=True)))
        for location in locations:
            row = int(lanes.own_lane[location])
            if row != NO_LANE and lanes.location[row] == location:
                caption = Caption(level=lanes.captions.get(row, Caption()).level + 1, track=index)
                under_rows.append((row + 1 + int(depths[location]), location, height, caption))
    return for_all + under_rows


def _first_location_of_node(trace: Trace) -> Array:
    _, first, node = np.unique(trace.processes.machine[trace.locations.process], return_index=True, return_inverse=True)
    firsts: Array = first[node]
    return firsts


def _device_of(trace: Trace, location: int) -> str:
    match = _DEVICE_OF_STREAM.fullmatch(trace.locations.name[location])
    return match["device"] if match else ""
