"""What a dispatcher may test: an input's own features, and the prime factors of those that are whole numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

_PRIMES = (2, 3, 5, 7)
_LARGEST_TO_FACTORISE = 1 << 40


def _exponent(number: int, prime: int) -> int:
    """Returns how often the prime divides the number."""
    count = 0
    while number > 0 and number % prime == 0:
        number //= prime
        count += 1
    return count


def _largest_prime(number: int) -> int:
    factor = 2
    while factor * factor <= number:
        if number % factor == 0:
            number //= factor
        else:
            factor += 1
    return number


# Each helper exists twice: in Python to learn with, and in C for the header. There NAME becomes the dispatcher's name.
_HELPERS: dict[str, Callable[..., int]] = {"exponent": _exponent, "largest_prime": _largest_prime}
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


@dataclass(frozen=True)
class Feature:
    """One of an input's own features, such as `n`, or one derived from it by a helper, such as `exponent(n, 2)`."""

    name: str  # of the input's own feature
    helper: str = ""
    arguments: tuple[int, ...] = ()  # the helper's further ones
    is_whole: bool = True

    @property
    def is_derived(self) -> bool:
        return bool(self.helper)

    def expression(self, helper_prefix: str = "") -> str:
        if not self.is_derived:
            return self.name
        arguments = ", ".join([self.name, *map(str, self.arguments)])
        return f"{helper_prefix}{self.helper}({arguments})"

    def value(self, own_features: Mapping[str, float]) -> float:
        value = own_features[self.name]
        if not self.is_derived:
            return value
        return _HELPERS[self.helper](int(value), *self.arguments)


def features_of(inputs: Sequence[Mapping[str, float]]) -> list[Feature]:
    features = []
    for name in inputs[0]:
        values = [own_features[name] for own_features in inputs]
        is_whole = all(float(value).is_integer() for value in values)
        features.append(Feature(name, is_whole=is_whole))
        if is_whole and all(0 < value < _LARGEST_TO_FACTORISE for value in values):
            features += [Feature(name, "exponent", (prime,)) for prime in _PRIMES]
            features.append(Feature(name, "largest_prime"))
    return features
