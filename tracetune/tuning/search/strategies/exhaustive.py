"""Tries every point of the space."""

from collections.abc import Iterator
from itertools import product

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.search.strategies.history import History


def propose(history: History) -> Iterator[Settings]:
    """The first dimensions matter most, so they change fastest."""
    dimensions = history.dimensions[::-1]
    names = [dimension.name for dimension in dimensions]
    for choices in product(*(dimension.choices for dimension in dimensions)):
        yield dict(zip(names, choices, strict=True))
