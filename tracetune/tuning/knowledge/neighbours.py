"""Describes a program, remembers its winner, and suggests flags from the programs most like it."""

import hashlib
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import pstdev

from tracetune.basics.folders import results_folder
from tracetune.basics.sheet import Sheet
from tracetune.readers.opening import open_trace
from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.experiment import Experiment, file_name, validate
from tracetune.tuning.experiments.space import Settings, Space
from tracetune.tuning.knowledge import features
from tracetune.tuning.knowledge.files import Entry, add_entries, entries_sheet, own_entries, own_file, vetted
from tracetune.tuning.measure.runner import Bench
from tracetune.tuning.measure.tracing import record_settings
from tracetune.tuning.results.database import Results, machine
from tracetune.tuning.running.commands import Control

_NEIGHBOURS = 4
_LEAST_SPREAD = 0.02
_DYNAMIC_WEIGHT, _OTHER_MACHINE = 0.5, 0.5


def describe(bench: Bench, trace: Path | None) -> Entry:
    build, opened = bench.build({}), open_trace(trace) if trace and trace.exists() else None
    static = (
        features.static_features(build.program, features.function_shares(opened) if opened else None)
        if build.program.is_file()
        else {}
    )
    identity = hashlib.sha256(f"{build.digest} {machine()}".encode()).hexdigest()[:16]
    dynamic = features.dynamic_features(opened) if opened else {}
    return Entry(
        identity, file_name(bench.experiment.name), bench.space.compiler.family, machine(), 1.0, (), static, dynamic
    )


def remember(bench: Bench, results: Results) -> None:
    """Only what flags did for the run time carries over to other programs."""
    verdict, space = results.verdict, bench.space
    if verdict and bench.experiment.search.objective == "time" and bench.experiment.space.flags != "none":
        settings = results.trials[verdict.winner].settings
        flags = tuple(choice for name, choice in settings.items() if space.dimensions[name].kind == "flag")
        effects = [each.gain.ratio for each in verdict.effects if each.gain and each.setting in flags]
        speedup = 1.0 if not flags else verdict.speedup.ratio if len(flags) == len(settings) else math.prod(effects)
        entry = replace(describe(bench, results.trace_of(0)), flags=flags, speedup=round(max(speedup, 1), 3))
        compiler = space.recipe(settings).compiler.family
        add_entries(own_file(), vetted([replace(entry, compiler=compiler)])[0] if entry.static else [])


def nearest(own: Entry, entries: Sequence[Entry]) -> list[tuple[float, Entry]]:
    """Each feature counts in units of its spread over the known programs."""
    entries = [each for each in entries if each.compiler == own.compiler]

    def distance(entry: Entry, part: str) -> float:
        ours, theirs = getattr(own, part), getattr(entry, part)
        steps = [(ours[key] - theirs[key]) / spreads[part, key] for key in ours.keys() & theirs.keys()]
        return math.sqrt(sum(step * step for step in steps) / len(steps)) if steps else 1.0

    spreads = {
        (part, key): max(pstdev([value, *(getattr(each, part).get(key, value) for each in entries)]), _LEAST_SPREAD)
        for part in ("static", "dynamic")
        for key, value in getattr(own, part).items()
    }
    away = [
        distance(each, "static")
        + _DYNAMIC_WEIGHT * distance(each, "dynamic")
        + _OTHER_MACHINE * (each.machine != own.machine)
        for each in entries
    ]
    return sorted(zip(away, entries, strict=True), key=lambda pair: pair[0])


def suggestions(bench: Bench) -> list[Settings]:
    """Mixtures of the neighbours' flags come first: one that helped a like program seldom harms.

    Of two alternatives the later one counts. Only the space's own flags can come of this.
    """
    useful = [entry.flags for _, entry in _neighbours(bench) if entry.flags][:_NEIGHBOURS]
    if not useful:
        return []
    votes = Counter(flag for flags in reversed(useful) for flag in flags)
    shared = [flag for flag, count in votes.items() if count > 1]
    sets = [[*shared, *useful[0]], shared, [flag for flags in reversed(useful) for flag in flags], *useful]
    flags = {
        choice: each.name for each in bench.space.dimensions.values() if each.kind == "flag" for choice in each.choices
    }
    return [{flags[flag]: flag for flag in own if flag in flags} for own in sets]


def suggest(experiment: Experiment, control: Control) -> Sheet:
    """The known programs that are most like this one, with their flags."""
    validate(experiment)
    with (
        tempfile.TemporaryDirectory(prefix=".suggest-", dir=results_folder()) as home,
        closing(Bench(Space(experiment), Path(home), control)) as bench,
    ):
        found = _neighbours(bench)[: 2 * _NEIGHBOURS]
    sheet = entries_sheet(vetted([entry for _, entry in found])[0])
    sheet.add("distance", [away for away, _ in found], "{:.2f}".format)
    return sheet


def _neighbours(bench: Bench) -> list[tuple[float, Entry]]:
    if not (entries := own_entries()):
        return []
    try:
        bench.build({})
    except Failure as failure:
        raise bench.baseline_error(failure) from None
    record_settings(bench, {}, trace := bench.work / "baseline.h5", None, {})
    return nearest(describe(bench, trace), entries)
