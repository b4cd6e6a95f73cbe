"""A tree's shape depends only on the trace; its numbers come and go with the selection."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.health import caveats
from tracetune.analyses.selection.selection import Selection
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace

TOP = -1  # the parent of the top-level nodes

Shown = Callable[[int, int], bool]


@dataclass(frozen=True)
class Siblings:
    """The numbers of one node's children, as [column, child]."""

    collapsed: Array
    expanded: Array
    bars: Array  # the first column's share of a full bar: [collapsed or expanded, child]
    present: Array  # whether the child has anything in the scope


@dataclass(frozen=True)
class Numbers:
    columns: list[Metric]
    below: Callable[[int], Siblings]


class Tree(ABC):
    title: str

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        self.trace = trace
        self.formulas = formulas  # the user's, which get rows or columns of their own

    @abstractmethod
    def children(self, node: int) -> Sequence[int]: ...

    @abstractmethod
    def label(self, node: int) -> str: ...

    @abstractmethod
    def numbers(self, profile: Profile, selection: Selection) -> Numbers: ...

    @abstractmethod
    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        """The selection after a click on this node."""

    @abstractmethod
    def route(self, selection: Selection) -> list[int]:
        """The nodes from the top down to the one that is selected."""

    def has_children(self, node: int) -> bool:
        return len(self.children(node)) > 0

    def about(self, node: int) -> str:
        return self.label(node)

    def region(self, node: int) -> int | None:
        """The id of the region name whose colour the node has."""
        return None

    def text(self, node: int, column: Metric, value: float) -> str:
        return marked(self.trace, column, value)

    def wants_expanded(self, selection: Selection) -> bool | None:
        """Whether the selected node must be expanded for its number to be the selection's."""
        return None

    def search(self, text: str) -> dict[int, bool]:
        """The nodes that match or lead to a match, and for each whether it leads to one."""
        found: dict[int, bool] = {}
        order = list(self._walk())
        for node, parent in reversed(order):
            if node in found or text.casefold() in self.label(node).casefold():
                found.setdefault(node, False)
                found[parent] = True
        return found

    def hot_path(self, numbers: Numbers, start: int = TOP, shows: Shown = lambda parent, child: True) -> list[int]:
        """Down from `start`, the child with the worst value each time, among those that a search leaves."""
        route = [start]
        while self.has_children(route[-1]):
            children = self.children(route[-1])
            values = np.where(
                [shows(route[-1], child) for child in children], numbers.below(route[-1]).collapsed[0], np.nan
            )
            if not np.any(np.nan_to_num(values)):
                break
            worst = np.nanargmin(values) if numbers.columns[0].low_is_bad else np.nanargmax(values)
            route.append(children[int(worst)])
        return route[1:]

    def _walk(self) -> list[tuple[int, int]]:
        """(node, parent) for all nodes, parents first."""
        order = [(child, TOP) for child in self.children(TOP)]
        for node, _ in order:
            order.extend((child, node) for child in self.children(node))
        return order


def marked(trace: Trace, metric: Metric, value: float) -> str:
    """A number that a fault of the trace weakens says so."""
    return "≈ " * bool(value > 0 and not metric.balance and caveats(trace, metric.key)) + metric.show(value)


def bars_for(metric: Metric, values: Array, total: float, largest: Array) -> Array:
    """A sum fills its bar at the total, a fraction at 100%, and anything else at the largest value."""
    finite = np.abs(largest[np.isfinite(largest)])
    full = 1.0 if metric.balance else max(abs(total) if metric.adds_up else 0.0, finite.max(initial=0.0))
    bars: Array = np.clip(np.nan_to_num(np.abs(values) / full), 0, 1) if full > 0 else np.zeros_like(values)
    return bars


def numbers_by_node(tree: Tree, columns: list[Metric], table: Siblings) -> Numbers:
    """For a tree whose numbers are known for all nodes at once."""

    def below(node: int) -> Siblings:
        children = np.asarray(tree.children(node), np.int64)
        return Siblings(*(values[..., children] for values in vars(table).values()))

    return Numbers(columns, below)
