"""Extracts the tables of one view from many traces, in parallel."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tracetune.analyses.findings.search import run_findings
from tracetune.analyses.findings.study import Study
from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.pop.factors import FACTORS, SCALING_KEYS
from tracetune.analyses.pop.pop_model import Model, replayed_efficiency, scaled
from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.carrying import carried
from tracetune.analyses.selection.selection import whole
from tracetune.analyses.sheets import reports
from tracetune.analyses.sheets.comparison import Comparison, Side
from tracetune.analyses.sheets.diagnoses import findings_sheet
from tracetune.basics.cluster import executor_on, in_folder
from tracetune.basics.errors import FileError, TracetuneError
from tracetune.basics.progress import Progress, silent
from tracetune.basics.sheet import Sheet
from tracetune.basics.workers import worker_count
from tracetune.saved_views import panes
from tracetune.saved_views.binding import baseline_notes, bind
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.panes import HistogramOptions, ScalingOptions, ValueRange
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace

R = TypeVar("R")

_MOST_TRACES_AT_ONCE = 8  # each needs memory of its own, and is read on all cores


@dataclass
class Extraction:
    tables: dict[str, Sheet] = field(default_factory=dict)  # each begins with the column `trace`
    notes: list[str] = field(default_factory=list)
    failures: list[TracetuneError] = field(default_factory=list)


@dataclass
class _TraceResult:
    """What one trace contributes. It holds no reference to the trace, because a batch may have thousands of them."""

    name: str
    tables: dict[str, Sheet]
    notes: list[str]
    efficiency: Efficiency
    comparison_side: Side | None


def extract(
    paths: Sequence[Path],
    view: View,
    open_trace: Callable[[Path], Trace],
    progress: Progress = silent,
    scheduler: str = "",
) -> Extraction:
    """Return the view's tables, each with the rows of all traces. A trace that fails is recorded and left out.

    `scheduler` is the address of a dask scheduler. Without one, the traces are read on this machine's cores.
    """
    # In a comparison, a range of seconds belongs to the shown run, and the others are taken where they do the same.
    shown = paths[min(view.shown_run, len(paths)) - 1] if paths and "comparison" in view.panes else None
    pool = _TracePool(view, open_trace, progress, scheduler, shown)

    # Histograms on a common scale need the range of every trace before the first of them can be counted.
    ranges: list[ValueRange] = []
    if "histogram" in view.panes and view.options(HistogramOptions).all_runs:
        ranges_by_path = pool.map("Finding the common scale", panes.burst_range, paths)
        paths = [path for path, _ in ranges_by_path]
        ranges = [value_range for _, value_range in ranges_by_path]

    results_by_path = pool.map("Extracting", partial(_analyse, histogram_ranges=ranges), paths)
    results = [result for _, result in results_by_path]
    _add_scaling_factors(results, view)

    notes = []
    sheets_by_table: dict[str, list[Sheet]] = defaultdict(list)
    for path, result in results_by_path:
        notes += [f"{path}: {note}" for note in result.notes]
        for name, sheet in result.tables.items():
            sheets_by_table[name].append(sheet.led_by("trace", str(path)))
    notes += baseline_notes([result.name for result in results], view)
    if comparisons := _compare_with_baseline(results, view):
        sheets_by_table["comparison"] = comparisons

    tables = {name: Sheet.joined(sheets) for name, sheets in sheets_by_table.items()}
    return Extraction(tables, notes, pool.failures)


@dataclass
class _TracePool:
    """Opens traces in parallel, binds the view to each, and collects the errors of those that fail."""

    view: View
    open_trace: Callable[[Path], Trace]
    progress: Progress
    scheduler: str
    owner_of_range: Path | None
    failures: list[TracetuneError] = field(default_factory=list)

    def map(self, step: str, work: Callable[[BoundView], R], paths: Sequence[Path]) -> list[tuple[Path, R]]:
        """Return each path for which `work` succeeded, with its result. `step` labels the progress."""
        task = partial(_open_and_run, self.view, self.open_trace, self.owner_of_range, work)
        if self.scheduler:
            task = partial(in_folder, str(Path.cwd()), task)

        results = []
        at_once = min(worker_count(), _MOST_TRACES_AT_ONCE)
        with executor_on(self.scheduler) if self.scheduler else ThreadPoolExecutor(at_once) as executor:
            futures = [executor.submit(task, path) for path in paths]
            try:
                for index, (path, future) in enumerate(zip(paths, futures, strict=True)):
                    self.progress(step, index / len(paths))
                    # A task returns its errors, so an exception here means that the worker itself died.
                    if future.exception():
                        self.failures.append(FileError(path, "its analysis killed the workers"))
                        continue
                    outcome = future.result()
                    if isinstance(outcome, TracetuneError):
                        self.failures.append(outcome)
                    else:
                        results.append((path, outcome))
            finally:
                for future in futures:
                    future.cancel()
        return results


def _open_and_run(
    view: View,
    open_trace: Callable[[Path], Trace],
    owner_of_range: Path | None,
    work: Callable[[BoundView], R],
    path: Path,
) -> R | TracetuneError:
    """Return the result of `work` for one trace, or the error: one bad trace must not cost the others their results."""
    try:
        bound = _bound(view, open_trace(path))
        if owner_of_range and owner_of_range != path and view.selection.window:
            with suppress(FileError):  # the owner's own task reports it
                bound = _with_range_of(_bound(view, open_trace(owner_of_range)), bound)
        return work(bound)
    except FileError as error:
        return error
    except TracetuneError as error:
        return FileError(path, str(error))
    except Exception as error:
        return FileError(path, f"its analysis failed ({type(error).__name__}: {error})")


def _bound(view: View, trace: Trace) -> BoundView:
    return bind(view, aligned(trace) if view.align_clocks else trace)


def _with_range_of(owner: BoundView, bound: BoundView) -> BoundView:
    window = owner.selection.scope.window
    if window is None or window.name != "range":
        return bound
    there, note = carried(window, owner.trace, bound.trace)
    bound = bind(replace(bound.view, selection=replace(bound.view.selection, window="")), bound.trace)
    selection = replace(bound.selection, scope=replace(bound.selection.scope, window=there))
    return replace(bound, selection=selection, notes=(*bound.notes, f"it {note}") if note else bound.notes)


def _analyse(bound: BoundView, histogram_ranges: Sequence[ValueRange]) -> _TraceResult:
    trace = bound.trace
    view = bound.view
    scope = bound.selection.scope
    efficiency = replayed_efficiency(trace, scope)

    tables = {table.name: table.make(bound) for table in panes.tables_of(view, trace)}
    tables["findings"] = findings_sheet(run_findings(Study(trace, scope, efficiency)))
    if "histogram" in view.panes and trace.header.has_time_axis:
        tables["histogram"] = panes.burst_histogram(bound, histogram_ranges).sheet()
    if "scaling" in view.panes and view.options(ScalingOptions).whole_runs and scope.window is None:
        efficiency = replayed_efficiency(trace, replace(scope, window=whole(trace)))
    if "efficiency" in view.panes or "scaling" in view.panes:
        tables["efficiency"] = reports.efficiency_sheet(Model([trace], [efficiency], None))

    side = panes.comparison_side(bound, view.selection.metric) if "comparison" in view.panes else None
    notes = [*trace.header.warnings, *bound.notes]
    return _TraceResult(trace.name, tables, notes, efficiency, side)


def _add_scaling_factors(results: list[_TraceResult], view: View) -> None:
    """Complete each trace's `efficiency` table with the factors that depend on the other traces, such as speed-up."""
    model = scaled([], [result.efficiency for result in results], view.options(ScalingOptions).kind)
    for result, factors in zip(results, model.results, strict=True):
        sheet = result.tables.get("efficiency")
        if not sheet:
            continue
        for key in SCALING_KEYS:
            sheet.columns[key] = [factors.values.get(key)]
        reasons = {key: factors.unavailable[key] for key in (*FACTORS, "scaling") if key in factors.unavailable}
        sheet.columns["scaling"] = [model.scaling]
        sheet.columns["unavailable"] = [reasons]


def _compare_with_baseline(results: list[_TraceResult], view: View) -> list[Sheet]:
    """Return a sheet for each trace other than the baseline, or none if the view has no comparison."""
    sides = []
    for index in panes.baseline_first([result.name for result in results], view):
        if side := results[index].comparison_side:
            sides.append(side)

    sheets = []
    for side in sides[1:]:
        comparison = Comparison([sides[0], side])
        sheets.append(comparison.sheet(outside=True).led_by("trace", side.source))
    return sheets
