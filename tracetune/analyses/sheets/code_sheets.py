"""The tables of loops and of source lines."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code import describing
from tracetune.analyses.code.annotation import Annotation
from tracetune.analyses.code.lines import SAMPLED_METRICS, LineParts, line_parts
from tracetune.analyses.code.loops import HotLoop, hot_loops
from tracetune.analyses.code.samples import all_samples, sampled_time
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets.grouping import CODE_KEYS, GROUP_KEYS, LINE_KEY, plain_values
from tracetune.basics.arrays import Array, sums
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import ROOT, AccessPattern
from tracetune.traces.trace import Trace

_FEW_SAMPLES = 100
_CODE_COLUMNS = ("kind", "file", "line", "function", "address", "instruction", "loop_depth", "time", "with_inlined")
_show_seconds = partial(show, unit=Unit.SECONDS)


def loops(trace: Trace, scope: Scope) -> Sheet:
    return loops_sheet(trace, loops_in(trace, scope))


def loops_in(trace: Trace, scope: Scope) -> list[HotLoop]:
    return hot_loops(sampled_time(Profile(trace, scope)))


def loops_sheet(trace: Trace, loops: Sequence[HotLoop]) -> Sheet:
    sheet = Sheet()

    def add(key: str, value_of: Callable[[HotLoop], Any], shown_as: Callable[[Any], str] | None = None) -> None:
        sheet.add(key, [value_of(loop) for loop in loops], shown_as)

    add("function", lambda loop: loop.function)
    add("file", lambda loop: loop.file or None)
    add("first_line", lambda loop: loop.first_line or None, str)
    add("last_line", lambda loop: loop.last_line or None, str)
    add("time", lambda loop: loop.time, _show_seconds)
    add("share", lambda loop: loop.share, partial(show, unit=Unit.FRACTION))
    add("vector_bits", lambda loop: loop.vector_bits)
    add("bound", lambda loop: loop.bound or None)
    add("cycles_predicted", lambda loop: loop.cycles_predicted, "{:.3g}".format)
    add("remarks", lambda loop: [describing.remark_text(remark) for remark in loop.remarks])
    add("time_with_nested", lambda loop: loop.time_with_nested, _show_seconds)
    add("time_in_calls", lambda loop: loop.time_in_calls, _show_seconds)
    add("samples", lambda loop: loop.samples)
    add("id", lambda loop: loop.id)
    add("parent", lambda loop: loop.parent, str)
    add("depth", lambda loop: loop.depth)
    add("innermost", lambda loop: loop.is_innermost)
    add("copies", lambda loop: len(loop.copies))
    add("inlined", lambda loop: bool(loop.inlined_at))
    add("inlined_at", lambda loop: [f"{frame.file}:{frame.line}" for frame in loop.inlined_at])
    add("compiled_in", lambda loop: loop.compiled_in.name)
    add("module", lambda loop: loop.compiled_in.module)
    add("address", lambda loop: loop.address, hex)
    add("instructions", lambda loop: len(loop.instructions))
    add("instruction_mix", lambda loop: describing.instruction_mix(loop.instructions))
    add("strides", _strides, str)
    add("accesses", _accesses, str)
    add("trip_count", lambda loop: loop.trip_count, "{:,.0f}".format)
    add("seconds_measured", lambda loop: loop.seconds_measured, _show_seconds)
    add("model", lambda loop: loop.model or None)
    add("compiler", lambda loop: loop.compiled_in.producer or None)
    add("unavailable", _reasons)

    sheet.unavailable = describing.missing_from(trace, loops)
    sample_count = sum(loop.samples for loop in loops)
    if 0 < sample_count < _FEW_SAMPLES:
        sheet.caveats["time"] = f"the loops have only {counted(sample_count, 'sample')}; `record --rate` takes more"
    return sheet


def _strides(loop: HotLoop) -> list[int]:
    """The distinct ones that are known, in bytes, the longest first."""
    strides = {access.stride for access in loop.accesses if access.pattern == AccessPattern.STRIDED and access.stride}
    return sorted(strides, key=abs, reverse=True)


def _accesses(loop: HotLoop) -> list[dict[str, Any]]:
    return [
        {
            "instruction": access.instruction.text,
            "pattern": access.pattern.name.lower(),
            "bytes": access.bytes,
            "stride": access.stride or None,
            "span": access.span or None,
        }
        for access in loop.accesses
    ]


def _reasons(loop: HotLoop) -> dict[str, str]:
    reasons = {
        "cycles_predicted": describing.no_prediction_because(loop),
        "remarks": loop.compiled_in.no_remarks_because,
    }
    if not loop.file:
        reasons["file"] = describing.no_lines_because(loop.compiled_in)
    for column in ("trip_count", "seconds_measured"):
        if getattr(loop, column) is None:
            reasons[column] = "the samples' registers do not show the loop's progress"
    if loop.time_in_calls is None:
        reasons["time_in_calls"] = "the samples cannot tell its calls from others of the same function"
    return {column: reason for column, reason in reasons.items() if reason}


def code_sheet(annotation: Annotation) -> Sheet:
    """The lines of the file that have time, and then the instructions of the function, each with its own time."""
    rows = [
        {"kind": "line", "file": annotation.file, "line": line, "time": time.own, "with_inlined": time.with_inlined}
        for line, time in annotation.line_times.items()
    ]
    for instruction, loops in zip(annotation.instructions, annotation.nesting, strict=True):
        assert annotation.function
        row = {
            "kind": "instruction",
            "function": annotation.function.name,
            "address": instruction.address,
            "instruction": instruction.text,
            "loop_depth": len(loops),
            "time": instruction.time,
        }
        if instruction.frames:
            row |= {"file": instruction.frames[-1].file, "line": instruction.frames[-1].line}
        rows.append(row)
    sheet = Sheet({key: [row.get(key) for row in rows] for key in _CODE_COLUMNS})
    sheet.shown_as = {"line": str, "address": hex, "loop_depth": str}
    sheet.shown_as |= {"time": _show_seconds, "with_inlined": _show_seconds}
    return sheet


def profile_by_line(profile: Profile, metrics: list[Metric], by: Sequence[str], outside: bool) -> Sheet:
    """A row for each line of each region, divided further by the other keys in `by`. The largest comes first."""
    trace = profile.trace
    for metric in metrics:
        if not metric.unavailable and (not metric.adds_up or not metric.follows_expansion or metric.formula):
            raise UsageError(f"'{metric.key}' cannot be divided among lines; exclusive sums such as time can")
    parts = line_parts(profile, metrics)
    # The region keeps apart the functions that have no lines, such as those of libraries.
    keys = list(dict.fromkeys(["region", *(key for key in by if key != LINE_KEY)]))

    has_value = np.any([np.nan_to_num(values) != 0 for values in parts.values], axis=0)
    is_kept = has_value | (parts.samples > 0)
    if not outside:
        is_kept &= (parts.path != ROOT) | (parts.place >= 0)
    kept = np.flatnonzero(is_kept)
    groups = [parts.place[kept], *(GROUP_KEYS[key].group_of_member(trace)[_members(parts, key)[kept]] for key in keys)]
    _, first_part, row_of_part = np.unique(groups, axis=1, return_index=True, return_inverse=True)
    totals = [_sums_or_absent(row_of_part, values[kept], len(first_part)) for values in parts.values]
    order = np.argsort(-np.nan_to_num(totals[0], nan=-np.inf), kind="stable")
    shown = kept[first_part[order]]

    places = [parts.places[place] if place >= 0 else None for place in parts.place[shown].tolist()]
    sheet = Sheet()
    sheet.add("file", [place.file if place else None for place in places])
    sheet.add("line", [place.line if place else None for place in places], str)
    for key in keys:
        sheet.columns |= GROUP_KEYS[key].columns(trace, _members(parts, key)[shown])
    for metric, total in zip(metrics, totals, strict=True):
        sheet.add(metric.column, plain_values(metric, total[order]), metric.show)
    if len(all_samples(trace)):
        sheet.add("samples", sums(row_of_part, parts.samples[kept], len(order))[order].astype(int).tolist())

    unsampled = [metric.column for metric in metrics if metric.key not in SAMPLED_METRICS and not metric.unavailable]
    if not parts.places:
        sheet.unavailable["line"] = "the trace has no source lines; build the program with -g, and record it again"
    elif not np.any(all_samples(trace).place >= 0):
        sheet.caveats["line"] = "no sample has a line, so each function counts at its first line"
    elif unsampled:
        sheet.caveats["line"] = f"samples show only time, so {', '.join(unsampled)} counts at functions' first lines"
    return sheet


def _members(parts: LineParts, key: str) -> Array:
    return parts.path if key in CODE_KEYS else parts.location


def _sums_or_absent(row_of_part: Array, values: Array, count: int) -> Array:
    is_known = ~np.isnan(values)
    totals = sums(row_of_part[is_known], values[is_known], count)
    return np.where(np.bincount(row_of_part[is_known], minlength=count) > 0, totals, np.nan)
