"""Describes a program, remembers its winner, and suggests flags from the known programs that are most like it."""

import hashlib
import math
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import pstdev
from typing import NamedTuple

from tracetune.basics.folders import results_folder
from tracetune.basics.sheet import Sheet
from tracetune.readers.opening import open_trace
from tracetune.tuning.experiments.experiment import Experiment, file_name, validate
from tracetune.tuning.experiments.settings import HOT_FILES, Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.knowledge import features
from tracetune.tuning.knowledge.files import Entry, add_entries, entries_sheet, own_entries, own_file, vetted
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import record_settings
from tracetune.tuning.results.database import Results, machine
from tracetune.tuning.results.trials import BASELINE, Verdict
from tracetune.tuning.running.commands import Control

_NEIGHBOURS_USED = 4
_NEIGHBOURS_SHOWN = 8

_LEAST_SPREAD = 0.02  # keeps a feature in which all programs nearly agree from deciding the distance
_WEIGHT_OF_DYNAMIC_FEATURES = 0.5
_DISTANCE_OF_OTHER_MACHINE = 0.5
_DISTANCE_WITHOUT_SHARED_FEATURES = 1.0


class Neighbour(NamedTuple):
    distance: float
    entry: Entry


def describe(runner: Runner, trace_file: Path) -> Entry:
    """Returns an entry for the baseline, with no flags yet. The trace adds to its features if it exists."""
    build = runner.build({})
    trace = open_trace(trace_file) if trace_file.exists() else None
    static = {}
    if build.program.is_file():
        function_shares = features.function_shares(trace) if trace else None
        static = features.static_features(build.program, function_shares)
    dynamic = features.dynamic_features(trace) if trace else {}
    identity = hashlib.sha256(f"{build.digest} {machine()}".encode()).hexdigest()[:16]
    name = file_name(runner.experiment.name)
    return Entry(identity, name, runner.space.compiler.family, machine(), 1.0, (), static, dynamic)


def remember(runner: Runner, results: Results) -> None:
    """Adds the winner to the user's knowledge. Only what flags did for the run time carries over to other programs."""
    verdict = results.verdict
    experiment = runner.experiment
    if not verdict or not experiment.is_built or experiment.search.quantity != "time":
        return
    if experiment.space.flags == "none":
        return

    space = runner.space
    settings = results.trials[verdict.winner].settings
    flags = tuple(choice for name, choice in settings.items() if space.is_flag(name))
    entry = replace(
        describe(runner, results.trace_of(BASELINE)),
        compiler=space.recipe(settings).compiler.family,
        flags=flags,
        speedup=round(max(_speedup_from_flags(verdict, flags, settings), 1), 3),
    )
    accepted, _ = vetted([entry] if entry.static else [])
    add_entries(own_file(), accepted)


def nearest(program: Entry, entries: Sequence[Entry]) -> list[Neighbour]:
    """Returns the entries for the same compiler, the nearest first."""
    entries = [entry for entry in entries if entry.compiler == program.compiler]
    static_spreads = _spreads(program.static, [entry.static for entry in entries])
    dynamic_spreads = _spreads(program.dynamic, [entry.dynamic for entry in entries])
    neighbours = []
    for entry in entries:
        distance = _distance(program.static, entry.static, static_spreads)
        distance += _WEIGHT_OF_DYNAMIC_FEATURES * _distance(program.dynamic, entry.dynamic, dynamic_spreads)
        if entry.machine != program.machine:
            distance += _DISTANCE_OF_OTHER_MACHINE
        neighbours.append(Neighbour(distance, entry))
    return sorted(neighbours, key=lambda neighbour: neighbour.distance)


def suggestions(runner: Runner) -> list[Settings]:
    """Returns the settings to try first, made from the flags that won for the nearest programs.

    Mixtures of their flags come first, since a flag that helped a similar program seldom does harm.
    """
    winners = [neighbour.entry.flags for neighbour in _neighbours(runner) if neighbour.entry.flags]
    winners = winners[:_NEIGHBOURS_USED]
    if not winners:
        return []
    # Of two alternatives the later one counts, so the nearest program's flags go last.
    all_flags = [flag for flags in reversed(winners) for flag in flags]
    shared_flags = [flag for flag, votes in Counter(all_flags).items() if votes > 1]
    flag_sets: list[Sequence[str]] = [[*shared_flags, *winners[0]], shared_flags, all_flags, *winners]

    # Knowledge may come from other people, so only flags that are in the space anyway get through.
    dimension_of = {}
    for dimension in runner.space.dimensions.values():
        if dimension.kind == "flag":
            dimension_of.update(dict.fromkeys(dimension.choices, dimension.name))
    return [{dimension_of[flag]: flag for flag in flags if flag in dimension_of} for flags in flag_sets]


def suggest(experiment: Experiment, control: Control) -> Sheet:
    """Returns the known programs that are most like this one, with their flags."""
    validate(experiment)
    with (
        tempfile.TemporaryDirectory(prefix=".suggest-", dir=results_folder()) as home,
        closing(Runner(Space(experiment), Path(home), control)) as runner,
    ):
        neighbours = _neighbours(runner)[:_NEIGHBOURS_SHOWN]
    entries, _ = vetted([neighbour.entry for neighbour in neighbours])
    sheet = entries_sheet(entries)
    sheet.add("distance", [neighbour.distance for neighbour in neighbours], "{:.2f}".format)
    return sheet


def _neighbours(runner: Runner) -> list[Neighbour]:
    entries = own_entries()
    if not entries:
        return []
    try:
        runner.build({})
    except Failure as failure:
        raise runner.baseline_error(failure) from None
    trace_file = runner.work / "baseline.h5"
    record_settings(runner, {}, trace_file, usual_s=None, about={})
    return nearest(describe(runner, trace_file), entries)


def _speedup_from_flags(verdict: Verdict, flags: Sequence[str], settings: Settings) -> float:
    """Returns the part of the winner's speed-up that is due to its flags, and not to its other settings."""
    if not flags:
        return 1.0
    if len(flags) == len(settings.keys() - {HOT_FILES}):
        return verdict.speedup.ratio
    return math.prod(effect.gain.ratio for effect in verdict.effects if effect.gain and effect.setting in flags)


def _spreads(ours: Mapping[str, float], others: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Returns the standard deviation of each of our features over all the programs."""
    spreads = {}
    for name, value in ours.items():
        values = [value, *(other.get(name, value) for other in others)]
        spreads[name] = max(pstdev(values), _LEAST_SPREAD)
    return spreads


def _distance(ours: Mapping[str, float], theirs: Mapping[str, float], spreads: Mapping[str, float]) -> float:
    """Returns the root mean square of the differences, with each feature in units of its spread."""
    differences = [(ours[name] - theirs[name]) / spreads[name] for name in ours if name in theirs]
    if not differences:
        return _DISTANCE_WITHOUT_SHARED_FEATURES
    return math.hypot(*differences) / math.sqrt(len(differences))
