"""Where the time went between runs. Call paths are matched by their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import scheduling_checks
from tracetune.analyses.selection.rows import calls_of, path_mask
from tracetune.analyses.selection.selection import Calls, Scope, joined_names
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.arrays import Array
from tracetune.basics.names import shortened
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import ABSENT, Unit, show
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

# The summary names call paths until they account for this share of the change, but no more than a few.
_SHARE_TO_EXPLAIN = 0.8
_MOST_NAMED = 3
_DEVIATIONS_OF_NOISE = 2
_ROWS_FOR_THE_PERIOD = 100_000

_EXCLUSIVE = 0
_INCLUSIVE = 1


@dataclass(frozen=True)
class Side:
    """What a comparison needs of one run. It does not keep the trace open."""

    source: str
    metric: Metric
    runtime_s: float
    total: float
    parent: Array  # of each call path
    names: list[str]  # of each call path's region
    values: Array  # [exclusive or inclusive, path]
    occurs: Array
    how_added: str
    caveats: tuple[str, ...] = ()  # why the run may not be comparable with another
    sample: float = 0.0  # how much of the metric one sample stands for; 0 if it is measured exactly


def side_of(trace: Trace, scope: Scope, metric: Metric, per_thread: bool = False) -> Side:
    profile = Profile(trace, scope)
    paths = groups.by_path(trace)
    threads = 1
    if per_thread and metric.adds_up:
        threads = max(int(np.sum(trace.is_thread & profile.sums.locations)), 1)
    values = np.array([profile.values(metric, paths), profile.values(metric, paths, inclusive=True)])
    return Side(
        source=str(trace.source),
        metric=metric,
        runtime_s=trace.seconds(profile.sums.window.length),
        total=profile.total(metric) / threads,
        parent=trace.paths.parent.copy(),
        names=[trace.regions.name[region] for region in trace.paths.region.tolist()],
        values=values / threads,
        occurs=profile.occurs(paths),
        how_added="per thread" if per_thread else "over all threads",
        sample=_worth_of_a_sample(trace, metric) / threads,
        caveats=tuple(
            f"{check.text}, in {trace.name}" for check in scheduling_checks(trace) if "speedup" in check.weakens
        ),
    )


def _worth_of_a_sample(trace: Trace, metric: Metric) -> float:
    if not (trace.header.sampled and metric.adds_up and metric.unit is Unit.SECONDS):
        return 0.0
    lengths = np.diff(trace.rows.time[:_ROWS_FOR_THE_PERIOD])
    rows = trace.rows.take(slice(len(lengths)))
    is_entered = np.bincount(trace.slots.path, trace.slots.entered, len(trace.paths)) > 0
    sampled_lengths = lengths[~is_entered[rows.path] & (rows.path != ROOT) & (lengths > 0)]
    if len(trace.samples):  # several in a row may have made one row, but each has an entry here
        return max(Profile(trace, Scope()).total(metrics_of(trace)["useful_time"]) / len(trace.samples), 0.0)
    return trace.seconds(float(np.percentile(sampled_lengths, 25))) if len(sampled_lengths) else 0.0


class Comparison:
    """The runs' call trees, merged into one. Node 0 is the time outside any region; the first run is the baseline."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.sides = list(sides)
        self.metric = sides[0].metric
        self.parent = [-1]
        self.names = [sides[0].names[ROOT]]
        self._node_ids: dict[tuple[int, str], int] = {}  # by parent and name
        nodes_by_side = [self._merge_paths(side) for side in sides]

        self.values = np.full((len(sides), 2, len(self.names)), np.nan)  # [run, exclusive or inclusive, node]
        self.occurs = np.zeros(len(self.names), bool)
        for values, side, nodes in zip(self.values, sides, nodes_by_side, strict=True):
            # On a path that a run never takes, a sum is zero, but a ratio is unknown.
            if side.metric.adds_up and not side.metric.unavailable:
                values[:] = 0.0
            is_known = side.occurs | np.isfinite(side.values)
            values[:, nodes] = np.where(is_known, side.values, values[:, nodes])
            self.occurs[nodes] |= side.occurs | (np.nan_to_num(side.values[_INCLUSIVE]) != 0)

    def path_names(self, node: int) -> tuple[str, ...]:
        names = []
        while node != ROOT:
            names.append(self.names[node])
            node = self.parent[node]
        return tuple(reversed(names))

    def is_noise(self, run: int, before: Array | float, after: Array | float) -> Array:
        """Whether a change from the baseline is one that sampling alone would often give."""
        variance = np.abs(before) * self.sides[0].sample + np.abs(after) * self.sides[run].sample
        return np.asarray(np.abs(np.subtract(after, before)) <= _DEVIATIONS_OF_NOISE * np.sqrt(variance))

    def show_change(self, change: float | None) -> str:
        if change is None or not np.isfinite(change):
            return ABSENT
        size = self.metric.show(abs(change))
        if size == self.metric.show(0):
            return size
        return f"+{size}" if change > 0 else f"−{size}"

    def sheet(self, inclusive: bool = False, outside: bool = False) -> Sheet:
        """For each run after the first, its call paths with the largest change first."""
        values = self.values[:, _INCLUSIVE if inclusive else _EXCLUSIVE]
        run, node = self._rows(values, outside)
        before = values[0, node]
        after = values[run, node]
        change = after - before
        total_change = np.array([side.total - self.sides[0].total for side in self.sides])[run]
        with np.errstate(all="ignore"):
            relative = change / np.abs(before)
            share = change / total_change if self.metric.adds_up else np.full(len(change), np.nan)

        sheet = Sheet()
        for side in self.sides:
            if side.metric.unavailable:
                sheet.unavailable[side.metric.column] = f"{side.source}: {side.metric.unavailable}"
        if caveats := [caveat for side in self.sides for caveat in side.caveats]:
            sheet.caveats["change"] = "; ".join(caveats)
        callpaths = joined_names(self.names, self.parent)
        sheet.add("callpath", [callpaths[index] for index in node.tolist()])
        sheet.add("a", before.tolist(), self.metric.show)
        sheet.add("b", after.tolist(), self.metric.show)
        sheet.add("change", change.tolist(), self.show_change)
        sheet.add("relative", relative.tolist(), "{:+.1%}".format)
        sheet.add("share", share.tolist(), partial(show, unit=Unit.FRACTION))
        if any(side.sample for side in self.sides):
            changes = zip(run.tolist(), before.tolist(), after.tolist(), strict=True)
            sheet.add("within_noise", [bool(self.is_noise(*each)) for each in changes], lambda is_so: "yes" * is_so)
        if len(self.sides) > 2:
            sheet.add("trace", [self.sides[index].source for index in run.tolist()])
        return sheet

    def summary(self, run: int) -> str:
        """A sentence or two on what changed from the baseline to this run, and where."""
        return self._changes_text(run) + self._caveats_text(self.sides[run])

    def _caveats_text(self, side: Side) -> str:
        return "".join(f" May be off: {caveat}." for caveat in (*self.sides[0].caveats, *side.caveats))

    def _changes_text(self, run: int) -> str:
        baseline = self.sides[0]
        side = self.sides[run]
        runtime = _runtime_sentence(baseline.runtime_s, side.runtime_s)
        total_change = side.total - baseline.total
        if not np.isfinite(total_change):
            return runtime

        label = self.metric.label
        if self.metric.adds_up:
            label += f", {baseline.how_added},"
        sentence = f"{label} went from {self.metric.show(baseline.total)} to {self.metric.show(side.total)}"
        if self.metric.adds_up and total_change != 0:
            largest = self._largest_changes(run, total_change)
            if largest:
                sentence += f", mostly in {', '.join(largest)}"
        return f"{runtime} {sentence}."

    def regressions(self, limit: float, higher_is_better: bool | None = None) -> list[str]:
        """A message for each run that is worse than the baseline by more than the fraction `limit`."""
        if higher_is_better is None:
            higher_is_better = self.metric.low_is_bad or self.metric.balance
        messages = [self._regression(side, limit, higher_is_better) for side in self.sides[1:]]
        return [message for message in messages if message]

    def _merge_paths(self, side: Side) -> list[int]:
        """Add the run's call paths to the tree, and return the node of each."""
        nodes = [ROOT]
        for parent_path, name in zip(side.parent[1:].tolist(), side.names[1:], strict=True):
            parent = nodes[parent_path]
            if (parent, name) not in self._node_ids:
                self._node_ids[parent, name] = len(self.names)
                self.parent.append(parent)
                self.names.append(name)
            nodes.append(self._node_ids[parent, name])
        return nodes

    def _rows(self, values: Array, outside: bool) -> tuple[Array, Array]:
        """The run and the node of each row of the sheet. `values` is of [run, node]."""
        nodes = np.flatnonzero(self.occurs)
        if not outside:
            nodes = nodes[nodes != ROOT]
        runs = np.arange(1, len(self.sides))
        run = np.repeat(runs, len(nodes))
        node = np.tile(nodes, len(runs))
        size = np.nan_to_num(np.abs(values[run, node] - values[0, node]), nan=-1)
        order = np.lexsort((-size, run))
        return run[order], node[order]

    def _largest_changes(self, run: int, total_change: float) -> list[str]:
        """The regions that changed most in the same direction as the total, each with its change."""
        changes = np.nan_to_num(self.values[run, _EXCLUSIVE] - self.values[0, _EXCLUSIVE])
        shares = changes / total_change
        texts = []
        explained = 0.0
        for node in np.argsort(-shares, kind="stable")[:_MOST_NAMED]:
            if shares[node] <= 0 or explained >= _SHARE_TO_EXPLAIN:
                break
            before, after = self.values[[0, run], _EXCLUSIVE, node]
            if not self.is_noise(run, before, after):
                texts.append(f"{shortened(self.names[node])} ({self.show_change(changes[node])})")
            explained += shares[node]
        return texts

    def _regression(self, side: Side, limit: float, higher_is_better: bool) -> str | None:
        baseline = self.sides[0]
        if self.metric.key == "time":
            # The total of all threads' time grows with their number, so judge the runtime instead.
            name = "the runtime"
            before = baseline.runtime_s
            after = side.runtime_s
        else:
            name = self.metric.column
            before = baseline.total
            after = side.total

        loss = before - after if higher_is_better else after - before
        if not np.isfinite(loss):
            return f"{side.source}: {name} cannot be compared with {baseline.source}, since one of them lacks it"
        if loss > limit * abs(before):
            worse = f"{loss / abs(before):.1%} worse" if before else "worse"
            values = f"{self.metric.show(after)} against {self.metric.show(before)}"
            return f"{side.source}: {name} is {worse} than in {baseline.source} ({values}), above {limit * 100:g}%"
        return None


def anchor_of(trace: Trace, region: str) -> float | None:
    """The tick at which to line this run up with others, or None if it never enters the region.

    That is the region's first entry. Without a region, it is the last exit of MPI_Init, or else the run's start.
    """
    if not region:
        window = mpi_window(trace)
        return window.start if window else 0.0
    wanted = path_mask(trace, Calls((region,), rooted=False).paths(trace))
    entries = [float(trace.rows.time[first].min()) for first, _ in calls_of(trace, wanted)]
    return min(entries, default=None)


def _runtime_sentence(before_s: float, after_s: float) -> str:
    sentence = f"The runtime went from {show(before_s, Unit.SECONDS)} to {show(after_s, Unit.SECONDS)}"
    if before_s:
        sentence += f" ({after_s / before_s - 1:+.1%})"
    return sentence + "."
