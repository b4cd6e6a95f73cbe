"""Calls libotf2's C interface through ctypes, which releases the GIL around each call.

A function is named without its prefix, so `call("Reader_Close", reader)` calls OTF2_Reader_Close. Pointers to
libotf2's objects are held as integers.
"""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import _otf2
from _otf2.Config import conf

from tracetune.readers.common.source import Unreadable

SUCCESS = 0
INTERRUPTED_BY_CALLBACK = int(_otf2.ERROR_INTERRUPTED_BY_CALLBACK.value)
ALL_RECORDS = 2**64 - 1
UNDEFINED_32 = 2**32 - 1

_POSIX_SUBSTRATE = 1
_SMALLEST_CHUNK_BYTES = 1 << 18
_LARGEST_CHUNK_BYTES = 1 << 24


def call(name: str, *arguments: Any) -> int:
    """Calls a function that returns a status."""
    return int(_function(name, ctypes.c_int)(*_c_arguments(arguments)))


def require(name: str, *arguments: Any) -> None:
    """Calls a function that returns a status, and raises OSError unless it succeeds."""
    status = call(name, *arguments)
    if status != SUCCESS:
        raise failure(status)


def handle(name: str, *arguments: Any) -> int:
    """Calls a function that returns a pointer. The result is 0 if it fails."""
    return int(_function(name, ctypes.c_void_p)(*_c_arguments(arguments)) or 0)


def address_of(name: str) -> int:
    """For native code that calls the function itself."""
    return ctypes.cast(conf.lib[f"OTF2_{name}"], ctypes.c_void_p).value or 0


def failure(status: int) -> OSError:
    description = handle("Error_GetDescription", status)
    return OSError(ctypes.string_at(description).decode())


@cache
def _function(name: str, result_type: Any) -> Any:
    function = conf.lib[f"OTF2_{name}"]
    function.restype = result_type
    return function


def _c_arguments(values: tuple[Any, ...]) -> list[Any]:
    """ctypes would pass an integer as 32 bits, but pointers, ids and counts all have 64."""
    return [ctypes.c_uint64(value) if isinstance(value, int) else value for value in values]


@contextmanager
def opened(anchor: Path) -> Iterator[int]:
    """Yields a reader of the archive."""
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
def callback_set(family: str, callback_of_record: Mapping[str, Any]) -> Iterator[int]:
    """Yields a set of callbacks that a reader can register. `family` is "Evt" or "GlobalDef"."""
    callbacks = handle(f"{family}ReaderCallbacks_New")
    for record, callback in callback_of_record.items():
        setter = f"{family}ReaderCallbacks_Set{record}Callback"
        if hasattr(conf.lib, f"OTF2_{setter}"):  # an older libotf2 lacks the newest records
            call(setter, callbacks, callback)
    try:
        yield callbacks
    finally:
        call(f"{family}ReaderCallbacks_Delete", callbacks)


def read_records(name: str, reader: int, file_reader: int, limit: int) -> tuple[int, int]:
    """Calls one of the Reader_Read… functions. Returns its status, and how many records it read."""
    count = ctypes.c_uint64()
    status = call(name, reader, file_reader, limit, ctypes.byref(count))
    return status, count.value


def global_definition_count(reader: int) -> int:
    count = ctypes.c_uint64()
    call("Reader_GetNumberOfGlobalDefinitions", reader, ctypes.byref(count))
    return count.value


def creator(reader: int) -> str:
    text = ctypes.c_char_p()
    call("Reader_GetCreator", reader, ctypes.byref(text))
    return (text.value or b"").decode(errors="replace")


def chunk_sizes(reader: int) -> tuple[int, int]:
    """Returns the size of a chunk in event files, and that in definition files."""
    events = ctypes.c_uint64()
    definitions = ctypes.c_uint64()
    call("Reader_GetChunkSize", reader, ctypes.byref(events), ctypes.byref(definitions))
    if not all(_SMALLEST_CHUNK_BYTES <= size.value <= _LARGEST_CHUNK_BYTES for size in (events, definitions)):
        raise Unreadable("the OTF2 anchor file is damaged: its chunk sizes are impossible")
    return events.value, definitions.value
