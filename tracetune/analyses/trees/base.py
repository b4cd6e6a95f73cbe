"""What the trees share. A tree's shape depends only on the trace; its numbers change with the selection."""

from abc import ABC, abstractmethod
from collections import deque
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

Shown = Callable[[int, int], bool]  # given a parent and its child, whether a search leaves the child visible


def all_shown(parent: int, child: int) -> bool:
    return True


@dataclass(frozen=True)
class Siblings:
    """The numbers of one node's children."""

    collapsed: Array  # [column, child]: what a child shows while it is collapsed
    expanded: Array  # [column, child]
    bars: Array  # [collapsed or expanded, child]: the first column's share of a full bar
    present: Array  # whether the child has anything in the scope

    @classmethod
    def of_one_column(cls, values: Array, bars: Array, present: Array) -> "Siblings":
        """For nodes that show one number, whether they are expanded or not."""
        column = values[np.newaxis]
        return cls(column, column, np.array([bars, bars]), present)

    def take(self, nodes: Array) -> "Siblings":
        return Siblings(self.collapsed[:, nodes], self.expanded[:, nodes], self.bars[:, nodes], self.present[nodes])


@dataclass(frozen=True)
class Numbers:
    columns: list[Metric]
    below: Callable[[int], Siblings]  # the numbers of a node's children


class Tree(ABC):
    """Nodes are integers, whose meaning each tree chooses."""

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

    def short_label(self, node: int) -> str:
        """The label as people read it."""
        return self.label(node)

    def has_children(self, node: int) -> bool:
        return len(self.children(node)) > 0

    def about(self, node: int) -> str:
        """The node's tooltip."""
        return self.label(node)

    def region(self, node: int) -> int | None:
        """The id of the region name whose colour the node has."""
        return None

    def text(self, node: int, column: Metric, value: float) -> str:
        return value_text(self.trace, column, value)

    def wants_expanded(self, selection: Selection) -> bool | None:
        """Whether the selected node must be expanded to show the selection's number; None if it makes no difference."""
        return None

    def search(self, text: str) -> dict[int, bool]:
        """The nodes that match or have a match below them, and for each whether it has one below."""
        has_match_below: dict[int, bool] = {}
        for node, parent in reversed(self._nodes_and_parents()):
            if node in has_match_below or self._matches(node, text):
                has_match_below.setdefault(node, False)
                has_match_below[parent] = True
        return has_match_below

    def hot_path(self, numbers: Numbers, start: int = TOP, shows: Shown = all_shown) -> list[int]:
        """Down from `start`, the visible child with the worst value each time."""
        route = []
        node = start
        while self.has_children(node):
            children = self.children(node)
            is_shown = [shows(node, child) for child in children]
            values = np.where(is_shown, numbers.below(node).collapsed[0], np.nan)
            if not np.any(np.nan_to_num(values)):
                break
            worst = np.nanargmin(values) if numbers.columns[0].low_is_bad else np.nanargmax(values)
            node = children[int(worst)]
            route.append(node)
        return route

    def _matches(self, node: int, text: str) -> bool:
        return text.casefold() in self.label(node).casefold()

    def _nodes_and_parents(self) -> list[tuple[int, int]]:
        """Every node with its parent, breadth first."""
        pairs = []
        parents = deque([TOP])
        while parents:
            parent = parents.popleft()
            for child in self.children(parent):
                pairs.append((child, parent))
                parents.append(child)
        return pairs


def is_approximate(trace: Trace, metric: Metric) -> bool:
    return not metric.balance and bool(caveats(trace, metric.key))


def value_text(trace: Trace, metric: Metric, value: float) -> str:
    """The value, marked as approximate if a fault of the trace weakens it."""
    if value > 0 and is_approximate(trace, metric):
        return f"≈ {metric.show(value)}"
    return metric.show(value)


def bars_for(metric: Metric, values: Array, total: float, peers: Array) -> Array:
    """Each value's share of a full bar.

    A balance fills its bar at 100%, a sum at the total, and anything else at the largest of `peers`.
    """
    largest = np.abs(peers[np.isfinite(peers)]).max(initial=0.0)
    if metric.balance:
        full = 1.0
    elif metric.adds_up:
        full = max(abs(total), largest)
    else:
        full = largest
    if full > 0:
        bars: Array = np.clip(np.nan_to_num(np.abs(values) / full), 0, 1)
        return bars
    return np.zeros_like(values)


def numbers_by_node(tree: Tree, columns: list[Metric], all_nodes: Siblings) -> Numbers:
    """For a tree whose numbers are computed for all nodes at once."""

    def below(node: int) -> Siblings:
        return all_nodes.take(np.asarray(tree.children(node), np.int64))

    return Numbers(columns, below)
