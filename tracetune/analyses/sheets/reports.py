"""The tables of the command line and the Python API."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.instances import worst_instances
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import EventSum, Visits
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.formulas.syntax import split_list
from tracetune.analyses.health import caveats
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model, pop_model
from tracetune.analyses.selection.selection import Calls, Scope, callpath_texts
from tracetune.basics.arrays import Array, distinct
from tracetune.basics.errors import UsageError, unknown_name
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_interval, show_moment
from tracetune.traces.codes import ROOT, LocationKind
from tracetune.traces.trace import Trace

GROUP_KEYS = ("region", "callpath", "location", "process")
_seconds = partial(show, unit=Unit.SECONDS)


def info(trace: Trace) -> Sheet:
    """One row."""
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
        "threads": int(np.count_nonzero(kinds == LocationKind.THREAD)),
        "accelerator_streams": int(np.count_nonzero(kinds == LocationKind.ACCELERATOR)),
        "regions": len(trace.names) - 1,
        "callpaths": len(trace.paths) - 1,
        "messages_sent": len(trace.sends),
        "bytes_sent": int(trace.sends.bytes.sum()),
        "collective_calls": len(trace.collectives),
        "repairs": trace.header.repairs,
        "metrics": [key for key, metric in metrics_of(trace).items() if metric.relevant and not metric.unavailable],
        "warnings": list(trace.header.warnings),
    }
    sheet = Sheet({key: [value] for key, value in facts.items()})
    sheet.shown_as = {key: "{:,}".format for key, value in facts.items() if isinstance(value, int)}
    sheet.shown_as |= {"duration_s": _seconds, "bytes_sent": partial(show, unit=Unit.BYTES)}
    return sheet


def run_names(traces: Sequence[Trace]) -> list[str]:
    """The runs' names, with as many of their folders as it takes to tell them apart."""
    names = [trace.name for trace in traces]
    folders = [[part for part in trace.source.absolute().parent.parts[1:] if part != trace.name] for trace in traces]
    while repeated := [i for i, name in enumerate(names) if names.count(name) > 1 and folders[i]]:
        for index in repeated:
            names[index] = f"{folders[index].pop()}/{names[index]}"
    return names


def metrics(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> Sheet:
    """A row for each run."""
    return efficiency_sheet(pop_model(runs, scaling))


def efficiency_sheet(model: Model) -> Sheet:
    traces, results = model.traces, model.results
    windows = [
        [trace.seconds(each.window.start), trace.seconds(each.window.end)]
        for trace, each in zip(traces, results, strict=True)
    ]
    sheet = Sheet()
    sheet.add("trace", [str(trace.source) for trace in traces])
    sheet.add("processes", [each.processes for each in results])
    sheet.add("threads", [each.threads for each in results])
    sheet.add("window", [each.window.name for each in results])
    sheet.add("window_s", windows, lambda ends: show_interval(*ends))
    sheet.add(
        "runtime_s", [trace.seconds(each.window.length) for trace, each in zip(traces, results, strict=True)], _seconds
    )
    for key, factor in FACTORS.items():
        sheet.add(key, [each.values.get(key) for each in results], partial(show, unit=factor.unit))
    sheet.add("scaling", [model.scaling] * len(results))
    sheet.add("caveats", [_caveats(trace, each.values) for trace, each in zip(traces, results, strict=True)])
    sheet.add(
        "unavailable",
        [{key: each.unavailable[key] for key in (*FACTORS, "scaling") if key in each.unavailable} for each in results],
    )
    return sheet


def _caveats(trace: Trace, keys: Iterable[str]) -> dict[str, str]:
    return {key: "; ".join(found) for key in keys if (found := caveats(trace, key))}


def split_metrics(trace: Trace, given: Iterable[str]) -> list[str]:
    """Keys and formulas may be joined by commas; a counter with a comma in its name must come alone."""
    known = metrics_of(trace)
    return [key for text in given for key in ([text] if text in known else split_list(text)) if key]


def check_group_keys(by: Iterable[str]) -> None:
    for key in by:
        if key not in GROUP_KEYS:
            raise unknown_name("key to group by", key, GROUP_KEYS)


def profile(
    trace: Trace, scope: Scope, keys: Sequence[str], by: Sequence[str], inclusive: bool, outside: bool
) -> Sheet:
    """The largest of the first metric first, unless the rows are locations or a call tree."""
    check_group_keys(by)
    if not keys:
        raise UsageError("name at least one metric")
    chosen = [find_metric(trace, key) for key in keys]
    sums = Profile(trace, scope)
    code = (
        groups.by_path(trace)
        if "callpath" in by
        else groups.by_name(trace)
        if "region" in by
        else groups.everything(trace)
    )
    rows, code_of_row, place_of_row = _split(trace, code, by, sums.sums.locations)
    values = [sums.values(metric, rows, inclusive) for metric in chosen]

    kept = np.ones(rows.count, bool)
    if "callpath" in by or "region" in by:
        kept = sums.occurs(rows) | np.any([np.nan_to_num(each) != 0 for each in values], axis=0)
        kept &= outside or code_of_row != (ROOT if "callpath" in by else trace.name_of_path[ROOT])
    order = np.flatnonzero(kept)
    if list(by) == ["region"]:
        order = order[np.argsort(-np.nan_to_num(values[0][order], nan=-np.inf), kind="stable")]

    sheet = Sheet(unavailable={metric.column: metric.unavailable for metric in chosen if metric.unavailable})
    sheet.caveats = _caveats(trace, [metric.key for metric in chosen if not metric.unavailable])
    for key in dict.fromkeys(by):
        if key == "location":
            _add_locations(sheet, trace, place_of_row[order])
        elif key == "process":
            sheet.add(
                key, (trace.locations.process[place_of_row] if "location" in by else place_of_row)[order].tolist()
            )
        elif key == "callpath":
            _add_texts(sheet, key, callpath_texts(trace), code_of_row[order])
        else:
            _add_texts(
                sheet, key, trace.names, (trace.name_of_path[code_of_row] if "callpath" in by else code_of_row)[order]
            )
    for metric, column in zip(chosen, values, strict=True):
        sheet.add(metric.column, plain_values(metric, column[order]), metric.show)
    return sheet


def instances(trace: Trace, scope: Scope, key: str, callpath: str | None, top: int, inclusive: bool) -> Sheet:
    metric = find_metric(trace, key)
    if metric.balance:
        raise UsageError(f"'{key}' compares locations, so a single call has none")
    if top < 1:
        raise UsageError("the number of instances must be at least 1")
    if inclusive and callpath is None:
        raise UsageError("inclusive values need a call path")
    calls = None if callpath is None else Calls.parse(trace, callpath, inclusive)
    found = worst_instances(Profile(trace, scope), metric, calls, top)
    sheet = Sheet(unavailable={key: metric.unavailable} if metric.unavailable else {})
    sheet.caveats = _caveats(trace, [] if metric.unavailable else [key])
    rate, lengths = trace.header.ticks_per_second, found.end - found.start
    resolution = trace.seconds(max(lengths.min() / 100, 1)) if len(found) else 1.0
    moment = partial(show_moment, resolution=resolution, largest=trace.seconds(trace.duration))
    sheet.add("start_s", (found.start / rate).tolist(), moment)
    sheet.add("end_s", (found.end / rate).tolist(), moment)
    _add_locations(sheet, trace, found.location)
    sheet.add("callpath", ["/".join(trace.path_names(path)) for path in found.path.tolist()])
    sheet.add("value", plain_values(metric, found.value), metric.show)
    return sheet


def _split(trace: Trace, code: groups.Groups, by: Sequence[str], in_scope: Array) -> tuple[groups.Groups, Array, Array]:
    """The table's rows, with the group of code and the location or process of each."""
    if "location" not in by and "process" not in by:
        return code, np.arange(code.count), np.zeros(code.count, np.int64)
    place = np.arange(len(trace.locations)) if "location" in by else trace.locations.process
    slots = np.flatnonzero(in_scope[code.location])
    keys = code.group[slots].astype(np.int64) * len(place) + place[code.location[slots]]
    # A location without any event still has its row, unless the rows are also of code.
    pairs = distinct(keys if "region" in by or "callpath" in by else place[in_scope])
    rows = groups.Groups(
        len(pairs),
        code.slots[slots],
        np.searchsorted(pairs, keys),
        code.location[slots],
        code.outermost[slots],
        (place, pairs % len(place)),
    )
    return rows, pairs // len(place), pairs % len(place)


def _add_locations(sheet: Sheet, trace: Trace, locations: Array) -> None:
    sheet.add("process", trace.locations.process[locations].tolist())
    sheet.add("thread", trace.locations.thread[locations].tolist())


def _add_texts(sheet: Sheet, key: str, texts: list[str], index: Array) -> None:
    sheet.add(key, [texts[each] for each in index.tolist()])


def plain_values(metric: Metric, values: Array) -> list[Any]:
    """Counts of events stay integers."""
    if metric.adds_up and not metric.formula and isinstance(metric.amount.unfiltered, Visits | EventSum):
        return [round(value) if value == value else None for value in values.tolist()]
    return list(values.tolist())
