"""The one statistical test of an experiment: the finalist against the baseline, on fresh runs.

The runs that chose the finalist are not used, because the best of many trials owes part of its lead to luck.
"""

from collections.abc import Sequence
from statistics import median
from typing import Any

from tracetune.tuning.experiments.experiment import PRINTED
from tracetune.tuning.experiments.settings import REFERENCE
from tracetune.tuning.results.statistics import FEWEST_PAIRS, SAME, Estimate, estimate, estimate_fields
from tracetune.tuning.results.trials import BASELINE, WORTH_A_CLAIM, Effect, Verdict
from tracetune.tuning.search.racing import Racer, Round
from tracetune.tuning.search.schedule import TOLERATED_OVERRUN, Schedule
from tracetune.tuning.search.strategies.history import Proposal

_PAIRS_AT_SECOND_LOOK = 120  # `statistics.LEVEL` allows for two looks
_WORTH_A_SECOND_LOOK = 1.02

_WHOLE_PAIRS = 6
_TOLERATED_BIAS = 1.03

_REFERENCE_EVERY = 2  # rounds


def confirm(
    racer: Racer, schedule: Schedule, finalist: int, effects: list[Effect], *, most_pairs: int | None = None
) -> Verdict | None:
    """Returns the verdict on a finalist, or None if one of its runs fails."""
    challenger = racer.trials[finalist].measured_as
    reference = _reference(racer, schedule, finalist)
    rounds = _fresh_rounds(
        racer, schedule, challenger, reference, most_pairs or schedule.pairs_at_first_look(challenger)
    )
    if reference is not None:
        racer.mark_measured(reference)
    racer.mark_measured(challenger)
    if racer.trials[challenger].has_failed:
        return None

    gain = _gain(racer, rounds, of=challenger, over=BASELINE) or SAME
    improved = gain.low > WORTH_A_CLAIM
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


def _reference(racer: Racer, schedule: Schedule, finalist: int) -> int | None:
    """Returns the trial with -O3 -march=native, unless it would take the time that the proof needs."""
    spare_s = schedule.left_s - FEWEST_PAIRS * schedule.pair_s(finalist)
    is_affordable = 0 < schedule.reference_s < max(spare_s, TOLERATED_OVERRUN * schedule.budget_s)
    if not is_affordable:
        return None
    (number,) = racer.enter([Proposal(schedule.reference, REFERENCE)])
    return racer.trials[number].measured_as


def _fresh_rounds(
    racer: Racer, schedule: Schedule, challenger: int, reference: int | None, most_pairs: int
) -> list[Round]:
    """Runs pairs up to the first look, and up to the second if the result is promising but unclear.

    Only the clock can bring a look forward. To stop whenever the result seems good would give false wins.
    """
    is_exact = racer.objective == "size" or challenger == BASELINE
    rounds: list[Round] = []

    def run_until(pairs: int, *, may_take_turns: bool) -> None:
        while len(rounds) < pairs and not racer.trials[challenger].has_failed:
            if len(rounds) >= FEWEST_PAIRS and schedule.left_s < schedule.pair_s(challenger):
                return
            entrants = {BASELINE, challenger}
            has_reference = len(rounds) % _REFERENCE_EVERY == 0 and len(rounds) < _REFERENCE_EVERY * FEWEST_PAIRS
            if reference is not None and (has_reference or is_exact):
                entrants.add(reference)
            rounds.append(racer.round(entrants, "confirmation", may_take_turns=may_take_turns))

    takes_turns = racer.takes_turns
    if takes_turns and not is_exact:
        run_until(FEWEST_PAIRS, may_take_turns=True)
        takes_turns = _agrees_with_whole_runs(racer, challenger, rounds)
        if not takes_turns:
            rounds.clear()

    for pairs in (FEWEST_PAIRS if is_exact else most_pairs, _PAIRS_AT_SECOND_LOOK):
        run_until(pairs, may_take_turns=takes_turns)
        so_far = estimate(racer.gains(rounds, of=challenger, over=BASELINE) or [1])
        if so_far.low > WORTH_A_CLAIM or so_far.ratio < _WORTH_A_SECOND_LOOK:
            break
    return rounds


def _agrees_with_whole_runs(racer: Racer, challenger: int, rounds_in_turns: list[Round]) -> bool:
    """Turns mislead for a program that watches the clock, or that lives on what it has left in the caches.

    They are not trusted if the gains of several pairs of whole runs all lie well to one side of theirs.
    """
    in_turns = estimate(racer.gains(rounds_in_turns, of=challenger, over=BASELINE) or [1]).ratio
    sides = set()
    for _ in range(_WHOLE_PAIRS):
        runs = racer.round({BASELINE, challenger}, "cross-check", may_take_turns=False)
        for gain in racer.gains([runs], of=challenger, over=BASELINE):
            sides.add(gain > in_turns)
            if len(sides) > 1 or max(gain / in_turns, in_turns / gain) < _TOLERATED_BIAS:
                return True
    return not sides


def _gain(racer: Racer, rounds: Sequence[Round], *, of: int, over: int | None, quantity: str = "") -> Estimate | None:
    if over is None or racer.trials[over].has_failed:
        return None
    return estimate(racer.gains(rounds, of=of, over=over, quantity=quantity))


def _results_by_dataset(
    racer: Racer, rounds: list[Round], winner: int, reference: int | None
) -> dict[str, dict[str, Any]]:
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
        if racer.objective == PRINTED:
            results[dataset] |= estimate_fields(
                "gain", _gain(racer, on_dataset, of=winner, over=BASELINE, quantity=PRINTED)
            )
    return results


def _on_one_dataset(runs: Round, index: int) -> Round:
    return {number: [runs_of_trial[index]] for number, runs_of_trial in runs.items()}
