"""Writes a trace in the format that the target's name asks for.

Everything is written in a scratch folder beside the target and then renamed, so a failed export leaves no half file.
"""

import shutil
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress, silent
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
        _check_target(trace, target)
        if hasattr(writer, "prepare"):
            writer.prepare(target)
        with tempfile.TemporaryDirectory(prefix=".tracetune-", dir=target.parent) as scratch_name:
            scratch = Path(scratch_name)
            if derive:
                trace = derive(trace, _new_folder(scratch / "derived"), progress)
            if part:
                trace = _part_of(trace, part, scratch, progress)
            written = _new_folder(scratch / "written")
            write(trace, written / target.name, progress)
            _move_into_place(written, target, trash=scratch / "replaced")
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error


def _check_target(trace: "Trace", target: Path) -> None:
    if target.is_dir():
        raise FileError(target, "cannot be written: it is a folder")
    if target.exists() and _is_file_of(trace.source.resolve(), target.resolve()):
        raise FileError(target, "this is the trace that is being read; give another name")


def _is_file_of(source: Path, file: Path) -> bool:
    """Whether the file belongs to the trace that was opened as `source`, which may be a file or a folder."""
    from tracetune.readers.formats import recognise

    if file == source:
        return True
    if file.parent != source:
        return False
    _, trace_files = recognise(source)
    return file == trace_files.path or file in trace_files.files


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
