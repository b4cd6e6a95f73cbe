"""A run with accelerators. A host that waits for a busy device loses nothing, so the device's time is judged."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.spans import ticks_by_slot
from tracetune.analyses.contents.call_kinds import STEP_NAME, paths_named
from tracetune.analyses.devices.gaps import host_while_idle
from tracetune.analyses.devices.launches import launches_of
from tracetune.analyses.devices.streams import device_name, devices_of
from tracetune.analyses.devices.usage import Usage, occupations, usage
from tracetune.analyses.devices.work import Operations, Work, operations_of
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import counted
from tracetune.traces.codes import ROOT, Activity

DEVICE_BOUND = "device_bound"
_BOUND_FROM = 0.6  # of the runtime, in kernels
_BALANCED_FROM = 0.8
_NAMED_FROM = 0.3  # of the idle time
_MANY_KERNELS = 10
_SHORT_KERNEL_S = 25e-6  # about what a launch costs the host


def most_to_gain(study: Study) -> float:
    """Whatever the host does better, the kernels of the busiest device remain."""
    return study.runtime - max((each.computing for each in _usages(study).values()), default=0.0)


def _usages(study: Study) -> dict[int, Usage]:
    devices = devices_of(study.trace).among(study.profile.sums.locations)
    return {device: usage(study.trace, device, study.window) for device in devices}


def _find(study: Study) -> Iterator[Finding]:
    usages = _usages(study)
    busiest = max(usages, key=lambda device: usages[device].busy)
    hardest_working = max(usages, key=lambda device: usages[device].computing)
    most_computing = usages[hardest_working].computing
    if most_computing >= _BOUND_FROM * study.runtime:
        yield _bound(study, hardest_working, most_computing)
    yield from _idle(study, busiest, usages[busiest])
    if usages[busiest].busy > most_computing:
        yield _transfers(study, busiest, usages[busiest], gain=usages[busiest].busy - most_computing)


def _work_in_window(study: Study, device: int) -> tuple[Operations, Array, Array]:
    """With their starts and ends, cut to the window."""
    work = operations_of(study.trace)
    work = work.take((work.device == device) & (work.end > study.window.start) & (work.start < study.window.end))
    return work, *work.clipped(study.window)


def _bound(study: Study, device: int, computing: float) -> Finding:
    trace = study.trace
    work, start, end = _work_in_window(study, device)
    ticks = sums(work.path, (end - start) * (work.kind == Work.KERNEL), len(trace.paths))
    path = int(ticks.argmax())
    share = float(ticks[path] / ticks.sum())
    explanation = (
        f"{device_name(trace, device)} computes for {show_seconds(computing)}, and {share:.0%} of that is in "
        f"{study.function_name(path)}. A faster host would gain at most {show_seconds(study.runtime - computing)}."
    )
    advice = "Make that kernel faster, with the device's own profiler, or share the work among more devices."
    balance = study.factors.get("device_load_balance", 1.0)
    if balance < _BALANCED_FROM:
        explanation += f" The other devices have less to do: their balance is {balance:.0%}."
        advice = f"Share the kernels evenly among the devices. {advice}"
    return Finding(
        trace=trace,
        kind=DEVICE_BOUND,
        title=f"The device sets the pace: its kernels run for {computing / study.runtime:.0%} of the time.",
        path=path,
        gain_s=0.0,
        explanation=explanation,
        advice=advice,
        evidence={"kernel_s": computing, "hottest_share": share, "device_load_balance": balance},
        selection=study.selection("kernel_time", path),
    )


def _idle(study: Study, device: int, used: Usage) -> Iterator[Finding]:
    """Only idle time in which the host has events counts, since a profiler's own span may reach beyond them."""
    trace = study.trace
    ticks = ticks_by_slot(trace, host_while_idle(trace)[device], study.window, trace.is_thread)
    ticks *= trace.slots.activity != Activity.OVERHEAD
    own = sums(trace.slots.path, ticks, len(trace.paths)) / trace.header.ticks_per_second
    idle = float(own.sum())
    if idle <= 0:
        return
    running = np.append(0, np.cumsum(own))
    inclusive = running[trace.paths.subtree_end] - running[:-1]
    inclusive[ROOT] = own[ROOT]
    # The innermost code that holds much of it says most.
    large = np.flatnonzero((inclusive >= _NAMED_FROM * idle) & ~paths_named(trace, STEP_NAME))
    innermost = large[np.isin(large, trace.paths.parent[large], invert=True) | (large == ROOT)]
    path = int(innermost[inclusive[innermost].argmax()]) if len(innermost) else None

    work, start, end = _work_in_window(study, device)
    lengths = (end - start)[work.kind == Work.KERNEL]
    usual_length = trace.seconds(float(np.median(lengths))) if len(lengths) else 0.0
    explanation = f"{device_name(trace, device)} has nothing to do for {show_seconds(idle)} while the host runs."
    waits_for_another = path is not None and _is_wait_for_another_device(study, device, path, inclusive[path])
    if path is None:
        title = "The device waits for the host, in many small gaps."
    else:
        study.explained[path] = True
        title = f"The device is idle while the host is in {study.name(path)}."
        explanation += f" {inclusive[path] / idle:.0%} of that falls in {study.name(path)}."
    advice = _advice_for_gaps(study, path, len(lengths), usual_length, idle)
    if waits_for_another:
        title = "The devices take turns: one is idle while the host waits for another."
        advice = "Give every device its work before you wait for any."
    if len(lengths) >= _MANY_KERNELS:
        explanation += (
            f" It runs {counted(len(lengths), 'kernel')}, half of them in under {show_seconds(usual_length)}."
        )
    gain = idle if path is None else float(inclusive[path])
    yield Finding(
        trace=trace,
        kind="device_idle",
        title=title,
        path=path,
        gain_s=min(gain, used.idle),
        gain_range_s=(0.0, min(idle, used.idle)),
        explanation=explanation,
        advice=advice,
        evidence={"idle_s": idle, "kernels": len(lengths), "median_kernel_s": usual_length},
        selection=study.selection("device_idle_time", path, inclusive=True),
    )


def _is_wait_for_another_device(study: Study, device: int, path: int, idle: float) -> bool:
    waits = waits_of(study.trace)
    device_of_cause = devices_of(study.trace).of_location[waits.cause]
    start, end = waits.clipped(study.window)
    is_for_another = (waits.path == path) & (device_of_cause >= 0) & (device_of_cause != device)
    return study.trace.seconds(float((end - start)[is_for_another].sum())) >= idle / 2


def _advice_for_gaps(study: Study, path: int | None, kernel_count: int, usual_length: float, idle: float) -> str:
    name = "" if path is None else study.trace.path_name(path).lower()
    if "alloc" in name or "free" in name:
        return "Allocate once and keep the memory. If this is the first call, it also starts the device: leave it out."
    are_launches_the_cost = usual_length < _SHORT_KERNEL_S and kernel_count * 4 * _SHORT_KERNEL_S > idle
    if are_launches_the_cost:
        return "Launch fewer and larger kernels: fuse them, use larger batches, or replay them as a graph."
    if path is None:
        return "Keep work queued on the device: synchronise less often, and prepare the next launches meanwhile."
    return "Give the device its next work before the host does this, or move this to the device."


def _transfers(study: Study, device: int, used: Usage, gain: float) -> Finding:
    trace = study.trace
    work, start, end = _work_in_window(study, device)
    unhidden = end - start - occupations(trace)[device].computing.ticks_within(start, end)
    path = int(sums(work.path, unhidden, len(trace.paths)).argmax())
    is_collective = bool((work.kind[work.path == path] == Work.COLLECTIVE).any())
    hidden_share = 1 - used.unhidden / used.communicating
    explanation = (
        f"{device_name(trace, device)} communicates for {show_seconds(used.communicating)}, and kernels hide "
        f"{hidden_share:.0%} of that. The largest part of the rest is {study.function_name(path)}."
    )
    launches = launches_of(trace)
    launchers = launches.path[operations_of(trace).path[launches.operation] == path]
    if len(launchers):
        explanation += f" Most are started by {study.name(int(np.bincount(launchers).argmax()))}."
    advice = "Keep the data on the device, or copy from pinned memory on a stream of its own while kernels run."
    if is_collective:
        explanation += " A collective's time includes its wait for the slowest rank."
        advice = "Start the collectives earlier, so that kernels run meanwhile, and even out the ranks' work."
    return Finding(
        trace=trace,
        kind="device_transfers",
        title=f"The device spends time on {'collectives' if is_collective else 'copies'} that no kernel hides.",
        path=path,
        gain_s=gain,
        gain_range_s=(0.0, gain) if is_collective else None,
        explanation=explanation,
        advice=advice,
        evidence={"unhidden_s": used.unhidden, "communication_s": used.communicating, "overlap": hidden_share},
        selection=study.selection("device_collective_time" if is_collective else "device_copy_time", path),
    )


RULE = Rule(applies_to=lambda study: bool(_usages(study)), find=_find)
