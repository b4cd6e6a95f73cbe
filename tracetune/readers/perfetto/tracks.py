"""Says where each of Perfetto's tracks belongs. A track may be described after its first event."""

from collections import defaultdict
from typing import Any

from tracetune.readers.common.ranks import natural_key
from tracetune.readers.common.tracks import Process, Track
from tracetune.traces.codes import LocationKind

_NO_PROCESS = -1


class Tracks:
    def __init__(self) -> None:
        self.descriptors: dict[int, Any] = {}
        self.process_names: dict[int, str] = {}
        self.thread_names: dict[int, str] = {}
        self._threads: dict[tuple[int, int], Track] = defaultdict(lambda: Track(""))
        self._others: dict[int, Track] = defaultdict(lambda: Track(""))

    def describe(self, descriptor: Any) -> None:
        self.descriptors[descriptor.uuid] = descriptor
        if descriptor.process.process_name:
            self.process_names[descriptor.process.pid] = str(descriptor.process.process_name)
        if descriptor.thread.thread_name:
            self.thread_names[descriptor.thread.tid] = str(descriptor.thread.thread_name)

    def of_thread(self, pid: int, tid: int) -> Track:
        return self._threads[pid, tid]

    def of_uuid(self, uuid: int) -> Track:
        descriptor = self.descriptors.get(uuid)
        if descriptor is not None and descriptor.HasField("thread") and uuid not in self._others:
            return self.of_thread(descriptor.thread.pid, descriptor.thread.tid)
        return self._others[uuid]

    def name_of(self, uuid: int) -> str:
        descriptor = self.descriptors.get(uuid)
        return "" if descriptor is None else str(descriptor.name or descriptor.static_name or descriptor.atrace_name)

    def processes(self) -> list[Process]:
        processes: dict[int, Process] = {}

        def add(pid: int, key: object, track: Track) -> None:
            default_name = "Other tracks" if pid == _NO_PROCESS else f"Process {pid}"
            process = processes.setdefault(pid, Process(self.process_names.get(pid, default_name), sort_key=(pid,)))
            if not (track.spans or track.edges):
                track.kind = LocationKind.METRIC if track.readings else LocationKind.LANE
            process.tracks[key] = track

        for (pid, tid), track in self._threads.items():
            track.name = self.thread_names.get(tid, f"Thread {tid}")
            track.sort_key = (tid != pid, natural_key(tid))
            add(pid, tid, track)
        has_threads = any(track.spans or track.edges for track in self._threads.values())
        for uuid, track in self._others.items():
            track.name = track.name or self.name_of(uuid) or "Asynchronous"
            track.sort_key = (True, natural_key(track.name))
            is_thread = uuid in self.descriptors and self.descriptors[uuid].HasField("thread")
            # A writer that describes no threads at all uses plain tracks for them.
            if track.kind is LocationKind.THREAD and has_threads and not is_thread:
                track.kind = LocationKind.LANE
            add(self._pid_of(uuid), ("track", uuid), track)
        return list(processes.values())

    def _pid_of(self, uuid: int) -> int:
        seen = set()
        while uuid in self.descriptors and uuid not in seen:
            seen.add(uuid)
            descriptor = self.descriptors[uuid]
            if descriptor.HasField("process") or descriptor.HasField("thread"):
                return int(descriptor.process.pid or descriptor.thread.pid)
            uuid = descriptor.parent_uuid
        pids = {pid for pid, _ in self._threads}
        return pids.pop() if len(pids) == 1 else _NO_PROCESS
