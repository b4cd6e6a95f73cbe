"""Builds a program with several versions of a function, and runs it once."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.measure.watching import Watch
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import build_versions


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
) -> dict[str, Any]:
    """Without `program`, the build is not kept."""
    experiment.spare_sources(program)
    with closing(Toolbox(experiment, control)) as tools:
        built = program.absolute() if program else tools.work / f"{function}-versions"
        found: dict[str, Any] = {
            "program": program and str(program),
            "versions": build_versions(tools, function, variants, built),
        }
        if not run:
            return found
        watch = Watch(tools, built, trace, {}, passes_through)
        watched = watch.finish(watch.run())
    kept = [int(match[1]) for _, text in watched.decisions if (match := re.match(r"Keeps version (\d+)", text))]
    return found | {"kept": found["versions"][kept[-1]] if kept else None, **watched.summary()}
