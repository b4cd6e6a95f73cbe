"""From the search's favourites to a verdict: a play-off, pruning, and one test on fresh runs."""

import math
from collections.abc import Callable, Sequence

from tracetune.tuning.results.statistics import estimate, geometric_mean
from tracetune.tuning.results.trials import BASELINE, Verdict
from tracetune.tuning.search import confirmation, pruning
from tracetune.tuning.search.racing import Racer, Round
from tracetune.tuning.search.schedule import ROBUST_PAIRS, Schedule

_MOST_FINALISTS = 4
_MOST_PLAY_OFF_ROUNDS = 7
_MOST_PLAY_OFF_ROUNDS_IN_TURNS = 3
_PLAY_OFF_SHARE_OF_TIME = 0.2
_ATTEMPTS = 3


def prove(racer: Racer, schedule: Schedule, announce: Callable[[str], None]) -> Verdict:
    """Returns the verdict on the best trial. One that turns out to fail now and then gives way to the next best."""
    for _ in range(_ATTEMPTS):
        announce("Choosing among the finalists")
        best = _play_off(racer, schedule)
        if best == BASELINE:
            break
        announce("Pruning the best")
        finalist, effects = pruning.prune(racer, schedule, best)
        if racer.trials[finalist].measured_as == BASELINE:
            break
        announce("Confirming on fresh runs")
        if verdict := confirmation.confirm(racer, schedule, finalist, effects):
            return verdict

    announce("Measuring the closest")
    return _verdict_on_closest(racer, schedule)


def _verdict_on_closest(racer: Racer, schedule: Schedule) -> Verdict:
    """With no trial that promises a gain, the user still learns how near the closest came."""
    others = [trial.number for trial in racer.ranking() if trial.number != BASELINE]
    for finalist in [*others[:1], BASELINE]:
        if verdict := confirmation.confirm(racer, schedule, finalist, [], most_pairs=ROBUST_PAIRS):
            return verdict
    raise AssertionError("a failure of the baseline ends the experiment with an error")


def _play_off(racer: Racer, schedule: Schedule) -> int:
    """Returns the best of the trials that are within reach of the leader, or the baseline if there is none."""
    finalists = _finalists(racer)
    if not finalists:
        return BASELINE
    if len(finalists) == 1:
        return finalists[0]

    most_rounds = _MOST_PLAY_OFF_ROUNDS_IN_TURNS if racer.takes_turns else _MOST_PLAY_OFF_ROUNDS
    seconds = min(_PLAY_OFF_SHARE_OF_TIME * schedule.left_s, schedule.spare_s(finalists[0]))
    count = schedule.affordable_rounds(seconds, finalists, most=most_rounds)
    rounds = racer.rounds(finalists, "play-off", count)
    survivors = [number for number in finalists if not racer.trials[number].has_failed]
    if not survivors:
        return _play_off(racer, schedule)
    return min(survivors, key=lambda number: _relative_cost(racer, number, survivors, rounds))


def _finalists(racer: Racer) -> list[int]:
    ranking = racer.ranking()
    cost_to_beat = min(ranking[0].cost, 1)
    reach = cost_to_beat * math.exp(2 * racer.noise + 0.01)
    close_enough = [trial.number for trial in ranking if trial.number != BASELINE and trial.cost < reach]
    return close_enough[:_MOST_FINALISTS]


def _relative_cost(racer: Racer, number: int, finalists: list[int], rounds: Sequence[Round]) -> float:
    """Returns a finalist's cost over the mean of all finalists. The whole search counts as one more round."""
    mean_in_search = geometric_mean(racer.trials[finalist].cost for finalist in finalists)
    ratios = [racer.trials[number].cost / mean_in_search]
    for runs in rounds:
        mean_in_round = geometric_mean(racer.value(runs[finalist]) for finalist in finalists)
        ratios.append(racer.value(runs[number]) / mean_in_round)
    return estimate(ratios).ratio
