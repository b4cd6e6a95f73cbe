"""What is said about a run in which no rule found anything worth fixing: what was examined, and what was not."""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.code.loops import HotLoop, hot_loops
from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.findings.blind_spots import BlindSpot, blind_spots
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.sites import hottest_sites, place_of_region
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array

_WINDOW_PHRASES = {"mpi": " between MPI_Init and MPI_Finalize", "range": " in this range"}
_LOOP_FROM = 0.25  # of its function's time; a smaller loop is not worth naming


class _HotSpot(NamedTuple):
    """Where most of the useful time goes."""

    path: int
    name: str
    share: float
    sentence: str
    file: str | None = None
    line: int | None = None


def verdict(study: Study, *, is_disturbed: bool = False) -> Finding:
    """`is_disturbed` says that the run had to wait for cores, and so cannot be called healthy."""
    efficiency = study.factors.get("parallel_efficiency")
    hot_spot = _hot_spot(study)
    unseen = blind_spots(study) if hot_spot else []
    is_computation_examined = not any(spot.hides_computation for spot in unseen)
    is_waiting_examined = study.threads.sum() > 1 or has_mpi(study.trace)
    is_efficient = efficiency is not None and not study.is_inefficient
    is_healthy = is_efficient and (is_computation_examined or is_waiting_examined) and not is_disturbed

    sentences = [hot_spot.sentence] if hot_spot else []
    sentences += [spot.sentence for spot in unseen]
    advice = [spot.advice for spot in unseen]
    if study.is_inefficient or efficiency is None:
        advice.insert(0, "Look through the metric tree, or filter to a part of the run.")
    return Finding(
        trace=study.trace,
        kind="healthy" if is_healthy else "unexplained",
        title=_title(study, hot_spot, unseen),
        path=None,
        gain_s=0.0 if is_healthy else None,
        explanation=" ".join(sentences),
        advice=" ".join(advice) or "Further gains lie in doing less work there, or in what `tracetune tune` finds.",
        evidence={
            "parallel_efficiency": efficiency,
            "hottest_function": hot_spot.name if hot_spot else None,
            "hottest_share": hot_spot.share if hot_spot else None,
            "not_examined": [spot.key for spot in unseen],
        },
        selection=study.selection("useful_time", hot_spot.path if hot_spot else None),
        file=hot_spot.file if hot_spot else None,
        line=hot_spot.line if hot_spot else None,
    )


def _title(study: Study, hot_spot: _HotSpot | None, unseen: list[BlindSpot]) -> str:
    efficiency = study.factors.get("parallel_efficiency")
    if efficiency is None:
        return "There is no CPU time to examine here."
    is_serial = study.threads.sum() == 1
    if study.is_inefficient or hot_spot is None:
        state = f"The program computes for {efficiency:.0%} of the time"
        if not is_serial:
            state = f"Parallel efficiency is {efficiency:.0%}"
        if study.is_too_short:
            return f"{state}, but the run is too short to say more."
        if study.waits_are_known:
            return f"{state}, but no single cause accounts for 1% of the runtime."
        return f"{state}. Without MPI or OpenMP, who waits for whom is unknown."

    is_hidden = any(spot.hides_computation for spot in unseen)
    if is_serial:
        outcome = "this trace cannot show how well it computes" if is_hidden else "no known cause slows it down"
        if is_hidden and unseen[0].key == "interpreted":
            outcome = "much of the run is interpreted Python"
        return f"{hot_spot.name} takes {hot_spot.share:.0%} of the time; {outcome}."
    outcome = "this trace cannot show how well they compute" if is_hidden else "no known cause slows their code down"
    where = _WINDOW_PHRASES.get(study.window.name, "")
    return f"The {_peers(study)} are balanced, with a parallel efficiency{where} of {efficiency:.0%}; {outcome}."


def _peers(study: Study) -> str:
    if study.threads.sum() > study.masters.sum():
        return "threads"
    return "ranks" if has_mpi(study.trace) else "processes"


def _hot_spot(study: Study) -> _HotSpot | None:
    """Time is summed by function, because recursion or many callers can spread one over paths that are each small."""
    trace = study.trace
    useful_time = study.by_path("useful_time")
    if not useful_time.any():
        return None
    # Built-in regions have negative numbers, which np.bincount refuses.
    region = trace.paths.region - trace.paths.region.min()
    is_hottest = region == np.bincount(region, useful_time).argmax()
    time_by_path = np.where(is_hottest, useful_time, 0.0)
    path = int(time_by_path.argmax())
    has_one_path = np.count_nonzero(time_by_path) == 1
    name = study.name(path) if has_one_path else study.function_name(path)
    share = float(time_by_path.sum() / useful_time.sum())
    sentence = f"The largest part of the useful time, {share:.0%}, is in {name}."

    samples = is_hottest[study.sampled.samples.path]
    loop = _hottest_loop(study, samples)
    if loop and loop.own_frame:
        _, file, line = loop.own_frame
        sentence += f" Its loop at line {line} takes {loop.time / useful_time.sum():.0%}."
        return _HotSpot(path, name, share, sentence, file, line)
    sites = hottest_sites(study, samples)
    if sites:
        sentence += f" Its hottest line is {sites[0].short}."
        return _HotSpot(path, name, share, sentence, sites[0].file, sites[0].line)
    return _HotSpot(path, name, share, sentence, *place_of_region(trace, path))


def _hottest_loop(study: Study, samples: Array) -> HotLoop | None:
    if len(study.trace.loops) == 0:
        return None
    time = study.sampled.take(np.flatnonzero(samples))
    loops = hot_loops(time)
    return loops[0] if loops and loops[0].time >= _LOOP_FROM * time.seconds.sum() else None
