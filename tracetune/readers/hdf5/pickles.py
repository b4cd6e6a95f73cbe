"""Reads the plain data in a pickle from its opcodes. Unlike `pickle.loads`, this imports, calls and builds nothing."""

import pickletools
from dataclasses import dataclass
from typing import Any

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
# The opcodes that make a sequence from a fixed number of items.
_SEQUENCE_SIZES = {"EMPTY_LIST": 0, "EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass
class Opaque:
    """Stands for any object that is not plain data. `state` is what the pickle would have passed to `__setstate__`."""

    state: Any = None


def plain_data(pickled: bytes) -> Any:
    """Returns the pickled value, with lists in place of tuples and an Opaque in place of every other object.

    Raises ValueError if the bytes are no pickle.
    """
    machine = _PickleMachine()
    try:
        for opcode, argument, _ in pickletools.genops(pickled):
            if opcode.name == "STOP":
                return machine.stack[-1]
            machine.execute(opcode, argument)
    except (IndexError, KeyError, AttributeError, TypeError) as error:
        raise ValueError("not a sound pickle") from error
    raise ValueError("not a sound pickle")


def pickled_list(pickled: bytes) -> list[Any]:
    """Returns the items of a pickled list, or of a pickled numpy array of objects."""
    data = plain_data(pickled)
    if isinstance(data, Opaque) and isinstance(data.state, list) and data.state:
        data = data.state[-1]  # an array's state ends with its items
    if not isinstance(data, list):
        raise ValueError("not a pickled list")
    return data


class _PickleMachine:
    """The part of pickle's stack machine that builds strings, numbers, lists and dictionaries."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []  # the height of the stack at each MARK
        self._memo: dict[int, Any] = {}

    def execute(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        name = opcode.name
        stack = self.stack
        if name == "MEMOIZE":
            self._memo[len(self._memo)] = stack[-1]
        elif name.endswith("PUT"):
            self._memo[argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(self._memo[argument])
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name in ("LIST", "TUPLE"):
            stack.append(self._pop_to_mark())
        elif name in _SEQUENCE_SIZES:
            stack.append(self._pop(_SEQUENCE_SIZES[name]))
        elif name in ("APPEND", "APPENDS"):
            items = self._pop(1) if name == "APPEND" else self._pop_to_mark()
            stack[-1].extend(items)
        elif name == "EMPTY_DICT":
            stack.append({})
        elif name == "DICT":
            stack.append(_with_string_keys(self._pop_to_mark()))
        elif name in ("SETITEM", "SETITEMS"):
            items = self._pop(2) if name == "SETITEM" else self._pop_to_mark()
            if isinstance(stack[-1], dict):
                stack[-1].update(_with_string_keys(items))
        elif name == "BUILD":
            state = stack.pop()
            stack[-1].state = state
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif not opcode.stack_before and opcode.stack_after and argument is not None and name != "GLOBAL":
            stack.append(argument)  # a literal, such as a string or a number
        else:
            self._skip(opcode)

    def _skip(self, opcode: pickletools.OpcodeInfo) -> None:
        """Takes an opcode's operands off the stack, and pushes an Opaque in place of each result."""
        operands = opcode.stack_before
        if pickletools.markobject in operands:
            self._pop_to_mark()
            operands = operands[: operands.index(pickletools.markobject)]
        self._pop(len(operands))
        self.stack.extend(Opaque() for _ in opcode.stack_after)

    def _pop(self, count: int) -> list[Any]:
        return self._pop_from(len(self.stack) - count)

    def _pop_to_mark(self) -> list[Any]:
        return self._pop_from(self._marks.pop())

    def _pop_from(self, position: int) -> list[Any]:
        items = self.stack[position:]
        del self.stack[position:]
        return items


def _with_string_keys(keys_and_values: list[Any]) -> dict[str, Any]:
    """Makes a dictionary of alternating keys and values, without the entries whose key is no string."""
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    return {key: value for key, value in pairs if isinstance(key, str)}
