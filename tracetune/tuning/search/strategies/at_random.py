"""Draws every choice at random."""

from collections.abc import Iterator

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.search.strategies.history import History


def propose(history: History) -> Iterator[Settings]:
    while True:
        yield history.random_choices(history.dimensions)
