"""Every metric of the trace, with its value over the whole scope."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate.metric import Metric, ratio
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.trees.base import TOP, Numbers, Shown, Siblings, Tree, all_shown, numbers_by_node, value_text
from tracetune.basics.arrays import Array
from tracetune.basics.units import Unit
from tracetune.traces.trace import Trace

_VALUE_COLUMN = Metric("value", "Value", Unit.COUNT, "Over all call paths and locations that the filter leaves.")
_TIME_NODE = 0  # the catalogue begins with it


class MetricTree(Tree):
    """Nodes are indices into `metrics`."""

    title = "Metric"

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        super().__init__(trace, formulas)
        self.metrics = [metric for metric in metrics_of(trace).values() if metric.relevant]
        self.metrics += formulas
        self._node_of_key = {metric.key: node for node, metric in enumerate(self.metrics)}
        self._parents = np.array([self._node_of_key.get(metric.parent or "", TOP) for metric in self.metrics])

    def children(self, node: int) -> Sequence[int]:
        return list(np.flatnonzero(self._parents == node).tolist())

    def label(self, node: int) -> str:
        return self.metrics[node].label

    def about(self, node: int) -> str:
        metric = self.metrics[node]
        lines = [f"{metric.label} ({metric.column})", metric.about]
        if metric.unavailable:
            lines.append(f"Absent: {metric.unavailable}.")
        else:
            lines += [f"May be off: {caveat}." for caveat in caveats(self.trace, metric.key)]
        return "\n".join(lines)

    def text(self, node: int, column: Metric, value: float) -> str:
        return value_text(self.trace, self.metrics[node], value)

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        values = np.array([profile.total(metric) for metric in self.metrics])
        table = Siblings.of_one_column(values, self._bars(values), present=~np.isnan(values))
        return numbers_by_node(self, [_VALUE_COLUMN], table)

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        metric = self.metrics[node]
        if metric.unavailable and metric in self.formulas:
            return selection  # the formula may not even compile for this trace
        return replace(selection, metric=metric.key)

    def route(self, selection: Selection) -> list[int]:
        return self._route_to(self._node_of_key.get(selection.metric, TOP))

    def hot_path(self, numbers: Numbers, start: int = TOP, shows: Shown = all_shown) -> list[int]:
        """The metrics at the top level cannot be compared with each other, so it begins at time."""
        if start == TOP:
            return [_TIME_NODE, *super().hot_path(numbers, _TIME_NODE, shows)]
        return super().hot_path(numbers, start, shows)

    def _route_to(self, node: int) -> list[int]:
        upwards = []
        while node != TOP:
            upwards.append(node)
            node = int(self._parents[node])
        return upwards[::-1]

    def _bars(self, values: Array) -> Array:
        """A fraction shows itself, and a part its share of the metric at the top. That has a full bar, if any parts."""
        nodes = range(len(values))
        top_level_ancestor = [self._route_to(node)[0] for node in nodes]
        has_parts = np.isin(nodes, self._parents)
        shares = np.where(self._parents == TOP, has_parts & (values > 0), ratio(values, values[top_level_ancestor]))
        is_fraction = [metric.unit is Unit.FRACTION for metric in self.metrics]
        bars: Array = np.nan_to_num(np.where(is_fraction, values, shares)).clip(0, 1)
        return bars
