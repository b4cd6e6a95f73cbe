"""The settings that usually matter, and steps away from the best so far."""

from collections.abc import Iterator

from tracetune.tuning.experiments.space import Settings, Space
from tracetune.tuning.search.strategies.genetic import children
from tracetune.tuning.search.strategies.history import History
from tracetune.tuning.toolchain.compilers import FAST_MATH, LTO, NATIVE, PGO

_UNROLL, _WIDE, _LEVEL = "-funroll-loops", "-mprefer-vector-width=512", "-O2"
_OPENINGS = ((NATIVE, _UNROLL, FAST_MATH), (NATIVE, _UNROLL), (NATIVE,), (NATIVE, _UNROLL, PGO, LTO), (NATIVE, _WIDE))


def openings(space: Space) -> Iterator[Settings]:
    def chosen(*flags: str) -> Settings:
        return {
            name: choice
            for name, each in space.dimensions.items()
            for choice in each.choices
            if choice.partition(" ")[0] in flags
        }

    if space.experiment.search.objective in ("size", "compile_time"):
        yield from (chosen("-Os"), chosen(_LEVEL), chosen("-Os", LTO))
    yield from (chosen(*flags) for flags in _OPENINGS)


def usual(history: History) -> Iterator[Settings]:
    """After the openings, each likely choice once, on top of the best so far: versions, and then flags."""
    yield from openings(history.space)
    best = history.ranking[0].settings
    swept = {pair for each in history.trials if each.strategy == "usual" for pair in each.settings.items()}
    dimensions = [each for each in history.space.dimensions.values() if each.is_usual and each.kind != "pass"]
    steps = [
        (each.kind == "flag" and index, each.name, choice)
        for each in dimensions
        for index, choice in enumerate(each.choices[1:], 1)
        if (each.name, choice) not in swept
    ]
    for _, name, choice in sorted(steps, key=lambda step: step[0]):
        yield {**best, name: choice}


def climb(history: History) -> Iterator[Settings]:
    yield from _near_the_best(history, usual=True, most=3)


def explore(history: History) -> Iterator[Settings]:
    """Most rare flags leave the binary as it is, so many are changed at once."""
    yield from _near_the_best(history, usual=False, most=16)


def breed(history: History) -> Iterator[Settings]:
    yield from children(history, history.ranking[:8], 1 / len(history.space.dimensions))


def _near_the_best(history: History, usual: bool, most: int) -> Iterator[Settings]:
    chance, dimensions = history.chance, [each for each in history.space.dimensions.values() if each.is_usual == usual]
    while dimensions:
        start = dict(min(chance.choices(history.ranking[:3], k=2), key=history.ranking.index).settings)
        for each in chance.sample(dimensions, chance.randint(1, min(most, len(dimensions)))):
            now = start.get(each.name, each.choices[0])
            start[each.name] = chance.choice([choice for choice in each.choices if choice != now])
        yield start
