"""Conditions on segments, and quantities that count only where one holds."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import interval_sums, intervals_on, longest_rows, whole_location
from tracetune.analyses.aggregate.metric import OPERATORS, Metric, Term, leaves_of, term_value, value_from_sums
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.formulas.levels import EventValue, FromRows, Level
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ACTIVITIES
from tracetune.traces.trace import Trace


class Condition(ABC):
    @abstractmethod
    def holds(self, trace: Trace, location: int) -> Array:
        """For each of the location's rows but the last."""


@dataclass(frozen=True)
class InActivity(Condition):
    activities: tuple[int, ...]

    def holds(self, trace: Trace, location: int) -> Array:
        intervals = intervals_on(trace, location)
        return np.repeat(np.isin(np.arange(ACTIVITIES), self.activities)[intervals.activity], intervals.rows)


@dataclass(frozen=True)
class InRegion(Condition):
    pattern: str  # a name, in which * stands for anything
    with_callees: bool

    def paths(self, trace: Trace) -> Array:
        parts = self.pattern.split("*")
        # Atomic groups keep a pattern with many stars from backtracking.
        middle = "".join(f"(?>.*?{re.escape(part)})" for part in parts[1:-1])
        like = re.compile(f"{re.escape(parts[0])}{middle}.*{re.escape(parts[-1])}", re.DOTALL)
        is_exact = self.pattern in trace.name_ids or len(parts) == 1
        names = [name == self.pattern if is_exact else bool(like.fullmatch(name)) for name in trace.names]
        paths: Array = np.array(names)[trace.name_of_path]
        return with_callees(trace, np.flatnonzero(paths)) if self.with_callees else paths

    def holds(self, trace: Trace, location: int) -> Array:
        rows = whole_location(trace, location)
        return self.paths(trace).take(trace.rows.path[rows.first : rows.stop])


@dataclass(frozen=True)
class Logic(Condition):
    operator: str
    parts: tuple[Condition, ...]

    def holds(self, trace: Trace, location: int) -> Array:
        masks = [part.holds(trace, location) for part in self.parts]
        result: Array = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}[self.operator](*masks)
        return result


@dataclass(frozen=True)
class Comparison(Condition):
    """Its metrics have their values over the whole burst or call that a segment lies in."""

    operator: str
    sides: tuple[Term, Term]

    def holds(self, trace: Trace, location: int) -> Array:
        rows = intervals_on(trace, location).rows
        by_row = any(isinstance(leaf.amount, EventValue) for side in self.sides for leaf in leaves_of(side))

        def value_of(leaf: Metric) -> Array:
            if isinstance(leaf.amount, EventValue):
                return leaf.amount.of_rows(whole_location(trace, location))
            values = interval_values(trace, location, leaf)
            return np.repeat(values, rows) if by_row else values

        left, right = (term_value(side, value_of) for side in self.sides)
        result = OPERATORS[self.operator](left, right) & ~np.isnan(left) & ~np.isnan(right)
        return np.asarray(result) if by_row else np.repeat(np.broadcast_to(result, len(rows)), rows)


def interval_values(trace: Trace, location: int, metric: Metric) -> Array:
    def value_of(leaf: Metric) -> Array:
        # A mean of equal values need not be that value to the last bit, and bins must agree with conditions.
        if isinstance(leaf.amount, Level) and (exact := leaf.amount.of_intervals(trace, location)) is not None:
            return exact
        return value_from_sums(leaf, lambda quantity: interval_sums(trace, location, quantity))

    return np.asarray(term_value(metric.formula or metric, value_of))


@recent
def rows_where(trace: Trace, location: int, condition: Condition) -> Array:
    return condition.holds(trace, location)


def spans_where(trace: Trace, location: int, mask: Array) -> Spans:
    """The runs of a mask of the location's rows."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)) + trace.row_offsets[location]
    start, end = trace.rows.time[edges].reshape(-1, 2).T
    return Spans.of(location=location, row=edges[::2], start=start, end=end, path=ANY_PATH)


@dataclass(frozen=True)
class Filtered(FromRows):
    quantity: Quantity
    condition: Condition
    is_sparse = True

    @property
    def unfiltered(self) -> Quantity:
        return self.quantity.unfiltered

    def measured_on(self, trace: Trace) -> Array | None:
        return self.quantity.measured_on(trace)

    def by_row(self, rows: Stretch) -> Array:
        offset = rows.trace.row_offsets[rows.location]
        mask = rows_where(rows.trace, rows.location, self.condition)[rows.first - offset : rows.stop - offset]
        return self.quantity.by_row(rows) * mask if mask.any() else np.zeros(len(mask))

    def instances(self, totals: SlotSums, paths: Array) -> Instances | None:
        """Filtered time has the stretches in which the condition holds, such as bursts."""
        if not isinstance(self.quantity, Seconds):
            return None
        trace, found = totals.trace, [Instances(*np.zeros((5, 0), np.int64))]
        for location in np.flatnonzero(totals.locations).tolist():
            own = whole_location(trace, location)
            rows = Stretch(trace, location, own.first, own.stop, totals.window)
            mask = rows_where(trace, location, self.condition) & paths.take(trace.rows.path[own.first : own.stop])
            if mask.any():
                spans, seconds = spans_where(trace, location, mask), self.quantity.by_row(rows) * mask
                first = spans.row - own.first
                path, value = trace.rows.path[own.first + longest_rows(seconds, first)], np.add.reduceat(seconds, first)
                found.append(Instances(spans.location, path, *spans.clipped(totals.window), value).take(value > 0))
        return Instances.joined(*found)


def condition_of(metric: Metric) -> Condition | None:
    """The one outside of which the metric has nothing."""
    amounts = [leaf.amount for leaf in leaves_of(metric.formula or metric)]
    conditions = {each.condition if isinstance(each, Filtered) else None for each in amounts}
    return conditions.pop() if len(conditions) == 1 else None
