"""Chooses the most telling of a compiler's remarks on a loop, and names their reasons."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tracetune.binaries.remarks.reports import Place, Report, Verdict
from tracetune.traces.codes import RemarkReason as Reason

_MOST_TEXTS = 2
# After calls, the most telling come first.
# Any other text, such as GCC's "no vectype for stmt", only follows from one of these.
_REASONS = (
    (r"reorder floating-point|unsafe fp math", Reason.REDUCTION),
    (r"iterations cannot be computed|determine number of loop|uncountable|induction variable could", Reason.TRIP_COUNT),
    (r"unsafe dependent memory|possible dependence between|dependence distance", Reason.DEPENDENCE),
    (r"identified as reduction|unsupported use in stmt", Reason.DEPENDENCE),
    (r"reorder memory operations|identify array bounds|would need a runtime alias|possible alias", Reason.ALIASING),
    (r"versioning for alias.*exceeds|alias check not supported|too many memory checks|code motion", Reason.ALIASING),
    (r"control flow|switch statement|early exit|multiple exits|if-conver|latch block not empty", Reason.CONTROL_FLOW),
    (r"gather load|scatter store|complicated access|data ref analysis failed|evolution of", Reason.ACCESS),
    (r"relevant stmt not supported|instruction (return type )?cannot be vectorized|volatile", Reason.OPERATION),
    (r"would need to be peeled|would need a runtime|would be more expensive|too small|not profitable", Reason.COST),
    (r"vectorization is not beneficial|interleaved loop|optimizing for size|-Os/-Oz", Reason.COST),
)
_ABOUT_A_CALL = re.compile(r"clobbers memory|(library call|call instruction) cannot be")
_ONLY_FOR_VERY_CHEAP = re.compile(r"would need to be peeled|would need a runtime|would be more expensive")
_VERY_CHEAP = "at -O2 GCC vectorises only what its very-cheap cost model allows; -O3 lifts that"
_IN_ORDER = "floating-point operations are kept in their order"
_ABOUT_A_SUM = re.compile(r"identified as reduction|unsupported use in stmt|reduc op not supported")
# This is an instruction but for errno. Other mathematical functions stay calls without it.
_SQUARE_ROOT = re.compile(r"\b(__builtin_)?sqrtf?\b")
# What a loop that copies or clears memory becomes, after the vectoriser has run.
_MADE_BY_THE_COMPILER = re.compile(r"mem(set|cpy|move)")


@dataclass(frozen=True)
class LoopFacts:
    """What the machine code says of a loop. A remark that contradicts it is about another copy of the source."""

    statement: Place
    places: frozenset[Place]  # of its instructions
    callees: frozenset[str]
    is_vectorised: bool
    has_ordered_float_reduction: bool


@dataclass(frozen=True)
class Remark:
    file: str
    line: int
    vectorised: bool
    reason: str
    text: str


def remarks_on(copies: Sequence[LoopFacts], statements: set[Place], report: Report) -> list[Remark]:
    """`copies` are the loops that one statement has become. `statements` are those of all the function's loops."""
    loop = copies[0]
    verdicts = [verdict for verdict in report.verdicts if verdict.place == loop.statement]
    if not verdicts:  # GCC places a loop where it is left
        verdicts = [verdict for verdict in report.verdicts if verdict.place in loop.places - statements]

    successes = [verdict for verdict in verdicts if verdict.vectorised]
    failures = [verdict for verdict in verdicts if not verdict.vectorised]
    if any(copy.is_vectorised for copy in copies) or not failures:
        texts = successes[0].texts if successes else []
        return [Remark(*loop.statement, True, "", text) for text in texts[:_MOST_TEXTS]]

    by_reason: dict[str, str] = {}
    for reason, text in _reasons(loop, failures, report):
        if not any(chosen.startswith(text) for chosen in by_reason.values()):
            by_reason.setdefault(reason, text)
    if Reason.ERRNO in by_reason:
        by_reason.pop(Reason.CONTROL_FLOW, None)  # it is the test for a negative argument
    if Reason.REDUCTION in by_reason:
        by_reason.pop(Reason.COST, None)  # at any cost, the additions would stay one after the other
    if not by_reason:
        by_reason[""] = failures[0].texts[-1]
    return [Remark(*loop.statement, False, reason, text) for reason, text in by_reason.items()][:_MOST_TEXTS]


def _reasons(loop: LoopFacts, failures: list[Verdict], report: Report) -> Iterator[tuple[Reason, str]]:
    texts = [text for verdict in failures for text in verdict.texts]
    texts += [text for place in sorted(loop.places) for text in report.calls.get(place, ())]
    yield from _reason_of_calls(loop, texts)
    if loop.has_ordered_float_reduction:
        yield from ((Reason.REDUCTION, f"{text} ({_IN_ORDER})") for text in texts if _ABOUT_A_SUM.search(text))
    for pattern, reason in _REASONS:
        for text in filter(re.compile(pattern).search, texts):
            if _ONLY_FOR_VERY_CHEAP.search(text):
                yield reason, f"{text} ({_VERY_CHEAP})"
            elif not _is_explained_otherwise(loop, text):
                yield reason, text


def _reason_of_calls(loop: LoopFacts, texts: list[str]) -> Iterator[tuple[Reason, str]]:
    callees = sorted(callee for callee in loop.callees if not _MADE_BY_THE_COMPILER.fullmatch(callee))
    reason = Reason.ERRNO if callees and all(map(_SQUARE_ROOT.fullmatch, callees)) else Reason.CALL
    about_calls = list(filter(_ABOUT_A_CALL.search, texts))
    if loop.callees and about_calls:
        yield reason, about_calls[0]
    elif callees:
        # A call may change the loop's bound, so the compiler can give up on that before it gets to the call.
        text = next(filter(_has_a_reason, texts), texts[-1])
        yield reason, f"{text} (the loop calls {callees[0] or 'through a pointer'})"


def _has_a_reason(text: str) -> bool:
    return any(re.search(pattern, text) for pattern, _ in _REASONS)


def _is_explained_otherwise(loop: LoopFacts, text: str) -> bool:
    is_the_call = bool(loop.callees) and text.endswith("instruction cannot be vectorized")
    is_the_sum = loop.has_ordered_float_reduction and bool(_ABOUT_A_SUM.search(text))
    return is_the_call or is_the_sum
