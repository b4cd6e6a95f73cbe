"""Chooses the remedies to try on a kernel: those that the user asks for, or else those that suit its class."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracetune.basics.errors import unknown_name
from tracetune.tuning.experiments.experiment import flag_words
from tracetune.tuning.remedies.remedy import Bound, Kernel, Rebuild, Remedy
from tracetune.tuning.remedies.table import REMEDIES, REMEDY_NAMES

_EXPECTED_SPEEDUP_OF_USERS_FLAGS = 1.5


@dataclass(frozen=True)
class Candidate:
    """A remedy, worked out for one kernel."""

    label: str
    flags: str
    expected_speedup: float
    must_call: str = ""

    def added_to(self, flags: str) -> str:
        """Returns `flags` followed by the candidate's. An optimisation level replaces any earlier one."""
        earlier = flags.split()
        if any(_is_level(flag) for flag in self.flags.split()):
            earlier = [flag for flag in earlier if not _is_level(flag)]
        return " ".join([*earlier, self.flags])


def check_requests(requests: Sequence[str]) -> None:
    """Raises a `UsageError` unless each request is the name of a remedy, or compiler flags that can be parsed."""
    for request in requests:
        if request not in REMEDY_NAMES and not request.startswith("-"):
            raise unknown_name("remedy", request, REMEDY_NAMES)
    for request in requests:
        flag_words(request)


def candidates_for(kernel: Kernel, bound: Bound, requests: Sequence[str] = ()) -> list[Candidate]:
    """Returns what to try, in order. Remedies that do not apply, or whose flags the kernel has, are left out."""
    remedies = [_requested_remedy(request) for request in requests] if requests else _remedies_for(bound)
    present_flags = set(kernel.flags.split())
    candidates = []
    for remedy in remedies:
        rebuild = remedy.propose(kernel)
        if rebuild and not present_flags.issuperset(rebuild.flags.split()):
            candidates.append(Candidate(remedy.label, rebuild.flags, rebuild.expected_speedup, rebuild.must_call))
    return candidates


def _remedies_for(bound: Bound) -> list[Remedy]:
    suitable = [remedy for remedy in REMEDIES if bound in remedy.order]
    return sorted(suitable, key=lambda remedy: remedy.order[bound])


def _requested_remedy(request: str) -> Remedy:
    """Returns the remedy of that name. Any other request is the user's own flags, which always apply."""
    for remedy in REMEDIES:
        if remedy.name == request:
            return remedy
    rebuild = Rebuild(request, _EXPECTED_SPEEDUP_OF_USERS_FLAGS)
    return Remedy(name=request, label=request, propose=lambda _: rebuild, order={})


def _is_level(flag: str) -> bool:
    return flag.startswith("-O")
