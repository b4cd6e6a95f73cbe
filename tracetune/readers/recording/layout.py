"""What the files of a raw recording hold. recorder/runtime/format.h has the same lists, in C.

To add a field, give it a row here with a `default`, and the next version as its `since`. To add a kind of record or
subject, append it to its enum. Either makes a new version, which needs a row in `upgrades.py`.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any


@dataclass(frozen=True)
class Field:
    name: str
    code: str = "q"  # As in the `struct` module. The fields of a record are all words, and ignore it.
    default: Any = 0  # The value in a file that lacks the field.
    since: int = 1  # The first version of the format that has it.


class Record(IntEnum):
    """The kinds of record in a thread's file. Each comment says what the record's `value` is."""

    DATA = 0  # Not a record, but a further word of the one before.
    SKIP = 1  # None: it only moves the time on.
    ENTER = 2  # The id of a region.
    LEAVE = 3  # The id of a region.
    PUSH = 4  # The id of a function that a sample found on the stack. Unlike ENTER, it is no visit.
    DEFINE = 5  # The new id.
    SAMPLE = 6  # How many periods of the timer it stands for; 0 is one.
    READING = 7
    THROTTLED = 8  # The id of a function whose further calls are not recorded.
    TRANSFER = 9  # The id of a file.
    END = 10
    FORK = 11  # The number of threads that was asked for.
    JOIN = 12
    TEAM_BEGIN = 13
    TEAM_END = 14
    TASK = 15  # The task that runs from now on, or 0 for the implicit one.
    ACQUIRE = 16  # This and the next: a LockKind.
    RELEASE = 17
    COMMUNICATOR = 18  # From here to PREPARE: the process's id for a communicator.
    MEMBERS = 19
    SEND = 20
    RECEIVE = 21
    COLLECTIVE = 22
    POST = 23  # A non-blocking call.
    PREPARE = 24  # A persistent request, which each START then posts.
    START = 25
    COMPLETE = 26  # 1 if the request was cancelled.
    MOVE = 27  # The id of the sampled function on top of the stack, which is now at another address.
    POP = 28  # The id of a sampled function that is no longer on the stack. Version 1 has a LEAVE.
    CALLERS = 29  # None: it says where the open library call came from.
    RESUME = 30  # None: a pause has ended.
    SKIPPED = 31  # A communicator's id: so many of its messages or collectives fell into a pause.
    PARTNER = 32  # The id of a window, or of a neighbourhood's communicator.
    THREAD = 33  # A ThreadStep.


class Subject(IntEnum):
    """What a DEFINE record gives an id to."""

    FUNCTION = 0
    OWN_REGION = 1  # A region that the user marked.
    MPI_CALL = 2
    IO_CALL = 3
    THREAD_CALL = 4
    LOCK_CALL = 5
    FILE_NAME = 6
    PARALLEL = 7
    IMPLICIT_BARRIER = 8
    BARRIER = 9
    CRITICAL = 10
    CRITICAL_BODY = 11
    TASK_BODY = 12
    TASKWAIT = 13
    BLOCKING_CALL = 14
    SPINNING_CALL = 15
    SAMPLED_FUNCTION = 16  # Up to version 2, that is a FUNCTION too.
    PYTHON_FUNCTION = 17  # Its text has its name and its file, on a line each.
    OVERHEAD = 18
    LOOP = 19
    SECTIONS = 20
    SINGLE = 21
    MASTER = 22
    ORDERED = 23
    ORDERED_BODY = 24


class LockKind(IntEnum):
    OPENMP = 0
    POSIX = 1  # A mutex or a condition. Only those are recorded that somebody waits for.


class ThreadStep(IntEnum):
    CREATE = 0
    BEGIN = 1
    JOIN = 2


class RequestKind(IntEnum):
    SEND = 0
    RECEIVE = 1
    COLLECTIVE = 2


# Two ids need no DEFINE: the flush of the buffer, and whatever came after the thread's table of ids was full.
FLUSH_ID = 0
OVERFLOW_ID = 1
HIDDEN_ID = 2**26 - 2  # A sampled frame without a region. What was inlined at its address still shows.

# In place of an address, Python code has this bit, a number for its function, and a line in the lowest bits.
PYTHON_ADDRESS_BIT = 56
PYTHON_LINE_BITS = 20

NULL_RANK = -2  # MPI_PROC_NULL
UNKNOWN = -1  # In place of a count that the kernel, or an older recorder, did not give.
MOST_CALLERS = 8

# A *.heads file has this many bytes from the start of each module, and then a word with the address of that start.
MODULE_HEAD_BYTES = 1024

# The innermost first, and 0 after the last. A caller's address is that of the last byte of its call.
CALLER_FIELDS = [Field(f"caller_{number}", since=2) for number in range(MOST_CALLERS)]
_MESSAGE = [Field("peer"), Field("tag"), Field("bytes")]
# For a collective, `peer` is the root, `tag` the operation, and `bytes` those that are sent.
_REQUEST = [Field("handle"), Field("request_kind"), *_MESSAGE, Field("bytes_received")]

# The words that follow a record's first. Four kinds go on with a tail of any length, as their comments say.
RECORD_FIELDS: dict[Record, list[Field]] = {
    # The tail is a name, with seven bytes in each word. Without one, the name is that of the code at `address`.
    Record.DEFINE: [Field("subject"), Field("address")],
    # From version 2 on, the tail is the general registers, in the order that binaries/architectures.py gives.
    Record.SAMPLE: [Field("address"), Field("in_kernel", since=2), Field("page_faults", since=2), *CALLER_FIELDS],
    Record.PUSH: [Field("address", since=2), Field("caller", since=2)],
    Record.MOVE: [Field("address", since=2), Field("previous", since=2)],
    Record.POP: [Field("address", since=2)],
    Record.CALLERS: CALLER_FIELDS,
    # The tail has three words for each of perf's counters: its count, and for how long it was enabled and running.
    Record.READING: [
        Field("cpu_ns"),
        Field("context_switches"),
        Field("page_faults"),
        Field("resident_bytes"),
        Field("system_ns", default=UNKNOWN, since=2),
        Field("descheduled_ns", default=UNKNOWN, since=2),
        Field("blocked_ns", default=UNKNOWN, since=2),
        Field("reads", default=UNKNOWN, since=2),
        Field("writes", default=UNKNOWN, since=2),
        Field("bytes_read", default=UNKNOWN, since=2),
        Field("bytes_written", default=UNKNOWN, since=2),
    ],
    Record.TRANSFER: [
        Field("direction"),
        Field("bytes"),
        Field("calls", default=1, since=2),
        Field("buffered_calls", since=2),
    ],
    Record.JOIN: [Field("team")],
    Record.TEAM_BEGIN: [Field("team")],
    Record.TEAM_END: [Field("team")],
    Record.ACQUIRE: [Field("handle")],
    Record.RELEASE: [Field("handle")],
    Record.COMMUNICATOR: [Field("local_size")],  # 0, unless it is an inter-communicator.
    # The tail is the communicator's next members, as ranks of MPI_COMM_WORLD.
    Record.MEMBERS: [],
    Record.SEND: _MESSAGE,
    Record.RECEIVE: _MESSAGE,
    Record.COLLECTIVE: [Field("tag"), Field("peer"), Field("bytes"), Field("bytes_received")],
    Record.POST: _REQUEST,
    Record.PREPARE: _REQUEST,
    Record.START: [Field("handle")],
    Record.COMPLETE: [Field("handle"), *_MESSAGE],
    Record.RESUME: [],
    Record.SKIPPED: [Field("request_kind"), Field("peer"), Field("tag"), Field("count")],
    Record.PARTNER: [Field("role"), Field("peer"), Field("bytes")],
    Record.THREAD: [Field("number")],  # Of the thread, within its process.
}

# The start of a *.thread file.
THREAD_HEADER_BYTES = 4096
THREAD_HEADER_FIELDS = [
    Field("total", "Q"),  # This and the next two count words.
    Field("flushed", "Q"),
    Field("capacity", "Q"),
    Field("began", "Q"),  # In ticks.
    Field("is_lost", "Q"),
    Field("counters", "Q"),  # A bit for each of the manifest's counters that the thread could open.
    Field("routine", "Q", since=2),  # The function that it was started with. 0 for the first thread, and for OpenMP's.
    Field("cpus", "128s", b"", since=2),  # A bit for each core that it was last allowed to run on.
    Field("is_paused", "Q", since=3),
]

# A *.process file.
PROCESS_FIELDS = [
    Field("version", "Q"),
    Field("pid", "Q"),
    Field("is_forked", "Q"),
    Field("is_exact", "Q"),
    Field("sampling_hz", "Q"),
    Field("first.ticks", "Q"),  # Two moments, each by the processor's clock and by the monotonic one.
    Field("first.ns", "Q"),
    Field("latest.ticks", "Q"),
    Field("latest.ns", "Q"),
    Field("rank"),
    Field("ranks"),
    Field("init.ns"),  # In MPI_Init and MPI_Finalize: the moment, and how far rank 0's clock was ahead then.
    Field("init.lead_ns"),
    Field("finalize.ns"),
    Field("finalize.lead_ns"),
    Field("name", "64s", ""),
    Field("host", "64s", ""),
    Field("clock", "128s", ""),  # The same text in all processes that share a monotonic clock.
    Field("notes", "512s", ""),
    Field("wall_ns", "Q", since=3),  # The time of day at the moment `first`.
    Field("born", "Q", since=3),  # When the kernel made the process. An exec keeps that and the pid.
    Field("full_ns", "Q", since=3),  # When its files reached the limit of their size, or 0.
    Field("job", "128s", "", since=3),  # The same text in all ranks that one launcher has started.
]


def fields_in(fields: Sequence[Field], version: int) -> list[Field]:
    """Returns the fields that a file of this version has, in their order."""
    return [field for field in fields if field.since <= version]


def struct_of(fields: Sequence[Field], version: int) -> struct.Struct:
    return struct.Struct("".join(field.code for field in fields_in(fields, version)))


def unpack(fields: Sequence[Field], version: int, content: bytes) -> dict[str, Any]:
    """Reads a C struct that this version wrote. Returns every field of today's, by name."""
    values = {field.name: field.default for field in fields}
    stored = struct_of(fields, version).unpack_from(content)
    for field, value in zip(fields_in(fields, version), stored, strict=True):
        if isinstance(field.default, str):
            value = value.partition(b"\0")[0].decode(errors="replace")
        values[field.name] = value
    return values
