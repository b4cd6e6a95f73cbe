"""Turns Metric records into counter readings, which are running totals or levels whatever mode they were written in.

In OTF2 a *metric* is a list of *members*, and each record has a value for each member. A member is our counter.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.readers.otf2.callbacks import METRIC_FIRST_VALUE, METRIC_ID, METRIC_VALUE_COUNT, Batch
from tracetune.readers.otf2.definition_records import (
    Group,
    Location,
    LocationGroup,
    MetricClass,
    MetricInstance,
    MetricMember,
    SystemTreeNode,
)
from tracetune.readers.otf2.event_records import KIND
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CounterMode, LocationKind

# A member's mode has two halves of four bits. The low one says what a value is, and the high one when it holds.
_ACCUMULATED, _ABSOLUTE, _RELATIVE = range(3)
_SINCE_START, _AT_POINT, _SINCE_LAST, _UNTIL_NEXT = range(4)
_LEVEL_MODES = {_SINCE_LAST: CounterMode.LEVEL_SINCE_LAST, _UNTIL_NEXT: CounterMode.LEVEL_UNTIL_NEXT}
_VALUE_TYPES = {4: np.uint64, 8: np.int64, 10: np.float64}
_BINARY_BASE = 0
_LOCATION_SCOPE = 0
_LARGEST_EXPONENT = 100  # a larger one comes from damage, and is ignored

_Scope = Location | LocationGroup | SystemTreeNode | Group


@dataclass(frozen=True)
class _Member:
    counter: int
    dtype: Any
    scale: float
    is_level: bool
    is_increment: bool  # each value is the amount of one interval, and not a running total
    looks_ahead: bool  # that interval begins at the reading, and does not end there


@dataclass(frozen=True)
class _Metric:
    members: list[_Member]
    subject: int | None = None  # the location that it measures, if another one records it


Metrics = dict[int, _Metric]  # by the id of a metric class or instance


def define_metrics(
    records: GlobalDefinitions, definitions: Definitions, locations: list[Location], levels: tuple[str, ...]
) -> Metrics:
    """Defines a counter for each member. A metric that has an undefined member is left out."""
    members = dict(records.by_id(MetricMember))
    for member_id, member in members.items():
        name = records.text(member.name)
        if any(name == pattern or fnmatchcase(name, pattern) for pattern in levels):
            members[member_id] = member._replace(mode=16 * _AT_POINT + _ABSOLUTE)
    metrics: Metrics = {}
    subjects = _subjects(records, definitions, locations)
    for metric_id, (metric_class, suffix) in _classes_and_suffixes(records, subjects).items():
        member_ids = metric_class.members.tolist()
        if member_ids and all(member_id in members for member_id in member_ids):
            defined = [_define_member(records, definitions, members[member_id], suffix) for member_id in member_ids]
            metrics[metric_id] = _Metric(defined, subjects.get(metric_id))
    return metrics


def _subjects(records: GlobalDefinitions, definitions: Definitions, locations: list[Location]) -> dict[int, int]:
    """For each instance whose scope is a thread other than its recorder, our index of that thread."""
    threads = {
        location.id: index
        for index, location in enumerate(locations)
        if definitions.locations[index]["kind"] == LocationKind.THREAD
    }
    return {
        instance.id: threads[instance.scope]
        for instance in records.all(MetricInstance)
        if instance.scope_kind == _LOCATION_SCOPE and instance.scope in threads and instance.scope != instance.recorder
    }


def _classes_and_suffixes(
    records: GlobalDefinitions, subjects: Mapping[int, int]
) -> dict[int, tuple[MetricClass, str]]:
    """Returns the class of each metric, and a suffix for the names of its counters.

    One location may record the same class for several *scopes*, such as devices. The suffix then names the scope.
    """
    classes = records.by_id(MetricClass)
    scopes_of_kind: dict[int, Mapping[int, _Scope]] = {
        _LOCATION_SCOPE: records.by_id(Location),
        1: records.by_id(LocationGroup),
        2: records.by_id(SystemTreeNode),
        3: records.by_id(Group),
    }
    instances = [instance for instance in records.all(MetricInstance) if instance.metric_class in classes]
    scope_count = Counter((instance.metric_class, instance.recorder) for instance in instances)

    metrics = {class_id: (metric_class, "") for class_id, metric_class in classes.items()}
    for instance in instances:
        suffix = ""
        if scope_count[instance.metric_class, instance.recorder] > 1 and instance.id not in subjects:
            scope_name = str(instance.scope)
            if scope := scopes_of_kind.get(instance.scope_kind, {}).get(instance.scope):
                scope_name = records.text(scope.name, scope_name)
            suffix = f" ({scope_name})"
        metrics[instance.id] = (classes[instance.metric_class], suffix)
    return metrics


def _define_member(records: GlobalDefinitions, definitions: Definitions, record: MetricMember, suffix: str) -> _Member:
    timing, meaning = divmod(record.mode, 16)
    is_level = meaning == _ABSOLUTE
    mode = _LEVEL_MODES.get(timing, CounterMode.LEVEL_AT_POINT) if is_level else CounterMode.CUMULATIVE
    name = records.text(record.name, f"metric {record.id}") + suffix
    base = 2.0 if record.base == _BINARY_BASE else 10.0
    exponent = record.exponent if abs(record.exponent) <= _LARGEST_EXPONENT else 0
    return _Member(
        counter=definitions.counter(name, mode, records.text(record.unit), records.text(record.description)),
        dtype=_VALUE_TYPES.get(record.value_type, np.uint64),
        scale=base**exponent,
        is_level=is_level,
        is_increment=timing in (_SINCE_LAST, _UNTIL_NEXT) or (meaning == _RELATIVE and timing == _AT_POINT),
        looks_ahead=timing == _UNTIL_NEXT,
    )


class LocationMetrics:
    """Takes the Metric records of one location or of a bundle, a batch at a time."""

    def __init__(self, metrics: Metrics, builder: LocationBuilder) -> None:
        self._metrics = metrics
        self._builder = builder
        # What is carried from batch to batch, by metric and counter.
        self._sum_of_increments: dict[tuple[int, int], Any] = {}
        self._first_total: dict[tuple[int, int], Any] = {}
        # By subject and counter: the metric that gives it, and the time of its latest reading.
        self._source_of_counter: dict[tuple[int | None, int], tuple[int, int]] = {}

    def add(self, batch: Batch, events: Array, row_of_event: Array) -> None:
        """`events` are the indices of the Metric records in the batch."""
        metric_of_event = batch.arguments[METRIC_ID, events]
        for metric in _distinct(metric_of_event):
            definition = self._metrics.get(metric, _Metric([]))
            members = definition.members
            events_of_metric = events[metric_of_event == metric]
            valid = _valid_events(batch, events_of_metric, members)
            if len(valid) < len(events_of_metric):
                self._builder.report_damage("counter readings that are no numbers or fit no definition were left out")
                unsound_count = len(events_of_metric) - len(valid)
                self._builder.ledger.leave_after_all("Metric records", "unsound Metric records", unsound_count)
            if len(valid) == 0:
                continue
            first_value = batch.arguments[METRIC_FIRST_VALUE, valid]
            time = batch.time[valid]
            location = self._builder.location_of(valid)
            starts = np.flatnonzero(run_starts(location))
            values = {}
            for index, member in enumerate(members):
                if member.counter in values or self._is_given_by_another(metric, member, time):
                    self._builder.ledger.left["values of a counter that is recorded twice"] += len(valid)
                    continue
                raw = batch.values[first_value + index].view(member.dtype)
                values[member.counter] = self._unscaled_readings(metric, member, raw, starts) * member.scale
            if values and definition.subject is None:
                self._builder.add_readings(tuple(values), time, row_of_event[valid], list(values.values()), location)
            elif values and definition.subject is not None:
                self._builder.add_readings_of_other(definition.subject, tuple(values), time, list(values.values()))

    def _is_given_by_another(self, metric: int, member: _Member, time: Array) -> bool:
        """Two metrics that give one total at the same time must not add up. They may take turns, though."""
        key = (self._metrics[metric].subject, member.counter)
        source, latest = self._source_of_counter.get(key, (metric, 0))
        if source != metric and not member.is_increment and time[0] < latest:
            return True
        self._source_of_counter[key] = (metric, int(time[-1]))
        return False

    def _unscaled_readings(self, metric: int, member: _Member, raw: Array, starts: Array) -> Array:
        """Each location's values begin at one of `starts`."""
        if member.is_level:
            return raw.astype(np.float64)
        key = (metric, member.counter)
        if member.is_increment:
            sums = [np.cumsum(increments, dtype=np.float64) for increments in np.split(raw, starts[1:])]
            totals: Array = self._sum_of_increments.get(key, 0.0) + np.concatenate(sums)
            self._sum_of_increments[key] = totals[-1]
            if member.looks_ahead:
                totals = totals - raw
            return totals
        # The first total is subtracted while they are integers, because a float cannot hold every bit of a large one.
        first_totals = self._first_total.setdefault(key, raw[starts])
        since_first: Array = raw - np.repeat(first_totals, np.diff(starts, append=len(raw)))
        if member.dtype is not np.float64:
            since_first = since_first.view(np.int64).astype(np.float64)
        return since_first


def are_plain_readings(metrics: Metrics, batch: Batch) -> bool:
    """Whether all are sound and of the recording location itself, and no two metrics give the same counter."""
    events = np.flatnonzero(batch.kind == KIND["Metric"])
    metric_of_event = batch.arguments[METRIC_ID, events]
    counters: list[int] = []
    for metric in _distinct(metric_of_event) if len(events) else []:
        definition = metrics.get(metric, _Metric([]))
        own_events = events[metric_of_event == metric]
        if definition.subject is not None or len(_valid_events(batch, own_events, definition.members)) < len(
            own_events
        ):
            return False
        counters += [member.counter for member in definition.members]
    return len(set(counters)) == len(counters)


def _distinct(metric_ids: Array) -> list[int]:
    if metric_ids.min() == metric_ids.max():  # the usual case, and much faster to find out
        return [int(metric_ids[0])]
    distinct: list[int] = np.unique(metric_ids).tolist()
    return distinct


def _valid_events(batch: Batch, events: Array, members: list[_Member]) -> Array:
    """Returns the events that have a finite value for each member of their metric."""
    if not members:
        return events[:0]
    valid: Array = events[batch.arguments[METRIC_VALUE_COUNT, events] == len(members)]
    for index, member in enumerate(members):
        if member.dtype is np.float64:
            values = batch.values[batch.arguments[METRIC_FIRST_VALUE, valid] + index].view(np.float64)
            valid = valid[np.isfinite(values)]
    return valid
