"""Applies the rules to a run, or to a series of runs, and ranks what they find."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tracetune.analyses.aggregate.scheduling import NOTICEABLY_DESCHEDULED
from tracetune.analyses.devices.streams import has_devices
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules import RULES, devices, from_profile
from tracetune.analyses.findings.scaling import scaling_findings
from tracetune.analyses.findings.sites import place_of_region
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.findings.verdict import verdict
from tracetune.analyses.health import caveats, health_of, scheduling_checks
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.pop.pop_model import pop_model, replayed_efficiency, scaled
from tracetune.analyses.replay.what_if import Change
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sharing import meanwhile
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_NAMES_OF_MAIN = {"main", "MAIN__"}
_DESCHEDULED = "descheduled"  # it distorts all other findings, so it comes first
_WIDELY_DESCHEDULED = 0.15


def findings(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> list[Finding]:
    """The findings of these runs, best first. Of a series, only the largest runs are searched, and how it scaled."""
    with meanwhile(health_of, [trace for trace, _ in runs]):
        model = pop_model(runs, scaling)
    series = series_in(model.traces)
    all_findings = []
    for index, (trace, scope) in enumerate(runs):
        result = model.results[index]
        if index not in series or result.threads == model.results[series[-1]].threads:
            all_findings += run_findings(Study(trace, scope, result))
    all_findings += series_findings([runs[index] for index in series], scaling)
    return ranked(all_findings)


def ranked(findings: list[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda each: (not _distorts_the_run(each), each.kind != devices.DEVICE_BOUND, -(each.gain_s or 0))
    )


def _distorts_the_run(finding: Finding) -> bool:
    """Threads that compete for cores only in passing, as when they all start, hardly lengthen the run."""
    if finding.kind != _DESCHEDULED:
        return False
    is_brief = finding.gain_share is not None and finding.gain_share < NOTICEABLY_DESCHEDULED
    return not is_brief or finding.evidence["descheduled_share"] >= _WIDELY_DESCHEDULED


def run_findings(study: Study) -> list[Finding]:
    """The findings of one run, best first. There is always at least one, if only the verdict."""
    candidates: list[Finding] = []
    for rule in RULES if study.trace.header.has_time_axis else from_profile.RULES:
        if rule.applies_to(study):
            candidates += rule.find(study)
    worthwhile = _worthwhile(study, candidates)
    if not worthwhile and study.is_inefficient and study.scope.locations is not None:
        worthwhile = _findings_of_all_locations(study)
    if all(finding.kind == _DESCHEDULED for finding in worthwhile):
        worthwhile.append(verdict(study, is_disturbed=bool(worthwhile)))

    # A gain rests on the same dependencies as the critical path, and a healthy verdict only on the efficiency.
    reasons = caveats(study.trace, "critical_path" if study.is_inefficient else "parallel_efficiency")
    reasons += [check.text for check in scheduling_checks(study.trace) if check.weakens and check.text not in reasons]
    # A change holds arrays as long as the replay's, so it is not kept beyond the search.
    return [replace(_completed(finding), caveats=[*finding.caveats, *reasons], change=None) for finding in worthwhile]


def _completed(finding: Finding) -> Finding:
    """Where a rule gives only advice, that is the finding's remedy."""
    if finding.gain_s and finding.advice and not finding.remedies:
        finding = replace(finding, remedies=(Remedy(sentence=finding.advice),))
    return _located(finding)


def _located(finding: Finding) -> Finding:
    """Gives a finding that names no place in the source the place of its region, if that has one."""
    if finding.file or finding.path is None:
        return finding
    file, line = place_of_region(finding.trace, finding.path)
    return replace(finding, file=file, line=line)


def _findings_of_all_locations(study: Study) -> list[Finding]:
    """The chosen locations may be inefficient only because they wait for others."""
    scope = Scope(study.window)
    wider_study = Study(study.trace, scope, replayed_efficiency(study.trace, scope))
    note = "Nothing on the chosen locations explains their efficiency, so this is of all locations. "
    return [
        replace(finding, explanation=note + finding.explanation)
        for finding in run_findings(wider_study)
        if finding.gain_s
    ]


def _worthwhile(study: Study, candidates: list[Finding]) -> list[Finding]:
    """Keeps the findings that gain enough. Causes are judged first, from the largest down, and then the symptoms."""
    kept = []
    fixes: list[Change] = []
    most_to_gain = devices.most_to_gain(study) if has_devices(study.trace) else math.inf
    for candidate in sorted(ranked(candidates), key=lambda finding: finding.is_symptom):
        finding = _capped(_after_fixes(study, candidate, fixes), most_to_gain)
        if (finding.gain_s or 0) >= study.least_gain or finding.kind in (_DESCHEDULED, devices.DEVICE_BOUND):
            kept.append(finding)
            if finding.change and not finding.is_symptom:
                fixes.append(finding.change)
    return ranked(kept)


def _capped(finding: Finding, most: float) -> Finding:
    if finding.gain_range_s:
        least_gain, most_gain = finding.gain_range_s
        finding = replace(finding, gain_range_s=(min(least_gain, most), min(most_gain, most)))
    return replace(finding, gain_s=min(finding.gain_s, most)) if finding.gain_s else finding


def _after_fixes(study: Study, finding: Finding, fixes: list[Change]) -> Finding:
    """Corrects a gain for the fixes of larger causes. A symptom may vanish with those, and a cause hide behind them."""
    if not finding.change or not fixes:
        return finding
    gain_alone = finding.gain_s or 0.0
    gains_enough_alone = gain_alone >= study.least_gain
    if finding.is_symptom and gains_enough_alone:
        gain_after = study.what_if.gain(finding.change, after=fixes)
        return replace(finding, gain_s=min(gain_alone, gain_after))
    if finding.is_symptom or gains_enough_alone:
        return finding

    gain_after = study.what_if.gain(finding.change, after=fixes)
    if gain_after < study.least_gain:
        return finding
    gain_alone = max(gain_alone, 0.0)
    note = f" Fixing it alone gains {show_seconds(gain_alone)}: it counts once the larger causes are fixed."
    return replace(
        finding,
        gain_s=gain_after,
        explanation=finding.explanation + note,
        evidence=finding.evidence | {"gain_alone_s": gain_alone},
    )


def series_in(traces: Sequence[Trace]) -> list[int]:
    """The indices of the runs of the same program as the largest run, smallest first. Empty if they have one size."""
    if not traces:
        return []
    sizes = [int(trace.is_thread.sum()) for trace in traces]
    names = [_function_names(trace) for trace in traces]
    by_size = sorted(range(len(traces)), key=lambda index: sizes[index])
    largest = by_size[-1]
    series = [index for index in by_size if _is_same_program(names[index], names[largest])]
    if sizes[series[0]] == sizes[largest]:
        return []
    return series


def _function_names(trace: Trace) -> set[str]:
    """The names of the program's own functions, without those that every program has."""
    regions = set(trace.paths.region.tolist())
    names = {trace.regions.name[region] for region in regions if trace.regions.activity[region] == Activity.USEFUL}
    return names - _NAMES_OF_MAIN


def _is_same_program(names: set[str], other_names: set[str]) -> bool:
    """Whether the runs share at least half of the names of the one with fewer, or neither has any."""
    if not names or not other_names:
        return names == other_names
    return 2 * len(names & other_names) >= min(len(names), len(other_names))


def series_findings(runs: Sequence[tuple[Trace, Scope]], scaling: str) -> list[Finding]:
    """How a series scaled. The runs must be sorted from the smallest to the largest."""
    if not runs:
        return []
    traces = [trace for trace, _ in runs]
    results = [efficiency(trace, scope) for trace, scope in runs]
    model = scaled(traces, results, scaling)
    smallest_scope = runs[0][1]
    largest_scope = runs[-1][1]
    return [_completed(finding) for finding in scaling_findings(model, smallest_scope, largest_scope)]
