"""Wait for the device: a host's call that blocks lasts until work on a stream has ended."""

import re

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.contents.call_kinds import paths_in, paths_named
from tracetune.analyses.devices.launches import launch_of_operations, launches_of
from tracetune.analyses.devices.streams import has_devices
from tracetune.analyses.devices.work import operations_of
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import Group, Rest, Total
from tracetune.basics.arrays import latest_before, pick
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_SYNCHRONISING = re.compile(
    r".*(Synchronize|clFinish|WaitForEvents|acc_wait|OpenACC wait|signal_wait).*", re.IGNORECASE
)
# These block only at times, as when the host's memory is not pinned.
_COPYING = re.compile(r".*(Memcpy|Enqueue(Read|Write)Buffer).*")


def _find(trace: Trace) -> Detection:
    if not has_devices(trace):
        return Detection(waits={})
    is_api = paths_in(trace, (Activity.ACCELERATOR_API,))
    is_copying = paths_named(trace, _COPYING) & is_api
    may_block = (paths_named(trace, _SYNCHRONISING) & is_api) | is_copying
    may_block[trace.paths.parent[may_block]] = False  # the run-time's call contains the driver's
    calls = sites_of_paths(trace, may_block)
    calls = calls.take(trace.is_thread[calls.location])

    work = operations_of(trace)
    process = trace.locations.process[np.concatenate([work.location, calls.location])]
    is_work = np.arange(len(process)) < len(work)
    last = latest_before([process], np.concatenate([work.end, calls.end]), is_work)[len(work) :]
    # A copy that returns at once may see the end of other work by chance. It waits only for what it has asked for.
    launch_row = pick(launches_of(trace).row, pick(launch_of_operations(trace), last))
    is_its_own = (launch_row < 0) | (launch_row == calls.row)
    has_waited = (pick(work.end, last) > calls.start) & (is_its_own | ~is_copying[calls.path])

    awaited = work.take(last[has_waited])
    awaited_calls = Sites.of(**vars(awaited.spans()), last_row=awaited.row)
    return Detection(waits={DEVICE_WAIT.key: waiting_for(calls.take(has_waited), awaited_calls, until=awaited.end)})


def _calls_an_accelerator(trace: Trace) -> bool:
    return Activity.ACCELERATOR_API in trace.activities


def _missing_streams(trace: Trace) -> str:
    if _calls_an_accelerator(trace) and not has_devices(trace):
        return "this trace does not show the accelerator's work, so these calls were not examined"
    return ""


_TOTAL = Total(
    key="accelerator_wait",
    label="Waiting",
    about="Time in which the host waits for work on an accelerator.",
    parent="accelerator_api_time",
    missing_data=_missing_streams,
    rest=Rest(
        key="accelerator_api_rest",
        label="Launching and the rest",
        about="The calls' own work, such as launching kernels and allocating memory.",
        activities=(Activity.ACCELERATOR_API,),
    ),
)

DEVICE_WAIT = Definition(
    key="device_wait",
    label="Wait for the device",
    about="The host waits for a kernel or a copy to end. It loses nothing while the device computes.",
    colour=0x5FA8A0,
    group=Group(total=_TOTAL, activities=(Activity.ACCELERATOR_API,), links_locations=has_devices),
    blame=Blame.MEANWHILE,
    found_by=Detector(find=_find),
    occurs_in=_calls_an_accelerator,
    missing_data=_missing_streams,
)
