"""The numbers that stand for states, calls, counters and marks, and the .pcf file that labels them."""

from collections import defaultdict
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from tracetune.readers.paraver import extrae
from tracetune.traces.codes import Activity, CounterMode
from tracetune.traces.trace import Trace
from tracetune.writers.sheets import printable


class State(IntEnum):
    """Extrae's numbers for what a thread is doing."""

    IDLE = 0
    RUNNING = 1
    WAITING_FOR_MESSAGE = 3
    BLOCKING_SEND = 4
    SYNCHRONISATION = 5
    TEST_OR_PROBE = 6
    WAIT = 8
    BLOCKED = 9
    IMMEDIATE_SEND = 10
    IMMEDIATE_RECEIVE = 11
    IO = 12
    GROUP_COMMUNICATION = 13
    OTHERS = 15
    SEND_RECEIVE = 16
    MEMORY_TRANSFER = 17
    OVERHEAD = 24
    ONE_SIDED = 25


# MPI is missing here, since its state depends on the call.
STATE_OF_ACTIVITY: dict[int, State] = {
    Activity.USEFUL: State.RUNNING,
    Activity.DEVICE: State.RUNNING,
    Activity.LANE: State.RUNNING,
    Activity.IDLE: State.IDLE,
    Activity.OPENMP: State.SYNCHRONISATION,
    Activity.THREADS: State.BLOCKED,
    Activity.BLOCKED: State.BLOCKED,
    Activity.SPIN: State.SYNCHRONISATION,
    Activity.IO: State.IO,
    Activity.MPI_IO: State.IO,
    Activity.ACCELERATOR_API: State.MEMORY_TRANSFER,
    Activity.OVERHEAD: State.OVERHEAD,
    Activity.ONE_SIDED: State.ONE_SIDED,
}
_STATE_NAMES = extrae.STATE_NAMES | {State.OVERHEAD: "Overhead", State.ONE_SIDED: "One-sided op"}

# An MPI call gets the state and the event type of the first row that has a word which is part of its name.
_MPI_KINDS = [
    (("sendrecv",), State.SEND_RECEIVE, extrae.MPI_POINT_TO_POINT),
    (("isend", "issend", "ibsend", "irsend"), State.IMMEDIATE_SEND, extrae.MPI_POINT_TO_POINT),
    (("irecv",), State.IMMEDIATE_RECEIVE, extrae.MPI_POINT_TO_POINT),
    (("send",), State.BLOCKING_SEND, extrae.MPI_POINT_TO_POINT),
    (("recv",), State.WAITING_FOR_MESSAGE, extrae.MPI_POINT_TO_POINT),
    (("wait",), State.WAIT, extrae.MPI_POINT_TO_POINT),
    (("test", "probe"), State.TEST_OR_PROBE, extrae.MPI_POINT_TO_POINT),
    (("barrier",), State.SYNCHRONISATION, extrae.MPI_COLLECTIVE),
    (("bcast", "gather", "scatter", "alltoall", "reduce", "scan"), State.GROUP_COMMUNICATION, extrae.MPI_COLLECTIVE),
]
_VALUE_OF_MPI_CALL = {name: value for value, name in extrae.MPI_NAMES.items()}
_TYPE_OF_COUNTER = {name: event_type for event_type, name in extrae.COUNTER_NAMES.items()}
_COUNTER_TYPES = range(extrae.FIRST_COUNTER, extrae.FIRST_COUNTER + 1_000_000)
_COUNTER_GRADIENT = 7  # the colours that Extrae asks for to draw counters

# What Extrae has no number for is numbered from these.
_FIRST_CALL_VALUE = 1000
_FIRST_TOTAL_TYPE = extrae.FIRST_COUNTER + 500_000
_FIRST_LEVEL_TYPE = 91_000_000
_FIRST_MARK_TYPE = 92_000_000

_PCF_HEAD = """\
DEFAULT_OPTIONS

LEVEL THREAD
UNITS NANOSEC

DEFAULT_SEMANTIC

THREAD_FUNC State As Is
"""


class Call(NamedTuple):
    event_type: int
    value: int  # the event with this value enters the call, and one with 0 leaves it
    mpi_state: State  # of the time that the call itself spends in MPI


class EventTypes:
    """Hands out event types and values, and remembers the label of each that it has handed out."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._type_labels: dict[int, str] = {}
        self._value_labels: dict[int, dict[int, str]] = defaultdict(dict)  # by type, and then by value
        self.call = cache(self._call)

    def counter(self, counter: int) -> int:
        counters = self._trace.counters
        name = counters.name[counter]
        if counters.mode[counter] == CounterMode.CUMULATIVE:
            event_type = _TYPE_OF_COUNTER.get(name, _FIRST_TOTAL_TYPE + counter)
            self._type_labels[event_type] = f"{name} [{counters.description[counter]}]"
        else:
            event_type = _FIRST_LEVEL_TYPE + counter
            self._type_labels[event_type] = name
        return event_type

    def mark(self, kind: int, value_label: int) -> tuple[int, int | None]:
        """The mark's event type, and the value that stands for its label if it has one."""
        labels = self._trace.labels.text
        event_type = _FIRST_MARK_TYPE + kind
        self._type_labels[event_type] = labels[kind]
        if value_label < 0:
            return event_type, None
        self._value_labels[event_type][value_label + 1] = labels[value_label]
        return event_type, value_label + 1

    def label_collective_facts(self) -> None:
        self._type_labels |= extrae.COLLECTIVE_FACTS

    def pcf_lines(self) -> list[str]:
        lines = [*_PCF_HEAD.splitlines(), "", "STATES"]
        lines += [f"{state} {name}" for state, name in _STATE_NAMES.items()]
        for event_type, label in sorted(self._type_labels.items()):
            gradient = _COUNTER_GRADIENT if event_type in _COUNTER_TYPES else 0
            lines += ["", "EVENT_TYPE", f"{gradient} {event_type} {label}"]
            if value_labels := self._value_labels[event_type]:
                lines.append("VALUES")
                lines += [f"{value} {name}" for value, name in sorted(value_labels.items())]
        return [printable(line) + "\n" for line in lines]

    def _call(self, path: int) -> Call:
        trace = self._trace
        name = trace.path_name(path)
        activity = int(trace.regions.activity[trace.paths.region[path]])
        value = _FIRST_CALL_VALUE + int(trace.name_of_path[path])
        if activity == Activity.MPI:
            state, event_type = _kind_of_mpi_call(name)
            call = Call(event_type, _VALUE_OF_MPI_CALL.get(name, value), state)
        else:
            call = Call(_type_of_other_call(activity), value, State.OTHERS)
        self._type_labels[call.event_type] = extrae.CALL_TYPES[call.event_type].label
        self._value_labels[call.event_type] |= {0: "End", call.value: name}
        return call


def _kind_of_mpi_call(name: str) -> tuple[State, int]:
    for words, state, event_type in _MPI_KINDS:
        if any(word in name.lower() for word in words):
            return state, event_type
    return State.OTHERS, extrae.MPI_OTHER


def _type_of_other_call(activity: int) -> int:
    if activity == Activity.MPI_IO:
        return extrae.MPI_FILE
    if extrae.OWN_CALLS + activity in extrae.CALL_TYPES:
        return extrae.OWN_CALLS + activity
    return extrae.USER_FUNCTION
