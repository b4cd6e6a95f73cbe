"""Why a trace's calls cannot be matched. Each function returns the reason, or an empty text if nothing is missing."""

from collections.abc import Callable

import numpy as np

from tracetune.analyses.contents.call_kinds import mpi_calls, omp_barriers
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import THREAD_BEGIN, Activity
from tracetune.traces.trace import Trace

_RECEIVE_CALLS = r"i?m?recv|sendrecv\w*"
_COLLECTIVE_CALLS = r"barrier|bcast|(all)?(gather|reduce)\w*|scatterv?|alltoall\w?|(ex)?scan"


def nothing_missing(trace: Trace) -> str:
    """For a pattern that needs no records beyond the enters and leaves of its calls."""
    return ""


@per_trace
def missing_messages(trace: Trace) -> str:
    has_message_records = len(trace.sends) + len(trace.receives) > 0
    if has_message_records:
        return "" if _has_matched_messages(trace) else "no message in this trace has both of its ends recorded"
    if len(trace.collectives) == 0 and mpi_calls(trace, _RECEIVE_CALLS).any():
        return "this trace has MPI calls but no message records"
    return ""


@per_trace
def missing_collectives(trace: Trace) -> str:
    if len(trace.collectives) == 0 and mpi_calls(trace, _COLLECTIVE_CALLS).any():
        return "this trace has collective calls but no records of them"
    return ""


def unless_recorded(names: str, what: str, is_recorded: Callable[[Trace], bool]) -> Callable[[Trace], str]:
    """Returns the function for a pattern that needs records of `what` in the MPI calls with these names."""

    def reason(trace: Trace) -> str:
        if mpi_calls(trace, names).any() and not is_recorded(trace):
            return f"this trace does not say {what}, so these calls were not examined"
        return ""

    return reason


def missing_communication(trace: Trace) -> str:
    """Why nothing at all can be said about which rank waits for which."""
    if len(trace.collectives) + len(trace.partners) > 0 or _has_matched_messages(trace):
        return ""
    return missing_messages(trace) or missing_collectives(trace)


def missing_omp_barriers(trace: Trace) -> str:
    is_implicit, is_explicit = omp_barriers(trace)
    if Activity.OPENMP in trace.activities and not (is_implicit.any() or is_explicit.any()):
        return "this trace does not record OpenMP's barriers"
    return ""


@per_trace
def missing_thread_records(trace: Trace) -> str:
    has_records = len(trace.locks) > 0 or len(marks_of_kind(trace, THREAD_BEGIN)) > 0
    if Activity.THREADS in trace.activities and not has_records:
        return "this trace does not say which thread waits for which, so these calls were not examined"
    return ""


def _has_matched_messages(trace: Trace) -> bool:
    return bool(np.any(trace.sends.receive >= 0))
