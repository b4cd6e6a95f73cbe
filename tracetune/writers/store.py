"""tracetune's own HDF5 store. Every open trace already has one, so exporting it is copying it."""

from pathlib import Path

from tracetune.basics.progress import Progress
from tracetune.traces.store.copying import copy_store
from tracetune.traces.trace import Trace


def write(trace: Trace, target: Path, progress: Progress) -> None:
    copy_store(trace.store, target, compress=False, progress=progress)


def write_compressed(trace: Trace, target: Path, progress: Progress) -> None:
    copy_store(trace.store, target, compress=True, progress=progress)
