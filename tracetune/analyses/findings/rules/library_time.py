"""Time in a library, such as MPI or file I/O, that is not known to be waiting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.scheduling import clock_by_slot
from tracetune.analyses.contents import clocks
from tracetune.analyses.contents.call_kinds import QUERIES, mpi_calls
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import ACTIVE_WAITING, Remedy
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient
from tracetune.analyses.findings.study import SHORTEST_FILE_IO_S, Study, show_seconds
from tracetune.analyses.waits.patterns import WAITING_TOTALS
from tracetune.analyses.waits.quantities import init_and_finalize_calls
from tracetune.basics.arrays import sums
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import Activity, ThreadClock

_SMALL_MESSAGE_BYTES = 8192
_BUFFER_BYTES = 4000  # a stream writes about this much at once, or more
_LARGE_TRANSFER_BYTES = 16384


class Library(NamedTuple):
    kind: str  # of its finding
    metric: str  # the one that shows its time
    name: str  # completes "… loses time to"
    advice: str
    settings: tuple[Remedy, ...] = ()  # that could help without a change of the program


LIBRARIES = {
    Activity.MPI: Library(
        kind="transfer",
        metric="mpi_time",
        name="communication",
        advice="Send less, or overlap the transfer with computation.",
    ),
    Activity.MPI_IO: Library(
        kind="file_io",
        metric="io_time",
        name="file I/O",
        advice="Write less often, in larger and collective operations.",
    ),
    Activity.IO: Library(
        kind="file_io",
        metric="io_time",
        name="file I/O",
        advice="Read and write less often, and in larger pieces.",
    ),
    Activity.OPENMP: Library(
        kind="openmp_overhead",
        metric="omp_time",
        name="OpenMP's run-time",
        advice="Use larger chunks or tasks, and fewer locks.",
        settings=(ACTIVE_WAITING,),
    ),
    Activity.THREADS: Library(
        kind="thread_sync",
        metric="thread_sync_time",
        name="waiting for threads",
        advice="Hold locks for less time.",
    ),
    Activity.ONE_SIDED: Library(
        kind="transfer",
        metric="one_sided_time",
        name="one-sided calls",
        advice="Combine small transfers.",
    ),
    Activity.OVERHEAD: Library(
        kind="measurement",
        metric="overhead_time",
        name="the tracing tool",
        advice="Record with a larger buffer, or filter.",
    ),
}
MPI_STARTUP = Library(
    kind="startup",
    metric="mpi_time",
    name="starting and ending MPI",
    advice="It matters less in a longer run.",
)
_MPI_QUERIES = Library(
    kind="transfer",
    metric="mpi_time",
    name="asking MPI",
    advice="This call moves no data. Make it less often, or keep its result.",
)


def _find(study: Study) -> Iterator[Finding]:
    slots = study.trace.slots
    busy_time = study.by_slot("time")
    for total in WAITING_TOTALS:
        busy_time = busy_time - study.by_slot(total.key)
    is_library_slot = np.isin(slots.activity, list(LIBRARIES)) & study.threads[slots.location]
    busy_time = np.where(is_library_slot, busy_time, 0.0)
    if clocks.has_clock(study.trace, ThreadClock.DESCHEDULED):
        # A thread that had no core was not held up by the library that it happened to be in.
        busy_time = np.maximum(busy_time - clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED), 0.0)

    # Removing a call gains at most the time that one thread spends in it.
    possible_gain = np.zeros(len(study.trace.paths))
    np.maximum.at(possible_gain, slots.path, busy_time)
    for path in study.candidates(possible_gain):
        is_on_path = slots.path == path
        time_by_activity = sums(slots.activity[is_on_path], busy_time[is_on_path], 0)
        main_activity = Activity(int(time_by_activity.argmax()))
        seconds = float(busy_time[is_on_path].sum())
        is_brief_io = main_activity is Activity.IO and seconds < SHORTEST_FILE_IO_S
        is_needed_io = main_activity is Activity.IO and _is_minor_and_in_large_pieces(study, path, seconds)
        if not (is_brief_io and study.is_too_short) and not is_needed_io:
            yield _finding(study, path, main_activity, seconds)


def _is_minor_and_in_large_pieces(study: Study, path: int, seconds: float) -> bool:
    """Where samples show the rest of the run, such reads and writes are just the price of the data."""
    is_large = (_mean_transfer_size(study, path) or 0) >= _BUFFER_BYTES
    return is_large and len(study.trace.samples) > 0 and seconds < study.runtime / 2


def _finding(study: Study, path: int, activity: Activity, busy_time: float) -> Finding:
    library = LIBRARIES[activity]
    call_count = int(study.by_path("visits")[path])
    explanation = _explanation(study, path, activity, busy_time, call_count)
    evidence = {
        "time_s": busy_time,
        "calls": call_count,
        "transfer_efficiency": study.factors.get("transfer_efficiency"),
    }
    message_size = _mean_message_size(study, path) if activity is Activity.MPI else None
    if message_size is not None:
        evidence["mean_message_size"] = message_size
        explanation += f" Its messages have {show(message_size, Unit.BYTES)} on average."
        if message_size < _SMALL_MESSAGE_BYTES:
            library = library._replace(advice="Combine small messages into fewer, larger ones.")
    transfer_size = _mean_transfer_size(study, path) if activity is Activity.IO else None
    if transfer_size is not None:
        evidence["mean_bytes"] = transfer_size
        explanation += f" A call moves {show(transfer_size, Unit.BYTES)} on average."
        if transfer_size >= _LARGE_TRANSFER_BYTES:
            library = library._replace(advice="The pieces are large already. Move less data, or overlap it with work.")
    if init_and_finalize_calls(study.trace)[path]:
        library = MPI_STARTUP
    elif mpi_calls(study.trace, QUERIES)[path]:
        library = _MPI_QUERIES

    change = study.what_if.shortened(study.mask_of(path), (activity,), by=_share_with_a_core(study, path))
    return Finding(
        trace=study.trace,
        kind=library.kind,
        title=f"{study.name(path)} loses time to {library.name}.",
        path=path,
        gain_s=study.what_if.gain(change),
        explanation=explanation,
        advice=library.advice,
        remedies=(Remedy(sentence=library.advice), *library.settings),
        evidence=evidence,
        selection=study.selection(library.metric, path),
        change=change,
        is_symptom=True,
    )


def _share_with_a_core(study: Study, path: int) -> float:
    is_on_path = study.trace.slots.path == path
    descheduled = clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED)[is_on_path].sum()
    return max(1 - float(descheduled / study.by_slot("time")[is_on_path].sum()), 0.0)


def _explanation(study: Study, path: int, activity: Activity, busy_time: float, call_count: int) -> str:
    text = f"It takes {show_seconds(busy_time)}"
    if call_count:
        text += f" in {counted(call_count, 'call')}"
    if study.by_path("mpi_unexamined")[path] >= busy_time / 2:
        return f"{text}, which may include waiting: no pattern examines it."
    if activity is Activity.MPI:
        return f"{text}, apart from its waiting for other ranks."
    return f"{text}."


def _mean_message_size(study: Study, path: int) -> float | None:
    message_count = study.by_path("messages_sent")[path] + study.by_path("messages_received")[path]
    if not message_count:
        return None
    byte_count = study.by_path("bytes_sent")[path] + study.by_path("bytes_received")[path]
    return float(byte_count / message_count)


def _mean_transfer_size(study: Study, path: int) -> float | None:
    transfers = study.trace.file_transfers
    in_window = (transfers.time >= study.window.start) & (transfers.time <= study.window.end)
    transfers = transfers.take(in_window & (study.trace.rows.path[transfers.row] == path))
    call_count = transfers.calls.sum()
    return float(transfers.bytes.sum() / call_count) if call_count else None


RULE = Rule(applies_to=is_inefficient, find=_find)
