"""Shares an experiment's budget between the search and the proof, by what builds and runs have lately taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tracetune.tuning.experiments.settings import HOT_FILES, REFERENCE, Settings
from tracetune.tuning.results.statistics import FEWEST_PAIRS
from tracetune.tuning.results.trials import BASELINE, WORTH_A_CLAIM, Trial
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.toolchain.compilers import NATIVE

TOLERATED_OVERRUN = 0.04  # of the budget
ROBUST_PAIRS = 16  # from so many on, one disturbed run cannot spoil the test
_ROBUST_PAIRS_IN_TURNS = 14  # with those of the cross-check
_MOST_PAIRS_AT_FIRST_LOOK = 40
_MARGIN_OF_PAIRS = 1.3
_WANTED_PRECISION = 0.015  # the standard error of a claim
_MOST_PLANNED_PAIRS = 80
_SIGMAS_FOR_A_WIN = 4.5  # the test needs 2.8 standard errors, and a gain must be larger to pass it reliably
_SMALLEST_PLANNED_GAIN = 1.05
_RUNS_BESIDE_THE_PAIRS = 60  # of the play-off and the pruning
_BUILDS_OF_THE_PROOF = 4
_LARGEST_SHARE_FOR_PROOF = 0.55
_SHARE_FOR_FIRST_BUILDS = 0.62
_SHARE_FOR_PAIRS = 0.75  # of the proof's time, if they want more than there is
_SHARE_FOR_PRUNING = 0.2
_PRUNING_S = 5.0  # a program whose builds are slow has better uses for more
_SHARE_FOR_REFERENCE = 0.07
_ALWAYS_AFFORDABLE_S = 1.5
_FEW_CANDIDATES = 4
_FIRST_ROUNDS = 2  # that a batch must have time for


@dataclass
class Schedule:
    racer: Racer
    budget_s: float  # on the scale of `racer.spent_s`
    closing_s: float = 0.0  # for what follows the verdict

    def __post_init__(self) -> None:
        self._trials_at_start = len(self.racer.trials)

    @property
    def left_s(self) -> float:
        """The time until the verdict is due."""
        return self.budget_s - self.closing_s - self.racer.spent_s

    @property
    def search_left_s(self) -> float:
        return self.left_s - self._proof_s()

    @property
    def search_until_s(self) -> float:
        return self.racer.spent_s + self.search_left_s

    @property
    def reference(self) -> Settings:
        """The build with -O3 -march=native, for comparison. It is confined to the hot files if the trials are."""
        confined = [trial.settings[HOT_FILES] for trial in self.racer.trials if HOT_FILES in trial.settings]
        return {REFERENCE: f"-O3 {NATIVE}"} | ({HOT_FILES: confined[0]} if confined else {})

    @property
    def reference_s(self) -> float:
        """The time that the proof gives to the reference. It gives none if that would be much of the budget."""
        racer = self.racer
        if not racer.space.experiment.is_built:
            return 0.0
        cost_s = racer.executor.build_seconds([self.reference]) + FEWEST_PAIRS * racer.run_s(BASELINE)
        return cost_s if cost_s < max(_SHARE_FOR_REFERENCE * self.budget_s, _ALWAYS_AFFORDABLE_S) else 0.0

    def needs(self, build_s: float) -> tuple[float, float]:
        """Returns the budget that one candidate and the shortest proof need, and one that is enough for a few."""
        fixed_s = self.racer.spent_s + self.closing_s
        pair_s = self.pair_s(BASELINE)
        least_s = fixed_s + build_s + (_FIRST_ROUNDS + FEWEST_PAIRS + 1) * pair_s
        return least_s, fixed_s + _FEW_CANDIDATES * (build_s + _FIRST_ROUNDS * pair_s) + 2 * ROBUST_PAIRS * pair_s

    def pair_s(self, number: int) -> float:
        return self.racer.run_s(BASELINE) + self.racer.run_s(number)

    def spare_s(self, finalist: int) -> float:
        """Returns the time that the confirmation of this trial can do without."""
        pair_s = self.pair_s(finalist)
        wanted_s = self._pairs_for(self.racer.trials[finalist]) * pair_s
        return (
            self.left_s
            - max(min(wanted_s, _SHARE_FOR_PAIRS * self.left_s), self._fewest_planned_pairs * pair_s)
            - self.reference_s
        )

    def pairs_at_first_look(self, finalist: int) -> int:
        """Returns enough pairs to prove what the search has seen, and to measure it closely. Time may allow fewer."""
        for_proof = _MARGIN_OF_PAIRS * self._pairs_for(self.racer.trials[finalist])
        for_precision = (self.racer.noise / _WANTED_PRECISION) ** 2
        return math.ceil(min(max(for_proof, for_precision), _MOST_PAIRS_AT_FIRST_LOOK))

    def has_room_for(
        self, batch: Sequence[Settings], *, like: int = BASELINE, kept_s: float = 0.0, is_urgent: bool = False
    ) -> bool:
        """Whether the search can still build and race these candidates, which run about as long as the trial `like`.

        An urgent one, and the first of all, may also have the time that the proof would only like to have.
        """
        racer = self.racer
        if len(batch) > self.trials_left:
            return False
        round_s = racer.run_s(BASELINE) + len(batch) * racer.run_s(like)
        needed_s = racer.executor.build_seconds(batch) + _FIRST_ROUNDS * round_s / racer.executor.workers()
        is_first = len(racer.trials) == self._trials_at_start and len(batch) == 1
        if is_first or is_urgent:
            grace_s = TOLERATED_OVERRUN * self.budget_s if is_first else 0.0
            return needed_s <= self.left_s + grace_s - FEWEST_PAIRS * self.pair_s(like)
        # A long proof is of no use if there was no time to build anything worth proving.
        has_built = any(racer.space.changes_compilation(trial.settings) for trial in racer.trials)
        if (
            not has_built
            and any(map(racer.space.changes_compilation, batch))
            and needed_s <= _SHARE_FOR_FIRST_BUILDS * self.left_s
        ):
            return True
        return needed_s <= self.search_left_s - kept_s

    @property
    def trials_left(self) -> float:
        tried = len(self.racer.trials) - 1  # the baseline does not count
        return (self.racer.space.experiment.search.trials or math.inf) - tried

    def affordable_rounds(self, seconds: float, numbers: Sequence[int], *, most: int) -> int:
        """Returns how many rounds of these trials fit into so many seconds."""
        if self.racer.objective == "size":
            return 1  # a size has no noise, so more rounds would tell nothing
        return int(min(max(seconds, 0) / sum(map(self.racer.run_s, numbers)), most))

    def hurry(self) -> None:
        """Leaves time only for a short proof."""
        proof_s = 2 * ROBUST_PAIRS * self.pair_s(BASELINE)
        self.budget_s = min(self.budget_s, self.racer.spent_s + proof_s + self.closing_s)

    @property
    def _fewest_planned_pairs(self) -> int:
        return _ROBUST_PAIRS_IN_TURNS if self.racer.takes_turns else ROBUST_PAIRS

    def _pairs_for(self, trial: Trial) -> float:
        """A small lead on a noisy machine needs many pairs, and a large one few."""
        lead = math.log(max(1 / trial.cost, _SMALLEST_PLANNED_GAIN) / WORTH_A_CLAIM)
        return min(
            max((_SIGMAS_FOR_A_WIN * self.racer.noise / lead) ** 2, self._fewest_planned_pairs), _MOST_PLANNED_PAIRS
        )

    @cached_property
    def _longest_proof_s(self) -> float:
        """It is first asked for when the search begins, after the baseline has taken its part."""
        return _LARGEST_SHARE_FOR_PROOF * self.left_s

    def _proof_s(self) -> float:
        racer = self.racer
        leader = racer.ranking()[0]
        pairs = self._pairs_for(leader)
        pair_s = self.pair_s(leader.number)
        extras_s = _RUNS_BESIDE_THE_PAIRS * racer.run_s(leader.number) + _BUILDS_OF_THE_PROOF * (
            leader.compile_time or 0
        )
        most_extras_s = pairs * pair_s / 4 + min(_SHARE_FOR_PRUNING * self.budget_s, _PRUNING_S)
        wanted_s = pairs * pair_s + min(extras_s, most_extras_s) + self.reference_s
        return max(min(wanted_s, self._longest_proof_s), (FEWEST_PAIRS + 1) * pair_s)
