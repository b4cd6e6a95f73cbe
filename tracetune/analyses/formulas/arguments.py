"""The arguments of calls in formulas: `arg("size")`, `arg("file") == "*.h"` and `arg_sum("bytes")`."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.arguments import arguments_on, values_of_rows
from tracetune.analyses.aggregate.bursts import whole_location
from tracetune.analyses.aggregate.from_rows import FromRows
from tracetune.analyses.aggregate.quantities import Seconds, Stretch
from tracetune.analyses.formulas.conditions import Condition, matching
from tracetune.analyses.formulas.levels import RowLevel
from tracetune.basics.arrays import Array, pick, sums
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class ArgumentValue(RowLevel):
    name: int

    def of_rows(self, rows: Stretch) -> Array:
        return values_of_rows(rows, self.name).value

    def by_row(self, rows: Stretch) -> Array:
        return np.nan_to_num(super().by_row(rows))


@dataclass(frozen=True)
class TimeWithArgument(FromRows):
    """What the argument's mean is taken over."""

    name: int

    def by_row(self, rows: Stretch) -> Array:
        seconds: Array = Seconds().by_row(rows) * ~np.isnan(values_of_rows(rows, self.name).value)
        return seconds


@dataclass(frozen=True)
class ArgumentSum(FromRows):
    name: int
    is_sparse = True

    def by_row(self, rows: Stretch) -> Array:
        arguments = arguments_on(rows.trace, rows.location)
        row, time, value = arguments.row, arguments.time, np.nan_to_num(arguments.value)
        is_named = arguments.name == self.name
        if not is_named.any():
            marks = rows.trace.marks
            marks = marks.take(slice(*np.searchsorted(marks.location, [rows.location, rows.location + 1])))
            row, time, value, is_named = marks.row, marks.time, marks.value, marks.kind == self.name
        counted = is_named & (row >= rows.first) & (row < rows.stop) & rows.in_window(time)
        return sums(row[counted] - rows.first, value[counted], rows.count)


@dataclass(frozen=True)
class ArgumentIs(Condition):
    name: int
    pattern: str  # in which * stands for anything

    def holds(self, trace: Trace, location: int) -> Array:
        text = values_of_rows(whole_location(trace, location), self.name).text
        labels, label_of_row = np.unique(text, return_inverse=True)
        is_match = np.array(matching(self.pattern, [trace.labels.text[label] for label in labels.tolist()]), bool)
        return pick(is_match, np.where(text >= 0, label_of_row, -1), False)
