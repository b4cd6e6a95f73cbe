"""Which call paths are which MPI or OpenMP calls, by their roles and their names in any binding."""

import re

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

MPI_ACTIVITIES = (Activity.MPI, Activity.MPI_IO)

INIT = "init(_thread)?"
FINALIZE = "finalize"
TESTS = "test(all|any|some)?"
PROBES = "m?probe"
WAITS_FOR_RECEIVER = "s?send|wait(all|any|some)?"
SYNCHRONOUS_SENDS = "i?ssend"
# These return without another process's help, so there is no wait to look for.
LOCAL = (
    r"i[bsr]?send|bsend|im?recv|i(barrier|bcast|all\w+|gatherv?|scatterv?|reduce\w*|(ex)?scan|neighbor\w+)|\w+_init|"
    r"start(all)?|request_free|cancel|wtime|wtick|initialized|finalized|(un)?pack\w*|dims_create|query_thread|"
    r"comm_(rank|size|group|free|compare|[gs]et_\w+)|cart_(rank|coords|shift|get)|(type|group|op|info|get|error)_\w+"
)

_BINDING = re.compile(r"p?mpi_(\w+?)(_f08)?_*(\(\))?", re.IGNORECASE)
_BARRIER = re.compile(r"(!\$omp |OpenMP |GOMP_|__kmpc_)\w* ?i?barrier", re.IGNORECASE)
_PARALLEL = re.compile(r"(!\$omp|OpenMP) parallel\b", re.IGNORECASE)


def mpi_calls(trace: Trace, names: str = r"\w+") -> Array:
    """A mask of the paths that end in an MPI function whose name, in lower case and without `MPI_`, matches."""
    pattern = re.compile(names)
    matches: Array = np.array([bool(pattern.fullmatch(name)) for name in _mpi_names(trace)])[trace.name_of_path]
    return matches


def has_mpi(trace: Trace) -> bool:
    return not trace.activities.isdisjoint(MPI_ACTIVITIES)


@per_trace
def _mpi_names(trace: Trace) -> list[str]:
    return [match[1].lower() if (match := _BINDING.fullmatch(name)) else "" for name in trace.names]


@per_trace
def omp_barriers(trace: Trace) -> tuple[Array, Array]:
    """Masks of the paths of implicit and of explicit barriers."""
    regions = trace.regions
    kinds = [
        (role.endswith("barrier") or bool(_BARRIER.match(name)), "implicit" in role + name or "ibarrier" in name)
        for name, role in zip(regions.name, regions.role, strict=True)
    ]
    is_barrier, is_implicit = np.array(kinds)[trace.paths.region].T
    is_barrier &= regions.activity[trace.paths.region] == Activity.OPENMP
    # Where a run-time reports the waiting inside a barrier as a region of its own, that has the time.
    is_barrier[trace.paths.parent[is_barrier]] = False
    return is_barrier & is_implicit, is_barrier & ~is_implicit


@per_trace
def omp_parallel_regions(trace: Trace) -> Array:
    regions = zip(trace.regions.name, trace.regions.role, strict=True)
    of_region = np.array([role == "parallel" or bool(_PARALLEL.match(name)) for name, role in regions])
    of_path: Array = of_region[trace.paths.region]
    return of_path
