"""Time that the kernel takes to give the program pages of memory, and to take them back."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.calls import library_calls
from tracetune.analyses.findings.libraries.costs import Cost, open_samples, samples_where
from tracetune.analyses.findings.libraries.families import NEARLY_ALL, Saving
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule, has_samples
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.basics.units import Unit, counted, show

_LEAST_SHARE = 0.05
_FIRST_TOUCH_SHARE = 0.2
_FIRST_TOUCH_FAULTS = 50_000
_FIRST_TOUCH_S = 0.5
_PAGE_BYTES = 4096
_FEWEST_FAULTS = 20  # between two samples; with fewer, the kernel had some other reason to run
_REPEATED_FROM = 2.0  # the memory that was faulted in, over the most that was ever resident
_SURELY_REPEATED_FROM = 0.75  # of the faults

_KEEP_MEMORY = Remedy(
    sentence="Makes glibc keep freed memory for the next allocation, with no rebuild.",
    environment=(("GLIBC_TUNABLES", "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000"),),
)
_REUSE = Remedy(sentence="Allocate the buffer once, outside the loop, and reuse it.")
_HUGE_PAGES = Remedy(
    sentence="Gives malloc huge pages, so that one fault serves 2 MB. It needs glibc 2.35 and transparent huge pages.",
    environment=(("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),),
)
_TOUCH_LESS = Remedy(sentence="Touch less memory, or ask for huge pages with madvise(MADV_HUGEPAGE).")
_KEEP_MAPPING = Remedy(sentence="Keep the mapping and reuse it, or map it with MAP_POPULATE.")


class _Cause(NamedTuple):
    key: str
    sentence: str
    saving: Saving
    remedies: tuple[Remedy, ...]


_FREED = _Cause(
    "repeated",
    "So freed memory goes back to the kernel, and is faulted in again.",
    NEARLY_ALL,
    (_KEEP_MEMORY, _REUSE, _HUGE_PAGES),
)
_UNMAPPED = _Cause("remapped", "The program unmaps memory itself, and maps it again.", NEARLY_ALL, (_KEEP_MAPPING,))
# The kernel must still clear each page.
_FIRST_TOUCH = _Cause(
    "first_touch",
    "So most pages are faulted in once, when they are first touched.",
    Saving(0.0, 0.5, 1.0),
    (_HUGE_PAGES, _TOUCH_LESS),
)
_EITHER = _Cause(
    "unknown",
    "Either freed memory is faulted in again, or its peak was too brief to be seen. Only in the first case does "
    "keeping freed memory help.",
    Saving(0.0, 0.7, 1.0),
    (_KEEP_MEMORY, _HUGE_PAGES, _REUSE),
)


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    ids = study.sample_ids
    in_kernel = trace.samples.in_kernel[ids] & open_samples(study)
    in_allocator = samples_where(study, lambda call: call.reaches(names.ALLOCATES, names.RELEASES))
    in_mapping = samples_where(study, lambda call: call.reaches(names.MAPS_MEMORY))
    in_transfer = samples_where(study, lambda call: call.reaches(names.READS_OR_WRITES))
    is_faulting = trace.samples.page_faults[ids] >= _FEWEST_FAULTS
    touching = Cost(study, in_kernel & is_faulting & ~in_mapping & ~in_transfer)
    cost = Cost(study, touching.samples | in_mapping | (in_kernel & in_allocator))
    if not cost.reaches(_LEAST_SHARE) or not touching.samples.any():
        return

    faults = int(trace.samples.page_faults[ids].sum())
    resident_bytes = _most_resident_bytes(study)
    cause = _cause(study, cost, touching, faults, resident_bytes)
    if cause is not _FIRST_TOUCH or _is_costly_first_touch(cost, faults):
        yield _finding(study, cost, touching, cause, faults, resident_bytes)
    cost.mark_as_explained()


def _is_costly_first_touch(cost: Cost, faults: int) -> bool:
    """Every program must touch its memory once, so that is no finding until it costs much."""
    is_large_share = cost.share >= _FIRST_TOUCH_SHARE and faults >= _FIRST_TOUCH_FAULTS
    return is_large_share or cost.seconds >= _FIRST_TOUCH_S


def _cause(study: Study, cost: Cost, touching: Cost, faults: int, resident_bytes: float) -> _Cause:
    if faults * _PAGE_BYTES < _REPEATED_FROM * resident_bytes:
        return _FIRST_TOUCH
    # The resident size is read seldom, so also look for memory that is given back while faults still follow.
    time = study.sampled.samples.time
    releasing = cost.samples & (time < time[touching.samples].max())
    by_allocator = releasing & samples_where(study, lambda call: call.reaches(names.RELEASES))
    by_program = releasing & samples_where(study, lambda call: names.MAPS_MEMORY.fullmatch(call.function))
    if by_program.sum() > by_allocator.sum():
        return _UNMAPPED
    if not by_allocator.any():
        return _EITHER
    # What the program maps itself is beyond glibc's settings, and what stays resident was faulted in only once.
    repeated_share = 1 - resident_bytes / (faults * _PAGE_BYTES)
    least = 0.0 if by_program.any() or repeated_share < _SURELY_REPEATED_FROM else NEARLY_ALL.least * repeated_share
    return _FREED._replace(saving=Saving(least, NEARLY_ALL.usual * repeated_share, NEARLY_ALL.most))


def _finding(study: Study, cost: Cost, touching: Cost, cause: _Cause, faults: int, resident: float) -> Finding:
    trace = study.trace
    site = touching.site
    path = touching.path
    call = library_calls(trace).get(path)
    function = study.function_name(call.caller if call else path)
    explanation = (
        f"The kernel takes {show_seconds(cost.seconds)} for {counted(faults, 'page fault')}. They bring in "
        f"{show(faults * _PAGE_BYTES, Unit.BYTES)}, and at most {show(resident, Unit.BYTES)} was seen resident. "
        f"{cause.sentence} {touching.sites_text('the time in faults')}"
    )
    gain, gain_range = cost.gains(cause.saving)
    return Finding(
        trace=trace,
        kind="page_faults",
        title=f"Page faults take {cost.share:.0%} of the time, most in {function}.",
        path=path,
        file=site.file if site else None,
        line=site.line if site else None,
        gain_s=gain,
        gain_range_s=gain_range,
        explanation=explanation,
        advice=next(remedy.sentence for remedy in cause.remedies if not remedy.can_be_tried),
        remedies=cause.remedies,
        evidence={
            "page_faults": faults,
            "time_s": cost.seconds,
            "share": cost.share,
            "resident_bytes": resident,
            "cause": cause.key,
        },
        selection=study.selection("time", path),
    )


def _most_resident_bytes(study: Study) -> float:
    """The sum of each process's peak."""
    trace = study.trace
    series = trace.series
    total = 0.0
    for index in np.flatnonzero(series.count > 0).tolist():
        if trace.counters.name[series.counter[index]] == "resident_memory":
            first = int(series.first_reading[index])
            total += float(trace.readings.value[first : first + int(series.count[index])].max())
    return total


RULE = Rule(applies_to=has_samples, find=_find)
