"""Groups streams by device. Every tool puts the device's number into the stream's name."""

import re
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace

NO_DEVICES = "no accelerator streams in this trace"

_STREAM_NAMES = (
    re.compile(r"(?P<kind>\w+) ?\[(?P<number>[0-9]+)(:[0-9]+)?\]"),  # Score-P: CUDA[0:7]
    re.compile(r"(?P<kind>CUDA|HIP|OpenCL-\w+)-D?(?P<number>[0-9]+)\b"),  # Extrae: CUDA-D1.S2-host
    re.compile(r"(?P<kind>GPU) ?(?P<number>[0-9]+)\b"),
)


@dataclass(frozen=True)
class Devices:
    """A device that two processes share counts once for each, since no trace says that it is the same."""

    name: list[str]
    process: Array
    of_location: Array  # -1 for a location that is no stream

    def __len__(self) -> int:
        return len(self.name)

    def among(self, locations: Array) -> list[int]:
        """Those that have a stream in this mask of locations."""
        devices: list[int] = np.unique(self.of_location[locations & (self.of_location >= 0)]).tolist()
        return devices


@per_trace
def devices_of(trace: Trace) -> Devices:
    locations = trace.locations
    streams = np.flatnonzero((locations.kind == LocationKind.ACCELERATOR) & (np.diff(trace.row_offsets) > 0)).tolist()
    names = {stream: _device_in(locations.name[stream]) for stream in streams}
    # A stream without a number, such as rocprof's queue of copies, joins the first device of its process.
    first_of_process = {locations.process[stream]: name for stream, name in reversed(names.items()) if name}
    numbers: dict[tuple[int, str], int] = {}
    of_location = np.full(len(locations), -1)
    for stream, name in names.items():
        process = int(locations.process[stream])
        key = (process, name or first_of_process.get(process, "Device"))
        of_location[stream] = numbers.setdefault(key, len(numbers))
    return Devices([name for _, name in numbers], np.array([process for process, _ in numbers], int), of_location)


def has_devices(trace: Trace) -> bool:
    return len(devices_of(trace)) > 0


def device_name(trace: Trace, device: int) -> str:
    """With its process, where several have devices."""
    devices = devices_of(trace)
    if len(np.unique(devices.process)) == 1:
        return devices.name[device]
    return f"{devices.name[device]} of {trace.processes.name[devices.process[device]]}"


def _device_in(stream_name: str) -> str:
    for form in _STREAM_NAMES:
        if match := form.match(stream_name):
            return f"{match['kind']} {match['number']}"
    return ""
