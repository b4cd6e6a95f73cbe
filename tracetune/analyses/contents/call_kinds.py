"""Which call paths are which MPI or OpenMP calls, judged by their regions' roles and names."""

import re

import numpy as np

from tracetune.analyses.contents.records import has_time_in
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

MPI_ACTIVITIES = (Activity.MPI, Activity.MPI_IO)
COMMUNICATION_ACTIVITIES = (*MPI_ACTIVITIES, Activity.ONE_SIDED)  # SHMEM's calls take the rules of MPI's

# Patterns for `mpi_calls`.
INIT = "init(_thread)?"
FINALIZE = "finalize"
TESTS = "test(all|any|some)?"
PROBES = "m?probe"
POLLS = f"{TESTS}|im?probe"
CLOCKS = "wtime|wtick"
WAITS_FOR_RECEIVER = "s?send|wait(all|any|some)?"
SYNCHRONOUS_SENDS = "i?ssend"
NON_BLOCKING_COLLECTIVES = r"i(barrier|bcast|all\w+|gatherv?|scatterv?|reduce\w*|(ex)?scan|neighbor\w+)"
# These only ask the library about itself, so they move no data.
QUERIES = rf"{CLOCKS}|initialized|finalized|query_thread|comm_(rank|size)|type_size|cart_(rank|coords|shift|get)"
# These return without another process's help, so there is no wait to look for.
LOCAL = (
    rf"i[bsr]?send|bsend|im?recv|{NON_BLOCKING_COLLECTIVES}|\w+_init|"
    r"start(all)?|request_free|cancel|wtime|wtick|initialized|finalized|(un)?pack\w*|dims_create|query_thread|"
    r"comm_(rank|size|group|free|compare|[gs]et_\w+)|cart_(rank|coords|shift|get)|(type|group|op|info|get|error)_\w+|"
    r"(alloc|free)_mem|win_(post|attach|detach|sync|shared_query|[gs]et_\w+)|file_(seek|get_\w+|i(read|write)\w*)|"
    r"file_(read|write)(_at)?"
)

# What programs call one step of their training.
STEP_NAME = re.compile(r"ProfilerStep#[0-9]+|(train(ing)?[ _]?)?(step|iter(ation)?|batch)[ _#:]*[0-9]*", re.IGNORECASE)

# MPI_Send may be called MPI_Send, PMPI_Send, mpi_send_, mpi_send_f08_ or MPI_Send().
_MPI_FUNCTION = re.compile(r"p?mpi_(\w+?)(_f08)?_*(\(\))?", re.IGNORECASE)
_OMP_BARRIER = re.compile(r"(!\$omp |OpenMP |GOMP_|__kmpc_)\w* ?i?barrier", re.IGNORECASE)
_OMP_PARALLEL = re.compile(r"(!\$omp|OpenMP) parallel\b", re.IGNORECASE)


def has_mpi(trace: Trace) -> bool:
    return has_time_in(trace, MPI_ACTIVITIES)


def mpi_calls(trace: Trace, names: str = r"\w+") -> Array:
    """A mask of the paths that end in an MPI function whose name, in lower case and without `MPI_`, matches."""
    pattern = re.compile(names)
    name_matches = np.array([bool(pattern.fullmatch(name)) for name in _mpi_names(trace)])
    path_matches: Array = name_matches[trace.name_of_path]
    return path_matches


def paths_in(trace: Trace, activities: tuple[Activity, ...]) -> Array:
    """A mask of the paths that end in a region of one of these activities."""
    return np.isin(trace.regions.activity[trace.paths.region], activities)


def paths_named(trace: Trace, pattern: re.Pattern[str]) -> Array:
    """A mask of the paths whose last name matches as a whole."""
    is_named: Array = np.array([pattern.fullmatch(name) is not None for name in trace.names])
    return is_named.take(trace.name_of_path)


@per_trace
def _mpi_names(trace: Trace) -> list[str]:
    """For each of the trace's names, its plain form such as `send`, or "" if it is no MPI function."""
    matches = [_MPI_FUNCTION.fullmatch(name) for name in trace.names]
    return [match[1].lower() if match else "" for match in matches]


@per_trace
def omp_barriers(trace: Trace) -> tuple[Array, Array]:
    """Masks of the paths of implicit and of explicit barriers."""
    regions = trace.regions
    region_is_barrier = []
    region_is_implicit = []
    for name, role in zip(regions.name, regions.role, strict=True):
        region_is_barrier.append(role.endswith("barrier") or bool(_OMP_BARRIER.match(name)))
        region_is_implicit.append("implicit" in role + name or "ibarrier" in name)
    is_barrier = np.array(region_is_barrier)[trace.paths.region]
    is_implicit = np.array(region_is_implicit)[trace.paths.region]
    is_barrier &= regions.activity[trace.paths.region] == Activity.OPENMP
    # Some run-times report the waiting inside a barrier as a region of its own. Only that inner region counts.
    is_barrier[trace.paths.parent[is_barrier]] = False
    return is_barrier & is_implicit, is_barrier & ~is_implicit


@per_trace
def omp_parallel_regions(trace: Trace) -> Array:
    """A mask of the paths that end in a parallel region."""
    regions = zip(trace.regions.name, trace.regions.role, strict=True)
    region_is_parallel = np.array([role == "parallel" or bool(_OMP_PARALLEL.match(name)) for name, role in regions])
    path_is_parallel: Array = region_is_parallel[trace.paths.region]
    return path_is_parallel
