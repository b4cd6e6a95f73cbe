"""The metric, call and system trees as flat tables, with every row unfolded."""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.selection import joined_names
from tracetune.analyses.sheets.grouping import plain_values
from tracetune.analyses.trees.base import TOP, Numbers, Tree
from tracetune.analyses.trees.call_trees import Flat, TopDown
from tracetune.analyses.trees.metric_tree import MetricTree
from tracetune.analyses.trees.system_tree import SystemTree
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.saved_views.bound_view import BoundView, formula_metrics


class _Row(NamedTuple):
    node: int
    parent_row: int  # counted from 1; 0 stands for the top
    values: Array  # the exclusive value of each column, followed by the inclusive value of each


def metrics_sheet(bound: BoundView) -> Sheet:
    metrics = MetricTree(bound.trace, formula_metrics(bound.trace, bound.view)).metrics
    profile = Profile(bound.trace, bound.selection.scope)
    sheet = Sheet({"metric": [metric.column for metric in metrics]})
    sheet.add("value", [profile.total(metric) for metric in metrics])
    sheet.add("unavailable", [metric.unavailable or None for metric in metrics])
    return sheet


def top_down_sheet(bound: BoundView) -> Sheet:
    tree = TopDown(bound.trace, formula_metrics(bound.trace, bound.view))
    return _tree_sheet(bound, tree, name_column="callpath", with_inclusive=True)


def flat_sheet(bound: BoundView) -> Sheet:
    tree = Flat(bound.trace, formula_metrics(bound.trace, bound.view))
    return _tree_sheet(bound, tree, name_column="region")


def system_sheet(bound: BoundView) -> Sheet:
    return _tree_sheet(bound, SystemTree(bound.trace), name_column="location")


def _tree_sheet(bound: BoundView, tree: Tree, *, name_column: str, with_inclusive: bool = False) -> Sheet:
    """Return the exclusive values of the tree's rows. `with_inclusive` adds the first metric's inclusive value."""
    numbers = tree.numbers(Profile(bound.trace, bound.selection.scope), bound.selection)
    rows = _rows_depth_first(tree, numbers)
    metric_count = len(numbers.columns)
    columns = np.array([row.values for row in rows]).reshape(-1, 2 * metric_count).T
    exclusive, inclusive = columns[:metric_count], columns[metric_count:]

    names = joined_names(["", *(tree.label(row.node) for row in rows)], [0, *(row.parent_row for row in rows)])
    sheet = Sheet({name_column: names[1:]})
    for index, metric in enumerate(numbers.columns):
        sheet.add(metric.column, plain_values(metric, exclusive[index]), metric.show)
        if with_inclusive and index == 0:
            sheet.add(f"{metric.column}_inclusive", plain_values(metric, inclusive[index]), metric.show)
    return sheet


def _rows_depth_first(tree: Tree, numbers: Numbers) -> list[_Row]:
    # An explicit stack, because a call tree may be deeper than Python's limit on recursion.
    rows = []
    stack = _child_rows(tree, numbers, TOP, parent_row=0)[::-1]
    while stack:
        row = stack.pop()
        rows.append(row)
        stack += reversed(_child_rows(tree, numbers, row.node, parent_row=len(rows)))
    return rows


def _child_rows(tree: Tree, numbers: Numbers, parent: int, parent_row: int) -> list[_Row]:
    """Return the rows of those children that have anything within the filter."""
    if not tree.has_children(parent):
        return []
    siblings = numbers.below(parent)
    values_by_child = np.concatenate([siblings.expanded, siblings.collapsed]).T
    rows = []
    for child, values, is_present in zip(tree.children(parent), values_by_child, siblings.present, strict=True):
        if is_present:
            rows.append(_Row(child, parent_row, values))
    return rows
