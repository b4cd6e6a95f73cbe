"""The numbers behind an experiment's plots.

The panel asks for them while the experiment is still running, so the lists of trials and runs are copied before use.
"""

import math
from collections import defaultdict
from statistics import median

from tracetune.tuning.results.database import Results
from tracetune.tuning.results.statistics import Estimate, geometric_mean
from tracetune.tuning.results.trials import Effect, Trial

_MOST_EFFECTS = 12
_RIDGE_PENALTY = 0.5


def round_values(results: Results, quantity: str, phase: str = "") -> dict[int, list[float]]:
    """Returns by trial a value for each of its rounds, of one phase or of all: the geometric mean over the datasets."""
    by_round = defaultdict(list)
    for run in results.runs.copy():
        value = getattr(run, quantity)
        if value and phase in ("", run.phase):
            by_round[run.trial, run.round].append(value)
    by_trial = defaultdict(list)
    for (number, _), values in by_round.items():
        by_trial[number].append(geometric_mean(values))
    return dict(by_trial)


def best_so_far(results: Results) -> list[tuple[float, float, float]]:
    """Returns for each measured trial when it began, its gain, and the best gain up to then."""
    points = []
    best_gain = 1.0
    for trial in results.trials.copy():
        if trial.cost < math.inf:
            gain = 1 / trial.cost
            best_gain = max(best_gain, gain)
            points.append((trial.at_s, gain, best_gain))
    return points


def pareto(results: Results, across: str, up: str) -> tuple[dict[int, tuple[float, float]], list[int]]:
    """Returns two quantities of each working trial, and from left to right the trials that no other beats in both."""
    x_values = round_values(results, across)
    y_values = round_values(results, up)
    points = {}
    for trial in results.trials.copy():
        number = trial.number
        if number in x_values and number in y_values and not trial.has_failed and not trial.is_reference:
            points[number] = (median(x_values[number]), median(y_values[number]))

    front = []
    lowest_y = math.inf
    for number, (_, y) in sorted(points.items(), key=lambda item: item[1]):
        if y < lowest_y:
            front.append(number)
            lowest_y = y
    return points, front


def effects(results: Results) -> tuple[list[Effect], bool]:
    """Returns what each setting gains, and whether that was measured.

    Only a winner's effects are. Without a winner, they are estimated from the trials of the search.
    """
    if results.verdict and results.verdict.improved:
        return results.verdict.effects, True
    return _estimated_effects(results.trials.copy()), False


def _estimated_effects(trials: list[Trial]) -> list[Effect]:
    """Returns the largest effects by a ridge regression of the trials' log gains on their settings, the best first."""
    import numpy as np

    measured = [trial for trial in trials if trials[trial.measured_as].cost < math.inf]
    labels = sorted({label for trial in measured if not trial.is_reference for label in trial.labels})
    if not labels:
        return []

    has_setting = np.array([[label in trial.labels for label in labels] for trial in measured], float)
    log_gains = -np.log([trials[trial.measured_as].cost for trial in measured])
    penalty = _RIDGE_PENALTY * np.eye(len(labels))
    weights = np.linalg.solve(has_setting.T @ has_setting + penalty, has_setting.T @ log_gains)

    largest = np.argsort(-np.abs(weights))[:_MOST_EFFECTS].tolist()
    estimated = []
    for index in sorted(largest, key=lambda index: -weights[index]):
        gain = math.exp(weights[index])
        estimated.append(Effect(labels[index], Estimate(gain, gain, gain)))
    return estimated
