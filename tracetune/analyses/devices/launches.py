"""Links the work on a stream to the host call that asked for it. Where the trace leaves doubt, there is no link."""

import re
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.arguments import arguments_named
from tracetune.analyses.aggregate.sites import Sites, sites_around, sites_of_paths
from tracetune.analyses.contents.call_kinds import paths_in, paths_named
from tracetune.analyses.devices.work import Operations, Work, operations_of
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import I64, Array, find_equal, occurrence, pick
from tracetune.traces.codes import CORRELATION, Activity, LocationKind
from tracetune.traces.tables import Arguments
from tracetune.traces.trace import Trace

_CORRELATION_NAMES = (CORRELATION, "correlation id", "correlation_id", "corr_id")
_STREAM_ATTRIBUTES = ("CUDA_STREAM_REF", "OPENCL_QUEUE_REF")
_CALL_SITE_PARAMETER = "callsite id"
_KERNEL_LAUNCH = re.compile(
    r".*(Launch(Cooperative)?Kernel|EnqueueNDRangeKernel|EnqueueTask|launch_kernel).*|cudaLaunch"
)
_COPY_CALL = re.compile(r".*(Memcpy|Enqueue(Read|Write|Copy)Buffer).*")
_NO_KEY = -1


@dataclass(frozen=True, eq=False)
class Launches(Sites):
    """The host's calls, in the order of their rows. A call that launches a graph is there for each of its kernels."""

    operation: I64


@per_trace
def launches_of(trace: Trace) -> Launches:
    operations = operations_of(trace)
    host_row = np.full(len(operations), -1)
    if len(operations):
        for method in (_by_correlation, _by_messages, _by_order):
            host_row = np.where(host_row >= 0, host_row, method(trace, operations))
    linked = np.flatnonzero(host_row >= 0)
    linked = linked[np.argsort(host_row[linked], kind="stable")]
    rows = host_row[linked]
    calls = sites_around(trace, trace.location_of_row(rows), rows, paths_in(trace, (Activity.ACCELERATOR_API,)))
    return Launches.of(**vars(calls), operation=linked)


@per_trace
def launch_of_operations(trace: Trace) -> Array:
    """For each operation, the index of its launch, or -1."""
    launches = launches_of(trace)
    index = np.full(len(operations_of(trace)), -1)
    index[launches.operation] = np.arange(len(launches))
    return index


def _by_correlation(trace: Trace, operations: Operations) -> Array:
    """Each of these three returns the host's row for each operation, or -1."""
    entries = arguments_named(trace, *_CORRELATION_NAMES)
    on_host = entries.take(paths_in(trace, (Activity.ACCELERATOR_API,))[trace.rows.path[entries.row]])
    on_host = on_host.take(trace.locations.kind[on_host.location] == LocationKind.THREAD)
    process = trace.locations.process
    # The number is unique within a process. A device that is drawn as a process of its own belongs to any.
    is_apart = ~np.isin(process[operations.location], process[on_host.location]).any()
    scope = np.zeros_like(process) if is_apart else process
    wanted = [scope[operations.location], _key_at(entries, operations.row)]
    found = find_equal([scope[on_host.location], on_host.value], wanted)
    return np.where(wanted[1] == _NO_KEY, -1, pick(on_host.row, found))


def _by_messages(trace: Trace, operations: Operations) -> Array:
    """Extrae and rocprof draw a line from the call to the start of its work."""
    receives = trace.receives
    kind = trace.locations.kind
    receives = receives.take((kind[receives.location] == LocationKind.ACCELERATOR) & (receives.send >= 0))
    receives = receives.take(kind[trace.sends.location[receives.send]] == LocationKind.THREAD)
    operation = np.searchsorted(operations.row, receives.row).clip(max=len(operations) - 1)
    # A receive at the moment where one operation follows another is in the row of the first.
    following = (operation + 1).clip(max=len(operations) - 1)
    operation = np.where(operations.start[following] == receives.time, following, operation)
    is_on_stream = operations.location[operation] == receives.location
    host_row = np.full(len(operations), -1)
    host_row[operation[is_on_stream]] = trace.sends.row[receives.send[is_on_stream]]
    return host_row


def _by_order(trace: Trace, operations: Operations) -> Array:
    """A stream runs its work in the order of the launches, so those that share a key can be paired in turn."""
    host_row = np.full(len(operations), -1)
    is_api = paths_in(trace, (Activity.ACCELERATOR_API,))
    streams = arguments_named(trace, *_STREAM_ATTRIBUTES)
    call_sites = arguments_named(trace, _CALL_SITE_PARAMETER)
    label_of_text = {trace.labels.text[label]: label for label in np.unique(streams.text).tolist() if label >= 0}
    label_of_stream = np.array([label_of_text.get(name, _NO_KEY) for name in trace.locations.name])
    for names, is_copy in ((_KERNEL_LAUNCH, False), (_COPY_CALL, True)):
        is_launch = paths_named(trace, names) & is_api
        is_launch[trace.paths.parent[is_launch]] = False  # the run-time's call contains the driver's
        calls = sites_of_paths(trace, is_launch)
        calls = calls.take(trace.locations.kind[calls.location] == LocationKind.THREAD)
        chosen = np.flatnonzero((operations.kind == Work.COPY) == is_copy)
        work = operations.take(chosen)
        process = trace.locations.process
        stream_counts = np.bincount(process[np.unique(work.location)], minlength=len(trace.processes))
        has_one_order = (stream_counts[process[work.location]] == 1) | is_copy
        for call_keys, work_keys in (
            (pick(streams.text, find_equal([streams.row], [calls.row])), label_of_stream[work.location]),
            (_key_at(call_sites, calls.row), _key_at(call_sites, work.row)),
            (np.zeros(len(calls)), np.where(has_one_order, 0, _NO_KEY)),
        ):
            rows = pick(calls.row, _paired(trace, calls, call_keys, work, work_keys))
            host_row[chosen] = np.where(host_row[chosen] >= 0, host_row[chosen], rows)
    return host_row


def _key_at(entries: Arguments, rows: Array) -> Array:
    return np.nan_to_num(pick(entries.value, find_equal([entries.row], [rows]), _NO_KEY), nan=_NO_KEY)


def _paired(trace: Trace, calls: Sites, call_keys: Array, work: Operations, work_keys: Array) -> Array:
    """The call of each operation. A key counts only if it has as many of both, and no work begins before its call."""
    process = trace.locations.process[np.concatenate([calls.location, work.location])]
    keys = np.column_stack([process, np.concatenate([call_keys, work_keys])])
    groups, group = np.unique(keys, axis=0, return_inverse=True)
    call_group, work_group = np.split(group.ravel(), [len(calls)])
    call = find_equal([call_group, _turns(call_group, calls.start)], [work_group, _turns(work_group, work.start)])
    is_sound = np.bincount(call_group, minlength=len(groups)) == np.bincount(work_group, minlength=len(groups))
    is_sound[work_group[pick(calls.start, call) > work.start]] = False
    return np.where(is_sound[work_group] & (work_keys != _NO_KEY), call, -1)


def _turns(group: Array, start: Array) -> Array:
    order = np.argsort(start, kind="stable")
    turn = np.empty(len(order), np.int64)
    turn[order] = occurrence(group[order])
    return turn
