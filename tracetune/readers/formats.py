"""The table of the formats that tracetune reads, and the recognition of a path's format.

To add a format, write a module or a package with two functions, and add a row to FORMATS:

    locate(path) -> Source | None
        Says whether the path holds a trace of this format. It goes by the content, and not by the file's name.
    read(source, scratch, progress) -> (Definitions, list[BuiltGroup])
        Reads the trace. It runs in the converting process, and may keep files in the folder `scratch`.

Either may raise Unreadable. A row names these as text, so that a help text can list the formats without importing
any reader. The larger formats keep `locate` in a small module of its own, so that recognising them needs no numpy.
"""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tracetune.readers.common.ranks import are_named_by_rank, natural_key
from tracetune.readers.common.source import SeveralTraces, Source, Unreadable, entries_of, head_of


@dataclass(frozen=True)
class Format:
    name: str
    endings: tuple[str, ...]  # for the filter of a file dialog; recognition does not use them
    locator: str  # the `locate` function, as "module:function"
    module: str  # the module with the `read` function
    is_listed: bool = True  # whether messages and help texts name it
    is_tried_last: bool = False  # for a locator that is so lenient that it could claim another format's file
    may_be_store: bool = False  # whether such a file may be one of tracetune's own stores
    is_profile: bool = False  # in a folder, it gives way to a trace, which Score-P puts beside its profile
    has_file_per_rank: bool = False  # whether the reader takes files that are named by rank as one run

    def locate(self, path: Path) -> Source | None:
        """Returns the trace at this path, or None if the path holds no trace of this format."""
        module, _, function = self.locator.partition(":")
        source: Source | None = getattr(importlib.import_module(module), function)(path)
        return source


_SEARCHED_LEVELS = 3  # of folders within a folder

FORMATS = (
    Format(
        name="tracetune recording",
        endings=(),
        locator="tracetune.readers.recording.files:locate_recording",
        module="tracetune.readers.recording.reader",
        is_listed=False,  # `record` converts its raw files itself, so users seldom meet them
    ),
    Format(
        name="OTF2",
        endings=(".otf2",),
        locator="tracetune.readers.otf2.archive:locate_archive",
        module="tracetune.readers.otf2.reader",
    ),
    Format(
        name="HDF5",
        endings=(".h5", ".hdf5"),
        locator="tracetune.readers.hdf5.files:locate_hdf5",
        module="tracetune.readers.hdf5.reader",
        may_be_store=True,
        has_file_per_rank=True,
    ),
    Format(
        name="Paraver",
        endings=(".prv", ".gz"),
        locator="tracetune.readers.paraver.files:locate_paraver",
        module="tracetune.readers.paraver.reader",
    ),
    Format(
        name="Chrome JSON",
        endings=(".json", ".gz"),
        locator="tracetune.readers.chrome.files:locate_chrome",
        module="tracetune.readers.chrome.reader",
        is_tried_last=True,
    ),
    Format(
        name="Perfetto",
        endings=(".pftrace", ".perfetto-trace"),
        locator="tracetune.readers.perfetto.files:locate_perfetto",
        module="tracetune.readers.perfetto.reader",
    ),
    Format(
        name="Nsight's SQLite",
        endings=(".sqlite",),
        locator="tracetune.readers.nsight.files:locate_nsight",
        module="tracetune.readers.nsight.reader",
    ),
    Format(
        name="perf",
        endings=(".data", ".perf", ".txt"),
        locator="tracetune.readers.perf.files:locate_perf",
        module="tracetune.readers.perf.reader",
    ),
    Format(
        name="Cube",
        endings=(".cubex",),
        locator="tracetune.readers.cube.files:locate_cube",
        module="tracetune.readers.cube.reader",
        is_profile=True,
    ),
    Format(
        name="folded stacks",
        endings=(".folded",),
        locator="tracetune.readers.folded.files:locate_folded",
        module="tracetune.readers.folded.reader",
        is_tried_last=True,
        is_profile=True,
    ),
    Format(
        name="Parquet",
        endings=(".parquet",),
        locator="tracetune.readers.frames.files:locate_parquet",
        module="tracetune.readers.frames.reader",
        has_file_per_rank=True,
    ),
    Format(
        name="CSV",
        endings=(".csv", ".tsv"),
        locator="tracetune.readers.frames.files:locate_csv",
        module="tracetune.readers.frames.reader",
        is_tried_last=True,
        has_file_per_rank=True,
    ),
    Format(
        name="bundle",
        endings=(".zip", ".tar", ".tgz", ".xz", ".bz2", ".zst"),
        locator="tracetune.readers.common.bundle_files:locate_bundle",
        module="tracetune.readers.bundles",
        is_listed=False,
        is_tried_last=True,
    ),
)


def format_names() -> str:
    """Returns the formats as a phrase for a help text, such as "OTF2, Paraver or HDF5"."""
    return _as_phrase(FORMATS, conjunction="or")


def can_name_by_arguments(format_in_header: str) -> bool:
    """Whether the reader takes the choice `name_by`, as those do that get a call together with its arguments."""
    return format_in_header in ("Chrome JSON", "Perfetto", "Nsight Systems")


def file_patterns() -> str:
    """Returns the patterns for the filter of a file dialog, such as "*.otf2 *.prv *.h5"."""
    endings: list[str] = []
    for trace_format in FORMATS:
        # An ending that several formats share, such as .gz, is listed with the last of them.
        endings = [ending for ending in endings if ending not in trace_format.endings]
        endings += trace_format.endings
    return " ".join(f"*{ending}" for ending in endings)


def recognise(path: Path, levels: int = _SEARCHED_LEVELS) -> tuple[Format, Source]:
    """Returns the format and the files of the trace at this path, which may be a folder that holds one trace."""
    candidates = sorted(FORMATS, key=lambda trace_format: trace_format.is_tried_last)
    for trace_format in candidates:
        if source := trace_format.locate(path):
            return trace_format, source
    if path.is_dir():
        return _only_trace_in(path, levels)
    if path.is_file() and not head_of(path):
        raise Unreadable("the file is empty")
    raise Unreadable(f"not a trace: tracetune reads {_as_phrase(candidates, conjunction='and')}")


def runs_in(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder that holds several runs replaced by those."""
    runs = []
    for path in paths:
        try:
            if path.is_dir():
                recognise(path)
        except SeveralTraces as several:
            runs += [path / name for name in sorted(several.names, key=natural_key)]
            continue
        except (Unreadable, OSError):
            pass  # opening it will say so
        runs.append(path)
    return runs


def _only_trace_in(folder: Path, levels: int) -> tuple[Format, Source]:
    entries = entries_of(folder)
    in_files = _traces_among(filter(Path.is_file, entries), levels)
    sure = {path: trace for path, trace in in_files.items() if trace and not _is_doubtful(*trace)}
    traces: dict[Path, tuple[Format, Source] | None] = dict(sure)
    traces = {path: trace for path, trace in sure.items() if not trace[0].is_profile} or traces
    if ranks := _as_ranks(folder, sure or in_files):
        return ranks
    if not sure and levels:
        in_folders = _traces_among(filter(Path.is_dir, entries), levels - 1)
        traces = {path: trace for path, trace in in_folders.items() if not (trace and _is_doubtful(*trace))}
        in_files = in_files or in_folders
    traces = traces or in_files
    if not traces:
        raise Unreadable("this folder holds no trace")
    only, *others = traces.values()
    if others or only is None:
        raise SeveralTraces(folder, list(traces))
    return only


def _traces_among(paths: Iterable[Path], levels: int) -> dict[Path, tuple[Format, Source] | None]:
    """By their main file or their folder. Those in a folder that holds several are only named."""
    traces: dict[Path, tuple[Format, Source] | None] = {}
    for path in paths:
        try:
            trace_format, source = recognise(path, levels)
        except SeveralTraces as several:
            traces |= dict.fromkeys(path / name for name in several.names)
        except (Unreadable, OSError):
            continue
        else:  # several files may lead to one trace, as a .prv and its .pcf do
            traces[path if path.is_dir() else source.path] = (trace_format, source)
    return traces


def _is_doubtful(trace_format: Format, source: Source) -> bool:
    """Another program's HDF5 file is more often its data than its trace."""
    if trace_format.may_be_store:
        from tracetune.traces.store.reading import StoreKind, kind_of_store

        return kind_of_store(source.path) is StoreKind.FOREIGN
    return source.is_doubtful


def _as_ranks(folder: Path, traces: Mapping[Path, tuple[Format, Source] | None]) -> tuple[Format, Source] | None:
    first = next(iter(traces.values()), None)
    if not first or len(traces) < 2 or not are_named_by_rank([path.name for path in traces]):
        return None
    trace_format, source = first
    is_store = trace_format.may_be_store and not _is_doubtful(trace_format, source)
    if is_store or not trace_format.has_file_per_rank:
        return None
    return trace_format, replace(source, name=folder.name, files=tuple(traces)[1:])


def _as_phrase(formats: Iterable[Format], conjunction: str) -> str:
    *others, last = [trace_format.name for trace_format in formats if trace_format.is_listed]
    return f"{', '.join(others)} {conjunction} {last}"
