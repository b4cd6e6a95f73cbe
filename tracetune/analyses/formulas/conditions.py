"""Conditions on segments, and quantities that count only where one holds."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.aggregate.bursts import interval_sums, intervals_on, longest_rows, whole_location
from tracetune.analyses.aggregate.from_rows import FromRows
from tracetune.analyses.aggregate.metric import OPERATORS, Metric, Term, leaves_of, term_value, value_from_sums
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch, activity_mask
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.formulas.levels import Level, RowLevel
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace

_LOGIC: dict[str, np.ufunc] = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}


class Condition(ABC):
    @abstractmethod
    def holds(self, trace: Trace, location: int) -> Array:
        """A mask of all the location's rows but the last."""


@dataclass(frozen=True)
class InActivity(Condition):
    activities: tuple[int, ...]

    def holds(self, trace: Trace, location: int) -> Array:
        intervals = intervals_on(trace, location)
        return np.repeat(activity_mask(self.activities)[intervals.activity], intervals.row_count)


@dataclass(frozen=True)
class InRegion(Condition):
    pattern: str  # a name, in which * stands for anything
    with_callees: bool

    def holds(self, trace: Trace, location: int) -> Array:
        return self.paths(trace).take(whole_location(trace, location).paths)

    def paths(self, trace: Trace) -> Array:
        """A mask of the paths on which it holds."""
        paths: Array = np.array(matching(self.pattern, trace.names))[trace.name_of_path]
        if self.with_callees:
            return with_callees(trace, np.flatnonzero(paths))
        return paths


def matching(pattern: str, texts: list[str]) -> list[bool]:
    # A text that really has a star in it, such as `operator*`, means only itself.
    if "*" not in pattern or pattern in texts:
        return [text == pattern for text in texts]
    first, *middle, last = map(re.escape, pattern.split("*"))
    # Atomic groups keep a pattern with many stars from backtracking.
    between = "".join(f"(?>.*?{part})" for part in middle)
    regex = re.compile(f"{first}{between}.*{last}", re.DOTALL)
    return [bool(regex.fullmatch(text)) for text in texts]


@dataclass(frozen=True)
class Logic(Condition):
    operator: str
    parts: tuple[Condition, ...]

    def holds(self, trace: Trace, location: int) -> Array:
        masks = [part.holds(trace, location) for part in self.parts]
        result: Array = _LOGIC[self.operator](*masks)
        return result


@dataclass(frozen=True)
class Comparison(Condition):
    """Compares the values over the whole interval that a segment lies in. It never holds for an absent value."""

    operator: str
    sides: tuple[Term, Term]

    def holds(self, trace: Trace, location: int) -> Array:
        row_count = intervals_on(trace, location).row_count
        # Without a level that can change within an interval, each interval is compared just once.
        by_row = any(isinstance(leaf.amount, RowLevel) for side in self.sides for leaf in leaves_of(side))

        def value_of(leaf: Metric) -> Array:
            if isinstance(leaf.amount, RowLevel):
                return leaf.amount.of_rows(whole_location(trace, location))
            values = interval_values(trace, location, leaf)
            return np.repeat(values, row_count) if by_row else values

        left, right = (term_value(side, value_of) for side in self.sides)
        holds = OPERATORS[self.operator](left, right) & ~np.isnan(left) & ~np.isnan(right)
        if by_row:
            return np.asarray(holds)
        by_interval = np.broadcast_to(holds, len(row_count))  # two constants give a single value
        return np.repeat(by_interval, row_count)


def interval_values(trace: Trace, location: int, metric: Metric) -> Array:
    """The metric's value over each of the location's bursts and library calls."""

    def value_of(leaf: Metric) -> Array:
        # Take a level as it is. Its mean over time may differ in the last bit, and a histogram's bin would then
        # disagree with the condition that selects it.
        if isinstance(leaf.amount, Level):
            exact = leaf.amount.of_intervals(trace, location)
            if exact is not None:
                return exact
        return value_from_sums(leaf, lambda quantity: interval_sums(trace, location, quantity))

    return np.asarray(term_value(metric.term, value_of))


@recent
def rows_where(trace: Trace, location: int, condition: Condition) -> Array:
    return condition.holds(trace, location)


def spans_where(trace: Trace, location: int, mask: Array) -> Spans:
    """A span for each run of consecutive rows in a mask of the location's rows."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)) + trace.row_offsets[location]
    first = changes[0::2]
    stop = changes[1::2]
    time = trace.rows.time
    return Spans.of(location=location, row=first, start=time[first], end=time[stop], path=ANY_PATH)


@dataclass(frozen=True)
class Filtered(FromRows):
    """`quantity where condition`."""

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
        if not mask.any():
            return np.zeros(len(mask))
        amounts: Array = self.quantity.by_row(rows) * mask
        return amounts

    def instances(self, totals: SlotSums, paths: Array) -> Instances | None:
        """The instances of filtered time are the spans in which the condition holds, such as bursts."""
        if not isinstance(self.quantity, Seconds):
            return None
        locations = np.flatnonzero(totals.locations).tolist()
        return Instances.joined(Instances.empty(), *(self._spans_on(location, totals, paths) for location in locations))

    def _spans_on(self, location: int, totals: SlotSums, paths: Array) -> Instances:
        trace = totals.trace
        rows = replace(whole_location(trace, location), window=totals.window)
        mask = rows_where(trace, location, self.condition) & paths.take(rows.paths)
        if not mask.any():
            return Instances.empty()
        spans = spans_where(trace, location, mask)
        first = spans.row - rows.first
        seconds_by_row = self.quantity.by_row(rows) * mask
        seconds = np.add.reduceat(seconds_by_row, first)
        path = rows.paths[longest_rows(seconds_by_row, first)]
        start, end = spans.clipped(totals.window)
        return Instances(spans.location, path, start, end, seconds).take(seconds > 0)


def condition_of(metric: Metric) -> Condition | None:
    """The condition that filters all of the metric, if there is one. Outside it, the metric has nothing."""
    conditions = set()
    for leaf in leaves_of(metric.term):
        if not isinstance(leaf.amount, Filtered):
            return None
        conditions.add(leaf.amount.condition)
    return conditions.pop() if len(conditions) == 1 else None
