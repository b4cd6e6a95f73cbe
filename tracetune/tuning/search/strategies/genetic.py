"""A genetic search. Its genes are the dimensions in their order, so crossover keeps sequences of passes together."""

import math
from collections.abc import Iterator

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search.strategies.history import History

_SURVIVING_SHARE = 0.1
_MUTATION_RATE = 0.05
_TOURNAMENT_SIZE = 3


def propose(history: History) -> Iterator[Settings]:
    """The first generation is random. Each later one has the best so far, and children of the generation before."""
    search = history.space.experiment.search
    individuals = [trial for trial in history.trials if trial.strategy == "genetic"]
    if len(individuals) < search.population:
        while True:
            yield history.random_choices(history.dimensions)

    survivors = math.ceil(_SURVIVING_SHARE * search.population)
    births = search.population - survivors  # in each generation but the first
    generation = 1 + (len(individuals) - search.population) // births  # the one being born, counted from 0
    if generation >= search.generations:
        return

    ancestors = individuals[: search.population + (generation - 1) * births]
    if generation == 1:
        parents = ancestors
    else:
        fittest = sorted(ancestors, key=history.cost)[:survivors]
        parents = [*fittest, *ancestors[-births:]]
    yield from children(history, parents, _MUTATION_RATE)


def children(history: History, parents: list[Trial], mutation_rate: float) -> Iterator[Settings]:
    """Yields children without end. Each has one parent's choices up to a random point, and then another's."""
    rng = history.rng
    dimensions = history.dimensions
    while True:
        first = _tournament_winner(history, parents)
        second = _tournament_winner(history, parents)
        crossover = rng.randrange(len(dimensions) + 1)
        child = {}
        for index, dimension in enumerate(dimensions):
            if rng.random() < mutation_rate:
                child[dimension.name] = rng.choice(dimension.choices)
            else:
                parent = first if index < crossover else second
                child[dimension.name] = dimension.choice_in(parent.settings)
        yield child


def _tournament_winner(history: History, parents: list[Trial]) -> Trial:
    return min(history.rng.choices(parents, k=_TOURNAMENT_SIZE), key=history.cost)
