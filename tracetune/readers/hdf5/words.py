"""What the words in column names and event types say."""

import re
from collections.abc import Iterable

_ENTERS = {"enter", "entry", "begin", "start", "b", "call", "push", "open", "in"}
_LEAVES = {"leave", "exit", "end", "stop", "e", "l", "x", "return", "pop", "close", "out"}
_WEAK = {"call", "open", "in"}  # as in `call_end`


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_enter(value: str, all_values: Iterable[str]) -> bool | None:
    """None if it names neither an enter nor a leave. `E` is an end beside `B`, and an enter beside `L` or `X`."""
    words, others = set(words_of(value)), {each.lower() for each in all_values}
    if words == {"e"} and "b" not in others and others & {"l", "x"}:
        return True
    if words & _LEAVES:
        return bool(words & (_ENTERS - _WEAK))
    return True if words & _ENTERS else None
