"""`predict`: picks the version with the best speed over work, if the expected calls repay its conversion."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.checking import NUMBER, as_number
from tracetune.tuning.measure.runner import Runner, passing_runner
from tracetune.tuning.predicting.profiling import Profile, Timing, kept_profile, measure_profile, timed
from tracetune.tuning.proving import SHORTEST_PROOF_S, prove
from tracetune.tuning.reporting.objectives import times
from tracetune.tuning.running.commands import Control

_MODELS_ERROR = 1.3
_MOST_CONTENDERS = 3
_WORK_LINE = re.compile(rf"^((?:\w+=[^\s:]+ *)+): *{NUMBER.pattern}\s*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class _Forecast:
    settings: Settings
    label: str
    work: float
    timing: Timing  # in the units of the profile

    def total(self, calls: float) -> float:
        return self.timing.total(calls)


class _Checked(NamedTuple):
    timings: dict[_Forecast, Timing]
    notes: list[str]


def predict(
    experiment: Experiment, control: Control, progress: Progress, *, fresh: bool, proves: bool, traces: bool
) -> dict[str, Any]:
    """Returns what the command prints as JSON."""
    experiment = _prepared(experiment)
    calls = experiment.prediction.calls
    (dataset,) = experiment.inputs
    progress("Building the baseline", 0.0)
    with passing_runner(experiment, control) as runner:
        try:
            runner.build({})
        except Failure as failure:
            raise runner.baseline_error(failure) from None
        began_s = control.clock()
        runner.learn_baseline(repeats=0)
        work = _work_lines(runner, dataset)
        profile_began_s = control.clock()
        kept = None if fresh else kept_profile(runner)
        profile = kept or measure_profile(runner, progress)
        profile_s = control.clock() - profile_began_s

        forecasts = _forecasts(runner, profile, work, dataset)
        baseline = forecasts[0]
        forecasts.sort(key=lambda forecast: forecast.timing.call)
        favourite = min(forecasts, key=lambda forecast: forecast.total(calls))
        progress("Checking the choice", 0.0)
        checked = _check(runner, _contenders(forecasts, baseline, calls), dataset)
        spent_s = control.clock() - began_s - profile_s

    choice = min(checked.timings, key=lambda forecast: checked.timings[forecast].total(calls), default=baseline)
    proof = None
    if proves and choice is not baseline:
        proof = prove(experiment, choice.settings, SHORTEST_PROOF_S, control, progress, traces)
    converts = choice is not baseline and (not proof or proof["improved"])
    chosen = choice if converts else baseline
    sentences = [
        _of_the_model(forecasts[0] if favourite is baseline else favourite, baseline, calls),
        _of_the_runs(checked, baseline, choice),
        f"The proof on one call: {proof['headline']}. {proof['explanation']}" if proof else "",
    ]
    return {
        "headline": f"{'Use' if converts else 'Keep'} {chosen.label}",
        "explanation": " ".join(filter(None, sentences)),
        "converts": converts,
        "settings": dict(chosen.settings),
        "models_settings": dict(favourite.settings),
        "calls": calls,
        "ranking": [_record(forecast, baseline, checked) for forecast in forecasts],
        "seconds": spent_s,
        "profile_seconds": None if kept else profile_s,
        "proof": proof,
        "notes": [*profile.notes, *checked.notes, *(proof["notes"] if proof else [])],
    }


def ranking_sheet(ranking: list[dict[str, Any]]) -> Sheet:
    keys = ("version", "work", "predicted_speedup", "calls_to_repay", "measured_speedup")
    columns = {key: [row[key] for row in ranking] for key in keys}
    sheet = Sheet(columns, {"work": "{:.2f}".format, "calls_to_repay": "{:,}".format})
    sheet.shown_as.update(predicted_speedup=times, measured_speedup=times)
    return sheet


def _prepared(experiment: Experiment) -> Experiment:
    prediction = experiment.prediction
    if not (prediction.profile and prediction.work):
        raise FileError(experiment.name, "a prediction needs the keys profile and work in the table [prediction]")
    if len(experiment.inputs) > 1:
        raise FileError(experiment.name, "a prediction is for one input, and this has several datasets")
    if not experiment.is_about_speed or (prediction.setup_from and experiment.search.higher_is_better):
        raise FileError(experiment.name, "a prediction weighs seconds, so the objective must be a time")
    ignored = (*experiment.check.ignore, *filter(None, [prediction.setup_from]))
    return replace(
        experiment, space=replace(experiment.space, flags="none"), check=replace(experiment.check, ignore=ignored)
    )


def _work_lines(runner: Runner, dataset: str) -> list[tuple[dict[str, str], float]]:
    """Reads lines such as "ROWS=2 COLUMNS=3: 1.42"."""
    given = runner.datasets[dataset]
    args = runner.experiment.prediction.work.replace("{args}", given.args)
    lines = []
    for choices, number in _WORK_LINE.findall(runner.baseline_output_on(replace(given, args=args))):
        if 0 < as_number(number) < math.inf:
            lines.append((dict(word.split("=", 1) for word in choices.split()), as_number(number)))
    return lines


def _forecasts(
    runner: Runner, profile: Profile, work_lines: list[tuple[dict[str, str], float]], dataset: str
) -> list[_Forecast]:
    """The baseline comes first. A version for which the program states no work is left out."""
    space = runner.space
    forecasts = []
    for settings, timing in profile.versions:
        chosen = space.chosen(settings)
        stated = (work for choices, work in work_lines if choices.items() <= chosen.items())
        work = next(stated, None if settings else 1.0)
        if work and not (settings and space.broken_constraint(settings, [runner.datasets[dataset]])):
            label = " ".join(space.labels({name: chosen[name] for name in space.dimensions}))
            forecasts.append(_Forecast(settings, label, work, Timing(timing.call * work, timing.setup * work)))
    if len(forecasts) == 1:
        example = " ".join(f"{name}={dimension.choices[1]}" for name, dimension in space.dimensions.items())
        problem = f"with the arguments {runner.experiment.prediction.work} it must print lines such as '{example}: 1.4'"
        raise FileError(runner.experiment.name, problem)
    return forecasts


def _contenders(forecasts: list[_Forecast], baseline: _Forecast, calls: float) -> list[_Forecast]:
    """The baseline, and the few versions that the model cannot tell from its favourite."""
    ranked = sorted(forecasts, key=lambda forecast: forecast.total(calls))
    limit = _MODELS_ERROR * ranked[0].total(calls)
    close = [forecast for forecast in ranked if forecast is not baseline and forecast.total(calls) <= limit]
    return [baseline, *close[:_MOST_CONTENDERS]] if close else []


def _check(runner: Runner, contenders: list[_Forecast], dataset: str) -> _Checked:
    """Runs each once, since the model may be wrong for this input, and so may a version's results."""
    checked = _Checked({}, [])
    for forecast in contenders:
        try:
            checked.timings[forecast] = timed(runner, forecast.settings, dataset)
        except Failure as failure:
            if not forecast.settings:
                raise runner.baseline_error(failure) from None
            checked.notes.append(f"{forecast.label} fails on this input: {failure.log.splitlines()[0]}")
    return checked


def _calls_to_repay(before: Timing, after: Timing) -> int | None:
    saved = before.call - after.call
    return math.ceil(max(after.setup - before.setup, 0) / saved) if saved > 0 else None


def _record(forecast: _Forecast, baseline: _Forecast, checked: _Checked) -> dict[str, Any]:
    timings = checked.timings
    return {
        "version": forecast.label,
        "settings": dict(forecast.settings),
        "work": forecast.work,
        "predicted_speedup": baseline.timing.call / forecast.timing.call,
        "calls_to_repay": _calls_to_repay(baseline.timing, forecast.timing),
        "measured_speedup": timings[baseline].call / timings[forecast].call if forecast in timings else None,
    }


def _of_the_model(forecast: _Forecast, baseline: _Forecast, calls: float) -> str:
    if forecast is baseline:
        return "By the model, every other version adds more work on this input than its speed makes up for."
    speedup = times(baseline.timing.call / forecast.timing.call)
    text = f"The model gives {forecast.label} a speed-up of {speedup}, with {forecast.work:.2f} times the work."
    if needed := _calls_to_repay(baseline.timing, forecast.timing):
        text += f" Its conversion is repaid after {counted(needed, 'call')}, against {calls:,.0f} expected."
    return text


def _of_the_runs(checked: _Checked, baseline: _Forecast, choice: _Forecast) -> str:
    if len(checked.timings) < 2:
        return ""
    text = f"With one run each of the baseline and {counted(len(checked.timings) - 1, 'close version')},"
    if choice is baseline:
        return f"{text} none repaid its conversion."
    speedup = times(checked.timings[baseline].call / checked.timings[choice].call)
    return f"{text} {choice.label} did best, at {speedup}."
