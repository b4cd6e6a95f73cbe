"""The tables of the command line and the Python API."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tracetune.analyses.aggregate.arguments import argument_names
from tracetune.analyses.aggregate.instances import worst_instances
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of, offered_keys
from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.contents.records import require_time_axis
from tracetune.analyses.devices.streams import devices_of
from tracetune.analyses.formulas.rewriting import split_list
from tracetune.analyses.health import caveats, health_of
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model, pop_model
from tracetune.analyses.selection.selection import Calls, Scope
from tracetune.analyses.sharing import meanwhile
from tracetune.analyses.sheets.by_argument import profile_by_argument
from tracetune.analyses.sheets.grouping import (
    ARGUMENT_PREFIX,
    LINE_KEY,
    Grouping,
    inlined_column,
    location_columns,
    plain_values,
)
from tracetune.basics.arrays import Array
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_interval, show_moment
from tracetune.traces.codes import ROOT, LocationKind
from tracetune.traces.trace import Trace

_show_seconds = partial(show, unit=Unit.SECONDS)


def info(trace: Trace) -> Sheet:
    """What the trace holds, as one row."""
    kinds = trace.locations.kind
    facts: dict[str, Any] = {
        "trace": str(trace.source),
        "format": trace.header.format,
        "producer": trace.header.producer or None,
        "markers": [f"{trace.seconds(moment):.3f} s: {text}" for moment, text in markers_of(trace)] or None,
        "about": [f"{label}: {text}" for label, text in trace.header.about.items()] or None,
        "duration_s": trace.seconds(trace.duration),
        "events": int(trace.locations.events.sum()),
        "locations": len(kinds),
        "processes": len(trace.processes),
        "threads": int(np.count_nonzero((kinds == LocationKind.THREAD) & ~trace.locations.service)),
        "service_threads": int(np.count_nonzero(trace.locations.service)),
        "accelerator_streams": int(np.count_nonzero(kinds == LocationKind.ACCELERATOR)),
        "devices": len(devices_of(trace)),
        "regions": len(trace.names) - 1,
        "callpaths": len(trace.paths) - 1,
        "messages_sent": len(trace.sends),
        "bytes_sent": int(trace.sends.bytes.sum()),
        "collective_calls": len(trace.collectives),
        "repairs": trace.header.repairs,
        "records_used": trace.header.records_used or None,
        "records_left": trace.header.records_left or None,
        "metrics": offered_keys(trace),
        "arguments": list(argument_names(trace)) or None,
        "warnings": list(trace.header.warnings),
    }
    sheet = Sheet({key: [value] for key, value in facts.items()})
    sheet.shown_as = {key: "{:,}".format for key, value in facts.items() if isinstance(value, int)}
    sheet.shown_as |= {"duration_s": _show_seconds, "bytes_sent": partial(show, unit=Unit.BYTES)}
    sheet.shown_as |= dict.fromkeys(("records_used", "records_left"), lambda counts: ", ".join(counted_kinds(counts)))
    return sheet


def counted_kinds(counts: dict[str, int]) -> list[str]:
    return [f"{kind}: {count:,}" for kind, count in counts.items()]


def run_names(traces: Sequence[Trace]) -> list[str]:
    """The runs' names, with as many of their folders as it takes to tell them apart."""
    names = [trace.name for trace in traces]
    folders = [[part for part in trace.source.absolute().parent.parts[1:] if part != trace.name] for trace in traces]
    while True:
        uses = Counter(names)
        ambiguous = [run for run, name in enumerate(names) if uses[name] > 1 and folders[run]]
        if not ambiguous:
            return names
        for run in ambiguous:
            names[run] = f"{folders[run].pop()}/{names[run]}"


def metrics(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> Sheet:
    """The efficiency factors, with a row for each run."""
    with meanwhile(health_of, [trace for trace, _ in runs]):
        return efficiency_sheet(pop_model(runs, scaling))


def efficiency_sheet(model: Model) -> Sheet:
    results = model.results
    runs = list(zip(model.traces, results, strict=True))
    windows = [[trace.seconds(result.window.start), trace.seconds(result.window.end)] for trace, result in runs]
    sheet = Sheet()
    sheet.add("trace", [str(trace.source) for trace in model.traces])
    sheet.add("processes", [result.processes for result in results])
    sheet.add("threads", [result.threads for result in results])
    sheet.add("window", [result.window.name for result in results])
    sheet.add("window_s", windows, lambda ends: show_interval(*ends))
    sheet.add("runtime_s", [trace.seconds(result.window.length) for trace, result in runs], _show_seconds)
    for key, factor in FACTORS.items():
        sheet.add(key, [result.values.get(key) for result in results], partial(show, unit=factor.unit))
    sheet.add("scaling", [model.scaling] * len(results))
    sheet.add("caveats", [_caveats(trace, result.values) for trace, result in runs])
    sheet.add("unavailable", [_in_column_order(result.unavailable) for result in results])
    return sheet


def _in_column_order(reasons: dict[str, str]) -> dict[str, str]:
    return {key: reasons[key] for key in (*FACTORS, "scaling") if key in reasons}


def split_metrics(trace: Trace, given: Iterable[str]) -> list[str]:
    """Keys and formulas may be joined by commas. A counter with a comma in its name must come alone."""
    keys = []
    for text in given:
        if text in metrics_of(trace):
            keys.append(text)
        else:
            keys += split_list(text)
    return [key for key in keys if key]


def profile(
    trace: Trace, scope: Scope, keys: Sequence[str], by: Sequence[str], inclusive: bool, outside: bool
) -> Sheet:
    """A column for each metric in `keys`, and a row for each group that the keys in `by` make."""
    grouping = Grouping(by)
    if not keys:
        raise UsageError("name at least one metric")
    columns = [find_metric(trace, key) for key in keys]
    summed = Profile(trace, scope)
    if any(key.startswith(ARGUMENT_PREFIX) for key in by):
        sheet = profile_by_argument(summed, columns, by)
    elif LINE_KEY not in by:
        sheet = _profile_by_group(summed, columns, grouping, inclusive, outside)
    elif inclusive:
        raise UsageError("a line has no inclusive value, since a sample keeps only the line that it interrupted")
    else:
        from tracetune.analyses.sheets import code_sheets  # here, since it would delay every command by 20 ms

        sheet = code_sheets.profile_by_line(summed, columns, by, outside)
    if "inlined" in sheet.columns:  # last, so that a script finds a metric in the same column of every trace's CSV
        sheet.columns["inlined"] = sheet.columns.pop("inlined")
    sheet.unavailable |= {metric.column: metric.unavailable for metric in columns if metric.unavailable}
    sheet.caveats |= _caveats(trace, [metric.key for metric in columns if not metric.unavailable])
    return sheet


def _profile_by_group(
    summed: Profile, columns: list[Metric], grouping: Grouping, inclusive: bool, outside: bool
) -> Sheet:
    rows = grouping.rows(summed)
    values = [summed.values(metric, rows.groups, inclusive) for metric in columns]

    shown = np.arange(rows.groups.count)
    if grouping.splits_code:
        has_value = np.any([np.nan_to_num(column) != 0 for column in values], axis=0)
        kept = summed.occurs(rows.groups) | has_value
        if not outside:
            kept &= rows.path != ROOT
        shown = shown[kept]
    if grouping.is_ranked:
        first_metric = np.nan_to_num(values[0][shown], nan=-np.inf)
        shown = shown[np.argsort(-first_metric, kind="stable")]

    sheet = Sheet(grouping.columns(summed.trace, rows, shown))
    for metric, column in zip(columns, values, strict=True):
        sheet.add(metric.column, plain_values(metric, column[shown]), metric.show)
    return sheet


def instances(trace: Trace, scope: Scope, key: str, callpath: str | None, top: int, inclusive: bool) -> Sheet:
    require_time_axis(trace, "single calls")
    metric = find_metric(trace, key)
    if metric.balance:
        raise UsageError(f"'{key}' compares locations, so a single call has none")
    if top < 1:
        raise UsageError("the number of instances must be at least 1")
    if inclusive and callpath is None:
        raise UsageError("inclusive values need a call path")
    calls = None if callpath is None else Calls.parse(trace, callpath, inclusive)
    worst = worst_instances(Profile(trace, scope), metric, calls, top)

    sheet = Sheet()
    if metric.unavailable:
        sheet.unavailable = {key: metric.unavailable}
    else:
        sheet.caveats = _caveats(trace, [key])
    show_time = _moment_format(trace, worst.end - worst.start)
    sheet.add("start_s", (worst.start / trace.header.ticks_per_second).tolist(), show_time)
    sheet.add("end_s", (worst.end / trace.header.ticks_per_second).tolist(), show_time)
    sheet.columns |= location_columns(trace, worst.location)
    sheet.add("callpath", ["/".join(trace.path_names(path)) for path in worst.path.tolist()])
    sheet.add("value", plain_values(metric, worst.value), metric.show)
    sheet.columns |= inlined_column(trace, worst.path)
    return sheet


def _moment_format(trace: Trace, lengths: Array) -> Callable[[Any], str]:
    """Shows moments with enough digits for a hundredth of the shortest of these lengths, which are in ticks."""
    resolution = trace.seconds(max(lengths.min() / 100, 1)) if len(lengths) else 1.0
    return partial(show_moment, resolution=resolution, largest=trace.seconds(trace.duration))


def _caveats(trace: Trace, keys: Iterable[str]) -> dict[str, str]:
    texts = {key: "; ".join(caveats(trace, key)) for key in keys}
    return {key: text for key, text in texts.items() if text}
