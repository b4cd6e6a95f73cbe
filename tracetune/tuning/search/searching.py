"""Shares an experiment's budget between the search and the proof, and carries out both."""

import math
from collections.abc import Callable

from tracetune.tuning.results.trials import Verdict
from tracetune.tuning.search.proof import PROOF_BUILDS, PROOF_RUNS, prove
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.strategies.choosing import Chooser

_LARGEST_SHARE_FOR_PROOF = 0.55
_HURRIED_SHARE_OF_PROOF = 0.25
_SMALLEST_BATCH = 4
_SMALLEST_LAST_BATCH = 2


def search_and_prove(
    racer: Racer, chooser: Chooser, *, run_s: float, build_s: float, announce: Callable[[str], None]
) -> Verdict:
    """The baseline must be the racer's first trial. `run_s` is its time on all datasets, and `build_s` its build's."""
    budget_s = racer.space.experiment.search.budget
    executor = racer.executor

    announce("Searching")
    proof_s = min(PROOF_RUNS * run_s + PROOF_BUILDS * build_s, _LARGEST_SHARE_FOR_PROOF * budget_s)
    trial_s = (run_s + build_s / executor.parallel_builds()) / executor.workers()
    _search(racer, chooser, until_s=budget_s - proof_s, trial_s=trial_s)

    deadline_s = budget_s
    if executor.is_hurried():
        deadline_s = min(budget_s, racer.spent_s + _HURRIED_SHARE_OF_PROOF * PROOF_RUNS * run_s)
    return prove(racer, Schedule(racer, deadline_s, run_s), announce)


def _search(racer: Racer, chooser: Chooser, *, until_s: float, trial_s: float) -> None:
    # An experiment that is resumed may have been stopped in the middle of a race.
    racer.race([trial.number for trial in racer.trials], until_s)

    while not racer.executor.is_hurried():
        has_tried_something = len(racer.trials) > 1
        if racer.spent_s >= until_s and has_tried_something:
            break
        proposals = chooser.next_batch(racer.trials, racer.ranking(), _batch_size(racer, until_s, trial_s))
        if not proposals:
            break
        racer.race(racer.enter(proposals), until_s)

    # A user who limits the number of trials does not want the rest of the budget to be used up.
    if not racer.space.experiment.search.trials:
        racer.give_second_chances(until_s)


def _batch_size(racer: Racer, until_s: float, trial_s: float) -> int:
    """Returns enough trials to keep every core and worker busy, as far as the time and the limit on trials allow."""
    executor = racer.executor
    wanted = max(executor.parallel_builds(), 2 * executor.workers(), _SMALLEST_BATCH)
    fitting_in_time = max((until_s - racer.spent_s) / trial_s, _SMALLEST_LAST_BATCH)
    trial_limit = racer.space.experiment.search.trials or math.inf
    tried = len(racer.trials) - 1  # the baseline does not count
    return int(min(wanted, fitting_in_time, trial_limit - tried))
