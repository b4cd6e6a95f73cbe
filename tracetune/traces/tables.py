"""The tables of a trace. docs/store.md describes each column, and a test checks that it leaves none out.

These tables are stored, so read store/upgrades.py before you change one.
"""

from dataclasses import dataclass
from typing import Annotated

from tracetune.basics.arrays import F64, I32, I64, U8, Bools
from tracetune.traces.schema import Default, Into, Moment, Table, Text

Time = Annotated[I64, Moment]
Location = Annotated[I32, Into("locations")]
MaybeLocation = Annotated[I32, Into("locations", optional=True)]
Path = Annotated[I32, Into("paths")]
Row = Annotated[I64, Into("rows")]
MaybeRow = Annotated[I64, Into("rows", optional=True)]
MaybeCommunicator = Annotated[I32, Into("communicators", optional=True)]
Label = Annotated[I32, Into("labels")]


# What the run consisted of.


@dataclass(frozen=True, eq=False)
class Machines(Table):
    """The hardware as a tree, such as a cluster and its nodes."""

    name: Text
    kind: Text
    parent: Annotated[I32, Into("machines", optional=True)]


@dataclass(frozen=True, eq=False)
class Processes(Table):
    name: Text
    machine: Annotated[I32, Into("machines", optional=True)]
    cpus: Annotated[Text, Default("")]  # those that its threads may run on, as Linux lists them: 0-3,8
    cpu_quota: Annotated[F64, Default(0.0)]  # how many cores' worth of time its control group may use; 0 is no limit


@dataclass(frozen=True, eq=False)
class Locations(Table):
    """The threads, accelerator streams and other lanes of the timeline, sorted by process."""

    name: Text
    process: Annotated[I32, Into("processes")]
    thread: I32
    kind: U8
    damaged: Bools
    events: I64
    first_row: Annotated[I64, Into("rows", offset=True)]
    service: Annotated[Bools, Default(False)]  # a library's or a launcher's thread, which is shown but not counted


@dataclass(frozen=True, eq=False)
class Regions(Table):
    """What can be on a call stack: functions, MPI calls, OpenMP constructs and marked phases."""

    name: Text
    file: Text
    first_line: I64
    last_line: I64
    paradigm: Text
    role: Text
    activity: U8
    inlined: Annotated[Bools, Default(False)]  # a function that the compiler has copied into its caller


@dataclass(frozen=True, eq=False)
class Communicators(Table):
    name: Text
    paradigm: Text
    parent: MaybeCommunicator
    first_member: Annotated[I64, Into("members", offset=True)]
    first_group_size: I32


@dataclass(frozen=True, eq=False)
class Members(Table):
    """The members of all communicators, each communicator's in the order of their ranks."""

    location: MaybeLocation


@dataclass(frozen=True, eq=False)
class Counters(Table):
    name: Text
    description: Text
    unit: Text
    mode: U8


@dataclass(frozen=True, eq=False)
class Labels(Table):
    """The texts that events refer to, such as file names."""

    text: Text


# What happened.


@dataclass(frozen=True, eq=False)
class Paths(Table):
    """Call paths in pre-order, so that a subtree is a range of ids."""

    parent: Annotated[I32, Into("paths", optional=True)]
    region: Annotated[I32, Into("regions")]
    depth: I32
    subtree_end: I32


@dataclass(frozen=True, eq=False)
class Rows(Table):
    """Each row begins a segment of time in which a location stays in one call path, until its next row.

    A call of f from main is three rows: main, main/f, and main again. A location's last row has no length.
    """

    time: Time
    path: Path
    flags: U8


@dataclass(frozen=True, eq=False)
class Events(Table):
    """Things that happen at a moment of a segment, in the order of their locations and times."""

    location: Location
    row: Row
    time: Time


@dataclass(frozen=True, eq=False)
class Messages(Events):
    peer: MaybeLocation
    communicator: MaybeCommunicator
    tag: I64
    bytes: I64


@dataclass(frozen=True, eq=False)
class Sends(Messages):
    completion_row: MaybeRow
    receive: Annotated[I64, Into("receives", optional=True)]


@dataclass(frozen=True, eq=False)
class Receives(Messages):
    post_row: Row
    send: Annotated[I64, Into("sends", optional=True)]


@dataclass(frozen=True, eq=False)
class Collectives(Events):
    end_row: Row
    end_time: Time
    operation: U8
    blocking: Bools
    communicator: MaybeCommunicator
    root: MaybeLocation
    bytes_sent: I64
    bytes_received: I64


@dataclass(frozen=True, eq=False)
class Partners(Events):
    """The ranks that a call names without a message: those of one-sided calls, and the sources of a neighbourhood."""

    role: U8
    communicator: MaybeCommunicator  # a window has one of its own
    peer: MaybeLocation  # -1 for a call that concerns all, or those that its epoch has named
    bytes: I64


@dataclass(frozen=True, eq=False)
class ThreadEvents(Events):
    """Forks, joins, teams and tasks. `Op` says what the subject of each is."""

    op: U8
    subject: I64


@dataclass(frozen=True, eq=False)
class Teams(Events):
    """A thread's entry into a team, with the fork that made the team."""

    communicator: MaybeCommunicator
    fork: Annotated[I64, Into("thread_events", optional=True)]


@dataclass(frozen=True, eq=False)
class Locks(Events):
    acquired: Bools
    paradigm: Label
    lock: I64
    order: I64


@dataclass(frozen=True, eq=False)
class FileTransfers(Events):
    direction: U8
    file: Label
    bytes: I64
    calls: Annotated[I64, Default(1)]  # how many calls the entry stands for; `bytes` is their sum
    buffered_calls: Annotated[I64, Default(0)]  # those that the C library served from its buffer, with no system call


@dataclass(frozen=True, eq=False)
class Marks(Events):
    kind: Label
    value: I64
    value_label: Annotated[I32, Into("labels", optional=True)]


@dataclass(frozen=True, eq=False)
class Arguments(Events):
    """Named values that belong to the call around their row."""

    name: Label
    value: F64  # NaN for a text
    text: Annotated[I32, Into("labels", optional=True)]


@dataclass(frozen=True, eq=False)
class Measurements(Events):
    """What a counter amounts to in one row, where there are no readings: in a profile, or for a sample."""

    counter: Annotated[I32, Into("counters")]
    value: F64


@dataclass(frozen=True, eq=False)
class Series(Table):
    """The readings of one counter on one location. Counters that are read together share their moments."""

    location: Location
    counter: Annotated[I32, Into("counters")]
    count: I64
    first_moment: Annotated[I64, Into("reading_moments")]
    first_reading: Annotated[I64, Into("readings")]


@dataclass(frozen=True, eq=False)
class ReadingMoments(Table):
    time: Time
    row: Row


@dataclass(frozen=True, eq=False)
class Readings(Table):
    value: F64


# Summaries of the rows. With them, the cost of a profile or a frame depends on its size, and not on the trace's.


@dataclass(frozen=True, eq=False)
class Slots(Table):
    """The finest lines of a profile: each (location, path, activity) that occurs, sorted.

    The paths' ancestors have slots too, so that every inclusive value has a place.
    """

    location: Location
    path: Path
    activity: U8
    entered: Bools


@dataclass(frozen=True, eq=False)
class Blocks(Table):
    """Runs of consecutive rows of one location, whose sums are stored as cells."""

    location: Location
    first_row: Annotated[I64, Into("rows", offset=True)]
    first_cell: Annotated[I64, Into("cells", offset=True)]


@dataclass(frozen=True, eq=False)
class Cells(Table):
    """What one block adds to one slot."""

    slot: Annotated[I32, Into("slots")]
    ticks: F64
    visits: I32
    longest: F64


@dataclass(frozen=True, eq=False)
class CounterCells(Table):
    """For each series in turn, one entry for each cell of its location."""

    amount: F64
    ticks: F64


@dataclass(frozen=True, eq=False)
class LongCalls(Table):
    """The calls that do not end in the block where they begin."""

    first_row: Row
    stop_row: Row


@dataclass(frozen=True, eq=False)
class Tiles(Table):
    """Runs of rows in several sizes, for the timeline. See tiles.py."""

    time: Time
    first_share: Annotated[I64, Into("shares", offset=True)]


@dataclass(frozen=True, eq=False)
class Shares(Table):
    """A tile's time in one call path."""

    path: Path
    ticks: I64
