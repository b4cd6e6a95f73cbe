"""Machines, processes and threads, with the selected metric of the selected calls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.contents.roles import is_summary, location_label
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree, bars_for, numbers_by_node
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


class SystemTree(Tree):
    """Nodes are numbered through the machines, then the processes, then the locations.

    A process with a single location is a leaf, and a machine without any process is left out.
    """

    title = "Location"

    def __init__(self, trace: Trace, with_summaries: bool = True) -> None:
        super().__init__(trace)
        self._labels = [
            *trace.machines.name,
            *trace.processes.name,
            *(location_label(trace, each) for each in range(len(trace.locations))),
        ]
        self._kinds = list(trace.machines.kind)
        self._kinds += ["process"] * len(trace.processes)
        self._kinds += [""] * len(trace.locations)

        process_node = len(trace.machines) + trace.locations.process
        location_node = len(trace.machines) + len(trace.processes) + np.arange(len(trace.locations))
        parents = np.concatenate([trace.machines.parent, trace.processes.machine, process_node]).astype(np.int64)
        is_alone = np.bincount(process_node)[process_node] == 1
        self._levels = _levels(parents, leaves=np.where(is_alone, process_node, location_node))

        self._children: dict[int, list[int]] = defaultdict(list)
        by_location = self._levels.T if with_summaries else self._levels.T[~is_summary(trace)]
        for node in dict.fromkeys(by_location[by_location != TOP].tolist()):
            self._children[int(parents[node])].append(node)

    def children(self, node: int) -> Sequence[int]:
        return self._children.get(node, [])

    def label(self, node: int) -> str:
        return self._labels[node]

    def about(self, node: int) -> str:
        kind = self._kinds[node]
        return f"{self.label(node)} ({kind})" if kind else self.label(node)

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        trace = self.trace
        metric = find_metric(trace, selection.metric)
        if metric.balance:
            # A single location has no balance. Its time shows where an imbalance comes from.
            metric = find_metric(trace, "time")
        calls = selection.calls
        code = groups.one_group(trace, calls.paths(trace)) if calls else groups.everything(trace)
        inclusive = calls is not None and calls.inclusive

        node_count = len(self._labels)
        values = np.full(node_count, np.nan)
        present = np.zeros(node_count, bool)
        bars = np.zeros(node_count)
        for level in self._levels:
            nodes = level[(level != TOP) & profile.sums.locations]
            present[nodes] = True
            values[nodes] = profile.values(metric, code.regrouped(level, node_count), inclusive)[nodes]
            # Each depth has its own full bar, so that an imbalance among thousands of ranks stays visible.
            bars[nodes] = bars_for(metric, values[nodes], total=0.0, peers=values[nodes])
        return numbers_by_node(self, [metric], Siblings.of_one_column(values, bars, present))

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        locations = np.flatnonzero((self._levels == node).any(axis=0))
        return replace(selection, focus=frozenset(locations.tolist()))

    def route(self, selection: Selection) -> list[int]:
        """Down to the deepest node that holds all of the focus."""
        if not selection.focus:
            return []
        route = []
        for nodes in self._levels[:, sorted(selection.focus)]:
            if nodes[0] != TOP and np.all(nodes == nodes[0]):
                route.append(int(nodes[0]))
        return route


def _levels(parents: Array, leaves: Array) -> Array:
    """[depth, location]: the node at that depth on the way to the location's leaf. Below the leaf, it is TOP."""
    depth = np.zeros(len(parents), np.int64)
    for node, parent in enumerate(parents.tolist()):
        if parent != TOP:
            depth[node] = depth[parent] + 1

    levels = np.full((depth[leaves].max() + 1, len(leaves)), TOP)
    locations = np.arange(len(leaves))
    nodes = leaves
    while len(nodes):
        levels[depth[nodes], locations] = nodes
        has_parent = parents[nodes] != TOP
        locations = locations[has_parent]
        nodes = parents[nodes[has_parent]]
    return levels
