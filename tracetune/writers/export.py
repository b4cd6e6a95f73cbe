"""Writes a trace in the format that the target's name asks for. Files take their places only once all are whole."""

import gzip
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.progress import Progress, silent
from tracetune.readers.common.source import stem_of

if TYPE_CHECKING:
    from tracetune.basics.arrays import Array
    from tracetune.traces.trace import Trace

Writer = Callable[["Trace", Path, bool, Progress], None]


def _write_store(trace: "Trace", target: Path, compress: bool, progress: Progress) -> None:
    from tracetune.traces.store.files import copy_store

    copy_store(trace.store, target, compress, progress)


def _write_otf2(trace: "Trace", target: Path, _: bool, progress: Progress) -> None:
    from tracetune.writers.otf2.archive import write_archive

    write_archive(trace, target.parent, target.stem, progress)


def _write_paraver(trace: "Trace", target: Path, _: bool, progress: Progress) -> None:
    from tracetune.writers.paraver import ParaverWriter

    writer = ParaverWriter(trace)
    _write_text(target, writer.records(lambda fraction: progress("Writing", fraction)))
    _write_text(target.with_name(f"{stem_of(target)}.pcf"), [writer.labels()])
    _write_text(target.with_name(f"{stem_of(target)}.row"), [writer.rows()])


def _write_chrome(trace: "Trace", target: Path, _: bool, progress: Progress) -> None:
    from tracetune.writers.chrome import chrome_lines

    _write_text(target, chrome_lines(trace, lambda fraction: progress("Writing", fraction)))


def _write_text(target: Path, lines: Iterable[str]) -> None:
    with (
        gzip.open(target, "wt", 6, "utf-8")
        if target.suffix.lower() == ".gz"
        else target.open("w", encoding="utf-8") as file
    ):
        file.writelines(lines)


WRITERS: dict[str, Writer] = {
    **dict.fromkeys((".h5", ".hdf5"), _write_store),
    ".otf2": _write_otf2,
    **dict.fromkeys((".prv", ".prv.gz"), _write_paraver),
    **dict.fromkeys((".json", ".json.gz"), _write_chrome),
}


def writer_for(target: Path, compress: bool = False) -> Writer:
    """This also keeps most slips of the arguments from overwriting a trace."""
    writer = next((each for ending, each in WRITERS.items() if target.name.lower().endswith(ending)), None)
    if writer is None:
        raise UsageError(f"{target}: the name must end in one of {', '.join(WRITERS)}")
    if compress and writer is not _write_store:
        raise UsageError("--compress is for .h5; for Paraver and JSON, end the name in .gz")
    return writer


def export(
    trace: "Trace",
    target: Path,
    progress: Progress = silent,
    compress: bool = False,
    part: "tuple[float, float, Array] | None" = None,
    derive: "Callable[[Trace, Path, Progress], Trace] | None" = None,
) -> None:
    """`part` is a window's start and end in ticks, and a mask of locations.

    `derive` makes the trace that is written instead, in the scratch folder that it is given.
    """
    writer = writer_for(target, compress)
    try:
        _check_target(trace, target, writer)
        with tempfile.TemporaryDirectory(prefix=".tracetune-", dir=target.parent) as folder:
            written = Path(folder, "written")
            written.mkdir()
            if derive:
                Path(folder, "derived").mkdir()
                trace = derive(trace, Path(folder, "derived"), progress)
            writer(
                _part_of(trace, part, Path(folder), progress) if part else trace,
                written / target.name,
                compress,
                progress,
            )
            # The file that the user named comes last, so that it never points at members that are not there yet.
            for file in sorted(written.iterdir(), key=lambda each: each.name == target.name):
                if file.is_dir() and target.with_name(file.name).exists():
                    shutil.move(target.with_name(file.name), Path(folder, "replaced"))
                file.replace(target.with_name(file.name))
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error


def _part_of(trace: "Trace", part: "tuple[float, float, Array]", scratch: Path, progress: Progress) -> "Trace":
    from tracetune.traces.building.merge import NoEvents
    from tracetune.writers.cut import cut

    try:
        return cut(trace, round(part[0]), round(part[1]), part[2], scratch, progress)
    except NoEvents:
        raise FileError(trace.source, "has no events in that window on those locations") from None


def _check_target(trace: "Trace", target: Path, writer: Writer) -> None:
    if target.is_dir():
        raise FileError(target, "cannot be written: it is a folder")
    source = trace.source.resolve()
    if target.exists() and source in (target.resolve(), target.resolve().parent):
        from tracetune.readers.formats import recognise

        if (
            source.is_file()
            or target.resolve() in (found := recognise(source)[1]).files
            or target.resolve() == found.path
        ):
            raise FileError(target, "this is the trace that is being read; give another name")
    if writer is _write_otf2:
        events = target.with_suffix("")
        is_old_archive = (
            target.exists() and events.is_dir() and all(file.suffix in (".evt", ".def") for file in events.iterdir())
        )
        if events.exists() and not is_old_archive:
            raise FileError(events, "is in the way: an OTF2 archive keeps its events in a folder of that name")
        target.parent.mkdir(exist_ok=True)  # an archive usually gets a folder of its own
