"""What the earlier packets of one writer say about its later ones: names by number, defaults and clocks."""

from collections import defaultdict
from typing import Any

_STATE_CLEARED = 1
_BOOT_TIME = 6  # the clock of a packet that names none
_FIRST_CLOCK_OF_A_SEQUENCE = 64
_NAMED = ("event_names", "event_categories", "debug_annotation_names")
_NUMBER_FIELDS = ("bool_value", "uint_value", "int_value", "double_value", "pointer_value")


class Sequence:
    def __init__(self, global_offsets: dict[int, int]) -> None:
        """`global_offsets` has, for each of the system's clocks, what turns its times into those of the trace."""
        self.default_track = 0
        self.default_counters: list[int] = []
        self.counter_totals: dict[int, float] = defaultdict(float)  # of those that are written as differences
        self.thread: Any = None  # older writers describe one thread in place of tracks
        self._global_offsets = global_offsets
        self._texts: dict[tuple[str, int], str] = {}
        self._default_clock = _BOOT_TIME
        self._own_offsets: dict[int, int] = {}
        self._units: dict[int, int] = {}
        self._running_clocks: dict[int, int] = {}  # those whose times are differences
        self._thread_time_us = 0

    def follow(self, packet: Any) -> None:
        if packet.sequence_flags & _STATE_CLEARED or packet.incremental_state_cleared:
            self._texts.clear()
            self.counter_totals.clear()
        if packet.HasField("trace_packet_defaults"):
            defaults = packet.trace_packet_defaults
            self._default_clock = defaults.timestamp_clock_id or _BOOT_TIME
            self.default_track = defaults.track_event_defaults.track_uuid
            self.default_counters = list(defaults.track_event_defaults.extra_counter_track_uuids)
        if packet.HasField("interned_data"):
            for kind in _NAMED:
                self._texts |= {(kind, entry.iid): _text(entry.name) for entry in getattr(packet.interned_data, kind)}
            self._texts |= {
                ("values", each.iid): _text(each.str) for each in packet.interned_data.debug_annotation_string_values
            }
        if packet.HasField("clock_snapshot"):
            self._set_clocks(packet.clock_snapshot.clocks)
        if packet.HasField("thread_descriptor"):
            self.thread = packet.thread_descriptor
            self._thread_time_us = self.thread.reference_timestamp_us

    def time_of(self, packet: Any) -> int:
        """In nanoseconds. Ask once for each packet that has a time, since it may be a difference."""
        event = packet.track_event
        if event.HasField("timestamp_delta_us"):
            self._thread_time_us += event.timestamp_delta_us
            return int(self._thread_time_us) * 1000
        if event.HasField("timestamp_absolute_us"):
            return int(event.timestamp_absolute_us) * 1000
        clock = packet.timestamp_clock_id or self._default_clock
        time: int = packet.timestamp * self._units.get(clock, 1)
        if clock in self._running_clocks:
            time = self._running_clocks[clock] = self._running_clocks[clock] + time
        return time + self._own_offsets.get(clock, self._global_offsets.get(clock, 0))

    def name_of(self, event: Any) -> str:
        return _text(event.name) or self._texts.get(("event_names", event.name_iid), "")

    def category_of(self, event: Any) -> str:
        interned = [self._texts.get(("event_categories", iid), "") for iid in event.category_iids]
        return ",".join([*interned, *map(_text, event.categories)])

    def arguments_of(self, annotations: Any) -> dict[str, Any]:
        return {
            _text(each.name) or self._texts.get(("debug_annotation_names", each.name_iid), ""): self._value_of(each)
            for each in annotations
        }

    def _value_of(self, annotation: Any) -> Any:
        field = annotation.WhichOneof("value")
        if field in _NUMBER_FIELDS:
            return getattr(annotation, field)
        if field in ("string_value", "legacy_json_value"):
            return _text(getattr(annotation, field))
        if field == "string_value_iid":
            return self._texts.get(("values", annotation.string_value_iid))
        return self.arguments_of(annotation.dict_entries) or list(map(self._value_of, annotation.array_values)) or None

    def _set_clocks(self, clocks: Any) -> None:
        now = {clock.clock_id: clock.timestamp * (clock.unit_multiplier_ns or 1) for clock in clocks}
        known = _BOOT_TIME if _BOOT_TIME in now else min(now, default=0)
        for clock in clocks:
            number = clock.clock_id
            offset = now[known] + self._global_offsets.get(known, 0) - now[number]
            if number < _FIRST_CLOCK_OF_A_SEQUENCE:
                self._global_offsets.setdefault(number, offset)  # the first holds, so that time never jumps
                continue
            self._own_offsets[number] = offset
            self._units[number] = clock.unit_multiplier_ns or 1
            if clock.is_incremental:
                self._running_clocks[number] = now[number]


def _text(value: str | bytes) -> str:
    """The library gives bytes for a text that is no valid UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")
