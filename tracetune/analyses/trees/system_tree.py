"""Machines, processes and threads, with the selected metric of the selected calls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree, bars_for, numbers_by_node
from tracetune.traces.trace import Trace


class SystemTree(Tree):
    """A process with one location is a leaf, and a machine without any process is left out."""

    title = "Location"

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        first_process = len(trace.machines)
        first_location = first_process + len(trace.processes)
        self._labels = [*trace.machines.name, *trace.processes.name, *trace.locations.name]
        self._kinds = [*trace.machines.kind, *["process"] * len(trace.processes), *[""] * len(trace.locations)]
        process = trace.locations.process + first_process
        self._parents = np.concatenate([trace.machines.parent, trace.processes.machine, process]).astype(np.int64)
        alone = np.bincount(process)[process] == 1
        leaves = np.where(alone, process, first_location + np.arange(len(process)))
        # For each depth, every location's node there, or TOP.
        depth = np.zeros(len(self._parents), np.int64)
        for node, parent in enumerate(self._parents.tolist()):
            depth[node] = 0 if parent == TOP else depth[parent] + 1
        self._levels = np.full((depth[leaves].max() + 1, len(leaves)), TOP)
        locations, nodes = np.arange(len(leaves)), leaves
        while len(nodes):
            self._levels[depth[nodes], locations] = nodes
            above = self._parents[nodes] != TOP
            locations, nodes = locations[above], self._parents[nodes[above]]
        self._children: dict[int, list[int]] = defaultdict(list)
        for node in dict.fromkeys(self._levels.T[self._levels.T != TOP].tolist()):
            self._children[int(self._parents[node])].append(node)

    def children(self, node: int) -> Sequence[int]:
        return self._children.get(node, [])

    def label(self, node: int) -> str:
        return self._labels[node]

    def about(self, node: int) -> str:
        return f"{self.label(node)} ({self._kinds[node]})" if self._kinds[node] else self.label(node)

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        trace, calls, count = self.trace, selection.calls, len(self._labels)
        metric = find_metric(trace, selection.metric)
        if metric.balance:  # one location has no balance; its values show why the whole has little
            metric = find_metric(trace, "time")
        code = groups.one_group(trace, calls.paths(trace)) if calls else groups.everything(trace)
        values, present = np.full(count, np.nan), np.zeros(count, bool)
        for level in self._levels:
            nodes = level[(level != TOP) & profile.sums.locations]
            present[nodes] = True
            values[nodes] = profile.values(metric, code.regrouped(level, count), bool(calls and calls.inclusive))[nodes]
        # Each depth has its own full bar, so that an imbalance among thousands of ranks stays visible.
        bars = np.zeros(count)
        for level in self._levels:
            nodes = level[level != TOP]
            bars[nodes] = bars_for(metric, values[nodes], 0.0, values[nodes])
        return numbers_by_node(self, [metric], Siblings(values[None], values[None], np.array([bars, bars]), present))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        locations = np.flatnonzero((self._levels == node).any(axis=0))
        return replace(selection, focus=frozenset(locations.tolist()))

    def route(self, selection: Selection) -> list[int]:
        """To the deepest node that holds all of the focus."""
        if not selection.focus:
            return []
        nodes = self._levels[:, sorted(selection.focus)]
        return [int(level[0]) for level in nodes if level[0] != TOP and np.all(level == level[0])]
