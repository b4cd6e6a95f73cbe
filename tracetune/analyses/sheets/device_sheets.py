"""The tables of accelerators: by device, by training step and by kernel."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.sites import sites_of_paths
from tracetune.analyses.contents.call_kinds import STEP_NAME, paths_named
from tracetune.analyses.contents.records import NO_TIME_AXIS
from tracetune.analyses.devices.launches import launch_of_operations, launches_of
from tracetune.analyses.devices.streams import NO_DEVICES, devices_of
from tracetune.analyses.devices.usage import Usage, usage
from tracetune.analyses.devices.work import Work, operations_of, work_of_paths
from tracetune.analyses.selection.rows import path_mask
from tracetune.analyses.selection.selection import Calls, Scope, Window
from tracetune.basics.arrays import largest_of_each, pick, sums
from tracetune.basics.errors import unknown_name
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace

DEVICE_KEYS = ("device", "step", "kernel")
_show_seconds = partial(show, unit=Unit.SECONDS)
_show_share = partial(show, unit=Unit.FRACTION)


def devices(trace: Trace, scope: Scope, by: str = "device", step: str | None = None) -> Sheet:
    """`step` is the call path of a training step, for a trace in which it has none of the usual names."""
    if by not in DEVICE_KEYS:
        raise unknown_name("key to group by", by, DEVICE_KEYS)
    chosen = devices_of(trace).among(scope.location_mask(trace)) if trace.header.has_time_axis else []
    window = scope.window_in(trace)
    if by == "kernel":
        sheet = _by_kernel(trace, scope)
    elif by == "step" or step:
        sheet = _by_step(trace, chosen, window, step)
    else:
        sheet = _usage_sheet(trace, chosen, [usage(trace, device, window) for device in chosen])
    if not chosen:
        sheet.unavailable = {by: NO_DEVICES if trace.header.has_time_axis else NO_TIME_AXIS}
    return sheet


def _usage_sheet(trace: Trace, chosen: Sequence[int], usages: Sequence[Usage]) -> Sheet:
    all_devices = devices_of(trace)
    sheet = Sheet()
    sheet.add("process", [int(all_devices.process[device]) for device in chosen])
    sheet.add("device", [all_devices.name[device] for device in chosen])
    sheet.add("duration_s", [each.length for each in usages], _show_seconds)
    sheet.add("kernel_s", [each.computing for each in usages], _show_seconds)
    sheet.add("unhidden_s", [each.unhidden for each in usages], _show_seconds)
    sheet.add("idle_s", [each.idle for each in usages], _show_seconds)
    sheet.add("busy_s", [each.busy for each in usages], _show_seconds)
    sheet.add("communication_s", [each.communicating for each in usages], _show_seconds)
    sheet.add(
        "overlap", [_share(each.communicating - each.unhidden, each.communicating) for each in usages], _show_share
    )
    sheet.add(
        "collective_overlap", [_share(each.hidden_collectives, each.in_collectives) for each in usages], _show_share
    )
    return sheet


def _share(part: float, whole: float) -> float | None:
    return max(part / whole, 0.0) if whole else None


def _by_step(trace: Trace, chosen: list[int], window: Window, step: str | None) -> Sheet:
    is_step = path_mask(trace, Calls.parse(trace, step).paths(trace)) if step else paths_named(trace, STEP_NAME)
    calls = sites_of_paths(trace, is_step)
    is_on_host = trace.locations.kind[calls.location] == LocationKind.THREAD
    calls = calls.take(is_on_host & (calls.end > window.start) & (calls.start < window.end))
    starts, ends = calls.clipped(window)
    process = trace.locations.process[calls.location]
    pairs = [
        (call, device)
        for call in np.lexsort((process, starts)).tolist()
        for device in chosen
        if devices_of(trace).process[device] == process[call]
    ]
    usages = [usage(trace, device, Window(starts[call], ends[call])) for call, device in pairs]
    sheet = Sheet()
    sheet.add("step", [trace.path_name(calls.path[call]) for call, _ in pairs])
    sheet.add("start_s", [trace.seconds(float(starts[call])) for call, _ in pairs], _show_seconds)
    of_devices = _usage_sheet(trace, [device for _, device in pairs], usages)
    sheet.columns |= of_devices.columns
    sheet.shown_as |= of_devices.shown_as
    if not pairs:
        sheet.unavailable["step"] = "no call has a name such as ProfilerStep#1; name the step's call path"
    return sheet


def _by_kernel(trace: Trace, scope: Scope) -> Sheet:
    work = operations_of(trace)
    start, end = work.clipped(scope.window_in(trace))
    chosen = np.flatnonzero((end > start) & scope.location_mask(trace)[work.location])
    seconds = (end - start)[chosen] / trace.header.ticks_per_second
    paths, group = np.unique(work.path[chosen], return_inverse=True)
    total = sums(group, seconds, len(paths))
    calls = np.bincount(group, minlength=len(paths))

    launcher = pick(launches_of(trace).path, launch_of_operations(trace)[chosen])
    pairs, pair = np.unique(np.column_stack([group, launcher]), axis=0, return_inverse=True)
    main_launcher = pairs[largest_of_each(pairs[:, 0], sums(pair.ravel(), seconds, len(pairs))), 1]

    order = np.argsort(-total, kind="stable")
    sheet = Sheet()
    sheet.add("kernel", [trace.path_name(path) for path in paths[order].tolist()])
    sheet.add("kind", [Work(kind).name.lower() for kind in work_of_paths(trace)[paths[order]].tolist()])
    sheet.add("time", total[order].tolist(), _show_seconds)
    sheet.add("visits", calls[order].tolist(), "{:,}".format)
    sheet.add("mean_duration", (total / np.maximum(calls, 1))[order].tolist(), _show_seconds)
    launchers = main_launcher[order].tolist()
    sheet.add("launched_by", ["/".join(trace.path_names(path)) if path >= 0 else None for path in launchers])
    return sheet
