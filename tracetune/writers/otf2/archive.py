"""Writes an archive: the anchor file NAME.otf2, the definitions NAME.def, and the folder NAME with the events."""

import ctypes
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.readers.otf2.library import SUCCESS, call, failure, handle, require
from tracetune.traces.trace import Trace
from tracetune.writers.common.walk import Walk
from tracetune.writers.otf2.definitions import write_definitions
from tracetune.writers.otf2.event_writer import EventWriter
from tracetune.writers.otf2.events import LocationEvents
from tracetune.writers.otf2.ids import ArchiveIds

_WRITE_MODE = 0
_POSIX_SUBSTRATE = 1
_NO_COMPRESSION = 1
_EVENT_CHUNK_BYTES = 1 << 20
_DEFINITION_CHUNK_BYTES = 1 << 22
_ALWAYS_FLUSH = ctypes.CFUNCTYPE(ctypes.c_uint8)(lambda: 1)
_POINTER = ctypes.c_void_p
_ERROR_CALLBACK = ctypes.CFUNCTYPE(
    ctypes.c_int, _POINTER, _POINTER, ctypes.c_uint64, _POINTER, ctypes.c_int, _POINTER, _POINTER
)
# Without the second callback, libotf2 writes no flush records of its own.
_FLUSH_CALLBACKS = (ctypes.c_void_p * 2)(ctypes.cast(_ALWAYS_FLUSH, ctypes.c_void_p), None)


def prepare(target: Path) -> None:
    """Refuses to put the events in place of anything but an older archive's."""
    event_folder = target.with_suffix("")
    if event_folder.exists() and not (target.exists() and _holds_only_events(event_folder)):
        raise FileError(event_folder, "is in the way: an OTF2 archive keeps its events in a folder of that name")


def write(trace: Trace, target: Path, progress: Progress) -> None:
    with _raising_reported_errors():
        _write_archive(trace, target, progress)


@contextmanager
def _raising_reported_errors() -> Iterator[None]:
    """When libotf2 cannot write a buffer, it tells its error callback, and may still return success."""
    statuses = []

    def keep(_data: int, _file: int, _line: int, _function: int, status: int, _text: int, _values: int) -> int:
        if status > SUCCESS:  # warnings are negative
            statuses.append(status)
        return status

    callback = _ERROR_CALLBACK(keep)
    earlier_callback = handle("Error_RegisterCallback", callback, 0)
    try:
        yield
    finally:
        handle("Error_RegisterCallback", earlier_callback, 0)
        if statuses:  # the first names the cause, and the later ones only its effects
            raise failure(statuses[0])


def _write_archive(trace: Trace, target: Path, progress: Progress) -> None:
    ids = ArchiveIds(trace)
    archive = handle(
        "Archive_Open",
        bytes(target.parent),
        bytes(Path(target.stem)),
        _WRITE_MODE,
        _EVENT_CHUNK_BYTES,
        _DEFINITION_CHUNK_BYTES,
        _POSIX_SUBSTRATE,
        _NO_COMPRESSION,
    )
    try:
        _configure(archive, trace)
        event_counts = _write_locations(archive, trace, ids, progress)
        write_definitions(handle("Archive_GetGlobalDefWriter", archive), trace, ids, event_counts)
    except BaseException:
        call("Archive_Close", archive)  # unchecked, so that it cannot hide the first error
        raise
    require("Archive_Close", archive)


def _holds_only_events(folder: Path) -> bool:
    return folder.is_dir() and all(file.suffix in (".evt", ".def") for file in folder.iterdir())


def _configure(archive: int, trace: Trace) -> None:
    require("Archive_SetFlushCallbacks", archive, _FLUSH_CALLBACKS, 0)
    require("Archive_SetSerialCollectiveCallbacks", archive)
    require("Archive_SetCreator", archive, b"tracetune")
    all_messages_match = (trace.sends.receive >= 0).all() and (trace.receives.send >= 0).all()
    require("Archive_SetBoolProperty", archive, b"OTF2::MPI_COMMUNICATION_COMPLETE", int(all_messages_match), 0)
    require("Archive_SetBoolProperty", archive, b"OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", 1, 0)


def _write_locations(archive: int, trace: Trace, ids: ArchiveIds, progress: Progress) -> dict[int, int]:
    """Returns the number of events of each location."""
    require("Archive_OpenEvtFiles", archive)
    require("Archive_OpenDefFiles", archive)
    walk = Walk(trace, with_inherited=True)
    event_counts = {}
    for location in ids.locations.tolist():
        progress("Writing", trace.row_offsets[location] / len(trace.rows))
        writer = handle("Archive_GetEvtWriter", archive, location)
        with closing(EventWriter(writer)) as events:
            LocationEvents(trace, ids, walk, location).write(events)
        event_counts[location] = events.count
        require("Archive_CloseEvtWriter", archive, writer)
        # Each location gets a file of local definitions, although it has none.
        require("Archive_CloseDefWriter", archive, handle("Archive_GetDefWriter", archive, location))
    require("Archive_CloseEvtFiles", archive)
    require("Archive_CloseDefFiles", archive)
    return event_counts
