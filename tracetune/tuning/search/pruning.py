"""Drops those of the winner's settings that gain nothing, and measures what each of the others gains."""

import math
from statistics import median

from tracetune.tuning.experiments.settings import HOT_FILES, Settings, file_of, variable_setting
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.statistics import estimate
from tracetune.tuning.results.trials import Effect
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.strategies.history import Proposal
from tracetune.tuning.toolchain.compilers import LTO, NATIVE, PGO, UNROLL

_MOST_ROUNDS = 7  # for one group of settings
_FEWEST_ROUNDS = 3
_SHARE_OF_SPARE_TIME = 0.7
_SHARE_OF_TIME_PER_GROUP = 0.1

_WORTH_A_FLAG = 1.01
_WORTH_A_PROFILE = 1.03  # more, as a profile complicates the user's build
_USUALLY_HELPFUL = (NATIVE, UNROLL, PGO, LTO, variable_setting(""))


def prune(racer: Racer, schedule: Schedule, best: int) -> tuple[int, list[Effect]]:
    """Returns the trial that is left of the best one, and the effect of each of its settings.

    Settings are dropped in ever smaller groups. Each step is compared with the best trial itself and not with the step
    before, so that small losses cannot add up. A group stays if there is no time to try without it.
    """
    until_s = racer.spent_s + _SHARE_OF_SPARE_TIME * schedule.spare_s(best)
    groups = _first_groups(racer.space, list(racer.trials[best].settings))
    current = best
    losses_without: dict[str, list[float]] = {}  # by the name of a setting that stays

    while groups:
        group = [name for name in groups.pop(0) if name in racer.trials[current].settings]
        settings = racer.space.without(racer.trials[current].settings, group)
        least_s = racer.executor.build_seconds([settings]) + 2 * _FEWEST_ROUNDS * racer.run_s(best)
        if not group or racer.spent_s + least_s > until_s:
            continue
        reduced, losses = _try_without(racer, schedule, settings, current=current, best=best)
        if losses and is_dispensable(group, losses, racer.noise):
            current = reduced
        elif len(group) > 1:
            middle = len(group) // 2
            groups += [group[:middle], group[middle:]]
        else:
            losses_without[group[0]] = losses

    pruned = racer.trials[current]
    effects = []
    for name, label in zip(pruned.settings, pruned.labels, strict=True):
        losses = losses_without.get(name, [])
        if name != HOT_FILES:
            effects.append(Effect(label, estimate(losses) if losses else None))
    return current, effects


def is_dispensable(group: list[str], losses: list[float], noise: float) -> bool:
    """Returns whether a group of settings can go, given the factor that was lost without it in each round."""
    seems_harmful = median(losses) < 1 / _WORTH_A_PROFILE
    if (
        group[0].startswith(_USUALLY_HELPFUL)
        and not seems_harmful
        and _largest_plausible(losses, noise) > _WORTH_A_PROFILE
    ):
        return False
    worthwhile_gain = _WORTH_A_PROFILE if group == [PGO] else _WORTH_A_FLAG
    return median(losses) < worthwhile_gain


def _largest_plausible(losses: list[float], noise: float) -> float:
    if len(losses) == 1:
        return losses[0]  # a single loss comes from the same binary, so it is certain
    upper_quartile = sorted(losses)[len(losses) * 3 // 4]
    standard_error = noise / math.sqrt(len(losses))
    return max(upper_quartile, median(losses) * math.exp(standard_error))


def _first_groups(space: Space, names: list[str]) -> list[list[str]]:
    """Returns all the settings that seldom matter as one group, and then each other one, the least likely first."""
    dimensions = [space.dimensions[name] for name in names if name in space.dimensions]
    rare = [dimension.name for dimension in dimensions if not dimension.is_usual or dimension.kind == "pass"]
    rare += [name for name in names if file_of(name)]
    groups = [rare] if rare else []
    groups.extend([name] for name in reversed(names) if name not in rare and name != HOT_FILES)
    return groups


def _try_without(
    racer: Racer, schedule: Schedule, settings: Settings, *, current: int, best: int
) -> tuple[int, list[float]]:
    """Returns the trial with these fewer settings than `current`, and its loss against the best in each round.

    There are no losses if the program does not work so.
    """
    seconds = _SHARE_OF_TIME_PER_GROUP * schedule.left_s
    count = max(schedule.affordable_rounds(seconds, [best, best], most=_MOST_ROUNDS), _FEWEST_ROUNDS)
    if racer.space.broken_constraint(settings):
        return current, []

    (reduced,) = racer.enter([Proposal(settings, "pruning")])
    reduced_binary = racer.trials[reduced].measured_as
    best_binary = racer.trials[best].measured_as
    if reduced_binary in (best_binary, racer.trials[current].measured_as):
        return reduced, [1.0]

    rounds = racer.rounds({reduced_binary, best_binary}, "pruning", count)
    racer.mark_measured(reduced_binary)
    if racer.trials[reduced_binary].has_failed:
        return reduced, []
    return reduced, racer.gains(rounds, of=best_binary, over=reduced_binary)
