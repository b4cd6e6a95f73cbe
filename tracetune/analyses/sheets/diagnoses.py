"""The tables of the commands that say why a run is slow: `findings`, `causes` and `health`."""

from collections.abc import Sequence
from functools import partial

from tracetune.analyses.aggregate.instances import worst_instances
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.contents.records import require_time_axis
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.health import health_of
from tracetune.analyses.selection.selection import Calls, Scope, Window
from tracetune.analyses.waits.causes import Hop, chain, wait_within
from tracetune.analyses.waits.patterns import WAITING_TOTALS
from tracetune.analyses.waits.patterns.groups import OMP_WAIT
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_moment
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_MOST_SHOWN_KEYS = 3

_show_seconds = partial(show, unit=Unit.SECONDS)


def findings_sheet(findings: Sequence[Finding]) -> Sheet:
    sheet = Sheet()
    sheet.add("title", [finding.title for finding in findings])
    sheet.add("callpath", [callpath_of_finding(finding) for finding in findings])
    sheet.add("gain_s", [finding.gain_s for finding in findings], _show_seconds)
    sheet.add("gain_share", [finding.gain_share for finding in findings], "{:.0%}".format)
    for key in ("evidence", "kind", "explanation", "advice", "caveats"):
        sheet.add(key, [getattr(finding, key) for finding in findings])
    sheet.add("metric", [finding.selection.metric for finding in findings])
    sheet.add("window_s", [_window_in_seconds(finding) for finding in findings])
    sheet.add("trace", [str(finding.trace.source) for finding in findings])
    sheet.add("file", [finding.file for finding in findings])
    sheet.add("line", [finding.line for finding in findings])
    sheet.add("remedies", [[remedy.text for remedy in finding.remedies] for finding in findings])
    sheet.add("remedy_details", [[remedy.as_record() for remedy in finding.remedies] for finding in findings])
    sheet.add("gain_range_s", [list(finding.gain_range_s) if finding.gain_range_s else None for finding in findings])
    return sheet


def health(trace: Trace) -> Sheet:
    checks = health_of(trace)
    sheet = Sheet()
    sheet.add("check", [check.key for check in checks])
    sheet.add("count", [check.count for check in checks], "{:,}".format)
    sheet.add("seconds", [check.seconds for check in checks], _show_seconds)
    sheet.add("found", [check.text or None for check in checks])
    sheet.add("weakens", [list(check.weakens) for check in checks], _show_first_keys)
    return sheet


def causes(trace: Trace, scope: Scope, key: str | None, callpath: str | None, instance: int) -> Sheet:
    """The hops from the `instance`-th worst wait of a metric to the work behind it. Empty if there is no such wait."""
    require_time_axis(trace, "waits to follow")
    key = key or _default_wait_key(trace)
    metric = find_metric(trace, key)
    if not _has_causes(metric):
        raise UsageError(f"'{key}' is no waiting, so it has no cause: name one such as mpi_wait or late_sender")
    if instance < 1:
        raise UsageError("instances count from 1")
    calls = None if callpath is None else Calls.parse(trace, callpath, inclusive=True)
    wait = _nth_worst_wait(Profile(trace, scope), metric, calls, instance)
    hops = [] if wait is None else chain(trace, wait)

    # Times get enough digits to resolve a hundredth of the shortest hop.
    shortest = min((hop.span.length for hop in hops), default=0)
    resolution = trace.seconds(max(shortest / 100, 1))
    show_time = partial(show_moment, resolution=resolution, largest=trace.seconds(trace.duration))
    sheet = Sheet(unavailable={key: metric.unavailable} if metric.unavailable else {})
    sheet.add("start_s", [trace.seconds(hop.span.start) for hop in hops], show_time)
    sheet.add("end_s", [trace.seconds(hop.span.end) for hop in hops], show_time)
    sheet.add("process", [int(trace.locations.process[hop.location]) for hop in hops])
    sheet.add("thread", [int(trace.locations.thread[hop.location]) for hop in hops])
    sheet.add("what", [_kind_of_hop(trace, hop) for hop in hops])
    sheet.add("callpath", [_callpath(trace, hop.path) for hop in hops])
    sheet.add("value", [trace.seconds(hop.ticks) for hop in hops], _show_seconds)
    return sheet


def _default_wait_key(trace: Trace) -> str:
    """The first kind of waiting that the trace can have: MPI's comes before OpenMP's."""
    for total in WAITING_TOTALS:
        if find_metric(trace, total.key).relevant:
            return total.key
    return OMP_WAIT.key


def _has_causes(metric: Metric) -> bool:
    if not isinstance(metric.amount, Waiting) or metric.balance:
        return False
    return all(pattern.group.is_waiting for pattern in metric.amount.patterns)


def _nth_worst_wait(profile: Profile, metric: Metric, calls: Calls | None, place: int) -> int | None:
    worst = worst_instances(profile, metric, calls, place)
    if len(worst) != place:
        return None
    span = Window(float(worst.start[-1]), float(worst.end[-1]))
    return wait_within(profile.trace, int(worst.location[-1]), span)


def _kind_of_hop(trace: Trace, hop: Hop) -> str:
    pattern = hop.pattern(trace)
    return "work" if pattern is None else pattern.key


def _window_in_seconds(finding: Finding) -> list[float]:
    trace = finding.trace
    window = finding.selection.scope.window_in(trace)
    return [trace.seconds(window.start), trace.seconds(window.end)]


def callpath_of_finding(finding: Finding) -> str | None:
    return None if finding.path is None else _callpath(finding.trace, finding.path)


def _callpath(trace: Trace, path: int) -> str:
    return trace.path_name(ROOT) if path == ROOT else "/".join(trace.path_names(path))


def _show_first_keys(keys: list[str]) -> str:
    text = ", ".join(keys[:_MOST_SHOWN_KEYS])
    if len(keys) > _MOST_SHOWN_KEYS:
        text += f" and {len(keys) - _MOST_SHOWN_KEYS} more"
    return text
