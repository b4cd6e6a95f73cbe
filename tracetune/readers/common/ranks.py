"""Tells from the names of files or groups whether each holds one rank, or one thread, of a run."""

import re
from collections.abc import Iterable

_RANK = re.compile(r"(?<![a-z])(?:mpi)?(?:ranks?|procs?|process|processes|pe|pid|workers?)[-_=. /]?([0-9]{1,9})", re.I)
_THREAD = re.compile(r"(?<![a-z])(?:threads?|tid|locations?|cpu|core|stream)[-_=. /]?([0-9]{1,9})", re.I)


def rank_in_name(name: str) -> int | None:
    match = _RANK.search(name)
    return int(match[1]) if match else None


def thread_in_name(name: str) -> int | None:
    match = _THREAD.search(name)
    return int(match[1]) if match else None


def differ_only_in_numbers(names: Iterable[str]) -> bool:
    return len({re.sub("[0-9]+", "0", name) for name in names}) == 1


def are_named_by_rank(names: list[str]) -> bool:
    """Whether the names are alike, and each has another rank. `procs4` and `procs8` are rather runs of two sizes."""
    ranks = {rank_in_name(name) for name in names}
    if None in ranks or len(ranks) < len(names) or not differ_only_in_numbers(names):
        return False
    return not re.search("(?i)ranks|procs|processes|workers", names[0])


def natural_key(name: object) -> tuple[tuple[int, int, str], ...]:
    """Returns a sort key under which 9 comes before 10, and numbers come before words."""
    key = []
    for part in re.findall(r"[0-9]{1,30}|[^0-9]+", str(name)):
        if part.isascii() and part.isdigit():
            key.append((0, int(part), ""))
        else:
            key.append((1, 0, part))
    return tuple(key)
