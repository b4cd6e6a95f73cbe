"""What the file of a rule has to say about it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import Study


@dataclass(frozen=True, kw_only=True)
class Rule:
    applies_to: Callable[[Study], bool]  # whether this run is worth searching
    find: Callable[[Study], Iterable[Finding]]  # the search drops those that gain too little


def always(study: Study) -> bool:
    return True


def has_samples(study: Study) -> bool:
    """For the rules about computation, which apply to serial and efficient runs too."""
    return len(study.trace.samples) > 0


def is_inefficient(study: Study) -> bool:
    return study.is_inefficient


def is_inefficient_with_known_waits(study: Study) -> bool:
    return study.is_inefficient and study.waits_are_known
