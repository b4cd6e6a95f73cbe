"""Turns settings into trials, and measures them in rounds beside the baseline."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from statistics import median

from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.space import Settings, key_of
from tracetune.tuning.measure.executors import Built, Crew
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.statistics import geometric_mean, noise_of
from tracetune.tuning.results.trials import BASELINE, DROPPED, MEASURED, RUNNING, SAME_BINARY, Run, Trial

Round = dict[int, list[Run]]  # by trial, a run for each dataset; one that failed is missing
NATIVE_REFERENCE = "reference"
_ROUNDS, _ROUNDS_IF_AHEAD = 3, 5
_BUILDS_KEPT = 8
_A_SETTING = 0.005
_A_DISTURBED_RUN, _ASSUMED_NOISE = 2.0, 0.05
_TINY = 1e-9


class Lab:
    def __init__(self, crew: Crew, results: Results, changed: Callable[[], None]) -> None:
        self.crew, bench = crew, crew.bench
        self.bench, self.results, self.trials, self._changed = bench, results, results.trials, changed
        self.objective = bench.experiment.search.objective
        self._began: float = bench.control.clock() - results.facts["spent_s"]
        self._rounds = max((run.round for run in results.runs), default=0)
        self._numbers = {key_of(trial.settings): trial.number for trial in self.trials}
        self._baseline_values: dict[str, list[float]] = defaultdict(list)  # by worker

    @property
    def spent(self) -> float:
        return self.bench.control.clock() - self._began

    @property
    def noise(self) -> float:
        return _ASSUMED_NOISE if (seen := self._noise_seen()) is None else seen

    def has_tried(self, settings: Settings) -> bool:
        return key_of(settings) in self._numbers

    def value(self, runs: Sequence[Run], quantity: str = "") -> float:
        return geometric_mean(max(getattr(run, quantity or self.objective), _TINY) for run in runs)

    def ranking(self) -> list[Trial]:
        """The best first. One that has few runs, or many settings, must be ahead by more."""
        noise = self.noise
        measured = [each for each in self.trials if each.cost < math.inf and each.strategy != NATIVE_REFERENCE]

        def handicapped(trial: Trial) -> float:
            doubt = noise / math.sqrt(len(trial.costs)) + _A_SETTING * math.sqrt(len(trial.settings))
            return math.log(trial.cost) + doubt * (trial.number != BASELINE)

        return sorted(measured, key=handicapped)

    def original(self, number: int) -> int:
        return number if (same := self.trials[number].same_as) is None else same

    def enter(self, proposals: Sequence[tuple[Settings, str]]) -> list[int]:
        """Builds those that are new, and returns the numbers of all."""
        new = list({key_of(pair[0]): pair for pair in proposals if not self.has_tried(pair[0])}.values())
        for (settings, strategy), built in zip(new, self.crew.build([each for each, _ in new]), strict=True):
            self._numbers[key_of(settings)] = len(self.trials)
            self.put([self._trial(dict(settings), strategy, built)])
        return [self._numbers[key_of(settings)] for settings, _ in proposals]

    def round(self, numbers: Collection[int], phase: str) -> Round:
        """One run of each on each dataset. In the search, each may have a place and a baseline of its own."""
        trials = [self.trials[number] for number in numbers if not self.trials[number].has_failed]
        runners = {each.number: (each.settings, each.strategy != NATIVE_REFERENCE) for each in trials}
        seed, found = f"{self.bench.experiment.search.seed} {self._rounds}", Round()
        for place, timed in self.crew.time(runners, seed, together=phase != "search"):
            self._rounds, found = self._rounds + 1, {}
            for number, outcome in timed.items():
                if not isinstance(outcome, Failure):
                    pairs = zip(self.bench.datasets, outcome, strict=True)
                    found[number] = [
                        Run(number, self._rounds, phase, name, **asdict(each), worker=place) for name, each in pairs
                    ]
                elif number == BASELINE:
                    raise self.bench.baseline_error(outcome)
                else:
                    self.put([replace(self.trials[number], status=outcome.status, log=outcome.log)])
            self.put(
                self._with_costs(found, place) if phase == "search" else [],
                [run for own in found.values() for run in own],
            )
        return found

    def rounds(self, numbers: Collection[int], phase: str, count: int) -> list[Round]:
        return [self.round(numbers, phase) for _ in range(count)]

    def gains(self, rounds: Sequence[Round], of: int, over: int, quantity: str = "") -> list[float]:
        return [
            self.value(each[over], quantity) / self.value(each[of], quantity)
            for each in rounds
            if {of, over} <= each.keys()
        ]

    def race(self, numbers: Sequence[int], until: float) -> None:
        """Runs new trials until each is clearly behind the leader, or has had its rounds."""
        racing, count = [each for each in numbers if self.trials[each].status == RUNNING and each != BASELINE], 0
        while racing:
            leader = [best.number for best in self.ranking()[:1] if count and len(best.costs) < 3 * _ROUNDS_IF_AHEAD]
            self.round(dict.fromkeys([BASELINE, *racing, *leader]), "search")
            count, best = count + 1, self.ranking()[0]
            # The likeliest winners come first, when the noise is not yet known.
            seen = self._noise_seen()
            margin = math.log(_A_DISTURBED_RUN) / count if seen is None else 1.5 * seen / math.sqrt(count)
            for trial in (self.trials[each] for each in racing if not self.trials[each].has_failed):
                behind = math.log(trial.cost / best.cost)
                is_enough = count >= (_ROUNDS if behind > 0 else _ROUNDS_IF_AHEAD) or not margin or self.spent > until
                if behind > margin or is_enough:
                    self.put([replace(trial, status=DROPPED if behind > margin and count < _ROUNDS else MEASURED)])
            racing = [each for each in racing if self.trials[each].status == RUNNING]
        self.crew.keep_only([each.settings for each in self.ranking()[: 2 * _BUILDS_KEPT]])

    def second_chances(self, until: float) -> None:
        """With time to spare, nothing is dropped for what may have been one disturbed run."""
        while self.noise and self.spent < until and not self.bench.control.hurried.is_set():
            ranking = self.ranking()
            reach = [ranking[0].cost * _A_DISTURBED_RUN ** (1 / len(each.costs) ** 2) for each in ranking]
            doubtful = [
                each.number
                for each, most in zip(ranking, reach, strict=True)
                if each.number and len(each.costs) < _ROUNDS_IF_AHEAD and min(each.costs) < most
            ]
            if not doubtful:
                return
            self.round([BASELINE, *doubtful[:_BUILDS_KEPT]], "search")

    def put(self, trials: Sequence[Trial], runs: Sequence[Run] = ()) -> None:
        self.results.put(trials, runs, spent_s=self.spent)
        self._changed()

    def _noise_seen(self) -> float | None:
        longest = max(self._baseline_values.values(), key=len, default=[])
        return 0.0 if self.objective == "size" else noise_of(longest[-30:])

    def _trial(self, settings: dict[str, str], strategy: str, built: Built | Failure) -> Trial:
        recipe = self.bench.space.recipe(settings)
        trial = Trial(
            len(self.trials),
            settings,
            self.bench.space.labels(settings),
            strategy,
            at_s=self.spent,
            compiler=recipe.compiler.version,
            flags=list(recipe.flags),
        )
        if isinstance(built, Failure):
            return replace(trial, status=built.status, log=built.log)
        trial = replace(trial, flags=built.flags, identity=built.identity, size=built.size, compile_time=built.seconds)
        if not self.trials:
            return replace(trial, status=MEASURED, costs=[1.0])
        # The reference's output is not checked, so nothing may stand on its runs.
        same = next(
            (each for each in self.trials if each.identity == built.identity and each.strategy != NATIVE_REFERENCE),
            None,
        )
        if same and not (same.has_failed and strategy == NATIVE_REFERENCE):
            return replace(trial, status=SAME_BINARY, same_as=same.number)
        return trial

    def _with_costs(self, found: Round, place: str) -> list[Trial]:
        """One slow run of the baseline would flatter a whole round, so its recent median bounds it."""
        self._baseline_values[place].append(now := self.value(found[BASELINE]))
        level = min(now, median(self._baseline_values[place][-3:]))
        return [
            replace(self.trials[number], costs=[*self.trials[number].costs, self.value(runs) / level])
            for number, runs in found.items()
            if number != BASELINE
        ]
