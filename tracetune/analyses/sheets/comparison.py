"""Where the time went between runs. Call paths are matched by their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.rows import calls_of
from tracetune.analyses.selection.selection import Calls, Scope
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import ABSENT, Unit, show
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_EXPLAINS = 0.8  # the share of a change that the named call paths should account for
_MOST_NAMED = 3


@dataclass(frozen=True)
class Side:
    """What a comparison needs of one run; it does not keep the trace open."""

    source: str
    metric: Metric
    runtime_s: float
    total: float
    parent: Array
    names: list[str]
    values: Array  # [own or inclusive, path]
    occurs: Array
    how_added: str


def side_of(trace: Trace, scope: Scope, metric: Metric, per_thread: bool = False) -> Side:
    profile, paths = Profile(trace, scope), groups.by_path(trace)
    threads = max(int(np.sum(trace.is_thread & profile.sums.locations)), 1) if per_thread and metric.adds_up else 1
    values = np.array([profile.values(metric, paths, inclusive) for inclusive in (False, True)]) / threads
    names = [trace.regions.name[region] for region in trace.paths.region.tolist()]
    runtime, total = trace.seconds(profile.sums.window.length), profile.total(metric) / threads
    return Side(
        str(trace.source),
        metric,
        runtime,
        total,
        trace.paths.parent.copy(),
        names,
        values,
        profile.occurs(paths),
        "per thread" if per_thread else "over all threads",
    )


class Comparison:
    """The runs' call trees as one. Node 0 is the time outside any region; the first run is the baseline."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.sides, self.metric = list(sides), sides[0].metric
        self.parent, self.names = [-1], [sides[0].names[ROOT]]
        known: dict[tuple[int, str], int] = {}
        nodes = []
        for side in sides:
            own = [ROOT]
            for parent, name in zip(side.parent[1:].tolist(), side.names[1:], strict=True):
                if (node := known.setdefault((own[parent], name), len(self.names))) == len(self.names):
                    self.parent.append(own[parent])
                    self.names.append(name)
                own.append(node)
            nodes.append(own)
        self.values = np.full((len(sides), 2, len(self.names)), np.nan)  # [run, own or inclusive, node]
        self.occurs = np.zeros(len(self.names), bool)
        for values, side, own in zip(self.values, sides, nodes, strict=True):
            # A run has none of a sum on a path that it never takes; a ratio there is unknown.
            values[:] = 0.0 if side.metric.adds_up and not side.metric.unavailable else np.nan
            values[:, own] = np.where(side.occurs | np.isfinite(side.values), side.values, values[:, own])
            self.occurs[own] |= side.occurs | (np.nan_to_num(side.values[1]) != 0)

    def path_names(self, node: int) -> tuple[str, ...]:
        names = []
        while node != ROOT:
            names.append(self.names[node])
            node = self.parent[node]
        return tuple(reversed(names))

    def show_change(self, change: float | None) -> str:
        if change is None or not np.isfinite(change):
            return ABSENT
        size = self.metric.show(abs(change))
        return size if size == self.metric.show(0) else f"{'+' if change > 0 else '−'}{size}"

    def sheet(self, inclusive: bool = False, outside: bool = False) -> Sheet:
        """For each run after the first, its call paths with the largest change first."""
        nodes = np.flatnonzero(self.occurs & (outside | (np.arange(len(self.names)) != ROOT)))
        texts = [self.names[ROOT]]
        for parent, name in zip(self.parent[1:], self.names[1:], strict=True):
            texts.append(name if parent == ROOT else f"{texts[parent]}/{name}")
        run, node = np.repeat(np.arange(1, len(self.sides)), len(nodes)), np.tile(nodes, len(self.sides) - 1)
        a, b = self.values[0, int(inclusive), node], self.values[run, int(inclusive), node]
        order = np.lexsort((-np.nan_to_num(np.abs(b - a), nan=-1), run))
        run, node, a, b = run[order], node[order], a[order], b[order]
        overall = np.array([side.total - self.sides[0].total for side in self.sides])[run]
        sheet = Sheet(
            unavailable={
                side.metric.column: f"{side.source}: {side.metric.unavailable}"
                for side in self.sides
                if side.metric.unavailable
            }
        )
        sheet.add("callpath", [texts[each] for each in node.tolist()])
        sheet.add("a", a.tolist(), self.metric.show)
        sheet.add("b", b.tolist(), self.metric.show)
        sheet.add("change", (b - a).tolist(), self.show_change)
        with np.errstate(all="ignore"):
            sheet.add("relative", ((b - a) / np.abs(a)).tolist(), "{:+.1%}".format)
            shares = (b - a) / overall if self.metric.adds_up else np.full(len(a), np.nan)
        sheet.add("share", shares.tolist(), partial(show, unit=Unit.FRACTION))
        if len(self.sides) > 2:
            sheet.add("trace", [self.sides[each].source for each in run.tolist()])
        return sheet

    def summary(self, run: int) -> str:
        """The answer to "where did it go?", for one run against the first."""
        base, side = self.sides[0], self.sides[run]
        before, after = (show(each.runtime_s, Unit.SECONDS) for each in (base, side))
        text = f"The runtime went from {before} to {after}" + (
            f" ({side.runtime_s / base.runtime_s - 1:+.1%})." if base.runtime_s else "."
        )
        if not np.isfinite(overall := side.total - base.total):
            return text
        label = self.metric.label + (f", {base.how_added}," if self.metric.adds_up else "")
        text += f" {label} went from {self.metric.show(base.total)} to {self.metric.show(side.total)}"
        if not self.metric.adds_up or overall == 0:
            return text + "."
        changes = np.nan_to_num(self.values[run, 0] - self.values[0, 0])
        order = np.argsort(-changes / overall, kind="stable")[:_MOST_NAMED]
        count = int(np.searchsorted(np.cumsum(np.maximum(changes[order] / overall, 0)), _EXPLAINS)) + 1
        named = [
            f"{self.names[node]} ({self.show_change(changes[node])})"
            for node in order[:count]
            if changes[node] / overall > 0
        ]
        return f"{text}, mostly in {', '.join(named)}." if named else text + "."

    def regressions(self, limit: float, higher_is_better: bool | None = None) -> list[str]:
        """Time is judged by the runtime, which does not grow with the ranks; any other metric by its total."""
        base, is_time, found = self.sides[0], self.metric.key == "time", []
        low_is_bad = (self.metric.low_is_bad or self.metric.balance) if higher_is_better is None else higher_is_better
        for side in self.sides[1:]:
            before, after = (each.runtime_s if is_time else each.total for each in (base, side))
            name = "the runtime" if is_time else self.metric.column
            worse = before - after if low_is_bad else after - before
            if not np.isfinite(worse):
                found.append(f"{side.source}: {name} cannot be compared with {base.source}, since one of them lacks it")
            elif worse > limit * abs(before):
                by = f"{worse / abs(before):.1%} " if before else ""
                values = f"{self.metric.show(after)} against {self.metric.show(before)}"
                found.append(
                    f"{side.source}: {name} is {by}worse than in {base.source} ({values}), above {limit * 100:g}%"
                )
        return found


def anchor_of(trace: Trace, region: str) -> float | None:
    """Where runs are lined up: at a region's first entry, or without one at the last exit of MPI_Init."""
    if not region:
        return phase.start if (phase := mpi_window(trace)) else 0.0
    wanted = np.isin(np.arange(len(trace.paths)), Calls((region,), rooted=False).paths(trace))
    return min((float(trace.rows.time[first].min()) for first, _ in calls_of(trace, wanted)), default=None)
