"""The parts of the default strategy: the settings that usually matter, and steps away from the best so far."""

from collections.abc import Iterator

from tracetune.tuning.experiments.dimensions import Dimension
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.search.strategies.genetic import children
from tracetune.tuning.search.strategies.history import History
from tracetune.tuning.toolchain.compilers import FAST_MATH, LTO, NATIVE, PGO, UNROLL

_OPENINGS = (
    (NATIVE, UNROLL, FAST_MATH),
    (NATIVE, UNROLL),
    (NATIVE,),
    (NATIVE, UNROLL, PGO, LTO),
    (NATIVE, "-mprefer-vector-width=512"),
)
_OPENINGS_FOR_LESS_CODE = (("-Os",), ("-O2",), ("-Os", LTO))

_STARTING_POINTS = 3  # of the best trials
_PARENTS = 8  # of the best trials


def openings(space: Space) -> Iterator[Settings]:
    """Yields the sets of flags that an expert would try first, each as far as the space has them."""
    if space.experiment.search.objective in ("size", "compile_time"):
        yield from (_settings_with(space, flags) for flags in _OPENINGS_FOR_LESS_CODE)
    yield from (_settings_with(space, flags) for flags in _OPENINGS)


def single_changes(space: Space) -> list[Settings]:
    """Returns each likely choice by itself, on top of the baseline."""
    return [{name: choice} for name, choice in _likely_choices(list(space.dimensions.values()))]


def usual(history: History) -> Iterator[Settings]:
    """Yields the openings, and then each likely choice once, on top of the best trial so far."""
    yield from openings(history.space)

    swept: set[tuple[str, str]] = set()
    for trial in history.trials:
        if trial.strategy == "usual":
            swept.update(trial.settings.items())
    best = history.ranking[0].settings
    for name, choice in _likely_choices(history.dimensions):
        if (name, choice) not in swept:
            yield {**best, name: choice}


def climb(history: History) -> Iterator[Settings]:
    """Changes a few of the settings that often matter."""
    dimensions = [dimension for dimension in history.dimensions if dimension.is_usual]
    yield from _near_the_best(history, dimensions, most_changes=3)


def explore(history: History) -> Iterator[Settings]:
    """Changes many of the rare flags at once, since most of them leave the binary as it is."""
    dimensions = [dimension for dimension in history.dimensions if not dimension.is_usual]
    yield from _near_the_best(history, dimensions, most_changes=16)


def breed(history: History) -> Iterator[Settings]:
    """Crosses the best trials, with one mutation in a child on average."""
    yield from children(history, history.ranking[:_PARENTS], mutation_rate=1 / len(history.dimensions))


def _settings_with(space: Space, flags: tuple[str, ...]) -> Settings:
    settings = {}
    for name, dimension in space.dimensions.items():
        for choice in dimension.choices if dimension.kind == "flag" else ():
            first_flag = choice.partition(" ")[0]
            if first_flag in flags:
                settings[name] = choice
    return settings


def _likely_choices(dimensions: list[Dimension]) -> list[tuple[str, str]]:
    """Returns all the user's versions, then the first alternative of each usual flag, then the second, and so on."""
    steps = []
    for dimension in dimensions:
        if dimension.is_usual and dimension.kind != "pass":
            for index, choice in enumerate(dimension.choices[1:], 1):
                turn = index if dimension.kind in ("flag", "file flag") else 0
                steps.append((turn, dimension.name, choice))
    steps.sort(key=lambda step: step[0])
    return [(name, choice) for _, name, choice in steps]


def _near_the_best(history: History, dimensions: list[Dimension], *, most_changes: int) -> Iterator[Settings]:
    if not dimensions:
        return
    rng = history.rng
    while True:
        two_leaders = rng.choices(history.ranking[:_STARTING_POINTS], k=2)
        settings = dict(min(two_leaders, key=history.ranking.index).settings)
        changes = rng.randint(1, min(most_changes, len(dimensions)))
        for dimension in rng.sample(dimensions, changes):
            present = dimension.choice_in(settings)
            settings[dimension.name] = rng.choice([choice for choice in dimension.choices if choice != present])
        yield settings
