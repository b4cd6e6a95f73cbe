"""Describes a program, remembers its winner, and suggests flags from the known programs that are most like it."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

from tracetune.basics.sheet import Sheet
from tracetune.readers.opening import open_trace
from tracetune.tuning.experiments.experiment import Experiment, file_name
from tracetune.tuning.experiments.settings import HOT_FILES, Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.knowledge import features
from tracetune.tuning.knowledge.files import Entry, add_entries, entries_sheet, own_entries, own_file, vetted
from tracetune.tuning.knowledge.relevance import ranked_features
from tracetune.tuning.measure.runner import Runner, passing_runner
from tracetune.tuning.measure.tracing import record_settings
from tracetune.tuning.results.database import Results, machine
from tracetune.tuning.results.trials import BASELINE, Verdict
from tracetune.tuning.running.commands import Control

_FEWEST_TO_RANK_FEATURES = 8  # of known programs
_FEATURES_USED = 4
_MOST_FLAGS_WEIGHED = 24
_VOTERS = 5
_NEAR = 0.1  # a distance within which programs count about the same
_LIKELY = 0.2  # a share of the votes; it is low, since a needless flag costs less than a missing one
_WINNERS_USED = 2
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


def nearest(program: Entry, entries: Sequence[Entry], about: str = "") -> list[Neighbour]:
    """Returns the entries for the same compiler, the nearest first.

    With enough entries, only the features count that tell the most of the flag `about`, or else of all flags.
    """
    entries = [entry for entry in entries if entry.compiler == program.compiler]
    known = [_features(entry) for entry in entries]
    ours = _features(program)
    weights = dict(list(telling_features(entries, about).items())[:_FEATURES_USED])
    weights = {name: bits for name, bits in weights.items() if name in ours}
    if not weights:
        weights = dict.fromkeys(program.static, 1.0) | dict.fromkeys(program.dynamic, _WEIGHT_OF_DYNAMIC_FEATURES)
    spreads = _spreads(ours, known)
    neighbours = []
    for entry, theirs in zip(entries, known, strict=True):
        distance = _distance(ours, theirs, spreads, weights)
        if entry.machine != program.machine:
            distance += _DISTANCE_OF_OTHER_MACHINE
        neighbours.append(Neighbour(distance, entry))
    return sorted(neighbours, key=lambda neighbour: neighbour.distance)


def telling_features(entries: Sequence[Entry], about: str = "") -> dict[str, float]:
    """Returns the bits that each feature tells of whether a flag wins, or their sum over all flags. The most first."""
    if len(entries) < _FEWEST_TO_RANK_FEATURES:
        return {}
    examples = [_features(entry) for entry in entries]
    bits: dict[str, float] = defaultdict(float)
    for flag in [about] if about else _common_flags(entries):
        for name, value in ranked_features(examples, [flag in entry.flags for entry in entries]).items():
            bits[name] += value
    return {name: bits[name] for name in sorted(bits, key=lambda name: -bits[name])}


def _features(entry: Entry) -> dict[str, float]:
    return entry.static | entry.dynamic


def _common_flags(entries: Sequence[Entry]) -> list[str]:
    votes = Counter(flag for entry in entries for flag in entry.flags)
    return [flag for flag, _ in votes.most_common(_MOST_FLAGS_WEIGHED)]


def suggestions(runner: Runner) -> list[Settings]:
    """Returns the settings to try first, by the user's knowledge."""
    entries = own_entries()
    return suggested_for(_described(runner), entries, runner.space) if entries else []


def suggested_for(program: Entry, entries: Sequence[Entry], space: Space) -> list[Settings]:
    """Returns settings that are made from the flags that won for the nearest programs.

    Each flag is put to a vote among the programs that are nearest in what matters for that flag. Next come the flags
    with any vote, since one that helped a similar program seldom does harm, and then the nearest winners as they were.
    """
    entries = [entry for entry in entries if entry.compiler == program.compiler]
    winners = [neighbour.entry.flags for neighbour in nearest(program, entries) if neighbour.entry.flags]
    if not winners:
        return []
    shares = {flag: _share_of_votes(flag, nearest(program, entries, about=flag)) for flag in _common_flags(entries)}
    flags = sorted(shares, key=shares.__getitem__)  # of two alternatives, the later one counts
    flag_sets: list[Sequence[str]] = [
        [flag for flag in flags if shares[flag] >= _LIKELY],
        [flag for flag in flags if shares[flag] > 0],
        *winners[:_WINNERS_USED],
    ]

    # Knowledge may come from other people, so only flags that are in the space anyway get through.
    dimension_of = {}
    for dimension in space.dimensions.values():
        if dimension.kind == "flag":
            dimension_of.update(dict.fromkeys(dimension.choices, dimension.name))
    return [{dimension_of[flag]: flag for flag in flags if flag in dimension_of} for flags in flag_sets]


def suggest(experiment: Experiment, control: Control) -> Sheet:
    """Returns the known programs that are most like this one, with their flags."""
    with passing_runner(experiment, control) as runner:
        known = own_entries()
        neighbours = nearest(_described(runner), known)[:_NEIGHBOURS_SHOWN] if known else []
        telling = telling_features([entry for entry in known if entry.compiler == runner.space.compiler.family])
    entries, _ = vetted([neighbour.entry for neighbour in neighbours])
    sheet = entries_sheet(entries)
    sheet.add("distance", [neighbour.distance for neighbour in neighbours], "{:.2f}".format)
    sheet.add("alike_in", [list(telling)[:_FEATURES_USED]] * len(neighbours), " ".join)
    return sheet


def _described(runner: Runner) -> Entry:
    try:
        runner.build({})
    except Failure as failure:
        raise runner.baseline_error(failure) from None
    trace_file = runner.work / "baseline.h5"
    record_settings(runner, {}, trace_file, usual_s=None, about={})
    return describe(runner, trace_file)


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


def _distance(
    ours: Mapping[str, float], theirs: Mapping[str, float], spreads: Mapping[str, float], weights: Mapping[str, float]
) -> float:
    """Returns the weighted root mean square of the differences, with each feature in units of its spread."""
    shared = [name for name in weights if name in theirs]
    if not shared:
        return _DISTANCE_WITHOUT_SHARED_FEATURES
    squares = [((ours[name] - theirs[name]) / spreads[name]) ** 2 for name in shared]
    return math.sqrt(fmean(squares, [weights[name] for name in shared]))


def _share_of_votes(flag: str, neighbours: list[Neighbour]) -> float:
    """A nearer program has more votes."""
    voters = neighbours[:_VOTERS]
    votes = [1 / (voter.distance + _NEAR) for voter in voters]
    return fmean([flag in voter.entry.flags for voter in voters], votes)
