"""Reads Chrome JSON. Times become nanoseconds."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from decimal import Decimal
from pathlib import Path
from typing import Any

from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.chrome.categories import (
    ACTIVITIES,
    CLANG_TOTAL,
    COUNTER_MODES,
    DEVICE_CATEGORIES,
    PROFILER_CATEGORY,
    category_of,
)
from tracetune.readers.chrome.stream import EventStream
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.spans import ANY_REGION
from tracetune.readers.common.tracks import Flow, Process, Track, build_tracks, natural
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, CounterMode, LocationKind

Event = dict[str, Any]

_REPORT_EVERY = 20_000
_LATEST_NS = 2**62
_ROUNDING_NS = 1


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions, files = Definitions("Chrome JSON", "", 10**9), (source.path, *source.files)
    processes: list[Process] = []
    flows: list[Flow] = []
    for number, path in enumerate(files):
        stream = EventStream(path)
        file = _File(definitions, stream.facts)
        for count, event in enumerate(stream):
            file.add(event)
            if count % _REPORT_EVERY == 0:
                progress("Reading events", (number + stream.text.fraction) / len(files))
        subject = path.name if source.files else "The file"
        if not any(process.tracks for process in file.processes.values()):
            raise Unreadable(f"the JSON {stream.problem}" if stream.problem else "this JSON holds no trace events")
        file.finish(is_one_of_several=bool(source.files))
        definitions.warnings += [f"{subject} {stream.problem}; what lies before was read"] * bool(stream.problem)
        definitions.warnings += [
            f"{subject} has {counted(count, 'event')} {why}" for why, count in file.left_out.items() if count
        ]
        processes += file.processes.values()
        flows += file.flows
    return definitions, build_tracks(definitions, processes, flows, _ROUNDING_NS, scratch, progress)


class _File:
    def __init__(self, definitions: Definitions, facts: dict[str, Any]) -> None:
        self._definitions, self._facts = definitions, facts
        self.processes: dict[str, Process] = {}
        self.flows: list[Flow] = []
        self.left_out: Counter[str] = Counter()
        self._metadata: dict[tuple[str, str, str], Any] = {}
        self._regions: dict[tuple[str, str], int] = {}
        self._async: dict[Hashable, list[tuple[int, bool, int, Track]]] = defaultdict(list)
        self._flow_steps: dict[Hashable, list[tuple[int, int, Track, bool, int, int]]] = defaultdict(list)
        self._handlers: dict[str, Callable[[Event], None]] = {
            "X": self._complete,
            "M": self._describe,
            "C": self._counter,
            **dict.fromkeys("BE", self._edge),
            **dict.fromkeys("beSF", self._async_edge),
            **dict.fromkeys("iInRTp", self._instant),
            **dict.fromkeys("stf", self._flow_step),
        }

    def add(self, event: Any) -> None:
        try:
            if handler := self._handlers.get(event["ph"]):
                handler(event)
            else:
                self.left_out["of kinds that are not read, such as samples and object snapshots"] += 1
        except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError):
            self.left_out["without a sound phase, time or duration, which were left out"] += event != {}

    def finish(self, is_one_of_several: bool) -> None:
        self._pair_async()
        self._pair_flows()
        rank = info.get("rank") if isinstance(info := self._facts.get("distributedInfo"), dict) else None
        for pid, process in self.processes.items():
            process.name = str(self._metadata.get(("process_name", pid, ""), "")).strip() or process.name
            if (label := self._metadata.get(("process_labels", pid, ""))) and label != "CPU":
                process.name += f" ({label})"
            if is_one_of_several:
                process.name = f"Rank {rank}: {process.name}"
            process.rank = (natural(rank), self._sort_index("process", pid, ""), natural(pid))
            for tid, track in process.tracks.items():
                track.name = str(self._metadata.get(("thread_name", pid, str(tid)), "")).strip() or track.name
                track.rank = (tid != pid, self._sort_index("thread", pid, str(tid)), natural(tid))
                if not (track.spans or track.edges):
                    track.kind = LocationKind.METRIC if track.readings else LocationKind.LANE

    def _sort_index(self, what: str, pid: str, tid: str) -> int:
        index = self._metadata.get((f"{what}_sort_index", pid, tid))
        return index if isinstance(index, int) else 0

    def _time(self, event: Event, later_by: Any = 0) -> int:
        start = event["ts"]
        if not (type(start) is int and type(later_by) is int):
            start, later_by = Decimal(start), Decimal(later_by)
        nanoseconds: int = round((start + later_by) * 1000) + int(self._facts.get("baseTimeNanoseconds", 0))
        if later_by < 0 or abs(nanoseconds) > _LATEST_NS:
            raise ValueError
        return nanoseconds

    def _track(self, event: Event, own: tuple[str, LocationKind] | None = None) -> Track:
        """The event's thread, or else the process's `own` track of that name and kind."""
        pid, key = str(event.get("pid", 0)), own or str(event.get("tid", 0))
        if pid not in self.processes:
            self.processes[pid] = Process(f"Process {pid}" if pid.isdigit() else pid, ())
        tracks = self.processes[pid].tracks
        if key not in tracks:
            tracks[key] = (
                Track(own[0], (), own[1]) if own else Track(f"Thread {key}" if str(key).isdigit() else str(key), ())
            )
        tracks[key].records += 1
        return tracks[key]

    def _region(self, event: Event, track: Track) -> int:
        name, category = key = str(event.get("name") or "").strip() or "(unnamed)", str(event.get("cat", ""))
        if category in DEVICE_CATEGORIES or category == category_of(Activity.DEVICE):
            track.kind = LocationKind.ACCELERATOR
        elif category == PROFILER_CATEGORY or (name.startswith("Total ") and CLANG_TOTAL in event.get("args", ())):
            track.kind = LocationKind.LANE
        if key not in self._regions:
            self._regions[key] = self._definitions.region(name, ACTIVITIES.get(category, activity_of(name)))
        return self._regions[key]

    def _complete(self, event: Event) -> None:
        start, end = self._time(event), self._time(event, event.get("dur", 0))
        track = self._track(event)
        track.spans.extend((start, end, self._region(event, track)))
        self._bound_flow(event, track, start)

    def _edge(self, event: Event) -> None:
        time, is_begin = self._time(event), event["ph"] == "B"
        track = self._track(event)
        track.edges.extend((time, is_begin, self._region(event, track) if is_begin else ANY_REGION))
        self._bound_flow(event, track, time)

    def _instant(self, event: Event) -> None:
        time = self._time(event)
        self._track(event).marks.extend((time, self._definitions.label(str(event.get("name", "")))))

    def _counter(self, event: Event) -> None:
        time, mode, values = self._time(event), COUNTER_MODES.get(str(event.get("cat"))), dict(event["args"])
        track = self._track(event, None if mode is not None else ("Counters", LocationKind.METRIC))
        name = str(event.get("name", "counter")) + (f"[{event['id']}]" if "id" in event and mode is None else "")
        for key, value in values.items():
            if math.isfinite(number := float(value)):
                full_name = name if key in ("value", name) or len(values) == 1 else f"{name}.{key}"
                times, readings = track.readings[
                    self._definitions.counter(full_name, CounterMode.LEVEL_UNTIL_NEXT if mode is None else mode)
                ]
                times.append(time)
                readings.append(number)

    def _describe(self, event: Event) -> None:
        name = event["name"]
        for value in list(event.get("args", {}).values())[:1]:
            self._metadata[name, str(event.get("pid", 0)), str(event.get("tid", 0)) * name.startswith("thread")] = value

    def _async_edge(self, event: Event) -> None:
        time, category = self._time(event), str(event.get("cat", ""))
        track = self._track(event, (f"{category} (async)".strip(), LocationKind.LANE))
        key = (category, str(event.get("scope")), _id_of(event), str(event.get("name")))
        self._async[key].append((time, event["ph"] in "bS", self._region(event, track), track))

    def _pair_async(self) -> None:
        """Those of one id and name nest. Clang writes each pair together, inner ones first, which sorting undoes."""
        latest = max((edge[0] for edges in self._async.values() for edge in edges), default=0)
        for edges in self._async.values():
            waiting = []
            for time, is_begin, region, track in sorted(edges, key=lambda edge: edge[0]):
                if is_begin:
                    waiting.append((time, region, track))
                elif waiting:
                    start, region, track = waiting.pop()
                    track.spans.extend((start, time, region))
                else:
                    self.left_out["that end an asynchronous span which never began"] += 1
            for start, region, track in waiting:
                track.spans.extend((start, latest, region))
            self.left_out["that begin an asynchronous span which never ends; it was closed"] += len(waiting)

    def _flow_step(self, event: Event) -> None:
        time, facts = self._time(event), event.get("args") or {}
        size, tag = (
            value if type(value := facts.get(key)) is int and abs(value) < _LATEST_NS else 0 for key in ("bytes", "tag")
        )
        step = (
            time,
            "stf".index(event["ph"]),
            self._track(event),
            event.get("bp") != "e" or "bytes" not in facts,
            size,
            tag,
        )
        self._flow_steps[str(event.get("cat")), _id_of(event)].append(step)

    def _bound_flow(self, event: Event, track: Track, time: int) -> None:
        if "bind_id" in event and (event.get("flow_in") or event.get("flow_out")):
            phase = 1 + bool(event.get("flow_in")) - bool(event.get("flow_out"))
            self._flow_steps["", str(event["bind_id"])].append((time, phase, track, True, 0, 0))

    def _pair_flows(self) -> None:
        """Each step of a flow is a message from the step before. PyTorch ends many flows that it never starts."""
        for steps in self._flow_steps.values():
            is_single = [step[1] for step in steps].count(0) == 1  # then the clocks may even disagree
            steps.sort(key=lambda step: (step[1], step[0]) if is_single else step[:2])
            for (sent, before, sender, _, size, tag), (
                received,
                phase,
                receiver,
                is_into_next,
                *_,
            ) in itertools.pairwise(steps):
                if before != 2 and phase != 0:
                    self.flows.append(Flow(sender, sent, receiver, received, size, tag, is_into_next))


def _id_of(event: Event) -> str:
    scoped = event.get("id2") or {}
    return f"{event.get('pid')}/{scoped['local']}" if "local" in scoped else str(scoped.get("global", event.get("id")))
