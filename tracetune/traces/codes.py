"""The small integers in a trace's columns. They are stored: add members, never renumber them."""

from enum import IntEnum, StrEnum

ROOT = 0  # the call path with no region open

# A row's flags hold its activity in the low four bits, and above them whether it begins at an enter or a leave.
ACTIVITY_MASK = 0x0F
ACTIVITIES = ACTIVITY_MASK + 1
ENTER_FLAG = 0x10
LEAVE_FLAG = 0x20


class Activity(IntEnum):
    """What a location spends a segment on."""

    USEFUL = 0
    IDLE = 1
    MPI = 2
    MPI_IO = 3
    OPENMP = 4
    THREADS = 5
    ACCELERATOR_API = 6
    IO = 7
    OVERHEAD = 8
    DEVICE = 9
    ONE_SIDED = 10
    LANE = 11
    # These two take the place of useful time only. Within a call of MPI, say, the time stays MPI's.
    BLOCKED = 12  # off the processor and unable to run, as in a sleep or a wait for a semaphore
    SPIN = 13  # busy waiting
    # Only regions have these two. The builder resolves them for each row.
    AS_CALLER = 14  # whatever the calling region's activity is
    AS_OUTSIDE = 15  # as if no region were open: useful on a master thread, and idle on a worker


class BuiltIn(IntEnum):
    """The regions that every trace begins with."""

    OUTSIDE = 0
    FORK_JOIN = 1
    TASKS = 2
    FLUSH = 3
    UNDEFINED = 4
    INHERITED = 5  # stands for the forking thread's path until the merge knows it


class LocationKind(IntEnum):
    THREAD = 0
    ACCELERATOR = 1
    METRIC = 2
    LANE = 3  # spans that do not nest in any thread's stack


class CounterMode(IntEnum):
    """What a counter's readings say about the time between two of them."""

    CUMULATIVE = 0  # a running total: it grows evenly by their difference
    LEVEL_AT_POINT = 1  # a level, such as a temperature: their mean holds
    LEVEL_SINCE_LAST = 2  # a level: the later reading holds
    LEVEL_UNTIL_NEXT = 3  # a level: the earlier reading holds
    # Only a profile has these two, whose measurements do not add up.
    SMALLEST = 4
    LARGEST = 5


class Op(IntEnum):
    """What an event does to a location's call stack. Each comes with one integer, its subject, named here."""

    NONE = 0
    ENTER = 1  # region
    LEAVE = 2  # region
    FORK = 3  # threads requested
    JOIN = 4
    TEAM_BEGIN = 5  # communicator
    TEAM_END = 6  # communicator
    TASK_CREATE = 7  # task
    TASK_SWITCH = 8  # task, or IMPLICIT_TASK
    TASK_COMPLETE = 9  # task
    FLUSH = 10  # the time at which it stopped
    ENTER_CONTEXT = 11  # calling context
    LEAVE_CONTEXT = 12  # calling context
    SAMPLE = 13  # calling context
    STATE = 14  # activity, from here on: a state, as in Paraver, which can overrule the regions' activities
    PUSH = 15  # region, seen in a sample: like ENTER, but it counts no visit


IMPLICIT_TASK = -1
NO_STATE = -1  # as the subject of STATE: the regions' activities hold again
MARKER = "Marker"  # the kind of the marks whose label is a remark for the reader of the timeline
SAMPLED_LINE = "Sampled line"  # the kind of the marks whose label is the file:line of a sample
CALL_SITE = "Call site"  # the kind of the marks whose label is the file:line from which a waiting call was made
# The kinds of the marks in a thread's life. Their value is a number that the thread has within its process.
THREAD_CREATE = "ThreadCreate"
THREAD_BEGIN = "ThreadBegin"
THREAD_END = "ThreadEnd"
THREAD_JOIN = "ThreadWait"
COPY_ROLE = "data_transfer"  # of a region that copies or sets an accelerator's memory
CORRELATION = "correlation"  # the argument that a launch shares with the work that it asks a device for
VISITS = "visits"  # the counters in which a profile has what rows would tell otherwise
LONGEST_VISIT = "max_time"
SAMPLES = "samples"
BLOCKED_REGION = "[blocked]"
SPINNING_REGION = "[spinning]"
NOT_RECORDED = "[not recorded]"  # the region of a pause in the recording
OFF_PROCESSOR = "[off the processor]"  # the region of a thread that is switched out, if the trace does not say why


class ThreadClock(StrEnum):
    """The counters that say how a thread spent its time on and off the processor: running totals, in seconds."""

    CPU = "cpu_time"
    SYSTEM = "system_time"  # the part of the CPU time that was spent in the kernel
    DESCHEDULED = "descheduled_time"  # it could run, but had no core
    BLOCKED = "blocked_time"  # it could not run


class Transfer(IntEnum):
    READ = 0
    WRITE = 1
    FLUSH = 2


UNKNOWN_OPERATION = 255
# By their codes, which are OTF2's.
COLLECTIVE_OPERATIONS = (
    *("Barrier", "Bcast", "Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv"),
    *("Alltoall", "Alltoallv", "Alltoallw", "Allreduce", "Reduce", "Reduce_scatter", "Scan", "Exscan"),
    "Reduce_scatter_block",
)


class OtherCollective(IntEnum):
    """The operations that OTF2 has no collective record for. A window or a file has a communicator of its own."""

    NEIGHBOURHOOD = 32
    FILE = 33
    WINDOW_CREATION = 34
    WINDOW_FENCE = 35
    WINDOW_RELEASE = 36


class PartnerRole(IntEnum):
    """What a call does with the rank that it names."""

    PUT = 0
    GET = 1
    ACCUMULATE = 2
    EXPOSE = 3  # MPI_Win_post
    START_ACCESS = 4
    COMPLETE_ACCESS = 5
    AWAIT_ACCESS = 6  # MPI_Win_wait
    LOCK_SHARED = 7
    LOCK_EXCLUSIVE = 8
    UNLOCK_WINDOW = 9
    FLUSH_WINDOW = 10
    NEIGHBOUR = 11  # it receives from that rank


class InstructionKind(IntEnum):
    """What a machine instruction mainly does. Any of them may also load or store."""

    OTHER = 0
    MOVE = 1  # also plain loads and stores
    INTEGER = 2  # adding, shifting, logic and comparing
    INTEGER_MULTIPLY = 3
    INTEGER_DIVIDE = 4
    FLOAT_ADD = 5  # also subtracting, and the minimum and maximum
    FLOAT_MULTIPLY = 6
    FLOAT_MULTIPLY_ADD = 7
    FLOAT_DIVIDE = 8
    SQUARE_ROOT = 9
    CONVERT = 10
    SHUFFLE = 11  # moving or masking the lanes of a vector register
    BRANCH = 12
    CALL = 13
    ATOMIC = 14
    PAUSE = 15  # the hint of a spin loop


class AccessPattern(IntEnum):
    """How the address of a load or store changes from one iteration of its loop to the next."""

    INVARIANT = 0
    STRIDED = 1  # by the same amount each time, which may be the size of an element
    INDIRECT = 2  # it depends on a value that the loop loads, as in a[index[i]]
    CHASING = 3  # it depends on what this same load gave before, as in p = p->next
    COMPUTED = 4  # in some other way, as by a hash or a random number
    COLUMN = 5  # the same place in each of a series of rows that are reached by pointers, as in rows[i][column]


class ChainKind(IntEnum):
    """What the longest chain of dependent instructions does that runs from one iteration into the next."""

    NONE = 0  # there is only the loop's counter
    FLOAT_REDUCTION = 1  # a sum, product, minimum or maximum, which could be reordered at the price of its rounding
    INTEGER_REDUCTION = 2
    RECURRENCE = 3  # each value is computed from the one before
    POINTER_CHASE = 4


class Optimisation(IntEnum):
    """Whether the compiler optimised a function."""

    UNKNOWN = 0
    OFF = 1  # as its debug information says
    SEEMS_OFF = 2  # nothing says so, but its code keeps every variable on the stack
    ON = 3


class RemarkReason(StrEnum):
    """Why the compiler did not vectorise a loop."""

    ERRNO = "errno"  # a mathematical function may have to set it
    ALIASING = "aliasing"  # arrays may overlap
    CALL = "call"
    REDUCTION = "reduction"  # floating-point operations would have to be reordered
    DEPENDENCE = "dependence"  # an iteration needs a result of an earlier one
    CONTROL_FLOW = "control flow"
    TRIP_COUNT = "trip count"  # it is not known when the loop begins
    ACCESS = "access"  # strided or indirect
    OPERATION = "operation"  # it has no vector form on the processor that was compiled for
    COST = "cost"  # it could be done, but did not seem worth it
