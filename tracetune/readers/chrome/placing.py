"""Finds the track and the region of an event, and makes them as they are first needed."""

from typing import Any

from tracetune.readers.chrome.categories import (
    BESIDE_STREAMS,
    DEVICE_CATEGORIES,
    GPU_CATEGORIES,
    PROFILER_CATEGORY,
    define_region,
)
from tracetune.readers.common.spans import ANY_REGION, or_any_region
from tracetune.readers.common.tracks import Process, Track, display_name
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, BuiltIn, LocationKind

Event = dict[str, Any]

# Clang writes its totals as spans on threads of their own.
CLANG_TOTAL_PREFIX = "Total "
_CLANG_TOTAL_ARGUMENT = "avg ms"


class Tracks:
    def __init__(self, definitions: Definitions) -> None:
        self.processes: dict[str, Process] = {}  # by pid
        self.host_pids: dict[str, str] = {}  # for the pids that are only a part of a process
        self.launchers: set[str] = set()  # the pids that call an accelerator
        self.device_of_track: dict[Track, str] = {}
        self.has_profiler_span = False
        self._definitions = definitions
        self._regions: dict[tuple[str, str], int] = {}  # by name and category

    def of_thread(self, event: Event) -> Track:
        """Returns the track of the event's thread, and counts the event there."""
        pid = str(event.get("pid", 0))
        pid = self.host_pids.get(pid, pid)
        tid = str(event.get("tid", 0))
        process = self.processes.get(pid) or self._new_process(pid)
        lane = BESIDE_STREAMS.get(str(event.get("cat")))
        key = (tid, lane) if lane else tid
        track = process.tracks.get(key)
        if track is None:
            track = process.tracks[key] = Track(display_name("Thread", tid))
            if lane:
                track.name += f" {lane}"
                track.kind = LocationKind.LANE
                self.device_of_track[track] = pid
        track.records += 1
        return track

    def of_process(self, event: Event, name: str, kind: LocationKind) -> Track:
        """Returns a track that the threads of the event's process share, and counts the event there."""
        pid = str(event.get("pid", 0))
        process = self.processes.get(pid) or self._new_process(pid)
        track = process.tracks.get((name, kind))
        if track is None:
            track = process.tracks[name, kind] = Track(name, kind=kind)
        track.records += 1
        return track

    def _new_process(self, pid: str) -> Process:
        self.processes[pid] = Process(display_name("Process", pid))
        return self.processes[pid]

    def region(self, event: Event, track: Track) -> int:
        """Returns the event's region. If the event shows that its track is no thread, the track's kind is changed."""
        name = str(event.get("name") or "").strip() or "(unnamed)"
        category = str(event.get("cat", ""))
        if category in DEVICE_CATEGORIES:
            track.kind = LocationKind.ACCELERATOR
            if category in GPU_CATEGORIES:
                self.device_of_track[track] = str(event.get("pid", 0))
        elif category == PROFILER_CATEGORY or (name.startswith(CLANG_TOTAL_PREFIX) and _has_clang_total(event)):
            track.kind = LocationKind.LANE
            self.has_profiler_span |= name.startswith("PyTorch Profiler")
        key = (name, category)
        if key not in self._regions:
            self._regions[key] = define_region(self._definitions, name, category)
        region = self._regions[key]
        if self._definitions.regions[region]["activity"] is Activity.ACCELERATOR_API:
            self.launchers.add(str(event.get("pid", 0)))
        return region

    def ended_region(self, event: Event) -> int:
        """An end need not have a name, and some writers give it another than its begin."""
        name = str(event.get("name") or "").strip()
        if not name:
            return ANY_REGION
        return or_any_region(self._definitions.region_named(name) or BuiltIn.UNDEFINED)


def _has_clang_total(event: Event) -> bool:
    return _CLANG_TOTAL_ARGUMENT in event.get("args", ())
