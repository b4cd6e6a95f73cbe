"""One region's calls on one location, in order, with the iterations and the stable phases among them."""

import itertools
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.instances import calls_with_values
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.basics.arrays import Array, sums
from tracetune.basics.sheet import Sheet
from tracetune.traces.trace import Trace

_FEWEST_CALLS = 8  # on one location, for a region to be chosen unasked
_LONGEST_PERIOD = 256
_CALLS_FOR_A_PERIOD = 1 << 14
_REPEATS_FROM = 0.6  # of autocorrelation
_SHORTEST_PHASE, _MOST_PHASES = 3, 12
_LEAST_STEP = 0.1  # between the levels of two phases, relative to the larger


@dataclass(frozen=True)
class CallSeries:
    trace: Trace
    calls: Calls
    location: int
    metric: Metric
    start: Array  # in ticks
    end: Array
    values: Array
    period: int  # calls in an iteration
    phases: list[int]  # each one's first call, and lastly their number

    def between(self, first: int, stop: int) -> Window:
        """Up to the next call, so that iterations and phases leave no gaps."""
        return Window(float(self.start[first]), float(self.start[stop] if stop < len(self.start) else self.end.max()))

    def iteration_of(self, call: int) -> Window:
        first = call - call % self.period
        return self.between(first, first + self.period)

    def sheet(self) -> Sheet:
        number, rate, sheet = np.arange(len(self.start)), self.trace.header.ticks_per_second, Sheet()
        sheet.add("region", [self.calls.names[-1] if self.calls.names else ""] * len(number))
        for key in ("process", "thread"):
            sheet.add(key, [int(getattr(self.trace.locations, key)[self.location])] * len(number))
        sheet.add("start_s", (self.start / rate).tolist())
        sheet.add("end_s", (self.end / rate).tolist())
        sheet.add("iteration", (number // self.period + 1).tolist())
        sheet.add("phase", np.searchsorted(self.phases, number, "right").tolist())
        sheet.add("value", self.values.tolist(), self.metric.show)
        return sheet


def call_series(trace: Trace, selection: Selection, metric: Metric) -> CallSeries | None:
    """Of the selected calls, or else of the repeated ones with the most time; where they have the most time.

    It spans the whole run, since its phases and iterations are what the filter is set from.
    """
    profile, known = Profile(trace, Scope(None, selection.focused_scope.locations)), metrics_of(trace)
    split = groups.by_path(trace).by_location
    time, visits = (np.nan_to_num(profile.values(known[key], split.groups)) for key in ("inclusive_time", "visits"))
    calls = selection.calls
    if calls is None and np.any(time * (visits >= _FEWEST_CALLS)):
        by_path = sums(split.whole, time * (visits >= _FEWEST_CALLS), len(trace.paths))
        calls = Calls.of_path(trace, int(by_path.argmax()))
    if calls is None:
        return None
    location = int(sums(split.location, time * np.isin(split.whole, calls.paths(trace)), 1).argmax())
    found = calls_with_values(Profile(trace, Scope(None, frozenset([location]))), metric, calls)
    if len(found) == 0:
        return None
    found = found.take(np.argsort(found.start, kind="stable"))
    period = period_of(np.diff(found.start), found.end - found.start)
    whole_iterations = np.nan_to_num(found.value[: len(found) // period * period]).reshape(-1, period).mean(axis=1)
    phases = [first * period for first in phase_starts(whole_iterations)]
    return CallSeries(
        trace, calls, location, metric, found.start, found.end, found.value, period, [*phases, len(found)]
    )


def period_of(*series: Array) -> int:
    """The shortest lag at which one of the series repeats about as well as at any; 1 if none does."""
    best, period = _REPEATS_FROM, 1
    for values in series:
        values = np.log1p(np.maximum(values[:_CALLS_FOR_A_PERIOD], 0))
        # Steps, not levels: a slow drift or a change of phase is no repetition.
        steps = np.diff(values)
        lags = range(2, min(len(steps) // 3, _LONGEST_PERIOD) + 1)
        if not lags or steps.std() < _LEAST_STEP:
            continue
        alike = np.array([steps[lag:] @ steps[:-lag] / (len(steps) - lag) for lag in lags]) / np.mean(steps**2)
        if alike.max() > best:
            best, period = alike.max(), lags[int(np.argmax(alike >= 0.85 * alike.max()))]
    return period


def phase_starts(values: Array) -> list[int]:
    """Splits where the level changes by more than the noise explains, the clearest change first."""
    if len(values) < 2 * _SHORTEST_PHASE:
        return [0]
    # A running median keeps single outliers from making phases of their own.
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(values, 1, "edge"), 3), axis=1)
    noise = (np.median(np.abs(np.diff(values))) / 0.954) ** 2
    bounds = [0, len(values)]
    while len(bounds) <= _MOST_PHASES:
        gain, cut = max(_best_cut(smooth[first:stop], first) for first, stop in itertools.pairwise(bounds))
        if gain <= 6 * noise * np.log(len(values)):
            break
        bounds = sorted([*bounds, cut])
    return bounds[:-1]


def _best_cut(values: Array, first: int) -> tuple[float, int]:
    """By how much a cut lowers the squared error at most, and where."""
    left = np.arange(_SHORTEST_PHASE, len(values) - _SHORTEST_PHASE + 1)
    if len(left) == 0:
        return 0.0, first
    running, right = np.cumsum(values), len(values) - left
    before, after = running[left - 1] / left, (running[-1] - running[left - 1]) / right
    gains = left * right / len(values) * (before - after) ** 2
    best = int(gains.argmax())
    is_large = abs(before[best] - after[best]) >= _LEAST_STEP * max(abs(before[best]), abs(after[best]))
    return float(gains[best]) * bool(is_large), first + int(left[best])
