"""Decides which activity a region counts as: from its paradigm and role, or from its name where those say nothing."""

import re

from tracetune.traces.codes import BLOCKED_REGION, NOT_RECORDED, OFF_PROCESSOR, SPINNING_REGION, Activity

_ACCELERATOR_PARADIGMS = {"cuda", "hip", "opencl", "openacc", "hmpp", "openmp_target", "level_zero"}
_THREAD_PARADIGMS = {"pthread", "winthread", "qtthread", "acethread", "tbbthread", "mtapi"}
_ONE_SIDED_PARADIGMS = {"shmem", "gaspi", "upc"}
_OPENMP_PARADIGMS = {"openmp", "ompt", "ompss"}
_IO_ROLES = {"file_io", "file_io_metadata"}
# The roles of the regions in which a thread runs the program's own code, and not the run-time's.
_OPENMP_BODY_ROLES = {
    "parallel", "loop", "code", "sections", "section", "workshare", "single_sblock", "master",
    "critical_sblock", "ordered_sblock", "task", "task_untied", "function",
}  # fmt: skip
_THREAD_BODY_ROLES = {"function", "code", "loop", "task"}

# MPI's C binding is known by its spelling, MPI_Xxx. The Fortran binding comes in any case, so its names are listed:
# otherwise a program's own mpi_setup() would count as MPI.
_MPI_FORTRAN_CALLS = (
    "init|init_thread|initialized|finalize|finalized|abort|i?[bsr]?send|i?m?recv|sendrecv|sendrecv_replace|"
    "(wait|test)(all|any|some)?|i?m?probe|start|startall|i?barrier|i?bcast|i?(all)?(gather|reduce)v?|i?scatterv?|"
    "i?alltoall[vw]?|i?reduce_scatter(_block)?|i?(ex)?scan|(comm|cart|type|win|file|group)_(rank|size|dup|split|"
    "create|free|commit|open|close|fence|read|write)"
)
_MPI_C_NAME = r"P?MPIX?_[A-Z][a-z]\w*(\(\))?"
_MPI_FORTRAN_NAME = rf"(?i:p?mpi_({_MPI_FORTRAN_CALLS})(_f08)?_{{0,2}})"
_MPI_NAME = re.compile(f"{_MPI_C_NAME}|{_MPI_FORTRAN_NAME}")
_ACCELERATOR_API_NAME = re.compile(r"(cuda|hip)[A-Z]\w+|hsa_\w+")
_OPENMP_NAME = re.compile(r"!\$omp |OpenMP |GOMP_|__kmpc?_|omp_\w+_lock$")
_OPENMP_WAITING = re.compile(r"barrier|wait|lock|mutex|create|flush|GOMP_|__kmp", re.IGNORECASE)
_PTHREAD_NAME = re.compile(r"pthread_(create|join|exit|detach|cancel|(mutex|cond|barrier|rwlock|spin)_\w+)")
# The C library's calls that do nothing but wait, also under the names that they have inside it: __GI___poll.
_BLOCKING_CALLS = (
    "u?sleep|(clock_)?nanosleep|thrd_sleep|pause|sig(suspend|wait|waitinfo|timedwait)|sem_(timed|clock)?wait|"
    "sem(timed)?op|futex(_wait)?|p?poll|p?select|epoll_p?wait2?|wait(pid|id|3|4)|accept4?|msgrcv|mq_(timed)?receive"
)
_BLOCKING_NAME = re.compile(rf"(__GI_)?_*(libc_|new_)?({_BLOCKING_CALLS})(64|_time64)?(@.*)?")
_SPINNING_NAME = re.compile(r"(__GI_)?_*(sched_yield|pthread_yield|thrd_yield|pthread_spin_lock)(@.*)?")
_BLOCKED_NAMES = (OFF_PROCESSOR, BLOCKED_REGION, "linux:schedule")  # the last is uftrace's
# The names of blocking calls that a program may well give to a function of its own.
_COMMON_WORDS = {"pause", "poll", "select", "accept"}
# Python's blocking calls, as VizTracer and PyTorch name them.
_PYTHON_BLOCKING_NAME = re.compile(
    r"time\.sleep|select\.select|(select\.)?e?poll\.poll|posix\.waitpid|<built-in function (sleep|select|waitpid)>"
)


def waiting_activity(name: str) -> Activity | None:
    """BLOCKED or SPIN for a function of the C library that only waits, and None for any other.

    A program may have a `select` or a `poll` of its own, so ask only about functions that are not the program's.
    """
    if _BLOCKING_NAME.fullmatch(name):
        return Activity.BLOCKED
    if _SPINNING_NAME.fullmatch(name):
        return Activity.SPIN
    return None


def _waiting_activity_of_region(name: str, paradigm: str, role: str) -> Activity | None:
    """What the compiler instrumented is the program's own code, whatever its name."""
    if paradigm == "compiler" or (name in _COMMON_WORDS and role != "wrapper"):
        return None
    # The recorder's own names, such as `read (waiting)`, come back in traces that were exported.
    if name in _BLOCKED_NAMES or name.endswith(" (waiting)") or _PYTHON_BLOCKING_NAME.fullmatch(name):
        return Activity.BLOCKED
    if name == SPINNING_REGION or name.endswith(" (busy)"):
        return Activity.SPIN
    return waiting_activity(name)


def activity_of(name: str, paradigm: str = "", role: str = "") -> Activity:
    """Returns the activity of a region. `paradigm` and `role` are OTF2's names in lower case, if they are known."""
    if paradigm == "measurement_system" or name == NOT_RECORDED or name.startswith("EZTrace "):
        return Activity.OVERHEAD
    if paradigm == "mpi" and role == "artificial":
        return Activity.AS_CALLER  # old Score-P versions wrap all from MPI_Init to MPI_Finalize in PARALLEL
    if paradigm == "mpi" or (paradigm != "compiler" and _MPI_NAME.fullmatch(name)):
        is_file_call = role in _IO_ROLES or "mpi_file_" in name.lower()
        return Activity.MPI_IO if is_file_call else Activity.MPI
    if role in _IO_ROLES:
        return Activity.IO
    if paradigm in _ACCELERATOR_PARADIGMS:
        return Activity.IDLE if "IDLE" in name else Activity.ACCELERATOR_API
    if not paradigm and _ACCELERATOR_API_NAME.fullmatch(name):
        return Activity.ACCELERATOR_API
    if paradigm in _ONE_SIDED_PARADIGMS:
        return Activity.ONE_SIDED
    if paradigm in _OPENMP_PARADIGMS and role != "unknown":
        if name.endswith(" idle"):
            return Activity.IDLE
        return Activity.USEFUL if role in _OPENMP_BODY_ROLES else Activity.OPENMP
    if _OPENMP_NAME.match(name):
        construct = name.partition("@")[0]  # without the source file, whose name could hold any word
        return Activity.OPENMP if _OPENMP_WAITING.search(construct) else Activity.USEFUL
    if waiting := _waiting_activity_of_region(name, paradigm, role):
        return waiting
    if _PTHREAD_NAME.fullmatch(name) or (paradigm in _THREAD_PARADIGMS and role not in _THREAD_BODY_ROLES):
        return Activity.THREADS
    if paradigm == "sampling":
        return Activity.AS_CALLER
    return Activity.USEFUL
