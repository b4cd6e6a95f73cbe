"""Searches the parameters a group at a time, while the others stay at the best so far, as ATLAS does."""

from collections.abc import Iterator
from itertools import islice, product

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.search.strategies.history import History

_MOST_POINTS_OF_A_GROUP = 100_000


def propose(history: History) -> Iterator[Settings]:
    """The first sweep tries each group's values once. Later ones try them again beside the winners of the others."""
    space = history.space
    best = history.ranking[0].settings
    groups = _groups(space)
    for group in groups:
        seen = {_choices_in(space, group, trial.settings) for trial in history.trials}
        yield from (
            settings for settings in _points(space, group, best) if _choices_in(space, group, settings) not in seen
        )
    for group in groups:
        yield from _points(space, group, best)


def _groups(space: Space) -> list[list[str]]:
    """Without groups, what the model names is one. Whatever is in no group comes last, each by itself."""
    named = space.experiment.space.groups or [space.model.names if space.model else ()]
    groups = [[name for name in space.dimensions if name in group] for group in named]
    alone = [[name] for name in space.dimensions if not any(name in group for group in groups)]
    return [group for group in groups if group] + alone


def _choices_in(space: Space, group: list[str], settings: Settings) -> tuple[str, ...]:
    return tuple(space.dimensions[name].choice_in(settings) for name in group)


def _points(space: Space, group: list[str], origin: Settings) -> list[Settings]:
    """Those that the constraints allow. If the model tells them apart, only its best are left."""
    combinations = islice(product(*(space.dimensions[name].choices for name in group)), _MOST_POINTS_OF_A_GROUP)
    points: list[Settings] = [{**origin, **dict(zip(group, choices, strict=True))} for choices in combinations]
    points = [settings for settings in points if not space.broken_constraint(settings)]
    model = space.model
    if not model or model.names.isdisjoint(group):
        return points
    features = next(iter(space.experiment.inputs.values())).features
    points.sort(key=lambda settings: -model.value(space.values(settings) | features))
    return points[: space.experiment.space.model_keeps]
