"""An input's own features, and those derived from its whole numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

C_HELPERS = {
    "exponent": """/* How often the prime divides n. */
static inline long NAME_exponent(long n, long prime) {
    long count = 0;
    for (; n > 0 && n % prime == 0; n /= prime) count++;
    return count;
}""",
    "largest_prime": """static inline long NAME_largest_prime(long n) {
    for (long factor = 2; factor <= n / factor; factor++)
        while (n % factor == 0 && n > factor) n /= factor;
    return n;
}""",
}
_PRIMES = (2, 3, 5, 7)


@dataclass(frozen=True)
class Feature:
    of: str
    helper: str = ""
    arguments: tuple[int, ...] = ()
    is_whole: bool = True

    def text(self, prefix: str = "") -> str:
        return f"{prefix}{self.helper}({', '.join(map(str, [self.of, *self.arguments]))})" if self.helper else self.of

    def value(self, given: Mapping[str, float]) -> float:
        return _HELPERS[self.helper](int(given[self.of]), *self.arguments) if self.helper else given[self.of]


def features_of(inputs: Sequence[Mapping[str, float]]) -> Iterator[Feature]:
    for name in inputs[0]:
        yield Feature(name, is_whole=(is_whole := all(float(each[name]).is_integer() for each in inputs)))
        if is_whole and all(0 < each[name] < 1 << 40 for each in inputs):
            yield from (Feature(name, "exponent", (prime,)) for prime in _PRIMES)
            yield Feature(name, "largest_prime")


def _exponent(number: int, prime: int) -> int:
    return 1 + _exponent(number // prime, prime) if number > 0 and number % prime == 0 else 0


def _largest_prime(number: int) -> int:
    factor = 2
    while factor * factor <= number:
        number, factor = (number // factor, factor) if number % factor == 0 else (number, factor + 1)
    return number


_HELPERS: dict[str, Callable[..., int]] = {"exponent": _exponent, "largest_prime": _largest_prime}
