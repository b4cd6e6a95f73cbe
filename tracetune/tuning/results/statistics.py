"""Estimates of a ratio, such as a speed-up, from pairs of runs.

Nothing is assumed about the distribution of the noise. The only requirement is that the two runs of a pair were made
in random order.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations_with_replacement, pairwise
from statistics import fmean, median
from typing import Any

LEVEL = 0.005  # the significance level of each of the proof's two looks at its runs, which makes 1% in all
FEWEST_PAIRS = 9  # with fewer, one side wins every pair by chance more often than LEVEL

_LEAST_NOISE = 0.005
_FEWEST_STEPS_FOR_NOISE = 3
_SIGMAS_PER_MEDIAN_DEVIATION = 1.48  # of a normal distribution


@dataclass(frozen=True)
class Estimate:
    """A ratio and its confidence interval."""

    ratio: float
    low: float
    high: float


SAME = Estimate(1.0, 1.0, 1.0)


def estimate(ratios: Sequence[float], level: float = LEVEL) -> Estimate:
    """Returns the Hodges–Lehmann estimate of the ratio, with the interval from Wilcoxon's signed-rank test.

    If there are too few ratios to reach the level, the interval is their whole range.
    """
    logarithms = [math.log(ratio) for ratio in ratios]
    walsh_averages = sorted((a + b) / 2 for a, b in combinations_with_replacement(logarithms, 2))
    cut_off = max(_critical_rank_sum(len(ratios), level), 0)
    return Estimate(
        ratio=math.exp(median(walsh_averages)),
        low=math.exp(walsh_averages[cut_off]),
        high=math.exp(walsh_averages[-1 - cut_off]),
    )


def estimate_fields(key: str, value: Estimate | None) -> dict[str, Any]:
    """Returns an estimate as two JSON fields, such as `speedup` and `speedup_interval`."""
    if value is None:
        return {key: None, f"{key}_interval": None}
    return {key: value.ratio, f"{key}_interval": [value.low, value.high]}


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(fmean([math.log(value) for value in values]))


def noise_of(*series: Sequence[float]) -> float | None:
    """Returns the standard deviation of the log ratio of consecutive runs, or None if there are too few.

    It is estimated from the median, so that a few disturbed runs do not inflate it.
    """
    steps = [abs(math.log(later / earlier)) for values in series for earlier, later in pairwise(values)]
    if len(steps) < _FEWEST_STEPS_FOR_NOISE:
        return None
    return max(_SIGMAS_PER_MEDIAN_DEVIATION * median(steps), _LEAST_NOISE)


@cache
def _critical_rank_sum(pairs: int, level: float) -> int:
    """Returns the largest sum of ranks that chance stays at or under with a probability of at most half the level.

    It is -1 if even a sum of 0 is more likely than that.
    """
    # ways[total] counts the subsets of the ranks 1 to `pairs` with that sum. All subsets are equally likely.
    largest_sum = pairs * (pairs + 1) // 2
    ways = [1] + [0] * largest_sum
    for rank in range(1, pairs + 1):
        extended = [without + with_rank for without, with_rank in zip(ways[rank:], ways, strict=False)]
        ways = ways[:rank] + extended

    most_ways = level / 2 * 2**pairs
    rare_sums = [total for total, ways_up_to in enumerate(accumulate(ways)) if ways_up_to <= most_ways]
    return max(rare_sums, default=-1)
