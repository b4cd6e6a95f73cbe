"""PyTorch and rocprof draw each device as a process. Its streams belong to the process that gave it work."""

import re

from tracetune.readers.common.ranks import natural_key
from tracetune.readers.common.tracks import Process, Track
from tracetune.traces.codes import LocationKind

# rocprof also makes a process of each API that the program's threads call.
ROCPROF_HOST = re.compile(r"CPU (HIP|HSA|KFD) API|Markers and Ranges")
_ROCPROF_DEVICE = re.compile(r"GPU ?(?P<number>[0-9]+)|COPY")
_ROCPROF_BARRIERS = re.compile(r"GPU Barriers[0-9]*")


def mark_streams_of_rocprof(process: Process) -> None:
    """Its events have no categories, so only the name of their process says what they are."""
    device = _ROCPROF_DEVICE.fullmatch(process.name)
    for tid, track in process.tracks.items():
        if track.kind is not LocationKind.THREAD:
            continue
        if device:
            track.kind = LocationKind.ACCELERATOR
            track.name = f"GPU {device['number']} queue {tid}" if device["number"] else f"Copies {tid}"
        elif _ROCPROF_BARRIERS.fullmatch(process.name):
            track.kind = LocationKind.LANE
            track.name = f"{process.name} {tid}"


def name_after_device(track: Track, device: str) -> None:
    """Gives a name such as "GPU 0 stream 7", from which the analyses know the device."""
    stream = track.name.replace("Thread", "stream")
    track.name = f"GPU {device} {stream}" if device.isdigit() else stream
    track.sort_key = (True, 0, natural_key(track.name))


def move_to_host(processes: dict[str, Process], launchers: set[str], has_profiler_span: bool) -> None:
    """`launchers` are the pids that call an accelerator. With several of those, the devices stay as they are."""
    with_threads = {pid for pid, process in processes.items() if process.has_threads}
    hosts = (with_threads & launchers) or with_threads
    if len(hosts) != 1:
        return
    host = processes[min(hosts)]
    for pid in sorted(processes.keys() - with_threads):
        tracks = processes[pid].tracks
        if has_profiler_span or any(track.kind is LocationKind.ACCELERATOR for track in tracks.values()):
            host.tracks |= {(pid, key): track for key, track in tracks.items()}
            del processes[pid]
