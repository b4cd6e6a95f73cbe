"""The call tree, three ways: top-down, flat and bottom-up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric, balance_of
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.contents.roles import working_paths
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import Calls, Selection
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree, bars_for, numbers_by_node
from tracetune.analyses.trees.columns import Presentation, columns_for
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ROOT, Activity, LocationKind
from tracetune.traces.trace import Trace

_USUAL_COLUMNS = ("ipc", "visits")  # shown beside any metric, if the trace has them


class CallTree(Tree):
    """With a `presentation`, it is the window's: its columns are those of `columns_for`, and folding changes none."""

    def __init__(
        self, trace: Trace, formulas: tuple[Metric, ...] = (), presentation: Presentation | None = None
    ) -> None:
        super().__init__(trace, formulas)
        self._presentation = presentation
        hides_summaries = presentation is not None and not presentation.with_summaries
        self._is_shown_path = working_paths(trace) if hides_summaries else np.ones(len(trace.paths), bool)

    def short_label(self, node: int) -> str:
        region = self.region(node)
        assert region is not None
        name = self.trace.names[region]
        return self.label(node).replace(name, self.trace.short_name(name), 1)

    def _numbers_of(
        self, profile: Profile, selection: Selection, rows: groups.Groups, bar_peers: Array | None = None
    ) -> tuple[list[Metric], Siblings]:
        is_top_down = isinstance(self, TopDown)
        if self._presentation is None:
            metrics = _columns(self.trace, selection, self.formulas)
            return metrics, _table(profile, metrics, rows, is_top_down, bar_peers)
        selected = find_metric(self.trace, selection.metric)
        columns = columns_for(self.trace, selected, self.formulas, self._presentation.columns, is_top_down=is_top_down)
        values_of = cache(lambda metric, is_inclusive: profile.values(metric, rows, is_inclusive))
        wholes = (groups.all_but_lanes(self.trace), groups.everything(self.trace))
        total = next((total for whole in wholes if (total := profile.values(selected, whole)[0])), 0.0)
        values = np.array([values_of(column.metric, column.is_inclusive) for column in columns])
        values[[column.is_share for column in columns]] /= total or np.nan
        # A bar's darker part is the own value.
        first_column = np.array([values[0], values_of(selected, False) if selected.adds_up else values[0]])
        bars = bars_for(selected, first_column, total, first_column if bar_peers is None else bar_peers)
        present = profile.occurs(rows) | (np.nan_to_num(values[0]) != 0)
        return [column.heading for column in columns], Siblings(values, values, bars, present)


class TopDown(CallTree):
    """Nodes are call paths. The root, which stands for the time outside any region, is a leaf at the top level."""

    title = "Call path"

    def __init__(
        self, trace: Trace, formulas: tuple[Metric, ...] = (), presentation: Presentation | None = None
    ) -> None:
        super().__init__(trace, formulas, presentation)
        self._top = [path for path in trace.children(ROOT) if self._is_shown_path[path]]
        if _has_values_outside(trace):
            self._top.append(ROOT)

    def children(self, node: int) -> Sequence[int]:
        if node == TOP:
            return self._top
        if node == ROOT:
            return []
        return list(self.trace.children(node))

    def has_children(self, node: int) -> bool:
        if node == TOP:
            return True
        return node != ROOT and bool(self.trace.paths.subtree_end[node] > node + 1)

    def label(self, node: int) -> str:
        return path_label(self.trace, node)

    def about(self, node: int) -> str:
        return f"{self.label(node)}\n{source_of(self.trace, node)}".strip()

    def region(self, node: int) -> int:
        return int(self.trace.name_of_path[node])

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        return numbers_by_node(self, *self._numbers_of(profile, selection, groups.by_path(self.trace)))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        inclusive = self.has_children(node) and not expanded
        return replace(selection, calls=Calls.of_path(self.trace, node, inclusive))

    def route(self, selection: Selection) -> list[int]:
        if selection.calls is None:
            return []
        paths = selection.calls.paths(self.trace)
        if len(paths) != 1:
            return []
        parent = self.trace.paths.parent
        upwards = [int(paths[0])]
        while parent[upwards[-1]] > ROOT:
            upwards.append(int(parent[upwards[-1]]))
        return upwards[::-1]

    def wants_expanded(self, selection: Selection) -> bool | None:
        if selection.calls is None:
            return None
        return not selection.calls.inclusive


class Flat(CallTree):
    """A row for each region. Nodes are the ids of the names."""

    title = "Region"

    def __init__(
        self, trace: Trace, formulas: tuple[Metric, ...] = (), presentation: Presentation | None = None
    ) -> None:
        super().__init__(trace, formulas, presentation)
        self._outside = int(trace.name_of_path[ROOT])
        self._top: list[int] = np.union1d(trace.name_of_path[self._is_shown_path], [self._outside]).tolist()
        if not _has_values_outside(trace):
            self._top.remove(self._outside)

    def children(self, node: int) -> Sequence[int]:
        return self._top if node == TOP else []

    def label(self, node: int) -> str:
        name = self.region(node)
        return _marked(self.trace.names[name], is_inlined=_is_always_inlined(self.trace)[name])

    def region(self, node: int) -> int:
        return node

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        return numbers_by_node(self, *self._numbers_of(profile, selection, groups.by_name(self.trace)))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        names = () if node == self._outside else self._path_ending(node)
        return replace(selection, calls=Calls(names, rooted=False))

    def route(self, selection: Selection) -> list[int]:
        if selection.calls is None or selection.calls.is_search:
            return []
        paths = selection.calls.paths(self.trace)
        if len(paths) == 0:
            return []
        return [int(self.trace.name_of_path[paths[0]])]

    def search(self, text: str) -> dict[int, bool]:
        return {node: False for node in self._top if self._matches(node, text)}

    def _path_ending(self, node: int) -> tuple[str, ...]:
        """The names in which the node's call paths end."""
        return (self._name(node),)

    def _name(self, node: int) -> str:
        return self.trace.names[self.region(node)]


@dataclass(frozen=True)
class _Caller:
    """A node below the top level of the bottom-up tree."""

    name: int
    parent_node: int
    paths: Array  # the top-level region's paths that are reached through this caller
    ancestors: Array  # for each of those, the path of this caller


class BottomUp(Flat):
    """Below a region are its callers, each with the part of the region's value that comes through it.

    There can be far more such nodes than call paths, so they are made only when they are looked at.
    """

    title = "Region and its callers"

    def __init__(
        self, trace: Trace, formulas: tuple[Metric, ...] = (), presentation: Presentation | None = None
    ) -> None:
        super().__init__(trace, formulas, presentation)
        self._callers: dict[int, _Caller] = {}
        self._children: dict[int, list[int]] = {}

    def children(self, node: int) -> Sequence[int]:
        if node == TOP:
            return self._top
        if node not in self._children:
            self._children[node] = self._add_callers(node)
        return self._children[node]

    def has_children(self, node: int) -> bool:
        if node == TOP:
            return True
        paths, _ = self._next_callers(node)
        return len(paths) > 0

    def region(self, node: int) -> int:
        return self._callers[node].name if node in self._callers else node

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        flat = super().numbers(profile, selection)

        @cache
        def below(node: int) -> Siblings:
            top_level = flat.below(TOP)
            if node == TOP:
                return top_level
            return self._numbers_of(profile, selection, self._groups_below(node), bar_peers=top_level.collapsed[0])[1]

        return Numbers(flat.columns, below)

    def route(self, selection: Selection) -> list[int]:
        route = super().route(selection)
        if route and selection.calls is not None:
            for caller in reversed(selection.calls.names[:-1]):
                route += [child for child in self.children(route[-1]) if self._name(child) == caller]
        return route

    def _add_callers(self, node: int) -> list[int]:
        paths, callers = self._next_callers(node)
        caller_names = self.trace.name_of_path[callers]
        children = []
        for name in np.unique(caller_names).tolist():
            child = len(self.trace.names) + len(self._callers)  # the ids of the top level come first
            has_name = caller_names == name
            self._callers[child] = _Caller(name, node, paths[has_name], callers[has_name])
            children.append(child)
        return children

    def _next_callers(self, node: int) -> tuple[Array, Array]:
        """Those of the node's paths that have a further caller, and these callers."""
        if node in self._callers:
            paths = self._callers[node].paths
            ancestors = self._callers[node].ancestors
        else:
            paths = np.flatnonzero(self.trace.name_of_path == node)
            ancestors = paths
        callers = self.trace.paths.parent[ancestors]
        has_caller = callers > ROOT
        return paths[has_caller], callers[has_caller]

    def _groups_below(self, node: int) -> groups.Groups:
        children = self.children(node)
        group_of_path = np.full(len(self.trace.paths), -1)
        for group, child in enumerate(children):
            group_of_path[self._callers[child].paths] = group
        return groups.of_paths(self.trace, group_of_path, len(children))

    def _path_ending(self, node: int) -> tuple[str, ...]:
        names = [self._name(node)]
        while node in self._callers:
            node = self._callers[node].parent_node
            names.append(self._name(node))
        return tuple(names)


CALL_TREES: dict[str, type[CallTree]] = {"Top-down": TopDown, "Bottom-up": BottomUp, "Flat": Flat}


def path_label(trace: Trace, path: int) -> str:
    """The name of the path's region, marked if the compiler inlined it there."""
    return _marked(trace.path_name(path), is_inlined=trace.regions.inlined[trace.paths.region[path]])


def _marked(name: str, *, is_inlined: bool) -> str:
    return f"{name} (inlined)" if is_inlined else name


@per_trace
def _is_always_inlined(trace: Trace) -> Array:
    """A mask of the names that are inlined on all their call paths."""
    is_called = ~trace.regions.inlined[trace.paths.region]
    is_always_inlined: Array = np.bincount(trace.name_of_path[is_called], minlength=len(trace.names)) == 0
    return is_always_inlined


def source_of(trace: Trace, path: int) -> str:
    """`file:line` of the path's region, or as much of that as is known."""
    region = int(trace.paths.region[path])
    file = trace.regions.file[region]
    line = trace.regions.first_line[region]
    if file and line:
        return f"{file}:{line}"
    # For a library's calls, Score-P gives the paradigm, such as "MPI", as the file.
    return file if "." in file else ""


def _columns(trace: Trace, selection: Selection, formulas: tuple[Metric, ...]) -> list[Metric]:
    """The selected metric, the user's formulas, and then what is always worth a glance."""
    selected = find_metric(trace, selection.metric)
    metrics = metrics_of(trace)
    columns = [selected]
    columns += [formula for formula in formulas if formula.key != selected.key]
    columns.append(metrics["time"] if selected.balance else balance_of(selected))
    columns += [metrics[key] for key in _USUAL_COLUMNS if key != selected.key and not metrics[key].unavailable]
    return columns


def _table(
    profile: Profile,
    columns: list[Metric],
    rows: groups.Groups,
    collapsed_is_inclusive: bool = False,
    bar_peers: Array | None = None,
) -> Siblings:
    """Bars are scaled to `bar_peers`, or by default to these rows themselves."""
    expanded = np.array([profile.values(column, rows) for column in columns])
    collapsed = expanded
    if collapsed_is_inclusive:
        collapsed = expanded.copy()
        for index, column in enumerate(columns):
            # Beside another metric, the visits tell how often this region was called, so they leave out its callees.
            if index == 0 or column.key != "visits":
                collapsed[index] = profile.values(column, rows, inclusive=True)

    total = profile.values(columns[0], groups.everything(profile.trace))[0]
    first_column = np.array([collapsed[0], expanded[0]])
    bars = bars_for(columns[0], first_column, total, first_column if bar_peers is None else bar_peers)
    present = profile.occurs(rows) | (np.nan_to_num(collapsed[0]) != 0)
    return Siblings(collapsed, expanded, bars, present)


def _has_values_outside(trace: Trace) -> bool:
    """Whether anything lies outside all regions: time, or the counters of a location that has nothing else."""
    if np.any(trace.locations.kind == LocationKind.METRIC):
        return True
    slot_is_outside = (trace.slots.path == ROOT) & (trace.slots.activity != Activity.IDLE)
    return bool(trace.cells.ticks[slot_is_outside[trace.cells.slot]].any())
