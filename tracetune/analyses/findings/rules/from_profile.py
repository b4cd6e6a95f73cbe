"""What sums alone can show. A profile does not say what runs at the same time, so each gain is an upper bound."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents.call_kinds import COMMUNICATION_ACTIVITIES, omp_parallel_regions
from tracetune.analyses.contents.records import has_time_in
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.library_time import LIBRARIES, MPI_STARTUP, Library
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.selection.rows import with_callees
from tracetune.analyses.waits.patterns import WAITING_TOTALS, Pattern
from tracetune.analyses.waits.quantities import init_and_finalize_calls
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import ROOT, Activity

_BOUND_NOTE = " A profile has no time axis, so the gain is only an upper bound; a trace would tell."
_UNEVEN_BELOW = 0.9
_SYNCHRONISATION = Library(
    kind="synchronisation",
    metric="time",
    name="synchronisation",
    advice="Record a trace to see who waits for whom, and whether the threads had cores enough.",
)


def _by_path_and_peer(study: Study, by_slot: Array, peers: Array) -> Array:
    slots = study.trace.slots
    column = np.cumsum(peers) - 1
    count = int(peers.sum())
    cells = slots.path.astype(np.int64) * count + column[slots.location].clip(0)
    return sums(cells, by_slot * peers[slots.location], len(study.trace.paths) * count).reshape(-1, count)


def _in_parallel_regions(study: Study) -> Array:
    return with_callees(study.trace, np.flatnonzero(omp_parallel_regions(study.trace)))


def _finding(study: Study, kind: str, path: int, gain: float, metric: str, *texts: str, **evidence: float) -> Finding:
    title, explanation, advice = texts
    study.explained[path] = True
    return Finding(
        trace=study.trace,
        kind=kind,
        title=title,
        path=path,
        gain_s=gain,
        gain_range_s=(0.0, gain),
        explanation=explanation + _BOUND_NOTE,
        advice=advice,
        evidence=evidence,
        selection=study.selection(metric, path),
    )


def _imbalance(study: Study) -> Iterator[Finding]:
    """Uneven work costs no more than the other peers can have waited."""
    is_parallel = _in_parallel_regions(study)
    has_ranks = has_time_in(study.trace, COMMUNICATION_ACTIVITIES)
    for peers, paths, noun in (
        (study.threads, is_parallel, "threads"),
        (study.masters, ~is_parallel & has_ranks, "ranks"),
    ):
        if peers.sum() < 2:
            continue
        useful = _by_path_and_peer(study, study.by_slot("useful_time"), peers)
        is_lost = np.isin(study.trace.slots.activity, (*COMMUNICATION_ACTIVITIES, Activity.OPENMP))
        lost = study.by_location(study.by_slot("time") * is_lost, ~init_and_finalize_calls(study.trace))[peers]
        gain = np.minimum(useful.max(axis=1) - useful.mean(axis=1), lost.mean()) * paths
        for path in study.candidates(gain):
            mean, most = float(useful[path].mean()), float(useful[path].max())
            if mean / most < _UNEVEN_BELOW:
                who = study.trace.location_name(int(np.flatnonzero(peers)[useful[path].argmax()]))
                yield _finding(
                    study, "imbalance", path, float(gain[path]), "useful_time",
                    f"{study.name(path)} is spread unevenly over the {noun}.",
                    f"{who} spends {show_seconds(most)} there, against a mean of {show_seconds(mean)}.",
                    f"Share this work evenly among the {noun}.",
                    balance=mean / most,
                )  # fmt: skip


def _serial_code(study: Study) -> Iterator[Finding]:
    team_size = study.threads.sum() / max(study.masters.sum(), 1)
    is_parallel = _in_parallel_regions(study)
    if team_size <= 1 or not is_parallel.any() or not study.masters.any():
        return
    serial = _by_path_and_peer(study, study.by_slot("useful_time"), study.masters).mean(axis=1) * ~is_parallel
    for path in study.candidates(serial * (1 - 1 / team_size)):
        yield _finding(
            study, "serial_code", path, float(serial[path] * (1 - 1 / team_size)), "useful_time",
            f"{study.name(path)} runs on one thread while the others idle.",
            f"It takes {show_seconds(serial[path])} outside any parallel region.",
            "Make it parallel, or shorter.",
            time_s=float(serial[path]),
        )  # fmt: skip


def _stored_waits(study: Study) -> Iterator[Finding]:
    metrics = metrics_of(study.trace)
    delay = study.by_path("delay_cost")
    if delay.any() and study.explained[delay.argmax()]:
        return  # the waits are symptoms of an imbalance that has its own finding
    for pattern in Pattern:
        if not pattern.definition.advice or metrics[pattern.key].unavailable:
            continue
        waiting = study.by_path(pattern.key)
        for path in study.candidates(waiting / study.threads.sum()):
            explanation = f"{pattern.about} That takes {show_seconds(waiting[path])} in all."
            if delay.any():
                explanation += f" The largest cause of the run's waiting is {study.name(int(delay.argmax()))}."
            yield _finding(
                study, pattern.key, path, float(waiting[path] / study.threads.sum()), pattern.key,
                f"{pattern.label} at {study.name(path)} takes time.", explanation, pattern.definition.advice,
                waiting_s=float(waiting[path]),
            )  # fmt: skip


def _library_time(study: Study) -> Iterator[Finding]:
    """Only the time that even the least affected caller spends in a call is surely no wait for imbalance."""
    trace = study.trace
    busy = study.by_slot("time") - sum(study.by_slot(total.key) for total in WAITING_TOTALS)
    seconds = _by_path_and_peer(study, busy * np.isin(trace.slots.activity, list(LIBRARIES)), study.threads)
    least = np.where(seconds > 0, seconds, np.inf).min(axis=1)
    least[np.isinf(least)] = 0
    least[ROOT] = 0
    for path in study.candidates(least):
        library = LIBRARIES.get(Activity(trace.regions.activity[trace.paths.region[path]]))
        library = MPI_STARTUP if init_and_finalize_calls(trace)[path] else library
        name = trace.path_name(path).lower()
        if "barrier" in name or library is LIBRARIES[Activity.THREADS]:
            library = _SYNCHRONISATION
        # A thread that waits for others to end has nothing else to do.
        if library and "join" not in name:
            explanation = f"Every thread that calls it spends at least {show_seconds(least[path])} there."
            yield _finding(
                study, library.kind, path, float(least[path]), library.metric,
                f"{study.name(path)} takes time for {library.name}.",
                f"{explanation} Some of that may be waiting for others.", library.advice,
                time_s=float(seconds[path].sum()),
            )  # fmt: skip


RULES = tuple(
    Rule(applies_to=is_inefficient, find=find) for find in (_imbalance, _serial_code, _stored_waits, _library_time)
)
