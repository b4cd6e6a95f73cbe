"""Writes a trace in the format that the target's name asks for.

Everything is written in a scratch folder beside the target and then renamed, so a failed export leaves no half file.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress, silent
from tracetune.overwriting import note_as_ours, require_replaceable
from tracetune.readers.opening import files_of
from tracetune.writers.formats import format_for

if TYPE_CHECKING:
    from tracetune.basics.arrays import Array
    from tracetune.traces.trace import Trace


def export(
    trace: "Trace",
    target: Path,
    progress: Progress = silent,
    compress: bool = False,
    part: "tuple[float, float, Array] | None" = None,
    derive: "Callable[[Trace, Path, Progress], Trace] | None" = None,
    force: bool = False,
) -> None:
    """Writes the trace, or a part of it, or a trace that is derived from it.

    `part` is a window's start and end in ticks, and a mask of locations. `derive` makes the trace that is written in
    place of this one, and keeps its files in the scratch folder that it is given.
    """
    export_format = format_for(target, compress)
    if not trace.header.has_time_axis and (derive or not export_format.takes_profiles):
        raise FileError(trace.source, "a profile has no time axis; it can be written as .cubex, .folded or .h5")
    writer = import_module(export_format.module)
    write = writer.write_compressed if compress else writer.write
    try:
        require_replaceable(export_format.files_of(target), files_of(trace), force)
        if hasattr(writer, "prepare"):
            writer.prepare(target)
        # An OTF2 archive usually gets a folder of its own, which is made only once all is written.
        makes_folder = export_format.makes_folder and not target.parent.exists()
        beside = target.parent.parent if makes_folder else target.parent
        with tempfile.TemporaryDirectory(prefix=".tracetune-", dir=beside) as scratch_name:
            scratch = Path(scratch_name)
            if derive:
                trace = derive(trace, _new_folder(scratch / "derived"), progress)
            if part:
                trace = _part_of(trace, part, scratch, progress)
            written = _new_folder(scratch / "written")
            write(trace, written / target.name, progress)
            _flush_to_disk(written)
            target.parent.mkdir(exist_ok=True)
            _move_into_place(written, target, trash=scratch / "replaced")
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error


def _flush_to_disk(folder: Path) -> None:
    """A network file system may say only now that it is full."""
    for file in filter(Path.is_file, folder.iterdir()):
        with file.open("rb") as written:
            os.fsync(written.fileno())


def _new_folder(folder: Path) -> Path:
    folder.mkdir()
    return folder


def _part_of(trace: "Trace", part: "tuple[float, float, Array]", scratch: Path, progress: Progress) -> "Trace":
    from tracetune.traces.building.merge import NoEvents
    from tracetune.writers.cut import cut

    start, end, locations = part
    try:
        return cut(trace, round(start), round(end), locations, scratch, progress)
    except NoEvents:
        raise FileError(trace.source, "has no events in that window on those locations") from None


def _move_into_place(written: Path, target: Path, trash: Path) -> None:
    """The file that the user named comes last, so that it never refers to files that are not there yet."""
    companions = [file for file in written.iterdir() if file.name != target.name]
    for file in [*companions, written / target.name]:
        destination = target.with_name(file.name)
        if file.is_dir() and destination.exists():
            shutil.move(destination, trash)  # a rename cannot replace a folder that holds files
        file.replace(destination)
        if destination.is_file():
            note_as_ours(destination)
