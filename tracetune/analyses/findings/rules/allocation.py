"""Time in malloc and free, and in C++'s new and delete."""

from collections.abc import Iterator

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.calls import library_calls
from tracetune.analyses.findings.libraries.costs import Cost, samples_where
from tracetune.analyses.findings.libraries.families import Saving
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule, has_samples
from tracetune.analyses.findings.study import Study, show_seconds

_LEAST_SHARE = 0.05
_ONE_SITE_FROM = 0.7  # of the allocating; if no line has that much, another allocator is the better remedy
# Where blocks lie decides how fast the program reaches them, which can be worth several times the allocator's time.
_SAVING = Saving(0.1, 0.8, 3.5)

_HOIST = Remedy(
    sentence="Allocate once, outside the loop: reuse the object, reserve a container's room, or take nodes from a pool."
)
_GROW_IN_STEPS = Remedy(sentence="Grow the array by doubling its size, or reserve all of its room at the start.")
_FOR_GLIBC = (
    Remedy(
        sentence="A faster allocator (Debian's libmimalloc2.0), with no rebuild.",
        environment=(("LD_PRELOAD", "libmimalloc.so.2"),),
    ),
    Remedy(
        sentence="Another allocator (Debian's libjemalloc2), with no rebuild.",
        environment=(("LD_PRELOAD", "libjemalloc.so.2"),),
    ),
    Remedy(
        sentence="Lets glibc keep more small blocks at hand, which helps if many are freed together.",
        environment=(("GLIBC_TUNABLES", "glibc.malloc.tcache_count=4096"),),
    ),
)


def _find(study: Study) -> Iterator[Finding]:
    cost = Cost(study, samples_where(study, lambda call: call.reaches(names.ALLOCATES, names.RELEASES)))
    if cost.reaches(_LEAST_SHARE):
        yield _finding(study, cost)
        cost.mark_as_explained()


def _finding(study: Study, cost: Cost) -> Finding:
    # What is freed must have been allocated, and that is the line to change.
    allocating = Cost(study, samples_where(study, lambda call: call.reaches(names.ALLOCATES)))
    blamed = allocating if allocating.samples.any() else cost
    site = blamed.site
    call = library_calls(study.trace)[blamed.path]

    is_replaced = any(names.OTHER_ALLOCATOR.fullmatch(other.library) for other in library_calls(study.trace).values())
    by_hand = _GROW_IN_STEPS if call.function.startswith("realloc") else _HOIST
    settings = () if is_replaced else _FOR_GLIBC
    has_one_site = site is not None and site.share >= _ONE_SITE_FROM
    explanation = (
        f"The allocator takes {show_seconds(cost.seconds)}, {cost.share:.0%} of the working time: "
        f"{show_seconds(allocating.seconds)} to allocate, and the rest to free. "
        f"{blamed.sites_text('the allocating')}"
    )
    caller = study.function_name(call.caller)
    gain, gain_range = cost.gains(_SAVING)
    return Finding(
        trace=study.trace,
        kind="allocation",
        title=f"Allocating memory takes {cost.share:.0%} of the time, most in {call.function} from {caller}.",
        path=call.entry,
        file=site.file if site else None,
        line=site.line if site else None,
        gain_s=gain,
        gain_range_s=gain_range,
        explanation=explanation,
        advice=by_hand.sentence,
        remedies=(by_hand, *settings) if has_one_site else (*settings, by_hand),
        evidence={
            "time_s": cost.seconds,
            "share": cost.share,
            "allocating_s": allocating.seconds,
            "function": call.function,
            "samples": int(cost.samples.sum()),
        },
        selection=study.selection("time", call.entry, inclusive=True),
    )


RULE = Rule(applies_to=has_samples, find=_find)
