"""The messages and launches that the timeline draws as arrows."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.devices.launches import launches_of
from tracetune.analyses.devices.work import operations_of
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Arrows:
    send: Array  # indices into the trace's sends; for a launch, `~index` into its launches
    sender: Array
    receiver: Array
    sent: Array
    received: Array
    in_view: int = 0  # the number of messages in view, including those that got no arrow


def arrows(trace: Trace, view: Window, visible: Array, most: int, has_row: Array | None = None) -> Arrows:
    """Of the messages in view with an end on a visible location, the `most` that took longest."""
    messages = _slowest_first(trace)
    start = int(np.ceil(view.start))
    end = int(view.end)
    # Both ends are tested each time, since unaligned clocks can put a receive before its send.
    begins_by_end = (messages.sent <= end) | (messages.received <= end)
    ends_after_start = (messages.sent >= start) | (messages.received >= start)
    in_view = np.flatnonzero(begins_by_end & ends_after_start)
    if not visible.all():
        in_view = in_view[visible[messages.sender[in_view]] | visible[messages.receiver[in_view]]]
    if has_row is not None and not has_row.all():
        in_view = in_view[has_row[messages.sender[in_view]] & has_row[messages.receiver[in_view]]]
    drawn = in_view[:most]
    return Arrows(
        send=messages.send[drawn],
        sender=messages.sender[drawn],
        receiver=messages.receiver[drawn],
        sent=messages.sent[drawn],
        received=messages.received[drawn],
        in_view=len(in_view),
    )


@per_trace
def _slowest_first(trace: Trace) -> Arrows:
    """An arrow for every matched message, and for every launch that the trace does not give as one."""
    send = np.flatnonzero(trace.sends.receive >= 0)
    receive = trace.sends.receive[send]
    launches = launches_of(trace)
    launch = np.flatnonzero(~launches.hold(trace.sends.row[send])) if len(launches) else np.zeros(0, np.int64)
    work = operations_of(trace).take(launches.operation[launch])
    sent = np.concatenate([trace.sends.time[send], launches.start[launch]])
    received = np.concatenate([trace.receives.time[receive], work.start])
    order = np.argsort(sent - received, kind="stable")
    return Arrows(
        send=np.concatenate([send, ~launch])[order],
        sender=np.concatenate([trace.sends.location[send], launches.location[launch]])[order],
        receiver=np.concatenate([trace.receives.location[receive], work.location])[order],
        sent=sent[order],
        received=received[order],
    )
