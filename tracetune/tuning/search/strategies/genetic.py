"""A genetic search. Its genes are the dimensions in their order, so crossover keeps runs of passes together."""

import math
from collections.abc import Iterator

from tracetune.tuning.experiments.space import Settings
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search.strategies.history import History

_SURVIVING, _MUTATION = 0.1, 0.05
_TOURNAMENT = 3


def genetic(history: History) -> Iterator[Settings]:
    """The first generation is random. Each later one has the best so far, and children of the one before."""
    search, dimensions = history.space.experiment.search, history.space.dimensions.values()
    own = [each for each in history.trials if each.strategy == "genetic"]
    survivors = math.ceil(_SURVIVING * search.population)
    born = search.population - survivors
    generation = 0 if len(own) < search.population else 1 + (len(own) - search.population) // born
    while generation == 0:
        yield history.random_choices(dimensions)
    if generation < search.generations:
        earlier = own[: search.population + (generation - 1) * born]
        best = sorted(earlier, key=history.cost)[:survivors]
        yield from children(history, earlier if generation == 1 else [*best, *earlier[-born:]], _MUTATION)


def children(history: History, parents: list[Trial], mutation: float) -> Iterator[Settings]:
    chance, dimensions = history.chance, list(history.space.dimensions.values())
    while True:
        pair = [min(chance.choices(parents, k=_TOURNAMENT), key=history.cost).settings for _ in range(2)]
        cut = chance.randrange(len(dimensions) + 1)
        yield {
            each.name: chance.choice(each.choices)
            if chance.random() < mutation
            else pair[at >= cut].get(each.name, each.choices[0])
            for at, each in enumerate(dimensions)
        }
