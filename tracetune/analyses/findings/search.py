"""Runs the rules that a run's poor factors call for, and ranks what they find."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.findings.communication import library_time, waiting
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.imbalance import imbalances
from tracetune.analyses.findings.parallel_regions import serial_code, small_regions
from tracetune.analyses.findings.scaling import scaling_findings, size_of
from tracetune.analyses.findings.study import POOR_BELOW, Study, seconds
from tracetune.analyses.health import caveats
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.pop.pop_model import pop_model, replayed_efficiency, scaled
from tracetune.analyses.replay.changes import Change
from tracetune.analyses.selection.selection import Scope
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

# Earlier rules claim the call paths that they explain.
RULES: list[Callable[[Study], Iterator[Finding]]] = [small_regions, imbalances, serial_code, waiting, library_time]


def findings(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> list[Finding]:
    """Best first. Runs of one program in several sizes are a series, of which the largest is examined."""
    model = pop_model(runs, scaling)
    series = series_in(model.traces)
    sizes = [result.threads for result in model.results]
    chosen = [index for index in range(len(runs)) if index not in series or sizes[index] == sizes[series[-1]]]
    found = [each for index in chosen for each in run_findings(Study(*runs[index], model.results[index]))]
    return ranked(found + series_findings([runs[index] for index in series], scaling))


def ranked(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda finding: -(finding.gain_s or 0))


def series_in(traces: Sequence[Trace]) -> list[int]:
    """The runs that share most function names with the largest, smallest first; none if all have one size."""
    sizes, names = [int(trace.is_thread.sum()) for trace in traces], [_own_names(trace) for trace in traces]
    order = sorted(range(len(traces)), key=sizes.__getitem__)
    series = [
        each
        for each in order
        if 2 * len(names[each] & names[order[-1]]) >= min(len(names[each]), len(names[order[-1]]))
        if bool(names[each]) == bool(names[order[-1]])
    ]
    return series if len({sizes[each] for each in series}) > 1 else []


def series_findings(runs: Sequence[tuple[Trace, Scope]], scaling: str) -> list[Finding]:
    """For runs from the smallest to the largest."""
    if not runs:
        return []
    model = scaled([trace for trace, _ in runs], [efficiency(*run) for run in runs], scaling)
    first, last = (Study(*runs[index], model.results[index]) for index in (0, -1))
    if found := list(scaling_findings(model, first, last, with_ends=runs[-1][1].window is None)):
        return found
    if (scalability := last.factors.get("computation_scalability")) is None:
        return []
    sizes = f"from {size_of(model.results[0])} to {size_of(model.results[-1])}"
    verdict = "scales" if scalability >= POOR_BELOW else "does not scale, but no single call path is to blame,"
    title = f"The computation {verdict} {sizes}: its scalability is {scalability:.2f}."
    evidence = {"scaling": model.scaling, "computation_scalability": scalability}
    explanation = f"This takes the runs as {model.scaling} scaling."
    return [
        Finding(last.trace, "scaling", title, None, 0.0, explanation, "", evidence, last.showing("useful_time", None))
    ]


def run_findings(study: Study) -> list[Finding]:
    trace, parallel = study.trace, study.factors.get("parallel_efficiency")
    is_known = has_mpi(trace) or Activity.OPENMP in trace.activities or study.threads.sum() == 1
    is_poor = parallel is not None and parallel < POOR_BELOW
    rules = [] if not is_poor else RULES if is_known else [library_time]
    found = _worthwhile(study, [finding for rule in rules for finding in rule(study)])
    if is_poor and not found and study.scope.locations is not None:
        # These locations may be waiting for others.
        everywhere = Scope(study.window)
        wider = run_findings(Study(trace, everywhere, replayed_efficiency(trace, everywhere)))
        note = "Nothing on the chosen locations explains their efficiency, so this is of all locations. "
        found = [replace(each, explanation=note + each.explanation) for each in wider if each.gain_s]
    weak = caveats(trace, "critical_path" if is_poor else "parallel_efficiency")
    return [replace(finding, caveats=weak, change=None) for finding in found or [_verdict(study, is_known)]]


def _worthwhile(study: Study, candidates: list[Finding]) -> list[Finding]:
    """A cause may hide behind a larger one, and so gains only after that; a symptom may vanish with the causes."""
    kept: list[Finding] = []
    fixed: list[Change] = []
    for finding in sorted(ranked(candidates), key=lambda each: each.is_symptom):
        gain = finding.gain_s or 0.0
        if finding.change and fixed and (gain >= study.least_gain) == finding.is_symptom:
            later = study.what_if.gain(finding.change, fixed)
            if finding.is_symptom:
                finding = replace(finding, gain_s=min(gain, later))
            elif later >= study.least_gain:
                note = f" Fixing it alone gains {seconds(max(gain, 0))}: it counts once the larger causes are fixed."
                evidence = finding.evidence | {"gain_alone_s": max(gain, 0.0)}
                finding = replace(finding, gain_s=later, explanation=finding.explanation + note, evidence=evidence)
        if (finding.gain_s or 0) >= study.least_gain:
            kept.append(finding)
            fixed += [finding.change] if finding.change and not finding.is_symptom else []
    return ranked(kept)


def _verdict(study: Study, is_known: bool) -> Finding:
    parallel, useful = study.factors.get("parallel_efficiency"), study.by_path("useful_time")
    path, hottest = _hottest(study) if useful.any() else (None, "")
    kind, gain, advice = "unexplained", None, "Look through the metric tree, or filter to a part of the run."
    if parallel is None:
        title = "There is no CPU time to examine here."
    elif parallel >= POOR_BELOW:
        where = {"mpi": " between MPI_Init and MPI_Finalize", "range": " in this range"}.get(study.window.name, "")
        kind, gain, title = "healthy", 0.0, f"The run is healthy: its parallel efficiency{where} is {parallel:.0%}."
        advice = "Further gains lie in the computation itself."
    elif is_known:
        title = f"Parallel efficiency is {parallel:.0%}, but no single cause accounts for 1% of the runtime."
    else:
        title = f"Parallel efficiency is {parallel:.0%}. Without MPI or OpenMP, who waits for whom is unknown."
    selection = study.showing("useful_time", path)
    return Finding(study.trace, kind, title, None, gain, hottest, advice, {"parallel_efficiency": parallel}, selection)


def _hottest(study: Study) -> tuple[int, str]:
    """By function, since recursion and many callers spread one over paths that are each small."""
    useful, regions = study.by_path("useful_time"), study.trace.paths.region
    own = useful * (regions == np.bincount(regions - regions.min(), useful).argmax() + regions.min())
    path = int(own.argmax())
    name = study.name(path) if np.count_nonzero(own) == 1 else study.trace.path_name(path)
    return path, f"The largest part of the useful time, {own.sum() / useful.sum():.0%}, is in {name}."


def _own_names(trace: Trace) -> set[str]:
    regions = set(trace.paths.region.tolist())
    return {trace.regions.name[each] for each in regions if trace.regions.activity[each] == Activity.USEFUL} - {
        "main",
        "MAIN__",
    }
