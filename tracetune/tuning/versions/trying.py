"""`multiversion`: builds a program with several versions of a function, and runs it once to see which it keeps."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tracetune.overwriting import require_replaceable
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.measure.watching import Watch
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import build_versions

_KEEPS_VERSION = re.compile(r"Keeps version (\d+)")  # a decision, as chooser.c words it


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
        target = program.absolute() if program else tools.work / f"{function}-versions"
        versions = build_versions(tools, function, variants, target)
        summary = {"program": str(program) if program else None, "versions": versions}
        if not run:
            return summary
        watch = Watch(tools, target, trace, {}, passes_through, force)
        watched = watch.finish(watch.run())
    return {**summary, "kept": _last_kept(versions, watched.decisions), **watched.summary()}


def _last_kept(versions: Sequence[str], decisions: Sequence[tuple[float, str]]) -> str | None:
    """Returns the flags of the version that the program settled on last, or None if it never settled."""
    for _, text in reversed(decisions):
        if match := _KEEPS_VERSION.match(text):
            return versions[int(match[1])]
    return None
