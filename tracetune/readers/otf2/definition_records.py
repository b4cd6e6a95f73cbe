"""The global definitions that we read from an archive.

Each class has the name of an OTF2 record. Its fields are the arguments of libotf2's callback, in their order and with
their C types; unused arguments at the end are left out. A field such as `name` holds the id of a String.
"""

import ctypes
from typing import Annotated, NamedTuple

from tracetune.basics.arrays import Array

UInt8 = Annotated[int, ctypes.c_uint8]
UInt32 = Annotated[int, ctypes.c_uint32]
UInt64 = Annotated[int, ctypes.c_uint64]
Int64 = Annotated[int, ctypes.c_int64]
Text = Annotated[bytes | None, ctypes.c_char_p]
# A list is always the last field, and the field before it is its length.
List32 = Annotated[Array, ctypes.POINTER(ctypes.c_uint32)]
List64 = Annotated[Array, ctypes.POINTER(ctypes.c_uint64)]

MPI_PARADIGM = 4
OPENMP_PARADIGM = 3

# Some kinds of Group.
COMM_LOCATIONS = 4  # all the locations of a paradigm, by their rank in its world
COMM_GROUP = 5  # its members are ranks in that world
COMM_SELF = 6  # it stands for whichever location uses it


class ClockProperties(NamedTuple):
    ticks_per_second: UInt64
    start: UInt64
    length: UInt64


class String(NamedTuple):
    id: UInt32
    text: Text


class Paradigm(NamedTuple):
    id: UInt8
    name: UInt32


class SystemTreeNode(NamedTuple):
    id: UInt32
    name: UInt32
    kind: UInt32
    parent: UInt32


class LocationGroup(NamedTuple):
    id: UInt32
    name: UInt32
    kind: UInt8
    node: UInt32
    creator: UInt32


class Location(NamedTuple):
    id: UInt64
    name: UInt32
    kind: UInt8
    event_count: UInt64
    group: UInt32


class Region(NamedTuple):
    id: UInt32
    name: UInt32
    canonical_name: UInt32
    description: UInt32
    role: UInt8
    paradigm: UInt8
    flags: UInt32
    file: UInt32
    first_line: UInt32
    last_line: UInt32


class Group(NamedTuple):
    id: UInt32
    name: UInt32
    kind: UInt8
    paradigm: UInt8
    flags: UInt32
    size: UInt32
    members: List64


class Comm(NamedTuple):
    id: UInt32
    name: UInt32
    group: UInt32
    parent: UInt32


class InterComm(NamedTuple):
    id: UInt32
    name: UInt32
    group: UInt32
    second_group: UInt32
    parent: UInt32


class MetricMember(NamedTuple):
    id: UInt32
    name: UInt32
    description: UInt32
    kind: UInt8
    mode: UInt8
    value_type: UInt8
    base: UInt8
    exponent: Int64
    unit: UInt32


class MetricClass(NamedTuple):
    id: UInt32
    size: UInt8
    members: List32


class MetricInstance(NamedTuple):
    id: UInt32
    metric_class: UInt32
    recorder: UInt64
    scope_kind: UInt8
    scope: UInt64


class Parameter(NamedTuple):
    id: UInt32
    name: UInt32


class Attribute(NamedTuple):
    id: UInt32
    name: UInt32
    description: UInt32
    type: UInt8


class SourceCodeLocation(NamedTuple):
    id: UInt32
    file: UInt32
    line: UInt32


class CallingContext(NamedTuple):
    id: UInt32
    region: UInt32
    source_location: UInt32
    parent: UInt32


class IoRegularFile(NamedTuple):
    id: UInt32
    name: UInt32


class IoHandle(NamedTuple):
    id: UInt32
    name: UInt32
    file: UInt32
    paradigm: UInt8
    flags: UInt32
    communicator: UInt32
    parent: UInt32


class RmaWin(NamedTuple):
    id: UInt32
    name: UInt32
    communicator: UInt32


class CartDimension(NamedTuple):
    id: UInt32
    name: UInt32
    size: UInt32
    is_periodic: UInt8


class CartTopology(NamedTuple):
    id: UInt32
    name: UInt32
    communicator: UInt32
    size: UInt8
    members: List32  # its dimensions


RECORD_TYPES = (
    ClockProperties, String, Paradigm, SystemTreeNode, LocationGroup, Location, Region, Group, Comm, InterComm,
    MetricMember, MetricClass, MetricInstance, Parameter, SourceCodeLocation, CallingContext, IoRegularFile, IoHandle,
    RmaWin, CartDimension, CartTopology, Attribute,
)  # fmt: skip
