"""The callbacks that libotf2 calls for each event. They are native code, and only append the event to arrays.

They are generated as LLVM IR, which compiles in milliseconds. A numba cfunc for each of 84 records would take seconds.
"""

import ctypes
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir

from tracetune.basics.arrays import Array
from tracetune.basics.native import NativeCode
from tracetune.readers.otf2 import library
from tracetune.readers.otf2.event_records import ARGUMENT_BITS, KIND, MOST_ARGUMENTS

BATCH_EVENTS = 1 << 16
_BATCH_VALUES = 8 * BATCH_EVENTS
_MOST_VALUES_IN_RECORD = 255
_BATCH_ATTRIBUTES = BATCH_EVENTS
_MOST_ATTRIBUTES_IN_RECORD = 1024
_ATTRIBUTE_WORDS = 4

# The arguments of a Metric event in a batch. The last is an index into the batch's values.
METRIC_ID, METRIC_VALUE_COUNT, METRIC_FIRST_VALUE = range(3)

# The callbacks write to one buffer of 64-bit words. These are the offsets of its parts.
_EVENT_COUNT = 0
_VALUE_COUNT = 1
_ATTRIBUTE_COUNT = 2
_COUNTING_FUNCTION = 3  # libotf2's two functions for a list of attributes; the first is 0 if none is to be read
_POPPING_FUNCTION = 4
_KINDS = 8  # a byte for each event
_TIMES = _KINDS + BATCH_EVENTS // 8
_ARGUMENTS = _TIMES + BATCH_EVENTS
_VALUES = _ARGUMENTS + MOST_ARGUMENTS * BATCH_EVENTS
_ATTRIBUTES = _VALUES + _BATCH_VALUES + _MOST_VALUES_IN_RECORD
_BUFFER_WORDS = _ATTRIBUTES + _ATTRIBUTE_WORDS * (_BATCH_ATTRIBUTES + _MOST_ATTRIBUTES_IN_RECORD)

_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_STATUS = ir.IntType(32)  # what a callback returns: 0 to go on, and 1 to interrupt the reading


@dataclass(frozen=True)
class Batch:
    """Consecutive events of one location, or all those of a bundle of locations."""

    kind: Array
    time: Array
    arguments: Array  # [argument, event]
    values: Array  # of the Metric events, as raw 64-bit words
    attributes: Array  # rows of (event, id, type, raw value); only the low bytes of an id or a type count

    def __len__(self) -> int:
        return len(self.kind)

    def first(self, count: int) -> "Batch":
        attributes = self.attributes[self.attributes[:, 0] < count]
        return Batch(self.kind[:count], self.time[:count], self.arguments[:, :count], self.values, attributes)


class EventBuffer:
    """Has room for BATCH_EVENTS events. If values or attributes fill up sooner, a callback interrupts the reading."""

    def __init__(self, reads_attributes: bool) -> None:
        self._words = np.zeros(_BUFFER_WORDS, np.int64)
        if reads_attributes:
            self._words[_COUNTING_FUNCTION] = library.address_of("AttributeList_GetNumberOfElements")
            self._words[_POPPING_FUNCTION] = library.address_of("AttributeList_PopAttribute")
        self.address = self._words.ctypes.data

    def mark(self) -> Array:
        """How full it is, to go `back_to`."""
        return self._words[: _ATTRIBUTE_COUNT + 1].copy()

    def back_to(self, mark: Array) -> None:
        self._words[: _ATTRIBUTE_COUNT + 1] = mark

    def take(self) -> Batch:
        """Empties the buffer and returns what it held. The batch is overwritten as soon as the reading goes on."""
        words = self._words
        event_count = words[_EVENT_COUNT]
        value_count = words[_VALUE_COUNT]
        attribute_count = words[_ATTRIBUTE_COUNT]
        words[_ATTRIBUTE_COUNT] = 0
        words[_EVENT_COUNT] = 0
        words[_VALUE_COUNT] = 0
        return Batch(
            kind=words[_KINDS:_TIMES].view(np.uint8)[:event_count],
            time=words[_TIMES : _TIMES + event_count],
            arguments=words[_ARGUMENTS:_VALUES].reshape(MOST_ARGUMENTS, BATCH_EVENTS)[:, :event_count],
            values=words[_VALUES : _VALUES + value_count],
            attributes=words[_ATTRIBUTES:].reshape(-1, _ATTRIBUTE_WORDS)[:attribute_count],
        )


@cache
def native_callbacks() -> dict[str, ctypes.c_void_p]:
    """Returns the callback of each record. Each takes an EventBuffer's address as its user data."""
    cache_key = (Path(__file__).read_bytes(), ARGUMENT_BITS)
    address_of = NativeCode("otf2", cache_key, _generate_module).load()
    return {record: ctypes.c_void_p(address_of(f"on{record}")) for record in ARGUMENT_BITS}


def _generate_module() -> Any:
    module = ir.Module()
    copy_attributes = _generate_attribute_copy(module)
    for record in ARGUMENT_BITS:
        _generate_callback(module, record, copy_attributes)
    return binding.parse_assembly(str(module))


def _generate_callback(module: Any, record: str, copy_attributes: Any) -> None:
    """Generates `int onRecord(location, time, position, int64 *buffer, attributes, arguments...)`."""
    common_types = [_WORD, _WORD, _WORD, _WORD.as_pointer(), _WORD]
    argument_types = [ir.IntType(bits) for bits in ARGUMENT_BITS[record].values()]
    function = ir.Function(module, ir.FunctionType(_STATUS, common_types + argument_types), f"on{record}")
    code = ir.IRBuilder(function.append_basic_block())
    _location, time, _position, buffer, attributes, *narrow_arguments = function.args
    arguments = [code.zext(argument, _WORD) for argument in narrow_arguments]

    index = code.load(_word_at(code, buffer, _EVENT_COUNT))
    code.store(code.add(index, _WORD(1)), _word_at(code, buffer, _EVENT_COUNT))
    kinds = code.bitcast(_word_at(code, buffer, _KINDS), _BYTE.as_pointer())
    code.store(_BYTE(KIND[record]), code.gep(kinds, [index]))
    event = code.gep(buffer, [index])  # from here, the offset of an array leads to this event's element
    code.store(time, _word_at(code, event, _TIMES))

    status = _STATUS(0)
    if record == "Metric":
        metric, value_count, _types, values = arguments
        first_value, is_full = _generate_value_copy(module, code, buffer, values, value_count)
        arguments = [metric, value_count, first_value]
        status = code.zext(is_full, _STATUS)
    for number, argument in enumerate(arguments):
        code.store(argument, _word_at(code, event, _ARGUMENTS + number * BATCH_EVENTS))
    with code.if_then(code.icmp_unsigned("!=", code.load(_word_at(code, buffer, _COUNTING_FUNCTION)), _WORD(0))):
        code.ret(code.or_(status, code.call(copy_attributes, [buffer, attributes, index])))
    code.ret(status)


def _generate_attribute_copy(module: Any) -> Any:
    """Generates `int copy(int64 *buffer, attributes, event)`, which returns whether the buffer is now full."""
    pointer = _WORD.as_pointer()
    function = ir.Function(module, ir.FunctionType(_STATUS, [pointer, _WORD, _WORD]), "copyAttributes")
    buffer, attributes, event = function.args
    entry, test, body, done = (function.append_basic_block() for _ in range(4))
    code = ir.IRBuilder(entry)

    def call_library(offset: int, *arguments: Any) -> Any:
        signature = ir.FunctionType(_STATUS, [argument.type for argument in arguments])
        return code.call(code.inttoptr(code.load(_word_at(code, buffer, offset)), signature.as_pointer()), arguments)

    code.branch(test)
    code.position_at_end(test)
    count = code.load(_word_at(code, buffer, _ATTRIBUTE_COUNT))
    has_more = code.icmp_unsigned("!=", call_library(_COUNTING_FUNCTION, attributes), _STATUS(0))
    has_room = code.icmp_signed("<", count, _WORD(_BATCH_ATTRIBUTES + _MOST_ATTRIBUTES_IN_RECORD))
    code.cbranch(code.and_(has_more, has_room), body, done)

    code.position_at_end(body)
    entry_words = code.gep(buffer, [code.mul(count, _WORD(_ATTRIBUTE_WORDS))])
    fields = [_word_at(code, entry_words, _ATTRIBUTES + word) for word in range(_ATTRIBUTE_WORDS)]
    code.store(event, fields[0])
    call_library(_POPPING_FUNCTION, attributes, *fields[1:])
    code.store(code.add(count, _WORD(1)), _word_at(code, buffer, _ATTRIBUTE_COUNT))
    code.branch(test)

    code.position_at_end(done)
    code.ret(code.zext(code.icmp_signed(">=", count, _WORD(_BATCH_ATTRIBUTES)), _STATUS))
    return function


def _generate_value_copy(module: Any, code: Any, buffer: Any, values: Any, count: Any) -> tuple[Any, Any]:
    """Appends a Metric's values to the buffer. Returns the index of the first, and whether the buffer is now full."""
    first = code.load(_word_at(code, buffer, _VALUE_COUNT))
    stop = code.add(first, count)
    code.store(stop, _word_at(code, buffer, _VALUE_COUNT))

    pointer = _WORD.as_pointer()
    memcpy = module.declare_intrinsic("llvm.memcpy", [pointer, pointer, _WORD])
    target = _word_at(code, code.gep(buffer, [first]), _VALUES)
    size = code.mul(count, _WORD(8))
    is_volatile = ir.IntType(1)(0)
    code.call(memcpy, [target, code.inttoptr(values, pointer), size, is_volatile])
    return first, code.icmp_signed(">=", stop, _WORD(_BATCH_VALUES))


def _word_at(code: Any, base: Any, offset: int) -> Any:
    return code.gep(base, [_WORD(offset)])
