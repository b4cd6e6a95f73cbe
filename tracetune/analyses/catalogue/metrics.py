"""The metrics that a trace offers, as a tree."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from tracetune.analyses.aggregate.metric import Kind, Metric
from tracetune.analyses.aggregate.quantities import CounterSum, EventSum, Seconds, Visits
from tracetune.analyses.contents import counters
from tracetune.analyses.formulas.compiler import compile_formula
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.metrics import wait_metrics
from tracetune.basics.errors import FormulaError, UsageError
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity, CounterMode, Transfer
from tracetune.traces.trace import Trace

_TIME_PARTS = [
    ("useful_time", "Useful", "the program's own code", (Activity.USEFUL,)),
    ("mpi_time", "MPI", "MPI calls, waiting included", (Activity.MPI, Activity.MPI_IO)),
    ("omp_time", "OpenMP", "OpenMP's barriers, locks, forks, joins and task management", (Activity.OPENMP,)),
    ("thread_sync_time", "Thread synchronisation", "calls such as pthread_join", (Activity.THREADS,)),
    ("one_sided_time", "SHMEM and PGAS", "SHMEM, GASPI and UPC calls", (Activity.ONE_SIDED,)),
    ("accelerator_api_time", "Accelerator API", "the host's calls to an accelerator", (Activity.ACCELERATOR_API,)),
    ("device_time", "On accelerators", "kernels on accelerator streams", (Activity.DEVICE,)),
    ("lane_time", "On extra lanes", "spans that belong to no thread's stack", (Activity.LANE,)),
    ("system_io_time", "File I/O outside MPI", "POSIX and C file calls", (Activity.IO,)),
    ("overhead_time", "Measurement overhead", "the tracing tool, such as its buffer flushes", (Activity.OVERHEAD,)),
    ("idle_time", "Idle", "regions that stand for an idle thread or device", (Activity.IDLE,)),
]
_BALANCE_SUFFIX = "_balance"


@per_trace
def metrics_of(trace: Trace) -> dict[str, Metric]:
    """By key, parents before their children."""
    metrics = {each.key: each for each in (*_times(trace), *_messages(trace), *_file_io(trace), *_ratios(trace))}
    for metric in _counters(trace):
        key = f"counter:{metric.key}" if metric.key in metrics else metric.key
        metrics[key] = dataclasses.replace(metric, key=key)
    return metrics


def find_metric(trace: Trace, key: str) -> Metric:
    """By its key, or from a formula."""
    if metric := _named(trace, key):
        return metric
    try:
        return compile_formula(trace, key, list(metrics_of(trace)), partial(_named, trace))
    except FormulaError as error:
        raise (UsageError(error.problem) if key.isidentifier() else error) from None


def _named(trace: Trace, key: str) -> Metric | None:
    metrics = metrics_of(trace)
    base = metrics.get(key.removesuffix(_BALANCE_SUFFIX))
    return metrics.get(key) or (balance_of(base) if base and not base.balance else None)


def balance_of(metric: Metric) -> Metric:
    return dataclasses.replace(
        metric,
        key=metric.key + _BALANCE_SUFFIX,
        name=metric.column + _BALANCE_SUFFIX if metric.name else "",
        label="Balance",
        unit=Unit.FRACTION,
        unit_name="",
        about=f"{metric.label}: the mean over the maximum, across threads. 100% is even.",
        parent=None,
        balance=True,
    )


def _times(trace: Trace) -> Iterator[Metric]:
    time = Metric(
        "time", "Time", Unit.SECONDS, "Time in a region itself, without what it calls, summed over locations."
    )
    yield time
    present = trace.activities
    for key, label, what, activities in _TIME_PARTS:
        relevant = not present.isdisjoint(activities)
        yield Metric(
            key, label, Unit.SECONDS, f"Time in {what}.", Seconds(activities), parent="time", relevant=relevant
        )
    yield from wait_metrics(trace)
    about = "Time in a region and all that it calls. A recursive region counts once."
    yield Metric("inclusive_time", "Inclusive time", Unit.SECONDS, about, kind=Kind.INCLUSIVE_SUM)
    yield dataclasses.replace(balance_of(time), key="balance", label="Time balance")

    sampled_only = trace.header.sampled and not trace.slots.entered.any()
    reason = "a sampled trace has no visits or durations" if sampled_only else ""
    yield Metric("visits", "Visits", Unit.COUNT, "How often a region was entered.", Visits(), unavailable=reason)
    for key, which, kind in [("mean", "Mean", Kind.MEAN_DURATION), ("max", "Longest", Kind.LONGEST_DURATION)]:
        about = f"The {which.lower()} time from entering a region to leaving it."
        yield Metric(f"{key}_duration", f"{which} duration", Unit.SECONDS, about, kind=kind, unavailable=reason)


def _messages(trace: Trace) -> Iterator[Metric]:
    has_mpi = Activity.MPI in trace.activities
    has_messages = bool(len(trace.sends) or len(trace.receives))
    unrecorded = has_mpi and not has_messages and not len(trace.collectives)
    reason = "this trace has MPI calls but no message records" if unrecorded else ""
    relevant = has_messages or unrecorded
    for table, done in [("sends", "sent"), ("receives", "received")]:
        for noun, unit, column in [("Bytes", Unit.BYTES, "bytes"), ("Messages", Unit.COUNT, None)]:
            key, label, amount = f"{noun.lower()}_{done}", f"{noun} {done}", EventSum((table,), column)
            yield Metric(key, label, unit, f"{label} point to point.", amount, unavailable=reason, relevant=relevant)
    yield Metric(
        "mean_message_size",
        "Mean message size",
        Unit.BYTES,
        "Bytes per point-to-point message, sent or received.",
        EventSum(("sends", "receives"), "bytes"),
        EventSum(("sends", "receives")),
        Kind.RATIO,
        unavailable=reason,
        relevant=relevant,
    )
    yield Metric(
        "collective_bytes",
        "Collective bytes",
        Unit.BYTES,
        "Bytes sent in collective operations, as the tracing tool counts them.",
        EventSum(("collectives",), "bytes_sent"),
        unavailable=reason,
        relevant=bool(len(trace.collectives)),
    )


def _file_io(trace: Trace) -> Iterator[Metric]:
    timed = not trace.activities.isdisjoint((Activity.IO, Activity.MPI_IO))
    yield Metric(
        "io_time",
        "File I/O time",
        Unit.SECONDS,
        "Time in file calls, MPI-IO included.",
        Seconds((Activity.IO, Activity.MPI_IO)),
        unavailable="" if timed else "no file I/O calls in this trace",
        relevant=timed,
    )
    recorded = bool(len(trace.file_transfers))
    for key, label, direction in [
        ("io_bytes", "File I/O volume", None),
        ("io_bytes_read", "Bytes read", Transfer.READ),
        ("io_bytes_written", "Bytes written", Transfer.WRITE),
    ]:
        yield Metric(
            key,
            label,
            Unit.BYTES,
            "Bytes moved by file operations. One that is built on another counts once.",
            EventSum(("file_transfers",), "bytes", direction),
            parent=None if direction is None else "io_bytes",
            unavailable="" if recorded else "no file I/O records in this trace",
            relevant=recorded or timed,
        )


def _ratios(trace: Trace) -> Iterator[Metric]:
    ipc = Metric(
        "ipc", "IPC", Unit.RATIO, "Instructions per cycle, as a ratio of sums.", kind=Kind.RATIO, low_is_bad=True
    )
    instructions = counters.find_counter(trace, *counters.INSTRUCTIONS)
    cycles = counters.find_counter(trace, *counters.CYCLES)
    if instructions is None or cycles is None:
        yield dataclasses.replace(
            ipc, unavailable=counters.NO_INSTRUCTIONS if instructions is None else counters.NO_CYCLES
        )
    else:
        yield dataclasses.replace(ipc, amount=CounterSum(instructions), per=CounterSum(cycles))

    for key, label, pairs in counters.MISS_RATIOS:
        reason = f"needs counters such as {pairs[0][0].upper()} and {pairs[0][1].upper()}"
        metric = Metric(
            key, label, Unit.FRACTION, "Misses per access.", kind=Kind.RATIO, unavailable=reason, relevant=False
        )
        for names in pairs:
            misses, accesses = (counters.find_counter(trace, name) for name in names)
            if misses is not None and accesses is not None:
                about = f"{trace.counters.name[misses]} per {trace.counters.name[accesses]}."
                metric = Metric(key, label, Unit.FRACTION, about, CounterSum(misses), CounterSum(accesses), Kind.RATIO)
                break
        yield metric


def _counters(trace: Trace) -> Iterator[Metric]:
    for counter in counters.recorded_counters(trace):
        name, unit_name = trace.counters.name[counter], trace.counters.unit[counter].strip("# ")
        unit = {"bytes": Unit.BYTES, "b": Unit.BYTES, "s": Unit.SECONDS}.get(unit_name.lower(), Unit.COUNT)
        is_level = trace.counters.mode[counter] != CounterMode.CUMULATIVE
        how = "A level, averaged over time." if is_level else "The counter's change."
        description = trace.counters.description[counter].rstrip(". ")
        yield Metric(
            name,
            name,
            unit,
            f"{description}. {how}" if description else how,
            CounterSum(counter),
            CounterSum(counter, coverage=True) if is_level else None,
            Kind.RATIO if is_level else Kind.SUM,
            unit_name=unit_name if unit is Unit.COUNT else "",
        )
