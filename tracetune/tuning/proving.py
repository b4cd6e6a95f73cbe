"""Proves a version that was found without a search of the usual kind, as an experiment of just it and the baseline."""

from dataclasses import replace
from typing import Any

from tracetune.basics.progress import Progress
from tracetune.tuning import session
from tracetune.tuning.experiments.constraints import as_value
from tracetune.tuning.experiments.experiment import Choices, Experiment, Values, baseline_only
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.reporting import reports, verdicts
from tracetune.tuning.running.commands import Control

SHORTEST_PROOF_S = 10.0


def prove(
    experiment: Experiment, settings: Settings, budget_s: float, control: Control, progress: Progress, traces: bool
) -> dict[str, Any]:
    """Returns what `tune` would print as JSON, and its verdict in words. It is stored like any other experiment."""
    search = replace(
        experiment.search, budget=max(budget_s, SHORTEST_PROOF_S), trials=0, strategy="exhaustive", warm_start=False
    )
    alone = replace(experiment, space=_only(experiment.space, settings), search=search)
    return tuned(alone, control, progress, traces, given=settings)


def tuned(
    experiment: Experiment, control: Control, progress: Progress, traces: bool, given: Settings | None = None
) -> dict[str, Any]:
    """Carries out an experiment whose budget begins now."""
    results = session.prepare(experiment, resume=False)
    control.began_s = control.clock()
    session.carry_out(results, control, progress, record=traces, given=given)
    words = {"headline": verdicts.headline(results), "explanation": verdicts.explanation(results)}
    return reports.summary(results) | words


def _only(space: Choices, settings: Settings) -> Choices:
    """A space that has only the baseline's values and these. A constraint ties the settings to each other."""

    def pairs(values: Values) -> Values:
        return {
            name: (choices[0], settings[name]) if name in settings else choices[:1] for name, choices in values.items()
        }

    listed = {
        name: choices
        for name, choices in (space.defines | space.parameters | space.environment).items()
        if name in settings
    }
    is_chosen = " and ".join(f"{name} == {as_value(settings[name])!r}" for name in listed)
    is_baseline = " and ".join(f"{name} == {as_value(choices[0])!r}" for name, choices in listed.items())
    first = baseline_only(space)
    return replace(
        first,
        sources=first.sources
        | {name: files for name, files in space.sources.items() if name == settings.get("sources")},
        defines=pairs(space.defines),
        parameters=pairs(space.parameters),
        environment=pairs(space.environment),
        constraints=(f"{is_chosen} or {is_baseline}",) if len(listed) > 1 else (),
    )
