"""Every metric of the trace, with its value over the whole scope."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile, ratio
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.trees.base import TOP, Numbers, Shown, Siblings, Tree, marked, numbers_by_node
from tracetune.basics.units import Unit
from tracetune.traces.trace import Trace

_VALUE = Metric("value", "Value", Unit.COUNT, "Over all call paths and locations that the filter leaves.")


class MetricTree(Tree):
    title = "Metric"

    def __init__(self, trace: Trace, formulas: tuple[Metric, ...] = ()) -> None:
        super().__init__(trace, formulas)
        self.metrics = [*(metric for metric in metrics_of(trace).values() if metric.relevant), *formulas]
        self._nodes = {metric.key: node for node, metric in enumerate(self.metrics)}
        self._parents = np.array([self._nodes.get(metric.parent or "", TOP) for metric in self.metrics])

    def children(self, node: int) -> Sequence[int]:
        return list(np.flatnonzero(self._parents == node).tolist())

    def label(self, node: int) -> str:
        return self.metrics[node].label

    def about(self, node: int) -> str:
        metric = self.metrics[node]
        notes = [f"May be off: {each}." for each in caveats(self.trace, metric.key)]
        notes = [f"Absent: {metric.unavailable}."] if metric.unavailable else notes
        return "\n".join([f"{metric.label} ({metric.column})", metric.about, *notes])

    def text(self, node: int, column: Metric, value: float) -> str:
        return marked(self.trace, self.metrics[node], value)

    def numbers(self, profile: Profile, selection: Selection) -> Numbers:
        values = np.array([profile.total(metric) for metric in self.metrics])
        has_children = np.isin(np.arange(len(values)), self._parents)
        top = np.arange(len(values))
        while np.any(self._parents[top] != TOP):
            top = np.where(self._parents[top] != TOP, self._parents[top], top)
        shares = np.where(self._parents != TOP, ratio(values, values[top]), has_children & (values > 0))
        bars = np.nan_to_num(np.where([metric.unit is Unit.FRACTION for metric in self.metrics], values, shares))
        table = Siblings(values[None], values[None], np.array([bars, bars]).clip(0, 1), ~np.isnan(values))
        return numbers_by_node(self, [_VALUE], table)

    def choose(self, selection: Selection, node: int, expanded: bool) -> Selection:
        is_lacking = self.metrics[node] in self.formulas and self.metrics[node].unavailable
        return selection if is_lacking else replace(selection, metric=self.metrics[node].key)

    def route(self, selection: Selection) -> list[int]:
        route = [self._nodes.get(selection.metric, TOP)]
        while route[0] != TOP:
            route.insert(0, int(self._parents[route[0]]))
        return route[1:]

    def hot_path(self, numbers: Numbers, start: int = TOP, shows: Shown = lambda parent, child: True) -> list[int]:
        """Metrics of different kinds cannot be compared, so it begins at time."""
        return [0] * (start == TOP) + super().hot_path(numbers, max(start, 0), shows)
