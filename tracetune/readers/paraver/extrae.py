"""What the numbers in Extrae's traces mean. A trace's own .pcf file overrides the names given here."""

import re
from dataclasses import dataclass

from tracetune.traces.codes import NOT_RECORDED, Activity, LocationKind

RUNNING = 1
TRACING_DISABLED = 14
MEMORY_TRANSFER = 17
STATE_NAMES = {
    0: "Idle",
    RUNNING: "Running",
    2: "Not created",
    3: "Waiting a message",
    4: "Blocking Send",
    5: "Synchronization",
    6: "Test/Probe",
    7: "Scheduling and Fork/Join",
    8: "Wait/WaitAll",
    9: "Blocked",
    10: "Immediate Send",
    11: "Immediate Receive",
    12: "I/O",
    13: "Group Communication",
    TRACING_DISABLED: "Tracing Disabled",
    15: "Others",
    16: "Send Receive",
    MEMORY_TRANSFER: "Memory transfer",
    32: "Configuring accelerator",
}
# The activity of each state, which is used where no call says more. Any other state counts as overhead.
STATE_ACTIVITIES = {
    RUNNING: Activity.USEFUL,
    **dict.fromkeys((0, 2), Activity.IDLE),
    **dict.fromkeys((3, 4, 6, 8, 10, 11, 13, 16), Activity.MPI),
    **dict.fromkeys((5, 7), Activity.OPENMP),
    9: Activity.BLOCKED,
    12: Activity.IO,
    **dict.fromkeys((MEMORY_TRANSFER, 32), Activity.ACCELERATOR_API),
    **dict.fromkeys((20, 21, 22, 23, 25), Activity.ONE_SIDED),
}

# The event types of MPI calls. The value says which call begins, and 0 ends it.
MPI_POINT_TO_POINT = 50000001
MPI_COLLECTIVE = 50000002
MPI_OTHER = 50000003
MPI_ONE_SIDED = 50000004
MPI_FILE = 50000005

# The event types that come with the beginning of a collective call.
BYTES_SENT = 50100001
BYTES_RECEIVED = 50100002
IS_ROOT = 50100003
COMMUNICATOR = 50100004
COLLECTIVE_FACTS = {
    BYTES_SENT: "Send Size in MPI Global OP",
    BYTES_RECEIVED: "Recv Size in MPI Global OP",
    IS_ROOT: "Root in MPI Global OP",
    COMMUNICATOR: "Communicator in MPI Global OP",
}

TYPES = range(30000000, 100000000)  # those that Extrae uses; a program's or another runtime's own lie outside

CUDA_CALL = 63000000
OLD_CUDA_CALL = 63000001
ACCELERATORS = (63, 64, 66)  # the millions of the types of CUDA and HIP, of OpenCL, and of OpenACC

USER_FUNCTION = 60000019
LINE_OF_FUNCTION = 100  # a function's source line comes as an event whose type is the function's type plus this

SAMPLED_LINE = 30000100  # the line that a sample interrupted

# The caller at level n has the type CALLER + n, and its source line has the type CALLER_LINE + n.
CALLER = 70000000
CALLER_LINE = 80000000
CALLER_LEVELS = 100

# The types from FIRST_COUNTER up to HARDWARE_COUNTERS_END are counters. From there up to COUNTERS_END, a type is a
# counter only if the .pcf file says so.
FIRST_COUNTER = 42000000
HARDWARE_COUNTERS_END = 43000000
COUNTERS_END = 50000000

# From getrusage, in microseconds.
USER_TIME = 45000000
SYSTEM_TIME = 45000001

# Where Extrae has no type for a call, tracetune's export uses this number plus the call's activity. Such calls nest.
OWN_CALLS = 93000000

# A row of the .row file whose name begins with one of these is not a thread.
ROW_PREFIXES = {
    **dict.fromkeys(("GPU", "CUDA", "OpenCL", "HIP"), LocationKind.ACCELERATOR),
    "METRICS": LocationKind.METRIC,
    "LANE": LocationKind.LANE,
}


@dataclass(frozen=True)
class CallType:
    """An event type that stands for calls: one of the `closing` values ends a call, and any other value begins one."""

    label: str
    activity: Activity
    named_by_value: bool = True  # whether the value says which function is called; if not, the label is its name
    closing: tuple[int, ...] = (0,)
    is_switch: bool = False  # its value holds until the next one, so calls never nest, and an end needs no begin


KERNEL = CallType("Kernel", Activity.USEFUL)  # the number of its type differs between versions, so its label tells
KERNEL_LABEL = re.compile(r"(CUDA|HIP|OpenCL) kernel( name| execution)?", re.IGNORECASE)

_LOCKED = 6  # the call that takes a lock ends with this value
_OWN_CALL_TYPES = {
    OWN_CALLS + activity: CallType(f"{activity.name.replace('_', ' ').capitalize()} call", activity)
    for activity in Activity
    if Activity.OPENMP <= activity <= Activity.ONE_SIDED or activity in (Activity.BLOCKED, Activity.SPIN)
}
CALL_TYPES = {
    MPI_POINT_TO_POINT: CallType("MPI Point-to-point", Activity.MPI),
    MPI_COLLECTIVE: CallType("MPI Collective Comm", Activity.MPI),
    MPI_OTHER: CallType("MPI Other", Activity.MPI),
    MPI_ONE_SIDED: CallType("MPI One-sided", Activity.MPI),
    MPI_FILE: CallType("MPI I/O", Activity.MPI_IO),
    **_OWN_CALL_TYPES,
    USER_FUNCTION: CallType("User function", Activity.USEFUL),
    60000018: CallType("parallel function", Activity.USEFUL),
    60000020: CallType("thread function", Activity.USEFUL),
    60000023: CallType("task function", Activity.USEFUL),
    60000001: CallType("OpenMP parallel", Activity.OPENMP, named_by_value=False),
    60000002: CallType("OpenMP worksharing", Activity.OPENMP, named_by_value=False),
    60000004: CallType("OpenMP work dispatch", Activity.OPENMP, named_by_value=False),
    60000005: CallType("OpenMP barrier", Activity.OPENMP, named_by_value=False),
    60000006: CallType("OpenMP named lock", Activity.OPENMP, named_by_value=False, closing=(0, _LOCKED)),
    60000007: CallType("OpenMP lock", Activity.OPENMP, named_by_value=False, closing=(0, _LOCKED)),
    60000016: CallType("OpenMP join", Activity.OPENMP, named_by_value=False),
    60000021: CallType("OpenMP task creation", Activity.OPENMP, named_by_value=False),
    60000022: CallType("OpenMP taskwait", Activity.OPENMP, named_by_value=False),
    61000000: CallType("pthread call", Activity.THREADS),
    52000000: CallType("OpenSHMEM call", Activity.ONE_SIDED),
    CUDA_CALL: CallType("CUDA call", Activity.ACCELERATOR_API),
    OLD_CUDA_CALL: CallType("CUDA call", Activity.ACCELERATOR_API),
    63500000: CallType("HIP call", Activity.ACCELERATOR_API),
    64000000: CallType("OpenCL call", Activity.ACCELERATOR_API),
    66000000: CallType("OpenACC call", Activity.ACCELERATOR_API),
    40000002: CallType("Trace initialization", Activity.OVERHEAD, named_by_value=False),
    40000003: CallType("Flushing traces", Activity.OVERHEAD, named_by_value=False),
    40000012: CallType(NOT_RECORDED, Activity.OVERHEAD, named_by_value=False, closing=(1,), is_switch=True),
    40000004: CallType("I/O call", Activity.IO),
}

# Runs of MPI calls with consecutive values, by the value of the first.
_MPI_CALL_RUNS = {
    1: "Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather Gatherv Scatter "
    "Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup Comm_split Comm_group Comm_free",
    30: "Scan Init Finalize Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace Cart_create",
    59: "Waitany Waitsome Probe Iprobe",
    80: "Reduce_scatter",
}


def _mpi_names() -> dict[int, str]:
    names = {}
    for first_value, calls in _MPI_CALL_RUNS.items():
        for value, call in enumerate(calls.split(), first_value):
            names[value] = f"MPI_{call}"
    return names


MPI_NAMES = _mpi_names()
COUNTER_NAMES = {
    FIRST_COUNTER: "PAPI_L1_DCM",
    FIRST_COUNTER + 2: "PAPI_L2_DCM",
    FIRST_COUNTER + 8: "PAPI_L3_TCM",
    FIRST_COUNTER + 46: "PAPI_BR_MSP",
    FIRST_COUNTER + 50: "PAPI_TOT_INS",
    FIRST_COUNTER + 55: "PAPI_BR_INS",
    FIRST_COUNTER + 59: "PAPI_TOT_CYC",
}
