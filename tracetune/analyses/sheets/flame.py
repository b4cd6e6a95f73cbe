"""A flame graph: each call as a box as wide as its value, on top of its caller or of its callee."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.sheets.comparison import Comparison
from tracetune.basics.arrays import Array, sums
from tracetune.basics.sheet import Sheet
from tracetune.traces.codes import ROOT

_NARROWEST = 2e-4  # of the whole; a narrower box is left out
_DEEPEST = 200
_EXCLUSIVE = 0


class FlameBox(NamedTuple):
    names: tuple[str, ...]  # from the first level to this box
    start: float
    value: float
    before: float  # in the baseline

    def calls(self, is_bottom_up: bool) -> Calls:
        return Calls(self.names[::-1], rooted=False) if is_bottom_up else Calls(self.names, inclusive=True)


@dataclass(frozen=True)
class Flame:
    """The widths are of the comparison's last run. If it has two, the first is the baseline."""

    comparison: Comparison
    boxes: list[FlameBox]
    total: float
    is_bottom_up: bool

    @property
    def is_differential(self) -> bool:
        return len(self.comparison.sides) > 1

    def sheet(self) -> Sheet:
        sheet = Sheet({"callpath": ["/".join(box.calls(self.is_bottom_up).names) for box in self.boxes]})
        sheet.add(self.comparison.metric.column, [box.value for box in self.boxes], self.comparison.metric.show)
        if self.is_differential:
            sheet.add("baseline", [box.before for box in self.boxes], self.comparison.metric.show)
        return sheet


def flame(comparison: Comparison, *, is_bottom_up: bool) -> Flame:
    """The metric must add up. The widest of a box's children comes first."""
    own = np.nan_to_num(comparison.values[[0, -1], _EXCLUSIVE]).clip(0)
    own[:, ROOT] = 0
    total = float(own[1].sum())
    parent = np.array(comparison.parent)
    names, name_of_node = np.unique(np.array(comparison.names, object), return_inverse=True)
    inclusive = own.copy()
    for node in range(len(parent) - 1, ROOT, -1):
        inclusive[:, parent[node]] += inclusive[:, node]
    by_parent = np.argsort(parent, kind="stable")
    first_child = np.searchsorted(parent[by_parent], np.arange(len(parent) + 1))

    def callees(node: int) -> tuple[Array, Array]:
        nodes = by_parent[first_child[node] : first_child[node + 1]]
        return nodes, inclusive[:, nodes]

    def callers(nodes: Array, values: Array) -> tuple[Array, Array]:
        has_caller = parent[nodes] > ROOT
        return parent[nodes][has_caller], values[:, has_caller]

    boxes = []
    # Each entry has the nodes that make up the next level above a box, with their values.
    with_value = np.flatnonzero(own.any(axis=0))
    nodes, values = (with_value, own[:, with_value]) if is_bottom_up else callees(ROOT)
    pending: list[tuple[tuple[str, ...], float, Array, Array]] = [((), 0.0, nodes, values)]
    while pending:
        path, start, nodes, values = pending.pop()
        level_names, group = np.unique(name_of_node[nodes], return_inverse=True)
        before, after = (sums(group, of_run, len(level_names)) for of_run in values)
        for index in np.argsort(-after, kind="stable").tolist():
            if after[index] <= _NARROWEST * total or len(path) == _DEEPEST:
                break
            box = FlameBox((*path, names[level_names[index]]), start, float(after[index]), float(before[index]))
            boxes.append(box)
            members = group == index
            above = callers(nodes[members], values[:, members]) if is_bottom_up else callees(int(nodes[members][0]))
            pending.append((box.names, start, *above))
            start += box.value
    return Flame(comparison, boxes, total, is_bottom_up)
