"""From the search's favourites to a verdict: a play-off, pruning, and one test on fresh runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from tracetune.tuning.results.statistics import FEWEST_PAIRS, SAME, Estimate, estimate, geometric_mean
from tracetune.tuning.results.trials import BASELINE, MEASURED, RUNNING, Effect, Verdict
from tracetune.tuning.search.racing import NATIVE_REFERENCE, Lab, Round
from tracetune.tuning.toolchain.compilers import NATIVE, PGO

_FINALISTS, _PLAY_OFF_ROUNDS = 4, 7
_PRUNING_ROUNDS, _MOST_EFFECTS = 7, 10
_MOST_PAIRS = 40
_ROBUST_PAIRS, _ALWAYS_WORTH_S = 16, 2.5  # from so many on, one disturbed run cannot spoil the test
_WORTH_A_CLAIM = 1.01  # code alignment alone moves a run by this much
_WORTH_A_FLAG, _WORTH_A_PROFILE = 1.01, 1.03
_WORTH_A_SECOND_LOOK = 1.04
_NATIVE_EVERY = 2
_ATTEMPTS = 3
# What a full proof takes, for the search to leave time for
PROOF_RUNS = (_FINALISTS + 1) * _PLAY_OFF_ROUNDS + 12 * _PRUNING_ROUNDS + 3 * _MOST_PAIRS
PROOF_BUILDS = 8


class Proof:
    def __init__(self, lab: Lab, deadline: float, run_s: float, announce: Callable[[str], None]) -> None:
        """`run_s` is the time of one run on all datasets."""
        self._lab, self._deadline, self._run_s, self._announce = lab, deadline, run_s, announce

    def verdict(self) -> Verdict:
        """A finalist that turns out to be wrong now and then gives way to the next."""
        lab = self._lab
        for _ in range(_ATTEMPTS):
            self._announce("Choosing among the finalists")
            if (best := self._play_off()) == BASELINE:
                break
            self._announce("Pruning the best")
            finalist, effects = self._pruned(best)
            if lab.original(finalist) == BASELINE:
                break
            self._announce("Confirming on fresh runs")
            if verdict := self._confirmed(finalist, effects):
                return verdict
        self._announce("Measuring the closest")
        closest = next((each.number for each in lab.ranking() if each.number != BASELINE), BASELINE)
        verdict = self._confirmed(closest, [], FEWEST_PAIRS) or self._confirmed(BASELINE, [], FEWEST_PAIRS)
        assert verdict
        return verdict

    def _affordable(self, share: float, runners: float, least: int, most: int) -> int:
        """Rounds that fit into a share of the time that is left."""
        rounds = share * (self._deadline - self._lab.spent) / (runners * self._run_s)
        return least if self._lab.objective == "size" else int(min(max(rounds, least), most))

    def _play_off(self) -> int:
        lab, ranking = self._lab, self._lab.ranking()
        reach = min(ranking[0].cost, 1) * math.exp(2 * lab.noise + 0.01)
        finalists = [each.number for each in ranking if each.number != BASELINE and each.cost < reach][:_FINALISTS]
        if len(finalists) > 1:
            rounds = lab.rounds(finalists, "play-off", self._affordable(0.15, len(finalists), 1, _PLAY_OFF_ROUNDS))
            if finalists := [each for each in finalists if not lab.trials[each].has_failed]:
                typical = [geometric_mean(lab.value(own[each]) for each in finalists) for own in rounds]
                return min(finalists, key=lambda each: self._standing(each, rounds, typical, finalists))
            return self._play_off()
        return finalists[0] if finalists else BASELINE

    def _standing(self, number: int, rounds: Sequence[Round], typical: Sequence[float], finalists: list[int]) -> float:
        """The search's runs count as one more round."""
        lab = self._lab
        searched = lab.trials[number].cost / geometric_mean(lab.trials[each].cost for each in finalists)
        return estimate(
            [searched, *(lab.value(own[number]) / level for own, level in zip(rounds, typical, strict=True))]
        ).ratio

    def _pruned(self, best: int) -> tuple[int, list[Effect]]:
        """Drops settings in ever smaller groups, for as long as that costs nothing against the best itself."""
        lab, space, current = self._lab, self._lab.bench.space, best
        until = lab.spent + 0.35 * max(self._deadline - lab.spent, 0)
        names = list(lab.trials[best].settings)
        is_rare = [not space.dimensions[name].is_usual or space.dimensions[name].kind == "pass" for name in names]
        rare = [name for name, flag in zip(names, is_rare, strict=True) if flag]
        groups = [rare] * bool(rare) + [[name] for name in reversed(names) if name not in rare]
        gains: dict[str, list[float] | None] = {}
        # A few settings are always pruned, however late it is.
        while groups and (lab.spent < until or len(groups) + len(groups[0]) <= _MOST_EFFECTS // 2):
            group = groups.pop(0)
            trial, loss = self._without(current, group, best, self._affordable(0.1, 2, 3, _PRUNING_ROUNDS))
            if loss is not None and is_dispensable(group, loss, lab.noise):
                current = trial
            elif len(group) > 1:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
            else:
                gains[group[0]] = loss
        kept = lab.trials[current]
        effects = [
            Effect(label, estimate(loss) if (loss := gains.get(name)) else None)
            for name, label in zip(kept.settings, kept.labels, strict=True)
        ]
        return current, effects

    def _without(self, current: int, group: list[str], best: int, count: int) -> tuple[int, list[float] | None]:
        """The trial without these settings, and how much better the best is; nothing if it fails."""
        lab, space = self._lab, self._lab.bench.space
        settings = space.normal(
            {name: choice for name, choice in lab.trials[current].settings.items() if name not in group}
        )
        if space.broken(settings):
            return current, None
        (trial,) = lab.enter([(settings, "pruning")])
        other, best = lab.original(trial), lab.original(best)
        if other in (best, lab.original(current)):
            return trial, [1.0]
        rounds = lab.rounds({other, best}, "pruning", count)
        self._settle(other)
        return trial, None if lab.trials[other].has_failed else lab.gains(rounds, best, other) or None

    def _confirmed(self, finalist: int, effects: list[Effect], most: int = _MOST_PAIRS) -> Verdict | None:
        lab, runner = self._lab, self._lab.original(finalist)
        wanted = [({NATIVE_REFERENCE: f"-O3 {NATIVE}"}, NATIVE_REFERENCE)]
        native = lab.original(*lab.enter(wanted))
        round_s, budget = (2 + 1 / _NATIVE_EVERY) * self._run_s, lab.bench.experiment.search.budget
        least = min(max(int(max(_ALWAYS_WORTH_S, budget / 3) / round_s), FEWEST_PAIRS), _ROBUST_PAIRS)
        pairs, rounds = self._affordable(1, 2 + 1 / _NATIVE_EVERY, least, most), []
        # Both looks are fixed beforehand, and share the level: stopping at a good moment would bend the test.
        for _ in range(2):
            for count in range(pairs):
                is_wanted = count % _NATIVE_EVERY == 0 or not runner
                rounds.append(lab.round({BASELINE, runner, *[native] * is_wanted}, "confirmation"))
            so_far = estimate(lab.gains(rounds, runner, BASELINE) or [1])
            if so_far.low > _WORTH_A_CLAIM or so_far.ratio < _WORTH_A_SECOND_LOOK:
                break
        self._settle(native)
        if lab.trials[runner].has_failed:
            return None

        def gain(chosen: Sequence[Round], of: int, over: int, quantity: str = "") -> Estimate | None:
            return None if lab.trials[over].has_failed else estimate(lab.gains(chosen, of, over, quantity))

        overall = gain(rounds, runner, BASELINE) or SAME
        improved = overall.low > _WORTH_A_CLAIM
        winner, datasets = runner if improved else BASELINE, dict[str, dict[str, Any]]()
        for index, dataset in enumerate(lab.bench.datasets):
            own = [{number: runs[index : index + 1] for number, runs in each.items()} for each in rounds]
            datasets[dataset] = {
                "baseline_s": median(each[BASELINE][0].time for each in own),
                "best_s": median(each[winner][0].time for each in own),
                **as_fields("speedup", gain(own, winner, BASELINE, "time")),
                **as_fields("speedup_over_native", gain(own, winner, native, "time")),
            }
        speedup = gain(rounds, runner, BASELINE, "time") or SAME
        return Verdict(
            finalist, improved, len(rounds), overall, speedup, gain(rounds, winner, native, "time"), datasets, effects
        )

    def _settle(self, number: int) -> None:
        if (trial := self._lab.trials[number]).status == RUNNING:
            self._lab.put([replace(trial, status=MEASURED)])


def is_dispensable(group: list[str], loss: list[float], noise: float) -> bool:
    """What usually helps gets the benefit of the doubt. A single loss is that of the same binary, and certain."""
    doubt = math.exp(noise / math.sqrt(len(loss))) if len(loss) > 1 else 1
    plausible = max(sorted(loss)[len(loss) * 3 // 4], median(loss) * doubt)
    if group[0].startswith((NATIVE, "-funroll-loops")) and plausible > _WORTH_A_PROFILE:
        return False
    return median(loss) < (_WORTH_A_PROFILE if group == [PGO] else _WORTH_A_FLAG)


def as_fields(key: str, found: Estimate | None) -> dict[str, Any]:
    return {key: found and found.ratio, f"{key}_interval": found and [found.low, found.high]}
