"""What Extrae's numbers mean. A trace's own .pcf file overrides the names here."""

from dataclasses import dataclass

from tracetune.traces.codes import Activity, LocationKind

RUNNING = 1
_STATES = (
    "Idle,Running,Not created,Waiting a message,Blocking Send,Synchronization,Test/Probe,Scheduling and Fork/Join,"
    "Wait/WaitAll,Blocked,Immediate Send,Immediate Receive,I/O,Group Communication,Tracing Disabled,Others,"
    "Send Receive,Memory transfer"
)
STATE_NAMES = dict(enumerate(_STATES.split(",")))
# Used where no call says more. Any other state is overhead.
STATE_ACTIVITIES = {
    RUNNING: Activity.USEFUL,
    **dict.fromkeys((0, 2, 14), Activity.IDLE),
    **dict.fromkeys((3, 4, 6, 8, 10, 11, 13, 16), Activity.MPI),
    **dict.fromkeys((5, 7), Activity.OPENMP),
    9: Activity.THREADS,
    12: Activity.IO,
    17: Activity.ACCELERATOR_API,
    **dict.fromkeys((20, 21, 22, 23, 25), Activity.ONE_SIDED),
}

MPI_POINT_TO_POINT, MPI_COLLECTIVE, MPI_OTHER, MPI_ONE_SIDED, MPI_FILE = range(50000001, 50000006)
BYTES_SENT, BYTES_RECEIVED, IS_ROOT, COMMUNICATOR = range(50100001, 50100005)
USER_FUNCTION, LINE_OF_FUNCTION = 60000019, 100  # a function's line comes as its type plus this
CALLER, CALLER_LINE, CALLER_LEVELS = 70000000, 80000000, 100
FIRST_COUNTER = 42000000
COLLECTIVE_FACTS = {
    BYTES_SENT: "Send Size in MPI Global OP",
    BYTES_RECEIVED: "Recv Size in MPI Global OP",
    IS_ROOT: "Root in MPI Global OP",
    COMMUNICATOR: "Communicator in MPI Global OP",
}
# tracetune's export puts calls for which Extrae has no type by name under this plus their activity. They nest.
OWN_CALLS = 93000000
# How the names in a .row file begin where a row is no thread.
ROW_PREFIXES = {
    **dict.fromkeys(("GPU", "CUDA", "OpenCL", "HIP"), LocationKind.ACCELERATOR),
    "METRICS": LocationKind.METRIC,
    "LANE": LocationKind.LANE,
}


@dataclass(frozen=True)
class CallType:
    """An event type whose values open a region, and whose zero closes it."""

    label: str
    activity: Activity
    named_by_value: bool = True
    closing: tuple[int, ...] = (0,)


_LOCKED = 6  # the call that takes a lock ends with this value
CALL_TYPES = {
    MPI_POINT_TO_POINT: CallType("MPI Point-to-point", Activity.MPI),
    MPI_COLLECTIVE: CallType("MPI Collective Comm", Activity.MPI),
    MPI_OTHER: CallType("MPI Other", Activity.MPI),
    MPI_ONE_SIDED: CallType("MPI One-sided", Activity.MPI),
    MPI_FILE: CallType("MPI I/O", Activity.MPI_IO),
    **{
        OWN_CALLS + each: CallType(f"{each.name.replace('_', ' ').capitalize()} call", each)
        for each in Activity
        if Activity.OPENMP <= each <= Activity.ONE_SIDED
    },
    USER_FUNCTION: CallType("User function", Activity.USEFUL),
    60000018: CallType("parallel function", Activity.USEFUL),
    60000020: CallType("thread function", Activity.USEFUL),
    60000023: CallType("task function", Activity.USEFUL),
    60000001: CallType("OpenMP parallel", Activity.OPENMP, False),
    60000002: CallType("OpenMP worksharing", Activity.OPENMP, False),
    60000004: CallType("OpenMP work dispatch", Activity.OPENMP, False),
    60000005: CallType("OpenMP barrier", Activity.OPENMP, False),
    60000006: CallType("OpenMP named lock", Activity.OPENMP, False, (0, _LOCKED)),
    60000007: CallType("OpenMP lock", Activity.OPENMP, False, (0, _LOCKED)),
    60000016: CallType("OpenMP join", Activity.OPENMP, False),
    60000021: CallType("OpenMP task creation", Activity.OPENMP, False),
    60000022: CallType("OpenMP taskwait", Activity.OPENMP, False),
    61000000: CallType("pthread call", Activity.THREADS),
    63000001: CallType("CUDA call", Activity.ACCELERATOR_API),
    40000002: CallType("Trace initialization", Activity.OVERHEAD, False),
    40000003: CallType("Flushing traces", Activity.OVERHEAD, False),
    40000004: CallType("I/O call", Activity.IO),
}

_MPI_CALLS = {
    1: "Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather Gatherv Scatter "
    "Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup Comm_split Comm_group Comm_free",
    30: "Scan Init Finalize Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace Cart_create",
    59: "Waitany Waitsome Probe Iprobe",
    80: "Reduce_scatter",
}
MPI_NAMES = {
    value: f"MPI_{name}" for first, names in _MPI_CALLS.items() for value, name in enumerate(names.split(), first)
}
COUNTER_NAMES = {
    FIRST_COUNTER: "PAPI_L1_DCM",
    FIRST_COUNTER + 2: "PAPI_L2_DCM",
    FIRST_COUNTER + 8: "PAPI_L3_TCM",
    FIRST_COUNTER + 46: "PAPI_BR_MSP",
    FIRST_COUNTER + 50: "PAPI_TOT_INS",
    FIRST_COUNTER + 55: "PAPI_BR_INS",
    FIRST_COUNTER + 59: "PAPI_TOT_CYC",
}
