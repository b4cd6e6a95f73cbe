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

_FEWEST_CALLS = 3  # on one location, for a region to be shown when none is selected
_LEAST_SHARE = 0.5  # of the time of the heaviest such region, for an outer one to be preferred
_MOST_CANDIDATES = 20

_LONGEST_PERIOD = 256
_CALLS_FOR_A_PERIOD = 1 << 14  # only the first so many are looked at
_LEAST_VARIATION = 0.1  # of the steps between logarithms; a flatter series has no period
_LEAST_AUTOCORRELATION = 0.6
_NEARLY_THE_BEST = 0.85  # of the highest autocorrelation

_SHORTEST_PHASE = 3  # in iterations
_MOST_PHASES = 12
_LEAST_STEP = 0.1  # between the levels of two phases, relative to the larger
_MEDIAN_STEP_OF_NOISE = 0.954  # the median difference of two normal values, in standard deviations
_PENALTY = 6  # a cut must lower the squared error by this many times the noise's variance times log(n)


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
    phases: list[int]  # each one's first call, and lastly the number of calls

    def between(self, first: int, stop: int) -> Window:
        """From call `first` up to the start of call `stop`, so that iterations and phases leave no gaps."""
        end = self.start[stop] if stop < len(self.start) else self.end.max()
        return Window(float(self.start[first]), float(end))

    def iteration_of(self, call: int) -> Window:
        first = call - call % self.period
        return self.between(first, first + self.period)

    def sheet(self) -> Sheet:
        trace = self.trace
        count = len(self.start)
        call = np.arange(count)
        region = self.calls.names[-1] if self.calls.names else ""
        sheet = Sheet()
        sheet.add("region", [region] * count)
        sheet.add("process", [int(trace.locations.process[self.location])] * count)
        sheet.add("thread", [int(trace.locations.thread[self.location])] * count)
        sheet.add("start_s", (self.start / trace.header.ticks_per_second).tolist())
        sheet.add("end_s", (self.end / trace.header.ticks_per_second).tolist())
        sheet.add("iteration", (call // self.period + 1).tolist())
        sheet.add("phase", np.searchsorted(self.phases, call, "right").tolist())
        sheet.add("value", self.values.tolist(), self.metric.show)
        return sheet


def call_series(trace: Trace, selection: Selection, metric: Metric) -> CallSeries | None:
    """The series spans the whole run whatever the window, since the user picks a window from its phases."""
    subject = _calls_and_location(trace, selection)
    if subject is None:
        return None
    calls, location = subject
    instances = calls_with_values(Profile(trace, Scope(locations=frozenset([location]))), metric, calls)
    if len(instances) == 0:
        return None
    instances = instances.take(np.argsort(instances.start, kind="stable"))

    period = period_of(np.diff(instances.start), instances.end - instances.start)
    in_whole_iterations = len(instances) // period * period
    iteration_means = np.nan_to_num(instances.value[:in_whole_iterations]).reshape(-1, period).mean(axis=1)
    phases = [iteration * period for iteration in phase_starts(iteration_means)]
    phases.append(len(instances))
    return CallSeries(trace, calls, location, metric, instances.start, instances.end, instances.value, period, phases)


def repeated_calls(trace: Trace, locations: frozenset[int] | None) -> list[Calls]:
    """The call paths that could be a run's iterations: the outermost first, and of those the one with most time."""
    profile = Profile(trace, Scope(locations=locations))
    metrics = metrics_of(trace)
    split = groups.by_path(trace).by_location
    time = np.nan_to_num(profile.values(metrics["inclusive_time"], split.groups))
    visits = np.nan_to_num(profile.values(metrics["visits"], split.groups))
    time_by_path = sums(split.whole, time * (visits >= _FEWEST_CALLS), len(trace.paths))
    heaviest = np.argsort(-time_by_path, kind="stable")[:_MOST_CANDIDATES]
    heaviest = heaviest[time_by_path[heaviest] > 0]
    is_minor = time_by_path[heaviest] < _LEAST_SHARE * time_by_path.max(initial=0)
    return [Calls.of_path(trace, int(path)) for path in heaviest[np.lexsort((trace.paths.depth[heaviest], is_minor))]]


def _calls_and_location(trace: Trace, selection: Selection) -> tuple[Calls, int] | None:
    """The selected calls, or else the outermost that repeat; and where they have the most time."""
    locations = selection.focused_scope.locations
    calls = selection.calls or next(iter(repeated_calls(trace, locations)), None)
    if calls is None:
        return None
    split = groups.by_path(trace).by_location
    time = Profile(trace, Scope(locations=locations)).values(metrics_of(trace)["inclusive_time"], split.groups)
    is_chosen = np.isin(split.whole, calls.paths(trace))
    time_by_location = sums(split.location, np.nan_to_num(time) * is_chosen, len(trace.locations))
    return calls, int(time_by_location.argmax())


def period_of(*series: Array) -> int:
    """The shortest lag at which one of the series repeats about as well as at any; 1 if none repeats."""
    period = 1
    best = _LEAST_AUTOCORRELATION
    for values in series:
        logarithms = np.log1p(np.maximum(values[:_CALLS_FOR_A_PERIOD], 0))
        # Correlate the steps, not the levels: a slow drift or a change of phase is no repetition.
        steps = np.diff(logarithms)
        lags = range(2, min(len(steps) // 3, _LONGEST_PERIOD) + 1)
        if not lags or steps.std() < _LEAST_VARIATION:
            continue
        covariance = np.array([steps[lag:] @ steps[:-lag] / (len(steps) - lag) for lag in lags])
        autocorrelation = covariance / np.mean(steps**2)
        if autocorrelation.max() > best:
            best = autocorrelation.max()
            # Multiples of the period repeat just as well, so take the first lag that comes close.
            period = lags[int(np.argmax(autocorrelation >= _NEARLY_THE_BEST * best))]
    return period


def phase_starts(values: Array) -> list[int]:
    """Binary segmentation: cut where the level changes by more than noise explains, the clearest change first."""
    if len(values) < 2 * _SHORTEST_PHASE:
        return [0]
    # A running median keeps single outliers from making phases of their own.
    triples = np.lib.stride_tricks.sliding_window_view(np.pad(values, 1, "edge"), 3)
    smooth = np.median(triples, axis=1)
    noise_variance = (np.median(np.abs(np.diff(values))) / _MEDIAN_STEP_OF_NOISE) ** 2
    least_gain = _PENALTY * noise_variance * np.log(len(values))

    bounds = [0, len(values)]
    while len(bounds) <= _MOST_PHASES:
        gain, cut = max(_best_cut(smooth, first, stop) for first, stop in itertools.pairwise(bounds))
        if gain <= least_gain:
            break
        bounds = sorted([*bounds, cut])
    return bounds[:-1]


def _best_cut(values: Array, first: int, stop: int) -> tuple[float, int]:
    """By how much one cut of values[first:stop] lowers the squared error at most, and where that cut is."""
    count = stop - first
    left_count = np.arange(_SHORTEST_PHASE, count - _SHORTEST_PHASE + 1)
    if len(left_count) == 0:
        return 0.0, first
    right_count = count - left_count
    running = np.cumsum(values[first:stop])
    left_mean = running[left_count - 1] / left_count
    right_mean = (running[-1] - running[left_count - 1]) / right_count
    gains = left_count * right_count / count * (left_mean - right_mean) ** 2

    best = int(gains.argmax())
    cut = first + int(left_count[best])
    step = abs(left_mean[best] - right_mean[best])
    if step < _LEAST_STEP * max(abs(left_mean[best]), abs(right_mean[best])):
        return 0.0, cut
    return float(gains[best]), cut
