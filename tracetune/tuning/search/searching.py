"""One search, from its baseline to its verdict: the leads, the blind search, and the proof."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.results.trials import Verdict
from tracetune.tuning.search.blind import search_blindly
from tracetune.tuning.search.following import Follower
from tracetune.tuning.search.leads import FINDING, Advisor, Lead
from tracetune.tuning.search.proof import prove
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule

_TOO_FEW_TRIALS = 3


class Outcome(NamedTuple):
    verdict: Verdict
    untried: list[Lead]  # each with its obstacle


def search_and_prove(
    racer: Racer,
    schedule: Schedule,
    announce: Callable[[str], None],
    advisor: Advisor | None = None,
    suggestions: Sequence[Settings] = (),
) -> Outcome:
    """The baseline must be the racer's first trial. Without an advisor, the whole search is blind."""
    announce("Searching")
    follower = Follower(racer, schedule, advisor) if advisor else None
    # An experiment that is resumed may have been stopped in the middle of a race.
    racer.race([trial.number for trial in racer.trials], schedule.search_until_s)

    if follower:
        follower.follow(is_thrifty=True)
    is_exhausted = search_blindly(racer, schedule, advisor, suggestions)
    if follower:
        follower.follow(is_thrifty=False)

    # A user who limits the number of trials does not want the rest of the budget to be used up.
    if not racer.space.experiment.search.trials:
        racer.give_second_chances(schedule.search_until_s)
    tried = len(racer.trials) - 1
    if racer.executor.is_hurried():
        schedule.hurry()
    reason = "the budget had no time for it" if schedule.trials_left > 0 else "the limit on trials was reached"
    verdict = prove(racer, schedule, announce)

    untried = follower.untried if follower else []
    postponed = [lead for lead in untried if not lead.obstacle]
    has_few_trials = tried <= _TOO_FEW_TRIALS and (bool(postponed) or not is_exhausted)
    lacked_time = has_few_trials or any(lead.source == FINDING for lead in postponed)
    untried = [replace(lead, obstacle=lead.obstacle or reason) for lead in untried]
    return Outcome(replace(verdict, lacked_time=lacked_time and not verdict.improved), untried)
