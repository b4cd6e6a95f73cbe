"""Late sender in a probe: MPI_Probe begins before the send that it finds."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.messages import matched_messages
from tracetune.analyses.waits.matching.missing import missing_messages
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import POINT_TO_POINT
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    probes, sending = _probes_and_sends(trace)
    # A probe moves no data, so one that began before the send is waiting from its start to its end.
    until = np.where(sending.start > probes.start, probes.end, probes.start)
    return Detection(waits={LATE_SENDER_PROBE.key: waiting_for(probes, sending, until)}, examined=[probes])


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    probes, sending = _probes_and_sends(trace)
    yield one_to_one(awaited=sending, waiting=probes)


def _probes_and_sends(trace: Trace) -> tuple[Sites, Sites]:
    """The probes whose message is known, and the call that sent each of those messages.

    No record says which message a probe found. It is taken to be the one whose receive the location posts next.
    """
    messages = matched_messages(trace)
    probes = sites_of_paths(trace, mpi_calls(trace, call_kinds.PROBES))
    if len(probes) == 0 or len(messages) == 0:
        no_calls = Sites.joined([])
        return no_calls, no_calls
    by_posting = np.argsort(messages.posting.row, kind="stable")
    next_posted = np.searchsorted(messages.posting.row[by_posting], probes.row)
    message = by_posting.take(next_posted, mode="clip")
    posting = messages.posting.take(message)
    sending = messages.sending.take(message)
    is_plausible = (posting.location == probes.location) & (posting.row >= probes.row) & (sending.start <= probes.end)
    return probes.take(is_plausible), sending.take(is_plausible)


def _has_probes(trace: Trace) -> bool:
    return bool(mpi_calls(trace, call_kinds.PROBES).any())


LATE_SENDER_PROBE = Definition(
    key="late_sender_probe",
    label="Late sender in a probe",
    about="MPI_Probe waits for a send that has not begun.",
    advice="Send earlier, or use MPI_Iprobe and compute meanwhile.",
    colour=0xF2A0A4,
    group=POINT_TO_POINT,
    blame=Blame.NONE,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_has_probes,
    missing_data=missing_messages,
)
