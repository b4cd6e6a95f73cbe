"""What is said about a run in which no rule found anything worth fixing."""

import numpy as np

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import Study

_WINDOW_PHRASES = {"mpi": " between MPI_Init and MPI_Finalize", "range": " in this range"}


def verdict(study: Study) -> Finding:
    efficiency = study.factors.get("parallel_efficiency")
    is_healthy = efficiency is not None and not study.is_inefficient
    if is_healthy:
        advice = "Further gains lie in the computation itself."
    else:
        advice = "Look through the metric tree, or filter to a part of the run."
    hottest_path, explanation = _hottest_function(study)
    return Finding(
        trace=study.trace,
        kind="healthy" if is_healthy else "unexplained",
        title=_title(study, efficiency),
        path=None,
        gain_s=0.0 if is_healthy else None,
        explanation=explanation,
        advice=advice,
        evidence={"parallel_efficiency": efficiency},
        selection=study.selection("useful_time", hottest_path),
    )


def _title(study: Study, efficiency: float | None) -> str:
    if efficiency is None:
        return "There is no CPU time to examine here."
    if not study.is_inefficient:
        where = _WINDOW_PHRASES.get(study.window.name, "")
        return f"The run is healthy: its parallel efficiency{where} is {efficiency:.0%}."
    if study.waits_are_known:
        return f"Parallel efficiency is {efficiency:.0%}, but no single cause accounts for 1% of the runtime."
    return f"Parallel efficiency is {efficiency:.0%}. Without MPI or OpenMP, who waits for whom is unknown."


def _hottest_function(study: Study) -> tuple[int | None, str]:
    """The heaviest call path of the function with the most useful time, and a sentence about that function.

    Time is summed by function, because recursion or many callers can spread one over paths that are each small.
    """
    useful_time = study.by_path("useful_time")
    if not useful_time.any():
        return None, ""
    # Built-in regions have negative numbers, which np.bincount refuses.
    region = study.trace.paths.region - study.trace.paths.region.min()
    hottest_region = np.bincount(region, useful_time).argmax()
    time_by_path = np.where(region == hottest_region, useful_time, 0.0)
    path = int(time_by_path.argmax())
    has_one_path = np.count_nonzero(time_by_path) == 1
    name = study.name(path) if has_one_path else study.trace.path_name(path)
    share = time_by_path.sum() / useful_time.sum()
    return path, f"The largest part of the useful time, {share:.0%}, is in {name}."
