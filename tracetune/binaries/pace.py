"""Measures, from the registers of samples, how many iterations a loop has and how long one takes.

No hardware counter is needed. The distance of a counter from its limit says how many iterations are left. How far a
counter gets from one sample to the next says how many ran in that time.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.instruction import Flow
from tracetune.binaries.iteration import Iteration
from tracetune.binaries.polynomial import Polynomial, symbol
from tracetune.binaries.sampled_values import Sample, signed_value, values_at

_FEWEST_SAMPLES = 5
_FEWEST_PAIRS = 12
_FEWEST_ITERATIONS = 5
_LARGEST_OUTER_LOOP = 600  # instructions
# A loop that ends between most pairs of samples shows no pace. These tell it from one that lasts for many samples.
_FEW_RESTARTS = 0.08  # as a share of the pairs
_LARGEST_ADVANCE = 0.3  # as a share of its iterations
_FORWARD_SHARE = 0.65  # of the pairs
_LARGEST_SPREAD = 0.7  # of the middle half of the advances, relative to their median


def distances_to_limits(flow: ControlFlow, loop: Loop, iteration: Iteration) -> list[Polynomial | None]:
    """For each branch that leaves the loop, what it compares with zero, or None if that is no counter."""
    distances: list[Polynomial | None] = []
    for block in sorted(loop.own_blocks):
        if not flow.blocks[block] or not _leaves(flow, loop, block):
            continue
        index = flow.blocks[block][-1]
        branch = flow.instructions[index]
        compared = [iteration.before[index][name].polynomial for name in sorted(branch.reads)]
        counting = [
            value for value in compared if iteration.follows_counters(value) and not iteration.is_invariant(value)
        ]
        distances.append(counting[0] if counting and branch.flow == Flow.CONDITIONAL else None)
    return distances


def _leaves(flow: ControlFlow, loop: Loop, block: int) -> bool:
    """A branch to a rare block is no way out. `loop` lacks such blocks, but the function's own loop has them."""
    whole = next(other for other in flow.loops if other.header == loop.header and other.blocks >= loop.blocks)
    return not set(flow.graph.successors(block)) <= whole.blocks


class Progress:
    """How many iterations were left at each sample, in a loop that counts towards a limit."""

    def __init__(self, flow: ControlFlow, loop: Loop, iteration: Iteration, samples: Sequence[Sample]) -> None:
        distances = distances_to_limits(flow, loop, iteration)
        self.is_counted = len(distances) == 1 and distances[0] is not None
        self.left: dict[int, float] = {}  # by the sample's number
        self.trip_count = math.nan
        values = {sample.number: values_at(iteration, sample) for sample in samples}
        if self.is_counted and distances[0]:
            self.left = _steps_to_zero(iteration, distances[0], values)
        if len(self.left) >= _FEWEST_SAMPLES:
            # A sample finds half of the iterations left, on average.
            self.trip_count = max(2 * abs(fmean(self.left.values())), 1.0)
            return
        # Without its limit, which may be on the stack, a counter still shows the pace.
        counters = [_steps_to_zero(iteration, symbol(name), values) for name in sorted(iteration.steps)]
        self.left = max(counters, key=len, default={})

    def iterations_a_second(self, samples: Sequence[Sample]) -> float:
        pairs = _consecutive([sample for sample in samples if sample.number in self.left])
        if len(pairs) < _FEWEST_PAIRS:
            return math.nan
        advances = [self.left[first.number] - self.left[second.number] for first, second in pairs]
        seconds = [second.time - first.time for first, second in pairs]
        forward = [advance for advance in advances if advance > 0]
        restarts = sum(advance < 0 for advance in advances)
        if restarts <= _FEW_RESTARTS * len(advances) and sum(forward) >= _FEWEST_ITERATIONS:
            return sum(forward) / (len(advances) - restarts) / fmean(seconds)
        if len(forward) < _FORWARD_SHARE * len(advances):
            return math.nan
        low, usual, high = np.percentile(forward, [25, 50, 75]).tolist()
        is_long = usual <= _LARGEST_ADVANCE * self.trip_count
        if not is_long or high - low > _LARGEST_SPREAD * usual or usual < _FEWEST_ITERATIONS:
            return math.nan
        return float(usual / median(seconds))


def _steps_to_zero(iteration: Iteration, counter: Polynomial, values: dict[int, dict[str, int]]) -> dict[int, float]:
    """For each sample that shows the counter. It is negative if the counter moves away from zero."""
    step = iteration.one_later(counter) - counter
    steps = {}
    for number, sampled in values.items():
        counter_now = signed_value(counter, sampled)
        step_now = signed_value(step, sampled)
        if counter_now is not None and step_now:
            steps[number] = -_as_compared(counter_now) / _as_compared(step_now)
    return steps


def _as_compared(value: int) -> int:
    """A negative 32-bit number is positive in its whole register, because the upper half is cleared."""
    return value - 2**32 if 2**31 + 2**30 <= value < 2**32 else value


def _consecutive(samples: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    """The pairs of a thread's samples that have no other sample, and no pause, between them."""
    ordered = sorted(
        (sample for sample in samples if math.isfinite(sample.time)), key=lambda sample: (sample.thread, sample.time)
    )
    pairs = [
        (first, second)
        for first, second in pairwise(ordered)
        if first.thread == second.thread and second.time > first.time
    ]
    if not pairs:
        return []
    period = float(np.percentile([second.time - first.time for first, second in pairs], 10))
    return [(first, second) for first, second in pairs if second.time - first.time < 1.3 * period]


def iteration_seconds(flow: ControlFlow, loop: Loop, progress: Progress, samples: Sequence[Sample]) -> float:
    """`samples` are the function's. A loop that is too short to show its pace is timed by one around it."""
    own_samples = _samples_in(flow, loop, samples)
    rate = progress.iterations_a_second(own_samples)
    iterations = 1.0  # of `loop`, in one iteration of the loop that is being timed
    share = 1.0  # of that loop's time
    outer = loop.parent
    while math.isnan(rate) and outer and own_samples:
        iterations *= progress.trip_count
        if math.isnan(iterations) or len(flow.instructions_of(outer.blocks)) > _LARGEST_OUTER_LOOP:
            return math.nan
        outer_samples = _samples_in(flow, outer, samples)
        progress = Progress(flow, outer, Iteration(flow, outer), outer_samples)
        rate = progress.iterations_a_second(outer_samples)
        share = len(own_samples) / len(outer_samples)
        outer = outer.parent
    return share / (rate * iterations)


def _samples_in(flow: ControlFlow, loop: Loop, samples: Sequence[Sample]) -> list[Sample]:
    inside = set(flow.instructions_of(loop.blocks))
    return [sample for sample in samples if sample.instruction in inside]
