"""`predict`: picks the version with the best speed over work, if the expected calls repay its conversion."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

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

_WORK_LINE = re.compile(rf"^((?:\w+=[^\s:]+ *)+): *{NUMBER.pattern}\s*$", re.MULTILINE)


@dataclass(frozen=True)
class _Forecast:
    settings: Settings
    label: str
    work: float
    timing: Timing  # in the units of the profile

    def total(self, calls: float) -> float:
        return self.timing.setup + calls * self.timing.call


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
        choice = min(forecasts, key=lambda forecast: forecast.total(calls))
        progress("Checking the choice", 0.0)
        measured, objection = _check(runner, choice, dataset) if choice is not baseline else (None, "")
        spent_s = control.clock() - began_s - profile_s

    converts = choice is not baseline and not objection
    proof = (
        prove(experiment, choice.settings, SHORTEST_PROOF_S, control, progress, traces) if converts and proves else None
    )
    if proof and not proof["improved"]:
        converts, objection = False, "the experiment could not prove a gain"
    chosen = choice if converts else baseline
    return {
        "headline": f"Use {choice.label}" if converts else f"Keep {baseline.label}",
        "explanation": _explanation(forecasts[0], choice, baseline, calls, objection, measured, proof),
        "converts": converts,
        "settings": dict(chosen.settings),
        "predicted_speedup": baseline.timing.call / chosen.timing.call,
        "measured_speedup": measured,
        "calls": calls,
        "ranking": [_record(forecast, baseline) for forecast in forecasts],
        "seconds": spent_s,
        "profile_seconds": None if kept else profile_s,
        "proof": proof,
        "notes": [*profile.notes, *(proof["notes"] if proof else [])],
    }


def ranking_sheet(ranking: list[dict[str, Any]]) -> Sheet:
    keys = ("version", "work", "predicted_speedup", "calls_to_repay")
    columns = {key: [row[key] for row in ranking] for key in keys}
    return Sheet(columns, {"work": "{:.2f}".format, "predicted_speedup": times, "calls_to_repay": "{:,}".format})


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


def _check(runner: Runner, choice: _Forecast, dataset: str) -> tuple[float | None, str]:
    """The model may be wrong for this input. Returns the speed-up of one run, and what speaks against the choice."""
    try:
        before, after = (timed(runner, settings, dataset) for settings in ({}, choice.settings))
    except Failure as failure:
        return None, f"it failed on this input: {failure.log.splitlines()[0]}"
    needed = _calls_to_repay(before, after)
    if needed is None:
        return before.call / after.call, "a run of it was no faster"
    if needed > runner.experiment.prediction.calls:
        return before.call / after.call, f"a run showed that only {needed:,} calls would repay its conversion"
    return before.call / after.call, ""


def _calls_to_repay(before: Timing, after: Timing) -> int | None:
    saved = before.call - after.call
    return math.ceil(max(after.setup - before.setup, 0) / saved) if saved > 0 else None


def _record(forecast: _Forecast, baseline: _Forecast) -> dict[str, Any]:
    return {
        "version": forecast.label,
        "settings": dict(forecast.settings),
        "work": forecast.work,
        "predicted_speedup": baseline.timing.call / forecast.timing.call,
        "calls_to_repay": _calls_to_repay(baseline.timing, forecast.timing),
    }


def _explanation(
    fastest: _Forecast,
    choice: _Forecast,
    baseline: _Forecast,
    calls: float,
    objection: str,
    measured: float | None,
    proof: dict[str, Any] | None,
) -> str:
    if fastest is baseline:
        return "Every other version would add more work on this input than its speed makes up for."
    subject = fastest if choice is baseline else choice
    speedup = times(baseline.timing.call / subject.timing.call)
    sentences = [f"The model gives {subject.label} a speed-up of {speedup}, with {subject.work:.2f} times the work."]
    if needed := _calls_to_repay(baseline.timing, subject.timing):
        sentences.append(f"Its conversion is repaid after {counted(needed, 'call')}, and {calls:,.0f} are expected.")
    if objection:
        sentences.append(f"But {objection}.")
    elif proof:
        sentences.append(f"A call is {proof['headline']}: {proof['explanation']}")
    elif measured:
        sentences.append(f"One run measured {times(measured)}, which is no proof.")
    return " ".join(sentences)
