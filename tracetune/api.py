"""The Python API: the command line's tables as DataFrames.

An absent value is NaN, and the frame's `attrs["unavailable"]` says why.
"""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.findings import search
from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.scopes import LocationChoice, part_of, scope_of, scopes_to_compare
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets import code_sheets, device_sheets, diagnoses, file_sheet, reports
from tracetune.analyses.sheets.comparison import Comparison, side_of
from tracetune.analyses.waits.as_trace import waits_as_trace
from tracetune.analyses.waits.on_cluster import find_waits_on
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.progress import Progress, silent
from tracetune.basics.sheet import Sheet
from tracetune.readers import opening
from tracetune.readers.formats import runs_in
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording
from tracetune.saved_views import batch
from tracetune.saved_views.files import ViewLike, load_view
from tracetune.traces.trace import Trace
from tracetune.writers.export import export

TraceLike = Trace | pd.DataFrame | str | PathLike[str]
WindowChoice = str | tuple[float, float]


def open_trace(
    path: TraceLike,
    progress: Progress = silent,
    *,
    columns: str | Mapping[str, str] | None = None,
    align_clocks: bool = False,
    scheduler: str = "",
) -> Trace:
    """Open a trace of any format, or a DataFrame of events. Every function here takes these too, as its trace.

    `columns` maps roles to the columns of a table whose layout is not recognised.
    `align_clocks` shifts the processes' times so that no message arrives before it is sent.
    `scheduler` is the address of a dask cluster that shares the reading and the search for waits.
    """
    if isinstance(path, Trace):
        trace = path
    elif isinstance(path, pd.DataFrame):
        trace = _open_frame(path, progress, columns)
    else:
        trace = opening.open_trace(path, progress, columns=columns, scheduler=scheduler)
    if align_clocks:
        trace = aligned(trace, progress)
    find_waits_on(scheduler, trace)
    return trace


def info(trace: TraceLike) -> pd.DataFrame:
    """What the trace holds, as one row; `warnings` says what was repaired or is missing."""
    return _frame(reports.info(open_trace(trace)))


def metrics(
    *traces: TraceLike | Sequence[TraceLike],
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    scaling: str = "auto",
) -> pd.DataFrame:
    """The efficiency factors, a row for each run; by default over the `mpi` window where a run has one.

    `scaling` is `strong`, `weak`, or `auto` to tell from the growth of the work.
    """
    return _frame(reports.metrics(_runs(traces, window, locations), scaling))


def findings(
    *traces: TraceLike | Sequence[TraceLike],
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    scaling: str = "auto",
) -> pd.DataFrame:
    """What to fix, best first. Of runs in several sizes, the largest is examined, and how it scaled."""
    return _frame(diagnoses.findings_sheet(search.findings(_runs(traces, window, locations), scaling)))


def causes(
    trace: TraceLike,
    metric: str | None = None,
    callpath: str | None = None,
    *,
    instance: int = 1,
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
) -> pd.DataFrame:
    """From the worst wait, or the `instance`-th worst, hop by hop to the work that caused it."""
    trace = open_trace(trace)
    return _frame(diagnoses.causes(trace, scope_of(trace, window, locations), metric, callpath, instance))


def health(trace: TraceLike) -> pd.DataFrame:
    """A row for each check, with the metrics and factors that its result weakens."""
    return _frame(diagnoses.health(open_trace(trace)))


def profile(
    trace: TraceLike,
    metric: str | Sequence[str] = "time",
    by: str | Sequence[str] = "region",
    *,
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    inclusive: bool = False,
    outside: bool = False,
) -> pd.DataFrame:
    """Metrics by `region`, `callpath`, `line`, `location`, `process` or `arg:NAME`, or by several of these.

    `inclusive` adds to each region what it calls; `outside` adds a row for the time outside any region.
    """
    trace = open_trace(trace)
    scope = scope_of(trace, window, locations)
    if isinstance(metric, str):
        metric = [metric]
    if isinstance(by, str):
        by = by.split(",")
    return _frame(reports.profile(trace, scope, reports.split_metrics(trace, metric), by, inclusive, outside))


def loops(
    trace: TraceLike, *, window: WindowChoice | None = None, locations: LocationChoice | None = None
) -> pd.DataFrame:
    """The loops in which samples fell, by the time in their own instructions, hottest first."""
    trace = open_trace(trace)
    return _frame(code_sheets.loops(trace, scope_of(trace, window, locations)))


def devices(
    trace: TraceLike,
    by: str = "device",
    *,
    step: str | None = None,
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
) -> pd.DataFrame:
    """What the accelerators do, by `device`, `step` or `kernel`. `step` names the call path of a training step."""
    trace = open_trace(trace)
    return _frame(device_sheets.devices(trace, scope_of(trace, window, locations), by, step))


def files(
    trace: TraceLike, *, window: WindowChoice | None = None, locations: LocationChoice | None = None
) -> pd.DataFrame:
    """The bytes, bandwidth and sizes of reads and writes, by file."""
    trace = open_trace(trace)
    return _frame(file_sheet.files(trace, scope_of(trace, window, locations)))


def instances(
    trace: TraceLike,
    metric: str = "time",
    callpath: str | None = None,
    *,
    top: int = 10,
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    inclusive: bool = False,
) -> pd.DataFrame:
    """The single calls with the worst values. `callpath` is a whole path, or its end, such as a region."""
    trace = open_trace(trace)
    return _frame(reports.instances(trace, scope_of(trace, window, locations), metric, callpath, top, inclusive))


def compare(
    baseline: TraceLike,
    *others: TraceLike,
    metric: str = "time",
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    inclusive: bool = False,
    outside: bool = False,
    per_thread: bool = False,
    same_seconds: bool = False,
) -> pd.DataFrame:
    """Each call path's value in the baseline (`a`) and in another run (`b`), the largest change first.

    A window in seconds is the baseline's. Another run is taken where it makes the same calls, unless `same_seconds`
    is set; `attrs["notes"]` says where.
    """
    runs = _runs([baseline, *others], window if same_seconds else None, locations)
    if len(runs) < 2:
        raise UsageError("name a run to compare with the baseline")
    notes: list[str] = []
    if not same_seconds:
        traces = [trace for trace, _ in runs]
        scopes, notes = scopes_to_compare(traces, window, locations)
        runs = list(zip(traces, scopes, strict=True))
    sides = [side_of(trace, scope, find_metric(trace, metric), per_thread) for trace, scope in runs]
    frame = _frame(Comparison(sides).sheet(inclusive, outside))
    frame.attrs["notes"] = notes
    return frame


def extract(
    *traces: str | PathLike[str] | Sequence[str | PathLike[str]], view: ViewLike, scheduler: str = ""
) -> dict[str, pd.DataFrame]:
    """A view's tables for these traces, or for its own, by name.

    A trace that cannot be read is left out and named in each table's `attrs["failures"]`, unless all fail.
    """
    loaded = load_view(view)
    paths: list[str | PathLike[str]] = []
    for given in traces:
        if isinstance(given, str | PathLike):
            paths.append(given)
        else:
            paths.extend(given)
    runs = runs_in(Path(path) for path in paths or loaded.runs)
    result = batch.extract(runs, loaded, partial(opening.open_trace, columns=loaded.columns), scheduler=scheduler)
    if not result.tables:
        if result.failures:
            raise result.failures[0]
        raise UsageError("name at least one trace")
    frames = {name: _frame(sheet) for name, sheet in result.tables.items()}
    for frame in frames.values():
        frame.attrs["notes"] = result.notes
        frame.attrs["failures"] = [str(failure) for failure in result.failures]
    return frames


def record(
    command: Sequence[str | PathLike[str]],
    target: str | PathLike[str] = "trace.h5",
    *,
    folder: str | PathLike[str] | None = None,
    environment: Mapping[str, str] | None = None,
    rate: int = Options.rate,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    throttle: bool = True,
    counters: Sequence[str] = Options.counters,
    buffer_mb: float = Options.buffer_mb,
    trace: Sequence[str] = (),
    delay_s: float = 0.0,
    duration_s: float | None = None,
    paused: bool = False,
    max_size_mb: float = Options.max_size_mb,
    force: bool = False,
) -> int:
    """Run a command in `folder`, write its trace, and return its exit status, which is negative for a signal."""
    options = Options(
        rate,
        tuple(include),
        tuple(exclude),
        throttle,
        tuple(counters),
        buffer_mb,
        trace=(trace,) if isinstance(trace, str) else tuple(trace),
        delay_s=delay_s,
        duration_s=duration_s,
        paused=paused,
        max_size_mb=max_size_mb,
    )
    words = [str(word) for word in command]
    working_folder = Path(folder or "")
    recording = Recording(words, Path(target).expanduser(), options, environment, folder=working_folder, force=force)
    status = subprocess.run(recording.command, cwd=working_folder, env=recording.environment, check=False).returncode
    recording.finish()
    return status


def convert(
    trace: TraceLike,
    target: str | PathLike[str],
    *,
    window: WindowChoice | None = None,
    locations: LocationChoice | None = None,
    compress: bool = False,
    waits: bool = False,
    force: bool = False,
) -> None:
    """Write the trace, or a part of it, in the format that the target's ending names.

    With `waits`, write only its wait states, each as a region. `force` replaces an input, or another's file.
    """
    trace = open_trace(trace)
    part = part_of(trace, scope_of(trace, window, locations))
    export(trace, Path(target).expanduser(), silent, compress, part, waits_as_trace if waits else None, force)


def _open_frame(frame: pd.DataFrame, progress: Progress, columns: str | Mapping[str, str] | None) -> Trace:
    """The converting process gets the frame as a Parquet file, in which a column has one type."""
    frame = frame.rename(columns=str)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        values = frame[name].infer_objects()
        frame[name] = values.map(str, na_action="ignore") if values.dtype == object else values
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "DataFrame")
        frame.to_parquet(file)
        try:
            trace = opening.open_trace(file, progress, columns=columns)
        except FileError as error:
            error.path = file.name
            raise
    return replace(trace, source=Path(file.name))


def _runs(
    traces: Sequence[TraceLike | Sequence[TraceLike]], window: WindowChoice | None, locations: LocationChoice | None
) -> list[tuple[Trace, Scope]]:
    """Open the traces, which may come singly or in lists, each with its scope."""
    flat: list[Any] = []
    for given in traces:
        if isinstance(given, list | tuple):
            flat.extend(given)
        elif isinstance(given, str | PathLike):
            flat.extend(runs_in([Path(given).expanduser()]))
        else:
            flat.append(given)
    opened = [open_trace(trace) for trace in flat]
    return [(trace, scope_of(trace, window, locations)) for trace in opened]


def _frame(sheet: Sheet) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for key, values in sheet.columns.items():
        # pandas would keep a column of only None as objects, and not as NaN.
        has_absent_numbers = key in sheet.shown_as and None in values
        columns[key] = pd.Series(values, dtype=float if has_absent_numbers else None)
    frame = pd.DataFrame(columns)
    frame.attrs["unavailable"] = sheet.unavailable
    frame.attrs["caveats"] = sheet.caveats
    return frame
