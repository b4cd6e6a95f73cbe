"""The plain data in a pickle, read from its opcodes. Nothing is imported, called or built."""

import pickletools
from dataclasses import dataclass
from typing import Any

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass
class Opaque:
    """Stands for any object. A numpy array of objects has its items as the last of its state."""

    state: Any = None


def plain_data(pickled: bytes) -> Any:
    """Raises ValueError for anything that is no pickle."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def since(position: int) -> list[Any]:
        items, stack[position:] = stack[position:], []
        return items

    try:
        for opcode, argument, _ in pickletools.genops(pickled):
            name = opcode.name
            if name == "MEMOIZE" or name.endswith("PUT"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name.endswith("GET"):
                stack.append(memo[argument])  # type: ignore[index]
            elif name == "MARK":
                marks.append(len(stack))
            elif name in ("LIST", "TUPLE", "EMPTY_LIST") or name in _TUPLE_SIZES:
                stack.append(
                    since(marks.pop() if name in ("LIST", "TUPLE") else len(stack) - _TUPLE_SIZES.get(name, 0))
                )
            elif name in ("APPEND", "APPENDS"):
                items = since(marks.pop() if name == "APPENDS" else len(stack) - 1)
                stack[-1].extend(items)
            elif name in ("DICT", "EMPTY_DICT"):
                stack.append(_by_name(since(marks.pop()) if name == "DICT" else []))
            elif name in ("SETITEM", "SETITEMS"):
                items = since(marks.pop() if name == "SETITEMS" else len(stack) - 2)
                if isinstance(stack[-1], dict):
                    stack[-1].update(_by_name(items))
            elif name == "BUILD":
                state = stack.pop()
                stack[-1].state = state
            elif name == "STOP":
                return stack[-1]
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif not opcode.stack_before and opcode.stack_after and argument is not None and name != "GLOBAL":
                stack.append(argument)
            else:
                before = opcode.stack_before
                if pickletools.markobject in before:
                    since(marks.pop())
                    before = before[: before.index(pickletools.markobject)]
                since(len(stack) - len(before))
                stack.extend(Opaque() for _ in opcode.stack_after)
    except (IndexError, KeyError, AttributeError, TypeError) as error:
        raise ValueError("not a sound pickle") from error
    raise ValueError("not a sound pickle")


def _by_name(items: list[Any]) -> dict[str, Any]:
    return {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}


def listed(pickled: bytes) -> list[Any]:
    """The items of a pickled list or array of objects."""
    data = plain_data(pickled)
    if isinstance(data, Opaque) and isinstance(data.state, list) and data.state:
        data = data.state[-1]
    if not isinstance(data, list):
        raise ValueError("not a pickled list")
    return data
