"""Native callbacks that append each event to arrays.

They are generated with llvmlite: there is one shape of function for each list of arguments, which
compiles in milliseconds, where a numba cfunc for each of 84 records would take seconds.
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
from tracetune.readers.otf2.records import ARGUMENT_BITS, KIND, MOST_ARGUMENTS

BATCH_EVENTS = 1 << 16
_BATCH_VALUES = 8 * BATCH_EVENTS
_MOST_METRICS_IN_RECORD = 255

# The callbacks' user data is one array of 64-bit words, laid out so.
_COUNT, _VALUE_COUNT, _KINDS = 0, 1, 8
_TIMES = _KINDS + BATCH_EVENTS // 8
_ARGUMENTS = _TIMES + BATCH_EVENTS
_VALUES = _ARGUMENTS + MOST_ARGUMENTS * BATCH_EVENTS
_WORDS = _VALUES + _BATCH_VALUES + _MOST_METRICS_IN_RECORD

_BYTE, _STATUS, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


@dataclass(frozen=True)
class Batch:
    kind: Array
    time: Array
    arguments: Array  # [argument, event]; a Metric has its id, its count and where its values begin
    values: Array


class EventBuffer:
    """Holds BATCH_EVENTS events. A callback interrupts the reading when the metric values fill up."""

    def __init__(self) -> None:
        self._words = np.zeros(_WORDS, np.int64)
        self.address = self._words.ctypes.data

    def take(self) -> Batch:
        """What was read since the last time; valid until reading goes on."""
        words = self._words
        count, value_count = words[_COUNT], words[_VALUE_COUNT]
        words[_COUNT] = words[_VALUE_COUNT] = 0
        return Batch(
            words[_KINDS:_TIMES].view(np.uint8)[:count],
            words[_TIMES : _TIMES + count],
            words[_ARGUMENTS:_VALUES].reshape(MOST_ARGUMENTS, BATCH_EVENTS)[:, :count],
            words[_VALUES : _VALUES + value_count],
        )


@cache
def native_callbacks() -> dict[str, ctypes.c_void_p]:
    address_of = NativeCode("otf2", (Path(__file__).read_bytes(), ARGUMENT_BITS), _module).load()
    return {name: ctypes.c_void_p(address_of(f"on{name}")) for name in ARGUMENT_BITS}


def _module() -> Any:
    module = ir.Module()
    for name in ARGUMENT_BITS:
        _define_callback(module, name)
    return binding.parse_assembly(str(module))


def _define_callback(module: Any, name: str) -> None:
    """int onName(location, time, position, int64 *words, attributes, arguments...)"""
    leading = [_WORD, _WORD, _WORD, _WORD.as_pointer(), _WORD]
    signature = ir.FunctionType(_STATUS, leading + [ir.IntType(bits) for bits in ARGUMENT_BITS[name]])
    function = ir.Function(module, signature, f"on{name}")
    code = ir.IRBuilder(function.append_basic_block())
    _, time, _, words, _, *narrow = function.args
    arguments = [code.zext(argument, _WORD) for argument in narrow]

    def word(base: Any, offset: int) -> Any:
        return code.gep(base, [_WORD(offset)])

    count = code.load(word(words, _COUNT))
    code.store(code.add(count, _WORD(1)), word(words, _COUNT))
    code.store(_BYTE(KIND[name]), code.gep(code.bitcast(word(words, _KINDS), _BYTE.as_pointer()), [count]))
    event = code.gep(words, [count])
    code.store(time, word(event, _TIMES))
    status = _STATUS(0)
    if name == "Metric":
        metric, value_count, _, values = arguments
        first = code.load(word(words, _VALUE_COUNT))
        stop = code.add(first, value_count)
        code.store(stop, word(words, _VALUE_COUNT))
        pointer = _WORD.as_pointer()
        copy = module.declare_intrinsic("llvm.memcpy", [pointer, pointer, _WORD])
        target, size = word(code.gep(words, [first]), _VALUES), code.mul(value_count, _WORD(8))
        code.call(copy, [target, code.inttoptr(values, pointer), size, ir.IntType(1)(0)])
        arguments = [metric, value_count, first]
        status = code.zext(code.icmp_signed(">=", stop, _WORD(_BATCH_VALUES)), _STATUS)
    for index, argument in enumerate(arguments):
        code.store(argument, word(event, _ARGUMENTS + index * BATCH_EVENTS))
    code.ret(status)
