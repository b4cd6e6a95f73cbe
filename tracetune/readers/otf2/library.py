"""The few functions of libotf2's C interface that reading needs. ctypes releases the GIL around each."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from _otf2.Config import conf

from tracetune.readers.common.source import Unreadable

SUCCESS = 0
ALL = 2**64 - 1
UNDEFINED_32 = 2**32 - 1
_POSIX_SUBSTRATE = 1


@cache
def _function(name: str, returns_pointer: bool) -> Any:
    function = conf.lib[f"OTF2_{name}"]
    function.restype = ctypes.c_void_p if returns_pointer else ctypes.c_int
    return function


def _arguments(values: tuple[Any, ...]) -> list[Any]:
    return [ctypes.c_uint64(value) if isinstance(value, int) else value for value in values]


def call(name: str, *arguments: Any) -> int:
    """Integers are passed as 64 bits: handles, ids and counts all have that size."""
    return int(_function(name, False)(*_arguments(arguments)))


def require(name: str, *arguments: Any) -> None:
    if (status := call(name, *arguments)) != SUCCESS:
        raise failure(status)


def failure(status: int) -> OSError:
    return OSError(ctypes.string_at(handle("Error_GetDescription", status)).decode())


def handle(name: str, *arguments: Any) -> int:
    """Call a function that returns a pointer; 0 stands for failure."""
    return int(_function(name, True)(*_arguments(arguments)) or 0)


def has(name: str) -> bool:
    return hasattr(conf.lib, f"OTF2_{name}")


def read_records(name: str, reader: int, source: int, most: int) -> tuple[int, int]:
    """The status, and how many records were read."""
    count = ctypes.c_uint64()
    return call(name, reader, source, most, ctypes.byref(count)), count.value


@cache
def interrupted_status() -> int:
    import _otf2

    return int(_otf2.ERROR_INTERRUPTED_BY_CALLBACK.value)


def number(name: str, reader: int) -> int:
    value = ctypes.c_uint64()
    call(name, reader, ctypes.byref(value))
    return value.value


def creator(reader: int) -> str:
    text = ctypes.c_char_p()
    call("Reader_GetCreator", reader, ctypes.byref(text))
    return (text.value or b"").decode(errors="replace")


def chunk_sizes(reader: int) -> tuple[int, int]:
    """Of event files, and of definition files."""
    events, definitions = ctypes.c_uint64(), ctypes.c_uint64()
    call("Reader_GetChunkSize", reader, ctypes.byref(events), ctypes.byref(definitions))
    if not all(2**18 <= size.value <= 2**24 for size in (events, definitions)):
        raise Unreadable("the OTF2 anchor file is damaged: its chunk sizes are impossible")
    return events.value, definitions.value


@contextmanager
def opened(anchor: Path) -> Iterator[int]:
    reader = handle("Reader_Open", bytes(anchor))
    if not reader:
        raise Unreadable("the OTF2 anchor file is damaged, or from a newer OTF2 than the installed one")
    substrate = ctypes.c_uint8()
    call("Reader_GetFileSubstrate", reader, ctypes.byref(substrate))
    if substrate.value != _POSIX_SUBSTRATE:
        raise Unreadable("this OTF2 archive is not kept in plain files (SIONlib archives cannot be read)")
    call("Reader_SetSerialCollectiveCallbacks", reader)
    try:
        yield reader
    finally:
        call("Reader_Close", reader)


@contextmanager
def callback_set(family: str, functions: Mapping[str, Any]) -> Iterator[int]:
    callbacks = handle(f"{family}ReaderCallbacks_New")
    for record, function in functions.items():
        setter = f"{family}ReaderCallbacks_Set{record}Callback"
        if has(setter):  # an older libotf2 lacks the newest records
            call(setter, callbacks, function)
    try:
        yield callbacks
    finally:
        call(f"{family}ReaderCallbacks_Delete", callbacks)
