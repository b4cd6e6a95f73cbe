"""Sorts the events of one JSON file into tracks, with a handler for each phase. Times become nanoseconds."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from tracetune.readers.chrome import devices
from tracetune.readers.chrome.batches import EventBatch
from tracetune.readers.chrome.calls import CallAdder
from tracetune.readers.chrome.categories import (
    COUNTER_MODES,
)
from tracetune.readers.chrome.clock import LARGEST_NUMBER, NANOSECONDS_PER_MICROSECOND, Clock, thread_nanoseconds
from tracetune.readers.chrome.flows import FINISH, FLOW_PHASES, MIDDLE, START, FlowStep, messages_of
from tracetune.readers.chrome.placing import Event, Tracks
from tracetune.readers.chrome.samples import Samples
from tracetune.readers.chrome.scheduler import SchedulerEvents
from tracetune.readers.chrome.thread_times import ThreadTimes
from tracetune.readers.common.arguments import NO_ARGUMENTS, ArgumentSets, with_arguments
from tracetune.readers.common.ranks import natural_key
from tracetune.readers.common.tracks import Flow, Track, add_instant
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CounterMode, LocationKind

_AsyncEdge = tuple[int, bool, int, Track]  # (time, is begin, region, track)


_KINDS_OF_PHASES = {
    "complete events": "X",
    "begins and ends": "BE",
    "asynchronous begins and ends": "beSF",
    "instants": "iInRTp",
    "flow events": "stf",
    "counter events": "C",
    "metadata events": "M",
    "samples": "P",
    "object events": "NOD",
    "memory dumps": "Vv",
    "clock synchronisations": "c",
    "context events": "()",
}
_KIND_OF_PHASE = {phase: kind for kind, phases in _KINDS_OF_PHASES.items() for phase in phases}

# What may be wrong with an event. Each completes the sentence "The file has 3 events …".
_UNREAD_PHASE = "of kinds that are not read, such as object snapshots"
_MALFORMED = "without a sound phase, time or duration, which were left out"
_NEVER_BEGUN = "that end an asynchronous span which never began"
_NEVER_ENDED = "that begin an asynchronous span which never ends; it was closed"
_UNSOUND = (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError)


class FileEvents:
    """Takes the events of one rank through `add`, between `begin_document` and `end_document` for each document.

    After `finish`, the results are in `processes`, `flows` and `faults`.
    """

    def __init__(self, definitions: Definitions, arguments: ArgumentSets) -> None:
        self._tracks = Tracks(definitions)
        self.processes = self._tracks.processes
        self.clock = Clock()
        self.flows: list[Flow] = []
        self.faults: Counter[str] = Counter()
        self._definitions = definitions
        self._arguments = arguments
        self._ledger = definitions.ledger
        self._file_properties: dict[str, Any] = {}
        self._scheduler_text = ""
        self._samples = Samples(definitions)
        self._profiles: dict[Hashable, tuple[str, int]] = {}  # the thread and the latest time of each of V8's
        self._metadata: dict[tuple[str, str, str], Any] = {}  # by name, pid and tid; a process's has an empty tid
        self._async_edges: dict[Hashable, list[_AsyncEdge]] = defaultdict(list)
        self._flow_steps: dict[Hashable, list[FlowStep]] = defaultdict(list)
        self._thread_times: dict[Track, ThreadTimes] = defaultdict(ThreadTimes)
        self._calls = CallAdder(self._tracks, self.clock, arguments, self._thread_times)
        self._handlers: dict[str, Callable[[Event], None]] = {
            "X": self._add_span,
            "M": self._add_metadata,
            "C": self._add_counters,
            "P": self._add_sample_event,
            **dict.fromkeys(("B", "E"), self._add_edge),
            **dict.fromkeys(("b", "e", "S", "F"), self._add_async_edge),
            **dict.fromkeys(("i", "I", "n", "R", "T", "p"), self._add_instant),
            **dict.fromkeys(FLOW_PHASES, self._add_flow_step),
        }

    def begin_document(self, properties: dict[str, Any]) -> None:
        self._file_properties = properties
        self.clock.begin_document(properties)

    def add(self, event: Any) -> None:
        """Adds one event. It may be any JSON value; whatever a handler fails on is counted as malformed."""
        try:
            phase = event["ph"]
            if handler := self._handlers.get(phase):
                handler(event)
                self._ledger.used[_KIND_OF_PHASE[phase]] += 1
            else:
                self._ledger.left[_KIND_OF_PHASE.get(phase, "events of unknown phases")] += 1
                self.faults[_UNREAD_PHASE] += 1
        except _UNSOUND:
            if event != {}:  # with which some writers end their list
                self._count_malformed()

    def add_batch(self, batch: EventBatch) -> None:
        """Does what `add` would do with each of its events."""
        if batch.calls is not None:
            self._calls.learn_keys(batch.calls)
        if batch.calls is None or not self.clock.can_take(batch.calls.end):
            for event in batch.events():
                self.add(event)
            return
        for phase, count in self._calls.add(batch.calls).items():
            self._ledger.used[_KIND_OF_PHASE[phase]] += count
        for event in batch.others:
            self.add(event)

    def end_document(self) -> None:
        """Reads what the document has beside its events."""
        properties = self._file_properties
        if isinstance(properties.get("systemTraceEvents"), str):
            self._scheduler_text += properties["systemTraceEvents"] + "\n"
        try:
            if "timeDeltas" in properties:
                self._profiles[None] = ("0", self.clock.time({"ts": properties["startTime"]}))
                self._add_profile_chunk(None, "0", properties, properties["timeDeltas"])
                self._ledger.used["samples"] += len(properties["samples"])
                return
            self._samples.add_frames(len(self.clock.extents), properties.get("stackFrames", {}))
            for sample in properties.get("samples", ()):
                self.add(sample | {"ph": "P"})
        except _UNSOUND:
            self._count_malformed()

    @property
    def is_empty(self) -> bool:
        return not self._samples.of_thread and not any(process.tracks for process in self.processes.values())

    def _count_malformed(self) -> None:
        self._ledger.left["malformed events"] += 1
        self.faults[_MALFORMED] += 1

    def finish(self, *, rank: Any = None, has_pauses: bool = False) -> None:
        """Pairs the events that belong together, and gives the processes and tracks their names and order."""
        self._pair_async_edges()
        self._add_sampled_calls()
        for steps in self._flow_steps.values():
            self.flows += messages_of(steps)
            self._ledger.leave_after_all("flow events", "flow events without a partner", len(steps) == 1)

        for pid, process in self.processes.items():
            process.name = self._process_name(pid, default=process.name)
            process.sort_key = (natural_key(rank), self._sort_index("process_sort_index", pid), natural_key(pid))
            for tid, track in process.tracks.items():
                self._finish_track(track, pid, tid)
            devices.mark_streams_of_rocprof(process)
            if rank is not None:
                process.name = f"Rank {rank}: {process.name}"
        self._add_time_off_processor()
        if has_pauses:
            self._add_pauses()
        devices.move_to_host(self.processes, self._tracks.launchers, self._tracks.has_profiler_span)

    # The handlers of the phases.

    def _add_span(self, event: Event) -> None:
        start = self.clock.time(event)
        end = self.clock.time(event, event.get("dur", 0))
        track = self._tracks.of_thread(event)
        track.spans.extend((start, end, self._call(event, track)))
        if "tdur" in event:
            self._add_thread_duration(event, track, start, end)
        if "bind_id" in event:
            self._add_bound_flow_step(event, track, start)

    def _add_thread_duration(self, event: Event, track: Track, start: int, end: int) -> None:
        cpu_start = thread_nanoseconds(event.get("tts"))
        cpu_length = thread_nanoseconds(event["tdur"])
        if cpu_length is None:
            return
        if cpu_start is None:
            self._thread_times[track].spans.extend((start, end, cpu_length))
        else:
            self._thread_times[track].readings.extend((start, cpu_start, end, cpu_start + cpu_length))

    def _add_edge(self, event: Event) -> None:
        time = self.clock.time(event)
        track = self._tracks.of_thread(event)
        is_begin = event["ph"] == "B"
        track.edges.extend((time, is_begin, self._call(event, track) if is_begin else self._tracks.ended_region(event)))
        if not is_begin and (argument_set := self._argument_set(event)):
            track.late_arguments.extend((time, argument_set))
        if (cpu_time := thread_nanoseconds(event.get("tts"))) is not None:
            self._thread_times[track].readings.extend((time, cpu_time))
        if "bind_id" in event:
            self._add_bound_flow_step(event, track, time)

    def _add_sample_event(self, event: Event) -> None:
        pid, tid = str(event.get("pid", "")), str(event.get("tid", 0))
        profile = (pid, _id_of(event))
        if "sf" in event or "stack" in event:
            frame = (
                (len(self.clock.extents), str(event["sf"]))
                if "sf" in event
                else self._samples.frame_of_stack(event["stack"])
            )
            time = self.clock.time(event)
            self._samples.of_thread[pid, tid].append((time, frame))
        elif event["name"] == "Profile":
            self._profiles[profile] = (tid, self.clock.time({"ts": event["args"]["data"]["startTime"]}))
        else:
            data = event["args"]["data"]
            self._add_profile_chunk(profile, pid, data.get("cpuProfile", {}), data.get("timeDeltas", []))

    def _add_profile_chunk(self, profile: Hashable, pid: str, chunk: Event, deltas: list[Any]) -> None:
        """Another thread writes the chunks, so the sampled thread is the one that began the profile."""
        tid, time = self._profiles[profile]
        self._samples.add_nodes(profile, chunk.get("nodes", []))
        for node, delta in zip(chunk.get("samples", ()), deltas, strict=True):
            time += round(delta * NANOSECONDS_PER_MICROSECOND)
            if abs(time) > LARGEST_NUMBER // 4:
                raise ValueError
            self._samples.of_thread[pid, tid].append((time, (profile, str(node))))
        self._profiles[profile] = (tid, time)

    def _add_instant(self, event: Event) -> None:
        time = self.clock.time(event)
        track = self._tracks.of_thread(event)
        name = str(event.get("name", ""))
        arguments = dict(event["args"]) if isinstance(event.get("args"), dict) else {}
        add_instant(track, self._definitions, time, name, arguments)

    def _add_counters(self, event: Event) -> None:
        """Adds a reading for each of the event's arguments."""
        time = self.clock.time(event)
        values = dict(event["args"])
        name = str(event.get("name", "counter"))
        mode = COUNTER_MODES.get(str(event.get("cat")))
        if mode is None:
            # As the format defines them, counters are levels that belong to a process.
            mode = CounterMode.LEVEL_UNTIL_NEXT
            track = self._tracks.of_process(event, "Counters", LocationKind.METRIC)
            if "id" in event:
                name += f"[{event['id']}]"
        else:
            # tracetune's export gives the mode as the category, and keeps each counter on its thread.
            track = self._tracks.of_thread(event)

        for argument, value in values.items():
            number = float(value)
            if not math.isfinite(number):
                continue
            is_main_value = argument in ("value", name) or len(values) == 1
            counter = self._definitions.counter(name if is_main_value else f"{name}.{argument}", mode)
            readings = track.readings[counter]
            readings.times.append(time)
            readings.values.append(number)

    def _add_metadata(self, event: Event) -> None:
        """Keeps the first argument of an event such as `thread_name`, whatever that argument is called."""
        name = event["name"]
        values = list(event.get("args", {}).values())
        if not values:
            return
        pid = str(event.get("pid", 0))
        tid = str(event.get("tid", 0)) if name.startswith("thread") else ""
        if name == "process_name" and devices.ROCPROF_HOST.fullmatch(str(values[0])):
            self._tracks.host_pids[pid] = next(iter(self._tracks.host_pids), pid)
            self._calls.forget_places()
            values[0] = "Host"
        self._metadata[name, pid, tid] = values[0]

    def _add_async_edge(self, event: Event) -> None:
        time = self.clock.time(event)
        category = str(event.get("cat", ""))
        track = self._tracks.of_process(event, f"{category} (async)".strip(), LocationKind.LANE)
        is_begin = event["ph"] in ("b", "S")
        key = (category, str(event.get("scope")), _id_of(event), str(event.get("name")))
        self._async_edges[key].append((time, is_begin, self._call(event, track), track))

    def _add_flow_step(self, event: Event) -> None:
        time = self.clock.time(event)
        arguments = event.get("args") or {}
        size = _integer_or_zero(arguments.get("bytes"))
        tag = _integer_or_zero(arguments.get("tag"))
        track = self._tracks.of_thread(event)
        # A message, which has a size, ends in its enclosing call ("bp": "e"). Other flows point at a call's start.
        is_into_next = event.get("bp") != "e" or "bytes" not in arguments
        key = (str(event.get("cat")), _id_of(event))
        self._flow_steps[key].append((time, FLOW_PHASES[event["ph"]], track, is_into_next, size, tag))

    def _add_bound_flow_step(self, event: Event, track: Track, time: int) -> None:
        """A call with a `bind_id` is itself a step of a flow, if it has `flow_in`, `flow_out` or both."""
        if event.get("flow_in"):
            phase = MIDDLE if event.get("flow_out") else FINISH
        elif event.get("flow_out"):
            phase = START
        else:
            return
        is_into_next = True
        size = tag = 0
        self._flow_steps["", str(event["bind_id"])].append((time, phase, track, is_into_next, size, tag))

    # What the handlers share.

    def _call(self, event: Event, track: Track) -> int:
        return with_arguments(self._tracks.region(event, track), self._argument_set(event))

    def _argument_set(self, event: Event) -> int:
        arguments = event.get("args")
        return self._arguments.add(arguments) if isinstance(arguments, dict) else NO_ARGUMENTS

    # The steps of `finish`.

    def _pair_async_edges(self) -> None:
        """Turns asynchronous begins and ends into spans. Those with the same id and name nest.

        Clang writes each begin together with its end, and inner pairs first, so the edges are sorted by time.
        """
        all_times = (time for edges in self._async_edges.values() for time, _, _, _ in edges)
        last_time = max(all_times, default=0)
        for edges in self._async_edges.values():
            open_spans = []
            for time, is_begin, region, track in sorted(edges, key=lambda edge: edge[0]):
                if is_begin:
                    open_spans.append((time, region, track))
                elif open_spans:
                    start, begin_region, begin_track = open_spans.pop()
                    begin_track.spans.extend((start, time, begin_region))
                else:
                    self.faults[_NEVER_BEGUN] += 1
                    self._ledger.leave_after_all(_KIND_OF_PHASE["e"], "asynchronous ends without a begin", 1)
            for start, region, track in open_spans:
                track.spans.extend((start, last_time, region))
            self.faults[_NEVER_ENDED] += len(open_spans)

    def _add_sampled_calls(self) -> None:
        """Samples would cut across the calls that a thread has of its own, so beside those they get a lane."""
        for (pid, tid), samples in self._samples.of_thread.items():
            owners = (owner for owner, process in self.processes.items() if tid in process.tracks)
            thread = {"pid": pid or next(owners, "0"), "tid": tid}
            track = self._tracks.of_thread(thread)
            track.records -= 1
            if track.edges or track.spans[0::3] != track.spans[1::3]:
                name = self._metadata_text("thread_name", thread["pid"], tid) or track.name
                track = self.processes[thread["pid"]].tracks[tid, "samples"] = Track(f"{name} samples")
                track.kind = LocationKind.LANE
            unknown_count = self._samples.add_calls(track, samples)
            self._ledger.leave_after_all("samples", "samples without a known stack", unknown_count)

    def _add_pauses(self) -> None:
        """PyTorch writes a file for each stretch of steps that it profiles. Nothing is known of the time between."""
        extents = sorted(extent for extent in self.clock.extents if extent[0] <= extent[1])
        tracks = [track for process in self.processes.values() for track in process.tracks.values()]
        recorded_until = extents[0][1] if extents else 0
        for first, last in extents[1:]:
            for track in tracks:
                if first > recorded_until and track.kind is LocationKind.THREAD and not track.edges:
                    track.spans.extend((recorded_until, first, self._definitions.paused_region()))
            recorded_until = max(recorded_until, last)

    def _add_time_off_processor(self) -> None:
        """The scheduler's events tell more than a thread's own clock, so they come first."""
        base_time = _integer_or_zero(self._file_properties.get("baseTimeNanoseconds"))
        scheduler = SchedulerEvents(self._scheduler_text, base_time)
        for process in self.processes.values():
            for tid, track in process.tracks.items():
                if track.kind is not LocationKind.THREAD or scheduler.add_to(track, str(tid), self._definitions):
                    continue
                if track in self._thread_times:
                    self._thread_times[track].add_to(track, self._definitions)

    def _process_name(self, pid: str, default: str) -> str:
        name = self._metadata_text("process_name", pid) or default
        label = self._metadata.get(("process_labels", pid, ""))
        if label and label != "CPU":
            return f"{name} ({label})"
        return name

    def _finish_track(self, track: Track, pid: str, key: Hashable) -> None:
        tid = str(key)
        track.name = self._metadata_text("thread_name", pid, tid) or track.name
        is_master = tid == pid
        track.sort_key = (not is_master, self._sort_index("thread_sort_index", pid, tid), natural_key(tid))
        if track in self._tracks.device_of_track:
            devices.name_after_device(track, self._tracks.device_of_track[track])
        has_calls = bool(track.spans or track.edges)
        if not has_calls:
            track.kind = LocationKind.METRIC if track.readings else LocationKind.LANE

    def _metadata_text(self, name: str, pid: str, tid: str = "") -> str:
        return str(self._metadata.get((name, pid, tid), "")).strip()

    def _sort_index(self, name: str, pid: str, tid: str = "") -> int:
        index = self._metadata.get((name, pid, tid))
        return index if isinstance(index, int) else 0


def _integer_or_zero(value: Any) -> int:
    if type(value) is int and abs(value) < LARGEST_NUMBER:
        return value
    return 0


def _id_of(event: Event) -> str:
    """Returns the id that ties an asynchronous or flow event to its partners. A local id holds within its process."""
    scoped_id = event.get("id2") or {}
    if "local" in scoped_id:
        return f"{event.get('pid')}/{scoped_id['local']}"
    return str(scoped_id.get("global", event.get("id")))
