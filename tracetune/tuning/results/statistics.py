"""Ratios from paired runs, with no assumption about the noise but that the order within a pair was random."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations_with_replacement, pairwise
from statistics import fmean, median

LEVEL = 0.005  # of each of the two looks at the confirming runs, which makes 1%
FEWEST_PAIRS = 9  # with fewer, even a clean sweep happens by chance more often than LEVEL
_LEAST_NOISE = 0.005


@dataclass(frozen=True)
class Estimate:
    ratio: float
    low: float
    high: float


SAME = Estimate(1.0, 1.0, 1.0)


def estimate(ratios: Sequence[float], level: float = LEVEL) -> Estimate:
    """Hodges and Lehmann's, with the interval of Wilcoxon's signed-rank test; of few pairs, their range."""
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(map(math.log, ratios), 2))
    outside = max(_critical_rank(len(ratios), level), 0)
    return Estimate(*(math.exp(each) for each in (median(means), means[outside], means[-1 - outside])))


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(fmean(map(math.log, values)))


def noise_of(values: Sequence[float]) -> float | None:
    """Of the logarithm of a ratio of neighbouring runs, if there are enough."""
    steps = [abs(math.log(b / a)) for a, b in pairwise(values)]
    return max(1.48 * median(steps), _LEAST_NOISE) if len(steps) >= 3 else None


@cache
def _critical_rank(pairs: int, level: float) -> int:
    """The largest sum of ranks that chance reaches or undercuts with at most half the level."""
    ways = [1] + [0] * (pairs * (pairs + 1) // 2)
    for rank in range(1, pairs + 1):
        ways = ways[:rank] + [a + b for a, b in zip(ways[rank:], ways, strict=False)]
    return sum(total <= level / 2 * 2**pairs for total in accumulate(ways)) - 1
