"""The callbacks that libotf2 calls for each event. They are native code, and only append the event to arrays.

They are generated as LLVM IR, which compiles in milliseconds. A numba cfunc for each of 84 records would take seconds.
"""

import ctypes
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir

from tracetune.basics.arrays import Array
from tracetune.basics.native import NativeCode
from tracetune.readers.otf2.event_records import ARGUMENT_BITS, KIND, MOST_ARGUMENTS

BATCH_EVENTS = 1 << 16
_BATCH_VALUES = 8 * BATCH_EVENTS
_MOST_VALUES_IN_RECORD = 255

# The arguments of a Metric event in a batch. The last is an index into the batch's values.
METRIC_ID, METRIC_VALUE_COUNT, METRIC_FIRST_VALUE = range(3)

# The callbacks write to one buffer of 64-bit words. These are the offsets of its parts.
_EVENT_COUNT = 0
_VALUE_COUNT = 1
_KINDS = 8  # a byte for each event
_TIMES = _KINDS + BATCH_EVENTS // 8
_ARGUMENTS = _TIMES + BATCH_EVENTS
_VALUES = _ARGUMENTS + MOST_ARGUMENTS * BATCH_EVENTS
_BUFFER_WORDS = _VALUES + _BATCH_VALUES + _MOST_VALUES_IN_RECORD

_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_STATUS = ir.IntType(32)  # what a callback returns: 0 to go on, and 1 to interrupt the reading


@dataclass(frozen=True)
class Batch:
    """Consecutive events of one location."""

    kind: Array
    time: Array
    arguments: Array  # [argument, event]
    values: Array  # of the Metric events, as raw 64-bit words

    def __len__(self) -> int:
        return len(self.kind)

    def first(self, count: int) -> "Batch":
        return replace(self, kind=self.kind[:count], time=self.time[:count], arguments=self.arguments[:, :count])


class EventBuffer:
    """Has room for BATCH_EVENTS events. If the metric values fill up sooner, a callback interrupts the reading."""

    def __init__(self) -> None:
        self._words = np.zeros(_BUFFER_WORDS, np.int64)
        self.address = self._words.ctypes.data

    def take(self) -> Batch:
        """Empties the buffer and returns what it held. The batch is overwritten as soon as the reading goes on."""
        words = self._words
        event_count = words[_EVENT_COUNT]
        value_count = words[_VALUE_COUNT]
        words[_EVENT_COUNT] = 0
        words[_VALUE_COUNT] = 0
        return Batch(
            kind=words[_KINDS:_TIMES].view(np.uint8)[:event_count],
            time=words[_TIMES : _TIMES + event_count],
            arguments=words[_ARGUMENTS:_VALUES].reshape(MOST_ARGUMENTS, BATCH_EVENTS)[:, :event_count],
            values=words[_VALUES : _VALUES + value_count],
        )


@cache
def native_callbacks() -> dict[str, ctypes.c_void_p]:
    """Returns the callback of each record. Each takes an EventBuffer's address as its user data."""
    cache_key = (Path(__file__).read_bytes(), ARGUMENT_BITS)
    address_of = NativeCode("otf2", cache_key, _generate_module).load()
    return {record: ctypes.c_void_p(address_of(f"on{record}")) for record in ARGUMENT_BITS}


def _generate_module() -> Any:
    module = ir.Module()
    for record in ARGUMENT_BITS:
        _generate_callback(module, record)
    return binding.parse_assembly(str(module))


def _generate_callback(module: Any, record: str) -> None:
    """Generates `int onRecord(location, time, position, int64 *buffer, attributes, arguments...)`."""
    common_types = [_WORD, _WORD, _WORD, _WORD.as_pointer(), _WORD]
    argument_types = [ir.IntType(bits) for bits in ARGUMENT_BITS[record].values()]
    function = ir.Function(module, ir.FunctionType(_STATUS, common_types + argument_types), f"on{record}")
    code = ir.IRBuilder(function.append_basic_block())
    _location, time, _position, buffer, _attributes, *narrow_arguments = function.args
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
    code.ret(status)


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
