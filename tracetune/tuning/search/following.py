"""The steered part of the search: the leads, the most promising first, and then combinations of those that won."""

import math
from collections.abc import Sequence

from tracetune.tuning.experiments.settings import COMPILER, HOT_FILES, Settings, merged
from tracetune.tuning.results.trials import BASELINE, Trial
from tracetune.tuning.search.leads import FINDING, SUGGESTED, VERSION, Advisor, Lead
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.strategies.history import Proposal

COMBINATION = "combination"

_PRECEDENCE = {FINDING: 2, SUGGESTED: 1}  # over the other leads, whatever they promise
_BATCH = 4
_RUNS_OF_A_TRIAL = 3
_SHARE_FOR_LEADS = 0.85  # of the search's time; the combinations need the rest
_BUDGET_PER_PROMISE = 4  # a lead that promises 5% may cost 20% of the budget, while there are other things to try
_WORTH_A_BATCH_OF_ITS_OWN = 0.2  # the promise of a finding, whose win would change what comes next
_LARGE_WIN = 1.3
_MOST_DIAGNOSES = 4
_WORTH_COMBINING = 0.01  # as the logarithm of a gain
_MOST_COMBINING_STEPS = 3


class Follower:
    def __init__(self, racer: Racer, schedule: Schedule, advisor: Advisor) -> None:
        self._racer = racer
        self._schedule = schedule
        self._advisor = advisor
        self._diagnosed = [BASELINE]  # leads are tried on top of the last of these trials
        self._waiting = advisor.leads(racer.trials[BASELINE])
        self._followed: list[Lead] = []

    @property
    def untried(self) -> list[Lead]:
        """A resumed experiment may have tried a lead before, on other hot files."""
        tried = [_for_any_files(trial.settings) for trial in self._racer.trials]
        return [lead for lead in self._waiting if lead.obstacle or _for_any_files(lead.settings) not in tried]

    def follow(self, *, is_thrifty: bool) -> None:
        """`is_thrifty` keeps time for the combinations, and leaves out the leads that cost more than they promise."""
        kept_s = (1 - _SHARE_FOR_LEADS) * self._schedule.search_left_s if is_thrifty else 0.0
        self._follow_leads(on_leader=False, kept_s=kept_s, is_thrifty=is_thrifty)
        self.combine()
        self._follow_leads(on_leader=True, kept_s=0.0, is_thrifty=is_thrifty)

    def combine(self) -> None:
        """Adds the settings of each other winner to the leader's, for as long as that gives a new leader."""
        for _ in range(_MOST_COMBINING_STEPS):
            leader = self._racer.ranking()[0]
            batch: list[Settings] = []
            for settings in self._combinations(leader):
                if self._is_new(settings, batch) and self._fits([*batch, settings], kept_s=0.0):
                    batch.append(settings)
            self._race([Proposal(settings, COMBINATION) for settings in batch])
            if self._racer.ranking()[0].number == leader.number:
                return

    def _follow_leads(self, *, on_leader: bool, kept_s: float, is_thrifty: bool) -> None:
        racer = self._racer
        while not racer.executor.is_hurried():
            foundation = racer.ranking()[0] if on_leader else racer.trials[self._diagnosed[-1]]
            leads = [lead for lead in self._waiting if not lead.obstacle and (on_leader or not lead.comes_last)]
            batch = self._next_batch(leads, foundation, kept_s, is_thrifty)
            if not batch:
                return
            self._race(batch)
            self._look_again_after_a_large_win()

    def _next_batch(self, leads: list[Lead], foundation: Trial, kept_s: float, is_thrifty: bool) -> list[Proposal]:
        """A lead's cost depends on those before it, as they may share a profile or leave a core idle."""
        batch: list[Settings] = []
        proposals: list[Proposal] = []
        first_promise = max((lead.promise for lead in leads if lead.source == FINDING), default=0.0)
        while leads and not self._is_full(batch):
            cost_s = {id(lead): self._cost_s(_applied(lead, foundation), batch) for lead in leads}
            lead = max(leads, key=lambda lead: (_PRECEDENCE.get(lead.source, 0), lead.promise / cost_s[id(lead)]))
            if proposals and proposals[-1].strategy != lead.source and first_promise >= _WORTH_A_BATCH_OF_ITS_OWN:
                break
            leads.remove(lead)
            settings = _applied(lead, foundation)
            if self._is_new(settings, batch):
                is_too_dear = cost_s[id(lead)] > _BUDGET_PER_PROMISE * lead.promise * self._schedule.budget_s
                is_urgent = lead.source in (FINDING, VERSION) and not batch
                if not self._fits([*batch, settings], kept_s, is_urgent) or (is_thrifty and is_too_dear):
                    continue
                batch.append(settings)
                proposals.append(Proposal(settings, lead.source))
            self._waiting.remove(lead)
            self._followed.append(lead)
        return proposals

    def _is_full(self, batch: Sequence[Settings]) -> bool:
        """Leads that need no build come on top, so that the builds keep the cores busy."""
        executor = self._racer.executor
        builds = sum(executor.build_seconds([settings]) > 0 for settings in batch)
        wanted = max(_BATCH * executor.workers(), executor.parallel_builds())
        return builds >= wanted or len(batch) >= 2 * wanted

    def _look_again_after_a_large_win(self) -> None:
        """With its largest cause gone, a program may be held back by another."""
        racer = self._racer
        leader = racer.ranking()[0]
        is_large = racer.trials[self._diagnosed[-1]].cost / leader.cost > _LARGE_WIN * math.exp(racer.doubt(leader))
        has_time = self._schedule.search_left_s > 2 * self._advisor.diagnosis_s(leader)
        if is_large and has_time and len(self._diagnosed) < _MOST_DIAGNOSES:
            self._diagnosed.append(leader.number)
            new_leads = self._advisor.leads(leader)
            known = {lead.text for lead in [*self._followed, *self._waiting] if lead.source == FINDING}
            named = [lead for lead in new_leads if lead.source == FINDING and lead.text not in known]
            self._waiting = named + self._waiting

    def _combinations(self, leader: Trial) -> list[Settings]:
        """Returns the leader with all the winners at once, and then with each."""
        winners = [trial for trial in self._racer.ranking() if self._has_won(trial)]
        all_at_once = dict(leader.settings)
        pairs: list[Settings] = []
        for winner in winners:
            # What won with one compiler says nothing of the other, unless it needs no build.
            settings = winner.settings
            if settings.get(COMPILER) != leader.settings.get(COMPILER):
                space = self._racer.space
                settings = {name: choice for name, choice in settings.items() if space.is_for_the_run(name)}
            all_at_once = merged(settings, all_at_once)
            pairs.append(merged(settings, leader.settings))
        return [all_at_once, *[settings for settings in pairs if settings != leader.settings][: _BATCH - 1]]

    def _has_won(self, trial: Trial) -> bool:
        """Whether it seems better than the trial that it was built on."""
        trials = self._racer.trials
        if trial.number == BASELINE or trial.strategy == COMBINATION:
            return False
        foundations = [number for number in self._diagnosed if number < trial.number]
        foundation = trials[foundations[-1] if trial.parent is None else trial.parent]
        return math.log(foundation.cost / trial.cost) > _WORTH_COMBINING + self._racer.doubt(trial) / 2

    def _is_new(self, settings: Settings, batch: Sequence[Settings]) -> bool:
        racer = self._racer
        return settings not in batch and not racer.has_tried(settings) and not racer.space.broken_constraint(settings)

    def _cost_s(self, settings: Settings, batch: Sequence[Settings]) -> float:
        executor = self._racer.executor
        build_s = executor.build_seconds([*batch, settings]) - executor.build_seconds(batch)
        return build_s + _RUNS_OF_A_TRIAL * self._racer.run_s(self._diagnosed[-1])

    def _fits(self, batch: Sequence[Settings], kept_s: float, is_urgent: bool = False) -> bool:
        return self._schedule.has_room_for(batch, like=self._diagnosed[-1], kept_s=kept_s, is_urgent=is_urgent)

    def _race(self, proposals: Sequence[Proposal]) -> None:
        if proposals:
            self._racer.race(self._racer.enter(proposals), self._schedule.search_until_s)


def _for_any_files(settings: Settings) -> Settings:
    return {name: choice for name, choice in settings.items() if name != HOT_FILES}


def _applied(lead: Lead, foundation: Trial) -> dict[str, str]:
    return merged(foundation.settings, lead.settings)
