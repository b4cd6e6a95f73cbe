"""Waiting that no imbalance explains, and time spent in libraries."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import Study, seconds
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.quantities import start_and_end_calls
from tracetune.basics.arrays import sums
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import Activity

_OVERLAP = "Use the non-blocking form and compute meanwhile, or call it less often."
_ADVICE = {
    Pattern.LATE_SENDER: "Send earlier, or post MPI_Irecv and compute while the message is on its way.",
    Pattern.LATE_SENDER_PROBE: "Send earlier, or use MPI_Iprobe and compute meanwhile.",
    Pattern.LATE_RECEIVER: "Post the receive earlier with MPI_Irecv, or send with MPI_Isend.",
    Pattern.WAIT_AT_BARRIER: "Check whether the barrier is needed at all.",
    Pattern.WAIT_AT_NXN: _OVERLAP,
    Pattern.LATE_BROADCAST: "Let the root get there sooner, or let each rank compute the data itself.",
    Pattern.EARLY_REDUCE: _OVERLAP,
    Pattern.EARLY_SCAN: _OVERLAP,
    Pattern.OMP_LOCK_WAIT: "Shorten the critical section, or replace it with a reduction, atomics or finer locks.",
}
_WRONG_ORDER = "Receive the messages as they come: post them all with MPI_Irecv, and use MPI_Waitany."
_SMALL_MESSAGE = 8192

# The kind of finding, the metric, what the time goes to, and what to try.
_LIBRARIES = {
    Activity.MPI: ("transfer", "mpi_time", "communication", "Send less, or overlap the transfer with computation."),
    Activity.MPI_IO: ("file_io", "io_time", "file I/O", "Write less often, in larger and collective operations."),
    Activity.IO: ("file_io", "io_time", "file I/O", "Read and write less often, and in larger pieces."),
    Activity.OPENMP: (
        "openmp_overhead",
        "omp_time",
        "OpenMP's run-time",
        "Use larger chunks or tasks, and fewer locks.",
    ),
    Activity.THREADS: ("thread_sync", "thread_sync_time", "waiting for threads", "Hold locks for less time."),
    Activity.ONE_SIDED: ("transfer", "one_sided_time", "one-sided calls", "Combine small transfers."),
    Activity.ACCELERATOR_API: (
        *("accelerator", "accelerator_api_time", "the accelerator"),
        "Synchronise and copy less often, or give the host work to do meanwhile.",
    ),
    Activity.OVERHEAD: ("measurement", "overhead_time", "the tracing tool", "Record with a larger buffer, or filter."),
}


def waiting(study: Study) -> Iterator[Finding]:
    trace, threads = study.trace, study.threads.sum()
    by_pattern = {pattern: study.by_path(pattern.key) for pattern in _ADVICE}
    total = np.sum(list(by_pattern.values()), axis=0)
    for path in study.candidates(total):
        pattern = max(by_pattern, key=lambda each: by_pattern[each][path])
        change = study.what_if.unblocked(study.only(path), (*MPI_ACTIVITIES, Activity.OPENMP))
        waited, misordered = float(by_pattern[pattern][path]), float(study.by_path("wrong_order")[path])
        is_misordered = pattern is Pattern.LATE_SENDER and misordered > waited / 2
        share = waited / threads / study.runtime
        order = f" For {seconds(misordered)} of that, an earlier message lay ready." if is_misordered else ""
        yield Finding(
            trace,
            pattern.key,
            f"{pattern.label} at {study.name(path)} holds up the run.",
            path,
            study.what_if.gain(change),
            f"{pattern.about} That takes {seconds(waited)} in all, {share:.0%} of the time.{order}",
            _WRONG_ORDER if is_misordered else _ADVICE[pattern],
            {
                "pattern": pattern.key,
                "waiting_s": waited,
                "serialisation_efficiency": study.factors.get("serialisation_efficiency"),
            },
            study.showing(pattern.key, path),
            change=change,
            is_symptom=True,
        )


def library_time(study: Study) -> Iterator[Finding]:
    trace, slots = study.trace, study.trace.slots
    busy = study.by_slot("time") - study.by_slot("mpi_wait") - study.by_slot("omp_wait")
    busy *= np.isin(slots.activity, list(_LIBRARIES)) & study.threads[slots.location]
    most = np.zeros(len(trace.paths))
    np.maximum.at(most, slots.path, busy)
    for path in study.candidates(most):
        own = slots.path == path
        activity = Activity(int(sums(slots.activity[own], busy[own], 0).argmax()))
        kind, metric, what, advice = _LIBRARIES[activity]
        spent, calls = float(busy[own].sum()), int(study.by_path("visits")[path])
        evidence = {"time_s": spent, "calls": calls, "transfer_efficiency": study.factors.get("transfer_efficiency")}
        is_known = study.by_path("mpi_unexamined")[path] < spent / 2
        explanation = f"It takes {seconds(spent)}" + f" in {counted(calls, 'call')}" * bool(calls)
        explanation += "." if is_known else ", which may include waiting: no pattern examines it."
        if is_known and activity is Activity.MPI:
            explanation = explanation.removesuffix(".") + ", apart from its waiting for other ranks."
        messages = study.by_path("messages_sent")[path] + study.by_path("messages_received")[path]
        if messages and activity is Activity.MPI:
            size = float((study.by_path("bytes_sent")[path] + study.by_path("bytes_received")[path]) / messages)
            evidence["mean_message_size"] = size
            explanation += f" Its messages have {show(size, Unit.BYTES)} on average."
            advice = "Combine small messages into fewer, larger ones." if size < _SMALL_MESSAGE else advice
        if start_and_end_calls(trace)[path]:
            kind, what, advice = "startup", "starting and ending MPI", "It matters less in a longer run."
        change = study.what_if.shortened(study.only(path), (activity,))
        title = f"{study.name(path)} loses time to {what}."
        gain, selection = study.what_if.gain(change), study.showing(metric, path)
        yield Finding(
            trace, kind, title, path, gain, explanation, advice, evidence, selection, change=change, is_symptom=True
        )
