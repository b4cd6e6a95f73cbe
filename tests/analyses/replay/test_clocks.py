"""Aligning the clocks of the processes."""

import numpy as np
import pytest

import tracetune
from tests.support.answers import fault_count
from tests.support.programs import random_run
from tests.support.sketch import call, sketch, table


@pytest.mark.parametrize("seed", range(6))
def test_aligning_the_clocks_removes_the_violations(seed):
    skewed = random_run(np.random.default_rng(seed), skew=500)
    aligned = tracetune.open_trace(skewed, align_clocks=True)
    assert fault_count(skewed, "clock_violations") > 0
    assert fault_count(aligned, "clock_violations") == 0
    assert table(aligned) == table(skewed)


def test_offsets_are_found_along_a_chain_of_many_ranks():
    """Each rank's clock is 1,000 ticks ahead of the next one's, and only neighbours exchange messages."""

    def line(rank):
        at = 1000 * (64 - rank)
        peers = [peer for peer in (rank - 1, rank + 1) if 0 <= peer < 64]
        sends = "".join(call(at + 50, at + 50, "MPI_Send", f"send={peer}") for peer in peers)
        receives = "".join(call(at + 50, at + 50, "MPI_Recv", f"recv={peer}") for peer in peers)
        return call(at, at + 50, "work") + sends + receives

    assert tracetune.open_trace(sketch(*map(line, range(64))), align_clocks=True).duration == 50
