"""Reads track events, and the marks that Android's programs write into the kernel's trace."""

import re
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from tracetune.basics.progress import Progress
from tracetune.readers.chrome.categories import GPU_CATEGORIES, define_region
from tracetune.readers.chrome.flows import FINISH, MIDDLE, FlowStep, messages_of
from tracetune.readers.common.arguments import ArgumentSets, with_arguments
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.spans import ANY_REGION
from tracetune.readers.common.tracks import Track, add_instant, build_tracks
from tracetune.readers.perfetto.packets import Packets
from tracetune.readers.perfetto.sequences import Sequence
from tracetune.readers.perfetto.tracks import Tracks
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed
from tracetune.traces.codes import CounterMode, LocationKind, ThreadClock

_PHASES = {1: "B", 2: "E", 3: "i", 4: "C"}  # of a track event's type, in the letters of Chrome's JSON
_THREAD_TIME_COUNTER = 1
_ATRACE = re.compile(r"(?P<phase>[BEC])(\|(?P<pid>[0-9]{1,9})(\|(?P<name>.*?)(\|(?P<value>-?[0-9]{1,18}))?)?)?\s*")
_AGENT = re.compile(r"\[([0-9]+)\]")  # in rocprof's names of tracks
_LATEST_TIME = 2**62
_PACKETS_BETWEEN_REPORTS = 20_000
# Packets that hold no events.
_BOOKKEEPING = re.compile(
    r"clock_snapshot|\w+_descriptor|trace_(config|stats|uuid)|system_info|synchronization_marker|service_\w+|"
    r"ftrace_stats|chrome_(metadata|events|trigger)|process_tree|track_event_range_of_interest"
)


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("Perfetto", producer="", ticks_per_second=10**9)
    packets = Packets(source.path)
    events = _Events(definitions)
    for number, packet in enumerate(packets):
        events.add(packet)
        if number % _PACKETS_BETWEEN_REPORTS == 0:
            progress("Reading events", packets.blocks.fraction)
    unread = listed([f"{count:,} of {kind}" for kind, count in events.unread.most_common()])
    processes = events.tracks.processes()
    if not processes:
        cause = packets.problem or "has no track events" + (f", only {unread}" if unread else "")
        raise Unreadable(f"this Perfetto trace {cause}")
    if packets.problem:
        definitions.warnings.append(f"The file {packets.problem}; what lies before was read")
    definitions.ledger.left.update(events.unread)
    if unread:
        definitions.warnings.append(f"These records are not read: {unread}")
    flows = [flow for steps in events.flow_steps.values() for flow in messages_of(steps)]
    return definitions, build_tracks(
        definitions, processes, scratch, progress, flows=flows, arguments=events.arguments, columns=source.columns
    )


class _Events:
    def __init__(self, definitions: Definitions) -> None:
        self.tracks = Tracks()
        self.arguments = ArgumentSets(definitions)
        self.flow_steps: dict[int, list[FlowStep]] = defaultdict(list)
        self.unread: Counter[str] = Counter()
        self._definitions = definitions
        self._sequences: dict[int, Sequence] = defaultdict(partial(Sequence, {}))
        self._region = cache(partial(define_region, definitions))
        self._pid_of_thread: dict[int, int] = {}

    def add(self, packet: Any) -> None:
        sequence = self._sequences[packet.trusted_packet_sequence_id]
        sequence.follow(packet)
        kind = packet.WhichOneof("data")
        time = sequence.time_of(packet) if packet.HasField("timestamp") or kind == "track_event" else 0
        if abs(time) > _LATEST_TIME:
            self.unread["impossible times"] += 1
        elif kind == "track_event":
            self._add_track_event(packet.track_event, sequence, time)
        elif kind == "track_descriptor":
            self.tracks.describe(packet.track_descriptor)
        elif kind == "process_tree":
            self._name_processes(packet.process_tree)
        elif kind == "ftrace_events":
            self._add_kernel_events(packet.ftrace_events)
        elif kind and not _BOOKKEEPING.fullmatch(kind):
            self.unread[kind] += 1

    def _add_track_event(self, event: Any, sequence: Sequence, time: int) -> None:
        uuid = event.track_uuid if event.HasField("track_uuid") else sequence.default_track
        legacy = event.legacy_event
        phase = _PHASES.get(event.type) or chr(legacy.phase % 128)
        if phase == "C" and event.type:
            value = event.double_counter_value if event.HasField("double_counter_value") else event.counter_value
            self._add_reading(self.tracks.of_uuid(uuid), uuid, sequence, time, value)
            self._definitions.ledger.used["counter events"] += uuid in self.tracks.descriptors
            return
        if phase not in ("B", "E", "X", "i", "I", "R", "n"):
            self.unread[f"phase {phase!r}"] += 1
            return

        if not uuid and sequence.thread is not None:
            track = self.tracks.of_thread(sequence.thread.pid, sequence.thread.tid)
        else:
            track = self.tracks.of_uuid(uuid)
        track.records += 1
        self._definitions.ledger.used["track events"] += 1
        name = sequence.name_of(event) or "(unnamed)"
        arguments = sequence.arguments_of(event.debug_annotations)
        if phase == "E":
            track.edges.extend((time, False, ANY_REGION))
            if argument_set := self.arguments.add(arguments):
                track.late_arguments.extend((time, argument_set))
        elif phase in "BX":
            call = with_arguments(
                self._region_on(track, uuid, name, sequence.category_of(event)), self.arguments.add(arguments)
            )
            if phase == "B":
                track.edges.extend((time, True, call))
            else:
                track.spans.extend((time, min(time + 1000 * max(legacy.duration_us, 0), _LATEST_TIME), call))
        else:
            add_instant(track, self._definitions, time, name, arguments)

        counters = event.extra_counter_track_uuids or sequence.default_counters
        for counter, value in zip(counters, event.extra_counter_values, strict=False):
            self._add_reading(track, counter, sequence, time, value)
        for step, flows in ((MIDDLE, [*event.flow_ids, *event.flow_ids_old]), (FINISH, event.terminating_flow_ids)):
            for flow in flows:
                self.flow_steps[flow].append((time, step, track, True, 0, 0))

    def _region_on(self, track: Track, uuid: int, name: str, category: str) -> int:
        if category in GPU_CATEGORIES and track.kind is not LocationKind.ACCELERATOR:
            track.kind = LocationKind.ACCELERATOR
            track_name = self.tracks.name_of(uuid)
            agent = _AGENT.search(track_name)
            track.name = f"GPU {agent[1]} {track_name}" if agent and category == "kernel_dispatch" else track_name
        return self._region(name, category)

    def _add_reading(self, track: Track, uuid: int, sequence: Sequence, time: int, value: float) -> None:
        descriptor = self.tracks.descriptors.get(uuid)
        if descriptor is None:
            self.unread["counters without a track"] += 1
            return
        value *= descriptor.counter.unit_multiplier or 1
        if descriptor.counter.is_incremental:
            value = sequence.counter_totals[uuid] = sequence.counter_totals[uuid] + value
        if descriptor.counter.type == _THREAD_TIME_COUNTER:
            counter = self._definitions.thread_clock(ThreadClock.CPU)
            value /= 1e9
        else:
            name = self.tracks.name_of(uuid) or f"counter {uuid}"
            counter = self._definitions.counter(name, CounterMode.LEVEL_UNTIL_NEXT, str(descriptor.counter.unit_name))
        track.readings[counter].times.append(time)
        track.readings[counter].values.append(value)

    def _name_processes(self, tree: Any) -> None:
        self.tracks.process_names |= {
            process.pid: str(process.cmdline[0]) for process in tree.processes if process.cmdline
        }
        self.tracks.thread_names |= {thread.tid: str(thread.name) for thread in tree.threads if thread.name}

    def _add_kernel_events(self, bundle: Any) -> None:
        if switches := len(bundle.compact_sched.switch_timestamp):
            self.unread["sched_switch"] += switches
        for event in bundle.event:
            mark = _ATRACE.fullmatch(str(event.print.buf))
            if mark is None or event.timestamp > _LATEST_TIME:
                self.unread[event.WhichOneof("event") or "unknown kernel events"] += 1
                continue
            tid = event.pid
            track = self.tracks.of_thread(self._pid_of_thread.setdefault(tid, int(mark["pid"] or tid)), tid)
            track.records += 1
            self._definitions.ledger.used["atrace events"] += 1
            if mark["phase"] == "C":
                readings = track.readings[
                    self._definitions.counter(mark["name"] or "counter", CounterMode.LEVEL_UNTIL_NEXT)
                ]
                readings.times.append(event.timestamp)
                readings.values.append(float(mark["value"] or 0))
            elif mark["phase"] == "B":
                track.edges.extend((event.timestamp, True, self._region(mark["name"] or "(unnamed)", "")))
            else:
                track.edges.extend((event.timestamp, False, ANY_REGION))
