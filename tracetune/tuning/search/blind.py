"""The part of the search that no finding steers: a strategy proposes, and a look at the hot code spares some runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tracetune.tuning.experiments.settings import POST_LINK, Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search.leads import Advisor
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.strategies.choosing import Chooser
from tracetune.tuning.search.strategies.history import Proposal
from tracetune.tuning.toolchain.compilers import LTO

_SMALLEST_BATCH = 4
_BATCH_IN_TURNS = 8  # most of these need one run, and they share the baseline's
_SURELY_SLOWER = 0.85  # a predicted speed-up; the model is too rough to rule out a candidate that is nearer
_SHARE_FOR_COMBINING = 0.15
_RUNS_OF_A_TRIAL = 3


def search_blindly(racer: Racer, schedule: Schedule, advisor: Advisor | None, suggestions: Sequence[Settings]) -> bool:
    """Returns whether the strategy has proposed all that it has."""
    space = racer.space
    kept_s = 0.0
    if advisor:
        space = _space_near_leader(racer, schedule, advisor)
        if not space.contains(racer.ranking()[0].settings):
            kept_s = _SHARE_FOR_COMBINING * schedule.search_left_s
    chooser = Chooser(space, suggestions)

    def ranking() -> list[Trial]:
        return [trial for trial in racer.ranking() if space.contains(trial.settings)] or racer.ranking()

    executor = racer.executor
    postponed: list[int] = []
    is_exhausted = False
    while not executor.is_hurried():
        wanted = max(executor.parallel_builds(), 2 * executor.workers(), _SMALLEST_BATCH)
        if racer.takes_turns:
            wanted = _BATCH_IN_TURNS * executor.workers()
        proposals = chooser.next_batch(racer.trials, ranking(), wanted)
        if not proposals:
            is_exhausted = True
            break
        parent = ranking()[0]
        fewest = 1 if len(racer.trials) == 1 else 0  # an experiment that goes on at all tries something
        while len(proposals) > fewest:
            if schedule.has_room_for(_settings_of(proposals), like=parent.number, kept_s=kept_s):
                break
            proposals.pop()
        if not proposals:
            break
        numbers = racer.enter(proposals)
        if advisor and schedule.search_left_s > 3 * advisor.diagnosis_s(parent):
            _screen(racer, advisor, parent, numbers)
            postponed += _postpone_the_least_promising(racer, parent, numbers)
        racer.race(numbers, schedule.search_until_s, ranking)

    _race_postponed(racer, schedule, postponed, kept_s, ranking)
    return is_exhausted


def _settings_of(proposals: Sequence[Proposal]) -> list[Settings]:
    return [proposal.settings for proposal in proposals]


def _space_near_leader(racer: Racer, schedule: Schedule, advisor: Advisor) -> Space:
    """Where single files can be rebuilt, the search leaves out the steps that would work on all of them again."""
    leader = racer.ranking()[0]
    files = advisor.files_to_vary(leader)
    if not files:
        return racer.space.around(racer.space.without(leader.settings, [POST_LINK]))
    origin = racer.space.without(leader.settings, [LTO, POST_LINK])
    if not racer.has_tried(origin) and schedule.has_room_for([origin], like=leader.number):
        racer.race(racer.enter([Proposal(origin, "usual")]), schedule.search_until_s)
    return racer.space.around(origin, files)


def _screen(racer: Racer, advisor: Advisor, parent: Trial, numbers: list[int]) -> None:
    """Ends the trials that are not worth a run."""
    candidates = [racer.trials[number] for number in numbers if racer.trials[number].status == TrialStatus.RUNNING]
    for trial, screening in zip(candidates, advisor.screen(parent, candidates), strict=True):
        status = trial.status
        if screening.is_known:
            status = TrialStatus.SAME_HOT_CODE
        elif screening.speedup is not None and screening.speedup < _SURELY_SLOWER:
            status = TrialStatus.PREDICTED_SLOWER
        racer.put([replace(trial, status=status, parent=parent.number, predicted=screening.speedup)])


def _postpone_the_least_promising(racer: Racer, parent: Trial, numbers: list[int]) -> list[int]:
    """Of a batch that is ranked by prediction, those in the worse half wait if they are predicted to be slower.

    None waits if its runs cost less than building another candidate in its place.
    """
    running = [racer.trials[number] for number in numbers if racer.trials[number].status == TrialStatus.RUNNING]
    ranked = sorted(running, key=_predicted_speedup)
    runs_s = _RUNS_OF_A_TRIAL * racer.run_s(parent.number)
    postponed = [
        trial
        for trial in ranked[: len(ranked) // 2]
        if _predicted_speedup(trial) < 1 and (trial.compile_time or 0.0) < runs_s
    ]
    racer.put([replace(trial, status=TrialStatus.PREDICTED_SLOWER) for trial in postponed])
    return [trial.number for trial in postponed]


def _race_postponed(
    racer: Racer, schedule: Schedule, numbers: list[int], kept_s: float, ranking: Callable[[], list[Trial]]
) -> None:
    """Gives them the time that is left, the best prediction first."""
    waiting = sorted((racer.trials[number] for number in numbers), key=_predicted_speedup, reverse=True)
    while waiting and not racer.executor.is_hurried():
        batch = waiting[:_SMALLEST_BATCH]
        del waiting[:_SMALLEST_BATCH]
        while batch and not schedule.has_room_for([trial.settings for trial in batch], kept_s=kept_s):
            batch.pop()
        if not batch:
            return
        racer.put([replace(trial, status=TrialStatus.RUNNING) for trial in batch])
        racer.race([trial.number for trial in batch], schedule.search_until_s, ranking)


def _predicted_speedup(trial: Trial) -> float:
    return trial.predicted or 1.0
