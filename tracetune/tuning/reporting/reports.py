"""An experiment's results as tables, curves and words."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.database import Results, stored_ids
from tracetune.tuning.results.statistics import SAME, Estimate, geometric_mean
from tracetune.tuning.results.trials import BASELINE, Effect, Trial
from tracetune.tuning.search.proof import as_fields
from tracetune.tuning.search.racing import NATIVE_REFERENCE
from tracetune.tuning.toolchain.compilers import NATIVE

# By objective: its column, its label, the word for better, and how it is shown
OBJECTIVES: dict[str, tuple[str, str, str, Callable[[float], str]]] = {
    "time": ("time_s", "Run time", "faster", partial(show, unit=Unit.SECONDS)),
    "size": ("size_bytes", "Code size", "smaller", partial(show, unit=Unit.BYTES)),
    "compile_time": ("compile_s", "Compile time", "faster to compile", partial(show, unit=Unit.SECONDS)),
    "memory": ("memory_bytes", "Memory", "leaner in memory", partial(show, unit=Unit.BYTES)),
    "energy": ("energy_j", "Energy", "leaner in energy", "{:.3g} J".format),
}
_MOST_EFFECTS = 12
times = "{:.2f}×".format


def with_interval(found: Estimate) -> str:
    return f"{times(found.ratio)} ({found.low:.2f} to {found.high:.2f})"


def round_values(results: Results, quantity: str, phase: str = "") -> dict[int, list[float]]:
    """By trial, a value for each of its rounds: the geometric mean over the datasets."""
    rounds, values = defaultdict(list), defaultdict(list)
    for run in list(results.runs):
        if (value := getattr(run, quantity)) and phase in ("", run.phase):
            rounds[run.trial, run.round].append(value)
    for (trial, _), own in rounds.items():
        values[trial].append(geometric_mean(own))
    return dict(values)


def trials_sheet(results: Results) -> Sheet:
    """The finalist's gain is the confirmed one. The others are the search's, from few runs."""
    trials, sheet = list(results.trials), Sheet()
    measured = [each.number if each.same_as is None else each.same_as for each in trials]
    winner = results.verdict.winner if results.verdict else None
    sheet.add("id", [f"{results.id}/{each.number}" for each in trials])
    sheet.add("status", ["winner" if each.number == winner else each.status for each in trials])
    sheet.add("strategy", [each.strategy for each in trials])
    confirmed = {results.verdict.finalist: results.verdict.gain.ratio} if results.verdict else {}
    sheet.add("gain", [confirmed.get(each) or 1 / trials[each].cost or None for each in measured], times)
    for quantity, (key, _, _, shown) in OBJECTIVES.items():
        values = round_values(results, quantity)
        sheet.add(
            key,
            [
                median(values[at]) if at in values else getattr(each, quantity, None)
                for each, at in zip(trials, measured, strict=True)
            ],
            shown,
        )
    counts = round_values(results, "time")
    sheet.add("runs", [len(counts.get(each.number, ())) for each in trials])
    sheet.add("settings", [each.labels for each in trials], " ".join)
    sheet.add("log", [each.log or None for each in trials], lambda log: log.splitlines()[0])
    return sheet


def experiments_sheet() -> Sheet:
    rows: list[tuple[object, ...]] = []
    for name in stored_ids():
        try:
            results = Results.find(name)
            outcome = (
                headline(results)
                if results.verdict
                else "Measured for `learn`"
                if results.facts.get("surveyed")
                else "Interrupted"
            )
            rows.append((name, results.facts["began"], len(results.trials), outcome))
        except FileError as error:
            rows.append((name, None, None, error.cause))
    return Sheet({key: [row[at] for row in rows] for at, key in enumerate(("id", "began", "trials", "outcome"))})


def best_so_far(results: Results) -> list[tuple[float, float, float]]:
    """For each measured trial: when it began, its gain, and the best gain up to then."""
    points, best = [], 1.0
    for trial in list(results.trials):
        if trial.cost < math.inf:
            points.append((trial.at_s, 1 / trial.cost, best := max(best, 1 / trial.cost)))
    return points


def pareto(results: Results, across: str, up: str) -> tuple[dict[int, tuple[float, float]], list[int]]:
    """Each working trial's two values, and those that no other beats in both, from left to right."""
    first, second = round_values(results, across), round_values(results, up)
    points = {
        each.number: (median(first[each.number]), median(second[each.number]))
        for each in list(results.trials)
        if each.number in first.keys() & second.keys() and not each.has_failed and each.strategy != NATIVE_REFERENCE
    }
    front: list[int] = []
    for number in sorted(points, key=points.__getitem__):
        front += [number] * (not front or points[number][1] < points[front[-1]][1])
    return points, front


def effects(results: Results) -> tuple[list[Effect], bool]:
    """The winner's, which were measured; or else a ridge regression's over the search. Says whether measured."""
    import numpy as np

    if results.verdict and results.verdict.improved:
        return results.verdict.effects, True
    trials = list(results.trials)
    costs = [(each, (each if each.same_as is None else trials[each.same_as]).cost) for each in trials]
    known = [(each, cost) for each, cost in costs if cost < math.inf]
    labels = sorted({label for each, _ in known if each.strategy != NATIVE_REFERENCE for label in each.labels})
    if not labels:
        return [], False
    used = np.array([[label in each.labels for label in labels] for each, _ in known], float)
    weights = np.linalg.solve(used.T @ used + 0.5 * np.eye(len(labels)), used.T @ -np.log([cost for _, cost in known]))
    largest = sorted(np.argsort(-np.abs(weights))[:_MOST_EFFECTS].tolist(), key=lambda at: -weights[at])
    return [Effect(labels[at], Estimate(*[math.exp(weights[at])] * 3)) for at in largest], False


def headline(results: Results) -> str:
    verdict, better = results.verdict, OBJECTIVES[results.experiment.search.objective][2]
    assert verdict
    return f"{times(verdict.gain.ratio)} {better} than the baseline" if verdict.improved else "No improvement"


def explanation(results: Results) -> str:
    verdict = results.verdict
    assert verdict
    interval = (
        f"{verdict.gain.low:.2f} to {verdict.gain.high:.2f} with 99% confidence, "
        f"from {verdict.pairs} fresh pairs of runs"
    )
    if verdict.improved:
        native = verdict.over_native and f" Its speed is {with_interval(verdict.over_native)} that of -O3 {NATIVE}."
        return f"{interval}; the output was checked in each.{native or ''}"
    if verdict.finalist == BASELINE:
        return "No trial gave another program that works."
    return f"The closest, trial {verdict.finalist}, gained {times(verdict.gain.ratio)}: {interval}."


def summary(results: Results) -> dict[str, Any]:
    """Without an improvement, the best is the baseline."""
    verdict, objective = results.verdict, results.experiment.search.objective
    assert verdict
    best, space = results.trials[verdict.winner], Space(results.experiment)
    recipe = space.recipe(best.settings)
    traces = {key: results.trace_of(number) for key, number in (("baseline", BASELINE), ("best", best.number))}
    return {
        "improved": verdict.improved,
        **as_fields("speedup", verdict.speedup if verdict.improved else SAME),
        "flags": best.flags,
        "trials": len(results.trials),
        "traces": {key: str(path) if path.exists() else None for key, path in traces.items()},
        "id": results.id,
        "best": f"{results.id}/{best.number}",
        "objective": objective,
        **as_fields("gain", verdict.gain if verdict.improved else SAME),
        **as_fields("speedup_over_native", verdict.over_native),
        "pairs": verdict.pairs,
        "closest": None
        if verdict.winner == verdict.finalist
        else {"id": f"{results.id}/{verdict.finalist}", **as_fields("gain", verdict.gain)},
        "settings": {
            name: choice
            for name, choice in best.settings.items()
            if space.dimensions[name].kind not in ("flag", "pass")
        },
        "compiler": recipe.compiler.command,
        "sources": list(recipe.sources),
        "environment": space.environment(best.settings),
        "passes": list(recipe.passes),
        "effects": [
            {"setting": each.setting, **as_fields("gain", each.gain)} for each in verdict.effects if verdict.improved
        ],
        "datasets": verdict.datasets,
        "pareto": [
            f"{results.id}/{each}" for each in pareto(results, "time", "size" if objective == "time" else objective)[1]
        ],
        "seconds": results.facts["spent_s"],
        "notes": results.facts["notes"],
    }


def datasets_sheet(results: Results) -> Sheet:
    datasets = results.verdict.datasets if results.verdict else {}
    sheet = Sheet({"dataset": list(datasets)})
    for key in ("baseline_s", "best_s"):
        sheet.add(key, [each[key] for each in datasets.values()], OBJECTIVES["time"][3])
    for key in ("speedup", "speedup_over_native"):
        found = [each[key] and Estimate(each[key], *each[f"{key}_interval"]) for each in datasets.values()]
        sheet.add(key, found, with_interval)
    return sheet


def flags_text(trial: Trial) -> str:
    return shlex.join(trial.flags)
