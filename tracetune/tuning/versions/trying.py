"""`multiversion`: builds a program with several versions of a function, and runs it once to see which it keeps."""

import re
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError, UsageError
from tracetune.overwriting import require_replaceable
from tracetune.tuning.build.program_copies import copy_program
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.measure.watching import Watch, Watched
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.background import BackgroundBuild
from tracetune.tuning.versions.cloning import build_versions, versions_of

# A small file is compiled under all flags within this time, so that even a short run of it meets every version.
WAIT_S = 2.0

# Decisions, as chooser.c words them.
_IS_STEADY = re.compile("Calls are steady")
_KEEPS_VERSION = re.compile(r"Keeps version (\d+)")
_LEAVES_OUT = re.compile(r"Version (\d+) is left out")
_TRIES_UNCHECKED = re.compile(r"Version (\d+) is tried unchecked")
_HAS_TIMED = re.compile(r"Version (\d+) (?:is \S+ times as fast|cannot be told)")
_HAS_JOINED = re.compile(r"Version (\d+) has joined")
_CANNOT_LOAD = re.compile(r"Version (\d+) cannot be loaded \((.*)\): ")

_NO_STEADY_CALLS = (
    "the run reported too few steady calls to choose: the function is called seldom or irregularly, "
    "or the command clears the environment"
)


def multiversion(
    experiment: Experiment,
    function: str,
    variants: Sequence[str],
    program: Path | None,
    control: Control,
    *,
    run: bool = True,
    trace: Path | None = None,
    passes_through: bool = False,
    force: bool = False,
    wait_s: float = WAIT_S,
    on_waiting: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Returns what the command prints as JSON.

    The build is kept only if `program` says where. With `trace`, the run is recorded there. With `passes_through`,
    the program writes to this process's output. Versions that take over `wait_s` join it while it runs.
    `on_waiting` is told if they are still being compiled for `program` after the run.
    """
    if not wait_s >= 0:
        raise UsageError(f"the wait for the versions must be 0 seconds or more, not {wait_s}")
    require_replaceable([program], experiment.source_files, force)
    if program and not program.parent.is_dir():
        raise FileError(program, "cannot be written: its folder does not exist")
    versions = versions_of(experiment, variants)
    summary: dict[str, Any] = {"program": str(program) if program else None, "versions": versions, "environment": {}}

    with closing(Toolbox(experiment, control)) as tools:

        def keep(built: Path) -> None:
            if program:
                summary["environment"] = copy_program(built, tools.tree if experiment.build else None, program, force)

        if not run:
            keep(build_versions(tools, function, variants)[0])
            return summary

        with closing(BackgroundBuild(tools, function, versions, wait_s)) as build:
            target = build.first_program()
            if program and not build.late:
                keep(target)
                target = target if experiment.build else program.absolute()  # so that a trace names a lasting file
            watch = Watch(tools, target, trace, build.variables if build.late else {}, passes_through, force)
            watched = _run_and_deliver(watch, build)
            decisions = [text for _, text in watched.decisions]
            build.failed |= {versions[int(match[1])]: match[2] for match in _matches(_CANNOT_LOAD, decisions)}
            if program and build.late:
                if build.is_compiling:
                    on_waiting(f"the run has ended; compiling the remaining versions for {program}")
                keep(build.whole_program(joined=_named(_HAS_JOINED, versions, decisions)))

    summary |= {"late": [clone.flags for clone in build.late], "failed": build.failed}
    return summary | _fates(versions, decisions, build.failed) | watched.summary()


def doubts_about(summary: dict[str, Any], how_to_wait: str) -> list[str]:
    """Returns each reason why the run may not have found the best of the versions."""
    doubts = [f"{flags} could not be tried: {problem}" for flags, problem in summary["failed"].items()]
    decisions = [decision["text"] for decision in summary["decisions"]]
    if summary["untried"] and summary["status"]:
        return [*doubts, f"the program failed before it had timed {' | '.join(summary['untried'])}"]
    if summary["untried"] and not _matches(_IS_STEADY, decisions):
        return [*doubts, _NO_STEADY_CALLS]

    joined = _named(_HAS_JOINED, summary["versions"], decisions)
    too_late = [flags for flags in summary["untried"] if flags in summary["late"] and flags not in joined]
    too_few_calls = [flags for flags in summary["untried"] if flags not in too_late]
    if too_late:
        doubts.append(f"the calls had ended before these were ready: {' | '.join(too_late)}; {how_to_wait}")
    if too_few_calls:
        doubts.append(f"the run had too few steady calls to time {' | '.join(too_few_calls)}")
    return doubts


def _run_and_deliver(watch: Watch, build: BackgroundBuild) -> Watched:
    ended = threading.Event()
    deliveries: list[Future[None]] = []
    with ThreadPoolExecutor(1, "tracetune-deliver") as pool:
        try:
            outcome = watch.run(lambda _: deliveries.append(pool.submit(build.deliver, watch.decide, ended)))
        finally:
            ended.set()
    watched = watch.finish(outcome)
    for delivery in deliveries:
        delivery.result()
    return watched


def _fates(versions: Sequence[str], decisions: Sequence[str], failed: Collection[str]) -> dict[str, Any]:
    timed, rejected, unchecked, kept = (
        _named(decision, versions, decisions)
        for decision in (_HAS_TIMED, _LEAVES_OUT, _TRIES_UNCHECKED, _KEEPS_VERSION)
    )
    had_no_rival = len(versions) > 1 and not timed and not rejected
    return {
        "kept": kept[-1] if kept and not had_no_rival else None,
        "rejected": list(dict.fromkeys(rejected)),
        "unchecked": list(dict.fromkeys(unchecked)),
        "untried": [flags for flags in versions[1:] if flags not in (*timed, *rejected, *failed)],
    }


def _matches(pattern: re.Pattern[str], decisions: Sequence[str]) -> list[re.Match[str]]:
    return [match for text in decisions if (match := pattern.match(text))]


def _named(pattern: re.Pattern[str], versions: Sequence[str], decisions: Sequence[str]) -> list[str]:
    """Returns the flags of the version in each decision of this kind."""
    return [versions[int(match[1])] for match in _matches(pattern, decisions)]
