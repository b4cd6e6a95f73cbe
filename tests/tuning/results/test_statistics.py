import random

from tracetune.tuning.results.statistics import estimate


def test_the_interval_holds_its_level_under_heavy_noise():
    rng = random.Random(1)
    true_gain = 1.2
    repeats = 3000
    misses = 0
    for _ in range(repeats):
        ratios = [true_gain * rng.paretovariate(8) / rng.paretovariate(8) for _ in range(20)]
        gain = estimate(ratios, level=0.01)
        if not gain.low <= true_gain <= gain.high:
            misses += 1
    assert 0.003 < misses / repeats < 0.017
