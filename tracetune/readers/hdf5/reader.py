"""Reads the event tables of another program's HDF5 file, or of such a file for each rank."""

from contextlib import ExitStack
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers Blosc, Zstandard and other filters)

from tracetune.basics.progress import Progress
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.hdf5.survey import survey
from tracetune.readers.tables.events import read_tables
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    try:
        with ExitStack() as files:
            contents = {
                path.name: survey(files.enter_context(h5py.File(path, "r", locking=False)))
                for path in (source.path, *source.files)
            }
            events = read_tables("HDF5", contents, source.columns, progress)
    except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
        raise Unreadable(f"the HDF5 file is damaged or incomplete: {error}") from error
    return events.build(scratch, progress)
