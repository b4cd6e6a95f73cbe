"""Code that a master thread runs outside any parallel region, while its workers idle."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.forks import master_of_locations
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient_with_known_waits
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.replay.what_if import Change
from tracetune.traces.codes import Activity


def _find(study: Study) -> Iterator[Finding]:
    if not study.masters.any():
        return
    idle_time = study.by_path("omp_idle")
    possible_gain = np.minimum(idle_time / study.threads.sum(), study.by_path("useful_time"))
    worker_count = max(study.threads.sum() - study.masters.sum(), 1)
    for path in study.candidates(possible_gain):
        serial_time = float(idle_time[path] / worker_count)
        gain, change = _gain_if_parallel(study, path, serial_time)
        yield Finding(
            trace=study.trace,
            kind="serial_code",
            title=f"{study.name(path)} is serial code: it runs outside any parallel region.",
            path=path,
            gain_s=gain,
            explanation=(
                f"It takes {show_seconds(serial_time)} on a master thread, "
                f"during which the workers idle for {show_seconds(idle_time[path])}."
            ),
            advice="Parallelise it, or use more ranks with fewer threads each.",
            evidence={"serial_s": serial_time, "omp_idle_s": float(idle_time[path])},
            selection=study.selection("omp_idle", path),
            change=change,
        )


def _gain_if_parallel(study: Study, path: int, serial_time: float) -> tuple[float, Change | None]:
    """The gain if each master divided this code among its team, and the change if a replay gave that gain."""
    trace = study.trace
    paths = study.mask_of(path)
    team_size = np.bincount(master_of_locations(trace)[study.threads], minlength=len(trace.locations)).clip(1)
    master_time = study.useful_time_by_location(paths)[study.masters].mean()
    # The same path may also run inside parallel regions. Only its serial share can be divided.
    serial_share = min(serial_time / master_time, 1) if master_time else 0.0
    saved_share = serial_share * (1 - 1 / team_size)

    if study.can_replay_ranks or study.masters.sum() == 1:
        change = study.what_if.shortened(paths, (Activity.USEFUL,), by=saved_share)
        return study.what_if.gain(change), change
    return float(master_time * saved_share.max()), None


RULE = Rule(applies_to=is_inefficient_with_known_waits, find=_find)
