"""The tables that say why: findings, chains of causes, and the trace's health."""

from collections.abc import Sequence
from functools import partial

from tracetune.analyses.aggregate.instances import worst_instances
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.health import health_of
from tracetune.analyses.selection.selection import Calls, Scope, Window
from tracetune.analyses.waits.causes import chain, wait_within
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_moment
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_seconds = partial(show, unit=Unit.SECONDS)


def findings_sheet(found: Sequence[Finding]) -> Sheet:
    sheet = Sheet()
    sheet.add("title", [each.title for each in found])
    sheet.add("callpath", [None if each.path is None else _callpath(each.trace, each.path) for each in found])
    sheet.add("gain_s", [each.gain_s for each in found], _seconds)
    sheet.add("gain_share", [each.gain_share for each in found], "{:.0%}".format)
    for key in ("evidence", "kind", "explanation", "advice", "caveats"):
        sheet.add(key, [getattr(each, key) for each in found])
    sheet.add("metric", [each.selection.metric for each in found])
    windows = [(each.trace, each.selection.scope.window_in(each.trace)) for each in found]
    sheet.add("window_s", [[trace.seconds(window.start), trace.seconds(window.end)] for trace, window in windows])
    sheet.add("trace", [str(each.trace.source) for each in found])
    return sheet


def health(trace: Trace) -> Sheet:
    checks, sheet = health_of(trace), Sheet()
    sheet.add("check", [check.key for check in checks])
    sheet.add("count", [check.count for check in checks], "{:,}".format)
    sheet.add("seconds", [check.seconds for check in checks], _seconds)
    sheet.add("found", [check.text or None for check in checks])
    sheet.add("weakens", [list(check.weakens) for check in checks], _some)
    return sheet


def causes(trace: Trace, scope: Scope, key: str | None, callpath: str | None, instance: int) -> Sheet:
    """The hops from the `instance`-th worst wait to the work behind it."""
    key = key or ("mpi_wait" if find_metric(trace, "mpi_wait").relevant else "omp_wait")
    metric = find_metric(trace, key)
    if not isinstance(metric.amount, Waiting) or metric.balance or "completion" in key:
        raise UsageError(f"'{key}' is no waiting, so it has no cause: name one such as mpi_wait or late_sender")
    if instance < 1:
        raise UsageError("instances count from 1")
    calls = None if callpath is None else Calls.parse(trace, callpath, inclusive=True)
    worst = worst_instances(Profile(trace, scope), metric, calls, instance)
    wait = None
    if len(worst) == instance:
        wait = wait_within(trace, int(worst.location[-1]), Window(float(worst.start[-1]), float(worst.end[-1])))
    hops = [] if wait is None else chain(trace, wait)
    sheet = Sheet(unavailable={key: metric.unavailable} if metric.unavailable else {})
    resolution = trace.seconds(max(min((hop.span.length for hop in hops), default=0) / 100, 1))
    moment = partial(show_moment, resolution=resolution, largest=trace.seconds(trace.duration))
    sheet.add("start_s", [trace.seconds(hop.span.start) for hop in hops], moment)
    sheet.add("end_s", [trace.seconds(hop.span.end) for hop in hops], moment)
    sheet.add("process", [int(trace.locations.process[hop.location]) for hop in hops])
    sheet.add("thread", [int(trace.locations.thread[hop.location]) for hop in hops])
    sheet.add("what", ["work" if (pattern := hop.pattern(trace)) is None else pattern.key for hop in hops])
    sheet.add("callpath", [_callpath(trace, hop.path) for hop in hops])
    sheet.add("value", [trace.seconds(hop.ticks) for hop in hops], _seconds)
    return sheet


def _callpath(trace: Trace, path: int) -> str:
    return trace.path_name(ROOT) if path == ROOT else "/".join(trace.path_names(path))


def _some(keys: list[str]) -> str:
    return ", ".join(keys[:3]) + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")
