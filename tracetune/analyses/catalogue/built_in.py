"""The built-in metrics, in the order of the metric tree.

This is the one place to add a metric: give it a row in `_TIME_PARTS`, yield it from a family, or list a new
family in `FAMILIES`. Tables, trees, charts, formulas and the command line all take their metrics from here.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tracetune.analyses.aggregate.metric import Kind, Metric, balance_of
from tracetune.analyses.aggregate.quantities import CounterSum, EventSum, Quantity, Scaled, Seconds, Visits
from tracetune.analyses.aggregate.scheduling import BlockedSeconds
from tracetune.analyses.catalogue.device_metrics import device_metrics
from tracetune.analyses.contents import clocks, counters, records
from tracetune.analyses.waits.metrics import wait_metrics
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity, CounterMode, ThreadClock, Transfer
from tracetune.traces.trace import Trace

_TIME = Metric("time", "Time", Unit.SECONDS, "Time in a region itself, without what it calls, summed over locations.")

# The children of `time`, which add up to it: key, label, what the time is spent in, and its activities.
_TIME_PARTS = [
    ("useful_time", "Useful", "the program's own code", (Activity.USEFUL,)),
    ("mpi_time", "MPI", "MPI calls, waiting included", (Activity.MPI, Activity.MPI_IO)),
    ("omp_time", "OpenMP", "OpenMP's barriers, locks, forks, joins and task management", (Activity.OPENMP,)),
    ("thread_sync_time", "Thread synchronisation", "calls such as pthread_join", (Activity.THREADS,)),
    ("own_blocked_time", "Sleeps and blocking calls", "the program's own sleeps and waits", (Activity.BLOCKED,)),
    ("spin_time", "Spinning", "busy waiting in the program's own code", (Activity.SPIN,)),
    ("one_sided_time", "SHMEM and PGAS", "SHMEM, GASPI and UPC calls", (Activity.ONE_SIDED,)),
    ("accelerator_api_time", "Accelerator API", "the host's calls to an accelerator", (Activity.ACCELERATOR_API,)),
    ("device_time", "On accelerators", "kernels and copies on accelerator streams", (Activity.DEVICE,)),
    ("lane_time", "On extra lanes", "spans that belong to no thread's stack", (Activity.LANE,)),
    ("system_io_time", "File I/O outside MPI", "POSIX and C file calls", (Activity.IO,)),
    ("overhead_time", "Measurement overhead", "the tracing tool, such as its buffer flushes", (Activity.OVERHEAD,)),
    ("idle_time", "Idle", "regions that stand for an idle thread or device", (Activity.IDLE,)),
]
_POINT_TO_POINT = [
    ("bytes_sent", "Bytes sent", Unit.BYTES, EventSum(("sends",), "bytes")),
    ("messages_sent", "Messages sent", Unit.COUNT, EventSum(("sends",))),
    ("bytes_received", "Bytes received", Unit.BYTES, EventSum(("receives",), "bytes")),
    ("messages_received", "Messages received", Unit.COUNT, EventSum(("receives",))),
]
_FILE_VOLUMES = [
    ("io_bytes", "File I/O volume", None),
    ("io_bytes_read", "Bytes read", Transfer.READ),
    ("io_bytes_written", "Bytes written", Transfer.WRITE),
]
_COUNTER_UNITS = {"bytes": Unit.BYTES, "b": Unit.BYTES, "s": Unit.SECONDS}
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6}
_EXTREMES = {CounterMode.SMALLEST: Kind.SMALLEST, CounterMode.LARGEST: Kind.LARGEST}
_CLOCKS_WITH_METRICS = (ThreadClock.BLOCKED, ThreadClock.DESCHEDULED, ThreadClock.SYSTEM)


def _time_by_activity(trace: Trace) -> Iterator[Metric]:
    yield _TIME
    reasons = {"own_blocked_time": clocks.why_no_blocked_time(trace), "spin_time": clocks.why_no_spin_time(trace)}
    for key, label, spent_in, activities in _TIME_PARTS:
        yield Metric(
            key,
            label,
            Unit.SECONDS,
            f"Time in {spent_in}.",
            Seconds(activities),
            parent=_TIME.key,
            unavailable=reasons.get(key, ""),
            relevant=records.has_time_in(trace, activities),
        )


def _on_and_off_the_processor(trace: Trace) -> Iterator[Metric]:
    """These cut across the parts of `time`: a thread may sleep, or lose its core, within a call of MPI."""
    reason = clocks.why_no_blocked_time(trace)
    yield Metric(
        "blocked_time",
        "Blocked",
        Unit.SECONDS,
        "Time in which a thread could not run, in its own code or in a library's call. None of it is useful.",
        BlockedSeconds(clocks.find_clock(trace, ThreadClock.BLOCKED)),
        unavailable=reason,
        relevant=not reason,
    )
    about = "Time in which a thread could run, but had no core. It stays in the activity that it interrupted."
    descheduled = Metric("descheduled_time", "Descheduled", Unit.SECONDS, about)
    yield _measured(descheduled, _clock(trace, ThreadClock.DESCHEDULED), clocks.why_no_descheduled_time(trace))

    system = Metric("system_time", "In the kernel", Unit.SECONDS, "CPU time in the kernel. It is part of its activity.")
    amount = _clock(trace, ThreadClock.SYSTEM) or _system_time_of_getrusage(trace)
    yield _measured(system, amount, "this trace does not divide its threads' CPU time into user and system time")


def _measured(metric: Metric, amount: Quantity | None, otherwise: str) -> Metric:
    if amount is None:
        return replace(metric, unavailable=otherwise, relevant=False)
    return replace(metric, amount=amount)


def _clock(trace: Trace, clock: ThreadClock) -> Quantity | None:
    counter = clocks.find_clock(trace, clock)
    return None if counter is None else CounterSum(counter)


def _system_time_of_getrusage(trace: Trace) -> Quantity | None:
    """Score-P records the fields of getrusage as counters, under their own names."""
    counter = counters.find_counter(trace, "ru_stime")
    if counter is None or trace.counters.unit[counter] not in _SECONDS_PER_UNIT:
        return None
    return Scaled(CounterSum(counter), _SECONDS_PER_UNIT[trace.counters.unit[counter]])


def _inclusive_time_and_balance(trace: Trace) -> Iterator[Metric]:
    about = "Time in a region and all that it calls. A recursive region counts once."
    yield Metric("inclusive_time", "Inclusive time", Unit.SECONDS, about, kind=Kind.INCLUSIVE_SUM)
    yield replace(balance_of(_TIME), key="balance", label="Time balance")


def _calls(trace: Trace) -> Iterator[Metric]:
    reason = "a sampled trace has no visits or durations" if records.has_only_samples(trace) else ""
    yield Metric("visits", "Visits", Unit.COUNT, "How often a region was entered.", Visits(), unavailable=reason)
    yield Metric(
        "mean_duration",
        "Mean duration",
        Unit.SECONDS,
        "The mean time from entering a region to leaving it.",
        kind=Kind.MEAN_DURATION,
        unavailable=reason,
    )
    yield Metric(
        "max_duration",
        "Longest duration",
        Unit.SECONDS,
        "The longest time from entering a region to leaving it.",
        kind=Kind.LONGEST_DURATION,
        unavailable=reason,
    )


def _messages(trace: Trace) -> Iterator[Metric]:
    has_records = records.has_messages(trace) or records.has_collectives(trace)
    lacks_records = records.has_time_in(trace, (Activity.MPI,)) and not has_records
    reason = "this trace has MPI calls but no message records" if lacks_records else ""
    relevant = records.has_messages(trace) or lacks_records
    for key, label, unit, amount in _POINT_TO_POINT:
        yield Metric(key, label, unit, f"{label} point to point.", amount, unavailable=reason, relevant=relevant)
    yield Metric(
        "mean_message_size",
        "Mean message size",
        Unit.BYTES,
        "Bytes per point-to-point message, sent or received.",
        EventSum(("sends", "receives"), "bytes"),
        per=EventSum(("sends", "receives")),
        kind=Kind.RATIO,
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
        relevant=records.has_collectives(trace),
    )


def _file_io(trace: Trace) -> Iterator[Metric]:
    has_calls = records.has_time_in(trace, records.FILE_ACTIVITIES)
    has_transfers = records.has_file_transfers(trace)
    yield Metric(
        "io_time",
        "File I/O time",
        Unit.SECONDS,
        "Time in file calls, MPI-IO included.",
        Seconds(records.FILE_ACTIVITIES),
        unavailable="" if has_calls else "no file I/O calls in this trace",
        relevant=has_calls,
    )
    for key, label, direction in _FILE_VOLUMES:
        yield Metric(
            key,
            label,
            Unit.BYTES,
            "Bytes moved by file operations. One that is built on another counts once.",
            EventSum(("file_transfers",), "bytes", direction),
            parent=None if direction is None else "io_bytes",
            unavailable="" if has_transfers else "no file I/O records in this trace",
            relevant=has_transfers or has_calls,
        )


def _counter_ratios(trace: Trace) -> Iterator[Metric]:
    yield _ipc(trace)
    for key, label, pairs in counters.MISS_RATIOS:
        yield _miss_ratio(trace, key, label, pairs)


def _ipc(trace: Trace) -> Metric:
    about = "Instructions per cycle, as a ratio of sums."
    ipc = Metric("ipc", "IPC", Unit.RATIO, about, kind=Kind.RATIO, low_is_bad=True)
    instructions = counters.find_counter(trace, *counters.INSTRUCTIONS)
    if instructions is None:
        return replace(ipc, unavailable=counters.NO_INSTRUCTIONS)
    cycles = counters.find_counter(trace, *counters.CYCLES)
    if cycles is None:
        return replace(ipc, unavailable=counters.NO_CYCLES)
    return replace(ipc, amount=CounterSum(instructions), per=CounterSum(cycles))


def _miss_ratio(trace: Trace, key: str, label: str, pairs: list[tuple[str, str]]) -> Metric:
    """From the first pair of counters that the trace has."""
    metric = Metric(key, label, Unit.FRACTION, "Misses per access.", kind=Kind.RATIO)
    for misses_name, accesses_name in pairs:
        misses = counters.find_counter(trace, misses_name)
        accesses = counters.find_counter(trace, accesses_name)
        if misses is not None and accesses is not None:
            about = f"{trace.counters.name[misses]} per {trace.counters.name[accesses]}."
            return replace(metric, about=about, amount=CounterSum(misses), per=CounterSum(accesses))
    example = " and ".join(name.upper() for name in pairs[0])
    return replace(metric, unavailable=f"needs counters such as {example}", relevant=False)


# Each family gives the same keys for every trace, so that a script or a saved view works with any of them.
FAMILIES: list[Callable[[Trace], Iterable[Metric]]] = [
    _time_by_activity,
    wait_metrics,
    device_metrics,
    _on_and_off_the_processor,
    _inclusive_time_and_balance,
    _calls,
    _messages,
    _file_io,
    _counter_ratios,
]


def counter_metrics(trace: Trace) -> list[Metric]:
    """One for each recorded counter, with the counter's name as its key. Some clocks have built-in ones instead."""
    built_in = {clocks.find_clock(trace, clock) for clock in _CLOCKS_WITH_METRICS}
    return [_counter_metric(trace, counter) for counter in counters.recorded_counters(trace) if counter not in built_in]


def _counter_metric(trace: Trace, counter: int) -> Metric:
    name = trace.counters.name[counter]
    unit_name = trace.counters.unit[counter].strip("# ")
    unit = _COUNTER_UNITS.get(unit_name.lower(), Unit.COUNT)
    mode = trace.counters.mode[counter]
    if mode in _EXTREMES:
        return Metric(name, name, unit, trace.counters.description[counter], CounterSum(counter), kind=_EXTREMES[mode])
    is_relevant = True
    is_level = mode != CounterMode.CUMULATIVE
    about = "A level, averaged over time." if is_level else "The counter's change."
    if counter in counters.measured_counters(trace):
        about = "A sum."
        is_relevant = counter in trace.measurements.counter  # Scalasca's reports have dozens that are zero
    description = trace.counters.description[counter].rstrip(". ")
    if description:
        about = f"{description}. {about}"
    metric = Metric(name, name, unit, about, CounterSum(counter), unit_name=unit_name if unit is Unit.COUNT else "")
    if is_level:
        return replace(metric, per=CounterSum(counter, coverage=True), kind=Kind.RATIO)
    return replace(metric, relevant=is_relevant)
