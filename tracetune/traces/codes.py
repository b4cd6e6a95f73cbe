"""The small integers in a trace's columns. They are stored: add members, never renumber them."""

from enum import IntEnum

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
    STATE = 14  # activity, from here on: a Paraver state, which can overrule the regions' activities
    PUSH = 15  # region, seen in a sample: like ENTER, but it counts no visit


IMPLICIT_TASK = -1
MARKER = "Marker"  # the kind of the marks whose label is a remark for the reader of the timeline
SAMPLED_LINE = "Sampled line"  # the kind of the marks whose label is the file:line of a sample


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
