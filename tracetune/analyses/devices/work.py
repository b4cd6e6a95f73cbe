"""What runs on the streams: kernels that compute, copies, and collective kernels."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.devices.streams import devices_of
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import I32, U8, Array, ranges
from tracetune.traces.codes import ACTIVITY_MASK, COPY_ROLE, ENTER_FLAG, Activity
from tracetune.traces.trace import Trace

# Anchored, since a kernel such as direct_copy_kernel computes.
_COPY_NAME = re.compile(
    r"\[?(CUDA )?mem(cpy|set)\b|\[copy |Copy(Host|Device)To|async.copy|__amd_rocclr_(copy|fill)", re.I
)
_COLLECTIVE_NAME = re.compile(r"(void )?(nccl|rccl|msccl|oneccl)", re.IGNORECASE)


class Work(IntEnum):
    KERNEL = 0
    COPY = 1
    COLLECTIVE = 2


@dataclass(frozen=True, eq=False)
class Operations(Spans):
    """The rows in which a stream works."""

    device: I32
    kind: U8


@per_trace
def work_of_paths(trace: Trace) -> Array:
    """What each call path is, if it runs on a stream."""
    kinds = []
    for name, role in zip(trace.regions.name, trace.regions.role, strict=True):
        if role == COPY_ROLE or _COPY_NAME.match(name):
            kinds.append(Work.COPY)
        else:
            kinds.append(Work.COLLECTIVE if _COLLECTIVE_NAME.match(name) else Work.KERNEL)
    of_paths: Array = np.array(kinds, np.uint8)[trace.paths.region]
    return of_paths


@per_trace
def operations_of(trace: Trace) -> Operations:
    device_of_location = devices_of(trace).of_location
    streams = np.flatnonzero(device_of_location >= 0)
    row = ranges(trace.row_offsets[streams], trace.row_offsets[streams + 1] - 1)
    rows = trace.rows
    flags = rows.flags[row]
    is_more_than_a_seam = (flags & ENTER_FLAG != 0) | (rows.time[row + 1] > rows.time[row])
    row = row[(flags & ACTIVITY_MASK == Activity.DEVICE) & is_more_than_a_seam]
    location = trace.location_of_row(row)
    return Operations.of(
        location=location,
        row=row,
        start=rows.time[row],
        end=rows.time[row + 1],
        path=rows.path[row],
        device=device_of_location[location],
        kind=work_of_paths(trace)[rows.path[row]],
    )
