"""`codelet`: tries flags on a function's captured calls, combines the best, and proves the winner in the program."""

import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.progress import Progress
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, counted, show
from tracetune.tuning.build.from_sources import name_in_folder
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.codelets.capturing import Codelet, Replay, find_codelet, replay
from tracetune.tuning.experiments.experiment import Experiment, flag_words, validate
from tracetune.tuning.experiments.settings import file_setting
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.proving import prove
from tracetune.tuning.replay.order import MOST_ROUNDS, MOST_VERSIONS
from tracetune.tuning.reporting.objectives import times
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.strategies.local import openings, single_changes
from tracetune.tuning.toolchain.binaries import code_digest
from tracetune.tuning.toolchain.compilers import LTO, NO_FMA, PGO
from tracetune.tuning.versions.cloning import Clone, Cloner, with_baselines_rounding

Flags = tuple[str, ...]  # that are added to the baseline's; each may be several words

_SHARE_FOR_FIRST_BUILDS = 0.4  # of the time that is left
_FIRST_ROUNDS = 2
_FINAL_ROUNDS = 9
_SHARE_FOR_MORE_ROUNDS = 0.05  # of the budget, where replays are cheap
_FINALISTS = 4
_WORTH_A_PROOF = 1.01  # as the whole program's gain
_VALUE_NOT_COMPARED = "The replays did not compare the function's value, for its type. The proof compares the output."


class _Search:
    def __init__(self, tools: Toolbox, function: str) -> None:
        self._tools = tools
        self.cloner = Cloner(tools, function)
        self._clones: dict[Flags, Clone] = {(): self.cloner.new_clone(tools.experiment.baseline)}
        self._digests = {self._digest_of(self._clones[()])}
        self.codelet = find_codelet(tools, self.cloner, function, self._clones[()])
        self.replays: dict[Flags, Replay] = {}
        self.notes = [] if self.cloner.signature.is_value_compared else [_VALUE_NOT_COMPARED]
        self._problems: list[FileError] = []

    def build(self, candidates: Sequence[Flags], until_s: float) -> list[Flags]:
        """Returns those whose code is new. The first is built even if there is no time."""

        def clone_or_none(flags: Flags) -> Clone | None:
            if flags != candidates[0] and self._tools.control.clock() > until_s:
                return None
            try:
                return self.cloner.new_clone(" ".join([self._tools.experiment.baseline, *flags]))
            except FileError as error:
                self.notes.append(f"{' '.join(flags)} is left out: {error}")
                self._problems.append(error)
                return None

        unbuilt = [flags for flags in dict.fromkeys(candidates) if flags not in self._clones]
        new = []
        for flags, clone in zip(unbuilt, self._tools.in_parallel(clone_or_none, unbuilt), strict=True):
            if clone and (digest := self._digest_of(clone)) not in self._digests:
                self._digests.add(digest)
                self._clones[flags] = clone
                new.append(flags)
        if len(self._problems) == len(candidates) and len(self._clones) == 1 and candidates:
            raise self._problems[0]
        return new

    def time(self, versions: list[Flags], fewest_rounds: int) -> None:
        clones = [self._clones[flags] for flags in [(), *versions]]
        allowed_s = _SHARE_FOR_MORE_ROUNDS * self._tools.experiment.search.budget
        rounds = min(max(int(allowed_s / (len(clones) * self.codelet.replay_s)), fewest_rounds), MOST_ROUNDS)
        replays = replay(self._tools, self.cloner, self.codelet, clones, rounds)
        self.replays |= zip([(), *versions], replays, strict=True)

    def ranked(self, versions: Sequence[Flags]) -> list[Flags]:
        return sorted(versions, key=lambda flags: -self.speedup(flags))

    def speedup(self, flags: Flags) -> float:
        """It is 0 for a version that went wrong."""
        return self.replays[flags].speedup or 0.0

    def _digest_of(self, clone: Clone) -> str:
        return code_digest(self.cloner.object_of(clone))


def tune_codelet(
    experiment: Experiment,
    function: str,
    variants: Sequence[str],
    control: Control,
    progress: Progress,
    *,
    traces: bool,
) -> dict[str, Any]:
    """Returns what the command prints as JSON. `variants` are flags to try in place of the usual ones."""
    if not experiment.is_built or not experiment.is_about_speed:
        raise FileError(experiment.name, "a codelet needs sources or a build command, and time as the objective")
    if len(variants) >= MOST_VERSIONS:
        raise UsageError(f"a codelet can have {MOST_VERSIONS - 1} variants at most")
    experiment = replace(experiment, build=experiment.build.replace("{flags}", ""))  # so that one file can get flags
    budget_s = experiment.search.budget
    end_s = control.began_s + budget_s
    progress("Building the program", 0.0)
    validate(experiment)
    with closing(Toolbox(experiment, control)) as tools:
        given = [(_as_built(experiment, flags),) for flags in variants]
        candidates = given or list(_usual_candidates(Space(experiment)))[: MOST_VERSIONS - 1]
        search = _Search(tools, function)
        progress("Building the versions", 0.2)
        first = search.build(
            candidates, math.inf if given else control.clock() + _SHARE_FOR_FIRST_BUILDS * (end_s - control.clock())
        )
        progress("Replaying the captured calls", 0.5)
        search.time(first, _FIRST_ROUNDS)
        leaders = [flags for flags in search.ranked(first) if search.speedup(flags)][:_FINALISTS]
        finalists = leaders if given else leaders + search.build(_combinations(leaders), end_s)
        if finalists:
            progress("Replaying the best again", 0.7)
            search.time(finalists, _FINAL_ROUNDS)

    winner = search.ranked([(), *finalists])[0]
    predicted = search.codelet.whole_gain(search.speedup(winner))
    proof = None
    if predicted > _WORTH_A_PROOF:
        source = name_in_folder(search.cloner.source, Path(experiment.folder))
        settings = {file_setting(source, " ".join(winner)): " ".join(winner)}
        proof = prove(experiment, settings, end_s - control.clock(), control, progress, traces)
    return _summary(search, winner, finalists, proof)


def versions_sheet(versions: list[dict[str, Any]]) -> Sheet:
    keys = ("speedup", "predicted_gain", "replay", "flags")
    columns = {key: [version[key] for version in versions] for key in keys}
    return Sheet(columns, {"speedup": times, "predicted_gain": times})


def _as_built(experiment: Experiment, variant: str) -> str:
    """A clone has no fused multiply-add unless the baseline has, and the proof must be of the same code."""
    flags = shlex.join(flag_words(variant))
    return with_baselines_rounding(experiment, flags) if "-m" in flags and NO_FMA not in flags else flags


def _usual_candidates(space: Space) -> Iterator[Flags]:
    """Profiles and link-time optimisation concern the whole program."""
    for settings in [*openings(space), *single_changes(space)]:
        flags = tuple(choice for name, choice in settings.items() if space.is_flag(name) and choice not in (LTO, PGO))
        if flags:
            yield flags


def _combinations(leaders: list[Flags]) -> list[Flags]:
    """The best with each of the others, and all together. Where two disagree, the better one comes later and counts."""
    groups = [[other, leaders[0]] for other in leaders[1:]]
    if len(leaders) > 2:
        groups.append(leaders[::-1])
    return [tuple(dict.fromkeys(flag for flags in group for flag in flags)) for group in groups]


def _summary(search: _Search, winner: Flags, finalists: list[Flags], proof: dict[str, Any] | None) -> dict[str, Any]:
    codelet = search.codelet
    others = [flags for flags in search.replays if flags and flags not in finalists]
    versions = [
        {
            "flags": " ".join(flags) or "baseline",
            "speedup": search.replays[flags].speedup,
            "predicted_gain": codelet.whole_gain(search.speedup(flags)) if search.speedup(flags) else None,
            "replay": search.replays[flags].verdict.text,
        }
        for flags in [*search.ranked([(), *finalists]), *search.ranked(others)]
    ]
    replay_s = median(each.seconds for each in search.replays.values() if each.speedup)
    wrong = [f"A replay with {each['flags']} {each['replay']}" for each in versions if not each["speedup"]]
    return {
        "headline": proof["headline"] if proof else "No improvement",
        "explanation": _explanation(codelet, versions, replay_s, search.cloner.source, proof),
        "improved": bool(proof and proof["improved"]),
        "function": codelet.function,
        "file": search.cloner.source,
        "flags": flag_words(" ".join(winner)),
        "share": codelet.share,
        "calls": codelet.calls,
        "captured": len(codelet.captures),
        "speedup": versions[0]["speedup"],
        "predicted_gain": versions[0]["predicted_gain"],
        "replay_seconds": replay_s,
        "run_seconds": codelet.run_s,
        "versions": versions,
        "proof": proof,
        "notes": [*search.notes, *wrong, *(proof["notes"] if proof else [])],
    }


def _explanation(
    codelet: Codelet, versions: list[dict[str, Any]], replay_s: float, source: str, proof: dict[str, Any] | None
) -> str:
    best = versions[0]
    sentences = [
        f"{codelet.function} takes {codelet.share:.0%} of the run, in {counted(codelet.calls, 'call')}.",
        f"A replay of {len(codelet.captures)} of them takes {show(replay_s, Unit.SECONDS)},"
        f" and a run {show(codelet.run_s, Unit.SECONDS)}.",
    ]
    if not proof:
        return " ".join(
            [*sentences, f"Of {counted(len(versions) - 1, 'version')} with other code, none would gain the program 1%."]
        )
    sentences.append(
        f"With {best['flags']} it is {times(best['speedup'])} as fast, which predicts {times(best['predicted_gain'])}."
    )
    return " ".join([*sentences, f"In the whole program, with these flags for {source}: {proof['explanation']}"])
