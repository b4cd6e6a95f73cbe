"""Integer polynomials of named values. An address such as base + 8 * (row * width + column) is one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import prod

Term = tuple[str, ...]  # the symbols that are multiplied, sorted; none for the constant


@dataclass(frozen=True)
class Polynomial:
    terms: frozenset[tuple[Term, int]] = frozenset()  # each with its factor, which is not 0

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return _sum_of([*self.terms, *other.terms])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * constant(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        products = []
        for left, left_factor in self.terms:
            for right, right_factor in other.terms:
                products.append((tuple(sorted(left + right)), left_factor * right_factor))
        return _sum_of(products)

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(name for term, _ in self.terms for name in term)

    @property
    def is_simple(self) -> bool:
        """Addresses are. A hash that multiplies again and again is not, and would grow without end."""
        return len(self.terms) <= 12 and all(len(term) <= 3 and abs(factor) < 2**63 for term, factor in self.terms)

    def substituted(self, value_of: Callable[[str], "Polynomial"]) -> "Polynomial":
        total = Polynomial()
        for term, factor in self.terms:
            total += prod(map(value_of, term), start=constant(factor))
        return total

    def evaluated(self, values: Mapping[str, int]) -> int | None:
        """Returns None if a symbol has no value."""
        if not self.symbols <= values.keys():
            return None
        return sum(factor * prod(values[name] for name in term) for term, factor in self.terms)


def constant(value: int) -> Polynomial:
    return _sum_of([((), value)])


def symbol(name: str) -> Polynomial:
    return Polynomial(frozenset({((name,), 1)}))


def _sum_of(terms: Iterable[tuple[Term, int]]) -> Polynomial:
    factors: dict[Term, int] = defaultdict(int)
    for term, factor in terms:
        factors[term] += factor
    return Polynomial(frozenset((term, factor) for term, factor in factors.items() if factor))
