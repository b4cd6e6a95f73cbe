"""Writes NAME.otf2, NAME.def and the folder NAME."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

from _otf2.Config import conf

from tracetune.basics.progress import Progress
from tracetune.readers.otf2.library import SUCCESS, call, failure, handle, require
from tracetune.traces.trace import Trace
from tracetune.writers.otf2.definitions import ArchiveDefinitions
from tracetune.writers.otf2.events import LocationEvents

_WRITE, _POSIX, _NO_COMPRESSION = 0, 1, 1
_EVENT_CHUNK, _DEFINITION_CHUNK = 1 << 20, 1 << 22
_ALWAYS_FLUSH = ctypes.CFUNCTYPE(ctypes.c_uint8)(lambda: 1)
# Without the second callback, libotf2 writes no flush records of its own.
_FLUSH_CALLBACKS = (ctypes.c_void_p * 2)(ctypes.cast(_ALWAYS_FLUSH, ctypes.c_void_p), None)


def write_archive(trace: Trace, folder: Path, name: str, progress: Progress) -> None:
    definitions, counts = ArchiveDefinitions(trace), []
    archive = handle(
        "Archive_Open",
        bytes(folder),
        bytes(Path(name)),
        _WRITE,
        _EVENT_CHUNK,
        _DEFINITION_CHUNK,
        _POSIX,
        _NO_COMPRESSION,
    )
    try:
        require("Archive_SetFlushCallbacks", archive, _FLUSH_CALLBACKS, 0)
        require("Archive_SetSerialCollectiveCallbacks", archive)
        require("Archive_SetCreator", archive, b"tracetune")
        is_complete = (trace.sends.receive >= 0).all() and (trace.receives.send >= 0).all()
        require("Archive_SetBoolProperty", archive, b"OTF2::MPI_COMMUNICATION_COMPLETE", int(is_complete), 0)
        require("Archive_SetBoolProperty", archive, b"OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", 1, 0)
        require("Archive_OpenEvtFiles", archive)
        require("Archive_OpenDefFiles", archive)
        for location in range(len(trace.locations)):
            progress("Writing", trace.row_offsets[location] / len(trace.rows))
            writer, count = handle("Archive_GetEvtWriter", archive, location), 0
            for record, *fields in LocationEvents(definitions, location):
                if (status := _event_writer(record, len(fields))(writer, 0, *fields)) != SUCCESS:
                    raise failure(status)
                count += 1
            counts.append(count)
            require("Archive_CloseEvtWriter", archive, writer)
            require("Archive_CloseDefWriter", archive, handle("Archive_GetDefWriter", archive, location))
        require("Archive_CloseEvtFiles", archive)
        require("Archive_CloseDefFiles", archive)
        definitions.write(handle("Archive_GetGlobalDefWriter", archive), counts)
    except BaseException:
        call("Archive_Close", archive)
        raise
    require("Archive_Close", archive)


@cache
def _event_writer(record: str, field_count: int) -> Any:
    """Each argument fills a whole register or stack slot, whatever its C type."""
    types: list[Any] = [ctypes.c_uint64] * (2 + field_count)
    if record == "Metric":
        types[-2:] = [ctypes.c_void_p, ctypes.c_char_p]
    return ctypes.CFUNCTYPE(ctypes.c_int, *types)((f"OTF2_EvtWriter_{record}", conf.lib))
