"""`multiversion`: builds a program with several versions of a function, and runs it once to see which it keeps."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tracetune.overwriting import require_replaceable
from tracetune.tuning.build.program_copies import copy_program
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.measure.watching import Watch
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import build_versions

# Decisions, as chooser.c words them.
_KEEPS_VERSION = re.compile(r"Keeps version (\d+)")
_LEAVES_OUT = re.compile(r"Version (\d+) is left out")
_TRIES_UNCHECKED = re.compile(r"Version (\d+) is tried unchecked")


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
) -> dict[str, Any]:
    """Returns what the command prints as JSON.

    The build is kept only if `program` says where. With `trace`, the run is recorded there. With `passes_through`,
    the program writes to this process's output.
    """
    require_replaceable([program], experiment.source_files, force)
    with closing(Toolbox(experiment, control)) as tools:
        target, versions = build_versions(tools, function, variants)
        environment = copy_program(target, tools.tree if experiment.build else None, program, force) if program else {}
        summary = {"program": str(program) if program else None, "versions": versions, "environment": environment}
        if not run:
            return summary
        watch = Watch(
            tools, program.absolute() if program and not experiment.build else target, trace, {}, passes_through, force
        )
        watched = watch.finish(watch.run())
    return {
        **summary,
        "kept": next(reversed(_named(_KEEPS_VERSION, versions, watched.decisions)), None),
        "rejected": _named(_LEAVES_OUT, versions, watched.decisions),
        "unchecked": list(dict.fromkeys(_named(_TRIES_UNCHECKED, versions, watched.decisions))),
        **watched.summary(),
    }


def _named(decision: re.Pattern[str], versions: Sequence[str], decisions: Sequence[tuple[float, str]]) -> list[str]:
    """Returns the flags of the version in each decision of this kind."""
    return [versions[int(match[1])] for _, text in decisions if (match := decision.match(text))]
