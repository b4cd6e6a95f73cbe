"""The tables of one view for many traces."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from tracetune.saved_views.binding import Binding, baseline_notes, bind
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace

R = TypeVar("R")


@dataclass
class Extraction:
    tables: dict[str, Sheet] = field(default_factory=dict)  # each begins with the column `trace`
    notes: list[str] = field(default_factory=list)
    failures: list[TracetuneError] = field(default_factory=list)


@dataclass
class _Part:
    """One trace's share. It does not keep the trace open, since there may be thousands."""

    name: str
    tables: dict[str, Sheet]
    notes: list[str]
    efficiency: Efficiency
    side: Side | None


def extract(
    paths: Sequence[Path],
    view: View,
    open_trace: Callable[[Path], Trace],
    progress: Progress = silent,
    scheduler: str = "",
) -> Extraction:
    result = Extraction()

    def for_each(step: str, chosen: Sequence[Path], work: Callable[[Binding], R]) -> list[tuple[Path, R]]:
        done, attempt = [], partial(_attempt, view, open_trace, work)
        with executor_on(scheduler) if scheduler else ThreadPoolExecutor(worker_count()) as executor:
            futures = [
                executor.submit(partial(in_folder, str(Path.cwd()), attempt) if scheduler else attempt, path)
                for path in chosen
            ]
            try:
                for index, future in enumerate(futures):
                    progress(step, index / len(chosen))
                    outcome = (
                        FileError(chosen[index], "its analysis killed the workers")
                        if future.exception()
                        else future.result()
                    )
                    if isinstance(outcome, TracetuneError):
                        result.failures.append(outcome)
                    else:
                        done.append((chosen[index], outcome))
            finally:
                for future in futures:
                    future.cancel()
        return done

    ranges: list[panes.Range] = []
    if "histogram" in view.panes and view.histogram.all_runs:
        found = for_each("Finding the common scale", paths, panes.burst_range)
        paths, ranges = [path for path, _ in found], [each for _, each in found]
    parts = for_each("Extracting", paths, partial(_part, ranges=ranges))
    pieces: dict[str, list[Sheet]] = defaultdict(list)
    _add_scaling([part for _, part in parts], view)
    for path, part in parts:
        result.notes += [f"{path}: {note}" for note in part.notes]
        for name, sheet in part.tables.items():
            pieces[name].append(sheet.led_by("trace", str(path)))
    result.notes += baseline_notes([part.name for _, part in parts], view)
    order = panes.baseline_first([part.name for _, part in parts], view.comparison.baseline)
    sides = [side for index in order if (side := parts[index][1].side)]
    for side in sides[1:]:
        pieces["comparison"].append(Comparison([sides[0], side]).sheet(outside=True).led_by("trace", side.source))
    result.tables = {name: Sheet.joined(sheets) for name, sheets in pieces.items()}
    return result


def _attempt(
    view: View, open_trace: Callable[[Path], Trace], work: Callable[[Binding], R], path: Path
) -> R | TracetuneError:
    try:
        trace = open_trace(path)
        return work(bind(view, aligned(trace) if view.align_clocks else trace))
    except TracetuneError as error:
        return error if isinstance(error, FileError) else FileError(path, str(error))
    except Exception as error:  # one bad trace must not cost the others their results
        return FileError(path, f"its analysis failed ({type(error).__name__}: {error})")


def _part(shown: Binding, ranges: Sequence[panes.Range]) -> _Part:
    trace, view, scope = shown.trace, shown.view, shown.selection.scope
    efficiency = replayed_efficiency(trace, scope)
    tables = {name: make(shown) for name, (pane, make) in panes.TABLES.items() if pane in view.panes}
    tables["findings"] = findings_sheet(run_findings(Study(trace, scope, efficiency)))
    if "histogram" in view.panes:
        tables["histogram"] = panes.burst_histogram(shown, ranges).sheet()
    if "scaling" in view.panes and view.scaling.whole_runs and scope.window is None:
        efficiency = replayed_efficiency(trace, replace(scope, window=whole(trace)))
    if {"efficiency", "scaling"} & set(view.panes):
        tables["efficiency"] = reports.efficiency_sheet(Model([trace], [efficiency], None))
    side = panes.comparison_side(shown, view.selection.metric) if "comparison" in view.panes else None
    return _Part(trace.name, tables, [*trace.header.warnings, *shown.notes], efficiency, side)


def _add_scaling(parts: list[_Part], view: View) -> None:
    model = scaled([], [part.efficiency for part in parts], view.scaling.kind)
    for part, result in zip(parts, model.results, strict=True):
        if sheet := part.tables.get("efficiency"):
            sheet.columns |= {key: [result.values.get(key)] for key in SCALING_KEYS}
            reasons = {key: result.unavailable[key] for key in (*FACTORS, "scaling") if key in result.unavailable}
            sheet.columns |= {"scaling": [model.scaling], "unavailable": [reasons]}
