"""The whole search and proof on a simulated machine. Everything is seeded, so the counts are the same each time."""

from collections import Counter

import pytest

from tests.support.simulation import BUSY, EXACT, QUIET, RUN_S, Model, program_with, simulate
from tracetune.tuning.experiments.status import Failure, TrialStatus


@pytest.mark.parametrize(
    ("machine", "speedup"),
    [
        pytest.param(BUSY, 1.0, id="equal versions"),
        # A win claims more than 1.01, so this is the case in which a false claim is likeliest.
        pytest.param(QUIET, 1.01, id="gains just short of a claim"),
    ],
)
def test_at_most_one_experiment_in_a_hundred_claims_a_false_win(machine, speedup):
    program = program_with({str(version): speedup for version in range(1, 8)})
    false_wins = sum(simulate(program, machine, seed=seed).verdict.improved for seed in range(1000))
    assert false_wins <= 10


@pytest.mark.parametrize(
    ("machine", "speedup", "least_power"),
    [
        pytest.param(QUIET, 1.05, 0.95, id="5% on a quiet machine"),
        pytest.param(BUSY, 1.05, 0.35, id="5% on a busy machine"),
        pytest.param(BUSY, 1.2, 0.95, id="20% on a busy machine"),
    ],
)
def test_a_real_gain_is_found_and_its_interval_holds_it(machine, speedup, least_power):
    experiments = [simulate(program_with({"3": speedup}), machine, seed=seed) for seed in range(200)]
    gains = [experiment.verdict.gain for experiment in experiments if experiment.winner == {"V": "3"}]
    assert len(gains) >= least_power * len(experiments)
    assert sum(gain.low <= speedup <= gain.high for gain in gains) >= 0.95 * len(gains)


def test_the_same_seed_gives_the_same_experiment():
    first, again, other = (simulate(program_with({"3": 1.1}), BUSY, seed=seed) for seed in (1, 1, 2))
    assert first.log.runs == again.log.runs != other.log.runs


def test_one_disturbed_run_does_not_drop_an_early_favourite():
    times_of_favourite = iter([RUN_S * 4 / 3])

    def program(settings):
        return next(times_of_favourite, RUN_S / 3) if "V" in settings else RUN_S

    favourite = simulate(program, EXACT, versions=2, trials=1).log.trials[1]
    assert favourite.costs[0] > favourite.cost
    assert favourite.cost < 0.7


def test_a_finalist_that_fails_in_a_late_run_gives_way_to_the_next():
    runs_so_far = Counter()
    working_program = program_with({"1": 2.0, "2": 1.5})

    def program(settings):
        version = settings.get("V")
        runs_so_far[version] += 1
        if version == "1" and runs_so_far[version] == 30:
            raise Failure(TrialStatus.WRONG_ANSWER, "a rare race")
        return working_program(settings)

    experiment = simulate(program, EXACT, versions=3)
    assert experiment.log.trials[1].status == TrialStatus.WRONG_ANSWER
    assert "confirmation" in {run.phase for run in experiment.log.runs if run.trial == 1}
    assert experiment.winner == {"V": "2"}
    assert experiment.verdict.gain.ratio == pytest.approx(1.5)


def test_candidates_that_are_predicted_slower_run_last_and_can_still_win():
    order = []

    def program(settings):
        order.append(settings.get("V", "0"))
        return 1.0 if settings.get("V") == "2" else 1.5

    predicted = {"1": 0.9, "2": 0.95} | {str(version): 1.1 for version in range(3, 9)}
    experiment = simulate(program, EXACT, versions=9, budget=600, advisor=Model(predicted), strategy="exhaustive")
    first_runs = list(dict.fromkeys(order))
    assert set(first_runs[-2:]) == {"1", "2"}
    assert experiment.winner == {"V": "2"}
