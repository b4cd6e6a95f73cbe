"""Waits between POSIX threads: for a mutex, for a condition, and for a thread to end."""

import re
from collections.abc import Iterator

from tracetune.analyses.contents.call_kinds import paths_named
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.missing import missing_thread_records
from tracetune.analyses.waits.matching.threads import joins, mutex_handovers
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import THREADS
from tracetune.traces.trace import Trace

_LOCKING = re.compile(r"pthread_(mutex|rwlock|spin)_\w*lock")
_CONDITION = re.compile(r"pthread_cond_\w*wait")
_JOINING = re.compile(r"pthread_\w*join\w*")


def _find(trace: Trace) -> Detection:
    waits = waiting_for(*mutex_handovers(trace))
    is_condition = paths_named(trace, _CONDITION)[waits.path]
    return Detection(
        waits={
            MUTEX_CONTENTION.key: waits.take(~is_condition),
            CONDITION_WAIT.key: waits.take(is_condition),
            JOIN_WAIT.key: waiting_for(*joins(trace)),
        }
    )


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """The threads take a lock in the same order as in the recorded run."""
    for handovers in (mutex_handovers(trace), joins(trace)):
        yield one_to_one(awaited=handovers.releasing, waiting=handovers.acquiring)


_DETECTOR = Detector(find=_find, dependencies=_dependencies)


def _pattern(key: str, label: str, about: str, colour: int, calls: re.Pattern[str], advice: str = "") -> Definition:
    return Definition(
        key=key,
        label=label,
        about=about,
        advice=advice,
        colour=colour,
        group=THREADS,
        blame=Blame.MEANWHILE,
        found_by=_DETECTOR,
        occurs_in=lambda trace: bool(paths_named(trace, calls).any()),
        missing_data=missing_thread_records,
    )


MUTEX_CONTENTION = _pattern(
    key="mutex_contention",
    label="Mutex contention",
    about="A thread waits for another to release a lock.",
    advice="Hold the lock for less time, or give each thread data of its own.",
    colour=0xAD7F58,
    calls=_LOCKING,
)

CONDITION_WAIT = _pattern(
    key="condition_wait",
    label="Wait for a condition",
    about="A thread waits for another to signal a condition.",
    advice="Give the waiting threads a share of that work, or other work meanwhile.",
    colour=0x99C24D,
    calls=_CONDITION,
)

JOIN_WAIT = _pattern(
    key="join_wait",
    label="Wait at join",
    about="A thread waits for another to end.",
    colour=0x7C8B9A,
    calls=_JOINING,
)
