"""Time in a function of a runtime library, such as pow or strlen, by the function of the program that calls it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tracetune.analyses.code.loop_calls import is_called_outside_loops
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.calls import LibraryCall, library_calls
from tracetune.analyses.findings.libraries.costs import Cost, open_samples
from tracetune.analyses.findings.libraries.families import MATHS, OTHER, Family, family_of, outside_loops
from tracetune.analyses.findings.rules.rule import Rule, has_samples
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.traces.codes import ROOT

_LEAST_SHARE = 0.08
_MOST_NAMED_FUNCTIONS = 3
# Other rules judge these, and say nothing if they are as they should be.
_OF_OTHER_RULES = (names.ALLOCATES, names.RELEASES, names.READS_OR_WRITES)


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    paths_by_group = defaultdict(list)
    for path, call in library_calls(trace).items():
        family = _family(call)
        # What runs before main or after it, such as the dynamic linker, has no caller to change.
        if family and call.caller != ROOT and not call.reaches(*_OF_OTHER_RULES):
            # The functions of a family share a remedy, and so a finding.
            function = call.function if family is OTHER else ""
            paths_by_group[family, function, trace.path_name(call.caller)].append(path)

    is_open = open_samples(study)
    for (family, _, _), paths in paths_by_group.items():
        cost = Cost(study, is_open & np.isin(study.sampled.samples.path, paths))
        if cost.reaches(_LEAST_SHARE) and _can_be_changed(study, cost):
            yield _finding(study, family, cost)
            cost.mark_as_explained()


def _family(call: LibraryCall) -> Family | None:
    """None if nothing useful can be said, as of a function without a name."""
    family = family_of(call.function)
    if family:
        return family
    if call.library.startswith(("libm.", "libm-")):
        return MATHS
    if call.function.startswith("[") or names.USES_STREAM.fullmatch(call.function):
        return None
    return OTHER


def _can_be_changed(study: Study, cost: Cost) -> bool:
    """Not if it is a library of the system that makes the calls, on behalf of a program that has source lines."""
    trace = study.trace
    caller = library_calls(trace)[cost.path].caller
    return bool(trace.regions.file[trace.paths.region[caller]]) or not cost.sites


def _finding(study: Study, family: Family, cost: Cost) -> Finding:
    calls = library_calls(study.trace)
    seconds_by_path = cost.by_path()
    seconds_by_function: defaultdict[str, float] = defaultdict(float)
    for path in np.flatnonzero(seconds_by_path).tolist():
        seconds_by_function[calls[path].function] += float(seconds_by_path[path])
    functions = sorted(seconds_by_function, key=lambda function: -seconds_by_function[function])
    named = [name for name in functions[:_MOST_NAMED_FUNCTIONS] if seconds_by_function[name] >= cost.seconds / 10]

    listed = " and ".join(named or functions[:1])
    site = cost.site
    call = calls[cost.path]
    if is_called_outside_loops(study.trace, call.entry):
        family = outside_loops(family)
    gain, gain_range = cost.gains(family.saving)
    return Finding(
        trace=study.trace,
        kind="library_call",
        title=f"{study.function_name(call.caller)} spends {cost.share:.0%} of the time calling {listed}.",
        path=call.entry,
        file=site.file if site else None,
        line=site.line if site else None,
        gain_s=gain,
        gain_range_s=gain_range,
        explanation=f"These calls take {show_seconds(cost.seconds)}. {cost.sites_text('that')}",
        advice=next((remedy.sentence for remedy in family.remedies if not remedy.can_be_tried), ""),
        remedies=family.remedies,
        evidence={
            "function": functions[0],
            "library": call.library,
            "time_s": cost.seconds,
            "share": cost.share,
            "samples": int(cost.samples.sum()),
        },
        selection=study.selection("time", call.entry, inclusive=True),
    )


RULE = Rule(applies_to=has_samples, find=_find)
