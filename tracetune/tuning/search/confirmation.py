"""The one statistical test of an experiment: the finalist against the baseline, on fresh runs.

The runs that chose the finalist are not used, because the best of many trials owes part of its lead to luck.
"""

from collections.abc import Sequence
from statistics import median
from typing import Any

from tracetune.tuning.results.statistics import FEWEST_PAIRS, SAME, Estimate, estimate, estimate_fields
from tracetune.tuning.results.trials import BASELINE, NATIVE_REFERENCE, Effect, Verdict
from tracetune.tuning.search.racing import Racer, Round
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.strategies.history import Proposal
from tracetune.tuning.toolchain.compilers import NATIVE

MOST_PAIRS = 40  # for one look
_ROBUST_PAIRS = 16  # from so many on, one disturbed run cannot spoil the test
_ALWAYS_AFFORDABLE_S = 2.5
_LOOKS = 2  # `statistics.LEVEL` allows for this many

_WORTH_A_CLAIM = 1.01  # the alignment of the code alone can change a run by this much
_WORTH_A_SECOND_LOOK = 1.04

_REFERENCE = Proposal({NATIVE_REFERENCE: f"-O3 {NATIVE}"}, NATIVE_REFERENCE)
_REFERENCE_EVERY = 2  # rounds
_ENTRANTS_PER_ROUND = 2 + 1 / _REFERENCE_EVERY


def confirm(
    racer: Racer, schedule: Schedule, finalist: int, effects: list[Effect], *, most_pairs: int = MOST_PAIRS
) -> Verdict | None:
    """Returns the verdict on a finalist, or None if one of its runs fails."""
    challenger = racer.trials[finalist].measured_as
    (reference_trial,) = racer.enter([_REFERENCE])
    reference = racer.trials[reference_trial].measured_as

    rounds = _fresh_rounds(racer, challenger, reference, _pairs_per_look(racer, schedule, most_pairs))
    racer.mark_measured(reference)
    if racer.trials[challenger].has_failed:
        return None

    gain = _gain(racer, rounds, of=challenger, over=BASELINE) or SAME
    improved = gain.low > _WORTH_A_CLAIM
    winner = challenger if improved else BASELINE
    return Verdict(
        finalist=finalist,
        improved=improved,
        pairs=len(rounds),
        gain=gain,
        speedup=_gain(racer, rounds, of=challenger, over=BASELINE, quantity="time") or SAME,
        over_native=_gain(racer, rounds, of=winner, over=reference, quantity="time"),
        datasets=_results_by_dataset(racer, rounds, winner, reference),
        effects=effects,
    )


def _pairs_per_look(racer: Racer, schedule: Schedule, most: int) -> int:
    """Even when the time is up, a third of the budget may go into enough pairs for a robust test."""
    allowance_s = max(_ALWAYS_AFFORDABLE_S, racer.space.experiment.search.budget / 3)
    allowed_pairs = int(allowance_s / (_ENTRANTS_PER_ROUND * schedule.run_s))
    least = min(max(allowed_pairs, FEWEST_PAIRS), _ROBUST_PAIRS)
    return schedule.affordable_rounds(share=1, entrants=_ENTRANTS_PER_ROUND, least=least, most=most)


def _fresh_rounds(racer: Racer, challenger: int, reference: int, pairs: int) -> list[Round]:
    """Runs so many pairs, and as many again if the result is promising but unclear.

    The size of both looks is fixed beforehand. To stop whenever the result looks good would give false wins.
    """
    rounds = []
    for _ in range(_LOOKS):
        for index in range(pairs):
            entrants = {BASELINE, challenger}
            if index % _REFERENCE_EVERY == 0 or challenger == BASELINE:
                entrants.add(reference)
            rounds.append(racer.round(entrants, "confirmation"))
        so_far = estimate(racer.gains(rounds, of=challenger, over=BASELINE) or [1])
        if so_far.low > _WORTH_A_CLAIM or so_far.ratio < _WORTH_A_SECOND_LOOK:
            break
    return rounds


def _gain(racer: Racer, rounds: Sequence[Round], *, of: int, over: int, quantity: str = "") -> Estimate | None:
    if racer.trials[over].has_failed:
        return None
    return estimate(racer.gains(rounds, of=of, over=over, quantity=quantity))


def _results_by_dataset(racer: Racer, rounds: list[Round], winner: int, reference: int) -> dict[str, dict[str, Any]]:
    results = {}
    for index, dataset in enumerate(racer.space.experiment.inputs):
        on_dataset = [_on_one_dataset(runs, index) for runs in rounds]
        speedup = _gain(racer, on_dataset, of=winner, over=BASELINE, quantity="time")
        over_native = _gain(racer, on_dataset, of=winner, over=reference, quantity="time")
        results[dataset] = {
            "baseline_s": median(runs[BASELINE][0].time for runs in on_dataset),
            "best_s": median(runs[winner][0].time for runs in on_dataset),
            **estimate_fields("speedup", speedup),
            **estimate_fields("speedup_over_native", over_native),
        }
    return results


def _on_one_dataset(runs: Round, index: int) -> Round:
    return {number: [runs_of_trial[index]] for number, runs_of_trial in runs.items()}
