"""An experiment's results as tables and as JSON."""

import math
import shlex
from statistics import median
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.sheet import Sheet
from tracetune.tuning.experiments.experiment import PRINTED
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.reporting import verdicts
from tracetune.tuning.reporting.objectives import OBJECTIVES, times, with_interval
from tracetune.tuning.reporting.plot_data import pareto, round_values
from tracetune.tuning.results.database import Results, stored_ids
from tracetune.tuning.results.statistics import SAME, Estimate, estimate_fields
from tracetune.tuning.results.trials import BASELINE, Trial, Verdict


def flags_text(trial: Trial) -> str:
    return shlex.join(trial.flags)


def environment_text(results: Results, trial: Trial) -> str:
    variables = Space(results.experiment).environment(trial.settings)
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def trials_sheet(results: Results) -> Sheet:
    trials = results.trials.copy()  # the experiment may still be running
    verdict = results.verdict
    sheet = Sheet()
    sheet.add("id", [results.trial_id(trial.number) for trial in trials])
    sheet.add("status", [_shown_status(trial, verdict) for trial in trials])
    sheet.add("strategy", [trial.strategy for trial in trials])
    sheet.add("gain", [_gain_of(trials[trial.measured_as], trials, verdict) for trial in trials], times)
    for quantity, words in OBJECTIVES.items():
        if quantity == PRINTED and not results.experiment.search.objective_from:
            continue
        values = round_values(results, quantity)
        sheet.add(words.column, [_typical_value(trial, quantity, values) for trial in trials], words.show)
    timed_rounds = round_values(results, "time")
    sheet.add("runs", [len(timed_rounds.get(trial.number, ())) for trial in trials])
    sheet.add("predicted", [trial.predicted for trial in trials], times)
    sheet.add("settings", [trial.labels for trial in trials], " ".join)
    sheet.add("log", [trial.log or None for trial in trials], lambda log: log.splitlines()[0])
    return sheet


def experiments_sheet() -> Sheet:
    """Lists the stored experiments. One that cannot be opened has the reason as its outcome."""
    rows = [_experiment_row(experiment_id) for experiment_id in stored_ids()]
    return Sheet({key: [row.get(key) for row in rows] for key in ("id", "began", "trials", "outcome")})


def datasets_sheet(results: Results) -> Sheet:
    datasets = results.verdict.datasets if results.verdict else {}
    sheet = Sheet({"dataset": list(datasets)})
    if datasets and all("gain" in fields for fields in datasets.values()):  # the run's time is then beside the point
        sheet.add("gain", [_estimate_in(fields, "gain") for fields in datasets.values()], with_interval)
        return sheet
    for key in ("baseline_s", "best_s"):
        sheet.add(key, [fields[key] for fields in datasets.values()], OBJECTIVES["time"].show)
    for key in ("speedup", "speedup_over_native"):
        sheet.add(key, [_estimate_in(fields, key) for fields in datasets.values()], with_interval)
    return sheet


def summary(results: Results) -> dict[str, Any]:
    """Returns what `tune` prints as JSON. Without an improvement, the best is the baseline."""
    verdict = results.verdict
    assert verdict
    best = results.trials[verdict.winner]
    best_effects = verdict.effects if verdict.improved else []
    return {
        "improved": verdict.improved,
        **estimate_fields("speedup", verdict.speedup if verdict.improved else SAME),
        "flags": best.flags,
        "trials": len(results.trials),
        "traces": {"baseline": _trace_if_recorded(results, BASELINE), "best": _trace_if_recorded(results, best.number)},
        "id": results.id,
        "best": results.trial_id(best.number),
        "objective": results.experiment.search.quantity,
        **estimate_fields("gain", verdict.gain if verdict.improved else SAME),
        **estimate_fields("speedup_over_native", verdict.over_native),
        "pairs": verdict.pairs,
        "closest": _closest(results, verdict),
        **_version_fields(Space(results.experiment), best),
        "effects": [{"setting": effect.setting, **estimate_fields("gain", effect.gain)} for effect in best_effects],
        "datasets": verdict.datasets,
        "pareto": _pareto_ids(results),
        "seconds": results.facts["spent_s"],
        "notes": results.facts["notes"],
        "outcome": verdicts.outcome(verdict),
        "candidates": verdicts.candidates(results),
        "smallest_visible_gain": verdict.smallest_visible_gain,
        "budget_needed_s": results.facts.get("budget_needed_s"),
        "checked": results.facts.get("checked"),
        "findings": results.facts.get("findings", []),
        "why": results.facts.get("why", []),
        "untried": results.facts.get("untried", []),
        "rejected": verdicts.rejected(results),
        "predictions": verdicts.predictions(results),
        "generated": results.facts.get("generated", {}),
    }


def _shown_status(trial: Trial, verdict: Verdict | None) -> str:
    if verdict and trial.number == verdict.winner:
        return "winner"
    return trial.status.value


def _gain_of(trial: Trial, trials: list[Trial], verdict: Verdict | None) -> float | None:
    """The finalist's gain is the confirmed one. The others are the search's, from few runs."""
    if verdict and trial.number == trials[verdict.finalist].measured_as:
        return verdict.gain.ratio
    if trial.cost == math.inf:
        return None
    return 1 / trial.cost


def _typical_value(trial: Trial, quantity: str, values_by_trial: dict[int, list[float]]) -> float | None:
    if trial.measured_as in values_by_trial:
        return median(values_by_trial[trial.measured_as])
    return getattr(trial, quantity, None)  # the size and the compile time are known without a run


def _experiment_row(experiment_id: str) -> dict[str, Any]:
    try:
        results = Results.find(experiment_id)
    except FileError as error:
        return {"id": experiment_id, "outcome": error.cause}
    if results.verdict:
        outcome = verdicts.headline(results)
    elif results.facts.get("surveyed"):
        outcome = "Measured for `learn`"
    else:
        outcome = "Interrupted"
    return {"id": experiment_id, "began": results.facts["began"], "trials": len(results.trials), "outcome": outcome}


def _estimate_in(fields: dict[str, Any], key: str) -> Estimate | None:
    """The reverse of `estimate_fields`."""
    if not fields[key]:
        return None
    return Estimate(fields[key], *fields[f"{key}_interval"])


def _trace_if_recorded(results: Results, number: int) -> str | None:
    trace = results.trace_of(number)
    return str(trace) if trace.exists() else None


def _closest(results: Results, verdict: Verdict) -> dict[str, Any] | None:
    if verdict.winner == verdict.finalist:
        return None
    return {"id": results.trial_id(verdict.finalist), **estimate_fields("gain", verdict.gain)}


def _version_fields(space: Space, trial: Trial) -> dict[str, Any]:
    """Returns what it takes, apart from the flags, to build and run a trial."""
    recipe = space.recipe(trial.settings)
    return {
        "settings": {name: choice for name, choice in trial.settings.items() if space.is_version(name)},
        "file_flags": {file: list(flags) for file, flags in recipe.file_flags},
        "hot_files": list(recipe.hot_files),
        "compiler": recipe.compiler.command if space.experiment.is_built else None,
        "sources": list(recipe.sources),
        "environment": space.environment(trial.settings),
        "passes": list(recipe.passes),
    }


def _pareto_ids(results: Results) -> list[str]:
    """Weighs the run time against the objective, or against the size if the objective is the run time."""
    objective = results.experiment.search.objective
    _, front = pareto(results, "time", "size" if objective == "time" else objective)
    return [results.trial_id(number) for number in front]
