"""Accounts for every record of an input: each is either used or left, and is counted by its kind."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Ledger:
    """A kind is a plural, such as "object snapshots"."""

    used: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Ledger") -> None:
        self.used.update(other.used)
        self.left.update(other.left)

    def leave_after_all(self, counted_as: str, kind: str, count: int) -> None:
        """For records that were counted as used before it turned out that they are of no use."""
        self.used[counted_as] -= count
        self.left[kind] += count


def largest_first(counts: Counter[str]) -> dict[str, int]:
    return {kind: int(count) for kind, count in counts.most_common() if count > 0}
