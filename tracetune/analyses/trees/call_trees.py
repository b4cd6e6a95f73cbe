"""The call tree, three ways."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import balance_of, find_metric, metrics_of
from tracetune.analyses.selection.selection import Calls, Selection
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree, bars_for, numbers_by_node
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ROOT, Activity, LocationKind
from tracetune.traces.trace import Trace


def source_of(trace: Trace, path: int) -> str:
    region = int(trace.paths.region[path])
    file, line = trace.regions.file[region], trace.regions.first_line[region]
    # For a library's calls, Score-P gives the paradigm, such as "MPI", as the file.
    return f"{file}:{line}" if file and line else file if "." in file else ""


def _columns(trace: Trace, selection: Selection, formulas: tuple[Metric, ...]) -> list[Metric]:
    """The selected metric, and beside it what is always worth a glance."""
    metric, known = find_metric(trace, selection.metric), metrics_of(trace)
    beside = [known["time"]] if metric.balance else [balance_of(metric)]
    return [
        metric,
        *(each for each in formulas if each.key != metric.key),
        *beside,
        *(known[key] for key in ("ipc", "visits") if key != metric.key and not known[key].unavailable),
    ]


def _table(
    profile: Profile, columns: list[Metric], rows: groups.Groups, collapses: bool, largest: Array | None = None
) -> Siblings:
    expanded = collapsed = np.array([profile.values(column, rows) for column in columns])
    if collapses:
        # Beside another metric, the visits are the region's own, which is what one wants to know of a row.
        rolled_up = [index == 0 or column.key != "visits" for index, column in enumerate(columns)]
        collapsed = np.array(
            [
                profile.values(each, rows, True) if up else own
                for each, own, up in zip(columns, expanded, rolled_up, strict=True)
            ]
        )
    total = profile.values(columns[0], groups.everything(profile.trace))[0]
    both = np.array([collapsed[0], expanded[0]])
    bars = bars_for(columns[0], both, total, both if largest is None else largest)
    return Siblings(collapsed, expanded, bars, profile.occurs(rows) | (np.nan_to_num(collapsed[0]) != 0))


def _has_time_outside(trace: Trace) -> bool:
    """Metric-only locations have their counters there too."""
    outside = (trace.slots.path == ROOT) & (trace.slots.activity != Activity.IDLE)
    has_metric_locations = np.any(trace.locations.kind == LocationKind.METRIC)
    return bool(has_metric_locations or trace.cells.ticks[outside[trace.cells.slot]].any())


class TopDown(Tree):
    title = "Call path"

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        super().__init__(trace, formulas)
        self._top = [*trace.children(ROOT), *[ROOT] * _has_time_outside(trace)]

    def children(self, node: int) -> Sequence[int]:
        return self._top if node == TOP else [] if node == ROOT else list(self.trace.children(node))

    def has_children(self, node: int) -> bool:
        return node == TOP or (node != ROOT and bool(self.trace.paths.subtree_end[node] > node + 1))

    def label(self, node: int) -> str:
        return self.trace.path_name(node)

    def about(self, node: int) -> str:
        return f"{self.label(node)}\n{source_of(self.trace, node)}".strip()

    def region(self, node: int) -> int:
        return int(self.trace.name_of_path[node])

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        columns = _columns(self.trace, selection, self.formulas)
        return numbers_by_node(self, columns, _table(profile, columns, groups.by_path(self.trace), collapses=True))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        return replace(selection, calls=Calls.of_path(self.trace, node, self.has_children(node) and not expanded))

    def route(self, selection: Selection) -> list[int]:
        paths = selection.calls.paths(self.trace).tolist() if selection.calls else []
        if len(paths) != 1:
            return []
        while self.trace.paths.parent[paths[-1]] > ROOT:
            paths.append(int(self.trace.paths.parent[paths[-1]]))
        return paths[::-1]

    def wants_expanded(self, selection: Selection) -> bool | None:
        return not selection.calls.inclusive if selection.calls else None


class Flat(Tree):
    """A row for each region. Node ids are the ids of the names."""

    title = "Region"

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        super().__init__(trace, formulas)
        self._outside = int(trace.name_of_path[ROOT])
        self._top = [name for name in range(len(trace.names)) if name != self._outside or _has_time_outside(trace)]

    def children(self, node: int) -> Sequence[int]:
        return self._top if node == TOP else []

    def label(self, node: int) -> str:
        return self.trace.names[self.region(node)]

    def region(self, node: int) -> int:
        return node

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        columns = _columns(self.trace, selection, self.formulas)
        return numbers_by_node(self, columns, _table(profile, columns, groups.by_name(self.trace), collapses=False))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        return replace(selection, calls=Calls(() if node == self._outside else self._names(node), rooted=False))

    def route(self, selection: Selection) -> list[int]:
        if selection.calls is None or not len(paths := selection.calls.paths(self.trace)):
            return []
        return [int(self.trace.name_of_path[paths[0]])]

    def search(self, text: str) -> dict[int, bool]:
        return {node: False for node in self._top if text.casefold() in self.label(node).casefold()}

    def _names(self, node: int) -> tuple[str, ...]:
        return (self.label(node),)


class BottomUp(Flat):
    """Below a region are its callers, each with the part of the region's value that comes through it.

    There can be far more such nodes than call paths, so they are made only when they are looked at.
    """

    title = "Region and its callers"

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        super().__init__(trace, formulas)
        # By node: its name, the node above, the paths that it stands for, and their ancestors at its level.
        self._callers: dict[int, tuple[int, int, Array, Array]] = {}
        self._children: dict[int, list[int]] = {}

    def children(self, node: int) -> Sequence[int]:
        if node == TOP:
            return self._top
        if node not in self._children:
            paths, callers = self._called(node)
            names = self.trace.name_of_path[callers]
            self._children[node] = []
            for name in np.unique(names).tolist():
                child = len(self.trace.names) + len(self._callers)
                self._callers[child] = (name, node, paths[names == name], callers[names == name])
                self._children[node].append(child)
        return self._children[node]

    def has_children(self, node: int) -> bool:
        return node == TOP or len(self._called(node)[0]) > 0

    def region(self, node: int) -> int:
        return self._callers[node][0] if node in self._callers else node

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        flat = super().numbers(profile, selection)

        @cache
        def below(node: int) -> Siblings:
            if node == TOP:
                return flat.below(TOP)
            children, group_of_path = self.children(node), np.full(len(self.trace.paths), -1)
            for group, child in enumerate(children):
                group_of_path[self._callers[child][2]] = group
            rows = groups.of_paths(self.trace, group_of_path, len(children))
            return _table(profile, flat.columns, rows, collapses=False, largest=flat.below(TOP).collapsed[0])

        return Numbers(flat.columns, below)

    def route(self, selection: Selection) -> list[int]:
        route = super().route(selection)
        for name in reversed(selection.calls.names[:-1]) if route and selection.calls else ():
            route += [child for child in self.children(route[-1]) if self.label(child) == name]
        return route

    def _called(self, node: int) -> tuple[Array, Array]:
        """Those of the node's paths that have a further caller, and these callers."""
        if node in self._callers:
            paths, ancestors = self._callers[node][2:]
        else:
            paths = ancestors = np.flatnonzero(self.trace.name_of_path == node)
        callers = self.trace.paths.parent[ancestors]
        return paths[callers > ROOT], callers[callers > ROOT]

    def _names(self, node: int) -> tuple[str, ...]:
        names = [self.label(node)]
        while node in self._callers:
            node = self._callers[node][1]
            names.append(self.label(node))
        return tuple(names)


CALL_TREES: dict[str, type[Tree]] = {"Top-down": TopDown, "Bottom-up": BottomUp, "Flat": Flat}
