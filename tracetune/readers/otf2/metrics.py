"""Metric records as counter readings: running totals or levels, whatever mode they were written in."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.callbacks import Batch
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CounterMode

# The two halves of OTF2's metric mode.
_ACCUMULATED, _ABSOLUTE, _RELATIVE = range(3)
_SINCE_START, _AT_POINT, _SINCE_LAST, _UNTIL_NEXT = range(4)
_LEVELS = {_SINCE_LAST: CounterMode.LEVEL_SINCE_LAST, _UNTIL_NEXT: CounterMode.LEVEL_UNTIL_NEXT}
_VALUE_TYPES = {4: np.uint64, 8: np.int64, 10: np.float64}
_SCOPES = ("Location", "LocationGroup", "SystemTreeNode", "Group")
_LARGEST_EXPONENT = 100


@dataclass(frozen=True)
class _Member:
    counter: int
    dtype: Any
    scale: float
    is_level: bool
    is_change: bool  # each value is the amount of one interval
    looks_ahead: bool  # and that interval begins at the reading


Metrics = dict[int, list[_Member]]


def define_metrics(source: GlobalDefinitions, definitions: Definitions) -> Metrics:
    members, classes = source.by_id("MetricMember"), source.by_id("MetricClass")
    scopes = {kind: source.by_id(record) for kind, record in enumerate(_SCOPES)}
    instances = [each for each in source.all["MetricInstance"] if each.metric_class in classes]
    recorded = Counter((each.metric_class, each.recorder) for each in instances)
    layouts = {each.id: (each, "") for each in classes.values()}
    for instance in instances:
        # One recorder may measure the same thing for several devices or nodes.
        scope = scopes.get(instance.scope_kind, {}).get(instance.scope)
        is_ambiguous = recorded[instance.metric_class, instance.recorder] > 1
        scope_name = source.text(scope.name, str(instance.scope)) if scope else instance.scope
        layouts[instance.id] = (classes[instance.metric_class], f" ({scope_name})" if is_ambiguous else "")
    return {
        metric: [_member(source, definitions, members[each], suffix) for each in layout.members.tolist()]
        for metric, (layout, suffix) in layouts.items()
        if layout.size and all(each in members for each in layout.members.tolist())
    }


def _member(source: GlobalDefinitions, definitions: Definitions, record: Any, suffix: str) -> _Member:
    timing, kind = divmod(record.mode, 16)
    is_level = kind == _ABSOLUTE
    mode = _LEVELS.get(timing, CounterMode.LEVEL_AT_POINT) if is_level else CounterMode.CUMULATIVE
    name = source.text(record.name, f"metric {record.id}") + suffix
    exponent = record.exponent if abs(record.exponent) <= _LARGEST_EXPONENT else 0
    return _Member(
        counter=definitions.counter(name, mode, source.text(record.unit), source.text(record.about)),
        dtype=_VALUE_TYPES.get(record.value_type, np.uint64),
        scale=(10.0 if record.base else 2.0) ** exponent,
        is_level=is_level,
        is_change=timing in (_SINCE_LAST, _UNTIL_NEXT) or (kind == _RELATIVE and timing == _AT_POINT),
        looks_ahead=timing == _UNTIL_NEXT,
    )


class LocationMetrics:
    def __init__(self, metrics: Metrics, builder: LocationBuilder) -> None:
        self._metrics = metrics
        self._builder = builder
        self._carried: dict[tuple[int, int], Any] = {}  # the first value, or the total so far

    def add(self, batch: Batch, events: Array, row_of_event: Array) -> None:
        ids = batch.arguments[0, events]
        for metric in np.unique(ids).tolist() if ids.min() != ids.max() else [int(ids[0])]:
            members, own = self._metrics.get(metric, []), events[ids == metric]
            sound = own[batch.arguments[1, own] == len(members)] if members else own[:0]
            for index, member in enumerate(members):
                if member.dtype is np.float64:
                    sound = sound[np.isfinite(batch.values[batch.arguments[2, sound] + index].view(np.float64))]
            if len(sound) < len(own):
                self._builder.report_damage("counter readings that are no numbers or fit no definition were left out")
            if len(sound):
                first_value = batch.arguments[2, sound]
                values = [
                    self._readings(metric, member, batch.values[first_value + index].view(member.dtype))
                    for index, member in enumerate(members)
                ]
                counters = tuple(member.counter for member in members)
                self._builder.add_readings(counters, batch.time[sound], row_of_event[sound], values)

    def _readings(self, metric: int, member: _Member, raw: Array) -> Array:
        key = (metric, member.counter)
        if member.is_level:
            values = raw.astype(np.float64)
        elif member.is_change:
            totals = self._carried.get(key, 0.0) + np.cumsum(raw, dtype=np.float64)
            self._carried[key] = totals[-1]
            values = totals - raw if member.looks_ahead else totals
        else:
            # Subtracted as integers, since a float cannot hold every bit of a large total.
            since_first = raw - self._carried.setdefault(key, raw[0])
            values = since_first if member.dtype is np.float64 else since_first.view(np.int64).astype(np.float64)
        return values * member.scale
